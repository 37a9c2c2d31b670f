"""Opening a log from the command line, and saying what it holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from met_gui.cli.common import print_table, progress_bar
from met_gui.files.places import checked_path
from met_gui.terminal import print_out

if TYPE_CHECKING:
    from met_gui.logs.log import Log
    from met_gui.model.manipulator import Manipulator

MappingFile = Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Says what a log's columns hold.")]
MoreFiles = Annotated[list[Path] | None, typer.Option("--with", metavar="FILE", help="Another file of the same log.")]


def open_log(paths: Sequence[Path], model: "Manipulator | None", mapping: Path | None) -> "Log":
    from met_gui.logs.mapping import read_mapping
    from met_gui.logs.reader import read_log

    channels = read_mapping(checked_path(mapping)) if mapping else None
    with progress_bar(f"Reading {paths[0].name}") as show:
        return read_log(list(map(checked_path, paths)), model, channels, show)


def print_log(log: "Log") -> None:
    import numpy as np

    step, rows = log.telemetry.step, []
    print_out(f"A log of {len(log.telemetry.ticks) * step:g} s, with a sample every {step:g} s", "")
    for name, unit in log.units.items():
        values = log[name]
        figures = (f"{each:.6g} {unit}".strip() for each in (np.nanmin(values), np.nanmax(values)))
        rows.append([name, log.origins[name.rpartition(".")[0]], *figures, f"{np.isnan(values).mean():.1%}"])
    print_table(["Channel", "Origin", "Lowest", "Highest", "Missing"], rows)

"""`met identify`."""

from pathlib import Path
from typing import Annotated

import typer

from met_gui.cli.common import (
    Overwrite,
    Packages,
    XacroArguments,
    check_destination,
    parse_arguments,
    print_table,
    progress_bar,
)
from met_gui.terminal import print_out


def identify(
    model: Annotated[str, typer.Argument(help="A bundled arm's name, or a model file.")],
    log: Annotated[list[Path], typer.Argument(help="The log's file or files: CSV, .mat, a ROS bag or a recording.")],
    out: Annotated[Path | None, typer.Option(metavar="FITTED.toml", help="Save the model with the values.")] = None,
    mapping: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What the log's columns hold, if their headings do not say.")
    ] = None,
    payload: Annotated[bool, typer.Option("--payload", help="Also fit a payload's mass and centre.")] = False,
    gains: Annotated[bool, typer.Option("--gains", help="Also fit the drives' gains.")] = False,
    overwrite: Overwrite = False,
    package: Packages = None,
    arg: XacroArguments = None,
) -> None:
    """Fit the drives' rotor inertia and friction to a log."""
    from met_gui.analysis.identification import drives, tables
    from met_gui.analysis.identification.signals import signals_of
    from met_gui.api.arm import load
    from met_gui.api.logs import read_log
    from met_gui.model.toml.writer import write_model_toml

    check_destination(out, ".toml", overwrite=overwrite)
    arm = load(model, packages=package or [], arguments=parse_arguments(arg))
    read = read_log(log, arm, mapping)
    with progress_bar("Identifying") as show:
        signals = signals_of(arm._model, read, with_tool_load=not payload)
        found = drives.identify(signals, payload=payload, gains=gains, progress=show)
    print_out(f"{arm.name}, from {found.source}. Values are at the joint, ± one standard error.")
    print_table(
        ["Joint", *tables.HEADINGS], [[name, *cells] for name, cells in tables.drive_rows(found, arm._model).items()]
    )
    print_out(*tables.findings(found), *dict.fromkeys((*found.remarks, *read.notes[found.simulated :])))
    if out:
        write_model_toml(found.applied_to(arm._model), out, overwrite=overwrite)
        print_out(f"Saved {out}")

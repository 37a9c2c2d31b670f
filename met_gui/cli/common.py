"""What the commands share: options, tables and progress bars. Progress goes to a terminal only."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from met_gui.errors import ErrorCode, MetError
from met_gui.files.places import checked_path
from met_gui.terminal import escape_controls, guard_terminal, print_out, unescaped

if TYPE_CHECKING:
    from met_gui.recording.run import Run

Packages = Annotated[
    list[Path] | None,
    typer.Option(
        "--package", metavar="FOLDER", help="Also look for ROS packages here, and let a xacro read it. Repeatable."
    ),
]
XacroArguments = Annotated[
    list[str] | None,
    typer.Option(
        "--arg", metavar="NAME=VALUE", help="An argument of a xacro file, or a variable that it reads. Repeatable."
    ),
]
SceneFile = Annotated[
    Path | None, typer.Option("--scene", metavar="SCENE.toml", help="Put this file's things round the arm.")
]
Record = Annotated[Path | None, typer.Option(metavar="OUT.mcap", help="Record the run to this file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Let the files that are written replace ones that exist.")]
AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Run the controllers that the file names. They can do all that you can.")
]


def allow_code_if(allowed: bool, commands: Iterable[object]) -> None:
    if allowed:
        from met_gui.features.controller.commands import allow_controllers

        allow_controllers(commands)


def check_destination(path: Path | None, suffix: str, *, overwrite: bool) -> None:
    """Refuse before the slow work what would be refused after it."""
    if path is None:
        return
    checked_path(path, suffix)
    if not os.path.isdir(path.absolute().parent):  # noqa: PTH112  # Path's raises on a long name
        raise MetError(f"cannot write {path}: its folder does not exist; choose another place")
    if not overwrite and os.path.lexists(path):
        raise MetError(f"{path} already exists; choose another name, or add --overwrite", ErrorCode.FILE_EXISTS)


def parse_arguments(assignments: list[str] | None) -> dict[str, str]:
    arguments = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise MetError(f"--arg {assignment!r} has no value; write it as NAME=VALUE")
        arguments[name.removesuffix(":")] = value  # xacro's own spelling is NAME:=VALUE
    return arguments


def print_table(header: list[str], rows: list[list[str]]) -> None:
    cells = [[escape_controls(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print_out("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work that is done."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    console = Console(file=unescaped(sys.stderr), markup=False, emoji=False)
    with Progress(*columns, console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
        if not bar.disable:
            guard_terminal()  # rich has put in streams of its own, which obey control codes
        task = bar.add_task(escape_controls(title), total=1.0)
        yield lambda share: bar.update(task, completed=share)


def compile_with_progress() -> None:
    from met_gui.features.warm_up import compile_kernels, is_compiled

    if not is_compiled():
        with progress_bar("Compiling, on this first start only") as show:
            compile_kernels(lambda share, stage: show(share))


def open_recording(path: Path) -> "Run":
    from met_gui.recording.reader import read_recording

    with progress_bar(f"Opening {path.name}") as show:
        return read_recording(path, show)

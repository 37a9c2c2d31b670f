"""Tables and progress bars. Results go to standard output as plain text, and progress to a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from met_gui.simulation.run import Run


def print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work that is done."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(escape(title), total=1.0)
        yield lambda share: bar.update(task, completed=share)


def compile_with_progress() -> None:
    from met_gui.simulation.warm_up import compile_kernels, is_compiled

    if not is_compiled():
        with progress_bar("Compiling, on this first start only") as show:
            compile_kernels(lambda share, stage: show(share))


def open_recording(path: Path) -> "Run":
    from met_gui.simulation.recording.reader import read_recording

    with progress_bar(f"Opening {path.name}") as show:
        return read_recording(path, show)

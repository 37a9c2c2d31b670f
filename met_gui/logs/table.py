"""A table of numbers as a file holds it, before anything is known of what its columns mean."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.recording.joint_channels import Origin

MOST_COLUMNS = 20_000
MOST_VALUES = 100_000_000  # in a file, and in a log once it is evenly sampled
SIMULATED_MARK = "Simulated by MET"  # in the title of a file


@dataclass(frozen=True, eq=False)
class Column:
    """One column. An empty cell is NaN."""

    heading: str
    values: Array
    fault: str = ""  # about the first cell that is not a number; it matters only if the column is used
    unit: str = ""  # where the kind of file settles it, whatever the heading says

    @property
    def has_numbers(self) -> bool:
        return not np.isnan(self.values).all()

    def numbers(self) -> Array:
        if self.fault:
            raise MetError(self.fault)
        return self.values


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length: a CSV file, a bag's topic, or the vectors of one length in a MATLAB file."""

    path: Path
    columns: list[Column]
    lines: NDArray[np.int64] | None = None  # of the file, for each row
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    simulated: bool = False  # the file says so
    origins: dict[str, Origin] = field(default_factory=dict)  # by joint, if it is the export of a log or a bag by MET

    @property
    def rows(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"


def require_modest_size(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise MetError(f"it has {columns:,} columns, over the limit of {MOST_COLUMNS:,}; keep those of the joints")
    if rows * columns > MOST_VALUES:
        raise MetError(f"it has over {MOST_VALUES:,} values, the limit for a log; cut it into shorter ones")

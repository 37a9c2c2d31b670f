"""Room for a recording's samples, a channel at a time, so that any stretch of one is quick to reach."""

import tempfile

import numpy as np

from met_gui.errors import MetError
from met_gui.model.geometry import Array

MOST_SAMPLE_BYTES = 64 * 10**9
_MOST_IN_MEMORY = 256 * 2**20  # [bytes] more goes to a temporary file, which the system pages in as it is looked at
_BLOCK_BYTES = 16 * 2**20


class ColumnStore:
    def __init__(self, most_rows: int, width: int) -> None:
        size = 8 * most_rows * width
        if size > MOST_SAMPLE_BYTES:
            raise MetError(
                f"it holds {size / 1e9:.0f} GB of samples, over the limit of {MOST_SAMPLE_BYTES / 1e9:.0f} GB"
            )
        self._most_rows, self._filled, self._spilt = most_rows, 0, 0
        self._file = tempfile.TemporaryFile(prefix="met-") if size > _MOST_IN_MEMORY else None  # noqa: SIM115
        self._block = np.empty((width, _BLOCK_BYTES // (8 * width) + 1 if self._file else most_rows))

    def append(self, rows: Array) -> None:
        if self._spilt + self._filled + len(rows) > self._most_rows:
            raise ValueError("it has more rows than its chunks declare")
        while len(rows):
            if self._filled == self._block.shape[1]:
                self._spill()
            taken = min(len(rows), self._block.shape[1] - self._filled)
            self._block[:, self._filled : self._filled + taken] = rows[:taken].T
            self._filled, rows = self._filled + taken, rows[taken:]

    def rows(self) -> Array:
        """Return all that was appended, (rows, channels)."""
        if not self._file:
            return self._block[:, : self._filled].T
        self._spill()
        self._file.truncate(8 * self._most_rows * len(self._block))
        columns = np.memmap(self._file, np.float64, "r", shape=(len(self._block), self._most_rows))
        return np.asarray(columns)[:, : self._spilt].T

    def close(self) -> None:
        """The rows stay readable: a map outlives its file."""
        if self._file:
            self._file.close()

    def _spill(self) -> None:
        assert self._file
        try:
            for column, values in enumerate(self._block):
                self._file.seek(8 * (column * self._most_rows + self._spilt))
                self._file.write(values[: self._filled].data)
            self._file.flush()
        except OSError as error:
            raise MetError(
                f"it cannot be unpacked in {tempfile.gettempdir()}: {error.strerror}; make room there, or set TMPDIR"
            ) from error
        self._spilt, self._filled = self._spilt + self._filled, 0

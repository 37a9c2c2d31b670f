"""Reading rows of telemetry, from the live ring or from a finished run alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from met_gui.errors import unknown_name
from met_gui.model.geometry import Array
from met_gui.simulation.atomics import Words, read_word
from met_gui.simulation.channels import Channel
from met_gui.simulation.loop import TICK

Progress = Callable[[float], None]  # told the share that is done; it may raise CancelledError
_BLOCK_BYTES = 2**20


def no_progress(share: float) -> None:
    pass


class Telemetry(ABC):
    """One row a tick. Tick k is at time k × ``step``; column 0 holds that time."""

    def __init__(self, channels: Sequence[Channel], step: float) -> None:
        self.channels = tuple(channels)
        self.step = step

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {channel.name: column for column, channel in enumerate(self.channels)}

    def column(self, name: str) -> int:
        if not isinstance(name, str) or name not in self._columns:
            raise unknown_name("channel", name, self._columns)
        return self._columns[name]

    @property
    @abstractmethod
    def ticks(self) -> range:
        """The ticks that can be read now."""

    @abstractmethod
    def read(self, start: int, stop: int, columns: Sequence[int] | None = None, stride: int = 1) -> tuple[int, Array]:
        """Return the first tick that could be read and a copy of the rows from it. Those before it are lost."""

    def blocks(self, progress: Progress = no_progress, most_rows: int = _BLOCK_BYTES) -> Iterator[Array]:
        """Yield all the rows, a megabyte or so at a time."""
        ticks = self.ticks
        size = min(most_rows, _BLOCK_BYTES // (8 * len(self.channels)) + 1)
        for start in ticks[::size]:
            progress((start - ticks.start) / len(ticks))
            yield self.read(start, min(start + size, ticks.stop))[1]


class Ring(Telemetry):
    """The rows that the loop is writing. Reading never holds it up."""

    def __init__(self, channels: Sequence[Channel], step: float, rows: Array, words: Words) -> None:
        super().__init__(channels, step)
        self._rows, self._words = rows, words
        self.first_tick = read_word(words, TICK)

    @property
    def ticks(self) -> range:
        end = read_word(self._words, TICK)
        return range(max(self.first_tick, end + 1 - len(self._rows)), end)  # the oldest row is being written over

    def read(self, start: int, stop: int, columns: Sequence[int] | None = None, stride: int = 1) -> tuple[int, Array]:
        held = self.ticks
        places = np.arange(max(start, held.start), min(stop, held.stop), stride)
        first = max(start, held.start)
        places %= len(self._rows)
        rows = self._rows[places] if columns is None else self._rows[places[:, None], np.array(columns, np.intp)]
        overwritten = min(len(rows), max(0, -((first - self.ticks.start) // stride)))
        return first + overwritten * stride, rows[overwritten:]

    def copy_into(self, start: int, target: Array) -> None:
        """Copy whole rows that the caller knows will not be written over meanwhile."""
        place = start % len(self._rows)
        before_wrap = min(len(target), len(self._rows) - place)
        target[:before_wrap] = self._rows[place : place + before_wrap]
        target[before_wrap:] = self._rows[: len(target) - before_wrap]


class StoredRows(Telemetry):
    """Rows that no longer change."""

    def __init__(self, channels: Sequence[Channel], step: float, first_tick: int, rows: Array) -> None:
        super().__init__(channels, step)
        self.rows = rows
        self._first = first_tick

    @property
    def ticks(self) -> range:
        return range(self._first, self._first + len(self.rows))

    def read(self, start: int, stop: int, columns: Sequence[int] | None = None, stride: int = 1) -> tuple[int, Array]:
        first = max(start, self._first)
        rows = self.rows[first - self._first : max(stop, first) - self._first : stride]
        return first, np.array(rows if columns is None else rows[:, columns])

"""Reading rows of telemetry, from the live ring or from a finished run alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise, starmap

import numpy as np
from numpy.typing import NDArray

from met_gui.engine.channels import Channel
from met_gui.engine.feature import MOST_PUBLISHED, Topic
from met_gui.engine.loop import TICK
from met_gui.errors import unknown_name
from met_gui.jit.atomics import Words, read_word
from met_gui.jit.compiling import Records
from met_gui.jit.lanes import LANES
from met_gui.model.geometry import Array

Progress = Callable[[float], None]  # told the share that is done; it may raise CancelledError
_BLOCK_BYTES = 2**20


def no_progress(share: float) -> None:
    pass


class Telemetry(ABC):
    """One row a tick. Tick k is at time k × ``step``; column 0 holds that time."""

    def __init__(self, channels: Sequence[Channel], step: float) -> None:
        self._channels = tuple(channels)
        self.step = step

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self._channels

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {channel.name: column for column, channel in enumerate(self.channels)}

    def column(self, name: str) -> int:
        if not isinstance(name, str) or name not in self._columns:
            raise unknown_name("channel", name, self._columns)
        return self._columns[name]

    @property
    def columns_in_use(self) -> list[int]:
        return list(range(len(self.channels)))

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
    """The rows that the loop is writing. Reading never holds it up.

    It has the channels of every feature, after the joints'. They are zero until their topic is first used. Then come
    those that users' controllers have ``published``, a list that grows.
    """

    def __init__(
        self,
        channels: Sequence[Channel],
        topics: Sequence[Topic],
        published: Sequence[Channel],
        step: float,
        rows: Array,
        blocks: Array,
        words: Words,
        run: Records,
    ) -> None:
        super().__init__([*channels, *chain(*(topic.channels for topic in topics))], step)
        self._rows, self._blocks, self._words, self._published = rows, blocks, words, published
        self._topics, self._used, self._opened = topics, run["used"].data, run["topics"].data
        self._in_use: tuple[object, dict[str, range]] = None, {}
        self.first_tick = read_word(words, TICK)
        self.plain_columns, self._plain_channels = range(len(channels)), tuple(channels)
        # For each of the features' columns: the first of its block, and the block's width.
        widths = [*(len(topic.columns) for topic in topics), MOST_PUBLISHED]
        self._firsts, self._widths = np.repeat(np.cumsum(widths) - widths, widths), np.repeat(widths, widths)

    @property
    def channels(self) -> tuple[Channel, ...]:
        return (*self._channels, *self._published) if self._published else self._channels

    def column(self, name: str) -> int:
        if len(self._columns) < len(self._channels) + len(self._published):
            self._columns.update({channel.name: column for column, channel in enumerate(self.channels)})
        return super().column(name)

    @property
    def ticks(self) -> range:
        end = read_word(self._words, TICK)
        return range(max(self.first_tick, end + LANES - len(self._rows)), end)  # the oldest are being written over

    @property
    def features_used(self) -> dict[str, range]:
        """The columns of each topic that is in use."""
        used, opened, published = key = self._used[0], self._opened[0], len(self._published)
        known = self._in_use
        if known[0] != key:
            plain, end = len(self.plain_columns), len(self._channels)
            found = {
                topic.name: range(plain + topic.columns.start, plain + topic.columns.stop)
                for topic in self._topics
                if used & topic.feature and opened & topic.own == topic.own and topic.columns
            }
            found |= {f"controller_{k + 1}": range(end + k, end + k + 1) for k in range(published)}
            known = self._in_use = key, found
        return known[1]

    @property
    def columns_in_use(self) -> list[int]:
        return [*self.plain_columns, *chain(*self.features_used.values())]

    def read(self, start: int, stop: int, columns: Sequence[int] | None = None, stride: int = 1) -> tuple[int, Array]:
        held = self.ticks
        places = np.arange(max(start, held.start), min(stop, held.stop), stride)
        first = max(start, held.start)
        places %= len(self._rows)
        rows = self._take(places, range(len(self.channels)) if columns is None else columns)
        overwritten = min(len(rows), max(0, -((first - self.ticks.start) // stride)))
        return first + overwritten * stride, rows[overwritten:]

    def _take(self, places: NDArray[np.intp], columns: Sequence[int]) -> Array:
        if columns == self.plain_columns:
            return self._rows[places]
        wanted, plain = np.array(columns, np.intp), len(self.plain_columns)
        rows = self._rows[places[:, None], np.minimum(wanted, plain - 1)]
        if (extra := wanted >= plain).any():
            columns_there = wanted[extra] - plain
            firsts, widths = self._firsts[columns_there], self._widths[columns_there]
            rows[:, extra] = self._blocks[(len(self._rows) - 1) * firsts + columns_there + places[:, None] * widths]
        return rows

    def _block(self, columns: range) -> Array:
        """Return a view of all the rows of some columns of one topic."""
        column = columns.start - len(self.plain_columns)
        first, width = self._firsts[column], self._widths[column]
        block = self._blocks[len(self._rows) * first : len(self._rows) * (first + width)].reshape(-1, width)
        return block[:, column - first : column - first + len(columns)]

    def copy_topics(self, place: int, stretch: "Stretch", start: int, stop: int) -> None:
        """Copy the topics' rows from a place in the ring to some rows of a stretch."""
        if used := self.features_used:
            stretch.make_room(used, start)
        for name, columns in used.items():
            _copy_round(self._block(columns), place, stretch.whole[start:stop, stretch.places[name]])

    def copy_into(self, tick: int, stretch: "Stretch", start: int, stop: int) -> None:
        """Copy whole rows, from a tick on, that the caller knows will not be written over meanwhile."""
        _copy_round(self._rows, tick % len(self._rows), stretch.rows[start:stop])
        self.copy_topics(tick % len(self._rows), stretch, start, stop)

    def stored(self, first_tick: int, stretch: "Stretch", count: int) -> "StoredRows":
        """Return the first rows of a stretch, with the channels in use."""
        if not stretch.topics:
            return StoredRows(self._plain_channels, self.step, first_tick, stretch.rows[:count])
        stretch.whole[:count, : stretch.rows.shape[1]] = stretch.rows[:count]
        channels = list(map(self.channels.__getitem__, chain(self.plain_columns, *stretch.topics.values())))
        return StoredRows(channels, self.step, first_tick, stretch.whole[:count])


class Stretch:
    """Rows that are being copied or diverted from a ring."""

    def __init__(self, rows: Array) -> None:
        self.rows = self.whole = rows  # of the plain columns; and with room for the topics' after those
        self.topics: dict[str, range] = {}  # their columns in the ring,
        self.places: dict[str, slice] = {}  # and here

    def make_room(self, topics: dict[str, range], filled: int) -> None:
        """Take in any topics that are new. They are zero in the rows that are already filled."""
        if topics != self.topics:
            ends = list(accumulate(map(len, topics.values()), initial=self.rows.shape[1]))
            whole, places = (
                np.empty((len(self.rows), ends[-1])),
                dict(zip(topics, starmap(slice, pairwise(ends)), strict=True)),
            )
            for name, place in places.items():
                whole[:filled, place] = self.whole[:filled, self.places[name]] if name in self.places else 0.0
            self.whole, self.topics, self.places = whole, topics, places


def _copy_round(ring: Array, place: int, target: Array) -> None:
    before_wrap = min(len(target), len(ring) - place)
    target[:before_wrap] = ring[place : place + before_wrap]
    target[before_wrap:] = ring[: len(target) - before_wrap]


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

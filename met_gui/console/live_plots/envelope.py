"""Channels reduced to their least and greatest value in each pixel or so, which is all that a plot can show of them."""

import math
from collections.abc import Sequence

import numpy as np

from met_gui.console.charts.data import LARGEST_DRAWN
from met_gui.engine.telemetry import Ring, Telemetry
from met_gui.features.measurement.readback import MeasuredColumns
from met_gui.model.geometry import Array

_ROWS_AT_ONCE = 2**16  # bounds the memory that a view of a long recording takes
_BLOCK, _BLOCKS_A_BUCKET = 32, 3  # [ticks], and the fewest in a bucket, so that nothing moves by a pixel


class Envelope:
    """Some columns in buckets, where bucket k starts at tick ⌈k × size⌉.

    A bucket's ticks do not depend on the window, so a scrolling trace keeps its shape and only new rows are read.
    """

    def __init__(self, telemetry: Telemetry, columns: Sequence[int]) -> None:
        self._telemetry, self._columns = telemetry, list(columns)
        self._measured = MeasuredColumns(telemetry, columns)
        self._size, self._first = 0.0, 0
        self._blocks: Array | None = None  # of a finished run, all in buckets of one size
        self._kept: Array = np.empty((0, 2, len(columns)))  # (bucket, lowest or highest, column), of finished buckets

    def points(self, start: float, end: float, size: float, stop: int) -> tuple[Array, Array]:
        """Return ticks (n,) and values (n, columns) to join from ``start`` to ``end``, using no row from ``stop`` on.

        A value is NaN where there is nothing finite to draw.
        """
        size = max(size, 1.0)
        held = self._telemetry.ticks
        stop = min(stop, held.stop)
        # One bucket beyond each edge carries the line out of the frame.
        first = max(math.floor(start / size) - 1, math.floor(held.start / size))
        last = min(math.floor(end / size) + 2, math.floor((stop - 1) / size) + 1)
        if last <= first or stop <= held.start:
            return np.empty(0), np.empty((0, len(self._columns)))
        if size != self._size:
            self._size, self._kept = size, self._kept[:0]
        edges = np.ceil(np.arange(first, last + 1) * size)
        finished = int(np.searchsorted(edges, stop, side="right")) - 1
        np.minimum(edges, stop, out=edges)

        reuse_from = max(self._first - first, 0)
        reuse_to = min(self._first + len(self._kept) - first, finished)
        if reuse_from < reuse_to:
            reused = self._kept[first + reuse_from - self._first : first + reuse_to - self._first]
            buckets = np.concatenate([self._read(edges[: reuse_from + 1]), reused, self._read(edges[reuse_to:])])
        else:
            buckets = self._read(edges)
        self._first, self._kept = first, buckets[:finished]
        if size == 1.0:
            return edges[:-1], buckets[:, 0]

        # Crossing each bucket the way that the signal is going keeps a slope from turning into a saw.
        level = buckets[:, 0] + buckets[:, 1]
        falling = np.zeros(level.shape, dtype=np.bool_)
        falling[1:] = level[1:] < level[:-1]
        values = np.where(falling[:, None], buckets[:, ::-1], buckets)
        ticks = np.repeat(edges, 2)[1:-1]
        ticks[1::2] -= 1.0
        ticks[0] = max(ticks[0], held.start)
        return ticks, values.reshape(-1, len(self._columns))

    def _read(self, edges: Array) -> Array:
        """Wide buckets of a finished run are made of whole blocks, so that zooming need not read it all again."""
        if len(edges) < 2:
            return self._kept[:0]
        if self._size < _BLOCKS_A_BUCKET * _BLOCK or isinstance(self._telemetry, Ring):
            return self._read_rows(edges, self._size)
        held = self._telemetry.ticks
        if self._blocks is None:
            self._blocks = self._read_rows(np.append(held[::_BLOCK], held.stop), _BLOCK)
        places = np.ceil((edges - held.start) / _BLOCK).astype(np.int64).clip(0, len(self._blocks))
        blocks = np.concatenate([self._blocks[: places[-1]], np.full_like(self._blocks[:1], np.nan)])
        return np.stack([np.fmin.reduceat(blocks[:, 0], places[:-1]), np.fmax.reduceat(blocks[:, 1], places[:-1])], 1)

    def _read_rows(self, edges: Array, size: float) -> Array:
        buckets = np.full((len(edges) - 1, 2, len(self._columns)), np.nan)
        at_once = max(1, int(_ROWS_AT_ONCE / size))
        for at in range(0, len(buckets), at_once):
            group = edges[at : at + at_once + 1].astype(np.int64)
            first, rows = self._measured.read(int(group[0]), int(group[-1]))
            starts = np.minimum(np.maximum(group - first, 0), len(rows))
            filled = np.flatnonzero(starts[1:] > starts[:-1])
            if len(filled):
                rows[np.isinf(rows)] = np.nan
                buckets[at + filled, 0] = np.fmin.reduceat(rows, starts[filled])
                buckets[at + filled, 1] = np.fmax.reduceat(rows, starts[filled])
        return buckets.clip(-LARGEST_DRAWN, LARGEST_DRAWN)

"""The responses of a study's cases: each judged channel against time, as the least and greatest of short stretches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from met_gui.engine.telemetry import Telemetry
from met_gui.model.geometry import Array
from met_gui.scenario.scenario import Scenario

_MOST_COLUMNS, _FEWEST_COLUMNS = 400, 20
_COLUMNS_IN_ALL = 2_000_000  # over a study's cases and channels: 16 MB
_FEWEST_FOR_PERCENTILES = 20
_STORED = np.dtype("<f4")


@dataclass(frozen=True, slots=True)
class Sampling:
    """Which channels each case keeps, and how finely."""

    channels: tuple[str, ...] = ()
    ticks: int = 1  # of the whole run
    width: int = 1  # ticks in a column

    @classmethod
    def of(cls, scenario: Scenario, cases: int) -> "Sampling":
        channels = tuple(dict.fromkeys(each.channel for each in scenario.requirements))
        columns = min(max(_COLUMNS_IN_ALL // (cases * len(channels)), _FEWEST_COLUMNS), _MOST_COLUMNS)
        return cls(channels, scenario.ticks, -(-scenario.ticks // columns))

    @property
    def columns(self) -> int:
        return -(-self.ticks // self.width)

    def times(self, step: float) -> Array:
        """Return the middle of each column [s]."""
        first = self.width * np.arange(self.columns)
        return np.asarray(0.5 * step * (first + np.minimum(first + self.width, self.ticks) - 1))

    def unpack(self, stored: bytes, channel: str) -> NDArray[np.float32] | None:
        """Return (2, columns), the least and the greatest, unless the case does not have the channel throughout."""
        if not stored or channel not in self.channels:
            return None
        found = np.frombuffer(stored, _STORED).reshape(-1, 2, self.columns)[self.channels.index(channel)]
        return found if np.isfinite(found).all() else None


class ResponseCollector:
    """Gathers one case's responses as it runs, so that a long run needs no more memory than a short one."""

    def __init__(self, sampling: Sampling, telemetry: Telemetry) -> None:
        self._sampling, self._telemetry, self._next = sampling, telemetry, 0
        known = {channel.name for channel in telemetry.channels}
        self._places = [place for place, name in enumerate(sampling.channels) if name in known]
        self._columns = [telemetry.column(sampling.channels[place]) for place in self._places]
        self._least, self._greatest = np.full((2, sampling.columns, len(self._places)), np.nan)

    def collect(self) -> None:
        """Take the rows that have come since the last call."""
        first, rows = self._telemetry.read(self._next, self._sampling.ticks, self._columns)
        self._next = first + len(rows)
        if rows.size:
            columns, starts = np.unique(np.arange(first, self._next) // self._sampling.width, return_index=True)
            self._least[columns] = np.fmin(self._least[columns], np.minimum.reduceat(rows, starts))
            self._greatest[columns] = np.fmax(self._greatest[columns], np.maximum.reduceat(rows, starts))

    def packed(self, measured: set[str]) -> bytes:
        """Channels that were not ``measured`` held stand-ins, and are left blank."""
        self.collect()
        whole = np.full((len(self._sampling.channels), 2, self._sampling.columns), np.nan)
        for at, place in enumerate(self._places):
            if self._sampling.channels[place] in measured:
                whole[place] = self._least[:, at], self._greatest[:, at]
        with np.errstate(over="ignore"):
            return whole.astype(_STORED).tobytes()


@dataclass(frozen=True, eq=False)
class Envelope:
    """The spread of one channel over the cases, in SI units. No spike is lost from ``least`` and ``greatest``."""

    times: Array
    least: Array
    greatest: Array
    lower: Array  # the 5th percentile of the cases
    upper: Array  # the 95th
    median: Array
    cases: int

    @property
    def has_percentiles(self) -> bool:
        """Whether there are enough cases for them to mean anything."""
        return self.cases >= _FEWEST_FOR_PERCENTILES

    @classmethod
    def of(cls, times: Array, responses: list[NDArray[np.float32]]) -> "Envelope":
        lows, highs = np.array(responses, np.float64).transpose(1, 0, 2)
        lower, upper = np.quantile(lows, 0.05, axis=0), np.quantile(highs, 0.95, axis=0)
        median = np.median(0.5 * (lows + highs), axis=0)
        return cls(times, lows.min(axis=0), highs.max(axis=0), lower, upper, median, len(responses))

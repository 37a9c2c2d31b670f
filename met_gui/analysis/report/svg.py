"""Laying out a plot in the coordinates of its SVG: lines, filled bands and bars, on linear or logarithmic axes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from met_gui.analysis.report.templates import figure
from met_gui.model.geometry import Array

HEIGHT, TOP, BOTTOM = 138, 6, 120
_RIGHT_MARGIN = 10
_LETTER_WIDTH = 5.6
_COLUMNS_A_UNIT = 2  # so that a printed page has detail to spare
_LARGEST = 1e300  # the span between two values must stay finite
Marks = list[tuple[float, str]]  # each place with its label


@dataclass(frozen=True, slots=True)
class Plot:
    """A plot, in the coordinates of its SVG."""

    title: str
    unit: str
    against: str  # what is across, such as "time"
    width: int
    left: float
    right: float
    x_marks: Marks
    y_marks: Marks
    traces: list[tuple[str, str]] = field(default_factory=list)  # each name with its SVG path
    areas: list[tuple[str, str, str]] = field(default_factory=list)  # each name, style and closed path
    levels: list[float] = field(default_factory=list)  # bounds, as are the uprights
    uprights: list[float] = field(default_factory=list)
    guides: list[float] = field(default_factory=list)  # levels to read against
    spans: list[tuple[float, float, float]] = field(default_factory=list)  # upright bars: x, and y at each end
    bands: list[tuple[float, float]] = field(default_factory=list)  # each left edge with its width
    height: int = HEIGHT
    top: int = TOP
    bottom: int = BOTTOM


def extremes(samples: Array, columns: int) -> NDArray[np.intp]:
    """Return the indices of the ends, and of each column's lowest and highest sample, in order. No spike is lost."""
    if len(samples) <= 2 * columns:
        return np.arange(len(samples))
    size = -(-len(samples) // columns)
    blocks = np.pad(samples, (0, -len(samples) % size), mode="edge").reshape(-1, size)
    starts = size * np.arange(len(blocks))
    gaps = np.isnan(blocks)
    lowest, highest = np.where(gaps, np.inf, blocks).argmin(axis=1), np.where(gaps, -np.inf, blocks).argmax(axis=1)
    chosen = np.concatenate([[0, len(samples) - 1], starts + lowest, starts + highest])
    return np.unique(chosen)


def _marks(low: float, high: float, most: int, spacing: float = 0.0) -> Marks:
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    spacing = spacing or next(power * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (power * factor) <= most)
    return [(k * spacing, figure(k * spacing, 10)) for k in range(math.ceil(low / spacing), int(high // spacing) + 1)]


def _decades(low: float, high: float, most: int) -> Marks:
    powers = range(math.ceil(math.log10(low) - 1e-9), math.floor(math.log10(high) + 1e-9) + 1)
    marks = [(10.0**power, figure(10.0**power)) for power in powers[:: -(-len(powers) // most) or 1]]
    return marks if len(marks) > 1 else _marks(low, high, 3)


def with_room(*values: ArrayLike) -> tuple[float, float]:
    """Return a range that holds all the finite values."""
    every = np.concatenate([np.ravel(each) for each in values]).astype(float)
    every = every[np.isfinite(every)].clip(-_LARGEST, _LARGEST)
    low, high = (float(every.min()), float(every.max())) if every.size else (0.0, 0.0)
    if high - low <= 1e-9 * max(-low, high, 1.0):  # it is constant
        return low - max(0.1 * abs(low), 1.0), high + max(0.1 * abs(high), 1.0)
    room = max(0.07 * (high - low), 1e-5 * max(-low, high), 1e-6)  # rounding noise must not fill a plot
    return low - room, high + room


class Axes:
    """The scales of one plot. What lies beyond them is drawn at their edge."""

    def __init__(
        self,
        x: tuple[float, float],
        y: tuple[float, float],
        x_unit: str,
        width: int = 240,
        *,
        logarithmic: bool = False,
        y_spacing: float = 0.0,
    ) -> None:
        self._x, self._y, self._width, self._logarithmic = x, y, width, logarithmic
        y_marks = _marks(*y, 5, y_spacing)
        self.left = round(max(36.0, 7.0 + _LETTER_WIDTH * max((len(label) for _, label in y_marks), default=0)), 1)
        self.right = width - _RIGHT_MARGIN
        x_marks = (_decades if logarithmic else _marks)(*x, width // 40)
        needed = _LETTER_WIDTH * (max((len(label) for _, label in x_marks), default=0) + 1 + len(x_unit) / 2)
        x_marks = x_marks[:: math.ceil(needed * len(x_marks) / (self.right - self.left)) or 1]
        self._y_marks = [(self.down(value), label) for value, label in y_marks]
        self._x_marks = [(self.across(value), label) for value, label in x_marks[:-1]]
        for value, label in x_marks[-1:]:
            self._x_marks.append((self.across(value), f"{label} {x_unit}".replace(" °", "°").strip()))

    def across(self, x: float) -> float:
        low, high, x = (math.log(max(each, 1e-300)) for each in (*self._x, x)) if self._logarithmic else (*self._x, x)
        return round(self.left + (self.right - self.left) * min(max((x - low) / (high - low), 0.0), 1.0), 1)

    def down(self, y: float) -> float:
        low, high = self._y
        return round(BOTTOM - (BOTTOM - TOP) * min(max((y - low) / (high - low), 0.0), 1.0), 1)

    def _piece(self, x: Array, y: Array) -> str:
        across, down = np.array([self.across(at) for at in x.tolist()]), np.array([self.down(at) for at in y.tolist()])
        corners = np.ones(len(y), bool)
        corners[1:-1] = (down[1:-1] != down[:-2]) | (down[1:-1] != down[2:])
        return "M" + " ".join(f"{a:g},{b:g}" for a, b in zip(across[corners], down[corners], strict=True))

    def line(self, x: Array, y: Array) -> str:
        """Return the path through the points, thinned, with a gap at each that is not finite."""
        at = extremes(y, _COLUMNS_A_UNIT * self._width)
        at = at[np.isfinite(y[at])]
        pieces = np.split(at, np.flatnonzero(np.diff(np.cumsum(~np.isfinite(y))[at])) + 1)
        return "".join(self._piece(x[piece], y[piece]) for piece in pieces if piece.size)

    def area(self, x: Array, low: Array, high: Array) -> str:
        return self._piece(np.concatenate([x, x[::-1]]), np.concatenate([high, low[::-1]])) + "Z"

    def bars(self, edges: Array, bottoms: Array, tops: Array) -> str:
        return "".join(
            f"M{self.across(left)},{self.down(bottom)}V{self.down(top)}H{self.across(right)}V{self.down(bottom)}Z"
            for left, right, bottom, top in zip(edges[:-1], edges[1:], bottoms, tops, strict=True)
            if top > bottom
        )

    def bands(self, spans: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
        return [(self.across(a) - (a == b), max(round(self.across(b) - self.across(a), 1), 2.0)) for a, b in spans]

    def plot(self, title: str, unit: str, against: str) -> Plot:
        """Return the empty plot."""
        return Plot(title, unit, against, self._width, self.left, self.right, self._x_marks, self._y_marks)


def lay_out(
    title: str,
    unit: str,
    times: tuple[float, float],
    traces: Mapping[str, Array],
    *,
    width: int = 240,
    levels: Sequence[float] = (),
    bands: Sequence[tuple[float, float]] = (),
) -> Plot:
    """``times`` are those of the first and the last sample. ``levels`` are ruled, and ``bands`` of time shaded."""
    start, end = times[0], max(times[1], times[0] + 1e-6)
    axes = Axes((start, end), with_room(levels, *traces.values()), "s", width)
    return replace(
        axes.plot(title, unit, "time"),
        traces=[(name, axes.line(np.linspace(start, end, len(each)), each)) for name, each in traces.items()],
        levels=[axes.down(level) for level in levels],
        bands=axes.bands(bands),
    )

"""What a chart shows, as plain data in the units on show, and the choice of an axis's range."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from met_gui.model.geometry import Array

Ink = int | Literal["text", "muted", "accent", "warning", "alarm"]  # a place in the palette, or a tone of the theme
Dashes = tuple[float, ...]  # lengths on and off [px]; none for a solid line
Symbol = Literal["", "o", "x", "t", "t1", "d", "s", "+"]  # pyqtgraph's: circle, cross, triangles, diamond, square, plus

PREDICTED, MEASURED, MARGIN = 0, 1, 2  # places in the palette
DASHES: tuple[Dashes, ...] = ((), (6.0, 5.0), (2.0, 4.0), (9.0, 4.0, 2.0, 4.0))
LIMIT_DASHES: Dashes = (3.0, 3.0)
LARGEST_DRAWN = 1e30  # larger values are drawn at this, so that no sum or product overflows

_MARGIN = 0.14  # of the data's span, left free on each side
_LEAST_FILL = 0.4  # of the axis; below it the axis closes in


class Interval(NamedTuple):
    low: float
    high: float

    @property
    def span(self) -> float:
        return self.high - self.low

    def at(self, share: float) -> float:
        return self.low + share * self.span

    def share(self, value: float) -> float:
        return (value - self.low) / self.span


def extent(*arrays: Array) -> Interval | None:
    """Return the least and the greatest finite value, if there is any."""
    finite = [kept for each in arrays if (kept := each[np.isfinite(each)]).size]
    return Interval(min(float(a.min()) for a in finite), max(float(a.max()) for a in finite)) if finite else None


def fitted_range(shown: Interval | None, data: Interval, least: float) -> Interval:
    """Return a range that holds the data: the one shown while it serves, as a moving axis is hard to read."""
    span = max(data.span, least)
    if shown and shown.low <= data.low and data.high <= shown.high and _LEAST_FILL <= span / shown.span <= 1.0:
        return shown
    middle, half = data.at(0.5), (0.5 + _MARGIN) * span
    return Interval(middle - half, middle + half)


def round_step(least: float) -> float:
    """Return the first of 1, 2, 5, 10, 20 ... that is not below ``least``."""
    decade = 10.0 ** math.floor(math.log10(least))
    return next(decade * digit for digit in (1, 2, 5, 10) if decade * digit >= least * (1.0 - 1e-9))


class Axis(NamedTuple):
    name: str = ""
    unit: str = ""
    range: Interval | None = None  # with none, it fits the data
    logarithmic: bool = False
    titled: bool = True  # False saves the room: the unit then goes on the x axis's figures, or in the chart's title
    ticks: Mapping[float, str] | None = None  # names in place of figures
    spacing: float | None = None  # of the figures until it is zoomed, such as 90 for a phase


def time_axis(times: Interval | None = None) -> Axis:
    return Axis("Time", "s", times, titled=False)


def frequency_axis(band: Interval | None = None) -> Axis:
    return Axis("Frequency", "Hz", band, logarithmic=True, titled=False)


class Look(NamedTuple):
    """How a curve is drawn."""

    ink: Ink = PREDICTED
    dashes: Dashes = ()
    width: float = 2.0  # [px] of the line, or of each symbol
    symbol: Symbol = ""  # at each point, in place of the line
    faint: bool = False


PLAIN, GUIDE = Look(), Look("muted", LIMIT_DASHES, 1.0)


@dataclass(eq=False, slots=True)  # not frozen, which is slower to make
class Curve:
    """A line through points, with a gap at each NaN in ``y``. Give it every point: it is thinned as it is drawn."""

    name: str  # for the legend, the cursors and CSV. One with no name is only a guide to the eye
    x: Array
    y: Array
    look: Look = PLAIN
    low: Array | None = None  # makes it a band, filled between this and ``y``
    along: Array | None = None  # of a path: what each point is at, such as its frequency
    in_legend: bool = True


@dataclass(frozen=True, eq=False)
class Bars:
    """Rectangles, as of a histogram or a bar chart."""

    name: str
    left: Array
    right: Array
    bottom: Array
    top: Array
    ink: Ink = PREDICTED


@dataclass(frozen=True, eq=False)
class HeatMap:
    """Cells in colour, lighter for more, with a scale beside them."""

    name: str
    unit: str
    values: Array  # [row, upwards][column]
    x: Interval  # to the outer edges of the cells
    y: Interval


class Line(NamedTuple):
    """A line right across the chart, to read the curves against."""

    value: float
    upright: bool = False
    look: Look = GUIDE
    key: str = ""  # with one, it can be dragged like a handle


class Note(NamedTuple):
    text: str
    x: float
    y: float
    ink: Ink = "text"
    anchor: tuple[float, float] = (0.0, 1.0)  # the point of the text that lies there, from its top left


class Handle(NamedTuple):
    """A point that can be dragged. It stays where the data says, so its owner moves it by showing new data."""

    key: str
    x: float
    y: float
    tip: str = ""
    ink: Ink = MARGIN
    symbol: Symbol = "o"
    filled: bool = False


@dataclass(frozen=True, eq=False)
class ChartData:
    title: str
    x: Axis
    y: Axis
    curves: Sequence[Curve] = ()
    lines: Sequence[Line] = ()
    notes: Sequence[Note] = ()
    handles: Sequence[Handle] = ()
    bars: Sequence[Bars] = ()
    heat_map: HeatMap | None = None
    along: Axis | None = None  # makes the curves paths, as on a Nyquist plot; the cursors are then points on them
    square: bool = False  # a unit is as long on both axes
    remark: str = ""  # in a corner, or in the middle if there is nothing to draw

"""The pyqtgraph item that draws a curve. pyqtgraph's own takes three times as long over lines that are 2 px wide."""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPaintEngine, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from met_gui.console.charts.data import Dashes, Look
from met_gui.console.charts.style import ChartStyle
from met_gui.model.geometry import Array

_FARTHEST = 2e4  # [px] off the plot; Qt's rasteriser works in fixed point
_POINTS_A_PIXEL = 4  # more are thinned
_STRETCH = 6  # [px]
_MARKED_SPACING = 9.0  # [px] between the samples of a run, from which each gets a dot
_BAND_ALPHA = 60
_UNSEEN = 0.4  # [px] off a straight line
_DENSE_TRAVEL = 20.0  # [px] up and down for each across: a band of noise, which smoothing would only slow
_UNCHANGED, _SVG, _SMOOTH = QTransform(), QPaintEngine.Type.SVG, QPainter.RenderHint.Antialiasing


class CurveItem(pg.GraphicsObject):
    """A line, symbols or a band, in the view's coordinates."""

    def __init__(self) -> None:
        super().__init__()
        self.opts: dict[str, Any] = {}  # pyqtgraph's legend draws its sample from these
        self.x_values: Array = np.empty(0)
        self.y_values: Array = np.empty(0)
        self.scrolled: float | None = None  # for the samples of a run, the time at x = 0
        self._low: Array | None = None
        self._is_function = True
        self._styled: tuple[Look, ChartStyle, bool] | None = None
        self._dash_phase, self._bounds = _DashPhase(), QRectF()
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)

    def set_points(self, x: Array, y: Array, low: Array | None, *, is_function: bool) -> None:
        """In a function, ``x`` never falls."""
        self.x_values, self.y_values, self._low, self._is_function = x, y, low, is_function
        self.update()

    def set_look(self, look: Look, style: ChartStyle) -> None:
        if (styled := (look, style, self._low is not None)) != self._styled:
            self._styled, self._look, self._style, self._colour = styled, look, style, style.colour_of(look)
            self.opts = {"pen": style.pen(look), "antialias": True}
            if self._low is not None:
                self._colour = QColor(self._colour.red(), self._colour.green(), self._colour.blue(), _BAND_ALPHA)
                self.opts["pen"] = QPen(self._colour, 10.0, c=Qt.PenCapStyle.FlatCap)
            elif look.symbol:
                self.opts |= {"pen": None, "symbol": look.symbol, "size": max(look.width, 6.0), "brush": self._colour}

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()
        self._bounds = view.viewRect() if isinstance(view := self.getViewBox(), pg.ViewBox) else QRectF()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def shape(self) -> QPainterPath:
        return QPainterPath()

    @np.errstate(over="ignore")
    def paint(self, painter: QPainter, *_: object) -> None:
        to_pixels, x, y = painter.worldTransform(), self.x_values, self.y_values
        pixels = self._bounds.width() * to_pixels.m11()
        if self._is_function and self._low is None and len(x) > _POINTS_A_PIXEL * pixels:
            x, y = thinned(x, y, self._bounds.left(), self._bounds.right(), pixels)
        if not len(x):
            return
        points = _in_pixels(x, y, to_pixels)
        painter.setWorldTransform(_UNCHANGED)
        if self._low is not None:
            self._fill(painter, _in_pixels(x, self._low, to_pixels), points)
        elif self._look.symbol:
            self._draw_symbols(painter, points, self._look.symbol, self._look.width)
        else:
            self._draw_line(painter, x, points, to_pixels.m11())
        painter.setWorldTransform(to_pixels)

    def _draw_line(self, painter: QPainter, x: Array, points: Array, pixels_a_unit: float) -> None:
        look, width, phase = self._look, self._look.width * self._style.scale, 0.0
        vector = painter.paintEngine().type() == _SVG
        if self.scrolled is not None:
            times = x + self.scrolled
            if min(x[2] - x[1], x[1] - x[0]) * pixels_a_unit >= _MARKED_SPACING:
                self._draw_symbols(painter, points, "o", 5.0)
            elif width > 2.0 and not vector:  # thick lines are slow to draw
                kept = needed_points(np.floor(times * pixels_a_unit / _STRETCH), points[0], points[1:])[0]
                times, points = times[kept], points[:, kept]
        steps = np.abs(points[:, 1:] - points[:, :-1])
        if look.dashes and self.scrolled is not None:
            phase = self._dash_phase.at_start(times, steps)
        _stroke(painter, points, steps, self._colour, width, look.dashes, phase, vector)

    def _draw_symbols(self, painter: QPainter, points: Array, symbol: str, size: float) -> None:
        """They have an outline, so that they show on any colour."""
        size *= self._style.scale
        shape = QTransform.fromScale(size, size).map(Symbols[symbol])
        painter.setRenderHint(_SMOOTH)
        painter.setBrush(self._colour)
        painter.setPen(QPen(self._style.background, 0.0) if size > 6.0 else QPen(Qt.PenStyle.NoPen))
        for across, down in np.unique(np.round(2.0 * points.T[np.isfinite(points[1])]) / 2.0, axis=0):
            painter.drawPath(shape.translated(across, down))

    def _fill(self, painter: QPainter, low: Array, high: Array) -> None:
        known = np.isfinite(low[1] + high[1])
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(self._colour)
        if known.any():
            painter.drawPolygon(_polygon(np.hstack([low[:, known], high[:, known][:, ::-1]])))


def _in_pixels(x: Array, y: Array, to_pixels: QTransform) -> Array:
    """Return a row of x and a row of y."""
    points: Array = np.array([x * to_pixels.m11() + to_pixels.dx(), y * to_pixels.m22() + to_pixels.dy()])
    np.minimum(np.maximum(points, -_FARTHEST, out=points), _FARTHEST, out=points)
    return points


def thinned(x: Array, y: Array, start: float, end: float, pixels: float) -> tuple[Array, Array]:
    """Return the points from ``start`` to ``end`` with the same outline: the least and the greatest in each pixel."""
    first, last = np.searchsorted(x, (start, end))
    x, y = x[max(first - 2, 0) : last + 2], y[max(first - 2, 0) : last + 2]
    if len(x) <= _POINTS_A_PIXEL * pixels:
        return x, y
    starts = np.unique(np.searchsorted(x[:-1], np.linspace(start, end, max(round(pixels), 2))))
    starts = np.union1d(starts, (0, len(x) - 1))
    low, high = np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)
    ends = np.append(starts[1:] - 1, len(x) - 1)
    falling = y[ends] < y[starts]
    pairs = np.where(falling, high, low), np.where(falling, low, high)
    return np.column_stack([x[starts], x[ends]]).ravel(), np.column_stack(pairs).ravel()


class _DashPhase:
    """Keeps the dashes of a scrolling line on the same samples; left alone, they would crawl along it."""

    def __init__(self) -> None:
        self._times: Array = np.zeros(1)
        self._lengths: Array = np.zeros(1)

    def at_start(self, times: Array, steps: Array) -> float:
        """Return how far [px] into its pattern the line begins. ``steps`` are across and down, to each next point."""
        lengths = np.zeros(len(times))
        np.fmax(*steps).cumsum(out=lengths[1:])  # Qt measures a hairline along its longer side
        anchor = min(2, len(times) - 1)  # past the first bucket, whose two points may have changed places
        phase = float(np.interp(times[anchor], self._times, self._lengths) - lengths[anchor])
        self._times, self._lengths = times, phase + lengths
        return phase


def needed_points(stretches: Array, x: Array, ys: Array) -> NDArray[np.bool_]:
    """Return which points of each row of ``ys`` to draw. A stretch that is straight to the eye keeps only its start.

    ``stretches`` numbers each point's, in order. Qt's time goes by the points, and hardly by the length.
    """
    is_end = np.diff(stretches, prepend=-np.inf) != 0
    is_end[-1] = True
    ends, own = np.flatnonzero(is_end), np.cumsum(is_end) - 1
    start, stop = ends[own], ends[np.minimum(own + 1, len(ends) - 1)]
    run, rise = x[stop] - x[start], ys[:, stop] - ys[:, start]
    above = ys - ys[:, start]
    near = np.square(run * above - rise * (x - x[start])) <= _UNSEEN**2 * (run * run + rise * rise)
    near &= np.abs(above - rise / 2) <= np.abs(rise) / 2 + _UNSEEN  # a spike may lie along a steep chord
    return np.asarray(is_end | ~np.logical_and.reduceat(near, ends, axis=1)[:, own])


def _stroke(
    painter: QPainter,
    points: Array,
    steps: Array,
    colour: QColor,
    width: float,
    dashes: Dashes,
    phase: float,
    vector: bool,
) -> None:
    """Join the points, leaving a gap at each NaN.

    Qt takes 10 to 150 times as long over a wide pen as over a hairline, so except in SVG the line is
    built of a few hairlines side by side.
    """
    across, down = np.add.reduce(steps, 1).tolist()
    if math.isnan(down) or not steps.size:
        bounds = np.flatnonzero(np.diff(np.isnan(points[1]), prepend=True, append=True)).reshape(-1, 2)
        pieces, down = [points[:, start:stop] for start, stop in bounds], float(np.nansum(steps[1]))
    else:
        pieces = [points]
    dense, ratio = down > _DENSE_TRAVEL * max(across, 100.0), painter.device().devicePixelRatioF()
    pen = QPen(colour, width if vector else 0.0)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    if dashes and not dense:
        scale = 1.0 / width if vector else ratio  # Qt counts in pen widths
        pen.setDashPattern([length * scale for length in dashes])
        pen.setDashOffset(phase % sum(dashes) * scale)
    painter.setPen(pen)
    painter.setRenderHint(_SMOOTH, not dense)
    for polygon in map(_polygon, pieces):
        for shift in (_UNCHANGED,) if vector else _hairline_shifts(width, ratio, dense, bool(dashes)):
            painter.setWorldTransform(shift)
            painter.drawPolyline(polygon)


@cache
def _hairline_shifts(width: float, ratio: float, dense: bool, dashed: bool) -> list[QTransform]:
    return [QTransform.fromTranslate(*offset) for offset in _hairline_offsets(width, ratio, dense, dashed)]


def _hairline_offsets(width: float, ratio: float, dense: bool, dashed: bool) -> tuple[tuple[float, float], ...]:
    radius = max(width * ratio - 1.0, 0.0) / 2.0  # [device px]
    if dense:
        return tuple((step / ratio, step / ratio) for step in range(-round(radius), math.ceil(radius) + 1))
    if not radius:
        return ((0.0, 0.0),)
    count = 3 + int(2.5 * radius)
    if dashed and radius < 0.7:  # short dashes do not show the unevenness of one line fewer
        count, radius = 3, 0.8 * radius
    angles = [math.tau * (place + 0.5) / count for place in range(count)]
    ring = tuple((radius / ratio * math.cos(angle), radius / ratio * math.sin(angle)) for angle in angles)
    return ring if radius < 0.7 else (*ring, (0.0, 0.0))


def _polygon(points: Array) -> QPolygonF:
    """The next call may write over it."""
    if points.shape[1] == 1:  # a lone point would not show
        points = points + np.array([[-0.75, 0.75], [0.0, 0.0]])
    polygon, values = _spare_polygon(points.shape[1])
    values[:] = points.T
    return polygon


@lru_cache(maxsize=32)
def _spare_polygon(count: int) -> tuple[QPolygonF, Array]:
    polygon = pg.functions.create_qpolygonf(count)
    return polygon, pg.functions.ndarray_from_qpolygonf(polygon)

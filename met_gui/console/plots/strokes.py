"""Drawing thick lines of many points quickly."""

import math
from functools import cache
from typing import Any

import numpy as np
import shiboken6
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from met_gui.console.plots.theme import Dashes
from met_gui.model.geometry import Array

_UNSEEN = 0.4  # [px] off a straight line
_DENSE_TRAVEL = 20.0  # [px] up and down for each across: a band of noise, which smoothing would only slow


class DashPhase:
    """Keeps the dashes of a scrolling line on the same samples; left alone, they would crawl along it."""

    def __init__(self) -> None:
        self._ticks: Array = np.zeros(1)
        self._lengths: Array = np.zeros(1)

    def at_start(self, ticks: Array, x: Array, y: Array) -> float:
        """Return how far [px] into its pattern the line begins."""
        steps = np.fmax(np.abs(np.diff(x)), np.abs(np.diff(y)))  # Qt measures a hairline along its longer side
        lengths = np.concatenate([[0.0], np.cumsum(steps)])
        anchor = min(2, len(ticks) - 1)  # past the first bucket, whose two points may have changed places
        phase = float(np.interp(ticks[anchor], self._ticks, self._lengths) - lengths[anchor])
        self._ticks, self._lengths = ticks, phase + lengths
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


def stroke(
    painter: QPainter,
    x: Array,
    y: Array,
    colour: QColor,
    width: float,
    dashes: Dashes,
    vector: bool,
    phase: float = 0.0,
) -> None:
    """Join the points, leaving a gap at each NaN in ``y``.

    Qt takes 10 to 150 times as long over a wide pen as over a hairline, so unless ``vector`` (for SVG) the line is
    built of a few hairlines side by side.
    """
    if not len(x):
        return
    pieces = _finite_pieces(x, y)
    dense = bool(np.nansum(np.abs(y[1:] - y[:-1])) > _DENSE_TRAVEL * max(x[-1] - x[0], 100.0))
    ratio = painter.device().devicePixelRatioF()
    pen = QPen(colour, width if vector else 0.0, c=Qt.PenCapStyle.FlatCap, j=Qt.PenJoinStyle.BevelJoin)
    if dashes and not dense:
        scale = 1.0 / width if vector else ratio  # Qt counts in pen widths
        pen.setDashPattern([length * scale for length in dashes])
        pen.setDashOffset(phase % sum(dashes) * scale)
    painter.save()
    painter.setPen(pen)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, not dense)
    offsets = ((0.0, 0.0),) if vector else _hairline_offsets(width, ratio, dense)
    for across, down in offsets:
        painter.translate(across, down)
        for piece in pieces:
            painter.drawPolyline(piece)
        painter.translate(-across, -down)
    painter.restore()


@cache
def _hairline_offsets(width: float, ratio: float, dense: bool) -> tuple[tuple[float, float], ...]:
    radius = max(width * ratio - 1.0, 0.0) / 2.0  # [device px]
    if dense:
        return tuple((step / ratio, step / ratio) for step in range(-round(radius), math.ceil(radius) + 1))
    count = 3 + int(2.5 * radius)
    angles = [math.tau * (place + 0.5) / count for place in range(count)]
    ring = tuple((radius / ratio * math.cos(angle), radius / ratio * math.sin(angle)) for angle in angles)
    return ring if radius < 0.7 else (*ring, (0.0, 0.0))


def _finite_pieces(x: Array, y: Array) -> list[QPolygonF]:
    missing = np.isnan(y)
    if not missing.any():
        return [_polygon(x, y)]
    bounds = np.flatnonzero(np.diff(missing, prepend=True, append=True)).reshape(-1, 2)
    return [_polygon(x[start:stop], y[start:stop]) for start, stop in bounds]


def _polygon(x: Array, y: Array) -> QPolygonF:
    if len(x) == 1:  # a lone point would not show
        x = x + np.array([-0.75, 0.75])
    polygon = QPolygonF()
    polygon.resize(len(x))
    # Filling Qt's own memory spares a Python object for each point.
    memory: Any = shiboken6.VoidPtr(polygon.data(), 16 * len(x), True)  # type: ignore[call-arg, arg-type]
    points = np.frombuffer(memory, np.float64).reshape(-1, 2)
    points[:, 0], points[:, 1] = x, y
    return polygon

"""A chart's two cursors and the line under its pointer, with the box that reads them out."""

import html
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QObject, QPointF, Signal
from PySide6.QtGui import QColor, QFontMetrics

from met_gui.console.charts.canvas import ViewBox
from met_gui.console.charts.data import GUIDE, Ink, Look
from met_gui.console.charts.style import ChartStyle
from met_gui.console.formatting import minus_signs, with_unit

_LOOK = Look("text", width=1.0)
_INSET = 4  # [px]
_MOST_COVERED = 0.75  # of a chart's width, and of its height


class Reading(NamedTuple):
    name: str
    value: float  # NaN where there is none
    unit: str
    ink: Ink = "muted"
    digits: int = 5


def _figure(value: float, reading: Reading) -> str:
    return with_unit(minus_signs(f"{value:z.{reading.digits}g}"), reading.unit) if math.isfinite(value) else "—"


def readout_rows(first: Sequence[Reading], second: Sequence[Reading] | None) -> list[tuple[Reading, list[str]]]:
    """Return each reading's cells. Two cursors give their differences, and the frequency of a period between them."""
    if second is None:
        return [(each, [_figure(each.value, each)]) for each in first]
    rows = [(Reading("", math.nan, ""), ["A", "B", "B − A"])]
    for a, b in zip(first, second, strict=True):
        rows.append((a, [_figure(a.value, a), _figure(b.value, b), _figure(b.value - a.value, a)]))
        if a.name == "Time" and a.value != b.value:
            hertz = Reading("1 / Δt", 1.0 / abs(b.value - a.value), "Hz", digits=4)
            rows.append((hertz, ["", "", _figure(hertz.value, hertz)]))
    return rows


def _texts(rows: list[tuple[Reading, list[str]]]) -> list[object]:
    return [(reading.name, reading.ink, cells) for reading, cells in rows]


class _Readout(pg.TextItem):
    """The box of readings, which can be dragged off what it hides."""

    moved_to: QPointF | None = None

    def mouseDragEvent(self, event: Any) -> None:
        event.accept()
        self.moved_to = QPointF(self.pos() + event.scenePos() - event.lastScenePos())
        self.setPos(self.moved_to)


class Cursors(QObject):
    """The cursors are upright lines, or on a path two points."""

    moved = Signal()  # by the user

    def __init__(self, box: ViewBox, parent: QObject) -> None:
        super().__init__(parent)
        self._box, self._on_path = box, False
        self.shown = False
        self.rows: list[tuple[Reading, list[str]]] = []
        self._remark = ""
        self._has_items = False

    def _make_items(self) -> None:
        """They take as long to make as the rest of a chart, and most charts never need them."""
        self._has_items, self._pointer = True, pg.InfiniteLine()
        self._lines = [pg.InfiniteLine(movable=True, label=name, labelOpts={"position": 0.07}) for name in "AB"]
        self._points = [pg.TargetItem(size=14, label=name) for name in "AB"]
        for item in (self._pointer, *self._lines, *self._points):
            item.setZValue(50)
            item.hide()
            self._box.addItem(item, ignoreBounds=True)
        for line in self._lines:
            line.sigDragged.connect(self.moved)
        for point in self._points:
            point.sigPositionChanged.connect(self._note_drag)
        self._readout = _Readout()
        self._readout.setParentItem(self._box)
        self._readout.setZValue(100)
        self._readout.hide()
        self.set_style(self._style)

    def set_style(self, style: ChartStyle) -> None:
        self._style, self.rows = style, []
        if not self._has_items:
            return
        self._pointer.setPen(style.pen(GUIDE))
        for item in (*self._lines, *self._points):
            item.setPen(style.pen(_LOOK))
            item.setHoverPen(style.pen(Look("accent")))
            (item.label if item in self._lines else item.label()).setColor(style.text)
        fill = QColor(style.background)
        fill.setAlpha(190)
        self._readout.fill, self._readout.border = pg.mkBrush(fill), pg.mkPen(style.frame)
        self._readout.setFont(style.figures)

    @property
    def places(self) -> list[QPointF]:
        """In the view's coordinates."""
        return [QPointF(item.pos()) for item in (self._points if self._on_path else self._lines)] if self.shown else []

    def place(self, places: Sequence[QPointF] | None, *, on_path: bool) -> None:
        self.shown, self._on_path = places is not None, on_path
        if not (self._has_items or places):
            return
        if not self._has_items:
            self._make_items()
        for items, in_use in ((self._lines, not on_path), (self._points, on_path)):
            for number, item in enumerate(items):
                item.setVisible(self.shown and in_use)
                if places and in_use:
                    item.blockSignals(True)
                    item.setPos(places[number] if on_path else places[number].x())
                    item.blockSignals(False)

    def read_out(
        self, first: Sequence[Reading], second: Sequence[Reading] | None, pointer: float | None, remark: str = ""
    ) -> None:
        """The box keeps to the side that the pointer is not on."""
        if not self._has_items:
            self._make_items()
        self._pointer.setVisible(pointer is not None and not self._on_path)
        if pointer is not None:
            self._pointer.setPos(pointer)
        rows = readout_rows(first, second) if first else []
        self._readout.setVisible(bool(rows) and self._box.height() > 2.5 * QFontMetrics(self._style.figures).height())
        if _texts(rows) != _texts(self.rows) or remark != self._remark:
            self._readout.setHtml(
                self._table(rows) + (f"<p>{html.escape(remark)}</p>".replace("\n", "<br>") if remark else "")
            )
        self.rows, self._remark = rows, remark
        self._readout.moved_to = self._readout.moved_to if self.shown else None
        if rows and self._readout.moved_to is None:
            across = self._box.ranges()[0].share(pointer if pointer is not None else self.places[0].x())
            at_right = across < 0.5 and pointer is not None
            self._readout.setAnchor((float(at_right), 0.0))
            self._readout.setPos(self._box.width() - _INSET if at_right else _INSET, _INSET)

    def _table(self, rows: list[tuple[Reading, list[str]]]) -> str:
        """A narrow chart gives two cursors' difference alone, and a low one leaves the last rows out."""
        metrics = QFontMetrics(self._style.figures)
        rows = rows[: max(3, int(_MOST_COVERED * self._box.height() // metrics.height()))]
        widest = max((len(reading.name) + sum(len(cell) + 2 for cell in cells) for reading, cells in rows), default=0)
        if widest * metrics.averageCharWidth() > _MOST_COVERED * self._box.width():
            rows = [(reading, cells[-1:]) for reading, cells in rows]
        used = max((sum(len(cell) + 2 for cell in cells) for _, cells in rows), default=0)
        letters = max(int(self._box.width() // metrics.averageCharWidth()) - used - 4, 4)
        lines = []
        for reading, cells in rows:
            name = reading.name if len(reading.name) <= letters else f"{reading.name[: letters - 1]}…"
            figures = "".join(f'<td align="right">&nbsp;&nbsp;{html.escape(cell)}</td>' for cell in cells)
            colour = self._style.colour(reading.ink).name()
            lines.append(f'<tr><td style="color: {colour}">{html.escape(name)}</td>{figures}</tr>')
        return f'<table cellspacing="0" style="color: {self._style.text.name()}">{"".join(lines)}</table>'

    def _note_drag(self) -> None:
        self.moved.emit()

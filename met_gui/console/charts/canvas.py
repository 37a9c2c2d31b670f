"""The pyqtgraph scene of one chart: its view box, axes, title and legend, in the console's style."""

import html
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QFontMetrics, QPainter, QTransform
from PySide6.QtWidgets import (
    QGraphicsGridLayout,
    QGraphicsItem,
    QGraphicsScene,
    QGraphicsSimpleTextItem,
    QGraphicsView,
    QStyleOptionGraphicsItem,
    QWidget,
)

from met_gui.console.charts.data import Axis, Interval, round_step
from met_gui.console.charts.style import ChartStyle
from met_gui.console.formatting import compact, decimals_for, minus_signs, named_with_unit, with_unit

_UNPAINTED = QGraphicsItem.GraphicsItemFlag.ItemHasNoContents
_EDGE, _GAP, _SAMPLE = 6, 10, 24  # [px]
_LEAST_LETTERS = 5  # of the figures on the left, so that charts above each other line up
_MOST_LEGEND_ROWS = 3
_Modifier = Qt.KeyboardModifier


class AxisItem(pg.AxisItem):
    """pyqtgraph's axis, with figures that tell neighbours apart at any zoom."""

    def __init__(self, side: str) -> None:
        super().__init__(side, maxTickLength=0)
        self.axis = Axis()
        self.enableAutoSIPrefix(False)
        self.setStyle(hideOverlappingLabels=30, maxTickLevel=0, tickTextOffset=4)
        self.setFlag(_UNPAINTED)

    def update(self, *area: Any) -> None:
        """The canvas paints it as part of its background, which is kept from frame to frame."""
        if scene := self.scene():
            scene.invalidate(scene.sceneRect(), QGraphicsScene.SceneLayer.BackgroundLayer)

    def set_axis(self, axis: Axis) -> None:
        if (axis := axis._replace(range=None)) != self.axis:
            self.axis = axis
            self.setLogMode(axis.logarithmic)
            self.setTicks(None if axis.ticks is None else [list(axis.ticks.items())])
            self.setLabel(html.escape(named_with_unit(axis.name, axis.unit)) if axis.titled else "")

    def set_style(self, style: ChartStyle) -> None:
        self.setPen(style.frame)
        self.setTextPen(style.quiet_text)
        self.setTickFont(style.figures)
        self.label.setFont(style.font)

    def longest_figure(self) -> str:
        if self.axis.ticks is not None:
            return max(self.axis.ticks.values(), key=len, default="")
        spacing, values = next(iter(self.tickValues(*self.range, max(self.height(), 1.0))), (1.0, []))
        return max(("0" * _LEAST_LETTERS, *self.tickStrings(values, 1.0, spacing)), key=len)

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        room = QFontMetrics(self.style["tickFont"]).height() * (3.3 if self.orientation == "bottom" else 1.8)
        most = max(size / room, 3.0)
        if self.axis.spacing and 2.0 < (high - low) / self.axis.spacing < 30.0:
            return [(self.axis.spacing * math.ceil((high - low) / self.axis.spacing / (1.6 * most)), 0.0)]
        return [(round_step((high - low) / most), 0.0)] if high > low else []

    def logTickValues(self, low: float, high: float, size: float, ticks: list[Any]) -> list[Any]:
        if high - low < 1.0:  # within a decade, pyqtgraph's would leave few figures or none
            step = self.tickSpacing(10.0**low, 10.0**high, size)[0][0]
            return [(None, np.log10(step * np.arange(math.ceil(10.0**low / step), 10.0**high / step)).tolist())]
        every = math.ceil(30.0 * (high - low) / size)
        decades = range(math.floor(low), math.ceil(high) + 1)
        between = [power + math.log10(digit) for power in decades for digit in range(2, 10)] if every == 1 else []
        return [(None, [float(power) for power in decades if not power % every]), (None, between)]

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float | None) -> list[str]:
        if spacing is None:
            wide = self.range[1] - self.range[0] >= 1.0
            texts = [
                ("" if value % 1.0 else compact(10.0**value)) if wide else f"{10.0**value:.7g}" for value in values
            ]
        elif 1e-6 <= spacing < 1e5:
            texts = [f"{value:z.{decimals_for(spacing)}f}" for value in values]
        else:
            texts = [
                f"{round(value / spacing) * spacing:z.10g}".replace("e+0", "e").replace("e-0", "e-") for value in values
            ]
        unit = self.axis.unit if self.orientation == "bottom" and not self.axis.titled else ""
        return [with_unit(minus_signs(text), unit) if text else "" for text in texts]


class ViewBox(pg.ViewBox):
    """pyqtgraph's zooming and panning. Shift drags out a box, and Ctrl with the wheel zooms only the values."""

    hovered = Signal(object)  # a point in the view, or None
    clicked = Signal(object)  # pyqtgraph's event

    def __init__(self) -> None:
        super().__init__(enableMenu=False, defaultPadding=0.0)
        self.disableAutoRange()
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsFocusable, False)
        self.wheel_zooms_x_only = False
        # Each may take an event for itself, and says whether it did.
        self.take_wheel: Callable[[float], bool] = lambda notches: False
        self.take_drag: Callable[[Any], bool] = lambda event: False

    def wheelEvent(self, event: Any, axis: int | None = None) -> None:
        if event.modifiers() & _Modifier.ControlModifier:
            axis = 1
        elif axis is None and self.wheel_zooms_x_only:
            axis = 0
        if axis == 1 or not self.take_wheel(event.delta() / 120.0):
            super().wheelEvent(event, axis)

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if axis is None and self.take_drag(event):
            event.accept()
            return
        if event.isStart():
            self.state["mouseMode"] = self.RectMode if event.modifiers() & _Modifier.ShiftModifier else self.PanMode
        sideways = self.wheel_zooms_x_only and self.state["mouseMode"] == self.PanMode
        super().mouseDragEvent(event, 0 if axis is None and sideways else axis)

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        self.clicked.emit(event)

    def hoverEvent(self, event: Any) -> None:
        self.hovered.emit(None if event.isExit() else self.mapToView(event.pos()))

    def ranges(self) -> tuple[Interval, Interval]:
        x, y = self.viewRange()
        return Interval(*x), Interval(*y)


class _Sample(pg.ItemSample):
    """A legend's sample. pyqtgraph's own, for bars, is taller than a line of text."""

    def paint(self, painter: QPainter, *rest: Any) -> None:
        if isinstance(self.item, pg.BarGraphItem) and self.item.isVisible():
            painter.fillRect(QRectF(2, 6, 18, 10), self.item.opts["brush"])
        else:
            super().paint(painter, *rest)


class Canvas(pg.GraphicsView):
    """It does without pyqtgraph's PlotItem, which makes a menu of a hundred widgets for each chart."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAcceptDrops(False)  # a dropped file is for the window
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)  # a right drag zooms; a click has the menu
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.scene().setItemIndexMethod(pg.GraphicsScene.ItemIndexMethod.NoIndex)
        self.box, self.left, self.bottom = ViewBox(), AxisItem("left"), AxisItem("bottom")
        self.sheet, self.grid = pg.GraphicsWidget(), QGraphicsGridLayout()
        self.grid.setSpacing(0)
        for item, line, column in ((self.left, 0, 0), (self.box, 0, 1), (self.bottom, 1, 1)):
            self.grid.addItem(item, line, column)
        self.sheet.setLayout(self.grid)
        self.setCentralItem(self.sheet)
        for axis in (self.left, self.bottom):
            axis.linkToView(self.box)
            axis.setGrid(110)
        self.title = QGraphicsSimpleTextItem(self.sheet)
        self._legend_of: object = None
        self.legend = pg.LegendItem(frame=False, horSpacing=3, sampleType=_Sample)
        self.legend.layout.setContentsMargins(0, 0, 0, 0)
        self.legend.setParentItem(self.sheet)
        self.heading_height = self.least_heading = 0
        for item in (self.sheet, self.box):
            item.setFlag(_UNPAINTED)
        self.setOptimizationFlag(QGraphicsView.OptimizationFlag.DontAdjustForAntialiasing)
        self.setCacheMode(QGraphicsView.CacheModeFlag.CacheBackground)
        self.box.sigYRangeChanged.connect(self.fit_figures)

    def set_style(self, style: ChartStyle) -> None:
        self._style = style
        self.setBackground(style.background)
        self.title.setBrush(style.text)
        self.title.setFont(style.title_font)
        for axis in (self.left, self.bottom):
            axis.set_style(style)
        self.fit_figures()

    def drawBackground(self, painter: QPainter, area: QRectF) -> None:
        painter.fillRect(area, self.backgroundBrush())
        for axis in self.sheet.childItems():
            if isinstance(axis, AxisItem) and axis.isVisible():
                painter.save()
                painter.translate(axis.scenePos())
                axis.paint(painter, None, None)
                painter.restore()

    def fit_figures(self) -> None:
        figures, label = QFontMetrics(self._style.figures), QFontMetrics(self._style.font).height()
        width = figures.horizontalAdvance(self.left.longest_figure()) + 9 + label * self.left.label.isVisible()
        height = figures.height() + 3 + label * self.bottom.label.isVisible()
        if (width, height) != (self.left.fixedWidth, self.bottom.fixedHeight):
            self.left.setWidth(min(width, self.width() // 2))
            self.bottom.setHeight(height)

    def set_heading(self, title: str, keys: Sequence[tuple[QGraphicsItem, str]], room: int) -> None:
        """Lay the legend out beside the title, in as many columns as ``room`` [px] has."""
        metrics = QFontMetrics(self._style.font)
        title = QFontMetrics(self._style.title_font).elidedText(title, Qt.TextElideMode.ElideMiddle, room)
        self.title.setText(title)
        self.title.setPos(_EDGE, 3)
        line, beside = metrics.height() + 1, round(self.title.boundingRect().width()) + _GAP * bool(title)
        most_rows = min(max(self.height() // (3 * line), 1), _MOST_LEGEND_ROWS)
        widths = [metrics.horizontalAdvance(name) + _SAMPLE + _GAP for _, name in keys]

        def columns_in(width: int) -> int:
            fitting = (n for n in range(len(keys), 1, -1) if sum(max(widths[k::n]) for k in range(n)) <= width)
            return next(fitting, 1)

        def fits_beside() -> bool:
            rows = math.ceil(len(keys) / columns_in(room - beside))
            return max(widths) <= room - beside and rows <= 1 + math.ceil(len(keys) / columns_in(self.width() - _GAP))

        below = bool(keys and title) and most_rows > 1 and not fits_beside()
        width = self.width() - _GAP if below else room - beside
        columns = columns_in(width)
        places = columns * (most_rows - below)
        entries = []
        for place, (item, name) in enumerate(keys[:places]):
            more = f" +{len(keys) - places}" if place == places - 1 and len(keys) > places else ""
            entries.append(
                (item, metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, max(width - _SAMPLE, 40)) + more)
            )
        self._fill_legend(entries, columns, line)
        self.legend.setPos(_EDGE + beside * (not below), 3 + line * below)
        self.heading_height = 6 + line * max(below + math.ceil(len(self.legend.items) / columns), 1)
        self.align_heading(self.least_heading)

    def _fill_legend(self, entries: list[tuple[QGraphicsItem, str]], columns: int, line: int) -> None:
        """Making the keys is slow, and most changes of size leave them as they are."""
        size = self._style.font.pointSizeF()
        if self._legend_of == (legend_of := (entries, columns, line, size, self._style.text)):
            self.legend.update()
            return
        self._legend_of = legend_of
        self.legend.clear()
        self.legend.columnCount = columns
        self.legend.setLabelTextSize(f"{size}pt")
        self.legend.setLabelTextColor(self._style.text)
        for place, (item, text) in enumerate(entries):
            self._add_key(item, html.escape(text) + "&nbsp;&nbsp;", line, *divmod(place, columns))
        self.legend.layout.invalidate()
        self.legend.adjustSize()

    def _add_key(self, item: QGraphicsItem, markup: str, height: int, line: int, column: int) -> None:
        self.legend.addItem(item, markup)
        sample, label = self.legend.items[-1]
        label.item.document().setDocumentMargin(0)
        label.setText(markup)
        sample.setFixedHeight(height)
        sample.setTransform(QTransform.fromTranslate(0, height / 2 - 11))
        for place, part in enumerate((sample, label)):
            self.legend.layout.removeItem(part)
            self.legend.layout.addItem(part, line, 2 * column + place)

    def align_heading(self, least: int) -> None:
        self.least_heading = least
        self.grid.setContentsMargins(1, max(self.heading_height, least) + 1, 14, 1)

    @property
    def area(self) -> QRectF:
        """Where the curves are, in the widget's pixels."""
        self.grid.activate()
        return QRectF(self.box.geometry())

    def draw_into(self, painter: QPainter) -> None:
        """Draw the chart afresh, so that an SVG gets lines and a larger picture is sharp."""
        self.grid.activate()
        self.scene().prepareForPaint()
        frame = QRectF(self.rect())
        self.drawBackground(painter, frame)
        # One by one, each with a clip of its own: after the scene's own drawing, Qt's SVG keeps the clip before.
        for item in self.scene().items(Qt.SortOrder.AscendingOrder):
            if item.isVisible() and not item.flags() & _UNPAINTED:
                painter.save()
                painter.setClipRect(self.area if self.box.isAncestorOf(item) else frame)
                painter.setTransform(item.deviceTransform(QTransform()), True)
                (option := QStyleOptionGraphicsItem()).exposedRect = item.boundingRect()
                item.paint(painter, option, self)
                painter.restore()

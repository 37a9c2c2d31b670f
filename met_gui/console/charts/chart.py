"""The chart widget. It shows a `ChartData`, and has zoom, pan, fit, two cursors and export."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QAction, QContextMenuEvent, QHelpEvent, QKeyEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolButton, QWidget

from met_gui.console.charts.canvas import AxisItem, Canvas
from met_gui.console.charts.cursors import Cursors, Reading
from met_gui.console.charts.curve_item import CurveItem
from met_gui.console.charts.data import (
    LARGEST_DRAWN,
    Axis,
    ChartData,
    Curve,
    HeatMap,
    Interval,
    Look,
    extent,
    fitted_range,
)
from met_gui.console.charts.export import ChartFiles, Column
from met_gui.console.charts.style import ChartStyle
from met_gui.console.formatting import named_with_unit, printable, tooltip
from met_gui.console.widgets.parts import action, describe, menu, switch

_HELP = "The wheel zooms, a drag pans, and Shift+drag zooms to a box. A double click or Home fits. C shows two cursors"
_NOTHING = ChartData("", Axis(titled=False, ticks={}), Axis(titled=False, ticks={}))
_BUTTON = 21  # [px] across
Entries = list[QAction | QMenu | None]
_Key = Qt.Key
_PAN_KEYS: dict[int, float] = {_Key.Key_Left: -0.1, _Key.Key_Right: 0.1}
_ZOOM_KEYS: dict[int, float] = {_Key.Key_Plus: 1.0, _Key.Key_Equal: 1.0, _Key.Key_Minus: -1.0}


def to_view(axis: Axis, values: Any) -> Any:
    """Return values as pyqtgraph has them, which on a logarithmic axis is as their logarithms."""
    return np.log10(np.maximum(values, 1e-300)) if axis.logarithmic else values


def from_view(axis: Axis, value: float) -> float:
    return 10.0 ** min(value, 300.0) if axis.logarithmic else value


class _HandleItem(pg.TargetItem):
    """It reports a drag instead of following it, and leaves a right click to the chart's owner."""

    dragged = Signal(object)  # pyqtgraph's event
    clicked = Signal(object)

    def mouseDragEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            self.dragged.emit(event)

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        self.clicked.emit(event)


class Drag:
    """One drag of a handle or a line, from its first step to its last. Places are in the data's units."""

    def __init__(self, key: str, start: QPointF) -> None:
        self.key, self.start, self.place = key, start, start
        self.pixels = QPointF()  # moved so far
        self.shift = False  # whether Shift is held
        self.is_first, self.finished = True, False  # of this step


class Chart(QWidget):
    clicked = Signal(float, float, bool)  # in the data's units, and whether Shift was held
    pointed_at = Signal(object)  # a QPointF in the data's units, or None
    dragged = Signal(Drag)
    handle_clicked = Signal(str, bool)  # its key, and whether by the right button
    laid_out = Signal()

    def __init__(self, name: str, tip: str, *, with_help: bool = True) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.data: ChartData | None = None
        self.zoomed = [False, False]  # whether the user has set the range of x, and of y
        self.pointer: QPointF | None = None  # in the view's coordinates
        self.reads_pointer = True
        self.legend: list[str] = []
        self.more_entries: list[Callable[[QMenu], Entries]] = []  # each gives a part of the menu, for its owner
        self.canvas = Canvas(self)
        self.box, self.cursors = self.canvas.box, Cursors(self.canvas.box, self)
        self._items: defaultdict[str, list[Any]] = defaultdict(
            list
        )  # kept for the next data, since they are slow to make
        self._shown: dict[str, object] = {}  # what each part was last made from
        self._remark = pg.TextItem()
        self._scale_bar: tuple[Any, ...] = ()
        self._remark.setParentItem(self.box)
        self._buttons: list[QToolButton] = []
        self._drag: Drag | None = None
        self._partners: list[Chart] = []
        self._scale = 1.0
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumHeight(64)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        describe(self, name, f"{tip}. {_HELP}" if with_help else tip)
        self.menu_button = self.add_button("≡", "Plot menu", "Fit, cursors and export", self.open_menu)
        self.box.sigRangeChangedManually.connect(self._note_zoom)
        self.box.sigResized.connect(self._place_remark)
        self.box.hovered.connect(self._hover)
        self.box.clicked.connect(self._click)
        self.cursors.moved.connect(self.follow_cursors)
        self._apply_style()

    def show_data(self, data: ChartData | None) -> None:
        """A zoom and the cursors are kept for as long as the axes are of the same things."""
        before, self.data = self.data or _NOTHING, data
        data = data or _NOTHING
        if (
            data.x != before.x
            or data.y != before.y
            or "ranges" not in self._shown
            or not (data.x.range and data.y.range)
        ):
            self._keep_zoom(before, data)
            self._show_axes(data)
        self._show_curves(data)
        marks = *map(tuple, (data.lines, data.notes, data.handles)), data.x.logarithmic, data.y.logarithmic
        if self._is_new("marks", marks):
            for show in (self._show_lines, self._show_notes, self._show_handles):
                show(data)
        if self._is_new("areas", (tuple(data.bars), data.heat_map)):
            self._show_bars(data)
            self._show_heat_map(data.heat_map)
        self._show_heading(data)
        if self._is_new("remark", (data.remark, self._is_empty)):
            self._remark.setText(printable(data.remark), self.style_in_use.quiet_text)
            self._place_remark()
        self.read_out()

    def fit(self) -> None:
        for chart in (self, *self._partners):
            chart.zoomed = [False, False]
            chart.forget_ranges()
            chart.show_data(chart.data)

    @property
    def is_dragging(self) -> bool:
        return self._drag is not None

    def forget_ranges(self) -> None:
        """Have the next data set the ranges, even if they are those of the last."""
        self._shown.pop("ranges", None)

    def link_x(self, *others: "Chart") -> None:
        """Have charts zoom, pan and place their cursors together."""
        for chart in (group := (self, *others)):
            chart._partners = [each for each in group if each is not chart]

    def set_scale(self, scale: float) -> None:
        """Enlarge the type and the lines."""
        self._scale = scale
        self._apply_style()

    def add_button(self, sign: str, name: str, tip: str, pop_up: Callable[[QPoint], object]) -> QToolButton:
        """Put a small button at the top right. ``pop_up`` is given the place on the screen below it."""
        made = QToolButton(self, autoRaise=True)
        made.setText(sign)
        made.setFixedSize(_BUTTON - 1, 17)
        made.setProperty("role", "small")
        describe(made, name, tip)
        made.clicked.connect(lambda: pop_up(made.mapToGlobal(made.rect().bottomLeft())))
        self._buttons.append(made)
        return made

    def place_of(self, x: float, y: float) -> QPointF:
        """Return where a point of the data is, in the widget's pixels."""
        data, area, (across, up) = self.data or _NOTHING, self.canvas.area, self.box.ranges()
        shares = across.share(to_view(data.x, x)), 1.0 - up.share(to_view(data.y, y))
        return area.topLeft() + QPointF(shares[0] * area.width(), shares[1] * area.height())

    def in_data(self, point: QPointF) -> QPointF:
        """Return a point of the view in the data's units."""
        data = self.data or _NOTHING
        return QPointF(from_view(data.x, point.x()), from_view(data.y, point.y()))

    # The menu, and export

    def menu_entries(self, owner: QMenu) -> Entries:
        cursors = switch(owner, "Two &cursors\tC", "Measure between two places", self.show_cursors)
        cursors.setChecked(self.cursors.shown)
        return [
            action(owner, "&Fit\tHome", "Undo any zoom and pan", self.fit),
            cursors,
            action(
                owner, "&Export this plot…", "Save it as a PNG picture, an SVG drawing or a CSV table", self._export
            ),
            *(entry for more in self.more_entries for entry in (None, *more(owner))),
        ]

    def open_menu(self, place: QPoint) -> None:
        owner = QMenu(self)
        popup = menu("", owner, *self.menu_entries(owner))
        popup.aboutToHide.connect(owner.deleteLater)
        popup.popup(place)

    def _export(self) -> None:
        ChartFiles.of(self).ask(self.exported_together())

    def exported_together(self) -> "list[Chart]":
        return [chart for chart in (self, *self._partners) if chart.isVisible()] or [self]

    def draw_into(self, painter: QPainter) -> None:
        self.canvas.draw_into(painter)

    def columns(self) -> list[Column]:
        """Return the numbers of all that has a name, for CSV."""
        data, found = self.data or _NOTHING, list[Column]()
        x, y = data.x, data.y
        for curve in filter(lambda curve: curve.name, data.curves):
            name = f"{y.name}: {curve.name}" if y.name else curve.name
            if data.along and curve.along is not None:
                found += [(data.along.name, data.along.unit, curve.along), (f"{x.name}: {curve.name}", x.unit, curve.x)]
            else:
                found.append((f"{x.name}: {curve.name}" if data.along else x.name, x.unit, curve.x))
            if curve.low is None:
                found.append((name, y.unit, curve.y))
            else:
                found += [(f"{name}, least", y.unit, curve.low), (f"{name}, greatest", y.unit, curve.y)]
        for bars in data.bars:
            edges = (x, "from", bars.left), (x, "to", bars.right), (y, "from", bars.bottom), (y, "to", bars.top)
            found += [(f"{bars.name}: {axis.name} {end}".strip(": "), axis.unit, values) for axis, end, values in edges]
        if cells := data.heat_map:
            up, across = (np.indices(cells.values.shape).reshape(2, -1) + 0.5) / np.array(cells.values.shape)[:, None]
            found = [
                (x.name, x.unit, cells.x.low + cells.x.span * across),
                (y.name, y.unit, cells.y.low + cells.y.span * up),
            ]
            found.append((cells.name, cells.unit, cells.values.ravel()))
        return found

    # Cursors

    def show_cursors(self, shown: bool) -> None:
        across, up = self.box.ranges()
        places = [QPointF(across.at(share), up.at(share)) for share in (0.4, 0.7)]
        self.cursors.place(places if shown and self.data else None, on_path=bool(self.data and self.data.along))
        self.follow_cursors()

    def follow_cursors(self) -> None:
        """Call when the user has shown, hidden or moved them."""
        places = self.cursors.places if self.cursors.shown else None
        if places and self.data and self.data.along:
            self.cursors.place([self._nearest(place)[0] for place in places], on_path=True)
        for chart in self._partners:
            chart.cursors.place(places, on_path=False)
        for chart in (self, *self._partners):
            chart.read_out()

    def readings(self, place: QPointF) -> list[Reading]:
        """Return what the chart reads at a place in the view."""
        data, at = self.data or _NOTHING, self.in_data(place)
        if data.along:
            point, along = self._nearest(place)
            at = self.in_data(point)
            found = [Reading(data.x.name, at.x(), data.x.unit), Reading(data.y.name, at.y(), data.y.unit)]
            return [*found, Reading(data.along.name, along, data.along.unit)] if data.along.name else found
        found = [Reading(data.x.name, at.x(), data.x.unit)]
        for curve in reversed(data.curves):  # the foremost first, as a low chart has room for few
            if curve.name and len(curve.x):
                sides = {"": curve.y} if curve.low is None else {", most": curve.y, ", least": curve.low}
                for side, values in sides.items():
                    value = np.interp(place.x(), to_view(data.x, curve.x), values, math.nan, math.nan)
                    found.append(Reading(curve.name + side, float(value), data.y.unit, curve.look.ink, 4))
        for bars in data.bars if data.y.ticks is None else ():
            heights = (bars.top - bars.bottom)[(bars.left <= at.x()) & (at.x() < bars.right)]
            found.append(Reading(bars.name or data.y.name, float(heights.sum()), data.y.unit, bars.ink))
        return found

    def remark_at(self, place: QPointF) -> str:
        """Return words to show under the readings at the pointer."""
        return ""

    def read_out(self) -> None:
        if self.cursors.shown:
            first, second = map(self.readings, self.cursors.places)
            self.cursors.read_out(first, second, None)
        elif self.pointer is not None and self.reads_pointer and not self._is_empty:
            self.cursors.read_out(self.readings(self.pointer), None, self.pointer.x(), self.remark_at(self.pointer))
        elif self.cursors.rows:
            self.cursors.read_out([], None, None)

    def _nearest(self, place: QPointF) -> tuple[QPointF, float]:
        """Return the nearest point of any path, and what it is at. On a heat map, any place will do."""
        assert self.data
        data, (across, up), best = self.data, self.box.ranges(), (math.inf, place, math.nan)
        for curve in data.curves if data.heat_map is None else ():
            x, y = to_view(data.x, curve.x), to_view(data.y, curve.y)
            gaps = np.hypot(
                (x - place.x()) * self.box.width() / across.span, (y - place.y()) * self.box.height() / up.span
            )
            if curve.name and np.isfinite(gaps).any() and gaps[k := np.nanargmin(gaps)] < best[0]:
                best = gaps[k], QPointF(x[k], y[k]), math.nan if curve.along is None else float(curve.along[k])
        return best[1], best[2]

    # Input

    def zoom_by_hand(self, axes: Sequence[bool]) -> None:
        """Keep the ranges that the user has just given these of x and y."""
        self.zoomed = [was or bool(now) for was, now in zip(self.zoomed, axes, strict=True)]
        for chart in self._partners if axes[0] else ():
            chart.zoomed[0] = True
            chart.box.setXRange(*self.box.ranges()[0])

    def double_click(self, place: QPointF) -> None:
        self.fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, axes = event.key(), (True, not self.box.wheel_zooms_x_only)
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().keyPressEvent(event)
        elif key in _PAN_KEYS:
            self.box.translateBy(x=_PAN_KEYS[key] * self.box.ranges()[0].span)
            self._note_zoom((True, False))
        elif key in _ZOOM_KEYS:
            if not self.box.take_wheel(_ZOOM_KEYS[key]):
                self.box.scaleBy([0.75 ** _ZOOM_KEYS[key] if moves else None for moves in axes])
                self._note_zoom(axes)
        elif key == _Key.Key_Home:
            self.fit()
        elif key == _Key.Key_C:
            self.show_cursors(not self.cursors.shown)
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.open_menu(event.globalPos())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.canvas.area.contains(QPointF(event.pos())):
            return True  # the tooltip would hide the readout
        return super().event(event)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange) and hasattr(self, "style_in_use"):
            self._apply_style()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.canvas.setGeometry(self.rect())
        for place, each in enumerate(self._buttons, start=1):
            each.move(self.width() - 2 - place * _BUTTON, 2)
        self.canvas.fit_figures()
        self._show_heading(self.data or _NOTHING)

    def _note_zoom(self, axes: Sequence[bool]) -> None:
        """Past the precision of its numbers, an axis would have no figures."""
        for axis, shown in zip("xy", self.box.ranges(), strict=True):
            half = min(max(shown.span, 1e-9 * max(map(abs, shown)), 1e-18), 10 * LARGEST_DRAWN) / 2
            if half != shown.span / 2:
                self.box.setRange(**{f"{axis}Range": (shown.at(0.5) - half, shown.at(0.5) + half)})
        self.zoom_by_hand(axes)

    def _hover(self, place: QPointF | None) -> None:
        self.pointer = place
        self.pointed_at.emit(None if place is None else self.in_data(place))
        self.read_out()

    def _click(self, event: Any) -> None:
        place = self.in_data(self.box.mapToView(event.pos()))
        if event.button() == Qt.MouseButton.RightButton:
            self.open_menu(event.screenPos().toQPoint())
        elif event.double():
            self.double_click(place)
        elif event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(place.x(), place.y(), bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))

    def _drag_handle(self, item: Any, event: Any) -> None:
        if event.isStart() or not self._drag:
            self._grip = self.box.mapViewToScene(item.pos())
            self._drag = Drag(item.key, self.in_data(item.pos()))
        drag = self._drag
        drag.pixels = QPointF(event.scenePos() - event.buttonDownScenePos())
        drag.place = self.in_data(self.box.mapSceneToView(self._grip + drag.pixels))
        drag.shift, drag.finished = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier), event.isFinish()
        self._drag = None if drag.finished else drag
        self.dragged.emit(drag)
        drag.is_first = False
        if drag.finished:
            self.forget_ranges()
            self.show_data(self.data)

    def _drag_line(self, item: Any) -> None:
        self.dragged.emit(Drag(item.key, self.in_data(item.pos())))

    # Showing the data

    @property
    def _is_empty(self) -> bool:
        return not (self.data and (self.data.curves or self.data.bars or self.data.heat_map))

    def _apply_style(self) -> None:
        self.style_in_use = style = ChartStyle(self.palette(), self.font(), self._scale)
        self.canvas.set_style(style)
        self.cursors.set_style(style)
        self._remark.setFont(style.font)
        self._shown.clear()
        self.show_data(self.data)

    def _is_new(self, part: str, source: object) -> bool:
        is_new, self._shown[part] = self._shown.get(part) != source, source
        return is_new

    def _take(self, kind: str, count: int, make: Callable[[], Any], depth: int) -> list[Any]:
        """Return that many items of a kind, and hide the rest."""
        items = self._items[kind]
        while len(items) < count:
            items.append(item := make())
            item.setZValue(depth)
            self.box.addItem(item, ignoreBounds=True)
            item.viewRangeChanged()
        if self._is_new(f"count of {kind}", count):
            for place, item in enumerate(items):
                item.setVisible(place < count)
        return items[:count]

    def _keep_zoom(self, before: ChartData, data: ChartData) -> None:
        for place, (old, new) in enumerate(((before.x, data.x), (before.y, data.y))):
            if (old.name, old.unit, old.range is None) != (new.name, new.unit, new.range is None):
                self.zoomed[place] = False
                if not place:
                    self.cursors.place(None, on_path=False)

    def _show_axes(self, data: ChartData) -> None:
        """The axes stand still during a drag, or the handle would run away from the pointer."""
        if self._is_new("axes", (data.x._replace(range=None), data.y._replace(range=None), data.square)):
            self.canvas.bottom.set_axis(data.x)
            self.canvas.left.set_axis(data.y)
            self.canvas.fit_figures()
            self.box.setAspectLocked(data.square)
            self.forget_ranges()
        wanted = [None if self.zoomed[place] else self._range_for(data, place) for place in (0, 1)]
        if not self._drag and self._is_new("ranges", wanted) and any(wanted):
            self.box.setRange(xRange=wanted[0], yRange=wanted[1], padding=0.0)

    def _range_for(self, data: ChartData, place: int) -> Interval:
        axis = (data.x, data.y)[place]
        if axis.range:
            return Interval(float(to_view(axis, axis.range.low)), float(to_view(axis, axis.range.high)))
        values = [each for curve in data.curves for each in ((curve.y, curve.low) if place else (curve.x,))]
        values += [
            edge for bars in data.bars for edge in ((bars.bottom, bars.top) if place else (bars.left, bars.right))
        ]
        values += [np.array([line.value]) for line in data.lines if line.upright != bool(place)]
        if not (found := extent(*(to_view(axis, each) for each in values if each is not None))):
            return Interval(0.0, 1.0)
        least = max(1e-6 * max(map(abs, found)), 1e-12) if found.span else abs(found.low) or 1.0
        if place or data.along or found.span < least:
            return fitted_range(None, found, least)
        return Interval(found.at(-0.03), found.at(1.03)) if data.bars else found

    def _show_curves(self, data: ChartData) -> None:
        for item, curve in zip(self._take("curves", len(data.curves), CurveItem, 10), data.curves, strict=True):
            low = None if curve.low is None else to_view(data.y, curve.low)
            is_function = not (data.along or curve.look.symbol)
            item.set_points(to_view(data.x, curve.x), to_view(data.y, curve.y), low, is_function=is_function)
            item.set_look(curve.look, self.style_in_use)

    def curve_items(self) -> list[tuple[Curve, CurveItem]]:
        return list(zip(self.data.curves if self.data else (), self._items["curves"], strict=False))

    def _show_lines(self, data: ChartData) -> None:
        def make() -> Any:
            (line := pg.InfiniteLine()).sigDragged.connect(self._drag_line)
            return line

        for item, line in zip(self._take("lines", len(data.lines), make, 5), data.lines, strict=True):
            item.key = line.key
            if item.angle != 90 * line.upright:
                item.setAngle(90 * line.upright)
            item.setPen(self.style_in_use.pen(line.look))
            item.setHoverPen(self.style_in_use.pen(Look("accent")))
            item.setMovable(bool(line.key))
            item.setValue(float(to_view(data.x if line.upright else data.y, line.value)))

    def _show_notes(self, data: ChartData) -> None:
        style = self.style_in_use
        for item, note in zip(self._take("notes", len(data.notes), pg.TextItem, 20), data.notes, strict=True):
            item.setFont(style.font)
            item.setText(printable(note.text), style.colour(note.ink))
            item.setAnchor(note.anchor)
            item.setPos(float(to_view(data.x, note.x)), float(to_view(data.y, note.y)))

    def _show_handles(self, data: ChartData) -> None:
        def make() -> Any:
            item = _HandleItem(size=11)
            item.dragged.connect(partial(self._drag_handle, item))
            item.clicked.connect(
                lambda event: self.handle_clicked.emit(item.key, event.button() == Qt.MouseButton.RightButton)
            )
            item.setCursor(Qt.CursorShape.OpenHandCursor)
            return item

        style = self.style_in_use
        for item, handle in zip(self._take("handles", len(data.handles), make, 30), data.handles, strict=True):
            item.key = handle.key
            item.setPath(pg.graphicsItems.ScatterPlotItem.Symbols[handle.symbol])
            item.setPen(style.pen(Look(handle.ink)))
            item.setHoverPen(style.pen(Look("text")))
            item.setBrush(style.colour(handle.ink) if handle.filled else style.background)
            item.setHoverBrush(style.colour(handle.ink))
            item.setToolTip(tooltip(handle.tip) if handle.tip else "")
            item.setPos(float(to_view(data.x, handle.x)), float(to_view(data.y, handle.y)))

    def _show_bars(self, data: ChartData) -> None:
        make = partial(pg.BarGraphItem, x0=[], x1=[], y0=[], y1=[])
        for item, bars in zip(self._take("bars", len(data.bars), make, 1), data.bars, strict=True):
            colour = self.style_in_use.colour(bars.ink)
            x0, x1 = to_view(data.x, bars.left), to_view(data.x, bars.right)
            y0, y1 = to_view(data.y, bars.bottom), to_view(data.y, bars.top)
            item.setOpts(x0=x0, x1=x1, y0=y0, y1=y1, brush=self.style_in_use.faded(colour, 0.7), pen=pg.mkPen(colour))

    def _show_heat_map(self, cells: HeatMap | None) -> None:
        images = self._take("heat map", int(cells is not None), partial(pg.ImageItem, axisOrder="row-major"), 0)
        if cells and not self._scale_bar:
            self._scale_bar = self._make_scale_bar()
        for part in self._scale_bar:
            part.setVisible(cells is not None)
        if cells and self._scale_bar:
            low, high = extent(cells.values) or (0.0, 0.0)
            levels, (box, ramp, axis) = (low, high if high > low else low + 1.0), self._scale_bar
            colours = pg.colormap.get("cividis").getLookupTable(
                nPts=256
            )  # it reads with any colour vision, and in grey
            images[0].setImage(cells.values.clip(*levels), levels=levels, lut=colours)
            images[0].setRect(QRectF(cells.x.low, cells.y.low, cells.x.span, cells.y.span))
            ramp.setImage(np.arange(256.0)[None], lut=colours)
            ramp.setRect(QRectF(0.0, low, 1.0, levels[1] - low))
            box.setRange(xRange=(0.0, 1.0), yRange=levels, padding=0.0)
            axis.set_style(self.style_in_use)
            axis.set_axis(Axis(cells.name, cells.unit))

    def _make_scale_bar(self) -> Any:
        box, ramp, axis = pg.ViewBox(enableMenu=False, enableMouse=False), pg.ImageItem(), AxisItem("right")
        box.addItem(ramp)
        box.setFixedWidth(10)
        axis.linkToView(box)
        self.canvas.grid.setColumnFixedWidth(2, 8)
        self.canvas.grid.addItem(box, 0, 3)
        self.canvas.grid.addItem(axis, 0, 4)
        return box, ramp, axis

    def _show_heading(self, data: ChartData) -> None:
        title = data.title if data.y.titled or not data.title else named_with_unit(data.title, data.y.unit)
        keys = [(item, curve.name, curve.look) for curve, item in self.curve_items() if curve.name and curve.in_legend]
        keys += [(item, bars.name, Look(bars.ink)) for item, bars in zip(self._items["bars"], data.bars, strict=False)]
        keys = [key for key in keys if key[1]]
        if self._is_new("heading", (title, keys, self.size())):
            for _, item in self.curve_items():
                item.show()  # a click on its key may have hidden another curve that had this item
            self.legend = [printable(name) for _, name, _ in keys]
            self.setAccessibleDescription(", ".join(filter(None, (printable(title), *self.legend))))
            room = self.width() - _BUTTON * len(self._buttons) - 12
            self.canvas.set_heading(
                printable(title), list(zip((key[0] for key in keys), self.legend, strict=True)), room
            )
            self.laid_out.emit()

    def _place_remark(self) -> None:
        middle = self._is_empty
        self._remark.setTextWidth(-1)
        if self._remark.boundingRect().width() > self.box.width():
            self._remark.setTextWidth(self.box.width())
        self._remark.setAnchor((0.5, 0.5) if middle else (0.0, 1.0))
        self._remark.setPos(self.box.rect().center() if middle else self.box.rect().bottomLeft())

"""One live plot: a chart whose time axis, pointer and cursors are those of the timeline that all the plots share."""

from collections.abc import Sequence

from PySide6.QtCore import QPoint, QPointF, QTimer, Signal
from PySide6.QtGui import QPainter, QResizeEvent, QShowEvent

from met_gui.console.charts.chart import Chart, Drag
from met_gui.console.charts.cursors import Reading
from met_gui.console.charts.data import Interval
from met_gui.console.charts.export import Column
from met_gui.console.formatting import cut_at_word
from met_gui.console.live_plots.arrangement import SPANS
from met_gui.console.live_plots.content import PlotContent

_SLOW_VIEW_MS = 200  # between the frames of a spectrum or a path, and until a part of a pixel is drawn
_MOST_MARKS_TOLD, _LONGEST_MARK = 3, 60


class LivePlot(Chart):
    moved = Signal()  # the timeline
    pointed = Signal()
    home_requested = Signal()
    add_requested = Signal(QPoint)  # the place on the screen for a pop-up

    def __init__(self, content: PlotContent) -> None:
        self.content, self._timeline = content, content.context.timeline
        super().__init__("Plot", "Ctrl with the wheel zooms the values")
        self._notches = 0.0  # a touchpad sends fractions
        self._later = QTimer(self, singleShot=True, interval=_SLOW_VIEW_MS)
        self._later.timeout.connect(self.redraw)
        self.setMinimumSize(140, 100)
        self.trace_button = self.add_button("+", "Add a trace", "Add a channel to this plot", self.add_requested.emit)
        self.box.take_wheel = self._change_span
        self.dragged.connect(self._move_trigger)
        self.pointed_at.connect(self._point)

    def redraw(self) -> None:
        self._later.stop()
        if self.isVisible():
            self._gather()

    def advance(self) -> None:
        if self.content.is_against_time and not self.content.is_up_to_date:
            self.redraw()
        else:
            self.redraw_soon()

    def redraw_soon(self) -> None:
        if not self._later.isActive():
            self._later.start()

    def draw_into(self, painter: QPainter) -> None:
        self._gather()
        super().draw_into(painter)

    def fit(self) -> None:
        if self.content.is_against_time:
            self.home_requested.emit()
        else:
            super().fit()

    def columns(self) -> list[Column]:
        return super().columns() if self.content.setup.spectrum else self.content.columns()

    def readings(self, place: QPointF) -> list[Reading]:
        return (
            self.content.readings(self._tick_at(place.x())) if self.content.is_against_time else super().readings(place)
        )

    def remark_at(self, place: QPointF) -> str:
        marks = self.content.marks_near(self._tick_at(place.x()), self.box.width()) * self.content.is_against_time
        marks = sorted(marks, key=lambda mark: mark.is_trouble)[-_MOST_MARKS_TOLD:]
        return "\n".join(cut_at_word(mark.text, _LONGEST_MARK) for mark in marks)

    def follow_cursors(self) -> None:
        if not self.content.is_against_time:
            super().follow_cursors()
            return
        ticks = [self._tick_at(place.x()) for place in self.cursors.places]
        self._timeline.cursors = (ticks[0], ticks[1]) if ticks else None
        self.moved.emit()

    def read_out(self) -> None:
        timeline = self._timeline
        if self.content.is_against_time and self.data:
            places = timeline.cursors and [QPointF(self._time_at(tick), 0.0) for tick in timeline.cursors]
            if places or self.cursors.shown:
                self.cursors.place(places or None, on_path=False)
            share = timeline.pointer
            self.pointer = None if share is None else QPointF(self._time_at(self.content.window.at(share)), 0.0)
        super().read_out()

    def zoom_by_hand(self, axes: Sequence[bool]) -> None:
        if not self.content.is_against_time:
            super().zoom_by_hand(axes)
            return
        self.zoomed[1] |= bool(axes[1])
        window = Interval(*map(self._tick_at, self.box.ranges()[0]))
        if max(abs(now - before) for now, before in zip(window, self.content.window, strict=True)) > 1e-6 * window.span:
            self._timeline.show(window)
            self.forget_ranges()
        self.moved.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.redraw()

    def showEvent(self, event: QShowEvent) -> None:
        self.redraw()

    def _gather(self) -> None:
        self.box.wheel_zooms_x_only = self.content.is_against_time
        data = self.content.chart(max(round(self.box.width()), 8))
        self.show_data(data)
        origin = self.content.origin * self._timeline.telemetry.step if self.content.is_against_time else None
        for curve, item in self.curve_items():
            item.scrolled = origin if len(curve.x) > 2 else None

    def _tick_at(self, time: float) -> float:
        return self.content.origin + time / self._timeline.telemetry.step

    def _time_at(self, tick: float) -> float:
        return (tick - self.content.origin) * self._timeline.telemetry.step

    def _point(self, place: QPointF | None) -> None:
        if self.content.is_against_time:
            self._timeline.pointer = None if place is None else self.content.window.share(self._tick_at(place.x()))
            self.pointed.emit()

    def _change_span(self, notches: float) -> bool:
        """A running plot keeps running: a stray turn of the wheel must not leave an operator watching old data."""
        if not (self.content.is_against_time and self._timeline.follows):
            return False
        self._notches += notches
        steps = int(self._notches)
        self._notches -= steps
        self._timeline.choose_span(SPANS[min(max(SPANS.index(self._timeline.span) - steps, 0), len(SPANS) - 2)])
        self.moved.emit()
        return True

    def _move_trigger(self, drag: Drag) -> None:
        if (trigger := self._timeline.trigger) and (trace := self.content.trace_of(trigger.channel)):
            self._timeline.set_trigger(trigger._replace(level=drag.place.y() / trace.factor))

"""The timeline of a sequence: lanes of clips on one time axis, which are chosen and dragged by mouse or keyboard."""

import math
from collections.abc import Mapping, Sequence

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QBrush,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip, QWidget

from met_gui.console import theme
from met_gui.console.charts.data import round_step
from met_gui.console.formatting import printable, tooltip
from met_gui.console.widgets.parts import describe
from met_gui.scenario.sequence import Clip, Lane

# Each lane's title, and the most rows that it spreads its clips over.
_LANES: dict[Lane, tuple[str, int]] = {
    "command": ("Commands", 3),
    "caption": ("Captions", 1),
    "camera": ("Camera", 1),
    "requirement": ("Requirements", 3),
}
_TIP = (
    "Click a clip to edit it, and drag it in time; with Shift, all that follows goes too. Click elsewhere to place "
    "the cursor. ← and → nudge a clip, and ↑ and ↓ choose another. The wheel zooms, the right button pans, and Home "
    "shows it all. Nothing happens in the hatched times"
)
_SLACK, _PAD, _WIDEST_LABEL = 4, 5, 130  # [px]
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_Key = Qt.Key


class SequenceTimeline(QWidget):
    chosen = Signal(object)  # a clip, or None
    opened = Signal()  # the chosen clip, by a double click
    moved = Signal(Clip, float, bool)  # its new start, and whether all that follows goes with it
    scrubbed = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        describe(self, "Sequence timeline", _TIP)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFont(theme.text_font(0.9))
        self.setMinimumSize(400, 7 * (self.fontMetrics().height() + 4))
        self.boxes: dict[Clip, QRectF] = {}
        self._clips: Sequence[Clip] = ()
        self._verdicts: Mapping[Clip, bool] = {}
        self._rests: Sequence[tuple[float, float]] = ()
        self._lanes: dict[Lane, QRectF] = {}
        self._selected: Clip | None = None
        self._duration, self._cursor = 10.0, 0.0
        self._zoomed: tuple[float, float] | None = None  # the first time in sight, and how long is
        self._pressed: tuple[float, Clip | None] | None = None  # where, and on what
        self._dragged_to: float | None = None
        self._with_later = False

    def show_clips(
        self, clips: Sequence[Clip], duration: float, selected: Clip | None, rests: Sequence[tuple[float, float]]
    ) -> None:
        """``rests`` are the times in which nothing happens."""
        self._rests = rests
        self._zoomed = self._zoomed if self._zoomed and sum(self._zoomed) < duration else None
        self._clips, self._duration, self._selected = clips, duration, selected
        self._lay_out()

    def show_playing(self, cursor: float, verdicts: Mapping[Clip, bool]) -> None:
        if (cursor, verdicts) != (self._cursor, self._verdicts):
            self._cursor, self._verdicts = cursor, verdicts
            self.update()

    @property
    def _gutter(self) -> int:
        return self.fontMetrics().horizontalAdvance("Requirements") + 3 * _PAD

    @property
    def _sight(self) -> tuple[float, float]:
        return self._zoomed or (0.0, 1.08 * self._duration)  # with room to drag past the end

    @property
    def _scale(self) -> float:
        return (self.width() - self._gutter) / self._sight[1]

    @property
    def _grid(self) -> float:
        return max(round_step(4.0 / self._scale), 0.001)

    def x_of(self, time: float) -> float:
        return self._gutter + (time - self._sight[0]) * self._scale

    def _snapped(self, time: float) -> float:
        return max(0.0, round(round(time / self._grid) * self._grid, 9))

    def _time_at(self, x: float) -> float:
        return self._sight[0] + (x - self._gutter) / self._scale

    def _lay_out(self) -> None:
        metrics, placed, counts = self.fontMetrics(), [], {}
        for lane, (_, most) in _LANES.items():
            ends = [-math.inf]  # of each row so far
            for clip in (each for each in self._clips if each.lane == lane):
                label = min(metrics.horizontalAdvance(clip.text) + 3 * _PAD, _WIDEST_LABEL)
                left, width = self.x_of(clip.start), max((clip.end - clip.start) * self._scale - 1, label)
                if min(ends) > left and len(ends) < most:
                    ends.append(-math.inf)
                row = next((k for k, end in enumerate(ends) if end <= left), ends.index(min(ends)))
                ends[row] = left + width
                placed.append((clip, row, left, width))
            counts[lane] = len(ends)
        top = metrics.height() + 6.0
        height = min((self.height() - top) / sum(counts.values()), 2.2 * metrics.height())
        for lane, count in counts.items():
            self._lanes[lane] = QRectF(0, top, self.width(), count * height)
            top += count * height
        self.boxes = {c: QRectF(x, self._lanes[c.lane].top() + k * height + 2, w, height - 3) for c, k, x, w in placed}
        self.update()

    def _clip_at(self, place: QPointF) -> Clip | None:
        under = (clip for clip, box in reversed(self.boxes.items()) if box.contains(place))
        return next(under, None) if place.x() >= self._gutter else None

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, colour, ruler = QPainter(self), theme.current().colour, self.fontMetrics().height() + 6
        painter.fillRect(self.rect(), colour("window"))
        painter.fillRect(QRectF(QPointF(self._gutter, ruler), QPointF(self.x_of(self._duration), 1e4)), colour("base"))
        for lane, box in self._lanes.items():
            painter.fillRect(QRectF(0, box.top(), self.width(), 1), colour("line"))
            painter.setPen(colour("muted"))
            painter.drawText(box.adjusted(_PAD, 0, 0, 0), _LEFT, _LANES[lane][0])
        painter.setClipRect(QRectF(self._gutter - 1, 0, self.width(), self.height()))
        step, (first, span) = round_step(70.0 / self._scale), self._sight
        for count in range(math.floor(first / step), math.ceil((first + span) / step)):
            painter.fillRect(QRectF(x := self.x_of(count * step), 4, 1, ruler - 4), colour("line"))
            painter.drawText(QRectF(x + 4, 0, 100, ruler), _LEFT, f"{round(count * step, 6):g} s")
        for start, end in self._rests:
            box = self._lanes["command"].adjusted(self.x_of(start), 1, self.x_of(end) - self.width(), 0)
            painter.fillRect(box, QBrush(colour("line"), Qt.BrushStyle.BDiagPattern))
        for clip in sorted(self.boxes, key=lambda clip: clip == self._selected):
            self._paint_clip(painter, clip)
        painter.fillRect(QRectF(self.x_of(self._cursor) - 1, 0, 2, self.height()), colour("warning"))
        if self._dragged_to is not None:
            painter.fillRect(box := QRectF(self.x_of(self._dragged_to), 0, 64, ruler), colour("accent"))
            painter.setPen(colour("on_accent"))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, f"{self._dragged_to:g} s")

    def _paint_clip(self, painter: QPainter, clip: Clip) -> None:
        box, colour, chosen = self.boxes[clip], theme.current().colour, self._selected
        if (
            chosen
            and self._dragged_to is not None
            and (clip == chosen or (self._with_later and clip.start >= chosen.start))
        ):
            box = box.translated((self._dragged_to - chosen.start) * self._scale, 0)
        if box.right() < 0 or box.left() > self.width():
            return
        passed = self._verdicts.get(clip)
        tone = colour("alarm" if passed is False else "accent")
        shown = box.intersected(QRectF(self._gutter - 2, 0, self.width(), self.height()))
        painter.setPen(QPen(colour("accent" if clip == chosen else "line"), 2 if clip == chosen else 1))
        painter.setBrush(colour("selection" if clip == chosen else "control"))
        painter.drawRect(shown)
        # A label may be wider than its time, so a stroke shows the time itself.
        painter.fillRect(QRectF(box.left(), box.top(), 2, box.height()), tone)
        lasts = QRectF(box.left(), box.bottom() - 2, (clip.end - clip.start) * self._scale - 1, 2)
        painter.fillRect(lasts.intersected(shown), tone)
        text = {None: "", True: "✔ ", False: f"{theme.MARKS['alarm']} "}[passed] + printable(clip.text)
        room = shown.adjusted(_PAD + 1, 0, -2, -1)
        painter.setPen(colour("alarm" if passed is False else "text"))
        painter.drawText(
            room, _LEFT, self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(room.width()))
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (clip := self._clip_at(QPointF(event.pos()))):
            QToolTip.showText(event.globalPos(), tooltip(f"At {clip.start:g} s: {clip.text}"), self)
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        clip = self._clip_at(event.position()) if event.button() == Qt.MouseButton.LeftButton else None
        self._pressed = event.position().x(), clip
        if event.button() == Qt.MouseButton.LeftButton:
            self.chosen.emit(clip)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._pressed:
            return
        (began, clip), x = self._pressed, event.position().x()
        if not event.buttons() & Qt.MouseButton.LeftButton:
            self._pressed = x, None
            self._look(self._sight[0] + (began - x) / self._scale, self._sight[1])
        elif clip is None:
            self.scrubbed.emit(min(self._snapped(self._time_at(x)), self._duration))
        elif clip == self._selected and (self._dragged_to is not None or abs(x - began) > _SLACK):
            self._dragged_to = self._snapped(clip.start + (x - began) / self._scale)
            self._with_later = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        start, self._dragged_to, self._pressed = self._dragged_to, None, None
        self.update()
        if start is not None and self._selected:
            self.moved.emit(self._selected, start, self._with_later)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._clip_at(event.position()):
            self.opened.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        (first, span), time = self._sight, self._time_at(event.position().x())
        factor = max(0.8 ** (event.angleDelta().y() / 120), 0.1 / span)
        self._look(time - (time - first) * factor, span * factor)

    def _look(self, first: float, span: float) -> None:
        whole = 1.08 * self._duration
        self._zoomed = (min(max(first, 0.0), whole - span), span) if span < whole else None
        self._lay_out()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, clip = event.key(), self._selected
        across, down = (key == _Key.Key_Right) - (key == _Key.Key_Left), (key == _Key.Key_Down) - (key == _Key.Key_Up)
        if key == _Key.Key_Home:
            self._look(0.0, math.inf)
        elif down and self._clips:
            self.chosen.emit(self._clips[(self._clips.index(clip) + down) % len(self._clips) if clip else 0])
        elif across and clip:
            with_later = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.moved.emit(clip, self._snapped(clip.start + across * self._grid), with_later)
        elif across:
            self.scrubbed.emit(min(self._snapped(self._cursor + across * self._grid), self._duration))
        else:
            super().keyPressEvent(event)

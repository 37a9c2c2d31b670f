"""The stylus's travel from one side: where its tip is, the force on it, and the hand that the mouse moves."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from met_gui.console import theme
from met_gui.console.widgets.parts import describe
from met_gui.model.geometry import Array

REACH = 0.1  # [m] each way from the centre
FULL_FORCE = 3.3  # [N] the most of the virtual Phantom, and of a Touch
_KEY_STEP, _FINE = 0.002, 0.2  # [m]; the share of a drag that counts with Shift
_ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


class HandPad(QWidget):
    """A drag moves the hand from where it is, so that taking hold moves nothing."""

    moved = Signal(object)

    def __init__(self, title: str, ends: tuple[str, str], downward: tuple[float, float, float]) -> None:
        """``downward`` is the way down the screen, in the device's axes, and ``ends`` name the top and the bottom."""
        super().__init__()
        self._ends, self._axes = ends, np.array([(1.0, 0.0, 0.0), downward])
        self._seen = np.zeros((3, 3))  # the hand, the tip and the force
        self._hand, self._pointer, self._movable = np.zeros(3), QPointF(), False
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFont(theme.text_font(0.8))
        tip = "Drag, or use the arrow keys, to move the emulator's hand; Shift is finer."
        describe(self, title, f"{title}. {tip} The ring is the hand, the dot the stylus, and the arrow its force")

    def sizeHint(self) -> QSize:
        return QSize(120, 11 * self.fontMetrics().height() + 12)

    def show_state(self, hand: Array, tip: Array, force: Array, *, movable: bool) -> None:
        seen = np.array([hand, tip, force]).round(4)
        if movable != self._movable or not np.array_equal(seen, self._seen):
            self._seen, self._movable = seen, movable
            self.setCursor(Qt.CursorShape.SizeAllCursor if movable else Qt.CursorShape.ArrowCursor)
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._hand, self._pointer = self._seen[0], event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        step, self._pointer = event.position() - self._pointer, event.position()
        share = _FINE if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1.0
        self._move(share * np.array([step.x(), step.y()]) / self._pixels_a_metre)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _ARROWS:
            self._hand = self._seen[0]
            self._move(_KEY_STEP * np.array(_ARROWS[event.key()]))
        else:
            event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, middle, frame = theme.current(), QRectF(self.rect()).center(), QRectF(self.rect())
        hand, tip = (middle + QPointF(*(self._axes @ each * self._pixels_a_metre)) for each in self._seen[:2])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(colours.colour("accent" if self.hasFocus() else "line"))
            painter.setBrush(colours.colour("base"))
            painter.drawRoundedRect(frame.adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
            painter.setPen(colours.colour("line"))
            painter.drawLine(QPointF(6, middle.y()), QPointF(frame.right() - 6, middle.y()))
            painter.drawLine(QPointF(middle.x(), 6), QPointF(middle.x(), frame.bottom() - 6))
            painter.setPen(colours.colour("muted"))
            for words, edge in zip(self._ends, (Qt.AlignmentFlag.AlignTop, Qt.AlignmentFlag.AlignBottom), strict=True):
                painter.drawText(frame.adjusted(6, 3, -6, -3), edge | Qt.AlignmentFlag.AlignLeft, words)
            if self._movable:
                painter.setPen(QPen(colours.colour("text"), 2.0))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawEllipse(hand, 8, 8)
            self._paint_force(painter, tip)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colours.colour("accent"))
            painter.drawEllipse(tip, 4, 4)

    @property
    def _pixels_a_metre(self) -> Array:
        return np.array([(side / 2 - 10) / REACH for side in (self.width(), self.height())])

    def _move(self, across: Array) -> None:
        if self._movable:
            self._hand = self._seen[0] = np.clip(self._hand + across @ self._axes, -REACH, REACH)
            self.moved.emit(self._hand)
            self.update()

    def _paint_force(self, painter: QPainter, tip: QPointF) -> None:
        force = self._axes @ self._seen[2]
        if (size := float(np.hypot(*force))) > 0.02:
            along, side = QPointF(*force / size), QPointF(*force[::-1] * (1, -1) / size)
            end = tip + along * (12 + 0.35 * self.height() * min(size / FULL_FORCE, 1.0))
            painter.setPen(QPen(theme.current().colour("warning"), 2.5, c=Qt.PenCapStyle.RoundCap))
            for start in (tip, end - along * 7 + side * 4, end - along * 7 - side * 4):
                painter.drawLine(start, end)


class ForceBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.share = 0.0
        self.setFixedHeight(10)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        describe(self, "Force bar", f"The force that is reflected to the hand, up to {FULL_FORCE} N")

    def show_force(self, force: float) -> None:
        if (share := round(min(force / FULL_FORCE, 1.0), 2)) != self.share:
            self.share = share
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for tone, share in (("line", 1.0), ("warning", self.share)):
                painter.setBrush(theme.current().colour(tone))
                painter.drawRoundedRect(QRectF(0, 0, share * self.width(), self.height()), 3, 3)

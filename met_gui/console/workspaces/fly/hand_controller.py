"""Hand controllers: deflections of the on-screen sticks, the keys and a gamepad become one rate command."""

import time

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QApplication, QDockWidget, QWidget

from met_gui.console import theme
from met_gui.console.widgets.parts import describe
from met_gui.console.workspaces.fly.controller import CartesianController
from met_gui.console.workspaces.fly.paths import Preview
from met_gui.engine.commands import Command
from met_gui.features.cartesian.commands import Fly, Jog, Swing
from met_gui.model.geometry import Array

AXES = 7  # along x, y and z, about them, and the lever
LEVER = 6  # swings the elbow, or jogs the selected joint
SINGLE_JOINT = "joint"
_GHOST_PERIOD = 30  # [ms]
_LONGEST_GHOST_STEP = 0.1  # [s]
_RENEWALS = 3  # in the time for which a rate holds


class HandController(QObject):
    """Sums the inputs into one rate command. It is renewed with the frames, so the arm brakes if the window hangs."""

    moved = Signal()

    def __init__(self, cartesian: CartesianController, preview: Preview) -> None:
        super().__init__(cartesian)
        self._cartesian, self._preview = cartesian, preview
        self._ghost_moved = 0.0  # [s] when it last did, by the wall clock, since it moves while the run is paused too
        self._ghost_timer = QTimer(self, interval=_GHOST_PERIOD)
        self._ghost_timer.timeout.connect(self._move_ghost)
        self.mode = "base"  # a frame, or SINGLE_JOINT
        self._inputs: dict[object, Array] = {}
        self._sent: Command | None = None
        self._due = 0.0  # the tick
        cartesian.let_go.connect(self._drop)
        cartesian.display.frame_due.connect(self._renew)
        cartesian.display.selection_changed.connect(self._leave_joint)

    @property
    def deflection(self) -> Array:
        return np.clip(sum(self._inputs.values(), np.zeros(AXES)), -1.0, 1.0)

    def deflect(self, source: object, deflection: ArrayLike) -> None:
        values = np.array(deflection, float) * self._cartesian.can_fly
        if not np.array_equal(values, self._inputs.get(source, np.zeros(AXES))):
            self._inputs[source] = values
            self._command()
            self.moved.emit()

    def set_mode(self, mode: str) -> None:
        self._cartesian.let_go.emit()  # or a stick that is held would suddenly mean something else
        self.mode = mode
        self._cartesian.refresh()

    def _wanted(self) -> Fly | Jog | Swing | None:
        cartesian, deflection = self._cartesian, self.deflection
        speeds, joint, lever = cartesian.speeds, cartesian.display.joint, float(deflection[LEVER])
        if self.mode == SINGLE_JOINT:
            if not (joint and lever):
                return None
            full = speeds.linear if joint.unit == "m" else speeds.angular
            return Jog(joint.name, lever * min(full, joint.drive.rate_limit or full), cartesian.hold_time)
        if deflection[:LEVER].any():
            shift, turn = (part / max(float(np.linalg.norm(part)), 1.0) for part in (deflection[:3], deflection[3:6]))
            linear, angular = (speeds.linear * shift).tolist(), (speeds.angular * turn).tolist()
            return Fly(tuple(linear), tuple(angular), self.mode, cartesian.hold_time)
        return Swing(lever * speeds.angular, None, cartesian.hold_time) if lever else None

    def _command(self) -> None:
        cartesian, display, was_moving = self._cartesian, self._cartesian.display, self._sent is not None
        self._sent = command = self._wanted() if self._inputs and not self._preview.on else None
        if self._preview.on and not self._ghost_timer.isActive():
            self._ghost_moved = time.monotonic()
            self._ghost_timer.start()
        self._due = display.instant.tick + cartesian.hold_time / _RENEWALS / display.run.telemetry.step
        if command is None:
            if was_moving:
                cartesian.centre_sticks()
        elif not cartesian.send(command):
            self._sent = None  # a halt would be accepted, and take the refusal off the screen
            cartesian.let_go.emit()

    def _move_ghost(self) -> None:
        before, self._ghost_moved = self._ghost_moved, time.monotonic()
        if self._preview.on and (rate := self._wanted()):
            self._preview.nudge(rate, min(self._ghost_moved - before, _LONGEST_GHOST_STEP))
        else:
            self._ghost_timer.stop()

    def _renew(self) -> None:
        if self._sent and self._cartesian.display.instant.tick >= self._due:
            self._command()

    def _leave_joint(self) -> None:
        if isinstance(self._sent, Jog):
            self._cartesian.let_go.emit()

    def _drop(self) -> None:
        if self._inputs:
            self._inputs.clear()
            self._command()
            self.moved.emit()


KEYS = ("WS", "AD", "QE", "OU", "IK", "JL", "XZ")  # for each axis, forwards and back
_MEANINGS = {
    ord(key): sign * np.eye(AXES)[axis]
    for axis, pair in enumerate(KEYS)
    for key, sign in zip(pair, (1, -1), strict=True)
}
_CHORD = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.MetaModifier


class Keyboard(QObject):
    """Flying by held keys. It listens to the whole application, since a release may go to any widget."""

    def __init__(self, cartesian: CartesianController, hand: HandController) -> None:
        super().__init__(cartesian)
        self._cartesian, self._hand = cartesian, hand
        self._held: set[int] = set()
        cartesian.let_go.connect(self._held.clear)
        cartesian.context.workspaces.entered.connect(lambda: self.listen(cartesian.active))

    def listen(self, on: bool) -> None:
        if application := QApplication.instance():
            (application.installEventFilter if on else application.removeEventFilter)(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.key() in _MEANINGS and isinstance(watched, QWidget)):
            return False
        if event.type() == QEvent.Type.KeyRelease and not event.isAutoRepeat():
            self._held.discard(event.key())
        elif event.type() != QEvent.Type.KeyPress or event.modifiers() & _CHORD or not self._is_for_flying(watched):
            return False
        elif not event.isAutoRepeat() and self._cartesian.can_fly:  # a key held through a stop must be pressed anew
            self._held.add(event.key())
        self._hand.deflect(self, sum((_MEANINGS[key] for key in self._held), np.zeros(AXES)))
        return event.type() == QEvent.Type.KeyPress

    def _is_for_flying(self, widget: QWidget) -> bool:
        window, console = widget.window(), self._cartesian.context.window
        in_console = window is console or (isinstance(window, QDockWidget) and window.parent() is console)
        focus = window.focusWidget() or widget
        takes_text = focus.inherits("QLineEdit") or focus.inherits("QAbstractSpinBox") or focus.inherits("QMenuBar")
        return in_console and not takes_text and focus.property("readOnly") is not False


_KNOB, _NARROW, _SIDE = 9.0, 30, 122  # [pixels]
_DEAD_BAND = 0.12
_Align = Qt.AlignmentFlag


class Stick(QWidget):
    """An on-screen stick that springs back.

    Deflects one of the hand's axes by going ``up``, one by going sideways, or both.

    The knob shows what all the inputs ask together. Each end is marked with its direction and its key.
    """

    def __init__(
        self, cartesian: CartesianController, hand: HandController, name: str, up: int | None, across: int | None
    ) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.ClickFocus, font=theme.text_font(0.85))
        self._hand, self._held = hand, False
        # Each axis, with the way on the screen that is forwards for it.
        ways = ((up, (0, -1)), (across, (1 if across == LEVER else -1, 0)))
        self._ways = {axis: np.array(way) for axis, way in ways if axis is not None}
        self.setFixedHeight(_NARROW if up is None else _SIDE)
        if up is not None:
            self.setFixedWidth(_NARROW if across is None else _SIDE)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        keys = ", ".join(key for axis in self._ways for key in KEYS[axis])
        describe(self, name, f"{name}: drag the knob, or hold the keys {keys}. Let go to stop")
        hand.moved.connect(self.update)
        cartesian.let_go.connect(self._release)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held = self._held or event.button() == Qt.MouseButton.LeftButton
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held:
            offset, deflection = event.position() - QRectF(self.rect()).center(), np.zeros(AXES)
            for axis, way in self._ways.items():
                share = float(way @ (offset.x(), offset.y())) / self._travel(axis)
                deflection[axis] = np.sign(share) * np.clip((abs(share) - _DEAD_BAND) / (1 - _DEAD_BAND), 0.0, 1.0)
            self._hand.deflect(self, deflection.round(2))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._release()

    def hideEvent(self, event: QHideEvent) -> None:
        self._release()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.EnabledChange:  # a disabled widget hears no release
            self._release()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, enabled, box = theme.current(), self.isEnabled(), QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        centre, deflection, knob = box.center(), self._hand.deflection * enabled, box.center()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(colours.colour("line"))
            painter.setBrush(colours.colour("base" if enabled else "window"))
            painter.drawRoundedRect(box, 12.0, 12.0)
            for axis, way in self._ways.items():
                step, share = QPointF(*way.tolist()), float(deflection[axis])
                knob += step * self._travel(axis) * (np.sign(share) * _DEAD_BAND + share * (1 - _DEAD_BAND))
                painter.setPen(colours.colour("line"))
                painter.drawLine(centre - step * (self._travel(axis) - 20), centre + step * (self._travel(axis) - 20))
                for sign, key in zip((1, -1), KEYS[axis], strict=True):
                    text = ("+" if sign > 0 else "−") + ("xyzxyz"[axis] if axis < 6 else "")
                    self._mark(painter, centre + step * sign * (self._travel(axis) - 4), text, key, sign * share > 0)
            painter.setPen(QPen(colours.colour("accent"), 3.0, c=Qt.PenCapStyle.RoundCap))
            if knob != centre:
                painter.drawLine(centre, knob)
            painter.setPen(QPen(colours.colour("text" if enabled else "disabled"), 2.0))
            painter.setBrush(colours.colour("control" if knob == centre else "accent"))
            painter.drawEllipse(knob, _KNOB, _KNOB)

    def _mark(self, painter: QPainter, place: QPointF, text: str, key: str, lit: bool) -> None:
        colours, tall = theme.current(), self.height() > _NARROW
        cap, words = QRectF(-7.5, -7.5, 15.0, 15.0), QRectF(-12.0, -7.5, 24.0, 15.0)
        cap.moveCenter(place + (QPointF(0, 7) if tall else QPointF(6, 0)))
        words.moveCenter(place - (QPointF(0, 7.5) if tall else QPointF(8, 0)))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colours.colour("selection" if lit else "control"))
        painter.drawRoundedRect(cap, 3.0, 3.0)
        for box, letters, tone in ((cap, key, "text"), (words, text, "muted")):
            painter.setPen(colours.colour(tone if self.isEnabled() else "disabled"))
            painter.drawText(box, _Align.AlignCenter, letters)

    def _travel(self, axis: int) -> float:
        return (self.width() if self._ways[axis][0] else self.height()) / 2 - _KNOB - 5

    def _release(self) -> None:
        if self._held:
            self._held = False
            self._hand.deflect(self, np.zeros(AXES))

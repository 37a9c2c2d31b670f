"""The Joints panel: each joint's position, target, state and owner, the named poses, and the tool's pose."""

import math
import re
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from met_gui.console import theme
from met_gui.console.formatting import DEGREE, METRE, menu_text, position_unit, spoken
from met_gui.console.panels.servo_modes import asked_in_words
from met_gui.console.state.controls import OPEN_ENDED_MODES, Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.widgets.fields import Slider, number_field
from met_gui.console.widgets.parts import (
    Readout,
    ScrollingPanel,
    action,
    button,
    describe,
    enable,
    heading,
    keep_room,
    label,
    menu,
    menu_button,
    row,
    vbox,
)
from met_gui.engine.commands import Move, SetRates
from met_gui.engine.explanations import Diagnosis
from met_gui.model.geometry import Array
from met_gui.model.linkages import coupled_joints, motor_joint
from met_gui.model.manipulator import Joint


def _angle(sine: float, cosine: float) -> float:
    """A tool that points straight down would otherwise flicker between 180° and -180°."""
    angle = math.atan2(sine, cosine)
    return math.pi if angle < 4e-5 - math.pi else angle


def roll_pitch_yaw(pose: Array) -> tuple[float, float, float]:
    """Return turns about the world's x, y and z, in that order, as in URDF."""
    level = math.hypot(pose[0, 0], pose[1, 0])
    pitch = math.atan2(-pose[2, 0], level)
    if level < 1e-4:  # straight up or down, where roll and yaw are the same turn
        return 0.0, pitch, _angle(-pose[0, 1], pose[1, 1])
    return _angle(pose[2, 1], pose[2, 2]), pitch, _angle(pose[1, 0], pose[0, 0])


class ToolPose(QWidget):
    def __init__(self, display: DisplayState) -> None:
        super().__init__()
        self._display = display
        self.readouts: dict[str, Readout] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(0)
        grid.setColumnMinimumWidth(2, 10)
        for place, name in enumerate(("x", "y", "z", "roll", "pitch", "yaw")):
            tip = f"The tool's {name} in the world frame"
            self.readouts[name] = Readout(f"Tool {name}", tip, theme.figure_font(), "-0.0000 rad", right=True)
            grid.addWidget(label(name, "muted"), place % 3, 3 * (place // 3))
            grid.addWidget(self.readouts[name], place % 3, 3 * (place // 3) + 1)
        display.readouts_due.connect(self._refresh)

    def _refresh(self) -> None:
        pose = self._display.pose()
        angle = self._display.angle_unit
        texts = [*map(METRE.write, pose[:3, 3]), *map(angle.write, roll_pitch_yaw(pose))]
        for readout, text in zip(self.readouts.values(), texts, strict=True):
            readout.show_text(text)


_LINEAR_STEPS = 1000  # steps over a prismatic joint's travel
_IN_A_LOG = {
    "measured": ("LOG", "accent", "Measured, as the log has it"),
    "simulated": ("SIM", "muted", "The log is of MET's own simulation"),
    "emulated": ("EMULATED", "accent", "The log is of an emulator, not of hardware"),
    "device": ("DEVICE", "accent", "The log is of a device, which may have been an emulator"),
    "": ("NO DATA", "muted", "The log has nothing for this joint"),
}
_OWNER_LETTERS = 9  # for which the joint's name gives way
_TRIPS = {
    "following_error": "error trip",
    "encoder_disagreement": "encoder trip",
    "torque_limit": "limit trip",
    "uncommanded_torque": "torque trip",
}
_FINEST_ANGLE = 0.1 * DEGREE.size


def slider_span(joint: Joint, position: float) -> tuple[float, float]:
    """Return the limits, or where they are missing or vast, the turn or two metres that hold the position."""
    width = 2.0 if joint.kind == "prismatic" else math.tau
    lower, upper = joint.limits
    if upper - lower <= 20 * width:
        return lower, upper
    middle = round(position / width) * width
    return max(lower, middle - width / 2), min(upper, middle + width / 2)


class JointRow(QWidget):
    def __init__(self, joint: Joint, display: DisplayState, controls: Controls, parent: QWidget) -> None:
        super().__init__(parent)
        self.joint, self._display, self._controls = joint, display, controls
        self._index, self._selected = display.model.joint_index(joint.name), False
        self._span = (math.inf, -math.inf)
        name = spoken(joint.name)
        lower, upper = (position_unit(joint, radians=False).write(limit) for limit in joint.limits)
        travel = f"{lower} to {upper}" if math.isfinite(joint.limits[1] - joint.limits[0]) else "no limits"
        self.title = Readout(name, f"{joint.name}: {joint.kind}, {travel}", theme.text_font(1.05), name)
        self.title.show_text(name)
        self.state = Readout(f"State of {name}", "What is the matter, and who has the joint", theme.text_font(0.9))
        self.position = Readout(
            f"Position of {name}", "Where the joint is", theme.figure_font(1.2), "-000.00°", right=True
        )
        self.source = Readout(f"Device of {name}", "Simulated", theme.text_font(0.75, bold=True), "SIM", right=True)
        self._leader = motor_joint(display.model, joint.name).name
        self._coupled = joint.name in coupled_joints(display.model)
        following = f"It is linked to {self._leader}: move that joint" if joint.mimic else ""
        self.slider = Slider()
        self.slider.setMinimumWidth(30)  # it gives way to a device's tag in a narrow panel
        tip = following or "Drag to send the joint somewhere. The ring is its target and the bar its position"
        describe(self.slider, f"Target slider of {name}", tip)
        tip = following or f"Type a target and press Enter: {travel}"
        self.field = number_field(f"Target of {name}", tip, self._enter, controls.refuse)
        self.field.setProperty("role", "compact")

        vbox(
            self,
            row(self.title, self.state, self.position, spacing=6),
            row(self.slider, self.source, self.field, spacing=4),
            margins=(12, 1, 10, 3),
            spacing=0,
        )
        if joint.passive:
            keep_room(self.slider)  # the list's rows are all of one height
            self.slider.hide()
            self.source.show_text("rate", "muted")
            self.source.setFixedWidth(self.source.fontMetrics().horizontalAdvance("rate") + 4)
            describe(self.source, f"Rate label of {name}", "A passive joint has no target")
            describe(self.field, f"Rate of {name}", "Type a rate and press Enter to set the joint going")
        self.slider.valueChanged.connect(self._slide)
        self.slider.installEventFilter(self)
        self.field.installEventFilter(self)
        self.show_unit()

    def show_unit(self) -> None:
        self._unit = self._display.unit(self.joint)
        self.field.unit = self._unit.symbol + "/s" * self.joint.passive
        self.field.drop_typing()
        self._letters = 0  # for which the position has room
        widest = self._unit.write(-100 * self._unit.size if self._unit is DEGREE else -1.0)
        mixed = len({joint.kind for joint in self._display.model.moving_joints}) > 1  # the fields line up all the same
        self.field.set_width(max(len(widest), mixed * len(METRE.write(-1.0))) + 3 * self.joint.passive)

    def refresh(self, diagnosis: Diagnosis | None) -> None:
        instant = self._display.instant
        position, target = float(instant.positions[self._index]), float(instant.targets[self._index])
        if not self._span[0] - 1e-9 <= target <= self._span[1] + 1e-9:
            self._lay_out_slider(target)
        if self.position.show_text(text := self._unit.write(position)):
            self._make_room_for(text)
        if not self.joint.passive:
            self.field.show_figure(self._unit.write(target))
            self._show_device()
        elif not self.field.hasFocus():  # a changing figure cannot be edited
            rate = self._display.latest(f"{self.joint.name}.rate")
            self.field.show_figure("" if rate is None else f"{self._unit.write(rate[0])}/s")
        self.slider.show_value(round(self._steps(self.joint.clamp(target))))
        self.slider.show_bar(self._steps(0.0), self._steps(position))
        led = self._display.readback.engaged.get(self.joint.name) == "leader" if self._display.devices else False
        enable(self._controls.can_move and not (self.joint.mimic or led), self.slider, self.field)
        self._show_state(diagnosis)
        if self._selected != (self._display.joint is self.joint):
            self._selected = not self._selected
            self.update()

    def _show_state(self, diagnosis: Diagnosis | None) -> None:
        """Say what is the matter, and then who has the joint. An owner goes before a diagnosis that only informs."""
        holders = self._display.held_by(self.joint.name)
        text, tone, tip = self._state(None if holders and diagnosis and diagnosis.severity == "info" else diagnosis)
        names = [re.sub("^(a|the) ", "", name) + " drives" * (what == "drive") for name, what in holders]
        parts = [*filter(None, [text]), *names]
        tip = f"{spoken(self.joint.name)} {tip}" + "".join(f"; {name} has its {what}" for name, what in holders)
        if self.state.show_text(" · ".join(parts), tone if text or not names else "accent", tip):
            first = text or (f"{names[0][:_OWNER_LETTERS]}…" if names else "")
            self.state.setMinimumWidth(self.state.fontMetrics().horizontalAdvance(first) + 2)  # the name gives way

    def _make_room_for(self, position: str) -> None:
        """Just enough, since the name needs the rest; but it never shrinks, or a moving joint's name would flicker."""
        if len(position) > self._letters:
            self._letters = len(position)
            self.position.setFixedWidth(self.position.fontMetrics().horizontalAdvance(position) + 2)

    def _show_device(self) -> None:
        text, tone, tip = "SIM", "muted", "Simulated, with no device"
        if origins := self._display.run.origins:
            text, tone, tip = _IN_A_LOG[origins.get(self.joint.name, "")]
        elif device := self._display.devices.get(self.joint.name):
            text, tone = f"{device.mark} {device.tag}", device.tone
            tip = f"Its {device.role} is the {device.name}: {device.state}"
        if self.source.show_text(text, tone, tip):
            self.source.setFixedWidth(self.source.fontMetrics().horizontalAdvance(text) + 3)

    def _state(self, diagnosis: Diagnosis | None) -> tuple[str, str, str]:
        name, readback = self.joint.name, self._display.readback
        mode = readback.mode(name)
        if trip := self._display.trip_of(name):
            words = trip.monitor.replace("_", " ")
            text = f"{theme.MARKS['alarm']} {_TRIPS.get(trip.monitor, words)}"
            return text, "alarm", f"has tripped its {words} monitor"
        if diagnosis and (diagnosis.severity != "info" or mode == "position"):
            return f"{theme.MARKS[diagnosis.severity]} {diagnosis.label}", diagnosis.severity, diagnosis.predicate
        if self.joint.passive:
            return "passive", "muted", "is passive: it has no motor, servo or brake"
        if mode in OPEN_ENDED_MODES and self.joint.has_motor:
            return mode, "info", f"is in {mode} mode, and is asked for {asked_in_words(self._display, self.joint)}"
        if mode != "position":
            return "braked" if mode == "brake" else mode, "muted", f"is in {mode} mode"
        if (shape := readback.signal(name).shape) != "off":
            return shape, "info", f"is following a {shape} wave"
        if self.joint.mimic:
            return "mimic", "muted", f"has no servo: a linkage ties it to {self._leader}, whose motor moves it"
        if self._coupled:
            return "coupled", "muted", "shares motors with other joints, through a transmission"
        return "", "muted", "is under position control"

    def _lay_out_slider(self, target: float) -> None:
        span = slider_span(self.joint, self.joint.clamp(target))
        if span != self._span:
            self._span = lower, upper = span
            angular = self.joint.kind == "revolute"
            count = max(100, round((upper - lower) / _FINEST_ANGLE)) if angular else _LINEAR_STEPS
            self._step = (upper - lower) / count or 1.0
            self.slider.set_steps(count, 10, self._steps(0.0) if lower < 0.0 < upper else None)

    def _steps(self, position: float) -> float:
        return (position - self._span[0]) / self._step

    def _slide(self, steps: int) -> None:
        move = Move({self.joint.name: self.joint.clamp(self._span[0] + steps * self._step)})
        self._controls.send_if_clear(f"Move {spoken(self.joint.name)}", move, dragged=True)

    def _enter(self, value: float) -> None:
        target = value * self._unit.size
        if self.joint.passive:
            self._controls.send(SetRates({self.joint.name: target}))
            self.field.clearFocus()
            return
        if self._unit.figure(target) == self._unit.figure(self.joint.clamp(target)):  # a limit, as it is written
            target = self.joint.clamp(target)
        self._controls.send_if_clear(f"Move {spoken(self.joint.name)}", Move({self.joint.name: target}))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Not on gaining the focus: Qt hands that round by itself when a control is disabled.
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.KeyRelease) and self.slider.isEnabled():
            tabbed_in = isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab)
            if tabbed_in or isinstance(event, QMouseEvent):
                self._display.select(self.joint.name)
        return False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._display.select(self.joint.name)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._selected:
            with QPainter(self) as painter:
                painter.fillRect(self.rect(), theme.current().colour("selection"))
                painter.fillRect(0, 0, 3, self.height(), theme.current().colour("accent"))


class JointList(ScrollingPanel):
    """The joints' rows. Each is made only as it comes into sight, since a model may have hundreds."""

    def __init__(self, display: DisplayState, controls: Controls) -> None:
        super().__init__()
        self._display, self._controls = display, controls
        self._rows: dict[int, JointRow] = {}
        self._count, self._row_height = 0, 1
        self.setAccessibleName("Joints")
        self.verticalScrollBar().valueChanged.connect(self._refresh)
        display.run_changed.connect(self._rebuild)
        display.selection_changed.connect(self._reveal_selection)
        display.units_changed.connect(self._show_units)
        display.readouts_due.connect(self._refresh)

    def row(self, index: int) -> JointRow:
        if index not in self._rows:
            made = JointRow(self._display.model.moving_joints[index], self._display, self._controls, self.body)
            self._rows[index] = made
            if above := self._rows.get(index - 1):
                self.setTabOrder(above.field, made.slider)
                self.setTabOrder(made.slider, made.field)
            self._place(index)
            made.show()
        return self._rows[index]

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        for index in self._rows:
            self._place(index)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _rebuild(self) -> None:
        for old in self._rows.values():
            old.field.drop_typing()
            old.hide()
            old.deleteLater()
        self._rows, self._count = {}, len(self._display.model.moving_joints)
        if self._count:
            self._row_height = self.row(0).sizeHint().height()
            self._place(0)
        self.body.setFixedHeight(self._count * self._row_height)
        self.verticalScrollBar().setSingleStep(self._row_height // 3)

    def _place(self, index: int) -> None:
        self._rows[index].setGeometry(0, index * self._row_height, self.viewport().width(), self._row_height)

    def _reveal_selection(self) -> None:
        if (joint := self._display.joint) and self.isVisible():
            half = self._row_height // 2
            self.ensureVisible(0, self._display.model.joint_index(joint.name) * self._row_height + half, 0, half)

    def _show_units(self) -> None:
        for each in self._rows.values():
            each.show_unit()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        top = self.verticalScrollBar().value()
        end = min(self._count, (top + self.viewport().height()) // self._row_height + 2)
        worst = {diagnosis.joint: diagnosis for diagnosis in reversed(self._display.instant.diagnoses)}
        for index in range(top // self._row_height, end):
            each = self.row(index)
            each.refresh(worst.get(each.joint.name))


class JointsPanel(QWidget):
    def __init__(self, display: DisplayState, controls: Controls) -> None:
        super().__init__()
        self._display, self._controls = display, controls
        self.joint_list, self.tool_pose = JointList(display, controls), ToolPose(display)
        self.poses = menu("Go to &pose", self)
        self.home = action(self, "&Home", "Move every joint to the home pose", partial(self._go, "home"), "Ctrl+H")
        self._pose_button = menu_button(self.poses, "Go to pose", "Move every joint to a pose that the model names")
        select = display.select_neighbour
        self.next_joint = action(self, "&Next joint", "Select the next joint", partial(select, 1), "]")
        self.previous_joint = action(self, "Pre&vious joint", "Select the previous joint", partial(select, -1), "[")

        top = row(button(self.home), self._pose_button, None, margins=(12, 0, 10, 4), spacing=4)
        foot = vbox(None, heading("Tool"), self.tool_pose, margins=(12, 0, 10, 6), spacing=3)
        vbox(self, top, (self.joint_list, 1), foot, spacing=0)
        self.setMinimumWidth(self.fontMetrics().horizontalAdvance("0" * 33))  # a name, a slider and a field, in full
        display.run_changed.connect(self._list_poses)
        display.readouts_due.connect(self._refresh)

    def _list_poses(self) -> None:
        self.poses.clear()
        for name in dict.fromkeys(["home", *self._display.model.poses]):
            tip = f"Move every joint to the pose {name}"
            self.poses.addAction(action(self.poses, menu_text(spoken(name)), tip, partial(self._go, name)))

    def _refresh(self) -> None:
        driven = not all(joint.passive for joint in self._display.model.moving_joints)
        enable(self._controls.can_move and driven, self.home, self.poses.menuAction(), self._pose_button)

    def _go(self, pose: str) -> None:
        model = self._display.model
        positions = model.positions(model.poses.get(pose, {}))
        places = zip(model.moving_joints, positions, strict=True)
        move = Move({joint.name: at for joint, at in places if not (joint.mimic or joint.passive)})
        self._controls.send_if_clear(f"Go to the pose {spoken(pose)}", move)

"""The Fly, Solver and Jacobian panels."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QGridLayout,
    QHBoxLayout,
    QHeaderView,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QTableView,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from met_gui.console import theme
from met_gui.console.formatting import compact, fixed, spoken
from met_gui.console.widgets.parts import (
    Choice,
    Readout,
    ScrollingPanel,
    button,
    button_row,
    describe,
    heading,
    label,
    menu,
    menu_button,
    row,
    vbox,
    wrapped_label,
)
from met_gui.console.workspaces.common import enable, wide
from met_gui.console.workspaces.fly.controller import CartesianController, FlightLine
from met_gui.console.workspaces.fly.hand_controller import LEVER, SINGLE_JOINT, Stick
from met_gui.console.workspaces.fly.tools import FlyTools
from met_gui.model.geometry import Array
from met_gui.scene import strokes
from met_gui.scene.picture import Label, Picture


class HandPanel(ScrollingPanel):
    def __init__(self, tools: FlyTools) -> None:
        super().__init__()
        self._tools, cartesian, hand = tools, tools.cartesian, tools.hand
        self.sticks = [
            Stick(cartesian, hand, "Move along x and y", 0, 1),
            Stick(cartesian, hand, "Move along z", 2, None),
            Stick(cartesian, hand, "Turn about y and z", 4, 5),
            Stick(cartesian, hand, "Turn about x", 3, None),
        ]
        self.lever = Stick(cartesian, hand, "Swing the elbow, or move the single joint", None, LEVER)
        self.status, self.pad_note = FlightLine(cartesian), wrapped_label("muted")
        self.speeds = Readout("Speeds", "What a full deflection commands", theme.figure_font(0.9), right=True)
        self._lever_name = Readout("Lever", "What the lever moves", theme.text_font(), "Swing the elbow    ")
        self.clearance = Readout("Clearance", "The nearest thing that the arm or a payload may meet", theme.text_font())
        self._lay_out()
        cartesian.changed.connect(self._refresh)
        self._refresh()

    def _lay_out(self) -> None:
        tools, sticks = self._tools, QGridLayout()
        sticks.setSpacing(4)
        sticks.setColumnStretch(2, 1)
        for column, title, pair in ((0, "Translation", self.sticks[:2]), (3, "Rotation", self.sticks[2:])):
            sticks.addWidget(label(title, "muted"), 0, column, 1, 2, Qt.AlignmentFlag.AlignHCenter)
            for offset, stick in enumerate(pair):
                sticks.addWidget(stick, 1, column + offset)
        modes = [button(mode) for mode in tools.modes.values()]
        for each in modes:
            each.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        dragging = map(button, (tools.preview.action, tools.preview.go, tools.handles.tool_axes))
        lever, pad = row(self._lever_name, wide(self.lever)), row(button(tools.gamepad.action), wide(self.pad_note))
        vbox(
            self.body,
            *(row(self.status, button(tools.halt)), heading("In the view")),
            row(*dragging, None, menu_button(tools.show_menu, "Show", "Choose the overlays"), spacing=4),
            *(heading("Hand controllers"), row(*modes, spacing=4)),
            *(row(button(tools.coarse), button(tools.vernier), self.speeds, spacing=4), sticks, lever, pad),
            *(heading("Clearance"), self.clearance, self._clearance_actions(), None),
            margins=(12, 0, 10, 8),
            spacing=6,
        )

    def _clearance_actions(self) -> QHBoxLayout:
        contact = self._tools.cartesian.context.contact
        plots = menu("Plot", self, contact.plot_clearance, contact.plot_force)
        plot = menu_button(plots, "Plot", "Plot the clearance or the contact force")
        return row(button(self._tools.capture.guard), button(contact.intend), None, plot, spacing=4)

    def _refresh(self) -> None:
        tools, cartesian = self._tools, self._tools.cartesian
        single, joint, speeds = tools.hand.mode == SINGLE_JOINT, cartesian.display.joint, cartesian.speeds
        enable(*self.sticks, when=cartesian.can_fly and not single)
        self.lever.setEnabled(cartesian.can_fly and (single or cartesian.mobility.spare))
        name = spoken(joint.name) if single and joint else "Swing the elbow"
        self._lever_name.show_text(name, "text" if self.lever.isEnabled() else "disabled")
        angle = cartesian.display.angle_unit
        tip = "What a full deflection commands" + f", slowed for {compact(cartesian.load)} kg" * bool(cartesian.load)
        self.speeds.show_text(f"{speeds.linear:.3g} m/s  {speeds.angular / angle.size:.3g} {angle.symbol}/s", tip=tip)
        self.pad_note.setText(tools.gamepad.note)
        watch = tools.clearance
        self.clearance.show_text(watch.text, watch.tone, "; ".join(map(str, watch.warnings)) or watch.text)


_GOALS = {
    "none": "Nothing: move the joints least",
    "mid-range": "Staying mid-range",
    "dexterous": "Staying dexterous",
    "clear": "Keeping clear of obstacles",
}
_METHODS = {
    "automatic": ("Automatic", "Slows the whole motion near a singularity, and stops short of it."),
    "transpose": ("Jacobian transpose", "Calm at a singularity, but it creeps, and does not go straight."),
    "pseudo-inverse": ("Pseudo-inverse", "Exact, until the arm is stretched: then it asks for huge steps."),
    "damped": ("Damped least squares", "Gives up a little accuracy for small steps at a singularity."),
}
_TRY = " Drag the tool past the reach to watch. Preview draws each step."
# The style's own cannot be seen on a dark list.
_EMPTY_BOX = "QListWidget::indicator:unchecked { border: 1px solid gray; border-radius: 2px; }"
_NAME = Qt.ItemDataRole.UserRole


class SolverPanel(ScrollingPanel):
    def __init__(self, tools: FlyTools) -> None:
        super().__init__()
        self._cartesian = cartesian = tools.cartesian
        self.goal = Choice("Secondary goal", "What a redundant arm does with its spare freedom, with the tool still")
        self.method = Choice("Method", "How the tool's motion is turned into the joints'")
        self.goal.addItems(list(_GOALS.values()))
        self.method.addItems([title for title, _ in _METHODS.values()])
        self.locks = QListWidget()
        self.locks.setMinimumHeight(70)
        self.locks.setSpacing(2)
        self.locks.setStyleSheet(_EMPTY_BOX)
        describe(self.locks, "Locked joints", "Steering the tool leaves the ticked joints where they are")
        self._goal_note, self._method_note = label(role="muted", wrap=True), label(role="muted", wrap=True)
        vbox(
            self.body,
            *(heading("Spend spare freedom on"), self.goal, self._goal_note, heading("Method"), self.method),
            *(self._method_note, heading("Closed form, for a planar arm")),
            *(button_row(tools.branches.action, tools.branches.change), heading("Locked joints"), (self.locks, 1)),
            margins=(12, 0, 10, 8),
            spacing=5,
        )

        self.goal.activated.connect(lambda index: cartesian.steer(goal=list(_GOALS)[index]))
        self.method.activated.connect(lambda index: cartesian.steer(method=list(_METHODS)[index]))
        self.locks.itemChanged.connect(self._lock)
        cartesian.display.run_changed.connect(self._list_joints)
        cartesian.changed.connect(self._refresh)
        self._list_joints()

    def _items(self) -> list[QListWidgetItem]:
        return [self.locks.item(index) for index in range(self.locks.count())]

    def _list_joints(self) -> None:
        self.locks.clear()
        for joint in self._cartesian.display.model.moving_joints:
            if not (joint.passive or joint.mimic):
                item = QListWidgetItem(spoken(joint.name))
                item.setData(_NAME, joint.name)
                self.locks.addItem(item)
        self._refresh()  # which gives each its box

    def _lock(self) -> None:
        ticked = [item.data(_NAME) for item in self._items() if item.checkState() == Qt.CheckState.Checked]
        self._cartesian.steer(locked=tuple(ticked))

    def _refresh(self) -> None:
        cartesian, flight = self._cartesian, self._cartesian.flight
        for choice, names, name in ((self.goal, _GOALS, flight.goal), (self.method, _METHODS, flight.method)):
            if not choice.view().isVisible():
                choice.setCurrentIndex(list(names).index(name))
        with QSignalBlocker(self.locks):
            for item in self._items():
                locked = item.data(_NAME) in flight.locked
                item.setCheckState(Qt.CheckState.Checked if locked else Qt.CheckState.Unchecked)
        enable(self.goal, self.method, self.locks, when=cartesian.controls.available)
        if not cartesian.mobility.spare:
            self._goal_note.setText("No freedom is spare: the tool's pose needs every free joint.")
        elif flight.goal == "clear" and not cartesian.display.model.obstacles:
            self._goal_note.setText("This model has no obstacles.")
        else:
            self._goal_note.setText("It acts while the tool is flown, or follows a target.")
        self._method_note.setText(_METHODS[flight.method][1] + _TRY * (flight.method != "automatic"))


_ROWS = ("vx", "vy", "vz", "ωx", "ωy", "ωz")
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_Role = Qt.ItemDataRole


class _Columns(QAbstractTableModel):
    """The Jacobian's transpose, since joints have long names and may be many."""

    def __init__(self) -> None:
        super().__init__()
        self.joints: list[str] = []
        self.jacobian: Array = np.zeros((6, 0))

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.joints)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(_ROWS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        names = _ROWS if orientation == Qt.Orientation.Horizontal else self.joints
        return names[section] if role == _Role.DisplayRole else None

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role in (_Role.DisplayRole, _Role.ToolTipRole):
            value = float(self.jacobian[index.column(), index.row()])
            return fixed(value, 6 if role == _Role.ToolTipRole else 2 if abs(value) < 9.995 else 1)
        return None


class JacobianPanel(QWidget):
    def __init__(self, cartesian: CartesianController) -> None:
        super().__init__()
        self._cartesian, self._columns = cartesian, _Columns()
        self._written: object = None
        self._in_sight = False
        self.tree, self.table = QTreeWidget(), QTableView(showGrid=False)
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(10)
        describe(self.tree, "Frames", "Each link and frame, under its parent. Choose one to see its Jacobian")
        tip = (
            "The frame's velocity [m/s] and angular velocity [rad/s] in the base's axes, for a unit rate of each joint"
        )
        describe(self.table, "Jacobian", tip)
        self.table.setModel(self._columns)
        self.table.setFont(theme.figure_font(0.85))
        self.table.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.table.horizontalHeader().setMinimumSectionSize(20)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignRight)
        self.table.verticalHeader().setFont(theme.text_font(0.85))
        self.table.verticalHeader().setMaximumWidth(100)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.place = Readout("Frame's position", "The chosen frame's origin in the world", theme.figure_font(0.9))
        tip = "The largest and smallest singular values. The smallest is zero at a singularity"
        self.singular = Readout("Singular values", tip, theme.figure_font(0.9))
        title = heading("Jacobian, a row for each joint")
        vbox(self, (self.tree, 1), self.place, title, self.singular, (self.table, 1), margins=(12, 0, 10, 8), spacing=5)
        self.tree.currentItemChanged.connect(self._choose)
        cartesian.display.run_changed.connect(self._list_frames)
        cartesian.display.readouts_due.connect(self._refresh)
        cartesian.view.add_layer(self._draw)
        self._list_frames()

    @property
    def frame(self) -> str:
        chosen = self.tree.currentItem()
        return chosen.text(0) if chosen else self._cartesian.display.model.tool

    def _list_frames(self) -> None:
        model = self._cartesian.display.model
        with QSignalBlocker(self.tree):
            self.tree.clear()
            items = {model.root.name: QTreeWidgetItem(self.tree, [model.root.name])}
            children = [(joint.child, joint.parent) for joint in model.joints_from_root]
            for name, parent in (*children, *((frame.name, frame.link) for frame in model.frames)):
                items[name] = QTreeWidgetItem(items[parent], [name])
            self.tree.expandAll()
            self.tree.setCurrentItem(items[model.tool])
        self._columns.beginResetModel()
        self._columns.joints = [spoken(joint.name) for joint in model.moving_joints]
        self._columns.jacobian, self._written = np.zeros((6, len(model.moving_joints))), None
        self._columns.endResetModel()

    def _choose(self) -> None:
        self._refresh()
        self._cartesian.view.redraw()

    def _draw(self, picture: Picture) -> None:
        cartesian = self._cartesian
        if self._in_sight and cartesian.is_main(picture) and self.frame != cartesian.display.model.tool:
            pose = cartesian.arm.pose_of(self.frame)
            axes = strokes.frame_axes(pose[None], 44 * picture.camera.pixel_size)
            picture.marks.append(strokes.outlined(axes, picture.palette.background))
            picture.labels.append(Label(self.frame, pose[:3, 3]))

    def _refresh(self) -> None:
        cartesian, q = self._cartesian, self._cartesian.display.instant.positions
        if self._in_sight == self.visibleRegion().isEmpty():
            self._in_sight = not self._in_sight
            cartesian.view.redraw()
        if not self._in_sight or self._written == (self.frame, q.tobytes()):
            return
        self._written = self.frame, q.tobytes()
        self._columns.jacobian = jacobian = cartesian.mechanism.jacobian(q, self.frame)
        self.table.viewport().update()
        origin = cartesian.display.pose(self.frame)[:3, 3]
        self.place.show_text("  ".join(f"{axis} {fixed(at, 3)}" for axis, at in zip("xyz", origin, strict=True)) + " m")
        moving = jacobian[:, jacobian.any(axis=0)]
        sizes = np.linalg.svd(moving, compute_uv=False) if moving.size else np.zeros(1)
        self.singular.show_text(f"singular values {sizes[0]:.3f} to {sizes[-1]:.3f}")

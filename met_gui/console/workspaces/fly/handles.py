"""The handles in the 3D view for the tool, the selected joint and the elbow, and what dragging each does."""

import math
import time
from abc import ABC, abstractmethod

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QMouseEvent

from met_gui.console.formatting import METRE, spoken
from met_gui.console.widgets.parts import switch
from met_gui.console.workspaces.fly.controller import CartesianController, elbow_motion, elbow_of
from met_gui.console.workspaces.fly.paths import Preview
from met_gui.engine.commands import Move
from met_gui.features.cartesian.commands import Follow, Jog, Swing
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint
from met_gui.scene import gizmo, strokes
from met_gui.scene.gizmo import Drag, Handle, lead_along
from met_gui.scene.lighting import AXIS_COLOURS, Rgb
from met_gui.scene.picture import Label, Picture

_SWING_GAIN = 4.0  # [1/s]
_LARGEST_SWING = 0.15  # [rad] of the ghost, at one step


class Grip(ABC):
    """A drag of one handle, which moves the arm or the ghost."""

    repeats = False  # it acts at every frame, and not only when the pointer has moved

    def __init__(self, cartesian: CartesianController, preview: Preview, drag: Drag) -> None:
        self.cartesian, self.preview, self.drag = cartesian, preview, drag
        self.on_ghost = preview.on

    @abstractmethod
    def act(self, pointer: Array) -> bool:
        """Return False if the arm refuses."""

    @abstractmethod
    def caption(self) -> str: ...

    def abandon(self) -> None:
        """The drag was cut short, so its motion ends."""
        self.cartesian.end()

    def release(self) -> None:  # noqa: B027
        """The button was let go."""


class ToolGrip(Grip):
    def __init__(self, cartesian: CartesianController, preview: Preview, drag: Drag, start: Array) -> None:
        super().__init__(cartesian, preview, drag)
        self._start = start

    @property
    def target(self) -> Array:
        return self.drag.applied_to(self._start)

    def act(self, pointer: Array) -> bool:
        if self.on_ghost:
            self.preview.aim(self.target)
        return self.on_ghost or self.cartesian.send(Follow.at(self.cartesian.as_target(self.target)))

    def caption(self) -> str:
        drag = self.drag
        if drag.handle.kind == "ring":
            return self.cartesian.display.angle_unit.write(drag.angle)
        along = float(drag.shift @ drag.handle.axis)
        return METRE.write(along if drag.handle.kind == "arrow" else math.hypot(*drag.shift))


class JointGrip(Grip):
    def __init__(self, cartesian: CartesianController, preview: Preview, drag: Drag, joint: Joint) -> None:
        super().__init__(cartesian, preview, drag)
        self._joint, self._index = joint, cartesian.display.model.joint_index(joint.name)
        self._start = preview.posture.copy()

    @property
    def _asked(self) -> float:
        return float(self._start[self._index] + self.drag.angle + self.drag.shift @ self.drag.handle.axis)

    def act(self, pointer: Array) -> bool:
        q = self._start.copy()
        q[self._index] = self._joint.clamp(self._asked)
        if self.on_ghost:
            self.preview.set_posture(q)
        elif self.cartesian.can_fly:
            move = Move({self._joint.name: float(q[self._index])})
            self.cartesian.controls.send_if_clear(f"Move {spoken(self._joint.name)}", move, dragged=True)
        return self.on_ghost or self.cartesian.can_fly

    def caption(self) -> str:
        position = self._joint.clamp(self._asked)
        text = f"{spoken(self._joint.name)} {self.cartesian.display.unit(self._joint).write(position)}"
        return text if position == self._asked else f"{text}, the end of its travel"

    def abandon(self) -> None:
        self.cartesian.end(Jog(self._joint.name, 0.0, 0.0))  # which takes the joint from its profile


class ElbowGrip(Grip):
    """The elbow swings toward the pointer for as long as it is held."""

    repeats = True

    def act(self, pointer: Array) -> bool:
        cartesian = self.cartesian
        # The targets are where the arm would come to rest, so aiming those does not overshoot.
        motion = elbow_motion(cartesian, self.preview.posture if self.on_ghost else cartesian.display.instant.targets)
        if motion is None:
            return False
        lead, rates, place, velocity = motion
        angle = lead_along(cartesian.view.camera, place, velocity, pointer)
        if self.on_ghost:
            if abs(angle) > 1e-3:
                self.preview.swing(rates * np.clip(0.5 * angle, -_LARGEST_SWING, _LARGEST_SWING))
            return True
        fastest, joint = 2 * cartesian.speeds.angular, cartesian.display.model.moving_joints[lead]
        return cartesian.send(Swing(min(max(_SWING_GAIN * angle, -fastest), fastest), joint.name, cartesian.hold_time))

    def caption(self) -> str:
        return "The tool stays still"

    def release(self) -> None:
        if not self.on_ghost:
            self.cartesian.end()


FREE, ELBOW = "Move the tool", "Swing the elbow"
_NEUTRAL: Rgb = (0.0, 0.0, 0.0)  # stands for the palette's marker
_JOINT: Rgb = (0.90, 0.42, 0.78)
_JOINT_RADIUS = 44.0  # [pixels]
_AT_THE_EDGE = 0.98  # of the way from the view's centre
_LEAST_ROOM = 240  # [pixels]; in a smaller view the handles would not fit, however far it drew back
_SHORTEST_GAP = 0.025  # [s] between the commands of a drag


class Handles(QObject):
    def __init__(self, cartesian: CartesianController, preview: Preview) -> None:
        super().__init__(cartesian)
        self._cartesian, self._preview, self._view = cartesian, preview, cartesian.view
        self.grip: Grip | None = None
        self.hovered = ""
        self._pointer = np.zeros(2)
        self._pending = self._acted = self._acting = False
        self._acted_at = 0.0
        self._cut_off: list[Array] = []  # the handles that the view's edge cut when they were last drawn
        tip = "Align the tool's handles with the tool, and not with the world"
        self.tool_axes = switch(self, "Tool &axes", tip, lambda _: self._view.redraw())
        self._view.add_mouse_handler(self)
        self._view.setMouseTracking(True)
        self._view.hovered.connect(self._hover)
        self._view.installEventFilter(self)
        cartesian.display.frame_due.connect(self._act_if_due)
        cartesian.let_go.connect(self._abandon)
        cartesian.display.readouts_due.connect(self._make_room)

    @property
    def target(self) -> Array | None:
        """Where the tool is wanted, if anywhere."""
        if isinstance(self.grip, ToolGrip):
            return self.grip.target
        return self._preview.proposal.target if self._preview.proposal else self._cartesian.followed

    def offered(self) -> list[Handle]:
        if not self._cartesian.can_fly:
            return []
        found = (*self._on_tool(), *self._on_joints())
        return [each for each in found if each and gizmo.pixel_at(self._view.camera, each.origin) > 0]

    def draw(self, picture: Picture) -> None:
        if not self._cartesian.is_main(picture):
            return
        palette, chosen = picture.palette, self.grip.drag.handle.name if self.grip else self.hovered
        offered = self.offered()
        self._cut_off = [each.points for each in offered if picture.camera.share_of_view(each.points) > _AT_THE_EDGE]
        for handle in sorted(offered, key=lambda each: (each.name == chosen, each.kind != "ring")):
            lit, colour = handle.name == chosen, palette.marker if handle.colour is _NEUTRAL else handle.colour
            width = 4.5 if lit else 2.0 if handle.kind == "ring" else 2.5
            marks = gizmo.drawn(handle, palette.ghost if lit else colour, width, 0.3 if self.grip and not lit else 1.0)
            picture.marks.append(strokes.outlined(marks, palette.background))
            picture.framed.append(handle.points)
            if lit:
                caption = self.grip.caption() if self.grip else handle.name
                picture.labels.append(Label(caption, self._pointer + np.array([16.0, 18.0])))

    def press(self, event: QMouseEvent) -> bool:
        plain = event.buttons() == Qt.MouseButton.LeftButton and event.modifiers() == Qt.KeyboardModifier.NoModifier
        if not (plain and (handle := self._pick(event.position()))):
            return False
        cartesian, preview, joint = self._cartesian, self._preview, self._cartesian.display.joint
        if preview.on and cartesian.controls.refuse_until_compiled("the preview", "inverse kinematics"):
            return True
        cartesian.let_go.emit()  # the keys would fight the mouse
        drag = Drag(handle, self._view.camera, *self._pointer)
        if handle.name == ELBOW:
            self.grip = ElbowGrip(cartesian, preview, drag)
        elif joint and handle.name == _joint_handle(joint.name):
            self.grip = JointGrip(cartesian, preview, drag, joint)
        else:
            anchor = self._target_in_view()
            start = cartesian.tool_at(preview.posture) if anchor is None else anchor
            self.grip = ToolGrip(cartesian, preview, drag, start)
        self._pending = self._acted = False
        self._view.setCursor(Qt.CursorShape.ClosedHandCursor)
        self._view.redraw()
        return True

    def move(self, event: QMouseEvent) -> None:
        if self.grip:
            self._pointer, self._pending = np.array([event.position().x(), event.position().y()]), True
            self.grip.drag.move(*self._pointer)
            self._act_if_due()
            self._view.redraw()

    def release(self, event: QMouseEvent) -> None:
        if self._pending:
            self._act()
        grip = self._drop()
        if grip and self._acted:
            grip.release()
        self._hover(event.position())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave and not self.grip:
            self._light("")
        return False

    def _make_room(self) -> None:
        cut_off, self._cut_off = self._cut_off, []
        if cut_off and min(self._view.camera.width, self._view.camera.height) >= _LEAST_ROOM:
            self._view.keep_in_view(np.vstack(cut_off))

    def _target_in_view(self) -> Array | None:
        """The gizmo comes back to the tool rather than be lost off the screen."""
        target = self.target
        seen = target is not None and (self.grip is not None or gizmo.is_in_view(self._view.camera, target[:3, 3]))
        return target if seen else None

    def _on_tool(self) -> list[Handle | None]:
        cartesian, camera, mobility = self._cartesian, self._view.camera, self._cartesian.mobility
        if (pose := self._target_in_view()) is None:
            pose = cartesian.tool_at(self._preview.posture) if self._preview.proposal else cartesian.arm.tool_pose
        origin, R_WB, plane = pose[:3, 3], cartesian.base[:3, :3], mobility.plane
        # A flat arm has only the axes of its plane, however its base has turned.
        axes = pose[:3, :3] if self.tool_axes.isChecked() else np.eye(3) if plane is None else R_WB
        found: list[Handle | None] = []
        for letter, axis, colour in zip("xyz", axes.T, AXIS_COLOURS, strict=True):
            if mobility.can_shift(axis @ R_WB):
                found.append(gizmo.arrow(f"Move along {letter}", camera, origin, axis, colour))
            if mobility.can_turn(axis @ R_WB):
                found.append(gizmo.ring(f"Turn about {letter}", camera, origin, axis, colour))
        if mobility.shifts.any():
            found.append(gizmo.dot(FREE, camera, origin, _NEUTRAL, None if plane is None else R_WB @ plane))
        return found

    def _on_joints(self) -> list[Handle | None]:
        cartesian, camera, joint = self._cartesian, self._view.camera, self._cartesian.display.joint
        scene, proposal = cartesian.arm.scene, self._preview.proposal
        poses = cartesian.poses_at(proposal.q) if proposal else cartesian.arm.link_poses
        found: list[Handle | None] = []
        if joint and not (joint.passive or joint.mimic):
            name, (centre, axis) = _joint_handle(joint.name), scene.joint_axis(joint.name, poses)
            if joint.kind == "revolute":
                found.append(gizmo.ring(name, camera, centre, axis, _JOINT, _JOINT_RADIUS))
            else:
                found.append(gizmo.arrow(name, camera, centre, axis, _JOINT))
        if cartesian.mobility.spare:
            found.append(gizmo.dot(ELBOW, camera, scene.joint_axis(elbow_of(cartesian).name, poses)[0], _JOINT))
        return found

    def _pick(self, place: QPointF) -> Handle | None:
        self._pointer = np.array([place.x(), place.y()])
        return gizmo.pick(self.offered(), self._view.camera, *self._pointer)

    def _hover(self, place: QPointF) -> None:
        handle = self._pick(place)
        self._light(handle.name if handle else "")

    def _light(self, name: str) -> None:
        if name != self.hovered:
            self.hovered = name
            self._view.setCursor(Qt.CursorShape.OpenHandCursor if name else Qt.CursorShape.ArrowCursor)
            self._view.redraw()

    def _act_if_due(self) -> None:
        wanted = self.grip and (self._pending or (self.grip.repeats and self._acted))
        if wanted and not self._acting and time.monotonic() >= self._acted_at + _SHORTEST_GAP:
            self._act()

    def _act(self) -> None:
        if grip := self.grip:
            self._pending, self._acted, self._acting = False, True, True  # a command brings a frame of its own
            try:
                if not grip.act(self._pointer):
                    self._drop()
            finally:
                self._acted_at, self._acting = time.monotonic(), False

    def _drop(self) -> Grip | None:
        grip, self.grip = self.grip, None
        if grip:
            self.hovered = grip.drag.handle.name
            self._light("")
        return grip

    def _abandon(self) -> None:
        grip = self._drop()
        if grip and self._acted and not grip.on_ghost:
            grip.abandon()


def _joint_handle(joint: str) -> str:
    return f"{spoken(joint)}: move this joint alone"

"""The end effector's camera beside the view, with the target, the measures of the approach and the ready sign."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QEvent, QObject

from met_gui.console.view3d.arm_view import InsetView
from met_gui.console.widgets.parts import switch
from met_gui.console.workspaces.fly.approach import NOT_READY, Approach, Situation
from met_gui.console.workspaces.fly.controller import CartesianController
from met_gui.dynamics.mechanism import Mechanism
from met_gui.model.geometry import Array, rotation_onto
from met_gui.scene import props, strokes
from met_gui.scene.camera import Camera
from met_gui.scene.mesh import transformed
from met_gui.scene.picture import TOP_LEFT, Label, Picture, Placed, PosedArm

_ANGLE_OF_VIEW = math.radians(60)
_SHARE = 0.58  # of the view's width
_SETBACK = 0.05  # of the arm's size. From behind the frame that is flown, the target stays in sight until they meet
_TARGET = 0.012  # of the arm's size: the radius of its ring
_EDGE = 0.86  # of the way out, where an arrow points to a target that is out of sight


def _nearest_axis(direction: Array) -> Array:
    axis = int(np.abs(direction).argmax())
    return np.asarray(np.eye(3)[axis] * (np.sign(direction[axis]) or 1.0))


@lru_cache(maxsize=1)
def away_from_wrist(mechanism: Mechanism) -> Array:
    home = mechanism.manipulator.home
    jacobian = mechanism.jacobian(home)
    levers = np.cross(jacobian[:3].T, jacobian[3:].T) @ mechanism.pose(home)[:3, :3]  # from each joint's axis
    return _nearest_axis(next((lever for lever in levers[::-1] if np.linalg.norm(lever) > 1e-6), np.eye(3)[2]))


def line_of_sight(arm: PosedArm, approach: Approach | None) -> Array:
    """Return the flown frame's leading axis: the tool's away from the wrist, or a berth's out of its payload."""
    if approach and approach.port and (outward := approach.berth[:3, 3] - approach.com).any():
        return _nearest_axis(outward @ approach.berth[:3, :3])
    return away_from_wrist(arm.scene.mechanism)


def _looking_along(direction: Array, up: Array) -> Array:
    """Return a camera's turn in a frame, as upright as quarter turns allow. Both directions are in that frame."""
    x, y, z = rotation_onto(tuple(direction.tolist()))[:3, :3].T
    down = min((y, -y, x, -x), key=lambda each: round(float(each @ up), 6))
    mounting = np.eye(4)
    mounting[:3, :3] = np.column_stack([np.cross(down, z), down, z])
    return mounting


class ToolCamera(QObject):
    """Looks along the tool, or while a payload is carried to a port, along the payload's berth."""

    def __init__(self, cartesian: CartesianController, situation: Callable[[], Situation]) -> None:
        super().__init__(cartesian)
        self._cartesian, self._situation = cartesian, situation
        self.inset: InsetView | None = None
        self._mounting = np.eye(4)
        self._words: object = None
        tip = "Show what a camera on the tool sees, with the target and the measures of the approach"
        self.action = switch(self, "&Tool camera", tip, lambda _: self._show(), "C", short="Camera")
        cartesian.changed.connect(self._show)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def _show(self) -> None:
        view, wanted = self._cartesian.view, self._cartesian.active and self.action.isChecked()
        self.action.setEnabled(self._cartesian.active and view.has_gl)
        if wanted and not self.inset:
            self.inset = InsetView(view, self._aim, "View from the tool")
            self.inset.setParent(view)
            self.inset.layers.append(self._draw)
            view.installEventFilter(self)
        if self.inset and self.inset.isHidden() == wanted:
            self.inset.setVisible(wanted)
            self._place()
        if self.inset and wanted and self._words != (words := self._readings()):
            self._words = words
            self.inset.redraw()

    def _place(self) -> None:
        if self.inset:
            view = self._cartesian.view
            width = max(round(_SHARE * view.width()), self.inset.minimumWidth())
            self.inset.setGeometry(view.width() - width, 0, width, view.height())
            view.set_aside(0 if self.inset.isHidden() else width)

    def _readings(self) -> list[str]:
        now = self._situation()
        figures = now.approach.figures(self._cartesian.display) if now.approach else {}
        lines = (f"{name} {value}" + f" {NOT_READY}" * (not within) for name, (value, _, within) in figures.items())
        return [now.sign[0], *lines]

    def _aim(self, camera: Camera, arm: PosedArm) -> None:
        approach, model, size = self._situation().approach, arm.scene.manipulator, arm.scene.size
        direction = line_of_sight(arm, approach)
        upright = approach.poses(arm)[1] if approach and approach.port else arm.scene.mechanism.pose(model.home)
        self._mounting = _looking_along(direction, np.array(model.up) @ upright[:3, :3])
        pose = (approach.poses(arm)[0] if approach else arm.tool_pose) @ self._mounting
        pose[:3, 3] -= _SETBACK * size * pose[:3, 2]
        camera.mount(pose, _ANGLE_OF_VIEW, 4 * _SETBACK * size)

    def _draw(self, picture: Picture) -> None:
        now, camera, arm, ink = self._situation(), picture.camera, picture.arm, picture.palette.marker
        if not arm:
            return
        self._clear_the_lens(picture, arm, now.approach)
        radius = _TARGET * arm.scene.size
        flown = camera.eye - _SETBACK * arm.scene.size * camera.axes[2]
        arms = radius * np.vstack([camera.axes[:2], -camera.axes[:2]])
        marks = [strokes.lines(flown + 0.15 * arms, flown + 1.5 * arms, ink, 1.2)]
        marks.append(props.ring(flown, camera.axes[2], radius, ink, 1.2))
        marks.append(strokes.lines(flown + 1.5 * arms[1], flown + 1.25 * arms[1] + 0.15 * arms[::2], ink, 1.2))
        if now.approach:
            marks += self._target(picture, now.approach.poses(arm)[1] @ self._mounting, radius)
        picture.marks.append(strokes.outlined(strokes.joined(marks), picture.palette.background))
        sign, *figures = self._readings()
        title = f"Berthing camera: {now.approach.title}" if now.approach and now.approach.port else "Tool camera"
        picture.text_scale = 1.2
        picture.labels.append(Label(title, TOP_LEFT))
        if now.has_payloads:
            picture.labels.append(Label(sign, TOP_LEFT, picture.palette.trail if now.sign[1] == "accent" else None))
        picture.labels += [Label(line, picture.bottom_left) for line in reversed(figures)]

    def _clear_the_lens(self, picture: Picture, arm: PosedArm, approach: Approach | None) -> None:
        """Leave out what the camera is inside: the links round it, and a payload that it looks out of."""
        scene, eye = arm.scene, picture.camera.eye
        tool_joint = scene.link_joints[scene.link_indices[scene.manipulator.frame(scene.manipulator.tool).link]]
        carried = approach.frame if approach and approach.port else None

        def blocks(placed: Placed) -> bool:
            body = placed.body
            if placed.payload or body.scenery or body.link < 0:
                return placed.payload == carried
            local, room = (eye - placed.pose[:3, 3]) @ placed.pose[:3, :3], 0.5 * _SETBACK * scene.size
            is_inside = (body.outline.min(axis=0) - room < local).all() and (
                local < body.outline.max(axis=0) + room
            ).all()
            return bool(is_inside or scene.link_joints[body.link] == tool_joint)

        picture.solids[:] = [placed for placed in picture.solids if not blocks(placed)]

    def _target(self, picture: Picture, pose: Array, radius: float) -> list[strokes.Strokes]:
        """A ring with a notch and a post. Once the frames meet it lies on the sights, and the post is a dot."""
        camera, ink, place = picture.camera, picture.palette.ghost, pose[:3, 3]
        local = (place - camera.eye) @ camera.axes.T
        if local[2] < 0.0 and camera.share_of_view(place) < 1.0:
            notch = transformed(pose, radius * np.array([(-0.15, -1.25, 0), (0, -1.5, 0), (0.15, -1.25, 0)]))
            post = transformed(pose, radius * np.array([(0, 0, 0), (0, 0, -1.0)]))
            ring = props.ring(place, pose[:3, 2], radius, ink, 2.5)
            return [ring, props.path(notch, ink, 2.5), props.path(post, ink, 2.5), props.cloud(post, ink, camera, 1.0)]
        way = local[:2] if local[:2].any() else np.array([1.0, 0.0])
        way = way / np.abs(way / camera.half_view).max() * camera.distance @ camera.axes[:2]
        return [props.arrow(camera.target + 0.8 * _EDGE * way, camera.target + _EDGE * way, ink, camera, 3.0)]

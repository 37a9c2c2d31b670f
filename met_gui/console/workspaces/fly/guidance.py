"""What the 3D view shows to guide a flight: the target, and a planar arm's two solutions."""

import math
from functools import partial

import numpy as np
from PySide6.QtCore import QObject

from met_gui.console import theme
from met_gui.console.contact.clearance import surroundings_on_show
from met_gui.console.contact.held_back import draw_collision
from met_gui.console.jobs import JobSlot
from met_gui.console.state.look_ahead import hit_on_line
from met_gui.console.widgets.parts import action, switch
from met_gui.console.workspaces.fly.controller import CartesianController
from met_gui.console.workspaces.fly.handles import Handles
from met_gui.console.workspaces.fly.paths import Preview
from met_gui.features.contact.foresight import Collision
from met_gui.model.geometry import Array
from met_gui.motion.ik.solver import Branch, is_planar, planar_branches
from met_gui.scene import props, strokes
from met_gui.scene.picture import TOP_LEFT, Label, Picture

_APART = 3.0  # [pixels] from the arm, at which a ghost is worth drawing


def shortfall(target: Array, nearest: Array, with_attitude: bool) -> str:
    distance = float(np.linalg.norm(target[:3, 3] - nearest[:3, 3]))
    angle = math.degrees(math.acos(np.clip((np.sum(target[:3, :3] * nearest[:3, :3]) - 1) / 2, -1.0, 1.0)))
    length = f"{distance:.2f} m" if distance >= 1 else f"{1e3 * distance:.{int(distance < 0.01)}f} mm"
    return f"{length} and {angle:.0f}°" if with_attitude and angle >= 0.5 else length


class TargetLayer:
    def __init__(self, cartesian: CartesianController, preview: Preview, handles: Handles) -> None:
        self._cartesian, self._preview, self._handles = cartesian, preview, handles
        self._told: object = None
        self._slot = JobSlot(cartesian.controls.jobs)
        self._checked = b""
        self.hit: Collision | None = None  # on the joints' straight way to the target
        cartesian.display.run_changed.connect(self._forget)
        cartesian.changed.connect(self._refresh)

    def __call__(self, picture: Picture) -> None:
        cartesian = self._cartesian
        if not (cartesian.is_main(picture) and cartesian.can_fly):
            return
        flight, proposal, target = cartesian.flight, self._preview.proposal, self._handles.target
        if flight.text and flight.reason != "out of reach":
            warning = f"{theme.MARKS['warning']} {flight.text}"
            picture.labels.append(Label(warning, TOP_LEFT, picture.palette.constraint))
        q = proposal.q if proposal else flight.solution
        if q is None or target is None:
            return
        reached, arm = proposal.reached if proposal else flight.reason != "out of reach", cartesian.arm
        ghost = arm.ghost_at(q, picture.palette.ghost if reached else picture.palette.alarm)
        nearest = cartesian.tool_at(q)
        joints_apart = np.abs(q - cartesian.display.instant.positions).max() * arm.scene.size
        if joints_apart > _APART * picture.camera.pixel_size:
            picture.ghosts[:] = ghost  # in the place of the commanded pose, which is just ahead of the arm
        if self.hit:
            draw_collision(picture, cartesian.display, self.hit)
            picture.ghosts += ghost
        if proposal and proposal.steps is not None:
            picture.marks.append(props.path(proposal.steps, picture.palette.marker, 1.5))
            picture.marks.append(props.cloud(proposal.steps, picture.palette.marker, picture.camera, 5.0))
            picture.labels.append(Label(proposal.remark, TOP_LEFT))
        if not reached:
            dashes = np.linspace(nearest[:3, 3], target[:3, 3], 24)
            picture.marks.append(strokes.lines(dashes[::2], dashes[1::2], picture.palette.alarm, 2.0))
            verdict = "Not reached" if proposal and proposal.remark else "Out of reach"
            by = shortfall(target, nearest, cartesian.mobility.holds_attitude)
            picture.labels.append(Label(f"{theme.MARKS['alarm']} {verdict} by {by}", TOP_LEFT, picture.palette.alarm))

    def _refresh(self) -> None:
        flight = self._cartesian.flight
        if (told := (flight.mode, flight.text, flight.locked)) != self._told:
            self._told = told
            self._cartesian.view.redraw()
        self._look_ahead()

    def _look_ahead(self) -> None:
        """Find what is in the way of a dragged target or of the ghost. A ghost's path is checked when it is run."""
        cartesian, proposal = self._cartesian, self._preview.proposal
        goal = cartesian.flight.solution if proposal is None else None if proposal.line else proposal.q
        if goal is None or not (cartesian.can_fly and cartesian.display.model.contact.solid):
            self._forget()
        elif not self._slot.busy and self._checked != (checked := goal.round(4).tobytes()):
            self._checked, start = checked, cartesian.display.instant.positions
            work = partial(hit_on_line, cartesian.mechanism, surroundings_on_show(cartesian.display), start, goal)
            self._slot.start(lambda _: work(), self._take)

    def _forget(self) -> None:
        self._slot.cancel()
        self._checked = b""
        self._take(None)

    def _take(self, hit: Collision | None) -> None:
        if hit or self.hit:
            self.hit = hit
            self._cartesian.view.redraw()


def _caption(branch: Branch) -> str:
    flaw = ", out of reach" if not branch.reached else "" if branch.within_limits else ", beyond a joint's travel"
    return branch.name.capitalize() + flaw


class Branches(QObject):
    def __init__(self, cartesian: CartesianController, preview: Preview, handles: Handles) -> None:
        super().__init__(cartesian)
        self._cartesian, self._preview, self._handles = cartesian, preview, handles
        self._planar: bool | None = None
        tip = "Show both closed-form solutions for the tool's pose. Only a planar arm of three joints has them"
        self.action = switch(self, "Both &branches", tip, lambda _: cartesian.view.redraw())
        tip = "Move the joints to the other solution. The tool leaves its place on the way"
        self.change = action(self, "Change branch", tip, self._change)
        cartesian.display.run_changed.connect(partial(setattr, self, "_planar", None))
        cartesian.changed.connect(self._refresh)

    @property
    def exist(self) -> bool:
        if self._planar is None:
            self._planar = is_planar(self._cartesian.mechanism)
        return self._planar

    def solve(self) -> tuple[Branch, Branch]:
        cartesian, target = self._cartesian, self._handles.target if self._cartesian.can_fly else None
        if target is None:
            return planar_branches(cartesian.mechanism, cartesian.mechanism.pose(cartesian.commanded))
        return planar_branches(cartesian.mechanism, np.linalg.inv(cartesian.base) @ target)

    def draw(self, picture: Picture) -> None:
        cartesian, palette = self._cartesian, picture.palette
        if self.action.isChecked() and cartesian.is_main(picture) and self.exist:
            elbow = cartesian.display.model.moving_joints[1].name
            for branch, colour in zip(self.solve(), (palette.selection, palette.trail), strict=True):
                picture.ghosts += cartesian.arm.ghost_at(branch.q, colour, 1.0 if branch.within_limits else 0.5)
                place = cartesian.arm.scene.joint_axis(elbow, cartesian.poses_at(branch.q))[0]
                picture.labels.append(Label(_caption(branch), place, colour))

    def _change(self) -> None:
        proposal = self._preview.proposal
        elbow = (proposal.q if proposal else self._cartesian.display.instant.targets)[1]
        other = max(self.solve(), key=lambda branch: abs(branch.q[1] - elbow))
        if other.within_limits:
            self._preview.move_joints(other.q)
        else:
            self._cartesian.controls.refuse(f"With the {other.name}, a joint would be beyond its travel; move the tool")

    def _refresh(self) -> None:
        self.action.setEnabled(self._cartesian.active and self.exist)
        self.change.setEnabled(self._cartesian.can_fly and self.exist)

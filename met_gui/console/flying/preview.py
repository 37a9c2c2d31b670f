"""Trying a pose on the ghost, and then going there."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QObject

from met_gui.console.flying.cockpit import Cockpit
from met_gui.console.widgets.parts import action, switch
from met_gui.console.wording import counted
from met_gui.model.geometry import Array
from met_gui.simulation.commands import Command, Move
from met_gui.simulation.stages.flying.commands import Follow

_MOST_DRAWN = 60  # of a method's steps


@dataclass(frozen=True, eq=False)
class Proposal:
    q: Array
    target: Array  # in the world
    reached: bool = True
    remark: str = ""
    steps: Array | None = None  # where the tool was at the steps of a teaching method


class Preview(QObject):
    def __init__(self, cockpit: Cockpit) -> None:
        super().__init__(cockpit)
        self._cockpit = cockpit
        self.proposal: Proposal | None = None
        self._last_reached: Array | None = None
        tip = "Drags move the ghost, and the arm waits for Go"
        self.action = switch(self, "Pre&view", tip, lambda _: self._show(None), "P")
        self.go = action(self, "&Go", "Take the arm to the ghost", self._go, "G")
        cockpit.shown.subject_changed.connect(lambda: self._show(None))
        cockpit.changed.connect(self._refresh)

    @property
    def on(self) -> bool:
        return self.action.isChecked()

    @property
    def posture(self) -> Array:
        return self.proposal.q if self.proposal else self._cockpit.commanded

    def set_posture(self, q: Array) -> None:
        model = self._cockpit.shown.model
        q = np.array(model.positions({joint.name: at for joint, at in zip(model.moving_joints, q, strict=True)}))
        self._show(Proposal(q, self._cockpit.tool_at(q)))

    def aim(self, pose: Array) -> None:
        cockpit, flight = self._cockpit, self._cockpit.flight
        target = cockpit.as_target(np.linalg.inv(cockpit.base) @ pose)
        held = [
            joint.name for joint in cockpit.shown.model.moving_joints if joint.passive or joint.name in flight.locked
        ]
        steps, remark = None, ""
        if flight.method == "automatic":
            # The nearest miss is singular, and has forgotten which way the elbow was.
            seed = cockpit.commanded if self._last_reached is None else self._last_reached
            found = cockpit.solver.solve(target, seed, locked=held, goal=flight.goal, near=True)
            if not found.reached:
                other = cockpit.solver.solve(target, self.posture, locked=held, goal=flight.goal)
                found = other if other.reached or other.position_error < 0.9 * found.position_error else found
        else:
            found, path = cockpit.solver.iterations(target, flight.method, cockpit.commanded, locked=held)
            steps = np.array([cockpit.tool_at(q)[:3, 3] for q in path[:_MOST_DRAWN]])
            remark = f"{flight.method.capitalize()}: {counted(len(path) - 1, 'step')}"
        self._show(Proposal(found.q, pose, found.reached, remark, steps))

    def swing(self, step: Array) -> None:
        """Move the joints through the null space, and bring the tool back to where it was."""
        cockpit, q = self._cockpit, self.posture
        target, locked = cockpit.mechanism.pose(q), cockpit.flight.locked
        found = cockpit.solver.solve(target, q + step, locked=locked, near=True)
        if found.reached:
            self.set_posture(found.q)

    def go_to(self, q: Array) -> None:
        cockpit, joints = self._cockpit, self._cockpit.shown.model.moving_joints
        targets = {j.name: j.clamp(float(at)) for j, at in zip(joints, q, strict=True) if not (j.mimic or j.passive)}
        # A floating base recoils, so the ghost's joint positions would miss.
        floats = cockpit.shown.in_force.space.base.kind == "floating" and self.proposal and q is self.proposal.q
        command = Follow.at(cockpit.as_target(cockpit.tool_at(q))) if floats else Move(targets)
        cockpit.controls.ask_first("Move the arm to the ghost", lambda: self._set_off(command))

    def _set_off(self, command: Command) -> None:
        if self._cockpit.send(command):
            self._show(None)

    def _go(self) -> None:
        if self.proposal:
            self.go_to(self.proposal.q)

    def _show(self, proposal: Proposal | None) -> None:
        if proposal is None or proposal.reached:
            self._last_reached = proposal.q if proposal else None
        if proposal is not self.proposal:
            self.proposal = proposal
            self._cockpit.view.redraw()
            self._refresh()

    def _refresh(self) -> None:
        self.action.setEnabled(self._cockpit.can_fly)
        self.go.setEnabled(self._cockpit.can_fly and self.proposal is not None)

"""Previewing a pose on the ghost before going there, and teaching, saving and playing waypoints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from met_gui.console.formatting import counted
from met_gui.console.runs.recording import file_stem
from met_gui.console.widgets.dialogs import file_kind
from met_gui.console.widgets.parts import action, switch
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.common import enable, reporting
from met_gui.console.workspaces.fly.controller import CartesianController, elbow_motion
from met_gui.engine.commands import Command, Move
from met_gui.errors import MetError
from met_gui.features.cartesian.commands import Fly, Follow, Jog, Swing, Travel, Waypoint
from met_gui.features.cartesian.state import MOST_WAYPOINTS
from met_gui.features.structure.readback import structure_of
from met_gui.files.places import checked_path, is_file
from met_gui.model.geometry import Array, Placement
from met_gui.scenario.reader import read_waypoints
from met_gui.scenario.writer import save_waypoints
from met_gui.scene import props
from met_gui.scene.picture import Label, Picture

_MOST_DRAWN = 60  # of a method's steps


@dataclass(frozen=True, eq=False)
class Proposal:
    q: Array
    target: Array  # in the world
    reached: bool = True
    remark: str = ""
    steps: Array | None = None  # where the tool was at the steps of a teaching method
    line: tuple[Waypoint, ...] = ()  # that Go takes to get there; without one the joints go straight


class Preview(QObject):
    def __init__(self, cartesian: CartesianController) -> None:
        super().__init__(cartesian)
        self._cartesian = cartesian
        self.proposal: Proposal | None = None
        self._last_reached: Array | None = None
        tip = "Every control here moves only the ghost, and the arm waits for Go"
        self.action = switch(self, "Pre&view", tip, self._switch, "P")
        self.go = action(self, "&Go", "Take the arm to the ghost", self._go, "G")
        cartesian.display.run_changed.connect(lambda: self._show(None))
        cartesian.changed.connect(self._refresh)

    @property
    def on(self) -> bool:
        return self.action.isChecked()

    @property
    def posture(self) -> Array:
        return self.proposal.q if self.proposal else self._cartesian.commanded

    def set_posture(self, q: Array) -> None:
        model = self._cartesian.display.model
        q = np.array(model.positions({joint.name: at for joint, at in zip(model.moving_joints, q, strict=True)}))
        self._show(Proposal(q, self._cartesian.tool_at(q)))

    def aim(self, pose: Array, line: Sequence[Waypoint] = ()) -> None:
        cartesian, flight = self._cartesian, self._cartesian.flight
        target = cartesian.as_target(np.linalg.inv(cartesian.base) @ pose)
        model = cartesian.display.model
        has_loops = any(constraint.active for constraint in model.constraints)  # which move the passive joints
        held = [j.name for j in model.moving_joints if (j.passive and not has_loops) or j.name in flight.locked]
        steps, remark = None, ""
        if has_loops:
            try:
                found = cartesian.solver.solve(target, self.posture, locked=held, near=True)
            except MetError as refusal:
                cartesian.controls.refuse(str(refusal))
                return
        elif flight.method == "automatic":
            # The nearest miss is singular, and has forgotten which way the elbow was.
            seed = cartesian.commanded if self._last_reached is None else self._last_reached
            found = cartesian.solver.solve(target, seed, locked=held, goal=flight.goal, near=True)
            if not found.reached:
                other = cartesian.solver.solve(target, self.posture, locked=held, goal=flight.goal)
                found = other if other.reached or other.position_error < 0.9 * found.position_error else found
        else:
            found, path = cartesian.solver.iterations(target, flight.method, cartesian.commanded, locked=held)
            steps = np.array([cartesian.tool_at(q)[:3, 3] for q in path[:_MOST_DRAWN]])
            remark = f"{flight.method.capitalize()}: {counted(len(path) - 1, 'step')}"
        self._show(Proposal(found.q, pose, found.reached, remark, steps, tuple(line)))

    def swing(self, step: Array) -> None:
        """Move the joints through the null space, and bring the tool back to where it was."""
        cartesian, q = self._cartesian, self.posture
        target, locked = cartesian.mechanism.pose(q), cartesian.flight.locked
        found = cartesian.solver.solve(target, q + step, locked=locked, near=True)
        if found.reached:
            self.set_posture(found.q)

    def nudge(self, rate: Fly | Jog | Swing, seconds: float) -> None:
        """Move the ghost as a hand controller's rate would move the arm in that time."""
        cartesian, q = self._cartesian, self.posture.copy()
        if cartesian.controls.refuse_until_compiled("the preview", "inverse kinematics"):
            cartesian.let_go.emit()
        elif isinstance(rate, Jog):
            joint, index = cartesian.display.model.joint(rate.joint), cartesian.display.model.joint_index(rate.joint)
            q[index] = joint.clamp(q[index] + seconds * rate.rate)
            self.set_posture(q)
        elif isinstance(rate, Swing):
            if motion := elbow_motion(cartesian, q):
                self.swing(seconds * rate.rate * motion[1])
        else:
            from scipy.spatial.transform import Rotation

            pose = cartesian.tool_at(q)
            axes = {"world": np.eye(3), "base": cartesian.base[:3, :3]}.get(rate.frame, pose[:3, :3])
            turn = Rotation.from_rotvec(seconds * axes @ rate.angular).as_matrix()
            pose[:3, 3], pose[:3, :3] = pose[:3, 3] + seconds * axes @ rate.linear, turn @ pose[:3, :3]
            self.aim(pose)

    def travel(self, what: str, line: Sequence[Waypoint]) -> None:
        """Take the tool along straight lines, or with the preview on, show where they end."""
        cartesian = self._cartesian
        cartesian.let_go.emit()
        if not self.on:
            cartesian.controls.move_if_clear(what, [travel := Travel(tuple(line))], partial(cartesian.send, travel))
        elif not cartesian.controls.refuse_until_compiled("the preview", "inverse kinematics"):
            self._show(None)
            pose = cartesian.tool_at(cartesian.commanded)
            for stop in line:  # each in turn, so that the ghost ends on the branch that the arm will
                pose = pose.copy() if stop.rpy is None else Placement(rpy=stop.rpy).matrix()
                pose[:3, 3] = stop.position
                self.aim(pose, line)

    def move_joints(self, q: Array) -> None:
        """Take the joints straight to a posture, or with the preview on, show it."""
        (self.set_posture if self.on else self._go_to)(q)

    def _go_to(self, q: Array) -> None:
        cartesian, joints = self._cartesian, self._cartesian.display.model.moving_joints
        targets = {j.name: j.clamp(float(at)) for j, at in zip(joints, q, strict=True) if not (j.mimic or j.passive)}
        # A floating base recoils, so the ghost's joint positions would miss.
        is_ghost = self.proposal and q is self.proposal.q
        floats = is_ghost and structure_of(cartesian.display.readback).base.kind == "floating"
        command = Follow.at(cartesian.as_target(cartesian.tool_at(q))) if floats else Move(targets)
        cartesian.controls.move_if_clear("Move the arm to the ghost", [command], partial(self._set_off, command))

    def _set_off(self, command: Command) -> None:
        if self._cartesian.send(command):
            self._show(None)

    def _go(self) -> None:
        if self.proposal and (line := self.proposal.line):
            travel = Travel(line)
            self._cartesian.controls.move_if_clear(
                "Move the arm along its path", [travel], partial(self._set_off, travel)
            )
        elif self.proposal:
            self._go_to(self.proposal.q)

    def _switch(self, on: bool) -> None:
        self._cartesian.let_go.emit()  # or a stick that is held would pass from the ghost to the arm
        self._show(None)

    def _show(self, proposal: Proposal | None) -> None:
        if proposal is None or proposal.reached:
            self._last_reached = proposal.q if proposal else None
        if proposal is not self.proposal:
            self.proposal = proposal
            self._cartesian.view.redraw()
            self._refresh()

    def _refresh(self) -> None:
        self.action.setEnabled(self._cartesian.can_fly)
        self.go.setEnabled(self._cartesian.can_fly and self.proposal is not None)


class WaypointList(QObject):
    """The taught waypoints and their actions. Each arm keeps its own until the window closes."""

    changed = Signal()

    def __init__(self, cartesian: CartesianController, preview: Preview) -> None:
        super().__init__(cartesian)
        self._cartesian, self._preview, self._context = cartesian, preview, cartesian.context
        self._versions: dict[str, list[tuple[Waypoint, ...]]] = {}  # by arm, the latest last
        self.chosen = -1
        tip = "Add the tool's commanded pose, or the ghost's, after the chosen waypoint, at the present speed"
        self.teach = action(self, "&Teach", tip, self._teach, "T")
        self.play = action(self, "P&lay", "Go through the waypoints in straight lines", self._play)
        self.visit = action(self, "G&o to", "Go straight to the chosen waypoint", self._visit)
        self.earlier = action(self, "&Earlier", "Move the chosen waypoint up the list", partial(self._shift, -1))
        self.later = action(self, "L&ater", "Move the chosen waypoint down the list", partial(self._shift, 1))
        self.remove = action(self, "&Remove", "Remove the chosen waypoint", self._remove)
        self.undo = action(self, "&Undo", "Take back the last change to the waypoints", self._undo)
        tip = "Save the waypoints as a scenario that plays them"
        self.save = action(self, "&Save…", tip, self._ask_to_save, short="Save…")
        tip = "Replace the waypoints with those of a scenario"
        self.load = action(self, "Loa&d…", tip, self._ask_to_load, short="Load…")
        cartesian.display.run_changed.connect(partial(self._announce, -1))
        cartesian.changed.connect(self._refresh)

    @property
    def waypoints(self) -> tuple[Waypoint, ...]:
        return self._history[-1]

    @property
    def _history(self) -> list[tuple[Waypoint, ...]]:
        return self._versions.setdefault(self._cartesian.display.model.name, [()])

    def waypoint_at(self, pose: Array) -> Waypoint:
        speeds = self._cartesian.speeds
        return Waypoint.at(self._cartesian.as_target(pose), speed=speeds.linear, turn_rate=speeds.angular)

    def choose(self, index: int) -> None:
        self.chosen = index
        self._refresh()
        self._cartesian.view.redraw()

    def change(self, setting: str, value: float) -> None:
        """Give the chosen waypoint another speed or pause."""
        changes: dict[str, Any] = {setting: value}
        waypoints = list(self.waypoints)
        waypoints[self.chosen] = replace(waypoints[self.chosen], **changes)
        with reporting(self._context.report):
            waypoints[self.chosen].pace(self._cartesian.speeds)
            self._context.banner.drop_refusal()
            self._set(waypoints, self.chosen)

    def draw(self, picture: Picture) -> None:
        if self._cartesian.is_main(picture) and self.waypoints:
            points, palette = np.array([each.position for each in self.waypoints]), picture.palette
            picture.lines.append(props.path(points, palette.selection, 1.5))
            picture.marks.append(props.cloud(points, palette.selection, picture.camera, 6.0))
            picture.labels += [
                Label(f"[{k + 1}]" if k == self.chosen else f"{k + 1}", point) for k, point in enumerate(points)
            ]

    def _teach(self) -> None:
        taught, place = self.waypoint_at(self._cartesian.tool_at(self._preview.posture)), self.chosen + 1
        place = place or len(self.waypoints)
        if self._set([*self.waypoints[:place], taught, *self.waypoints[place:]], place):
            self._context.say(f"Waypoint {place + 1} is taught")

    def _play(self) -> None:
        self._preview.travel(f"Play {counted(len(self.waypoints), 'waypoint')}", self.waypoints)

    def _visit(self) -> None:
        self._preview.travel(f"Go to waypoint {self.chosen + 1}", [self.waypoints[self.chosen]])

    def _shift(self, offset: int) -> None:
        waypoints = list(self.waypoints)
        waypoints.insert(self.chosen + offset, waypoints.pop(self.chosen))
        self._set(waypoints, self.chosen + offset)

    def _remove(self) -> None:
        self._set([each for k, each in enumerate(self.waypoints) if k != self.chosen], self.chosen)

    def _undo(self) -> None:
        self._history.pop()
        self._announce(self.chosen)

    def _set(self, waypoints: Sequence[Waypoint], chosen: int = -1) -> bool:
        if len(waypoints) > MOST_WAYPOINTS:
            count = len(waypoints)
            self._context.report(f"A sequence takes up to {MOST_WAYPOINTS} waypoints, not {count}; remove some")
            return False
        self._history.append(tuple(waypoints))
        self._announce(chosen)
        return True

    def _announce(self, chosen: int) -> None:
        self.choose(min(chosen, len(self.waypoints) - 1))
        self.changed.emit()

    def _ask_to_save(self) -> None:
        cartesian, context, source = self._cartesian, self._context, self._context.runs.arm.source
        if source is None:
            context.report("This arm came from a recording, so a scenario could not name it; open its model file")
            return
        model, waypoints, settings = cartesian.display.model, self.waypoints, [cartesian.steering]
        start = [joint.clamp(at) for joint, at in zip(model.moving_joints, cartesian.commanded, strict=True)]

        def save(path: Path) -> None:
            write = partial(save_waypoints, model, source, start, waypoints)
            overwrite = is_file(path)  # the dialog has just asked

            def work(progress: Progress) -> None:
                in_worker(progress, write, checked_path(path, ".toml"), settings, overwrite=overwrite)

            news = f"Saved {counted(len(waypoints), 'waypoint')} in {path}"
            context.jobs.start(work, lambda _: context.say(news), title=f"Saving {path.name}")

        offered = context.tools.names.nearest_folder() / f"{file_stem(model.name)}-waypoints.toml"
        context.files.dialogs.ask_to_save("Save the waypoints", "Scenarios", offered, save)

    def _ask_to_load(self) -> None:
        context = self._context

        def load(path: Path) -> None:
            context.jobs.start(lambda _: read_waypoints(path), self._set, title=f"Reading {path.name}")

        kinds = [file_kind("Scenarios", ".toml")]
        context.files.dialogs.ask_to_open("Load waypoints", kinds, context.tools.names.nearest_folder(), load)

    def _refresh(self) -> None:
        can_fly, active, count = self._cartesian.can_fly, self._cartesian.active, len(self.waypoints)
        self.teach.setEnabled(can_fly)
        enable(self.play, self.save, when=can_fly and count > 0)
        self.visit.setEnabled(can_fly and self.chosen >= 0)
        self.earlier.setEnabled(active and self.chosen > 0)
        self.later.setEnabled(active and 0 <= self.chosen < count - 1)
        self.remove.setEnabled(active and self.chosen >= 0)
        self.undo.setEnabled(active and len(self._history) > 1)
        self.load.setEnabled(active)

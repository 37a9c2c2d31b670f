"""The state that the Fly workspace shares: whether the tool may be flown, how it can move, and what it is doing."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QLabel, QSizePolicy

from met_gui.console import theme
from met_gui.console.widgets.parts import describe
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.commands import Command, Reset
from met_gui.engine.events import Event
from met_gui.features.cartesian.commands import DEAD_MAN_TIME, Fly, Halt, SetSteering
from met_gui.features.cartesian.readback import Flight, Speeds, hand_speeds, read_flight
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint
from met_gui.model.structure import GRAPPLES
from met_gui.motion.dexterity import swing_direction
from met_gui.motion.ik.solver import Solver
from met_gui.routing.route import THE_TOOL
from met_gui.scene.picture import Picture, PosedArm

_FLOOR = 1e-7
_WITHIN = 0.999


def _span(columns: Array) -> Array:
    """Return the projection onto what the columns span."""
    directions, sizes, _ = np.linalg.svd(np.hstack([columns, np.zeros((3, 3))]), full_matrices=False)
    return np.asarray(directions[:, sizes > _FLOOR] @ directions[:, sizes > _FLOOR].T)


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix, _FLOOR)) if matrix.size else 0


@dataclass(frozen=True, eq=False)
class Mobility:
    """The directions in which an arm can move and turn its tool, in the base's axes, away from singularities."""

    free: NDArray[np.bool_]  # the joints that steering may move
    shifts: Array  # projects onto the directions that the tool can go in
    turns: Array  # and onto the axes that it can turn about in one place
    holds_attitude: bool  # otherwise a target is only a point
    spare: bool

    @classmethod
    def of(cls, mechanism: Mechanism, locked: Container[str]) -> "Mobility":
        model = mechanism.manipulator
        free = np.array([not (each.passive or each.mimic or each.name in locked) for each in model.moving_joints], bool)
        postures = model.home + free * np.random.default_rng(0).uniform(-1.0, 1.0, (3, len(free)))
        jacobians = [mechanism.jacobian(q)[:, free] for q in postures]
        first, columns = jacobians[0], np.hstack(jacobians)
        holds = _rank(first) == _rank(first[:3]) + _rank(first[3:]) > 0
        spare = _rank(first) < first.any(axis=0).sum()
        return cls(free, _span(columns[:3]), _span(columns[3:] * holds), holds, bool(spare))

    def can_shift(self, axis: Array) -> bool:
        return bool(axis @ self.shifts @ axis > _WITHIN)

    def can_turn(self, axis: Array) -> bool:
        return bool(axis @ self.turns @ axis > _WITHIN)

    @property
    def plane(self) -> Array | None:
        """The normal of a flat arm's plane."""
        return np.linalg.eigh(self.shifts)[1][:, 0] if round(np.trace(self.shifts)) == 2 else None


WORKSPACE = "Fly"


class CartesianController(QObject):
    """The Fly workspace's way to the arm: it reads the flight, and sends commands while flying is allowed."""

    let_go = Signal()  # whatever a hand holds must be dropped, and its motion ended
    changed = Signal()  # with the readouts, but only in the workspace, and as it is entered or left

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self.context, self.display, self.controls, self.view = context, context.display, context.controls, context.view
        self.active = self.vernier = self._could_fly = False
        self._solver: Solver | None = None
        self._take_arm()
        context.workspaces.entered.connect(self._enter)
        context.runs.leaving.connect(self.let_go)
        context.display.run_changed.connect(self._take_arm)
        context.display.readouts_due.connect(self.refresh)
        context.display.events_arrived.connect(self._watch_events)
        context.window.installEventFilter(self)

    @property
    def mechanism(self) -> Mechanism:
        return self.display.run.mechanism

    @property
    def arm(self) -> PosedArm:
        assert self.view.arm is not None
        return self.view.arm

    @property
    def can_fly(self) -> bool:
        is_live = self.active and self.controls.can_move and not self.display.run.recorded
        return is_live and self.mechanism.size > 0 and not self.is_led

    @property
    def is_led(self) -> bool:
        return THE_TOOL in self.controls.engaged

    @property
    def flight(self) -> Flight:
        flight = read_flight(self.display.model, self.display.readback.parts)
        return replace(flight, text="") if self._has_left and flight.mode == "idle" else flight

    @property
    def steering(self) -> SetSteering:
        flight = self.flight
        return SetSteering(flight.goal, flight.locked, flight.method)

    @property
    def solver(self) -> Solver:
        self._solver = self._solver or Solver(self.mechanism)
        return self._solver

    @property
    def mobility(self) -> Mobility:
        if (locked := self.flight.locked) not in self._mobilities:
            self._mobilities[locked] = Mobility.of(self.mechanism, locked)
        return self._mobilities[locked]

    @property
    def load(self) -> float:
        """The mass [kg] of the payloads that the arm holds."""
        parts, first = self.display.readback.parts, self.display.readback.blueprint.first_payload_frame
        grapples = parts["space_constraints"][-len(GRAPPLES) :]
        return float(parts["space_payloads"]["mass"][np.unique(grapples["other"][grapples["active"]]) - first].sum())

    @property
    def speeds(self) -> Speeds:
        if (key := (self.vernier, self.load)) not in self._speeds:
            self._speeds[key] = hand_speeds(self.mechanism, *key)
        return self._speeds[key]

    @property
    def base(self) -> Array:
        """Its pose in the world, as it is drawn."""
        return self.arm.pose_of(self.display.model.root.name)

    @property
    def commanded(self) -> Array:
        """The joints' set points. A move that began from the true positions would add the servos' sag each time."""
        if self.display.run.recorded:
            return self.display.instant.positions
        joints = self.display.model.moving_joints
        set_points = self.display.readback.parts["plans"]["smooth_position"][: len(joints)]
        return np.where([joint.passive for joint in joints], self.display.instant.positions, set_points)

    @property
    def followed(self) -> Array | None:
        """The target that the tool is following."""
        if self.flight.mode != "follow":
            return None
        flight, pose = self.display.readback.parts["flying.flight"].copy()[0], self.arm.tool_pose.copy()
        pose[:3, 3] = flight["position"]
        if flight["turns"]:
            pose[:3, :3] = flight["rotation"].reshape(3, 3)
        return pose

    @property
    def hold_time(self) -> float:
        """For how much simulated time a rate is given, so that it outlasts a few frames at any speed."""
        pace = self.display.pace
        return DEAD_MAN_TIME * max(pace.measured or 1.0, 1.0) if pace.running and pace.asked > 1 else DEAD_MAN_TIME

    def tool_at(self, q: Array) -> Array:
        return np.asarray(self.base @ self.mechanism.pose(q))

    def poses_at(self, q: Array) -> Array:
        """Return the links' poses at other joint positions, unbent, on the base as it stands."""
        return self.arm.scene.link_poses(q, self.arm.others[:6])

    def as_target(self, pose: Array) -> Array:
        """Return the pose, or only its point for an arm that cannot choose its tool's attitude."""
        return pose if self.mobility.holds_attitude else pose[:3, 3]

    def is_main(self, picture: Picture) -> bool:
        """Whether a layer of this workspace belongs in a picture."""
        return self.active and picture.camera is self.view.camera

    def send(self, *commands: Command) -> bool:
        return self.can_fly and self.controls.send(*commands)

    def end(self, *commands: Command) -> None:
        """Brake what a hand began, even as the workspace is left."""
        if self.controls.can_move:
            self.controls.send(*commands, Halt())

    def centre_sticks(self) -> None:
        """End a hand controller's rate. A tool that tracks a fixture or yields to contact goes on doing that."""
        flight = self.flight
        if flight.mode == "rate" and (flight.tracked or any(flight.accommodation)) and self.controls.can_move:
            self.controls.send(Fly(duration=0.0))
        else:
            self.end()

    def halt(self) -> None:
        self.controls.look_ahead.drop()
        self.let_go.emit()
        on_profiles = self.flight.mode == "idle" and not np.allclose(self.commanded, self.display.instant.targets)
        self.end(*[Fly(duration=0.0)] * on_profiles)  # which takes the joints from their profiles

    def steer(self, **settings: Any) -> None:
        self.controls.send(replace(self.steering, **settings))

    def set_vernier(self, vernier: bool) -> None:
        self.vernier = vernier
        self.refresh()

    def refresh(self) -> None:
        if self.can_fly != self._could_fly:
            self._could_fly = self.can_fly
            self.let_go.emit()
            self.view.redraw()
        if self.active:
            self.changed.emit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowDeactivate:
            self.let_go.emit()
        return False

    def _enter(self, workspace: str) -> None:
        if self.active != (workspace == WORKSPACE):
            self.active = not self.active
            self.refresh()
            if self.active:
                self.view.setFocus()  # so that the keys fly, and do not type
            else:
                self.changed.emit()
            self.view.redraw()

    def _take_arm(self) -> None:
        self._solver = None
        self._has_left = False  # the pose in which the last flight stopped, so that its warning no longer holds
        self._mobilities: dict[tuple[str, ...], Mobility] = {}
        self._speeds: dict[tuple[bool, float], Speeds] = {}

    def _watch_events(self, events: list[Event]) -> None:
        """After a reset or a fault, such as a lost path, a key that is still held must not set off again."""
        for command in (event.command for event in events if event.command):
            if isinstance(command, Reset) or command.refused_while_stopped:
                self._has_left = isinstance(command, Reset) or bool(command.joints_sent_somewhere())
        if any(isinstance(event.command, Reset) or (event.kind == "fault" and not event.command) for event in events):
            self.let_go.emit()


_NUDGE = 1e-5  # [rad]


def elbow_motion(cartesian: CartesianController, q: Array) -> tuple[int, Array, Array, Array] | None:
    """Return a swing's leading joint and its rates, of unit length, and the elbow's place and velocity in the world."""
    mechanism, scene = cartesian.mechanism, cartesian.arm.scene
    if not (found := swing_direction(mechanism.jacobian(q), cartesian.mobility.free)):
        return None
    rates = found[1] / np.linalg.norm(found[1])
    elbow = elbow_of(cartesian).name
    now, soon = (scene.joint_axis(elbow, cartesian.poses_at(each))[0] for each in (q, q + _NUDGE * rates))
    return found[0], rates, now, (soon - now) / _NUDGE


def elbow_of(cartesian: CartesianController) -> Joint:
    """Return the joint that is named so, or else the middle one of those that carry the tool."""
    model = cartesian.display.model
    columns = cartesian.mechanism.jacobian(model.home).T
    joints = [joint for joint, column in zip(model.moving_joints, columns, strict=True) if column.any()]
    return next((joint for joint in joints if "elbow" in joint.name.casefold()), joints[len(joints) // 2])


_DOING = {
    "idle": "Ready. Drag a handle in the view, or use the hand controllers.",
    "rate": "Flying at the commanded rate.",
    "swing": "Swinging the elbow, with the tool still.",
    "jog": "Moving a single joint.",
    "follow": "Following the target.",
    "line": "Moving in a straight line.",
}


def flight_words(cartesian: CartesianController) -> str:
    controls, flight = cartesian.controls, cartesian.flight
    if cartesian.display.run.recorded:
        return "This is a recording, so nothing can be flown."
    if controls.stopped:
        return "The arm is stopped. Clear the stop to fly."
    if controls.scripted:
        return "A scenario has the arm. Take over to fly."
    if cartesian.is_led:
        return "A stylus is leading the tool. Disengage it to fly."
    if not cartesian.mechanism.size:
        return "This model has no moving joints."
    if flight.text:
        return f"{theme.MARKS['warning']} {flight.text}."
    if not cartesian.display.pace.running:
        return "The simulation is paused, so the arm moves only once it runs."
    if flight.tracked:
        return f"Tracking the fixture of {flight.tracked}."
    if flight.mode == "rate" and any(flight.accommodation):
        return "Flying, and yielding to contact."
    return _DOING[flight.mode]


class FlightLine(QLabel):
    """Says what the flight is doing. It is always two lines high, so that no control moves under the pointer."""

    def __init__(self, cartesian: CartesianController) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True, alignment=Qt.AlignmentFlag.AlignVCenter)
        self._cartesian = cartesian
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 2)
        describe(self, "Flight", "What the flight is doing, and why it has slowed")
        cartesian.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.setText(flight_words(self._cartesian))

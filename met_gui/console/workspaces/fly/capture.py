"""The actions of capture and berthing: tracking, grappling, latching, yielding to contact, and the guard."""

import math
from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from met_gui.collision.shapes import convex_shapes, outline
from met_gui.console.formatting import sentence
from met_gui.console.state.display import DisplayState
from met_gui.console.widgets.parts import action, switch
from met_gui.console.workspaces.fly.approach import Situation, read_situation
from met_gui.console.workspaces.fly.controller import CartesianController
from met_gui.console.workspaces.fly.paths import Preview, WaypointList
from met_gui.console.workspaces.fly.tool_camera import line_of_sight
from met_gui.engine.commands import Command
from met_gui.features.cartesian.commands import Accommodate, SetGuard, Track
from met_gui.features.structure.commands import Grapple, Latch, Release, SwitchConstraint
from met_gui.model.contact import Port
from met_gui.model.drive import Drive
from met_gui.model.geometry import ZERO, Array, Placement, inertia_tensor
from met_gui.scene.mesh import transformed
from met_gui.servo.laws.catalog import equivalent_pid

_STANDOFF = 0.05  # of the arm's size, at which Line up ends
_WIDE_BERTH = 0.3  # of the arm's size: how far aside a payload passes a port to get in front of it
_YIELD_TIME = 0.5  # [s] in which accommodation relieves a load. That is ten times its sensor's lag


def _give(drive: Drive) -> float:
    """Return a joint's compliance: that of its servo, and of a gearbox that lies beyond the encoder."""
    kp = equivalent_pid(drive.servo)[0]
    return (1.0 / kp if kp else 0.0) + (drive.servo.feedback == "motor") / drive.gearbox.stiffness


def suggested_damping(display: DisplayState) -> tuple[float, float]:
    """Return dampings [N·s/m, N·m·s/rad] with which the arm yields without bouncing, in its present pose.

    Against a hard stop, accommodation relieves the load with the time constant damping / stiffness, which must be long
    beside the servos' lag. So each is that time × the drives' stiffness in the stiffest direction, or for a heavy
    payload its inertia / that time.
    """
    model, mechanism, q = display.model, display.run.mechanism, display.instant.positions
    held = [each.payload for each in read_situation(display).held.values()]
    gives = [_give(display.readback.drive(joint.name)) if joint.has_motor else 0.0 for joint in model.moving_joints]
    jacobian, mass = mechanism.jacobian(q), sum(each.mass for each in held)
    if held:  # it turns about the payload's centre
        jacobian[:3] += np.cross(jacobian[3:].T, mechanism.pose(q)[:3, :3] @ held[0].com).T
    compliance = jacobian * gives @ jacobian.T
    moment = sum(float(np.linalg.eigvalsh(inertia_tensor(each.inertia))[-1]) for each in held)

    def damping(block: Array, inertia: float) -> float:
        yields = np.linalg.eigvalsh(block)
        least = min(yields[yields > 1e-3 * yields[-1]], default=math.inf)  # the arm cannot move in other directions
        return float(f"{max(_YIELD_TIME / least, inertia / _YIELD_TIME):.2g}")

    return damping(compliance[:3, :3], mass), damping(compliance[3:, 3:], moment)


def _protrusion(port: Port, outward: Array) -> float:
    """Return how far a port's guides stand out along a direction in its frame."""
    pieces = (piece for guide in port.guides for piece in convex_shapes(guide))
    return max((float((transformed(p.origin.matrix(), outline(p.shape)) @ outward).max()) for p in pieces), default=0.0)


class CaptureActions(QObject):
    def __init__(self, cartesian: CartesianController, preview: Preview, route: WaypointList) -> None:
        super().__init__(cartesian)
        self._cartesian, self._preview, self._route, self._controls = cartesian, preview, route, cartesian.controls
        self.now = Situation(None, None, {}, {}, False)
        self.failure = ""  # why the last Grapple or Latch was refused
        self.typed_damping: tuple[float, float] | None = None
        tip = "Move with the nearest free payload's fixture. The hand controllers then move the tool on that"
        self.track = switch(self, "Trac&k", tip, self._track)
        tip = "Go to a point just in front of the fixture or the port, in line with it"
        self.line_up = action(self, "Line &up", tip, self._line_up)
        tip = "Track the fixture, and take the tool onto it at vernier speed"
        self.close_in = action(self, "Close &in", tip, self._close_in)
        tip = "Snare the fixture and rigidise, and tell the controller of the payload. It must be within the envelope"
        self.grapple = action(self, "&Grapple", tip, self._grapple)
        self.release = action(self, "&Release", "Open the tool's grapple", self._release)
        self.latch = action(self, "&Latch", "Close the port's latches. It must be within their envelope", self._latch)
        self.unlatch = action(self, "U&nlatch", "Open the latches that hold the tool's payload", self._unlatch)
        tip = "Force-moment accommodation: while it is flown, the tool yields to contact as if through dampers"
        self.accommodate = switch(self, "&Accommodate contact", tip, self._accommodate, short="Accommodate")
        tip = "Slow hand flying near anything that should not be touched, and stop short of it"
        self.guard = switch(self, "Stop short of structur&e", tip, self._guard, short="Stop short")
        cartesian.display.run_changed.connect(self._take_run)
        cartesian.changed.connect(self._refresh)

    @property
    def entries(self) -> list[QAction | None]:
        flying, holding = (self.track, self.line_up, self.close_in), (self.grapple, self.release)
        return [*flying, None, *holding, self.latch, self.unlatch, None, self.accommodate]

    @property
    def damping(self) -> tuple[float, float]:
        """What is active, or else what Accommodate would send."""
        active = self._cartesian.flight.accommodation
        return active if any(active) else self.typed_damping or suggested_damping(self._cartesian.display)

    def set_damping(self, damping: tuple[float, float] | None) -> None:
        """``None`` goes back to the suggestion."""
        if min(damping or (0.0,)) < 0.0:
            self._controls.refuse("A damping cannot be below zero; type 0 to leave the tool stiff that way")
            return
        self.typed_damping = damping
        if self.accommodate.isChecked():
            self._cartesian.send(Accommodate(*damping or suggested_damping(self._cartesian.display)))
        self._cartesian.refresh()

    def _take_run(self) -> None:
        self.now, self.failure, self.typed_damping = Situation(None, None, {}, {}, False), "", None

    def _refresh(self) -> None:
        cartesian, flight = self._cartesian, self._cartesian.flight
        self.now = now = read_situation(cartesian.display)
        if now.closing or not now.approach or now.approach.ready:
            self.failure = ""
        live, flies = cartesian.active and self._controls.available, cartesian.can_fly
        at_fixture, at_port = (
            now.approach is not None and not now.approach.port,
            bool(now.approach and now.approach.port),
        )
        is_latched = any(frame in now.held for frame in now.latched.values())
        for each, checked in (
            (self.track, flight.tracked is not None),
            (self.accommodate, any(flight.accommodation)),
            (self.guard, flight.guarded),
        ):
            each.setChecked(checked)
        for each, enabled in (
            (self.track, flies and (at_fixture or flight.tracked is not None)),
            (self.line_up, flies and now.approach is not None and not is_latched),
            (self.close_in, flies and at_fixture),
            (self.grapple, live and at_fixture),
            (self.release, live and bool(now.held)),
            (self.latch, live and at_port and not is_latched),
            (self.unlatch, live and is_latched),
            (self.accommodate, flies),
            (self.guard, live),
        ):
            each.setEnabled(enabled)

    def _start(self, what: str, command: Command) -> None:
        self._cartesian.let_go.emit()
        self._controls.ask_first(what, partial(self._cartesian.send, command))
        self._cartesian.refresh()

    def _track(self, on: bool) -> None:
        if on and (approach := self.now.approach):
            self._start(f"Track {approach.frame}", Track(approach.frame))
        else:
            self._cartesian.halt()

    def _line_up(self) -> None:
        if not (approach := self.now.approach):
            return
        arm = self._cartesian.arm
        inward, standoff = line_of_sight(arm, approach), _STANDOFF * arm.scene.size
        if not approach.port:
            x, y, z = (-standoff * inward).tolist()
            self._start(f"Line up with {approach.frame}", Track(approach.frame, (x, y, z)))
            return
        flown, port = approach.poses(arm)
        X_BT, place = np.linalg.inv(flown) @ arm.tool_pose, (flown - port)[:3, 3] @ port[:3, :3]
        standoff += _protrusion(approach.port, -inward)
        stops, aside = [-standoff * inward], place - (place @ inward) * inward
        if (away := float(np.linalg.norm(aside))) > standoff and -place @ inward < standoff:
            # From beside or behind, the straight way would sweep the payload through the port.
            stops.insert(0, stops[0] + aside * min(_WIDE_BERTH * arm.scene.size / away, 1.0))
        line = [self._route.waypoint_at(port @ Placement(tuple(stop.tolist())).matrix() @ X_BT) for stop in stops]
        self._preview.travel(f"Line up with {approach.port.name}", line)

    def _close_in(self) -> None:
        if approach := self.now.approach:
            self._start(f"Close in on {approach.frame}", Track(approach.frame, ZERO))

    def _attempt(self, command: Command) -> None:
        reasons: list[str] = []
        self._controls.refused.connect(note := lambda reason: reasons.append(reason))
        self._controls.send(command)
        self._controls.refused.disconnect(note)
        self.failure = sentence(reasons[0]) if reasons else ""
        self._cartesian.refresh()

    def _grapple(self) -> None:
        if approach := self.now.approach:
            self._controls.ask_first(
                f"Grapple {approach.frame}", partial(self._attempt, Grapple(approach.frame, known=True))
            )

    def _latch(self) -> None:
        if (approach := self.now.approach) and approach.port:
            latch = Latch(approach.port.name, approach.frame)
            self._controls.ask_first(f"Latch {approach.frame}", partial(self._attempt, latch))

    def _release(self) -> None:
        self._controls.send(Release(None, self._cartesian.display.model.tool))

    def _unlatch(self) -> None:
        now = self.now
        self._controls.send(*(SwitchConstraint(port, False) for port in now.latched if now.latched[port] in now.held))

    def _accommodate(self, on: bool) -> None:
        if on:
            self._start("Let the arm yield to contact", Accommodate(*self.damping))
        else:
            self._controls.send(Accommodate())

    def _guard(self, on: bool) -> None:
        self._controls.send(SetGuard(on))

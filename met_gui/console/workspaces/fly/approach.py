"""How the tool stands to the nearest fixture, or the payload that it holds to a port, and how a capture is going."""

import math
from dataclasses import dataclass

import numpy as np

from met_gui.collision.clearance import shown_distance
from met_gui.console import theme
from met_gui.console.formatting import rounded
from met_gui.console.state.display import DisplayState
from met_gui.features.structure.channels import constraint_names
from met_gui.features.structure.commands import GRAPPLE_REACH, Grapple, Latch
from met_gui.features.structure.readback import PayloadInRun, structure_of
from met_gui.model.contact import Capture, Port
from met_gui.model.geometry import IDENTITY, Array, Vector
from met_gui.model.manipulator import geometry_of
from met_gui.model.structure import GRAPPLES, PAYLOAD_FRAMES
from met_gui.scene.picture import PosedArm

READY, NOT_READY, WORKING = "✔", "○", "◐"
_MEASURES = ("range", "angle", "speed", "turn_rate", "closing_speed", "ready", "payload")


@dataclass(frozen=True, eq=False)
class Approach:
    """The run's own measures of an approach, from its channels."""

    frame: str  # of the payload
    port: Port | None  # without one, the tool approaches the payload's fixture
    berth: Array  # the pose in the payload's frame of what meets the port
    com: Vector  # in the payload's frame
    envelope: Capture | None  # a payload that declares no fixture need only be within reach
    range: float  # [m]
    angle: float  # [rad]
    speed: float  # [m/s]
    turn_rate: float  # [rad/s]
    closing_speed: float
    ready: bool

    @property
    def title(self) -> str:
        return f"{self.frame} to {self.port.name}" if self.port else f"The tool to {self.frame}"

    @property
    def limits(self) -> tuple[float, float, float, float]:
        """Of the range, the angle, the speed and the rate of turn."""
        return self.envelope.limits if self.envelope else (GRAPPLE_REACH, math.inf, math.inf, math.inf)

    @property
    def sign(self) -> str:
        if self.ready:
            return f"{READY} READY TO {'LATCH' if self.port else 'CAPTURE'}"
        values = self.range, self.angle, self.speed, self.turn_rate
        measures = zip(("far", "askew", "fast", "turning"), values, self.limits, strict=True)
        return f"{NOT_READY} Not ready: {', '.join(flaw for flaw, value, most in measures if value > most)}"

    def poses(self, arm: PosedArm) -> tuple[Array, Array]:
        """Return the frame that is flown, and the one that it must meet."""
        if self.port:
            return arm.pose_of(self.frame) @ self.berth, arm.pose_of(self.port.frame) @ self.port.origin.matrix()
        return arm.tool_pose, arm.pose_of(self.frame)

    def figures(self, display: DisplayState) -> dict[str, tuple[str, str, bool]]:
        """Return each measure in words, with its limit and whether it is within that."""
        angle, (farthest, widest, fastest, _) = display.angle_unit, self.limits

        def rate(value: float) -> str:
            return f"{1e3 * value:z.1f} mm/s" if abs(value) < 1.0 else f"{rounded(value)} m/s"

        limited = self.envelope is not None
        return {
            "Range": (shown_distance(self.range), shown_distance(farthest), self.range <= farthest),
            "Misalignment": (angle.write(self.angle), angle.write(widest) * limited, self.angle <= widest),
            "Closing rate": (rate(self.closing_speed), "", True),
            "Relative speed": (rate(self.speed), rate(fastest) * limited, self.speed <= fastest),
        }


@dataclass(frozen=True)
class Closing:
    """A grapple or a port's latches that are not yet rigid."""

    stage: str
    share: float  # of the whole time, from the snare's start
    seconds_left: float


@dataclass(frozen=True, eq=False)
class Situation:
    approach: Approach | None
    closing: Closing | None
    held: dict[str, PayloadInRun]  # by the tool
    latched: dict[str, str]  # each port's payload
    has_payloads: bool

    @property
    def sign(self) -> tuple[str, str]:
        """The words and their tone. A mark tells the states apart, whatever the colour."""
        if closing := self.closing:
            return f"{WORKING} {closing.stage}, {math.ceil(closing.seconds_left)} s to go", "warning"
        if port := next((port for port, frame in self.latched.items() if frame in self.held), None):
            return f"{READY} Latched to {port}", "accent"
        if self.approach and self.approach.frame in self.latched.values() and not self.held:
            return f"{theme.MARKS['info']} {self.approach.frame} is berthed", "accent"
        if self.approach:
            return self.approach.sign, "accent" if self.approach.ready else "text"
        if self.held:
            return f"{theme.MARKS['info']} Holding {' and '.join(self.held)}", "accent"
        return "No readings until it runs" if self.has_payloads else "No payload to capture", "muted"


def _approach(display: DisplayState, payloads: dict[str, PayloadInRun], port: Port | None) -> Approach | None:
    values = display.latest(*(f"{port.name if port else 'fixture'}.{measure}" for measure in _MEASURES))
    if values is None or not (np.isfinite(values).all() and 0 < values[-1] <= len(PAYLOAD_FRAMES)):
        return None
    if (frame := PAYLOAD_FRAMES[int(values[-1]) - 1]) not in payloads:
        return None
    payload, (*measures, ready, _) = payloads[frame].payload, values.tolist()
    geometry = geometry_of(display.model, payload.name)
    berth, fixture = (geometry.berth, geometry.fixture) if geometry else (IDENTITY, None)
    envelope = port.latches if port else fixture
    distance, angle, speed, turn, closing = measures
    return Approach(
        frame, port, berth.matrix(), payload.com, envelope, distance, angle, speed, turn, closing, bool(ready)
    )


def _replayed_age(display: DisplayState, kind: type) -> float:
    """A replay's state does not tick, so the time is taken from the command."""
    run, tick = display.run, display.instant.tick
    began = (each.tick for each in reversed(run.earlier_events) if each.tick <= tick and isinstance(each.command, kind))
    return (tick - next(began, tick)) * run.telemetry.step


def _closing(display: DisplayState) -> Closing | None:
    records = display.readback.parts["space_constraints"].copy()
    for place in np.flatnonzero(records["active"] & (records["rigidise_time"] > 0.0)).tolist():
        is_grapple = constraint_names(display.readback.blueprint)[place] in GRAPPLES
        snare, rigidise, age = records[["snare_time", "rigidise_time", "age"]][place].tolist()
        if display.run.recorded:
            age = max(age, _replayed_age(display, Grapple if is_grapple else Latch))
        if age < snare + rigidise:
            stages = ("Snaring", "Rigidising") if is_grapple else ("Latching", "Drawing in")
            return Closing(stages[age >= snare], age / (snare + rigidise), snare + rigidise - age)
    return None


def read_situation(display: DisplayState) -> Situation:
    """With a payload rigid in its hand the tool makes for the nearest free port, and otherwise for a fixture."""
    model, structure = display.model, structure_of(display.readback)
    payloads, closing = structure.payloads, _closing(display)
    constraints = structure.constraints if payloads else {}
    held = {frame: each for frame, each in payloads.items() if model.tool in each.holders}
    latched = {port.name: constraints[port.name].frame for port in model.ports if port.name in constraints}
    if not held:
        found = _approach(display, payloads, None)
        approaches = [found] if found and not payloads[found.frame].holders else []
    elif closing and held.keys().isdisjoint(latched.values()):
        approaches = []
    else:
        ports = (port for port in model.ports if port.name not in latched or latched[port.name] in held)
        approaches = [each for port in ports if (each := _approach(display, payloads, port)) and each.frame in held]
    return Situation(min(approaches, key=lambda each: each.range, default=None), closing, held, latched, bool(payloads))

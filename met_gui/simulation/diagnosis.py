"""What is the matter with a joint, in plain words, from telemetry alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from met_gui.dynamics.mechanism import Mechanism
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.remarks import list_names
from met_gui.servo.records import Status
from met_gui.simulation.telemetry import Telemetry

Severity = Literal["alarm", "warning", "info"]

_FLAGS: tuple[tuple[Status, Severity, str, str], ...] = (
    (Status.DEAD_MOTOR, "alarm", "dead motor", "has a dead motor"),
    (Status.STUCK_ENCODER, "alarm", "stuck encoder", "has a stuck encoder"),
    (Status.JAMMED, "alarm", "jammed", "is jammed"),
    (Status.WEAK_BRAKE, "alarm", "weak brake", "has a weak brake"),
    (Status.DEVICE_STALLED, "alarm", "device stalled", "has a device that is not following its command"),
    (Status.DEVICE_LATE, "warning", "stale device", "has a device that is late with its readings"),
    (Status.HARD_STOP, "warning", "hard stop", "is against a hard stop"),
    (Status.BRAKE_SLIPPING, "warning", "brake slipping", "is slipping through its brake"),
    (Status.EFFORT_LIMIT, "warning", "{effort} limit", "is at its {effort} limit"),
    (Status.VOLTAGE_LIMIT, "warning", "voltage limit", "is at its motor's voltage limit: back-EMF leaves no more"),
    (Status.COMMAND_CLIPPED, "warning", "end of range", "is commanded past the end of its range"),
    (Status.HANDING_OVER, "info", "handing over", "is being handed over to its device"),
    (Status.RATE_LIMIT, "info", "rate limit", "is at its rate limit"),
)
_RAN_AWAY = " ran away and the state stopped being finite"
_FLAG_MEMORY = 0.4  # [s] so that a limit met for one tick can be read
_SWING_WINDOWS = (0.4, 3.0, 12.0, 50.0)  # [s]
_SAMPLES_A_WINDOW = 500
_SINGULAR_SHARE = 0.03  # of the best conditioning seen in a survey
_CALM_RATE = 100.0  # [rad/s] past this the arm's own dynamics hide which joint began it


@dataclass(frozen=True, slots=True)
class Diagnosis:
    joint: str
    severity: Severity
    label: str  # a word or two, to stand beside the joint
    predicate: str  # a sentence that lacks only the joint's name at its start


def _columns(model: Manipulator, telemetry: Telemetry, quantity: str) -> list[int]:
    return [telemetry.column(f"{joint.name}.{quantity}") for joint in model.moving_joints]


def _swings(signals: Array) -> Array:
    """Count how often each column crosses the middle half of its own range."""
    low, span = signals.min(axis=0), np.ptp(signals, axis=0)
    sides = (signals > low + 0.75 * span).astype(np.int8) - (signals < low + 0.25 * span)
    return np.array([np.count_nonzero(np.diff(side[side != 0])) for side in sides.T])


class Diagnostician:
    def __init__(self, mechanism: Mechanism, telemetry: Telemetry) -> None:
        self._mechanism, self._telemetry = mechanism, telemetry
        self._joints = mechanism.manipulator.moving_joints
        quantities = ("status", "position", "torque", "command", "error")
        self._columns = {quantity: _columns(mechanism.manipulator, telemetry, quantity) for quantity in quantities}
        self._columns["injection"] = [telemetry.column("loop.injection")]
        self._effort_limits = np.array([joint.drive.effort_limit for joint in self._joints])
        self._backlash = np.array([joint.drive.gearbox.backlash for joint in self._joints])
        self._survey_conditioning()

    def diagnose(self, end_tick: int) -> list[Diagnosis]:
        """Return what was the matter just before a tick, the worst first."""
        status = self._recent("status", end_tick, _FLAG_MEMORY, 1)
        if not status.size:
            return []
        found = self._oscillations(end_tick)
        for joint, flags in zip(self._joints, np.bitwise_or.reduce(status.astype(np.int64)).tolist(), strict=True):
            effort = "force" if joint.kind == "prismatic" else "torque"
            found += [
                Diagnosis(joint.name, severity, label.format(effort=effort), predicate.format(effort=effort))
                for flag, severity, label, predicate in (_FLAGS if flags else ())
                if flags & flag
            ]
        found += self._singularity(end_tick)
        return sorted(found, key=lambda diagnosis: ("alarm", "warning", "info").index(diagnosis.severity))

    def _recent(self, quantity: str, end_tick: int, seconds: float, stride: int) -> Array:
        start = end_tick - max(1, round(seconds / self._telemetry.step))
        return self._telemetry.read(start, end_tick, self._columns[quantity], stride)[1]

    def _oscillations(self, end_tick: int) -> list[Diagnosis]:
        """Find torques that swing widely, far more often than any command does, and do not die down."""
        swinging = np.zeros(len(self._joints), bool)
        for seconds in _SWING_WINDOWS:
            stride = round(seconds / self._telemetry.step) // _SAMPLES_A_WINDOW | 1  # odd, to keep a zigzag
            torque, error, command = (
                self._recent(q, end_tick, seconds, stride) for q in ("torque", "error", "command")
            )
            last = min(len(torque), len(error), len(command)) // 4
            if last < 8 or self._recent("injection", end_tick, seconds, stride).any():  # a sweep shakes it on purpose
                break
            recent = np.ptp(torque[-last:], axis=0)
            wide = (recent > 0.2 * self._effort_limits) | (np.ptp(error[-last:], axis=0) > 2e-3 + self._backlash)
            lasting = recent >= 0.8 * np.ptp(torque, axis=0)
            if (wide & lasting).any():
                swinging |= wide & lasting & (_swings(torque) >= max(8, 2 + 6 * _swings(command).max()))
        advice = "keeps oscillating and may be unstable: lower its gains, or undo the last change"
        return [Diagnosis(self._joints[k].name, "alarm", "unstable", advice) for k in np.flatnonzero(swinging)]

    def _survey_conditioning(self) -> None:
        """Find how many directions the tool can usually move in, and how well at best."""
        self._rank = 0
        if not self._joints:
            return
        lower, upper = np.array([joint.limits for joint in self._joints]).clip(-10.0, 10.0).T
        poses = lower + np.random.default_rng(0).random((12, len(lower))) * (upper - lower)
        jacobians = np.array([self._mechanism.jacobian(q) for q in poses])
        reach = float(np.linalg.norm(jacobians[:, :3], axis=1).max()) or 1.0
        self._row_scale = np.array([1 / reach] * 3 + [1.0] * 3)[:, None]
        best = np.linalg.svd(jacobians * self._row_scale, compute_uv=False).max(axis=0)
        self._rank = int(np.count_nonzero(best > 1e-3))
        self._singular_below = _SINGULAR_SHARE * best[self._rank - 1]

    def _singularity(self, end_tick: int) -> list[Diagnosis]:
        q = self._recent("position", end_tick, 0.0, 1)
        if self._rank < 2 or not len(q):
            return []
        jacobian = self._mechanism.jacobian(q[-1]) * self._row_scale
        if np.linalg.svd(jacobian, compute_uv=False)[self._rank - 1] > self._singular_below:
            return []
        # The joint to name is the one that leads out of the singularity fastest.
        joints = np.flatnonzero(jacobian.any(axis=0))[:24]
        nudged = [self._mechanism.jacobian(q[-1] + 0.2 * (np.arange(q.shape[1]) == k)) for k in joints]
        gains = np.log(np.linalg.svd(np.array(nudged) * self._row_scale, compute_uv=False)[:, : self._rank] + 1e-6)
        name = self._joints[joints[np.argmax(gains.sum(axis=1))]].name
        return [
            Diagnosis(name, "info", "singularity", "is near a singularity: the tool cannot move in every direction")
        ]


def runaway_message(model: Manipulator, telemetry: Telemetry, failed_rates: Array) -> str:
    """Name the joint that began a runaway: the one that was shaking itself hardest while the arm was still sane."""
    if not model.moving_joints:
        return f"{model.name}{_RAN_AWAY}, so the run is paused. Use a shorter step or a smaller load, then reset."
    end = telemetry.ticks.stop
    rates, torques = (telemetry.read(end - 5000, end, _columns(model, telemetry, q))[1] for q in ("rate", "torque"))
    name = model.moving_joints[int(np.argmax(failed_rates))].name
    if len(rates) > 1 and np.abs(rates[-1]).max() > _CALM_RATE:  # otherwise it happened within one tick
        calm = np.flatnonzero(np.abs(rates[:-1]).max(axis=1) < _CALM_RATE)
        last = int(calm[-1]) if calm.size else 0
        shaking = np.abs(np.diff(rates, axis=0)) * (np.abs(torques[:-1]) + 1e-300)
        name = model.moving_joints[int(np.argmax(shaking[max(0, last - 20) : last + 1].sum(axis=0)))].name
    remedy = (
        "Use a shorter step or a smaller load" if model.joint(name).passive else "Lower its gains or the load on it"
    )
    if model.springs:
        remedy += f", or make {list_names([spring.name for spring in model.springs])} softer and less damped"
    return f"{name}{_RAN_AWAY}, so the run is paused at the last good state. {remedy}, then reset."

"""Diagnosing each joint from telemetry alone: limits, faults, oscillation and singularity."""

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.explanations import Diagnosis, diagnose_status, joint_columns, worst_matter
from met_gui.engine.telemetry import Telemetry
from met_gui.model.geometry import Array
from met_gui.servo.records import FAULT_BITS, Status

Flags = NDArray[np.bool_]  # one for each joint
_FLAG_MEMORY = 0.4  # [s] so that a limit met for one tick can be read
_SWING_WINDOWS = (0.4, 3.0, 12.0, 50.0)  # [s]
_SAMPLES_A_WINDOW = 500
_DAMPING = -0.1  # a power factor under this takes energy out of an oscillation
_RINGING_TIME = 30.0  # [s] for which a blow may explain one
_SINGULAR_SHARE = 0.03  # of the best conditioning seen in a survey


class Unstable(Diagnosis):
    """A servo that feeds its own oscillation."""


_MOVED_LATELY, _AT_REST = 4.0, 5e-3  # [s], and [rad or m] of movement in that time


def _swings(signals: Array) -> Array:
    """Count how often each column crosses the middle half of its own range."""
    low, span = signals.min(axis=0), np.ptp(signals, axis=0)
    sides = (signals > low + 0.75 * span).astype(np.int8) - (signals < low + 0.25 * span)
    return np.array([np.count_nonzero(np.diff(side[side != 0])) for side in sides.T])


class Diagnostician:
    def __init__(self, mechanism: Mechanism, telemetry: Telemetry) -> None:
        self._mechanism, self._telemetry = mechanism, telemetry
        self._joints = mechanism.manipulator.moving_joints
        quantities = ("status", "position", "motor_position", "torque", "command", "error")
        self._columns = {quantity: joint_columns(mechanism.manipulator, telemetry, quantity) for quantity in quantities}
        self._columns["injection"] = [telemetry.column("loop.injection")]
        self._effort_limits = np.array([joint.drive.peak_effort for joint in self._joints])
        self._backlash = np.array([joint.drive.gearbox.backlash for joint in self._joints])
        self._survey_conditioning()

    def diagnose(self, end_tick: int) -> list[Diagnosis]:
        """Return the diagnoses just before a tick, the worst first."""
        status = self._recent("status", end_tick, _FLAG_MEMORY, 1)
        if not status.size:
            return []
        found = self._oscillations(end_tick)
        for joint, flags in zip(self._joints, np.bitwise_or.reduce(status.astype(np.int64)).tolist(), strict=True):
            found += diagnose_status(joint, flags)
        found += self._singularity(end_tick)
        return sorted(found, key=lambda diagnosis: ("alarm", "warning", "info").index(diagnosis.severity))

    def _recent(self, quantity: str, end_tick: int, seconds: float, stride: int) -> Array:
        start = end_tick - max(1, round(seconds / self._telemetry.step))
        return self._telemetry.read(start, end_tick, self._columns[quantity], stride)[1]

    def _oscillations(self, end_tick: int) -> list[Diagnosis]:
        """Find torques that swing widely, far more often than any command does, and do not die down."""
        swinging, driving = np.zeros((2, len(self._joints)), bool)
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
                found = wide & lasting & (_swings(torque) >= max(8, 2 + 6 * _swings(command).max()))
                if found.any():
                    swinging |= found
                    driving |= found & (self._power_factors(end_tick, seconds / 4) > _DAMPING)
        return self._blame(swinging, driving, end_tick) if swinging.any() else []

    def _power_factors(self, end_tick: int, seconds: float) -> Array:
        """Return each motor's correlation of torque and rate error: 1 if it drives the motion, −1 if it damps it."""
        torque, motor, command = (
            self._recent(q, end_tick, seconds, 1) for q in ("torque", "motor_position", "command")
        )
        count = min(len(torque), len(motor), len(command))
        torque = torque[-count:-1] - torque[-count:-1].mean(axis=0)
        travel = np.diff(motor[-count:] - command[-count:], axis=0)
        size = np.linalg.norm(torque, axis=0) * np.linalg.norm(travel, axis=0)
        return np.asarray((torque * travel).sum(axis=0) / (size + 1e-300))

    def _blame(self, swinging: Flags, driving: Flags, end_tick: int) -> list[Diagnosis]:
        """Only a servo that feeds its own oscillation is unstable. The others are shaken, whatever their gains."""
        status = self._recent("status", end_tick, _RINGING_TIME, 1).astype(np.int64)
        lately = np.bitwise_or.reduce(status)
        driving = driving & (status[-1] & FAULT_BITS == 0)
        causes = [f"{self._joints[k].name}, which oscillates" for k in np.flatnonzero(driving)]
        seen = list(zip(self._joints, lately.tolist(), strict=True))
        causes += [f"{j.name}, which {worst_matter(j, flags & FAULT_BITS)}" for j, flags in seen if flags & FAULT_BITS]
        causes += [f"{j.name}, which hit a hard stop" for j, flags in seen if flags & Status.HARD_STOP]
        advice = "keeps oscillating and may be unstable: lower its gains, or undo the last change"
        shaken = f"is being shaken by {causes[0] if causes else 'its load'}; its own servo is damping that"
        return [
            Unstable(self._joints[k].name, "alarm", "unstable", advice)
            if driving[k]
            else Diagnosis(self._joints[k].name, "warning", "shaken", shaken)
            for k in np.flatnonzero(swinging & (status[-1] & FAULT_BITS == 0))
        ]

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
        """Only a moving arm is told: many rest at a singular zero, where the notice would never leave."""
        path = self._recent("position", end_tick, _MOVED_LATELY, max(1, round(0.1 / self._telemetry.step)))
        q = self._recent("position", end_tick, 0.0, 1)
        if self._rank < 2 or not (len(q) and len(path)) or np.abs(path - q).max() < _AT_REST:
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

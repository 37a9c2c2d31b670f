"""Identifying a drive's gains, by regressing its torque on its command and its position.

    torque(t + delay) = kp·e + ki·∫e + kd·(share·commanded rate − rate(t − lag)) + feed-forwards

A stiff servo's terms nearly cancel, so a millisecond of delay would put kd out by a sixth. Both lags are searched for.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from met_gui.analysis.identification.filters import (
    REACH,
    bridged,
    derivative,
    distance_from,
    long_gaps,
    lowpass,
    rms,
    shifted,
)
from met_gui.analysis.identification.motion import LONGEST_SKEW, Motion
from met_gui.analysis.identification.regression import BLOCKS, Regression, blocks_of, jackknife_error
from met_gui.analysis.identification.result import IdentifiedGains
from met_gui.analysis.identification.signals import Signals
from met_gui.dynamics.batch_rnea import BodyMotions
from met_gui.dynamics.mechanism import Mechanism
from met_gui.model.geometry import Array
from met_gui.model.limits import LARGEST_FEEDFORWARD
from met_gui.model.linkages import motion_matrix, transmission_matrix
from met_gui.model.notes import list_names
from met_gui.servo.laws.catalog import gains_from_pid

_WIDEST_BAND = 100.0  # [Hz]
_MOST_ROWS = 4000
_WORST_RESIDUAL = 0.1  # a drive's law is exact, so only noise should be left
_LOOSEST = 0.1  # a standard error, as a share of its gain, or of a whole feed-forward
_KP, _KI, _KD, _RATE, _GRAVITY, _ACCELERATION = range(6)


class _Law:
    """The terms of one drive's law, at the samples that can be used."""

    def __init__(self, signals: Signals, motion: Motion, j: int) -> None:
        model, step = signals.model, signals.step
        drive, shares, mixing = model.moving_joints[j].drive, motion_matrix(model)[:, j], transmission_matrix(model)[j]
        sensed = signals.motor[j] if signals.motor is not None and drive.servo.feedback == "motor" else None
        position = mixing[mixing != 0.0] @ signals.position[mixing != 0.0] if sensed is None else sensed
        raw = np.array([mixing[mixing != 0.0] @ signals.command[mixing != 0.0], position, shares[shares != 0.0] @ signals.torque[shares != 0.0]])
        command, position, torque = bridged(raw)
        corner = min(_WIDEST_BAND, 0.15 / step)
        stride = max(1, int(1.0 / (6.0 * corner * step)))

        peak = np.abs(torque) >= min(0.995 * drive.peak_effort, np.abs(torque).max() * (1.0 - 1e-9))
        spoilt = long_gaps(raw.sum(axis=0), 2) | (peak & (peak.sum() > 2))
        reach = (REACH / corner + LONGEST_SKEW) / step + 6 * stride
        usable = (distance_from(spoilt) > reach)[::stride]
        error = command - position
        resting = (np.gradient(command) == 0.0) & (np.abs(error) < (drive.servo.dead_band or 0.0))
        integral = step * np.cumsum(np.where(resting, 0.0, error))

        # The drive's model of gravity is at the sensed pose, which the motion has at its own rate.
        still = np.zeros_like(motion.joints[0])
        weight = shares @ BodyMotions(Mechanism(model), motion.joints[0], still, still).efforts()
        smooth = lowpass(np.array([error, integral, position, command, torque]), corner, step)[:, ::stride]
        self.step, self._torque = stride * step, smooth[4]
        self._rate = derivative(smooth[2], self.step)
        terms = [*smooth[:2], self._rate, derivative(smooth[3], self.step)]
        terms += [np.interp(signals.time[::stride], motion.time, weight), derivative(smooth[3], self.step, 2)]
        terms += [smooth[3]] * (drive.servo.law == "cascade")  # its integrator has the rate that is not fed forward
        places = np.flatnonzero(usable)
        self.rows = places[:: -(-len(places) // _MOST_ROWS) or 1]
        self._terms = np.array(terms)[:, self.rows]
        self.blocks = blocks_of(np.ones(len(self.rows))) if len(self.rows) else self.rows
        # The integrator starts anywhere, and stops while the drive is at its limit.
        self._stretches = np.unique(np.cumsum(~usable)[self.rows] * BLOCKS + self.blocks, return_inverse=True)[1]

    def _centred(self, rows: Array) -> Array:
        means = [np.bincount(self._stretches, row) / np.bincount(self._stretches) for row in rows]
        return np.asarray(rows - np.array(means)[:, self._stretches])

    def equations(self, delay: float, lag: float) -> tuple[Array, Array]:
        rows = np.vstack([self._terms, shifted(self._torque, delay / self.step)[self.rows]])
        rows[_KD] = -shifted(self._rate, -lag / self.step)[self.rows]
        rows = self._centred(rows)
        return rows[:-1], rows[-1]

    def misfit(self, lags: Array) -> Array:
        terms, torque = self.equations(*(1e-3 * lags))
        terms /= np.linalg.norm(terms, axis=1)[:, None] + 1e-300
        return np.asarray((torque - np.linalg.lstsq(terms.T, torque, 1e-9)[0] @ terms) / (rms(torque) + 1e-300))


def identify_gains(signals: Signals, motion: Motion, j: int, skew: float) -> tuple[IdentifiedGains | None, list[str]]:
    """Return a joint's gains if the log shows them, and remarks."""
    joint = signals.model.moving_joints[j]
    if not np.isfinite(signals.command[j]).any():
        return None, [f"The log has no command of {joint.name}, so it cannot show that drive's gains."]
    law, servo = _Law(signals, motion, j), joint.drive.servo
    if len(law.rows) < 10 * BLOCKS:
        return None, [f"Gaps and the torque limit leave too little of the log to show the gains of {joint.name}."]
    most = 1e3 * LONGEST_SKEW
    starts = [np.array([np.clip(1e3 * skew + later, -0.9 * most, 0.9 * most), 0.5]) for later in (0.0, 2.0, 5.0)]
    start = min(starts, key=lambda lags: rms(law.misfit(lags)))
    best = least_squares(law.misfit, start, bounds=([-most, -most], [most, most]), max_nfev=25, xtol=1e-5, ftol=1e-5)
    if (residual := rms(best.fun)) > _WORST_RESIDUAL:
        return None, [
            f"No PID or cascade explains the torque of {joint.name}: the best leaves {residual:.0%}. The drive may "
            "have filters or another law, or the log is too coarse; the model keeps its gains."
        ]

    (delay, lag), nudge = 1e-3 * best.x, 0.01 * law.step
    terms, torque = law.equations(delay, lag)
    slopes = [torque - law.equations(delay + nudge, lag)[1], law.equations(delay, lag + nudge)[0][_KD] - terms[_KD]]
    terms, regression = np.vstack([terms, slopes]), Regression(len(terms) + 2)
    regression.add(list(range(len(terms))), terms, torque, law.blocks)
    free, zero = np.ones(len(terms), bool), np.zeros(len(terms))

    def named(values: Array) -> dict[str, float]:
        kp, ki, kd = np.maximum(values[:3], 0.0).tolist()
        shares = {"rate_feedforward": values[_RATE] / (kd or np.inf), "feedforward": values[_GRAVITY]}
        return {**gains_from_pid(servo.law, kp, ki, kd), **shares}

    solved = regression.solve(free, zero)
    values = named(solved)
    spread = jackknife_error(np.array([list(named(each).values()) for each in regression.replicates(free, zero)]))
    errors, raw = dict(zip(values, spread.tolist(), strict=True)), jackknife_error(regression.replicates(free, zero))
    if not all(raw[k] < _LOOSEST * solved[k] for k in (_KP, _KD)):
        return None, [f"The log does not excite the gains of {joint.name}; it needs quicker changes of the command."]
    # An integral gain near zero is shown well enough if it would act far more slowly than the loop.
    faint = raw[_KI] > _LOOSEST * max(solved[_KI], 0.1 * solved[_KP] ** 2 / solved[_KD] / 4)
    hidden = [name for name in values if name in ("ki", "rate_integral_gain") and faint]
    hidden += [name for name in ("rate_feedforward", "feedforward") if errors[name] > _LOOSEST]
    if rms(terms[_GRAVITY]) < 1e-6 * rms(torque):  # gravity does not load the joint, so its share has no effect
        del values["feedforward"], errors["feedforward"]
        hidden = [name for name in hidden if name != "feedforward"]
    kept = {name: float(value) for name, value in values.items() if name not in hidden}
    for name in kept.keys() & {"rate_feedforward", "feedforward"}:
        kept[name] = min(max(kept[name], 0.0), LARGEST_FEEDFORWARD)
    remarks = [f"The log does not excite {list_names(hidden)} of {joint.name}; the model keeps its own."] if hidden else []
    if rms(solved[_ACCELERATION] * terms[_ACCELERATION]) / rms(torque) > 0.1 > raw[_ACCELERATION] / abs(solved[_ACCELERATION]):
        remarks.append(
            f"The drive of {joint.name} feeds the commanded acceleration forward, as for an inertia of "
            f"{solved[_ACCELERATION]:.3g}; set acceleration_feedforward to match."
        )
    return IdentifiedGains(kept, {name: errors[name] for name in kept}, residual), remarks

"""Identifying a drive's gains, by regressing its torque on its command and its position.

    torque(t + delay) = kp·e + ki·∫e + kd·(share·commanded rate − rate(t − lag)) + feed-forwards

A stiff servo's terms nearly cancel, so a millisecond of delay would put kd out by a sixth. Both lags are searched for.
A delay also looks like a little more feed-forward, so the usual shares are tried first, and kept if they fit.
"""

from collections.abc import Callable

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
from met_gui.analysis.identification.signals import Signals, command_fault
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
_WORTH_MORE_TERMS = 1.5  # the factor by which other feed-forwards must cut the residual
_LOOSEST = 0.1  # a standard error, as a share of its gain, or of a whole feed-forward
_KP, _KI, _KD, _RATE, _GRAVITY, _ACCELERATION = range(6)


class _Law:
    """The terms of one drive's law, at the samples that can be used."""

    def __init__(self, signals: Signals, motion: Motion, j: int) -> None:
        model, step = signals.model, signals.step
        drive, shares, mixing = model.moving_joints[j].drive, motion_matrix(model)[:, j], transmission_matrix(model)[j]
        pairs = (mixing, signals.command), (mixing, signals.position), (shares, signals.torque)
        raw = np.array([weights[weights != 0.0] @ values[weights != 0.0] for weights, values in pairs])
        if signals.motor is not None and drive.servo.feedback == "motor":
            raw[1] = signals.motor[j]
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

    def equations(self, delay: float, lag: float, share: float | None) -> tuple[Array, Array]:
        """With a ``share`` of the commanded rate, that and no acceleration is fed forward; with None, any of both."""
        rows = np.vstack([self._terms, shifted(self._torque, delay / self.step)[self.rows]])
        rows[_KD] = -shifted(self._rate, -lag / self.step)[self.rows]
        if share is not None:
            rows[_KD] += share * rows[_RATE]
            rows[[_RATE, _ACCELERATION]] = 0.0
        rows = self._centred(rows)
        return rows[:-1], rows[-1]

    def best_lags(self, skew: float, share: float | None) -> tuple[float, float, float]:
        """Return the share of the torque that is left, the delay and the lag."""

        def misfit(milliseconds: Array) -> Array:
            terms, torque = self.equations(1e-3 * milliseconds[0], 1e-3 * milliseconds[1], share)
            terms /= np.linalg.norm(terms, axis=1)[:, None] + 1e-300
            return np.asarray((torque - np.linalg.lstsq(terms.T, torque, 1e-9)[0] @ terms) / (rms(torque) + 1e-300))

        most = 1e3 * LONGEST_SKEW
        starts = [np.array([np.clip(1e3 * skew + later, -0.9 * most, 0.9 * most), 0.5]) for later in (0.1, 2.0, 5.0)]
        start = min(starts, key=lambda lags: rms(misfit(lags)))
        best = least_squares(misfit, start, bounds=(-most, most), max_nfev=20, xtol=1e-4, ftol=1e-4)
        return rms(best.fun), 1e-3 * best.x[0], 1e-3 * best.x[1]

    def regression(self, delay: float, lag: float, share: float | None) -> tuple[Regression, Array]:
        """Return the regression, whose last two unknowns are small changes of the delay and the lag, and its terms."""
        (terms, torque), nudge = self.equations(delay, lag, share), 0.01 * self.step
        by_delay = (torque - self.equations(delay + nudge, lag, share)[1]) / nudge
        by_lag = (self.equations(delay, lag + nudge, share)[0][_KD] - terms[_KD]) / nudge
        terms, regression = np.vstack([terms, by_delay, by_lag]), Regression(len(terms) + 2)
        regression.add(list(range(len(terms))), terms, torque, self.blocks)
        return regression, np.sqrt(np.mean(terms**2, axis=1)) / rms(torque)


def identify_gains(signals: Signals, motion: Motion, j: int, skew: float) -> tuple[IdentifiedGains | None, list[str]]:
    """Return a joint's gains if the log shows them, and remarks."""
    joint = signals.model.moving_joints[j]
    if not np.isfinite(signals.command[j]).any():
        return None, [f"The log has no command of {joint.name}, so it cannot show that drive's gains."]
    if j in signals.held:
        return None, [f"The position of {joint.name} is read too slowly to show that drive's gains."]
    if fault := command_fault(signals, j):
        return None, [fault]
    law, servo = _Law(signals, motion, j), joint.drive.servo
    if len(law.rows) < 10 * BLOCKS:
        return None, [f"Gaps and the torque limit leave too little of the log to show the gains of {joint.name}."]
    tried = {share: law.best_lags(skew, share) for share in (None, *{0.0, 1.0, servo.rate_feedforward})}
    share = min(tried, key=lambda each: tried[each][0] * (_WORTH_MORE_TERMS if each is None else 1.0))
    residual, delay, lag = tried[share]
    if residual > _WORST_RESIDUAL:
        return None, [
            f"No PID or cascade explains the torque of {joint.name}: the best leaves {residual:.0%}. The drive may "
            "have filters or another law, or the log is too coarse; the model keeps its gains."
        ]
    regression, sizes = law.regression(delay, lag, share)
    free, zero = np.ones(len(sizes), bool), np.zeros(len(sizes))
    solved, replicates = regression.solve(free, zero), regression.replicates(free, zero)
    # A torque is held for a sample, and a log does not say at which end of that it is stamped.
    free[-2], zero[-2] = False, signals.step / 2
    mistimed = regression.solve(free, zero)

    def spread(of: Callable[[Array], Array]) -> Array:
        return np.hypot(jackknife_error(np.array(list(map(of, replicates)))), of(mistimed) - of(solved))

    def named(values: Array) -> dict[str, float]:
        kp, ki, kd = np.maximum(values[:3], 0.0).tolist()
        fed = {"rate_feedforward": values[_RATE] / (kd or np.inf) if share is None else share}
        fed |= {"feedforward": values[_GRAVITY]} if sizes[_GRAVITY] > 1e-6 else {}
        clipped = {name: min(max(float(value), 0.0), LARGEST_FEEDFORWARD) for name, value in fed.items()}
        return {**gains_from_pid(servo.law, kp, ki, kd), **clipped}

    values, raw = named(solved), spread(np.asarray)
    errors = dict(zip(values, spread(lambda each: np.array(list(named(each).values()))).tolist(), strict=True))
    if not all(raw[k] < _LOOSEST * solved[k] for k in (_KP, _KD)):
        return None, [f"The log does not excite the gains of {joint.name}; change the command faster, or log faster."]
    # An integral gain near zero is shown well enough if it would act far more slowly than the loop.
    faint = raw[_KI] > _LOOSEST * max(solved[_KI], 0.025 * solved[_KP] ** 2 / solved[_KD])
    hidden = [name for name in values if name in ("ki", "rate_integral_gain") and faint]
    hidden += [name for name in values if name.endswith("feedforward") and errors[name] > _LOOSEST]
    remarks = []
    if hidden:
        remarks.append(f"The log does not excite {list_names(hidden)} of {joint.name}; the model keeps its own.")
    if solved[_ACCELERATION] * sizes[_ACCELERATION] > 0.05 and raw[_ACCELERATION] < 0.3 * solved[_ACCELERATION]:
        remarks.append(
            f"The drive of {joint.name} feeds the commanded acceleration forward, as for an inertia of "
            f"{solved[_ACCELERATION]:.3g}; set acceleration_feedforward to match."
        )
    kept = {name: value for name, value in values.items() if name not in hidden}
    return IdentifiedGains(kept, {name: errors[name] for name in kept}, residual), remarks

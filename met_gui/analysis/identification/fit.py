"""The regression of every motor's torque on its motion, with the skew and a payload that all of them share.

    torque(t + skew) − links − payload = inertia·acceleration + viscous·rate + coulomb·direction + offset

Each equation is weighted down to nothing where its motor may be stuck, and then filtered to the band that the motion
fills. The unknowns are four for each joint, then the skew, the payload's mass and first moment, and the Coulomb
friction of each coupled joint's own bearing, which would otherwise be put down to the motors.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from met_gui.analysis.identification.filters import Mask, derivative, lowpass, rms, shifted
from met_gui.analysis.identification.motion import LONGEST_SKEW, Motion, coupled_indices
from met_gui.analysis.identification.regression import BLOCKS, FOLDS, Blocks, Regression, blocks_of, jackknife_error
from met_gui.analysis.identification.result import ball_inertia, drive_values
from met_gui.engine.telemetry import Progress
from met_gui.model.geometry import Array, inertia_entries, inertia_tensor, point_inertia
from met_gui.model.linkages import motion_matrix
from met_gui.model.manipulator import Manipulator

LEAST_DISTINCT = 0.03  # the share of a term that the others cannot imitate
USUAL_SKEW = 0.005  # [s] RMS; what a log that does not show its skew may have
_MOST_ROUNDS = 12
_FINEST = 1e-4  # of a torque. A joint that fits better than this gets no more weight
_FAINTEST = 0.003  # of a torque. A smaller misfit says nothing of its scale
_FARTHEST_PAYLOAD = 10.0  # [m]


@dataclass(frozen=True, eq=False)
class Fit:
    """The unknowns with their standard errors, and each motor's torque as measured and as they explain it."""

    values: Array  # with no inertia or friction below zero
    unbounded: Array
    errors: Array
    errors_by_skew: Array  # what a skew that could not be found adds to those
    distinct: Mask  # the log tells it from the others
    replicates: Array  # without each block
    measured: Array  # (joints, samples), with the skew taken out
    links: Array  # what the links and the payload take
    unfitted: Array  # what the drive takes, by values that were fitted without that part of the log


class Equations:
    def __init__(self, model: Manipulator, motion: Motion, motors: list[int], *, payload: bool) -> None:
        self._model, self._motion, self._motors = model, motion, motors
        self.skew_at = 4 * len(model.moving_joints)
        self.bearings = coupled_indices(model)
        self.bearings_at = self.skew_at + 1 + 4 * payload
        self.size = self.bearings_at + len(self.bearings)
        bases = np.eye(10)[: 10 * payload]
        loads = [(each[0], each[1:4], inertia_tensor(tuple(each[4:]))) for each in bases]
        efforts = motion.along(model, loads)
        self._links, self._payload, self._payload_inertia = efforts[0], efforts[1:5], efforts[5:]
        rubs = [np.outer(motion_matrix(model)[j], np.sign(motion.joints[1][j]))[None] for j in self.bearings]
        self._shared = np.concatenate([self._payload, *rubs])
        self._terms = {j: self._rows(j, np.vstack([motion.terms[j], self._shared[:, j]])) for j in motors}
        self._blocks: Blocks = blocks_of(np.sum([self._activity(j) for j in motors], axis=0))

    def solve(self, known_skew: float | None, progress: Progress) -> Fit:
        model, at = self._model, self.skew_at
        start = np.append([drive_values(joint) for joint in model.moving_joints], np.zeros(self.size - at))
        free = np.array([k >= at or k // 4 in self._motors for k in range(self.size)])
        free[at], start[at] = known_skew is None, self._rough_skew(start) if known_skew is None else known_skew
        values, regression = self._converge(free, start, progress)
        errors = jackknife_error(regression.replicates(free, values))
        shown = regression.distinctness(free) > LEAST_DISTINCT
        shown[:at] = shown[at + 1 : self.bearings_at] = True
        shown[at] &= errors[at] < max(USUAL_SKEW / 2, abs(values[at]) / 4)
        shown[self.bearings_at :] &= (values > 2.0 * errors)[self.bearings_at :]
        if (free & ~shown).any():
            start[free & ~shown], free = 0.0, free & shown
            values, regression = self._converge(free, start, progress)
        by_skew = np.zeros(self.size)
        if known_skew is None and not free[at]:
            by_skew = np.abs(regression.solve(free, values + USUAL_SKEW * (np.arange(self.size) == at)) - values)

        start[at:] = values[at:]  # what one part alone shows falls back on the model, not on that part
        replicates, folds = regression.replicates(free, start), regression.replicates(free, start, FOLDS)
        distinct, bounded, kept = regression.distinctness(free) > LEAST_DISTINCT, values.copy(), free.copy()
        kept[at:] = False  # a motor that contradicts the log must not bend what the others share
        amounts = distinct & np.array([k < at and k % 4 < 3 for k in range(self.size)])
        while (negative := amounts & (bounded < 0.0)).any():
            kept &= ~negative
            bounded = regression.solve(kept, np.where(negative, 0.0, bounded))
        measured, links = self._measured(bounded), self._known(bounded)
        fold, unfitted = self._blocks // (BLOCKS // FOLDS), np.zeros_like(links)
        for j in self._motors:
            slope = derivative(measured[j], self._motion.step)
            terms = np.vstack([self._motion.terms[j], -slope, self._shared[:, j]])
            changes = folds[:, self._unknowns(j)]
            changes[:, 4:] -= bounded[at:]
            unfitted[j] = np.einsum("sk,ks->s", changes[fold], terms)
        errors = np.where(free, jackknife_error(replicates), np.inf)
        return Fit(bounded, values, errors, by_skew, distinct, replicates, measured, links, unfitted)

    def links_scale(self, j: int, fit: Fit, factor: float) -> tuple[float, bool]:
        """Return the factor on the links' torque that explains a motor's far better than 1 does, or else 1.

        With it, return whether the log would show a torque that is out by ``factor``.
        """
        basis = np.linalg.qr(self._terms[j][:4].T)[0]
        rows = self._rows(j, np.array([fit.measured[j], fit.links[j]]))
        measured, links = rows - rows @ basis @ basis.T  # what no drive's values can imitate
        if rms(links) <= LEAST_DISTINCT * rms(rows[1]):
            return 1.0, False
        scale = float(measured @ links / (links @ links))
        left, faintest = rms(measured - scale * links), _FAINTEST * rms(rows[0])
        is_better = abs(scale - 1.0) * rms(links) > faintest and left < 0.7 * rms(measured - links)
        return scale if is_better else 1.0, (factor - 1.0) * rms(links) > max(left, faintest)

    def errors_by_clipping(self, j: int, fit: Fit, clipped: Mask) -> Array:
        """Return half the most that the loss of a motor's largest torques can move its values, at the usual misfit.

        No real friction is quite the model's. That misfit comes back in each cycle, so no block shows what it does
        when the same part of each cycle is lost.
        """
        motion, stretches = self._motion, ndimage.label(~self._motion.sound[j])[0]
        lost = np.isin(stretches, stretches[clipped & (stretches > 0)])
        terms, used = motion.terms[j], motion.weights[j] > 0.0
        left = lowpass(
            fit.measured[j] - fit.links[j] - fit.values[4 * j : 4 * j + 4] @ terms, motion.bands[j], motion.step
        )
        shares = motion.weights[j] * terms**2
        misfit = np.sqrt(shares @ left**2 / np.maximum(shares.sum(axis=1), 1e-300)).max()
        kept, whole = (np.diag(np.linalg.pinv(terms[:, rows] @ terms[:, rows].T)) for rows in (used, used | lost))
        return np.asarray(0.5 * misfit * np.sqrt((used | lost).sum() * np.maximum(kept - whole, 0.0)))

    def _activity(self, j: int) -> Array:
        """Blocks share out the time in which motors turn, so that none is left with nothing to say."""
        return np.asarray(self._motion.weights[j] / self._motion.weights[j].sum())

    def _stride(self, j: int) -> int:
        return max(1, int(1.0 / (3.0 * self._motion.bands[j] * self._motion.step)))

    def _rows(self, j: int, signals: Array) -> Array:
        motion = self._motion
        return lowpass(motion.weights[j] * signals, motion.bands[j], motion.step)[..., :: self._stride(j)].copy()

    def _unknowns(self, j: int) -> list[int]:
        return [*range(4 * j, 4 * j + 4), *range(self.skew_at, self.size)]

    def _measured(self, values: Array) -> Array:
        return shifted(self._motion.torque, values[self.skew_at] / self._motion.step)

    def _known(self, values: Array) -> Array:
        """The payload is a small ball, so its inertia about the tool follows from its mass and its centre."""
        load, links = values[self.skew_at + 1 : self.bearings_at], self._links
        if load.size:
            links = links + np.tensordot(load, self._payload, 1)
            if np.linalg.norm(load[1:]) < _FARTHEST_PAYLOAD * load[0]:
                inertia = inertia_entries(point_inertia(load[0], load[1:] / load[0]))
                links += np.tensordot(np.add(inertia, ball_inertia(load[0])), self._payload_inertia, 1)
        return self._motion.through_gears(self._model, links)

    def _rough_skew(self, values: Array) -> float:
        skews, known = np.linspace(-LONGEST_SKEW, LONGEST_SKEW, 11)[1:-1], self._known(values)
        costs = np.zeros(len(skews))
        for j in self._motors:
            later = np.array([shifted(self._motion.torque[j], skew / self._motion.step) for skew in skews])
            rows, basis = self._rows(j, later - known[j]), np.linalg.qr(self._terms[j].T)[0]
            costs += np.log(np.sum((rows - rows @ basis @ basis.T) ** 2, axis=1) + 1e-300)
        return float(skews[np.argmin(costs)])

    def _converge(self, free: Mask, start: Array, progress: Progress) -> tuple[Array, Regression]:
        """Newton's method on the skew, with each motor weighted by its own residual."""
        motion, at, values = self._motion, self.skew_at, start.copy()
        for done in range(_MOST_ROUNDS):
            progress(0.4 + 0.5 * done / _MOST_ROUNDS)
            regression, measured, known = Regression(self.size), self._measured(values), self._known(values)
            for j in self._motors:
                fixed, own = self._terms[j], values[4 * j : 4 * j + 4]
                slopes = derivative(np.array([measured[j], known[j] + own @ motion.terms[j]]), motion.step)
                rest, whole, slope, clean = self._rows(j, np.vstack([measured[j] - known[j], measured[j], -slopes]))
                rest -= values[self.bearings_at :] @ fixed[self.bearings_at - at + 3 :]
                scatter = max(rms(rest - own @ fixed[:4]) if done else rms(whole), _FINEST * rms(whole), 1e-300)
                terms, instruments = (np.insert(fixed, 4, each, axis=0) / scatter for each in (slope, clean))
                side = rest / scatter + values[at:] @ terms[4:]
                regression.add(self._unknowns(j), terms, side, self._blocks[:: self._stride(j)], instruments)
            moving = free.copy()
            moving[at] &= done > 0  # the skew's instrument needs values first
            before, values = values, regression.solve(moving, np.where(np.arange(self.size) < at, start, values))
            if abs(values[at] - before[at]) > 2 * USUAL_SKEW:
                values[at] = before[at] + np.copysign(2 * USUAL_SKEW, values[at] - before[at])
                moving[at] = False
                values = regression.solve(moving, values)
            settled = np.allclose(values[at + 1 :], before[at + 1 :], 1e-3, 1e-6)
            if done >= 2 and settled and abs(values[at] - before[at]) < 2e-6:
                break
        return values, regression

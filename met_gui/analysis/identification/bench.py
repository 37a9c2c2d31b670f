"""Fitting the rotor and the friction of a servo bench to what MET read from it.

A bench runs the joint's PID on a set point that is held from one exchange to the next, so it hurries and slows within
each stair. Its torque is read at the stair's end, while it slows, and can be many times the mean or of the other sign.
No regression on those readings holds. So the bench is simulated on the same stairs, and its values are changed until
the simulated readings are the real ones.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import least_squares

from met_gui.analysis.identification.filters import Mask, lowpass, rate_spectrum, rms
from met_gui.analysis.identification.regression import BLOCKS, FOLDS, Regression, blocks_of, jackknife_error
from met_gui.analysis.identification.result import drive_values
from met_gui.devices.couplings.reference_model import DEAD_BAND, STEP
from met_gui.devices.driver import Traits
from met_gui.dynamics.batch_rnea import BodyMotions
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.model.drive import Drive
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.recording.joint_channels import fresh_readings
from met_gui.servo.laws.catalog import equivalent_pid
from met_gui.servo.records import Status

_SETTLING = 10  # readings, in which the simulation forgets how it was started
_FEWEST_READINGS = 5 * BLOCKS
_UNEVEN = 0.3  # of the usual period. After a stair that is out by more, it is not known when the bench was read
_OUTLIER = 5.0  # times the usual misfit
_WORST_RESIDUAL = 0.35  # of the torque that the load does not take
_ROUNDS = 3
_FINEST = 0.005  # of a value, since what the bench was sent is itself rebuilt from telemetry
_LONGEST_LAG = 1.0  # [s]
_NOT_FOLLOWING = Status.DEVICE_STALLED | Status.DEVICE_LATE | Status.STOPPED


def is_bench(traits: Traits) -> bool:
    """Whether a device runs the joint's PID on the set points that it is sent, and reads its torque."""
    return traits.takes_gains and traits.reads_effort and "position" in traits.outputs


class _Stretch(NamedTuple):
    readings: slice
    drive: Drive  # in force


@dataclass(frozen=True, eq=False)
class BenchRun:
    """What a bench was sent, at each tick, and what was read from it while its set point moved."""

    step: float
    sent: Array  # (4, ticks): the set point, its rate, the feed-forward and the load
    ticks: NDArray[np.intp]  # at which each reading came
    position: Array
    torque: Array
    stretches: tuple[_Stretch, ...]

    @classmethod
    def of(
        cls,
        channel: Callable[[str], Array],
        step: float,
        model: Manipulator,
        joint: str,
        role: str,
        traits: Traits,
        drives: Sequence[tuple[int, Drive]],
    ) -> "BenchRun":
        """``model`` is the arm as it ran. Each of ``drives`` is in force from its row on."""
        torque, status = channel(f"{joint}.device_torque"), channel(f"{joint}.status").astype(np.int64)
        has_it = (channel(f"{joint}.routed") != 0.0) & (status & _NOT_FOLLOWING == 0)
        sent, rows = np.zeros((4, len(torque))), np.flatnonzero(fresh_readings(np.where(has_it, torque, np.nan)))
        sent[0] = channel(f"{joint}.{'command' if role == 'joint' else 'position'}")
        # A follower is sent the position after a tick, with the rate that was sensed at its start.
        sent[1] = np.gradient(sent[0], step) if role == "joint" else np.roll(channel(f"{joint}.sensed_rate"), 1)
        speed, breaks = np.abs(sent[1, rows]), np.cumsum(~has_it)[rows]
        active = ndimage.binary_dilation(speed > 1e-3 * speed.max(initial=0.0), iterations=_SETTLING + 5)
        if role == "joint" and traits.takes_load:
            sent[2:] = _feedforward_and_load(channel, step, model, model.joint(joint), sent[1])
        sent[1] *= traits.takes_rate
        sent[2] *= traits.takes_feedforward
        in_force = np.searchsorted([row for row, _ in drives], rows, side="right") - 1
        edges = np.flatnonzero(np.diff([active, breaks, in_force]).any(axis=0)) + 1
        kept: list[int] = []
        stretches = []
        for start, stop in pairwise([0, *edges.tolist(), len(rows)]):
            if stop - start > 2 * _SETTLING and active[start]:
                stretches.append(_Stretch(slice(len(kept), len(kept) + stop - start), drives[in_force[start]][1]))
                kept += rows[start:stop].tolist()
        ticks = np.array(kept, np.intp)
        return cls(step, sent, ticks, channel(f"{joint}.device_position")[ticks], torque[ticks], tuple(stretches))

    @property
    def period(self) -> float:
        return self.step * float(np.median(np.diff(self.ticks)))

    @property
    def usable(self) -> Mask:
        """The readings that come after even stairs, and at which the bench moves."""
        usable, stairs = np.zeros(len(self.ticks), bool), self.step * np.diff(self.ticks, prepend=0)
        for stretch in self.stretches:
            usable[stretch.readings][_SETTLING:] = True
        if usable.any():
            uneven = np.abs(stairs - self.period) > _UNEVEN * self.period + self.step
            usable &= (np.convolve(uneven, np.ones(3))[:-2] == 0) & (np.diff(self.position, prepend=0.0) != 0.0)
        return usable

    def at(self, times: Array, values: Array) -> Array:
        """Return values of the readings at times from the run's start, with NaN outside the stretches."""
        found = np.full(len(times), np.nan)
        for readings, _ in self.stretches:
            own = self.step * self.ticks[readings]
            within = slice(*np.searchsorted(times, own[[0, -1]]))
            found[within] = np.interp(times[within], own, values[readings])
        return found

    def simulate(self, values: Array, *, evenly: bool = False) -> Array:
        """Return the positions and the torques that would have been read, at the real times or ``evenly``.

        ``values`` are the inertia, the viscous and Coulomb friction, the offset, and the round trip [s].
        """
        rows = np.arange(self.sent.shape[1])
        read: list[tuple[float, float]] = []
        for readings, drive in self.stretches:
            ticks, position = self.ticks[readings], self.position[readings]
            steps = np.diff(np.round(ticks * self.step / STEP)).astype(int)
            if evenly:
                steps[:], stairs = round(self.period / STEP), self.period / self.step * np.arange(len(ticks))
                ticks = stairs + ndimage.gaussian_filter1d(ticks - stairs, _SETTLING, mode="nearest")
            sent = np.array([np.interp(ticks - values[4] / self.step, rows, each) for each in self.sent])
            sent[1] *= drive.servo.rate_feedforward
            sent[2:] = sent[2:].clip(-drive.peak_effort, drive.peak_effort)
            start = float(position[0]), float(position[1] - position[0]) / self.period, float(self.torque[readings][0])
            read += _readings(values[:4].tolist(), drive, start, sent.T.tolist(), steps.tolist())
        return np.array(read).T

    def with_round_trip(self, plant: Array) -> Array:
        """Return the four values of a plant, and the round trip at which its positions are nearest to the readings."""
        values, usable = np.append(plant, 0.0), self.usable
        rate = np.gradient(self.position)[usable] / self.period
        for _ in range(3):
            values[4] += (self.simulate(values)[0] - self.position)[usable] @ rate / max(rate @ rate, 1e-300)
        return values


def _feedforward_and_load(
    channel: Callable[[str], Array], step: float, model: Manipulator, joint: Joint, command_rate: Array
) -> Array:
    """Return what the simulated arm gave the bench in the role "joint"."""
    q, v = (np.array([channel(f"{j.name}.{what}") for j in model.moving_joints]) for what in ("position", "rate"))
    a, j, servo = np.diff(v, append=v[:, -1:]) / step, model.joint_index(joint.name), joint.drive.servo
    links, weight = (BodyMotions(Mechanism(model), q, k * v, k * a).efforts()[j] for k in (1.0, 0.0))
    rotor, viscous, coulomb, offset = drive_values(joint)
    friction = viscous * command_rate + coulomb * np.sign(command_rate) + offset * (command_rate != 0.0)
    inertial = links - weight + rotor * a[j]
    shares = servo.feedforward, servo.friction_feedforward, servo.acceleration_feedforward
    return np.array([np.dot(shares, [weight, friction, inertial]), -links])


def _readings(
    plant: list[float], drive: Drive, start: tuple[float, float, float], sent: list[list[float]], steps: list[int]
) -> Iterator[tuple[float, float]]:
    """Yield a bench's position and torque at each exchange. It is sent one row of ``sent`` for each of ``steps``."""
    (inertia, viscous, coulomb, offset), (kp, ki, kd), limit = plant, equivalent_pid(drive.servo), drive.peak_effort
    (position, rate, torque), gain = start, 1.0 / max(inertia + viscous * STEP / 2, 1e-12)  # a model may have no rotor
    integral = (torque - sent[0][2] - kp * (sent[0][0] - position) * (not rate)) * bool(ki)
    yield position, torque
    for (goal, goal_rate, feedforward, load), count in zip(sent, steps, strict=False):
        for _ in range(count):
            error = goal - position
            torque = kp * error + integral + kd * (goal_rate - rate) + feedforward
            if goal_rate or abs(error) >= DEAD_BAND:  # it does not wind up past the limit
                growth = ki * STEP * error
                growth = min(growth, max(limit - torque, 0.0)) if error > 0 else max(growth, min(-limit - torque, 0.0))
                integral, torque = integral + growth, torque + growth
            torque = limit if torque > limit else -limit if torque < -limit else torque
            push, left = torque + load - offset, STEP
            if rate:
                acceleration = gain * (push - viscous * rate - math.copysign(coulomb, rate))
                after = rate + acceleration * STEP
                spent, after = (STEP, after) if after * rate > 0.0 else (-rate / acceleration, 0.0)
                position, rate, left = position + spent * (rate + after) / 2, after, STEP - spent
            if left and abs(push) > coulomb:  # from rest
                rate = gain * (push - math.copysign(coulomb, push)) * left
                position += left * rate / 2
        yield position, torque


class BenchFit(NamedTuple):
    values: Array  # as ``BenchRun.simulate`` takes them
    errors: Array  # standard errors
    distinctness: Array  # the share of each one's effect that the others cannot imitate
    simulated: Array  # (2, readings): the positions and the torques
    unfitted: Array  # the torques, by values that were fitted without that part of the run
    used: Mask


def fit_bench(run: BenchRun, joint: Joint, progress: Progress = no_progress) -> BenchFit:
    """Fit from the joint's own values on. Raises if too little was read, or if it is not of such a bench."""
    if (used := run.usable).sum() < _FEWEST_READINGS:
        raise MetError(
            f"the device of {joint.name} was read only {used.sum()} times, at even steps, while it had the joint and "
            "moved; move it for longer, on a computer that is not busy"
        )
    measured, period, drive = np.array([run.position, run.torque]), run.period, run.stretches[-1].drive
    frequency, power = rate_spectrum(np.gradient(run.sent[0, run.ticks]), period)
    top = frequency[np.searchsorted(np.cumsum(power), 0.9 * power.sum())]
    band = min(max(2.0 * top, 10.0 / (len(used) * period)), 0.25 / period)
    lightest = 0.51 * STEP * max(equivalent_pid(each.drive.servo)[2] for each in run.stretches) + 1e-12
    values = run.with_round_trip(np.maximum(drive_values(joint), [2.0 * lightest, 0.0, 0.0, -np.inf]))
    values[4] = min(max(values[4], -period), _LONGEST_LAG)
    effort, speed = float(np.std(run.torque)) or drive.peak_effort, rms(np.diff(run.position)[used[1:]]) / period
    sizes = np.array([values[0], effort / speed, effort, effort, period])
    lowest, highest = [lightest, 0.0, 0.0, -np.inf, -period], [np.inf] * 4 + [_LONGEST_LAG]

    free, blocks = np.ones(5, bool), blocks_of(used.astype(float))
    least = 1e-4 * np.array([[speed * period], [effort]])

    def misfits(values: Array, evenly: bool = False) -> Array:
        progress(0.5)
        return lowpass(np.where(used, run.simulate(values, evenly=evenly) - measured, 0.0), band, period)

    def slopes(values: Array, evenly: bool = False) -> Array:
        here = misfits(values, evenly)
        return np.array([(misfits(values + nudge, evenly) - here) / nudge.sum() for nudge in np.diag(1e-3 * sizes)])

    scatter = np.maximum(np.std(misfits(values), axis=1, keepdims=True), least)
    values = least_squares(
        lambda values: (misfits(values) / scatter).ravel(),
        values,
        lambda values: (slopes(values) / scatter).reshape(5, -1).T,
        (lowest, highest),
        "dogbox",
        ftol=0.02,
        x_scale=sizes,
        max_nfev=10,
    ).x
    # An exchange's time is known only to a tick or two, and least squares is biased by that noise in its terms.
    # The terms of a bench that is read at even steps do not share it, so they are the instruments.
    left = np.abs(run.simulate(values) - measured)
    used = used & (left <= _OUTLIER * np.quantile(left[:, used], 0.8, axis=1, keepdims=True) + least).all(axis=0)
    terms, instruments = slopes(values), slopes(values, evenly=True)
    for _ in range(_ROUNDS):
        regression, rest = Regression(5), -misfits(values)
        for k, scatter in enumerate(np.maximum(np.std(rest, axis=1), least[:, 0])):
            regression.add(
                list(range(5)), terms[:, k] / scatter, rest[k] / scatter, blocks, instruments[:, k] / scatter
            )
        change = regression.solve(free, np.zeros(5))
        values = np.clip(values + change.clip(-0.3 * sizes, 0.3 * sizes), lowest, highest)

    simulated, own = run.simulate(values), run.torque + run.sent[3, run.ticks]
    share = rms((simulated[1] - run.torque)[used]) / max(min(rms(run.torque[used]), rms(own[used])), 1e-300)
    if share > _WORST_RESIDUAL:
        raise MetError(
            f"a rotor under the joint's PID leaves {share:.0%} of the torque of {joint.name} unexplained; "
            "check the torque's sign and scale in the device's profile, and that nothing else loads its shaft"
        )
    errors = np.hypot(jackknife_error(regression.replicates(free, np.zeros(5))), _FINEST * values)
    folds = values + (regression.replicates(free, np.zeros(5), FOLDS) - change).clip(-sizes, sizes)
    unfitted = np.choose(blocks // (BLOCKS // FOLDS), [run.simulate(np.maximum(each, lowest))[1] for each in folds])
    return BenchFit(values, errors, regression.distinctness(free), simulated, unfitted, used)

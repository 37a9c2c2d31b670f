"""A log's motion, made fit for regression: smoothed, differentiated, thinned, and in the motors' coordinates.

The torque and every term that explains it go through the same filter, so the filter biases nothing.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from met_gui.analysis.identification.filters import (
    REACH,
    Mask,
    bridged,
    derivative,
    distance_from,
    fade,
    long_gaps,
    lowpass,
    rate_spectrum,
)
from met_gui.analysis.identification.result import drive_values
from met_gui.analysis.identification.signals import Signals
from met_gui.dynamics.batch_rnea import BodyMotions
from met_gui.dynamics.mechanism import Mechanism
from met_gui.model.geometry import Array
from met_gui.model.linkages import motion_matrix, transmission_matrix
from met_gui.model.manipulator import Manipulator

LONGEST_SKEW = 0.05  # [s]
_WIDEST_BAND = 20.0  # [Hz] unless the motion is faster; above it gears and links ring
_NOISE_SHARE = 2e-4  # of the acceleration's variance. The inertia comes out too small by this share
_SLOWEST = 0.001  # of the top speed. Slower than this a joint may be stuck, and its friction is then anything
_SLOWEST_COUPLED = 0.01  # the same for a joint whose rate is the difference of two motors'
_BRIEFEST_STICK = 0.015  # [s] a shorter one biases nothing
_CHUNK = 8192  # samples, whose recursion stays in the processor's cache


def _band(position: Array, step: float, *, measured: bool) -> tuple[float, float]:
    """Return the band [Hz] in which the acceleration stands clear of the noise, and that noise's density [rad²/Hz]."""
    frequency, power = rate_spectrum(position, step)
    gain = (2.0 / step * np.sin(np.pi * frequency * step)) ** 2  # from the position's variance to the rate's
    noise = float(np.median((power / gain)[len(power) // 5 : len(power) // 2 + 1]))
    # A slower log that was held or interpolated on a finer grid has its noise lower down, and images of itself above.
    travel = np.cumsum(power / gain)
    near = frequency <= max(_WIDEST_BAND, 5.0 * frequency[np.searchsorted(travel, 0.9 * travel[-1])])
    if measured:
        frequency, power, gain = frequency[near], power[near], gain[near]
    top = len(power)
    if measured and top >= 32:
        lower, upper = (float(np.median((power / gain)[top // k : 2 * top // k])) for k in (4, 2))
        noise = max(noise, lower) if lower < 4.0 * upper else noise  # a motion's falls far faster
    clear = np.cumsum(noise * gain**2) <= _NOISE_SHARE * np.cumsum(power * gain)
    moving = np.cumsum(np.where(power > 10.0 * noise * gain, power, 0.0))
    if not moving[-1]:
        return 0.0, noise / frequency[0]
    least = max(1.5 * frequency[np.searchsorted(moving, 0.9 * moving[-1])], 10.0 / (len(position) * step))
    band = max(min(frequency[clear].max(initial=0.0), _WIDEST_BAND), least)
    return min(float(band), 0.15 / step), noise / frequency[0]


def _may_be_stuck(rate: Array, sound: Mask, noise: float, corner: float, step: float) -> Mask:
    """A reversal counts as sliding only if the log is fine enough to show that the motor did not stick there."""
    speed, jitter = np.abs(rate), 2.0 * math.pi * math.sqrt(noise * corner**3 / 3.0)  # the noise's RMS rate
    slowest = max(_SLOWEST * float(np.quantile(speed[sound], 0.99)), 1e-9)
    slow = speed <= max(slowest, 4.0 * jitter)
    if 4.0 * jitter < slowest and corner * _BRIEFEST_STICK > 1.0:
        return np.asarray(ndimage.binary_opening(slow, np.ones(max(2, round(1.0 / (corner * step))))))
    slow[1:] |= rate[1:] * rate[:-1] < 0.0
    return np.asarray(slow)


@dataclass(frozen=True, eq=False)
class Motion:
    """Arrays are (joints, samples). ``terms`` is (joints, 4, samples): acceleration, rate, direction and one."""

    time: Array
    step: float
    corner: float  # [Hz] of the filter that all has passed
    bands: Array  # [Hz] in which each motor's equation is fitted
    joints: tuple[Array, Array, Array]  # position, rate and acceleration
    terms: Array
    torque: Array  # each motor's
    sound: Mask  # far from the gaps and the ends
    sliding: Mask  # the motor surely turns
    weights: Array  # 1 where both hold, fading to 0

    @classmethod
    def of(cls, signals: Signals) -> "Motion":
        model, step, mixing = signals.model, signals.step, transmission_matrix(signals.model)
        motors = mixing @ bridged(signals.position) if signals.motor is None else signals.motor
        gaps = ~np.isfinite(signals.position).all(axis=0)
        presence = np.where(gaps, np.nan, 0.0)
        known = np.where(long_gaps(presence, 2), np.nan, motors)
        held = [max(signals.held.get(int(k), 1) for k in np.flatnonzero(row)) if row.any() else 1 for row in mixing]
        measured = signals.motor is None
        bands, noises = np.array(
            [_band(each[::rows], rows * step, measured=measured) for each, rows in zip(known, held, strict=True)]
        ).T
        corner = min(max(4.0 * bands.max(), 40.0 / (step * len(presence))), 0.2 / step)
        bands = np.where(bands > 0.0, bands, bands.max() or corner / 4.0)
        stride = max(1, int(1.0 / (6.0 * corner * step)))

        def smooth(values: Array) -> Array:
            return lowpass(values, corner, step)

        def differentiated(smoothed: Array) -> tuple[Array, Array, Array]:
            thinned = np.ascontiguousarray(smoothed[:, ::stride])
            return thinned, derivative(thinned, stride * step), derivative(thinned, stride * step, 2)

        smoothed = smooth(bridged(signals.position))
        turned = mixing @ smoothed if signals.motor is None else smooth(motors)
        _, rate, acceleration = differentiated(turned)
        direction = smooth(np.sign(np.gradient(turned, axis=1)))[:, ::stride]
        shares = motion_matrix(model).T
        torque = shares @ smooth(bridged(signals.torque))[:, ::stride]

        short, period = max(2, int(0.1 / (corner * step))), 1.0 / (corner * step * stride)
        lost = long_gaps(presence, short)
        sound, sliding, weights = np.zeros_like(rate, bool), np.zeros_like(rate, bool), np.zeros_like(rate)
        driven = np.array([joint.has_motor for joint in model.moving_joints])
        joints, geared = differentiated(smoothed), coupled_indices(model)
        for j in np.flatnonzero(driven):
            unlogged = long_gaps(signals.torque[driven & (np.abs(shares[j]) > 1e-12)].sum(axis=0), short)
            skew = LONGEST_SKEW / step * (signals.skew is None)
            room = np.minimum(distance_from(lost), distance_from(unlogged) - skew)[::stride] / stride
            room -= REACH * period + 3
            sound[j] = room > 0.0
            if not sound[j].any():
                continue
            slow = _may_be_stuck(rate[j], sound[j], noises[j], corner, stride * step)
            sliding[j] = ~slow
            ramp = 0.25 * period * corner / bands[j]
            weights[j] = fade(np.minimum(room, distance_from(slow) - 0.75 * period) / ramp)
            for k in (k for k in geared if abs(shares[j, k]) > 1e-12):  # its own bearing may stick too
                speed = np.abs(joints[1][k])
                resting = speed <= _SLOWEST_COUPLED * speed[sound[j]].max()
                turning = weights[j] * fade(distance_from(resting) / ramp)
                if turning.sum() > 0.5 * weights[j].sum():  # or else it is held still, and has no friction to fit
                    weights[j] = turning
        terms = np.stack([acceleration, rate, direction, np.ones_like(rate)], axis=1)
        time = signals.time[::stride]
        return cls(time, stride * step, corner, bands, joints, terms, torque, sound, sliding, weights)

    def along(self, model: Manipulator, loads: list[tuple[float, Array, Array]] | None = None) -> Array:
        """Return the motors' efforts for the links, then for each load on the tool: (1 + loads, joints, samples)."""
        mechanism, pieces = Mechanism(model), []
        for start in range(0, len(self.time), _CHUNK):
            bodies = BodyMotions(mechanism, *(each[:, start : start + _CHUNK] for each in self.joints))
            pieces.append([bodies.efforts(), *(bodies.load_efforts(*load) for load in loads or ())])
        return np.asarray(motion_matrix(model).T @ np.concatenate(pieces, axis=2))

    def through_gears(self, model: Manipulator, links: Array) -> Array:
        """Return what each motor gives for the links' efforts, with mimic joints' friction and the gear's loss."""
        shares, efforts, ways = motion_matrix(model), links.copy(), self.terms[:, 2]
        for joint, share, rate in zip(model.moving_joints, shares, self.joints[1], strict=True):
            if joint.mimic:
                _, viscous, coulomb, offset = drive_values(joint)
                efforts += np.outer(share, viscous * rate + coulomb * np.sign(rate) + offset)
        for joint, effort, load, way in zip(model.moving_joints, efforts, links, ways, strict=True):
            if loss := 1.0 - joint.drive.gearbox.efficiency:  # a share of what the driving side gives
                effort += way * np.abs(load) * np.where(load * way > 0.0, loss / (1.0 - loss), loss)
        return efforts


def coupled_indices(model: Manipulator) -> list[int]:
    """Return the joints that do not turn with their own motors, since other joints turn those too."""
    return [j for j, joint in enumerate(model.moving_joints) if joint.drive.gearbox.coupled]

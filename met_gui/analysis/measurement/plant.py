"""A joint's measured plant: its response from torque to position, and the two masses and the delay that fit it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.signal.windows import tukey

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.linear.controller import Complex
from met_gui.analysis.measurement.frequency_response import TRUSTED_COHERENCE, estimate_response
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.logs.log import Log, was_routed
from met_gui.model.drive import Drive, Gearbox, Motor
from met_gui.model.geometry import ZERO, Array
from met_gui.model.limits import LONGEST_DELAY
from met_gui.model.linkages import coupled_joints, motion_matrix, transmission_matrix
from met_gui.model.manipulator import Joint, Link, Manipulator
from met_gui.recording.run import Run
from met_gui.servo.defaults import complete

_FEWEST_POINTS, _NARROWEST = 12, 3.0  # that are trusted, and the least ratio of their highest frequency to the lowest
_WORST_FIT = 0.1  # RMS of the complex logarithm: about 0.9 dB or 6°
_WORTH_A_RESONANCE = 0.4  # of the rigid fit's error
_QUIETEST = 1e-3  # of the excitation's greatest power in a share of a decade; lines with less are noise
_ABOVE_NOISE = 100.0  # the position's power over that of its noise
_UNLIKE = 5.0  # times the model's inertia, either way
_SHORTEST = 256  # samples


class TwoMasses(NamedTuple):
    """A rotor and a link joined by a gear, all as felt at the joint. With infinite stiffness they are one body."""

    rotor: float  # [kg·m² or kg]
    link: float
    viscous: float
    delay: float  # [s]
    spring: float = 0.0  # to the ground, such as gravity's
    stiffness: float = math.inf
    damping: float = 0.0
    feedback: str = "motor"  # the side that the position is of

    @property
    def resonance(self) -> float:
        return math.sqrt(self.stiffness * (1.0 / self.rotor + 1.0 / self.link)) / math.tau

    def response(self, frequency: Array) -> Complex:
        s = 1j * math.tau * frequency
        rotor, link = self.rotor * s**2 + self.viscous * s, self.link * s**2 + self.spring
        yielding = 1.0 / (self.stiffness + self.damping * s) if math.isfinite(self.stiffness) else 0.0 * s
        seen = 1.0 + link * yielding * (self.feedback == "motor")
        return np.asarray(np.exp(-s * self.delay) * seen / (rotor + link + rotor * link * yielding))


@dataclass(frozen=True, eq=False)
class MeasuredPlant:
    """A joint's response from torque to position, in SI, with a fitted model of it."""

    joint: str
    source: str  # in words
    frequency: Array = field(repr=False)  # [Hz]
    response: Complex = field(repr=False)
    coherence: Array = field(repr=False)  # only points from 0.9 up were fitted
    model: TwoMasses
    error: float  # RMS, of the complex logarithm of the trusted points over the model
    from_log: bool = False  # whose units may be wrong

    @property
    def inertia(self) -> float:
        return self.model.rotor + self.model.link

    @property
    def viscous(self) -> float:
        return self.model.viscous

    @property
    def delay(self) -> float:
        """All that lies between the torque and the position as they were logged [s], a skew of the two included."""
        return self.model.delay

    @property
    def resonance(self) -> float:
        """[Hz]; infinite if the measured band shows none."""
        return self.model.resonance

    @property
    def antiresonance(self) -> float:
        """[Hz]; infinite too if the position is the link's."""
        has_one = self.model.feedback == "motor"
        return math.sqrt(self.model.stiffness / self.model.link) / math.tau if has_one else math.inf

    @property
    def band(self) -> tuple[float, float]:
        """The lowest and the highest frequency that is trusted. Beyond them the model is an extrapolation."""
        trusted = self.frequency[self.coherence >= TRUSTED_COHERENCE]
        return float(trusted[0]), float(trusted[-1])

    def describe(self, joint: Joint) -> str:
        low, high = self.band
        inertia = f"{self.inertia:.3g} {'kg' if joint.kind == 'prismatic' else 'kg·m²'}"
        gear = f"a resonance at {self.resonance:.3g} Hz" if math.isfinite(self.resonance) else "no resonance"
        return (
            f"On the plant from {self.source}: {inertia}, {gear} and {1e3 * self.delay:z.1f} ms of delay. It fits "
            f"within {100 * self.error:.1f} % from {low:.3g} to {high:.3g} Hz, and is an estimate beyond. "
            "Dry friction is left out."
        )

    def require_like(self, point: OperatingPoint) -> None:
        """Refuse a log's plant that is so far from the model's that its units are in doubt."""
        if self.from_log and not 1.0 / _UNLIKE < (ratio := self.inertia / point.inertia(self.joint)) < _UNLIKE:
            raise MetError(
                f"{self.source} gives {self.joint} {ratio:.2g} times the model's inertia; check the units and scales "
                "of its torque and position, or if the model is wrong, identify it first"
            )

    def settings(self, settings: Mapping[str, float | str], drive: Drive) -> dict[str, float | str]:
        """Return a servo's settings as they act on the axis of ``operating_point``, with the measured delay.

        A torque may be logged after the servo's own delay, so a shorter measured one never takes that away.
        """
        measured = self.delay - 0.5 / float(settings["sample_hz"]) - drive.motor.current_lag
        delay = min(max(float(settings["delay"]), measured), LONGEST_DELAY)
        return {**settings, "delay": delay, "preset": "none"}

    def operating_point(self, joint: Joint) -> OperatingPoint:
        """Return an axis that has the fitted plant and the joint's servo, for the loop analysis."""
        fit, servo = self.model, joint.drive.servo
        delay = float(self.settings({"delay": servo.delay, "sample_hz": servo.sample_hz}, joint.drive)["delay"])
        drive = Drive(
            effort_limit=joint.drive.peak_effort,
            motor=Motor(fit.rotor, fit.viscous, current_lag=joint.drive.motor.current_lag),
            gearbox=Gearbox(stiffness=fit.stiffness, damping=fit.damping),
            servo=replace(servo, feedback=fit.feedback, delay=delay, preset="none"),
        )
        links = Link("base"), Link("load", fit.link, inertia=(fit.link, fit.link, fit.link, 0.0, 0.0, 0.0))
        axis = Joint(joint.name, joint.kind, "base", "load", drive=drive)
        return OperatingPoint.of(
            new_engine(complete(Manipulator("Measured plant", links, (axis,), "load")), gravity=ZERO)
        )


def fit_plant(
    joint: str,
    source: str,
    lines: Array,
    excitation: Complex,
    torque: Complex,
    position: Complex,
    direction: Complex | None = None,
) -> MeasuredPlant:
    """Estimate a plant from spectra at ``lines`` [Hz] and fit it, or refuse with the cause.

    With the spectrum of the ``direction`` of motion, dry friction is fitted too, so that it is not taken for the plant.
    """
    # As an acceleration the response is level, so a mean over neighbouring lines has no bias.
    frequency, response, coherence = estimate_response(lines, excitation, torque, position * lines**2)
    response, trusted = response / frequency**2, coherence >= TRUSTED_COHERENCE
    at, seen = frequency[trusted], response[trusted]
    if len(at) < _FEWEST_POINTS or at[-1] < _NARROWEST * at[0]:
        raise MetError(
            f"{source} does not show the plant of {joint}: only {len(at)} of {len(frequency)} frequencies are "
            "coherent, or they lie too close together; use a wider or longer chirp, well above the friction"
        )
    weights = np.sqrt(coherence[trusted] / (1.02 - coherence[trusted]))
    rubbing = 0.0 * seen
    if direction is not None:
        per_acceleration = estimate_response(lines, excitation, position * lines**2, direction)[1]
        rubbing = np.nan_to_num(per_acceleration[trusted]) * at**2
    model, error = _best_fit(at, seen, rubbing, weights / math.sqrt(float(np.mean(weights**2))))
    if error > _WORST_FIT:
        raise MetError(
            f"two masses and a delay miss the plant of {joint} by {100 * error:.0f} %; sweep well above the friction, "
            "and past the first resonance but not the second, and check the torque's sign"
        )
    if (model.rotor + model.link) * math.tau * at[-1] < 2.0 * model.viscous:
        raise MetError(f"friction hides the inertia of {joint} up to {at[-1]:.3g} Hz; sweep faster or harder")
    return MeasuredPlant(joint, source, frequency, response, coherence, model, error)


def _best_fit(at: Array, seen: Complex, rubbing: Complex, weights: Array) -> tuple[TwoMasses, float]:
    """A resonance is taken only if it lies in the band and explains most of what one body does not.

    ``rubbing`` is the direction of motion over the position, which a unit of dry friction adds to torque over position.
    """
    friction_size = 1.0 / max(float(np.abs(rubbing * seen).max()), 1e-9 * float(np.abs(seen).min()))
    masses = 1.0 / np.abs(seen * (math.tau * at) ** 2)
    inertia, low, high = float(np.median(masses)), math.tau * float(at[0]), math.tau * float(at[-1])

    def fit(feedback: str, *start: float) -> tuple[TwoMasses, float]:
        def model_of(values: Array) -> TwoMasses:
            whole, viscous, delay, spring, _, *gear = values.tolist()
            whole = inertia * math.exp(whole)
            rigid = TwoMasses(whole / 2, whole / 2, viscous * inertia * low, delay / high, spring * inertia * low**2)
            if not gear:
                return rigid
            rate, ratio, share = math.exp(gear[0]), math.exp(gear[1]), gear[2] if feedback == "motor" else 0.5
            reduced = whole * share * (1.0 - share)
            parts = {"stiffness": reduced * rate**2, "damping": 2.0 * ratio * rate * reduced}
            return rigid._replace(rotor=share * whole, link=(1.0 - share) * whole, feedback=feedback, **parts)

        def misses(values: Array) -> Array:
            model = model_of(values)
            friction = values[4] * friction_size * rubbing * np.exp(1j * math.tau * at * model.delay)
            logarithms = -weights * np.log(seen * (1.0 / model.response(at) + friction))
            return np.concatenate([logarithms.real, logarithms.imag])

        lowest = [-9.0, 0.0, -math.pi, -np.inf, 0.0, math.log(low), -7.0, 1e-3][: 5 + len(start)]
        highest = [9.0, np.inf, 10.0, np.inf, 2.0, math.log(1.5 * high), 0.0, 0.999][: 5 + len(start)]
        found = least_squares(
            misses,
            [0.0, 0.1, 0.1, 0.0, 0.05, *start],
            bounds=(lowest, highest),
            loss="soft_l1",
            f_scale=0.1,
            max_nfev=60,
        )
        return model_of(found.x), math.sqrt(2.0 * float(np.mean(found.fun**2)))

    rigid = fit("motor")
    peak, dip = (math.tau * float(at[k]) for k in (masses.argmin(), masses.argmax()))
    starts = [("motor", peak, min(max((dip / peak) ** 2, 0.01), 0.9)), ("joint", peak, 0.5)]
    starts += [(side, rate, 0.4) for rate in np.geomspace(3.0 * low, high, 4) for side in ("motor", "joint")]
    fits = (fit(side, math.log(1.001 * rate), -3.0, share) for side, rate, share in starts)
    # Next to no inertia behind great friction and a soft gear can imitate a mass.
    sound = (each for each in fits if each[0].rotor + each[0].link > masses.min() / _UNLIKE)
    elastic = min(sound, key=lambda each: each[1], default=rigid)
    is_needed = rigid[1] > 0.02 and elastic[1] < _WORTH_A_RESONANCE * rigid[1]
    return elastic if is_needed and elastic[0].resonance <= at[-1] else rigid


def plant_of_log(log: Run, joint: str, source: str) -> MeasuredPlant:
    """Return the plant that a chirp, or any other broad excitation, shows in the longest stretch with no gap."""
    telemetry = (log.recording or log if isinstance(log, Log) else log).telemetry
    names = {channel.name for channel in telemetry.channels}

    def read(*choices: str) -> Array | None:
        name = next((each for each in choices if each in names), None)
        ticks = telemetry.ticks
        return telemetry.read(ticks.start, ticks.stop, [telemetry.column(name)])[1][:, 0] if name else None

    routed = read(f"{joint}.routed")
    if (routed is not None and routed.any()) or (isinstance(log, Log) and was_routed(log, joint)):
        raise MetError(
            f"a device had {joint} in {source}; measure a sweep while it is engaged, which allows for the bus"
        )
    position, torque = read(f"{joint}.encoder", f"{joint}.position"), read(f"{joint}.demand", f"{joint}.torque")
    if position is None or torque is None:
        raise MetError(
            f"{source} has no {'position' if position is None else 'torque'} of {joint}, so it shows no plant"
        )
    if joint in coupled_joints(log.model) and f"{joint}.encoder" not in names:  # the servo's plant is its motor's
        j, joints = log.model.joint_index(joint), [each.name for each in log.model.moving_joints]

        def at_motor(quantity: str, shares: Array) -> Array:
            needed = {joints[k]: shares[k] for k in np.flatnonzero(np.abs(shares) > 1e-12)}
            if absent := [name for name in needed if f"{name}.{quantity}" not in names]:
                raise MetError(f"{source} has no {quantity} of {absent[0]}, which is coupled to {joint}; log it too")
            return np.asarray(sum(share * read(f"{name}.{quantity}") for name, share in needed.items()))

        position = at_motor("position", transmission_matrix(log.model)[j])
        torque = at_motor(
            "torque", motion_matrix(log.model)[:, j] * [each.has_motor for each in log.model.moving_joints]
        )
    edges = np.flatnonzero(np.diff(np.isfinite(position + torque), prepend=False, append=False)).reshape(-1, 2)
    kept = slice(*max(edges.tolist(), key=lambda edge: edge[1] - edge[0], default=(0, 0)))
    if kept.stop - kept.start < _SHORTEST or not (np.ptp(position[kept]) and np.ptp(torque[kept])):
        raise MetError(f"{source} has no stretch of {_SHORTEST} samples in which {joint} moves under a changing torque")
    lines, window = np.fft.rfftfreq(kept.stop - kept.start - 2, telemetry.step), tukey(kept.stop - kept.start - 2, 0.1)

    def acceleration(signal: Array) -> Complex:
        """Second differences, centred on the torque's samples. The window would smear a position's low frequencies."""
        return np.fft.rfft(np.diff(signal[kept], 2) * window)

    efforts = np.fft.rfft((torque[kept][1:-1] - torque[kept].mean()) * window)
    injection, command = read("loop.injection"), read(f"{joint}.command")
    if injection is not None and injection[kept].any():
        excitation = np.fft.rfft(injection[kept][1:-1] * window)
    elif command is not None and np.isfinite(command[kept]).all() and np.ptp(command[kept]):
        excitation = acceleration(command)
    else:
        excitation = efforts
    # Where nothing was put in, a closed loop is coherent too, but shows its controller and not its plant.
    power = np.convolve(np.abs(excitation) ** 2, np.ones(9), "same") * lines
    used = (power >= _QUIETEST * power.max()) & (np.arange(len(lines)) >= 4) & (lines < 0.4 / telemetry.step)
    places = acceleration(position) / -(np.maximum(2.0 * np.sin(math.pi * lines * telemetry.step), 1e-9) ** 2)
    sizes = np.convolve(np.abs(places) ** 2, np.ones(9), "same")
    used &= sizes > _ABOVE_NOISE * np.median(sizes[-len(sizes) // 5 :])
    direction = np.fft.rfft(np.sign(np.gradient(position[kept]))[1:-1] * window)
    spectra = (each[used] for each in (excitation, efforts, places, direction))
    plant = fit_plant(joint, source, lines[used].astype(np.float64), *spectra)
    if plant.delay < min(-0.25 * telemetry.step, -0.005 / plant.band[1]):
        raise MetError(
            f"in {source}, {joint} moves {-1e3 * plant.delay:.2g} ms before its torque, so the torque's time stamps "
            "are late and hide the loop's delay; log both on one clock"
        )
    return replace(plant, from_log=True)

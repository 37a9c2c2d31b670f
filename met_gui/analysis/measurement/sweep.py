"""Measuring a live joint's open-loop frequency response with a swept sine."""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.conditions.structure import with_payload
from met_gui.analysis.identification.bench import BenchRun, fit_bench, is_bench
from met_gui.analysis.linear.controller import COMMAND_RATE, ERROR, Complex, Controller
from met_gui.analysis.linear.mechanics import feedforward_changes
from met_gui.analysis.measurement.capture import (
    Channels,
    capture,
    likely_causes,
    reading_channel,
    require_undisturbed,
)
from met_gui.analysis.measurement.frequency_response import TRUSTED_COHERENCE, estimate_response
from met_gui.analysis.measurement.plant import MeasuredPlant, TwoMasses, fit_plant
from met_gui.analysis.stability.loop import JointLoop
from met_gui.analysis.stability.specification import decibels
from met_gui.devices.driver import Traits
from met_gui.devices.profiles import traits_of
from met_gui.engine.commands import Sweep
from met_gui.engine.engine import Engine
from met_gui.engine.facts import EngagedBefore
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.model.linkages import coupled_joints

_AGREEMENT = 1.0, 5.0  # [dB], [°]
_LOWEST, _NARROWEST = 0.0001, 2.0  # [Hz], and the least ratio of the band's ends
_MOST_AGES = 10_000
_DEVICE_TOP = 10.0  # [Hz] unless asked otherwise, real hardware is not shaken faster


@dataclass(frozen=True, slots=True, eq=False)
class MeasuredLoop:
    """A measured open-loop frequency response, with the predicted one."""

    source: str  # the channel
    agrees: bool
    remark: str
    frequency: Array = field(repr=False)  # [Hz]
    open_loop: Complex = field(repr=False)  # NaN where nothing moved, and if a device's own loop cannot be seen
    coherence: Array = field(repr=False)  # 0 to 1; do not believe points under TRUSTED_COHERENCE
    predicted: Complex = field(repr=False)
    plant: MeasuredPlant | str  # or why there is none
    closed_loop: Complex | None = field(
        default=None, repr=False
    )  # of a device, from MET and back, with the bus's delay


def plan_sweep(point: OperatingPoint, joint: str, low: float = 0.0, high: float = 0.0, amplitude: float = 0.0) -> Sweep:
    """Return a sweep from ``low`` to ``high`` [Hz]. What is left at zero is chosen, to span the predicted crossovers.

    The amplitude is of the effort, or of the set point if a device has the joint.
    """
    reading_channel(point, joint)
    index, found, analysed = point.model.joint_index(joint), point.model.joint(joint), JointLoop(point, joint)
    loop = analysed.response(whole=False)
    if not loop.stable and joint not in point.roles:
        raise MetError(f"the loop of {joint} is unstable, so a sweep would measure nothing; lower its gains first")
    stiffness = analysed.stiffness
    nyquist = min(float(loop.frequency[-1]), 0.5 / point.step)  # telemetry has a row for each tick
    crossovers = loop.crossovers or (loop.bandwidth if loop.bandwidth > 0.0 else 1.0,)
    top = min(0.9 * nyquist, _DEVICE_TOP if joint in point.roles else math.inf)
    high = high or min(max(8.0 * max(crossovers), 10.0 * low), top)
    low = low or min(max(min(crossovers) / 8.0, 0.02), high / 30.0)
    if high > nyquist:
        raise MetError(
            f"a sweep of {joint} can reach {nyquist:g} Hz, half the rate of its samples; lower the end of the band"
        )
    if not _LOWEST <= low <= high / _NARROWEST:
        raise MetError(
            f"a sweep cannot go from {low:g} to {high:g} Hz; start at {_LOWEST:g} Hz or more, and end at least "
            f"{_NARROWEST:g} times as high"
        )
    duration = min(max(12.0 / low, 10.0), max(120.0, 2.0 / low))
    small = 0.01 if found.kind == "revolute" else 0.002
    if joint in point.roles:
        most = (found.drive.rate_limit or math.inf) / (math.tau * high)
        if amplitude > most:
            raise MetError(
                f"at {high:g} Hz that amplitude is {amplitude / most:.3g} times too fast for {joint}; lower either"
            )
        return Sweep(joint, amplitude or min(small, 0.8 * most), low, high, duration, "command")
    if (spare := point.spare_effort(index)) <= 0.0:
        raise MetError(f"{joint} has no effort to spare in this pose; raise its effort limit, or move the arm")
    if amplitude > spare:
        raise MetError(
            f"{joint} has {spare:.4g} {found.effort_unit} to spare in this pose; lower the sweep's amplitude"
        )
    return Sweep(joint, amplitude or float(min(0.4 * spare, 0.5 * small * stiffness)), low, high, duration, "effort")


def measure_sweep(
    engine: Engine, sweep: Sweep, progress: Progress = no_progress, call: Callable[..., MeasuredLoop] = operator.call
) -> MeasuredLoop:
    """Sweep a joint that is at rest, and let it ring down. Blocks, so call it off the window's thread.

    The analysis goes through ``call``. A device's takes seconds of Python, which a window gives to another process.
    """
    point, joint = OperatingPoint.of(engine), sweep.joint
    _require_measurable(point, sweep)
    sweep.encode(engine.context())
    names = ["loop.injection", f"{joint}.demand", reading_channel(point, joint), f"{joint}.encoder"]
    names += {f"{joint}.device_torque"} & {channel.name for channel in engine.telemetry.channels}
    names += [f"{name}.{quantity}" for name in point.joints for quantity in ("position", "rate")]
    names += [f"{joint}.command", f"{joint}.sensed_rate"]
    engaged = (event.facts for event in engine.log.in_force_before(engine.snapshot())) if point.roles else ()
    devices = (each.device for each in engaged if isinstance(each, EngagedBefore) and each.joint == joint)
    device = next(map(traits_of, devices), None)
    try:
        channels = capture(engine, point, joint, sweep, 1.25 * sweep.duration, names, progress)
    except BaseException:
        with suppress(MetError):  # a stopped arm refuses it, and is not sweeping
            engine.submit(replace(sweep, amplitude=0.0))
        raise
    return call(analyse_sweep, channels, point, sweep, device)


def _require_measurable(point: OperatingPoint, sweep: Sweep) -> None:
    if not sweep.amplitude:
        raise MetError("a sweep of zero amplitude shows nothing; give it one")
    if sweep.into == "command" and sweep.joint not in point.roles and sweep.joint in coupled_joints(point.model):
        raise MetError(f'the set point of {sweep.joint} may drive several motors; sweep into="effort"')
    is_controlled = point.model.joint_index(sweep.joint) in point.controlled
    if sweep.into == "command" and sweep.joint not in point.roles and is_controlled:
        raise MetError(f'a controller of your own may shape the set point of {sweep.joint}; sweep into="effort"')
    if sweep.joint in point.roles and sweep.into != "command":
        raise MetError(f'a device has {sweep.joint}, and only its set point reaches it; sweep into="command"')


def _hold(frequency: Array, period: float, step: float) -> Complex:
    """Return what telemetry does to a demand: each row has the last sample's, whose age goes round a cycle."""
    ages = Fraction(step / period).limit_denominator(_MOST_AGES).denominator
    turn = np.pi * frequency * period
    return np.asarray(np.exp(-1j * turn * (1.0 - 1.0 / ages)) * np.sin(turn) / (ages * np.sin(turn / ages)))


def _spectra(channels: Channels, point: OperatingPoint, sweep: Sweep) -> tuple[Array, Callable[[Array], Complex]]:
    """Return the frequencies that were swept, and a function that gives a signal's spectrum at them."""
    lines = np.fft.rfftfreq(len(channels["loop.injection"]) - 1, point.step).astype(np.float64)
    swept = (lines >= 1.2 * sweep.low_hz) & (lines <= 0.85 * sweep.high_hz)
    swept &= (sweep.joint in point.roles) | (lines < 0.5 * point.servo(point.servo_index(sweep.joint)).sample_hz)
    # Differences end at zero even if friction leaves the joint somewhere else, so nothing leaks between lines.
    return lines[swept], lambda signal: np.fft.rfft(np.diff(signal))[swept]


def analyse_sweep(
    channels: Channels, point: OperatingPoint, sweep: Sweep, device: Traits | None = None
) -> MeasuredLoop:
    """Work out the loop from a run that holds one whole sweep, from rest to rest.

    ``point`` is the state before it, and ``device`` the traits of one that has the joint.
    """
    _require_measurable(point, sweep)
    require_undisturbed(channels, point, sweep.joint)
    if not channels["loop.injection"].any():
        raise MetError("there is no sweep in this run")
    if sweep.joint in point.roles:
        return _device_loop(channels, point, sweep, device)
    joint, index = sweep.joint, point.model.joint_index(sweep.joint)
    (lines, spectrum), tuning = _spectra(channels, point, sweep), point.tunings[index]
    put_in, hold = spectrum(channels["loop.injection"]), _hold(lines, tuning["period"], point.step)
    demand = spectrum(channels[f"{joint}.demand"]) / hold
    demand -= spectrum(feedforward_changes(channels.__getitem__, point, index))
    if sweep.into == "command":
        gains = Controller.of(tuning).response(lines)
        put_in = put_in * (gains[ERROR] + 2j * np.pi * lines * gains[COMMAND_RATE])
    measured = estimate_response(lines, put_in, demand, put_in - demand)
    try:
        rates = np.array([channels[f"{name}.rate"] for name in point.joints])
        direction = spectrum(np.sign(point.posture.structure.transmission[index] @ rates))  # the motor's
        position = spectrum(channels[f"{joint}.encoder"]) / hold
        plant: MeasuredPlant | str = fit_plant(
            joint, "a sweep of the simulation", lines, put_in, demand, position, direction
        )
    except MetError as error:
        plant = str(error)
    return _compare(channels, point, joint, plant, *measured)


def _device_loop(channels: Channels, point: OperatingPoint, sweep: Sweep, device: Traits | None) -> MeasuredLoop:
    """Seen from MET, a device's response has the bus's delay in it, which its own loop has not."""
    joint, source, (lines, spectrum) = (
        sweep.joint,
        reading_channel(point, sweep.joint),
        _spectra(channels, point, sweep),
    )
    put_in, position = spectrum(channels["loop.injection"]), spectrum(channels[source])
    frequency, closed_loop, coherence = estimate_response(lines, put_in, put_in, position)
    try:
        plant = _bench_plant(channels, point, sweep, device)
        margins = (own := JointLoop(plant.operating_point(point.model.joint(joint)), joint)).margins()
    except MetError as error:
        remark = (
            f"This is the closed loop through the bus, with its delay. The device's own margins are unknown: {error}."
        )
        unknown = np.full_like(closed_loop, np.nan)
        return MeasuredLoop(source, False, remark, frequency, unknown, coherence, unknown, str(error), closed_loop)
    fitted = own.open_loop(plant.frequency)
    open_loop = fitted * plant.response / plant.model.response(plant.frequency)
    remark = (
        f"The device's own loop, without the bus, has a phase margin of {margins.phase_margin:.0f}° at "
        f"{margins.phase_margin_frequency:.3g} Hz, taking its timing to be the model's."
    )
    if margins.phase_margin_frequency > plant.band[1]:
        remark += f" That is an estimate: the sweep shows the plant only up to {plant.band[1]:.2g} Hz."
    return MeasuredLoop(source, True, remark, frequency, open_loop, plant.coherence, fitted, plant, closed_loop)


def _bench_plant(channels: Channels, point: OperatingPoint, sweep: Sweep, traits: Traits | None) -> MeasuredPlant:
    """Return a bench's plant. Its torque readings are no means, so a simulated bench gives the torque that moved it.

    What that bench does not explain, in the position or in the torque, stays in the measured points.
    """
    joint, structure, model = point.model.joint(sweep.joint), point.posture.structure, point.model
    if not (traits and is_bench(traits)):
        raise MetError("it does not report its torque, or does not take MET's gains")
    if joint.mimic or (
        point.roles[joint.name] == "joint" and (structure.floats or structure.bends or structure.constraints)
    ):
        raise MetError("the load that it is sent is not that of rigid links on a still base; sweep it as a follower")
    for holder, load in structure.loads(structure.at_tool):
        model = with_payload(model, load, holder)
    model = replace(model, gravity=structure.gravity_at_base, payloads=())
    run = BenchRun.of(
        channels.__getitem__, point.step, model, joint.name, point.roles[joint.name], traits, [(0, joint.drive)]
    )
    fit, (lines, spectrum) = fit_bench(run, joint), _spectra(channels, point, sweep)
    rows, (inertia, viscous, *_) = np.arange(len(channels["loop.injection"])), fit.values.tolist()
    misses = np.where(fit.used, np.array([run.position, run.torque]) - fit.simulated, 0.0)
    simulated, further, harder = (spectrum(np.interp(rows, run.ticks, each)) for each in (fit.simulated[0], *misses))
    torque = simulated / TwoMasses(inertia / 2, inertia / 2, viscous, 0.0).response(lines) + harder
    put_in = spectrum(channels["loop.injection"])
    return fit_plant(joint.name, "a sweep of the device", lines, put_in, torque, simulated + further)


def _compare(
    channels: Channels,
    point: OperatingPoint,
    joint: str,
    plant: MeasuredPlant | str,
    frequency: Array,
    open_loop: Complex,
    coherence: Array,
) -> MeasuredLoop:
    loop = JointLoop(point, joint)
    predicted, crossovers = loop.open_loop(frequency), np.array(loop.margins().crossovers)
    near = (np.abs(np.log2(frequency[:, None] / crossovers)) <= 1.0).any(axis=1)
    where = "round the crossover" if near.any() else "over the sweep"
    near |= not near.any()
    trusted = near & (coherence >= TRUSTED_COHERENCE) & (predicted != 0.0)
    gain = phase = math.nan
    if trusted.any():
        ratio = open_loop[trusted] / predicted[trusted]
        gain, phase = float(np.abs(decibels(ratio)).max()), float(np.degrees(np.abs(np.angle(ratio))).max())
    coherent = bool(trusted.sum() >= 0.5 * near.sum())
    agrees = coherent and gain <= _AGREEMENT[0] and phase <= _AGREEMENT[1]
    if agrees:
        remark = f"The sweep is within {gain:.2f} dB and {phase:.1f}° of the prediction {where}."
    elif coherent:
        remark = f"The sweep differs from the prediction by up to {gain:.1f} dB and {phase:.0f}° {where}."
    else:
        remark = f"The coherence is low {where}: the joint did not follow the sweep in proportion."
    remark += "" if agrees else f" {likely_causes(channels, point, joint)}"
    return MeasuredLoop(f"{joint}.demand", agrees, remark, frequency, open_loop, coherence, predicted, plant)

"""Measuring a live joint's open-loop frequency response with a swept sine."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.linear.controller import COMMAND_RATE, ERROR, Complex, Controller
from met_gui.analysis.linear.mechanics import feedforward_changes
from met_gui.analysis.measurement.capture import (
    Channels,
    capture,
    likely_causes,
    reading_channel,
    require_undisturbed,
)
from met_gui.analysis.stability.loop import JointLoop
from met_gui.analysis.stability.margins import decibels
from met_gui.engine.commands import Sweep
from met_gui.engine.engine import Engine
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.model.linkages import coupled_joints

TRUSTED_COHERENCE = 0.9
_BAND_SHARE, _FEWEST_LINES = 0.03, 5  # a point is the mean over this much of its frequency, and this many FFT lines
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
    open_loop: Complex = field(repr=False)  # NaN where nothing moved
    coherence: Array = field(repr=False)  # 0 to 1; do not believe points under TRUSTED_COHERENCE
    predicted: Complex = field(repr=False)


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


def measure_sweep(engine: Engine, sweep: Sweep, progress: Progress = no_progress) -> MeasuredLoop:
    """Sweep a joint that is at rest, and let it ring down. Blocks, so call it off the window's thread."""
    point, joint = OperatingPoint.of(engine), sweep.joint
    _require_measurable(point, sweep)
    sweep.encode(engine.context())
    names = ["loop.injection", f"{joint}.demand", reading_channel(point, joint)]
    names += [f"{name}.{quantity}" for name in point.joints for quantity in ("position", "rate")]
    try:
        channels = capture(engine, point, joint, sweep, 1.25 * sweep.duration, names, progress)
    except BaseException:
        with suppress(MetError):  # a stopped arm refuses it, and is not sweeping
            engine.submit(replace(sweep, amplitude=0.0))
        raise
    return analyse_sweep(channels, point, sweep)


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


def _spectra(channels: Channels, point: OperatingPoint, sweep: Sweep) -> tuple[Array, Complex, Complex, Complex]:
    """Return frequencies and three spectra: what was put in, what went round the loop, and what came back."""
    joint, index, injection = sweep.joint, point.model.joint_index(sweep.joint), channels["loop.injection"]
    frequency, tuning = np.fft.rfftfreq(len(injection) - 1, point.step).astype(np.float64), point.tunings[index]
    swept = (frequency >= 1.2 * sweep.low_hz) & (frequency <= 0.85 * sweep.high_hz)
    swept &= (joint in point.roles) | (frequency < 0.5 * tuning["sample_hz"])

    def spectrum(signal: Array) -> Complex:
        # Differences end at zero even if friction leaves the joint somewhere else, so nothing leaks between lines.
        return np.fft.rfft(np.diff(signal))[swept]

    frequency, put_in = frequency[swept], spectrum(injection)
    if joint in point.roles:  # all that is known of a device is where it went, so its feedback is taken as unity
        seen = spectrum(channels[reading_channel(point, joint)])
        return frequency, put_in, put_in - seen, seen
    seen = spectrum(channels[f"{joint}.demand"]) / _hold(frequency, tuning["period"], point.step)
    seen -= spectrum(feedforward_changes(channels.__getitem__, point, index))
    if sweep.into == "command":
        gains = Controller.of(tuning).response(frequency)
        put_in = put_in * (gains[ERROR] + 2j * np.pi * frequency * gains[COMMAND_RATE])
    return frequency, put_in, seen, put_in - seen


def analyse_sweep(channels: Channels, point: OperatingPoint, sweep: Sweep) -> MeasuredLoop:
    """Work out the loop from a run that holds one whole sweep, from rest to rest. ``point`` is the state before it."""
    _require_measurable(point, sweep)
    require_undisturbed(channels, point, sweep.joint)
    if not channels["loop.injection"].any():
        raise MetError("there is no sweep in this run")
    lines, put_in, *signals = _spectra(channels, point, sweep)
    edges = [0]
    while (end := edges[-1]) < len(lines):
        edges.append(max(end + _FEWEST_LINES, int(np.searchsorted(lines, (1.0 + _BAND_SHARE) * lines[end]))))
    edges = [edge for edge in edges if edge <= len(lines)]
    if len(edges) < 4:
        raise MetError("the sweep is too short or too narrow to measure anything; lengthen it, or widen its range")

    def in_bands(values: Complex | Array) -> Complex:
        return np.asarray(np.add.reduceat(values[: edges[-1]], edges[:-1]), np.complex128)

    power = in_bands(np.abs(put_in) ** 2).real
    frequency = in_bands(lines * np.abs(put_in) ** 2).real / power
    round_loop, back = (in_bands(signal * put_in.conj()) for signal in signals)
    shares = [
        np.abs(cross) ** 2 / (power * in_bands(np.abs(signal) ** 2).real + 1e-300)
        for cross, signal in zip((round_loop, back), signals, strict=True)
    ]
    moved = np.minimum(np.abs(back), np.abs(round_loop)) > 1e-9 * power
    open_loop = np.where(moved, back / np.where(moved, round_loop, 1.0), np.nan)
    return _compare(channels, point, sweep.joint, frequency, open_loop, moved * np.minimum(*shares).clip(0.0, 1.0))


def _compare(
    channels: Channels, point: OperatingPoint, joint: str, frequency: Array, open_loop: Complex, coherence: Array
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
    source = reading_channel(point, joint) if joint in point.roles else f"{joint}.demand"
    return MeasuredLoop(source, agrees, remark, frequency, open_loop, coherence, predicted)

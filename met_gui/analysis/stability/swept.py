"""A joint's loop found by sweeping a private simulation, for a controller that has no linear model.

The arm has no dry friction, backlash, counts or noise there, as in the linear model. The sweep goes from rest to rest,
so the ratio of the spectra of the demand and of the chirp is the loop's sensitivity.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.conditions.private_run import private_engine
from met_gui.analysis.linear.controller import Complex
from met_gui.analysis.linear.mechanics import feedforward_changes
from met_gui.analysis.stability.margins import Margins
from met_gui.analysis.stability.specification import decibels
from met_gui.engine.commands import FAULTS, SetFault, SetMode, SetTarget, Sweep
from met_gui.engine.engine import Engine
from met_gui.engine.facts import ControllerFailed
from met_gui.errors import MetError
from met_gui.model.drive import Drive
from met_gui.model.geometry import Array
from met_gui.model.notes import list_names
from met_gui.servo.records import MODES, POSITION_MODE, Status

_LONGEST_WAIT, _MOST_TICKS = 120.0, 1_000_000  # [s], and in one wait or sweep
_STEPS = {"revolute": 0.01, "prismatic": 0.002}
_AT_REST = 2e-3  # of the step, peak to peak
_POINTS_PER_DECADE = 80
_COHERENT, _WIDEST = 0.9, 60.0  # [dB] a gain beyond this either way is lost in what is left of the transients
_SATURATED = Status.EFFORT_LIMIT | Status.VOLTAGE_LIMIT


@dataclass(frozen=True, eq=False)
class SweptLoop:
    margins: Margins
    frequency: Array  # [Hz]
    open_loop: Complex  # NaN if it never came to rest
    closed_loop: Complex
    step_time: Array
    step_response: Array
    stiffness: float  # the largest demand in the step, for its size
    remark: str

    def at(self, frequency: Array) -> Complex:
        """Return the open loop between the points."""
        logarithm = np.log(np.abs(self.open_loop)) + 1j * np.unwrap(np.angle(self.open_loop))
        return np.asarray(np.exp(np.interp(np.log(frequency), np.log(self.frequency), logarithm)))


def _smooth(drive: Drive) -> Drive:
    exact = {"encoder_step": 0.0, "encoder_noise": 0.0, "tachometer_noise": 0.0, "dead_band": 0.0}
    return replace(
        drive,
        motor=replace(drive.motor, coulomb=(0.0, 0.0), stiction=0.0),
        gearbox=replace(drive.gearbox, backlash=0.0, efficiency=1.0),
        servo=replace(drive.servo, rate_source=drive.servo.rate_sensor, **exact),  # type: ignore[arg-type]
    )


class _Rig:
    """Runs the simulation, and keeps the channels at the joint's samples."""

    def __init__(self, engine: Engine, point: OperatingPoint, index: int) -> None:
        self.engine, self.joint, self.period = engine, point.joints[index], float(point.tunings["period"][index])
        self._stride, self.longest = round(self.period / engine.step), min(_LONGEST_WAIT, _MOST_TICKS * engine.step)
        self._servoed = [name for name in point.driven if point.modes[point.model.joint_index(name)] == POSITION_MODE]
        self._names = ["loop.injection", f"{self.joint}.demand", f"{self.joint}.status"]
        self._names += [f"{name}.{quantity}" for name in point.joints for quantity in ("position", "rate")]
        self._columns, self.rows = list(map(engine.telemetry.column, self._names)), np.zeros((0, len(self._names)))

    def __getitem__(self, channel: str) -> Array:
        return self.rows[:, self._names.index(channel)]

    def forget(self) -> None:
        """Keep only the last sample."""
        self.rows = self.rows[-1:]

    def run(self, seconds: float) -> bool:
        """Return False if the arm ran away."""
        engine, pieces, stride = self.engine, [self.rows], self._stride
        end = engine.tick + math.ceil(seconds / self.period) * stride
        while (start := engine.tick) < end and not engine.log.faults:
            engine.advance(min(end - start, engine.ticks_kept // 2))
            pieces.append(engine.telemetry.read(start, engine.tick, self._columns)[1][-start % stride :: stride])
        self.rows, faults = np.vstack(pieces), engine.log.faults
        if faults and isinstance(faults[0].facts, ControllerFailed):
            raise MetError(
                f"the sweep for the margins of {self.joint} ended early. In its private simulation: {faults[0].text}"
            )
        return not faults

    def settle(self, band: float, least: float = 1.0) -> bool:
        """Run until all the servoed joints have kept in a band for the last third of the time. Return if they did."""
        first, waited = len(self.rows), 0.0
        while waited < self.longest:
            if not self.run(more := max(least - waited, 0.5 * waited, 12 * self.period)):
                break
            waited += more
            last = (len(self.rows) - first) // 3
            if all(np.ptp(self[f"{joint}.position"][-last:]) < band for joint in self._servoed):
                return True
            if waited > 8.0 and np.mean(self[f"{self.joint}.status"][first:].astype(np.int64) & _SATURATED > 0) > 0.3:
                break
        return False

    @property
    def saturated(self) -> bool:
        return bool((self[f"{self.joint}.status"].astype(np.int64) & _SATURATED).any())


def _set_up(engine: Engine, point: OperatingPoint) -> None:
    """Give the other joints their modes and faults, and the controller's joints their set points."""
    assert point.controller
    for j, error in zip(point.controlled, point.controller.errors.tolist(), strict=True):
        joint = point.model.moving_joints[j]
        engine.submit(SetTarget(joint.name, joint.clamp(float(point.posture.q[j]) + error)))
    for j in map(point.model.joint_index, point.driven):
        if point.modes[j] != POSITION_MODE:
            engine.submit(SetMode(point.joints[j], MODES[point.modes[j]]))
        for fault in ("dead_motor", "stuck_encoder", "jam"):
            if point.settings[FAULTS[fault]][j]:
                engine.submit(SetFault(point.joints[j], fault))


def sweep_loop(point: OperatingPoint, index: int) -> SweptLoop:
    """Step a joint, to see how quick it is and whether it is stable, and then sweep its demand."""
    own, closed = {each.name: each for each in point.model.constraints}, point.posture.structure.constraints
    if foreign := [each.name for each in closed if each.name not in own]:
        raise MetError(f"a private simulation cannot close {list_names(foreign)}; open that, or measure a sweep")
    joint, period = point.model.moving_joints[index], float(point.tunings["period"][index])
    smooth = point.model.with_drives({each.name: _smooth(each.drive) for each in point.model.moving_joints})
    point = replace(point, model=smooth, step=period / max(2, math.ceil(period / point.step - 1e-9)))
    constraints = tuple(replace(own[each.name], active=True) for each in closed)
    engine = private_engine(point, point.posture.payload, constraints)
    _set_up(engine, point)
    rig, (lower, upper), start = _Rig(engine, point, index), joint.limits, float(engine.readback.targets[index])
    size = min(_STEPS[joint.kind], 0.25 * (upper - lower)) * (1.0 if upper - start >= start - lower else -1.0)
    rests = rig.settle(_AT_REST * abs(size))
    for attempt in range(4 if rests else 0):
        size *= 0.2 if attempt else 1.0
        rig.forget()
        engine.submit(SetTarget(joint.name, start := start + size))
        if not (rests := rig.settle(_AT_REST * abs(size))) or not rig.saturated:
            break
    position, demand = rig[f"{joint.name}.position"], rig[f"{joint.name}.demand"]
    step, kick = (position[1:] - position[0]) / size, float(np.abs(demand - demand[0]).max())
    time = period * np.arange(len(step), dtype=np.float64)
    if not rests:
        nothing, band = np.full(2, np.nan + 0j), np.array([1.0 / time[-1], 0.5 / period])
        margins = Margins(False, -math.inf, -math.inf, -math.inf, math.nan, math.nan, math.nan, ())
        remark = "The arm did not come to rest in that simulation, so it counts as unstable and was not swept."
        return SweptLoop(margins, band, nothing, nothing, time, step, kick / abs(size), remark)

    if abs(step[-1]) < 0.01:
        raise MetError(f"{joint.name} does not follow a step of its set point, so it has no position loop to sweep")
    duration = min(max(6.0 * time[-1], 12.0), rig.longest)
    amplitude = min(0.5 * kick or abs(size) * point.inertia(joint.name), 0.25 * max(point.spare_effort(index), 0.0))
    if not amplitude:
        raise MetError(f"{joint.name} has no effort to spare for a sweep; raise its effort limit, or move the arm")
    for effort in amplitude * 0.2 ** np.arange(3):
        rig.settle(1e-3 * _AT_REST * abs(size), time[-1])
        rig.forget()
        engine.submit(Sweep(joint.name, effort, min(2.0 / duration, 0.01 / period), 0.6 / period, duration))
        rig.run(duration + 3.0 * time[-1])
        if not rig.saturated:
            break
    demand = rig[f"{joint.name}.demand"] - feedforward_changes(rig.__getitem__, point, index)
    frequency, open_loop = _open_loop(rig["loop.injection"], demand, period)
    if len(frequency) < _POINTS_PER_DECADE // 2 or rig.saturated or engine.log.faults:
        raise MetError(
            f"{joint.name} does not follow a sweep in proportion, so it has no margins; judge it by its steps"
        )
    lines = np.fft.rfftfreq(length := max(len(rig.rows), len(step)), period)
    closed_loop = np.interp(frequency, lines, np.fft.rfft(np.diff(step, prepend=0.0), length))
    remark = f"The sweep covers {frequency[0]:.2g} to {frequency[-1]:.3g} Hz, and a margin outside that is not seen."
    margins = _margins(frequency, open_loop, 0.5 / period)
    return SweptLoop(margins, frequency, open_loop, closed_loop, time, step, kick / abs(size), remark)


def _open_loop(injection: Array, demand: Array, period: float) -> tuple[Array, Complex]:
    """Return the frequencies at which the demand is coherent with the chirp, and the loop there."""
    count = (len(demand) - 1) // 2 * 2
    put_in, seen = (np.fft.rfft(np.diff(signal)[:count])[1:] for signal in (injection, demand))
    lines = np.fft.rfftfreq(count, period)[1:]
    edges = np.geomspace(1, len(lines), round(_POINTS_PER_DECADE * math.log10(len(lines)))).astype(int)
    edges = np.unique(edges) - 1

    def in_bands(values: Array | Complex) -> Complex:
        return np.asarray(np.add.reduceat(values, edges), np.complex128)

    power, cross = in_bands(np.abs(put_in) ** 2).real, in_bands(seen * put_in.conj())
    frequency, open_loop = in_bands(lines * np.abs(put_in) ** 2).real / power, power / cross - 1.0
    back = in_bands(np.abs(put_in - seen) ** 2).real
    coherence = np.minimum(
        np.abs(cross) ** 2 / in_bands(np.abs(seen) ** 2).real, np.abs(power - cross) ** 2 / (back + 1e-300)
    )
    kept = (coherence > _COHERENT * power) & (np.abs(decibels(open_loop)) < _WIDEST)
    return frequency[kept], open_loop[kept]


def _margins(frequency: Array, open_loop: Complex, nyquist: float) -> Margins:
    """Return the margins of a loop that is known to be stable."""
    curves = np.array([np.log(frequency), decibels(open_loop), np.unwrap(np.angle(-open_loop))])

    def where_zero(values: Array) -> Array:
        at = np.flatnonzero((values[:-1] > 0.0) != (values[1:] > 0.0))
        return np.asarray(curves[:, at] + np.diff(curves)[:, at] * values[at] / (values[at] - values[at + 1]))

    places, _, angles = where_zero(curves[1])
    crossovers, distances = np.exp(places).tolist(), np.degrees(np.abs(np.angle(np.exp(1j * angles)))).tolist()
    phase, phase_at = min(zip(distances, crossovers, strict=True), default=(math.inf, math.nan))
    critical = [(-gain, math.exp(place)) for place, gain, _ in where_zero(np.sin(0.5 * curves[2])).T.tolist()]
    if frequency[-1] > 0.999 * nyquist and open_loop[-1].real < 0.0:
        critical.append((-float(curves[1, -1]), nyquist))
    if open_loop[0].real < -1.0 and abs(open_loop[1] / open_loop[0] - 1.0) < 0.1:  # it holds up a toppling link
        critical.append((-float(curves[1, 0]), 0.0))
    high, high_at = min((each for each in critical if each[0] > 0.0), default=(math.inf, math.nan))
    low, low_at = max((each for each in critical if each[0] <= 0.0), default=(-math.inf, math.nan))
    return Margins(True, phase, high, -low, phase_at, high_at, low_at, tuple(crossovers))

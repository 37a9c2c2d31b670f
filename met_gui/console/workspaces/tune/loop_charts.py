"""The charts of one loop: Bode, Nyquist, Nichols, poles, and the responses to a step and to a load."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.analysis.stability.specification import decibels
from met_gui.console.charts.data import (
    DASHES,
    GUIDE,
    MARGIN,
    MEASURED,
    PREDICTED,
    Axis,
    ChartData,
    Curve,
    Handle,
    Interval,
    Line,
    Look,
    Note,
    extent,
    fitted_range,
    frequency_axis,
    round_step,
    time_axis,
)
from met_gui.console.formatting import counted
from met_gui.console.workspaces.tune.goal import margin
from met_gui.model.geometry import Array

if TYPE_CHECKING:
    from met_gui.analysis.measurement.plant import MeasuredPlant
    from met_gui.analysis.measurement.step import MeasuredStep
    from met_gui.analysis.measurement.sweep import MeasuredLoop
    from met_gui.analysis.stability.loop import LoopResponse
    from met_gui.analysis.stability.plant_family import PlantFamily
    from met_gui.console.workspaces.tune.measuring import Taken

Complex = NDArray[np.complex128]
CROSSOVER = "crossover"  # the key of its handle; a notch's is the first word of its settings
BODE_TITLES = {"open_loop": "Open loop", "closed_loop": "Closed loop", "plant": "Plant", "sensitivity": "Sensitivity"}
_GAINS = {
    "open_loop": Interval(-60.0, 60.0),
    "closed_loop": Interval(-50.0, 15.0),
    "sensitivity": Interval(-50.0, 15.0),
}
_HIGHEST_STEP = 2.5  # steps; an unstable response leaves the chart
_POLE_REACH = 6.0  # times the loop's highest crossover; faster poles are left out of sight at first
_DAMPINGS = (0.3, 0.7)
_MARK, _BEFORE, _DOT = Look(MARGIN), Look(PREDICTED, faint=True), Look(MEASURED, width=5.0, symbol="o")
_WORST = Look(PREDICTED, DASHES[2], 1.5)


class Drawn(NamedTuple):
    name: str
    response: "LoopResponse"
    look: Look


@dataclass(frozen=True)
class LoopView:
    """All that is drawn of a loop. A law that has no prediction may still have measurements."""

    loop: "LoopResponse | None"
    previous: "LoopResponse | None" = None
    pinned: Sequence[Drawn] = ()
    family: "PlantFamily | None" = None
    step: "Taken[MeasuredStep] | None" = None
    sweep: "Taken[MeasuredLoop] | None" = None
    conditions: str = ""  # under which the prediction holds, if they are not the arm's present ones
    notches: Mapping[str, float] | None = None  # [Hz] those that can be dragged; None if not even the crossover can
    plant: "MeasuredPlant | None" = None  # that the loop is on

    @property
    def drawn(self) -> list[Drawn]:
        """From back to front."""
        before = [Drawn("before", self.previous, _BEFORE)] if self.previous and not self.pinned else []
        return [*before, *self.pinned, Drawn("predicted", self.loop, Look())] if self.loop else []

    def cases(self, part: str) -> Complex | None:
        """Return a row for each pose and payload of the worst case, at the family's frequencies."""
        return self.family.responses(self.loop.model)[part] if self.family and self.loop and self.loop.model else None

    def remark(self, taken: "Taken[MeasuredStep] | Taken[MeasuredLoop] | None") -> str:
        stale = f"The measurement is old: {taken.stale}." if taken and taken.stale else ""
        return " ".join(filter(None, (self.conditions, stale)))


def gain_at(loop: "LoopResponse", hertz: float) -> float:
    """Return the open loop's gain [dB]."""
    return float(np.interp(math.log(hertz), np.log(loop.frequency), decibels(loop.open_loop)))


def phase_of(loop: "LoopResponse", part: str) -> Array:
    """Return the phase [°]. An open loop or a plant is on the turn that has −180° nearest at the crossover."""
    phase = np.degrees(np.unwrap(np.nan_to_num(np.angle(getattr(loop, part)))))
    if abs(phase[-1] - phase[-2]) > 20.0:  # at half the sample rate a response is real, or nothing
        phase[-1] = phase[-2]
    if part == "closed_loop":
        return np.asarray(phase)
    if part == "sensitivity":  # it ends at 1
        return np.asarray(phase - 360.0 * round(phase[-1] / 360.0))
    at = loop.phase_margin_frequency
    anchor = np.interp(at, loop.frequency, phase) if math.isfinite(at) else phase[0] - 1.0
    return np.asarray(phase - 360.0 * math.ceil(anchor / 360.0))


def _phase_near(values: Complex, frequency: Array, loop: "LoopResponse | None", part: str) -> Array:
    """Return the phase of separate points, on the turn that is nearest to the prediction's."""
    guide = np.interp(frequency, loop.frequency, phase_of(loop, part)) if loop else -160.0
    return np.asarray(guide + (np.degrees(np.angle(values)) - guide + 180.0) % 360.0 - 180.0)


def _measured_values(view: LoopView, part: str) -> tuple[str, Array, Complex, Array] | None:
    """Return a name, frequencies, values and their coherence. A measured plant's points follow the gains."""
    loop, plant, sweep = view.loop, view.plant, view.sweep.result if view.sweep else None
    earlier = " earlier" * bool(view.sweep and view.sweep.stale)
    if part == "closed_loop":
        seen = sweep.closed_loop if sweep else None
        return (
            (f"measured{earlier}, with the bus", sweep.frequency, seen, sweep.coherence)
            if sweep and seen is not None
            else None
        )
    if plant and loop and loop.loop != "position":
        fitted = np.interp(
            plant.frequency, loop.frequency, loop.plant if part == "plant" else loop.open_loop, np.nan, np.nan
        )
        found = (
            "measured",
            plant.frequency,
            fitted * plant.response / plant.model.response(plant.frequency),
            plant.coherence,
        )
    elif sweep and part == "plant" and not isinstance(sweep.plant, str):
        found = f"measured{earlier}", sweep.plant.frequency, sweep.plant.response, sweep.plant.coherence
    elif sweep and part != "plant":
        found = f"measured{earlier}", sweep.frequency, sweep.open_loop, sweep.coherence
    else:
        return None
    name, frequency, values, coherence = found
    return name, frequency, 1.0 / (1.0 + values) if part == "sensitivity" else values, coherence


@np.errstate(invalid="ignore")
def _measured_points(view: LoopView, part: str) -> list[tuple[str, Look, Array, Complex]]:
    """Return the trusted points and the doubtful ones."""
    if not (found := _measured_values(view, part)):
        return []
    from met_gui.analysis.measurement.frequency_response import TRUSTED_COHERENCE

    name, frequency, values, coherence = found
    look, trusted = _DOT._replace(ink="muted") if "earlier" in name else _DOT, coherence >= TRUSTED_COHERENCE
    groups = (name, look, trusted), ("doubtful", look._replace(faint=True), ~trusted)
    known = np.isfinite(values)
    return [
        (name, look, frequency[kept & known], values[kept & known])
        for name, look, kept in groups
        if (kept & known).any()
    ]


def _band(view: LoopView) -> Interval | None:
    if not view.loop:
        at = view.sweep.result.frequency if view.sweep else None
        return None if at is None else Interval(0.8 * float(at[0]), 1.25 * float(at[-1]))
    low, high = view.loop.frequency[0], float(view.loop.frequency[-1])
    return Interval(min(10.0 ** math.floor(math.log10(max(3.0 * low, 1e-9 * high))), high / 100), high)


def _upright(at: float, low: float, high: float) -> Curve:
    return Curve("", np.array([at, at]), np.array([low, high]), _MARK)


def bode_charts(view: LoopView, part: str, plant_unit: str) -> tuple[ChartData, ChartData]:
    """Return the gain and the phase of one of ``BODE_TITLES``. ``plant_unit`` is what the plant's 0 dB stands for."""
    loop, gains, phases = view.loop, list[Curve](), list[Curve]()
    if view.family and (cases := view.cases(part)) is not None:
        at = view.family.frequency
        for curves, sizes in ((gains, decibels(cases)), (phases, _phase_near(cases, at, loop, part))):
            curves.append(Curve("worst case", at, sizes.max(axis=0), low=sizes.min(axis=0)))
    for name, each, look in view.drawn:
        if not np.isnan(getattr(each, part)).all():
            gains.append(Curve(name, each.frequency, decibels(getattr(each, part)), look))
            phases.append(Curve(name, each.frequency, phase_of(each, part), look))
    for name, look, at, values in _measured_points(view, part):
        gains.append(Curve(name, at, decibels(values), look))
        phases.append(Curve(name, at, _phase_near(values, at, loop, part), look))
    band, is_open = frequency_axis(_band(view)), part == "open_loop"
    title = BODE_TITLES[part] + f", {plant_unit}" * (part == "plant" and bool(plant_unit))
    levels = Axis("Gain", "dB", _GAINS.get(part) or _plant_range(loop), titled=False, spacing=20.0)
    angles = Axis("Phase", "°", _phase_range(loop, part), titled=False, spacing=90.0)
    remark = view.remark(view.sweep) if gains or not loop else "A sweep gives only the open loop, and no plant."
    gain = ChartData(title, band, levels, gains, [Line(0.0)] * (part != "plant"), remark=remark)
    phases = [replace(curve, in_legend=False) for curve in phases]
    phase = ChartData("Phase", band, angles, phases, [Line(-180.0)] * is_open)
    if loop and is_open:
        return _with_gain_margins(gain, loop, view.notches), _with_phase_margin(phase, loop)
    if loop and loop.stable and part == "sensitivity":
        at_peak = loop.peak_sensitivity_frequency, 20.0 * math.log10(loop.peak_sensitivity)
        note = Note(f"peak {loop.peak_sensitivity:.2f}", *at_peak, MARGIN)
        gain = replace(gain, curves=[*gains, _upright(at_peak[0], 0.0, at_peak[1])], notes=[note])
    return gain, phase


def _plant_range(loop: "LoopResponse | None") -> Interval | None:
    """A sampled plant may fall to nothing at half its sample rate, which would flatten the rest."""
    found = extent(decibels(loop.plant[loop.frequency < 0.8 * loop.frequency[-1]])) if loop else None
    return fitted_range(None, found, 20.0) if found else None


def _phase_range(loop: "LoopResponse | None", part: str) -> Interval:
    if part == "sensitivity":
        return Interval(-110.0, 290.0)
    return Interval(-315.0, 100.0 if loop and phase_of(loop, part).max() > 20.0 else 20.0)


def _with_gain_margins(chart: ChartData, loop: "LoopResponse", notches: Mapping[str, float] | None) -> ChartData:
    curves, notes = list(chart.curves), []
    for value, at, sign in (
        (loop.gain_margin, loop.gain_margin_frequency, -1.0),
        (loop.lower_gain_margin, loop.lower_gain_margin_frequency, 1.0),
    ):
        if loop.stable and math.isfinite(value) and math.isfinite(at):
            curves.append(_upright(at, 0.0, sign * value))
            is_at_edge = bool(at > 0.4 * loop.frequency[-1])
            notes.append(Note(margin(value, "dB"), at, 0.0, MARGIN, (0.5 + 0.5 * is_at_edge, float(sign < 0.0))))
    tip = "Drag to move the notch and set its depth; with Shift, its width"
    handles = [
        Handle(key, at, max(gain_at(loop, at), -55.0), tip, MEASURED, "t") for key, at in (notches or {}).items()
    ]
    if notches is not None and math.isfinite(at := loop.phase_margin_frequency):
        handles.append(Handle(CROSSOVER, at, 0.0, "Drag to move the crossover, by scaling this loop's gain"))
    return replace(chart, curves=curves, notes=notes, handles=handles)


def _with_phase_margin(chart: ChartData, loop: "LoopResponse") -> ChartData:
    if not (math.isfinite(loop.phase_margin) and math.isfinite(at := loop.phase_margin_frequency)):
        return chart
    there = float(np.interp(at, loop.frequency, phase_of(loop, "open_loop")))
    critical = 360.0 * math.floor(there / 360.0) + 180.0
    note = Note(margin(loop.phase_margin, "°"), at, critical, MARGIN, (0.5, float(there < critical)))
    return replace(chart, curves=[*chart.curves, _upright(at, critical, there)], notes=[note])


def coherence_chart(view: LoopView) -> ChartData | None:
    if not (measured := view.plant or (view.sweep.result if view.sweep else None)):
        return None
    from met_gui.analysis.measurement.frequency_response import TRUSTED_COHERENCE

    look = Look("muted" if not view.plant and view.sweep and view.sweep.stale else MEASURED)
    shares = Axis("Coherence", "", Interval(-0.45, 1.45), titled=False, ticks={0.0: "    0", 1.0: "1"})
    curve = Curve("measured", measured.frequency, measured.coherence, look, in_legend=False)
    return ChartData("Coherence", frequency_axis(_band(view)), shares, [curve], [Line(TRUSTED_COHERENCE)])


def _paths(view: LoopView) -> list[tuple[str, Look, Array, Complex, Array]]:
    """Return the open loop's curves for a plane, each with its frequencies, values and phases."""
    found = []
    if view.family and (cases := view.cases("open_loop")) is not None:
        at, worst = view.family.frequency, cases[np.abs(1.0 + cases).min(axis=1).argmin()]
        found.append(("worst case", _WORST, at, worst, _phase_near(worst, at, view.loop, "open_loop")))
    found += [
        (name, look, each.frequency, each.open_loop, phase_of(each, "open_loop")) for name, each, look in view.drawn
    ]
    measured = _measured_points(view, "open_loop")
    return [*found, *((*each, _phase_near(each[3], each[2], view.loop, "open_loop")) for each in measured)]


def _peak_circle(loop: "LoopResponse | None") -> Complex | None:
    """Return the largest circle round −1 that the open loop keeps out of."""
    if not (loop and loop.stable):
        return None
    return np.asarray(np.exp(1j * np.linspace(0.0, math.tau, 181)) / loop.peak_sensitivity - 1.0)


def _critical_point(x: float) -> Curve:
    return Curve("", np.array([x]), np.zeros(1), Look("alarm", width=11.0, symbol="+"))


def nyquist_chart(view: LoopView) -> ChartData:
    turn = np.linspace(0.0, math.tau, 181)
    curves = [Curve("", np.cos(turn), np.sin(turn), GUIDE), _critical_point(-1.0)]
    if (circle := _peak_circle(view.loop)) is not None:
        curves.append(Curve("", circle.real, circle.imag, _MARK._replace(width=1.0)))
    curves += [Curve(name, each.real, each.imag, look, along=at) for name, look, at, each, _ in _paths(view)]
    x, y = Axis("Real part", "", Interval(-2.6, 1.2)), Axis("Imaginary part", "", Interval(-1.8, 1.2))
    lines, remark = [Line(0.0), Line(0.0, True)], view.remark(view.sweep)
    return ChartData("Nyquist", x, y, curves, lines, along=frequency_axis(), square=True, remark=remark)


def nichols_chart(view: LoopView) -> ChartData:
    curves = [_critical_point(-180.0)]
    if (circle := _peak_circle(view.loop)) is not None:
        curves.append(Curve("", np.degrees(np.angle(-circle)) - 180.0, decibels(circle), _MARK._replace(width=1.0)))
    curves += [Curve(name, phase, decibels(each), look, along=at) for name, look, at, each, phase in _paths(view)]
    x, y = Axis("Phase", "°", Interval(-360.0, 0.0), spacing=45.0), Axis("Gain", "dB", Interval(-40.0, 40.0))
    lines = [Line(0.0), Line(-180.0, True)]
    return ChartData("Nichols", x, y, curves, lines, along=frequency_axis(), remark=view.remark(view.sweep))


def pole_chart(view: LoopView) -> ChartData:
    """Return the poles of the whole arm with this loop closed, in the upper half of the s-plane."""
    curves, notes, loop, reach = [], [], view.loop, 1.0
    remark = "A sweep gives no poles." if loop and not loop.model else ""
    if loop and len(loop.poles):
        sizes, rate = np.abs(loop.poles), math.tau * max(loop.crossovers, default=0.0)
        near = (sizes <= max(_POLE_REACH * rate, sizes.min())) | (loop.poles.real > 0.0)
        reach = round_step(max(1.1 * float(sizes[near].max()), 1e-6))
        beyond = int(np.count_nonzero((loop.poles.real < -reach) | (np.abs(loop.poles.imag) > reach)))
        remark = f"Zoom out for {counted(beyond, 'faster pole')}." * bool(beyond)
        for damping in _DAMPINGS:
            left, up = -damping * reach, math.sqrt(1.0 - damping**2) * reach
            curves.append(Curve("", np.array([0.0, 4.0 * left]), np.array([0.0, 4.0 * up]), GUIDE))
            notes.append(Note(f"ζ = {damping}", 0.9 * left, 0.9 * up, "muted"))
    for name, each, look in view.drawn:
        if len(poles := each.poles[each.poles.imag >= 0.0]):
            look = look._replace(width=11.0, symbol="x")
            curves.append(Curve(name, poles.real, poles.imag, look, along=np.abs(poles) / math.tau))
    right = max(0.1 * reach, 1.2 * float(loop.poles.real.max(initial=0.0)) if loop else 0.0)
    x, y = (
        Axis("Real part", "1/s", Interval(-reach, right)),
        Axis("Imaginary part", "rad/s", Interval(-0.1 * reach, reach)),
    )
    along, remark = Axis("Natural frequency", "Hz"), f"{view.conditions} {remark}".strip()
    return ChartData("Poles", x, y, curves, [Line(0.0, True)], notes, along=along, remark=remark)


def step_chart(view: LoopView) -> ChartData:
    loop, drawn = view.loop, view.drawn
    ends = [each.step.settling_time if 0.0 < each.step.settling_time < math.inf else 0.0 for _, each, _ in drawn]
    own = (ends[-1] or float(loop.step_time[-1]) / 1.2) if loop else 0.0
    end = round_step(max(1.2 * min(max([own, *ends]), 4.0 * own), 1e-6)) if loop else 0.0
    curves = []
    for name, each, look in drawn:
        time, response = each.step_time, each.step_response
        if each.stable and each.step.settled:  # it stays where it has settled
            time, response = np.append(time, max(end, time[-1])), np.append(response, response[-1])
        curves.append(Curve(name, time, response, look, in_legend=False))
    if view.step:
        name, look = (
            ("measured earlier", Look("muted", DASHES[1]))
            if view.step.stale
            else ("measured", Look(MEASURED, DASHES[1]))
        )
        curves.append(Curve(name, view.step.result.time, view.step.result.response, look))
    peak = max((float(np.nan_to_num(curve.y).max()) for curve in curves), default=1.0)
    top = min(math.ceil(4 * max(min(peak, _HIGHEST_STEP) + 0.05, 1.2)) / 4, _HIGHEST_STEP)
    title = "Rate step" if loop and loop.loop == "velocity" else "Step"
    x, y = time_axis(Interval(0.0, end) if loop else None), Axis(title, "", Interval(-0.08, top), titled=False)
    return ChartData(title, x, y, curves, [Line(1.0)], remark=replace(view, conditions="").remark(view.step))


def load_chart(view: LoopView, unit: str, factor: float) -> ChartData:
    """Return the link's response to a unit step of load. ``factor`` converts it from SI to ``unit``."""
    curves = [
        Curve(name, each.load_time, factor * each.load_response, look, in_legend=False)
        for name, each, look in view.drawn
        if len(each.load_time)
    ]
    remark = "A sweep gives no response to a load." if view.loop and not view.loop.model else ""
    return ChartData(
        "Load step", time_axis(), Axis("Load step", unit, titled=False), curves, [Line(0.0)], remark=remark
    )

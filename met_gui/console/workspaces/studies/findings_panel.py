"""The Findings panel: one requirement's histogram, envelope of responses, sensitivity and scatter plot."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QWidget

from met_gui.console.charts.chart import Chart
from met_gui.console.charts.data import (
    DASHES,
    LIMIT_DASHES,
    Axis,
    Bars,
    ChartData,
    Curve,
    Ink,
    Interval,
    Line,
    Look,
    Note,
    time_axis,
)
from met_gui.console.formatting import sentence, spoken
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import Choice, button, fill_choice, row, vbox
from met_gui.console.workspaces.common import grid_of
from met_gui.console.workspaces.studies.editor import StudyEditor
from met_gui.model.geometry import Array

if TYPE_CHECKING:
    from met_gui.analysis.studies.findings import Finding, Findings

_BOUND = Look("alarm", LIMIT_DASHES, 1.5)
_CHOSEN: Ink = "text"  # a colour of the palette would be too near that of a failure
_MOST_EFFECTS, _FEWEST_ROWS = 6, 4
_MOST_DOTS, _MOST_SIGNS, _MOST_LISTED = 5000, 40, 12
_STALE = "These are from before the study was changed. Run it again."


def _ink(ink: Ink, stale: bool) -> Ink:
    return "muted" if stale else ink


def _measure(finding: "Finding") -> str:
    measure = finding.requirement.measure
    return {"rms": "RMS", "final": "Final value"}.get(measure) or spoken(measure)


def _channel_words(channel: str) -> str:
    return spoken(channel.replace(".", "_")).replace(".", " ")


def _no_values(finding: "Finding") -> str:
    return f"No finite value: {finding.failures:,} of {finding.judged:,} failed"


def histogram_data(finding: "Finding", stale: bool) -> ChartData:
    across, up = Axis(_measure(finding), finding.requirement.unit), Axis("Cases", titled=False)
    if not (bins := finding.histogram):
        return ChartData("Histogram", across, up, remark=_no_values(finding))
    left, right, totals = bins.edges[:-1], bins.edges[1:], bins.passed + bins.failed
    stacked = (
        ("passed", 0.0 * totals, bins.passed, _ink(0, stale)),
        ("failed", bins.passed, totals, _ink("alarm", stale)),
    )
    return ChartData(
        "Cases",
        across._replace(logarithmic=bins.logarithmic),
        up._replace(range=Interval(0.0, 1.15 * float(totals.max())), spacing=1.0 if totals.max() < 5 else None),
        lines=[Line(bound, upright=True, look=_BOUND) for bound in finding.bounds_near_histogram],
        bars=[
            Bars(name, left[has], right[has], bottom[has], top[has], ink)
            for name, bottom, top, ink in stacked
            if (has := top > bottom).any()
        ],
    )


def envelope_data(findings: "Findings", finding: "Finding", case: int, stale: bool) -> ChartData:
    title, scale = _channel_words(finding.requirement.channel), finding.channel_scale
    up = Axis(title, finding.channel_unit, titled=False)
    if not (spread := finding.envelope):
        why = "A margin has no response in time" if finding.requirement.is_margin else "No case has this response"
        return ChartData("Envelope", time_axis(), up._replace(unit=""), remark=why)
    times, ink = spread.times, _ink(0, stale)
    curves = [Curve("all", times, scale * spread.greatest, Look(ink, width=1.0, faint=True), scale * spread.least)]
    if spread.has_percentiles:
        curves.append(Curve("5–95 %", times, scale * spread.upper, Look(ink, width=1.0), scale * spread.lower))
    curves.append(Curve("median", times, scale * spread.median, Look(ink)))
    if (own := findings.response(finding, case)) is not None:
        curves.append(
            Curve(f"case {case + 1}", np.repeat(times, 2), scale * own, Look(_ink(_CHOSEN, stale), DASHES[0], 1.5))
        )
    scenario = findings.study.scenario
    judged = [at for at in finding.judged_time(scenario.step) if 0.0 < at < scenario.ticks * scenario.step]
    lines = [
        *(Line(level, look=_BOUND) for level in finding.channel_bounds),
        *(Line(at, upright=True) for at in judged),
    ]
    return ChartData(title, time_axis(), up, curves, lines)


def sensitivity_data(findings: "Findings", finding: "Finding", stale: bool) -> ChartData:
    """The greatest effect is at the top, and the k-th at −k. Each name stands above its bar, where it has room."""
    title, across = "What matters most", Axis("Share of the variance", "%", Interval(0.0, 104.0))
    sensitivity, up = finding.sensitivity, Axis(titled=False, ticks={})
    if not (effects := sensitivity.effects[:_MOST_EFFECTS]):
        return ChartData(title, across, up, remark=sensitivity.why_none[:1].upper() + sensitivity.why_none[1:])
    bars, notes = [], []
    for place, effect in enumerate(effects):
        low, index, high = (np.array([100.0 * share]) for share in (effect.low, effect.index, effect.high))
        middle, name = np.array([-place - 0.2]), findings.study.plan.parameters[effect.parameter].title
        bars.append(Bars("", 0.0 * index, index, middle - 0.17, middle + 0.17, _ink(0, stale or not effect.clear)))
        if sensitivity.estimated:
            bars.append(Bars("", low, high, middle - 0.01, middle + 0.01, "text"))
        share = f"{index[0]:.0f} %" if effect.clear else "no clear effect"
        notes.append(Note(f"{name}: {share}", 0.0, -place - 0.08, "text" if effect.clear else "muted"))
    rows = Interval(0.5 - max(len(effects), _FEWEST_ROWS), 0.55)
    return ChartData(title, across, up._replace(range=rows), notes=notes, bars=bars)


def scatter_points(findings: "Findings", finding: "Finding", parameter: int) -> tuple[list[int], Array, Array]:
    """Return the cases that can be plotted, with their parameter and their result. Of very many, some are left out."""
    finite = np.flatnonzero(np.abs(finding.values) < 1e100)
    kept = np.linspace(0, len(finite) - 1, min(len(finite), _MOST_DOTS)).round().astype(int)
    finite = finite[np.argsort(finding.values[finite])[kept]]
    numbers = [finding.numbers[at] for at in finite]
    return numbers, np.array([findings.study.cases[n][parameter] for n in numbers]), finding.values[finite]


def _off_the_axis(finding: "Finding", places: Array) -> list[Note]:
    """Return signs along the top and the bottom, where cases have no value, or one that no axis could hold."""
    asked, notes = finding.requirement, []
    values = np.append(finding.values, np.full(len(finding.valueless), np.nan))
    shown = np.append(asked.per_si * values[np.abs(values) < 1e100], finding.bounds_near_histogram)
    for chosen, text, edge, anchor, allowed in (
        (values >= 1e100, "∞", shown.max(), 1.0, asked.allows(np.inf)),
        (values <= -1e100, "−∞", shown.min(), 0.0, asked.allows(-np.inf)),
        (np.isnan(values), "?", shown.max(), 1.0, False),
    ):
        beyond, ink = np.unique(places[chosen]), _ink("alarm", allowed)
        notes += [Note(text, x, edge, ink, (0.5, anchor)) for x in beyond[:: 1 + len(beyond) // _MOST_SIGNS].tolist()]
    return notes


def scatter_data(findings: "Findings", finding: "Finding", parameter: int, case: int, stale: bool) -> ChartData:
    study, asked = findings.study, finding.requirement
    numbers, x, y = scatter_points(findings, finding, parameter)
    passed, varied = (asked.at_least <= y) & (y <= asked.at_most), study.plan.parameters[parameter]
    curves = [
        Curve(name, x[has], asked.per_si * y[has], look, along=np.array(numbers, float)[has] + 1.0)
        for name, has, look in (
            ("passed", passed, Look(_ink(0, stale), width=5.0, symbol="o")),
            ("failed", ~passed, Look(_ink("alarm", stale), width=7.0, symbol="x")),
        )
        if has.any()
    ]
    if case in finding.numbers and np.isfinite(value := finding.values[finding.numbers.index(case)]):
        at, look = np.array([study.cases[case][parameter]]), Look(_ink(_CHOSEN, stale), width=12.0, symbol="d")
        curves.append(
            Curve(f"case {case + 1}", at, np.array([asked.per_si * value]), look, along=np.array([case + 1.0]))
        )
    by_ratio = bool(finding.histogram and finding.histogram.logarithmic)
    across = Axis(varied.title, varied.unit, logarithmic=study.logarithmic[parameter])
    every = np.array([study.cases[number][parameter] for number in (*finding.numbers, *finding.valueless)])
    if x.size and (low := float(every.min())) < (high := float(every.max())):  # with room, or the ends would be cut
        room = (high / low) ** 0.04 if across.logarithmic else 0.04 * (high - low)
        ends = (low / room, high * room) if across.logarithmic else (low - room, high + room)
        across = across._replace(range=Interval(*ends))
    return ChartData(
        _measure(finding),
        across,
        Axis(_measure(finding), asked.unit, logarithmic=by_ratio, titled=False),
        curves,
        [Line(bound, look=_BOUND) for bound in finding.bounds_near_histogram],
        _off_the_axis(finding, every) if x.size else [],
        remark="" if x.size else _no_values(finding),
        along=Axis("Case"),
    )


class FindingsPanel(QWidget):
    def __init__(self, editor: StudyEditor) -> None:
        super().__init__()
        self._editor, self.parameter = editor, 0  # that which the scatter plot has across
        self._shown: object = None
        self.summary, self.ranking = Remark("Summary of the study"), Remark("What matters most")
        self.case = Remark("The chosen case")
        self.requirement = Choice("Requirement", "The requirement that the plots are about")
        self.histogram = Chart("Histogram", "How many cases gave each value. A click chooses the nearest case")
        self.envelope = Chart("Envelope", "The responses of all the cases, their median, and the chosen case")
        tip = "Each parameter’s first-order Sobol’ index, with any 95 % interval. A click plots the results against it"
        self.sensitivity = Chart("Sensitivity", tip)
        self.scatter = Chart("Scatter plot", "Each case's value against one parameter. A click chooses a case")
        self._body = QWidget()
        charts = grid_of((self.histogram, self.envelope, self.sensitivity, self.scatter), 2)
        charts.setSpacing(4)
        buttons = row(button(editor.open_worst), button(editor.open_chosen), None, button(editor.export))
        vbox(self._body, self.requirement, (charts, 1), self.ranking, self.case, buttons, spacing=4)
        vbox(self, self.summary, (self._body, 99), None, margins=(8, 0, 8, 6), spacing=4)
        self.requirement.activated.connect(editor.choose_requirement)
        self.histogram.clicked.connect(self._choose_by_value)
        self.sensitivity.clicked.connect(self._choose_parameter)
        self.scatter.clicked.connect(self._choose_nearest)
        editor.found.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        editor = self._editor
        self._body.setVisible(editor.findings is not None)
        if not (findings := editor.findings):
            scenario = editor.draft.scenario if editor.draft else None
            asked = [f"• {each.describe(scenario.step)}" for each in scenario.requirements] if scenario else []
            lines = [
                "Once a study has run, what it found is shown here.",
                *["", "Each case is judged on:"] * bool(asked),
            ]
            self.summary.say("\n".join([*lines, *asked[:_MOST_LISTED], *["…"] * (len(asked) > _MOST_LISTED)]), "muted")
            return
        finding, stale, case = findings.requirements[editor.requirement], editor.stale, editor.case
        if finding is not self._shown:
            effects = finding.sensitivity.effects
            self._shown, self.parameter = finding, effects[0].parameter if effects else 0
        tone = "warning" if stale else "text" if findings.passed or not findings.complete else "alarm"
        self.summary.say(f"{_STALE} {findings.summary}" if stale else f"Simulated: {findings.summary}", tone)
        step = findings.study.scenario.step
        texts = {
            str(place): f"{each.failures:,} of {each.judged:,} failed · {each.requirement.describe(step)}"
            for place, each in enumerate(findings.requirements)
        }
        fill_choice(self.requirement, texts, str(editor.requirement))
        self.histogram.show_data(histogram_data(finding, stale))
        self.envelope.show_data(envelope_data(findings, finding, case, stale))
        self.sensitivity.show_data(sensitivity_data(findings, finding, stale))
        self.scatter.show_data(scatter_data(findings, finding, self.parameter, case, stale))
        self.ranking.say(f"{finding.ranking} {finding.left_out}".strip())
        outcome, value = findings.outcomes[case], findings.outcomes[case].values[editor.requirement]
        worst = ", the worst of all," if case == findings.worst else ", the worst here," * (case == finding.worst)
        result = "no value" if value is None else finding.requirement.show(value)
        words = f"Case {case + 1}{worst} {outcome.status} ({result}): {findings.study.describe_case(case)}."
        message = findings.message(case)
        self.case.say(f"{words} {sentence(message)}" if message else words, "muted")

    def _choose_parameter(self, x: float, y: float) -> None:
        if findings := self._editor.findings:
            effects = findings.requirements[self._editor.requirement].sensitivity.effects[:_MOST_EFFECTS]
            if 0 <= (place := round(-y)) < len(effects):
                self.parameter = effects[place].parameter
                self._refresh()

    def _choose_by_value(self, x: float, y: float) -> None:
        if (findings := self._editor.findings) and (finding := findings.requirements[self._editor.requirement]).numbers:
            nearest = np.abs(finding.values * finding.requirement.per_si - x).argmin()
            self._editor.choose_case(finding.numbers[nearest])

    def _choose_nearest(self, x: float, y: float) -> None:
        if findings := self._editor.findings:
            finding, click = findings.requirements[self._editor.requirement], self.scatter.place_of(x, y)
            numbers, across, up = scatter_points(findings, finding, self.parameter)
            places = map(self.scatter.place_of, across, up * finding.requirement.per_si)
            if distances := [(place - click).manhattanLength() for place in places]:
                self._editor.choose_case(numbers[int(np.argmin(distances))])

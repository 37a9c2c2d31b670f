"""The Autotune panel: tune one joint or all, and compare before with after."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from met_gui.analysis.gains import GainSet, switch_commands
from met_gui.analysis.stability.specification import HasMargins, loops_of
from met_gui.console.charts.chart import Chart
from met_gui.console.charts.data import Axis, ChartData, Curve, Interval, Line, Look, time_axis
from met_gui.console.formatting import counted, spoken
from met_gui.console.panels.servo_settings import Scale, is_offered, scale_of
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.pages import Page, Remark, Table
from met_gui.console.widgets.parts import Choice, action, button, button_row, fill_choice, row, stack, vbox
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.tune.goal import NOTHING, GoalFields, TuningGoal, amount, margin
from met_gui.model.drive import LAW_GAINS, Servo

if TYPE_CHECKING:
    from met_gui.analysis.autotune.result import Conduct, JointTuning, TuningResult

_INVITATION = (
    "Autotune finds the fastest gains of the joint's law that keep these margins and this overshoot in the worst pose, "
    "with the model's payloads too. It proves them on the full simulation, and applies them. One undo takes them back."
)
_ROWS = ("Notch", "Least phase margin", "Gain margin", "Lower gain margin", "Full simulation", "Large step overshoots")


def _phase_margin(least: HasMargins) -> str:
    return margin(least.phase_margin, "°") if least.stable else "unstable"


def _column(conduct: "Conduct", scales: dict[str, Scale]) -> list[str]:
    settings, least = conduct.settings, conduct.margins
    return [
        *(amount(scale.shown(settings[name])) for name, scale in scales.items()),
        amount(settings["notch_hz"], "Hz") if settings.get("notch_hz") else "off",
        _phase_margin(least),
        *(margin(value, "dB") for value in (least.gain_margin, least.lower_gain_margin)),
        "passes" if conduct.trial.passed else "fails",
        margin(conduct.trial.step_overshoot, "%"),
    ]


def _trial_chart(joint: str, tuning: "JointTuning") -> ChartData | None:
    """Return the two simulated steps, each as a share of its own size."""
    curves, end = [], 0.0
    for name, conduct in (("before", tuning.before), ("after", tuning.after)):
        trace = conduct.trial.step
        if len(trace.time) > 1 and (size := trace.command[-1] - trace.position[0]):
            response = np.nan_to_num((trace.position - trace.position[0]) / size).clip(-1.0, 3.0)
            end = max(end, 1.5 * float(trace.time[np.abs(response - 1.0) > 0.02].max(initial=trace.time[1])))
            curves.append(Curve(name, trace.time, response, Look(faint=name == "before")))
    if not curves:
        return None
    times = Interval(0.0, min(end, max(float(curve.x[-1]) for curve in curves)))
    values = Interval(-0.08, max(1.15, *(float(curve.y.max()) + 0.1 for curve in curves)))
    return ChartData(
        f"{spoken(joint)}: large step",
        time_axis(times),
        Axis("Share of the step", "", values, titled=False),
        curves,
        [Line(1.0)],
    )


class AutotunePanel(Page):
    wanted = Signal()
    finished = Signal()

    def __init__(self, runs: RunManager, goal: TuningGoal) -> None:
        super().__init__()
        self._runs, self._display, self._controls, self._goal = runs, runs.display, runs.controls, goal
        self.job = runs.job_slot()
        self.result: TuningResult | None = None
        self._active: str | None = None  # the name of the result's set that is; its main one has none
        self._laws: object = None  # that the result was found with
        self._servos: dict[str, Servo] = {}  # as they were tuned, for their laws and units
        tip = "Tune the selected joint to the margins in the Autotune panel"
        self.one = action(self, "&Autotune this joint", tip, self._begin, "Shift+F9", short="Autotune")
        tip = "Tune every joint to the margins in the Autotune panel"
        self.every = action(self, "Autotune a&ll joints", tip, partial(self._begin, every=True), short="Autotune all")
        self.fields = GoalFields(goal, self._controls, with_overshoot=True)
        self.covers, self._others = Remark("The payloads that the gains cover"), QWidget()
        self.sets = Choice("Gain set", "The sets that autotune found, where one cannot serve every payload")
        self.apply = action(self, "A&pply the chosen set", "Switch to this set. Undo switches back", self._apply_chosen)
        self.apply.setIconText("Apply")
        vbox(self._others, row((self.sets, 1), button(self.apply), spacing=4))
        self.verdict, self.details = Remark("Outcome of autotune"), Remark("What limits the joint")
        self.reasons = Remark("What was not met, and why")
        self.table = Table("Before and after", "Before", "After")
        self.chart = Chart("Before and after", "A step that saturates the motor, on the full simulation")
        self.chart.setMinimumHeight(140)
        stack(
            self.column,
            *(self.fields, button_row(self.one, self.every), self.verdict, self.covers, self._others),
            *(self.reasons, (self.chart, 1), self.table, self.details, None),
        )
        self._display.run_changed.connect(self._forget)
        self._display.selection_changed.connect(self._show)
        self._display.readouts_due.connect(self._refresh)
        self._controls.accepted.connect(self._note_changes)

    def _forget(self) -> None:
        self.result = None

    def _refresh(self) -> None:
        display = self._display
        if display.laws != self._laws:  # its gains and margins were for laws that no longer run
            self._laws, self.result = display.laws, None
            self.job.cancel()
            self._show()
        joint, ready = display.joint, self._controls.available and not self.job.busy
        tunable = (each for each in display.model.moving_joints if each.has_motor and not display.other_law(each.name))
        self.one.setEnabled(ready and joint is not None and joint.has_motor and not display.other_law(joint.name))
        self.every.setEnabled(ready and any(tunable))
        self.apply.setEnabled(ready and bool(self.result and self.result.other_sets))

    def _offered_sets(self) -> dict[str, GainSet]:
        result = self.result
        return {**({"": result.gains} if result.usable else {}), **result.other_sets} if result else {}

    def _apply_chosen(self) -> None:
        name = self.sets.currentData()
        if gains := self._offered_sets().get(name):
            self._apply(gains, f"set {name}" if name else "autotuned set", "Switch to the gains that autotune found")

    def _apply(self, gains: GainSet, title: str, question: str) -> None:
        self._controls.ask_first(question, partial(self._controls.retune, switch_commands(gains), title))

    def _begin(self, *, every: bool = False) -> None:
        self.fields.commit()
        if not (joint := self._display.joint):
            return
        engine, payloads, specification = self._runs.arm.engine, self._goal.payloads, self._goal.specification

        def work(progress: Progress) -> "TuningResult":
            from met_gui.analysis.autotune.search import autotune
            from met_gui.analysis.conditions.operating_point import OperatingPoint

            point, joints = OperatingPoint.of(engine), None if every else joint.name
            return in_worker(progress, autotune, point, joints, specification, payloads, progress)

        subject = "all joints" if every else spoken(joint.name)
        self.wanted.emit()
        servos = {each.name: engine.readback.drive(each.name).servo for each in engine.model.moving_joints}
        self.job.start(work, partial(self._take, subject, servos), title=f"Tuning {subject}")

    def _take(self, subject: str, servos: dict[str, Servo], result: "TuningResult") -> None:
        self.result, self._active, self._servos = result, None, servos
        fill_choice(
            self.sets,
            {name: name or "The main set" for name in self._offered_sets()},
            next(iter(result.other_sets), ""),
        )
        self._show()
        self.finished.emit()
        if result.usable:  # the search ran on a copy, so only now can a device be affected
            self._apply(result.gains, f"autotune of {subject}", f"Apply the gains that autotune found for {subject}")

    def _note_changes(self) -> None:
        def is_active(gains: GainSet) -> bool:
            servos = {joint: self._display.readback.drive(joint).servo for joint in gains}
            return all(getattr(servos[joint], name) == value for joint in gains for name, value in gains[joint].items())

        active = next((name for name, gains in self._offered_sets().items() if is_active(gains)), None)
        if active != self._active:
            self._active = active
            self._show()

    def _show(self) -> None:
        result, selected = self.result, self._display.joint
        self.chart.setVisible(result is not None)
        self._others.setVisible(bool(result and result.other_sets))
        self.covers.say(f"The new gains cover {result.covers}." if result and result.usable else "")
        if not result:
            other_law = self._display.other_law(selected.name) if selected else ""
            idle = f"This joint runs {other_law}, and autotune tunes only the built-in laws."
            self.verdict.say(idle if other_law else _INVITATION, "muted")
            self.table.show_rows({})
            self.reasons.say("")
            self.details.say("")
            return
        state = f"The new gains are {'' if self._active == '' else 'not '}active."
        state += f" The set “{self._active}” is." if self._active else ""
        aim, missed = result.specification, sum(bool(each.shortfalls) for each in result.joints.values())
        goal = f"{aim.describe()}, and {aim.overshoot:g} % overshoot"
        outcome = (
            f"Not met on {counted(missed, 'joint')}" if missed else f"Met on {counted(len(result.joints), 'joint')}"
        )
        outcome += ", but not with every payload" if result.left_out and not missed else ""
        self.verdict.say(f"{outcome}: {goal}. {state}", "info" if result.met and not result.notes else "warning")
        self.reasons.say("\n".join(f"• {each}" for each in (*result.notes, *result.shortfalls)))
        joint = selected.name if selected and selected.name in result.joints else next(iter(result.joints))
        tuning = result.joints[joint]
        servo, tuned = self._servos[joint], self._display.model.joint(joint)
        scales = {name: scale_of(name, tuned, servo) for name in LAW_GAINS[servo.law] if is_offered(name, servo)}
        cells: list[Sequence[str]] = list(
            zip(_column(tuning.before, scales), _column(tuning.after, scales), strict=True)
        )
        gains = (f"{scale.title}, {scale.unit}" for scale in scales.values())
        rows = dict(zip((*gains, *_ROWS), cells, strict=True))
        if "rate_filter_hz" in tuning.after.settings:
            scale = scale_of("rate_filter_hz", tuned, servo)
            corners = (conduct.settings["rate_filter_hz"] for conduct in (tuning.before, tuning.after))
            rows["Rate filter"] = [amount(scale.shown(corner), scale.unit) if corner else "off" for corner in corners]
        for loop in loops_of(servo.law)[1:]:
            leasts = (conduct.margins.loops.get(loop) for conduct in (tuning.before, tuning.after))
            rows[f"Phase margin, {loop} loop"] = [_phase_margin(least) if least else NOTHING for least in leasts]
        self.table.show_rows(rows)
        self.chart.show_data(_trial_chart(joint, tuning))
        limit = f"The speed of {spoken(joint)} is limited by {tuning.limited_by}."
        self.details.say(limit if tuning.limited_by else "", "muted")

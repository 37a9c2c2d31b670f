"""The form that adds or edits a requirement, and shows its verdict as it is filled in."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLabel, QLineEdit, QWidget

from met_gui.console import theme
from met_gui.console.formatting import parse_number, printable, sentence, shown_unit, spoken
from met_gui.console.live_plots.labels import channel_in_words
from met_gui.console.state.display import DisplayState
from met_gui.console.widgets.forms import settings_grid
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import Choice, fill_choice, label, text_field, vbox
from met_gui.engine.telemetry import Telemetry
from met_gui.errors import MetError
from met_gui.scenario.bounds import step_within
from met_gui.scenario.judge import stepped_joints
from met_gui.scenario.requirement_tables import bound_suffixes, read_requirement, read_subject, requirement_table
from met_gui.scenario.requirements import (
    LOOPS,
    MARGINS,
    STEP_MEASURES,
    Requirement,
    Verdict,
    is_position,
    measure_unit,
)

_MEASURES = {
    "peak": "Peak magnitude",
    "rms": "RMS",
    "mean": "Mean",
    "min": "Minimum",
    "max": "Maximum",
    "range": "Range (maximum − minimum)",
    "final": "Final value",
    "overshoot": "Overshoot",
    "rise_time": "Rise time (10 to 90 %)",
    "settling_time": "Settling time (2 %)",
    "phase_margin": "Phase margin",
    "gain_margin": "Gain margin",
    "lower_gain_margin": "Lower gain margin",
    "peak_sensitivity": "Peak sensitivity",
}
_USUAL_BOUNDS = {
    "phase_margin": ("45", ""),
    "gain_margin": ("6", ""),
    "lower_gain_margin": ("6", ""),
    "peak_sensitivity": ("", "2"),
}
_FIELD_OF_KEY = {"from_s": "From", "to_s": "To", "at_s": "At", "at_least": "At least", "at_most": "At most"}
_EVERY_TICK = range(2**40)


def _figure(value: float) -> str:
    return f"{value:.12g}" if math.isfinite(value) else ""


def _number_field(name: str, tip: str, placeholder: str) -> QLineEdit:
    field = text_field(name, tip, placeholder=placeholder)
    field.setFont(theme.figure_font())
    field.setAlignment(Qt.AlignmentFlag.AlignRight)
    return field


class Requirements(Protocol):
    """What the form edits: the displayed run's ``RequirementSet``, or a sequence's requirements."""

    @property
    def verdicts(self) -> list[Verdict]: ...
    @property
    def end(self) -> int: ...
    @property
    def is_stale(self) -> bool: ...
    def try_out(self, requirement: Requirement, rows: Telemetry, then: Callable[[Verdict], object]) -> None: ...
    def end_trial(self) -> None: ...
    def change(self, old: Requirement | None, new: Requirement | None, rows: Telemetry | None = None) -> None: ...


class RequirementForm(QDialog):
    def __init__(
        self,
        window: QWidget,
        display: DisplayState,
        requirements: Requirements,
        rows: Telemetry,
        start: Requirement,
        old: Requirement | None,
    ) -> None:
        """It opens on ``start``, and replaces ``old``. ``rows`` are those of the run as the user sees it."""
        super().__init__(window)
        self.setWindowTitle("Edit a requirement" if old else "Add a requirement")
        self._display, self._requirements, self._rows, self._old = display, requirements, rows, old
        self._units = {channel.name: channel.unit for channel in display.run.telemetry.channels[1:]}
        self._radians = old.per_si == 1.0 if old and "_rad" in bound_suffixes(self._si_unit(old)) else None
        self._tried: Requirement | None = None  # the subject whose verdict has been asked for
        self._verdict: Verdict | None = None
        self._make_fields()
        self._fill(start)
        for choice in (self.channel, self.joint, self.loop):
            choice.activated.connect(self._refresh)
        self.measure.activated.connect(self._change_measure)
        for field in (self.start, self.end, self.time, self.at_least, self.at_most):
            field.textEdited.connect(self._refresh)
        self.finished.connect(requirements.end_trial)
        self._refresh()
        self.resize(self.sizeHint() + QSize(0, self.fontMetrics().height()))  # room for a longer verdict
        (self.at_least if start.is_margin else self.at_most).setFocus()

    def accept(self) -> None:
        try:
            wanted = self._requirement(bounded=True)
            if wanted != self._old and any(each.requirement == wanted for each in self._requirements.verdicts):
                raise MetError("That requirement is there already")
            if wanted != self._old:
                self._requirements.change(self._old, wanted, self._rows)
        except MetError as error:
            self._refuse(error)
            return
        super().accept()

    def _make_fields(self) -> None:
        self.name = text_field("Name", "What the checklist and the report call it", placeholder="optional")
        self.measure, self.channel = Choice("Measure", "What is bounded"), Choice("Channel", "What it is measured on")
        self.joint = Choice("Joint", "Whose loop it is")
        self.loop = Choice("Loop", "Where the loop is opened. Only a cascade has a velocity and a position loop")
        self.start = _number_field("From", "When it begins. For a step response, the time of the step", "the start")
        self.end = _number_field("To", "When it ends", "the end")
        self.time = _number_field("At", "The time whose gains, pose and payload count", "the end of the run")
        self.at_least = _number_field("At least", "The lower bound", "no bound")
        self.at_most = _number_field("At most", "The upper bound", "no bound")
        self.measure.setMinimumContentsLength(28)
        self.channel.setStyleSheet("combobox-popup: 0")  # a list with a scroll bar, not one as tall as the screen
        self.channel.setMaxVisibleItems(20)
        page, self.remark = QWidget(), Remark("Verdict")
        grid = settings_grid(page)
        grid.setColumnMinimumWidth(2, self.fontMetrics().horizontalAdvance("N·m·s"))
        self._lines: dict[QWidget, tuple[QLabel, QLabel]] = {}  # each field's title and unit
        subject = self.name, self.measure, self.channel, self.joint, self.loop
        for line, field in enumerate((*subject, self.start, self.end, self.time, self.at_least, self.at_most)):
            title, unit = label(field.accessibleName()), label("" if field in subject else "s", "muted")
            self._lines[field] = title, unit
            for column, each in enumerate((title, field, unit)):
                grid.addWidget(each, line, column)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        vbox(self, page, self.remark, None, buttons, margins=(14, 12, 14, 12), spacing=10)

    def _fill(self, start: Requirement) -> None:
        model, step, selected = self._display.model, self._rows.step, self._display.joint
        joint = start.channel if start.is_margin else start.channel.rpartition(".")[0]
        joints = {each.name: printable(spoken(each.name)) for each in model.moving_joints if not each.passive}
        fill_choice(self.joint, joints, joint if joint in joints or not selected else selected.name)
        channels = {name: channel_in_words(name, unit) for name, unit in self._units.items()}
        fill_choice(self.channel, channels, f"{joint}.position" if start.is_margin else start.channel)
        fill_choice(
            self.measure, {k: text for k, text in _MEASURES.items() if joints or k not in MARGINS}, start.measure
        )
        fill_choice(self.loop, {name: name.capitalize() for name in LOOPS}, start.loop or LOOPS[0])
        self.name.setText(start.name)
        if not start.is_margin:
            self._show_interval(start.ticks)
        elif not start.is_at_end:
            self.time.setText(_figure(start.ticks.start * step))
        self._bounds_are_for = self._bound_unit(), start.measure in MARGINS
        given = _figure(start.at_least * start.per_si), _figure(start.at_most * start.per_si)
        self._show_bounds(*given if self._old else _USUAL_BOUNDS.get(start.measure, ("", "")))

    def _show_interval(self, ticks: range) -> None:
        self.start.setText(_figure(ticks.start * self._rows.step))
        self.end.setText(_figure(ticks.stop * self._rows.step))

    def _show_bounds(self, at_least: str, at_most: str) -> None:
        self.at_least.setText(at_least)
        self.at_most.setText(at_most)

    def _si_unit(self, requirement: Requirement) -> str:
        return measure_unit(requirement.measure, self._units.get(requirement.channel, ""))

    def _bound_unit(self) -> str:
        """An edited one keeps its unit. Otherwise a phase margin is in degrees, and angles are as the window's."""
        measure = self.measure.currentData()
        radians = self._display.radians and measure not in MARGINS if self._radians is None else self._radians
        return shown_unit(measure_unit(measure, self._units.get(self.channel.currentData(), "")), radians)[0]

    def _change_measure(self) -> None:
        """A step response is measured from its step, which no cursor is placed on exactly."""
        channel = self.channel.currentData()
        if self.measure.currentData() in STEP_MEASURES and is_position(channel, self._units[channel]):
            try:
                ticks = self._requirement(bounded=False).ticks
            except MetError:  # which is shown below
                ticks = range(0)
            if ticks and (found := step_within(self._rows, stepped_joints(self._display.model, channel), ticks)):
                self._show_interval(found)
        self._refresh()

    def _number(self, field: QLineEdit) -> float | None:
        text, unit = field.text(), self._lines[field][1].text()
        return parse_number(text, field.accessibleName(), unit) if text.strip() else None

    def _requirement(self, *, bounded: bool) -> Requirement:
        measure, unit, step = self.measure.currentData(), self._bound_unit(), self._rows.step
        run, end = self._rows.ticks if self._display.run.recorded else _EVERY_TICK, self._requirements.end
        keys: dict[str, object] = {"name": self.name.text().strip(), "measure": measure}
        if measure in MARGINS:
            loop, named = self.loop.currentData(), self._old and self._old.loop
            keys |= {"joint": self.joint.currentData(), "at_s": self._number(self.time)}
            keys["loop"] = loop if loop != LOOPS[0] or named else None
        else:
            until = self._number(self.end)
            keys |= {"channel": self.channel.currentData(), "from_s": self._number(self.start)}
            keys["to_s"] = end * step if until is None else until
        if bounded:
            suffix = "_deg" if unit.startswith("°") else bound_suffixes(unit)[-1]
            keys |= {f"at_least{suffix}": self._number(self.at_least), f"at_most{suffix}": self._number(self.at_most)}
        table = requirement_table({key: value for key, value in keys.items() if value is not None})
        made = (read_requirement if bounded else read_subject)(table, self._display.model, self._units, run, step)
        made = made.in_degrees() if unit.startswith("°") else made
        return replace(made, ticks=range(end, end)) if made.is_at_end else made

    def _refresh(self) -> None:
        measure, unit = self.measure.currentData(), self._bound_unit()
        of_margins, of_channels = (self.joint, self.loop, self.time), (self.channel, self.start, self.end)
        for field in (*of_margins, *of_channels):
            for part in (field, *self._lines[field]):
                part.setVisible((field in of_margins) == (measure in MARGINS))
        for field in (self.at_least, self.at_most):
            self._lines[field][1].setText(unit)
        if (unit, measure in MARGINS) != self._bounds_are_for:  # the same figures would mean something else
            self._bounds_are_for = unit, measure in MARGINS
            self._show_bounds(*_USUAL_BOUNDS.get(measure, ("", "")))
        try:
            wanted = self._requirement(bounded=self._has_bound)
        except MetError as error:
            self._refuse(error)
            return
        if wanted.subject != self._tried:
            self._tried, self._verdict = wanted.subject, None
            self.remark.say("Judging…", "muted")
            self._requirements.try_out(wanted, self._rows, self._take_verdict)
        elif self._verdict:
            self._show_verdict(self._verdict.rebound(wanted))

    @property
    def _has_bound(self) -> bool:
        return bool(self.at_least.text().strip() or self.at_most.text().strip())

    def _take_verdict(self, verdict: Verdict) -> None:
        self._verdict = verdict
        self._refresh()

    def _show_verdict(self, verdict: Verdict) -> None:
        found = verdict.judgement().found
        stale = " That is with the tuning of the last run." * self._requirements.is_stale
        if not (verdict.decided and verdict.reached):
            self.remark.say("It is judged when the run gets there.", "muted")
        elif verdict.value is None or verdict.finding.failure:
            self.remark.say(f"Not met: {found}.{stale}", "alarm")
        elif not self._has_bound:
            self.remark.say(f"It is {found}.{stale}")
        elif verdict.passed:
            self.remark.say(f"✔ Met: it is {found}.{stale}", "accent")
        else:
            self.remark.say(f"Not met: it is {found}.{stale}", "alarm")

    def _refuse(self, error: MetError) -> None:
        """The reader speaks of a file's keys, and the user sees the fields' titles."""
        keys = rf"\b({'|'.join(_FIELD_OF_KEY)})(_deg|_rad)?\b"
        self.remark.say(sentence(re.sub(keys, lambda key: _FIELD_OF_KEY[key[1]], str(error))), "warning")

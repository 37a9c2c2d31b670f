"""The Response panel: the selected joint's loop in the frequency domain, its step, its margins, and measurements."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QGridLayout, QMenu, QWidget

from met_gui.console import theme
from met_gui.console.charts.chart import Chart
from met_gui.console.formatting import compact, shown_unit, spoken, tooltip
from met_gui.console.runs.recording import file_stem
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.dialogs import Dialogs
from met_gui.console.widgets.fields import number_field
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import Choice, Readout, action, button, fill_choice, label, option, row, vbox
from met_gui.console.workspaces.common import reporting
from met_gui.console.workspaces.tune.designs import PinnedDesigns, WorstCaseBand
from met_gui.console.workspaces.tune.goal import FIGURES, NOTHING, loop_figures, margin
from met_gui.console.workspaces.tune.loop_charts import (
    BODE_TITLES,
    LoopView,
    bode_charts,
    coherence_chart,
    load_chart,
    nichols_chart,
    nyquist_chart,
    pole_chart,
    step_chart,
)
from met_gui.console.workspaces.tune.measured_plants import MeasuredPlants
from met_gui.console.workspaces.tune.measuring import AUTOMATIC, MeasurementActions
from met_gui.console.workspaces.tune.predictor import Predictor
from met_gui.console.workspaces.tune.shaping import LoopShaper
from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.model.notes import list_names

if TYPE_CHECKING:
    from PySide6.QtCore import SignalInstance

    from met_gui.analysis.stability.loop import LoopResponse

_VIEWS = {
    "open_loop": "The Bode plot of the open loop, with its margins",
    "closed_loop": "The Bode plot from the set point to the link",
    "plant": "The Bode plot of what this loop controls",
    "sensitivity": "The Bode plot of 1/(1 + L): what the loop leaves of a disturbance",
    "nyquist": "The open loop in the complex plane, and its distance from −1",
    "nichols": "The open loop's gain against its phase",
    "poles": "The poles of the whole arm, with this loop closed",
}
_PLANES = {"nyquist": nyquist_chart, "nichols": nichols_chart, "poles": pole_chart}
_INPUTS = {"step": "The link's response to a step of the set point", "load": "The link's response to a step of load"}
_LOOPS = {
    "torque": "Open the whole servo at its torque demand",
    "velocity": "Show the velocity loop alone, with the position loop open",
    "position": "Show the position loop, round the closed velocity loop",
}
_PRESENTED = ("Gain margin", "Phase margin", "Crossover", "Peak sensitivity")
_SIDE_WIDTH = 31  # [characters] at least


def _instability(loop: "LoopResponse") -> str:
    if loop.culprits:
        return f"Unstable because of another joint: look at {' or '.join(map(spoken, loop.culprits))}."
    if loop.gain_margin < 0.0 and loop.lower_gain_margin < 0.0:
        return "Unstable at any scale of these gains. Change their balance, or look at the other joints."
    if loop.gain_margin < 0.0:
        return f"Unstable: the gains are {margin(-loop.gain_margin, 'dB')} too high."
    return f"Unstable: the gains are {margin(-loop.lower_gain_margin, 'dB')} too low."


class SweepFields(QWidget):
    """The band and the amplitude of the next sweep."""

    def __init__(self, runs: RunManager, measuring: MeasurementActions) -> None:
        super().__init__()
        self._measuring, self._unit = measuring, label(role="muted")
        tips = {
            "low": ("Start of the sweep", "Its lowest frequency. A low one makes a long sweep"),
            "high": ("End of the sweep", "Its highest frequency"),
            "amplitude": ("Amplitude of the sweep", "Of the torque, or of the set point if a device has the joint"),
        }
        self.fields = {
            name: number_field(
                title,
                f"{tip}. With {AUTOMATIC}, MET chooses",
                partial(self._enter, name),
                runs.controls.refuse,
                "Hz",
                5,
            )
            for name, (title, tip) in tips.items()
        }
        for field in self.fields.values():
            field.word_for_zero = AUTOMATIC
        low, high, amplitude = self.fields.values()
        vbox(
            self, row(low, label("to", "muted"), high, label("Hz, ±", "muted"), amplitude, self._unit, None, spacing=3)
        )
        measuring.commit_typing = self._commit
        measuring.changed.connect(self._show)
        runs.display.units_changed.connect(self._show)

    def _commit(self) -> None:
        for field in self.fields.values():
            field.editingFinished.emit()

    def _size(self, name: str) -> float:
        unit = self._measuring.amplitude_unit
        return unit.size if unit and name == "amplitude" else 1.0

    def _enter(self, name: str, value: float) -> None:
        self._measuring.set_plan(name, value * self._size(name))

    def _show(self) -> None:
        unit = self._measuring.amplitude_unit
        self.fields["amplitude"].unit = unit.symbol if unit else ""
        self._unit.setText(self.fields["amplitude"].unit)
        for name, value in self._measuring.plan._asdict().items():
            self.fields[name].show_figure(compact(value / self._size(name)) if value else AUTOMATIC)


class ResponsePanel(QWidget):
    requirement_requested = Signal(str, str)  # a joint, and its loop

    def __init__(
        self,
        runs: RunManager,
        dialogs: Dialogs,
        saved: "SignalInstance",
        predictor: Predictor,
        measuring: MeasurementActions,
        pins: PinnedDesigns,
        band: WorstCaseBand,
        plants: MeasuredPlants,
    ) -> None:
        super().__init__()
        self._display, self._controls, self._dialogs, self._saved = runs.display, runs.controls, dialogs, saved
        self._predictor, self._measuring, self._pins, self._band = predictor, measuring, pins, band
        self._plants = plants
        self._presenting, self._could_shape = False, False
        self.views, self.inputs = self._options(_VIEWS), self._options(_INPUTS)
        self.loops = {
            name: option(self, f"{name.capitalize()} loop", tip, partial(self._choose_loop, name))
            for name, tip in _LOOPS.items()
        }
        self.loop_choice = Choice("Loop on show", "Which of the law's loops is opened")
        self.loop_choice.setMinimumContentsLength(9)
        self.loop_choice.activated.connect(lambda _: self._choose_loop(self.loop_choice.currentData()))
        tip = "Write this loop and its plant as state-space models, for python-control or MATLAB"
        self.export = action(self, "Export the linear model…", tip, self._ask_where_to_export, short="Export…")

        self.gain = Chart("Bode gain", "Drag the circle to move the crossover. A right click adds a notch")
        self.phase = Chart("Bode phase", "The open loop's has the phase margin marked")
        self.coherence = Chart("Coherence", "Believe the measured points only where this is above the dashed line")
        self.plane = Chart("Nyquist, Nichols or poles", "The small circle is the peak sensitivity")
        self.step = Chart("Time response", "Faint, it is that before the last change")
        self.gain.link_x(self.phase, self.coherence)
        self.shaper = LoopShaper(self.gain, predictor, runs.display, runs.controls)
        for chart in (self.gain, self.phase, self.plane):
            chart.more_entries.append(self._requirement_entry)
        self.verdict = Readout("Stability", "From the poles of the whole arm", theme.text_font(bold=True))
        self.figures = {name: Readout(name, tip, theme.figure_font(), right=True) for name, tip in FIGURES.items()}
        self._titles = {name: label(name, "muted") for name in FIGURES}
        self.remark, self.sweep_fields = Remark("Remark"), SweepFields(runs, measuring)
        self._lay_out()
        self.set_presenting(False)
        for change in (pins.changed, measuring.changed, band.changed, runs.display.units_changed):
            change.connect(self._show)  # the pins pass the predictor's changes on
        measuring.measured.connect(self._show_measurement)
        runs.display.readouts_due.connect(self._follow_controls)

    @property
    def view(self) -> str:
        return "open_loop" if self._presenting else next(name for name, each in self.views.items() if each.isChecked())

    def set_presenting(self, presenting: bool, scale: float = 1.0) -> None:
        """Leave only the open loop's Bode plot and the margins, in large type."""
        self._presenting = presenting
        for each in self._working_parts:
            each.setVisible(not presenting)
        for chart in (self.gain, self.phase):
            chart.set_scale(scale)
        self.verdict.setFont(theme.text_font(0.95 * scale, bold=True))
        for name in FIGURES:
            self._titles[name].setFont(theme.text_font(0.9 * scale))
            self.figures[name].setFont(theme.figure_font(0.95 * scale))
            for part in (self._titles[name], self.figures[name]):
                part.setVisible(not presenting or name in _PRESENTED)
        self._main.setDirection(self._main.Direction.TopToBottom if presenting else self._main.Direction.LeftToRight)
        self._main.setStretch(1, 0 if presenting else 3)
        self._show()

    def _requirement_entry(self, owner: QMenu) -> list[QAction | QMenu | None]:
        if not (shown := self._predictor.response):
            return []
        ask = partial(self.requirement_requested.emit, shown.joint, shown.loop)
        return [action(owner, "Add a re&quirement on a margin…", "Bound a margin of this loop", ask)]

    def _options(self, tips: dict[str, str]) -> dict[str, QAction]:
        group = QActionGroup(self)
        made = {name: group.addAction(option(self, spoken(name), tip, self._choose_view)) for name, tip in tips.items()}
        group.actions()[0].setChecked(True)
        return made

    def _lay_out(self) -> None:
        grid, side, measuring = QGridLayout(), QWidget(), self._measuring
        grid.setVerticalSpacing(0)
        grid.setColumnStretch(1, 1)
        grid.addWidget(self.verdict, 0, 0, 1, 2)
        for line, name in enumerate(FIGURES, start=1):
            grid.addWidget(self._titles[name], line, 0)
            grid.addWidget(self.figures[name], line, 1)
        top, inputs, bottom = QWidget(), QWidget(), QWidget()
        vbox(
            top,
            row(
                *(button(each, "small") for each in self.views.values()),
                None,
                self.loop_choice,
                button(self._band.shown, "small"),
                spacing=2,
            ),
        )
        vbox(
            inputs,
            row(
                button(self._plants.use, "small"),
                None,
                *(button(each, "small") for each in self.inputs.values()),
                spacing=2,
            ),
        )
        tests = button(measuring.step_action), button(measuring.sweep_action), self.sweep_fields
        vbox(bottom, row(*tests, None, *map(button, (self._pins.pin, self.export)), spacing=3))
        vbox(side, grid, inputs, (self.step, 1), spacing=2)
        side.setMinimumWidth(_SIDE_WIDTH * self.fontMetrics().averageCharWidth())
        charts = vbox(None, (self.gain, 11), (self.phase, 9), (self.coherence, 4), (self.plane, 1), spacing=0)
        self._main = row((charts, 7), (side, 3), spacing=8)
        vbox(self, top, (self._main, 1), self.remark, bottom, margins=(6, 0, 6, 4), spacing=3)
        self.setMinimumWidth(2 * side.minimumWidth())  # in a small window the buttons give way
        self._working_parts = top, inputs, bottom, self.step

    def _choose_view(self) -> None:
        self._predictor.set_whole(self.views["poles"].isChecked() or self.inputs["load"].isChecked())
        self._show()

    def _choose_loop(self, loop: str) -> None:
        self._predictor.choose_loop(loop)
        self._show_loops()

    def _show_measurement(self) -> None:
        if self._measuring.latest == "step":
            self.inputs["step"].setChecked(True)
        elif (sweep := self._measuring.sweep) and np.isnan(sweep.result.open_loop).all():
            self.views["open_loop" if sweep.result.closed_loop is None else "closed_loop"].setChecked(True)
        elif self.view in ("closed_loop", "poles"):
            self.views["open_loop"].setChecked(True)
        self._predictor.choose_loop("torque")
        self._choose_view()

    def _follow_controls(self) -> None:
        """The handles go while a script has the arm."""
        if self._controls.available != self._could_shape:
            self._could_shape = self._controls.available
            self._show()

    def _show_loops(self) -> None:
        """The one that is marked is the one that is drawn."""
        loops = self._predictor.loops
        self.loop_choice.setVisible(len(loops) > 1)
        fill_choice(self.loop_choice, {name: self.loops[name].text() for name in loops}, self._predictor.loop)
        for name, choice in self.loops.items():
            choice.setEnabled(name in loops)
            choice.setChecked(name == self._predictor.loop)

    def _conditions(self, joint: str) -> str:
        """Say how the arm of the prediction differs from one whose joints are all under their servos."""
        readback, joints = self._display.readback, self._display.model.moving_joints
        if readback.stopped:
            return "The arm is stopped. This is predicted with this joint’s servo on and the others braked."
        modes = {each.name: readback.mode(each.name) for each in joints if each.has_motor}
        words = ["A device has this joint. This is the model’s loop, not the device’s."] * (joint in readback.engaged)
        if modes[joint] in ("brake", "limp"):
            words.append(f"This joint is in {modes[joint]} mode. It is predicted with its servo on.")
        for mode, state in (("brake", "braked"), ("limp", "limp")):
            if others := [spoken(name) for name in modes if name != joint and modes[name] == mode]:
                words.append(f"With {list_names(others)} {state}.")
        return " ".join(words)

    def _gather(self) -> LoopView:
        """A measured step is of the position, and a sweep is of the torque loop, so neither suits every loop."""
        predictor, measuring, loop = self._predictor, self._measuring, self._predictor.response
        plant = predictor.answered.question.plant if predictor.answered else None
        return LoopView(
            loop,
            predictor.previous,
            self._pins.drawn,
            self._band.family,
            measuring.step if predictor.loop != "velocity" else None,
            measuring.sweep
            if predictor.loop == "torque" and not (plant and measuring.sweep and measuring.sweep.stale)
            else None,
            self._conditions(loop.joint) if loop and not plant else "",
            self.shaper.notches,
            plant,
        )

    def _show(self) -> None:
        shown, view = self._gather(), self.view
        self._show_loops()
        self._show_words(shown)
        self.export.setEnabled(shown.loop is not None)
        (moved, effort), is_bode = self._units(), view in BODE_TITLES
        if is_bode:
            gain, phase = bode_charts(shown, view, "" if self._predictor.loop == "position" else f"{moved}/{effort}")
            self.gain.show_data(gain)
            self.phase.show_data(phase)
            self.coherence.show_data(coherence_chart(shown))
        else:
            self.plane.show_data(_PLANES[view](shown))
        for chart, in_use in ((self.gain, is_bode), (self.phase, is_bode), (self.plane, not is_bode)):
            chart.setVisible(in_use)
        self.coherence.setVisible(is_bode and bool(shown.sweep or shown.plant) and not self._presenting)
        unit, factor = shown_unit(moved, self._display.radians)
        is_load = self.inputs["load"].isChecked()
        self.step.show_data(load_chart(shown, f"{unit} for 1 {effort}", factor) if is_load else step_chart(shown))

    def _units(self) -> tuple[str, str]:
        """Return those of what the loop moves, and of the joint's effort, in SI."""
        joint = self._display.joint
        moved = "m" if joint and joint.kind == "prismatic" else "rad"
        return moved + "/s" * (self._predictor.loop == "velocity"), joint.effort_unit if joint else ""

    def _show_words(self, shown: LoopView) -> None:
        loop, tone = shown.loop, "alarm" if shown.loop and not shown.loop.stable else "text"
        texts = loop_figures(loop) if loop else [NOTHING] * len(FIGURES)
        for figure, text in zip(self.figures.values(), texts, strict=True):
            figure.show_text(text, tone)
        if not loop:
            self.verdict.show_text("")
            self.remark.say(self._predictor.absence, "muted")
            return
        verdict = f"{spoken(loop.joint)}: {'stable' if loop.stable else 'unstable'}"
        tip = f"From the poles of the whole arm, in this pose. {loop.caveat}"
        self.verdict.show_text(verdict if loop.stable else f"{theme.MARKS['alarm']} {verdict}", tone, tip)
        conditions = f"{f' With {loop.conditions}.' if loop.conditions else ''} From {loop.method}."
        if shown.plant:
            conditions = f" {shown.plant.describe(self._display.model.joint(loop.joint))}"
        latest = shown.step if self._measuring.latest == "step" else shown.sweep
        if not loop.stable:
            self.remark.say(_instability(loop) + conditions, "alarm")
        elif latest and not latest.stale and not shown.plant:
            self.remark.say(latest.result.remark + conditions, "info" if latest.result.agrees else "warning")
        elif shown.plant:
            self.remark.say(conditions.strip(), "info")
        else:
            self.remark.say("Predicted for small moves at this pose, with no friction or limits." + conditions, "muted")
            self.remark.setToolTip(tooltip(tip))

    def _ask_where_to_export(self) -> None:
        def write(path: Path) -> None:
            with reporting(self._controls.refuse):
                if not (loop := self._predictor.response):  # it is read now, as the gains can change meanwhile
                    raise MetError(f"there is no loop to export. {self._predictor.absence}")
                loop.export(path, overwrite=is_file(path))
                self._saved.emit(f"Saved {path}")

        if loop := self._predictor.response:
            stem = file_stem(f"{self._display.model.name} {loop.joint} {loop.loop} loop").replace("-", "_")
            offered, other = Path.home() / f"{stem}.py", ("MATLAB files", ".mat")
            self._dialogs.ask_to_save("Export the linear model", "python-control modules", offered, write, other)

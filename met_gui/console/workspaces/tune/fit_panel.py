"""The Fit panel: a joint's inertia and friction from a run, offered to the model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from met_gui.console.charts.chart import Chart
from met_gui.console.charts.data import DASHES, MEASURED, Axis, ChartData, Curve, Look, time_axis
from met_gui.console.formatting import inertia_unit, spoken
from met_gui.console.runs.arm_files import ArmFiles, write_arm
from met_gui.console.runs.recording import RecordingNames, file_stem
from met_gui.console.state.loading import OpenedArm, prepare_model
from met_gui.console.state.run_manager import RunManager, displayed_run
from met_gui.console.widgets.dialogs import file_kind
from met_gui.console.widgets.pages import Page, Remark, Table
from met_gui.console.widgets.parts import action, button_row, stack
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.tune.goal import amount
from met_gui.files.places import is_file
from met_gui.model.manipulator import Joint
from met_gui.recording.reader import read_recording
from met_gui.recording.run import Run
from met_gui.scenario.scenario import ArmSource

if TYPE_CHECKING:
    from met_gui.analysis.measurement.identification import JointFit

_INVITATION = (
    "Move the joint both ways at changing speeds, as a large sine wave does. Then fit its rotor's inertia and its "
    "friction to the last minute, or to a recording."
)


def _rows(joint: Joint, fit: "JointFit") -> dict[str, tuple[str, ...]]:
    motor, ratio, effort = joint.drive.motor, abs(joint.drive.gearbox.ratio), joint.effort_unit
    rows = {
        f"Rotor, {inertia_unit(joint)}": ((motor.inertia or 0.0) * ratio**2, fit.rotor_inertia, "rotor_inertia"),
        f"Viscous, {effort}·s/{joint.unit}": (motor.viscous * ratio**2, fit.viscous, "viscous"),
        f"Coulomb +, {effort}": (motor.coulomb[0] * ratio, fit.coulomb[0], "coulomb_on"),
        f"Coulomb −, {effort}": (motor.coulomb[1] * ratio, fit.coulomb[1], "coulomb_back"),
    }
    return {
        title: (amount(abs(own)), amount(fitted), amount(float(f"{fit.errors[key]:.1g}")))
        for title, (own, fitted, key) in rows.items()
    }


def _fit_chart(joint: Joint, fit: "JointFit") -> ChartData:
    curves = [
        Curve("run", fit.time, fit.effort, Look(MEASURED)),
        Curve("fit", fit.time, fit.fitted_effort, Look(dashes=DASHES[1])),
    ]
    return ChartData("Drive's own effort", time_axis(), Axis("Effort", joint.effort_unit, titled=False), curves)


class FitPanel(Page):
    wanted = Signal()

    def __init__(self, runs: RunManager, files: ArmFiles, names: RecordingNames) -> None:
        super().__init__()
        self._runs, self._display, self._files, self._names = runs, runs.display, files, names
        self.job = runs.job_slot()
        self.fit: JointFit | None = None
        tip = "Fit the selected joint's inertia and friction to the last minute, or to the recording in replay"
        self.from_run = action(self, "&Fit friction to this run", tip, lambda: self._begin(displayed_run(runs)))
        self.from_run.setIconText("Fit to this run")
        tip = "Fit the selected joint's inertia and friction to a recording"
        self.from_file = action(self, "Fit friction to a re&cording…", tip, self._ask_for_recording)
        self.from_file.setIconText("Fit to a recording…")
        tip = "Save the arm with the fitted values and its present gains, and carry on with that arm"
        self.use = action(self, "&Use the fit in the model…", tip, self._ask_where_to_save, short="Use in the model…")
        self.remark, self.table = Remark("Outcome of the fit"), Table("Fitted values", "Model", "Fit", "±")
        self.chart = Chart("The fit", "The motor's effort less what the links took, and what the fit makes of it")
        self.chart.setMinimumHeight(140)
        stack(
            self.column,
            *(button_row(self.from_run, self.from_file), self.remark, self.table, (self.chart, 1), None),
            button_row(self.use),
        )
        runs.arm_taken.connect(lambda _: self._take(None))
        self._display.readouts_due.connect(self._refresh)

    def _refresh(self) -> None:
        for each in (self.from_run, self.from_file):
            each.setEnabled(self._display.joint is not None and not self.job.busy)
        self.use.setEnabled(self.fit is not None and self.fit.trustworthy and not self.job.busy)

    def _ask_for_recording(self) -> None:
        kinds, folder = [file_kind("Recordings", ".mcap")], self._names.nearest_folder()
        self._files.dialogs.ask_to_open(
            "Fit to a recording", kinds, folder, lambda path: self._begin(partial(read_recording, path))
        )

    def _begin(self, fetch: Callable[[Progress], Run]) -> None:
        if not (joint := self._display.joint):
            return

        def work(progress: Progress) -> "tuple[Joint, JointFit, str]":
            from met_gui.analysis.measurement.identification import fit_joint

            run = fetch(progress)
            fit = in_worker(progress, fit_joint, run, joint.name, progress=progress)
            return run.model.joint(joint.name), fit, run.model.name

        self.wanted.emit()
        self.job.start(work, self._take, title=f"Fitting {spoken(joint.name)}")

    def _take(self, found: "tuple[Joint, JointFit, str] | None") -> None:
        self.fit = None
        self.chart.setVisible(found is not None)
        if not found:
            self.remark.say(_INVITATION, "muted")
            self.table.show_rows({})
            return
        (joint, fit, arm), live = found, self._runs.arm.engine.model
        text = f"{spoken(joint.name)}: {fit.remark} The values are at the joint."
        if arm == live.name and any(each.name == joint.name for each in live.moving_joints):
            self.fit, joint = fit, live.joint(joint.name)
        else:
            text += f" The run is of {arm}; open that arm to use them."
        self.remark.say(text, "info" if self.fit and fit.trustworthy else "warning")
        self.table.show_rows(dict(_rows(joint, fit)))
        self.chart.show_data(_fit_chart(joint, fit))
        self._refresh()

    def _ask_where_to_save(self) -> None:
        offered = self._names.nearest_folder() / f"{file_stem(self._runs.arm.engine.model.name)}-fitted.toml"
        self._files.dialogs.ask_to_save("Save the arm with the fit", "MET models", offered, self._adopt)

    def _adopt(self, path: Path) -> None:
        """A running simulation cannot change its friction, so the arm is saved and opened again in the same pose."""
        if not (fit := self.fit):
            return
        state = self._runs.arm.engine.readback
        model, positions = state.tuned_model(), state.positions.tolist()
        pose = {joint.name: at for joint, at in zip(model.moving_joints, positions, strict=True)}
        overwrite = is_file(path)  # the dialog has just asked

        def work(progress: Progress) -> OpenedArm:
            from met_gui.analysis.measurement.identification import with_fit

            write_arm(with_fit(model, fit), path, overwrite=overwrite)
            return prepare_model(ArmSource(str(path)), progress, pose)

        def take(arm: OpenedArm) -> None:
            if state.tuned_model() == model:
                self._runs.controls.mark_saved()
            self._files.saved.emit(f"Saved {path}")
            self._files.settle_unsaved(partial(self._files.opened.emit, arm))

        self.job.start(work, take, title=f"Saving {path.name}")

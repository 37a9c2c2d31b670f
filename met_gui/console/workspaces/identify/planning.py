"""Planning an experiment in the window: the actions that plan, export and run it, and the Plan panel."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from met_gui.analysis.identification.tables import percent
from met_gui.console.charts.chart import Chart
from met_gui.console.charts.data import Axis, ChartData, Curve, Look, time_axis
from met_gui.console.formatting import sentence, shown_unit, spoken, with_unit
from met_gui.console.jobs import JobSlot
from met_gui.console.runs.recording import file_stem
from met_gui.console.widgets.fields import number_field
from met_gui.console.widgets.pages import Page, Remark, Table
from met_gui.console.widgets.parts import Choice, action, button, fill_choice, label, row, stack
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.errors import MetError
from met_gui.files.places import is_file

if TYPE_CHECKING:
    from met_gui.analysis.identification.excitation import Excitation

_INVITATION = (
    "Plan makes a motion about the arm's present pose that shows inertia and friction well, within the joints' limits. "
    "Export it for your rig's controller, or run it here, on the simulation or on a joint that a device has."
)
_CAUTION = "The torques and the clearance are the model's estimates. On a real arm, try a small share first."


class Planner(QObject):
    changed = Signal()

    def __init__(self, context: WindowContext, running: Callable[[], object]) -> None:
        super().__init__(context.window)
        self._context, self._runs, self._running = context, context.runs, running
        self.job = JobSlot(context.jobs, self._refresh)
        self.joint, self.duration, self.percent = "", 20.0, 70.0  # no joint means all
        self.planned: Excitation | None = None
        self.refusal = ""
        tip = "Make a trajectory that excites the drives, about the present pose"
        self.plan = action(self, "Pla&n an experiment", tip, self._plan, short="Plan")
        tip = "Write the trajectory as a CSV file"
        self.export = action(self, "E&xport the experiment…", tip, self._ask_where_to_save, short="Export…")
        tip = "Play the trajectory on the live arm. If a device is engaged, you are asked first"
        self.run = action(self, "&Run the experiment", tip, self._ask_to_run, short="Run")
        self._runs.arm_taken.connect(self._follow_arm)
        context.display.readouts_due.connect(self._refresh)

    def set(self, name: str, value: object) -> None:
        """Change a setting. A plan that is on show follows it."""
        setattr(self, name, value)
        if self.planned or self.refusal:
            self._plan()
        self.changed.emit()

    def _refresh(self) -> None:
        ready = self.planned is not None and not self.job.busy
        self.export.setEnabled(ready)
        self.run.setEnabled(ready and self._runs.controls.can_move)

    def _follow_arm(self) -> None:
        self.job.cancel()
        self.joint = ""
        self._take(None)

    def _plan(self) -> None:
        state = self._runs.arm.engine.readback
        model, joints = state.tuned_model(), [self.joint] if self.joint else None
        pose = [joint.clamp(at) for joint, at in zip(model.moving_joints, state.positions.tolist(), strict=True)]
        settings = self.duration, self.percent / 100

        def work(progress: Progress) -> "Excitation":
            from met_gui.analysis.identification.excitation import plan_excitation

            return in_worker(progress, plan_excitation, model, pose, joints, *settings)

        if self._context.workspaces.current != "Identify":
            self._context.workspaces.enter("Identify")
        self._context.workspaces.reveal("Plan")
        self.job.start(work, self._take, title="Planning", failed=lambda reason: self._take(None, sentence(reason)))

    def _take(self, planned: "Excitation | None", refusal: str = "") -> None:
        self.planned, self.refusal = planned, refusal
        self._refresh()
        self.changed.emit()

    def _ask_where_to_save(self) -> None:
        def save(path: Path) -> None:
            try:
                if self.planned:
                    self.planned.export(path, overwrite=is_file(path))  # the dialog has just asked
                    self._context.say(f"Saved {path}")
            except MetError as error:
                self._context.report(str(error))

        name = f"{file_stem(self._runs.arm.engine.model.name)}-excitation.csv"
        offered = self._context.tools.names.nearest_folder() / name
        self._context.files.dialogs.ask_to_save("Export the experiment", "CSV files", offered, save)

    def _ask_to_run(self) -> None:
        if self.planned:
            self._runs.controls.ask_first("Run the experiment", partial(self._run, self.planned))

    def _run(self, planned: "Excitation") -> None:
        controls = self._runs.controls
        if planned is self.planned and controls.send(planned.command()):
            controls.set_running(True)
            self._running()
            advice = "identify from the last minute" if planned.time[-1] < 50.0 else "identify from its recording"
            self._context.say(f"Running the experiment for {planned.time[-1]:g} s. When it ends, {advice}.")


class PlanPanel(Page):
    def __init__(self, context: WindowContext, planner: Planner) -> None:
        super().__init__()
        self._context, self._planner, refuse = context, planner, context.controls.refuse
        self.joint = Choice("Joints to excite", "All the joints at once, or one alone")
        self.joint.activated.connect(lambda: planner.set("joint", self.joint.currentData()))
        tip = "How long the motion lasts, from 4 to 600 s"
        self.duration = number_field("Duration", tip, partial(planner.set, "duration"), refuse, "s", 4)
        tip = "The share of each joint's range, rate, acceleration and spare torque that the motion may use"
        self.share = number_field("Share of the limits", tip, partial(planner.set, "percent"), refuse, "%", 4)
        self.remark, self.table = (
            Remark("About the plan"),
            Table("Use of the limits", "From", "To", "Rate", "Acceleration", "Torque"),
        )
        self.chart = Chart("Planned motion", "Each joint's position, from where it starts")
        self.chart.setMinimumHeight(140)
        fields = label("for", "muted"), self.duration, label("s, at", "muted"), self.share
        settings = row(label("Move", "muted"), (self.joint, 1), *fields, label("% of the limits", "muted"))
        actions = row(*map(button, (planner.plan, planner.export, planner.run)), None)
        stack(self.column, settings, actions, self.remark, self.table, (self.chart, 9), None)
        planner.changed.connect(self._refresh)
        context.display.units_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        planner, model = self._planner, self._context.runs.arm.engine.model
        driven = {joint.name: spoken(joint.name) for joint in model.moving_joints if joint.has_motor}
        fill_choice(self.joint, {"": "All joints", **driven}, planner.joint)
        self.duration.show_figure(f"{planner.duration:g}")
        self.share.show_figure(f"{planner.percent:g}")
        self.chart.setVisible(planner.planned is not None)
        if not (planned := planner.planned):
            self.remark.say(planner.refusal or _INVITATION, "warning" if planner.refusal else "muted")
            self.table.show_rows({})
            return
        self.remark.say(" ".join([*planned.notes, _CAUTION]), "info")
        rows, curves, units = {}, [], []
        for place, (name, positions) in enumerate(planned.positions.items()):
            unit, factor = shown_unit(planned.units[name], self._context.display.radians)
            ends = (with_unit(f"{factor * end:.3g}", unit) for end in (np.min(positions), np.max(positions)))
            rows[spoken(name)] = [*ends, *(percent(share or np.nan) for share in planned.peaks[name].values())]
            curves.append(
                Curve(spoken(name), planned.time, factor * (positions - positions[0]), Look(place % 7, width=1.5))
            )
            units.append(unit)
        self.table.show_rows(dict(rows))
        axis = Axis("Motion", " or ".join(dict.fromkeys(units)), titled=False)
        self.chart.show_data(ChartData("Motion from the start", time_axis(), axis, curves))

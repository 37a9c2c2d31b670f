"""Planning an experiment in the window: the actions that plan, export and run it, and the Plan panel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from met_gui.analysis.conditions.structure import Structure, with_payload
from met_gui.analysis.identification.tables import percent
from met_gui.console.charts.chart import Chart
from met_gui.console.charts.data import Axis, ChartData, Curve, Look, time_axis
from met_gui.console.formatting import sentence_about, shown_unit, spoken, with_unit
from met_gui.console.jobs import JobSlot
from met_gui.console.runs.recording import file_stem
from met_gui.console.widgets.fields import number_field
from met_gui.console.widgets.pages import Page, Remark, Table
from met_gui.console.widgets.parts import Choice, action, button, fill_choice, label, row, stack
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.engine.readback import Readback
from met_gui.errors import MetError
from met_gui.features.contact.readback import surroundings
from met_gui.features.structure.readback import structure_of
from met_gui.files.places import is_file
from met_gui.model.manipulator import Manipulator
from met_gui.motion.profile import PROFILE, TRAJECTORY

if TYPE_CHECKING:
    from met_gui.analysis.identification.excitation import Excitation

_INVITATION = (
    "Plan makes a motion about the arm's present pose that shows inertia and friction well, within the joints' limits. "
    "Export it for your rig's controller, or run it here, on the simulation or on a joint that a device has."
)
_CAUTION = "The torques and the clearance are the model's estimates. On a real arm, try a small share first."
_DRIFT = {"rad": 0.02, "m": 0.005}  # by which a joint may be off the plan's start, as when it sags


def _conditions(state: Readback, model: Manipulator) -> dict[str, object]:
    """Return what a plan depends on that can change while the arm runs, besides the pose."""
    space = structure_of(state)
    return {
        "An effort limit": [state.drive(joint.name).effort_limit for joint in model.moving_joints],
        "The payload": {frame: (each.payload, each.holders) for frame, each in space.payloads.items() if each.holders},
        "Gravity": state.gravity,
        "The base": (space.base, space.travel[1]),
        "A constraint": set(space.constraints),
    }


def _loaded_model(state: Readback) -> Manipulator:
    """Return the model with what the arm holds now, which need not be what it started with."""
    model, structure = state.tuned_model(), Structure.of(state)
    for holder, load in structure.loads(structure.at_tool):
        model = with_payload(model, load, holder)
    return replace(model, payloads=tuple(replace(each, held=False) for each in model.payloads))


@dataclass(frozen=True)
class _Basis:
    """What a plan was made for."""

    pose: list[float]
    conditions: dict[str, object]


class Planner(QObject):
    changed = Signal()

    def __init__(self, context: WindowContext, running: Callable[[], object]) -> None:
        super().__init__(context.window)
        self._context, self._runs, self._running = context, context.runs, running
        self.job = JobSlot(context.jobs, self._refresh)
        self.joint, self.duration, self.percent = "", 20.0, 70.0  # no joint means all
        self.planned: Excitation | None = None
        self.refusal = ""
        self.lapse = ""  # why the plan on show does not hold at present
        self.commit_typing: Callable[[], bool] = lambda: False  # enters what is typed, and says whether anything was
        self._basis = _Basis([], {})
        self._played: Excitation | None = None
        tip = "Make a trajectory that excites the drives, about the present pose"
        self.plan = action(self, "Pla&n an experiment", tip, self._plan_as_typed, short="Plan")
        tip = "Write the trajectory as a CSV file"
        self.export = action(self, "E&xport the experiment…", tip, self._ask_where_to_save, short="Export…")
        tip = "Play the trajectory on the live arm. If a device is engaged, you are asked first"
        self.run = action(self, "&Run the experiment", tip, self._ask_to_run, short="Run")
        self._runs.arm_taken.connect(self._follow_arm)
        context.display.readouts_due.connect(self._refresh)

    def set(self, name: str, value: object) -> None:
        """Change a setting. A plan that is on show follows it."""
        setattr(self, name, value)
        if self.planned or self.refusal or self.job.busy:
            self._plan()
        self.changed.emit()

    def _refresh(self) -> None:
        lapse = self._find_lapse()
        ready = self.planned is not None and not (self.job.busy or lapse)
        self.export.setEnabled(ready)
        self.run.setEnabled(ready and self._runs.controls.can_move)
        if lapse != self.lapse:
            self.lapse = lapse
            self.changed.emit()

    def _find_lapse(self) -> str:
        if not self.planned:
            return ""
        state, model = self._runs.arm.engine.readback, self._runs.arm.engine.model
        for what, now in _conditions(state, model).items():
            if now != self._basis.conditions[what]:
                return f"{what} has changed since this plan was made; press Plan again."
        plans = state.state.plans
        if self._played is self.planned and (plans["owner"] == TRAJECTORY).any():
            return "The arm is following a trajectory."
        for joint, start, at, plan in zip(model.moving_joints, self._basis.pose, state.positions, plans, strict=True):
            # A paused arm may be at the start, and yet on its way elsewhere.
            is_led = joint.has_motor and plan["owner"] == PROFILE and state.mode(joint.name) == "position"
            to_go = plan["target"] - plan["position"] if is_led else 0.0
            if max(abs(at - start), abs(to_go)) > _DRIFT[joint.unit]:
                return f"{spoken(joint.name)} has left the pose of this plan; with the arm at rest, press Plan again."
        return ""

    def _holds(self, planned: "Excitation", undone: str) -> bool:
        """Return whether that plan is still for the fields and for the arm as it is. If not, say why."""
        typed = self.commit_typing()
        self._refresh()
        if typed and planned is self.planned:  # the field has refused it, and said why
            return False
        if reason := self.lapse if planned is self.planned else "The plan has changed; look at the new one first.":
            self._runs.controls.refuse(f"Nothing was {undone}. {reason}")
        return not reason

    def _follow_arm(self) -> None:
        self.job.cancel()
        self.joint = ""
        self._take(None)

    def _plan_as_typed(self) -> None:
        if not (self.commit_typing() and self.job.busy):  # or else the typing has just begun it
            self._plan()

    def _plan(self) -> None:
        state = self._runs.arm.engine.readback
        model, joints = _loaded_model(state), [self.joint] if self.joint else None
        pose = [joint.clamp(at) for joint, at in zip(model.moving_joints, state.positions.tolist(), strict=True)]
        self._take(None)  # so that the old plan does not come back if this one is cancelled
        self._basis = _Basis(pose, _conditions(state, model))
        routes = (route for route in self._runs.arm.session.all_routes if route.spec.role in ("joint", "follower"))
        benches = [route.spec.joint for route in routes if route.traits and route.traits.takes_gains]
        settings = self.duration, self.percent / 100, benches
        around = surroundings(state.blueprint, state.parts, self._runs.arm.engine.mechanism)

        def work(progress: Progress) -> "Excitation":
            from met_gui.analysis.identification.excitation import plan_excitation

            return in_worker(progress, plan_excitation, model, pose, joints, *settings, surroundings=around)

        def refuse(reason: str) -> None:
            self._take(None, sentence_about(model, reason))

        if self._context.workspaces.current != "Identify":
            self._context.workspaces.enter("Identify")
        self._context.workspaces.reveal("Plan")
        self.job.start(work, self._take, title="Planning", failed=refuse)

    def _take(self, planned: "Excitation | None", refusal: str = "") -> None:
        self.planned, self.refusal = planned, refusal
        self._refresh()
        self.changed.emit()

    def _ask_where_to_save(self) -> None:
        if not ((planned := self.planned) and self._holds(planned, "exported")):
            return

        def save(path: Path) -> None:
            try:
                if self._holds(planned, "exported"):
                    planned.export(path, overwrite=is_file(path))  # the dialog has just asked
                    self._context.say(f"Saved {path}")
            except MetError as error:
                self._context.report(str(error))

        name = f"{file_stem(self._runs.arm.engine.model.name)}-excitation.csv"
        offered = self._context.tools.names.nearest_folder() / name
        self._context.files.dialogs.ask_to_save("Export the experiment", "CSV files", offered, save)

    def _ask_to_run(self) -> None:
        if (planned := self.planned) and self._holds(planned, "run"):
            what = f"Run the experiment for {self.duration:g} s at {self.percent:g} % of the limits"
            self._runs.controls.move_if_clear(what, [planned.command()], partial(self._run, planned))

    def _run(self, planned: "Excitation") -> None:
        controls = self._runs.controls
        if self._holds(planned, "run") and controls.send(planned.command()):
            self._played = planned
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
        planner.commit_typing = self._commit
        planner.changed.connect(self._refresh)
        context.display.units_changed.connect(self._refresh)
        self._refresh()

    def _commit(self) -> bool:
        typed = [field for field in (self.duration, self.share) if field.isModified()]
        for field in typed:
            field.editingFinished.emit()
        return bool(typed)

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
        self.remark.say(planner.lapse or " ".join([*planned.notes, _CAUTION]), "warning" if planner.lapse else "info")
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

"""The Worst case panel: one joint's margins over the workspace and the payloads."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Signal

from met_gui.analysis.conditions.structure import describe_payload, structure_key
from met_gui.analysis.stability.running_law import why_no_margins
from met_gui.console import theme
from met_gui.console.formatting import spoken
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.pages import Page, Remark
from met_gui.console.widgets.parts import Choice, Readout, action, button_row, row, stack
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.tune.goal import GoalFields, TuningGoal, all_margins
from met_gui.console.workspaces.tune.margin_map import MapAxis, MapData, MarginMapView
from met_gui.console.workspaces.tune.predictor import controller_parameters
from met_gui.engine.commands import Move
from met_gui.model.geometry import Array

if TYPE_CHECKING:
    from met_gui.analysis.stability.worst_case import Case, MarginMap

_MARGINS = {"phase_margin": "Phase margin", "gain_margin": "Gain margin", "lower_gain_margin": "Lower gain margin"}
_INVITATION = (
    "An arm's inertia changes with its pose and payload. Map this joint's margins to find where they are least."
)


class WorstCasePanel(Page):
    wanted = Signal()

    def __init__(self, runs: RunManager, goal: TuningGoal) -> None:
        super().__init__()
        self._runs, self._display, self._controls, self._goal = runs, runs.display, runs.controls, goal
        self.job = runs.job_slot()
        self.map: MarginMap | None = None
        self._made_from: object = None
        self._stale = False
        self._laws: object = None  # that the map is of
        self._obstacle = ""
        tip = "Work out the selected joint's margins over the workspace, with each payload"
        self.compute = action(self, "&Map the worst case", tip, self._begin, "Ctrl+Shift+W", short="Map this joint")
        tip = "Move the arm to the pose where the margin on show is least. The payload is not put on it"
        self.go = action(self, "&Go to the worst pose", tip, self._go_to_worst, short="Go to the worst")
        self.fields = GoalFields(goal, self._controls)
        self.map_view, self.remark = MarginMapView(), Remark("Worst case")
        self.margin = Choice("Margin on show", "Which margin the picture shows")
        self.margin.addItems(list(_MARGINS.values()))
        self.payload = Choice("Payload on show", "One payload, or in each pose the worst of them")
        self.reading = Readout("Margins at the pointer", "In the pose under the pointer", theme.text_font(0.9))
        stack(
            self.column,
            *(self.fields, row(self.margin, self.payload, spacing=4), (self.map_view, 1), self.reading, self.remark),
            button_row(self.compute, self.go),
        )
        for choice in (self.margin, self.payload):
            choice.activated.connect(self._show)
        self.map_view.chosen.connect(self._go_to)
        self.map_view.case_pointed_at.connect(self._read)
        goal.changed.connect(self._show)
        self._display.units_changed.connect(self._show)
        self._display.run_changed.connect(lambda: self._take(None, None))
        self._display.readouts_due.connect(self._refresh)

    def _inputs(self) -> object:
        readback = self._runs.arm.engine.readback
        drives = readback.state.settings.tobytes(), readback.state.tunings.tobytes()
        return (
            drives,
            readback.gravity,
            structure_key(readback),
            self._goal.payloads,
            controller_parameters(self._runs.arm.engine),
        )

    def _refresh(self) -> None:
        display, joint = self._display, self._display.joint
        is_live_motor = joint and joint.has_motor and not display.run.recorded
        obstacle = why_no_margins(display.readback, joint.name) if joint and is_live_motor else ""
        if display.laws != self._laws:  # the map is of a law that no longer runs
            self._laws = display.laws
            self.job.cancel()
            self._take(None, None)
        if obstacle != self._obstacle:
            self._obstacle = obstacle
            self._show()
        tunable = joint is not None and joint.has_motor and not obstacle
        self.compute.setEnabled(tunable and not display.run.recorded and not self.job.busy)
        self.go.setEnabled(self.map is not None and self._controls.can_move)
        if self.map and not self.body.visibleRegion().isEmpty():
            names = (joint.name for joint in display.model.moving_joints)
            self.map_view.show_pose(dict(zip(names, display.instant.positions.tolist(), strict=True)))
            if self._stale != (self._inputs() != self._made_from):
                self._show()

    def _begin(self) -> None:
        self.fields.commit()
        if not (joint := self._display.joint):
            return
        engine, payloads, specification = self._runs.arm.engine, self._goal.payloads, self._goal.specification

        def work(progress: Progress) -> "MarginMap":
            from met_gui.analysis.conditions.operating_point import OperatingPoint
            from met_gui.analysis.stability.worst_case import margin_map

            point = OperatingPoint.of(engine)
            return in_worker(progress, margin_map, point, joint.name, payloads, specification, progress=progress)

        self.wanted.emit()
        self.job.start(work, partial(self._take, self._inputs()), title=f"Mapping the margins of {spoken(joint.name)}")

    def _take(self, inputs: object, found: "MarginMap | None") -> None:
        self.map, self._made_from = found, inputs
        self.payload.clear()
        self.payload.addItem("Worst payload")
        if found:
            for each in found.payloads:
                self.payload.addItem(each.name or f"{each.mass:g} kg" if each.mass else "No payload")
            self.margin.setCurrentIndex(self._tightest(found))
        self.margin.setEnabled(found is not None)
        self.payload.setEnabled(found is not None and len(found.payloads) > 1)
        self._show()
        self._refresh()

    def _least(self, name: str) -> float:
        """Return the margin of that name that is to be kept."""
        goal = self._goal.specification
        return goal.phase_margin if name == "phase_margin" else goal.gain_margin

    def _tightest(self, found: "MarginMap") -> int:
        """Return the place of the margin that has least to spare, which is the one to look at first."""
        return int(np.argmin([getattr(found.overall, name) / self._least(name) for name in _MARGINS]))

    def _worst(self, found: "MarginMap") -> "Case":
        """Go by the margin on show, or the diamond would lie where the picture is light."""
        name = list(_MARGINS)[self.margin.currentIndex()]
        return min(found.overall.cases, key=lambda case: getattr(case.margins, name))

    def _axis(self, name: str, positions: Array) -> MapAxis:
        return MapAxis(name, self._display.unit(self._display.model.joint(name)), positions)

    def _show(self) -> None:
        self._read(None)
        if not (found := self.map):
            self.map_view.show_view(None)
            self.remark.say(f"No margins can be mapped: {self._obstacle}." if self._obstacle else _INVITATION, "muted")
            return
        name, goal, worst = list(_MARGINS)[self.margin.currentIndex()], self._goal.specification, self._worst(found)
        values, chosen = found.values(name), self.payload.currentIndex()
        collides = np.array([[[case.collides for case in line] for line in grid] for grid in found.grid])
        worst_loads = np.lexsort((values, collides), axis=0)[0]  # of those that are clear, if any is
        loads = np.full(values.shape[1:], chosen - 1) if chosen else worst_loads
        cases = [[found.grid[load][y][x] for x, load in enumerate(line)] for y, line in enumerate(loads)]
        unit, least = "°" if name == "phase_margin" else "dB", self._least(name)
        x, y = self._axis(found.x_joint, found.x), self._axis(found.y_joint, found.y) if found.y_joint else None
        chosen_values = np.take_along_axis(values, loads[None], axis=0)[0]
        self.map_view.show_view(MapData(x, y, cases, chosen_values, _MARGINS[name], unit, least, worst))
        self._stale = self._inputs() != self._made_from
        braked = " and the other joints braked" if worst.braked else ""
        joint, where = spoken(found.joint), f"The worst is with {describe_payload(worst.payload)}{braked}."
        only = f" Only the present pose is mapped: {found.why_one_pose}." if found.why_one_pose else ""
        only += " From linearising the controller." if self._display.controller else " From the built-in law's model."
        where += only
        if self._stale:
            self.remark.say(
                f"The settings or payloads have changed since this map of {joint}; map it again.", "warning"
            )
        elif not found.overall.stable:
            poses = "some poses" if any(case.margins.stable for case in found.overall.cases) else "every pose"
            self.remark.say(f"{joint} is unstable in {poses}. {where}", "alarm")
        elif goal.share_met(found.overall) < 1.0:
            self.remark.say(f"{joint} falls short: at least {all_margins(found.overall)}. {where}", "warning")
        else:
            self.remark.say(f"{joint} keeps its margins: at least {all_margins(found.overall)}.{only}", "info")

    def _read(self, case: "Case | None") -> None:
        if case:
            self.reading.show_text(
                f"{all_margins(case.margins)}, {case.payload.mass:g} kg{', collides' * case.collides}"
            )
        else:
            self.reading.show_text("Click a pose to take the arm there." if self.map else "", "muted")

    def _go_to_worst(self) -> None:
        if self.map:
            self._go_to(self._worst(self.map))

    def _go_to(self, case: "Case") -> None:
        if not self._controls.available:
            self._controls.refuse("A scenario has the arm; take over first")
            return
        joints = (joint for joint in self._display.model.moving_joints if not (joint.mimic or joint.passive))
        move = Move({joint.name: joint.clamp(case.pose[joint.name]) for joint in joints})
        self._controls.move_if_clear("Move the arm to this pose", [move], partial(self._controls.send, move))

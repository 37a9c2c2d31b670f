"""The Identify and Compare panels: a table for all the joints, and charts of the selected one."""

import math
from collections.abc import Iterable

from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QCheckBox, QHBoxLayout

from met_gui.analysis.identification import tables
from met_gui.analysis.identification.result import units_of
from met_gui.console.charts.chart import Chart
from met_gui.console.charts.data import MARGIN, MEASURED, PREDICTED, Axis, ChartData, Curve, Line, Look, time_axis
from met_gui.console.formatting import printable, shown_unit, spoken, with_unit
from met_gui.console.widgets.pages import Page, Remark, Table
from met_gui.console.widgets.parts import Choice, button, describe, fill_choice, label, row, stack
from met_gui.console.workspaces.identify.tools import LAST_MINUTE, IdentificationTools
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.model.geometry import Array

_LOWEST_CHART = 120  # [pixels]
_TO_IDENTIFY = (
    "Open a log with the joints' positions and torques, and press Identify. MET fits every drive's rotor inertia and "
    "friction to it. With no log yet, Plan makes a motion to record on your rig, and Example opens a simulated one."
)
_TO_COMPARE = (
    "Open a log and press Compare. MET plays its commands through the model, and shows how far the torque and the "
    "tracking are from the log's. Positions prove nothing, since a servo makes almost any model follow them."
)


def _check_box(source: QAction) -> QCheckBox:
    box = QCheckBox(source.text().replace("&", ""))
    box.setChecked(source.isChecked())
    describe(box, box.text(), "")
    box.setToolTip(source.toolTip())
    box.toggled.connect(source.setChecked)
    source.toggled.connect(box.setChecked)
    return box


def _overlay(title: str, unit: str, time: Array, logged: Array, modelled: Array, name: str) -> ChartData:
    curves = [Curve("log", time, logged, Look(MEASURED)), Curve(name, time, modelled, Look(PREDICTED, width=1.5))]
    return ChartData(title, time_axis(), Axis(title, unit, titled=False), curves)


class _ResultPanel(Page):
    """The choice of a log and a joint, a table, two charts and remarks."""

    def __init__(self, context: WindowContext, tools: IdentificationTools, table: Table, *charts: Chart) -> None:
        super().__init__()
        self._context, self._tools, self._display = context, tools, context.display
        self.source = Choice("Log", "The log or the run to work on")
        self.source.activated.connect(lambda: tools.choose(uses_log=self.source.currentData() == "log"))
        self.joint = Choice("Joint in the charts", "The joint that the charts show")
        self.joint.setMinimumContentsLength(14)
        self.joint.activated.connect(lambda: self._display.select(self.joint.currentData()))
        self.table, self.charts = table, charts
        self.verdict, self.details = Remark("Outcome"), Remark("Details")
        for chart in charts:
            chart.setMinimumHeight(_LOWEST_CHART)

    def _lay_out(self, actions: QHBoxLayout) -> None:
        opening = map(button, (self._tools.replay, self._context.tools.logs.action, self._tools.example))
        stack(actions, self.joint)
        stack(self.column, row(label("Log", "muted"), (self.source, 1), *opening), actions, self.verdict, self.table)
        stack(self.column, self.details, *((chart, 9) for chart in self.charts), None)
        self._tools.changed.connect(self._refresh)
        for signal in (self._display.selection_changed, self._display.units_changed):
            signal.connect(self._draw)
        self._refresh()

    def _refresh(self) -> None:
        tools = self._tools
        sources = ({"log": printable(tools.log.name)} if tools.log else {}) | {"live": LAST_MINUTE}
        fill_choice(self.source, sources, "log" if tools.uses_log else "live")
        self._show_figures()
        self._draw()

    def _draw(self) -> None:
        names = list(self._charted())
        selected = self._display.joint.name if self._display.joint else ""
        name = selected if selected in names else next(iter(names), "")
        fill_choice(self.joint, {each: spoken(each) for each in names}, name)
        self.joint.setVisible(len(names) > 1)
        shown = self._chart_data(name) if name else [None] * len(self.charts)
        for chart, data in zip(self.charts, shown, strict=True):
            chart.setVisible(data is not None)
            if data:
                chart.show_data(data)

    def _invite(self, refusal: str, invitation: str) -> None:
        self.verdict.say(refusal or invitation, "warning" if refusal else "muted")
        self.details.say("")
        self.table.show_rows({})

    def _show_figures(self) -> None:
        raise NotImplementedError

    def _charted(self) -> Iterable[str]:
        raise NotImplementedError

    def _chart_data(self, name: str) -> list[ChartData | None]:
        raise NotImplementedError


class IdentifyPanel(_ResultPanel):
    def __init__(self, context: WindowContext, tools: IdentificationTools) -> None:
        torque = Chart("Fitted torque", "The log's torque and the fit's, in the band of the fit")
        residual = Chart("Residual", "What the fit leaves unexplained while the joint moves")
        super().__init__(context, tools, Table("Identified values", *tables.HEADINGS), torque, residual)
        options = _check_box(tools.with_payload), _check_box(tools.with_gains)
        self._lay_out(row(button(tools.identify), *options, button(tools.apply), button(tools.tune), None))

    def _show_figures(self) -> None:
        found, model = self._tools.found, self._context.runs.arm.engine.model
        if not found:
            self._invite(self._tools.refusals["Identify"], _TO_IDENTIFY)
            return
        self.verdict.say(" ".join(found.remarks), "warning" if len(found.remarks) > found.simulated else "info")
        rows = tables.drive_rows(found, model, units=False)
        self.table.show_rows({spoken(name): cells for name, cells in rows.items()})
        units = dict.fromkeys(", ".join(list(units_of(model.joint(name)).values())[:3]) for name in rows)
        legend = f"At the joint, in {' or '.join(units)}, ± one standard error."
        self.details.say(" ".join([legend, *tables.findings(found)]), "muted")

    def _charted(self) -> Iterable[str]:
        found = self._tools.found
        return [name for name, joint in found.joints.items() if joint.torque is not None] if found else []

    def _chart_data(self, name: str) -> list[ChartData | None]:
        assert self._tools.found
        found, time = self._tools.found.joints[name], self._tools.found.time
        assert found.torque is not None
        assert found.fitted_torque is not None
        unit = self._context.runs.arm.engine.model.joint(name).effort_unit
        left = Curve("residual", time, found.torque - found.fitted_torque, Look(MARGIN, width=1.0), in_legend=False)
        return [
            _overlay(
                f"{spoken(name)} {'force' if unit == 'N' else 'torque'}",
                unit,
                time,
                found.torque,
                found.fitted_torque,
                "fit",
            ),
            ChartData("Residual", time_axis(), Axis("Residual", unit, titled=False), [left], [Line(0.0)]),
        ]


class ComparePanel(_ResultPanel):
    def __init__(self, context: WindowContext, tools: IdentificationTools) -> None:
        torque = Chart("Compared torque", "The torque in the log, and the model's under the same commands")
        tracking = Chart("Compared tracking", "The command less the position, in the log and in the model")
        table = Table("Errors", "Torque error", "Tracking error", "Tracking in the log", "In the model")
        super().__init__(context, tools, table, torque, tracking)
        self._was_stale = False
        self._lay_out(row(button(tools.compare), None))
        context.controls.acted.connect(self._note_tuning)

    def _note_tuning(self) -> None:
        if self._tools.comparison and self.isVisible() and self._tools.comparison_is_stale != self._was_stale:
            self._show_figures()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._note_tuning()

    def _unit(self, name: str) -> tuple[str, float]:
        unit = self._context.runs.arm.engine.model.joint(name).unit
        return ("mm", 1e3) if unit == "m" else shown_unit(unit, self._display.radians)

    def _show_figures(self) -> None:
        compared, earlier = self._tools.comparison, self._tools.earlier_comparison
        if not compared:
            self._invite(self._tools.refusals["Compare"], _TO_COMPARE)
            return
        self._was_stale = self._tools.comparison_is_stale
        stale = ["The model has changed since; press Compare again."] * self._was_stale
        self.verdict.say(" ".join([*stale, *compared.notes]), "warning" if stale else "info")
        rows = {}
        for name, joint in compared.joints.items():
            cells = [tables.percent(joint.torque_error), tables.percent(joint.tracking_error)]
            if earlier and (old := earlier.joints.get(name)):
                olds = old.torque_error, old.tracking_error
                cells = [
                    f"{tables.percent(was)} → {now}" if math.isfinite(was) else now
                    for was, now in zip(olds, cells, strict=True)
                ]
            unit, factor = self._unit(name)
            sizes = joint.measured_tracking, joint.model_tracking
            rows[spoken(name)] = cells + [
                with_unit(f"{factor * each:.3g}", unit) if math.isfinite(each) else "–" for each in sizes
            ]
        self.table.show_rows(dict(rows))
        legend = (
            "Each error is the RMS difference as a share of the log's RMS. Tracking is command less position, as RMS."
        )
        self.details.say(legend + " An arrow leads from the last comparison." * bool(earlier), "muted")

    def _charted(self) -> Iterable[str]:
        return self._tools.comparison.joints if self._tools.comparison else []

    def _chart_data(self, name: str) -> list[ChartData | None]:
        assert self._tools.comparison
        joint, time = self._tools.comparison.joints[name], self._tools.comparison.time
        effort, (unit, factor) = self._context.runs.arm.engine.model.joint(name).effort_unit, self._unit(name)
        title = f"{spoken(name)} {'force' if effort == 'N' else 'torque'}"
        tracking = _overlay("Tracking error", unit, time, factor * joint.error, factor * joint.model_error, "model")
        torque = _overlay(title, effort, time, joint.torque, joint.model_torque, "model")
        return [torque, tracking if math.isfinite(joint.model_tracking) else None]

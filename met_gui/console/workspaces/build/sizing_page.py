"""The Sizing page: the arm's reach, and each motor's worst case over the workspace."""

import math

import numpy as np
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QAbstractItemView, QSizePolicy

from met_gui.analysis.sizing.workspace import QUANTITIES, Extreme, Sizing, size_arm
from met_gui.console import theme
from met_gui.console.charts.chart import Chart
from met_gui.console.charts.data import Axis, ChartData, Curve, HeatMap, Interval, Look
from met_gui.console.formatting import compact, spoken
from met_gui.console.jobs import JobSlot
from met_gui.console.widgets.forms import Listing, Numbers
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import Readout, action, button, label, row, stack
from met_gui.console.worker import Progress
from met_gui.console.workspaces.build.editor import BuildEditor, BuildPage
from met_gui.model.estimates import MARK, mark
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.scene.picture import Label, Picture, PosedArm
from met_gui.servo.defaults import complete

_TITLES = dict(zip(QUANTITIES, ("Holding", "Payload", "Tool force", "Inertia", "Acceleration"), strict=True))
_FIRST = 2  # the column of the first quantity
_MOST_LINES = 8
_RANGE = 4.0  # a capacity grows without bound near an axis, so the chart stops at this many times its least


def _unit(joint: Joint, quantity: str) -> tuple[str, float]:
    """Return a quantity's unit, and what is shown for 1 in SI."""
    slides = joint.kind == "prismatic"
    if quantity == "acceleration":
        return ("m/s²", 1.0) if slides else ("°/s²", math.degrees(1.0))
    units = {"payload_capacity": "kg", "tool_force": "N", "inertia": "kg" if slides else "kg·m²"}
    return units.get(quantity, joint.effort_unit), 1.0


def _figure(joint: Joint, quantity: str, value: float) -> str:
    (unit, scale), rests_on_rotor = _unit(joint, quantity), quantity in ("inertia", "acceleration")
    figure = f"{mark(joint.drive, 'inertia') * rests_on_rotor}{compact(float(f'{value * scale:.3g}'))}"
    return "–" if math.isinf(value) else figure + " " * (unit[0] != "°") + unit


def _outline(cells: HeatMap) -> Curve:
    """Return the edges between the cells that are reached and those that are not."""
    reached, gap = np.pad(~np.isnan(cells.values), 1), (math.nan, math.nan)
    upright = [((c, r - 1), (c, r), gap) for r, c in np.argwhere(np.diff(reached, axis=1))]
    level = [((c - 1, r), (c, r), gap) for r, c in np.argwhere(np.diff(reached, axis=0))]
    across, up = (np.reshape(upright + level, (-1, 2)) / cells.values.shape[::-1]).T
    x, y = cells.x.low + cells.x.span * np.nan_to_num(across), cells.y.low + cells.y.span * up
    return Curve("", x, y, Look("text", width=1.0))


class SizingPage(BuildPage):
    def __init__(self, editor: BuildEditor) -> None:
        super().__init__(editor)
        self.found: tuple[Manipulator, Sizing] | None = None  # the completed model, and its sizing
        self.worst: Extreme | None = None  # whose pose the view shows
        self._asked: object = None
        self._caption = ""
        self._slot = JobSlot(editor.context.runs.controls.jobs)
        self.remark = Remark("About the sizing")
        self.mass = Numbers("Payload", "The mass at the tool", "kg", ("",))
        self.com = Numbers("Payload's centre", "In the tool's frame", "m", ("x", "y", "z"))
        for each in (self.mass, self.com):
            each.show_values(*each.values)
            each.entered.connect(self.refresh)
            each.refused.connect(lambda reason: self.remark.say(reason, "alarm"))
        self.summary = Readout("Reach and capacity", "Of the whole arm", theme.text_font(1.1, bold=True))
        self.show_reach = action(self, "Show the reach", "Show the pose that reaches farthest", self._show_reach)
        tip = "The worst over the workspace. Choose a figure to see its pose and its map"
        samples = ["", "88888 N·m", "▲ 88888 N·m", "88888 kg", "Tool force", "≈88888 kg·m²", "Acceleration"]
        self.table = Listing("Sizing", tip, ["Joint", "Available", *_TITLES.values()], samples, 3)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectItems)
        self.table.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.table.setFixedHeight(self.table.minimumHeight())
        self.table.selectionModel().currentChanged.connect(self._show_choice)
        self.table.clicked.connect(self._show_choice)
        self.chart = Chart("Workspace", "A section of all that the tool reaches")
        self.chart.setMinimumHeight(200)
        self.mass.layout().setColumnStretch(0, 99)  # type: ignore[union-attr]
        place = label("kg, at", "muted"), (self.com, 3), label("m in the tool's frame", "muted")
        payload = row(label("Payload"), (self.mass, 1), *place)
        top = row((self.summary, 1), button(self.show_reach))
        stack(self.column, payload, top, self.table, self.remark, (self.chart, 1))
        editor.preview.layers.append(self._draw_caption)

    def refresh(self) -> None:
        model, mass, com = self.editor.model, self.mass.value, self.com.vector

        def work(progress: Progress) -> tuple[Manipulator, Sizing]:
            completed = complete(model)
            return completed, size_arm(completed, mass, com, progress)

        if self._asked != (model, mass, com):
            self._asked = model, mass, com
            self._clear("Sizing…")
            self._slot.start(work, self._take, title="Sizing the arm", failed=self._fail).ended.connect(self._note_end)
        self._pose()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._pose()

    def hideEvent(self, event: QHideEvent) -> None:
        """The preview goes back to the editor's own pose, which is the one that the arm would start in."""
        super().hideEvent(event)
        if self.worst and not event.spontaneous():
            self.worst = None
            self.editor.set_pose(self.editor.pose)

    def _clear(self, text: str) -> None:
        self.found = self.worst = None
        self.summary.show_text(text, "muted")
        self.table.show_rows({name: [spoken(name), *[""] * (len(_TITLES) + 1)] for name in self.table.keys})
        self.show_reach.setEnabled(False)
        self.remark.say("")
        self.chart.show_data(None)

    def _note_end(self) -> None:
        """If it has succeeded or failed, that is heard next."""
        if not self._slot.busy:
            self._clear("Cancelled. Enter a payload to size the arm")

    def _fail(self, reason: str) -> None:
        self._clear("Not sized")
        self.remark.say(reason, "alarm")

    def _take(self, found: tuple[Manipulator, Sizing]) -> None:
        (model, sizing), rows, weak = found, {}, []
        for name, each in sizing.joints.items():
            joint = model.joint(name)
            cells = [_figure(joint, quantity, getattr(each, quantity).value) for quantity in QUANTITIES]
            if each.holding_torque.value > each.lifting_torque:
                cells[0] = f"{theme.MARKS['warning']} {cells[0]}"
                weak.append(spoken(name))
            rows[name] = [spoken(name), _figure(joint, "lifting_torque", each.lifting_torque), *cells]
        is_new = list(rows) != self.table.keys
        self.table.show_rows({**rows})
        lines = self.table.sizeHintForRow(0) * min(len(rows), _MOST_LINES)
        self.table.setFixedHeight(lines + self.table.header().sizeHint().height() + 6)
        if is_new:
            quantity = "holding_torque" if any(model.gravity) else "inertia"
            heaviest = np.argmax([getattr(each, quantity).value for each in sizing.joints.values()])
            self.table.setCurrentIndex(self.table.model().index(int(heaviest), _FIRST + [*QUANTITIES].index(quantity)))
        self.found = found
        summary = f"Reach {compact(sizing.reach.value)} m"
        if math.isfinite(capacity := sizing.payload_capacity):
            summary += f" · lifts {compact(float(f'{capacity:.3g}'))} kg in every pose"
        self.summary.show_text(summary)
        self.show_reach.setEnabled(True)
        sentences = [f"Too weak in some poses: {', '.join(weak)}."] if weak else []
        sentences += [*sizing.notes, "Click a figure for its worst pose and its map."]
        if any(MARK in cell for cells in rows.values() for cell in cells):
            sentences.append(f"{MARK} rests on a stand-in rotor.")
        self.remark.say(" ".join(sentences), "warning" if weak else "muted")
        self._show_choice()

    def _show_choice(self) -> None:
        if not (self.found and (name := self.table.chosen)):
            return
        (model, sizing), index = self.found, self.table.currentIndex()
        quantity = [*QUANTITIES][max(index.column() - _FIRST, 0)]
        joint, worst, section = model.joint(name), getattr(sizing.joints[name], quantity), sizing.section
        (unit, scale), cells = _unit(joint, quantity), section.maps[quantity][index.row()]
        title = f"{spoken(name)}: {quantity.replace('_', ' ')}"
        if math.isinf(worst.value):
            cells, title = np.where(np.isnan(cells), np.nan, 0.0), f"{title} has no limit"
        elif QUANTITIES[quantity] < 0:
            finite = cells[np.isfinite(cells)]
            cells = np.minimum(cells, _RANGE * max(worst.value, np.median(finite) / 2 if finite.size else 0.0))
        spans = Interval(*section.bounds[0]), Interval(*section.bounds[1])
        x, y = (
            Axis(axis, "m", Interval(span.at(-0.03), span.at(1.03)))
            for axis, span in zip(section.axes, spans, strict=True)
        )
        heat_map = HeatMap(_TITLES[quantity], unit, scale * cells, *spans)
        self.chart.show_data(ChartData(title, x, y, [_outline(heat_map)], heat_map=heat_map, along=Axis(), square=True))
        self.worst, self._caption = worst, f"Worst pose. {title}"
        if math.isfinite(worst.value):
            self._caption += f" {_figure(joint, quantity, worst.value)}"
        self._pose()

    def _show_reach(self) -> None:
        if self.found:
            self.worst = reach = self.found[1].reach
            self._caption = f"Farthest pose: {compact(reach.value)} m"
            self._pose()

    def _pose(self) -> None:
        """Only the picture is posed, since a worst pose may be in collision."""
        preview = self.editor.preview
        if self.worst and self.isVisible() and (arm := preview.arm):
            q, scene = self.worst.q, arm.scene
            preview.arm = PosedArm(scene, scene.link_poses(q), scene.mechanism.pose(q), selected=self.table.chosen)
            self.editor.view.show_preview(preview)
            self.editor.view.fit_unless_placed()

    def _draw_caption(self, picture: Picture) -> None:
        if self.worst and self.isVisible():
            picture.labels.append(Label(self._caption, picture.bottom_left))

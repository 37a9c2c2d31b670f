"""What the present loop is compared with: pinned designs and their table, and the band of the worst case."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from met_gui.console import theme
from met_gui.console.charts.data import DASHES, Look
from met_gui.console.formatting import compact, spoken, tooltip
from met_gui.console.jobs import JobSlot
from met_gui.console.state.controls import Tuning
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import action, button_row, describe, enable, switch, vbox
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.tune.goal import FIGURES, NOTHING, TuningGoal, loop_figures
from met_gui.console.workspaces.tune.loop_charts import Drawn
from met_gui.console.workspaces.tune.predictor import Predictor
from met_gui.engine.commands import SetServo
from met_gui.features.controller.commands import SetParameter

if TYPE_CHECKING:
    from met_gui.analysis.stability.loop import LoopResponse
    from met_gui.analysis.stability.plant_family import PlantFamily

_LOOKS = {f"design {place + 1}": Look(3 + place, DASHES[1 + place % 3], 1.5) for place in range(4)}
_PLANT_SETTINGS = ("sample_hz", "delay", "feedforward")


@dataclass(frozen=True)
class Design:
    settings: Mapping[str, float | str]  # the servo's
    parameters: Mapping[str, float]  # a user's controller's


class PinnedDesigns(QObject):
    """Each joint's pinned designs. They are worked out afresh for the plant and the loop on show, to compare fairly."""

    changed = Signal()

    def __init__(self, runs: RunManager, predictor: Predictor) -> None:
        super().__init__(runs)
        self._display, self._controls, self._predictor = runs.display, runs.controls, predictor
        self._by_joint: dict[str, dict[str, Design]] = {}
        self.responses: dict[str, LoopResponse | None] = {}
        self.job = JobSlot(runs.controls.jobs)
        self._asked: object = None
        self._arm: object = None
        tip = "Keep this design on the plots and in the Designs table, to compare others with it"
        self.pin = action(self, "&Pin this design", tip, self._pin, "Ctrl+B", short="Pin")
        predictor.changed.connect(self._follow)

    @property
    def designs(self) -> dict[str, Design]:
        return self._by_joint.setdefault(self._display.joint.name, {}) if self._display.joint else {}

    @property
    def present(self) -> Design | None:
        answered = self._predictor.answered if self._predictor.response else None
        return Design(answered.question.settings, answered.question.parameters) if answered else None

    @property
    def drawn(self) -> list[Drawn]:
        return [Drawn(name, each, _LOOKS[name]) for name, each in self.responses.items() if each]

    def remove(self, name: str) -> None:
        del self.designs[name]
        self.responses.pop(name, None)
        self._follow()

    def apply(self, name: str) -> None:
        assert self._display.joint
        design, joint = self.designs[name], self._display.joint.name
        commands: list[Tuning] = [SetServo(joint, design.settings)]
        commands += [SetParameter(*each) for each in design.parameters.items()]
        self._controls.ask_first(f"Apply {name} to {spoken(joint)}", partial(self._controls.retune, commands, name))

    def _pin(self) -> None:
        same = next((name for name, design in self.designs.items() if design == self.present), None)
        free = next((name for name in _LOOKS if name not in self.designs), None)
        if same:
            self._controls.refuse(f"This design is already pinned, as {same}")
        elif not free:
            self._controls.refuse(
                f"{len(_LOOKS)} designs are pinned, which is the most; remove one in the Designs panel"
            )
        elif self.present:
            self.designs[free] = self.present
            self._follow()

    def _follow(self) -> None:
        answered, display = self._predictor.answered, self._display
        self.pin.setEnabled(self.present is not None)
        if not display.run.recorded and (arm := (display.model.name, display.laws)) != self._arm:
            self._arm, self._by_joint = arm, {}  # they were for another arm, or for another controller's parameters
        if not (answered and answered.point and self.present and self.designs):
            self.job.cancel()
            self._asked, self.responses = None, {}
        elif (asked := (answered.question.loop, answered.key, dict(self.designs))) != self._asked:
            if not isinstance(self._asked, tuple) or asked[0] != self._asked[0]:
                self.responses = {}
            self._asked, point, question, designs = asked, answered.point, answered.question, asked[2]

            def work(progress: Progress) -> "list[LoopResponse | None]":
                from met_gui.console.workspaces.tune.loop_cache import predict_designs

                pairs = [(question.analysed(each.settings), each.parameters) for each in designs.values()]
                return in_worker(progress, predict_designs, point, question.joint, pairs, question.loop)

            self.job.start(work, partial(self._take, list(designs)))
        self.changed.emit()

    def _take(self, names: list[str], responses: "list[LoopResponse | None]") -> None:
        self.responses = dict(sorted(zip(names, responses, strict=True)))
        self.changed.emit()


class DesignsPanel(QWidget):
    """The table of the present design and the pinned ones: their figures, and the settings in which they differ."""

    def __init__(self, runs: RunManager, pins: PinnedDesigns, predictor: Predictor) -> None:
        super().__init__()
        self._pins, self._predictor, self._controls = pins, predictor, runs.controls
        self.table, self.remark = QTableWidget(), Remark("Designs remark")
        describe(self.table, "Designs", "Each design on the present plant. Select a pinned one to apply or remove it")
        self.table.setFont(theme.figure_font(0.9))
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        for header in (self.table.horizontalHeader(), self.table.verticalHeader()):
            header.setFont(theme.text_font(0.9))
            header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.itemSelectionChanged.connect(self._enable)
        tip = "Put the selected design in force. Undo takes it back"
        self.apply = action(self, "&Apply the selected design", tip, lambda: pins.apply(self._chosen), short="Apply")
        tip = "Take the selected design off the plots"
        self.remove = action(
            self, "&Remove the selected design", tip, lambda: pins.remove(self._chosen), short="Remove"
        )
        buttons = button_row(pins.pin, self.apply, self.remove)
        vbox(self, (self.table, 1), self.remark, buttons, margins=(6, 2, 6, 2), spacing=2)
        self.in_sight = False
        pins.changed.connect(self._show)
        runs.display.readouts_due.connect(self._enable)

    @property
    def _chosen(self) -> str:
        rows = self.table.selectionModel().selectedRows()
        header = self.table.verticalHeaderItem(rows[0].row()) if rows else None
        return header.text() if header and header.text() in self._pins.designs else ""

    def set_in_sight(self, in_sight: bool) -> None:
        self.in_sight = in_sight
        self._show()

    def _enable(self) -> None:
        enable(bool(self._chosen), self.remove)
        enable(bool(self._chosen) and self._controls.available, self.apply)

    def _show(self) -> None:
        if not self.in_sight:
            return
        pins, present = self._pins, self._pins.present
        designs = {"now": present, **dict(sorted(pins.designs.items()))} if present else {}
        responses, table = {"now": self._predictor.response, **pins.responses}, self.table
        table.setRowCount(len(designs))
        table.setColumnCount(len(FIGURES) + 1 if designs else 0)
        table.setVerticalHeaderLabels(list(designs))
        table.setHorizontalHeaderLabels([*(name.replace(" ", "\n", 1) for name in FIGURES), "Settings"] * bool(designs))
        for line, (name, design) in enumerate(designs.items()):
            figures = loop_figures(each) if (each := responses.get(name)) else [NOTHING] * len(FIGURES)
            for place, text in zip(count(), (*figures, f"  {_differences(design, list(designs.values()))}")):
                cell = QTableWidgetItem(text)
                cell.setToolTip(tooltip(text))
                side = Qt.AlignmentFlag.AlignRight if place < len(FIGURES) else Qt.AlignmentFlag.AlignLeft
                cell.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
                table.setItem(line, place, cell)
        self.remark.say("" if pins.designs else self._predictor.absence or "Pin a design, then tune on.", "muted")
        self._enable()


def _differences(design: Design, designs: list[Design]) -> str:
    """Return the values, in SI, in which the designs are not all alike."""
    own, *others = ({**each.settings, **each.parameters} for each in (design, *designs))
    differing = {name: value for name, value in own.items() if any(each.get(name) != value for each in others)}
    return ", ".join(
        f"{name} {value if isinstance(value, str) else compact(value)}" for name, value in differing.items()
    )


class WorstCaseBand(QObject):
    """The joint's plant in every pose and payload of the worst case, kept while the band is switched on."""

    changed = Signal()

    def __init__(self, runs: RunManager, predictor: Predictor, goal: TuningGoal) -> None:
        super().__init__(runs)
        self._predictor, self._goal, self._display, self._controls = predictor, goal, runs.display, runs.controls
        self.family: PlantFamily | None = None
        self.job = runs.job_slot()
        self._asked: object = None
        tip = "Draw the range of the loop over the workspace and the payloads, behind the curve"
        self.shown = switch(self, "Worst-case band", tip, lambda _: self._follow(), short="Worst band")
        predictor.changed.connect(self._follow)
        goal.changed.connect(self._follow)

    def _follow(self) -> None:
        answered, asked = self._predictor.answered, None
        self.shown.setEnabled(not (answered and answered.question.plant))  # that was measured in one pose
        if (
            self.shown.isChecked()
            and self.shown.isEnabled()
            and answered
            and answered.point
            and self._predictor.response
        ):
            question = answered.question
            # A built-in law is applied to the plants afterwards, so its gains can change under the same band.
            names = question.settings if self._display.other_law(question.joint) else _PLANT_SETTINGS
            settings = {name: question.settings[name] for name in names}
            asked = question.engine, question.joint, question.surroundings, settings, self._goal.payloads
        if asked == self._asked:
            return
        self._asked, self.family = asked, None
        self.job.cancel()
        if asked and answered and (point := answered.point):
            joint, all_settings, payloads = answered.question.joint, answered.question.settings, self._goal.payloads

            def work(progress: Progress) -> "PlantFamily":
                from met_gui.analysis.stability.plant_family import plant_family

                return in_worker(
                    progress, plant_family, point.with_servo(joint, all_settings), joint, payloads, progress
                )

            job = self.job.start(work, self._take, title=f"Finding the worst case of {spoken(joint)}")
            job.ended.connect(lambda: QTimer.singleShot(0, self, partial(self._end, asked)))  # after its result
        self.changed.emit()

    def _take(self, family: "PlantFamily") -> None:
        self.family = family
        self.changed.emit()

    def _end(self, asked: object) -> None:
        """A band that failed or was cancelled is switched off, so that its button does not promise it."""
        if asked is self._asked and not self.family:
            self.shown.setChecked(False)
            self._asked = None

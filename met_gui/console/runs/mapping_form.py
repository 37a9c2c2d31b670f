"""The form in which a log's columns are mapped to an arm's joints, with a preview of the result."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QDialog,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from met_gui.console import theme
from met_gui.console.charts.chart import Chart
from met_gui.console.charts.data import MEASURED, Axis, ChartData, Curve, Look, time_axis
from met_gui.console.formatting import counted, parse_number, printable, sentence, shown_unit, spoken
from met_gui.console.jobs import JobRunner, JobSlot
from met_gui.console.widgets.dialogs import Dialogs, file_kind
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import Choice, describe, label, row, vbox
from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.logs.draft import Draft, Row
from met_gui.logs.files import BAG_SUFFIXES, TEXT_SUFFIXES, LogFiles
from met_gui.logs.gearing import gear_ratios
from met_gui.logs.log import Log
from met_gui.logs.mapping import QUANTITIES, TIME, LogMapping, read_mapping, write_mapping
from met_gui.logs.reader import make_log
from met_gui.logs.units import SI
from met_gui.model.manipulator import Manipulator

LOG_KINDS = [file_kind("Logs", *TEXT_SUFFIXES, ".mat", *BAG_SUFFIXES, ".yaml")]
_HOLDS = {
    "": "nothing: leave it out",
    TIME: "time",
    "position": "position",
    "command": "commanded position",
    "rate": "rate",
    "torque": "torque or force",
    "motor_angle": "motor's angle",
    "motor_command": "motor's commanded angle",
    "motor_speed": "motor's speed",
    "motor_torque": "motor's torque",
    "current": "motor's current",
}
_NO_NOTES_YET = "Once the mapping is complete, this lists all that is assumed, repaired or left out."
_UNCHOSEN = {"": ""}  # first in a list, or typing "m" would pass over m and find mm
_TIPS = {
    "Scale": "What the numbers are multiplied by, besides their unit. A negative one reverses them",
    "Offset": "Added at the joint, in SI units. For a motor's angle, it is where the joint is when that reads zero",
    "Gear ratio": "The motor's turns for one of the joint. If another joint turns it too: 32, wrist_pitch: 32",
    "Torque constant": "The motor's N·m for each ampere",
    "Time between rows": "In seconds, for a file with no time column",
}


def _shared(values: Iterable[str]) -> str | None:
    """Return what all the selected rows have; None if they differ."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _span(each: Row) -> str:
    values = each.column.values
    return f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g}" if each.column.has_numbers else "no numbers"


class MappingForm(QDialog):
    """The columns are listed on the left. The fields on the right change all that are selected."""

    log_made = Signal(Log)
    more_files_chosen = Signal(list)

    def __init__(self, window: QWidget, jobs: JobRunner, source: LogFiles, model: Manipulator) -> None:
        super().__init__(window)
        self.setWindowTitle(printable(f"Map {source.name} to {model.name}"))
        self.draft = Draft(source, model)
        self.log: Log | None = None  # as the mapping now gives it
        self._preview, self._dialogs = JobSlot(jobs), Dialogs(self)
        self._make_list()
        self.holds, self.joint, self.unit = (
            Choice("Holds", "What it measures"),
            Choice("Joint", "Whose it is"),
            Choice("Unit", "The unit of its numbers"),
        )
        self.fields = {name: QLineEdit(maxLength=200) for name in _TIPS}
        self.chart = Chart("Preview", "The selected column, as the log will have it")
        self.verdict, self.notes = (
            Remark("State of the mapping"),
            QPlainTextEdit(readOnly=True, placeholderText=_NO_NOTES_YET),
        )
        describe(self.notes, "Notes", "All that is assumed, repaired or left out")
        self.open_button = self._button("&Open", "Replay the log, and keep this mapping for next time", self._open)
        self._lay_out()
        for choice, key in ((self.holds, "quantity"), (self.joint, "joint"), (self.unit, "unit")):
            choice.activated.connect(partial(self._choose, choice, key))
        for name, field in self.fields.items():
            describe(field, name, _TIPS[name])
            field.editingFinished.connect(partial(self._enter, name))
        self.columns.itemSelectionChanged.connect(self._show_selection)
        self.finished.connect(lambda _: self._preview.cancel())
        first = next((at for at, each in enumerate(self.draft.rows) if each.assignment.joint), 0)
        if item := self.columns.topLevelItem(first):
            self.columns.setCurrentItem(item)
        self._changed()

    def use(self, mapping: LogMapping, basis: str) -> None:
        self.draft.use(mapping, basis)
        self._changed()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):  # which only ends the typing of a number
            super().keyPressEvent(event)

    def _make_list(self) -> None:
        self.columns = QTreeWidget()
        self.columns.setRootIsDecorated(False)
        self.columns.setUniformRowHeights(True)
        self.columns.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.columns.setHeaderLabels(["Column", "Values", "Joint", "Holds", "Unit", ""])
        self.columns.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        describe(self.columns, "Columns", "Select one or several, then say on the right what they hold")
        self.columns.setStyleSheet("QTreeView::item { padding: 2px 12px 2px 0; }")
        header = self.columns.header()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setMaximumSectionSize(280)
        for each in self.draft.rows:
            name = ": ".join(filter(None, (each.assignment.file, each.column.heading)))
            self.columns.addTopLevelItem(QTreeWidgetItem([printable(name), _span(each)]))

    def _button(self, text: str, tip: str, act: Callable[[], object]) -> QPushButton:
        made = QPushButton(text, autoDefault=False)
        describe(made, text.replace("&", ""), tip)
        made.clicked.connect(lambda: act())
        return made

    def _lay_out(self) -> None:
        editor = QWidget()
        editor.setFixedWidth(330)
        self._form = QFormLayout(editor)
        self._form.setContentsMargins(8, 0, 0, 0)
        for name, widget in {"Holds": self.holds, "Joint": self.joint, "Unit": self.unit, **self.fields}.items():
            self._form.addRow(label(name), widget)
        self.notes.setFixedWidth(420)
        above, below = row((self.columns, 1), editor), row((self.chart, 1), self.notes)
        buttons = (
            self._button("&Add a file…", "Add another file of the same log", self._ask_for_files),
            self._button("&Load a mapping…", "Use a mapping that was saved", self._ask_to_load),
            self._button(
                "&Save the mapping…", "Write it as a file, for scripts and the command line", self._ask_to_save
            ),
            None,
            self._button("Cancel", "Close this without opening the log", self.reject),
            self.open_button,
        )
        layout = vbox(self, above, self.verdict, below, row(*buttons), margins=(10, 10, 10, 10))
        layout.setStretch(0, 5)
        layout.setStretch(2, 4)
        self.resize(1080, 620)

    @property
    def _selected(self) -> list[Row]:
        return [self.draft.rows[index.row()] for index in self.columns.selectionModel().selectedRows()]

    def _choose(self, choice: Choice, key: str, _index: int) -> None:
        self.draft.change(self._selected, **{key: choice.currentData()})
        self._changed()

    def _enter(self, name: str) -> None:
        field, draft = self.fields[name], self.draft
        if not field.isModified():
            return
        field.setModified(False)
        text, what = field.text().strip(), f"the {name.lower()}"
        joints = {each.assignment.joint for each in self._selected} - {""}
        try:
            if name == "Time between rows":
                draft.step = parse_number(text, what) if text else None
            elif name in ("Scale", "Offset"):
                draft.change(
                    self._selected, **{name.lower(): parse_number(text, what) if text else float(name == "Scale")}
                )
            elif not text:  # back to the model's
                for joint in joints:
                    (draft.ratios if name == "Gear ratio" else draft.torque_constants).pop(joint, None)
            elif name == "Gear ratio":
                draft.ratios |= {joint: self._ratios(joint, text) for joint in joints}
            else:
                draft.torque_constants |= dict.fromkeys(joints, parse_number(text, what))
        except MetError as error:
            self._preview.cancel()
            self._show_result(None, str(error))
        else:
            self._changed()

    def _ratios(self, joint: str, text: str) -> dict[str, float]:
        own, *others = text.split(",")
        if any(":" not in other for other in others):
            raise MetError(
                f"the gear ratio cannot be {text!r}; give a number, and then any coupled joint as name: ratio"
            )
        pairs = (other.rpartition(":")[::2] for other in others)
        coupled = {
            self.draft.model.joint(name.strip()).name: parse_number(ratio, "a coupled ratio") for name, ratio in pairs
        }
        return {**coupled, joint: parse_number(own, "the gear ratio")}

    def _changed(self) -> None:
        self._show_rows()
        self._preview.cancel()
        try:
            mapping = self.draft.mapping()
        except MetError as error:
            self._show_result(None, str(error))
        else:
            self._show_result(None, "")
            work = partial(make_log, self.draft.source, self.draft.model, mapping)
            self._preview.start(lambda _: work(), self._show_result, failed=partial(self._show_result, None))
        self._show_selection()

    def _show_rows(self) -> None:
        for at, each in enumerate(self.draft.rows):
            item, given = self.columns.topLevelItem(at), each.assignment
            assert item
            unit = (given.unit or "choose") + f" × {given.scale:g}" * (given.scale != 1.0)
            joint = given.joint or "choose" * (given.quantity != TIME)
            texts = (joint, _HOLDS[given.quantity], unit, each.basis) if given.quantity else ("", "left out", "", "")
            for place, text in enumerate(texts, 2):
                tone = "warning" if text == "choose" or place == 5 else "text" if given.quantity else "muted"
                item.setText(place, printable(text))
                item.setForeground(place, theme.current().colour(tone))

    def _show_selection(self) -> None:
        draft, given = self.draft, [each.assignment for each in self._selected]
        quantity, units = _shared(a.quantity for a in given), [draft.units_for(each) for each in given]
        offered = {u: "SI, after the scale" if u == SI else u for u in (units or [[]])[0] if all(u in o for o in units)}
        joints = {joint.name: printable(joint.name) for joint in draft.model.moving_joints}
        for choice, entries, chosen in (
            (self.holds, _HOLDS, quantity),
            (self.joint, _UNCHOSEN | joints, _shared(a.joint for a in given)),
            (self.unit, _UNCHOSEN | offered, _shared(a.unit for a in given)),
        ):
            choice.clear()
            for key, text in entries.items():
                choice.addItem(text, key)
            choice.setCurrentIndex(list(entries).index(chosen) if chosen in entries else -1)
        used = bool(given) and all(each.quantity for each in given)
        at_motor = used and all(a.joint and QUANTITIES.get(a.quantity, TIME) != a.quantity for a in given)
        self.holds.setEnabled(bool(given))
        self.joint.setEnabled(used and all(each.quantity != TIME for each in given))
        self.unit.setEnabled(used)
        own = gear_ratios(LogMapping(), draft.model)

        def ratio(joint: str, ratios: dict[str, dict[str, float]]) -> str:
            found = sorted(ratios.get(joint, {}).items(), key=lambda pair: pair[0] != joint)
            return ", ".join(f"{name}: " * (name != joint) + f"{value:.10g}" for name, value in found)

        def figure(value: float | None) -> str:
            return "" if value is None else f"{value:.10g}"

        constants = {each.name: each.drive.motor.torque_constant for each in draft.model.moving_joints}
        states = {
            "Scale": (used, _shared(figure(a.scale) for a in given)),
            "Offset": (used, _shared(figure(a.offset) for a in given)),
            "Gear ratio": (at_motor, _shared(ratio(a.joint, draft.ratios) for a in given)),
            "Torque constant": (
                quantity == "current",
                _shared(figure(draft.torque_constants.get(a.joint)) for a in given),
            ),
            "Time between rows": (draft.lacks_time, figure(draft.step)),
        }
        placeholders = {
            "Gear ratio": _shared(ratio(a.joint, own) for a in given),
            "Torque constant": _shared(figure(constants.get(a.joint)) for a in given),
        }
        for name, (enabled, shown) in states.items():
            self.fields[name].setEnabled(enabled)
            self.fields[name].setText(shown if shown and enabled else "")
            of_model = f"the model's: {placeholders[name]}" if placeholders.get(name) else ""
            hint = {"Time between rows": "s", "Torque constant": "N·m/A"}.get(name, "")
            self.fields[name].setPlaceholderText((of_model or hint) * enabled)
        self._show_chart()

    def _show_result(self, log: Log | None, problem: str = "") -> None:
        self.log = log
        self.open_button.setEnabled(log is not None)
        left_out = [each.column.heading for each in self.draft.rows if not each.assignment.quantity]
        if log:
            log.notes = list(dict.fromkeys([*log.notes, *self.draft.assumptions]))
            seconds, rate = len(log.telemetry.ticks) * log.telemetry.step, 1.0 / log.telemetry.step
            found = f"{counted(len(log.joints), 'joint')}, {seconds:.4g} s at {rate:.4g} Hz."
            unsure = " Check the marked columns." * any(e.basis in ("guessed", "assumed") for e in self.draft.rows)
            left = f" {counted(len(left_out), 'column')} left out." * bool(left_out)
            text = " ".join([found + left + unsure, *log.doubts[:2]])
            self.verdict.say(text, "warning" if log.doubts or unsure else "")
        else:
            problem = problem.removeprefix(f"{self.draft.source.name}: ")
            self.verdict.say(sentence(problem) if problem else "Reading…", "warning" if problem else "")
        notes = log.notes if log else [note for table in self.draft.source.tables for note in table.notes]
        self.notes.setPlainText("\n".join(f"• {printable(note)}" for note in notes))
        self._show_chart()

    def _show_chart(self) -> None:
        """Show the channels that the selected columns give, or else the first one's own numbers."""
        selected, log = self._selected[:8], self.log
        names = [
            f"{a.joint}.{QUANTITIES[a.quantity]}" for a in (e.assignment for e in selected) if a.quantity in QUANTITIES
        ]
        if log and (names := [name for name in names if name in log]):
            unit, factor = shown_unit(log.units[names[0]], False)
            alike = [name for name in names if log.units[name] == log.units[names[0]]]
            curves = [
                Curve(
                    spoken(name.replace(".", " ")), log.time, factor * log[name], Look((MEASURED + at) % 7, width=1.5)
                )
                for at, name in enumerate(alike)
            ]
            data = ChartData("At the joint", time_axis(), Axis(alike[0], unit, titled=False), curves)
        elif selected:
            heading, values = printable(selected[0].column.heading), selected[0].column.values
            curve = Curve(heading, np.arange(1.0, len(values) + 1), values, Look("muted", width=1.5))
            data = ChartData("As in the file, by row", Axis("Row", titled=False), Axis(heading, titled=False), [curve])
        else:
            data = ChartData("", time_axis(), Axis(titled=False), remark="Select a column")
        self.chart.show_data(data)

    def _open(self) -> None:
        if log := self.log:
            self.accept()
            self.log_made.emit(log)

    @property
    def _first_path(self) -> Path:
        return self.draft.source.paths[0]

    def _ask_for_files(self) -> None:
        self._dialogs.ask_to_open_several("Add a file", LOG_KINDS, self._first_path.parent, self.more_files_chosen.emit)

    def _ask_to_load(self) -> None:
        def load(path: Path) -> None:
            try:
                self.use(read_mapping(path), "")
            except MetError as error:
                self.verdict.say(sentence(str(error)), "warning")

        self._dialogs.ask_to_open("Load a mapping", [file_kind("Mappings", ".toml")], self._first_path.parent, load)

    def _ask_to_save(self) -> None:
        def save(path: Path) -> None:
            try:
                if path.suffix.casefold() != ".toml":
                    raise MetError(f"cannot save {path}: a mapping is TOML, so end the name with .toml")
                write_mapping(self.draft.mapping(), path, overwrite=is_file(path))
            except MetError as error:
                self.verdict.say(sentence(str(error)), "warning")
            else:
                self.verdict.say(f"Saved {path}")

        offered = self._first_path.with_name(f"{self._first_path.stem}-mapping.toml")
        self._dialogs.ask_to_save("Save the mapping", "Mappings", offered, save)

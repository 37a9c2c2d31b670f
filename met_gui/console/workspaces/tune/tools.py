"""Makes and connects the parts of the Tune workspace, with its menu of named gain sets and its report."""

from collections.abc import Callable
from functools import partial
from itertools import chain, count
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QInputDialog, QLineEdit, QMenu, QSizePolicy, QWidget

from met_gui.analysis.gains import (
    CONTROLLER,
    GainSet,
    drive_export,
    gain_set_in_force,
    gain_set_of,
    read_gain_sets,
    switch_commands,
    write_gain_sets,
)
from met_gui.console.formatting import menu_text
from met_gui.console.panels.servo import ServoPanel
from met_gui.console.preferences import settings_folder
from met_gui.console.runs.arm_files import ArmFiles
from met_gui.console.runs.recording import RecordingNames, file_stem
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.dialogs import Dialogs, file_kind
from met_gui.console.widgets.parts import action, button, describe, menu, menu_button, option
from met_gui.console.workspaces.common import reporting
from met_gui.console.workspaces.layout import Workspaces
from met_gui.console.workspaces.tune.autotune_panel import AutotunePanel
from met_gui.console.workspaces.tune.designs import DesignsPanel, PinnedDesigns, WorstCaseBand
from met_gui.console.workspaces.tune.diagram_panel import DiagramPanel
from met_gui.console.workspaces.tune.goal import TuningGoal
from met_gui.console.workspaces.tune.measured_plants import MeasuredPlants
from met_gui.console.workspaces.tune.measuring import MeasurementActions
from met_gui.console.workspaces.tune.predictor import Predictor
from met_gui.console.workspaces.tune.report_actions import ReportActions
from met_gui.console.workspaces.tune.response_panel import ResponsePanel
from met_gui.console.workspaces.tune.worst_case_panel import WorstCasePanel
from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.files.writing import atomic_write, write_failure
from met_gui.model.notes import list_names
from met_gui.model.presets import PRESETS

_LONGEST_NAME = 60
_LAID_OUT_MS = 50
_Sets = dict[str, GainSet]


class GainSetMenu(QObject):
    said = Signal(str)

    def __init__(self, runs: RunManager, dialogs: Dialogs) -> None:
        super().__init__(runs)
        self._runs, self._controls, self._dialogs = runs, runs.controls, dialogs
        tip = "Keep every joint's law, gains, filters and preset, and your controller's parameters, under a name"
        self.save = action(self, "&Save the gains as a set…", tip, self._ask_for_name)
        self.take_in = action(self, "&Import sets…", "Add the sets of a file to this arm's", self._ask_what_to_import)
        self.give_out = action(self, "&Export sets…", "Write this arm's sets to a file", self._ask_where_to_export)
        self.removals = menu("&Delete", dialogs.window)
        self.menu = menu("Gain se&ts", dialogs.window, None, self.save, self.removals, self.take_in, self.give_out)
        self._entries = QObject(self)  # owns the actions of one listing
        self.menu.aboutToShow.connect(self._list)
        runs.display.readouts_due.connect(self._refresh)

    @property
    def path(self) -> Path:
        return settings_folder() / "gains" / f"{file_stem(self._runs.arm.engine.model.name)}.toml"

    def _refresh(self) -> None:
        self.menu.setEnabled(self._controls.available and self._runs.display.joint is not None)

    def _read(self) -> _Sets:
        return read_gain_sets(self.path) if self.path.is_file() else {}

    def _active(self) -> GainSet:
        return gain_set_in_force(self._runs.arm.engine.readback)

    def _list(self) -> None:
        for old in self._entries.children():
            old.setParent(None)
            old.deleteLater()
        rule = next(each for each in self.menu.actions() if each.isSeparator())
        for each in self.menu.actions()[: self.menu.actions().index(rule)]:
            self.menu.removeAction(each)
        self.removals.clear()
        sets: _Sets = {}
        with reporting(self._controls.refuse):
            sets = self._read()
        now = self._active()
        for name, gains in [("As opened", gain_set_of(self._runs.arm.engine.model)), *sets.items()]:
            tip = f"Switch to the servo settings of {name}. Undo switches back"
            entry = option(self._entries, menu_text(name), tip, partial(self._switch, name, gains))
            usable = self._usable(gains).items()
            entry.setChecked(all(settings.items() <= now.get(joint, {}).items() for joint, settings in usable))
            self.menu.insertAction(rule, entry)
        for name in sets:
            forget = partial(self._edit, partial(_without, name), f"Deleted the gain set {name}")
            self.removals.addAction(action(self._entries, menu_text(name), f"Delete the set {name}", forget))
        self.removals.setEnabled(bool(sets))
        self.give_out.setEnabled(bool(sets))

    def _usable(self, gains: GainSet) -> GainSet:
        """Return a set without the parameters of a controller other than the one that runs."""
        running = self._runs.display.controller
        known = running.parameters if running else {}
        return gains | {CONTROLLER: {name: value for name, value in gains.get(CONTROLLER, {}).items() if name in known}}

    def _switch(self, name: str, gains: GainSet) -> None:
        def switch() -> None:
            usable = self._usable(gains)
            left_out = [each for each in gains.get(CONTROLLER, {}) if each not in usable[CONTROLLER]]
            if self._controls.retune(switch_commands(usable), f"switch to {name}") and left_out:
                self._controls.refuse(
                    f"Switched to {name}, but no controller that is running has {list_names(left_out)}"
                )

        self._controls.ask_first(f"Switch to the gain set {name}", switch)

    def _edit(self, change: Callable[[_Sets], _Sets], news: str, path: Path | None = None) -> None:
        """A file that cannot be read is reported, and never written over."""
        with reporting(self._controls.refuse):
            sets = change(self._read())
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise write_failure(self.path, error) from error
            arm = self._runs.arm.engine.model.name
            write_gain_sets(path or self.path, sets, arm, overwrite=not path or is_file(path))
            self.said.emit(news)

    def _ask_for_name(self) -> None:
        def save(name: str) -> None:
            self._edit(lambda sets: sets | {name.strip(): self._active()}, f"Saved the gain set {name.strip()}")

        dialog = QInputDialog(self._dialogs.window)
        dialog.setWindowTitle("Save a gain set")
        dialog.setLabelText("Name (a set of the same name is replaced):")
        if field := dialog.findChild(QLineEdit):
            field.setMaxLength(_LONGEST_NAME)
            describe(field, "Name of the gain set", "The name that the Gain sets menu will show")
        dialog.textValueSelected.connect(save)
        self._dialogs.show(dialog)

    def _ask_what_to_import(self) -> None:
        def add(path: Path) -> None:
            model, news = self._runs.arm.engine.model, f"Imported the gain sets of {path.name}"
            self._edit(lambda sets: _with_imported(sets, read_gain_sets(path, model)), news)

        self._dialogs.ask_to_open("Import gain sets", [file_kind("Gain sets", ".toml")], None, add)

    def _ask_where_to_export(self) -> None:
        offered = Path.home() / f"{self.path.stem}-gains.toml"
        self._dialogs.ask_to_save(
            "Export the gain sets", "Gain sets", offered, lambda path: self._edit(dict, f"Saved {path}", path)
        )


def _with_imported(sets: _Sets, imported: _Sets) -> _Sets:
    """Return both. An imported set whose name is taken by other gains gets a number."""
    merged = dict(sets)
    for name, gains in imported.items():
        names = chain([name], (f"{name} ({number})" for number in count(2)))
        merged[next(each for each in names if merged.get(each, gains) == gains)] = gains
    return merged


def _without(name: str, sets: _Sets) -> _Sets:
    return {other: gains for other, gains in sets.items() if other != name}


class DriveExport(QObject):
    """Writes the gains as the selected joint's drive takes them, for every joint that has its preset."""

    said = Signal(str)

    def __init__(self, runs: RunManager, dialogs: Dialogs) -> None:
        super().__init__(runs)
        self._display, self._controls, self._dialogs = runs.display, runs.controls, dialogs
        tip = "Write the gains in the drive's own names and units, for every joint that has this preset"
        self.action = action(self, "E&xport for the drive…", tip, self._ask, short="Export")
        self.button = button(self.action)
        runs.display.readouts_due.connect(self._refresh)

    def _preset(self) -> str:
        joint = self._display.joint
        runs_its_servo = joint and joint.has_motor and not self._display.other_law(joint.name)
        return self._display.readback.drive(joint.name).servo.preset if joint and runs_its_servo else "none"

    def _refresh(self) -> None:
        self.action.setEnabled(has_preset := self._preset() != "none")
        self.button.setVisible(has_preset)

    def _text(self, preset: str) -> tuple[str, str]:
        model = self._display.readback.tuned_model()
        joints = [joint.name for joint in model.moving_joints if joint.has_motor and joint.drive.servo.preset == preset]
        if not joints:
            raise MetError(f"no joint has the preset {PRESETS[preset].title} now; choose it again")
        return drive_export(model, joints)

    def _ask(self) -> None:
        with reporting(self._controls.refuse):
            preset = self._preset()
            offered = Path.home() / f"{file_stem(self._display.model.name)}-{preset}{self._text(preset)[1]}"
            title = PRESETS[preset].title
            self._dialogs.ask_to_save(f"Export for {title}", title, offered, partial(self._write, preset))

    def _write(self, preset: str, path: Path) -> None:
        """The gains are read now, since they can be changed while the dialog is open."""
        with reporting(self._controls.refuse):
            text = self._text(preset)[0]
            with atomic_write(path, overwrite=is_file(path)) as file:
                file.write(text.encode())
            self.said.emit(f"Saved {path}")


class TuningTools(QObject):
    def __init__(self, runs: RunManager, files: ArmFiles, servo: ServoPanel, names: RecordingNames) -> None:
        super().__init__(runs)
        self._runs = runs
        self._servo, self.signals, self.show_controller = servo, servo.signals, servo.show_controller
        self.goal, self.predictor = TuningGoal(runs.controls), Predictor(runs.display, runs.controls, self)
        runs.display.run_changed.connect(lambda: self.goal.offer(runs.display.model.payloads))
        self.measuring = MeasurementActions(runs, servo.signals.size_for)
        self.pins, self.band = PinnedDesigns(runs, self.predictor), WorstCaseBand(runs, self.predictor, self.goal)
        self.plants = MeasuredPlants(runs, self.predictor, self.measuring)
        parts = self.predictor, self.measuring, self.pins, self.band, self.plants
        self.response = ResponsePanel(runs, files.dialogs, files.saved, *parts)
        self.designs = DesignsPanel(runs, self.pins, self.predictor)
        self.diagram = DiagramPanel(runs.display)
        self.worst_case = WorstCasePanel(runs, self.goal)
        self.autotune = AutotunePanel(runs, self.goal)
        self.gain_sets, self.reporting = GainSetMenu(runs, files.dialogs), ReportActions(runs, names)
        self.panels: dict[str, QWidget] = {
            "Response": self.response,
            "Designs": self.designs,
            "Diagram": self.diagram,
            "Worst case": self.worst_case,
            "Autotune": self.autotune,
        }
        sets = menu_button(self.gain_sets.menu, "Gain sets", "Save the gains under a name, or switch to a saved set")
        for each in (button(self.autotune.one), sets, button(self.reporting.make)):
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            servo.tool_row.addWidget(each)
        runs.display.readouts_due.connect(lambda: sets.setEnabled(self.gain_sets.menu.isEnabled()))
        self.export = DriveExport(runs, files.dialogs)
        servo.law_row.addWidget(self.export.button)
        for news in (self.gain_sets.said, self.export.said):
            news.connect(files.saved)

    def settle_in(self, workspaces: Workspaces) -> None:
        """Predict only while the Response panel can be seen, and bring each panel forward with its news."""
        workspaces.docks["Response"].visibilityChanged.connect(self.predictor.set_watched)
        for show in (partial(workspaces.enter, "Tune"), partial(workspaces.reveal, "Response")):
            self.plants.taken.connect(show)
        take_room = partial(QTimer.singleShot, _LAID_OUT_MS, self, partial(self._take_room_back, workspaces))
        for change in (self._runs.switched, workspaces.entered):
            change.connect(lambda *_: take_room())
        workspaces.docks["Designs"].visibilityChanged.connect(self.designs.set_in_sight)
        workspaces.docks["Diagram"].visibilityChanged.connect(lambda seen: self.diagram.refresh() if seen else None)
        for title, news in (
            ("Worst case", self.worst_case.wanted),
            ("Autotune", self.autotune.wanted),
        ):
            news.connect(partial(workspaces.reveal, title))
        for title, news in (
            ("Response", self.measuring.measured),
            ("Autotune", self.autotune.finished),
            ("Designs", self.pins.pin.triggered),
        ):
            news.connect(partial(workspaces.reveal_if_own, title))

    def _take_room_back(self, workspaces: Workspaces) -> None:
        """A replay's bar widens the view, and Qt would leave it so afterwards."""
        lacking = self.response.minimumSizeHint().width() - self.response.width()
        if lacking > 0 and workspaces.current == "Tune":
            workspaces.widen(("Plots", "Response"), lacking)

    def menu_entries(self) -> list[QAction | QMenu | None]:
        response = self.response
        return [
            menu("S&ervo settings", self._servo, *self._servo.pages.values()),
            *(
                self.gain_sets.menu,
                self.export.action,
                None,
                self.autotune.one,
                self.autotune.every,
                self.autotune.apply,
                None,
            ),
            menu(
                "Loop on show",
                self._servo,
                *response.loops.values(),
                None,
                *response.views.values(),
                None,
                *response.inputs.values(),
            ),
            menu("Designs", self._servo, self.pins.pin, self.designs.apply, self.designs.remove),
            *(response.export, None, self.band.shown),
            *(self.worst_case.compute, self.worst_case.go, None),
            *(self.measuring.step_action, self.measuring.sweep_action, self.plants.from_log, self.plants.use, None),
            *(self.reporting.make, self.reporting.open),
        ]

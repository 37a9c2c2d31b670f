"""Opening models, scenarios and recordings, saving arms, and the offers to reload a file or find its packages."""

import contextlib
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDialog, QWidget

from met_gui.console.formatting import menu_text, spoken
from met_gui.console.jobs import Job, JobSlot
from met_gui.console.preferences import Preferences, package_folders, remember_package_folder
from met_gui.console.runs.code_prompt import CodePrompt
from met_gui.console.runs.demo_list import DemoList
from met_gui.console.runs.documents import DocumentSaver, ModelDocument, model_document
from met_gui.console.state.loading import (
    OpenedArm,
    OpenedRecording,
    Stamp,
    WaitingCode,
    prepare_file,
    prepare_model,
    prepare_repeat,
    prepare_rerun,
    stamp_of,
)
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.dialogs import Dialogs, file_kind
from met_gui.console.widgets.notices import Offer
from met_gui.console.widgets.parts import action, menu
from met_gui.console.worker import Progress
from met_gui.errors import ErrorCode, MetError
from met_gui.features.controller.code import KINDS
from met_gui.features.controller.commands import controller_in_force, controllers_among
from met_gui.files.demos import DEMOS
from met_gui.files.places import is_file
from met_gui.files.toml_document import TomlDocument, is_bundled
from met_gui.files.toml_file import toml_kind
from met_gui.logs.files import BAG_SUFFIXES, is_log
from met_gui.model.editing.changes import carry_changes
from met_gui.model.loading import MODEL_SUFFIXES, bundled_arms, example_models, model_path
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import MeshNote, list_names
from met_gui.paths import MANIPULATORS
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.scenario import ArmSource

_MOST_RECENT = 8
_Then = Callable[[], object]
_Opened = OpenedArm | OpenedRecording | WaitingCode


class Unsaved(NamedTuple):
    """Work that opening another arm, or quitting, would lose."""

    title: str
    question: str
    save: Callable[[_Then], object]  # calls back once it is saved


def _bundled_title(name: str) -> tuple[str, str]:
    """Return the name and description, without the cost of reading the whole model."""
    text = model_path(name).read_text("utf-8")
    head = tomllib.loads(re.split(r"\n(?:\[|\w+ = \[\n)", text, maxsplit=1)[0])  # up to a table or a long list
    return head.get("name", name), head.get("description", name)


def _plant(model: Manipulator) -> object:
    """Return what identification changes."""
    return [joint.drive.motor for joint in model.moving_joints], model.payloads, model.provenance


def _in_conditions_of(other: Manipulator, model: Manipulator) -> Manipulator:
    return replace(model, gravity=other.gravity, base=other.base, flexible=other.flexible, links=other.links)


class ArmFiles(QObject):
    opening = Signal()
    opened = Signal(OpenedArm)
    recording_opened = Signal(OpenedRecording)
    logs_chosen = Signal(list)  # or a trajectory, which only reading the file tells
    trajectory_chosen = Signal(Path)
    motion_chosen = Signal(Path)
    study_chosen = Signal(Path)
    scene_chosen = Signal(Path)
    controller_chosen = Signal(Path)
    package_missing = Signal(str)
    wrote = Signal(Path)
    saved = Signal(str)
    failed = Signal(str)
    document_changed = Signal()
    document_replaced = Signal()  # by that of another arm

    def __init__(self, window: QWidget, runs: RunManager, preferences: Preferences, packages: Sequence[Path]) -> None:
        super().__init__(window)
        self._runs, self._controls, self._preferences = runs, runs.controls, preferences
        self._packages = list(packages)
        self._path = Path()
        self._slot = JobSlot(runs.controls.jobs)
        self._refused: ArmSource | None = None  # for want of a package
        self._arguments: dict[str, Mapping[str, str]] = {}  # xacro's, by file
        self.unsaved_checks: list[Callable[[], Unsaved | list[Unsaved] | None]] = [
            self._unsaved_arm,
        ]
        self.dialogs = Dialogs(window)
        self.saver = DocumentSaver(self.dialogs, self._before_writing)
        self.saver.failed.connect(self.failed)
        self.saver.saved.connect(self._note_saved)
        self._document: ModelDocument | None = None
        self._continuing = self.is_taking_tuning = False
        self._taken = runs.arm.engine.model  # the running arm, as far as the document has its tuning
        self._taken_plant = _plant(self._taken)
        self.code_prompt = CodePrompt(self.dialogs)
        tip = "Open a model, a scene, a scenario, a study, a recording or a log"
        self.open_action = action(self, "&Open…", tip, self._ask_what_to_open, "Ctrl+O")
        tip = "Read the arm's file again, keeping the pose and the camera"
        self.reload_action = action(self, "Reloa&d", tip, self.reload, "Ctrl+Shift+L")
        tip = "Pick the folder of the model's ROS package, or one that holds it. It is remembered for this file"
        self.packages_action = action(self, "&Pick a package folder…", tip, self._ask_for_packages)
        self.packages_action.setIconText("Pick folder…")
        tip = "Save the arm and its tuning to its TOML file, keeping the comments. Any other arm is asked a new name"
        self.save_action = action(self, "&Save the arm", tip, self.save, "Ctrl+S")
        tip = "Save the arm as a new TOML file, with its tuning and the gravity, base and beams in force"
        self.save_as_action = action(self, "Save &the arm as…", tip, lambda: self._with_document(self.saver.save_as))
        tip = "Write the arm as URDF, with its edits and identified values, and without MET's estimates"
        self.export_action = action(
            self, "Export the arm as &URDF…", tip, partial(self._with_document, self._ask_to_export)
        )
        self.bundled = {name: self._bundled_action(name) for name in bundled_arms()}
        self.examples = menu("&Example mechanisms", window, *map(self._bundled_action, example_models()))
        self.demo_list = DemoList(window, preferences, self.open)
        self.demos = self.demo_list.menu
        self.recent = menu("Open &recent", window)
        self._list_recent()
        runs.arm_taken.connect(self._note_opened)

    @property
    def dialog(self) -> QDialog | None:
        return self.dialogs.current

    @property
    def document(self) -> ModelDocument:
        """The open arm's, made when it is first needed."""
        if self._document is None:
            self._document = model_document(self._runs.arm)
            self._document.listeners.append(self.document_changed.emit)
        return self._document

    @property
    def has_edits(self) -> bool:
        return self._document is not None and self._document.dirty

    @property
    def _is_identified(self) -> bool:
        return _plant(self._runs.arm.engine.model) != self._taken_plant

    @property
    def has_other_conditions(self) -> bool:
        """Whether the gravity, the base or the beams have been switched in the run, and the document lacks that."""
        now = self._runs.arm.engine.readback.tuned_model()
        return now != _in_conditions_of(self._taken, now)

    def take_tuning(self, *, conditions: bool = False) -> None:
        """Put what was tuned or identified into the document, and if asked the gravity, base and beams in force."""
        if not (conditions or self._controls.unsaved_joints or self._is_identified):
            return
        before, now = self._taken, self._runs.arm.engine.readback.tuned_model()
        if not conditions:
            now = _in_conditions_of(before, now)
        self.is_taking_tuning = True
        try:
            with self.document.edit("Take the tuning") as data:
                carry_changes(data, before, now, self.document.path.parent)
        finally:
            self.is_taking_tuning = False
        self._taken, self._taken_plant = now, _plant(self._runs.arm.engine.model)
        self._controls.mark_saved()

    def continue_with(self, arm: OpenedArm) -> None:
        """Run an arm that was made from the document, which stays open."""
        self._continuing = True
        try:
            self._runs.show_arm(arm)
        finally:
            self._continuing = False

    def save(self, then: _Then = lambda: None) -> None:
        self._with_document(lambda document: self.saver.save(document, then))

    def _ask_to_export(self, document: ModelDocument) -> None:
        def export(path: Path) -> None:
            from met_gui.model.urdf.writer import write_urdf

            if is_file(path) and is_file(self._runs.arm.path) and path.samefile(self._runs.arm.path):
                raise MetError(f"{path.name} is the file that the arm came from, which is kept; choose another name")
            self.take_tuning()
            remarks = write_urdf(document.value, path, overwrite=is_file(path))
            self.saved.emit(f"Exported {path}")
            if remarks:
                self.failed.emit(f"{path.name} is written. {' '.join(remarks)}")

        offered = (
            Path.home() if is_bundled(document.path) else document.path.parent
        ) / f"{document.path.stem}-met.urdf"
        self.dialogs.ask_to_save(
            "Export the arm", "URDF", offered, lambda path: self._with_document(lambda _: export(path))
        )

    def _with_document(self, act: Callable[[ModelDocument], object]) -> None:
        try:
            act(self.document)
        except MetError as error:
            self.failed.emit(str(error))

    def _before_writing(self, document: TomlDocument[Any], is_copy: bool) -> None:
        if document is self._document:  # a trial of another gravity or base is no change to the arm's own file
            self.take_tuning(conditions=is_copy)

    def _note_saved(self, document: TomlDocument[Any]) -> None:
        path, arm = document.path, self._runs.arm
        if document is self._document and not (arm.script and arm.source):  # it is the arm's file from now on
            source = ArmSource(str(path), scene=arm.source.scene if arm.source else None)
            self._runs.arm = replace(arm, path=path, source=source, stamp=stamp_of(path))
            self._follow_file(self._runs.arm)
        self.add_recent(path)
        self.wrote.emit(path)
        lacks = document is self._document and self.has_other_conditions
        self.saved.emit(f"Saved {path}" + ". Only Save as keeps a switched gravity, base or beam" * lacks)

    def _unsaved_arm(self) -> Unsaved | None:
        if joints := self._controls.unsaved_joints:
            what, words = "gains", f"The tuning of {list_names(map(spoken, joints))} has"
        elif self._is_identified:
            what, words = "values", "The identified values have"
        elif self.has_edits:
            what, words = "edits", "The changes to the arm have"
        else:
            return None
        return Unsaved(f"Unsaved {what}", f"{words} not been saved. Save the arm first?", self.save)

    def open(self, file: str) -> None:
        """Read a file off the GUI thread. The present arm runs on until the new one is ready and may replace it."""
        if is_log(Path(file).expanduser()):
            self.logs_chosen.emit([Path(file)])
            return
        if Path(file).suffix.casefold() in KINDS:
            self.controller_chosen.emit(Path(file))
            return
        with contextlib.suppress(MetError):  # opening it below says what is wrong with it
            if (kind := toml_kind(Path(file).expanduser())) in ("motion", "study"):
                (self.motion_chosen if kind == "motion" else self.study_chosen).emit(Path(file))
                return
            if kind == "scene":
                self.scene_chosen.emit(Path(file).expanduser())
                return
            if kind == "log mapping":
                self.failed.emit(f"{Path(file).name} is a log's mapping; open the log, then press Load a mapping")
                return
        source = self._source(file)
        self._begin(partial(prepare_file, source), f"Opening {Path(file).name}", source)

    def _bundled_action(self, name: str) -> QAction:
        title, description = _bundled_title(name)
        return action(self, menu_text(title), description, partial(self.open, name))

    def reload(self) -> None:
        """A scenario or a repeat starts again."""
        arm = self._runs.arm
        if isinstance(arm.script, OpenedRecording):
            self.repeat(arm.script)
        elif arm.script or not arm.source:
            self.open(str(arm.path))
        else:
            source = self._source(arm.source.name_or_path)
            names = (joint.name for joint in arm.engine.model.moving_joints)
            pose = dict(zip(names, arm.engine.readback.positions.tolist(), strict=True))
            self._begin(partial(prepare_model, source, pose=pose), f"Reloading {arm.path.name}", source)

    def run_again(self) -> None:
        """Run a scenario with the present tuning and requirements. Ask first if a run cannot have the present law."""
        arm, retuning = self._runs.arm, self._controls.retuning
        if not isinstance(player := arm.script, ScenarioPlayer):
            again, lost = self.reload, "A repeat runs the recorded gains, not the present ones." if retuning else ""
        else:
            again = partial(self._begin, partial(prepare_rerun, arm, retuning), f"Opening {arm.path.name}", None)
            own = controllers_among(command for _, command in player.scenario.commands)
            running = controller_in_force(arm.engine.readback.parts)
            foreign = running and running.code not in own
            lost = f"The scenario runs its own servos, not {running.code.name}." if running and foreign else ""
        if lost:
            self.dialogs.ask_to_go_on("Run again", f"{lost} Run it again anyway?", again)
        else:
            again()

    def repeat(self, recording: OpenedRecording) -> None:
        self._begin(partial(prepare_repeat, recording), f"Setting up {recording.path.name}", None)

    def ask_to_run(self, waiting: WaitingCode) -> None:
        go_on = partial(self._begin, waiting.allow_and_prepare, f"Loading the code of {waiting.path.name}", None)
        self.code_prompt.ask(waiting.path.name, waiting.codes, go_on)

    def open_prepared(self, prepare: Callable[[Progress], _Opened], title: str) -> None:
        """Open what another part of the window makes, as a file would be."""
        self._begin(prepare, title, None)

    def give_up(self) -> None:
        """Cancel any opening, and close any dialog."""
        self._slot.cancel()
        self.code_prompt.withdraw()
        self.dialogs.close()

    def _source(self, file: str) -> ArmSource:
        packages = package_folders(self._preferences, file, self._packages)
        return ArmSource(file, packages, self._arguments.get(file, {}))

    def _begin(self, work: Callable[[Progress], _Opened], title: str, source: ArmSource | None) -> None:
        self.give_up()
        job: Job = self._slot.start(
            work, self._offer, title=title, failed=lambda reason: self._fail(source, reason, job.error_code)
        )
        self.opening.emit()

    def _fail(self, source: ArmSource | None, reason: str, code: ErrorCode | None) -> None:
        self.failed.emit(reason)
        if source and code == ErrorCode.PACKAGE_MISSING:
            self._refused = source
            self.packages_action.setEnabled(True)
            self.package_missing.emit(Path(source.name_or_path).name)

    def _note_opened(self, arm: OpenedArm) -> None:
        self._follow_file(arm)
        if not arm.rerun:
            self._taken, self._taken_plant = arm.engine.readback.tuned_model(), _plant(arm.engine.model)
        if not (self._continuing or arm.rerun):
            self._document = None
            self.document_replaced.emit()

    def _follow_file(self, arm: OpenedArm) -> None:
        self._path = path = arm.path
        self._refused = None
        if arm.source and not arm.script:
            self._arguments[arm.source.name_or_path] = self._arguments[str(path)] = arm.source.arguments
        self.reload_action.setEnabled(arm.source is not None)
        self.packages_action.setEnabled(arm.source is not None and path.suffix.casefold() != ".toml")
        if is_file(path):
            self.add_recent(path)

    def settle_unsaved(self, then: _Then) -> None:
        """Call ``then`` once all unsaved work is saved or given up, and never if the user cancels."""
        for each in reversed(self.unsaved):
            then = partial(self.dialogs.ask_about_unsaved, each.title, each.question, partial(each.save, then), then)
        then()

    @property
    def unsaved(self) -> list[Unsaved]:
        found = (check() or [] for check in self.unsaved_checks)
        return [each for some in found for each in (some if isinstance(some, list) else [some])]

    def _offer(self, opened: _Opened) -> None:
        if isinstance(opened, WaitingCode):
            self.ask_to_run(opened)
        elif isinstance(opened, OpenedRecording):  # the live arm waits behind a replay, so nothing is lost
            self.add_recent(opened.path)
            self.recording_opened.emit(opened)
        elif opened.rerun:
            self.opened.emit(opened)
        else:
            self.settle_unsaved(partial(self._take, opened, stamp_of(opened.path)))

    def _take(self, arm: OpenedArm, stamp: Stamp) -> None:
        if arm.source and stamp_of(arm.path) != stamp and not self.unsaved:  # it was saved over since it was read
            self.open(str(arm.path))
        else:
            self.opened.emit(arm)

    def add_recent(self, path: Path) -> None:
        if path.parent not in (MANIPULATORS, DEMOS):
            paths = dict.fromkeys([str(path), *self._preferences.texts("recent")])
            self._preferences.set("recent", list(paths)[:_MOST_RECENT])
            self._list_recent()

    def _list_recent(self) -> None:
        self.recent.clear()
        for file in self._preferences.texts("recent")[:_MOST_RECENT]:
            text = menu_text(f"{Path(file).name} in {Path(file).parent.name}")
            self.recent.addAction(action(self.recent, text, file, partial(self.open, file)))
        self.recent.menuAction().setEnabled(not self.recent.isEmpty())

    def _ask_what_to_open(self) -> None:
        kinds = [
            file_kind(
                "Models, scenes, scenarios, studies, recordings and logs",
                *MODEL_SUFFIXES,
                *BAG_SUFFIXES,
                ".csv",
                ".mat",
            ),
            file_kind("Recordings", ".mcap"),
        ]
        folder = None if self._path.parent in (MANIPULATORS, DEMOS) else self._path.parent
        self.dialogs.ask_to_open("Open", kinds, folder, lambda path: self.open(str(path)))

    def _ask_for_packages(self) -> None:
        refused = self._refused
        file = refused.name_or_path if refused else str(self._path)

        def use(folder: Path) -> None:
            remember_package_folder(self._preferences, file, folder)
            if refused or file != str(self._path):
                self.open(file)
            else:
                self.reload()

        self.dialogs.ask_for_folder(f"The package folder for {Path(file).name}", Path(file).parent, use)


_LOOK_MS = 700  # looking works on network drives too, where a watcher hears nothing


class FileOffers(QObject):
    def __init__(self, runs: RunManager, files: ArmFiles) -> None:
        super().__init__(runs)
        self._runs, self._files = runs, files
        self._stamp: Stamp = None
        self._last_saved = Path()
        tip = "Replay or run the file"
        self.open_saved = action(self, "Open &what was just saved", tip, self._open_saved, short="Open")
        self.open_saved.setEnabled(False)
        self.changed, self.missing = Offer("Changed", files.reload_action), Offer("Missing", files.packages_action)
        self.saved = Offer("Saved", self.open_saved)
        self.strips = [self.changed, self.missing, self.saved]
        self._timer = QTimer(self, interval=_LOOK_MS)
        self._timer.timeout.connect(self._look)
        self._timer.start()
        runs.arm_taken.connect(self._follow)
        files.recording_opened.connect(self._note_replay)
        files.package_missing.connect(self._offer_packages)
        files.wrote.connect(self._note_own_save)

    def offer_saved(self, path: Path) -> None:
        self._last_saved = path
        self._files.add_recent(path)
        self.open_saved.setEnabled(True)
        self.saved.say(f"{path.name} in {path.absolute().parent}")

    def _open_saved(self) -> None:
        self.saved.hide()
        self._files.open(str(self._last_saved))

    def _follow(self, arm: OpenedArm) -> None:
        self._stamp = arm.stamp
        for strip in self.strips:
            strip.hide()  # the menu still opens what was saved
        takes_packages = arm.source is not None and not arm.script and arm.path.suffix.casefold() != ".toml"
        if takes_packages and any(isinstance(note, MeshNote) for note in arm.engine.model.notes):
            self.missing.say(f"Meshes of {arm.path.name} were not found")

    def _note_replay(self, recording: OpenedRecording) -> None:
        if recording.path == self._last_saved.absolute():
            self.saved.hide()

    def _offer_packages(self, name: str) -> None:
        self.missing.say(f"A package that {name} needs was not found")

    def _note_own_save(self, path: Path) -> None:
        if path == self._runs.arm.path:
            self._stamp = stamp_of(path)

    def _look(self) -> None:
        arm = self._runs.arm
        if arm.source is None or self._runs.replay:
            self.changed.hide()
        elif (stamp := stamp_of(arm.path)) not in (None, self._stamp):  # none, in the midst of an editor's save
            self._stamp = stamp
            self.changed.say(f"{arm.path.name} has changed on disk", str(arm.path))

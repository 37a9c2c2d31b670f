"""Opening and saving arms. No dialog here is modal, so the run goes on and STOP stays within reach."""

import tomllib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDialog, QFileDialog, QMessageBox, QWidget

from met_gui.console.background import Job, Progress
from met_gui.console.controls import Controls
from met_gui.console.opening import OpenedArm, prepare_arm
from met_gui.console.preferences import Preferences
from met_gui.console.shown import Shown
from met_gui.console.widgets.parts import action, menu
from met_gui.console.wording import menu_text, spoken
from met_gui.errors import MetError
from met_gui.model.loading import MODEL_SUFFIXES, bundled_arms, model_path, read_model
from met_gui.model.remarks import list_names
from met_gui.model.toml_writer import write_model_toml
from met_gui.paths import MANIPULATORS
from met_gui.servo.defaults import storable

_MOST_RECENT = 8
_Button = QMessageBox.StandardButton
_Then = Callable[[], object]


def _bundled_title(name: str) -> tuple[str, str]:
    """Return the name and description, without the cost of reading the whole model."""
    text = model_path(name).read_text("utf-8")
    head = tomllib.loads(text[: text.index("\n[")])
    return head.get("name", name), head.get("description", name)


class ArmFiles(QObject):
    opening = Signal(Job, str)
    opened = Signal(OpenedArm)
    saved = Signal(str)
    failed = Signal(str)

    def __init__(
        self, window: QWidget, shown: Shown, controls: Controls, preferences: Preferences, packages: Sequence[Path]
    ) -> None:
        super().__init__(window)
        self._window, self._shown, self._controls, self._preferences = window, shown, controls, preferences
        self._packages = list(packages)
        self._path = self._saved_to = Path()
        self._job: Job | None = None
        self.dialog: QDialog | None = None
        self.open_action = action(self, "&Open…", "Open a TOML, URDF or xacro model", self._ask_what_to_open, "Ctrl+O")
        tip = "Save the arm with its tuned gains as TOML"
        self.save_action = action(self, "&Save arm as…", tip, self._ask_where_to_save, "Ctrl+S")
        self.bundled: dict[str, QAction] = {}
        for name in bundled_arms():
            title, description = _bundled_title(name)
            self.bundled[name] = action(self, menu_text(title), description, partial(self.open, name))
        self.recent = menu("Open &recent", window)
        self._list_recent()

    def open(self, file: str) -> None:
        """Read an arm off the GUI thread. The present one runs on until the new one is ready and may replace it."""
        packages = self._packages

        def work(progress: Progress) -> OpenedArm:
            return prepare_arm(model_path(file), read_model(file, packages=packages), progress)

        self.give_up()
        self._job = Job(work, self)
        self._job.ended.connect(self._forget_job)
        self._job.failed.connect(self.failed)
        self._job.succeeded.connect(self._offer)
        self.opening.emit(self._job, f"Opening {Path(file).name}")

    def give_up(self) -> None:
        """Cancel any opening, and close any dialog."""
        if self._job:
            self._job.cancel()
        if self.dialog:
            self.dialog.reject()

    def note_opened(self, path: Path) -> None:
        self._path = path
        stem = path.name.partition(".")[0]
        folder = Path.home() if path.parent == MANIPULATORS else path.parent
        own_file = path.suffix.casefold() == ".toml" and path.parent != MANIPULATORS
        # A file written by hand has comments that saving would lose, so the name offered is a new one.
        self._saved_to = path if own_file and stem.endswith("-tuned") else folder / f"{stem}-tuned.toml"
        self._add_recent(path)

    def save(self, path: Path) -> bool:
        try:
            if path.suffix.casefold() != ".toml":
                raise MetError(f"cannot save {path}: an arm is saved as TOML, so end the name with .toml")
            write_model_toml(storable(self._shown.in_force.tuned_model()), path)
        except MetError as error:
            self.failed.emit(str(error))
            return False
        self._saved_to = path
        self._add_recent(path)
        self._controls.mark_saved()
        self.saved.emit(f"Saved {path}")
        return True

    def settle_unsaved(self, then: _Then) -> None:
        """Call ``then`` once the tuning is saved or given up, and never if the user cancels."""
        if not (joints := self._controls.unsaved_joints):
            then()
            return
        text = f"The tuning of {list_names(map(spoken, joints))} has not been saved. Save the arm first?"
        buttons = _Button.Save | _Button.Discard | _Button.Cancel
        question = QMessageBox(QMessageBox.Icon.NoIcon, "Unsaved gains", text, buttons, self._window)
        question.setTextFormat(Qt.TextFormat.PlainText)
        question.setDefaultButton(_Button.Save)
        question.button(_Button.Discard).setText("Discard")
        self._show(question)
        answers: dict[int, _Then] = {
            _Button.Save.value: partial(self._ask_where_to_save, then),
            _Button.Discard.value: then,
        }
        question.finished.connect(lambda answer: answers.get(answer, lambda: None)())

    def _offer(self, arm: OpenedArm) -> None:
        self.settle_unsaved(partial(self.opened.emit, arm))

    def _forget_job(self) -> None:
        self._job = None

    def _add_recent(self, path: Path) -> None:
        if path.parent != MANIPULATORS:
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
        patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in MODEL_SUFFIXES)
        dialog = self._file_dialog("Open an arm", [f"Models ({patterns})", "All files (*)"])
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        if self._path.parent != MANIPULATORS:
            dialog.setDirectory(str(self._path.parent))
        dialog.fileSelected.connect(self.open, Qt.ConnectionType.QueuedConnection)
        self._show(dialog)

    def _ask_where_to_save(self, then: _Then = lambda: None) -> None:
        dialog = self._file_dialog("Save the arm", ["MET models (*.toml)"])
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("toml")
        dialog.setDirectory(str(self._saved_to.parent))
        dialog.selectFile(self._saved_to.name)
        self._show(dialog)
        dialog.accepted.connect(lambda: self.save(Path(dialog.selectedFiles()[0])) and then())

    def _file_dialog(self, title: str, filters: list[str]) -> QFileDialog:
        dialog = QFileDialog(self._window, title)
        # A native dialog would keep Escape to itself.
        dialog.setOptions(QFileDialog.Option.DontUseNativeDialog | QFileDialog.Option.HideNameFilterDetails)
        dialog.setNameFilters(filters)
        return dialog

    def _show(self, dialog: QDialog) -> None:
        if self.dialog:
            self.dialog.reject()
        self.dialog = dialog
        dialog.setWindowModality(Qt.WindowModality.NonModal)
        dialog.accepted.connect(self._forget_dialog)
        dialog.finished.connect(self._forget_dialog)
        dialog.finished.connect(dialog.deleteLater)
        dialog.show()

    def _forget_dialog(self) -> None:
        if self.dialog and not self.dialog.isVisible():
            self.dialog = None

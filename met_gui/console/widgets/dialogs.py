"""File dialogs and questions. There is one at a time and none is modal, so the run goes on and STOP stays in reach."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import QDialog, QFileDialog, QMessageBox, QWidget

from met_gui.files.places import is_file

_Chosen = Callable[[Path], object]
_Button = QMessageBox.StandardButton


def file_kind(name: str, *suffixes: str) -> str:
    return f"{name} ({' '.join(f'*{suffix} *{suffix.upper()}' for suffix in suffixes)})"


class _FileDialog(QFileDialog):
    """A file dialog that asks before saving over a file. Qt's own question is modal, which would block STOP."""

    _question: QMessageBox | None = None

    def accept(self) -> None:
        if self._question:
            self._question.reject()
        files = self.selectedFiles()  # with any suffix that is added
        if self.acceptMode() != QFileDialog.AcceptMode.AcceptSave or not (files and is_file(Path(files[0]))):
            super().accept()
            return
        text = f"{Path(files[0]).name} already exists. Replace it?"
        self._question = box = QMessageBox(
            QMessageBox.Icon.NoIcon, self.windowTitle(), text, _Button.Yes | _Button.No, self
        )
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(_Button.No)
        box.setWindowModality(Qt.WindowModality.NonModal)
        box.finished.connect(partial(self._answer, files))
        box.show()

    def _answer(self, files: list[str], answer: int) -> None:
        if self._question:
            self._question.deleteLater()
        self._question = None
        if answer == _Button.Yes.value and self.isVisible():
            if self.selectedFiles() == files:
                super().accept()
            else:  # the name was changed behind the question
                self.accept()


class Dialogs(QObject):
    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.window = window
        self.current: QDialog | None = None

    def ask_to_open(self, title: str, kinds: list[str], folder: Path | None, then: _Chosen) -> None:
        dialog = self._file_dialog(title, [*kinds, "All files (*)"], folder, then)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        self.show(dialog)

    def ask_to_open_several(
        self, title: str, kinds: list[str], folder: Path | None, then: Callable[[list[Path]], object]
    ) -> None:
        dialog = self._file_dialog(title, [*kinds, "All files (*)"], folder, lambda _: None)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
        dialog.filesSelected.connect(lambda files: QTimer.singleShot(0, self, partial(then, list(map(Path, files)))))
        self.show(dialog)

    def ask_for_folder(self, title: str, folder: Path, then: _Chosen) -> None:
        dialog = self._file_dialog(title, [], folder, then)
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly)
        self.show(dialog)

    def ask_to_save(self, title: str, kind: str, offered: Path, then: _Chosen, *others: tuple[str, str]) -> None:
        """Ask for a name, and whether to replace a file that has it. ``others`` are more kinds, each with its suffix.

        ``then`` may replace only a file that is at the path as it is called: ``overwrite=is_file(path)``.
        """
        suffixes = {file_kind(name, suffix): suffix for name, suffix in ((kind, offered.suffix), *others)}
        dialog = self._file_dialog(title, list(suffixes), offered.parent, then)
        dialog.filterSelected.connect(lambda _: dialog.setDefaultSuffix(suffixes.get(dialog.selectedNameFilter(), "")))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.setDefaultSuffix(offered.suffix)
        dialog.selectFile(offered.name)
        self.show(dialog)

    def ask_about_unsaved(
        self, title: str, text: str, save: Callable[[], object], discard: Callable[[], object]
    ) -> QDialog:
        """Offer Save, Discard and Cancel. Cancel calls nothing."""
        buttons = _Button.Save | _Button.Discard | _Button.Cancel
        box = QMessageBox(QMessageBox.Icon.NoIcon, title, text, buttons, self.window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(_Button.Save)
        box.button(_Button.Discard).setText("Discard")
        self.show(box)
        answers = {_Button.Save.value: save, _Button.Discard.value: discard}
        box.finished.connect(lambda answer: answers[answer]() if answer in answers else None)
        return box

    def ask_to_go_on(self, title: str, text: str, then: Callable[[], object]) -> None:
        box = QMessageBox(QMessageBox.Icon.NoIcon, title, text, _Button.Yes | _Button.Cancel, self.window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        self.show(box)
        box.finished.connect(lambda answer: then() if answer == _Button.Yes.value else None)

    def show(self, dialog: QDialog) -> None:
        self.close()
        self.current = dialog
        dialog.setWindowModality(Qt.WindowModality.NonModal)
        dialog.accepted.connect(self._forget)
        dialog.finished.connect(self._forget)
        dialog.finished.connect(dialog.deleteLater)
        dialog.show()

    def close(self) -> None:
        if self.current:
            self.current.reject()

    def _file_dialog(self, title: str, kinds: list[str], folder: Path | None, then: _Chosen) -> QFileDialog:
        dialog = _FileDialog(self.window, title)
        # A native dialog would keep Escape to itself.
        dialog.setOptions(QFileDialog.Option.DontUseNativeDialog | QFileDialog.Option.HideNameFilterDetails)
        dialog.setNameFilters(kinds)
        if folder:
            dialog.setDirectory(str(folder))
        # Afterwards, since what follows may open the next dialog.
        dialog.fileSelected.connect(lambda file: QTimer.singleShot(0, self, partial(then, Path(file))))
        return dialog

    def _forget(self) -> None:
        if self.current and not self.current.isVisible():
            self.current = None

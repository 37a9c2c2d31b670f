"""The open arm's document, and saving any document with the questions that this needs."""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from met_gui.console.state.loading import OpenedArm
from met_gui.console.widgets.dialogs import Dialogs
from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.files.toml_document import Data, TomlDocument, is_bundled
from met_gui.model.editing.drive_tables import without_saved_estimates
from met_gui.model.loading import model_path, read_model
from met_gui.model.manipulator import Manipulator
from met_gui.model.toml.reader import parse_model_toml
from met_gui.model.toml.writer import model_toml
from met_gui.servo.defaults import complete

_Then = Callable[[], object]


class ModelDocument(TomlDocument[Manipulator]):
    """A model's file. Any estimates that it holds go with its first edit."""

    def _to_edit(self) -> Data:
        return without_saved_estimates(self.data, self.value, complete)


def model_document(arm: OpenedArm) -> ModelDocument:
    """Return the arm's own TOML file, or else a new one that says what its model does, and no more."""
    path, model = arm.path, arm.given
    if arm.text:
        return ModelDocument(arm.text, path, parse_model_toml, kind="model", on_disk=arm.source is not None)
    if source := arm.source:
        if (path := model_path(source.name_or_path)).suffix.casefold() == ".toml":
            return ModelDocument.open(path, parse_model_toml, kind="model")
        if source.scene or not model:
            model = read_model(path, packages=source.packages, arguments=source.arguments)
    path = path.with_name(f"{path.name.partition('.')[0]}.toml")
    return ModelDocument(model_toml(model or arm.engine.model, path.parent), path, parse_model_toml, kind="model")


class DocumentSaver(QObject):
    saved = Signal(object)  # the document
    failed = Signal(str)

    def __init__(self, dialogs: Dialogs, before_writing: Callable[[TomlDocument[Any], bool], object]) -> None:
        """``before_writing`` is told the document, and whether the user asked for a copy of it."""
        super().__init__(dialogs)
        self._dialogs, self._before_writing = dialogs, before_writing

    def save(self, document: TomlDocument[Any], then: _Then = lambda: None) -> None:
        """Write to the document's own file, or ask for one. ``then`` is called once it is written."""
        if not document.has_own_file:
            self.save_as(document, then, is_copy=False)
        elif document.changed_on_disk:
            text = f"{document.path.name} has changed on disk since it was opened. Replace it, and lose those changes?"
            self._dialogs.ask_to_go_on("Changed on disk", text, partial(self.write, document, None, then, True))
        else:
            self.write(document, None, then)

    def save_as(self, document: TomlDocument[Any], then: _Then = lambda: None, *, is_copy: bool = True) -> None:
        offered = Path.home() / document.path.name if is_bundled(document.path) else document.path
        if not document.has_own_file:  # the name of a converted file may be that of an earlier conversion
            names = (offered.with_stem(offered.stem + f"-{k}" * (k > 1)) for k in itertools.count(1))
            offered = next(name for name in names if not is_file(name))
        self._dialogs.ask_to_save(
            f"Save the {document.kind}",
            f"MET {document.kind}s",
            offered,
            lambda path: self.write(document, path, then, is_file(path), is_copy=is_copy),
        )

    def write(
        self,
        document: TomlDocument[Any],
        path: Path | None,
        then: _Then = lambda: None,
        overwrite: bool = False,
        *,
        is_copy: bool = False,
    ) -> bool:
        try:
            self._before_writing(document, is_copy)
            document.save(path, overwrite=overwrite)
        except MetError as error:
            self.failed.emit(str(error))
            return False
        self.saved.emit(document)
        then()
        return True

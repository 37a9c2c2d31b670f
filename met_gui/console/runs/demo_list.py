"""The demos that the window lists: those that the user has saved, the newest first, and then MET's own."""

import contextlib
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSize, Qt, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from met_gui.console.formatting import cut_at_word, menu_text
from met_gui.console.preferences import Preferences, settings_folder
from met_gui.console.widgets.parts import action, menu
from met_gui.errors import MetError
from met_gui.files.demos import Demo, demos, read_demo

PICTURE_SIZE = QSize(400, 225)
_KEY = "demos"


def _picture_of(path: Path) -> Path:
    """It is kept with the settings, where it can replace no picture of the user's."""
    return settings_folder() / "demos" / f"{zlib.crc32(bytes(path)):08x}.png"


class DemoList(QObject):
    changed = Signal()

    def __init__(self, window: QWidget, preferences: Preferences, open_file: Callable[[str], object]) -> None:
        super().__init__(window)
        self._preferences, self._open = preferences, open_file
        self.menu = menu("&Demos", window)
        self.all: list[Demo] = []
        self.refresh()

    def refresh(self) -> None:
        """A file that cannot be read just now is left out, and not forgotten."""
        self.all = list(demos())
        for path in map(Path, self._preferences.texts(_KEY)):
            with contextlib.suppress(MetError):
                self.all.insert(0, read_demo(path, _picture_of(path)))
        self.menu.clear()
        for demo in self.all:
            text, tip = menu_text(cut_at_word(demo.title, 80)), demo.description or str(demo.path)
            self.menu.addAction(action(self.menu, text, tip, partial(self._open, str(demo.path))))
        self.changed.emit()

    def add(self, path: Path, view: QImage) -> None:
        scaled = view.scaled(
            PICTURE_SIZE, Qt.AspectRatioMode.KeepAspectRatioByExpanding, Qt.TransformationMode.SmoothTransformation
        )
        spare = (scaled.size() - PICTURE_SIZE) / 2
        with contextlib.suppress(OSError):  # it is then listed with no picture
            (picture := _picture_of(path)).parent.mkdir(parents=True, exist_ok=True)
            scaled.copy(spare.width(), spare.height(), PICTURE_SIZE.width(), PICTURE_SIZE.height()).save(str(picture))
        self._keep(list(dict.fromkeys([*self._preferences.texts(_KEY), str(path)])))

    def remove(self, path: Path) -> None:
        """Take one of the user's off the list. Its file stays."""
        with contextlib.suppress(OSError):
            _picture_of(path).unlink()
        self._keep([each for each in self._preferences.texts(_KEY) if each != str(path)])

    def _keep(self, paths: list[str]) -> None:
        self._preferences.set(_KEY, paths)
        with contextlib.suppress(OSError, MetError):  # now, in case of a crash; closing tries again, and says why not
            self._preferences.save()
        self.refresh()

"""Where recordings go, and what they are called."""

import os
import re
import time
from itertools import count
from pathlib import Path

import platformdirs

from met_gui.console.preferences import Preferences
from met_gui.files.writing import write_failure


def file_stem(arm_name: str) -> str:
    return re.sub(r"\W+", "-", arm_name.casefold()).strip("-")[:40] or "arm"


class RecordingNames:
    def __init__(self, preferences: Preferences) -> None:
        self._preferences = preferences

    @property
    def folder(self) -> Path:
        return Path(self._preferences.get("recordings", "") or Path(platformdirs.user_documents_dir(), "MET"))

    def set_folder(self, folder: Path) -> None:
        self._preferences.set("recordings", str(folder))

    def nearest_folder(self) -> Path:
        """Return a place for a dialog to start, which must exist."""
        return self.folder if self.folder.is_dir() else Path.home()

    def fresh_path(self, arm_name: str, ending: str = "", suffix: str = ".mcap") -> Path:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise write_failure(self.folder, error) from error
        stem = f"{file_stem(arm_name)}-{time.strftime('%Y%m%d-%H%M%S')}{ending}"
        paths = (self.folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
        return next(path for path in paths if not os.path.lexists(path))

"""The file that the console starts on. A model is read at once, so that a bad one is refused before any window."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from met_gui.console.preferences import Preferences, package_folders
from met_gui.console.worker import Progress
from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.model.loading import model_path, read_model
from met_gui.model.manipulator import Manipulator

if TYPE_CHECKING:
    from met_gui.console.state.loading import OpenedArm, OpenedRecording, WaitingCode


class FirstFile:
    def __init__(
        self, file: str, packages: Sequence[Path], arguments: Mapping[str, str], scene: Path | None = None
    ) -> None:
        self._file, self.packages, self._arguments, self._scene = file, packages, arguments, scene
        self._path = Path(file).expanduser().absolute()
        self._folders = package_folders(Preferences(), file, packages)
        self.is_recording = self._path.suffix.casefold() == ".mcap"
        if self.is_recording and not is_file(self._path):
            raise MetError(f"{self._path} does not exist; check the path")
        self.study: Path | None = None  # the file, if it is one
        self._model = None if self.is_recording else self._read_model()
        if arguments and self._model is None:
            raise MetError(f"{self._path} is not a xacro file, so it takes no arguments; leave them out")
        if scene and self._model is None:
            raise MetError(f"{self._path} is not a model, and has its own scene or none; leave --scene out")
        self.title = self._model.name if self._model else self._path.name

    def prepare(self, progress: Progress) -> "tuple[OpenedArm, OpenedRecording | WaitingCode | None]":
        """Do the slow part, on a worker thread. A scenario that would run code waits behind its plain arm."""
        from met_gui.console.state import loading as opening
        from met_gui.scenario.scenario import ArmSource

        if self._model:
            source = ArmSource(self._file, self._folders, self._arguments, scene=self._scene)
            return opening.prepare_arm(model_path(self._file), self._model, progress, source), None
        if self.is_recording:
            recording = opening.prepare_recording(self._path, progress)
            return opening.prepare_recorded_arm(recording), recording
        if self.study:
            from met_gui.analysis.studies.study import read_scenario_of

            scenario = read_scenario_of(self.study)
            arm = model_path(scenario.source.name_or_path)
            return opening.prepare_arm(arm, scenario.model, progress, scenario.source), None
        opened = opening.prepare_scenario(self._path, progress)
        if isinstance(opened, opening.OpenedArm):
            return opened, None
        assert opened.scenario
        source, model = opened.scenario.source, opened.scenario.model
        return opening.prepare_arm(model_path(source.name_or_path), model, progress, source), opened

    def _read_model(self) -> Manipulator | None:
        """Return None for a scenario or a study. Asking first would bring in numba, and hold up every start."""
        try:
            return read_model(self._file, packages=self._folders, arguments=self._arguments, scene=self._scene)
        except MetError:
            from met_gui.logs.files import is_log

            if is_log(self._path):
                raise MetError(
                    f"{self._path} is a log or a trajectory; start on its arm, then use File ▸ Open"
                ) from None
            if self._path.suffix.casefold() == ".toml":
                from met_gui.files.toml_file import toml_kind

                kind = toml_kind(self._path)
                if kind in ("scenario", "study"):
                    self.study = self._path if kind == "study" else None
                    return None
                if kind == "motion":
                    raise MetError(f"{self._path} is a motion; start on its arm, then use File ▸ Open") from None
            raise

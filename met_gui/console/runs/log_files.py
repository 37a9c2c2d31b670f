"""Opening logs in the console: reading their files, the mapping form, and mappings remembered from last time."""

import contextlib
import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from met_gui.console.jobs import JobSlot
from met_gui.console.preferences import settings_folder
from met_gui.console.runs.arm_files import ArmFiles
from met_gui.console.runs.mapping_form import LOG_KINDS, MappingForm
from met_gui.console.state.loading import OpenedRecording, prepare_log
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.parts import action
from met_gui.console.worker import Progress
from met_gui.errors import MetError
from met_gui.files.demos import DEMOS
from met_gui.logs.files import LogFiles, open_files
from met_gui.logs.log import Log
from met_gui.logs.mapping import LogMapping, read_mapping, write_mapping
from met_gui.logs.reader import make_log, needs_mapping
from met_gui.logs.trajectory import is_only_a_trajectory
from met_gui.model.manipulator import Manipulator
from met_gui.paths import MANIPULATORS


def _remembered_at(source: LogFiles, model: Manipulator) -> Path:
    """A mapping is kept for logs with the same columns, on an arm with the same name and joints."""
    several = len(source.paths) > 1
    columns = sorted((table.path.name * several, each.heading) for table in source.tables for each in table.columns)
    key = ascii((model.name, [joint.name for joint in model.moving_joints], columns))
    return settings_folder() / "log-mappings" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.toml"


class LogOpener(QObject):
    def __init__(self, runs: RunManager, files: ArmFiles) -> None:
        super().__init__(runs)
        self._runs, self._files, self._slot = runs, files, JobSlot(runs.controls.jobs)
        self._folder: Path | None = None
        tip = "Replay a rig's log on this arm: CSV, MATLAB or a ROS bag"
        self.action = action(self, "Open a lo&g…", tip, self._ask, short="Open a log…")
        tip = "Change what the columns of the log in replay are taken to hold"
        self.remap = action(self, "Change the log's ma&pping…", tip, self._remap, short="Mapping…")
        files.logs_chosen.connect(partial(self.open, may_play=True))
        files.opening.connect(self._slot.cancel)
        runs.arm_taken.connect(self._give_up)
        runs.switched.connect(self._refresh)
        self._refresh()

    @property
    def form(self) -> MappingForm | None:
        return dialog if isinstance(dialog := self._files.dialog, MappingForm) else None

    def open(self, paths: Sequence[Path], *, may_play: bool = False) -> None:
        """With ``may_play``, a CSV file that has nothing but positions is played as a trajectory."""
        model = self._runs.arm.engine.readback.tuned_model()
        paths = [path.expanduser().absolute() for path in paths]
        self._files.give_up()
        self._folder = paths[0].parent

        def work(progress: Progress) -> LogFiles | Log | Path:
            source = open_files(paths, progress)
            if not needs_mapping(source):
                return make_log(source, model)
            return paths[0] if may_play and is_only_a_trajectory(source, model) else source

        def go_on(found: LogFiles | Log | Path) -> None:
            if isinstance(found, Path):
                self._files.trajectory_chosen.emit(found)
            elif isinstance(found, Log):
                self._replay(found)
            else:
                self._show_form(found, model)

        self._slot.start(work, go_on, title=f"Reading {paths[0].name}", failed=self._files.failed.emit)

    def _ask(self) -> None:
        beside_arm = self._runs.arm.path.parent
        folder = self._folder or (None if beside_arm in (MANIPULATORS, DEMOS) else beside_arm)
        self._files.dialogs.ask_to_open_several("Open a log", LOG_KINDS, folder, self.open)

    def _refresh(self) -> None:
        self.remap.setEnabled(bool((log := self._runs.log) and log.mapping.assignments))

    def _remap(self) -> None:
        if log := self._runs.log:
            self._show_form(log.source, log.model, log.mapping)

    def _give_up(self) -> None:
        """What was being opened was for the arm that has gone."""
        self._slot.cancel()
        if self.form:
            self.form.reject()

    def _show_form(self, source: LogFiles, model: Manipulator, mapping: LogMapping | None = None) -> None:
        form = MappingForm(self._files.dialogs.window, self._runs.controls.jobs, source, model)
        with contextlib.suppress(MetError):  # there is none, or it no longer fits
            form.use(mapping or read_mapping(_remembered_at(source, model)), "" if mapping else "last time")
        form.log_made.connect(self._accept)
        form.more_files_chosen.connect(lambda more: self.open([*source.paths, *more]))
        self._files.dialogs.show(form)

    def _accept(self, log: Log) -> None:
        path = _remembered_at(log.source, log.model)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_mapping(log.mapping, path, overwrite=True)
        except (OSError, MetError) as error:
            self._files.failed.emit(f"The mapping could not be kept for next time: {error}")
        self._replay(log)

    def _replay(self, log: Log) -> None:
        def show(opened: OpenedRecording) -> None:
            if len(log.source.paths) == 1:
                self._files.add_recent(opened.path)
            self._runs.show_recording(opened)

        prepare = partial(prepare_log, log, self._runs.arm.scene)
        self._slot.start(lambda _: prepare(), show, title=f"Opening {log.name}", failed=self._files.failed.emit)

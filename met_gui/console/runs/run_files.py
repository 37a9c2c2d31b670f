"""Saving and exporting the displayed run, and playing a CSV trajectory on the live arm."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from met_gui.console.runs.arm_files import ArmFiles
from met_gui.console.runs.recording import RecordingNames, file_stem
from met_gui.console.runs.requirement_set import RequirementSet
from met_gui.console.state.controls import Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.state.run_manager import RunManager, displayed_run
from met_gui.console.widgets.dialogs import Dialogs, file_kind
from met_gui.console.widgets.parts import action, enable
from met_gui.console.worker import Progress, in_worker
from met_gui.engine.commands import PlayTrajectory
from met_gui.files.places import is_file
from met_gui.logs.log import Log
from met_gui.logs.trajectory import read_trajectory
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.recording.export import export_run, spreadsheet_warning
from met_gui.recording.run import Run
from met_gui.recording.writer import write_recording
from met_gui.scenario.requirement_edits import RequirementEdits
from met_gui.scenario.requirements import Requirement
from met_gui.scenario.sequence import cut_waiting, new_sequence
from met_gui.scenario.waiting import Cuts
from met_gui.scenario.writer import Flown

_EVERY_CHANNEL = "Write every channel of the replay, or of the live arm's last minute"
_EXPORTS = {
    ".csv": ("Export as CS&V…", "CSV files", _EVERY_CHANNEL),
    ".mat": ("Export as &MATLAB…", "MATLAB files", _EVERY_CHANNEL),
    ".mcap": ("Export as a ROS b&ag…", "ROS 2 bags", "Write the joints of the replay or the last minute as JointState"),
}


class RunFiles(QObject):
    saved = Signal(Path)  # a recording or a scenario
    exported = Signal(str)

    def __init__(self, runs: RunManager, files: ArmFiles, names: RecordingNames, requirements: RequirementSet) -> None:
        super().__init__(runs)
        self._runs, self._files, self._dialogs, self._names = runs, files, files.dialogs, names
        self._jobs, self._requirements = runs.controls.jobs, requirements
        tip = "Keep the last minute as a recording, whether or not Record was on"
        self.last_minute = action(self, "Save the &last minute", tip, self._save_last_minute, "Ctrl+M")
        tip = "Write every command since the arm was opened or reset, and the requirements, with the waiting cut"
        self.scenario = action(self, "Save as sc&enario…", tip, partial(self.ask_for_scenario, cut_all=True))
        self.exports = {
            suffix: action(self, text, tip, partial(self._ask_for_export, suffix, kind))
            for suffix, (text, kind, tip) in _EXPORTS.items()
        }
        self.folder = action(self, "Recordings &folder…", "Choose where new recordings go", self._ask_for_folder)
        runs.display.run_changed.connect(self._refresh)

    def _refresh(self) -> None:
        enable(not self._runs.display.run.recorded, self.last_minute, self.scenario)

    def offered(self, ending: str) -> Path:
        return self._names.nearest_folder() / f"{file_stem(self._runs.display.model.name)}{ending}"

    def _save_last_minute(self) -> None:
        fetch, arm = displayed_run(self._runs), self._runs.display.model.name

        def work(progress: Progress) -> Path:
            run, path = fetch(progress), self._names.fresh_path(arm, "-last-minute")
            write_recording(path, run, overwrite=False, progress=progress)
            return path

        self._jobs.start(work, self.saved.emit, title="Saving the last minute")

    def _ask_for_export(self, suffix: str, kind: str) -> None:
        def ask(run: Run) -> None:
            others = [("ROS 1 bags", ".bag")] if suffix == ".mcap" else []
            self._dialogs.ask_to_save("Export the channels", kind, offered, partial(self._export, run), *others)

        # The name offered must not be that of the recording or the log itself.
        ending = "-joint-states" * (suffix == ".mcap") + "-export" * bool(self._runs.log and suffix != ".mcap") + suffix
        if replay := self._runs.replay:
            offered = replay.recording.path.with_name(replay.recording.path.stem + ending)
            ask(replay.recording.run)
        else:  # taken now, or the minute would slip away while the user finds a name
            offered = self.offered(ending)
            self._jobs.start(displayed_run(self._runs), ask, title="Taking the last minute")

    def _export(self, run: Run, path: Path) -> None:
        overwrite = is_file(path)  # the dialog has just asked

        def work(progress: Progress) -> str:
            write = partial(
                export_run, overwrite=overwrite, origins=run.exported_origins if isinstance(run, Log) else None
            )
            in_worker(progress, write, path, run.telemetry, run.events, progress)
            seconds = len(run.telemetry.ticks) * run.telemetry.step
            return f"Exported {seconds:g} s to {path}. {spreadsheet_warning(path, run.telemetry)}".strip()

        self._jobs.start(work, self.exported.emit, title=f"Exporting {path.name}")

    def ask_for_scenario(self, then: Callable[[], object] = lambda: None, *, cut_all: bool = False) -> None:
        """One that is to be run with other values needs its later waits, since a slower arm may fill them."""
        session, source = self._runs.arm.session, self._runs.arm.source
        if source is None or self._files.has_edits:
            text = "A scenario names its arm's file, and no file has this arm as it is now. Save the arm first?"
            self._dialogs.ask_to_go_on(
                "Save the arm", text, partial(self._files.save, partial(self.ask_for_scenario, then, cut_all=cut_all))
            )
            return

        def save(path: Path) -> None:
            if path.suffix.casefold() != ".toml":
                self._runs.controls.refuse(f"Cannot save {path}: a scenario is TOML, so end the name with .toml")
                return
            edits, wanted = self._requirements.edits, self._requirements.live
            overwrite = is_file(path)  # the dialog has just asked

            def work(progress: Progress) -> tuple[Cuts, list[Requirement]]:
                flown = Flown.of(session)
                document = new_sequence(flown.text(source, path.absolute().parent.resolve(), wanted), path)
                cuts = cut_waiting(document, progress, only_first=not cut_all)
                document.save(overwrite=overwrite)
                return cuts, [each for each in wanted if not flown.covers(each)]

            self._jobs.start(work, lambda found: announce(path, edits, *found), title=f"Saving {path.name}")

        def announce(path: Path, edits: RequirementEdits, cuts: Cuts, left_out: list[Requirement]) -> None:
            self.saved.emit(path)
            self.exported.emit(f"Saved {path.name}. {cuts.describe()}")
            if left_out:
                names = list_names(each.title for each in left_out)
                self._runs.controls.refuse(f"{path.name} starts at the last reset, so it leaves out {names}")
            else:
                self._requirements.mark_saved(edits)
                then()

        self._dialogs.ask_to_save("Save as a scenario", "Scenarios", self.offered("-scenario.toml"), save)

    def _ask_for_folder(self) -> None:
        self._dialogs.ask_for_folder("The folder for recordings", self._names.nearest_folder(), self._names.set_folder)


class Trajectories(QObject):
    playing = Signal(str)
    remarked = Signal(str)

    def __init__(self, display: DisplayState, controls: Controls, dialogs: Dialogs) -> None:
        super().__init__(controls)
        self._display, self._controls = display, controls
        ask = partial(dialogs.ask_to_open, "Play a trajectory", [file_kind("CSV files", ".csv")], None, self.play)
        self.action = action(self, "Play a tra&jectory…", "Follow a CSV of joint positions against time", ask)
        display.readouts_due.connect(self._refresh)

    def play(self, path: Path) -> None:
        model = self._display.model
        self._controls.jobs.start(
            lambda _: read_trajectory(path, model),
            lambda read: self._controls.move_if_clear(
                f"Play {path.name}", [read], partial(self._send, path.name, model, read)
            ),
            title=f"Reading {path.name}",
        )

    def _refresh(self) -> None:
        self.action.setEnabled(self._controls.can_move)

    def _send(self, name: str, model: Manipulator, trajectory: PlayTrajectory) -> None:
        if not self._controls.available or model is not self._display.model:
            self._controls.refuse(f"{name} needs the live arm; leave the replay or take over, and play it again")
        elif self._controls.send(trajectory):
            self._controls.set_running(True)
            self.playing.emit(f"Playing {name}")
            remarks = [f"{name}: {' '.join(trajectory.notes)}"] if trajectory.notes else []
            if excesses := trajectory.too_fast(model):
                remarks.insert(0, f"{name} is too fast for the arm, which will fall behind. {'. '.join(excesses)}")
            if remarks:
                self.remarked.emit(". ".join(remarks))

"""Adding, editing, removing and saving requirements, and drawing their bounds on the plots."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from met_gui.console.live_plots.panel import LivePlots
from met_gui.console.live_plots.timeline import Bound
from met_gui.console.runs.arm_files import ArmFiles, Unsaved
from met_gui.console.runs.requirement_form import RequirementForm
from met_gui.console.runs.requirement_set import RequirementSet
from met_gui.console.runs.run_files import RunFiles
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.parts import action
from met_gui.engine.telemetry import Ring, StoredRows
from met_gui.files.demos import DEMOS
from met_gui.files.places import is_file
from met_gui.recording.writer import write_recording
from met_gui.scenario.requirement_edits import save_edits
from met_gui.scenario.requirements import Requirement

_Then = Callable[[], object]


class RequirementActions(QObject):
    added = Signal()

    def __init__(
        self, runs: RunManager, requirements: RequirementSet, files: ArmFiles, run_files: RunFiles, plots: LivePlots
    ) -> None:
        super().__init__(runs)
        self._runs, self._requirements, self._files, self._run_files = runs, requirements, files, run_files
        self._jobs, self._dialogs, self._plots = runs.controls.jobs, files.dialogs, plots
        tip = "Bound a channel, a step response or a margin. A plot's own menu fills in its channel and cursors"
        self.add = action(self, "Add a re&quirement…", tip, self._add_any, short="Add…")
        tip = "Write them into the scenario, or with none open into a new one. A replay's go into a new recording"
        self.save = action(self, "Save the requirements", tip, self._save, short="Save")
        files.unsaved_checks += [self._unsaved_in_replay, self._unsaved]
        plots.requirement_requested.connect(self.add_on_channel)
        runs.leaving.connect(self._close_form)
        runs.display.run_changed.connect(self._close_form)
        runs.display.readouts_due.connect(self._refresh)

    def add_on_channel(self, channel: str, first_tick: int, last_tick: int) -> None:
        self._open(Requirement(channel, "peak", range(first_tick, last_tick + 1)), None)

    def add_on_margin(self, joint: str, loop: str = "torque") -> None:
        self._open(Requirement(joint, "phase_margin", range(0), loop="" if loop == "torque" else loop), None)

    def edit(self, requirement: Requirement) -> None:
        self._open(requirement, requirement)

    def remove(self, requirement: Requirement) -> None:
        self._close_form()
        self._requirements.change(requirement, None)

    def _add_any(self) -> None:
        display = self._runs.display
        channel = f"{display.joint.name}.position" if display.joint else "tool.x"
        first = 0 if self._runs.arm.script and not self._runs.replay else self._plots.timeline.telemetry.ticks.start
        self.add_on_channel(channel, first, max(self._requirements.end - 1, first))

    def _open(self, start: Requirement, old: Requirement | None) -> None:
        if self._runs.log:
            self._runs.controls.refuse("Requirements are judged on MET's own runs, and this is a log; leave the replay")
            return
        rows = self._plots.timeline.telemetry  # paused plots have a copy
        if isinstance(rows, Ring):  # it would be written over while the user types
            rows = StoredRows(rows.channels, rows.step, *rows.read(rows.ticks.start, rows.ticks.stop))
        form = RequirementForm(self._dialogs.window, self._runs.display, self._requirements, rows, start, old)
        form.accepted.connect(self.added)
        self._dialogs.show(form)

    def _close_form(self) -> None:
        if isinstance(self._dialogs.current, RequirementForm):
            self._dialogs.close()

    def _refresh(self) -> None:
        requirements = self._requirements
        self.save.setEnabled(requirements.replay_is_edited if self._runs.replay else requirements.unsaved)
        self._plots.set_bounds([Bound(each.channel, *limits, each.title) for each, limits in requirements.limits()])

    def _unsaved(self) -> Unsaved | None:
        text = "The requirements have changed. Save them with a scenario first?"
        return Unsaved("Unsaved requirements", text, self._save_live) if self._requirements.unsaved else None

    def _unsaved_in_replay(self) -> Unsaved | None:
        text = "The replay's requirements have changed. Save a copy of the recording with them first?"
        return Unsaved("Unsaved requirements", text, self._save_replay) if self._requirements.replay_is_edited else None

    def _save(self) -> None:
        (self._save_replay if self._runs.replay else self._save_live)(self._runs.refresh)

    def _save_live(self, then: _Then) -> None:
        arm = self._runs.arm
        if not arm.scenario_file:
            self._run_files.ask_for_scenario(then)
        elif arm.path.parent == DEMOS:
            offered = Path.home() / arm.path.name
            self._dialogs.ask_to_save("Save the scenario", "Scenarios", offered, partial(self._write, arm.path, then))
        else:
            self._write(arm.path, then, arm.path)

    def _write(self, source: Path, then: _Then, path: Path) -> None:
        if path.suffix.casefold() != ".toml":
            self._runs.controls.refuse(f"Cannot save {path}: a scenario is TOML, so end the name with .toml")
            return
        edits = self._requirements.edits
        write = partial(save_edits, source, edits, path, overwrite=is_file(path))

        def announce(_: None) -> None:
            if self._runs.arm.path == source:
                self._requirements.mark_saved(edits, in_its_file=path == source)
            self._files.wrote.emit(path)
            self._files.saved.emit(f"Saved {path}")
            if path != source:
                self._run_files.saved.emit(path)
            then()

        self._jobs.start(lambda _: write(), announce, title=f"Saving {path.name}")

    def _save_replay(self, then: _Then) -> None:
        if not (replay := self._runs.replay):
            return
        run, source = replay.recording.run, replay.recording.path

        def write(path: Path) -> None:
            if path.suffix.casefold() != ".mcap":
                self._runs.controls.refuse(f"Cannot save {path}: a recording is MCAP, so end the name with .mcap")
                return
            work = partial(write_recording, path, run, overwrite=is_file(path))
            self._jobs.start(lambda show: work(progress=show), lambda _: announce(path), title=f"Saving {path.name}")

        def announce(path: Path) -> None:
            if self._runs.replay is replay:
                self._requirements.replay_is_edited = False
            self._run_files.saved.emit(path)
            then()

        self._dialogs.ask_to_save("Save the recording", "Recordings", source.with_stem(f"{source.stem}-judged"), write)

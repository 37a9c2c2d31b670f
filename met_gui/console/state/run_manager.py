"""Chooses the run that is displayed: the live arm, or a replay while that arm waits as it was."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QObject, Signal

from met_gui.console.jobs import JobSlot
from met_gui.console.state.controls import Controls
from met_gui.console.state.live_feed import LiveFeed
from met_gui.console.state.loading import OpenedArm, OpenedRecording
from met_gui.console.state.replay_feed import ReplayFeed
from met_gui.engine.commands import EmergencyStop
from met_gui.errors import MetError
from met_gui.features.controller.commands import controller_in_force
from met_gui.features.structure.readback import structure_of
from met_gui.logs.log import Log
from met_gui.model.structure import GRAPPLES
from met_gui.recording.run import Run, last_minute


class RunManager(QObject):
    """Owns the live arm and any replay, and switches between them."""

    leaving = Signal()  # the displayed run, for any other
    arm_taken = Signal(OpenedArm)  # before it is shown or runs
    switched = Signal()

    def __init__(self, arm: OpenedArm, parent: QObject) -> None:
        super().__init__(parent)
        self.arm = arm
        self.replay: ReplayFeed | None = None
        self.live, self.controls = LiveFeed(arm, self), Controls(self)
        self.display = self.live.display
        self._was_running = True
        self.controls.acted.connect(self.refresh)
        self.display.events_arrived.connect(self.controls.note_events)
        self.display.tick_chosen.connect(self._go_to)

    def start(self, recording: OpenedRecording | None) -> None:
        """Show the first arm, once every view is listening."""
        self.controls.attach(self.arm.session)
        self.arm_taken.emit(self.arm)
        self.display.announce()
        if recording:
            self.show_recording(recording)
            self._was_running = True
        else:
            self._go_live(running=True)

    @property
    def log(self) -> Log | None:
        """The log in replay, if that is what is on show."""
        return run if self.replay and isinstance(run := self.replay.recording.run, Log) else None

    def refresh(self) -> None:
        (self.replay or self.live).refresh()

    def job_slot(self) -> JobSlot:
        """Return a place for jobs about the displayed run. They are cancelled when another run comes."""
        slot = JobSlot(self.controls.jobs, self.refresh)
        self.leaving.connect(lambda: slot.cancel())
        return slot

    def show_arm(self, arm: OpenedArm) -> None:
        controls = self.controls
        if arm.script and controls.stop_holds:  # the script could clear the stop, which only the user may do
            controls.refuse(f"The arm is stopped; clear the stop, then run {arm.path.name}")
            return
        stopped = controls.stopped and not arm.script
        running = not arm.reloaded or self.arm.engine.running
        self._leave()
        self.arm = arm
        controls.attach(arm.session, keep_history=arm.rerun)
        if stopped:
            arm.engine.submit(EmergencyStop())
        self.arm_taken.emit(arm)
        self.live.follow(arm)
        self._go_live(running)

    def show_recording(self, recording: OpenedRecording) -> None:
        if not self.replay:
            self._was_running = self.arm.engine.running
        self._leave()
        self.live.close()
        self.replay = ReplayFeed(recording, self.display, self)
        self.controls.set_playback(self.replay)
        self.replay.begin()
        self.switched.emit()
        self.controls.set_running(True)

    def leave_replay(self) -> None:
        if self.replay:
            self._end_replay()
            self.live.resume()
            self._go_live(self._was_running)

    def close(self) -> None:
        self._leave()
        self.live.close()
        self.controls.attach(None)

    def _leave(self) -> None:
        self.arm.engine.pause()  # outputs go off before anything that takes time, such as finishing a recording
        self.leaving.emit()
        self._end_replay()

    def _go_live(self, running: bool) -> None:
        # First, or it would clear a warning about the new arm.
        self.controls.set_running(running and not self.controls.held)
        self.switched.emit()

    def _end_replay(self) -> None:
        if self.replay:
            self.replay.close()
            self.replay = None
            self.controls.set_playback(None)

    def _go_to(self, tick: int) -> None:
        if self.replay:
            self.replay.step(tick - self.replay.tick)


def restart_losses(arm: OpenedArm) -> list[str]:
    """Return what starting the arm again with another model would do, each as a phrase."""
    state, space = arm.engine.readback, structure_of(arm.engine.readback)
    own = {each.name for each in arm.engine.model.constraints if each.active}
    base = space.coordinates[state.blueprint.base_at : state.blueprint.payloads_at]
    ended = {
        "ends the scenario": arm.script and arm.engine.running,
        "disconnects its devices": arm.session.all_routes,
        "unloads your controller": controller_in_force(state.parts),
        "ends the recording": arm.session.recorder,
        "puts back the model's constraints": set(space.constraints) - set(GRAPPLES) != own,
        "lets go of a payload's second grapple": any(len(each.holders) > 1 for each in space.payloads.values()),
        "puts its base back": np.abs(base).max(initial=0.0) > 1e-4 and space.base.kind != "fixed",
        "clears its faults": any(state.faults(joint.name) for joint in arm.engine.model.moving_joints),
    }
    return [words for words, present in ended.items() if present]


def displayed_run(runs: RunManager) -> Callable[[object], Run]:
    """Return the work that fetches the recording or the log in replay, or else the live arm's last minute."""
    recorded, engine = runs.replay.recording.run if runs.replay else None, runs.arm.engine

    def fetch(_progress: object) -> Run:
        run = last_minute(engine) if recorded is None else recorded
        if not run.telemetry.ticks:
            raise MetError("the arm has not run yet; run it first")
        return run

    return fetch

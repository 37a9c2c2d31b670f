"""Updates the display state from a recording."""

import math
import time
from dataclasses import replace

from PySide6.QtCore import QObject, Qt, QTimer

from met_gui.console.state.display import DisplayedRun, DisplayState, Instant, Pace, engagements_in, recorded_statuses
from met_gui.console.state.loading import OpenedRecording
from met_gui.console.state.log_replay import LogState
from met_gui.engine.explanations import Diagnosis
from met_gui.engine.facts import OwnerChanged
from met_gui.errors import MetError

_FIRST_FRAME_MS = 16
_READOUT_PERIOD = 0.1  # [s]
_SLOWEST, _FASTEST = 0.001, 1000.0  # × real time


class ReplayFeed(QObject):
    """The playhead. While it plays or is dragged, frames come from a timer, so that slow ones do not queue up."""

    def __init__(self, recording: OpenedRecording, display: DisplayState, parent: QObject) -> None:
        super().__init__(parent)
        self.recording, self._display = recording, display
        self._telemetry = recording.telemetry
        self.ticks = self._telemetry.ticks
        # These have a mark on the timeline. Changes of owner would crowd it, and the Events panel has them.
        self.marked_events = [event for event in recording.run.events if not isinstance(event.facts, OwnerChanged)]
        self._event_ticks = sorted({self._within(event.tick) for event in self.marked_events})
        self._engagements = engagements_in(recording.run.events)
        self._place = float(self.ticks.start)  # between two ticks when the speed is low
        self._playing, self._speed = False, 1.0
        self._moved_at = self._readouts_at = -math.inf
        self._diagnoses: list[Diagnosis] = []
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer, interval=_FIRST_FRAME_MS)
        self._timer.timeout.connect(self._show_frame)
        self._drawn = self.tick

    @property
    def tick(self) -> int:
        return int(self._place)

    def begin(self) -> None:
        state, scene, events = self.recording.replay_state, self.recording.scene, self.recording.run.events
        state.seek(self.tick)
        run = DisplayedRun(state.mechanism, scene, self._telemetry, state.readback, [], events, recorded=True)
        if isinstance(state, LogState):
            run = replace(run, earlier_events=[*state.notes, *events], origins=state.origins)
        self._display.pace = Pace()
        self._display.set_run(run, self._instant())

    def close(self) -> None:
        self._timer.stop()
        self.deleteLater()

    def refresh(self) -> None:
        self._readouts_at = -math.inf
        self._show()

    def set_running(self, running: bool) -> None:
        if running and self.tick == self.ticks[-1]:
            self._place = self.ticks.start
        self._playing, self._moved_at = running, time.monotonic()
        self._timer.start()

    def set_speed(self, speed: float) -> None:
        if not _SLOWEST <= speed <= _FASTEST:
            raise MetError(f"the speed cannot be {speed:g}; choose {_SLOWEST:g} to {_FASTEST:g} times real time")
        self._speed = speed

    def step(self, ticks: int = 1) -> None:
        self._playing = False
        self.seek(self.tick + ticks)

    def rewind(self) -> None:
        self.seek(self.ticks.start)

    def seek(self, tick: int) -> None:
        self._place = self._within(tick)
        self.refresh()

    def scrub(self, tick: int) -> None:
        """Pause, and go to a tick at the next frame."""
        self._place, self._playing = self._within(tick), False
        if not self._timer.isActive():
            self._timer.start()

    def go_to_event(self, *, later: bool) -> None:
        ticks = self._event_ticks if later else reversed(self._event_ticks)
        found = next((tick for tick in ticks if (tick > self.tick if later else tick < self.tick)), None)
        if found is not None:
            self.step(found - self.tick)

    def _within(self, tick: int) -> int:
        return min(max(tick, self.ticks.start), self.ticks[-1])

    def _show_frame(self) -> None:
        if self._playing:
            now = time.monotonic()
            self._place += (now - self._moved_at) * self._speed / self._telemetry.step
            self._moved_at = now
            if self._place >= self.ticks[-1]:
                self._place, self._playing = self.ticks[-1], False
        if self._playing or self.tick != self._drawn:
            self._timer.setInterval(self._display.pacer.begin_frame())
            with self._display.pacer.working():
                self._show()
        else:
            self._timer.stop()
            self.refresh()

    def _show(self) -> None:
        display, self._drawn = self._display, self.tick
        readouts_due = time.monotonic() >= self._readouts_at
        if readouts_due:
            self.recording.replay_state.seek(self.tick)
            if self.recording.diagnostician:
                self._diagnoses = self.recording.diagnostician.diagnose(self.tick + 1)
            display.owners = self.recording.replay_state.owners(self.tick)
            display.devices = recorded_statuses(self._engagements, self.tick, display.readback.engaged)
            self._readouts_at = time.monotonic() + _READOUT_PERIOD
        display.instant = self._instant()
        display.pace = Pace(self._playing, self._speed, self._speed)
        display.frame_due.emit()
        if readouts_due:
            display.readouts_due.emit()

    def _instant(self) -> Instant:
        state, tick = self.recording.replay_state, self.tick
        return Instant(tick, *state.pose(tick), self._diagnoses, state.last_reset(tick), state.others(tick))

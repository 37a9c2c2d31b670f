"""Updates the display state from a running engine."""

import math
import time
from collections import deque
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from met_gui.console.state.display import (
    DisplayedRun,
    DisplayState,
    Instant,
    Pace,
    engagements_in,
    live_statuses,
    recorded_statuses,
    route_title,
)
from met_gui.console.state.loading import OpenedArm, OpenedRecording
from met_gui.engine.commands import Reset
from met_gui.engine.engine import Engine
from met_gui.engine.explanations import Diagnosis
from met_gui.engine.facts import DeviceFault, Runaway
from met_gui.features.structure.readback import structure_of

_FIRST_FRAME_MS, _PAUSED_FRAME_MS = 16, 250
_READOUT_PERIOD, _DIAGNOSIS_PERIOD = 0.1, 0.3  # [s]
_DIAGNOSIS_SHARE = 0.04  # of the GUI thread's time, however many joints there are
_SPEED_WINDOW = 1.0  # [s]
_DOZE_AFTER, _DOZING_PERIOD = 2.0, 1.0  # [s] a paused arm with no devices and no news is read less often


def _first_view(arm: OpenedArm) -> tuple[DisplayedRun, Instant]:
    engine = arm.engine
    run = DisplayedRun(
        engine.mechanism, arm.scene, engine.telemetry, engine.readback, arm.overloads, continues=arm.reloaded
    )
    return run, _instant(engine, [], 0)


def _instant(engine: Engine, diagnoses: list[Diagnosis], trail_start: int) -> Instant:
    tick, state = engine.tick, engine.readback
    positions, others = np.split(structure_of(state).coordinates, [state.blueprint.base_at])
    return Instant(tick, positions, state.targets, diagnoses, trail_start, others)


class LiveFeed(QObject):
    """Reads the live engine on a timer, and less often while it is paused."""

    ran_away = Signal(str)
    device_failed = Signal(str)  # the run goes on
    other_fault = Signal(str)  # any other fault, such as a constraint that let go

    def __init__(self, arm: OpenedArm, parent: QObject) -> None:
        super().__init__(parent)
        self.display = DisplayState(*_first_view(arm), self)
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer, interval=_FIRST_FRAME_MS)
        self._timer.timeout.connect(self._show_frame)
        self._begin(arm)

    def follow(self, arm: OpenedArm) -> None:
        self._begin(arm)
        self.display.set_run(*_first_view(arm))

    def resume(self) -> None:
        """Show the same arm again, after a replay."""
        events, self._next_event = self._engine.events_since(0)
        run, instant = _first_view(self._arm)
        self.display.set_run(replace(run, earlier_events=events, continues=False), instant)
        self._timer.start()

    def close(self) -> None:
        self._timer.stop()

    def refresh(self) -> None:
        """Show the outcome of an action at once."""
        self._stirred_at = time.monotonic()
        self._read_instant()
        self._show_readouts()
        if not self._engine.running:
            self.display.frame_due.emit()

    def _begin(self, arm: OpenedArm) -> None:
        self._arm, self._engine, self._diagnostician = arm, arm.engine, arm.diagnostician
        self._diagnoses: list[Diagnosis] = []
        self._repeated = engagements_in(arm.script.run.events) if isinstance(arm.script, OpenedRecording) else []
        self._clock_readings: deque[tuple[float, float]] = deque()  # wall time, simulated time
        self._next_event = self._trail_start = self._diagnosed_tick = 0
        self._readouts_at = self._diagnosis_at = -math.inf
        self._stirred_at = time.monotonic()
        self._timer.start()

    def _is_dozing(self) -> bool:
        engine, now = self._engine, time.monotonic()
        busy = engine.running or self.display.pace.running or self._arm.session.all_routes
        if busy or engine.tick != self.display.instant.tick or engine.events_since(self._next_event)[0]:
            self._stirred_at = now
        return now > self._stirred_at + _DOZE_AFTER and now < self._readouts_at + _DOZING_PERIOD - 2 * _READOUT_PERIOD

    def _show_frame(self) -> None:
        if self._is_dozing():
            return
        if self.display.pace.running:
            self._set_interval(self.display.pacer.begin_frame())
        with self.display.pacer.working():
            self._diagnose()
            self._read_instant()
            self.display.frame_due.emit()
            if time.monotonic() >= self._readouts_at:
                self._show_readouts()

    def _set_interval(self, interval: int) -> None:
        if interval != self._timer.interval():  # setting it starts the wait afresh
            self._timer.setInterval(interval)

    def _read_instant(self) -> None:
        self.display.instant = _instant(self._engine, self._diagnoses, self._trail_start)

    def _diagnose(self) -> None:
        began, tick = time.monotonic(), self._engine.tick
        if began >= self._diagnosis_at and tick != self._diagnosed_tick:
            work_began = time.thread_time()
            self._diagnoses, self._diagnosed_tick = self._diagnostician.diagnose(tick), tick
            self._diagnosis_at = began + max(_DIAGNOSIS_PERIOD, (time.thread_time() - work_began) / _DIAGNOSIS_SHARE)

    def _show_readouts(self) -> None:
        engine, now = self._engine, time.monotonic()
        self._readouts_at = now + _READOUT_PERIOD
        running, session = engine.running, self._arm.session
        if (running, engine.speed) != (self.display.pace.running, self.display.pace.asked):
            self._clock_readings.clear()
        if not (running and self.display.pace.running):
            self._set_interval(_FIRST_FRAME_MS if running else _PAUSED_FRAME_MS)
        self.display.pace = Pace(running, engine.speed, self._measure_speed(now), *engine.pacing)
        repeated = recorded_statuses(self._repeated, engine.tick, engine.readback.engaged) if self._repeated else {}
        self.display.devices = {name: each for name, each in repeated.items() if each.engaged} | live_statuses(session)
        self.display.owners = engine.readback.owners
        self.display.outputs_on = [route_title(route).removeprefix("the ") for route in session.engaged_routes]
        self._collect_events()
        self.display.readouts_due.emit()

    def _measure_speed(self, now: float) -> float | None:
        readings = self._clock_readings
        readings.append((now, self._engine.time))
        while len(readings) > 2 and now - readings[1][0] > _SPEED_WINDOW:
            readings.popleft()
        elapsed = now - readings[0][0]
        return (readings[-1][1] - readings[0][1]) / elapsed if elapsed > 0.25 else None

    def _collect_events(self) -> None:
        events, self._next_event = self._engine.events_since(self._next_event)
        for event in events:
            if isinstance(event.command, Reset):
                self._trail_start, self._diagnoses = event.tick, []
                self._read_instant()
            elif isinstance(event.facts, Runaway):
                self.ran_away.emit(event.text)
            elif isinstance(event.facts, DeviceFault):
                if not event.facts.output_unknown:  # that has the alarm, which goes when the doubt does
                    self.device_failed.emit(event.text)
            elif event.kind == "fault" and event.command is None:
                self.other_fault.emit(event.text)
        if events:
            self.display.events_arrived.emit(events)

"""One simulated arm: commands go in, telemetry and events come out."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from met_gui.dynamics.mechanism import Mechanism, checked_vector
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.simulation.checks import checked_number, checked_position
from met_gui.simulation.commands import Command, Context, checked_gravity
from met_gui.simulation.diagnosis import runaway_message
from met_gui.simulation.events import Event, EventLog
from met_gui.simulation.journal import Journal
from met_gui.simulation.machine import NEVER, Machine
from met_gui.simulation.operations import pack
from met_gui.simulation.readback import Readback
from met_gui.simulation.run import Run
from met_gui.simulation.snapshot import Snapshot
from met_gui.simulation.telemetry import StoredRows

_MOST_RUN_BYTES = 8 * 2**30
_CHUNK_BYTES = 32 * 2**20  # of rows between two looks at Ctrl-C and at other threads' commands


class Engine:
    """Safe to call from any thread. ``manipulator`` must have been through ``servo.defaults.complete``."""

    def __init__(
        self,
        manipulator: Manipulator,
        q: ArrayLike | None = None,
        gravity: ArrayLike | None = None,
        step: float = 0.001,
        *,
        resume: Snapshot | None = None,
    ) -> None:
        self.model = manipulator
        self.mechanism = Mechanism(manipulator)
        self.step = checked_number("the step", step, 1e-6, 0.1, "s")
        start = checked_vector("q", manipulator.home if q is None else q, self.mechanism.size)
        start[:] = [checked_position(joint, at) for joint, at in zip(manipulator.moving_joints, start, strict=True)]
        gravity = checked_gravity(manipulator.gravity if gravity is None else gravity)
        self.machine = Machine(self.mechanism, start, gravity, self.step, resume)
        self.telemetry = self.machine.ring
        self.readback = Readback(manipulator, self.machine.state)
        self._log = EventLog(2 * self.machine.ticks_kept)  # longer than any reader of the ring can lag
        self._lock, self._script_lock = threading.RLock(), threading.Lock()
        self._scheduled: deque[tuple[int, Command]] = deque()  # each with its last operation's place in the script
        self._speed, self._end_tick = 1.0, NEVER
        self._first_snapshot = self.machine.snapshot()
        self.faults: deque[Event] = deque(maxlen=100)  # the latest that no command asked for
        self.journal = Journal(self.tick, self.readback.gravity)

    @property
    def tick(self) -> int:
        return self.machine.tick

    @property
    def time(self) -> float:
        return self.tick * self.step

    @property
    def running(self) -> bool:
        """Whether the thread is ticking. It ends by itself at its end tick, or if the state stops being finite."""
        return self.machine.running

    @property
    def speed(self) -> float:
        """Simulated seconds for each real one; infinite is flat out."""
        return self._speed

    def set_speed(self, speed: float) -> None:
        checked = math.inf if speed == math.inf else checked_number("the speed", speed, 0.01, 1000.0, "× real time")
        with self.between_ticks():
            self._speed = checked

    def start(self, end_tick: int = NEVER) -> None:
        with self._lock:
            self.machine.halt()
            self._end_tick = end_tick
            self.machine.start(end_tick, self._speed, self._report_runaway)

    def pause(self) -> None:
        with self._lock:
            self.machine.halt()

    @contextmanager
    def between_ticks(self) -> Iterator[None]:
        """Hold the loop for a change that it cannot make by itself."""
        with self._lock:
            was_running = self.running
            self.machine.halt()
            try:
                yield
            finally:
                if was_running:
                    self.start(self._end_tick)

    def advance(self, ticks: int = 1) -> bool:
        """Pause, and tick on the calling thread. Return False if the state stopped being finite."""
        with self._lock:
            self.machine.halt()
            sound = self.machine.advance(self.tick + ticks)
            if not sound:
                self._report_runaway()
            return sound

    def submit(self, *commands: Command) -> None:
        """Check the commands and apply them all between two ticks, or refuse them all. Return once in force."""
        with self._lock:
            context = self.context()
            encoded = [command.encode(context) for command in commands]
            if self.readback.stopped and any(command.refused_while_stopped for command in commands):
                raise MetError("the arm is stopped; clear the stop first")
            operations = pack([operation for group in encoded for operation in group])
            if context.table is self.machine.ports.table and self.machine.fits(operations):
                applied = self.machine.apply(operations)
            else:
                with self.between_ticks():
                    self.machine.replace_ports(table=context.table)
                    applied = self.machine.apply(operations)
            self._log_script()
            for command, end in zip(commands, np.cumsum([len(group) for group in encoded]), strict=True):
                self._log_command(command, applied[end - 1])
                self._log_waiting_targets(command)

    def schedule(self, timed: Sequence[tuple[int, Command]]) -> None:
        """Have the loop apply each command at its tick. They must be in order, and replace any that still wait."""
        with self._lock:
            context = self.context()
            groups = [pack(command.encode(context), tick) for tick, command in timed]
            with self.between_ticks():
                self._log_script()
                with self._script_lock:
                    self.machine.replace_ports(script=np.concatenate([pack([]), *groups]), table=context.table)
                    ends = np.cumsum([len(group) for group in groups])
                    self._scheduled = deque(
                        (int(end) - 1, command) for end, (_, command) in zip(ends, timed, strict=True)
                    )

    @property
    def event_count(self) -> int:
        self._log_script()
        return self._log.count

    def events_since(self, number: int) -> tuple[list[Event], int]:
        """Return the events from that number on, and the number to ask for next."""
        self._log_script()
        return self._log.since(number)

    def note(self, kind: str, text: str) -> None:
        """Log something other than a command."""
        tick = self.tick
        event = Event(tick * self.step, kind, text, tick, int(self.machine.state.run["applied"][0]))
        self._log.add(event)
        if kind == "fault":
            self.faults.append(event)

    def snapshot(self) -> Snapshot:
        with self.between_ticks():
            return self.machine.snapshot()

    def run(self, duration: float, first_event: int) -> tuple[Run, int]:
        """Return the next ``duration`` seconds with the events from a number on, and the next event's number.

        The run is short if the state stops being finite, or if the thread was running and is paused.
        """
        width = len(self.telemetry.channels)
        longest = _MOST_RUN_BYTES // (8 * width) * self.step
        count = round(checked_number("the duration of one run", duration, 0.0, longest, "s") / self.step)
        rows = np.empty((count, width))
        with self._lock:
            alone = not self.running and not self.machine.has_readers
            threaded = self.running
            with self.between_ticks():
                start = self.machine.snapshot()
                if not alone:
                    self.machine.keep_rows_from(start, start.tick)
        self._log.keeps_all = True
        try:
            done = self._fill_directly(start, rows) if alone else self._fill_from_ring(start, rows, threaded)
            events, next_event = self.events_since(first_event)
        finally:
            self._log.keeps_all = False
        return self._finished_run(start, rows[:done], events), next_event

    def _chunk_ticks(self) -> int:
        return max(1, min(_CHUNK_BYTES // (8 * len(self.telemetry.channels)), self.machine.ticks_kept))

    def _fill_directly(self, start: Snapshot, rows: Array) -> int:
        done, sound = 0, True
        while sound and done < len(rows):
            with self._lock:
                if self.running or self.tick != start.tick + done:
                    raise MetError("another thread began to run this simulation; let one run end before the next")
                try:
                    sound = self.machine.advance_into(rows[done : done + self._chunk_ticks()])
                finally:
                    self._first_snapshot = self.machine.snapshot()
                done = self.tick - start.tick
        if not sound:
            stored = StoredRows(self.telemetry.channels, self.step, start.tick, rows[:done])
            self._report_runaway(stored)
        return done

    def _fill_from_ring(self, start: Snapshot, rows: Array, threaded: bool) -> int:
        done, going = 0, True
        try:
            while going and done < len(rows):
                if threaded:
                    going = self.running
                    time.sleep(0.002)
                else:
                    going = self.advance(min(self._chunk_ticks(), len(rows) - done))
                reached = min(len(rows), self.tick - start.tick)
                self.telemetry.copy_into(start.tick + done, rows[done:reached])
                done = reached
                self.machine.keep_rows_from(start, start.tick + done)
        finally:
            self.machine.keep_rows_from(start, None)
        return done

    def last_minute(self, since: Snapshot | None = None) -> Run:
        """Return what the ring still holds, from ``since`` if that is recent enough."""
        with self._lock:
            start = since if since and since.tick >= self._first_snapshot.tick else self._first_snapshot
            try:
                while True:  # a flat-out run can pass the hold before it sees it
                    self.machine.keep_rows_from(self, self.tick - self.machine.ticks_kept)
                    end = self.tick
                    oldest = end - self.machine.ticks_kept
                    found = start if start.tick >= oldest else self.machine.periodic_snapshot(oldest)
                    if found:
                        first, rows = self.telemetry.read(found.tick, end)
                        if first == found.tick:
                            break
            finally:
                self.machine.keep_rows_from(self, None)
            events = [event for event in self.events_since(0)[0] if found.tick <= event.tick <= end]
            return self._finished_run(found, rows, events)

    def _finished_run(self, start: Snapshot, rows: Array, events: list[Event]) -> Run:
        stored = StoredRows(self.telemetry.channels, self.step, start.tick, rows)
        snapshots = [start, *self.machine.stored_snapshots(start.tick, stored.ticks.stop)]
        return Run(stored, sorted(events, key=lambda event: (event.tick, event.order)), self.model, snapshots)

    def context(self) -> Context:
        """Return what commands given now would be checked against."""
        return Context(self.mechanism, self.step, self.machine.ports.table, self.readback.drive)

    def _log_command(self, command: Command, last_operation: np.void) -> None:
        tick, order = int(last_operation["tick"]), int(last_operation["order"])
        self._log.add(Event(tick * self.step, command.event_kind, command.describe(self.model), tick, order, command))
        self.journal.add(tick, command)

    def _log_waiting_targets(self, command: Command) -> None:
        for joint in command.joints_sent_somewhere():
            if (mode := self.readback.mode(joint)) != "position":
                self.note("notice", f"{joint} is in {mode} mode; it will go to its target once back in position mode")

    def _log_script(self) -> None:
        with self._script_lock:
            done = self.machine.script_done
            while self._scheduled and self._scheduled[0][0] < done:
                place, command = self._scheduled.popleft()
                self._log_command(command, self.machine.ports.script[place])

    def _report_runaway(self, rows: StoredRows | None = None) -> None:
        self._log_script()
        self.note("fault", runaway_message(self.model, rows or self.telemetry, self.machine.failed_rates()))

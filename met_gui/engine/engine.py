"""The engine: one simulated arm. Commands go in, and telemetry and events come out."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

import numpy as np
from numpy.typing import ArrayLike

from met_gui.devices.mailbox import STOP_WORD
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.commands import Command, Context, EmergencyStop, checked_gravity
from met_gui.engine.commands.base import checked_position
from met_gui.engine.events import Event
from met_gui.engine.explanations import STOPPED, explain, runaway_message
from met_gui.engine.facts import Facts, Runaway
from met_gui.engine.feature import Blueprint, Feature, Notice
from met_gui.engine.operations import REFUSED, pack
from met_gui.engine.readback import Readback
from met_gui.engine.run_log import RunLog
from met_gui.engine.runtime import NEVER, Runtime
from met_gui.engine.snapshot import Snapshot
from met_gui.engine.telemetry import StoredRows
from met_gui.errors import ErrorCode, MetError
from met_gui.files.parameters import checked_number, checked_vector
from met_gui.jit.atomics import Words
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array


class Engine:
    """Safe to call from any thread. ``features.catalog.new_engine`` makes one that has all of MET's features.

    Only its commands change the state. Read that through ``readback``, the rows through ``telemetry``, and the events
    through ``log``. The blueprint's model must have been through ``servo.defaults.complete``.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        q: ArrayLike | None = None,
        gravity: ArrayLike | None = None,
        step: float = 0.001,
        resume: Snapshot | None = None,
    ) -> None:
        self.blueprint, self.model = blueprint, (model := blueprint.arm)
        self.mechanism = Mechanism(model)
        self.step = checked_number("the step", step, 1e-6, 0.1, "s")
        start = checked_vector("q", model.home if q is None else q, self.mechanism.size)
        given = zip(model.moving_joints, start, strict=True)
        start[:] = model.positions({joint.name: checked_position(joint, at) for joint, at in given if not joint.mimic})
        if model.constraints and not resume:
            from met_gui.dynamics.closed_chains import ClosedChains

            start = ClosedChains(self.mechanism).assemble(start)
        gravity = checked_gravity(model.gravity if gravity is None else gravity)
        try:
            self._runtime = Runtime(blueprint, self.mechanism, start, gravity, self.step, resume)
        except MemoryError:
            raise MetError(
                f"there is not enough memory to simulate {model.name} in steps of {step:g} s; free some"
            ) from None
        self.telemetry, self.ticks_kept = self._runtime.ring, self._runtime.ticks_kept
        self.readback = Readback(blueprint, self._runtime.parts)
        self.log, self.lock = RunLog(blueprint, self._runtime, self.readback), threading.RLock()
        self.stops_given = 0  # other than by a schedule
        self._speed, self._end_tick = 1.0, NEVER
        self._disengagements: Callable[[], list[Command]] = list
        self._vet: Callable[[Sequence[Command]], None] | None = None
        self._just_commanded = threading.local()  # the state after each thread's last command, while the loop runs

    # The clock.

    @property
    def tick(self) -> int:
        return self._runtime.tick

    @property
    def time(self) -> float:
        return self.tick * self.step

    @property
    def running(self) -> bool:
        """Whether the thread is ticking. It ends by itself at its end tick, or if the state stops being finite."""
        return self._runtime.running

    @property
    def pacing(self) -> tuple[int, str]:
        """How many ticks have been late, and the thread's priority in words."""
        return self._runtime.late_ticks, self._runtime.priority

    @property
    def speed(self) -> float:
        """Simulated seconds for each real one; infinite is flat out."""
        return self._speed

    def set_speed(self, speed: float) -> None:
        checked = math.inf if speed == math.inf else checked_number("the speed", speed, 0.01, 1000.0, "× real time")
        with self.lock:
            if checked != 1.0 and self._disengagements():
                raise MetError("the speed is held at 1× while a device is engaged; disengage first")
            if checked != self._speed:
                if self.running and math.isinf(self._speed):
                    self._require_fit_for_pacing()
                with self._between_ticks():
                    self._speed = checked

    @property
    def is_paced(self) -> bool:
        return self.running and not math.isinf(self._speed)

    def start(self, end_tick: int = NEVER) -> None:
        with self.lock:
            if self._runtime.calls_user_code and not math.isinf(self._speed):
                self._require_fit_for_pacing()
            self._runtime.halt()
            self._end_tick = end_tick
            self._runtime.start(end_tick, self._speed, self._report_runaway)

    def _require_fit_for_pacing(self) -> None:
        in_force = (command for feature in self.blueprint.features for command in feature.in_force(self.readback.parts))
        for command in [*in_force, *self.log.scheduled]:
            command.prepare(self.blueprint, paced=True)

    def pause(self) -> None:
        """Stop ticking. No device stays engaged."""
        with self.lock:
            self.submit(*self._disengagements())
            self._runtime.halt()

    def advance(self, ticks: int = 1) -> bool:
        """Pause, and tick on the calling thread. Return False if the state stopped being finite."""
        with self.lock:
            self.pause()
            sound = self._runtime.advance(self.tick + ticks)
            if not sound:
                self._report_runaway()
            return sound

    # Commands.

    def context(self) -> Context:
        """Return what commands given now would be checked against."""
        readback, table = self.readback, self._runtime.ports.table
        return Context(self.mechanism, self.step, table, readback.drive, readback.mode, self.blueprint, readback.parts)

    def prepare(self, *features: Feature) -> None:
        """Compile or load features ahead of their first command. That may take seconds, in which the run goes on."""
        for feature in features:
            self._runtime.load(feature)
        with self.lock:
            needs_supervisor = (
                any(feature.calls_user_code for feature in features) and not self._runtime.calls_user_code
            )
            with self._between_ticks() if needs_supervisor else nullcontext():
                self._runtime.bind(features)

    def submit(self, *commands: Command) -> None:
        """Apply all the commands between two ticks, and return once they are in force. A refusal changes nothing."""
        if not commands:
            return
        runtime, stops = self._runtime, any(isinstance(command, EmergencyStop) for command in commands)
        if stops:
            self.stops_given += 1
            runtime.stop_is_waiting = True
            runtime.ports.devices[STOP_WORD : STOP_WORD + 1] = 1  # at once, whoever holds the lock. Engaging lifts it
        self.prepare(*self.blueprint.features_for(commands))
        notices = [text for command in commands for text in command.prepare(self.blueprint, paced=self.is_paced)]
        stops_before = self.stops_given
        if self._vet and not (stops or self.readback.stopped) and self._disengagements():
            self._vet(commands)  # without the lock, which a STOP must not wait for
        with self.lock:
            runtime.stop_is_waiting &= not stops
            was_stopped = self.readback.stopped or self.stops_given != stops_before
            if was_stopped and any(command.refused_while_stopped for command in commands):
                raise MetError(STOPPED, ErrorCode.STOPPED)
            first_sample = runtime.sample_count
            self.log.add_commands(zip(commands, self._apply(commands), strict=True))
            self._just_commanded.start = (runtime.last_answer(), first_sample) if self.running else None
            for text in notices:
                self.note("notice", text)
            if stops and self.log.has_scheduled:
                self.schedule([])  # a scenario must not clear a person's STOP
            for joint in (joint for command in commands for joint in command.joints_sent_somewhere()):
                if (mode := self.readback.mode(joint)) != "position" and not self.model.joint(joint).passive:
                    self.note(
                        "notice", f"{joint} is in {mode} mode; it will go to its target once back in position mode"
                    )

    def schedule(self, timed: Sequence[tuple[int, Command]]) -> None:
        """Have the loop apply each command at its tick. They must be in order, and replace any that still wait."""
        self._install_script([(tick, order, command) for order, (tick, command) in enumerate(timed)], pack([]))

    def schedule_again(self, events: Sequence[Event], samples: Records) -> None:
        """Schedule a finished run's commands and device samples, just as they came."""
        self._install_script([(event.tick, event.order, event.command) for event in events if event.command], samples)

    def take_as_given(self, commands: Sequence[Command]) -> None:
        """Prepare commands whose effect the state that this engine resumed from already has."""
        for command in commands:
            command.prepare(self.blueprint, paced=False)

    def note(self, kind: str, text: str, facts: Facts | None = None) -> None:
        """Log something other than a command."""
        self.log.note(kind, text, facts)

    def events_since(self, number: int) -> tuple[list[Event], int]:
        """Return the events from that number on, and the number to ask for next."""
        return self.log.since(number)

    # Readers that must miss nothing.

    def snapshot(self) -> Snapshot:
        with self.lock:
            return self._runtime.snapshot()

    def begin_reading(self, reader: object) -> tuple[Snapshot, int, int]:
        """Return the present state, and the numbers from which events and samples are not yet part of it.

        A flat-out run now waits for ``reader``, as ``keep_rows_from`` says.
        """
        with self.lock:
            self.keep_rows_from(reader, self.tick)
            first_event, first_sample = self.log.count, self._runtime.sample_count
            return self._runtime.snapshot(), first_event, first_sample

    def keep_rows_from(self, reader: object, tick: int | None) -> None:
        """Make a flat-out run wait rather than write over ``tick``; ``None`` lets go. Real time never waits."""
        self._runtime.keep_rows_from(reader, tick)

    def samples_since(self, number: int | None) -> tuple[Records, int]:
        """Return the devices' samples from that number on, or all that are kept, and the next number."""
        return self._runtime.samples_since(number)

    def stored_snapshots(self, after_tick: int, end_tick: int) -> list[Snapshot]:
        """Return the snapshots between two ticks that a recording keeps."""
        return self._runtime.stored_snapshots(after_tick, end_tick)

    # Devices and replays.

    def attach_devices(
        self,
        mailbox: Words,
        disengagements: Callable[[], list[Command]],
        vet: Callable[[Sequence[Command]], None] | None = None,
    ) -> None:
        """Trade with devices through their mailbox. ``disengagements`` gives the commands that end every engagement.

        While there is one, ``vet`` may refuse the commands that are submitted, but for a STOP.
        """
        with self._between_ticks():
            self._runtime.make_room_for_samples()
            self._runtime.replace_ports(devices=mailbox)
            self._disengagements, self._vet = disengagements, vet

    def restore(self, snapshot: Snapshot) -> None:
        """Take another state of the same run, to look at it. The engine must be paused."""
        self._runtime.restore(snapshot)

    def fork(self, spare: "Engine | None" = None) -> "Engine":
        """Return a paused engine that goes on from the present state, with no device and nothing scheduled.

        It is quicker to use again a ``spare``, which is an earlier fork that has been finished with.
        """
        with self.lock:
            start, disengagements = self._runtime.snapshot(), self._disengagements()
        if fork := spare:
            fork.schedule([])
            fork._runtime.resume(start)
            fork.log = RunLog(fork.blueprint, fork._runtime, fork.readback)
        else:
            fork = Engine(Blueprint(self.model, self.blueprint.features), step=self.step, resume=start)
        fork.submit(*disengagements)
        return fork

    def replay(self, command: Command, coordinates: Array | None) -> None:
        """Apply a recorded command without logging it. If the coordinates are given, the arm is put there first."""
        if coordinates is not None:
            self._runtime.state.q[:] = coordinates
        self._apply([command])

    @contextmanager
    def _between_ticks(self) -> Iterator[None]:
        """Hold the loop for a change that it cannot make by itself."""
        with self.lock:
            was_running = self.running
            self._runtime.halt()
            try:
                yield
            finally:
                if was_running:
                    self.start(self._end_tick)

    def _apply(self, commands: Sequence[Command]) -> Records:
        """Return the last operation of each command, as it was applied."""
        runtime, context = self._runtime, self.context()
        encoded = [command.encode(context) for command in commands]
        operations = pack([operation for group in encoded for operation in group])
        if context.table is runtime.ports.table and runtime.fits(operations):
            applied = runtime.apply(operations)
        else:
            with self._between_ticks():
                runtime.replace_ports(table=context.table)
                applied = runtime.apply(operations)
        if applied["order"][-1] == REFUSED:
            code, subject, *values = applied["values"][-1, :4].tolist()
            reason = explain(self.blueprint, Notice(int(code), int(subject), tuple(values)))
            raise MetError(reason.text, ErrorCode.IMPOSSIBLE_NOW)
        last_of_each: Records = applied[np.cumsum([len(group) for group in encoded]) - 1]
        return last_of_each

    def _install_script(self, commands: Sequence[tuple[int, int, Command]], samples: Records) -> None:
        for _, _, command in commands:
            for text in command.prepare(self.blueprint, paced=self.is_paced):
                self.note("notice", text)
        with self.lock:
            if not (commands or len(samples)) and self._runtime.script_done == len(self._runtime.ports.script):
                return
            context = self.context()
            groups = [pack(command.encode(context), tick, order) for tick, order, command in commands]
            script = np.concatenate([*groups, samples])
            sequence = np.argsort(script["order"], kind="stable")
            ends = np.argsort(sequence)[np.cumsum([len(group) for group in groups], dtype=int) - 1].tolist()
            with self._between_ticks():
                waiting = zip(ends, (command for _, _, command in commands), strict=True)
                self.log.set_script(script[sequence], context.table, waiting)
                if len(samples):
                    self._runtime.make_room_for_samples()

    def _report_runaway(self, rows: StoredRows | None = None) -> None:
        self.log.catch_up()
        pushes = zip(self.blueprint.frame_names, self.readback.state.pushes, strict=True)
        pushed = [
            name for name, push in pushes if push["end_tick"] > self.tick and np.any([push["force"], push["moment"]])
        ]
        text = runaway_message(self.model, rows or self.telemetry, self._runtime.failed_rates(), pushed)
        self.note("fault", text, Runaway())

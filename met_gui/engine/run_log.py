"""The log of a run: its commands and the tick's notices as events, and the journal that a scenario is saved from."""

import threading
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np

from met_gui.engine.commands import (
    ClearStop,
    Command,
    EmergencyStop,
    Engagement,
    Reset,
    SetEffortLimit,
    SetGravity,
    SetServo,
)
from met_gui.engine.events import Event
from met_gui.engine.explanations import explain
from met_gui.engine.facts import EngagedBefore, Facts, GivenBefore, OwnerChanged, Refused
from met_gui.engine.feature import Blueprint, Notice
from met_gui.engine.operations import REFUSED
from met_gui.engine.ownership import OWNER_CHANGED
from met_gui.engine.readback import Readback
from met_gui.engine.runtime import Runtime
from met_gui.engine.snapshot import Snapshot
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array, Vector
from met_gui.model.notes import list_names

_MOST_COMMANDS = 100_000


class Journal:
    def __init__(self, tick: int, gravity: Vector) -> None:
        self.first_tick, self.first_gravity = tick, gravity
        self.settings: list[Command] = []  # what outlasted the last reset
        self.commands: list[tuple[int, Command]] = []  # since then, each with its tick
        self.overflowed = False
        self._lasting: dict[object, Command] = {}

    def add(self, tick: int, command: Command) -> None:
        match command:
            case Reset():
                self.first_tick, self.settings = tick, list(self._lasting.values())
                self.commands, self.overflowed = [], False
                return
            case SetServo(joint, settings):
                earlier = self._lasting.get(joint)
                if settings.keys() & {"law", "preset"}:  # each converts the gains that came before it
                    self._lasting |= {object(): each for each in (self._lasting.pop(joint, None), command) if each}
                else:
                    self._lasting[joint] = SetServo(joint, {**getattr(earlier, "settings", {}), **settings})
            case SetEffortLimit(joint):
                self._lasting[SetEffortLimit, joint] = command
            case SetGravity() | EmergencyStop():
                self._lasting[type(command)] = command
            case ClearStop():
                self._lasting.pop(EmergencyStop, None)
            case _ if (key := command.lasting_key()) is not None:
                # It comes after what was set before it, and replaces the settings of its own that those were.
                self._lasting = {k: each for k, each in self._lasting.items() if key not in (k, each.part_of)}
                self._lasting[key] = command
        self.overflowed |= len(self.commands) == _MOST_COMMANDS
        if not self.overflowed:
            self.commands.append((tick, command))


_FEWEST_KEPT = 20_000


class RunLog:
    """The latest events, numbered from 0, for any number of readers on any thread."""

    def __init__(self, blueprint: Blueprint, runtime: Runtime, readback: Readback) -> None:
        self._blueprint, self._runtime, self._readback = blueprint, runtime, readback
        self._step, self._lock = runtime.ring.step, threading.RLock()
        self._events: deque[Event] = deque()
        self._faults: deque[Event] = deque(maxlen=100)
        self._scheduled: deque[tuple[int, Command]] = deque()  # each with its last operation's place in the script
        self._engagements: dict[float, Engagement] = {}  # by token
        self._count = 0
        self.keeps_all = False  # while one long run is gathered
        self.journal = Journal(runtime.tick, readback.gravity)

    @property
    def count(self) -> int:
        self.catch_up()
        return self._count

    @property
    def faults(self) -> list[Event]:
        """The latest that no command asked for."""
        self.catch_up()
        return list(self._faults)

    @property
    def has_scheduled(self) -> bool:
        return bool(self._scheduled)

    @property
    def scheduled(self) -> list[Command]:
        with self._lock:
            return [command for _, command in self._scheduled]

    @property
    def timetable(self) -> list[tuple[int, Command]]:
        """The scheduled commands that still wait, each with its tick."""
        with self._lock:
            self.catch_up()
            return [(int(self._runtime.ports.script["tick"][place]), command) for place, command in self._scheduled]

    def since(self, number: int) -> tuple[list[Event], int]:
        """Return the events that are still kept from that number on, and the next number."""
        with self._lock:
            self.catch_up()
            return list(islice(reversed(self._events), self._count - number))[::-1], self._count

    def note(self, kind: str, text: str, facts: Facts | None = None) -> None:
        """Log something other than a command, at the present tick."""
        self._add(kind, text, self._runtime.tick, int(self._readback.state.run["applied"][0]), facts=facts)

    def add_commands(self, commands: Iterable[tuple[Command, np.void]]) -> None:
        """Log commands that have been applied, each with its last operation."""
        with self._lock:
            self._add_scheduled()
            for command, operation in commands:
                self._add_command(command, int(operation["tick"]), int(operation["order"]))
            self.catch_up()

    def set_script(self, script: Records, table: Array, commands: Iterable[tuple[int, Command]]) -> None:
        """Give the halted loop a new script. Each command comes with the place of its last operation there."""
        with self._lock:
            self.catch_up()
            self._runtime.replace_ports(script=script, table=table)
            self._scheduled = deque(commands)

    def catch_up(self) -> None:
        """Log what the loop has done and found since the last call."""
        if not (self._scheduled or self._runtime.has_notices):
            return
        with self._lock:
            notices = self._runtime.new_notices()
            self._add_scheduled()
            self._add_notices(notices)

    def _add_scheduled(self) -> None:
        done = self._runtime.script_done
        while self._scheduled and self._scheduled[0][0] < done:
            place, command = self._scheduled.popleft()
            operation = self._runtime.ports.script[place]
            if operation["order"] != REFUSED:
                self._add_command(command, int(operation["tick"]), int(operation["order"]))

    def in_force_before(self, start: Snapshot, events: Sequence[Event] = ()) -> list[Event]:
        """Return a notice of each engagement and controller that a run begins with, unless its events tell of it."""
        found = self._engaged_before(start, events)
        if self._runtime.calls_user_code:
            parts, order, time = start.parts, start.order, start.tick * self._step
            given = {type(event.command) for event in events if event.order <= order}
            for command in [each for feature in self._blueprint.features for each in feature.in_force(parts)]:
                if type(command) not in given:
                    text = f"In force before this: {command.describe(self._blueprint.arm)}"
                    found.append(Event(time, "notice", text, start.tick, order, command, GivenBefore()))
        return found

    def _engaged_before(self, start: Snapshot, events: Sequence[Event]) -> list[Event]:
        if not self._engagements:
            return []
        routes, told = start.state.routes, [event.command for event in events]
        tokens = [*routes["token"][routes["role"] != 0]]
        tokens += [token for feature in self._blueprint.features for token in feature.tokens(start.parts)]
        found = [each for each in map(self._engagements.get, map(float, tokens)) if each and each not in told]
        model, time = self._blueprint.arm, start.tick * self._step
        return [
            Event(time, "notice", f"Engaged before this: {each.describe(model)}", start.tick, start.order, facts=facts)
            for each in found
            for facts in [EngagedBefore(*each.place, each.device, each.emulated)]
        ]

    def _add(
        self, kind: str, text: str, tick: int, order: int, command: Command | None = None, facts: Facts | None = None
    ) -> None:
        event = Event(tick * self._step, kind, text, tick, order, command, facts)
        with self._lock:
            self._events.append(event)
            self._count += 1
            if kind == "fault" and not command:
                self._faults.append(event)
            # They are kept for longer than any reader of the telemetry can lag.
            oldest = -1 if self.keeps_all else tick - 2 * self._runtime.ticks_kept
            while len(self._events) > _FEWEST_KEPT and self._events[0].tick < oldest:
                self._events.popleft()

    def _add_command(self, command: Command, tick: int, order: int) -> None:
        self._add(command.event_kind, command.describe(self._blueprint.arm), tick, order, command)
        self.journal.add(tick, command)
        for remark in command.remarks(self._blueprint.arm):
            self._add("notice", remark, tick, order)
        if isinstance(command, Engagement):
            self._engagements[command.token] = command

    def _add_notices(self, notices: Records) -> None:
        def kind(notice: np.void) -> tuple[Any, ...]:
            return tuple(np.hstack([notice[name] for name in ("tick", "order", "code", "values")]))

        joints, owners = self._blueprint.arm.moving_joints, self._blueprint.owners
        for _, group in groupby(notices, kind):
            alike = list(group)
            tick, order, code, _, values, _ = alike[0].item()
            if code == OWNER_CHANGED:  # one event for all the joints that have passed together
                names = tuple(joints[notice["subject"]].name for notice in alike)
                change = OwnerChanged(names, owners[int(values[0])], owners[int(values[1])])
                text = f"Control of {list_names(names)} passes from {change.before} to {change.after}"
                self._add("owner", text, tick, order, facts=change)
                continue
            for notice in alike:
                text, event_kind, facts = explain(
                    self._blueprint, Notice(code, int(notice["subject"]), tuple(values.tolist()))
                )
                if notice["refuses"]:
                    self._add("fault", text, tick, order, facts=Refused())
                else:
                    self._add(event_kind, text, tick, order, facts=facts)

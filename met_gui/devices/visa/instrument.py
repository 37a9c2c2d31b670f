"""One axis of one instrument, worked as its profile says."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from met_gui.devices.driver import ADJUSTABLE, Demand, DeviceError, JointData, Monitor, Output, Sample
from met_gui.devices.visa import replies
from met_gui.devices.visa.channel import Channel
from met_gui.devices.visa.places import Place
from met_gui.devices.visa.port import SilenceError
from met_gui.devices.visa.profile import Profile
from met_gui.devices.visa.templates import DEMAND_VALUES, JOINT_VALUES, fill, placeholders
from met_gui.devices.visa.typed_lines import check_typed_line
from met_gui.errors import MetError

_LONGEST_ERROR_QUEUE = 32
_LONGEST_DRAIN = 3.0  # [s]


class Instrument:
    def __init__(self, profile: Profile, place: Place, axis: str, joint: JointData, monitor: Monitor) -> None:
        self.profile = profile
        self._place, self._axis, self._joint_name = place, axis, joint.name
        self._channel = Channel(place, profile, axis, monitor)
        self._bus, self._key = self._channel.bus, self._channel.key
        self._units, self._drives, self._travel = profile.units, profile.drives, profile.travel
        self._settings: dict[str, float] = {}
        self._take_settings({name: getattr(joint, name) for name in JOINT_VALUES})
        self._output: Output | None = None
        self._next_error_poll = self._period = 0.0

    @property
    def identity(self) -> str:
        return self._channel.identity

    def connect(self) -> None:
        with self._failures():
            self._claim()
            self._channel.open()
            self._switch_off(slow=True)
            self._set_up()
            self._cycle(None, slow=True)  # so that the timeout allows for a slow measurement

    def enable(self, output: Output, position: float, last_check: Callable[[], None] = lambda: None) -> None:
        with self._failures():
            if output not in self._drives:
                raise DeviceError(f"its profile has no {output} output")
            if not self.identity:
                raise DeviceError("it is not connected")
            if self._key not in self._bus.set_up:
                self._set_up()
            values = {"position": position, "watchdog": 2 * self._channel.timeout + self._period}
            *preparing, energising = self._filled(self._drives[output].enable, values)
            if preparing:  # the output must not come on if, say, the place to hold was refused
                self._command(preparing)
            last_check()
            self._bus.energised[self._key] = self._channel.timeout
            self._command([energising], slow=False)  # from here a silence must be noticed soon
            self._output = output

    def exchange(self, demand: Demand | None) -> Sample:
        with self._failures():
            return self._cycle(demand, slow=False)

    def adjust(self, settings: Mapping[str, float]) -> None:
        self._period = settings.get("period", self._period)
        changes = {name: value for name, value in settings.items() if name in ADJUSTABLE}
        commands = [command for command in self.profile.gains if placeholders(command) & changes.keys()]
        with self._failures():
            self._filled(commands, changes)  # refuses nan before it is kept
            self._take_settings(changes)
            if commands and self.identity:
                self._channel.ask(*self._filled(commands), replies=())

    def send(self, line: str) -> str:
        check_typed_line(line, self.profile, self._axis)
        if any(resource == self._key[0] for resource, _ in self._bus.energised.copy()):
            raise MetError("an output of this instrument may be on; disengage before typing commands")
        with self._failures():
            self._bus.set_up.clear()  # the line may change a unit or a mode, of any axis
            try:
                answers = self._channel.pass_on(line.strip())
            except SilenceError:  # which is all that a misspelt query gets
                answers = ["(no reply)"]
            return "\n".join([*answers, *(f"error {error}" for error in self._drain_errors())])

    def make_safe(self) -> None:
        if self.profile.safe:
            with self._failures():
                if not self.identity:  # these commands could mean anything to an unknown instrument
                    self._claim()
                    self._channel.open()
                elif self._key not in self._bus.energised:
                    self._refuse_a_stranger()
                self._switch_off(slow=False)

    def close(self) -> None:
        self._output = None
        if self._bus.drivers.get(self._key, ("", None))[1] is self:
            del self._bus.drivers[self._key]
            self._bus.energised.pop(self._key, None)
        self._channel.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except DeviceError as error:
            self._bus.set_up.discard(self._key)  # it may have been restarted, and may have queued errors
            raise DeviceError(f"{self._place.resource}: {error}") from error

    def _claim(self) -> None:
        """Connecting switches the output off and loads gains, which must not happen to another joint's motor."""
        if self._drives:
            joint, _ = self._bus.drivers.setdefault(self._key, (self._joint_name, self))
            if joint != self._joint_name:
                raise DeviceError(f"it is already routed to {joint}; choose another instrument or axis")
            self._bus.drivers[self._key] = (joint, self)

    def _refuse_a_stranger(self) -> None:
        """With the output known to be off, there is time to see whether the cable has been moved."""
        try:
            self._channel.identify_again()
        except DeviceError:
            if not self.identity:
                raise

    def _take_settings(self, settings: Mapping[str, float]) -> None:
        self._settings.update(settings)
        for name, limit in (("rate_limit", self.profile.max_rate), ("effort_limit", self.profile.limits.effort)):
            if limit is not None:
                self._settings[name] = min(self._settings[name], limit)

    def _filled(self, templates: Iterable[str], values: Mapping[str, float] | None = None) -> list[str]:
        converted = self._units.for_instrument({**self._settings, **(values or {})})
        return [fill(template, self._axis, converted) for template in templates]

    def _switch_off(self, *, slow: bool) -> None:
        self._output = None
        if not (safe := self.profile.safe):
            return
        # One message each, as an instrument drops the rest of a line after a command that it dislikes.
        *commands, query = self._filled([*safe.commands, safe.query])
        self._channel.write_at_once(commands)
        try:
            (state,) = self._channel.ask(query, slow=slow)
        except DeviceError:
            if not self.identity:
                raise
            # A connection can be dead and still take writes, so try a new one.
            self._channel.write_at_once(commands)
            (state,) = self._channel.ask(query, slow=slow)
        if not replies.agrees(state, safe.expect):
            self._channel.distrust()
            raise DeviceError(f"its output may still be on: {query} gives {state[:40]!r}, not {safe.expect}")
        self._bus.energised.pop(self._key, None)

    def _set_up(self) -> None:
        """Whatever a profile's own commands do, only ``enable`` leaves the output on."""
        self._drain_errors()  # older than this set-up
        safe = self.profile.safe
        try:
            self._command(self._filled([*self.profile.set_up, *self.profile.gains]))
            if safe and not replies.agrees(self._answer(safe.query), safe.expect):
                raise DeviceError("its profile's set_up or gains switch the output on; leave that to enable")
        except DeviceError:
            with suppress(DeviceError):
                self._channel.write_at_once(self._filled(safe.commands if safe else []))
            raise
        for check in self.profile.checks:
            if not replies.agrees(answer := self._answer(check.query), check.expect):
                self._channel.distrust()
                query = self._filled([check.query])[0]
                raise DeviceError(f"{query} gives {answer[:40]!r}, but the profile needs {check.expect}; change either")
        self._bus.set_up.add(self._key)

    def _answer(self, query: str) -> str:
        return self._channel.ask(*self._filled([query]), slow=True)[0]

    def _command(self, lines: list[str], *, slow: bool = True) -> None:
        """Send commands that have no reply, and raise if the instrument objects."""
        if not self.profile.errors:
            self._channel.ask(*lines, replies=())
            return
        (entry,) = self._channel.ask(*lines, *self._filled([self.profile.errors.query]), slow=slow)
        if self._is_error(entry):
            raise DeviceError(f"it reports the error {entry} after {'; '.join(lines)}")

    def _is_error(self, entry: str) -> bool:
        with self._channel.doubting():
            return replies.is_error(entry)

    def _drain_errors(self) -> list[str]:
        entries: list[str] = []
        deadline = time.perf_counter() + _LONGEST_DRAIN
        while self.profile.errors:
            (entry,) = self._channel.ask(*self._filled([self.profile.errors.query]), slow=True)
            if not self._is_error(entry):
                break
            entries.append(entry)
            if len(entries) > _LONGEST_ERROR_QUEUE or time.perf_counter() > deadline:
                raise DeviceError(f"it keeps reporting errors, the last being {entry}")
        return entries

    def _cycle(self, demand: Demand | None, *, slow: bool) -> Sample:
        if demand and not self._output:
            raise DeviceError("its output is not enabled")
        errors = self.profile.errors if time.perf_counter() >= self._next_error_poll else None
        answers_effort = bool(demand) and self._output == "controller"
        writes = (
            self._filled([self._drives[self._output].write], self._values(demand)) if demand and self._output else []
        )
        queries = self._filled([self.profile.read.query, *([errors.query] if errors and errors.joined else [])])
        fields = self._transact(writes + queries, len(queries) + answers_effort, slow)
        if errors and not errors.joined:
            fields += self._channel.ask(*self._filled([errors.query]), slow=slow)
        with self._channel.doubting():
            effort = replies.number(fields.pop(0)) * self._units.effort if answers_effort else 0.0
            reading = replies.number(fields.pop(0))
            objects = bool(errors) and replies.is_error(fields[0])
        if objects:
            raise DeviceError(f"it reports the error {fields[0]}")
        if errors:
            self._next_error_poll = time.perf_counter() + errors.every_s
        return Sample(self._units.si_position(reading) if self.profile.read.position else 0.0, effort)

    def _values(self, demand: Demand) -> dict[str, float]:
        values = {name: getattr(demand, name) for name in DEMAND_VALUES}
        if self._travel and self._output == "position":  # the limits in force may be those of a separate sensor
            values["position"] = min(max(demand.position, self._travel[0]), self._travel[1])
        return values

    def _transact(self, commands: list[str], count: int, slow: bool) -> list[str]:
        """Send the commands, as one message if they fit, and return the answers to the last ``count``."""
        wire = self.profile.wire
        message = wire.join.join(commands).replace(";::", ";:").replace(";:*", ";*")
        if not wire.join or len(message) > wire.longest_message:
            return self._channel.ask(*commands, replies=range(-count, 0), slow=slow, timed=True)
        (reply,) = self._channel.ask(message, slow=slow, timed=True)
        fields = reply.split(";", count - 1)
        if len(fields) != count:
            self._channel.distrust()
            raise DeviceError(f"it answered {reply[:60]!r} where {count} values were due")
        return fields

"""Controls: the one way from the console into a simulation, with undo and redo of tuning."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from PySide6.QtCore import QObject, Signal

from met_gui.console.formatting import spoken
from met_gui.console.jobs import JobRunner
from met_gui.console.state.look_ahead import LookAhead
from met_gui.console.state.replay_feed import ReplayFeed
from met_gui.console.state.vetting import Vetting
from met_gui.engine.commands import (
    ClearStop,
    Command,
    EmergencyStop,
    Reset,
    SetEffortLimit,
    SetGravity,
    SetMode,
    SetMonitor,
    SetServo,
)
from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.engine.facts import ControllerFailed, Tripped
from met_gui.engine.feature import Feature
from met_gui.engine.runtime import NEVER
from met_gui.errors import MetError
from met_gui.features.cartesian.readback import read_flight
from met_gui.features.controller.commands import (
    ClearController,
    SetController,
    SetParameter,
    controller_in_force,
    controllers_among,
)
from met_gui.files.parameters import Parameter, parameters_of
from met_gui.model.drive import LAW_GAINS, SERVO_SETTINGS, Drive, Servo
from met_gui.model.geometry import ZERO
from met_gui.scenario.retuning import Retuning
from met_gui.session import Session

DriveTuning = SetServo | SetEffortLimit | SetMonitor
Tuning = DriveTuning | SetParameter
_STEP_PATIENCE = 0.1  # [s]
OPEN_ENDED_MODES = ("velocity", "torque")  # in which a joint goes on moving until it is told otherwise


def settings_of(servo: Servo) -> dict[str, float | str]:
    """Return what ``SetServo`` needs to bring a servo back: not the other law's gains, and the rate source by name."""
    values = {name: getattr(servo, name) for name in SERVO_SETTINGS} | {"rate_source": servo.rate_sensor}
    return {name: value for name, value in values.items() if value is not None}


def same_tuning(one: Drive, other: Drive) -> bool:
    same_limits = (one.effort_limit, one.monitors) == (other.effort_limit, other.monitors)
    return same_limits and settings_of(one.servo) == settings_of(other.servo)


def _parameters(engine: Engine) -> Mapping[str, float]:
    running = controller_in_force(engine.readback.parts)
    return running.parameters if running else {}


def _step(engine: Engine) -> None:
    """A user's controller may never return, so its tick runs on the engine's thread and is not waited for long."""
    if not (controller_in_force(engine.readback.parts) or controllers_among(engine.log.scheduled)):
        engine.advance(1)
        return
    engine.pause()
    engine.start(engine.tick + 1)
    deadline = time.monotonic() + _STEP_PATIENCE
    while engine.running and time.monotonic() < deadline:
        time.sleep(0.001)


def _undoing(command: DriveTuning, before: Drive, after: Drive) -> Tuning:
    """Return the command that takes this one back, with all that followed from it, such as a new law's gains."""
    if isinstance(command, SetEffortLimit):
        return SetEffortLimit(command.joint, before.effort_limit)
    if isinstance(command, SetMonitor):
        old = next((each for each in before.monitors if each.kind == command.kind), None)
        if old is None:
            return replace(command, threshold=0.0)
        return replace(command, threshold=old.threshold, persistence=old.persistence, response=old.response)
    touched = {name for name in SERVO_SETTINGS if getattr(before.servo, name) != getattr(after.servo, name)}
    touched.update(SERVO_SETTINGS if before.servo.preset != after.servo.preset else command.settings)
    if before.servo.rate_source is after.servo.rate_source is None:  # it goes on following the encoder
        touched.discard("rate_source")
    return SetServo(command.joint, {name: old for name, old in settings_of(before.servo).items() if name in touched})


@dataclass(frozen=True)
class Remaking:
    """A change of the model itself, which no command can make."""

    make: Callable[[], object]
    take_back: Callable[[], object]
    ask_first: Callable[[str, Callable[[], object]], object]  # as ``Controls.ask_first``, about all that either ends


@dataclass(frozen=True)
class Change:
    """One step of undo: the commands that make it and those that take it back."""

    title: str
    forward: tuple[Tuning, ...]  # applied together, or not at all
    back: tuple[Tuning, ...]
    gesture: object = None  # changes that share one, such as a drag, are one step
    remaking: Remaking | None = None

    @property
    def is_empty(self) -> bool:
        return self.forward == self.back and not self.remaking


class History:
    """The undo and redo stacks of tuning changes."""

    def __init__(self) -> None:
        self.done: list[Change] = []
        self.undone: list[Change] = []

    def add(self, change: Change) -> None:
        if change.is_empty:
            return
        self.undone.clear()
        if change.gesture is not None and self.done and self.done[-1].gesture is change.gesture:
            change = replace(change, back=self.done.pop().back)
        if not change.is_empty:
            self.done.append(change)

    def retuning(self, drive_of: Callable[[str], Drive]) -> Retuning:
        """Return the net effect of the changes. A joint with any change to its servo has its law and gains in it."""
        first: dict[tuple[str, str], object] = {}  # by joint and servo setting, the value before any change
        spans: dict[object, tuple[Tuning, Tuning]] = {}  # of anything else: that, and the latest
        for forward, back in (pair for change in self.done for pair in zip(change.forward, change.back, strict=True)):
            if isinstance(back, SetServo):
                first = {(back.joint, name): old for name, old in back.settings.items()} | first
            else:
                key = back.name if isinstance(back, SetParameter) else (back.joint, getattr(back, "kind", ""))
                spans[key] = spans[key][0] if key in spans else back, forward
        drives: list[DriveTuning] = []
        for joint in dict.fromkeys(joint for joint, _ in first):
            servo = drive_of(joint).servo
            now = settings_of(servo)
            if changed := [name for name, value in now.items() if first.get((joint, name), value) != value]:
                drives.append(SetServo(joint, {name: now[name] for name in ("law", *LAW_GAINS[servo.law], *changed)}))
        others = [last for before, last in spans.values() if last != before]
        drives += [each for each in others if not isinstance(each, SetParameter)]
        return Retuning(tuple(drives), {each.name: each.value for each in others if isinstance(each, SetParameter)})

    def keep_parameters(self, names: Collection[str]) -> None:
        """Forget the changes to any other parameters, whose controller has gone."""

        def kept(commands: Sequence[Tuning]) -> tuple[Tuning, ...]:
            return tuple(each for each in commands if not isinstance(each, SetParameter) or each.name in names)

        for changes in (self.done, self.undone):
            if any(kept(change.forward) != change.forward for change in changes):
                left = (replace(change, forward=kept(change.forward), back=kept(change.back)) for change in changes)
                changes[:] = [change for change in left if not change.is_empty]


_EARTH = 9.81  # [m/s²]


# What is compiled in the background on a first start: a feature, or another entry of ``warm_up.KERNELS``.
Kernel = Feature | Literal["inverse kinematics"]


def declared(command: type[Command], name: str) -> Parameter:
    """Return the declaration of a command's field, from which a form takes its unit and range."""
    return {each.name: each for each in parameters_of(command)}[name]


def _taking_hold(engine: Engine, commands: Sequence[Command]) -> list[SetMode]:
    """Without these the joint would run on, and its target would wait to surprise the user later."""
    joints = dict.fromkeys(joint for command in commands for joint in command.joints_sent_somewhere())
    return [SetMode(joint, "position") for joint in joints if engine.readback.mode(joint) in OPEN_ENDED_MODES]


@dataclass(frozen=True)
class _Question:
    what: str
    then: Callable[[], object]
    engaged: frozenset[str]  # the joints that it warned of


class Controls(QObject):
    """Sends commands, drives the clock and reports refusals.

    Without a session, in a replay, and while a script runs, nothing is ``available`` but the clock and STOP.
    """

    refused = Signal(str)
    accepted = Signal()
    acted = Signal()  # after either, so that every control returns to what is active
    stopping = Signal()  # the user pressed STOP, or a monitor has stopped the arm
    interrupting = Signal()  # with that, unless the stop is part of a script, which then goes on
    retuned = Signal(str)  # a joint, by undo or redo

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.session: Session | None = None
        self._playback: ReplayFeed | None = None
        self._script_end: int | None = None
        self._scripted_until = 0  # the tick at which the last script ended
        self._stop_holds = False
        self._question: _Question | None = None
        self.held = ""  # why a script cannot start yet
        self.kernel_is_ready: Callable[[str], bool] = lambda name: True  # by its name in ``warm_up.KERNELS``
        self.jobs = JobRunner(self)
        self.jobs.failed.connect(self.refuse)
        self.look_ahead = LookAhead(self.jobs, self)
        self.stopping.connect(self.look_ahead.drop)
        self._vetting = Vetting(self.jobs, self._attempt, self.refuse)
        self.stopping.connect(self._vetting.drop)
        self.history = History()
        self._saved_drives: dict[str, Drive] = {}  # of the joints that have been tuned since the last save

    @property
    def engine(self) -> Engine | None:
        """For reading. Commands go through ``send``."""
        return self.session.engine if self.session else None

    @property
    def available(self) -> bool:
        return self.engine is not None and self._playback is None and self._script_end is None

    @property
    def can_move(self) -> bool:
        return self.available and not self.stopped

    @property
    def stopped(self) -> bool:
        """Whether the live arm is, whatever is on show."""
        return self.engine is not None and self.engine.readback.stopped

    @property
    def stop_holds(self) -> bool:
        """Whether the arm has a stop that only the user may clear: any but a script's own."""
        return self._stop_holds and self.stopped

    @property
    def scripted(self) -> bool:
        return self._script_end is not None

    @property
    def engaged(self) -> list[str]:
        """The live arm's joints that devices have, and "the tool" while a stylus leads it."""
        return [route.spec.joint for route in self.session.engaged_routes] if self.session else []

    @property
    def question(self) -> str:
        """What ``ask_first`` is waiting to do. It lapses when the engaged joints change, as they do on STOP."""
        if self._question and self._question.engaged != frozenset(self.engaged):
            self._question = None
        return self._question.what if self._question else ""

    @property
    def unsaved_joints(self) -> list[str]:
        engine = self.engine
        saved = self._saved_drives
        return [name for name in saved if engine and not same_tuning(engine.readback.drive(name), saved[name])]

    @property
    def retuning(self) -> Retuning:
        """What the user has tuned and not taken back, as it is now."""
        return self.history.retuning(self.engine.readback.drive) if self.engine else Retuning()

    def attach(self, session: Session | None, *, keep_history: bool = False) -> None:
        """Pause the present session and take another, or none. One that has the same tuning can ``keep_history``."""
        self._vetting.drop()
        if self.engine:
            self.engine.pause()
        if not keep_history:
            self.history, self._saved_drives = History(), {}
        self.session, self._question, self.held = session, None, ""

    def set_playback(self, playback: ReplayFeed | None) -> None:
        """The engine waits, paused, with its tuning and its history."""
        if playback and self.engine:
            self.engine.pause()
        self._playback = playback

    def set_script_end(self, tick: int | None) -> None:
        """Leave the commands to a script, and pause at its end."""
        self._script_end = tick
        if tick is None:
            self.held, self._scripted_until = "", self.engine.tick if self.engine else 0

    def hold(self, reason: str) -> None:
        """Keep a script from running or stepping, until the reason is empty or the script ends."""
        self.held = reason

    def ask_first(self, what: str, then: Callable[[], object]) -> None:
        """Do something that moves the arm by itself: at once, or if a device is engaged, once the user agrees.

        ``what`` is worded as an order, such as "Autotune Elbow". Nothing waits for the answer, and ``then`` is never
        called if the user declines, another question is asked, or a device is engaged or disengaged meanwhile.
        """
        if engaged := self.engaged:
            self._question = _Question(what, then, frozenset(engaged))
            self.acted.emit()
        else:
            then()

    def answer(self, *, yes: bool) -> None:
        question, self._question = self._question if self.question else None, None
        if question and yes:
            question.then()
        self.acted.emit()

    def mark_saved(self) -> None:
        self._saved_drives.clear()
        self.acted.emit()

    def refuse(self, reason: str) -> None:
        self.refused.emit(reason)
        self.acted.emit()

    def acknowledge(self) -> None:
        """Take down the last refusal, whose cause has gone."""
        self.accepted.emit()
        self.acted.emit()

    def is_compiled(self, kernel: Kernel) -> bool:
        return self.kernel_is_ready(kernel.name if isinstance(kernel, Feature) else kernel)

    def refuse_until_compiled(self, what: str, *kernels: Kernel) -> bool:
        """Return whether it has refused. To compile them here would freeze the window."""
        if waits := not all(map(self.is_compiled, kernels)):
            self.refuse(f"MET is still compiling {what}, on this first start only; try again in half a minute")
        return waits

    def send(self, *commands: Command) -> bool:
        """A joint in velocity or torque mode that is sent somewhere goes back to position mode, and goes there.

        While a device is engaged, a move waits for its rehearsal, so it may be refused after this has returned True.
        """
        if self.engine and self.refuse_until_compiled("that", *self.engine.blueprint.features_for(commands)):
            return False
        if any(command.refused_while_stopped for command in commands):
            self.look_ahead.drop()  # a move that is still being checked must not set off after a later one
        if not (self.available and (engine := self.engine)):
            return False
        return self._vetting.send(engine, [*_taking_hold(engine, commands), *commands])

    def check_first(
        self, what: str, commands: Sequence[Command], then: Callable[[], object], *, dragged: bool = False
    ) -> None:
        """Call ``then``, which sends the commands, once they are found to hit nothing or the user insists.

        A long check runs in the background. A drag is hand flying, so it is not checked while the guard is off.
        """
        engine = self.engine
        is_checked = engine and self.can_move and engine.model.contact.solid
        if not (engine and is_checked) or (dragged and not read_flight(engine.model, engine.readback.parts).guarded):
            then()
        elif not self.refuse_until_compiled("that", *engine.blueprint.features_for(commands)):
            self.look_ahead.check(engine, what, [*_taking_hold(engine, commands), *commands], then, dragged=dragged)

    def send_if_clear(self, what: str, command: Command, *, dragged: bool = False) -> None:
        self.check_first(what, [command], partial(self.send, command), dragged=dragged)

    def move_if_clear(self, what: str, commands: Sequence[Command], then: Callable[[], object]) -> None:
        """``check_first``, and then ``ask_first``."""
        self.check_first(what, commands, partial(self.ask_first, what, then))

    def stop(self) -> None:
        self._stop_holds = True
        self.interrupting.emit()
        self.stopping.emit()
        if self._playback:
            self._playback.set_running(False)
        if not self.stopped:
            self._try(lambda engine: engine.submit(EmergencyStop()))

    def note_events(self, events: Sequence[Event]) -> None:
        """Keep undo to the controller that runs, and treat a monitor's stop of the live arm as a press of STOP.

        A script goes on, since its requirements measure that stop, unless it has devices and did not provoke the trip.
        """
        for event in events:
            if isinstance(event.command, SetController | ClearController) or isinstance(event.facts, ControllerFailed):
                self.history.keep_parameters(_parameters(self.engine) if self.engine else ())
            if isinstance(trip := event.facts, Tripped) and trip.response == "stop_all" and self.stopped:
                has_devices = self.session is not None and bool(self.session.all_routes)
                if not (self.scripted or event.tick < self._scripted_until) or (has_devices and not trip.provoked):
                    self._stop_holds = True
                    self.interrupting.emit()
                self.stopping.emit()

    def clear_stop(self) -> None:
        self._stop_holds = False
        self._try(lambda engine: engine.submit(ClearStop()))

    def set_running(self, running: bool) -> None:
        end = NEVER if self._script_end is None else self._script_end
        self._clock(
            lambda replay: replay.set_running(running),
            lambda live: self._unless_held(live).start(end) if running else live.pause(),
        )

    def step(self) -> None:
        self._clock(lambda replay: replay.step(), lambda live: _step(self._unless_held(live)))

    def set_speed(self, speed: float) -> None:
        self._clock(lambda replay: replay.set_speed(speed), lambda live: live.set_speed(speed))

    def reset(self) -> None:
        self._vetting.drop()
        self.look_ahead.drop()
        self._clock(lambda replay: replay.rewind(), lambda live: live.submit(Reset()))

    def set_gravity(self, on: bool) -> None:
        """An arm that was built for weightlessness gets the Earth's, downward as the view shows it."""

        def switch(engine: Engine) -> None:
            model, (x, y, z) = engine.model, engine.model.up
            scale = -_EARTH / (x * x + y * y + z * z) ** 0.5
            gravity = model.gravity if any(model.gravity) else (scale * x, scale * y, scale * z)
            engine.submit(SetGravity(gravity if on else ZERO))

        self._attempt(switch)

    def tune(self, joint: str, settings: Mapping[str, float | str], title: str, gesture: object = None) -> bool:
        return self.retune([SetServo(joint, settings)], f"{title} of {spoken(joint)}", gesture)

    def retune(self, commands: Sequence[Tuning], title: str, gesture: object = None) -> bool:
        """Change any number of drives, and of the controller's parameters, as one step of undo."""

        def change(engine: Engine) -> None:
            drive = engine.readback.drive
            before = {each.joint: drive(each.joint) for each in commands if not isinstance(each, SetParameter)}
            values = _parameters(engine)
            self._apply(engine, commands)
            back = tuple(
                replace(each, value=values[each.name])
                if isinstance(each, SetParameter)
                else _undoing(each, before[each.joint], drive(each.joint))
                for each in commands
            )
            self.history.add(Change(title, tuple(commands), back, gesture))

        return self._attempt(change)

    def set_effort_limit(self, joint: str, limit: float) -> None:
        self.retune([SetEffortLimit(joint, limit)], f"limit of {spoken(joint)}")

    def undo(self) -> None:
        self._retrace("Undo", self.history.done, self.history.undone, lambda change: change.back)

    def redo(self) -> None:
        self._retrace("Redo", self.history.undone, self.history.done, lambda change: change.forward)

    def _retrace(
        self, verb: str, source: list[Change], sink: list[Change], command_of: Callable[[Change], Sequence[Tuning]]
    ) -> None:
        def move(engine: Engine) -> None:
            if remaking := source[-1].remaking:
                (remaking.take_back if source is history.done else remaking.make)()
            else:
                self._apply(engine, command_of(source[-1]))
            sink.append(source.pop())
            if len(sink[-1].forward) == 1 and not isinstance(only := sink[-1].forward[0], SetParameter):
                self.retuned.emit(only.joint)

        history = self.history
        if source and self.available:
            change = source[-1]  # the answer is for this one, and the user may tune on or open another arm first
            ask = change.remaking.ask_first if change.remaking else self.ask_first
            ask(
                f"{verb} {change.title}",
                lambda: history is self.history and source[-1:] == [change] and self._attempt(move),
            )

    def _unless_held(self, engine: Engine) -> Engine:
        if self.held:
            raise MetError(self.held)
        return engine

    def _apply(self, engine: Engine, commands: Sequence[Tuning]) -> None:
        for command in (each for each in commands if not isinstance(each, SetParameter)):
            self._saved_drives.setdefault(command.joint, engine.readback.drive(command.joint))
        engine.submit(*commands)

    def _clock(self, in_replay: Callable[[ReplayFeed], object], live: Callable[[Engine], object]) -> None:
        self._try(lambda engine: in_replay(self._playback) if self._playback else live(engine))

    def _attempt(self, act: Callable[[Engine], object]) -> bool:
        return self.available and self._try(act)

    def _try(self, act: Callable[[Engine], object]) -> bool:
        if not self.engine:
            return False
        try:
            act(self.engine)
        except MetError as error:
            self.refuse(str(error))
            return False
        self.accepted.emit()
        self.acted.emit()
        return True

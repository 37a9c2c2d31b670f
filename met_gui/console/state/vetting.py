"""Sending commands while a device is engaged, when the engine has every move rehearsed before it takes it.

A rehearsal on the GUI thread would hold up STOP and the devices' heartbeat. So it is a job, for which the move waits.
"""

from collections.abc import Callable, Sequence
from functools import partial

from met_gui.console.jobs import JobRunner, JobSlot
from met_gui.console.state import look_ahead
from met_gui.engine.commands import Command
from met_gui.engine.engine import Engine
from met_gui.features.cartesian.commands import Halt
from met_gui.features.contact.foresight import Foresight, Unforeseen, foresee, without_rehearsing
from met_gui.features.controller.commands import ClearController
from met_gui.features.force_control.commands import EndPress
from met_gui.features.harmonic.commands import HoldMotions

Attempt = Callable[[Callable[[Engine], object]], bool]  # acts on the live engine, and reports a refusal


def _changes_motion(command: Command) -> bool:
    return command.refused_while_stopped or isinstance(command, Halt | HoldMotions | EndPress | ClearController)


def _subject(commands: Sequence[Command]) -> list[object]:
    """Return what a slider's or a hand controller's commands share, so that the latest can replace the rest."""
    return [(type(each), getattr(each, "joint", None), *each.joints_sent_somewhere()) for each in commands]


class Vetting:
    """Keeps commands in their order. One that ends a motion never waits, and drops those that do."""

    def __init__(self, jobs: JobRunner, attempt: Attempt, refuse: Callable[[str], object]) -> None:
        self._jobs, self._slot, self._attempt, self._refuse = jobs, JobSlot(jobs), attempt, refuse
        self._waiting: list[Sequence[Command]] = []  # behind the move that is being rehearsed
        self._was_refused = False

    def send(self, engine: Engine, commands: Sequence[Command]) -> bool:
        """Return False if the commands are refused at once. Those that wait may yet be."""
        if self._slot.busy and not any(map(_changes_motion, commands)):
            self._waiting.append(commands)
            return True
        try:
            return self._attempt(partial(self._submit, commands, None))
        except Unforeseen:
            if not self._slot.busy:
                return self._rehearse(engine, commands)
        if self._waiting and _subject(self._waiting[-1]) == _subject(commands):
            self._waiting.pop()
        self._waiting.append(commands)
        return True

    def drop(self) -> None:
        self._waiting.clear()
        self._slot.cancel()

    def _submit(self, commands: Sequence[Command], found: Foresight | None, engine: Engine) -> None:
        with without_rehearsing(found):
            engine.submit(*commands)
        if self._slot.busy:
            self.drop()

    def _rehearse(self, engine: Engine, commands: Sequence[Command]) -> bool:
        def take(found: Foresight) -> None:
            self._was_refused = not self._attempt(partial(self._submit, commands, found))
            if self._was_refused:
                self.drop()
            while self._waiting and not self._slot.busy:
                first, *rest = self._waiting
                self._waiting = []
                if self.send(engine, first):
                    self._waiting[:0] = rest

        def fail(reason: str) -> None:
            self._was_refused = True
            self.drop()
            self._refuse(reason)

        self._was_refused = False
        job = self._slot.start(lambda progress: foresee(engine, *commands, progress=progress), take, failed=fail)
        job.wait(look_ahead.PATIENCE)
        if job.active:
            self._jobs.show(job, "Checking the path")
        return not self._was_refused

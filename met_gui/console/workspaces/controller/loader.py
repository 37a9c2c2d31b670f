"""The controller file that the user has chosen: loading it off the GUI thread, and again whenever it is saved."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import isinf
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from met_gui.console.formatting import sentence
from met_gui.console.state.loading import OpenedArm, Stamp, stamp_of
from met_gui.console.state.run_manager import RunManager
from met_gui.console.state.user_code import load_code
from met_gui.console.worker import Progress
from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.engine.facts import ControllerFailed
from met_gui.errors import MetError
from met_gui.features.controller import loading
from met_gui.features.controller.code import Code, code_of_file
from met_gui.features.controller.commands import (
    ClearController,
    SetController,
    SetParameter,
    controller_in_force,
    controller_key,
)
from met_gui.features.controller.feature import FEATURE

_LOOK_MS = 200  # a file is read once two looks agree, so never while it is half written


@dataclass(frozen=True)
class Setup:
    """What the user has chosen. ``None`` is as the file declares it."""

    path: Path | None = None
    joints: tuple[str, ...] | None = None
    sample_hz: float | None = None
    parameters: Mapping[str, float] | None = None  # of a library, which declares nothing, as are the next two
    states: int | None = None
    channels: Mapping[str, str] | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # of an FMU

    def command(self, code: Code, engine: Engine) -> SetController:
        given = self.joints, self.sample_hz, self.parameters, self.states, self.channels, self.variables or None
        return SetController.of(code, engine.model, *given)


@dataclass(frozen=True)
class Problem:
    """Why the file was not loaded, or why its controller has ended."""

    text: str
    code: Code | None = None
    line: int | None = None


class ControllerLoader(QObject):
    """Runs the chosen file on the live arm. Only a file that the user has run here is followed as it is saved."""

    said = Signal(str)

    def __init__(self, runs: RunManager) -> None:
        super().__init__(runs)
        self._runs, self._controls, self.job = runs, runs.controls, runs.job_slot()
        self.setup = Setup()
        self._wanted = self.setup
        self.loaded: SetController | None = None  # with the parameters as the file has them
        self.values: dict[str, float] = {}  # its parameters as they last were, which outlast a failure
        self.following = False
        self.is_behind = False  # the file has been saved since what runs was read
        self.problem: Problem | None = None
        self._stamp: Stamp = None  # of the file as it was last read
        self._seen: Stamp = None
        self._last_running: SetController | None = None
        self._timer = QTimer(self, interval=_LOOK_MS)
        self._timer.timeout.connect(self.look)
        runs.arm_taken.connect(self._begin)
        runs.display.events_arrived.connect(self._note_failures)
        runs.display.readouts_due.connect(self._note_values)

    @property
    def running(self) -> SetController | None:
        """The controller of the live arm, whoever gave it."""
        return controller_in_force(self._runs.arm.engine.readback.parts)

    @property
    def wanted(self) -> Setup:
        """The choices, with any change that is still being loaded."""
        return self._wanted if self.job.busy else self.setup

    @property
    def runs_the_file(self) -> bool:
        return self._is_loaded(self.running)

    def _is_loaded(self, command: SetController | None) -> bool:
        return command is not None and self.loaded is not None and command.key_number == self.loaded.key_number

    def choose(self, path: Path) -> Code | None:
        """Take up a file without running it. Any controller that is running goes on."""
        self.job.cancel()
        self.setup = self._wanted = Setup(path.absolute(), self.setup.joints)
        self.loaded, self.values, self.problem, self.is_behind = None, {}, None, False
        self._follow(False)
        code = self.read()
        self._runs.refresh()
        return code

    def read(self) -> Code | None:
        """Return the file as it now is, or report why not. This runs none of it."""
        if not (path := self.setup.path):
            return None
        try:
            return code_of_file(path)
        except MetError as error:
            self._fail(None, str(error))
            return None

    def run(self) -> None:
        """Load the file, or load it again. With no file chosen, that is the file of the controller that is running."""
        if not self.setup.path and (running := self.running) and running.code.path:
            self._adopt(running)
        self._load(self.setup)

    def change(self, **choices: Any) -> None:
        """Choose other joints, another rate or other connections. If the file is running, they apply at once."""
        wanted = replace(self.wanted, **choices)
        if self.runs_the_file or self.job.busy:
            self._load(wanted)
        else:
            self.setup = wanted
            self._runs.refresh()

    def run_with(self, **choices: Any) -> None:
        wanted = replace(self.setup, **choices)
        if not self.runs_the_file:
            self.setup = wanted
        self._load(wanted)

    def set_parameters(self, values: Mapping[str, float], title: str, gesture: object = None) -> None:
        """After a failure they are kept for the next run, since one of them may have been its cause."""
        if self.running:
            self._controls.retune([SetParameter(*each) for each in values.items()], title, gesture)
        else:
            self.values |= values
            self._runs.refresh()

    def clear(self) -> None:
        self.job.cancel()
        self._follow(False)
        self.problem, self.is_behind = None, False
        if self.running:
            self._controls.send(ClearController())
        self._runs.refresh()

    def look(self) -> None:
        """Reload the file if it has been saved. It has no stamp in the midst of an editor's save by renaming."""
        if self.following and self.setup.path and self._controls.available:
            before, self._seen = self._seen, stamp_of(self.setup.path)
            if self._seen == before and self._seen not in (None, self._stamp):
                self._load(self.wanted, saved=True)

    def close(self) -> None:
        self._follow(False)

    def _follow(self, on: bool) -> None:
        self.following = on
        (self._timer.start if on else self._timer.stop)()

    def _begin(self, arm: OpenedArm) -> None:
        """A reloaded model keeps the choices, but opening a file never runs a controller."""
        self._follow(False)
        self.problem, self.is_behind, self._last_running = None, False, None
        if arm.reloaded:
            motors = [joint.name for joint in arm.engine.model.moving_joints if joint.has_motor]
            self.setup = replace(self.setup, joints=tuple(j for j in self.setup.joints or () if j in motors) or None)
        else:
            self.setup, self.loaded, self.values = Setup(), None, {}

    def _adopt(self, running: SetController) -> None:
        self.setup = Setup(Path(running.code.path), running.joints, running.sample_hz, variables=running.variables)
        if running.code.kind == "library":
            declared = {"parameters": running.parameters, "states": running.states, "channels": running.channels}
            self.setup = replace(self.setup, **declared)  # type: ignore[arg-type]
        self.values = dict(running.parameters)

    def _note_values(self) -> None:
        if running := self.running:
            self._last_running = running
            if self._is_loaded(running):
                self.values = dict(running.parameters)

    def _note_failures(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event.command, SetController):
                self._last_running = event.command
            elif isinstance(event.facts, ControllerFailed):
                code = self._last_running.code if self._last_running else None
                self.problem = Problem(sentence(event.text), code, event.facts.line)

    def _load(self, setup: Setup, *, saved: bool = False) -> None:
        if not (setup.path and self._controls.available):
            return
        self.job.cancel()
        self._follow(True)  # also if it has an error, so that mending that is enough
        self.is_behind |= saved
        self._stamp = self._seen = stamp_of(setup.path)
        if not (code := self.read()):
            return
        if (
            saved
            and self.loaded
            and self.runs_the_file
            and (code.digest, setup) == (self.loaded.code.digest, self.setup)
        ):
            self.problem, self.is_behind = None, False
            self._controls.acknowledge()
            return
        verb = "Reload" if self.runs_the_file else "Run"
        self._controls.ask_first(f"{verb} the controller {code.name}", partial(self._compile, setup, code))

    def _compile(self, setup: Setup, code: Code) -> None:
        controls, engine = self._controls, self._runs.arm.engine
        if setup.path != self.setup.path or not (self.following and controls.available):  # since it was asked
            return
        loading.allow(code, anew=True)  # the user chose this file
        paced, title = not isinf(engine.speed), f"Loading {code.name}"
        if not controls.is_compiled(FEATURE):
            title += ", once MET has compiled its support for controllers (on this first start only)"

        def load() -> SetController:
            command = setup.command(code, engine)
            if command.key_number != controller_key(engine.readback.parts):
                command.outdate(engine.blueprint)
            elif code.kind == "python":
                command.load()  # it is swapped in once confirmed, and the window must not then wait for the compiler
            command.prepare(engine.blueprint, paced=paced)
            return command

        def work(progress: Progress) -> SetController:
            while not controls.is_compiled(FEATURE):
                progress(0.1)
                time.sleep(0.2)
            engine.prepare(FEATURE)
            return load_code(progress, load)

        self._wanted = setup
        then = partial(self._confirm, setup, set(controls.engaged))
        self.job.start(work, then, title=title, failed=partial(self._fail, code))

    def _confirm(self, setup: Setup, agreed: set[str], command: SetController) -> None:
        """A device may have been engaged while the code was compiled."""
        start = partial(self._start, setup, command)
        if agreed.issuperset(self._controls.engaged):
            start()
        else:
            self._controls.ask_first(f"Run the controller {command.code.name}", start)

    def _start(self, setup: Setup, command: SetController) -> None:
        if setup.path != self.setup.path or not self.following:
            return
        self._note_values()
        declared = self.loaded.parameters if self.loaded else {}
        moved = {name: value for name, value in self.values.items() if value != declared.get(name)}
        kept = moved if setup.parameters is None or setup.parameters == declared else {}
        values = {name: kept.get(name, value) for name, value in command.parameters.items()}
        running = self.running
        reloads = running is not None and running.code.path == command.code.path
        before, self.problem = self.problem, None  # first, since it may fail at its very first sample
        if running and running.key_number == command.key_number:
            command.outdate(self._runs.arm.engine.blueprint)
        if not self._controls.send(replace(command, parameters=values, reload=reloads)):
            self.problem = before
            return
        self.setup, self.loaded, self.values, self.is_behind = setup, command, values, False
        if not reloads:
            self._controls.history.keep_parameters(())
        self.said.emit(f"{'Reloaded' if reloads else 'Running'} {command.code.name}")
        self._runs.refresh()

    def _fail(self, code: Code | None, reason: str) -> None:
        running = self.running
        what = "The version before" if self.runs_the_file else running.code.name if running else ""
        self.problem = Problem(sentence(reason) + (f" {what} is still running." if what else ""), code)
        self._controls.refuse(self.problem.text)

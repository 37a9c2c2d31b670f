"""The one way from the console into a simulation."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QObject, Signal

from met_gui.console.history import Change, History, Tuning
from met_gui.console.wording import spoken
from met_gui.errors import MetError
from met_gui.model.drive import Drive
from met_gui.model.geometry import ZERO
from met_gui.simulation.commands import Command, EmergencyStop, SetEffortLimit, SetGravity, SetServo
from met_gui.simulation.engine import Engine

_EARTH = 9.81  # [m/s²]


class Controls(QObject):
    """Without an engine nothing is ``available``, and the panels disable their controls."""

    refused = Signal(str)
    accepted = Signal()
    acted = Signal()  # after either, so that every control returns to what is in force
    retuned = Signal(str)  # a joint, by undo or redo

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._engine: Engine | None = None
        self.history = History()
        self._saved_drives: dict[str, Drive] = {}  # of the joints that have been tuned since the last save

    @property
    def available(self) -> bool:
        return self._engine is not None

    @property
    def can_move(self) -> bool:
        return self._engine is not None and not self._engine.readback.stopped

    @property
    def unsaved_joints(self) -> list[str]:
        engine = self._engine
        return [name for name, saved in self._saved_drives.items() if engine and engine.readback.drive(name) != saved]

    def attach(self, engine: Engine | None) -> None:
        """Pause the present engine and take another, or none."""
        if self._engine:
            self._engine.pause()
        self._engine, self.history, self._saved_drives = engine, History(), {}

    def mark_saved(self) -> None:
        self._saved_drives.clear()
        self.acted.emit()

    def refuse(self, reason: str) -> None:
        self.refused.emit(reason)
        self.acted.emit()

    def send(self, *commands: Command) -> bool:
        return self._attempt(lambda engine: engine.submit(*commands))

    def stop(self) -> None:
        if self.can_move:
            self.send(EmergencyStop())

    def set_running(self, running: bool) -> None:
        self._attempt(lambda engine: engine.start() if running else engine.pause())

    def step(self) -> None:
        self._attempt(lambda engine: engine.advance(1))

    def set_speed(self, speed: float) -> None:
        self._attempt(lambda engine: engine.set_speed(speed))

    def set_gravity(self, on: bool) -> None:
        """An arm that was built for weightlessness gets the Earth's, downward as the view shows it."""

        def switch(engine: Engine) -> None:
            model, (x, y, z) = engine.model, engine.model.up
            scale = -_EARTH / (x * x + y * y + z * z) ** 0.5
            gravity = model.gravity if any(model.gravity) else (scale * x, scale * y, scale * z)
            engine.submit(SetGravity(gravity if on else ZERO))

        self._attempt(switch)

    def tune(self, joint: str, settings: Mapping[str, float], title: str, gesture: object = None) -> None:
        def change(engine: Engine) -> None:
            servo = engine.readback.drive(joint).servo
            back = SetServo(joint, {name: getattr(servo, name) for name in settings})
            self._make(engine, Change(f"{title} of {spoken(joint)}", SetServo(joint, settings), back, gesture))

        self._attempt(change)

    def set_effort_limit(self, joint: str, limit: float) -> None:
        def change(engine: Engine) -> None:
            back = SetEffortLimit(joint, engine.readback.drive(joint).effort_limit)
            self._make(engine, Change(f"limit of {spoken(joint)}", SetEffortLimit(joint, limit), back))

        self._attempt(change)

    def undo(self) -> None:
        self._retrace(self.history.done, self.history.undone, lambda change: change.back)

    def redo(self) -> None:
        self._retrace(self.history.undone, self.history.done, lambda change: change.forward)

    def _retrace(self, source: list[Change], sink: list[Change], command_of: Callable[[Change], Tuning]) -> None:
        def move(engine: Engine) -> None:
            self._apply(engine, command_of(source[-1]))
            sink.append(source.pop())
            self.retuned.emit(sink[-1].forward.joint)

        if source:
            self._attempt(move)

    def _make(self, engine: Engine, change: Change) -> None:
        self._apply(engine, change.forward)
        self.history.add(change)

    def _apply(self, engine: Engine, command: Tuning) -> None:
        self._saved_drives.setdefault(command.joint, engine.readback.drive(command.joint))
        engine.submit(command)

    def _attempt(self, act: Callable[[Engine], object]) -> bool:
        if not self._engine:
            return False
        try:
            act(self._engine)
        except MetError as error:
            self.refuse(str(error))
            return False
        self.accepted.emit()
        self.acted.emit()
        return True

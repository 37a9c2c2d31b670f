"""The public Simulation class, and opening its recordings."""

import contextlib
import warnings
import weakref
from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import ArrayLike

from met_gui.api.arguments import flag, named, plain, triple
from met_gui.api.arm import Arm
from met_gui.api.collisions import ForesightMixin
from met_gui.api.controller import ControllerMixin
from met_gui.api.drives import DrivesMixin
from met_gui.api.routing import RoutingMixin
from met_gui.api.steering import CartesianMixin, HarmonicMixin
from met_gui.api.structure import StructureMixin
from met_gui.api.teleoperation import TeleoperationMixin
from met_gui.api.tuning import TuningMixin
from met_gui.engine import commands
from met_gui.engine.snapshot import Snapshot
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.features.structure.commands import with_switches
from met_gui.features.warm_up import compile_on_first_start
from met_gui.files.places import PathLike, checked_path
from met_gui.model.drive import FEEDFORWARDS
from met_gui.model.geometry import ZERO
from met_gui.recording import reader
from met_gui.recording.run import Run, last_minute, next_run
from met_gui.servo.laws.catalog import gains_of
from met_gui.session import Session
from met_gui.terminal import escape_controls


class Simulation(
    ControllerMixin,
    RoutingMixin,
    TuningMixin,
    DrivesMixin,
    StructureMixin,
    CartesianMixin,
    HarmonicMixin,
    TeleoperationMixin,
    ForesightMixin,
):
    """An arm with its servos on, holding ``q`` (by default its home pose).

    ``gravity`` is a vector in the world frame, and ``base`` is "fixed", "rail" or "floating". They, ``flexible``
    and ``solid`` are by default as the model says. Every command is checked first, and is in force when its method
    returns. Commands work while the real-time thread runs, from any thread.
    """

    def __init__(
        self,
        arm: Arm,
        q: ArrayLike | None = None,
        gravity: ArrayLike | None = None,
        step: float = 0.001,
        *,
        base: str | None = None,
        flexible: bool | None = None,
        solid: bool | None = None,
    ) -> None:
        if not isinstance(arm, Arm):
            raise MetError(f"a Simulation needs an arm from met_gui.load, not {arm!r}")
        flexible = None if flexible is None else flag("flexible", flexible)
        solid = None if solid is None else flag("solid", solid)
        compile_on_first_start()
        self._engine = new_engine(with_switches(arm._model, named("base", base), flexible, solid), q, gravity, step)
        self._next_event = 0
        self._started: Snapshot | None = None
        self._session = Session(self._engine)
        weakref.finalize(self, self._session.close)

    @property
    def owners(self) -> dict[str, str]:
        """What steers each driven joint now, in words."""
        return self._engine.readback.owners

    @property
    def time(self) -> float:
        return self._engine.time

    def move(self, targets: Mapping[str, float]) -> None:
        """Move joints together, on a profile within their rate and acceleration limits."""
        self._engine.submit(commands.Move(plain(targets)))

    def set_target(self, joint: str, position: float) -> None:
        """Step the set point, with no profile."""
        self._engine.submit(commands.SetTarget(joint, position))

    def set_gains(self, joint: str, **settings: float | str) -> None:
        """Set the ``law`` and its gains; also feed-forwards, filters, timing and sensors, such as ``delay``."""
        self._engine.submit(commands.SetServo(joint, plain(settings)))

    def gains(self, joint: str) -> dict[str, Any]:
        """Return the law in force with its gains, its shares of feed-forward and its rate's source."""
        servo = self._engine.readback.drive(joint).servo
        shares = {name: getattr(servo, name) for name in FEEDFORWARDS}
        return {"law": servo.law, **gains_of(servo), **shares, "rate_source": servo.rate_sensor}

    def set_mode(self, joint: str, mode: str) -> None:
        """Choose "position", "velocity", "torque", "limp" or "brake"."""
        self._engine.submit(commands.SetMode(joint, mode))

    def set_velocity(self, joint: str, rate: float) -> None:
        """Put a joint in velocity mode, and ramp it to a rate. It stops at the end of its range."""
        self._engine.submit(commands.SetVelocity(joint, rate))

    def set_torque(self, joint: str, effort: float) -> None:
        """Put a joint in torque mode. The effort is its whole demand, so it must carry the weight too."""
        self._engine.submit(commands.SetTorque(joint, effort))

    def set_effort_limit(self, joint: str, limit: float) -> None:
        self._engine.submit(commands.SetEffortLimit(joint, limit))

    def set_fault(self, joint: str, fault: str, severity: float = 1.0) -> None:
        """Inject a fault, such as "dead_motor", "jam" or "motor_runaway". A severity of 0 clears it."""
        self._engine.submit(commands.SetFault(joint, fault, severity))

    def push(
        self, frame: str | None = None, force: ArrayLike = ZERO, moment: ArrayLike = ZERO, duration: float | None = None
    ) -> None:
        """Load a frame, by default the tool, at its origin and in world axes, until ``duration`` or its next push."""
        frame = self._engine.model.tool if frame is None else frame
        self._engine.submit(commands.Push(frame, triple("force", force), triple("moment", moment), duration))

    def play_trajectory(self, trajectory: PathLike) -> None:
        """Go to the first row of a CSV file of joint positions against time, then follow the rest."""
        from met_gui.logs.trajectory import read_trajectory

        self._engine.submit(read_trajectory(checked_path(trajectory), self._engine.model))

    def emergency_stop(self) -> None:
        """Motors off and brakes on. Moves and mode changes are refused until ``clear_stop``."""
        self._engine.submit(commands.EmergencyStop())

    def clear_stop(self) -> None:
        self._engine.submit(commands.ClearStop())

    def reset(self) -> None:
        """Put the arm back at rest where it started. The gains and the clock are kept."""
        self._engine.submit(commands.Reset())

    def tuned_arm(self) -> Arm:
        """Return the arm with the gains now in force, to save or to simulate again."""
        return Arm(self._engine.readback.tuned_model())

    def run(self, seconds: float) -> Run:
        """Return the next ``seconds``: flat out, or as they pass if the real-time thread runs or a joint is routed.

        If the state stops being finite the run ends early, with a "fault" event and a warning that name the joint.
        """
        if self._session.all_routes and not self._engine.running:
            self._engine.start()
        run, self._next_event = next_run(self._engine, seconds, self._next_event)
        return self._warn_of_faults(run)

    def start(self) -> None:
        """Start the real-time thread."""
        if not self._engine.running:
            self._started = self._engine.snapshot()
            self._engine.start()

    def stop(self) -> Run:
        """Stop the real-time thread, which disengages every device, and return up to the last minute."""
        self._engine.pause()
        self._await_outputs_off()
        run = last_minute(self._engine, self._started)
        self._next_event = self._engine.events_since(self._next_event)[1]
        return self._warn_of_faults(run)

    def record(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Stream everything from now on to an MCAP file, until ``stop_recording`` or ``close``."""
        self._session.record(checked_path(path, ".mcap"), overwrite=flag("overwrite", overwrite))

    def stop_recording(self) -> None:
        """Finish the file. Raises if the recording had ended early, for instance on a full disk."""
        if error := self._session.stop_recording():
            raise error

    def close(self) -> None:
        """Stop the real-time thread, release the devices with their outputs off, and finish any recording."""
        for warning in self._session.release_devices():
            warnings.warn(escape_controls(warning), RuntimeWarning, stacklevel=2)
        self.stop_recording()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _await_outputs_off(self) -> None:
        for route in self._session.all_routes:
            with contextlib.suppress(MetError):  # the run has it as a fault
                self._session.routes.switch_off(route, wait=True)

    def _warn_of_faults(self, run: Run) -> Run:
        for event in run.events:
            if event.kind == "fault" and event.command is None:
                warnings.warn(escape_controls(event.text), RuntimeWarning, stacklevel=3)
        return run


def read_recording(path: PathLike) -> Run:
    """Open an MCAP recording that MET made, also one that was cut short."""
    return reader.read_recording(checked_path(path))

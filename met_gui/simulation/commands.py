"""Everything that can change a run, as immutable values in SI units.

Widgets, scripts and scenarios all make these. ``encode`` checks one and turns it into operations for the loop.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from met_gui.devices.axis import ROLES
from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.mechanism import Mechanism, checked_vector
from met_gui.errors import MetError, unknown_name
from met_gui.model.checks.validation import check_drive
from met_gui.model.drive import Drive
from met_gui.model.geometry import ZERO, Array, Vector
from met_gui.model.limits import LARGEST_VALUE
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.motion.records import SIGNALS
from met_gui.servo.records import MODES, SERVO_SETTINGS, setting_column
from met_gui.simulation import operations as op
from met_gui.simulation.checks import checked_number, checked_position, show_position
from met_gui.simulation.operations import Operation
from met_gui.simulation.stages import Parts
from met_gui.simulation.state import longest_delay

FAULTS = {"dead_motor": "dead_motor", "stuck_encoder": "stuck_encoder", "slipping_brake": "brake_wear", "jam": "jammed"}
_FOR_EVER = 2.0**60  # ticks


@dataclass
class Context:
    """What commands are checked against. Encoding one updates it for the next."""

    mechanism: Mechanism
    step: float
    table: Array
    drive_in_force: Callable[[str], Drive]
    mode_in_force: Callable[[str], str]
    assembly: Assembly
    parts: Parts  # the state now, which is not that at which a scheduled command will come
    remembered: dict[Any, Any] = field(default_factory=dict)  # for a stage's commands to tell the next ones
    changed_drives: dict[str, Drive] = field(default_factory=dict)
    changed_modes: dict[str, str] = field(default_factory=dict)

    @property
    def model(self) -> Manipulator:
        return self.mechanism.manipulator

    def drive(self, joint: str) -> Drive:
        return self.changed_drives.get(joint) or self.drive_in_force(joint)

    def commanded_joint(self, name: str) -> Joint:
        joint = self.model.joint(name)
        if joint.passive:
            raise MetError(f"{name} is passive: it has no motor to command")
        if joint.mimic:
            raise MetError(f"{name} mimics {joint.mimic.leader}; command {joint.mimic.leader} instead")
        return joint

    def require_servo_on(self, joint: str) -> None:
        if (mode := self.changed_modes.get(joint) or self.mode_in_force(joint)) != "position":
            raise MetError(f"{joint} is in {mode} mode; put it in position mode first")

    def turn_servos_on(self) -> None:
        self.changed_modes = {joint.name: "limp" if joint.passive else "position" for joint in self.model.moving_joints}

    def set_setting(self, joint: str, setting: str, value: float) -> Operation:
        return Operation(op.SET_SETTING, self.model.joint_index(joint), (setting_column(setting), value))


class Command(ABC):
    refused_while_stopped: ClassVar[bool] = False
    event_kind: ClassVar[str] = "command"
    shown_by_channels: ClassVar[bool] = False  # a replay need not apply it to know what is in force

    @abstractmethod
    def encode(self, context: Context) -> list[Operation]:
        """Return at least one operation, or refuse."""

    @abstractmethod
    def describe(self, model: Manipulator) -> str:
        """Say what a checked command does."""

    def joints_sent_somewhere(self) -> list[str]:
        return []

    def settled(self, context: Context) -> "Command":
        """Return the command with any name that was left open chosen, given the commands before it."""
        return self

    def lasting_key(self) -> object:
        """Name the setting that this makes, if that outlasts a reset."""
        return None

    def drag_key(self) -> object:
        """Return something equal for all that one drag or one held key sends, so that a log can keep just the last."""
        return None


@dataclass(frozen=True)
class Move(Command):
    """Move joints together, on a profile within their rate and acceleration limits."""

    targets: Mapping[str, float]
    refused_while_stopped = shown_by_channels = True

    def encode(self, context: Context) -> list[Operation]:
        if not isinstance(self.targets, Mapping):
            raise MetError(f"a move maps joints to positions, such as {{'elbow': 0.5}}, not {self.targets!r}")
        operations, whole = [], len(self.targets) == context.mechanism.size
        for name, target in self.targets.items():
            joint = context.model.joint(name)
            # A whole pose names the followers and the passive joints too.
            if (joint.mimic and joint.mimic.leader in self.targets) or (joint.passive and whole):
                checked_number(f"the position of {name}", target)
                continue
            position = checked_position(context.commanded_joint(name), target)
            operations.append(Operation(op.MOVE, context.model.joint_index(name), (position,)))
        return [*operations, Operation(op.COORDINATE)]

    def describe(self, model: Manipulator) -> str:
        joints = [model.joint(name) for name in self.targets]
        moves = [f"{j.name} to {show_position(j, self.targets[j.name])}" for j in joints if not (j.mimic or j.passive)]
        return "Move " + (", ".join(moves) or "nothing")

    def joints_sent_somewhere(self) -> list[str]:
        return list(self.targets)

    def drag_key(self) -> object:
        return (Move, *self.targets) if len(self.targets) == 1 else None


@dataclass(frozen=True)
class SetTarget(Command):
    """A raw step of the set point."""

    joint: str
    position: float
    refused_while_stopped = shown_by_channels = True

    def encode(self, context: Context) -> list[Operation]:
        position = checked_position(context.commanded_joint(self.joint), self.position)
        return [Operation(op.STEP, context.model.joint_index(self.joint), (position,))]

    def describe(self, model: Manipulator) -> str:
        return f"Step {self.joint} to {show_position(model.joint(self.joint), self.position)}"

    def joints_sent_somewhere(self) -> list[str]:
        return [self.joint]


@dataclass(frozen=True)
class SetSignal(Command):
    """Add a square or sine wave of ± ``amplitude`` to the set point, or turn it "off"."""

    joint: str
    shape: str
    amplitude: float = 0.0
    frequency: float = 1.0  # [Hz]
    refused_while_stopped = True

    def encode(self, context: Context) -> list[Operation]:
        joint = context.commanded_joint(self.joint)
        if self.shape not in SIGNALS:
            raise unknown_name("test signal", self.shape, SIGNALS)
        travel = min(joint.limits[1] - joint.limits[0], 100.0)
        amplitude = checked_number(
            f"the signal's amplitude on {self.joint}", self.amplitude, -travel, travel, joint.unit
        )
        frequency = checked_number("the signal's frequency", self.frequency, 1e-4, max(0.25 / context.step, 1.0), "Hz")
        if self.shape != "off":
            context.require_servo_on(self.joint)
        values = (SIGNALS.index(self.shape), amplitude, frequency)
        return [Operation(op.SIGNAL, context.model.joint_index(self.joint), values)]

    def describe(self, model: Manipulator) -> str:
        if self.shape == "off":
            return f"End the test signal on {self.joint}"
        amplitude = show_position(model.joint(self.joint), abs(self.amplitude))
        return f"{self.shape.capitalize()} wave of ±{amplitude} at {self.frequency:g} Hz on {self.joint}"


@dataclass(frozen=True)
class Sweep(Command):
    """Add a logarithmic chirp to a servo's "effort" or its "command", to measure it. An amplitude of 0 ends one."""

    joint: str
    amplitude: float
    low_hz: float
    high_hz: float
    duration: float  # [s]
    into: str = "effort"
    refused_while_stopped = True

    def encode(self, context: Context) -> list[Operation]:
        joint = context.commanded_joint(self.joint) if self.into == "command" else context.model.joint(self.joint)
        if self.into not in ("effort", "command"):
            raise unknown_name("place for a sweep", self.into, ("effort", "command"))
        largest = LARGEST_VALUE if self.into == "effort" else min(joint.limits[1] - joint.limits[0], 100.0)
        amplitude = checked_number("the sweep's amplitude", self.amplitude, 0.0, largest)
        low = checked_number("the sweep's lowest frequency", self.low_hz, 1e-4, 0.49 / context.step, "Hz")
        high = checked_number("the sweep's highest frequency", self.high_hz, 1.01 * low, 0.5 / context.step, "Hz")
        ticks = round(checked_number("the sweep's duration", self.duration, context.step, 1e5, "s") / context.step)
        if amplitude:
            context.require_servo_on(self.joint)
        values = (self.into == "command", amplitude, low, high, ticks if amplitude else 0)
        return [Operation(op.SWEEP, context.model.joint_index(self.joint), values)]

    def describe(self, model: Manipulator) -> str:
        if not self.amplitude:
            return f"End the sweep of {self.joint}"
        return (
            f"Sweep the {self.into} of {self.joint} from {self.low_hz:g} to {self.high_hz:g} Hz in {self.duration:g} s"
        )


@dataclass(frozen=True)
class PlayTrajectory(Command):
    """Go to the first point, then pass through the rest on a curve that never overshoots them."""

    times: tuple[float, ...]
    positions: Mapping[str, tuple[float, ...]]
    refused_while_stopped = shown_by_channels = True

    def encode(self, context: Context) -> list[Operation]:
        from scipy.interpolate import PchipInterpolator

        times = checked_vector("the trajectory's times", self.times, len(self.times))
        if len(times) < 2 or not self.positions:
            raise MetError("a trajectory needs at least one joint and two times")
        if not (np.diff(times) >= 1e-9).all():
            index = int(np.argmin(np.diff(times) >= 1e-9))
            raise MetError(
                f"the trajectory's time {times[index + 1]:g} s does not follow {times[index]:g} s; sort them"
            )
        times_at = end = len(context.table)
        columns, approach, play = [times - times[0]], [], []
        for name, column in self.positions.items():
            joint, index = context.commanded_joint(name), context.model.joint_index(name)
            context.require_servo_on(name)
            values = checked_vector(f"the trajectory of {name}", column, len(times))
            values = values.clip(checked_position(joint, values.min()), checked_position(joint, values.max()))
            columns += [values, PchipInterpolator(times, values).derivative()(times)]
            approach.append(Operation(op.MOVE, index, (values[0],)))
            play.append(Operation(op.PLAY, index, (len(times), times_at, end + len(times))))
            end += 2 * len(times)
        context.table = np.concatenate([context.table, *columns])
        return [*approach, Operation(op.COORDINATE), *play]

    def describe(self, model: Manipulator) -> str:
        return f"Play a trajectory of {self.times[-1] - self.times[0]:g} s on {', '.join(self.positions)}"

    def joints_sent_somewhere(self) -> list[str]:
        return list(self.positions)

    def excess_rates(self, model: Manipulator) -> dict[str, tuple[float, float]]:
        """Return the rate that is needed and the limit, for each joint that the trajectory is too fast for."""
        found = {}
        for name, positions in self.positions.items():
            needed = float(np.abs(np.diff(positions) / np.diff(self.times)).max())
            if (limit := model.joint(name).drive.rate_limit) and needed > 1.01 * limit:  # an export may be at it
                found[name] = needed, limit
        return found


@dataclass(frozen=True)
class SetServo(Command):
    """Change gains, filters or timing: any of the numeric fields of ``Servo``."""

    joint: str
    settings: Mapping[str, float]

    def encode(self, context: Context) -> list[Operation]:
        context.model.joint(self.joint)
        if not self.settings:
            raise MetError(f"give at least one setting for {self.joint}, such as kp")
        checked: dict[str, Any] = {}
        for name, value in self.settings.items():
            if name not in SERVO_SETTINGS:
                raise unknown_name("servo setting", name, SERVO_SETTINGS)
            highest = longest_delay(context.model) if name == "delay" else LARGEST_VALUE
            checked[name] = checked_number(f"{name} of {self.joint}", value, 0.0, highest)
        drive = context.drive(self.joint)
        drive = replace(drive, servo=replace(drive.servo, **checked))
        check_drive(self.joint, drive)
        context.changed_drives[self.joint] = drive
        return [context.set_setting(self.joint, name, value) for name, value in checked.items()]

    def describe(self, model: Manipulator) -> str:
        return f"Set {self.joint}: " + ", ".join(f"{name} = {value:.6g}" for name, value in self.settings.items())

    def drag_key(self) -> object:
        return SetServo, self.joint, *self.settings


@dataclass(frozen=True)
class SetEffortLimit(Command):
    joint: str
    limit: float

    def encode(self, context: Context) -> list[Operation]:
        unit = context.model.joint(self.joint).effort_unit
        limit = checked_number(f"the effort limit of {self.joint}", self.limit, 1e-12, LARGEST_VALUE, unit)
        return [context.set_setting(self.joint, "effort_limit", limit)]

    def describe(self, model: Manipulator) -> str:
        return f"Limit {self.joint} to {self.limit:.6g} {model.joint(self.joint).effort_unit}"


@dataclass(frozen=True)
class SetMode(Command):
    joint: str
    mode: str  # "position", "limp" or "brake"
    refused_while_stopped = True

    def encode(self, context: Context) -> list[Operation]:
        index = context.model.joint_index(self.joint)
        if not isinstance(self.mode, str) or self.mode not in MODES:
            raise unknown_name("mode", self.mode, MODES)
        if self.mode != "limp" and context.model.joint(self.joint).passive:
            raise MetError(f"{self.joint} is passive: it has no servo or brake, and is always limp")
        context.changed_modes[self.joint] = self.mode
        return [Operation(op.SET_MODE, index, (MODES.index(self.mode),))]

    def describe(self, model: Manipulator) -> str:
        return f"Put {self.joint} in {self.mode} mode"


@dataclass(frozen=True)
class SetFault(Command):
    """Give a joint one of ``FAULTS``, or clear it with a severity of 0.

    A slipping brake loses that share of its effort. The other faults are whole at any severity.
    """

    joint: str
    fault: str
    severity: float = 1.0
    event_kind = "fault"

    def encode(self, context: Context) -> list[Operation]:
        if not isinstance(self.fault, str) or self.fault not in FAULTS:
            raise unknown_name("fault", self.fault, FAULTS)
        severity = checked_number("a fault's severity", self.severity, 0.0, 1.0)
        return [context.set_setting(self.joint, FAULTS[self.fault], severity)]

    def describe(self, model: Manipulator) -> str:
        return f"{'Inject' if self.severity else 'Clear'} a fault in {self.joint}: {self.fault.replace('_', ' ')}"


@dataclass(frozen=True)
class Push(Command):
    """Load a link or frame at its origin, in world axes. It replaces the last push on that frame."""

    frame: str
    force: Vector = ZERO
    moment: Vector = ZERO
    duration: float | None = None  # [s]; None lasts until it is replaced
    shown_by_channels = True

    def encode(self, context: Context) -> list[Operation]:
        index = context.assembly.frame_index(self.frame)
        wrench = [
            *checked_vector("the push's force", self.force, 3),
            *checked_vector("the push's moment", self.moment, 3),
        ]
        checked_number("the size of a push", max(map(abs, wrench)), 0.0, LARGEST_VALUE)
        ticks = _FOR_EVER
        if self.duration is not None:
            ticks = round(checked_number("a push's duration", self.duration, context.step, 1e9, "s") / context.step)
        return [Operation(op.PUSH, index, (*wrench, ticks))]

    def describe(self, model: Manipulator) -> str:
        force, moment = math.hypot(*self.force), math.hypot(*self.moment)
        sizes = [f"{size:.6g} {unit}" for size, unit in ((force, "N"), (moment, "N·m")) if size]
        if not sizes:
            return f"Stop pushing {self.frame}"
        return f"Push {self.frame} with {' and '.join(sizes)}" + (f" for {self.duration:g} s" if self.duration else "")


@dataclass(frozen=True)
class SetRates(Command):
    """Set joints going at once, as a start for free motion."""

    rates: Mapping[str, float]
    shown_by_channels = True

    def encode(self, context: Context) -> list[Operation]:
        if not isinstance(self.rates, Mapping) or not self.rates:
            raise MetError(f"rates map joints to numbers, such as {{'elbow': 0.5}}, not {self.rates!r}")
        return [
            Operation(
                op.SET_RATE, context.model.joint_index(name), (checked_number(f"the rate of {name}", rate, -1e4, 1e4),)
            )
            for name, rate in self.rates.items()
        ]

    def describe(self, model: Manipulator) -> str:
        return "Set going: " + ", ".join(f"{j} at {rate:.6g} {model.joint(j).unit}/s" for j, rate in self.rates.items())


def checked_gravity(gravity: Any) -> Array:
    vector = checked_vector("gravity", gravity, 3)
    checked_number("the strength of gravity", math.hypot(*vector), 0.0, 1e4, "m/s²")
    return vector


@dataclass(frozen=True)
class SetGravity(Command):
    gravity: Vector

    def encode(self, context: Context) -> list[Operation]:
        return [Operation(op.SET_GRAVITY, 0, tuple(checked_gravity(self.gravity)))]

    def describe(self, model: Manipulator) -> str:
        return f"Set gravity to {math.hypot(*self.gravity):g} m/s²" if any(self.gravity) else "Switch gravity off"


@dataclass(frozen=True)
class EmergencyStop(Command):
    """Motors off and brakes on, until the stop is cleared."""

    def encode(self, context: Context) -> list[Operation]:
        return [Operation(op.STOP)]

    def describe(self, model: Manipulator) -> str:
        return "Emergency stop"


@dataclass(frozen=True)
class ClearStop(Command):
    """Every servo takes hold of its joint where it is."""

    def encode(self, context: Context) -> list[Operation]:
        context.turn_servos_on()
        return [Operation(op.CLEAR_STOP)]

    def describe(self, model: Manipulator) -> str:
        return "Clear the stop"


@dataclass(frozen=True)
class Reset(Command):
    """Put the arm at rest in its start pose, with no signal, push or fault. Gains, a stop and the clock are kept."""

    def encode(self, context: Context) -> list[Operation]:
        context.turn_servos_on()
        context.remembered.pop(Reset, None)  # the key of whatever a reset undoes
        return [Operation(op.RESET)]

    def describe(self, model: Manipulator) -> str:
        return "Reset to the start pose"


@dataclass(frozen=True)
class Engage(Command):
    """The simulation's half of engaging, which ``Routes`` gives. Alone, as in a repeat, it energises nothing."""

    joint: str
    role: str
    token: float
    device: str  # in words
    emulated: bool
    refused_while_stopped = True

    def encode(self, context: Context) -> list[Operation]:
        if self.role not in ROLES:
            raise unknown_name("role", self.role, ROLES)
        return [Operation(op.ENGAGE, context.model.joint_index(self.joint), (ROLES.index(self.role) + 1, self.token))]

    def describe(self, model: Manipulator) -> str:
        return f"Engage {'the emulated ' if self.emulated else ''}{self.device} as the {self.role} of {self.joint}"


@dataclass(frozen=True)
class Disengage(Command):
    """Give the joint back to the software servo. The device's process sees that, and turns its output off."""

    joint: str

    def encode(self, context: Context) -> list[Operation]:
        return [Operation(op.DISENGAGE, context.model.joint_index(self.joint))]

    def describe(self, model: Manipulator) -> str:
        return f"Disengage {self.joint}"

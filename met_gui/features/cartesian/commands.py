"""The commands of Cartesian control. Targets are the tool's, in the world."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from met_gui.engine.commands import Command, Context
from met_gui.engine.commands.base import Spelling, show_position
from met_gui.engine.feature import Blueprint
from met_gui.engine.operations import Operation
from met_gui.errors import MetError, unknown_name
from met_gui.features.cartesian import state as r
from met_gui.features.cartesian.readback import Speeds, hand_speeds
from met_gui.files.parameters import (
    Parameter,
    checked_vector,
    parameters_of,
    read_values,
    table_of,
    written_values,
)
from met_gui.files.toml_file import Table
from met_gui.model.geometry import ZERO, Array, Placement, Vector
from met_gui.model.limits import LARGEST_LENGTH, LARGEST_VALUE
from met_gui.model.manipulator import Manipulator
from met_gui.model.structure import PAYLOAD_FRAMES
from met_gui.motion.ik.goals import GOALS
from met_gui.motion.ik.solver import checked_choice, checked_target, locked_joints
from met_gui.motion.ik.task import METHODS

DEAD_MAN_TIME = 0.25  # [s] for which a rate holds unless it is given again
_FASTEST = 1e3  # [m/s or rad/s]
_SLOWEST = 1e-6
_LONGEST = 86_400.0  # [s]
_DURATION = Parameter("the duration", "s", 0.0, _LONGEST, "duration_s")

_Placed = TypeVar("_Placed", bound="Place")


def _ticks(duration: float, context: Context) -> float:
    return float(max(round(duration / context.step), 1))


def _shown(values: Vector, scale: float = 1.0) -> str:
    return "(" + ", ".join(f"{round(scale * value, 6) + 0.0:.4g}" for value in values) + ")"


@dataclass(frozen=True)
class Place:
    """A pose as in a ``Placement``, or with no ``rpy`` a point."""

    position: Annotated[Vector, Parameter("the position", "m", key="xyz")]
    rpy: Annotated[Vector | None, Parameter("rpy", "rad", key="rpy_{}")] = None

    @classmethod
    def at(cls: type[_Placed], target: ArrayLike, **others: Any) -> _Placed:
        """Make one from a 4×4 pose or a point."""
        position, rotation = checked_target(target)
        x, y, z = position.tolist()
        return cls(
            (x, y, z), None if rotation is None else Placement.from_matrix(np.array(target, float)).rpy, **others
        )

    @property
    def target(self) -> Array:
        return np.array(self.position) if self.rpy is None else Placement(self.position, self.rpy).matrix()

    def numbers(self) -> tuple[float, ...]:
        rpy = checked_vector("rpy", ZERO if self.rpy is None else self.rpy, 3)
        position = checked_target(checked_vector("the position", self.position, 3))[0]
        return (*position.tolist(), *np.fmod(rpy, math.tau).tolist(), float(self.rpy is not None))

    def __str__(self) -> str:
        return f"{_shown(self.position)} m" + (f", {_shown(self.rpy, 180 / math.pi)}°" if self.rpy else "")


@dataclass(frozen=True)
class Waypoint(Place):
    """The speeds on the way to it are by default the coarse ones."""

    speed: Annotated[float | None, Parameter("the speed", "m/s", _SLOWEST, _FASTEST, "speed_m_s")] = None
    turn_rate: Annotated[float | None, Parameter("the turn rate", "rad/s", _SLOWEST, _FASTEST, "turn_rate_{}_s")] = None
    pause: Annotated[float, Parameter("the pause", "s", 0.0, _LONGEST, "pause_s")] = 0.0  # once there

    def pace(self, usual: Speeds) -> tuple[float, float, float]:
        """Return the speed, the turn rate and the pause, or refuse."""
        for parameter in parameters_of(Waypoint):
            parameter.check(getattr(self, parameter.name))
        return self.speed or usual.linear, self.turn_rate or usual.angular, self.pause


class _Steering(Command):
    refused_while_stopped = shown_by_channels = True


@dataclass(frozen=True)
class Fly(_Steering):
    """Resolved rate, in the axes of the "base", "world", "tool" or "payload". A payload turns about its centre."""

    linear: Annotated[Vector, Parameter("the linear velocity", "m/s", -_FASTEST, _FASTEST, "linear_m_s")] = ZERO
    angular: Annotated[Vector, Parameter("the angular velocity", "rad/s", -_FASTEST, _FASTEST, "angular_{}_s")] = ZERO
    frame: str = "base"
    duration: Annotated[float, _DURATION] = DEAD_MAN_TIME
    key = "fly"

    def operations(self, context: Context) -> list[Operation]:
        frame = checked_choice("frame to fly in", self.frame, r.FRAMES)
        return [Operation(r.FLY, frame, (*self.linear, *self.angular, _ticks(self.duration, context)))]

    def describe(self, model: Manipulator) -> str:
        twist = f"{_shown(self.linear)} m/s and {_shown(self.angular, 180 / math.pi)}°/s"
        return f"Fly the tool at {twist} in the {self.frame} frame"

    def drag_key(self) -> object:
        return Fly, self.frame


@dataclass(frozen=True)
class Jog(_Steering):
    joint: str
    rate: Annotated[float, Parameter("the rate", "{}/s", -_FASTEST, _FASTEST, "rate_{}_s")]
    duration: Annotated[float, _DURATION] = DEAD_MAN_TIME
    key = "jog"

    def operations(self, context: Context) -> list[Operation]:
        context.commanded_joint(self.joint)
        values = self.rate, *[0.0] * 5, _ticks(self.duration, context)
        return [Operation(r.JOG, context.model.joint_index(self.joint), values)]

    def describe(self, model: Manipulator) -> str:
        return f"Jog {self.joint} at {show_position(model.joint(self.joint), self.rate)}/s"

    def drag_key(self) -> object:
        return Jog, self.joint


@dataclass(frozen=True)
class Swing(_Steering):
    """Move the joints with the tool still. ``rate`` is the length of their rates' vector.

    A positive one starts by turning ``joint`` forwards, or with none goes on the way that the last swing went.
    """

    rate: Annotated[float, Parameter("the rate", "rad/s", -_FASTEST, _FASTEST, "rate_{}_s")]
    joint: str | None = None
    duration: Annotated[float, _DURATION] = DEAD_MAN_TIME
    key = "swing"

    def operations(self, context: Context) -> list[Operation]:
        lead = 0 if self.joint is None else 1 + context.model.joint_index(context.commanded_joint(self.joint).name)
        return [Operation(r.SWING, lead, (self.rate, *[0.0] * 5, _ticks(self.duration, context)))]

    def describe(self, model: Manipulator) -> str:
        return f"Swing the elbow at {math.degrees(self.rate):.4g}°/s"

    def drag_key(self) -> object:
        return Swing


@dataclass(frozen=True)
class Follow(Place, _Steering):
    """Take the tool to a target, or as near as it goes, and hold it there. A new one may come at any tick."""

    key = "follow"

    def operations(self, context: Context) -> list[Operation]:
        return [Operation(r.FOLLOW, 0, self.numbers())]

    def describe(self, model: Manipulator) -> str:
        return f"Lead the tool to {self}"

    def drag_key(self) -> object:
        return Follow


@dataclass(frozen=True)
class Travel(_Steering):
    """Take the tool along straight lines, coming to rest at each waypoint."""

    waypoints: tuple[Waypoint, ...]
    key = "travel"

    def operations(self, context: Context) -> list[Operation]:
        if not 0 < len(self.waypoints) <= r.MOST_WAYPOINTS:
            raise MetError(f"a sequence takes 1 to {r.MOST_WAYPOINTS} waypoints, not {len(self.waypoints)}")
        operations, coarse = [], hand_speeds(context.mechanism)
        for index, each in enumerate(self.waypoints):
            pace = each.pace(coarse)
            operations += [Operation(r.WAYPOINT, index, each.numbers()), Operation(r.WAYPOINT_PACE, index, pace)]
        return [*operations, Operation(r.GO, len(self.waypoints))]

    def describe(self, model: Manipulator) -> str:
        through = f" through {len(self.waypoints)} waypoints" if len(self.waypoints) > 1 else ""
        return f"Move the tool straight{through} to {self.waypoints[-1]}"

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(tables: list[Table]) -> Command:
            return cls(tuple(Waypoint(**read_values(table, parameters_of(Waypoint))) for table in tables))

        schema: Any = table_of("Waypoint", parameters_of(Waypoint))
        return {
            "line": Spelling(schema, lambda table, *_: read([table])),
            "waypoints": Spelling(list[schema], lambda tables, *_: read(tables)),
        }

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        tables = [written_values(vars(each), parameters_of(Waypoint)) for each in self.waypoints]
        return {"line": tables[0]} if len(tables) == 1 else {"waypoints": [dict(table) for table in tables]}


@dataclass(frozen=True)
class Track(_Steering):
    """Move the tool with a free payload's fixture, until that is grappled. Hand flying then moves it on the payload.

    With a ``place`` in the fixture's frame, the tool also goes there and lines up with the fixture, at vernier speed.
    """

    name: Annotated[str, Parameter(key="payload")] = PAYLOAD_FRAMES[0]
    place: Annotated[Vector | None, Parameter("the place", "m", -LARGEST_LENGTH, LARGEST_LENGTH, "xyz")] = None
    speed: Annotated[float | None, Parameter("the speed", "m/s", _SLOWEST, _FASTEST, "speed_m_s")] = None
    key = "track"

    def operations(self, context: Context) -> list[Operation]:
        if self.name not in PAYLOAD_FRAMES:
            raise unknown_name("payload", self.name, PAYLOAD_FRAMES)
        usual = hand_speeds(context.mechanism, vernier=True)
        speeds = (0.0, 0.0) if self.place is None else (self.speed or usual.linear, 2.0 * usual.angular)
        return [Operation(r.TRACK, PAYLOAD_FRAMES.index(self.name), (*(self.place or ZERO), *speeds))]

    def describe(self, model: Manipulator) -> str:
        return f"Track the fixture of {self.name}" + (f", and go to {_shown(self.place)} m on it" if self.place else "")


@dataclass(frozen=True)
class Accommodate(Command):
    """Force-moment accommodation: while it is flown, the tool yields to contact as if through these dampers.

    A zero leaves it stiff that way. While either is above zero, the tool goes on yielding between rate commands.
    STOP and a reset end it.
    """

    damping: Annotated[float, Parameter("the damping", "N·s/m", 0.0, LARGEST_VALUE)] = 0.0
    angular_damping: Annotated[float, Parameter("the angular damping", "N·m·s/rad", 0.0, LARGEST_VALUE)] = 0.0
    refused_while_stopped = True
    key = "accommodate"

    def operations(self, context: Context) -> list[Operation]:
        dampings = self.damping, self.angular_damping
        return [Operation(r.ACCOMMODATE, 0, tuple(1.0 / max(each, _SLOWEST) if each else 0.0 for each in dampings))]

    def describe(self, model: Manipulator) -> str:
        if not self.damping + self.angular_damping:
            return "Switch force-moment accommodation off"
        return f"Yield to contact through {self.damping:g} N·s/m and {self.angular_damping:g} N·m·s/rad"


@dataclass(frozen=True)
class SetGuard(Command):
    """Choose whether hand flying stops short of structure. It outlasts a reset."""

    on: bool
    key, bare = "guard", True

    def operations(self, context: Context) -> list[Operation]:
        return [Operation(r.GUARD, 0, (bool(self.on),))]

    def describe(self, model: Manipulator) -> str:
        return "Stop hand flying short of structure" if self.on else "Let hand flying reach structure"

    def lasting_key(self) -> object:
        return SetGuard


@dataclass(frozen=True)
class Halt(Command):
    """Brake to rest along the present way, and end the flight."""

    shown_by_channels = True
    key = "halt"

    def operations(self, context: Context) -> list[Operation]:
        return [Operation(r.HALT)]

    def describe(self, model: Manipulator) -> str:
        return "Halt the tool"


@dataclass(frozen=True)
class SetSteering(Command):
    """All three settings at once. They outlast a reset."""

    goal: str = "none"
    locked: tuple[str, ...] = ()
    method: str = "automatic"
    key = "steering"

    def operations(self, context: Context) -> list[Operation]:
        locked = locked_joints(context.mechanism, self.locked)
        for joint in locked:
            context.commanded_joint(context.model.moving_joints[joint].name)
        choices = checked_choice("goal", self.goal, GOALS), checked_choice("method", self.method, METHODS)
        locks = [Operation(r.LOCK, j, (float(j in locked),)) for j in range(context.mechanism.size)]
        return [*locks, Operation(r.SETTINGS, 0, choices)]

    def describe(self, model: Manipulator) -> str:
        locked = ", ".join(self.locked) or "no joint"
        return f"Steer by the {self.method} method, with goal {self.goal} and {locked} locked"

    def lasting_key(self) -> object:
        return SetSteering

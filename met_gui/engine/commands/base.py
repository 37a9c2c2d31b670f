"""The base of every command, the context that it is checked against, and checks that many commands share.

A command is declared once, as a dataclass whose fields are ``Parameter``s. Its checks, its key and table in a scenario,
and its form in a recording follow from that. One whose spelling in a scenario is not simply its fields overrides
``spellings`` and ``written``.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, cast

from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine import operations as op
from met_gui.engine.feature import Blueprint, Parts
from met_gui.engine.operations import Operation
from met_gui.errors import MetError
from met_gui.files.parameters import (
    checked_number,
    parameters_of,
    read_values,
    table_of,
    written_values,
)
from met_gui.files.toml_file import JointKind, Table, written_measure
from met_gui.files.toml_text import Inline
from met_gui.model.checks.validation import is_within_limits
from met_gui.model.drive import Drive
from met_gui.model.geometry import Array
from met_gui.model.linkages import motor_joint
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.toml.reader import read_pose
from met_gui.servo.records import SETTINGS, column_of

_FARTHEST = 1e6  # [rad or m] for a joint with no limits


def show_position(joint: Joint, position: float) -> str:
    return f"{position:.6g} m" if joint.kind == "prismatic" else f"{math.degrees(position):.6g}°"


def checked_position(joint: Joint, value: object) -> float:
    """Return a position within the joint's limits, or refuse."""
    position = checked_number(f"the position of {joint.name}", value)
    lower, upper = max(joint.limits[0], -_FARTHEST), min(joint.limits[1], _FARTHEST)
    if abs(position) > _FARTHEST or not is_within_limits(joint, position):
        given, choice = f"{position:.6g} {joint.unit}", f"{lower:.6g} to {upper:.6g} {joint.unit}"
        if joint.kind == "revolute":
            given += f" ({show_position(joint, position)})"
            choice += f" ({show_position(joint, lower)} to {show_position(joint, upper)})"
        raise MetError(f"{joint.name}: {given} is out of range; choose {choice}")
    return joint.clamp(position)


@dataclass
class Context:
    """What commands are checked against. Encoding one updates it for the next."""

    mechanism: Mechanism
    step: float
    table: Array
    drive_in_force: Callable[[str], Drive]
    mode_in_force: Callable[[str], str]
    blueprint: Blueprint
    parts: Parts  # the state now, which is not that at which a scheduled command will come
    remembered: dict[Any, Any] = field(default_factory=dict)  # for a feature's commands to tell the next ones
    changed_drives: dict[str, Drive] = field(default_factory=dict)
    changed_modes: dict[str, str] = field(default_factory=dict)

    @property
    def model(self) -> Manipulator:
        return self.mechanism.manipulator

    def drive(self, joint: str) -> Drive:
        return self.changed_drives.get(joint) or self.drive_in_force(joint)

    def driven_joint(self, name: str) -> Joint:
        joint = self.model.joint(name)
        if joint.passive:
            raise MetError(f"{name} is passive: it has no motor to command")
        return joint

    def commanded_joint(self, name: str) -> Joint:
        joint = self.driven_joint(name)
        if joint.mimic:
            raise MetError(f"{name} mimics {joint.mimic.leader}; command {joint.mimic.leader} instead")
        return joint

    def motor_of(self, name: str) -> str:
        """Return the joint whose motor moves this one: itself, or a mimic joint's leader."""
        return motor_joint(self.model, name).name

    def require_servo_on(self, joint: str) -> None:
        if (mode := self.changed_modes.get(joint) or self.mode_in_force(joint)) != "position":
            raise MetError(f"{joint} is in {mode} mode; put it in position mode first")

    def turn_servos_on(self) -> None:
        self.changed_modes = {joint.name: "limp" if joint.passive else "position" for joint in self.model.moving_joints}

    def set_setting(self, joint: str, setting: str, value: float) -> Operation:
        return Operation(op.SET_SETTING, self.model.joint_index(joint), (column_of(SETTINGS, setting), value))


class Spelling(NamedTuple):
    """One key of a scenario's [[command]]."""

    schema: Any  # the type of its value, for pydantic
    read: Callable[[Any, Blueprint, Path], "Command | list[Command]"]  # and the file's folder


class Command(ABC):
    """Subclasses are frozen dataclasses, in SI units. Recordings store their fields by name."""

    key: ClassVar[str]  # its name in recordings, and by default in scenarios
    bare: ClassVar[bool] = False  # a scenario gives its one parameter directly, under that parameter's key
    refused_while_stopped: ClassVar[bool] = False
    event_kind: ClassVar[str] = "command"
    part_of: ClassVar[object] = None  # the ``lasting_key`` of a command that makes this one's setting void
    shown_by_channels: ClassVar[bool] = False  # a replay need not apply it to know what is in force

    def encode(self, context: Context) -> list[Operation]:
        """Check the command, and return it as operations for the loop."""
        joint = getattr(self, "joint", None)
        for parameter in parameters_of(type(self)):
            if joint and not parameter.words:
                parameter = replace(parameter, words=f"the {parameter.name} of {joint}")
            parameter.check(getattr(self, parameter.name))
        return self.operations(context)

    @abstractmethod
    def operations(self, context: Context) -> list[Operation]:
        """Return at least one operation, or refuse. Each parameter is within its declared range."""

    @abstractmethod
    def describe(self, model: Manipulator) -> str:
        """Say what a checked command does."""

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        """Return the keys by which a scenario gives this command."""
        parameters, make = parameters_of(cls), cast(Callable[..., Command], cls)
        if not parameters:
            return {cls.key: Spelling(Literal[True], lambda *_: make())}
        if cls.bare:
            return {parameters[0].key or cls.key: Spelling(parameters[0].schema, lambda value, *_: make(value))}

        def read(table: Table, blueprint: Blueprint, folder: Path) -> Command:
            return make(**read_values(table, parameters, _joint_kind(table, blueprint.arm)))

        return {cls.key: Spelling(table_of(cls.__name__, parameters), read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        """Return the key and value that a scenario reads back as this very command."""
        parameters = parameters_of(type(self))
        if not parameters:
            return {self.key: True}
        table = written_values(vars(self), parameters, _joint_kind(self, blueprint.arm))
        return {parameters[0].key or self.key: table.popitem()[1]} if self.bare else {self.key: table}

    def prepare(self, blueprint: Blueprint, *, paced: bool) -> list[str]:
        """Do any slow work that it needs in order to run, or refuse. Return notices. A replay does not call this."""
        return []

    def remarks(self, model: Manipulator) -> list[str]:
        """Return the notices that are to follow it in the log."""
        return []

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


class Settings(Command):
    """A command whose parameters are all optional, and which changes those that are given. They outlast a reset."""

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def encode(self, context: Context) -> list[Operation]:
        if not self.given:
            raise MetError(f"give at least one of {', '.join(vars(self))}")
        return super().encode(context)

    def given_in_words(self) -> str:
        units = {parameter.name: parameter.unit for parameter in parameters_of(type(self))}
        return ", ".join(f"{name} = {value:g} {units[name]}".strip() for name, value in self.given.items())

    def lasting_key(self) -> object:
        return type(self), *self.given

    def drag_key(self) -> object:
        return self.lasting_key()


class Engagement(Command):
    """The simulation's half of engaging a device. Alone, as in a repeat, it energises nothing."""

    token: float  # names this engagement
    device: str  # in words
    emulated: bool
    refused_while_stopped = True

    @property
    @abstractmethod
    def place(self) -> tuple[str | None, str]:
        """The joint, or None for the tool, and the device's role."""

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        return {}  # it must wait for a device, so the scenario's player does it


def _joint_kind(values: object, model: Manipulator) -> JointKind:
    joint = getattr(values, "joint", None)
    return "revolute" if joint is None else model.joint(joint).kind


def read_positions(place: str, entries: Mapping[str, float], model: Manipulator) -> dict[str, float]:
    """Return positions by joint, from keys such as ``elbow_deg``."""
    return read_pose(place, entries, {joint.name: joint.kind for joint in model.moving_joints})


def written_positions(positions: Mapping[str, float | tuple[float, ...]], model: Manipulator) -> Inline:
    measures = {name: written_measure(at, model.joint(name).kind, exact=True) for name, at in positions.items()}
    return Inline({f"{name}_{unit}": value for name, (unit, value) in measures.items()})

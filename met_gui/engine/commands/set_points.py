"""Commands that say where joints are to go."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import numpy as np

from met_gui.engine import operations as op
from met_gui.engine.commands.base import (
    Command,
    Context,
    Spelling,
    checked_position,
    read_positions,
    show_position,
    written_positions,
)
from met_gui.engine.feature import Blueprint
from met_gui.engine.operations import Operation
from met_gui.errors import MetError, unknown_name
from met_gui.files.parameters import (
    Parameter,
    checked_number,
    checked_vector,
    parameters_of,
    read_values,
    table_of,
    written_values,
)
from met_gui.files.toml_file import Number, Table
from met_gui.model.limits import LARGEST_VALUE
from met_gui.model.manipulator import Manipulator
from met_gui.model.toml.parts import Pose
from met_gui.motion.profile import SIGNALS


def named_pose(name: str, model: Manipulator) -> dict[str, float]:
    if name != "home" and name not in model.poses:
        raise unknown_name("pose", name, {"home", *model.poses})
    positions = model.positions(model.poses.get(name, {}))
    return {joint.name: at for joint, at in zip(model.moving_joints, positions, strict=True)}


@dataclass(frozen=True)
class Move(Command):
    """Move joints together, on a profile within their rate and acceleration limits."""

    targets: Mapping[str, float]
    refused_while_stopped = shown_by_channels = True
    key = "move"

    def operations(self, context: Context) -> list[Operation]:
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

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        return {
            "move": Spelling(Pose, lambda pose, blueprint, _: cls(read_positions("move", pose, blueprint.arm))),
            "pose": Spelling(str, lambda name, blueprint, _: cls(named_pose(name, blueprint.arm))),
        }

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        return {self.key: written_positions(self.targets, blueprint.arm)}


@dataclass(frozen=True)
class SetTarget(Command):
    """A raw step of the set point."""

    joint: str
    position: float
    refused_while_stopped = shown_by_channels = True
    key = "step"

    def operations(self, context: Context) -> list[Operation]:
        position = checked_position(context.commanded_joint(self.joint), self.position)
        return [Operation(op.STEP, context.model.joint_index(self.joint), (position,))]

    def describe(self, model: Manipulator) -> str:
        return f"Step {self.joint} to {show_position(model.joint(self.joint), self.position)}"

    def joints_sent_somewhere(self) -> list[str]:
        return [self.joint]

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(pose: Mapping[str, float], blueprint: Blueprint, folder: Path) -> list[Command]:
            return [cls(*step) for step in read_positions(cls.key, pose, blueprint.arm).items()]

        return {cls.key: Spelling(Pose, read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        return {self.key: written_positions({self.joint: self.position}, blueprint.arm)}


@dataclass(frozen=True)
class SetSignal(Command):
    """Add a square or sine wave of ± ``amplitude`` to the set point, or turn it "off"."""

    joint: str
    shape: Annotated[str, Parameter("test signal", choices=SIGNALS)]
    amplitude: Annotated[float, Parameter("the signal's amplitude", "{}", -100, 100, "amplitude_{}")] = 0.0
    frequency: Annotated[float, Parameter("the signal's frequency", "Hz", 1e-4, key="frequency_hz")] = 1.0
    refused_while_stopped = True
    key = "signal"

    def operations(self, context: Context) -> list[Operation]:
        joint = context.commanded_joint(self.joint)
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

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(table: Table, blueprint: Blueprint, folder: Path) -> Command:
            joint = blueprint.arm.joint(vars(table)["joint"])
            values = read_values(table, parameters_of(cls), joint.kind)
            if values["shape"] in SIGNALS[1:] and not values.keys() >= {"amplitude", "frequency"}:
                unit = "m" if joint.unit == "m" else "deg"
                raise MetError(f"a {values['shape']} signal needs amplitude_{unit} and frequency_hz")
            return cls(**values)

        return {cls.key: super().spellings()[cls.key]._replace(read=read)}


@dataclass(frozen=True)
class Sweep(Command):
    """Add a logarithmic chirp to a servo's "effort" or its "command", to measure it. An amplitude of 0 ends one."""

    joint: str
    amplitude: float
    low_hz: float
    high_hz: float
    duration: Annotated[float, Parameter("the sweep's duration", "s", key="duration_s")]
    into: Annotated[str, Parameter("place for a sweep", choices=("effort", "command"))] = "effort"
    refused_while_stopped = True
    key = "sweep"

    def operations(self, context: Context) -> list[Operation]:
        joint = context.commanded_joint(self.joint)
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

    @classmethod
    def _file_parameters(cls) -> list[Parameter]:
        """In a file, the amplitude's unit says where it goes: it has none as an effort."""
        joint, amplitude, *band, _ = parameters_of(cls)
        motion = Parameter(unit="{}", key="amplitude_{}", name="command", default=None)
        return [joint, replace(amplitude, key="amplitude", name="effort", default=None), motion, *band]

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(table: Table, blueprint: Blueprint, folder: Path) -> Command:
            values = read_values(table, cls._file_parameters(), blueprint.arm.joint(vars(table)["joint"]).kind)
            if ("effort" in values) == ("command" in values):
                raise MetError("a sweep needs either amplitude, an effort, or amplitude_deg or amplitude_m, a motion")
            into = "effort" if "effort" in values else "command"
            return cls(amplitude=values.pop(into), into=into, **values)

        return {cls.key: Spelling(table_of(cls.__name__, cls._file_parameters()), read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        values = vars(self) | {self.into: self.amplitude}
        return {self.key: written_values(values, self._file_parameters(), blueprint.arm.joint(self.joint).kind)}


@dataclass(frozen=True)
class PlayTrajectory(Command):
    """Go to the first point, then pass through the rest on a curve that never overshoots them."""

    times: tuple[float, ...]
    positions: Mapping[str, tuple[float, ...]]
    notes: tuple[str, ...] = field(default=(), compare=False)  # on what reading its file assumed or left out
    refused_while_stopped = shown_by_channels = True
    key = "trajectory"

    def operations(self, context: Context) -> list[Operation]:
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

    def remarks(self, model: Manipulator) -> list[str]:
        return [*self.notes, *self.too_fast(model)]

    def too_fast(self, model: Manipulator) -> list[str]:
        remarks = []
        for name, positions in self.positions.items():
            needed = float(np.abs(np.diff(positions) / np.diff(self.times)).max())
            if (limit := model.joint(name).drive.rate_limit) and needed > 1.01 * limit:  # an export may be at it
                remarks.append(f"The trajectory needs {needed / limit:.3g} times the rate limit of {name}")
        return remarks

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(columns: Mapping[str, list[float]], blueprint: Blueprint, folder: Path) -> Command:
            if "time_s" not in columns:
                raise MetError("points needs time_s, a list of times")
            scales = read_positions("points", {key: 1.0 for key in columns if key != "time_s"}, blueprint.arm)
            pairs = zip(scales.items(), (values for key, values in columns.items() if key != "time_s"), strict=True)
            return cls(tuple(columns["time_s"]), {j: tuple(scale * v for v in values) for (j, scale), values in pairs})

        return {"points": Spelling(dict[str, list[Number]], read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        return {"points": {"time_s": self.times, **written_positions(self.positions, blueprint.arm)}}

"""Commands that change a joint's servo."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from met_gui.engine import operations as op
from met_gui.engine.commands.base import Command, Context, Spelling, show_position
from met_gui.engine.explanations import show_reading
from met_gui.engine.feature import Blueprint
from met_gui.engine.initial_state import most_delayed_samples
from met_gui.engine.operations import Operation
from met_gui.errors import MetError, unknown_name, within
from met_gui.files.parameters import Parameter, checked_number, read_values, table_of, written_values
from met_gui.files.toml_text import Inline
from met_gui.model.checks.drives import check_drive
from met_gui.model.drive import LAW_GAINS, MONITORS, RESPONSES, SERVO_SETTINGS, Drive, Monitor, monitor_parameters
from met_gui.model.estimates import GAINS, LOOP, as_data, as_estimates, estimated
from met_gui.model.limits import LARGEST_VALUE
from met_gui.model.manipulator import Manipulator
from met_gui.model.presets import PRESETS, check_preset_suits
from met_gui.model.toml.drives import read_monitors
from met_gui.model.toml.schema import MonitorsTable
from met_gui.servo.defaults import lightest_inertia, with_integrator_limit, with_preset
from met_gui.servo.laws.catalog import with_law
from met_gui.servo.persistence import persistence_of
from met_gui.servo.records import MODES, TUNING, column_of, setting_number

# Each fault, and the plant's setting that holds its severity.
FAULTS = {"dead_motor": "dead_motor", "stuck_encoder": "stuck_encoder", "slipping_brake": "brake_wear", "jam": "jammed"}
FAULTS |= {"motor_runaway": "runaway", "encoder_drift": "encoder_drift", "encoder_jump": "encoder_jump"}
SIGNED_FAULTS = ("motor_runaway", "encoder_drift", "encoder_jump")

_TIMING = ("sample_hz", "delay", "rate_source", "rate_window", "rate_filter_hz")
_ServoTable = table_of("servo", [Parameter(name="joint", kind=str), *SERVO_SETTINGS.values()])


def changed_drive(
    joint: str, drive: Drive, settings: Mapping[str, float | str], model: Manipulator | None = None
) -> Drive:
    """Return a drive with other servo settings, or refuse. A new law's gains by default keep the loop as it is.

    A new preset brings its structure and timing, and slows the loop if those need it. With the ``model`` that is
    judged by the joint's inertia, and without it more warily, by the rotor's.
    """
    checked: dict[str, Any] = {}
    for name, value in settings.items():
        if name not in SERVO_SETTINGS:
            raise unknown_name("servo setting", name, SERVO_SETTINGS)
        if choices := SERVO_SETTINGS[name].choices:
            if not (isinstance(value, str) and value in choices):
                raise unknown_name(name, value, choices)
            checked[name] = value
        else:
            checked[name] = checked_number(f"{name} of {joint}", value, 0.0, LARGEST_VALUE)
    servo = old = drive.servo
    estimates = set(estimated(drive))
    if (preset := checked.get("preset", servo.preset)) != servo.preset:
        timing = {name: checked[name] for name in _TIMING if name in checked}
        for name, value in timing.items():
            SERVO_SETTINGS[name].check(value)
        servo = with_preset(drive, preset, timing, lightest_inertia(model, joint) if model else None)
        estimates = estimates - {*PRESETS[old.preset].defaults, "current_lag"} | set(PRESETS[preset].defaults)
    drive = replace(drive, servo=replace(with_law(servo, checked.get("law", servo.law)), **checked))
    if "integrator_limit" not in checked:
        drive = replace(drive, servo=with_integrator_limit(drive))
    if checked.keys() & GAINS:
        estimates.difference_update(LOOP)
    elif estimates.issuperset(name for name in LAW_GAINS[old.law] if name not in PRESETS[old.preset].fixed):
        # Estimates that are converted for another law or drive are estimates still.
        estimates.update(GAINS, () if old.integrator_limit or not drive.servo.integrator_limit else LOOP)
    drive = as_estimates(as_data(drive), estimates - checked.keys())
    check_drive(joint, drive)
    if model:
        with within(f"joint {joint!r}"):
            check_preset_suits(replace(model.joint(joint), drive=drive))
    return drive


def _no_motor_remarks(model: Manipulator, name: str) -> list[str]:
    mimic = model.joint(name).mimic
    return [f"{name} is linked to {mimic.leader} and has no motor of its own, so that changes nothing"] if mimic else []


@dataclass(frozen=True)
class SetServo(Command):
    """Change the law, gains, filters, timing or sensors: any of ``SERVO_SETTINGS``."""

    joint: str
    settings: Mapping[str, float | str]
    key = "servo"

    def operations(self, context: Context) -> list[Operation]:
        joint, index = context.driven_joint(self.joint), context.model.joint_index(self.joint)
        if not self.settings:
            raise MetError(f"give at least one setting for {self.joint}, such as kp")
        before = context.drive(self.joint)
        drive = changed_drive(self.joint, before, self.settings, context.model)
        if joint.mimic:
            return [Operation(op.DRAFT)]
        servo, room = drive.servo, most_delayed_samples(context.model)
        sample_hz = max(servo.sample_hz, context.parts["tunings"]["controller_hz"][index])
        if servo.delay * sample_hz > room:
            raise MetError(
                f"a delay of {servo.delay:g} s is {servo.delay * sample_hz:.0f} samples at "
                f"{sample_hz:g} Hz, and a run has room for {room}; shorten it, or give it in the model file"
            )
        context.changed_drives[self.joint] = drive
        # The law comes last, so that it takes over with its gains in place.
        implied = [name for name in SERVO_SETTINGS if getattr(servo, name) not in (None, getattr(before.servo, name))]
        names = dict.fromkeys([*(LAW_GAINS[servo.law] if "law" in self.settings else ()), *self.settings, *implied])
        return [
            Operation(op.SET_TUNING, index, (column_of(TUNING, name), setting_number(name, getattr(servo, name))))
            for name in sorted(names, key=lambda name: name == "law")
        ]

    def describe(self, model: Manipulator) -> str:
        shown = (
            f"{name} = {value if isinstance(value, str) else f'{value:.6g}'}" for name, value in self.settings.items()
        )
        return f"Set {self.joint}: " + ", ".join(shown)

    def remarks(self, model: Manipulator) -> list[str]:
        preset, joint = PRESETS[str(self.settings.get("preset", "none"))], model.joint(self.joint)
        if preset.current_lag and joint.has_motor and not joint.drive.motor.current_lag:
            return [
                f"The motor of {self.joint} keeps its instant current loop. That of {preset.title} lags by "
                f"{preset.current_lag * 1e3:g} ms as it comes, which a model file with this preset includes"
            ]
        return _no_motor_remarks(model, self.joint)

    def drag_key(self) -> object:
        return SetServo, self.joint, *self.settings

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(table: Any, blueprint: Blueprint, folder: Path) -> Command:
            return cls(table.joint, read_values(table, SERVO_SETTINGS.values(), blueprint.arm.joint(table.joint).kind))

        return {cls.key: Spelling(_ServoTable, read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        settings = written_values(self.settings, SERVO_SETTINGS.values(), blueprint.arm.joint(self.joint).kind)
        return {self.key: Inline(joint=self.joint, **settings)}


@dataclass(frozen=True)
class SetEffortLimit(Command):
    joint: str
    limit: Annotated[float, Parameter("the effort limit", "", 1e-12, LARGEST_VALUE)]
    key = "effort_limit"

    def operations(self, context: Context) -> list[Operation]:
        limit = replace(context.driven_joint(self.joint).drive, effort_limit=self.limit).peak_effort
        context.changed_drives[self.joint] = replace(context.drive(self.joint), effort_limit=self.limit)
        return [context.set_setting(self.joint, "effort_limit", limit)]

    def remarks(self, model: Manipulator) -> list[str]:
        joint = model.joint(self.joint)
        if (most := replace(joint.drive, effort_limit=self.limit).peak_effort) < self.limit:
            return [f"The current limit of its motor keeps {self.joint} to {most:.6g} {joint.effort_unit}"]
        return _no_motor_remarks(model, self.joint)

    def describe(self, model: Manipulator) -> str:
        return f"Limit {self.joint} to {self.limit:.6g} {model.joint(self.joint).effort_unit}"


@dataclass(frozen=True)
class SetMode(Command):
    joint: str
    mode: Annotated[str, Parameter("mode", choices=MODES)]
    refused_while_stopped = True
    key = "mode"

    def operations(self, context: Context) -> list[Operation]:
        motor = context.motor_of(self.joint)
        if self.mode != "limp" and context.model.joint(self.joint).passive:
            raise MetError(f"{self.joint} is passive: it has no servo or brake, and is always limp")
        context.changed_modes[motor] = self.mode
        return [Operation(op.SET_MODE, context.model.joint_index(motor), (MODES.index(self.mode),))]

    def describe(self, model: Manipulator) -> str:
        return f"Put {self.joint} in {self.mode} mode"


@dataclass(frozen=True)
class SetVelocity(Command):
    """Put a joint in velocity mode, and ramp it to a rate."""

    joint: str
    rate: Annotated[float, Parameter("the rate", "{}/s", key="rate_{}_s")]
    refused_while_stopped = True
    key = "velocity"

    def operations(self, context: Context) -> list[Operation]:
        joint = context.commanded_joint(self.joint)
        limit = (joint.drive.rate_limit or 0.0) * (1.0 + 1e-9)  # which may have been through degrees and back
        rate = checked_number(f"the rate of {self.joint}", self.rate, -limit, limit, f"{joint.unit}/s")
        ask = Operation(op.ASK, context.model.joint_index(self.joint), (rate,))
        return [*SetMode(self.joint, "velocity").operations(context), ask]

    def describe(self, model: Manipulator) -> str:
        return f"Run {self.joint} at {show_position(model.joint(self.joint), self.rate)}/s"

    def drag_key(self) -> object:
        return SetVelocity, self.joint


@dataclass(frozen=True)
class SetTorque(Command):
    """Put a joint in torque mode. The effort is the whole demand, with no feed-forward."""

    joint: str
    effort: Annotated[float, Parameter("the torque", "", -LARGEST_VALUE, LARGEST_VALUE)]
    refused_while_stopped = True
    key = "torque"

    def operations(self, context: Context) -> list[Operation]:
        ask = Operation(op.ASK, context.model.joint_index(context.commanded_joint(self.joint).name), (self.effort,))
        return [*SetMode(self.joint, "torque").operations(context), ask]

    def describe(self, model: Manipulator) -> str:
        return f"Drive {self.joint} with {self.effort:.6g} {model.joint(self.joint).effort_unit}"

    def drag_key(self) -> object:
        return SetTorque, self.joint


@dataclass(frozen=True)
class SetMonitor(Command):
    """Set one of a joint's monitors, or switch it off with a threshold of 0."""

    joint: str
    kind: Annotated[str, Parameter("monitor", choices=tuple(MONITORS))]
    threshold: float
    persistence: float = 0.0
    response: str = "stop_all"
    key = "monitor"

    def _persistence(self, model: Manipulator) -> float:
        return persistence_of(Monitor(self.kind, self.threshold, self.persistence), model.joint(self.joint).drive.motor)

    def operations(self, context: Context) -> list[Operation]:
        index = context.model.joint_index(context.commanded_joint(self.joint).name)
        for declared in monitor_parameters(self.kind):
            declared.check(getattr(self, declared.name))
        persistence = self._persistence(context.model)
        values = list(MONITORS).index(self.kind), self.threshold, persistence, RESPONSES.index(self.response)
        return [Operation(op.SET_MONITOR, index, values)]

    def describe(self, model: Manipulator) -> str:
        name = f"the {self.kind.replace('_', ' ')} monitor of {self.joint}"
        if not self.threshold:
            return f"Switch off {name}"
        level = show_reading(model.joint(self.joint), self.kind, self.threshold)
        return f"Set {name}: {level} for {self._persistence(model):g} s, then {self.response.replace('_', ' ')}"

    def lasting_key(self) -> object:
        return SetMonitor, self.joint, self.kind

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        """A threshold's unit depends on its kind, so each kind is a key, as in a model file."""

        def read(table: Any, blueprint: Blueprint, folder: Path) -> list[Command]:
            if not (monitors := list(read_monitors(table, blueprint.arm.joint(table.joint).kind))):
                raise MetError(f"a monitor needs one of {', '.join(MONITORS)}")
            return [cls(table.joint, **asdict(each)) for each in monitors]

        return {cls.key: Spelling(table_of("monitor", [Parameter(name="joint", kind=str)], MonitorsTable), read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        values = written_values(vars(self), monitor_parameters(self.kind), blueprint.arm.joint(self.joint).kind)
        return {self.key: Inline({"joint": self.joint, self.kind: values})}


@dataclass(frozen=True)
class SetFault(Command):
    """Give a joint one of ``FAULTS``, or clear it with a severity of 0.

    A slipping brake loses that share of its effort, and a motor that runs away gives that share of its limit. An
    encoder drifts by so much each second, or jumps by so much. The other faults are whole at any severity.
    """

    joint: str
    fault: Annotated[str, Parameter("fault", key="kind", choices=tuple(FAULTS))]
    severity: Annotated[float, Parameter("a fault's severity", "", -1, 1)] = 1.0
    event_kind = "fault"
    key = "fault"

    def operations(self, context: Context) -> list[Operation]:
        joint = self.joint if self.fault == "jam" else context.motor_of(self.joint)
        if self.fault not in SIGNED_FAULTS:
            checked_number("a fault's severity", self.severity, 0, 1)
        if self.fault == "motor_runaway" and self.severity and math.isinf(context.drive(joint).peak_effort):
            raise MetError(f"{joint} has no effort limit for a runaway to reach; give it one")
        return [context.set_setting(joint, FAULTS[self.fault], self.severity)]

    def describe(self, model: Manipulator) -> str:
        return f"{'Inject' if self.severity else 'Clear'} a fault in {self.joint}: {self.fault.replace('_', ' ')}"

"""Other ways to give gains: as named sets in a file, and as bandwidth and damping.

Bandwidth and damping are those of the poles that the gains would give a rigid inertia J with no delay:
J·s³ + kd·s² + kp·s + ki = J·(s² + 2ζω·s + ω²)·(s + integral·ω)
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from met_gui.analysis.drive_export import drive_export as drive_export
from met_gui.engine.commands import SetServo
from met_gui.engine.readback import Readback
from met_gui.errors import MetError, unknown_name, within
from met_gui.features.controller.commands import SetParameter, controller_in_force
from met_gui.files.parameters import Parameter, checked_number
from met_gui.files.toml_file import Number, Table, parse_toml, read_toml
from met_gui.files.toml_text import toml_text, write_toml_text
from met_gui.model.drive import LAW_GAINS, SERVO_SETTINGS, Drive
from met_gui.model.estimates import estimated
from met_gui.model.limits import LARGEST_VALUE
from met_gui.model.manipulator import Manipulator
from met_gui.model.toml.parts import with_keys
from met_gui.servo.laws.catalog import LAWS, gains_from_pid

GainSet = dict[str, dict[str, Any]]  # joint → setting → value; what it leaves out stays as it is
CONTROLLER = "<controller>"  # in a set, in place of a joint: the parameters of a user's controller

_Setting = Annotated[float, Field(ge=0.0, allow_inf_nan=False)]
_OF_THE_HARDWARE = ("encoder_step", "delay")  # a set may give them, but one that is saved from a run does not


class _Estimate(float):
    """A setting that is MET's estimate, and that its file lists as one."""


@with_keys(
    *(
        Parameter(name=name, kind=Literal[each.choices] if each.choices else _Setting, default=None)
        for name, each in SERVO_SETTINGS.items()
    )
)
class _JointTable(Table):
    """One joint's servo settings in a set, in SI units."""

    estimated: list[str] = Field(default_factory=list)


class _GainsFile(Table):
    arm: str = ""  # for the reader; the joints' names decide whether a set fits
    sets: dict[str, dict[str, _JointTable]] = Field(alias="set", default_factory=dict)
    controller: dict[str, dict[str, Number]] = Field(default_factory=dict)  # its parameters, by the set's name


def gain_set_of(model: Manipulator) -> GainSet:
    """Return the law, gains, filters and preset of every motor. For those in force, use ``gain_set_in_force``."""

    def settings(drive: Drive) -> dict[str, Any]:
        servo = drive.servo
        values = {name: getattr(servo, name) for name in SERVO_SETTINGS} | {"rate_source": servo.rate_sensor}
        kept = {name: value for name, value in values.items() if value is not None and name not in _OF_THE_HARDWARE}
        return _marked(kept, estimated(drive))

    return {joint.name: settings(joint.drive) for joint in model.moving_joints if joint.has_motor}


def _marked(settings: Mapping[str, Any], estimates: Collection[str]) -> dict[str, Any]:
    return {
        name: value if isinstance(value, str) else _Estimate(value) if name in estimates else float(value)
        for name, value in settings.items()
    }


def gain_set_in_force(readback: Readback) -> GainSet:
    """Return the servos' settings, and the parameters of a user's controller if one runs."""
    gains, controller = gain_set_of(readback.tuned_model()), controller_in_force(readback.parts)
    return gains | ({CONTROLLER: dict(controller.parameters)} if controller and controller.parameters else {})


def switch_commands(gains: GainSet) -> list[SetServo | SetParameter]:
    """Return what puts a set in force. In one ``submit``, all of it is applied or none.

    Where a set names no law, its gains say which it is for.
    """

    def with_its_law(settings: Mapping[str, Any]) -> dict[str, Any]:
        law = next((law for law, names in LAW_GAINS.items() if any(name in settings for name in names)), None)
        return {**({"law": law} if law else {}), **settings}

    servos = [SetServo(joint, with_its_law(each)) for joint, each in gains.items() if each and joint != CONTROLLER]
    return [*servos, *(SetParameter(name, value) for name, value in gains.get(CONTROLLER, {}).items())]


def read_gain_sets(path: Path, model: Manipulator | None = None) -> dict[str, GainSet]:
    """Return the sets by name. With a model, refuse one that names an unknown or passive joint, and skip mimics."""
    sets, file = {}, read_toml(path, _GainsFile, kind="gains")
    for name, joints in file.sets.items():
        with within(f"{path}: set {name!r}"):
            for joint in joints:
                if model and model.joint(joint).passive:
                    raise MetError(f"{joint} is passive, so it has no gains; remove it from the set")
        sets[name] = {
            joint: _marked(table.model_dump(exclude_none=True, exclude={"estimated"}), table.estimated)
            for joint, table in joints.items()
            if not (model and model.joint(joint).mimic)
        }
    for name, parameters in file.controller.items():
        sets.setdefault(name, {})[CONTROLLER] = dict(parameters)
    return sets


def write_gain_sets(path: Path, sets: Mapping[str, GainSet], arm: str = "", *, overwrite: bool = False) -> None:
    """Write the file, whole or not at all."""
    if not all(isinstance(name, str) and name.strip() for name in sets):
        raise MetError("a gain set needs a name")

    def table(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {**settings, "estimated": [key for key in settings if isinstance(settings[key], _Estimate)] or None}

    servos = {
        name: {key: table(each) for key, each in gains.items() if key != CONTROLLER} for name, gains in sets.items()
    }
    parameters = {name: gains[CONTROLLER] for name, gains in sets.items() if gains.get(CONTROLLER)}
    text = toml_text({"arm": arm or None, "set": servos, "controller": parameters or None})
    parse_toml(text, _GainsFile, kind="gains", source_name=f"cannot save {path}")  # never write what cannot be read
    write_toml_text(text, path, overwrite=overwrite)


@dataclass(frozen=True, slots=True)
class GainShape:
    bandwidth: float  # ω as [Hz]
    damping: float  # ζ
    integral: float = 0.0  # the integrator's pole as a share of ω; 0 for none


def _checked_inertia(inertia: float) -> float:
    return checked_number("the joint's inertia", inertia, 1e-15, 1e20)


def gains_from_shape(shape: GainShape, inertia: float, law: str = "pid") -> dict[str, float]:
    """Return a law's gains. A cascade's zeros are real, so its integrator may have to be slower than is asked."""
    if law not in LAWS:
        raise unknown_name("law", law, LAWS)
    inertia = _checked_inertia(inertia)
    w = math.tau * checked_number("the bandwidth", shape.bandwidth, 0.0, 1e6, "Hz")
    zeta = checked_number("the damping", shape.damping, -1.0, 1e6)
    share = checked_number("the integrator's share of the bandwidth", shape.integral, 0.0, 1e6)
    if law == "cascade" and abs(1.0 - 2.0 * zeta * share) < 2.0 * share:
        share = 0.5 / (1.0 + zeta)
    kp, kd = inertia * (1.0 + 2.0 * zeta * share) * w * w, inertia * (2.0 * zeta + share) * w
    return gains_from_pid(law, max(kp, 0.0), inertia * share * w**3, max(kd, 0.0))


def shape_from_gains(gains: Mapping[str, Any], inertia: float) -> GainShape:
    """Return the shape that gives either law's gains back. Of three real poles, the slowest is the integrator's."""
    inertia = _checked_inertia(inertia)
    name = next((law for law, names in LAW_GAINS.items() if any(gains.get(each) for each in names)), "pid")
    numbers = (checked_number(each, gains.get(each, 0.0), 0.0, LARGEST_VALUE) for each in LAW_GAINS[name])
    kp, ki, kd = (gain / inertia for gain in LAWS[name].as_pid(LAWS[name].gains(*numbers)))
    if not kp + ki:
        raise MetError("with no stiffness the joint has no bandwidth; raise kp, or a cascade's gains, first")
    roots = np.roots([1.0, kd, kp, ki])
    slow = float(np.abs(roots[roots.imag == 0.0]).min()) if ki else 0.0
    w = math.sqrt(ki / slow if ki else kp)
    return GainShape(w / math.tau, (kd - slow) / (2.0 * w), slow / w)

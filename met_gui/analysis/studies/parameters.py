"""The values of a model that a study can vary, and changing them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from met_gui.errors import MetError, unknown_name
from met_gui.files.toml_units import UNITS
from met_gui.model.manipulator import Link, Manipulator

MASS, GAINS, AMPLITUDE = "mass", "gains", "amplitude"
_PLAIN_SERVO = ("kp", "ki", "kd", "feedforward", "lowpass_hz", "notch_hz", "notch_depth_db", "notch_width", "sample_hz")

_FRICTIONS = ("viscous", "coulomb")
# Each key, with {} for a unit of position, and the fields of Drive that it sets.
_FIELDS: dict[str, tuple[str, ...]] = {
    **{name: (f"servo.{name}",) for name in _PLAIN_SERVO},
    GAINS: ("servo.kp", "servo.ki", "servo.kd"),
    "delay_s": ("servo.delay",),
    "dead_band_{}": ("servo.dead_band",),
    "encoder_step_{}": ("servo.encoder_step",),
    "rotor_inertia": ("motor.inertia",),
    "viscous": ("motor.viscous",),
    "coulomb": ("motor.coulomb",),
    "current_lag_s": ("motor.current_lag",),
    "stiffness": ("gearbox.stiffness",),
    "damping": ("gearbox.damping",),
    "backlash_{}": ("gearbox.backlash",),
    "effort_limit": ("effort_limit",),
    "brake_effort": ("brake_effort",),
    "rate_limit_{}_s": ("rate_limit",),
    "acceleration_limit_{}_s2": ("acceleration_limit",),
    MASS: (MASS,),
}


@dataclass(frozen=True, slots=True)
class Parameter:
    """What one number of each case changes."""

    label: str
    fields: tuple[str, ...]
    targets: tuple[str, ...]  # joints; links, for a mass; motions, for an amplitude
    is_factor: bool
    to_si: float = 1.0


def _spellings(key: str) -> dict[str, str]:
    return {key.format(unit): unit if "{}" in key else "" for unit in UNITS["fixed"]}


def _bare(key: str) -> str:
    return key.partition("_{}")[0].removesuffix("_s")


def find_parameter(name: str, joint: str | None, link: str | None, is_factor: bool, model: Manipulator) -> Parameter:
    key = next((key for key in _FIELDS if name in _spellings(key) or name == _bare(key)), None)
    if key is None:
        raise unknown_name("parameter", name, [*(key.format("deg") for key in _FIELDS), AMPLITUDE])
    if not is_factor and key == GAINS:
        raise MetError("gains scales kp, ki and kd together, so it takes factors, not values")
    if not is_factor and name not in _spellings(key):
        raise MetError(f"values of {name} need a unit; write {' or '.join(_spellings(key))}")
    targets = _links(joint, link, is_factor, model) if key == MASS else _joints(key, joint, link, model)
    unit = "" if is_factor else _spellings(key)[name]
    for target in targets if unit else ():
        if unit not in UNITS[kind := model.joint(target).kind]:
            raise MetError(f"{name} does not suit {target}, a {kind} joint; write {key.format(UNITS[kind][0])}")
    label = f"{joint or link or 'all'}.{f'{_bare(key)} factor' if is_factor else name}"
    parameter = Parameter(label, _FIELDS[key], targets, is_factor, math.radians(1.0) if unit == "deg" else 1.0)
    if is_factor and varied(model, [parameter], [2.0]) == model:
        raise MetError(f"{_bare(key)} is zero or infinite there, so a factor would change nothing; give values")
    return parameter


def _joints(key: str, joint: str | None, link: str | None, model: Manipulator) -> tuple[str, ...]:
    if link is not None:
        raise MetError("only mass belongs to a link; name a joint instead")
    asked = model.moving_joints if joint is None else [model.joint(joint)]
    if not (names := tuple(each.name for each in asked if not each.passive or key in _FRICTIONS)):
        raise MetError(f"{joint or 'every joint'} is passive, so only its {' and '.join(_FRICTIONS)} can be varied")
    return names


def _links(joint: str | None, link: str | None, is_factor: bool, model: Manipulator) -> tuple[str, ...]:
    names = tuple(each.name for each in model.links)
    if joint is not None and link is not None:
        raise MetError("joint and link are both given; keep one")
    if joint is not None:
        return (model.joint(joint).child,)
    if link is None and not is_factor:
        raise MetError("a mass in kilograms needs its link; add link, or give factors to scale every link")
    if link is not None and link not in names:
        raise unknown_name("link", link, names)
    return names if link is None else (link,)


def _with_field(owner: Any, field: str, value: float, is_factor: bool) -> Any:
    name, _, inner = field.partition(".")
    old = getattr(owner, name)

    def changed(number: float) -> float:
        return value if not is_factor else number if math.isinf(number) else number * value

    if inner:
        return replace(owner, **{name: _with_field(old, inner, value, is_factor)})
    return replace(owner, **{name: tuple(map(changed, old)) if isinstance(old, tuple) else changed(old)})


def _with_mass(link: Link, value: float, is_factor: bool) -> Link:
    """The link keeps its shape, so its inertia goes with its mass."""
    factor = value if is_factor else value / link.mass if link.mass else 1.0
    scaled: Link = _with_field(link, "inertia", factor, is_factor=True)
    return replace(scaled, mass=link.mass * value if is_factor else value)


def varied(model: Manipulator, parameters: Sequence[Parameter], values: Sequence[float]) -> Manipulator:
    """Return a completed model with these values and no other change: default gains are not worked out again."""
    links, drives = {link.name: link for link in model.links}, {j.name: j.drive for j in model.moving_joints}
    for parameter, value in zip(parameters, values, strict=True):
        for target in parameter.targets:
            for field in parameter.fields:
                if field == MASS:
                    links[target] = _with_mass(links[target], value, parameter.is_factor)
                elif field != AMPLITUDE:
                    drives[target] = _with_field(drives[target], field, value * parameter.to_si, parameter.is_factor)
    return replace(model.with_drives(drives), links=tuple(links.values()))

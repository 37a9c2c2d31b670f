"""What a study can vary, and applying a case's numbers: values of the model, and parameters of a scenario's commands.

A command's parameters, with their keys, units and ranges, come from its declaration.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from operator import attrgetter
from typing import Any, Literal

from met_gui.analysis.conditions.structure import NO_PAYLOAD
from met_gui.analysis.studies.links import (
    body_with_mass,
    link_length,
    require_length,
    with_link_length,
    with_link_mass,
    with_load,
)
from met_gui.analysis.studies.tuned import Tuning, drives_in_force, tunings_of
from met_gui.engine.commands import Command, SetEffortLimit, SetMonitor, SetServo
from met_gui.errors import MetError, unknown_name
from met_gui.features.controller.commands import SetController, SetParameter
from met_gui.features.structure.commands import AddPayload
from met_gui.files.parameters import Parameter, parameters_of
from met_gui.files.toml_file import UNITS, Number, Pair, Table
from met_gui.model.drive import (
    GEARBOX_VALUES,
    LAW_GAINS,
    MONITORS,
    RATINGS,
    SERVO_NUMBERS,
    Drive,
    Motor,
    monitor_parameters,
)
from met_gui.model.manipulator import Joint, Manipulator, offered_payload, with_belief
from met_gui.model.notes import list_names
from met_gui.model.structure import Payload
from met_gui.scenario.scenario import Scenario
from met_gui.servo.laws.catalog import LAWS

MASS, LENGTH, PAYLOAD, GAINS, AMPLITUDE = "mass", "length", "payload", "gains", "amplitude"
FACTOR = "×"  # in place of a unit

_TO_SI = {"deg": math.radians(1.0)}
_FRICTIONS = ("viscous", "coulomb")
_WHOLE = ("servo.rate_window", "servo.noise_seed")
_PARTS = {"servo.": SERVO_NUMBERS.values(), "motor.": parameters_of(Motor), "gearbox.": GEARBOX_VALUES}
_NOT_VARIED = ("ratio", "torque_constant", "resistance", "voltage")
# The units that the declarations of a motor and a gearbox leave out.
_DRIVE_UNITS = {
    "motor.inertia": "kg·m²",
    "motor.viscous": "{effort}·s/{}",
    "motor.coulomb": "{effort}",
    "motor.stiction": "{effort}",
    "motor.inductance": "H",
    "motor.current_limit": "A",
    "gearbox.stiffness": "{effort}/{}",
    "gearbox.damping": "{effort}·s/{}",
}
# Each key, with {} for a unit of position, and its declaration, whose name is the field of Drive that it sets.
DRIVE_VALUES: dict[str, Parameter] = {
    "rotor_inertia" if each.name == "inertia" else each.key or each.name: replace(
        each, name=part + each.name, unit=each.unit or _DRIVE_UNITS.get(part + each.name, "")
    )
    for part, parameters in (*_PARTS.items(), ("", RATINGS))
    for each in parameters
    if each.name not in _NOT_VARIED
}
_SCALED_GAINS = tuple(f"servo.{gain}" for law in LAWS.values() for gain in law.scaling)
_DECLARED = DRIVE_VALUES | {
    GAINS: Parameter(lowest=0, help="A factor on the whole demand of the servo's law", name=GAINS),
    MASS: Parameter("", "kg", 0, help="The inertia scales with it", name=MASS),
    "length_m": Parameter("", "m", 0, help="The mass and inertia follow, as for the same tube cut longer", name=LENGTH),
    PAYLOAD: Parameter("", "kg", 0, help="A mass that is fixed to the tool from the start", name=PAYLOAD),
}
_OF_BODIES = (LENGTH, MASS, PAYLOAD)  # in the order in which they are applied, so that a mass that is given holds
_WORDS = {
    "coulomb": "Coulomb friction",
    "viscous": "viscous friction",
    "stiffness": "gearbox stiffness",
    "damping": "gearbox damping",
    "efficiency": "gearbox efficiency",
    "feedforward": "gravity feedforward",
    "sample_hz": "sample rate",
    "lowpass_hz": "low-pass corner",
    "notch_hz": "notch frequency",
    "notch2_hz": "notch2 frequency",
}
_PAYLOAD_MASS = "payload.mass"


class NormalTable(Table):
    """A normal distribution, which may be truncated."""

    mean: Number
    sd: Number
    min: Number | None = None
    max: Number | None = None


class VaryTable(Table):
    """A [[vary]] table of a study file."""

    parameter: str
    joint: str | None = None
    link: str | None = None
    payload: str | None = None
    command: str | None = None
    motion: str | None = None
    monitor: str | None = None
    known: bool = False
    values: list[Number] | None = None
    factors: list[Number] | None = None
    value_range: Pair | None = None
    factor_range: Pair | None = None
    value_normal: NormalTable | None = None
    factor_normal: NormalTable | None = None
    steps: int | None = None
    spacing: Literal["linear", "log"] = "linear"

    @property
    def is_factor(self) -> bool:
        return bool(self.factors or self.factor_range or self.factor_normal)


@dataclass(frozen=True, slots=True)
class Variation:
    """One axis of a study: the values that one number of each case sets or scales."""

    label: str  # as tables head its column
    fields: tuple[str, ...]
    targets: tuple[str, ...]  # joints, or links for a mass or a length
    is_factor: bool
    to_si: float = 1.0
    commands: tuple[int, ...] = ()  # places in the scenario's commands, if it varies those
    title: str = ""  # in words
    unit: str = ""  # of the file's numbers
    limits: tuple[float, float] = (-math.inf, math.inf)  # that its declaration allows them
    help: str = ""
    known: bool = False  # the controller's model changes with the arm
    shape: Payload = NO_PAYLOAD  # of a payload; with no mass it is a point at the tool

    def show(self, value: float) -> str:
        return f"× {value:.4g}" if self.is_factor else f"{value:.4g}{' ' * (self.unit[:1] != '°')}{self.unit}".strip()


def parameter_words(key: str) -> str:
    """Return a parameter's key as words, without its unit."""
    name = re.sub(r"_(\{\}|deg|rad|m)(_s2?)?$|_(s|hz|db)$", "", key)
    return _WORDS.get(key, _WORDS.get(name, name.replace("_", " ")))


def _declared(variation: Variation, declared: Parameter, owner: str, name: str, joint: Joint | None) -> Variation:
    """Return the variation with the words, unit and limits of its declaration."""
    title = f"{owner} {parameter_words(name)}".replace("_", " ").strip()
    variation = replace(variation, title=title[:1].upper() + title[1:], help=declared.help)
    if variation.is_factor:
        return replace(variation, unit=FACTOR, limits=(0.0 if declared.lowest >= 0 else -math.inf, math.inf))
    unit = declared.unit.format(joint.unit if joint else "rad", effort=joint.effort_unit if joint else "N·m")
    limits = declared.lowest / variation.to_si, declared.highest / variation.to_si
    return replace(variation, unit=unit if variation.to_si == 1.0 else unit.replace("rad", "°"), limits=limits)


def takes_whole_numbers(parameter: str) -> bool:
    return f"servo.{parameter}" in _WHOLE


def _spellings(key: str) -> dict[str, str]:
    return {key.format(unit): unit if "{}" in key else "" for unit in UNITS["fixed"]}


def _bare(key: str) -> str:
    return key.partition("_{}")[0].removesuffix("_s").removesuffix("_m")


def _require_unit_suits(key: str, unit: str, joint: Joint) -> None:
    if unit not in (units := UNITS[joint.kind]):
        raise MetError(
            f"{key.format(unit)} does not suit {joint.name}, a {joint.kind} joint; write {key.format(units[0])}"
        )


def find_variation(table: VaryTable, scenario: Scenario) -> Variation:
    """Return what a [[vary]] table names, or refuse."""
    if table.payload is not None and table.parameter != PAYLOAD:
        raise MetError(f'payload gives the shape for parameter = "{PAYLOAD}" alone; remove it')
    if table.monitor is not None:
        found = _monitor_variation(table, table.monitor, scenario)
    elif table.command == SetMonitor.key:
        raise MetError(f'a monitor is chosen by its kind; write monitor = "{next(iter(MONITORS))}" in place of command')
    elif table.command is not None or table.motion is not None or table.parameter == AMPLITUDE:
        found = _command_variation(table, scenario)
    else:
        found = _model_variation(table, scenario)
    if table.known and not can_be_known(found):
        raise MetError("known is for a mass, a length, a payload, or a value of a motor or gearbox; remove it")
    return replace(found, known=table.known)


def can_be_known(variation: Variation) -> bool:
    """Whether it changes the arm itself, of which the controller has a model."""
    field = variation.fields[0]
    return not variation.commands and (field in _OF_BODIES or field.startswith(("motor.", "gearbox.")))


def _model_variation(table: VaryTable, scenario: Scenario) -> Variation:
    """Return the variation of a value in the model, and in each of the scenario's commands that sets it."""
    model, tunings = scenario.model, tunings_of(scenario)
    name, joint, link, is_factor = table.parameter, table.joint, table.link, table.is_factor
    key = next((key for key in _DECLARED if name in _spellings(key) or name == _bare(key)), None)
    if key is None:
        raise unknown_name("parameter", name, [*(key.format("deg") for key in _DECLARED), AMPLITUDE])
    if not is_factor and key == GAINS:
        raise MetError("gains scales the whole demand of a servo's law, so it takes factors, not values")
    if not is_factor and name not in _spellings(key):
        raise MetError(f"values of {name} need a unit; write {' or '.join(_spellings(key))}")
    declared = _DECLARED[key]
    if key == PAYLOAD:
        return _declared(_payload_variation(table, model), declared, "", table.payload or PAYLOAD, None)
    of_link = declared.name in _OF_BODIES
    targets = (
        _links(declared.name, joint, link, is_factor, model) if of_link else _joints(key, joint, link, model, tunings)
    )
    unit = "" if is_factor else _spellings(key)[name]
    for target in targets if unit else ():
        _require_unit_suits(key, unit, model.joint(target))
    label = f"{joint or link or 'all'}.{f'{_bare(key)} factor' if is_factor else name}"
    fields = _SCALED_GAINS if key == GAINS else (declared.name,)
    commands = tuple(
        each.place for each in tunings if each.joint in targets and any(each.sets(f, is_factor) for f in fields)
    )
    parameter = Variation(label, fields, targets, is_factor, _TO_SI.get(unit, 1.0), commands)
    if is_factor and not _scales_anything(parameter, model, tunings):
        raise MetError(
            f"{_bare(key)} is zero, infinite or not given there, so a factor would change nothing; give values"
        )
    owner = targets[0] if joint or link else "every link's" if of_link else "every joint's"
    return _declared(parameter, declared, owner, _bare(key), None if of_link else model.joint(targets[0]))


def _scales_anything(parameter: Variation, model: Manipulator, tunings: Sequence[Tuning]) -> bool:
    if parameter.fields[0] in _OF_BODIES:
        return replace(varied(model, [parameter], [2.0]), believed=model.believed) != model
    drives = (drive for joint in parameter.targets for drive in drives_in_force(model.joint(joint), tunings))
    return any(_with_value(drive, field, 2.0, True) != drive for drive in drives for field in parameter.fields)


def _payload_variation(table: VaryTable, model: Manipulator) -> Variation:
    if extra := table.given & {"joint", "link"}:
        raise MetError(f"a payload is at the tool; remove {list_names(sorted(extra))}")
    if table.is_factor and table.payload is None:
        raise MetError("a point mass has no value to scale; give values in kg, or name one of the model's as payload")
    shape = NO_PAYLOAD if table.payload is None else offered_payload(model, table.payload)
    label = f"tool.{PAYLOAD}{' factor' * table.is_factor}"
    return Variation(label, (PAYLOAD,), (model.tool,), table.is_factor, shape=shape)


def _joints(
    key: str, joint: str | None, link: str | None, model: Manipulator, tunings: Sequence[Tuning]
) -> tuple[str, ...]:
    if link is not None:
        raise MetError("only a mass or a length belongs to a link; name a joint instead")
    asked = model.moving_joints if joint is None else [model.joint(joint)]
    if not (chosen := [each for each in asked if each.has_motor or key in _FRICTIONS]):
        kind = f"is linked to {asked[0].mimic.leader} and has no motor" if joint and asked[0].mimic else "is passive"
        raise MetError(f"{joint or 'every joint'} {kind}, so only its {' and '.join(_FRICTIONS)} can be varied")
    law = next((law for law, gains in LAW_GAINS.items() if key in gains), None)
    laws = {each.name: [drive.servo.law for drive in drives_in_force(each, tunings)] for each in chosen}
    if others := [each for each in chosen if law not in (None, *laws[each.name])]:
        own = laws[others[0].name][0]
        raise MetError(
            f'{key} is a gain of the law "{law}", but the law of {others[0].name} is "{own}", which takes '
            f"{list_names(LAW_GAINS[own])}; vary one of those, or gains, or name a joint that runs the other law"
        )
    return tuple(each.name for each in chosen)


def _links(what: str, joint: str | None, link: str | None, is_factor: bool, model: Manipulator) -> tuple[str, ...]:
    names = tuple(each.name for each in model.links)
    if joint is not None and link is not None:
        raise MetError("joint and link are both given; keep one")
    link = link if joint is None else model.joint(joint).child
    if link is None and not is_factor:
        amount = "a mass in kilograms" if what == MASS else "a length in metres"
        raise MetError(f"{amount} needs its link; add link, or give factors to scale every link")
    if link is None:
        return tuple(name for name in names if what == MASS or (name != model.root.name and link_length(model, name)))
    if link not in names:
        raise unknown_name("link", link, names)
    if what == LENGTH:
        require_length(model, link)
    return (link,)


def _with_field(owner: Any, field: str, value: float, is_factor: bool) -> Any:
    name, _, inner = field.partition(".")
    old = getattr(owner, name)

    def changed(number: float | None) -> float | None:
        """A factor leaves alone what is not given, such as a gain of the other law."""
        return value if not is_factor else number if number is None or math.isinf(number) else number * value

    if name == "parameters":  # a controller's, whose names are the user's own
        return replace(owner, parameters={**old, inner: changed(old[inner])})
    if field == _PAYLOAD_MASS:
        return replace(owner, payload=body_with_mass(old, value, is_factor))
    if inner:
        return replace(owner, **{name: _with_field(old, inner, value, is_factor)})
    return replace(owner, **{name: tuple(map(changed, old)) if isinstance(old, tuple) else changed(old)})


def _with_monitor(owner: Any, field: str, value: float, is_factor: bool) -> Any:
    """Return a drive, or a command that sets a monitor, with another value for the monitor that the field names."""
    _, kind, name = field.split(".")
    if not isinstance(owner, Drive):
        return _with_field(owner, name, value, is_factor)
    monitors = (_with_field(each, name, value, is_factor) if each.kind == kind else each for each in owner.monitors)
    return replace(owner, monitors=tuple(monitors))


def _with_value(owner: Any, field: str, value: float, is_factor: bool) -> Any:
    name = field.removeprefix("servo.")
    match owner:
        case SetServo() if is_factor and name not in owner.settings:
            return owner
        case SetServo():
            number = value * float(owner.settings[name]) if is_factor else value
            return replace(owner, settings={**owner.settings, name: number})
        case SetEffortLimit():
            return _with_field(owner, "limit", value, is_factor)
        case SetParameter():
            return _with_field(owner, "value", value, is_factor)
        case Drive() if name in chain(*LAW_GAINS.values()) and name not in LAW_GAINS[owner.servo.law]:
            return owner  # it is a gain of the law that the scenario changes to
    return (_with_monitor if field.startswith("monitors.") else _with_field)(owner, field, value, is_factor)


def _with_values(model: Manipulator, changes: Sequence[tuple[Variation, float]]) -> Manipulator:
    drives = {joint.name: joint.drive for joint in model.moving_joints}
    for parameter, value in changes:
        for target, field in product(parameter.targets, parameter.fields):
            if field not in _OF_BODIES:
                drives[target] = _with_value(drives[target], field, value * parameter.to_si, parameter.is_factor)
    model = model.with_drives(drives)
    for field, (parameter, value) in product(_OF_BODIES, changes):
        for target in parameter.targets if field in parameter.fields else ():
            if field == PAYLOAD:
                model = with_load(model, parameter.shape, value, parameter.is_factor)
            else:
                model = (with_link_mass if field == MASS else with_link_length)(
                    model, target, value, parameter.is_factor
                )
    return model


def varied(model: Manipulator, parameters: Sequence[Variation], values: Sequence[float]) -> Manipulator:
    """Return a completed model with these values and no other change.

    Default gains are not worked out again, and the controller keeps the model as it was, but for what is ``known``.
    """
    changes = list(zip(parameters, values, strict=True))
    # Both trees need the payload's link, so one that is not known is there with no mass.
    told = [(each, value if each.known else 0.0) for each, value in changes if each.known or PAYLOAD in each.fields]
    return with_belief(_with_values(model, changes), _with_values(model.nominal, told) if told else model.nominal)


def present_value(variation: Variation, scenario: Scenario) -> float | None:
    """Return the value that the unchanged scenario has, in the file's unit; for several, the first's."""
    field, model = variation.fields[0], scenario.model
    if variation.is_factor:
        return 1.0
    if field.startswith(("servo.", "effort_limit")) and variation.targets:
        drives = drives_in_force(model.joint(variation.targets[0]), tunings_of(scenario))
        owner: Any = next((each for each in reversed(drives) if attrgetter(field)(each) is not None), drives[0])
    elif variation.commands:
        owner = scenario.commands[variation.commands[0]][1]
        field = field.rpartition(".")[2] if field.startswith("monitors.") else field
    elif field in _OF_BODIES:
        masses = {link.name: link.mass for link in model.links}
        link = variation.targets[0]
        return variation.shape.mass if field == PAYLOAD else masses[link] if field == MASS else link_length(model, link)
    else:
        owner = model.joint(variation.targets[0]).drive
    for name in field.split(".", 1 if field.startswith("parameters.") else 2):
        if isinstance(owner, tuple):
            owner = next(each for each in owner if each.kind == name)
        else:
            owner = owner[name] if isinstance(owner, Mapping) else getattr(owner, name)
    value = owner[0] if isinstance(owner, tuple) else owner
    return None if value is None or math.isinf(value) else value / variation.to_si


def _monitor_variation(table: VaryTable, kind: str, scenario: Scenario) -> Variation:
    """Return the variation of a monitor wherever it is on: in the model, and in the scenario's commands."""
    if kind not in MONITORS:
        raise unknown_name("monitor", kind, MONITORS)
    if extra := table.given & {"link", "command", "motion"}:
        raise MetError(f"a monitor belongs to a joint; remove {list_names(sorted(extra))}")
    model, name, declared = scenario.model, table.parameter, monitor_parameters(kind)[:2]
    if not (found := next((each for each in declared if name in (*each.file_keys, each.name)), None)):
        raise unknown_name("parameter", name, [each.file_keys[0] for each in declared])
    if not table.is_factor and name not in found.file_keys:
        raise MetError(f"values of {name} need a unit; write {' or '.join(found.file_keys)}")
    joints = {
        joint.name: joint for joint in (model.moving_joints if table.joint is None else [model.joint(table.joint)])
    }
    targets = [j for j in joints if any(each.kind == kind and each.threshold for each in joints[j].drive.monitors)]
    commands = {
        place: each.joint
        for place, (_, each) in enumerate(scenario.commands)
        if isinstance(each, SetMonitor) and each.kind == kind and each.threshold and each.joint in joints
    }
    if not (targets or commands):
        raise MetError(
            f"{table.joint or 'the arm'} has no {kind} monitor to vary; set one in the model or the scenario"
        )
    unit = "" if table.is_factor else _spellings(found.key or found.name)[name]
    for joint in (*targets, *commands.values()) if unit else ():
        _require_unit_suits(found.key, unit, joints[joint])
    label = f"{table.joint or 'all'}.{kind}.{f'{found.name} factor' if table.is_factor else name}"
    fields = (f"monitors.{kind}.{found.name}",)
    variation = Variation(label, fields, tuple(targets), table.is_factor, _TO_SI.get(unit, 1.0), tuple(commands))
    return _declared(
        variation, found, f"{table.joint or ''} {kind}", found.name, joints[next(chain(targets, commands.values()))]
    )


def _parameter_variation(table: VaryTable, values: Mapping[int, float]) -> Variation:
    """Return the variation of a controller's parameter, which has these values in the commands at these places."""
    if table.is_factor and not any(values.values()):
        raise MetError(f"{table.parameter} is zero there, so a factor would change nothing; give values")
    label = f"controller.{table.parameter}{' factor' * table.is_factor}"
    variation = Variation(label, (f"parameters.{table.parameter}",), (), table.is_factor, commands=tuple(values))
    return _declared(variation, Parameter(), "controller", table.parameter, None)


def command_numbers(command: Command) -> list[Parameter]:
    """Return the declarations of the single numbers that a study can vary in a command."""
    if isinstance(command, AddPayload):
        return [replace(_DECLARED[MASS], words="the payload's mass", key=MASS, name=_PAYLOAD_MASS)]
    return [each for each in parameters_of(type(command)) if each.kind is float and each.words]


def _command_variation(table: VaryTable, scenario: Scenario) -> Variation:
    """Return the variation of a declared parameter, in each of the scenario's commands that the table selects."""
    chosen = _selected_commands(table, scenario)
    first, name, is_factor = next(iter(chosen.values())), table.parameter, table.is_factor
    own = {place: each.parameters for place, each in chosen.items() if isinstance(each, SetController)}
    if values := {place: parameters[name] for place, parameters in own.items() if name in parameters}:
        given = ((place, each) for place, (_, each) in enumerate(scenario.commands) if isinstance(each, SetParameter))
        return _parameter_variation(table, values | {place: each.value for place, each in given if each.name == name})
    declared = command_numbers(first)
    found = next((each for each in declared if name in (*each.file_keys, each.name)), None)
    if found is None:
        names = dict.fromkeys(name for parameters in own.values() for name in parameters)
        raise unknown_name("parameter", name, [*names, *(each.file_keys[0] for each in declared)])
    if not is_factor and name not in found.file_keys:
        raise MetError(f"values of {name} need a unit; write {' or '.join(found.file_keys)}")
    if is_factor and not any(map(attrgetter(found.name), chosen.values())):
        raise MetError(f"{found.words} is zero or not given there, so a factor would change nothing; give values")
    unit = "" if is_factor else _spellings(found.key or found.name)[name]
    for command in chosen.values() if unit and "{}" in found.unit else ():
        _require_unit_suits(found.key, unit, scenario.model.joint(vars(command)["joint"]))
    owner = ".".join(filter(None, [table.joint or table.motion, table.command])) or "all"
    label = f"{owner}.{f'{found.name} factor' if is_factor else name}"
    variation = Variation(label, (found.name,), (), is_factor, _TO_SI.get(unit, 1.0), tuple(chosen))
    joint = scenario.model.joint(vars(first)["joint"]) if "{" in found.unit and vars(first).get("joint") else None
    words = " ".join(filter(None, [table.joint or table.motion, table.command])) or "every motion's"
    return _declared(variation, found, words, found.name.rpartition(".")[2], joint)


def _selected_commands(table: VaryTable, scenario: Scenario) -> dict[int, Command]:
    """Return them by their places. With no ``command``, they are those that play a motion."""
    if table.link is not None:
        raise MetError("only a mass or a length belongs to a link; remove link")
    if table.command == SetController.key and table.joint is not None:
        raise MetError("a controller's parameters are for all of its joints; remove joint")
    by_key: dict[str, dict[int, Command]] = {}
    for place, (_, command) in enumerate(scenario.commands):
        for key in command.spellings():
            by_key.setdefault(key, {})[place] = command
    if table.command is not None and table.command not in by_key:
        raise unknown_name("command", table.command, by_key).with_hint("it must be one that the scenario gives")
    if not (chosen := by_key.get(table.command or "play")):
        raise MetError("its scenario plays no motion; add a [[command]] with play")
    for kind, field, wanted in (("joint", "joint", table.joint), ("motion", "name", table.motion)):
        if wanted is not None:
            names = {place: vars(command).get(field) for place, command in chosen.items()}
            if wanted not in names.values():
                raise unknown_name(kind, wanted, dict.fromkeys(filter(None, names.values())))
            chosen = {place: command for place, command in chosen.items() if names[place] == wanted}
    return chosen


def varied_commands(scenario: Scenario, variations: Sequence[Variation], values: Sequence[float]) -> Scenario:
    """Return the scenario with these values in its commands. The engine checks each against its declared range."""
    commands = list(scenario.commands)
    for each, value in zip(variations, values, strict=True):
        for place, field in product(each.commands, each.fields):
            tick, command = commands[place]
            commands[place] = tick, _with_value(command, field, value * each.to_si, each.is_factor)
    return replace(scenario, commands=tuple(commands))

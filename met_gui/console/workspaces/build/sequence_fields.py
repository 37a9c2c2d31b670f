"""The fields of a scenario's [[command]] and [[cue]] tables, made from their declarations."""

import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal, get_args, get_origin

from met_gui.console.formatting import spoken
from met_gui.console.workspaces.build.form import Field, bare_type
from met_gui.engine.commands import Command
from met_gui.engine.feature import Blueprint
from met_gui.errors import MetError
from met_gui.features.cartesian.state import FRAMES
from met_gui.features.catalog import COMMANDS
from met_gui.files.parameters import parameters_of
from met_gui.files.toml_document import Data, get_at, set_at
from met_gui.files.toml_file import Table
from met_gui.files.toml_text import value_text
from met_gui.model.drive import RESPONSES, SERVO_SETTINGS
from met_gui.model.structure import PAYLOAD_FRAMES
from met_gui.motion.ik.goals import GOALS
from met_gui.motion.ik.task import METHODS
from met_gui.scenario.schema import SPELLINGS, CameraTable, CommandTable, CueTable

_Keys = tuple[str | int, ...]
OWNERS: dict[str, type[Command]] = {key: command for command in COMMANDS for key in command.spellings()}
# The type of the value of each key that a [[command]] may have.
SCHEMAS = {key: each.schema for key, each in SPELLINGS.items()}
SCHEMAS |= {key: each.annotation for key, each in CommandTable.model_fields.items() if key != "at_s"}
_BY_JOINT = {"move": "", "step": "", "rates": "_s"}  # each with what follows the unit in its keys
_UNITS = {"xyz": "m", "com": "m", "size": "m", "reach": "m", "fixture": "m", "mass": "kg", "force": "N"}
_UNITS |= {"moment": "N·m", "gravity": "m/s²", "velocity": "m/s", "gyration_radius": "m"}
_UNITS |= dict.fromkeys(("xx", "yy", "zz", "xy", "xz", "yz"), "kg·m²")
_EFFORTS = ("effort_limit", "limit"), ("torque", "effort"), ("sweep", "amplitude")
_TITLES = {"xyz": "Position", "rpy_deg": "Attitude", "com": "Centre of mass"}
_LONGEST_TEXT = 1000  # that a field holds


def about(key: str) -> str:
    """Return the first sentence that a command's class has on itself, if any."""
    words = (OWNERS[key].__doc__ or "") if key in OWNERS else ""
    is_own = key in OWNERS and not words.startswith(f"{OWNERS[key].__name__}(")
    return words.partition("\n")[0].partition(". ")[0].replace("``", "").removesuffix(".") + "." if is_own else ""


def _is_table(hint: Any) -> bool:
    return isinstance(hint, type) and get_origin(hint) is None and issubclass(hint, Table)


def _read_list(keys: _Keys, table: Data) -> str | None:
    return None if (value := get_at(table, keys)) is None else ", ".join(value)


def _write_list(keys: _Keys, table: Data, text: str | None, data: Data) -> None:
    set_at(table, keys, text and [word.strip() for word in text.split(",")])


def _read_toml(keys: _Keys, table: Data) -> str | None:
    return None if (value := get_at(table, keys)) is None else value_text(value)


def _write_toml(keys: _Keys, table: Data, text: str | None, data: Data) -> None:
    try:
        set_at(table, keys, text and tomllib.loads(f"value = {text}")["value"])
    except (ValueError, RecursionError):
        raise MetError('write a list as [1, 2], and a table as { name = 1, other = "text" }') from None


def _fields(hint: Any, keys: _Keys, table: Data, *, slides: bool = False, default: Any = None) -> Iterator[Field]:
    """Yield a field for each plain value at the keys. What no simple field suits is typed as in the file."""
    hint, key = bare_type(hint), str(keys[-1])
    if _is_table(hint):
        names = hint.model_fields
        for name, info in names.items():
            in_degrees, in_metres = (name.replace(old, new) for old, new in (("_m", "_deg"), ("_deg", "_m")))
            other_unit = in_degrees if not slides else in_metres
            if not ("_rad" in name and name.replace("_rad", "_deg") in names) and other_unit not in names.keys() - {
                name
            }:
                default = None if info.is_required() or info.default_factory else info.default
                yield from _fields(info.annotation, (*keys, name), table, slides=slides, default=default)
        return
    made = Field.of_hint(keys, hint, default)
    within = f"{spoken(str(keys[-2]))}: " if len(keys) > 2 and isinstance(keys[-2], str) else ""
    made = replace(made, title=within + _TITLES.get(key, made.title), unit=made.unit or _UNITS.get(key, ""))
    if get_origin(hint) is list and get_args(hint) == (str,):
        read, write = partial(_read_list, keys), partial(_write_list, keys)
        yield replace(made, kind=str, default=None, read=read, write=write, help="Names, with commas between them")
    elif get_origin(hint) in (list, dict):
        if len(_read_toml(keys, table) or "") < _LONGEST_TEXT:
            read, write = partial(_read_toml, keys), partial(_write_toml, keys)
            yield replace(made, kind=str, default=None, read=read, write=write, help="As in a scenario's file")
    elif hint != Literal[True] and len(_read_toml(keys, table) or "") < _LONGEST_TEXT:
        yield made


def _names(key: str, name: str, blueprint: Blueprint) -> tuple[str, ...]:
    """Return what a key that names a part of the arm may be."""
    model = blueprint.arm
    if name in ("joint", "engage", "disengage"):
        return tuple(joint.name for joint in model.moving_joints if not joint.mimic)
    if name == "frame":
        return FRAMES if key == "fly" else tuple(dict.fromkeys((model.tool, *blueprint.frame_names)))
    lists: dict[str, tuple[str, ...]] = {
        "pose": ("home", *model.poses),
        "port": tuple(port.name for port in model.ports),
    }
    lists |= {"link": tuple(blueprint.beams), "goal": tuple(GOALS), "method": tuple(METHODS), "response": RESPONSES}
    lists |= dict.fromkeys(("payload", "slot", "remove_payload"), PAYLOAD_FRAMES)
    return tuple(dict.fromkeys(lists.get(name, ())))


def _keeping(declared: Field, key: str, table: Data, value: Any, data: Data) -> None:
    """A command whose last value is emptied is still that command."""
    was = table[key]
    declared.put(table, value, data)
    table.setdefault(key, {} if isinstance(was, dict) else was)


def command_fields(key: str, table: Data, blueprint: Blueprint, waypoint: int = 0) -> list[Field]:
    """Return the fields of a [[command]] that has that key. Of a list of waypoints, they are those of one."""
    joints, hint, at = (
        {joint.name: joint for joint in blueprint.arm.moving_joints},
        bare_type(SCHEMAS[key]),
        list[Any]([key]),
    )
    if key in _BY_JOINT:
        units = {name: "m" if each.unit == "m" else "deg" for name, each in joints.items() if not each.mimic}
        found = [Field.of_hint((key, f"{name}_{unit}{_BY_JOINT[key]}"), float) for name, unit in units.items()]
    else:
        if key == "waypoints":
            hint, at = get_args(hint)[0], [key, waypoint]
        kind = joints[joint].kind if (joint := get_at(table, (key, "joint"))) in joints else "revolute"
        parameters = (*parameters_of(OWNERS[key]), *SERVO_SETTINGS.values()) if key in OWNERS else ()
        usual = (replace(each, default=None) if each.required or key == "servo" else each for each in parameters[::-1])
        declared, found = {made.keys[-1]: made for made in (Field.of(each, kind) for each in usual)}, []
        for each in _fields(hint, tuple(at), table, slides=kind == "prismatic"):
            name, is_plain = str(each.keys[-1]), not each.write
            if is_plain and len(each.keys) <= 2 and (own := declared.get(name)):
                each = replace(each, unit=own.unit or each.unit, help=own.help, choices=own.choices or each.choices)
                each = replace(each, default=own.default if each.default is None else each.default)
            if (key, name) in _EFFORTS:
                each = replace(each, unit="N" if kind == "prismatic" else "N·m")
            if choices := each.choices or (_names(key, name, blueprint) if is_plain and each.kind is str else ()):
                given = each.value_in(table)  # a name that the list lacks must still be shown
                each = replace(each, choices=tuple(dict.fromkeys((*choices, given) if given else choices)))
            found.append(each)
        found.sort(key=lambda each: each.keys[-1] not in ("joint", "kind", "name"))
    return [replace(each, write=partial(_keeping, each, key)) for each in found]


def first_value(key: str, blueprint: Blueprint, joint: str, place: list[float]) -> Any:
    """Return a value to start a new command from: what it must name, and the tool's ``place`` for where it must go."""
    hint = bare_type(SCHEMAS[key])
    if key in ("line", "follow", "waypoints"):
        return [{"xyz": place}] if key == "waypoints" else {"xyz": place}
    if not _is_table(hint):
        starts = {Literal[True]: True, bool: True, float: 0.0, str: next(iter(_names(key, key, blueprint)), "")}
        return starts.get(hint, {list: [], dict: {}, tuple: list(blueprint.arm.gravity)}.get(get_origin(hint)))
    needed = {name for name, info in hint.model_fields.items() if info.is_required()}
    choices = {each.keys[-1]: each.choices for each in command_fields(key, {key: {}}, blueprint) if each.choices}
    return {name: joint if name == "joint" and joint else choices[name][0] for name in choices if name in needed}


def camera_fields() -> list[Field]:
    titles = {"look_at": ("Look at", "m"), "span_m": ("Span", "m"), "move_s": ("Reached over", "s")}
    found: Iterable[Field] = sorted(_fields(CameraTable, ("camera",), {}), key=lambda each: each.unit != "°")
    found = (
        replace(f, title=titles[f.keys[1]][0], unit=titles[f.keys[1]][1]) if f.keys[1] in titles else f for f in found
    )
    return [replace(each, write=partial(_keeping, each, "camera")) for each in found]


def caption_fields(table: Data, blueprint: Blueprint) -> list[Field]:
    def write(table: Data, text: str | None, data: Data) -> None:
        table["caption"] = text or ""  # which ends the caption before

    def read_plots(table: Data) -> str:
        return "; ".join(map(", ".join, table.get("plots", ())))

    def write_plots(table: Data, text: str | None, data: Data) -> None:
        table["plots"] = text and [plot.replace(",", " ").split() for plot in text.split(";") if plot.strip()]

    joints = tuple(joint.name for joint in blueprint.arm.moving_joints)
    plots = "The channels to plot, with a semicolon between plots: elbow.position, elbow.command; elbow.torque"
    return [
        Field(("caption",), "Caption", kind=str, help="Shown until the next caption. Empty shows none", write=write),
        Field.of_key(CueTable, "speed", unit="×", help="The speed of playing from here on, as a multiple of real time"),
        Field.of_key(CueTable, "select", choices=joints, help="The joint that is selected from here on"),
        Field(("plots",), "Plots", kind=str, help=plots, read=read_plots, write=write_plots),
        Field.of_key(CueTable, "plot_span_s", help="The time across the plots"),
        Field.of_key(CueTable, "exaggeration", unit="×", help="Of the booms' bending, as drawn"),
    ]

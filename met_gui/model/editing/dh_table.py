"""An arm as a Denavit-Hartenberg table: its rows, pasting them from a spreadsheet, and the templates made of them."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from met_gui.errors import MetError, within
from met_gui.files.toml_document import Data, plain, remove_at
from met_gui.files.toml_text import Inline, toml_text
from met_gui.model.editing.links import give_plain_shapes, links_following
from met_gui.model.editing.tree import DH_KEYS, add_joint, keep_poses_within, remove_joint, rename_joint, set_joint_type
from met_gui.model.mass_properties import DENSITIES

COLUMNS = ("name", "type", "theta", "d", "a", "alpha", "lower", "upper")
_HEADINGS = {
    "name": "name|joint|link|i|j|#",
    "type": "type|kind",
    "theta": "theta|θ|offset",
    "d": "d",
    "a": "a|r",
    "alpha": "alpha|α",
    "lower": "lower|min|qmin",
    "upper": "upper|max|qmax",
}
_NUMBER = r"(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"
_VARIABLE = re.compile(r"^(q|θ|theta|d)_?\d*\*?(?=$|[-+])")
_LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "inch": 0.0254, "inches": 0.0254, "ft": 0.3048}
_MOST_ROWS = 100


def dh_rows(data: Data) -> tuple[str, list[Data]]:
    """Return the key of the convention, and the chain of joints from the root that have a row in it."""
    joints = data.get("joint", [])
    key = next((key for joint in joints for key in DH_KEYS if key in joint), DH_KEYS[0])
    below = {joint["parent"]: joint for joint in joints if key in joint}
    children = {joint["child"] for joint in below.values()}
    rows = [joint for joint in below.values() if joint["parent"] not in children][:1]
    while rows and rows[-1]["child"] in below:
        rows.append(below[rows[-1]["child"]])
    return key, rows


def cell(joint: Data, key: str, column: str) -> Any:
    """Return a name, a type, or a number in degrees or metres."""
    if column in ("name", "type"):
        return joint.get(column) or "revolute"
    if column in ("d", "a"):
        return joint[key].get(column, 0)
    if column in ("theta", "alpha"):
        return joint[key].get(f"{column}_deg", math.degrees(joint[key].get(f"{column}_rad", 0)))
    radians = joint.get("limits_rad", (-math.inf, math.inf))
    return (joint.get("limits_deg") or joint.get("limits_m") or [*map(math.degrees, radians)])[column == "upper"]


def _bare(text: str) -> str:
    return re.sub(r"\s", "", text.casefold()).replace("−", "-").replace("π", "pi")


def _number(text: str, is_angle: bool, unit: str, *, varies: bool = False) -> float:
    """A multiple of π is in radians. Where the joint ``varies`` the cell, its variable in "q2 - 90" counts as zero."""
    bare = (_VARIABLE.sub("", _bare(text)) if varies else _bare(text)) or "0"
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", bare):
        raise MetError(f"{bare} can be read two ways; type {bare.replace(',', '')} or {bare.replace(',', '.')}")
    if bare.lstrip("+-") == "inf":
        return float(bare)
    units = "°|deg|rad" if is_angle else "|".join(_LENGTHS)
    found = re.fullmatch(rf"([-+]?)({_NUMBER})?\*?(pi(?:\(\))?)?(?:/([1-9]\d*))?({units})?", bare)
    if not (found and (found[2] or found[3])) or (found[3] and not is_angle):
        raise MetError(f"{text!r} will not do; type a number, such as {'90 or pi/2' if is_angle else '0.4 or 400 mm'}")
    value = float(found[1] + (found[2] or "1").replace(",", ".")) / int(found[4] or 1)
    size = 180.0 if found[3] else ({"rad": math.degrees(1.0)} if is_angle else _LENGTHS).get(found[5] or unit, 1.0)
    return float(f"{value * size:.12g}")


def set_cell(data: Data, joint: Data, key: str, column: str, text: str, unit: str = "") -> None:
    """``unit`` is that of a number that names none, if it is not degrees or metres."""
    slides = joint.get("type") == "prismatic"
    if column == "name":
        rename_joint(data, joint["name"], f"joint_{text}" if text.isdigit() else text)
    elif column == "type":
        kinds = [kind for kind in ("revolute", "prismatic", "fixed") if text and kind.startswith(text.casefold())]
        if not kinds:
            raise MetError(f"{text!r} will not do; type R, P or F, for revolute, prismatic or fixed")
        set_joint_type(data, joint["name"], kinds[0])
    elif column in ("lower", "upper"):
        limits = [cell(joint, key, each) for each in ("lower", "upper")]
        limits[column == "upper"] = _number(text or ("inf" if column == "upper" else "-inf"), not slides, unit)
        joint.pop("limits_rad", None)
        joint["limits_m" if slides else "limits_deg"] = limits
        keep_poses_within(data, joint["name"])
    else:
        is_angle = column in ("theta", "alpha")
        value = _number(text, is_angle, unit, varies=column == ("d" if slides else "theta"))
        if value != cell(joint, key, column):
            remove_at(joint[key], (f"{column}_rad",))
            joint[key][f"{column}_deg" if is_angle else column] = value


def _heading(text: str) -> tuple[str, str] | None:
    """Return the column and the unit of a heading such as "alpha(i-1) [rad]"."""
    unit = re.search(
        rf"(?<![a-z])(rad(?=ians?\b|\b)|(?:{'|'.join(_LENGTHS)})(?![a-z]|\s+[a-z]))", text := text.casefold()
    )
    for column, words in _HEADINGS.items():
        if re.match(rf"({words})(_?[ijn])?(?![a-z\d])(?!_\d)", text):
            return column, unit[1] if unit else ""
    return None


def paste_rows(data: Data, text: str, row: int, column: int, tool: str, folder: Path, *, stretch: bool = True) -> None:
    """Write cells from a place on, and add the joints that they need.

    With a line of headings the text is the whole table, and its columns may come in any order.
    """
    separator = next((each for each in ("\t", ";", ",") if each in text), None)
    lines = [[each.strip() for each in line.split(separator)] for line in text.splitlines() if line.strip()]
    if not lines or len(lines) > _MOST_ROWS:
        raise MetError(f"the clipboard has {len(lines)} lines; copy from 1 to {_MOST_ROWS} rows of a table")
    columns = [_heading(each) for each in lines[0]]
    named = [each[0] for each in columns if each]
    if is_whole := {"d", "a", "alpha"} <= {*named}:
        for twice in (name for name in named if named.count(name) > 1 and name != "name"):
            raise MetError(f"two headings stand for {twice}; copy the table with one of them")
        if any(re.match(r"(alpha|α)\W*_?\W*[ijn]-1", _bare(each)) for each in lines[0]):  # as Craig heads it
            set_convention(data, "modified_dh")
        lines, row = lines[1:], 0
    elif (widest := max(map(len, lines))) > len(COLUMNS) - column:
        raise MetError(f"{widest} columns do not fit from there; select a cell further left, or copy the headings too")
    else:
        columns = [(name, "") for name in COLUMNS[column:]]
    if not lines:
        raise MetError("the clipboard has only the headings; copy the rows too")
    key, rows = dh_rows(data)
    for _ in range(row + len(lines) - len(rows)):
        add_joint(data, dh_rows(data)[1][-1]["child"], tool, folder)
    for joint in reversed(rows[len(lines) :] if is_whole else []):
        remove_joint(data, joint["name"])
    with links_following(data, folder, stretch=stretch):  # for the links that were just added
        for number, (joint, cells) in enumerate(zip(dh_rows(data)[1][row:], lines, strict=False), row + 1):
            if is_whole:
                joint[key] = {}
            given = [(*heading, each) for heading, each in zip(columns, cells, strict=False) if heading]
            varied = [name for name, _, each in given if name in ("theta", "d") and _VARIABLE.match(_bare(each))]
            if is_whole and "type" not in named and len(varied) == 1 and "theta" in named:
                set_joint_type(data, joint["name"], "prismatic" if varied == ["d"] else "revolute")
            for name, unit, each in sorted(given, key=lambda entry: COLUMNS.index(entry[0])):
                with within(f"row {number}, {name}"):
                    set_cell(data, joint, key, name, each, unit)


def set_convention(data: Data, key: str) -> None:
    """Read the same numbers in the other convention, which makes another arm."""
    old, rows = dh_rows(data)
    for joint in rows:
        joint[key] = joint.pop(old)


# Name, θ, d, a and α in the standard convention, then the limit either way and the position at home.
_Row = tuple[str, float, float, float, float, float, float]
TEMPLATES: dict[str, Sequence[_Row]] = {
    "3-joint arm": (
        ("waist", 0, 0.35, 0, 90, 170, 0),
        ("shoulder", 90, 0, 0.45, 0, 100, -30),
        ("elbow", 0, 0, 0.4, 0, 130, -75),
    ),
    "6-joint arm": (
        ("waist", 0, 0.35, 0, -90, 170, 0),
        ("shoulder", -90, 0, 0.45, 0, 100, 20),
        ("elbow", 90, 0, 0, 90, 120, 70),
        ("forearm_roll", 0, 0.4, 0, -90, 170, 0),
        ("wrist_pitch", 0, 0, 0, 90, 110, 60),
        ("wrist_roll", 0, 0.14, 0, 0, 175, 0),
    ),
    "7-joint arm": (
        ("shoulder_yaw", 0, 0.35, 0, -90, 170, 0),
        ("shoulder_pitch", 0, 0, 0, 90, 110, 25),
        ("upper_arm_roll", 0, 0.42, 0, -90, 170, 0),
        ("elbow", 0, 0, 0, 90, 110, 75),
        ("forearm_roll", 0, 0.4, 0, -90, 170, 0),
        ("wrist_pitch", 0, 0, 0, 90, 110, 50),
        ("wrist_roll", 0, 0.14, 0, 0, 175, 0),
    ),
    "Arm from a DH table": (("joint_1", 0, 0.3, 0, 0, 170, 0),),
}
_THICKEST, _THINNEST = 0.055, 0.035  # [m] the rods' radii


def template_text(name: str) -> str:
    """Return the model file of a template. Its drives are left for MET to estimate, until they are given."""
    rows = TEMPLATES[name]
    links = ["base", *(f"link_{k + 1}" for k in range(len(rows)))]
    joints = [
        {
            **{"name": joint, "parent": links[k], "child": links[k + 1]},
            "standard_dh": Inline(theta_deg=theta or None, d=d or None, a=a or None, alpha_deg=alpha or None),
            "limits_deg": [-limit, limit],
        }
        for k, (joint, theta, d, a, alpha, limit, _) in enumerate(rows)
    ]
    source = "Uniform solids of the links' shapes, from a template. They describe no hardware."
    data: Data = {
        **{"name": name if len(rows) > 1 else "New arm", "tool": "tool"},
        "provenance": [{"values": "Masses and inertias", "status": "estimate", "source": source}],
        "pose": {"home": {f"{row[0]}_deg": row[-1] for row in rows}},
        **{"joint": joints, "frame": [{"name": "tool", "link": links[-1]}], "link": [{"name": each} for each in links]},
    }
    data = plain(data)
    for k, link in enumerate(data["link"]):
        radius = _THICKEST + (_THINNEST - _THICKEST) * k / len(rows)
        give_plain_shapes(data, link["name"], radius, DENSITIES["Hollow link"], Path())
        link["visual"] = [*map(Inline, link["visual"])]
    return toml_text(data)

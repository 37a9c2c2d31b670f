"""The fields of the Scene page's forms."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from met_gui.console.workspaces.build import scene_edits as edits
from met_gui.console.workspaces.build.form import Field
from met_gui.console.workspaces.build.scene_edits import Thing
from met_gui.errors import MetError
from met_gui.files.toml_document import Data, plain, set_at
from met_gui.files.toml_text import Inline
from met_gui.model.contact import Capture
from met_gui.model.geometry import Array
from met_gui.model.toml.schema import CaptureTable, OfferedPayloadTable, PortTable, VisualTable

PRIMITIVES = ("box", "cylinder", "cone", "sphere")
_FREE, _PARKED, _HELD, _OFFERED = "free", "parked", "held by the tool", "only offered"
_COLOUR = "Give red, green and blue in hexadecimal, such as #b08d57"
_AXES = ("x", "y", "z")
_POSITION = Field(("xyz",), "Position", "m", parts=_AXES, default=(0, 0, 0))
_ROTATION = Field(("rpy_deg",), "Rotation", "°", parts=("roll", "pitch", "yaw"), default=(0, 0, 0))


def _centred(field: Field, then: Callable[[Data, Data, Data], object] = lambda table, before, data: None) -> Field:
    """Return a field that suits a shape between two points too. ``then`` gets its table, the old data and the new."""

    def write(table: Data, value: Any, data: Data) -> None:
        if field.kind is float and value is not None and not np.isfinite(value).all():
            raise MetError("give a finite number")
        before = plain(data)
        field.put(edits.centre_shape(table), (0, 0, 0) if value is None and field.name == "xyz" else value, data)
        then(table, before, data)

    return replace(field, read=lambda table: field.value_in(edits.centre_shape(plain(table))), write=write)


def _set_colour(table: Data, text: str | None, data: Data) -> None:
    if text and not text.startswith("#") and text not in data.get("colours", {}):
        raise MetError(_COLOUR.lower())
    set_at(table, ("colour",), text)


def _start_of(table: Data) -> str:
    is_placed = not table.keys().isdisjoint(("xyz", "rpy_deg", "rpy_rad"))
    return _HELD if table.get("held") else _PARKED if table.get("parked") else _FREE if is_placed else _OFFERED


def thing_fields(thing: Thing, table: Data, frames: Sequence[str], tool_pose: Array) -> list[Field]:
    def take_along(table: Data, before: Data, data: Data) -> None:
        change = edits.pose_of(table) @ np.linalg.inv(edits.pose_of(edits.tables_of(before, thing)[0]))
        for other in edits.tables_of(data, thing)[1:]:
            edits.place(other, change @ edits.pose_of(other))

    def set_start(table: Data, start: str, data: Data) -> None:
        if start in (_HELD, _OFFERED):
            for key in ("xyz", "rpy_deg", "rpy_rad"):
                table.pop(key, None)
        elif _start_of(table) in (_HELD, _OFFERED):
            edits.place(table, tool_pose)
        set_at(table, ("held",), start == _HELD or None)
        set_at(table, ("parked",), start == _PARKED or None)

    name = Field(("name",), "Name", kind=str, write=lambda _, text, data: edits.rename(data, thing, text or ""))
    origin = {"obstacle": "its first shape's centre", "payload": "its fixture", "port": "its frame"}[thing.kind]
    pose = [_centred(replace(each, help=f"Of {origin}"), take_along) for each in (_POSITION, _ROTATION)]
    if thing.kind == "obstacle":
        return [name, *pose]
    if thing.kind == "port":
        tip = "The link or frame that carries it"
        return [name, Field.of_key(PortTable, "frame", title="Carried by", choices=tuple(frames), help=tip), *pose]
    tip = "A parked payload stays still until it is grappled. One that is only offered is added during a run"
    starts = _FREE, _PARKED, _HELD, _OFFERED
    inertia = "The sides of a uniform box with its inertia. They follow its shape until you change them"
    return [
        name,
        Field(("start",), "At the start", kind=str, choices=starts, help=tip, read=_start_of, write=set_start),
        *(pose if _start_of(table) in (_FREE, _PARKED) else ()),
        Field.of_key(OfferedPayloadTable, "mass", unit="kg"),
        Field.of_key(OfferedPayloadTable, "com", title="Centre of mass", unit="m", help="From its fixture"),
        Field(("size",), "Inertia of a box", "m", parts=_AXES, help=inertia, replaces=("inertia", "gyration_radius")),
    ]


def shape_fields(thing: Thing, shape: Data, is_alone: bool, folder: Path, up: Array) -> list[Field]:
    def refit(table: Data, before: Data, data: Data) -> None:
        if np.count_nonzero(np.ptp(edits.bounds(table, folder), axis=0)) < (2 if table["shape"] == "mesh" else 3):
            raise MetError("the shape would have no size; give more than 0")
        if thing.kind == "payload":
            edits.refit_payload(edits.tables_of(data, thing)[0], edits.tables_of(before, thing)[0], folder, up)

    def set_kind(table: Data, kind: str, data: Data) -> None:
        if kind != table["shape"]:
            size = np.ptp(edits.bounds(table, folder), axis=0)
            for key in edits.SHAPE_KEYS:
                table.pop(key, None)
            table |= edits.primitive(kind, size)

    def key(name: str, unit: str = "m", **more: Any) -> Field:
        return Field.of_key(VisualTable, name, unit=unit, **more)

    kind = shape["shape"]
    sizes = {
        "box": [Field(("size",), "Size", "m", parts=_AXES)],
        "sphere": [key("radius")],
        "hull": [],
        "mesh": [key("file", "", help="From the scene's folder"), key("scale", "")],
    }.get(kind, [key("radius"), key("length"), key("top_radius", help="At the end along its z")])
    sizes.insert(0, key("shape", "", title="Kind", choices=tuple(dict.fromkeys((*PRIMITIVES, kind))), write=set_kind))
    where = "In the world" if thing.kind == "obstacle" else f"In the {thing.kind}'s frame"
    pose = () if is_alone and thing.kind == "obstacle" else (_POSITION, _ROTATION)
    split = key("split", "", title="Keep hollows", help="Be solid as several convex pieces, and not as its hull")
    return [
        *(_centred(each, refit) for each in sizes),
        *(_centred(replace(each, help=where)) for each in pose),
        *([split] if kind == "mesh" else []),
        Field(("colour",), "Colour", kind=str, help=_COLOUR, write=_set_colour),
        key("friction", "", help="Coulomb's coefficient. With none, the model's counts"),
        key("stiffness", "N/m", help="Of a touch. With none, the model's counts"),
        key("damping", "N·s/m", help="Of a touch. With none, the model's counts"),
    ]


def capture_fields(thing: Thing, table: Data) -> list[Field]:
    """Return those of a port's latches, or of a payload's fixture."""
    at = "latches" if thing.kind == "port" else "fixture"

    def key(name: str, title: str, tip: str, **more: Any) -> Field:
        return Field.of_key(CaptureTable, name, (at,), title=title, help=tip, **more)

    def set_fixture(table: Data, on: bool, data: Data) -> None:
        set_at(table, (at,), Inline(offset=Capture().offset) if on else None)

    envelope = [
        key("offset", "Distance", "The most by which the two frames may be apart", unit="m"),
        key("angle_deg", "Angle", "The most by which they may be out of line", default=math.degrees(Capture().angle)),
        key("speed_m_s", "Speed", "The most at which they may move past each other"),
        key("snare_s", "Time to snare", "In which it takes hold"),
        key("rigidise_s", "Time to rigidise", "In which it then pulls the two frames together"),
        key("stiffness", "Stiffness", "Once it has taken hold. With none, MET suits it to the masses", unit="N/m"),
    ]
    if thing.kind == "port":
        return envelope
    tip = "Without one it is grappled at any attitude, and the tool may not touch it"
    has_one = Field((at,), "Has a fixture", kind=bool, help=tip, read=lambda table: at in table, write=set_fixture)
    return [has_one, *(envelope if at in table else ())]


BERTH_FIELDS = [
    replace(each, keys=("berth", *each.keys), help="Of the frame that meets a port's, from the payload's fixture")
    for each in (_POSITION, _ROTATION)
]

"""Changes to a scene's plain data: new things, and moving, resizing, renaming, copying and removing one."""

from collections.abc import Collection
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from met_gui.collision.shapes import outline
from met_gui.errors import MetError
from met_gui.files.toml_document import Data, plain, set_at
from met_gui.files.toml_text import Inline
from met_gui.model.editing import links
from met_gui.model.geometry import Array, MeshFile, Placement, Visual, rotation_onto
from met_gui.model.meshes import MeshPart, read_mesh
from met_gui.model.toml.schema import VisualTable
from met_gui.model.toml.shapes import read_visual
from met_gui.scene.mesh import transformed
from met_gui.scene.props import CUBE

KINDS = ("obstacle", "payload", "port")
SHAPE_KEYS = ("size", "top_size", "radius", "top_radius", "length", "points", "file", "scale", "split")


class Thing(NamedTuple):
    kind: str
    name: str


def tidy(values: ArrayLike, places: int = 7) -> list[float]:
    return list((np.round(np.asarray(values, float), places) + 0.0).tolist())


def free_name(stem: str, taken: Collection[str]) -> str:
    """``taken`` is in lower case."""
    first, _, last = stem.rpartition(" ")
    root = first if first and last.isdigit() else stem
    names = (f"{root} {number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name.casefold() not in taken)


# A table that is placed: a shape, a payload, a berth or a port.


def _visual(shape: Data, folder: Path = Path()) -> Visual:
    keys = {key: value for key, value in shape.items() if key not in ("name", "colour")}
    return read_visual(VisualTable.model_validate(keys), {}, folder)


def pose_of(table: Data) -> Array:
    return _visual(table).origin.matrix() if "from" in table else links.pose_of(table)


def centre_shape(table: Data) -> Data:
    """Respell a shape that runs between two points as one with a centre, a rotation and a length."""
    if "from" in table:
        pose, length = pose_of(table), float(np.linalg.norm(np.subtract(table.pop("to"), table.pop("from"))))
        table.pop("x_axis", None)
        table |= {"size": tidy([*table["size"], length])} if table["shape"] == "box" else {"length": round(length, 7)}
        place(table, pose)
    return table


def place(table: Data, pose: Array) -> None:
    """A rotation that has not changed keeps its spelling."""
    if not np.allclose(pose_of(centre_shape(table))[:3, :3], pose[:3, :3], rtol=0, atol=1e-9):
        angles = tidy(np.degrees(Placement.from_matrix(pose).rpy), 5)
        table.pop("rpy_rad", None)
        set_at(table, ("rpy_deg",), [180.0 if each == -180 else each for each in angles] if any(angles) else None)
    table["xyz"] = tidy(pose[:3, 3])


def shift(table: Data, by: Array) -> None:
    pose = pose_of(table)
    pose[:3, 3] += by
    place(table, pose)


@lru_cache(maxsize=32)
def _mesh_box(parts: tuple[MeshPart, ...]) -> Array:
    points = np.vstack([part.vertices for part in parts])
    return np.array([points.min(axis=0), points.max(axis=0)], float)


def bounds(shape: Data, folder: Path) -> Array:
    """Return the lowest and the highest corner of a shape, in its own frame."""
    made = _visual(shape, folder).shape
    points = _mesh_box(read_mesh(made.path)) * made.scale if isinstance(made, MeshFile) else outline(made)
    return np.array([points.min(axis=0), points.max(axis=0)])


def corners(shapes: list[Data], folder: Path) -> Array:
    boxes = [(pose_of(shape), bounds(shape, folder)) for shape in shapes]
    return np.vstack([transformed(pose, box.mean(axis=0) + CUBE * (box[1] - box[0])) for pose, box in boxes])


def primitive(shape: str, size: ArrayLike) -> Data:
    """Return the keys of a box, cylinder, cone or sphere that is about as large as a box of that size."""
    x, y, z = tidy(size)
    sizes: dict[str, Data] = {"box": {"size": [x, y, z]}, "sphere": {"radius": z / 2}}
    return {"shape": shape, **sizes.get(shape, {"radius": min(x, y) / 2, "length": z})}


def stretch(shape: Data, axis: int, side: float, growth: float, folder: Path) -> None:
    """Move the face at one end of a shape's own axis outward. The opposite face stays, unless the shape is round."""
    box, kind = bounds(centre_shape(shape), folder), shape["shape"]
    is_round = kind == "sphere" or (kind in ("cylinder", "cone") and axis < 2)
    width, factors = float(box[1, axis] - box[0, axis]), np.ones(3)
    if not width or (factor := 1.0 + growth * (1 + is_round) / width) <= 0.0:
        raise MetError("the shape would have no size")
    factors[[0, 1, 2] if kind == "sphere" else [0, 1] if is_round else axis] = factor
    if kind == "mesh":
        shape.setdefault("scale", 1.0)
    by_key = {"top_size": factors[:2], "radius": factors[0], "top_radius": factors[0], "length": factors[2]}
    for key, by in (by_key | dict.fromkeys(("size", "points", "scale"), factors)).items():
        if key in shape:
            shape[key] = np.round(np.multiply(shape[key], by), 9).tolist()
    if not is_round:
        shift(shape, pose_of(shape)[:3, axis] * box[int(side < 0), axis] * (1.0 - factor))


# A whole thing.


def tables_of(data: Data, thing: Thing) -> list[Data]:
    """Return its table, or for an obstacle that of each of its shapes."""
    return [table for table in data.get(thing.kind, []) if table["name"] == thing.name]


def shape_keys(data: Data, thing: Thing) -> list[tuple[str | int, ...]]:
    """Return where each of its shapes is in the data, those that are drawn first."""
    found = [(k, table) for k, table in enumerate(data.get(thing.kind, [])) if table["name"] == thing.name]
    if thing.kind == "obstacle":
        return [(thing.kind, k) for k, _ in found]
    lists = ("guide",) if thing.kind == "port" else ("visual", "collision")
    return [(thing.kind, k, key, n) for k, table in found for key in lists for n in range(len(table.get(key, [])))]


def move(data: Data, thing: Thing, pose: Array) -> None:
    """Put a thing's frame at a pose. An obstacle's other shapes go with its first."""
    tables = tables_of(data, thing)
    change = pose @ np.linalg.inv(pose_of(tables[0]))
    for table in tables:
        place(table, change @ pose_of(table))


def _payload_box(table: Data, folder: Path) -> Array | None:
    shapes = table.get("visual") or table.get("collision")
    return np.array([(points := corners(shapes, folder)).min(axis=0), points.max(axis=0)]) if shapes else None


def refit_payload(table: Data, before: Data, folder: Path, up: Array | None = None) -> None:
    """After its shapes are resized, keep its fixture, berth and centre of mass at the same places on their box.

    An inertia that was that box's stays so. With ``up``, the payload's lowest point stays where it was.
    """
    old, new = _payload_box(before, folder), _payload_box(table, folder)
    if old is None or new is None or np.ptp(old, axis=0).min() <= 0.0 or np.ptp(new, axis=0).min() <= 0.0:
        return
    factors = np.ptp(new, axis=0) / np.ptp(old, axis=0)
    fixture = new[0] - old[0] * factors
    for shape in (*table.get("visual", []), *table.get("collision", [])):
        shift(shape, -fixture)
    for owner, key in ((table, "com"), (table.get("berth", {}), "xyz")):
        if key in owner:
            owner[key] = tidy(owner[key] * factors)
    if "size" in table and np.allclose(table["size"], np.ptp(old, axis=0)):
        table["size"] = tidy(np.ptp(new, axis=0))
    if "xyz" in table:
        R = pose_of(table)[:3, :3]
        sunk = 0.0 if up is None else (old * (up @ R)).min(axis=0).sum() - (new * (up @ R)).min(axis=0).sum()
        shift(table, R @ fixture + (0.0 if up is None else sunk * up))


def touches(data: Data, name: str) -> list[str]:
    """Return what a thing may touch."""
    return [pair[pair[0] == name] for pair in data.get("contact", {}).get("intended", []) if name in pair]


def set_touch(data: Data, name: str, other: str, intended: bool) -> None:
    pairs = data.setdefault("contact", {}).setdefault("intended", [])
    if intended != (other in touches(data, name)):
        pairs[:] = [pair for pair in pairs if {*pair} != {name, other}] + [[name, other]] * intended


def rename(data: Data, thing: Thing, name: str) -> None:
    if name != thing.name and tables_of(data, Thing(thing.kind, name)):  # two obstacles would become one
        raise MetError(f"the scene has the {thing.kind} {name!r} already; choose another name")
    for table in tables_of(data, thing):
        table["name"] = name
    for pair in data.get("contact", {}).get("intended", []):
        pair[:] = [name if each == thing.name else each for each in pair]


def duplicate(data: Data, thing: Thing, name: str, way: Array) -> None:
    for table in plain(tables_of(data, thing)):
        table.pop("held", None)
        if thing.kind != "payload" or "xyz" in table:
            shift(table, way)
        data[thing.kind].append(table | {"name": name})
    for other in touches(data, thing.name):
        set_touch(data, name, other, True)


def remove(data: Data, thing: Thing) -> None:
    """The table ``contact`` is kept, since it tells that a file with nothing else is a scene."""
    for other in touches(data, thing.name):
        set_touch(data, thing.name, other, False)
    data.setdefault("contact", {}).setdefault("intended", [])
    set_at(data, (thing.kind,), [table for table in data[thing.kind] if table["name"] != thing.name] or None)


def new_table(kind: str, name: str, shape: Data, folder: Path, lead: Array, down: Array, arm_length: float) -> Data:
    """Return a thing at the origin, with its shape upright.

    A payload's fixture and a port's frame are on top of the shape, with the tool's leading axis ``lead`` pointing down.
    """
    upright = _turn(np.array([0.0, 0.0, -1.0]), down)
    table: Data = {"name": name}
    if kind == "obstacle":
        place(table := table | shape, upright)
        return table
    frame, box = _turn(lead, down), bounds(shape, folder)
    upright[:3, 3] = -upright[:3, :3] @ (*box.mean(axis=0)[:2], box[1, 2])
    place(shape := Inline(shape), np.linalg.inv(frame) @ upright)
    place(table, frame)
    envelope = Inline(offset=float(f"{0.015 * arm_length:.1g}"))
    if arm_length < 5.0:  # the defaults are for an arm in space
        envelope |= {"speed_m_s": 0.05, "snare_s": 0.5, "rigidise_s": 1.0}
    if kind == "port":
        return table | {"latches": envelope, "guide": [shape]}
    size, height = np.ptp(corners([shape], folder), axis=0), box[1, 2] - box[0, 2]
    body = {"mass": float(f"{500 * size.prod():.1g}"), "com": tidy(lead * height / 2), "size": tidy(size)}
    return table | body | {"fixture": envelope, "berth": Inline(xyz=tidy(lead * height)), "visual": [shape]}


def _turn(start: Array, end: Array) -> Array:
    """Return the least rotation that takes one direction to another; half a turn is about x if it can be."""
    axis = np.cross(start, end)
    angle = float(np.arctan2(np.linalg.norm(axis), start @ end))
    if np.linalg.norm(axis) < 1e-9:
        axis = np.cross(start, np.cross(np.eye(3)[np.abs(start).argmin()], start))
    basis = rotation_onto(tuple(axis.tolist()))
    return np.asarray(basis @ Placement(rpy=(0.0, 0.0, angle)).matrix() @ basis.T)

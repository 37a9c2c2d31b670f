"""Reading the table of a shape, which links, scenery, obstacles, payloads and ports share."""

import math
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from met_gui.errors import MetError, unknown_name
from met_gui.model.geometry import (
    Box,
    Colour,
    Cylinder,
    Hull,
    Material,
    MeshFile,
    Placement,
    Shape,
    Sphere,
    Vector,
    Visual,
    rotation_onto,
)
from met_gui.model.limits import SMALLEST_VALUE, require_across, require_point
from met_gui.model.toml.parts import read_placement
from met_gui.model.toml.schema import MaterialTable, VisualTable

# The keys that each shape needs, and those that it may have.
_PLACED_KEYS = {
    "box": ({"size"}, {"top_size"}),
    "cylinder": ({"radius", "length"}, {"top_radius"}),
    "cone": ({"radius", "length"}, {"top_radius"}),
    "sphere": ({"radius"}, set()),
    "hull": ({"points"}, set()),
    "mesh": ({"file"}, {"scale", "split"}),
}
_SPANNING_KEYS = {
    "box": ({"from", "to", "size"}, {"top_size", "x_axis"}),
    "cylinder": ({"from", "to", "radius"}, {"top_radius"}),
    "cone": ({"from", "to", "radius"}, {"top_radius"}),
}


def read_visual(table: VisualTable, colours: Mapping[str, Colour], folder: Path) -> Visual:
    spans = table.shape in _SPANNING_KEYS and bool(table.given & {"from", "to"})
    _check_keys(table, spans)
    colour = table.colour
    if isinstance(colour, str):
        if colour not in colours:
            raise unknown_name("colour", colour, colours).with_hint("name colours in the [colours] table")
        colour = colours[colour]
    shape = _shape(table, math.dist(table.start, table.end) if spans else table.length, folder)
    ends = (each and tuple(x + 0.0 for x in each) for each in (table.start, table.end, table.x_axis))  # no -0.0
    origin = _between_ends(*ends) if spans else read_placement(table)
    return Visual(shape, origin, colour, read_material(table), table.split)


def read_material(table: MaterialTable) -> Material:
    return Material(table.stiffness, table.damping, table.friction)


def mesh_path(file: str, folder: Path) -> Path:
    """Return the absolute path of a mesh that a model file in the resolved ``folder`` names."""
    if not file or "\0" in file:
        raise MetError(f"file is {file!r}; give the path of an STL, OBJ, DAE or GLB file")
    if Path(file).is_absolute():
        return Path(file)
    return Path(os.path.normpath(folder / file.replace("\\", "/")))  # a file written on Windows loads anywhere


def _check_keys(table: VisualTable, spans: bool) -> None:
    needed, optional = (_SPANNING_KEYS if spans else _PLACED_KEYS)[table.shape]
    allowed = needed | optional | {"shape", "colour"} | (set() if spans else {"xyz", "rpy_deg", "rpy_rad"})
    what = f"a {table.shape} between two points" if spans else f"a {table.shape}"
    if extra := table.given - allowed - {"name", *MaterialTable.model_fields}:
        raise MetError(f"{what} takes no {min(extra)!r}; its keys are {', '.join(sorted(allowed))}")
    if missing := needed - table.given:
        raise MetError(f"{what} needs the key {min(missing)!r}; add it")
    if table.shape == "box" and len(table.size) != (2 if spans else 3):
        wanted = "2, for its cross-section" if spans else "3, along x, y and z"
        raise MetError(f"the size of {what} has {len(table.size)} numbers; give {wanted}")


def _shape(table: VisualTable, length: float, folder: Path) -> Shape:
    match table.shape:
        case "box":
            x, y, z = (*table.size, length)[:3]
            return Box((x, y, z), table.top_size)
        case "cylinder":
            return Cylinder(table.radius, length, table.top_radius)
        case "cone":
            return Cylinder(table.radius, length, table.top_radius or 0.0)
        case "sphere":
            return Sphere(table.radius)
        case "hull":
            return Hull(tuple(table.points))
        case "mesh":
            return MeshFile(mesh_path(table.file, folder), table.scale)


@lru_cache(maxsize=2048)  # Build reads the whole file at each edit
def _between_ends(start: Vector, end: Vector, x_axis: Vector | None) -> Placement:
    """Return the placement midway between the ends whose z axis points from the first to the second."""
    require_point("from", start)
    require_point("to", end)
    if math.dist(start, end) < SMALLEST_VALUE:
        raise MetError("from and to are the same point; move one")
    x, y, z = np.subtract(end, start)
    pose = rotation_onto((x, y, z))
    if x_axis:
        require_across("x_axis", x_axis, "the line between from and to", (x, y, z))
        across = np.cross(pose[:3, 2], x_axis)
        pose[:3, 1] = across / np.linalg.norm(across)
        pose[:3, 0] = np.cross(pose[:3, 1], pose[:3, 2])
    pose[:3, 3] = np.add(start, end) / 2
    return Placement.from_matrix(pose)

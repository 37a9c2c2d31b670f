"""A link's shapes and mass: making plain ones, deriving the mass, and having both follow a change of length."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from met_gui.errors import MetError
from met_gui.files.toml_document import Data, get_at, plain
from met_gui.files.toml_file import validated
from met_gui.files.toml_text import Inline
from met_gui.model.geometry import ZERO, Array, Placement, Visual
from met_gui.model.mass_properties import MassProperties, mass_properties
from met_gui.model.toml.parts import DhRow, modified_placements, standard_placements, written_body
from met_gui.model.toml.schema import VisualTable
from met_gui.model.toml.shapes import read_visual

PLACEMENT_KEYS = (
    "xyz",
    "rpy_deg",
    "rpy_rad",
    "child_xyz",
    "child_rpy_deg",
    "child_rpy_rad",
    "standard_dh",
    "modified_dh",
)
_HUB, _ROD = "#46505f", "#e4e6ea"
_HUB_RADIUS, _HUB_LENGTH = 1.25, 2.4  # in the rod's radii


def tidy(values: Iterable[float]) -> list[float]:
    """Round off the dust that a rotation leaves."""
    return [round(float(each), 9) + 0.0 for each in values]


def _finite(values: Iterable[float]) -> list[float]:
    if not all(map(math.isfinite, numbers := list(values))):
        raise MetError("a length or an angle is infinite; give a finite number")
    return numbers


def placements(joint: Data) -> tuple[Array, Array]:
    """Return a joint's origin and child origin."""
    for key, placed in (("standard_dh", standard_placements), ("modified_dh", modified_placements)):
        if (row := joint.get(key)) is not None:
            angles = (row.get(f"{name}_rad") or math.radians(row.get(f"{name}_deg", 0)) for name in ("alpha", "theta"))
            origin, child_origin = placed(DhRow(*_finite((row.get("d", 0), row.get("a", 0), *angles))))
            return origin.matrix(), child_origin.matrix()
    return pose_of(joint), pose_of(joint, "child_")


def pose_of(table: Data, prefix: str = "") -> Array:
    """Return the pose that a table's ``xyz`` and ``rpy`` give."""
    angles = table.get(f"{prefix}rpy_rad") or np.radians(table.get(f"{prefix}rpy_deg") or ZERO)
    x, y, z, roll, pitch, yaw = _finite((*(table.get(f"{prefix}xyz") or ZERO), *angles))
    return Placement((x, y, z), (roll, pitch, yaw)).matrix()


def place(table: Data, pose: Array) -> None:
    placement = Placement.from_matrix(pose)
    xyz, rpy = tidy(placement.xyz), tidy(np.degrees(placement.rpy))
    table.update(xyz=xyz if any(xyz) else None, rpy_deg=rpy if any(rpy) else None, rpy_rad=None)


class _Span(NamedTuple):
    """A link from its joint to what it carries, in the frame J of that joint."""

    X_JL: Array
    axis: Array
    end: Array
    is_root: bool


def _span(data: Data, link: str) -> _Span:
    joints = data.get("joint", [])
    carrier = next((each for each in joints if each["child"] == link), None)
    X_JL = placements(carrier)[1] if carrier else np.eye(4)
    carried = [each for each in joints if each["parent"] == link]
    carried = [each for each in carried if each.get("type") != "fixed"] or carried
    ends = [placements(each)[0] for each in carried]
    ends = ends or [pose_of(f) for f in data.get("frame", []) if (f["name"], f["link"]) == (data.get("tool"), link)]
    axis = np.array((carrier or {}).get("axis") or (0, 0, 1), float)
    end = (X_JL @ ends[0] if len(ends) == 1 else X_JL)[:3, 3]
    return _Span(X_JL, axis / (np.linalg.norm(axis) or 1.0), end, carrier is None)


def _moved(pose: Array, point: Any) -> Array:
    return np.asarray(pose[:3, :3] @ point + pose[:3, 3])


def _plain_shapes(span: _Span, radius: float) -> list[Data]:
    """Return a hub on the joint, and rods that go out along its axis and then across."""
    X_LJ, axis, hub = np.asarray(np.linalg.inv(span.X_JL), float), span.axis, _HUB_LENGTH * radius / 2

    def cylinder(start: Array, end: Array, size: float, colour: str) -> Data:
        ends = {"from": tidy(_moved(X_LJ, start)), "to": tidy(_moved(X_LJ, end))}
        return {"shape": "cylinder", **ends, "radius": round(size, 9), "colour": colour}

    along, origin = float(axis @ span.end), np.zeros(3)
    knee, bounds = along * axis, (-hub, hub)
    if span.is_root or abs(along) > 2 * hub:  # a foot, or a collar beyond any joint that shares the place
        bounds = (0.0, 0.3 * hub) if span.is_root else (math.copysign(hub, along), math.copysign(1.8 * hub, along))
    shapes = [cylinder(bounds[0] * axis, bounds[1] * axis, (1 + 0.6 * span.is_root) * _HUB_RADIUS * radius, _HUB)]
    for start, end in ((origin, knee), (knee, span.end)):
        if np.linalg.norm(end - start) > 0.1 * radius and np.linalg.norm(end) > hub:
            shapes.append(cylinder(start, end, radius, _ROD))
    return shapes


def _plain_radius(link: Data, span: _Span) -> float:
    """Return the radius of a link's rods if its shapes are still the plain ones, or else 0."""
    radius = get_at(link, ("visual", 0, "radius"), 0) / _HUB_RADIUS / (1 + 0.6 * span.is_root)
    radius = round(radius, 7)
    return radius if radius and link["visual"] == _plain_shapes(span, radius) else 0.0


def give_plain_shapes(data: Data, link: str, radius: float, density: float, folder: Path) -> None:
    get_at(data, ("link", link))["visual"] = _plain_shapes(_span(data, link), round(radius, 4))
    derive_mass(data, link, density, folder)


def thickness(data: Data, link: str) -> float:
    """Return a radius for a new link next to this one."""
    lengths = [np.linalg.norm(_span(data, each["name"]).end) for each in data["link"]]
    return _plain_radius(get_at(data, ("link", link)), _span(data, link)) or 0.035 * float(sum(lengths)) or 0.04


def _visuals(link: Data, folder: Path) -> Iterator[Visual]:
    for table in link.get("visual") or link.get("collision") or ():
        yield read_visual(validated(VisualTable, plain(table | {"colour": None})), {}, folder)


def _body(found: MassProperties) -> Data:
    least = 1e-9 * max(found.inertia)
    xx, yy, zz, xy, xz, yz = (float(f"{each:.7g}") if abs(each) > least else 0.0 for each in found.inertia)
    written = written_body(float(f"{found.mass:.7g}"), tuple(tidy(found.com)), (xx, yy, zz, xy, xz, yz))
    return written | {"inertia": Inline(plain(written["inertia"]))}


def derive_mass(data: Data, link: str, density: float | None, folder: Path) -> None:
    """Give a link the mass and inertia of its shapes, as uniform solids. With no density it keeps its mass."""
    table = get_at(data, ("link", link))
    if not (found := mass_properties(_visuals(table, folder), 1.0)):
        raise MetError(f"link {link!r} has no shape with a volume; add one first")
    if not (density := density or table.get("mass", 0) / found.mass):
        raise MetError(f"link {link!r} has no mass to keep; give one, or choose a material")
    xx, yy, zz, xy, xz, yz = (density * each for each in found.inertia)
    table |= _body(MassProperties(density * found.mass, found.com, (xx, yy, zz, xy, xz, yz)))


def derived_density(link: Data, folder: Path) -> float | None:
    """Return the density with which a link's shapes give its mass, centre and inertia, if there is one."""
    with suppress(MetError):
        if link.get("mass") and link.get("inertia") and (found := mass_properties(_visuals(link, folder), 1.0)):
            density, given = link["mass"] / found.mass, [link["inertia"][key] for key in ("xx", "yy", "zz")]
            same_centre = np.allclose(link.get("com") or (0, 0, 0), found.com, atol=1e-6)
            if same_centre and np.allclose(given, density * np.array(found.inertia[:3]), rtol=1e-5, atol=0):
                return float(f"{density:.6g}")
    return None


@contextmanager
def links_following(data: Data, folder: Path, *, stretch: bool = True) -> Iterator[None]:
    """After the block's edits, stretch each link's shapes to its new length, and derive again what was derived."""
    before = plain(data)
    yield
    for link in data["link"]:
        if (old := get_at(before, ("link", link["name"]))) is None:
            continue
        if stretch and old == link and _neighbours(before, link["name"]) != _neighbours(data, link["name"]):
            _stretch(data, link, _span(before, link["name"]), _span(data, link["name"]))
        is_reshaped = any(old.get(key) != link.get(key) for key in ("visual", "collision"))
        if is_reshaped and (density := derived_density(old, folder)):
            with suppress(MetError):  # with its last shape gone, it keeps its mass
                derive_mass(data, link["name"], density, folder)


def _neighbours(data: Data, link: str) -> list[Data]:
    return [each for each in data.get("joint", []) if link in (each["parent"], each["child"])]


def _stretch(data: Data, link: Data, old: _Span, new: _Span) -> None:
    """What lies near either end goes with that end, and what lies between is stretched."""
    if radius := _plain_radius(link, old):
        link["visual"] = _plain_shapes(new, radius)
        return
    shift, X_NJ = new.end - old.end, np.asarray(np.linalg.inv(new.X_JL), float)
    X_NO = X_NJ @ old.X_JL  # from the link's old frame to its new one
    if np.allclose(shift, 0, atol=1e-12) and np.allclose(X_NO, np.eye(4), atol=1e-12):
        return
    length, is_long = float(np.linalg.norm(old.end)), np.abs(old.end) > 0.02 * np.linalg.norm(old.end)
    margin = 0.2 if np.linalg.norm(new.end) > 0.5 * length else 0.0

    def carried(point: Any) -> Array:
        p_J = _moved(old.X_JL, point)
        shares = np.where(is_long, p_J / np.where(is_long, old.end, 1.0), p_J @ old.end / (length**2 or 1.0))
        return _moved(X_NJ, p_J + shift * np.clip((shares - margin) / (1 - 2 * margin), 0, 1))

    frames = [each for each in data.get("frame", []) if each["link"] == link["name"]]
    for table in (*link.get("visual", ()), *link.get("collision", ()), *filter(None, [link.get("beam")])):
        if "to" in table:
            table |= {end: tidy(carried(table.get(end, (0, 0, 0)))) for end in ("from", "to")}
            table |= {key: tidy(X_NO[:3, :3] @ table[key]) for key in ("x_axis", "y_axis") if key in table}
            continue
        was = pose_of(table)
        pose, sides = X_NO @ was, list(table.get("size") or (0, 0, table.get("length", 0)))
        pose[:3, 3] = carried(was[:3, 3])
        for k in (k for k, side in enumerate(sides) if side):
            low, high = (carried(was[:3, 3] + sign * sides[k] / 2 * was[:3, k]) for sign in (-1, 1))
            sides[k] = abs((high - low) @ pose[:3, k])
            pose[:3, 3] += ((low + high) / 2 - pose[:3, 3]) @ pose[:3, k] * pose[:3, k]
        table |= {"size": tidy(sides)} if "size" in table else {"length": tidy(sides)[2]} if "length" in table else {}
        if table["shape"] in ("mesh", "hull"):  # they cannot be stretched, and stay with the joint
            pose = X_NO @ was
        if not np.allclose(pose, was, atol=1e-10):
            place(table, pose)
    for frame in frames if np.allclose(old.X_JL, new.X_JL) else ():  # in a DH frame, they ride at the far end
        if frame["name"] != data.get("tool") and frame.get("xyz"):
            frame["xyz"] = tidy(carried(frame["xyz"]))

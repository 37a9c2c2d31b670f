"""The convex shapes that make a link, an obstacle or a payload solid. A mesh becomes its hull, or several hulls."""

import contextlib
import hashlib
import io
import itertools
import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from met_gui.errors import MetError
from met_gui.extras import how_to_get
from met_gui.files.writing import atomic_write
from met_gui.jit.cache import cache_root
from met_gui.model.geometry import (
    Array,
    Box,
    Cylinder,
    Hull,
    MeshFile,
    Placement,
    Shape,
    Sphere,
    Visual,
    equivalent_box,
)
from met_gui.model.manipulator import Link, Manipulator, with_shapes
from met_gui.model.meshes import MeshPart, read_mesh
from met_gui.model.structure import Payload

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_LEAST_THICKNESS = 1e-4  # of a flat mesh, as a share of its size
_LEAST_SIDE = 0.015  # of a payload's box, as a share of the arm's length


def outline(shape: Shape) -> Array:
    """Return points whose hull holds a convex shape."""
    match shape:
        case Box(size, top_size):
            return np.asarray(_CORNERS * np.where(_CORNERS[:, 2:] > 0.0, (*(top_size or size[:2]), size[2]), size))
        case Cylinder(radius, length, top_radius):
            across = 2.0 * max(radius, top_radius or 0.0)
            return np.asarray(_CORNERS * (across, across, length))
        case Sphere(radius):
            return np.asarray(2.0 * radius * _CORNERS)
        case Hull(points):
            return np.array(points)
    raise TypeError(f"{shape} is not convex")


def _hull(points: Array) -> Hull:
    from scipy.spatial import ConvexHull

    centred = points - points.mean(axis=0)
    thickness = _LEAST_THICKNESS * max(float(np.ptp(points, axis=0).max()), 1e-6)
    for axis in np.linalg.eigh(centred.T @ centred)[1].T:
        if np.ptp(centred @ axis) < 0.5 * thickness:
            points = np.vstack([points - 0.5 * thickness * axis, points + 0.5 * thickness * axis])
    return Hull(tuple(map(tuple, np.unique(points[ConvexHull(points).vertices], axis=0).tolist())))


def _convex_parts(parts: tuple[MeshPart, ...]) -> list[Array]:
    """Return the corners of each piece of a concave mesh. That takes up to minutes, so they are kept on disk."""
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    vertices = np.vstack([part.vertices for part in parts]).astype(float)
    faces = np.vstack([part.faces + start for part, start in zip(parts, starts, strict=False)]).astype(np.int64)
    kept = cache_root() / "hulls" / f"{hashlib.sha256(vertices[faces].tobytes()).hexdigest()[:32]}.npz"
    with contextlib.suppress(Exception), np.load(kept, allow_pickle=False) as archive:  # missing or damaged
        return [archive[name] for name in archive]
    try:
        import coacd
    except ImportError:
        raise MetError(f"splitting a mesh into convex pieces needs CoACD. {how_to_get('coacd')}") from None
    coacd.set_log_level("off")
    corners, indices = np.unique(vertices, axis=0, return_inverse=True)
    pieces = [np.asarray(points) for points, _ in coacd.run_coacd(coacd.Mesh(corners, indices[faces]))]
    content = io.BytesIO()
    np.savez(content, *pieces)
    with contextlib.suppress(MetError, OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(kept, overwrite=True) as stream:
            stream.write(content.getvalue())
    return pieces


def _used(part: MeshPart) -> NDArray[np.float32]:
    return part.vertices[np.bincount(part.faces.ravel(), minlength=len(part.vertices)) > 0]


@lru_cache(maxsize=512)
def _mesh_hulls(parts: tuple[MeshPart, ...], scale: tuple[float, ...], split: bool) -> tuple[Hull, ...]:
    clouds = _convex_parts(parts) if split else [np.vstack([_used(part) for part in parts])]
    return tuple(_hull(np.asarray(cloud, float) * scale) for cloud in clouds)


def convex_shapes(visual: Visual) -> list[Visual]:
    """Return the convex shapes that stand for one. A mesh that cannot be read is refused."""
    if not isinstance(visual.shape, MeshFile):
        return [visual]
    hulls = _mesh_hulls(read_mesh(visual.shape.path), visual.shape.scale, visual.split)
    return [replace(visual, shape=hull, split=False) for hull in hulls]


def _can_be_solid(visual: Visual) -> bool:
    match visual.shape:
        case MeshFile(path):
            try:
                read_mesh(path)
            except MetError:
                return False
        case Box(size):
            return min(size) > 0.0
        case Cylinder(radius, length, top_radius):
            return min(max(radius, top_radius or 0.0), length) > 0.0
        case Sphere(radius):
            return radius > 0.0
    return True


def link_shapes(link: Link) -> list[Visual]:
    """Return a link's convex shapes: its collision shapes, or its visuals if it has none that can be read."""
    given = [*filter(_can_be_solid, link.collisions or ())]
    if not given and link.collisions != ():
        given = [*filter(_can_be_solid, link.visuals)]
    return [piece for visual in given for piece in convex_shapes(visual)]


def arm_length(model: Manipulator) -> float:
    """Return the length [m] of the longest chain of links, to which small distances are scaled."""
    reach = {model.root.name: 0.0}
    for joint in model.joints_from_root:
        reach[joint.child] = reach[joint.parent] + math.hypot(*joint.origin.xyz) + math.hypot(*joint.child_origin.xyz)
    tool = model.frame(model.tool)
    longest = max(*reach.values(), reach[tool.link] + math.hypot(*tool.origin.xyz))
    return longest if longest > 1e-3 else 0.5


def payload_box(model: Manipulator, payload: Payload) -> Visual:
    """Return the box that a payload with no shape of its own is drawn as, and is solid as."""
    pose, sides = equivalent_box(payload.mass, payload.com, payload.inertia)
    x, y, z = np.where(sides > 1e-3 * sides.max(), sides, _LEAST_SIDE * arm_length(model)).tolist()
    return Visual(Box((x, y, z)), Placement.from_matrix(pose))


def with_hulls(model: Manipulator) -> Manipulator:
    """Return a model that is solid just as this one is, but names no file. It can be sent to another machine."""

    def convex(visuals: tuple[Visual, ...]) -> tuple[Visual, ...]:
        return tuple(piece for visual in visuals for piece in convex_shapes(visual))

    if model.contact.solid:
        model = replace(
            model,
            links=tuple(replace(link, collisions=tuple(link_shapes(link))) for link in model.links),
            base=replace(model.base, collisions=convex(model.base.collisions)),
            obstacles=tuple(replace(o, visual=piece) for o in model.obstacles for piece in convex_shapes(o.visual)),
            payload_geometry=tuple(replace(each, collisions=convex(each.solid)) for each in model.payload_geometry),
            ports=tuple(replace(port, guides=convex(port.guides)) for port in model.ports),
        )
    return replace(with_shapes(model, lambda visual: None if isinstance(visual.shape, MeshFile) else visual), notes=())

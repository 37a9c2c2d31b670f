"""Convex shapes as the records that kernels read, each with the capsule that holds it."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.collision import convex
from met_gui.collision.convex import FACE, GAP, MOST_CORNERS, PIECE, SEED_CELLS, VERTEX, Geometry
from met_gui.collision.shapes import outline
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array, Box, Cylinder, Hull, Sphere, Visual, rotation_onto

_SAME_PLANE = 6  # decimals to which the normals of one face's triangles agree
_SEED_WAYS = np.array(list(itertools.product(np.arange(SEED_CELLS) - SEED_CELLS // 2, repeat=3)), float)


class _Polytope(NamedTuple):
    """A hull's records, with indices that start from 0."""

    vertices: Records
    faces: Records
    indices: NDArray[np.int64]  # the seeds first
    are_faces: NDArray[np.bool_]  # of the indices; the others are of vertices


@lru_cache(maxsize=512)
def _polytope(shape: Hull) -> _Polytope:
    from scipy.spatial import ConvexHull

    hull = ConvexHull(np.array(shape.points))
    used, triangles = np.unique(hull.simplices, return_inverse=True)
    points, triangles = hull.points[used], triangles.reshape(-1, 3)
    _, firsts, face_of = np.unique(hull.equations[:, :3].round(_SAME_PLANE) + 0.0, True, True, axis=0)
    neighbours: list[set[int]] = [set() for _ in points]
    faces_at: list[set[int]] = [set() for _ in points]
    corners: list[set[int]] = [set() for _ in firsts]
    for triangle, face in zip(triangles.tolist(), face_of.ravel().tolist(), strict=True):
        corners[face].update(triangle)
        for vertex in triangle:
            neighbours[vertex].update(triangle)
            faces_at[vertex].add(face)

    indices: list[int] = np.argmax(points @ _SEED_WAYS.T, axis=0).tolist()
    are_faces, vertex_rows, face_rows = [False] * len(indices), [], []
    for vertex, (around, at) in enumerate(zip(neighbours, faces_at, strict=True)):
        start, middle = len(indices), len(indices) + len(around) - 1
        indices += sorted(around - {vertex}) + sorted(at)
        are_faces += [False] * (middle - start) + [True] * len(at)
        vertex_rows.append((points[vertex], start, middle, len(indices)))
    for normal, own in zip(hull.equations[firsts, :3].tolist(), corners, strict=True):
        ring = _anticlockwise(sorted(own), points, normal)
        face_rows.append((normal, len(indices), len(ring)))
        indices += ring
    are_faces += [False] * (len(indices) - len(are_faces))
    return _Polytope(np.array(vertex_rows, VERTEX), np.array(face_rows, FACE), np.array(indices), np.array(are_faces))


def _anticlockwise(corners: list[int], points: Array, normal: list[float]) -> list[int]:
    """Return a face's corners in order, thinned to as many as contact points are found on."""
    if len(corners) == 3:
        (ax, ay, az), (bx, by, bz) = (points[corners[1:]] - points[corners[0]]).tolist()
        turning = normal[0] * (ay * bz - az * by) + normal[1] * (az * bx - ax * bz) + normal[2] * (ax * by - ay * bx)
        return corners if turning > 0.0 else corners[::-1]
    x, y, _ = (
        (points[corners] - points[corners].mean(axis=0)) @ rotation_onto((normal[0], normal[1], normal[2]))[:3, :3]
    ).T
    ring = [corners[k] for k in np.argsort(np.arctan2(y, x), kind="stable")]
    while len(ring) > MOST_CORNERS:  # drop the corner that adds least area
        at = points[ring]
        del ring[int(np.argmin(np.cross(at - np.roll(at, 1, 0), np.roll(at, -1, 0) - at) @ normal))]
    return ring


def holding_capsule(centres: Array, radii: Array) -> tuple[Array, Array, float]:
    """Return the ends and the radius of a capsule that holds some spheres, along their longest axis."""
    middle = (centres.min(axis=0) + centres.max(axis=0)) / 2
    offsets = centres - middle
    axis = np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
    along = offsets @ axis
    aside = np.linalg.norm(offsets - along[:, None] * axis, axis=1)
    radius = float((aside + radii).max()) * (1.0 + 1e-12)
    slack = np.sqrt(np.maximum((radius - radii) ** 2 - aside**2, 0.0))
    low, high = float((along + slack).min()), float((along - slack).max())
    return middle + low * axis, middle + high * axis, radius


@lru_cache(maxsize=4096)
def piece_record(visual: Visual) -> Records:
    """Return one PIECE. A hull's indices are still to be filled in."""
    records, shape, pose = np.zeros(1, PIECE), visual.shape, visual.origin.matrix()
    piece, material = records[0], visual.material
    piece["rotation"], piece["origin"] = pose[:3, :3].ravel(), pose[:3, 3]
    for name in ("stiffness", "damping", "friction"):
        piece[name] = -1.0 if getattr(material, name) is None else getattr(material, name)
    if isinstance(shape, Sphere):
        start = end = np.zeros(3)
        piece["kind"], piece["rounding"], radius = convex.SPHERE, shape.radius, shape.radius
    elif isinstance(shape, Cylinder):
        top, half = shape.radius if shape.top_radius is None else shape.top_radius, shape.length / 2
        piece["kind"], piece["bottom"], piece["top"], piece["half_length"] = convex.CONE, shape.radius, top, half
        widest = max(shape.radius, top)
        end, radius = (np.array([0.0, 0.0, half]), widest) if half > widest else (np.zeros(3), math.hypot(widest, half))
        start = -end
    else:
        points = outline(shape)
        start, end, radius = holding_capsule(points, np.zeros(len(points)))
        piece["kind"] = convex.HULL
    if isinstance(shape, Box):
        piece["kind"], piece["half_length"] = convex.BOX, shape.size[2] / 2
        piece["bottom"], piece["top"] = np.divide(shape.size[:2], 2), np.divide(shape.top_size or shape.size[:2], 2)
    piece["start"], piece["end"] = (pose[:3, :3] @ each + pose[:3, 3] for each in (start, end))
    piece["radius"] = radius
    return records


def pack_pieces(visuals: Sequence[Visual]) -> tuple[Records, Records, Records, NDArray[np.int64]]:
    """Return the constant parts of a ``Geometry`` for convex shapes."""
    pieces = np.zeros(len(visuals), PIECE)
    vertices, faces, indices = [np.zeros(0, VERTEX)], [np.zeros(0, FACE)], [np.zeros(0, np.int64)]
    first_vertex = first_face = first_index = 0
    for number, visual in enumerate(visuals):
        pieces[number] = piece_record(visual)[0]
        if isinstance(visual.shape, Hull):
            own, piece = _polytope(visual.shape), pieces[number]
            piece["seeds"], piece["first_face"], piece["end_face"] = (
                first_index,
                first_face,
                first_face + len(own.faces),
            )
            piece["last_vertex"] = first_vertex
            vertices.append(own.vertices.copy())
            faces.append(own.faces.copy())
            for name in ("neighbours", "faces", "end"):
                vertices[-1][name] += first_index
            faces[-1]["corners"] += first_index
            indices.append(own.indices + np.where(own.are_faces, first_face, first_vertex))
            first_vertex, first_face = first_vertex + len(own.vertices), first_face + len(own.faces)
            first_index += len(own.indices)
    return pieces, np.concatenate(vertices), np.concatenate(faces), np.concatenate(indices)


def new_geometry(packed: tuple[Records, Records, Records, NDArray[np.int64]], most_close: int = 0) -> Geometry:
    """Return a geometry with scratch space and pieces of its own."""
    pieces, vertices, faces, indices = packed
    return Geometry(
        pieces.copy(),
        vertices,
        faces,
        indices,
        simplex=np.zeros((4, 6)),
        polygons=np.zeros((4, 3 * MOST_CORNERS, 3)),
        capsules=np.zeros((len(pieces), 7)),
        placed=np.zeros(2 + 2 * most_close, PIECE),
        found=np.zeros(2, GAP),
        close=np.zeros(most_close, GAP),
        close_count=np.zeros(1, np.int64),
    )

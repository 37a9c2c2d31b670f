"""Boxes, cylinders, spheres and hulls as triangles. The edges of the first two are bevelled, to catch the light."""

import itertools
import math
from dataclasses import replace

import numpy as np

from met_gui.model.geometry import Array, Box, Cylinder, Hull, Sphere
from met_gui.scene.mesh import Mesh, area_normals, shaded, unit

Primitive = Box | Cylinder | Sphere | Hull


def tessellate(shape: Primitive, tolerance: float) -> Mesh:
    """Return a white mesh whose flats stray about ``tolerance`` [m] from the round shape."""
    match shape:
        case Box():
            return _box(shape, tolerance)
        case Cylinder():
            return _cylinder(shape, tolerance)
        case Hull(points):
            return _hull(np.array(points))
        case Sphere(radius):
            sides = _sides(radius, tolerance)
            latitudes = np.linspace(-math.pi / 2, math.pi / 2, sides // 2 + 1)
            normals = np.column_stack([np.cos(latitudes), np.sin(latitudes)])
            normals[[0, -1], 0] = 0.0
            return _revolved(radius * normals, normals, sides)


def _hull(points: Array) -> Mesh:
    from scipy.spatial import ConvexHull

    faces = ConvexHull(points, qhull_options="QJ").simplices.astype(np.int64)  # jogged, so a flat one has faces too
    outward = np.einsum("ij,ij->i", area_normals(points, faces), points[faces[:, 0]] - points.mean(axis=0))
    return replace(shaded(points, np.where(outward[:, None] >= 0, faces, faces[:, ::-1])), closed=True)


def _sides(radius: float, tolerance: float) -> int:
    sides = math.pi * math.sqrt(max(radius, 0.0) / (2 * tolerance))
    return min(max(2 * math.ceil(sides / 2), 6), 64)


def _bevel(wanted: float, tolerance: float) -> float:
    return wanted if wanted > 2 * tolerance else 0.0  # a finer one costs triangles and cannot be seen


def _cylinder(shape: Cylinder, tolerance: float) -> Mesh:
    bottom, top = shape.radius, shape.radius if shape.top_radius is None else shape.top_radius
    half, widest = shape.length / 2, max(bottom, top)
    bevel = _bevel(min(0.09 * widest, 0.2 * shape.length), tolerance)
    up_wall = unit(np.array([top - bottom, shape.length]))
    outward = (up_wall[1], -up_wall[0])
    profile = [
        (0.0, -half),
        (max(bottom - bevel, 0.0), -half),
        np.array([bottom, -half]) + bevel * up_wall,
        np.array([top, half]) - bevel * up_wall,
        (max(top - bevel, 0.0), half),
        (0.0, half),
    ]
    normals = [(0.0, -1.0), (0.0, -1.0), outward, outward, (0.0, 1.0), (0.0, 1.0)]
    return _revolved(np.array(profile), np.array(normals), _sides(widest, tolerance))


def _revolved(profile: Array, normals: Array, sides: int) -> Mesh:
    """Sweep a rising (radius, z) profile round the z axis."""
    angles = np.arange(sides) * math.tau / sides

    def swept(pairs: Array) -> Array:
        radial, axial = pairs[:, :1], pairs[:, 1:]
        return np.dstack([radial * np.cos(angles), radial * np.sin(angles), axial * np.ones(sides)]).reshape(-1, 3)

    rings = sides * np.arange(len(profile) - 1)[:, None]
    here, beside = rings + np.arange(sides), rings + (np.arange(sides) + 1) % sides
    faces = np.dstack([here, beside, beside + sides, here, beside + sides, here + sides]).reshape(-1, 3)
    vertices = swept(profile)
    return Mesh.white(vertices, swept(normals), faces[area_normals(vertices, faces).any(axis=1)])


def _box_pattern() -> tuple[Array, Array, list[tuple[int, ...]]]:
    """Return the corner and the face axis of a bevelled box's 24 vertices, and its triangles."""
    places = list(itertools.product(itertools.product((-1, 1), repeat=3), range(3)))

    def at(axis: int, a: int, b: int, c: int, turn: int) -> int:
        corner = tuple((a, b, c)[(k - axis) % 3] for k in range(3))
        return places.index((corner, (axis + turn) % 3))

    triangles: list[tuple[int, ...]] = [(k, k + 1, k + 2) for k in range(0, 24, 3)]
    for axis, a in itertools.product(range(3), (-1, 1)):
        quads = [[at(axis, a, b, c, 0) for b, c in ((-1, -1), (1, -1), (1, 1), (-1, 1))]]
        quads += [[at(axis, a, b, c, turn) for c, turn in ((-1, 0), (1, 0), (1, 1), (-1, 1))] for b in (-1, 1)]
        triangles += [triangle for p, q, r, s in quads for triangle in ((p, q, r), (p, r, s))]
    return np.array([corner for corner, _ in places], float), np.eye(3)[[axis for _, axis in places]], triangles


_CORNERS, _FACE_AXES, _TRIANGLES = _box_pattern()


def _box(shape: Box, tolerance: float) -> Mesh:
    bottom = np.array(shape.size) / 2
    top = np.array([*(shape.top_size or shape.size[:2]), shape.size[2]]) / 2
    thinnest, middle, _ = np.sort(bottom + top)
    bevel = _bevel(min(0.12 * thinnest, 0.04 * middle), tolerance)
    halves = np.where(_CORNERS[:, 2:] > 0, top, bottom)
    insets = np.minimum(bevel, halves) * (1 - _FACE_AXES)
    taper = (bottom - top) / max(shape.size[2], tolerance)
    vertices = _CORNERS * (halves - insets + insets[:, 2:] * taper * _CORNERS[:, 2:])
    normals = _CORNERS * _FACE_AXES
    normals[:, 2] += _FACE_AXES @ taper
    faces = np.array(_TRIANGLES)
    facing = np.einsum("ij,ij->i", area_normals(vertices, faces), normals[faces].sum(axis=1))
    return Mesh.white(vertices, unit(normals), np.where(facing[:, None] > 0, faces, faces[:, ::-1])[facing != 0])

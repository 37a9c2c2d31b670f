"""The mass, centre of mass and inertia of uniform solids. Where shapes overlap, the overlap counts twice."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from met_gui.model.geometry import (
    Array,
    Box,
    Cylinder,
    Hull,
    Inertia,
    Shape,
    Sphere,
    Vector,
    Visual,
    inertia_entries,
)
from met_gui.model.meshes import MeshPart, read_mesh

# [kg/m³] The first is a round figure for a hollow link with its drive inside.
DENSITIES = {
    "Hollow link": 1000,
    "Plastic": 1200,
    "Carbon fibre": 1600,
    "Aluminium": 2700,
    "Titanium": 4430,
    "Steel": 7850,
}


class MassProperties(NamedTuple):
    mass: float
    com: Vector
    inertia: Inertia  # about the centre of mass


def mass_properties(visuals: Iterable[Visual], density: float) -> MassProperties | None:
    """Return those of the shapes together, in their link's frame, or None if they have no volume."""
    J = np.zeros((4, 4))
    for visual in visuals:
        pose = visual.origin.matrix()
        J += density * pose @ _moments(visual.shape) @ pose.T
    if not (mass := float(J[3, 3])) > 0:
        return None
    x, y, z = com = J[:3, 3] / mass
    spread = J[:3, :3] - mass * np.outer(com, com)
    return MassProperties(mass, (float(x), float(y), float(z)), inertia_entries(np.trace(spread) * np.eye(3) - spread))


def _moments(shape: Shape) -> Array:
    """Return ∫ p pᵀ dV, for p = (x, y, z, 1): the pseudo-inertia at a density of 1."""
    match shape:
        case Sphere(radius):
            return np.diag([radius**2 / 5] * 3 + [1.0]) * (4 / 3 * math.pi * radius**3)
        case Cylinder(radius, length, top_radius):
            top = radius if top_radius is None else top_radius
            return _tapered((radius, radius), (top, top), length, math.pi, 1 / 4)
        case Box(size, top_size):
            return _tapered(size[:2], top_size or size[:2], size[2], 1.0, 1 / 12)
        case Hull(points):
            return _hull(np.array(points))
    return _mesh(read_mesh(shape.path), shape.scale)


@lru_cache(maxsize=32)
def _mesh(pieces: tuple[MeshPart, ...], scale: Vector) -> Array:
    total, parts = np.zeros((4, 4)), [(part.vertices * np.array(scale), part.faces) for part in pieces]
    triangles = np.vstack([vertices[faces] for vertices, faces in parts])
    # A closed surface has the same volume from wherever it is measured. One with holes is taken for its hull.
    for apex in (triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))):
        before, total = total, _enclosed(triangles, apex)
    is_closed = abs(total[3, 3] - before[3, 3]) < 1e-3 * abs(total[3, 3])
    return np.sign(total[3, 3]) * total if is_closed else _hull(np.vstack([vertices for vertices, _ in parts]))


def _tapered(bottom: tuple[float, ...], top: tuple[float, ...], length: float, area: float, spread: float) -> Array:
    """A slice of widths a and b has ``area``·a·b, and a mean x² of ``spread``·a². Three Gauss points are exact."""
    J = np.zeros((4, 4))
    for place, weight in zip((-math.sqrt(0.6), 0.0, math.sqrt(0.6)), (5 / 18, 8 / 18, 5 / 18), strict=True):
        a, b = (low + (high - low) * (1 + place) / 2 for low, high in zip(bottom, top, strict=True))
        centre = np.array([0.0, 0.0, place * length / 2, 1.0])
        J += weight * length * area * a * b * (np.outer(centre, centre) + np.diag([spread * a**2, spread * b**2, 0, 0]))
    return J


def _hull(points: Array) -> Array:
    from scipy.spatial import ConvexHull

    if np.linalg.matrix_rank(points - points[0], rtol=1e-6) < 3:
        return np.zeros((4, 4))
    return _enclosed(points[ConvexHull(points).simplices], points.mean(axis=0), convex=True)


def _enclosed(triangles: Array, apex: Array, *, convex: bool = False) -> Array:
    """Sum the tetrahedra between the apex and each triangle."""
    volumes = np.linalg.det(triangles - apex) / 6
    corners = np.ones((len(triangles), 4, 4))
    corners[:, :3, :3], corners[:, 3, :3] = triangles, apex
    rows = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
    return np.asarray(np.einsum("n,nki,nkj->ij", np.abs(volumes) if convex else volumes, rows, rows) / 20)

"""The obstacles as the goal "clear" sees them: a box, sphere or cylinder round each, and its distance to a line."""

import math

import numpy as np

from met_gui.collision.shapes import convex_shapes, outline
from met_gui.dynamics.algebra import add, apply, length, matrix, scale, subtract, transpose, vector
from met_gui.jit.compiling import Record, Records, inlined, kernel, record_type
from met_gui.model.geometry import Array, Cylinder, Sphere, Vector, Visual
from met_gui.model.manipulator import Manipulator

BOX, SPHERE, CYLINDER = range(3)  # a cylinder is along z
SOLID = record_type(kind=np.int32, half_size=3, rotation=9, origin=3)
_GOLDEN = (math.sqrt(5.0) - 1.0) / 2.0
_NARROWINGS = 32  # leave 2e-7 of the segment


def solid(visual: Visual) -> tuple[int, Vector, Array, Array]:
    """Return the SOLID that holds a convex shape."""
    shape, pose, points = visual.shape, visual.origin.matrix(), outline(visual.shape)
    low, high = points.min(axis=0), points.max(axis=0)
    kind = SPHERE if isinstance(shape, Sphere) else CYLINDER if isinstance(shape, Cylinder) else BOX
    x, y, z = ((high - low) / 2).tolist()
    return kind, (x, y, z), pose[:3, :3].ravel(), pose[:3, 3] + pose[:3, :3] @ (low + high) / 2


def obstacle_solids(manipulator: Manipulator) -> Records:
    return np.array([solid(piece) for each in manipulator.obstacles for piece in convex_shapes(each.visual)], SOLID)


@kernel
def _from_surface(solid: Record, p: Vector) -> tuple[float, Vector]:
    """Return a point's distance, negative inside, and the outward normal. All is in the solid's own frame."""
    half = vector(solid.half_size)
    if solid.kind == SPHERE:
        radius = length(p)
        return radius - half[0], scale(1.0 / radius, p) if radius else (0.0, 0.0, 1.0)
    # How far the point is beyond each pair of faces, and their normals.
    x, y, z = abs(p[0]) - half[0], abs(p[1]) - half[1], abs(p[2]) - half[2]
    across = math.copysign(1.0, p[0]), 0.0, 0.0
    if solid.kind == CYLINDER:
        radius = math.sqrt(p[0] * p[0] + p[1] * p[1])
        x, y = radius - half[0], -math.inf
        across = (p[0] / radius, p[1] / radius, 0.0) if radius else across
    side, top = (0.0, math.copysign(1.0, p[1]), 0.0), (0.0, 0.0, math.copysign(1.0, p[2]))
    most = max(x, y, z)
    if most <= 0.0:
        return most, across if most == x else side if most == y else top
    away = add(scale(max(x, 0.0), across), add(scale(max(y, 0.0), side), scale(max(z, 0.0), top)))
    distance = length(away)
    return distance, scale(1.0 / distance, away)


@inlined
def _along(start: Vector, way: Vector, share: float) -> Vector:
    return add(start, scale(share, way))


@kernel
def segment_to_solid(start: Vector, end: Vector, solid: Record) -> tuple[float, Vector, Vector]:
    """Return the least distance, the segment's nearest point, and the direction from the solid to it."""
    R_SW = transpose(matrix(solid.rotation))
    first, way = apply(R_SW, subtract(start, vector(solid.origin))), apply(R_SW, subtract(end, start))
    # The distance to a convex solid is convex along a line, so a golden-section search finds its least.
    low, high, inner = 0.0, 1.0, _GOLDEN
    least = _from_surface(solid, _along(first, way, inner))[0]
    for _ in range(_NARROWINGS):
        upward = high - inner > inner - low
        probe = inner + (1.0 - _GOLDEN) * ((high if upward else low) - inner)
        distance = _from_surface(solid, _along(first, way, probe))[0]
        if distance < least:
            low, high = (inner, high) if upward else (low, inner)
            inner, least = probe, distance
        else:
            low, high = (low, probe) if upward else (probe, high)
    normal = _from_surface(solid, _along(first, way, inner))[1]
    return least, _along(start, subtract(end, start), inner), apply(matrix(solid.rotation), normal)

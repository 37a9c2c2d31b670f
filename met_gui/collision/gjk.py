"""The signed distance between two convex pieces, by the method of Gilbert, Johnson and Keerthi (1988).

Pieces that overlap are lifted just clear along a trial normal. Their nearest points then give a better normal, and so
on until the depth is least. Started from the last step's normal, that follows a contact and never jumps to a far face.
"""

import math

from met_gui.collision.convex import HALF_SPACE, Geometry, axis_of, support
from met_gui.dynamics.algebra import (
    add,
    apply,
    clamp,
    cross,
    dot,
    length,
    matrix,
    scale,
    store,
    store_triple,
    subtract,
    triple,
    vector,
)
from met_gui.jit.compiling import Record, inlined, kernel
from met_gui.model.geometry import ZERO, Array, Vector

_MOST_STEPS = 64
_MOST_LIFTS = 40
_LIFT = 1e-4  # [m]
_APART = 1e-6  # [m] any nearer, rounding spoils the direction between the nearest points
FINE = 1e-12  # [m] the tolerance for pieces that may touch


@inlined
def _on_segment(a: Vector, b: Vector) -> tuple[float, Vector]:
    """Return how far from a to b the point nearest the origin is, and that point."""
    way = subtract(b, a)
    share = clamp(-dot(a, way) / (dot(way, way) + 1e-300), 0.0, 1.0)
    return share, add(a, scale(share, way))


@kernel
def _on_triangle(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector]:
    """Return the corners' weights for the point nearest the origin, and that point. ``a`` is the newest corner."""
    ab, ac = subtract(b, a), subtract(c, a)
    normal = cross(ab, ac)
    area = dot(normal, normal)
    of_b, of_c = dot(normal, cross(ac, a)), dot(normal, cross(a, ab))
    if area > 0.0 and of_b >= 0.0 and of_c >= 0.0 and of_b + of_c <= area:
        return (1.0 - (of_b + of_c) / area, of_b / area, of_c / area), scale(dot(normal, a) / area, normal)
    (to_b, on_ab), (to_c, on_ac) = _on_segment(a, b), _on_segment(a, c)
    if dot(on_ab, on_ab) <= dot(on_ac, on_ac):
        return (1.0 - to_b, to_b, 0.0), on_ab
    return (1.0 - to_c, 0.0, to_c), on_ac


@inlined
def _holds_origin(a: Vector, b: Vector, c: Vector, d: Vector) -> bool:
    ab, ac, ad = subtract(b, a), subtract(c, a), subtract(d, a)
    volume = dot(ab, cross(ac, ad))
    x, y, z = -dot(a, cross(ac, ad)) / volume, -dot(a, cross(ad, ab)) / volume, -dot(a, cross(ab, ac)) / volume
    return x >= 0.0 and y >= 0.0 and z >= 0.0 and x + y + z <= 1.0


@inlined
def _reduce(simplex: Array, size: int, new: Vector, on_first: Vector) -> tuple[int, Vector, Vector]:
    """Add a corner and keep those that the nearest point needs. Return their number, that point, and the first's."""
    weights, nearest, kept = (1.0, 0.0, 0.0), new, (0, 0)
    if size == 1:
        share, nearest = _on_segment(new, vector(simplex[0]))
        weights = 1.0 - share, share, 0.0
    elif size == 3 and _holds_origin(new, vector(simplex[0]), vector(simplex[1]), vector(simplex[2])):
        return 0, ZERO, on_first
    for k in range(3 if size == 3 else size // 2):
        other = (k + 1) % 3
        shares, point = _on_triangle(new, vector(simplex[k]), vector(simplex[other]))
        if dot(point, point) < dot(nearest, nearest):
            weights, nearest, kept = shares, point, (k, other)
    old = simplex[kept[0]], simplex[kept[1]]
    corners, firsts = (new, vector(old[0]), vector(old[1])), (on_first, triple(old[0], 3), triple(old[1], 3))
    size, witness = 0, ZERO
    for k in range(3):
        if weights[k] > 0.0:
            store(simplex[size], corners[k])
            store_triple(simplex[size], 3, firsts[k])
            size, witness = size + 1, add(witness, scale(weights[k], firsts[k]))
    return size, nearest, witness


@kernel
def _gjk(
    g: Geometry, a: Record, b: Record, lift: Vector, way: Vector, tolerance: float, cutoff: float
) -> tuple[float, bool, Vector, Vector]:
    """Return the distance from b to a + lift, whether it is exact, its direction and a's nearest point.

    The distance is zero if they overlap. Past ``cutoff`` it is only a lower bound. ``way`` is a guess of the direction.
    """
    size, distance, witness = 0, math.inf, ZERO
    for _ in range(_MOST_STEPS):
        on_first = support(g, a, scale(-1.0, way))
        corner = subtract(add(on_first, lift), support(g, b, way))
        least = dot(corner, way)
        if distance - least <= tolerance:
            break
        if least > cutoff:
            return least, False, way, on_first
        size, nearest, point = _reduce(g.simplex, size, corner, on_first)
        nearer = length(nearest)
        if nearer < 1e-13:
            return 0.0, True, way, point
        if not nearer < distance:
            break
        distance, way, witness = nearer, scale(1.0 / nearer, nearest), point
    return distance, True, way, witness


@kernel
def separation(g: Geometry, a: Record, b: Record, normal: Vector) -> float:
    """Return how far a lies beyond b along a unit normal. No normal gives more than their signed distance."""
    if b.kind == HALF_SPACE and dot(normal, axis_of(b)) < 1.0 - 1e-12:
        return -math.inf
    apart = subtract(support(g, a, scale(-1.0, normal)), support(g, b, normal))
    return dot(apart, normal) - float(a.rounding + b.rounding)


@kernel
def _least_depth(g: Geometry, a: Record, b: Record, normal: Vector, gap: Record) -> None:
    """Improve on a normal, and write the result if it beats the one in ``gap``."""
    rounding, point = a.rounding + b.rounding, ZERO
    distance = separation(g, a, b, normal)
    for _ in range(_MOST_LIFTS):
        lift = max(_LIFT - distance - rounding, 0.0)
        apart, _, turned, point = _gjk(g, a, b, scale(lift, normal), normal, FINE, math.inf)
        better = separation(g, a, b, turned) if lift else apart - rounding
        gain = better - distance
        if gain > 0.0:
            distance, normal = better, turned
        if not (lift and gain > 1e-11):
            break
    if distance > gap.distance:
        gap.distance = distance
        store(gap.normal, normal)
        store(gap.point, subtract(point, scale(a.rounding, normal)))


@inlined
def _search_depth(g: Geometry, a: Record, b: Record, gap: Record) -> None:
    """With no normal to start from, try each piece's axes and diagonals, and the best face of each hull."""
    for cell in range(27):
        way = cell // 9 - 1.0, cell // 3 % 3 - 1.0, cell % 3 - 1.0
        if length(way):
            _least_depth(g, a, b, apply(matrix(a.rotation), scale(1.0 / length(way), way)), gap)
        if length(way) == 1.0:
            _least_depth(g, a, b, apply(matrix(b.rotation), way), gap)
    for sign in (-1.0, 1.0):
        piece = a if sign < 0.0 else b
        for face in range(piece.first_face, piece.end_face):
            normal = scale(sign, apply(matrix(piece.rotation), vector(g.faces[face].normal)))
            if separation(g, a, b, normal) > gap.distance:
                _least_depth(g, a, b, normal, gap)


@kernel
def signed_distance(
    g: Geometry, a: Record, b: Record, touched: bool, tolerance: float, cutoff: float, gap: Record
) -> None:
    """Write the gap between two placed pieces. Its normal is a guess or zero, or the last one if they ``touched``."""
    gap.exact, gap.borrowed, gap.distance, rounding = True, False, -math.inf, a.rounding + b.rounding
    if b.kind == HALF_SPACE:
        normal = axis_of(b)
        point = subtract(support(g, a, scale(-1.0, normal)), scale(rounding, normal))
        gap.distance = dot(normal, subtract(point, vector(b.origin)))
    elif touched:
        _least_depth(g, a, b, vector(gap.normal), gap)
        return
    else:
        way = vector(gap.normal)
        way = way if dot(way, way) else add(subtract(vector(a.origin), vector(b.origin)), (0.0, 0.0, 1e-30))
        distance, gap.exact, normal, point = _gjk(
            g, a, b, ZERO, scale(1.0 / length(way), way), tolerance, max(cutoff + rounding, _APART)
        )
        if distance < _APART:
            _search_depth(g, a, b, gap)
            return
        gap.distance, point = distance - rounding, subtract(point, scale(a.rounding, normal))
    store(gap.normal, normal)
    store(gap.point, point)

"""The points at which two pieces touch, or soon may: one's face is clipped by the other's.

A surface that is built of several pieces has seams, whose hidden faces would catch whatever slides over them. So a
piece that lies wholly behind its neighbour's plane of contact takes that plane for its own.
"""

import math

import numpy as np

from met_gui.collision.convex import BOX, CONE, HALF_SPACE, SPHERE, Geometry, axis_of, facing_feature
from met_gui.collision.gjk import separation
from met_gui.dynamics.algebra import add, cross, dot, length, scale, store, subtract, vector
from met_gui.jit.compiling import Record, Records, inlined, kernel, record_type
from met_gui.model.geometry import ZERO, Array, Vector

MOST_POINTS_OF_A_FACE = 8
_FLUSH = 1e-5  # [m] a step between two pieces that is lower than this is a seam
_SAME_DEPTH = 1e-8  # [m]
_FACING = 0.7  # the cosine beyond which a face is worth clipping by
_LEANING = 0.7  # of the way from the middle of a face's points to the farthest
_PARALLEL = 0.05  # [rad] between two cylinders that lie along each other

POINT = record_type(
    pair=np.int64,
    first_piece=np.int64,
    second_piece=np.int64,
    place=3,  # midway between the surfaces
    normal=3,  # from the second to the first
    distance=float,
    turns_with_first=np.bool_,  # the normal does; otherwise with the second
    curvature=3,  # the first's radius of curvature as a vector to the point, less the second's
    # For the step that is being solved.
    first_body=np.int64,
    second_body=np.int64,
    patch=np.int64,
    stiffness=float,
    damping=float,
    friction=float,
    axes=(3, 3),  # the normal and two tangents; the rest are along these
    rate=3,
    drift=3,  # the acceleration while no joint accelerates
    shear=3,
    force=3,  # on the first, as the bodies are loaded now
    slip=3,  # what sliding takes from the shear
)


@kernel
def smooth_seam(g: Geometry, own: int, neighbour: int) -> None:
    """Give one of ``g.close`` the normal of a nearer one between the same two bodies, if that parts it as well."""
    gap, other = g.close[own], g.close[neighbour]
    shares_a_piece = gap.first_piece == other.first_piece or gap.second_piece == other.second_piece
    is_nearer = other.distance < gap.distance or (other.distance == gap.distance and neighbour < own)
    normal = vector(other.normal)
    if (
        shares_a_piece
        and is_nearer
        and not (gap.borrowed or other.borrowed)
        and dot(normal, vector(gap.normal)) < 1.0 - 1e-12
    ):
        distance = separation(g, g.placed[2 * own + 2], g.placed[2 * own + 3], normal)
        if distance >= other.distance - _FLUSH:
            gap.borrowed = True
            store(gap.normal, normal)


@kernel
def _clip(corners: Array, count: int, on_plane: Vector, inward: Vector, kept: Array) -> int:
    """Write the part of a polygon, a line or a point that lies inside a plane. Return its number of corners."""
    size = 0
    for k in range(count):
        here, following = vector(corners[k]), vector(corners[(k + 1) % count])
        inside, next_inside = dot(subtract(here, on_plane), inward), dot(subtract(following, on_plane), inward)
        if inside >= 0.0 and size < len(kept):
            store(kept[size], here)
            size += 1
        if (inside >= 0.0) != (next_inside >= 0.0) and (count > 2 or not k) and size < len(kept):
            store(kept[size], add(here, scale(inside / (inside - next_inside), subtract(following, here))))
            size += 1
    return size


@inlined
def _curvature(piece: Record, place: Vector) -> Vector:
    lever = subtract(place, vector(piece.origin))
    if piece.kind == CONE:
        return subtract(lever, scale(dot(lever, axis_of(piece)), axis_of(piece)))
    return lever if piece.kind == SPHERE else ZERO


@kernel
def _add_point(
    g: Geometry, number: int, place: Vector, distance: float, on_first: bool, points: Records, count: int
) -> int:
    if count < len(points):
        point, gap = points[count], g.close[number]
        point.pair, point.first_piece, point.second_piece = gap.pair, gap.first_piece, gap.second_piece
        point.distance, point.turns_with_first = distance, on_first
        store(point.place, place)
        store(point.normal, vector(gap.normal))
        first, second = _curvature(g.placed[2 * number + 2], place), _curvature(g.placed[2 * number + 3], place)
        store(point.curvature, subtract(first, second))
    return count + 1


@inlined
def _overlap(polygons: Array, face: int, corners: int, normal: Vector, count: int) -> tuple[int, int]:
    """Clip the other polygon by the sides of this face. Return the polygon that has the result, and its size."""
    source = 1 - face
    for k in range(corners):
        start, end = vector(polygons[face, k]), vector(polygons[face, (k + 1) % corners])
        inward = subtract(end, start) if corners == 2 else cross(normal, subtract(end, start))
        # A hair's breadth keeps two edges that lie along each other from crossing at random.
        start, target = subtract(start, scale(1e-9 / (length(inward) + 1e-300), inward)), 3 if source == 2 else 2
        count, source = _clip(polygons[source], count, start, inward, polygons[target]), target
    return source, count


@kernel
def _lean(gap: Record, last_points: Records) -> Vector:
    """Return the way from the middle of two pieces' last points to their centre of pressure, if that is near the edge.

    A round face bears on only some points of its rim. Unless one of them lies that way, it tips too soon.
    """
    middle, pressure, count, force, farthest = ZERO, ZERO, 0, 0.0, 0.0
    for again in (False, True):
        for k in range(len(last_points)):
            last, place = last_points[k], vector(last_points[k].place)
            if last.pair == gap.pair and last.first_piece == gap.first_piece and last.second_piece == gap.second_piece:
                if again:
                    farthest = max(farthest, length(subtract(place, scale(1.0 / count, middle))))
                else:
                    push = max(dot(vector(last.force), vector(last.normal)), 0.0)
                    middle, pressure = add(middle, place), add(pressure, scale(push, place))
                    count, force = count + 1, force + push
    if not force:
        return ZERO
    lean = subtract(scale(1.0 / force, pressure), scale(1.0 / count, middle))
    return lean if length(lean) > _LEANING * farthest else ZERO


@kernel
def add_points(g: Geometry, number: int, reach: float, last_points: Records, points: Records, count: int) -> int:
    """Add the points of one of ``g.close`` that are within reach. Return the new count, which may pass the room."""
    gap, a, b, polygons = g.close[number], g.placed[2 * number + 2], g.placed[2 * number + 3], g.polygons
    normal, has_few_corners = vector(gap.normal), a.kind == BOX and (b.kind == BOX or b.kind == HALF_SPACE)
    lean = ZERO if has_few_corners else _lean(gap, last_points)
    on_a, normal_a = facing_feature(g, a, scale(-1.0, normal), lean, polygons[0])
    on_b, normal_b = facing_feature(g, b, normal, lean, polygons[1])
    facing_a = -dot(normal_a, normal) if on_a > 2 else 0.0
    facing_b = dot(normal_b, normal) if on_b > 2 or not on_b else 0.0
    if on_a == 2 and on_b == 2:
        along_a, along_b = (
            subtract(vector(polygons[0, 1]), vector(polygons[0, 0])),
            subtract(vector(polygons[1, 1]), vector(polygons[1, 0])),
        )
        is_parallel = length(cross(along_a, along_b)) < _PARALLEL * length(along_a) * length(along_b)
        facing_b = dot(normal_b, normal) * is_parallel
    on_first, deepest = facing_a > facing_b + 1e-9, math.inf
    if max(facing_a, facing_b) > _FACING:
        face_normal, sign, face = (normal_a, -1.0, 0) if on_first else (normal_b, 1.0, 1)
        if not gap.borrowed:
            distance = separation(g, a, b, scale(sign, face_normal))
            if distance > gap.distance - 1e-9:  # the face's own normal is exact
                gap.distance, normal = distance, scale(sign, face_normal)
                store(gap.normal, normal)
        on_plane = vector(polygons[face, 0]) if on_first or on_b else vector(b.origin)
        source, size = _overlap(polygons, face, on_a if on_first else on_b, face_normal, on_b if on_first else on_a)
        corners, near, slant = polygons[source], 0, sign / dot(face_normal, normal)
        least, first = -math.inf if gap.borrowed else gap.distance, 0
        for k in range(size):
            if slant * dot(subtract(vector(corners[k]), on_plane), face_normal) < reach:
                store(corners[near], vector(corners[k]))
                first = near if dot(subtract(vector(corners[near]), vector(corners[first])), lean) > 0.0 else first
                near += 1
        for k in range(min(near, MOST_POINTS_OF_A_FACE)):
            corner = vector(corners[(first + k * near // min(near, MOST_POINTS_OF_A_FACE)) % near])
            distance = max(slant * dot(subtract(corner, on_plane), face_normal), least)
            place = subtract(corner, scale(0.5 * sign * distance, normal))
            count, deepest = _add_point(g, number, place, distance, on_first, points, count), min(deepest, distance)
    if deepest > gap.distance + _SAME_DEPTH and not gap.borrowed:
        place = subtract(vector(gap.point), scale(0.5 * gap.distance, normal))
        count = _add_point(g, number, place, gap.distance, on_first, points, count)
    return count

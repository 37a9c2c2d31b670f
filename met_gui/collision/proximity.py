"""How near two solids are. A solid is some convex pieces that ride on one frame, and capsules rule most of them out."""

import math

import numpy as np

from met_gui.collision.convex import HALF_SPACE, Geometry, axis_of, place_piece, to_world
from met_gui.collision.gjk import FINE, signed_distance
from met_gui.dynamics.algebra import (
    add,
    clamp,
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
from met_gui.jit.compiling import Record, Records, entry_point, inlined, kernel, record_type
from met_gui.model.geometry import Array, Vector

# What a solid belongs to. OTHER is what the tree carries besides the arm: the vehicle, a loose block, a URDF's wall.
FIXED, ARM, PAYLOAD, OTHER = range(4)
TOUCHING = 1e-4  # [m] solids that are put this near, or this deep, are meant to touch
TOLERANCE = 1e-8  # [m] of a distance between curved pieces

SOLID = record_type(
    group=np.int64,
    frame=np.int64,  # of the assembly's tree
    name=np.int64,  # its place among the names that an intended touch may use
    offer=np.int64,  # and that of the payload that a slot holds, or else the same
    first_piece=np.int64,
    pieces=np.int64,
    # A capsule that holds it, in its frame.
    start=3,
    end=3,
    radius=float,
    # Once placed.
    rotation=9,
    origin=3,
    placed_start=3,
    placed_end=3,
    # In a run.
    body=np.int64,
    carrier=np.int64,  # the body that moves it: for a held payload, its holder's
    on_tool=np.bool_,  # a force sensor at the wrist feels it
    is_box=np.bool_,  # a payload with no shape of its own
    has_fixture=np.bool_,
    is_still=np.bool_,  # a fixed solid, or a parked payload
    velocity=3,  # of its origin
    spin=3,
)
# A point of contact as the last step left it.
LAST_POINT = record_type(
    pair=np.int64, first_piece=np.int64, second_piece=np.int64, bodies=np.int64, place=3, normal=3, force=3, shear=3
)


@inlined
def place_capsule(solid: Record) -> None:
    R = matrix(solid.rotation)
    store(solid.placed_start, to_world(R, solid.origin, vector(solid.start)))
    store(solid.placed_end, to_world(R, solid.origin, vector(solid.end)))


@kernel
def _between_segments(a: Vector, a_end: Vector, b: Vector, b_end: Vector) -> float:
    u, v, w = subtract(a_end, a), subtract(b_end, b), subtract(a, b)
    uu, vv, uv, uw, vw = dot(u, u) + 1e-30, dot(v, v) + 1e-30, dot(u, v), dot(u, w), dot(v, w)
    skew = uu * vv - uv * uv
    s = clamp((uv * vw - vv * uw) / skew, 0.0, 1.0) if skew > 1e-14 * uu * vv else 0.5
    t = clamp((uv * s + vw) / vv, 0.0, 1.0)
    return length(subtract(add(w, scale(clamp((uv * t - uw) / uu, 0.0, 1.0), u)), scale(t, v)))


@kernel
def _from_solid(g: Geometry, solid: Record, start: Vector, end: Vector) -> float:
    """Return a distance that a line is sure to keep from a solid."""
    piece = g.pieces[solid.first_piece]
    if piece.kind == HALF_SPACE:  # which is fixed in the world
        return min(dot(axis_of(piece), start), dot(axis_of(piece), end)) - dot(axis_of(piece), vector(piece.origin))
    return _between_segments(start, end, vector(solid.placed_start), vector(solid.placed_end)) - float(solid.radius)


@inlined
def _capsule_ends(piece: Record, solid: Record) -> tuple[Vector, Vector]:
    R = matrix(solid.rotation)
    return to_world(R, solid.origin, vector(piece.start)), to_world(R, solid.origin, vector(piece.end))


@kernel
def _measure_pieces(
    g: Geometry, a: Record, b: Record, i: int, j: int, cutoff: float, reach: float, last_points: Records
) -> float:
    """Keep the gap between two pieces if it is the least, and list it if it is within reach. Return its distance."""
    gap, touched = g.found[1], False
    store(gap.normal, vector(g.found[0].normal))
    for k in range(len(last_points)):
        last = last_points[k]
        if last.pair == gap.pair and last.first_piece == i and last.second_piece == j:
            touched = True
            store(gap.normal, vector(last.normal))
            break
    place_piece(g, i, a, 0)
    place_piece(g, j, b, 1)
    signed_distance(g, g.placed[0], g.placed[1], touched, FINE if reach > -math.inf else TOLERANCE, cutoff, gap)
    gap.first_piece, gap.second_piece = i, j
    if gap.distance < g.found[0].distance:
        g.found[0] = gap
    if gap.distance < reach:
        count = g.close_count[0]
        if count < len(g.close):
            g.close[count], g.placed[2 * count + 2], g.placed[2 * count + 3] = gap, g.placed[0], g.placed[1]
        g.close_count[0] += 1
    return float(gap.distance)


@kernel
def measure(g: Geometry, a: Record, b: Record, pair: int, cutoff: float, reach: float, last_points: Records) -> float:
    """Return the distance between two placed solids, or a lower bound that is past ``cutoff``.

    The pieces and the normal in ``g.found[0]`` are tried first, and the nearest ones' gap is left there. Those within
    ``reach`` are added to ``g.close``.
    """
    nearest, limit = g.found[0], max(cutoff, reach)
    nearest.distance, nearest.exact, g.found[1].pair = math.inf, False, pair
    least = _from_solid(g, b, vector(a.placed_start), vector(a.placed_end)) - float(a.radius)
    if not least <= limit:
        return least
    first = nearest.first_piece if 0 <= nearest.first_piece - a.first_piece < a.pieces else a.first_piece
    second = nearest.second_piece if 0 <= nearest.second_piece - b.first_piece < b.pieces else b.first_piece
    least, near = _measure_pieces(g, a, b, first, second, limit, reach, last_points), 0
    if a.pieces * b.pieces > 1:
        limit = max(min(cutoff, nearest.distance), reach)
        for j in range(b.first_piece, b.first_piece + b.pieces):
            start, end = _capsule_ends(g.pieces[j], b)
            bound = _from_solid(g, a, start, end) - g.pieces[j].radius
            if bound > limit and b.pieces > 1:
                least = min(least, bound)
            else:
                store(g.capsules[near], start)
                store_triple(g.capsules[near], 3, end)
                g.capsules[near, 6], near = j, near + 1
    for i in range(a.first_piece, a.first_piece + (a.pieces if near else 0)):
        start, end = _capsule_ends(g.pieces[i], a)
        whole = _from_solid(g, b, start, end) - g.pieces[i].radius
        for k in range(near):
            j, bound = int(g.capsules[k, 6]), whole
            if whole <= limit and b.pieces > 1:
                bound = _between_segments(start, end, vector(g.capsules[k]), triple(g.capsules[k], 3))
                bound -= g.pieces[i].radius + g.pieces[j].radius
            if i != first or j != second:
                if bound <= limit:
                    bound = _measure_pieces(g, a, b, i, j, limit, reach, last_points)
                    limit = max(min(cutoff, nearest.distance), reach)
                least = min(least, bound)
    nearest.exact &= nearest.distance <= least
    return least


@entry_point
def measure_pairs(
    g: Geometry, solids: Records, poses: Array, pairs: Records, cutoff: float, no_points: Records, gaps: Records
) -> None:
    """Place the solids at ``poses``, (solids, 4, 4), and write the GAP of each of ``pairs``, (pairs, 2)."""
    for k in range(len(solids)):
        for row in range(3):
            store_triple(solids[k].rotation, 3 * row, vector(poses[k, row]))
            solids[k].origin[row] = poses[k, row, 3]
        place_capsule(solids[k])
    for k in range(len(pairs)):
        g.found[0] = gaps[k]
        distance = measure(g, solids[pairs[k, 0]], solids[pairs[k, 1]], k, cutoff, -math.inf, no_points)
        gaps[k] = g.found[0]
        gaps[k].distance = distance

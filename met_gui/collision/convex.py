"""Convex pieces as kernels read them: the farthest point in a direction, and the face that looks that way."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.algebra import Matrix, add, apply, apply_transpose, dot, matrix, scale, store, times, vector
from met_gui.jit.compiling import Record, Records, inlined, kernel, record_type
from met_gui.model.geometry import ZERO, Array, Vector

# A box and a cone run along z, and may taper. A cylinder is a cone. A half space lies below z = 0.
SPHERE, BOX, CONE, HULL, HALF_SPACE = range(5)
MOST_CORNERS = 16  # of a face, as contact points are found on it
SEED_CELLS = 11  # along each axis of the grid of directions from which the search of a hull starts

PIECE = record_type(
    kind=np.int64,
    rotation=9,  # in its solid's frame; once placed, in the world
    origin=3,
    bottom=2,  # half its width along x and y at −z, or its radius there
    top=2,
    half_length=float,
    rounding=float,  # a sphere is a point with so much round it
    seeds=np.int64,  # of a hull, in ``indices``: the farthest vertex for each cell of directions
    last_vertex=np.int64,  # that was the farthest, since it was placed
    first_face=np.int64,
    end_face=np.int64,
    # A capsule that holds it, in its solid's frame.
    start=3,
    end=3,
    radius=float,
    # Negative where the shape leaves the value to the model.
    stiffness=float,
    damping=float,
    friction=float,
)
VERTEX = record_type(place=3, neighbours=np.int64, faces=np.int64, end=np.int64)  # two runs of ``indices``
FACE = record_type(normal=3, corners=np.int64, count=np.int64)  # anticlockwise from outside, in ``indices``
# Two pieces, and how near they are.
GAP = record_type(
    pair=np.int64,
    first_piece=np.int64,
    second_piece=np.int64,
    distance=float,  # negative if they overlap
    exact=np.bool_,  # otherwise they are at least that far apart, and the rest is not known
    borrowed=np.bool_,  # the normal is that of a neighbouring piece, so the point is not on it
    normal=3,  # from the second to the first
    point=3,  # the first's nearest
)


class Geometry(NamedTuple):
    pieces: Records  # PIECE
    vertices: Records  # VERTEX
    faces: Records  # FACE
    indices: NDArray[np.int64]
    # Scratch space.
    simplex: Array  # (4, 6): a point of the difference of two pieces, and the first's share of it
    polygons: Array  # (4, 3 × MOST_CORNERS, 3)
    capsules: Array  # (pieces, 7): of the second solid, those that are near, with their numbers
    placed: Records  # PIECE: the two that are being measured, then two for each of ``close``
    found: Records  # GAP: the nearest two pieces so far, then the two that are being measured
    close: Records  # GAP: those that may touch
    close_count: NDArray[np.int64]  # one; it goes on counting when ``close`` is full


@inlined
def to_world(R: Matrix, origin: Array, point: Vector) -> Vector:
    return add(vector(origin), apply(R, point))


@kernel
def place_piece(g: Geometry, number: int, solid: Record, slot: int) -> None:
    """Copy a piece of a placed solid to ``g.placed``, with its pose in the world."""
    g.placed[slot] = g.pieces[number]
    piece, R = g.placed[slot], matrix(solid.rotation)
    store(piece.origin, to_world(R, solid.origin, vector(piece.origin)))
    turned = times(R, matrix(piece.rotation))
    for row in range(3):
        piece.rotation[3 * row], piece.rotation[3 * row + 1], piece.rotation[3 * row + 2] = turned[row]


@kernel
def _farthest_vertex(g: Geometry, piece: Record, way: Vector) -> int:
    """Climb the hull's edges from a vertex that is nearly right."""
    to_cell, cell = 0.4999 * SEED_CELLS / (max(abs(way[0]), abs(way[1]), abs(way[2])) + 1e-300), 0
    for k in range(3):
        place = way[k] * to_cell + 0.5 * SEED_CELLS
        cell = SEED_CELLS * cell + (int(place) if 0.0 <= place < SEED_CELLS else 0)  # a runaway brings NaN
    best, last = int(g.indices[piece.seeds + cell]), -1
    height = dot(vector(g.vertices[best].place), way)
    if dot(vector(g.vertices[piece.last_vertex].place), way) > height:
        best, height = piece.last_vertex, dot(vector(g.vertices[piece.last_vertex].place), way)
    while best != last:
        last = best
        for k in range(np.uint64(g.vertices[last].neighbours), np.uint64(g.vertices[last].faces)):
            other = dot(vector(g.vertices[np.uint64(g.indices[k])].place), way)
            best, height = (g.indices[k], other) if other > height else (best, height)
    piece.last_vertex = best
    return best


@kernel
def support(g: Geometry, piece: Record, direction: Vector) -> Vector:
    """Return the point of a placed piece that lies farthest in a direction, without its rounding."""
    R = matrix(piece.rotation)
    x, y, z = apply_transpose(R, direction)
    point = ZERO
    if piece.kind == BOX:
        rise = (piece.top[0] - piece.bottom[0]) * abs(x) + (piece.top[1] - piece.bottom[1]) * abs(y)
        if rise + 2.0 * piece.half_length * z > 0.0:
            point = math.copysign(piece.top[0], x), math.copysign(piece.top[1], y), piece.half_length
        else:
            point = math.copysign(piece.bottom[0], x), math.copysign(piece.bottom[1], y), -piece.half_length
    elif piece.kind == CONE:
        across = math.sqrt(x * x + y * y)
        is_top = (piece.top[0] - piece.bottom[0]) * across + 2.0 * piece.half_length * z > 0.0
        share = (piece.top[0] if is_top else piece.bottom[0]) / across if across > 1e-14 * abs(z) else 0.0
        point = share * x, share * y, piece.half_length if is_top else -piece.half_length
    elif piece.kind == HULL:
        point = vector(g.vertices[_farthest_vertex(g, piece, (x, y, z))].place)
    return to_world(R, piece.origin, point)


@inlined
def axis_of(piece: Record) -> Vector:
    return piece.rotation[2], piece.rotation[5], piece.rotation[8]


@inlined
def _unit(x: float, y: float, z: float) -> Vector:
    return scale(1.0 / (math.sqrt(x * x + y * y + z * z) + 1e-300), (x, y, z))


@inlined
def _box_face(piece: Record, way: Vector, corners: Array) -> tuple[int, Vector]:
    h, sx, sy, sz = (
        piece.half_length,
        math.copysign(1.0, way[0]),
        math.copysign(1.0, way[1]),
        math.copysign(1.0, way[2]),
    )
    (bx, by), (tx, ty) = (piece.bottom[0], piece.bottom[1]), (piece.top[0], piece.top[1])
    along_x, along_y = _unit(2.0 * h * sx, 0.0, bx - tx), _unit(0.0, 2.0 * h * sy, by - ty)
    x, y = (tx, ty) if sz > 0.0 else (bx, by)
    if x * y > 0.0 and abs(way[2]) >= max(dot(along_x, way), dot(along_y, way)):
        for k, (a, b) in enumerate(((1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0))):
            store(corners[k], (a * x, b * y * sz, sz * h))
        return 4, (0.0, 0.0, sz)
    is_x = dot(along_x, way) >= dot(along_y, way)
    for k, (side, end) in enumerate(((-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0))):
        x, y = (tx, ty) if end > 0.0 else (bx, by)
        store(corners[k], (sx * x, side * sx * y, end * h) if is_x else (-side * sy * x, sy * y, end * h))
    return 4, along_x if is_x else along_y


@inlined
def _cone_face(piece: Record, way: Vector, lean: Vector, corners: Array) -> tuple[int, Vector]:
    h, end = piece.half_length, math.copysign(1.0, way[2])
    x, y, _ = _unit(way[0], way[1], 0.0) if abs(way[0]) + abs(way[1]) > 1e-14 else (1.0, 0.0, 0.0)
    side, radius = _unit(2.0 * h * x, 2.0 * h * y, piece.bottom[0] - piece.top[0]), piece.top[0]
    radius = radius if end > 0.0 else piece.bottom[0]
    if radius > 0.0 and abs(way[2]) >= dot(side, way):
        x, y, _ = scale(radius, _unit(lean[0], lean[1], 0.0) if lean[0] or lean[1] else (1.0, 0.0, 0.0))
        cosine, sine = math.cos(math.tau / MOST_CORNERS), end * math.sin(math.tau / MOST_CORNERS)
        for k in range(MOST_CORNERS):
            store(corners[k], (x, y, end * h))
            x, y = cosine * x - sine * y, sine * x + cosine * y
        return MOST_CORNERS, (0.0, 0.0, end)
    store(corners[0], (piece.bottom[0] * x, piece.bottom[0] * y, -h))
    store(corners[1], (piece.top[0] * x, piece.top[0] * y, h))
    return 2, side


@inlined
def _hull_face(g: Geometry, piece: Record, way: Vector, corners: Array) -> tuple[int, Vector]:
    vertex = g.vertices[_farthest_vertex(g, piece, way)]
    best = g.indices[vertex.faces]
    for k in range(vertex.faces + 1, vertex.end):
        if dot(vector(g.faces[g.indices[k]].normal), way) > dot(vector(g.faces[best].normal), way):
            best = g.indices[k]
    face = g.faces[best]
    for k in range(face.count):
        store(corners[k], vector(g.vertices[g.indices[face.corners + k]].place))
    return int(face.count), vector(face.normal)


@kernel
def facing_feature(g: Geometry, piece: Record, direction: Vector, lean: Vector, corners: Array) -> tuple[int, Vector]:
    """Write the corners of what a placed piece shows in a direction. Return their number, and its normal there.

    That is a face, the line down a cone's side, or a sphere's point. A half space has no corners. A cone's round
    end has one towards ``lean``, unless that is zero.
    """
    R = matrix(piece.rotation)
    way, count, normal = apply_transpose(R, direction), 0, (0.0, 0.0, 1.0)
    if piece.kind == SPHERE:
        store(corners[0], scale(piece.rounding, way))
        count, normal = 1, way
    elif piece.kind == BOX:
        count, normal = _box_face(piece, way, corners)
    elif piece.kind == CONE:
        count, normal = _cone_face(piece, way, apply_transpose(R, lean), corners)
    elif piece.kind == HULL:
        count, normal = _hull_face(g, piece, way, corners)
    for k in range(count):
        store(corners[k], to_world(R, piece.origin, vector(corners[k])))
    return count, apply(R, normal)

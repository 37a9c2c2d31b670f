"""Where bodies and frames are, and how fast a frame moves for each joint."""

from met_gui.dynamics.algebra import (
    Matrix,
    add,
    apply,
    cross,
    dot,
    matrix,
    rotation_matrix,
    scale,
    subtract,
    times,
    transpose,
    triple,
    vector,
)
from met_gui.dynamics.packed import (
    Packed,
    Rows,
    combined,
    packed,
    put,
    put_rows,
    rows,
    weighted,
)
from met_gui.dynamics.trigonometry import sin_cos
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, Records, entry_point, inlined, kernel
from met_gui.model.geometry import ZERO, Array, Vector


@inlined
def place_joint(body: Record, parents: Rows, q: Array) -> tuple[Rows, Packed, Packed]:
    """Return a body's directions from its parent's, its axis, and its lever from its parent's origin."""
    x, y, z = combined(transpose(matrix(body.rotation)), parents)
    axis, lever = z, weighted(parents, vector(body.offset))
    if rarely(body.slides):
        lever = lever + q[body.position_index] * z
    elif rarely(body.ball):
        if body.ball == 1:
            x, y, z = combined(transpose(rotation_matrix(triple(q, body.position_index))), (x, y, z))
        axis = x if body.ball == 1 else y if body.ball == 2 else z
    else:
        sine, cosine = sin_cos(q[body.position_index])
        x, y = cosine * x + sine * y, cosine * y - sine * x
    return (x, y, z), axis, lever


@inlined
def place_body(body: Record, w: Record, parent: Record, q: Array) -> None:
    directions, axis, lever = place_joint(body, rows(parent.directions), q)
    put_rows(w.directions, directions)
    put(w.axis, axis)
    put(w.lever, lever)
    put(w.origin, packed(parent.origin) + lever)


@kernel
def place_bodies(bodies: Records, work: Records, q: Array) -> None:
    """Write each body's directions, axis, origin and lever."""
    for i in range(1, len(bodies)):
        place_body(bodies[i], work[i], work[bodies[i].parent], q)


@inlined
def body_rotation(w: Record) -> Matrix:
    d = w.directions
    return (d[0, 0], d[1, 0], d[2, 0]), (d[0, 1], d[1, 1], d[2, 1]), (d[0, 2], d[1, 2], d[2, 2])


@inlined
def frame_offset(frame: Record, work: Records) -> Vector:
    """Return a frame's origin from that of its placed body, in world axes."""
    return apply(body_rotation(work[frame.body]), vector(frame.offset))


@inlined
def frame_origin(frame: Record, work: Records) -> Vector:
    return add(vector(work[frame.body].origin), frame_offset(frame, work))


@inlined
def frame_rotation(frame: Record, work: Records) -> Matrix:
    return times(body_rotation(work[frame.body]), matrix(frame.rotation))


@inlined
def joint_twist(body: Record, w: Record, point: Vector) -> tuple[Vector, Vector]:
    """Return the velocity of a world point and the spin, for a unit rate of a placed joint: a column of J."""
    axis = vector(w.axis)
    return (axis, ZERO) if body.slides else (cross(axis, subtract(point, vector(w.origin))), axis)


@kernel
def point_motion(bodies: Records, work: Records, v: Array, i: int, point: Vector) -> tuple[Vector, Vector]:
    """Return the velocity of a world point that rides on a placed body, and the body's spin."""
    velocity = spin = ZERO
    while i:
        linear, angular = joint_twist(bodies[i], work[i], point)
        rate = v[bodies[i].velocity_index]
        velocity, spin, i = add(velocity, scale(rate, linear)), add(spin, scale(rate, angular)), int(bodies[i].parent)
    return velocity, spin


@inlined
def joint_effort(body: Record, w: Record, point: Vector, force: Vector, moment: Vector) -> float:
    """Return what a wrench at a world point comes to at a placed joint that carries it: a row of Jᵀ times it."""
    return dot(vector(w.axis), force if body.slides else add(moment, cross(subtract(point, vector(w.origin)), force)))


@entry_point
def frame_poses(bodies: Records, work: Records, frames: Records, q: Array, poses: Array) -> None:
    """Write the frames' world poses to the zeroed ``poses``, (frames, 4, 4)."""
    place_bodies(bodies, work, q)
    for k in range(len(frames)):
        R, origin = frame_rotation(frames[k], work), frame_origin(frames[k], work)
        for row in range(3):
            poses[k, row, 0], poses[k, row, 1], poses[k, row, 2] = R[row]
            poses[k, row, 3] = origin[row]
        poses[k, 3, 3] = 1.0


@entry_point
def frame_jacobian(bodies: Records, work: Records, frames: Records, index: int, q: Array, jacobian: Array) -> None:
    """Write a frame's Jacobian to the zeroed ``jacobian``, (6, n): linear rows first, in world axes."""
    place_bodies(bodies, work, q)
    i = frames[index].body
    point = frame_origin(frames[index], work)
    while i:
        linear, angular = joint_twist(bodies[i], work[i], point)
        for row in range(3):
            jacobian[row, bodies[i].velocity_index] = linear[row]
            jacobian[row + 3, bodies[i].velocity_index] = angular[row]
        i = bodies[i].parent

"""Centroidal dynamics: the energy, centre of mass and momentum of all the bodies together.

A flat-out run of a plain arm finds them, and the tool's place, for four ticks at once.
"""

from typing import NamedTuple

import numpy as np

from met_gui.dynamics.algebra import (
    Matrix,
    add,
    apply,
    apply_transpose,
    cross,
    dot,
    matrix,
    scale,
    store,
    store_triple,
    subtract,
    symmetric,
    times,
    transpose,
    vector,
)
from met_gui.dynamics.kinematics import body_rotation, place_joint
from met_gui.dynamics.packed import (
    put_rows,
    rows,
    unpacked,
)
from met_gui.dynamics.trigonometry import lanes_sin_cos
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, Records, inlined, kernel, record_type, signed
from met_gui.jit.lanes import LANES, load_lanes, store_lanes
from met_gui.model.geometry import Array, Vector

# Where each body is and how its origin moves, in world axes.
BODY_MOTION = record_type(directions=(3, 4), origin=3, spin=3, velocity=3)


@inlined
def body_totals(
    body: Record, R: Matrix, origin: Vector, spin: Vector, velocity: Vector
) -> tuple[float, Vector, Vector, Vector]:
    """Return twice a body's kinetic energy, and its mass moment, momentum and angular momentum about the origin."""
    own_moment = apply(R, scale(body.mass, vector(body.com)))
    linear = add(scale(body.mass, velocity), cross(spin, own_moment))
    angular = add(apply(R, apply(symmetric(body.inertia), apply_transpose(R, spin))), cross(own_moment, velocity))
    twice_kinetic = dot(velocity, linear) + dot(spin, angular)
    return twice_kinetic, add(own_moment, scale(body.mass, origin)), linear, add(angular, cross(origin, linear))


@kernel
def find_totals(bodies: Records, motions: Records, q: Array, v: Array, gravity: Vector, totals: Array) -> None:
    """Write ``motions``, and the kinetic and gravitational energy, centre of mass, momentum and angular momentum.

    The angular momentum is about the centre of mass.
    """
    mass, twice_kinetic = bodies[0].mass, 0.0
    mass_moment = scale(mass, vector(bodies[0].com))
    momentum = angular_momentum = (0.0, 0.0, 0.0)
    for i in range(1, len(bodies)):
        body, motion = bodies[i], motions[i]
        parent = motions[body.parent]
        directions, packed_axis, packed_lever = place_joint(body, rows(parent.directions), q)
        axis, lever = unpacked(packed_axis), unpacked(packed_lever)
        origin, spin = add(vector(parent.origin), lever), vector(parent.spin)
        velocity = add(vector(parent.velocity), cross(spin, lever))
        if rarely(body.slides):
            velocity = add(velocity, scale(v[body.velocity_index], axis))
        else:
            spin = add(spin, scale(v[body.velocity_index], axis))
        put_rows(motion.directions, directions)
        store(motion.origin, origin)
        store(motion.spin, spin)
        store(motion.velocity, velocity)

        energy, moment, linear, angular = body_totals(body, body_rotation(motion), origin, spin, velocity)
        mass, twice_kinetic, mass_moment = mass + body.mass, twice_kinetic + energy, add(mass_moment, moment)
        momentum, angular_momentum = add(momentum, linear), add(angular_momentum, angular)
    centre = scale(1.0 / mass if mass else 0.0, mass_moment)
    totals[0] = 0.5 * twice_kinetic - dot(gravity, mass_moment)
    store_triple(totals, 1, centre)
    store_triple(totals, 4, momentum)
    store_triple(totals, 7, subtract(angular_momentum, cross(centre, momentum)))


RESULTS = 13
_JOINT_ROWS, _BODY_ROWS = 4, 18


class Batch(NamedTuple):
    """Each is (rows, LANES)."""

    joints: Array  # each joint's position, rate, sine and cosine
    motions: Array  # each body's rotation, origin, spin and velocity
    results: Array  # the tool's place, then as find_totals


def new_batch(joints: int) -> Batch:
    batch = Batch(*(np.zeros((rows, LANES)) for rows in (_JOINT_ROWS * joints, _BODY_ROWS * (joints + 1), RESULTS)))
    batch.motions[:9:4] = 1.0  # the ground's rotation
    return batch


@inlined
def add_to_batch(joints: Array, lane: int, q: Array, v: Array) -> None:
    for j in range(len(joints) // _JOINT_ROWS):
        joints[_JOINT_ROWS * j, lane], joints[_JOINT_ROWS * j + 1, lane] = q[j], v[j]


@inlined
def _load(stored: Array, row: int) -> Vector:
    return load_lanes(stored, row), load_lanes(stored, row + 1), load_lanes(stored, row + 2)


@inlined
def _store(stored: Array, row: int, v: Vector) -> None:
    store_lanes(stored, row, v[0])
    store_lanes(stored, row + 1, v[1])
    store_lanes(stored, row + 2, v[2])


@inlined
def _turned(row: Vector, sine: float, cosine: float) -> Vector:
    return cosine * row[0] + sine * row[1], cosine * row[1] - sine * row[0], row[2]


@inlined
def find_batch(bodies: Records, tool: Record, gravity: Vector, batch: Batch) -> None:
    """Write the results. No joint may be a free rotation."""
    joints, motions, results = batch
    for j in range(len(joints) // _JOINT_ROWS):  # apart, so that they overlap
        sine, cosine = lanes_sin_cos(load_lanes(joints, _JOINT_ROWS * j))
        store_lanes(joints, _JOINT_ROWS * j + 2, sine)
        store_lanes(joints, _JOINT_ROWS * j + 3, cosine)
    momentum = angular_momentum = _load(motions, 9)  # the ground's origin: zero
    mass, twice_kinetic = bodies[0].mass, momentum[0]
    mass_moment = add(momentum, scale(mass, vector(bodies[0].com)))
    for i in range(1, len(bodies)):
        body = bodies[i]
        at, own, parent = _JOINT_ROWS * signed(body.position_index), _BODY_ROWS * i, _BODY_ROWS * signed(body.parent)
        R = _load(motions, parent), _load(motions, parent + 3), _load(motions, parent + 6)
        lever, spin = apply(R, vector(body.offset)), _load(motions, parent + 12)
        R = times(R, matrix(body.rotation))
        axis, velocity = transpose(R)[2], _load(motions, parent + 15)
        motion = scale(load_lanes(joints, at + 1), axis)
        if rarely(body.slides):
            lever = add(lever, scale(load_lanes(joints, at), axis))
            velocity = add(add(velocity, cross(spin, lever)), motion)
        else:
            sine, cosine = load_lanes(joints, at + 2), load_lanes(joints, at + 3)
            R = _turned(R[0], sine, cosine), _turned(R[1], sine, cosine), _turned(R[2], sine, cosine)
            velocity, spin = add(velocity, cross(spin, lever)), add(spin, motion)
        origin = add(_load(motions, parent + 9), lever)
        _store(motions, own, R[0])
        _store(motions, own + 3, R[1])
        _store(motions, own + 6, R[2])
        _store(motions, own + 9, origin)
        _store(motions, own + 12, spin)
        _store(motions, own + 15, velocity)
        energy, moment, linear, angular = body_totals(body, R, origin, spin, velocity)
        mass, twice_kinetic, mass_moment = mass + body.mass, twice_kinetic + energy, add(mass_moment, moment)
        momentum, angular_momentum = add(momentum, linear), add(angular_momentum, angular)
    own, centre = _BODY_ROWS * signed(tool.body), scale(1.0 / mass if mass else 0.0, mass_moment)
    R = _load(motions, own), _load(motions, own + 3), _load(motions, own + 6)
    _store(results, 0, add(_load(motions, own + 9), apply(R, vector(tool.offset))))
    store_lanes(results, 3, 0.5 * twice_kinetic - dot(gravity, mass_moment))
    _store(results, 4, centre)
    _store(results, 7, momentum)
    _store(results, 10, subtract(angular_momentum, cross(centre, momentum)))

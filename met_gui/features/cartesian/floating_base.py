"""How a floating base answers each joint, which turns the Jacobian into the generalized one.

The momentum of the whole is conserved. So whatever a joint gives to the bodies beyond it, the whole loses as one
rigid body.
"""

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.algebra import (
    add,
    apply,
    apply_transpose,
    cross,
    dot,
    scale,
    store,
    store_triple,
    subtract,
    triple,
    vector,
)
from met_gui.dynamics.centroidal import body_totals
from met_gui.dynamics.kinematics import body_rotation, frame_origin, frame_rotation, joint_twist
from met_gui.dynamics.tree import Tree
from met_gui.features.cartesian.state import Own
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.model.geometry import Vector

_EVERY_DIRECTION = 0b111111


@inlined
def body_momentum(body: Record, w: Record, about: Vector, velocity: Vector, spin: Vector) -> tuple[Vector, Vector]:
    """Return a body's momentum, and that about a point, if it moves with a twist that is given at that point."""
    lever = subtract(vector(w.origin), about)
    return body_totals(body, body_rotation(w), lever, spin, add(velocity, cross(spin, lever)))[2:]


@inlined
def mass_centre(body: Record, w: Record) -> Vector:
    return add(vector(w.origin), apply(body_rotation(w), vector(body.com)))


@inlined
def _holds_payload(own: Own, constraint: Record) -> bool:
    is_rigid = constraint.active and constraint.held == _EVERY_DIRECTION
    return bool(is_rigid and constraint.frame < own.first_payload_frame <= constraint.other)


@kernel
def payload_centre(tree: Tree, work: Records, own: Own) -> Vector:
    """Return the centre of mass of what the tool holds, in the tool's frame; its origin if it holds nothing."""
    tool = tree.frames[own.tasks[0].frame]
    for k in range(len(own.constraints)):
        constraint = own.constraints[k]
        if _holds_payload(own, constraint) and tree.frames[constraint.frame].body == tool.body:
            i = tree.frames[constraint.other].body
            lever = subtract(mass_centre(tree.bodies[i], work[i]), frame_origin(tool, work))
            return apply_transpose(frame_rotation(tool, work), lever)
    return 0.0, 0.0, 0.0


@inlined
def _find_carriers(bodies: Records, carriers: NDArray[np.int64], base: int) -> None:
    """Write each body's own number if the base carries it, or else 0."""
    for i in range(len(bodies)):
        carriers[i] = i if i == base or (i > base and carriers[bodies[i].parent]) else 0


@kernel
def _spin_momentum(bodies: Records, work: Records, carriers: NDArray[np.int64], centre: Vector, spin: Vector) -> Vector:
    total = 0.0, 0.0, 0.0
    for i in range(len(bodies)):
        if carriers[i]:
            total = add(total, body_momentum(bodies[i], work[i], centre, (0.0, 0.0, 0.0), spin)[1])
    return total


@kernel
def find_recoils(bodies: Records, frames: Records, work: Records, own: Own) -> None:
    """Write each joint's ``recoil``. The bodies are the controller's, placed, with any payload that it knows of."""
    base, carriers, lanes = int(frames[own.root].body), own.carriers, own.lanes
    tool, R_WB = frame_origin(frames[own.tasks[0].frame], work), frame_rotation(frames[own.root], work)
    _find_carriers(bodies, carriers, base)
    mass, moment = 0.0, (0.0, 0.0, 0.0)
    for i in range(len(bodies)):
        if carriers[i]:
            at = mass_centre(bodies[i], work[i])
            mass, moment = mass + bodies[i].mass, add(moment, scale(bodies[i].mass, at))
    centre = scale(1.0 / mass, moment)
    x = _spin_momentum(bodies, work, carriers, centre, (1.0, 0.0, 0.0))
    y = _spin_momentum(bodies, work, carriers, centre, (0.0, 1.0, 0.0))
    z = _spin_momentum(bodies, work, carriers, centre, (0.0, 0.0, 1.0))
    adjugate, determinant = (cross(y, z), cross(z, x), cross(x, y)), dot(x, cross(y, z))

    for j in range(len(lanes)):
        for row in range(6):
            lanes[j].recoil[row] = 0.0
    for i in range(base + 1, len(bodies)):  # first each joint's momentum, body by body
        carrier = carriers[i] if bodies[i].mass else 0
        while carrier > base:
            joint = bodies[carrier]
            if joint.velocity_index < len(lanes):
                velocity, spin = joint_twist(joint, work[carrier], centre)
                linear, angular = body_momentum(bodies[i], work[i], centre, velocity, spin)
                recoil = lanes[joint.velocity_index].recoil
                store(recoil, add(vector(recoil), linear))
                store_triple(recoil, 3, add(triple(recoil, 3), angular))
            carrier = int(joint.parent)
    for j in range(len(lanes)):
        recoil = lanes[j].recoil
        spin = scale(-1.0 / determinant if determinant > 0.0 else 0.0, apply(adjugate, triple(recoil, 3)))
        velocity = subtract(cross(spin, subtract(tool, centre)), scale(1.0 / mass, vector(recoil)))
        store(recoil, apply_transpose(R_WB, velocity))
        store_triple(recoil, 3, apply_transpose(R_WB, spin))

"""How a floating base answers each joint, which turns the Jacobian into the generalized one.

The momentum of the whole is conserved. So whatever a joint gives to the bodies beyond it, the whole loses as one
rigid body.
"""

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
    triple,
    vector,
)
from met_gui.dynamics.compiling import Record, Records, inlined, kernel
from met_gui.model.geometry import Vector


@inlined
def _momentum(body: Record, w: Record, about: Vector, velocity: Vector, spin: Vector) -> tuple[Vector, Vector]:
    """Return a body's momentum, and that about a point, if it moves with a twist that is given at that point."""
    R, lever = matrix(w.rotation), subtract(vector(w.origin), about)
    velocity, moment = add(velocity, cross(spin, lever)), scale(body.mass, apply(R, vector(body.com)))
    linear = add(scale(body.mass, velocity), cross(spin, moment))
    own = add(apply(R, apply(symmetric(body.inertia), apply_transpose(R, spin))), cross(moment, velocity))
    return linear, add(own, cross(lever, linear))


@inlined
def _rides_on(bodies: Records, i: int, carrier: int) -> bool:
    while i > carrier:
        i = int(bodies[i].parent)
    return i == carrier


@kernel
def _spin_momentum(bodies: Records, work: Records, base: int, centre: Vector, spin: Vector) -> Vector:
    total = 0.0, 0.0, 0.0
    for i in range(base, len(bodies)):
        if _rides_on(bodies, i, base):
            total = add(total, _momentum(bodies[i], work[i], centre, (0.0, 0.0, 0.0), spin)[1])
    return total


@kernel
def find_recoils(bodies: Records, work: Records, base: int, tool: Vector, R_WB: Matrix, lanes: Records) -> None:
    """Write each joint's ``recoil``. The bodies are the whole system's, placed, and ``base`` is the base's own."""
    mass, moment = 0.0, (0.0, 0.0, 0.0)
    for i in range(base, len(bodies)):
        if _rides_on(bodies, i, base):
            at = add(vector(work[i].origin), apply(matrix(work[i].rotation), vector(bodies[i].com)))
            mass, moment = mass + bodies[i].mass, add(moment, scale(bodies[i].mass, at))
    centre = scale(1.0 / mass, moment)
    x = _spin_momentum(bodies, work, base, centre, (1.0, 0.0, 0.0))
    y = _spin_momentum(bodies, work, base, centre, (0.0, 1.0, 0.0))
    z = _spin_momentum(bodies, work, base, centre, (0.0, 0.0, 1.0))
    adjugate, determinant = (cross(y, z), cross(z, x), cross(x, y)), dot(x, cross(y, z))

    for j in range(len(lanes)):
        for row in range(6):
            lanes[j].recoil[row] = 0.0
    for i in range(base + 1, len(bodies)):  # first each joint's momentum, body by body
        carrier = i if bodies[i].mass else 0
        while carrier > base:
            joint, along = bodies[carrier], vector(work[carrier].axis)
            if joint.velocity_index < len(lanes):
                velocity = along if joint.slides else cross(along, subtract(centre, vector(work[carrier].origin)))
                linear, angular = _momentum(bodies[i], work[i], centre, velocity, scale(1.0 - joint.slides, along))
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

"""The energy, centre of mass and momentum of all the bodies together."""

from met_gui.dynamics.algebra import (
    Matrix,
    add,
    apply,
    apply_transpose,
    cross,
    dot,
    scale,
    store,
    store_triple,
    subtract,
    symmetric,
    vector,
)
from met_gui.dynamics.compiling import Record, Records, inlined, kernel, record_type
from met_gui.dynamics.kinematics import body_rotation, place_joint
from met_gui.dynamics.packed import (
    put_rows,
    rows,
    unpacked,
)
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
        if body.slides:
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

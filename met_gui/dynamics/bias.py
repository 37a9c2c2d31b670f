"""The outward pass that every dynamic recursion starts with: what rates, gravity and loads ask of each body.

Accelerations are classical ones of each body's own origin, so no precision is lost far from the world's origin.
Gravity enters as an upward acceleration of the ground.
"""

import numpy as np

from met_gui.dynamics.algebra import (
    add,
    cross,
    store,
    subtract,
    symmetric,
    vector,
)
from met_gui.dynamics.kinematics import body_rotation, frame_offset, place_body
from met_gui.dynamics.packed import (
    combined,
    crossed,
    inner,
    packed,
    put,
    put_rows,
    rows,
    weighted,
)
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.jit.lanes import gather
from met_gui.model.geometry import Array, Vector


@inlined
def _find_drift(body: Record, w: Record, parent: Record, carrier: Record, rate: float) -> None:
    spin, angular, lever = packed(parent.spin), packed(parent.drift_angular), packed(w.lever)
    linear = packed(parent.drift_linear) + crossed(angular, lever) + crossed(spin, crossed(spin, lever))
    joint_velocity = rate * packed(w.axis)
    if rarely(body.slides):
        linear = linear + 2.0 * crossed(spin, joint_velocity)
    else:
        spin, angular = spin + joint_velocity, angular + crossed(packed(carrier.spin), joint_velocity)
    put(w.spin, spin)
    put(w.drift_angular, angular)
    put(w.drift_linear, linear)


@inlined
def _find_rigid_wrench(body: Record, w: Record) -> None:
    directions, spin, angular = rows(w.directions), packed(w.spin), packed(w.drift_angular)
    inertia = combined(body_rotation(w), combined(symmetric(body.inertia), directions))
    mass_moment = body.mass * weighted(directions, vector(body.com))
    put_rows(w.rigid_inertia, inertia)
    put(w.mass_moment, mass_moment)
    put(w.carried_moment, mass_moment)
    moment = weighted(inertia, vector(w.drift_angular)) + crossed(mass_moment, packed(w.drift_linear))
    force = body.mass * packed(w.drift_linear) + crossed(angular, mass_moment)
    put(w.rigid_moment, moment + crossed(spin, weighted(inertia, vector(w.spin))))
    put(w.rigid_force, force + crossed(spin, crossed(spin, mass_moment)))


@kernel
def find_bias(bodies: Records, work: Records, q: Array, v: Array, gravity: Vector) -> None:
    """Place each body, and write its inertia and the wrench that it needs while no joint accelerates."""
    put(work[0].drift_linear, gather(-gravity[0], -gravity[1], -gravity[2]))
    for i in range(1, len(bodies)):
        body = bodies[i]
        place_body(body, work[i], work[body.parent], q)
        _find_drift(body, work[i], work[body.parent], work[body.carrier], v[body.velocity_index])
    for i in range(1, len(bodies)):
        _find_rigid_wrench(bodies[i], work[i])


@inlined
def apply_load(frame: Record, work: Records, force: Vector, moment: Vector) -> None:
    """Add an external wrench, in world axes at the frame's origin. Call after ``find_bias``."""
    w = work[frame.body]
    store(w.rigid_force, subtract(vector(w.rigid_force), force))
    store(w.rigid_moment, subtract(vector(w.rigid_moment), add(moment, cross(frame_offset(frame, work), force))))


@inlined
def point_drift(w: Record, point: Vector) -> Vector:
    """Return the acceleration of a world point that rides on a body, while no joint accelerates."""
    lever, spin = subtract(point, vector(w.origin)), vector(w.spin)
    return add(add(vector(w.drift_linear), cross(vector(w.drift_angular), lever)), cross(spin, cross(spin, lever)))


@inlined
def load_body(w: Record, point: Vector, force: Vector, moment: Vector) -> Vector:
    """Add an external wrench at a world point. Return its moment about the body's origin."""
    moment = add(moment, cross(subtract(point, vector(w.origin)), force))
    store(w.rigid_force, subtract(vector(w.rigid_force), force))
    store(w.rigid_moment, subtract(vector(w.rigid_moment), moment))
    return moment


@kernel
def find_gravity_efforts(bodies: Records, work: Records, gravity: Vector) -> None:
    """Write the effort that holds each joint against gravity. Call once after ``find_bias``."""
    down = gather(gravity[0], gravity[1], gravity[2])
    for i in range(len(bodies) - 1, 0, -1):
        body, w = bodies[np.uint32(i)], work[np.uint32(i)]
        moment = packed(w.carried_moment)
        load = -body.carried_mass * down if rarely(body.slides) else crossed(down, moment)
        w.gravity_effort = inner(packed(w.axis), load)
        if body.parent:
            carried = work[body.parent].carried_moment
            put(carried, packed(carried) + body.carried_mass * packed(w.lever) + moment)

"""The outward pass that every dynamic recursion starts with: what rates, gravity and loads ask of each body.

Accelerations are classical ones of each body's own origin, so no precision is lost far from the world's origin.
Gravity enters as an upward acceleration of the ground.
"""

from met_gui.dynamics.algebra import (
    add,
    apply,
    cross,
    dot,
    matrix,
    scale,
    store,
    store_symmetric,
    subtract,
    symmetric,
    times_transpose,
    vector,
)
from met_gui.dynamics.compiling import Record, Records, inlined, kernel
from met_gui.dynamics.kinematics import frame_offset
from met_gui.model.geometry import Array, Vector


@kernel
def find_bias(bodies: Records, work: Records, v: Array, gravity: Vector) -> None:
    """Write each placed body's inertia, and the wrench that it needs while no joint accelerates."""
    store(work[0].drift_linear, scale(-1.0, gravity))
    for i in range(1, len(bodies)):
        body, w = bodies[i], work[i]
        parent = work[body.parent]
        spin, angular, lever = vector(parent.spin), vector(parent.drift_angular), vector(w.lever)
        linear = add(add(vector(parent.drift_linear), cross(angular, lever)), cross(spin, cross(spin, lever)))
        joint_velocity = scale(v[body.velocity_index], vector(w.axis))
        if body.slides:
            linear = add(linear, scale(2.0, cross(spin, joint_velocity)))
        else:
            angular = add(angular, cross(vector(work[body.carrier].spin), joint_velocity))
            spin = add(spin, joint_velocity)
        store(w.spin, spin)
        store(w.drift_angular, angular)
        store(w.drift_linear, linear)

        R = matrix(w.rotation)
        store_symmetric(w.rigid_inertia, times_transpose(times_transpose(R, symmetric(body.inertia)), R))
        inertia = symmetric(w.rigid_inertia)
        mass_moment = scale(body.mass, apply(R, vector(body.com)))
        store(w.mass_moment, mass_moment)
        store(w.carried_moment, mass_moment)
        moment = add(apply(inertia, angular), cross(mass_moment, linear))
        force = add(scale(body.mass, linear), cross(angular, mass_moment))
        store(w.rigid_moment, add(moment, cross(spin, apply(inertia, spin))))
        store(w.rigid_force, add(force, cross(spin, cross(spin, mass_moment))))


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
    for i in range(len(bodies) - 1, 0, -1):
        body, w = bodies[i], work[i]
        moment = vector(w.carried_moment)
        held = scale(-body.carried_mass, gravity) if body.slides else cross(gravity, moment)
        w.gravity_effort = dot(vector(w.axis), held)
        if body.parent:
            carried = work[body.parent].carried_moment
            store(carried, add(add(vector(carried), moment), scale(body.carried_mass, vector(w.lever))))

"""The articulated-body recursion (Featherstone 1983), O(N), with any joint's acceleration prescribed at will.

A prescribed joint has an infinite pivot. That one case gives stuck friction, brakes and hard stops, and, with
every joint prescribed, inverse dynamics and the composite inertias of the mass matrix.
"""

from met_gui.dynamics.algebra import (
    add,
    add_matrices,
    apply,
    cross,
    cross_rows,
    dot,
    matrix,
    minus_outer,
    scale,
    store,
    store_matrix,
    store_symmetric,
    subtract,
    symmetric,
    transpose,
    vector,
)
from met_gui.dynamics.bias import load_body
from met_gui.dynamics.compiling import Record, Records, inlined, kernel
from met_gui.model.geometry import Vector


@inlined
def _start_from_rigid_body(body: Record, w: Record) -> None:
    x, y, z = vector(w.mass_moment)
    m = body.mass
    store_symmetric(w.angular, symmetric(w.rigid_inertia))
    store_matrix(w.coupling, ((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0)))
    store_symmetric(w.linear, ((m, 0.0, 0.0), (0.0, m, 0.0), (0.0, 0.0, m)))
    store(w.bias_moment, vector(w.rigid_moment))
    store(w.bias_force, vector(w.rigid_force))


@inlined
def _pass_inward(body: Record, w: Record, parent: Record) -> None:
    """Take the joint's freedom out of the body's inertia, and add the rest to the parent's."""
    angular, coupling, linear = symmetric(w.angular), matrix(w.coupling), symmetric(w.linear)
    axis, moment, force = vector(w.axis), vector(w.bias_moment), vector(w.bias_force)
    if body.slides:
        unit_moment, unit_force = apply(coupling, axis), apply(linear, axis)
        pivot, net_effort = w.armature + dot(axis, unit_force), w.effort - dot(axis, force)
    else:
        unit_moment, unit_force = apply(angular, axis), apply(transpose(coupling), axis)
        pivot, net_effort = w.armature + dot(axis, unit_moment), w.effort - dot(axis, moment)
    compliance = 0.0 if w.prescribed else 1.0 / pivot
    free_acceleration = w.acceleration if w.prescribed else net_effort * compliance
    store(w.unit_moment, unit_moment)
    store(w.unit_force, unit_force)
    w.pivot, w.compliance, w.net_effort, w.free_acceleration = pivot, compliance, net_effort, free_acceleration
    if not body.parent:
        return

    angular = minus_outer(angular, scale(compliance, unit_moment), unit_moment)
    coupling = minus_outer(coupling, scale(compliance, unit_moment), unit_force)
    linear = minus_outer(linear, scale(compliance, unit_force), unit_force)
    force = add(force, scale(free_acceleration, unit_force))
    moment = add(moment, scale(free_acceleration, unit_moment))

    # Move to the parent's origin: B' = B + [r]×M and A' = A + [r]×Bᵀ − B'[r]×.
    r = vector(w.lever)
    moved_coupling = add_matrices(coupling, transpose(cross_rows(r, linear)))
    angular = add_matrices(add_matrices(angular, transpose(cross_rows(r, coupling))), cross_rows(r, moved_coupling))
    store_symmetric(parent.angular, add_matrices(symmetric(parent.angular), angular))
    store_matrix(parent.coupling, add_matrices(matrix(parent.coupling), moved_coupling))
    store_symmetric(parent.linear, add_matrices(symmetric(parent.linear), linear))
    store(parent.bias_moment, add(vector(parent.bias_moment), add(moment, cross(r, force))))
    store(parent.bias_force, add(vector(parent.bias_force), force))


@inlined
def _pass_outward(body: Record, w: Record, parent: Record) -> None:
    angular = vector(parent.response_angular)
    linear = add(vector(parent.response_linear), cross(angular, vector(w.lever)))
    carried_effort = dot(vector(w.unit_moment), angular) + dot(vector(w.unit_force), linear)
    acceleration = w.free_acceleration - w.compliance * carried_effort
    w.acceleration = acceleration
    w.holding_effort = carried_effort + w.pivot * acceleration - w.net_effort
    if body.slides:
        linear = add(linear, scale(acceleration, vector(w.axis)))
    else:
        angular = add(angular, scale(acceleration, vector(w.axis)))
    store(w.response_angular, angular)
    store(w.response_linear, linear)


@kernel
def articulate(bodies: Records, work: Records) -> None:
    """The inward pass: write every joint's pivot. Call after ``find_bias``, as often as needed."""
    for i in range(1, len(bodies)):
        _start_from_rigid_body(bodies[i], work[i])
    for i in range(len(bodies) - 1, 0, -1):
        _pass_inward(bodies[i], work[i], work[bodies[i].parent])


@kernel
def respond(bodies: Records, work: Records) -> None:
    """The outward pass: write every joint's acceleration and holding effort."""
    for i in range(1, len(bodies)):
        _pass_outward(bodies[i], work[i], work[bodies[i].parent])


@inlined
def solve_accelerations(bodies: Records, work: Records) -> None:
    articulate(bodies, work)
    respond(bodies, work)


@inlined
def pass_wrench(body: Record, w: Record, force: Vector, moment: Vector) -> tuple[float, Vector, Vector]:
    """Return the effort that a wrench on an articulated body puts on its joint, and what reaches its parent."""
    effort = dot(vector(w.axis), force if body.slides else moment)
    force = subtract(force, scale(w.compliance * effort, vector(w.unit_force)))
    moment = subtract(moment, scale(w.compliance * effort, vector(w.unit_moment)))
    return effort, force, add(moment, cross(vector(w.lever), force))


@kernel
def add_wrench(bodies: Records, work: Records, i: int, point: Vector, force: Vector, moment: Vector) -> None:
    """Load an articulated body at a world point, with the pivots as they are. ``respond`` then gives the result."""
    moment = load_body(work[i], point, force, moment)
    while i:
        w = work[i]
        store(w.bias_force, subtract(vector(w.bias_force), force))
        store(w.bias_moment, subtract(vector(w.bias_moment), moment))
        effort, force, moment = pass_wrench(bodies[i], w, force, moment)
        w.net_effort += effort
        w.free_acceleration += w.compliance * effort
        i = int(bodies[i].parent)


@inlined
def point_response(w: Record, point: Vector) -> Vector:
    """Return what the joints' accelerations add to that of a world point that rides on a solved body."""
    return add(vector(w.response_linear), cross(vector(w.response_angular), subtract(point, vector(w.origin))))


@inlined
def joint_reaction(w: Record) -> tuple[Vector, Vector]:
    """Return the force and moment that a solved body gets from its parent, in world axes at the joint."""
    angular, linear, coupling = vector(w.response_angular), vector(w.response_linear), matrix(w.coupling)
    force = add(apply(transpose(coupling), angular), apply(symmetric(w.linear), linear))
    moment = add(apply(symmetric(w.angular), angular), apply(coupling, linear))
    return add(force, vector(w.bias_force)), add(moment, vector(w.bias_moment))

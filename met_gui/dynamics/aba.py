"""The articulated-body recursion (Featherstone 1983), O(N), with any joint's acceleration prescribed at will.

A prescribed joint has an infinite pivot. That one case gives stuck friction, brakes and hard stops, and, with
every joint prescribed, inverse dynamics and the composite inertias of the mass matrix.
"""

import numpy as np

from met_gui.dynamics.algebra import (
    add,
    cross,
    dot,
    scale,
    store,
    subtract,
    vector,
)
from met_gui.dynamics.bias import load_body
from met_gui.dynamics.packed import (
    cross_times,
    crossed,
    inner,
    less_outer,
    packed,
    plus,
    put,
    put_rows,
    rows,
    transposed,
    unpacked,
    weighted,
)
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.jit.lanes import gather
from met_gui.model.geometry import ZERO, Vector


@inlined
def _start_from_rigid_body(body: Record, w: Record) -> None:
    x, y, z = gather(1.0, 0.0, 0.0), gather(0.0, 1.0, 0.0), gather(0.0, 0.0, 1.0)
    put_rows(w.angular, rows(w.rigid_inertia))
    put_rows(w.coupling, cross_times(vector(w.mass_moment), (x, y, z)))
    put_rows(w.linear, (body.mass * x, body.mass * y, body.mass * z))
    put(w.bias_moment, packed(w.rigid_moment))
    put(w.bias_force, packed(w.rigid_force))


@inlined
def _pass_inward(body: Record, w: Record, parent: Record) -> None:
    """Add the body's inertia to its parent's, less the joint's freedom."""
    angular, coupling, linear = rows(w.angular), rows(w.coupling), rows(w.linear)
    axis, lever = vector(w.axis), packed(w.lever)
    if rarely(body.slides):
        unit_moment, unit_force = weighted(transposed(coupling), axis), weighted(linear, axis)
        pivot, bias = inner(packed(w.axis), unit_force), dot(axis, vector(w.bias_force))
    else:
        unit_moment, unit_force = weighted(angular, axis), weighted(coupling, axis)
        pivot, bias = inner(packed(w.axis), unit_moment), dot(axis, vector(w.bias_moment))
    pivot, net_effort = pivot + w.armature, w.effort - bias
    compliance = 0.0 if w.prescribed else 1.0 / pivot
    free_acceleration = w.acceleration if w.prescribed else net_effort * compliance
    passed_moment = unit_moment + crossed(lever, unit_force)
    put(w.unit_moment, unit_moment)
    put(w.unit_force, unit_force)
    put(w.passed_moment, passed_moment)
    w.pivot, w.compliance, w.net_effort, w.free_acceleration = pivot, compliance, net_effort, free_acceleration
    if not body.parent:
        return

    # The move to the parent's origin comes first, as it need not wait for the division.
    # B' = B + [r]×M and A' = A + P + Pᵀ, where P = [r]×·(B + B')ᵀ/2.
    r = vector(w.lever)
    moved = plus(coupling, cross_times(r, linear))
    shift = cross_times(scale(0.5, r), transposed(plus(coupling, moved)))
    angular = plus(plus(angular, shift), transposed(shift))
    moment, force = unpacked(passed_moment), unpacked(unit_force)
    put_rows(parent.angular, less_outer(plus(rows(parent.angular), angular), moment, compliance * passed_moment))
    put_rows(parent.coupling, less_outer(plus(rows(parent.coupling), moved), moment, compliance * unit_force))
    put_rows(parent.linear, less_outer(plus(rows(parent.linear), linear), force, compliance * unit_force))
    bias_moment = packed(parent.bias_moment) + packed(w.bias_moment) + crossed(lever, packed(w.bias_force))
    put(parent.bias_moment, bias_moment + free_acceleration * passed_moment)
    put(parent.bias_force, packed(parent.bias_force) + packed(w.bias_force) + free_acceleration * unit_force)


@inlined
def _pass_outward(body: Record, w: Record, angular: Vector, linear: Vector) -> tuple[Vector, Vector]:
    """Write and return a body's response, from its parent's."""
    carried_effort = dot(vector(w.passed_moment), angular) + dot(vector(w.unit_force), linear)
    acceleration = w.free_acceleration - w.compliance * carried_effort
    w.acceleration = acceleration
    w.holding_effort = carried_effort + w.pivot * acceleration - w.net_effort
    linear = add(linear, cross(angular, vector(w.lever)))
    if rarely(body.slides):
        linear = add(linear, scale(acceleration, vector(w.axis)))
    else:
        angular = add(angular, scale(acceleration, vector(w.axis)))
    store(w.response_angular, angular)
    store(w.response_linear, linear)
    return angular, linear


@kernel
def aba_inward_pass(bodies: Records, work: Records) -> None:
    """The inward pass: write every joint's pivot. Call after ``find_bias``, as often as needed."""
    i, started = len(bodies) - 1, len(bodies)
    while i > 0:
        while started > 1 and started > bodies[i].parent:  # just in time, to fill the waits of the recursion
            started -= 1
            _start_from_rigid_body(bodies[np.uint32(started)], work[np.uint32(started)])
        _pass_inward(bodies[i], work[i], work[bodies[i].parent])
        i -= 1


@kernel
def aba_outward_pass(bodies: Records, work: Records) -> None:
    """The outward pass: write every joint's acceleration and holding effort."""
    angular = linear = ZERO
    for i in range(1, len(bodies)):
        if rarely(bodies[i].parent != i - 1):  # along a chain the response need not go through memory
            parent = work[bodies[i].parent]
            angular, linear = vector(parent.response_angular), vector(parent.response_linear)
        angular, linear = _pass_outward(bodies[i], work[i], angular, linear)


@inlined
def aba(bodies: Records, work: Records) -> None:
    aba_inward_pass(bodies, work)
    aba_outward_pass(bodies, work)


@inlined
def pass_wrench(body: Record, w: Record, force: Vector, moment: Vector, own: float) -> tuple[float, Vector, Vector]:
    """Return the effort on an articulated body's joint, from a wrench and its ``own``, and what reaches its parent."""
    effort = dot(vector(w.axis), force if body.slides else moment) + own
    force = subtract(force, scale(w.compliance * effort, vector(w.unit_force)))
    moment = subtract(moment, scale(w.compliance * effort, vector(w.unit_moment)))
    return effort, force, add(moment, cross(vector(w.lever), force))


@kernel
def add_wrench(bodies: Records, work: Records, i: int, point: Vector, force: Vector, moment: Vector) -> None:
    """Load an articulated body at a world point, with the pivots as they are, for ``aba_outward_pass``."""
    add_load(bodies, work, i, force, load_body(work[i], point, force, moment), 0.0)


@kernel
def add_load(bodies: Records, work: Records, i: int, force: Vector, moment: Vector, own: float) -> None:
    """The same for a wrench at the body's origin and an effort of its joint. The next inward pass forgets them."""
    while i:
        w = work[i]
        store(w.bias_force, subtract(vector(w.bias_force), force))
        store(w.bias_moment, subtract(vector(w.bias_moment), moment))
        effort, force, moment = pass_wrench(bodies[i], w, force, moment, own)
        own = 0.0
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
    angular, linear, coupling = vector(w.response_angular), vector(w.response_linear), rows(w.coupling)
    force = weighted(coupling, angular) + weighted(rows(w.linear), linear)
    moment = weighted(rows(w.angular), angular) + weighted(transposed(coupling), linear)
    return unpacked(force + packed(w.bias_force)), unpacked(moment + packed(w.bias_moment))

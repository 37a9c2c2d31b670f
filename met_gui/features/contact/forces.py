"""The forces at the points of contact, solved together with those of the constraints.

A patch is one spring and damper on its least gap x, whose rate is u and acceleration a. Over a step h it gives

    λ = −k·(x + α·h·u + γ²·h²·a) − c·(u + γ·h·a),    α = min(1, ω·h/2),  γ = (1 + α)/2,  ω² = k × its mobility.

That is the midpoint rule for a contact that the step resolves, and a rigid stop for one that it cannot. The points
share λ so that none of them goes deeper than x. Each point also has a spring along the surface, for its friction.
"""

import math

import numpy as np

from met_gui.dynamics.aba import add_wrench, pass_wrench, point_response
from met_gui.dynamics.algebra import add, clamp, cross, scale, store, subtract, vector
from met_gui.dynamics.bias import load_body
from met_gui.dynamics.constraints import apply_strengths, joint_yield
from met_gui.dynamics.friction_cone import row_times, solve_cone_problem
from met_gui.dynamics.packed import Rows, unpacked
from met_gui.engine.feature_calls import Shared
from met_gui.features.contact.points import along, bodies_key, parts_of
from met_gui.features.contact.state import Own
from met_gui.jit.compiling import Records, inlined, kernel, signed
from met_gui.jit.lanes import gather, load_lanes, store_lanes
from met_gui.model.geometry import ZERO, Array

_REDUNDANT = 1e-10  # a constraint's pivot below this adds nothing to the others
_OWN_GIVE = 1e-4  # of a patch's, that each point has alone. It shares a load among more points than are needed


@inlined
def load_points(work: Records, own: Own) -> None:
    """Load the bodies with the last step's forces, from which this one's differ little."""
    for i in range(own.counts[0]):
        point = own.points[i]
        if point.force[0]:
            force = along(point.axes, vector(point.force))
            load_body(work[point.first_body], vector(point.place), force, ZERO)
            load_body(work[point.second_body], vector(point.place), scale(-1.0, force), ZERO)


@inlined
def _trace(bodies: Records, work: Records, own: Own, number: int) -> None:
    """Write the effort on each joint of a unit force along each of a point's axes, which are the lanes."""
    point, low, efforts = own.points[number], len(bodies), own.efforts[number]
    for end in (point.first_body, point.second_body):
        i = end
        while i:
            low, i = min(low, i), signed(bodies[i].parent)
    own.spans[number, 0], own.spans[number, 1] = low, max(point.first_body, point.second_body) + 1
    for i in range(low, own.spans[number, 1]):
        store_lanes(efforts, i, gather(0.0, 0.0, 0.0))
    a = point.axes
    axes = gather(a[0, 0], a[1, 0], a[2, 0]), gather(a[0, 1], a[1, 1], a[2, 1]), gather(a[0, 2], a[1, 2], a[2, 2])
    for sign in (1.0, -1.0):
        i, force = point.first_body if sign > 0.0 else point.second_body, scale(sign, axes)
        moment = cross(subtract(vector(point.place), vector(work[i].origin)), force)
        while i:
            effort, force, moment = pass_wrench(bodies[i], work[i], force, moment, 0.0)
            store_lanes(efforts, i, load_lanes(efforts, i) + own.yields[i] * effort)
            i = signed(bodies[i].parent)


@inlined
def _outer_sum(left: Array, right: Array, first: int, end: int) -> Rows:
    """Return the sum of the outer products of some rows of lanes."""
    x = y = z = gather(0.0, 0.0, 0.0)
    for i in range(np.uint32(first), np.uint32(max(first, end))):
        lanes = load_lanes(right, i)
        x, y, z = x + left[i, 0] * lanes, y + left[i, 1] * lanes, z + left[i, 2] * lanes
    return x, y, z


@kernel
def _factor_constraints(own: Own, rows: int) -> None:
    """Write the Cholesky factor of the constraints' weighted mobility, with the inverses of its pivots."""
    solver, L = own.solver, own.factor
    for r in range(rows):
        for s in range(r + 1):
            entry = solver.rows[r].weight * solver.mobility[r, s] * solver.rows[s].weight
            for k in range(s):
                entry -= L[r, k] * L[s, k]
            if s < r:
                L[r, s] = entry * L[s, s]
            else:
                L[r, r] = 1.0 / math.sqrt(entry) if entry > _REDUNDANT and solver.rows[r].solved else 0.0


@kernel
def _find_mobility(bodies: Records, work: Records, own: Own, rows: int) -> None:
    """Write the points' accelerations for unit forces, while the first ``rows`` of the constraints hold."""
    n, W, efforts, shares = 3 * own.counts[0], own.problem.matrix, own.efforts, own.shares
    for i in range(1, len(bodies)):
        own.yields[i] = math.sqrt(max(joint_yield(work[i]), 0.0))
    for number in range(own.counts[0]):
        _trace(bodies, work, own, number)
    _factor_constraints(own, rows)
    for p in range(own.counts[0]):
        low, high = own.spans[p, 0], own.spans[p, 1]
        for b in range(rows):
            entry = gather(0.0, 0.0, 0.0)
            for i in range(low, high):
                entry = entry + own.yields[i] * own.solver.efforts[b, i] * load_lanes(efforts[p], i)
            entry = own.solver.rows[b].weight * entry
            for k in range(b):
                entry = entry - own.factor[b, k] * load_lanes(shares[p], k)
            store_lanes(shares[p], b, own.factor[b, b] * entry)
        for q in range(p + 1):
            free = _outer_sum(efforts[p], efforts[q], max(low, own.spans[q, 0]), min(high, own.spans[q, 1]))
            held = _outer_sum(shares[p], shares[q], 0, rows)
            for axis, entries in enumerate((free[0] - held[0], free[1] - held[1], free[2] - held[2])):
                row, column = np.uint32((3 * p + axis) * n + 3 * q), np.uint32(3 * q * n + 3 * p + axis)
                x, y, z = unpacked(entries)
                W[row], W[row + np.uint32(1)], W[row + np.uint32(2)] = x, y, z
                W[column], W[column + np.uint32(n)], W[column + np.uint32(2 * n)] = x, y, z


@inlined
def _spring(stiffness: float, damping: float, mobility: float, h: float) -> tuple[float, float]:
    """Return α, and the acceleration that takes a unit from the force."""
    alpha = min(1.0, 0.5 * h * math.sqrt(stiffness * max(mobility, 0.0)))
    gamma = 0.5 * (1.0 + alpha)
    return alpha, 1.0 / (gamma * h * (stiffness * gamma * h + damping))


@inlined
def _pose_problem(work: Records, own: Own, h: float) -> None:
    """Turn the mobility into the cone problem, in which each row's g is an acceleration."""
    p, count, n = own.problem, own.counts[0], 3 * own.counts[0]
    for number in range(own.counts[1]):
        own.patches[number].mobility = 0.0
    for i in range(count):
        point, place = own.points[i], vector(own.points[i].place)
        response = subtract(
            point_response(work[point.first_body], place), point_response(work[point.second_body], place)
        )
        accelerations = add(parts_of(point.axes, response), vector(point.drift))
        for axis in range(3):
            p.offset[3 * i + axis], p.forces[3 * i + axis] = accelerations[axis], point.force[axis]
        p.friction[i], patch = point.friction, own.patches[point.patch]
        patch.mobility = max(patch.mobility, p.matrix[3 * i * (n + 1)])
    for r in range(n):
        p.offset[r] -= row_times(p.matrix, n, r, p.forces)
    for number in range(own.counts[1]):
        patch = own.patches[number]
        alpha, patch.give = _spring(patch.stiffness, patch.damping, patch.mobility, h)
        travel = patch.distance - patch.last_distance
        still_apart = max(0.0, patch.distance - 0.5 * (1.0 - alpha) * travel)  # the damper acts only on the rest
        force = -patch.stiffness * (patch.distance + alpha * travel) - patch.damping * (travel + still_apart) / h
        patch.offset = -force * patch.give
    for i in range(count):
        point, r = own.points[i], 3 * i
        patch = own.patches[point.patch]
        above = (point.distance - patch.distance) + (h * point.rate[0] - (patch.distance - patch.last_distance))
        p.offset[r] += above / (h * h) + patch.offset
        p.matrix[r * (n + 1)] += _OWN_GIVE * clamp(patch.mobility, 0.01 * patch.give, patch.give)
        for j in range(count):
            p.matrix[r * n + 3 * j] += patch.give * (own.points[j].patch == point.patch)
        mobility = max(p.matrix[(r + 1) * (n + 1)], p.matrix[(r + 2) * (n + 1)])
        alpha, give = _spring(point.stiffness, point.damping, mobility, h)
        point.slip[0] = -1.0 / (give * (point.stiffness + point.damping / h))  # for each unit of g
        for axis in range(1, 3):
            force = (
                -point.stiffness * (point.shear[axis] + alpha * h * point.rate[axis]) - point.damping * point.rate[axis]
            )
            p.offset[r + axis] -= force * give
            p.matrix[(r + axis) * (n + 1)] += give


@inlined
def _rebalance_constraints(own: Own, rows: int) -> None:
    """Write the strengths with which the constraints answer the change in the points' forces."""
    p, L, solved = own.problem, own.factor, own.solver.rows
    for b in range(rows - 1, -1, -1):
        change = 0.0
        for r in range(3 * own.counts[0]):
            change -= own.shares[r // 3, b, r % 3] * (p.forces[r] - own.points[r // 3].force[r % 3])
        for k in range(b + 1, rows):
            change -= L[k, b] * solved[k].demand
        solved[b].demand = change * L[b, b]
        solved[b].new_strength = solved[b].strength + solved[b].weight * solved[b].demand


@kernel
def solve_points(shared: Shared, own: Own) -> None:
    """Find the points' forces, and correct the solved accelerations and the constraints' strengths."""
    loop, work, p = shared.scratch.tick[0], shared.scratch.work, own.problem
    bodies, rows = shared.tree.bodies[: loop.body_count], own.shape[0].rows * loop.reshaped
    _find_mobility(bodies, work, own, rows)
    _pose_problem(work, own, loop.h)
    own.summary[0].miss = solve_cone_problem(p, own.counts[0])
    _rebalance_constraints(own, rows)
    force = moment = ZERO
    for i in range(own.counts[0]):
        point, new = own.points[i], (p.forces[3 * i], p.forces[3 * i + 1], p.forces[3 * i + 2])
        more, place = along(point.axes, subtract(new, vector(point.force))), vector(point.place)
        store(point.force, new)
        point.slip[1], point.slip[2] = point.slip[0] * p.excess[3 * i + 1], point.slip[0] * p.excess[3 * i + 2]
        force = add(force, more)
        if i + 1 < own.counts[0] and bodies_key(own.points[i + 1]) == bodies_key(point):
            moment = add(moment, cross(subtract(place, vector(own.points[i + 1].place)), force))
        else:
            add_wrench(bodies, work, point.first_body, place, force, moment)
            add_wrench(bodies, work, point.second_body, place, scale(-1.0, force), scale(-1.0, moment))
            force = moment = ZERO
    apply_strengths(bodies, work, own.constraints, own.solver, rows)

"""Constraint forces: one solve of the size of the constraints, then the joints' accelerations.

The matrix is the inverse operational-space inertia in the held directions, cross terms included. It is put together
from the pivots of the step's own recursion, so it has the rotors, gears, beams and stuck joints as the step has them.
Of the forces that would do, as with redundant constraints or at a singular pose, the smallest are taken.
"""

import math
from typing import NamedTuple

import numpy as np

from met_gui.dynamics.aba import aba_outward_pass, add_load, add_wrench, pass_wrench, point_response
from met_gui.dynamics.algebra import add, cross, dot, scale, subtract, vector
from met_gui.dynamics.connections import APART, SLIDING, STICKING
from met_gui.dynamics.constraint_rows import NO_CONSTRAINT, ROW, row_wrench
from met_gui.dynamics.least_squares import System, new_system, solve_smallest
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.model.geometry import ZERO, Array

_SINGULAR = 1e-11  # a pivot below this share of what the joints' levers could give counts as none
# A stuck joint counts as this much of a free one. So a constraint that needs it to move pulls until it slips.
_STUCK_GIVE = 1e-6
# [m] A taut chain needs an endless force to stay straight, which would whip it about faster than the step can follow.
# Near a singular pose the force is kept to what would move the frame this far in a step, and the chain sags a little.
_TAUTEST = 0.1
_MOST_ROUNDS = 24
_SETTLED = 1e-9


class Solver(NamedTuple):
    rows: Records  # ROW
    efforts: Array  # (rows, bodies): on each joint, for a unit strength of the row
    shares: Array  # (rows, bodies): what a row on joints gives each of them directly
    yields: Array  # (bodies,): each joint's acceleration for a unit effort
    mobility: Array  # (rows, rows)
    system: System
    errors: Array  # (6,)


def new_solver(constraints: int, bodies: int, other_rows: int = 0) -> Solver:
    size = 6 * constraints + other_rows
    return Solver(
        np.zeros(size, ROW),
        np.zeros((size, bodies)),
        np.zeros((size, bodies)),
        np.zeros(bodies),
        np.zeros((size, size)),
        new_system(size),
        np.zeros(6),
    )


@kernel
def _trace(bodies: Records, work: Records, row: Record, i: int, sign: float, yields: Array, efforts: Array) -> float:
    """Add the efforts of a row's unit wrench on one body. Return the mobility that it would have at the best angle."""
    force, moment = row_wrench(row, sign)
    moment = add(moment, cross(subtract(vector(row.point), vector(work[i].origin)), force))
    most = 0.0
    while i:
        body, reach = bodies[i], subtract(vector(row.point), vector(work[i].origin))
        most += yields[i] * (
            dot(force, force) if body.slides else dot(moment, moment) + dot(force, force) * dot(reach, reach)
        )
        effort, force, moment = pass_wrench(body, work[i], force, moment, 0.0)
        efforts[i] += effort
        i = int(body.parent)
    return most


@inlined
def _trace_joint(bodies: Records, work: Records, i: int, own: float, yields: Array, efforts: Array) -> float:
    """The same for an effort of one joint."""
    force, moment, most = ZERO, ZERO, 0.0
    while i:
        effort, force, moment = pass_wrench(bodies[i], work[i], force, moment, own)
        efforts[i] += effort
        most, own, i = most + yields[i] * effort * effort, 0.0, int(bodies[i].parent)
    return most


@inlined
def joint_yield(w: Record) -> float:
    """Return a solved joint's acceleration for a unit effort, while its parent does not respond."""
    return float(_STUCK_GIVE / w.pivot if w.prescribed and w.pivot > 0.0 else w.compliance)


@kernel
def _find_mobility(bodies: Records, work: Records, rows: Records, solver: Solver) -> None:
    efforts, yields, mobility = solver.efforts, solver.yields, solver.mobility
    for i in range(1, len(bodies)):
        yields[i] = joint_yield(work[i])
    for r in range(len(rows)):
        row, own = rows[r], efforts[r]
        for i in range(len(bodies)):
            own[i] = 0.0
        most = row.give
        if row.on_joints:
            for i in range(1, len(bodies)):
                if solver.shares[r, i]:
                    most += _trace_joint(bodies, work, i, solver.shares[r, i], yields, own)
        else:
            most += _trace(bodies, work, row, row.body, 1.0, yields, own)
            most += _trace(bodies, work, row, row.other_body, -1.0, yields, own)
        row.weight = 1.0 / math.sqrt(most) if most > 0.0 else 0.0
        for s in range(r + 1):
            entry, theirs = 0.0, efforts[s]
            for i in range(1, len(bodies)):
                entry += yields[i] * own[i] * theirs[i]
            mobility[r, s] = mobility[s, r] = entry


@inlined
def _excess(rows: Records, mobility: Array, r: int) -> float:
    """Return by how much a row's acceleration would pass what is wanted, with the new strengths."""
    excess = -rows[r].demand
    for s in range(len(rows)):
        excess += mobility[r, s] * rows[s].new_strength
    return float(excess)


@kernel
def _solve_strengths(rows: Records, mobility: Array, system: System, step: float) -> None:
    size = 0
    for r in range(len(rows)):
        if rows[r].solved:
            demand, column = rows[r].demand, 0
            for s in range(len(rows)):
                if rows[s].solved:
                    system.matrix[size, column] = rows[r].weight * mobility[r, s] * rows[s].weight
                    column += 1
                else:
                    demand -= mobility[r, s] * rows[s].new_strength
            system.vector[size] = rows[r].weight * demand
            size += 1
    solve_smallest(system, size, _SINGULAR, _TAUTEST / (step * step))
    for r in range(len(rows) - 1, -1, -1):
        if rows[r].solved:
            size -= 1
            rows[r].new_strength = rows[r].weight * system.vector[size]


@kernel
def _revise_contact(constraint: Record, rows: Records, mobility: Array, r: int) -> bool:
    """Check a surface, whose normal is row r, against the new strengths. Return whether they must be found again."""
    before, pressing = constraint.contact, rows[r].new_strength
    if before == APART:
        if _excess(rows, mobility, r) < 0.0:
            constraint.contact = SLIDING
    elif pressing < 0.0:
        constraint.contact = APART
        for s in range(r - 2 * (constraint.friction > 0.0), r + 1):
            rows[s].new_strength = 0.0
    elif constraint.friction > 0.0:
        x, y, most = rows[r - 2].new_strength, rows[r - 1].new_strength, constraint.friction * pressing
        new_x, new_y, give = x, y, mobility[r - 2, r - 2] + mobility[r - 1, r - 1]
        if before == SLIDING and give > 0.0:  # lean against the slip that would be left
            new_x, new_y = x - _excess(rows, mobility, r - 2) / give, y - _excess(rows, mobility, r - 1) / give
        size = math.hypot(new_x, new_y)
        constraint.contact = SLIDING if size > most else STICKING
        if size > most:
            new_x, new_y = new_x * most / size, new_y * most / size
            rows[r - 2].new_strength, rows[r - 1].new_strength = new_x, new_y
            return bool(before != SLIDING or math.hypot(new_x - x, new_y - y) > _SETTLED * most)
    return bool(constraint.contact != before)


@kernel
def solve_constraints(
    bodies: Records, work: Records, constraints: Records, solver: Solver, count: int, step: float
) -> None:
    """Give the first ``count`` rows what they want, and correct the solved accelerations. A step of 0 is exact.

    The constraints' rows come before any others.
    """
    rows, mobility, held = solver.rows[:count], solver.mobility, 0
    _find_mobility(bodies, work, rows, solver)
    for r in range(count):
        row, point = rows[r], vector(rows[r].point)
        near, far = work[row.body], work[row.other_body]
        linear = subtract(point_response(near, point), point_response(far, point))
        angular = subtract(vector(near.response_angular), vector(far.response_angular))
        row.demand = row.wanted - dot(vector(row.force), linear) - dot(vector(row.moment), angular)
        for s in range(count):
            row.demand += mobility[r, s] * rows[s].strength
        for i in range(len(bodies) if row.on_joints else 0):
            row.demand -= solver.shares[r, i] * work[i].acceleration
        mobility[r, r] += row.give
        row.solved = row.constraint == NO_CONSTRAINT
        row.new_strength = row.strength if row.solved or constraints[row.constraint].active else 0.0
        held += not row.solved

    for rounds_left in range(_MOST_ROUNDS - 1, -1, -1):
        for r in range(held):
            constraint = constraints[rows[r].constraint]
            touches = constraint.contact == STICKING or (constraint.contact == SLIDING and not rows[r].rubs)
            rows[r].solved = constraint.active and (touches or not constraint.one_sided)
        _solve_strengths(rows, mobility, solver.system, step)
        changed = False
        for r in range(held):
            constraint = constraints[rows[r].constraint]
            is_normal = constraint.active and constraint.one_sided and not rows[r].rubs
            if is_normal and (rounds_left or rows[r].new_strength < 0.0):
                changed |= _revise_contact(constraint, rows, mobility, r)
        if not changed:
            break
    apply_strengths(bodies, work, constraints, solver, count)


@kernel
def apply_strengths(bodies: Records, work: Records, constraints: Records, solver: Solver, count: int) -> None:
    """Load the bodies with what the first ``count`` rows' new strengths add, and find the accelerations again."""
    rows, force, moment = solver.rows, ZERO, ZERO
    for r in range(count):
        row = rows[r]
        change, row.strength = row.new_strength - row.strength, row.new_strength
        more_force, more_moment = row_wrench(row, change)
        force, moment = add(force, more_force), add(moment, more_moment)
        if row.constraint != NO_CONSTRAINT:
            constraints[row.constraint].strengths[row.direction] = row.strength
        if row.on_joints:
            for i in range(1, len(bodies)):
                if solver.shares[r, i]:
                    add_load(bodies, work, i, ZERO, ZERO, change * solver.shares[r, i])
        elif row.constraint == NO_CONSTRAINT or r + 1 == count or rows[r + 1].constraint != row.constraint:
            add_wrench(bodies, work, row.body, vector(row.point), force, moment)
            add_wrench(bodies, work, row.other_body, vector(row.point), scale(-1.0, force), scale(-1.0, moment))
            force = moment = ZERO
    aba_outward_pass(bodies, work)

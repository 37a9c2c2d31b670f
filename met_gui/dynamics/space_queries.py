"""Operational-space inertia and constrained dynamics as Python calls them, one state at a time."""

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.algebra import vector
from met_gui.dynamics.articulated import articulate, solve_accelerations
from met_gui.dynamics.bias import find_bias
from met_gui.dynamics.compiling import Records, entry_point
from met_gui.dynamics.constraint_rows import add_rows, find_errors, latch
from met_gui.dynamics.constraints import Solver, solve_constraints
from met_gui.dynamics.kinematics import joint_effort
from met_gui.dynamics.operational import find_mobility
from met_gui.dynamics.springs import apply_springs
from met_gui.model.geometry import ZERO, Array, Vector


@entry_point
def frame_mobility(
    bodies: Records, work: Records, frames: Records, index: int, q: Array, path: NDArray[np.int64], mobility: Array
) -> None:
    find_bias(bodies, work, q, q, ZERO)  # for the inertias alone, which no rate changes
    articulate(bodies, work)
    find_mobility(bodies, work, frames[index], path, mobility)


@entry_point
def constraint_geometry(
    bodies: Records,
    work: Records,
    frames: Records,
    q: Array,
    v: Array,
    gravity: Vector,
    constraints: Records,
    solver: Solver,
) -> int:
    """Write the rows of the active constraints, with their Jacobian in ``solver.efforts``, by body. Count them."""
    find_bias(bodies, work, q, v, gravity)
    count = 0
    for number in range(len(constraints)):
        if constraints[number].active:
            if constraints[number].latches:
                latch(constraints[number], frames, work)
            find_errors(constraints[number], frames, work, solver.errors)
            count = add_rows(bodies, frames, work, v, constraints, number, solver.errors, solver.rows, count)
    for r in range(count):
        row = solver.rows[r]
        row.wanted = -row.drift
        for i, sign in ((row.body, 1.0), (row.other_body, -1.0)):
            while i:
                effort = joint_effort(bodies[i], work[i], vector(row.point), vector(row.force), vector(row.moment))
                solver.efforts[r, i] += sign * effort
                i = int(bodies[i].parent)
    return count


@entry_point
def solve_constrained(
    bodies: Records,
    work: Records,
    frames: Records,
    v: Array,
    constraints: Records,
    springs: Records,
    torques: Records,
    solver: Solver,
    count: int,
) -> None:
    """Call after ``constraint_geometry``."""
    apply_springs(bodies, frames, work, v, springs, torques)
    solve_accelerations(bodies, work)
    solve_constraints(bodies, work, constraints, solver, count, 0.0)

"""The inverse of the operational-space inertia, J·M⁻¹·Jᵀ, in O(N) (Lilly and Orin 1990; Lilly 1993).

It is carried from the base to the tip through each joint's pivot. Nothing is inverted but those scalars, so it is
defined for redundant arms, floating bases and singular poses alike.
"""

import numpy as np
from numpy.typing import NDArray

from met_gui.dynamics.algebra import (
    Matrix,
    add,
    apply,
    apply_transpose,
    cross_rows,
    dot,
    minus_outer,
    scale,
    subtract,
    transpose,
    vector,
)
from met_gui.dynamics.compiling import Record, Records, inlined, kernel, signed
from met_gui.dynamics.kinematics import frame_offset
from met_gui.model.geometry import Array, Vector


@inlined
def _minus(a: Matrix, b: Matrix) -> Matrix:
    return subtract(a[0], b[0]), subtract(a[1], b[1]), subtract(a[2], b[2])


@inlined
def _shift(angular: Matrix, coupling: Matrix, linear: Matrix, r: Vector) -> tuple[Matrix, Matrix]:
    """Move to a point r away: B' = B + A[r]× and C' = C − [r]×B' + Bᵀ[r]×."""
    moved = _minus(coupling, cross_rows(r, angular))
    return moved, _minus(_minus(linear, transpose(cross_rows(r, transpose(moved)))), cross_rows(r, transpose(coupling)))


@kernel
def find_mobility(bodies: Records, work: Records, frame: Record, path: NDArray[np.int64], mobility: Array) -> None:
    """Write a frame's acceleration for each unit wrench on it, (6, 6), linear rows first. Call after ``articulate``."""
    depth, i = 0, signed(frame.body)
    while i:
        path[depth], depth, i = i, depth + 1, int(bodies[i].parent)
    # (angular, linear acceleration) = [[angular, coupling], [couplingᵀ, linear]]·(moment, force)
    angular = coupling = linear = ((0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
    for level in range(depth - 1, -1, -1):
        w = work[path[level]]
        coupling, linear = _shift(angular, coupling, linear, vector(w.lever))
        moment, force = scale(w.compliance, vector(w.unit_moment)), scale(w.compliance, vector(w.unit_force))
        turning = add(apply(angular, moment), apply(coupling, force))
        moving = add(apply_transpose(coupling, moment), apply(linear, force))
        axis = vector(w.axis)
        half_freed = scale(0.5 * (w.compliance + dot(moment, turning) + dot(force, moving)), axis)
        if bodies[path[level]].slides:
            moving = subtract(moving, half_freed)
            linear, coupling = (
                minus_outer(minus_outer(linear, axis, moving), moving, axis),
                minus_outer(coupling, turning, axis),
            )
        else:
            turning = subtract(turning, half_freed)
            angular, coupling = (
                minus_outer(minus_outer(angular, axis, turning), turning, axis),
                minus_outer(coupling, axis, moving),
            )
    coupling, linear = _shift(angular, coupling, linear, frame_offset(frame, work))
    for row in range(3):
        for column in range(3):
            mobility[row, column], mobility[row + 3, column + 3] = linear[row][column], angular[row][column]
            mobility[row + 3, column] = mobility[column, row + 3] = coupling[row][column]

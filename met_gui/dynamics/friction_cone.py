"""Forces at points of contact that only push, and obey Coulomb's law with a round cone.

Each point has three rows: its normal, then two tangents. With g = A·λ + b,

    0 ≤ λₙ ⊥ gₙ ≥ 0,    |λₜ| ≤ μ·λₙ,    and gₜ is zero inside the cone, and opposes λₜ on it.

Newton's method on the equations of Alart and Curnier (1991) mostly takes one step from the last forces. Where it goes
round in circles, the corners of the equations are rounded off and then sharpened by degrees.
"""

import math
from typing import NamedTuple

import numpy as np

from met_gui.jit.compiling import inlined, kernel
from met_gui.model.geometry import Array

_PLAIN_STEPS, _SMOOTHED_STEPS, _HALVINGS = 8, 150, 12
_SOLVED = 1e-9  # of the largest force


class ConeProblem(NamedTuple):
    """A matrix is flat, with as many columns as there are rows in use."""

    matrix: Array  # A
    offset: Array  # b
    friction: Array  # of each point
    forces: Array  # λ: a guess, and then the solution
    # What comes of them, and scratch space.
    excess: Array  # g
    jacobian: Array
    residual: Array
    gains: Array
    change: Array
    trial: Array
    best: Array


def new_cone_problem(points: int) -> ConeProblem:
    def rows() -> Array:
        return np.zeros(3 * points)

    matrix, jacobian = np.empty(9 * points**2), np.empty(9 * points**2)
    return ConeProblem(matrix, rows(), rows(), rows(), rows(), jacobian, rows(), rows(), rows(), rows(), rows())


@inlined
def row_times(matrix: Array, n: int, r: int, forces: Array) -> float:
    """Return one row of a matrix times the forces. Three sums at once keep the processor from waiting on one."""
    first, x, y, z = np.uint64(r * n), 0.0, 0.0, 0.0
    for point in range(n // 3):
        a, b, c = np.uint64(3 * point), np.uint64(3 * point + 1), np.uint64(3 * point + 2)
        x, y, z = (
            x + matrix[first + a] * forces[a],
            y + matrix[first + b] * forces[b],
            z + matrix[first + c] * forces[c],
        )
    return x + y + z


@inlined
def _larger(a: float, b: float, rounding: float) -> tuple[float, float]:
    """Return max(a, b) with its corner rounded off, and its derivative by a."""
    if not rounding:
        return (a, 1.0) if a > b else (b, 0.0)
    root = math.sqrt((a - b) ** 2 + 4.0 * rounding**2)
    return max(a, b) + 2.0 * rounding**2 / (root + abs(a - b)), 0.5 + 0.5 * (a - b) / root


@kernel
def _evaluate(p: ConeProblem, n: int, forces: Array, rounding: float, differentiate: bool) -> float:
    """Write how far the forces are from those that their own g allows, and return the size of that."""
    total, A = 0.0, p.matrix
    for r in range(0 if differentiate else n):
        p.excess[r] = p.offset[r] + row_times(A, n, r, forces)
    for r in range(0, n, 3):
        gain, mu = p.gains[r + 1], p.friction[r // 3]
        x, y = forces[r + 1] - gain * p.excess[r + 1], forces[r + 2] - gain * p.excess[r + 2]
        normal, by_normal = _larger(forces[r] - p.gains[r] * p.excess[r], 0.0, rounding)
        size = math.sqrt(x * x + y * y) + 1e-300
        outer, by_size = _larger(size, mu * normal, rounding)
        share = mu * normal / outer
        p.residual[r], p.residual[r + 1], p.residual[r + 2] = (
            forces[r] - normal,
            forces[r + 1] - share * x,
            forces[r + 2] - share * y,
        )
        total += p.residual[r] ** 2 + p.residual[r + 1] ** 2 + p.residual[r + 2] ** 2
        if differentiate:
            widening, narrowing = mu * (1.0 - share * (1.0 - by_size)) / outer, share * by_size / outer
            for c in range(n):
                d_normal = by_normal * ((c == r) - p.gains[r] * A[r * n + c])
                dx, dy = (c == r + 1) - gain * A[(r + 1) * n + c], (c == r + 2) - gain * A[(r + 2) * n + c]
                d_share = widening * d_normal - narrowing * (x / size * dx + y / size * dy)
                p.jacobian[r * n + c] = (c == r) - d_normal
                p.jacobian[(r + 1) * n + c] = (c == r + 1) - share * dx - x * d_share
                p.jacobian[(r + 2) * n + c] = (c == r + 2) - share * dy - y * d_share
    return math.sqrt(total)


@kernel
def _newton_step(p: ConeProblem, n: int, rounding: float) -> None:
    """Write the change of the forces that were last evaluated. Bodies that do not interact cost next to nothing."""
    _evaluate(p, n, p.forces, rounding, True)
    J, x = p.jacobian, p.change
    for r in range(n):
        x[r] = -p.residual[r]
    for k in range(n):
        pivot = k
        for r in range(k + 1, n):
            if abs(J[r * n + k]) > abs(J[pivot * n + k]):
                pivot = r
        for c in range(k, n if pivot != k else k):
            J[k * n + c], J[pivot * n + c] = J[pivot * n + c], J[k * n + c]
        x[k], x[pivot] = x[pivot], x[k]
        upper = J[k * n + k : k * n + n]
        upper[0] = 1.0 / upper[0] if upper[0] else 0.0
        for r in range(k + 1, n):
            lower = J[r * n + k : r * n + n]
            if lower[0]:
                factor = lower[0] * upper[0]
                x[r] -= factor * x[k]
                for c in range(1, len(lower)):
                    lower[c] -= factor * upper[c]
    for k in range(n - 1, -1, -1):
        left = x[k]
        for c in range(k + 1, n):
            left -= J[k * n + c] * x[c]
        x[k] = left * J[k * n + k]


@inlined
def _copy(source: Array, target: Array, n: int) -> None:
    for r in range(n):
        target[r] = source[r]


@inlined
def _force_scale(p: ConeProblem, n: int) -> float:
    scale = 1e-12
    for r in range(0, n, 3):
        scale = max(scale, p.forces[r], -p.gains[r] * p.offset[r])
    return scale


@kernel
def _sharpen_by_degrees(p: ConeProblem, n: int, scale: float, least: float) -> float:
    """Follow the smoothed solution to the sharp one. Keep the best forces in ``best``, and return their miss."""
    rounding = scale
    for r in range(n):
        p.forces[r] = 0.0
    for _ in range(_SMOOTHED_STEPS):
        miss, stride = _evaluate(p, n, p.forces, rounding, False), 1.0
        _newton_step(p, n, rounding)
        for _ in range(_HALVINGS):
            for r in range(n):
                p.trial[r] = p.forces[r] + stride * p.change[r]
            new_miss = _evaluate(p, n, p.trial, rounding, False)
            if new_miss < max((1.0 - 0.1 * stride) * miss, 0.1 * rounding):
                break
            stride *= 0.5
        if new_miss < math.inf:
            _copy(p.trial, p.forces, n)
        if new_miss < rounding:
            rounding *= 0.2 if stride == 1.0 else 0.7
        sharp_miss = _evaluate(p, n, p.forces, 0.0, False)
        if sharp_miss < least:
            least = sharp_miss
            _copy(p.forces, p.best, n)
        if least <= _SOLVED * scale:
            break
    return least


@kernel
def solve_cone_problem(p: ConeProblem, points: int) -> float:
    """Solve for the forces, which always end inside their cones. Return the miss, as a share of the largest."""
    n, least = 3 * points, math.inf
    for r in range(0, n, 3):
        p.gains[r] = 1.0 / p.matrix[r * n + r]
        p.gains[r + 1] = 1.0 / max(p.matrix[(r + 1) * (n + 1)], p.matrix[(r + 2) * (n + 1)])
    scale = _force_scale(p, n)
    _copy(p.forces, p.best, n)
    for steps_left in range(_PLAIN_STEPS, -1, -1):
        miss = _evaluate(p, n, p.forces, 0.0, False)
        if miss < least:
            least = miss
            _copy(p.forces, p.best, n)
        if miss <= _SOLVED * scale or not steps_left:
            break
        _newton_step(p, n, 0.0)
        for r in range(n):
            p.forces[r] += p.change[r]
    if least > _SOLVED * scale:
        least = _sharpen_by_degrees(p, n, scale, least)
        _evaluate(p, n, p.best, 0.0, False)
    for r in range(n):
        p.forces[r] = p.best[r] - p.residual[r]
    return least / scale

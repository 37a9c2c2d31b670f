"""Rotation vectors, for kernels."""

import math

from met_gui.dynamics.algebra import Matrix, add, cross, dot, scale, subtract, times_transpose
from met_gui.dynamics.compiling import inlined, kernel
from met_gui.model.geometry import Vector


@inlined
def length(v: Vector) -> float:
    return math.sqrt(dot(v, v))


@kernel
def turn_between(start: Matrix, end: Matrix) -> Vector:
    """Return the rotation vector, in world axes, of the shortest turn from one attitude to another."""
    x, y, z = times_transpose(end, start)
    skew = z[1] - y[2], x[2] - z[0], y[0] - x[1]
    trace = x[0] + y[1] + z[2]
    # An unscaled quaternion, from whichever of its parts is large.
    if trace > 0.0:
        real, axis = 1.0 + trace, skew
    elif x[0] >= y[1] and x[0] >= z[2]:
        real, axis = skew[0], (1.0 + 2.0 * x[0] - trace, x[1] + y[0], x[2] + z[0])
    elif y[1] >= z[2]:
        real, axis = skew[1], (x[1] + y[0], 1.0 + 2.0 * y[1] - trace, y[2] + z[1])
    else:
        real, axis = skew[2], (x[2] + z[0], y[2] + z[1], 1.0 + 2.0 * z[2] - trace)
    size = length(axis)
    return scale(math.copysign(2.0 * math.atan2(size, abs(real)), real) / (size + 1e-300), axis)


@kernel
def turned(turn: Vector, v: Vector) -> Vector:
    """Return v after the turn that a rotation vector gives."""
    angle = length(turn) + 1e-100
    across = cross(turn, v)
    half = math.sin(0.5 * angle) / angle
    return add(add(v, scale(math.sin(angle) / angle, across)), scale(2.0 * half * half, cross(turn, across)))


@kernel
def per_coordinate(turn: Vector, per_spin: Vector) -> Vector:
    """Convert derivatives by a ball joint's angular velocity, in its child's axes, to those by its rotation vector."""
    angle = length(turn)
    if angle < 1e-6:
        return add(per_spin, scale(0.5, cross(turn, per_spin)))
    across = cross(turn, per_spin)
    first, second = (1.0 - math.cos(angle)) / (angle * angle), (math.sin(angle) - angle) / (angle * angle * angle)
    return subtract(add(per_spin, scale(first, across)), scale(second, cross(turn, across)))

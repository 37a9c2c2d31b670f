"""The rotations that steering needs, for kernels."""

import math

from met_gui.dynamics.algebra import Matrix, add, cross, dot, scale, subtract, times
from met_gui.dynamics.compiling import inlined, kernel
from met_gui.dynamics.rotations import rotation_matrix
from met_gui.model.geometry import Vector


@inlined
def length(v: Vector) -> float:
    return math.sqrt(dot(v, v))


@kernel
def rpy_matrix(rpy: Vector) -> Matrix:
    """Return the rotation of a ``Placement``."""
    tilt = times(rotation_matrix((0.0, rpy[1], 0.0)), rotation_matrix((rpy[0], 0.0, 0.0)))
    return times(rotation_matrix((0.0, 0.0, rpy[2])), tilt)


@kernel
def per_coordinate(turn: Vector, per_spin: Vector) -> Vector:
    """Convert derivatives by a ball joint's angular velocity, in its child's axes, to those by its rotation vector."""
    angle, across = length(turn), cross(turn, per_spin)
    if angle < 1e-6:
        return add(per_spin, scale(0.5, across))
    first, second = (1.0 - math.cos(angle)) / (angle * angle), (math.sin(angle) - angle) / (angle * angle * angle)
    return subtract(add(per_spin, scale(first, across)), scale(second, cross(turn, across)))

"""3-vectors, 3×3 matrices and rotations as tuples, which the compiler keeps in registers."""

import math

from met_gui.jit.compiling import inlined, kernel
from met_gui.model.geometry import Array, Vector

Matrix = tuple[Vector, Vector, Vector]  # rows


@inlined
def vector(stored: Array) -> Vector:
    return stored[0], stored[1], stored[2]


@inlined
def store(target: Array, v: Vector) -> None:
    target[0], target[1], target[2] = v


@inlined
def matrix(stored: Array) -> Matrix:
    """Load nine entries, row by row."""
    return (stored[0], stored[1], stored[2]), (stored[3], stored[4], stored[5]), (stored[6], stored[7], stored[8])


@inlined
def store_matrix(target: Array, m: Matrix) -> None:
    target[0], target[1], target[2] = m[0]
    target[3], target[4], target[5] = m[1]
    target[6], target[7], target[8] = m[2]


@inlined
def symmetric(stored: Array) -> Matrix:
    """Load xx, yy, zz, xy, xz, yz."""
    return (stored[0], stored[3], stored[4]), (stored[3], stored[1], stored[5]), (stored[4], stored[5], stored[2])


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scale(s: float, v: Vector) -> Vector:
    return s * v[0], s * v[1], s * v[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def length(v: Vector) -> float:
    return math.sqrt(dot(v, v))


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def apply(m: Matrix, v: Vector) -> Vector:
    return dot(m[0], v), dot(m[1], v), dot(m[2], v)


@inlined
def transpose(m: Matrix) -> Matrix:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@inlined
def times_transpose(a: Matrix, b: Matrix) -> Matrix:
    """Return a·bᵀ."""
    return apply(b, a[0]), apply(b, a[1]), apply(b, a[2])


@inlined
def times(a: Matrix, b: Matrix) -> Matrix:
    return times_transpose(a, transpose(b))


@inlined
def apply_transpose(m: Matrix, v: Vector) -> Vector:
    return apply(transpose(m), v)


@inlined
def triple(stored: Array, start: int) -> Vector:
    return stored[start], stored[start + 1], stored[start + 2]


@inlined
def store_triple(target: Array, start: int, v: Vector) -> None:
    target[start], target[start + 1], target[start + 2] = v


@inlined
def minus_outer(m: Matrix, a: Vector, b: Vector) -> Matrix:
    """Return m − a·bᵀ."""
    return subtract(m[0], scale(a[0], b)), subtract(m[1], scale(a[1], b)), subtract(m[2], scale(a[2], b))


@inlined
def cross_rows(r: Vector, m: Matrix) -> Matrix:
    """Return the matrix whose rows are r × those of m, which is −m·[r]×."""
    return cross(r, m[0]), cross(r, m[1]), cross(r, m[2])


@inlined
def clamp(value: float, lowest: float, highest: float) -> float:
    return lowest if value < lowest else highest if value > highest else value


@inlined
def saturate(value: float, lowest: float, highest: float) -> float:
    """The same as ``clamp`` for bounds that are in order, in two instructions and with no branch."""
    value = highest if highest < value else value
    return lowest if lowest > value else value


@kernel
def rotation_matrix(turn: Vector) -> Matrix:
    """Return the matrix of a rotation vector."""
    angle = length(turn)
    x, y, z = scale(math.sin(0.5 * angle) / angle if angle > 1e-100 else 0.5, turn)
    w = math.cos(0.5 * angle)
    return (
        (1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)),
        (2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x)),
        (2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)),
    )


@kernel
def rotation_vector(R: Matrix) -> Vector:
    """Return the rotation vector of a matrix, at most half a turn long. Exact near half a turn too."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = R
    # A multiple of the quaternion, from its largest part.
    if xx + yy + zz > 0.0:
        w, v = 1.0 + xx + yy + zz, (zy - yz, xz - zx, yx - xy)
    elif xx >= yy and xx >= zz:
        w, v = zy - yz, (1.0 + xx - yy - zz, xy + yx, xz + zx)
    elif yy >= zz:
        w, v = xz - zx, (xy + yx, 1.0 - xx + yy - zz, yz + zy)
    else:
        w, v = yx - xy, (xz + zx, yz + zy, 1.0 - xx - yy + zz)
    size = length(v)
    return scale(math.copysign(2.0 * math.atan2(size, abs(w)) / size, w) if size > 1e-100 else 0.0, v)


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

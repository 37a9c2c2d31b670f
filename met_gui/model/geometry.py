"""Vectors and placements as plain, comparable values."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Vector = tuple[float, float, float]
ZERO: Vector = (0.0, 0.0, 0.0)
Inertia = tuple[float, float, float, float, float, float]  # tensor entries xx, yy, zz, xy, xz, yz [kg·m²]
NO_INERTIA: Inertia = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True, slots=True)
class Placement:
    """A translation [m], then roll, pitch and yaw [rad] about the fixed x, y and z axes, as in URDF."""

    xyz: Vector = ZERO
    rpy: Vector = ZERO

    def matrix(self) -> Array:
        """Return the 4×4 pose."""
        sr, sp, sy = map(math.sin, self.rpy)
        cr, cp, cy = map(math.cos, self.rpy)
        x, y, z = self.xyz
        return np.array(
            [
                [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, x],
                [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, y],
                [-sp, cp * sr, cp * cr, z],
                [0.0, 0.0, 0.0, 1.0],
            ]
        )

    @classmethod
    def from_matrix(cls, pose: Array) -> "Placement":
        """Return the placement of a 4×4 pose. Exact at a pitch of ±90° too."""
        yaw = math.atan2(pose[1, 0], pose[0, 0]) if math.hypot(pose[0, 0], pose[1, 0]) > 1e-14 else 0.0
        sy, cy = math.sin(yaw), math.cos(yaw)
        pitch = math.atan2(-pose[2, 0], cy * pose[0, 0] + sy * pose[1, 0])
        roll = math.atan2(sy * pose[0, 2] - cy * pose[1, 2], cy * pose[1, 1] - sy * pose[0, 1])
        return cls((float(pose[0, 3]), float(pose[1, 3]), float(pose[2, 3])), (roll, pitch, yaw))


IDENTITY = Placement()


def rotation_onto(direction: Vector) -> Array:
    """Return a 4×4 rotation that takes the z axis to ``direction``."""
    z = np.array(direction) / math.hypot(*direction)
    x = np.eye(3)[np.argmin(np.abs(z))]
    x = x - z * (x @ z)
    x /= np.linalg.norm(x)
    pose = np.eye(4)
    pose[:3, :3] = np.column_stack([x, np.cross(z, x), z])
    return pose

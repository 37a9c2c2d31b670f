"""Vectors, placements, inertia tensors and shapes, as plain values. A primitive shape is centred on its origin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Vector = tuple[float, float, float]
ZERO: Vector = (0.0, 0.0, 0.0)
Z_AXIS: Vector = (0.0, 0.0, 1.0)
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


def inertia_tensor(entries: Inertia) -> Array:
    xx, yy, zz, xy, xz, yz = entries
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def inertia_entries(tensor: Array) -> Inertia:
    xx, yy, zz, xy, xz, yz = tensor[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)].tolist()
    return xx, yy, zz, xy, xz, yz


def turned_inertia(entries: Inertia, R_AB: Array) -> Inertia:
    """Return in A's axes an inertia that is given in B's."""
    return inertia_entries(R_AB @ inertia_tensor(entries) @ R_AB.T)


def principal_moments(inertias: Sequence[Inertia]) -> list[list[float]]:
    """Return each inertia's, least first."""
    return list(np.linalg.eigvalsh(np.array([inertia_tensor(each) for each in inertias], np.float64)).tolist())


def box_inertia(mass: float, size: Vector) -> Inertia:
    """Return the inertia of a uniform box about its centre."""
    xx, yy, zz = (mass * side**2 / 12 for side in size)
    return (yy + zz, xx + zz, xx + yy, 0.0, 0.0, 0.0)


def equivalent_box(mass: float, com: Vector, inertia: Inertia) -> tuple[Array, Array]:
    """Return the pose and the sides of the uniform box that has a body's mass and inertia."""
    tensor = inertia_tensor(inertia)
    moments, axes = np.linalg.eigh(tensor) if any(inertia[3:]) else (np.diag(tensor), np.eye(3))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = axes * (1, 1, np.sign(np.linalg.det(axes))), com
    return pose, np.sqrt(np.maximum(6 * (moments.sum() - 2 * moments) / mass, 0.0))


def point_inertia(mass: float, place: Array | Vector) -> Array:
    """Return the tensor of a point mass about the origin."""
    return np.asarray(mass * (np.dot(place, place) * np.eye(3) - np.outer(place, place)))


Colour = tuple[float, float, float, float]  # sRGB and opacity, each 0 to 1


@dataclass(frozen=True, slots=True)
class Box:
    size: Vector
    top_size: tuple[float, float] | None = None  # x and y at the +z face, for a tapered box


@dataclass(frozen=True, slots=True)
class Cylinder:
    """A cylinder or cone along z."""

    radius: float
    length: float
    top_radius: float | None = None  # at the +z face, for a cone


@dataclass(frozen=True, slots=True)
class Sphere:
    radius: float


@dataclass(frozen=True, slots=True)
class MeshFile:
    path: Path  # absolute; the file may be missing
    scale: Vector = (1.0, 1.0, 1.0)  # a negative entry mirrors


@dataclass(frozen=True, slots=True)
class Hull:
    """The convex hull of some points."""

    points: tuple[Vector, ...]


Shape = Box | Cylinder | Sphere | Hull | MeshFile


@dataclass(frozen=True, slots=True)
class Material:
    """How a surface answers a touch. A value that is ``None`` is left to the model's, and then to MET's own."""

    stiffness: float | None = None  # [N/m] of a touching pair, however many points it has
    damping: float | None = None  # [N·s/m]
    friction: float | None = None


@dataclass(frozen=True, slots=True)
class Visual:
    """A placed shape, with its colour for where it is drawn and its material for where it is solid."""

    shape: Shape
    origin: Placement = IDENTITY  # in the link's frame
    colour: Colour | None = None
    material: Material = Material()
    split: bool = False  # a mesh is solid as several convex pieces, and not as its hull


@dataclass(frozen=True, slots=True)
class Obstacle:
    """A solid shape that is fixed in the world. Those that share a name are the pieces of one thing."""

    name: str
    visual: Visual

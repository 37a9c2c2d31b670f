"""Poses from quaternions and joint motions, and the capsule, as URDF and MJCF both need them."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from met_gui.model.geometry import Array, Cylinder, Placement, Sphere, Vector, Visual
from met_gui.model.manipulator import Joint


def as_vector(values: ArrayLike) -> Vector:
    x, y, z = np.asarray(values, float).tolist()
    return x, y, z


def quaternion_pose(xyz: ArrayLike, wxyz: ArrayLike) -> Array:
    """Return the 4×4 pose of a translation and a quaternion of any length but zero, whose scalar is first."""
    from scipy.spatial.transform import Rotation  # slow to import, and most models need none

    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(np.roll(wxyz, -1)).as_matrix(), xyz
    return pose


def moved_origin(joint: Joint, position: float) -> Placement:
    """Return a revolute or prismatic joint's origin with the motion to ``position`` made part of it."""
    from scipy.spatial.transform import Rotation

    step, motion = position * np.divide(joint.axis, np.linalg.norm(joint.axis)), np.eye(4)
    if joint.kind == "prismatic":
        motion[:3, 3] = step
    else:
        motion[:3, :3] = Rotation.from_rotvec(step).as_matrix()
    return Placement.from_matrix(joint.origin.matrix() @ motion)


def locked(joint: Joint, position: float) -> Joint:
    """Return the fixed joint that holds a revolute or prismatic one's child where ``position`` puts it."""
    origin = moved_origin(joint, position)
    return Joint(joint.name, "fixed", joint.parent, joint.child, origin, child_origin=joint.child_origin)


def with_round_ends(visual: Visual, cylinder: Cylinder) -> list[Visual]:
    """Return a capsule, as its cylinder and two spheres, with the place and colour of ``visual``."""
    ends = (visual.origin.matrix() @ Placement((0.0, 0.0, side * cylinder.length / 2)).matrix() for side in (-1, 1))
    spheres = (replace(visual, shape=Sphere(cylinder.radius), origin=Placement.from_matrix(end)) for end in ends)
    return [replace(visual, shape=cylinder), *spheres]

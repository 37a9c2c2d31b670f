"""Finds what lies under the pointer."""

import math

import numpy as np

from met_gui.model.geometry import Array
from met_gui.scene.arm_scene import ArmScene
from met_gui.scene.bodies import Detail
from met_gui.scene.camera import Camera
from met_gui.scene.mesh import Mesh

# A boom may be a few pixels wide, so a click that misses tries round about [pixels].
_NEAR_MISSES = ((0, 0), (4, 0), (-4, 0), (0, 4), (0, -4))


def pick_joint(scene: ArmScene, link_poses: Array, camera: Camera, x: float, y: float) -> str | None:
    """Return the joint that moves the link seen at a screen position; ``None`` for the base or the background."""
    bodies = scene.bent_bodies(link_poses)
    for dx, dy in _NEAR_MISSES:
        origin, direction = camera.ray(x + dx, y + dy)
        nearest, link = math.inf, None
        for body in bodies:
            rotation, position = link_poses[body.link, :3, :3], link_poses[body.link, :3, 3]
            distance = ray_distance(body.meshes[Detail.DRAFT], (origin - position) @ rotation, direction @ rotation)
            if distance < nearest:
                nearest, link = distance, body.link
        if link is not None:
            return scene.link_joints[link]
    return None


def ray_distance(mesh: Mesh, origin: Array, direction: Array) -> float:
    """Return how far along a ray its first hit lies, or infinity (Möller and Trumbore's test)."""
    a, b, c = mesh.vertices[mesh.faces.T]
    normals, swept = np.cross(b - a, c - a), np.cross(origin - a, direction)
    with np.errstate(divide="ignore", invalid="ignore"):  # faces seen edge-on give NaN, which fails the test
        scale = -1 / (normals @ direction)
        u = np.einsum("ij,ij->i", c - a, swept) * scale
        v = np.einsum("ij,ij->i", a - b, swept) * scale
        distances = np.einsum("ij,ij->i", origin - a, normals) * scale
        hits = (u >= -1e-9) & (v >= -1e-9) & (u + v <= 1 + 1e-9) & (distances > 0)
    return float(distances[hits].min(initial=math.inf))

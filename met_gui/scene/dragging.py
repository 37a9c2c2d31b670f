"""What the pointer's travel means to the handle that it holds."""

import math

import numpy as np

from met_gui.model.geometry import Array, rotation_onto
from met_gui.scene.camera import Camera
from met_gui.scene.gizmo import Handle, pixel_at
from met_gui.scene.mesh import unit

_GRAZING = 0.25  # the cosine with the line of sight, below which a plane is too thin to point into
_FARTHEST = 20.0  # camera distances; near the horizon a pixel is any length at all
_HUB = 0.15  # of a ring's radius, within which the pointer has no direction


class Drag:
    """Keeps the ``shift`` [m] and the ``angle`` [rad] about the handle's axis since it was grabbed."""

    def __init__(self, handle: Handle, camera: Camera, x: float, y: float) -> None:
        self.handle, self._camera = handle, camera
        self.shift, self.angle = np.zeros(3), 0.0
        axis, sight = handle.axis, unit(camera.eye - handle.origin)
        self._grazing = handle.kind != "arrow" and abs(axis @ sight) < _GRAZING
        if handle.kind == "arrow":
            self._normal = unit(sight - (sight @ axis) * axis)
        else:
            self._normal = sight if self._grazing else axis
        self._rolling = np.cross(axis, sight)  # the way that the near side of a ring goes
        self._radius = float(np.linalg.norm(handle.points[0] - handle.origin))
        start = self._meet(x, y)
        self._start = self._last = np.zeros(3) if start is None else start

    def move(self, x: float, y: float) -> None:
        if (point := self._meet(x, y)) is None:
            return
        axis, travel = self.handle.axis, point - self._start
        if self.handle.kind == "arrow":
            self.shift = (travel @ axis) * axis
        elif self.handle.kind == "dot":
            self.shift = travel - (travel @ axis) * axis
        elif self._grazing:
            self.angle = float(travel @ unit(self._rolling)) / self._radius
        elif np.linalg.norm(point) > _HUB * self._radius:
            self.angle += math.atan2(np.cross(self._last, point) @ axis, self._last @ point)
            self._last = point

    def applied_to(self, pose: Array) -> Array:
        """Return a pose shifted, and turned about its own origin."""
        basis = rotation_onto(tuple(self.handle.axis.tolist()))[:3, :3]
        c, s, moved = math.cos(self.angle), math.sin(self.angle), pose.copy()
        moved[:3, :3] = basis @ np.array([[c, -s, 0.0], [s, c, 0.0], [0.0, 0.0, 1.0]]) @ basis.T @ pose[:3, :3]
        moved[:3, 3] += self.shift
        return moved

    def _meet(self, x: float, y: float) -> Array | None:
        """Return where the line of sight meets the plane of the drag, from the handle's origin."""
        eye, direction = self._camera.ray(x, y)
        slope, height = float(direction @ self._normal), float((self.handle.origin - eye) @ self._normal)
        if slope * height <= 0.0 or abs(height) > _FARTHEST * self._camera.distance * abs(slope):
            return None
        return np.asarray(eye + height / slope * direction - self.handle.origin)


def lead_along(camera: Camera, point: Array, velocity: Array, pointer: Array) -> float:
    """Return for how long a point must keep a velocity to come nearest the pointer. It is damped when end-on."""
    pixel, place = pixel_at(camera, point), camera.project(point)
    speed = float(np.linalg.norm(velocity)) / pixel if pixel > 0 else 0.0  # [pixels/s]
    if not speed:
        return 0.0
    way = camera.project(point + velocity / speed) - place
    return float((pointer - place) @ way / (way @ way + 0.05) / speed)

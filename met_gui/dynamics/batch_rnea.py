"""Inverse dynamics of a whole trajectory at once: the recursive Newton-Euler algorithm, on arrays of samples.

Vectors are (3, samples), in each body's own axes and about its origin. The links are rigid and the base is still.
"""

import numpy as np

from met_gui.dynamics.mechanism import Mechanism
from met_gui.model.geometry import Array, inertia_tensor


def _cross(a: Array, b: Array) -> Array:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def _turned(vector: Array, cos: Array, sin: Array) -> Array:
    return np.array([cos * vector[0] - sin * vector[1], sin * vector[0] + cos * vector[1], vector[2]])


class BodyMotions:
    """The motion of every body along a trajectory. ``q``, ``qd`` and ``qdd`` are (joints, samples)."""

    def __init__(self, mechanism: Mechanism, q: Array, qd: Array, qdd: Array) -> None:
        self._mechanism, self._bodies, self._shape = mechanism, mechanism.tree.bodies, q.shape
        still = np.zeros((3, q.shape[1]))
        self._motions = [(still, still, still - np.array(mechanism.manipulator.gravity)[:, None])]
        self._joints = [(still[0], still[0], still)]  # the cosine and sine of its turn, and the lever from its parent
        for body in self._bodies[1:]:
            at, rotation, lever = body["velocity_index"], body["rotation"].reshape(3, 3), body["offset"][:, None]
            angle = still[0] if body["slides"] else q[at]
            cos, sin = np.cos(angle), np.sin(angle)
            if body["slides"]:
                lever = lever + rotation[:, 2:] * q[at]
            spin, angular, linear = self._motions[body["parent"]]
            linear = linear + _cross(angular, lever) + _cross(spin, _cross(spin, lever))
            spin, angular, linear = (_turned(rotation.T @ each, cos, -sin) for each in (spin, angular, linear))
            swept = np.array([spin[1] * qd[at], -spin[0] * qd[at], qdd[at]])
            if body["slides"]:
                linear += swept * np.array([[2.0], [2.0], [1.0]])
            else:
                angular += swept
                spin[2] += qd[at]
            self._motions.append((spin, angular, linear))
            self._joints.append((cos, sin, lever))

    def efforts(self) -> Array:
        """Return the joints' efforts, (joints, samples)."""
        wrenches = {
            index: self._wrench(index, body["mass"], body["mass"] * body["com"], inertia_tensor(body["inertia"]))
            for index, body in enumerate(self._bodies)
        }
        return self._borne(wrenches)

    def load_efforts(self, mass: float, first_moment: Array, inertia: Array) -> Array:
        """Return the efforts that a load on the tool adds. It is given about the tool frame's origin, in its axes."""
        frame = self._mechanism.tree.frames[self._mechanism.frame_index(None)]
        rotation, offset, body = frame["rotation"].reshape(3, 3), frame["offset"], int(frame["body"])
        moment = rotation @ first_moment
        shift = mass * np.outer(offset, offset) + np.outer(offset, moment) + np.outer(moment, offset)
        inertia = rotation @ inertia @ rotation.T + np.trace(shift) * np.eye(3) - shift
        return self._borne({body: self._wrench(body, mass, moment + mass * offset, inertia)})

    def _wrench(self, body: int, mass: float, first_moment: Array, inertia: Array) -> Array:
        (spin, angular, linear), h = self._motions[body], first_moment[:, None]
        force = mass * linear + _cross(angular, h) + _cross(spin, _cross(spin, h))
        return np.array([force, inertia @ angular + _cross(spin, inertia @ spin) + _cross(h, linear)])

    def _borne(self, wrenches: dict[int, Array]) -> Array:
        efforts = np.zeros(self._shape)
        for index in range(len(self._bodies) - 1, 0, -1):
            if index in wrenches:
                body, (cos, sin, lever), wrench = self._bodies[index], self._joints[index], wrenches.pop(index)
                efforts[body["velocity_index"]] = wrench[0 if body["slides"] else 1, 2]
                force, moment = (body["rotation"].reshape(3, 3) @ _turned(each, cos, sin) for each in wrench)
                parent = int(body["parent"])
                wrenches[parent] = np.array([force, moment + _cross(lever, force)]) + wrenches.get(parent, 0.0)
        return efforts

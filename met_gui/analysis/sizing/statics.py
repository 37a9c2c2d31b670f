"""The static loads on an arm's motors, and the inertia that each feels, for many poses at once."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from met_gui.model.geometry import Array, inertia_tensor
from met_gui.model.linkages import linkage_of, motion_matrix, motor_joint
from met_gui.model.manipulator import TURNS_FREELY, Joint, Manipulator
from met_gui.model.structure import WORLD


class Loads(NamedTuple):
    """A row for each pose. But for ``tool``, each has a column for each motor, and is at that motor's joint."""

    tool: Array  # its position in the world [m]
    holding: Array  # the effort that holds the arm still
    per_kilogram: Array  # and what each kilogram of payload adds to it
    lever: Array  # the most effort that a newton at the payload can ask, in any direction
    inertia: Array  # of the links, with the other motors held


def joints_to_tool(model: Manipulator) -> list[Joint]:
    """Return the one-axis joints between the root and the tool, from the root outwards."""
    carriers, link = {joint.child: joint for joint in model.joints}, model.frame(model.tool).link
    chain: list[Joint] = []
    while joint := carriers.get(link):
        chain[:0], link = joint.freedoms or [joint] * (joint.kind != "fixed"), joint.parent
    return chain


def _turns(axis: Array, angles: Array) -> Array:
    cross = np.cross(np.eye(3), axis)
    sine, versine = np.sin(angles)[:, None, None], (1.0 - np.cos(angles))[:, None, None]
    return np.asarray(np.eye(3) + sine * cross + versine * (cross @ cross))


class Statics:
    """The ``motors`` that move the tool, on a fixed base. Every other joint stays at home."""

    def __init__(self, model: Manipulator, com: Array) -> None:
        """``com`` is where a payload's mass would be, in the tool's frame."""
        self._model, self._com = model, com
        leaders = (motor_joint(model, joint.name) for joint in joints_to_tool(model))
        self.motors = list({joint.name: joint for joint in leaders if joint.has_motor}.values())
        self._columns = [model.joint_index(joint.name) for joint in self.motors]
        self._motions = motion_matrix(model)[:, self._columns]

    def positions(self, driven: Array) -> Array:
        """Return q for each row of the motors' joints' positions."""
        model, q = self._model, np.tile(np.array(self._model.home, float), (len(driven), 1))
        q[:, self._columns] = driven
        for index, joint in enumerate(model.moving_joints):
            if linkage := linkage_of(model, joint):
                q[:, index] = linkage.multiplier * q[:, model.joint_index(linkage.leader)] + linkage.offset
        return q

    def loads(self, driven: Array) -> Loads:
        model, gravity = self._model, np.array(self._model.gravity)
        links = self._links(self.positions(driven))
        holding, inertia = np.zeros((2, *driven.shape))

        def frame(name: str) -> _Body:
            named = model.frame(model.root.name if name == WORLD else name)
            return links[named.link].placed(named.origin.matrix())

        for link in model.links:
            if link.mass or any(link.inertia):
                body = links[link.name]
                linear, angular = body.jacobian(body.point(np.array(link.com))), body.R.mT @ body.angular
                holding -= link.mass * gravity @ linear
                inertia += (link.mass * linear**2 + angular * (inertia_tensor(link.inertia) @ angular)).sum(axis=1)
        for spring in model.springs:
            one, other = frame(spring.frame), frame(spring.other)
            length = np.maximum(np.linalg.norm(one.p - other.p, axis=1, keepdims=True), 1e-12)
            pull = spring.stiffness * (1.0 - spring.rest_length / length) * (one.p - other.p)
            holding += np.einsum("na,nak->nk", pull, one.jacobian(one.p) - other.jacobian(other.p))
        for torque in model.torques:
            one, other = frame(torque.frame), frame(torque.other)
            holding -= np.einsum("na,nak->nk", other.R @ np.array(torque.moment), one.angular - other.angular)
        tool = frame(model.tool)
        at_payload = tool.jacobian(tool.point(self._com))
        return Loads(tool.p, holding, -gravity @ at_payload, np.linalg.norm(at_payload, axis=1), inertia)

    def _links(self, q: Array) -> dict[str, "_Body"]:
        model, still = self._model, np.zeros((len(q), 3, len(self.motors)))
        links = {model.root.name: _Body(np.tile(np.eye(3), (len(q), 1, 1)), np.zeros((len(q), 3)), still, still)}
        for joint in model.joints_from_root:
            body = links[joint.parent].placed(joint.origin.matrix())
            freedoms = joint.freedoms or (joint,) * (joint.kind != "fixed")
            indices = [model.joint_index(each.name) for each in freedoms]
            for place, (each, index) in enumerate(zip(freedoms, indices, strict=True)):
                axis, (R, p, linear, angular) = np.array(each.axis) / np.linalg.norm(each.axis), body
                if each.kind == "prismatic":
                    p = p + (R @ axis) * q[:, index, None]
                    linear = linear + (R @ axis)[:, :, None] * self._motions[index]
                else:
                    if joint.kind not in TURNS_FREELY:
                        R = R @ _turns(axis, q[:, index])
                    elif place == len(freedoms) - 3:  # its turns are one rotation vector, with rates in the child
                        R = R @ Rotation.from_rotvec(q[:, indices[-3:]]).as_matrix()
                    angular = angular + (R @ axis)[:, :, None] * self._motions[index]
                    linear = linear + np.cross(p, R @ axis)[:, :, None] * self._motions[index]
                body = _Body(R, p, linear, angular)
            links[joint.child] = body.placed(joint.child_origin.matrix())
        return links


class _Body(NamedTuple):
    """A frame's world pose at each row, and its velocity for each motor's unit rate, taken at the world's origin."""

    R: Array
    p: Array
    linear: Array
    angular: Array

    def point(self, local: Array) -> Array:
        return np.asarray(self.p + self.R @ local)

    def placed(self, X: Array) -> "_Body":
        return self._replace(R=self.R @ X[:3, :3], p=self.point(X[:3, 3]))

    def jacobian(self, point: Array) -> Array:
        """Return the velocity of a point of the body, which is given in the world."""
        return np.asarray(self.linear + np.cross(self.angular, point[:, :, None], axis=1))

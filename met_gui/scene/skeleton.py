"""Plain hubs and rods for links that have no shapes of their own."""

import itertools
from collections.abc import Iterator

import numpy as np

from met_gui.model.geometry import Array, Placement, rotation_onto
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.shapes import Box, Colour, Cylinder, Shape, Sphere, Visual
from met_gui.scene.mesh import unit

_ROD: Colour = (0.84, 0.85, 0.87, 1.0)
_HUB: Colour = (0.25, 0.29, 0.35, 1.0)


def bare_links(manipulator: Manipulator) -> set[str]:
    """Return the links that need a skeleton.

    In a model that has shapes, a link without any is mostly a mere frame: it needs a skeleton only where
    a gap would show between two joints.
    """
    dressed = {link.name for link in manipulator.links if link.visuals}
    if not dressed:
        return {link.name for link in manipulator.links}
    bodies = {manipulator.root.name: manipulator.root.name}  # link → the first of the links fixed to it
    for joint in manipulator.joints_from_root:
        bodies[joint.child] = bodies[joint.parent] if joint.kind == "fixed" else joint.child
    settled = {bodies[name] for name in (*dressed, manipulator.root.name)}
    spanning = {
        bodies[joint.parent] for joint in manipulator.joints if any(joint.origin.xyz) and joint.parent in bodies
    } | {joint.child for joint in manipulator.moving_joints if any(joint.child_origin.xyz)}
    return {name for name, body in bodies.items() if body in spanning - settled}


def skeleton(manipulator: Manipulator, link: str, radius: float) -> list[Visual]:
    """Return a hub on the link's joint, and rods of ``radius`` to the joints that it carries and to the tool."""
    carrier = next((joint for joint in manipulator.joints if joint.child == link), None)
    start: Array
    if carrier is None:
        start, axis = np.zeros(3), unit(np.array(manipulator.up))
        visuals = [_along(Cylinder(3.2 * radius, radius, 2.8 * radius), start - 1.9 * radius * axis, axis, _HUB)]
        visuals.append(_along(Cylinder(1.2 * radius, 2 * radius), start - radius * axis, axis, _ROD))
    else:
        joint_frame = np.linalg.inv(carrier.child_origin.matrix()).astype(np.float64)
        start, axis = joint_frame[:3, 3], unit(joint_frame[:3, :3] @ np.array(carrier.axis))
        visuals = list(_hub(carrier, start, axis, radius))

    ends = [np.array(joint.origin.xyz) for joint in manipulator.joints if joint.parent == link]
    tips = [np.array(f.origin.xyz) for f in manipulator.frames if (f.name, f.link) == (manipulator.tool, link)]
    if link == manipulator.tool or not (ends or tips):
        tips.append(np.zeros(3))
    for end in ends + tips:
        knee = start + axis * (axis @ (end - start))  # out along the axis and then across it, as arms are built
        square = min(np.linalg.norm(knee - start), np.linalg.norm(end - knee)) > 2 * radius
        for a, b in itertools.pairwise([start, knee, end] if square else [start, end]):
            if (length := float(np.linalg.norm(b - a))) > 0.1 * radius:
                visuals.append(_along(Cylinder(radius, length), (a + b) / 2, b - a, _ROD))
        if square:
            visuals.append(_along(Sphere(radius), knee, axis, _ROD))
    return visuals + [_along(Sphere(1.15 * radius), tip, axis, _HUB) for tip in tips]


def _hub(joint: Joint, centre: Array, axis: Array, radius: float) -> Iterator[Visual]:
    if joint.kind == "revolute":
        yield _along(Cylinder(1.6 * radius, 3.0 * radius), centre, axis, _HUB)
        yield _along(Cylinder(0.9 * radius, 3.4 * radius), centre, axis, _ROD)
    elif joint.kind == "prismatic":
        yield _along(Box((2.8 * radius, 2.8 * radius, 4.5 * radius)), centre, axis, _HUB)
    elif joint.freedoms:
        yield _along(Sphere(1.8 * radius), centre, axis, _HUB)
    else:
        yield _along(Sphere(radius), centre, axis, _ROD)


def _along(shape: Shape, centre: Array, direction: Array, colour: Colour) -> Visual:
    pose = rotation_onto((direction[0], direction[1], direction[2]))
    pose[:3, 3] = centre
    return Visual(shape, Placement.from_matrix(pose), colour)

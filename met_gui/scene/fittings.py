"""Drawing a run's vehicle, payloads, constraints, springs, rail, forces, touches, centre of mass and inertia."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from met_gui.collision.shapes import payload_box
from met_gui.dynamics.mechanism import Mechanism
from met_gui.dynamics.operational_space import inverse_inertia, with_free_root
from met_gui.model.geometry import ZERO, Array, Box, Vector, equivalent_box, inertia_tensor
from met_gui.model.manipulator import geometry_of
from met_gui.model.structure import Base, Constraint, Payload, Rail
from met_gui.scene import props, strokes
from met_gui.scene.arm_scene import CARGO, VEHICLE, ArmScene
from met_gui.scene.lighting import Rgb
from met_gui.scene.mesh import transformed, unit
from met_gui.scene.picture import TOP_LEFT, Label, Picture, Placed

LEAST_FORCE = 0.005  # [N] that is drawn
_CARGO: Rgb = CARGO[:3]
_VEHICLE: Rgb = VEHICLE[:3]
_FIXTURE: Rgb = (0.86, 0.87, 0.90)
_TARGET: Rgb = (0.08, 0.08, 0.10)
_SURFACE: Rgb = (0.42, 0.58, 0.74)
_COILS = 9
_TARGET_RADIUS = 0.012  # of the arm's size


def payload_solids(scene: ArmScene, payload: Payload, pose: Array, *, as_solid: bool = False) -> list[Placed]:
    """Return a payload's own shapes, or else the box that it is solid as, and then the marks of its frame.

    A box that would hide the frame is translucent.
    """
    geometry, radius = geometry_of(scene.manipulator, payload.name), 0.016 * scene.size
    own = (scene.payload_collision_bodies if as_solid else scene.payload_bodies).get(payload.name)
    if own:
        solids = [Placed(body, pose, _CARGO, 0.0) for body in own]
    else:
        box = payload_box(scene.manipulator, payload)
        assert isinstance(box.shape, Box)
        place, sides = box.origin.matrix(), np.array(box.shape.size)
        hides = (np.abs(place[:3, 3] @ place[:3, :3]) < 0.49 * sides).all()
        solids = [props.box(pose @ place, sides, _CARGO, 0.35 if hides else 1.0)]
    if as_solid or (own and not (geometry and geometry.fixture)):
        return solids
    if geometry and geometry.fixture:
        return solids + _target(pose, payload.com, _TARGET_RADIUS * scene.size)
    fixture, centre = pose[:3, 3], transformed(pose, np.array(payload.com))
    inward = unit(centre - fixture) if any(payload.com) else pose[:3, 2]
    return [
        *solids,
        props.rod(fixture - 0.15 * radius * inward, fixture + 0.15 * radius * inward, radius, _FIXTURE),
        props.rod(fixture - 1.6 * radius * inward, centre, 0.2 * radius, _FIXTURE),
    ]


def _target(pose: Array, com: Vector, radius: float) -> list[Placed]:
    """Return a dark plate with a white cross, and a post that hides the middle of that when seen in line."""
    axis = int(np.abs(com).argmax()) if any(com) else 2
    face = pose @ props.pose_at(ZERO, -np.eye(3)[axis] * (np.sign(com[axis]) or 1.0))
    place, outward, thin = face[:3, 3], radius * face[:3, 2], 0.09 * radius
    return [
        props.rod(place - 0.02 * outward, place + 0.02 * outward, radius, _TARGET),
        props.box(face, (1.8 * radius, thin, thin), _FIXTURE),
        props.box(face, (thin, 1.8 * radius, thin), _FIXTURE),
        props.rod(place, place + 0.6 * outward, thin, _FIXTURE),
    ]


def draw_payload(picture: Picture, scene: ArmScene, frame: str, payload: Payload, pose: Array) -> None:
    solids = payload_solids(scene, payload, pose, as_solid=picture.as_solid)
    points = np.vstack([transformed(each.pose, each.body.outline) for each in solids])
    picture.solids += [replace(each, payload=frame) for each in solids]
    if payload.name not in scene.payload_bodies:
        picture.lines.append(props.box_edges(transformed(solids[0].pose, props.CUBE), _CARGO, 1.3))
    if np.linalg.norm(pose[:3, 3] - picture.outline.mean(axis=0)) < 2 * scene.size:  # or it has drifted away
        picture.framed.append(points)
        picture.outline = np.vstack([picture.outline, points])


def draw_vehicle(picture: Picture, base: Base, root_pose: Array, arm_size: float) -> None:
    """The uniform box of its mass and inertia, translucent since the arm may stand inside it."""
    place, sides = equivalent_box(base.mass, base.com, base.inertia)
    box = props.box(root_pose @ place, np.maximum(sides, 0.025 * arm_size), _VEHICLE, 0.2)
    corners = transformed(box.pose, props.CUBE)
    picture.solids.append(box)
    picture.lines.append(props.box_edges(corners, _VEHICLE, 1.3))
    if np.linalg.norm(corners - root_pose[:3, 3], axis=1).max() < 2 * arm_size:  # a station would dwarf the arm
        picture.framed.append(corners)
        picture.outline = np.vstack([picture.outline, corners])


def draw_constraint(picture: Picture, constraint: Constraint, point: Array, other: Array, arm_size: float) -> None:
    """``point`` is the origin of the constraint's frame, and ``other`` the pose of its other frame."""
    anchor = (other @ constraint.anchor.matrix())[:3, 3] if constraint.anchor else point
    axis, size = unit(other[:3, :3] @ constraint.axis), 11 * picture.camera.pixel_size
    ink, right, up, toward = picture.palette.constraint, *picture.camera.axes
    if constraint.kind == "surface":
        # It has no edges, so a patch is drawn under the frame, on a grid that stays still.
        pose, cell = other @ props.pose_at((0.0, 0.0, 0.0), constraint.axis), 0.06 * arm_size
        pose[:3, 3] = anchor
        pose[:3, 3] += pose[:3, :2] @ (np.round((point - anchor) @ pose[:3, :2] / cell) * cell)
        picture.solids.append(props.box(pose, (6 * cell, 6 * cell, 1e-4 * cell), _SURFACE, 0.4))
        across = np.array([[(k, end, 0), (end, k, 0)] for end in (-3, 3) for k in range(-3, 4)]).reshape(2, -1, 3)
        starts, ends = transformed(pose, cell * across)
        picture.lines.append(strokes.lines(starts, ends, _SURFACE, 1.0, 0.8))
        return
    if constraint.kind in ("hinge", "ball"):
        marks = [props.ring(point, axis if constraint.kind == "hinge" else toward, size, ink)]
    else:
        corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)]) @ [right, up]
        marks = [props.path(point + 0.75 * size * corners, ink)]
    if constraint.kind in ("hinge", "slide"):
        marks.append(props.path(point + np.outer((-1, 1), axis) * size * (2 if constraint.kind == "hinge" else 5), ink))
    picture.marks.append(strokes.outlined(strokes.joined(marks), picture.palette.background))


def draw_spring(picture: Picture, start: Array, end: Array, arm_size: float) -> None:
    shares = np.linspace(0.0, 1.0, 12 * _COILS + 1)[:, None]
    across, angles = props.pose_at(start, end - start)[:3, :2].T, math.tau * _COILS * shares
    coil = start + (0.12 + 0.76 * shares) * (end - start)
    coil += 0.025 * arm_size * (np.cos(angles) * across[0] + np.sin(angles) * across[1])
    picture.lines.append(props.path(np.vstack([start, coil, end]), picture.palette.constraint, 1.8))


def draw_rail(picture: Picture, rail: Rail) -> None:
    picture.marks.append(props.path(np.array(rail.points), picture.palette.constraint, 2.0, 0.6))


def draw_force(picture: Picture, point: Array, force: Array, words: str) -> None:
    """The arrow grows by the same length for each factor of ten, so one scale serves every arm."""
    pixels = min(34 + 22 * math.log10(1 + float(np.linalg.norm(force))), 170)
    tip, palette = point + unit(force) * pixels * picture.camera.pixel_size, picture.palette
    picture.marks.append(strokes.outlined(props.arrow(point, tip, palette.force, picture.camera), palette.background))
    picture.labels.append(Label(words, tip, palette.force, point))


def draw_gap(picture: Picture, points: Array) -> None:
    """Join the nearest points of two solids."""
    ink = picture.palette.alarm
    marks = props.path(points, ink, 2.5), props.cloud(points, ink, picture.camera, 6.0)
    picture.marks.append(strokes.outlined(strokes.joined(marks), picture.palette.background))


def draw_hit(picture: Picture, point: Array) -> None:
    """Mark a touch that is not intended with a ring and rays."""
    camera, ink, angles = picture.camera, picture.palette.alarm, np.arange(8) * math.tau / 8
    pixel = camera.pixel_size * abs(float((camera.eye - point) @ camera.axes[2])) / camera.distance
    rays = pixel * np.column_stack([np.cos(angles), np.sin(angles)]) @ camera.axes[:2]
    ring = props.ring(point, camera.axes[2], 9 * pixel, ink, 3.0)
    mark = strokes.joined([ring, strokes.lines(point + 13 * rays, point + 24 * rays, ink, 3.0)])
    picture.marks.append(strokes.outlined(mark, picture.palette.background))


def draw_centre_of_mass(picture: Picture, point: Array) -> None:
    camera, ink = picture.camera, picture.palette.marker
    arms = 8 * camera.pixel_size * camera.axes[:2]
    cross = strokes.lines(point - arms, point + arms, ink, 1.5)
    mark = strokes.joined([cross, props.ring(point, camera.axes[2], 8 * camera.pixel_size, ink, 1.8)])
    picture.marks.append(strokes.outlined(mark, picture.palette.background))
    picture.labels.append(Label("centre of mass", point))


_IMMOBILE = 1e-9  # of the largest mobility
_SLIMMEST = 6.0  # the longest radius over the shortest, at most
_RADIUS = 0.13  # the longest, of the arm's size


class ToolMasses:
    """The effective masses at the tool, for rigid links with free joints, no rotors and no constraint."""

    def __init__(self, mechanism: Mechanism, base: Base) -> None:
        self.base, floats = base, base.kind == "floating"
        self._mechanism = Mechanism(with_free_root(replace(mechanism.manipulator, base=base))) if floats else mechanism

    def principal(self, q: Array, held: Iterable[tuple[Payload, Array]] = ()) -> tuple[Array, Array]:
        """Return three masses [kg], the least first, and their directions as columns, in the root link's axes.

        Each held payload comes with its pose in the tool's frame. Where the tool cannot move the mass is infinite.
        """
        q = np.pad(q, (0, self._mechanism.size - len(q)))
        mobility, tool = inverse_inertia(self._mechanism, q), self._mechanism.pose(q)[:3, :3]
        carried = np.zeros((6, 6))
        for payload, pose in held:
            axes = tool @ pose[:3, :3]
            at_centre = np.hstack([np.eye(3), np.cross(tool @ pose[:3, 3] + axes @ payload.com, np.eye(3))])
            carried += payload.mass * at_centre.T @ at_centre
            carried[3:, 3:] += axes @ inertia_tensor(payload.inertia) @ axes.T
        values, directions = np.linalg.eigh(np.linalg.solve(np.eye(6) + mobility @ carried, mobility)[:3, :3])
        mobile = values > max(_IMMOBILE * values.max(), 1e-30)
        return np.divide(1.0, values, out=np.full(3, np.inf), where=mobile)[::-1], directions[:, ::-1]


def draw_ellipsoid(picture: Picture, centre: Array, masses: Array, axes: Array, arm_size: float, words: str) -> None:
    """Its radii go as the square roots of the masses, up to a limit. ``axes`` are their directions in the world."""
    ink, pose = picture.palette.inertia, np.eye(4)
    if np.isfinite(masses[0]):
        radii = np.minimum(np.sqrt(masses / masses[0]), _SLIMMEST)
        radii *= _RADIUS * arm_size / radii[2]
        pose[:3, :3], pose[:3, 3] = axes * (1, 1, np.sign(np.linalg.det(axes))), centre
        picture.solids.append(props.ellipsoid(pose, radii, ink, 0.35))
        rims = props.ellipsoid_rims(pose, radii)
        picture.lines += [props.path(rim, ink, 1.2) for rim in rims]
        picture.framed += rims
    picture.labels.append(Label(words, TOP_LEFT, ink))

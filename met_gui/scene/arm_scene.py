"""The scene graph of one manipulator, skeletons for links that have no shapes, and picking a joint with the pointer."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from met_gui.collision.shapes import convex_shapes, link_shapes
from met_gui.dynamics.assembly import Assembly, segment_name
from met_gui.dynamics.mechanism import Mechanism
from met_gui.files.parameters import checked_vector
from met_gui.model.geometry import (
    IDENTITY,
    Array,
    Box,
    Colour,
    Cylinder,
    MeshFile,
    Placement,
    Shape,
    Sphere,
    Vector,
    Visual,
    rotation_onto,
)
from met_gui.model.manipulator import Frame, Joint, Manipulator
from met_gui.scene.bodies import Bendable, Body, Detail, Group, Parts, Progress, build_bodies, read_mesh_files
from met_gui.scene.camera import Camera
from met_gui.scene.mesh import Mesh, transformed, unit

STAND_IN_COLOUR: Colour = (0.80, 0.62, 0.42, 1.0)
CARGO: Colour = (0.80, 0.68, 0.38, 1.0)
VEHICLE: Colour = (0.55, 0.62, 0.72, 1.0)
OBSTACLE: Colour = (0.72, 0.42, 0.36, 1.0)
GUIDE: Colour = (0.62, 0.68, 0.74, 1.0)
_SOLID_COLOURS: tuple[Colour, ...] = ((0.35, 0.72, 0.60, 1.0), (0.34, 0.60, 0.85, 1.0), (0.62, 0.78, 0.45, 1.0))


def painted(visuals: Sequence[Visual], colour: Colour) -> list[Visual]:
    """Give the colour to those that have none."""
    return [replace(each, colour=each.colour or colour) for each in visuals]


class ArmScene:
    """The constant scene graph of an arm. Building it does all the slow work, on any thread.

    Its poses are those of the assembly's links: the arm's own, then the ground, payloads and segments of beams.
    """

    def __init__(
        self, manipulator: Manipulator, progress: Progress | None = None, earlier: "ArmScene | None" = None
    ) -> None:
        """The bodies of an ``earlier`` scene are used again where a link's shapes are the same."""
        self.manipulator = manipulator
        self.mechanism = Mechanism(manipulator)
        self.assembly = Assembly(manipulator)
        self._whole = Mechanism(whole := self.assembly.model())
        self.link_indices = {link.name: index for index, link in enumerate(whole.links)}
        self._ground: int = self.link_indices[whole.root.name]
        self._frames = {frame.name: frame for frame in whole.frames}
        self._carriers = {joint.child: joint for joint in whole.joints}
        # The nearest joint that moves each link. One with several freedoms goes by its first.
        self.link_joints: list[str | None] = [None] * len(whole.links)
        for joint in manipulator.joints_from_root:
            carrier = self.link_joints[self.link_indices[joint.parent]]
            name = (joint.freedoms or (joint,))[0].name
            self.link_joints[self.link_indices[joint.child]] = carrier if joint.kind == "fixed" else name

        visuals = [visual for link in manipulator.links for visual in link.visuals]
        visuals += [visual for *_, fixed in self._fixed_solids() for visual in fixed]
        visuals += [visual for each in manipulator.payload_geometry for visual in each.drawn]
        known = earlier._files if earlier else {}
        files, notes = read_mesh_files((v for v in (*visuals, *manipulator.scenery) if v.shape not in known), progress)
        self._files: dict[MeshFile, Parts] = (files := known | files)
        self.notes = tuple(notes)

        home = self.link_poses(manipulator.home)
        origins = np.vstack([home[: len(manipulator.links), :3, 3], self.mechanism.pose(manipulator.home)[:3, 3]])
        span = _diagonal(origins) if _diagonal(origins) > 1e-3 else 0.5
        self.stage = _stage(manipulator.up, origins.mean(axis=0) / span)  # columns: forward, left and up
        self._shapes: dict[tuple[int, bool], list[Visual]] = {}  # by link, and whether they are scenery
        for link, scenery, shapes in self._visuals(files, span):
            self._shapes.setdefault((link, scenery), []).extend(shapes)
        earlier = earlier if earlier and 0.5 < span / earlier._span < 2 else None  # or its detail would not suit
        self._span: float = earlier._span if earlier else span
        self.bodies: list[Body] = self._bodies(earlier)
        self.arm_bodies = [body for body in self.bodies if not body.scenery]
        same = earlier.manipulator.payload_geometry if earlier and earlier._ground == self._ground else ()
        self.payload_bodies: dict[str, list[Body]] = {  # of those that have shapes of their own, by name
            each.payload: earlier.payload_bodies[each.payload]
            if earlier and each in same
            else build_bodies([(self._ground, False, painted(each.drawn, CARGO))], files, span)
            for each in manipulator.payload_geometry
            if each.drawn
        }

        self._outline = np.vstack([np.zeros((0, 3)), *(body.outline for body in self.bodies)])
        counts = [len(body.outline) for body in self.bodies]
        self._shape_links = np.repeat(np.array([body.link for body in self.bodies], int), counts)
        self._outline_links = self._shape_links.copy()  # but a flexible link's points ride on its segments
        self._bendable = self._bendable_among(self.bodies)
        for name, axis in self.assembly.beams.items():
            segments = self._segments(name)
            for point in np.flatnonzero(self._outline_links == segments[0]):
                self._outline_links[point] = segments[axis.segment_at(self._outline[point])]
        self._on_arm = np.repeat(np.array([not body.scenery for body in self.bodies], bool), counts)
        at_home = np.vstack([self._placed_outline(home)[self._on_arm], origins])
        self.size = max(_diagonal(at_home), 1e-3)  # across the arm at home [m]
        lowest, floor = float((self.outline(home) @ self.stage[:, 2]).min()), manipulator.contact.floor
        self.floor_height = lowest if floor is None else floor  # along up [m]
        self.floor_is_solid = floor is not None and manipulator.contact.solid

    @property
    def has_floor(self) -> bool:
        return self.manipulator.setting == "floor" or self.floor_is_solid

    def link_poses(self, q: ArrayLike, others: ArrayLike = ()) -> Array:
        """``others`` are the assembly's coordinates after the joints'. Those left out are zero."""
        given = np.append(checked_vector("q", q, self.mechanism.size), others)
        return self._whole.link_poses(np.pad(given, (0, self._whole.size - len(given))))

    def frame_pose(self, frame: str | None, link_poses: Array) -> Array:
        """Return the world pose of a link, a named frame, a payload or the world; ``None`` is the tool."""
        name = self.assembly.assembled_name(frame)
        named = self._frames.get(name)
        pose: Array = link_poses[self.link_indices[named.link if named else name]]
        return pose @ named.origin.matrix() if named else pose

    def mounts(self, frames: Sequence[int]) -> tuple[list[int], Array]:
        """Return the link that carries each of the assembly's frames, and the frame's pose on it."""
        assembly = self.assembly
        names = [assembly.assembled_name(name) for name in assembly.frame_names]
        names += [segment_name(link, k) for link, own in assembly.segment_frames.items() for k in range(len(own))]
        found = [self._frames.get(names[frame]) or Frame("", names[frame], IDENTITY) for frame in frames]
        return [self.link_indices[each.link] for each in found], np.array([each.origin.matrix() for each in found])

    def bent_bodies(self, link_poses: Array, *, as_solid: bool = False) -> list[Body]:
        """Return the bodies, or else those of the collision shapes, with flexible links bent through their segments."""
        bodies, bendable = self._collision_bodies if as_solid else (self.bodies, self._bendable)
        return [bendable[body].bent(link_poses) if body in bendable else body for body in bodies]

    @cached_property
    def payload_collision_bodies(self) -> dict[str, list[Body]]:
        geometries = [each for each in self.manipulator.payload_geometry if each.solid]
        return {each.payload: self._convex_bodies([(self._ground, False, each.solid)]) for each in geometries}

    @cached_property
    def _collision_bodies(self) -> tuple[list[Body], dict[Body, Bendable]]:
        """Made when they are first shown. The run has found the hulls by then."""
        model = self.manipulator
        links = [(index, False, link_shapes(link)) for index, link in enumerate(model.links) if model.contact.solid]
        bodies = self._convex_bodies([*self._fixed_solids(), *links] if model.contact.solid else [])
        return bodies, self._bendable_among(bodies)

    def _convex_bodies(self, groups: Sequence[Group]) -> list[Body]:
        """Neighbouring pieces differ in colour, so that each can be seen."""
        colours = itertools.cycle(_SOLID_COLOURS)
        convex = [
            (link, scenery, [replace(piece, colour=next(colours)) for each in visuals for piece in convex_shapes(each)])
            for link, scenery, visuals in groups
        ]
        return build_bodies(convex, {}, self._span)

    def _bodies(self, earlier: "ArmScene | None") -> list[Body]:
        kept: list[Body] = []
        for body in earlier.bodies if earlier else ():
            assert earlier
            old, new = earlier._shapes[body.link, body.scenery], self._shapes.get((body.link, body.scenery), [])
            if old == new:
                kept.append(body)
            elif len(old) == len(new) == 1 and replace(old[0], origin=new[0].origin) == new[0]:
                move = new[0].origin.matrix() @ np.linalg.inv(old[0].origin.matrix())
                meshes = {detail: mesh.placed(move) for detail, mesh in body.meshes.items()}
                kept.append(replace(body, meshes=meshes, outline=transformed(move, body.outline)))
        done = {(body.link, body.scenery) for body in kept}
        groups = [(*key, shapes) for key, shapes in self._shapes.items() if key not in done]
        return kept + build_bodies(groups, self._files, self._span)

    def _segments(self, link: str) -> list[int]:
        return [self.link_indices[segment_name(link, k)] for k in range(len(self.assembly.segment_frames[link]))]

    def _bendable_among(self, bodies: Sequence[Body]) -> dict[Body, Bendable]:
        return {
            body: Bendable(body, axis, self._segments(name))
            for name, axis in self.assembly.beams.items()
            for body in bodies
            if body.link == self.link_indices[name]
        }

    def _fixed_solids(self) -> Iterator[Group]:
        """Yield the shapes of the obstacles, the vehicle and the ports' guides."""
        model = self.manipulator
        yield self._ground, True, painted([each.visual for each in model.obstacles], OBSTACLE)
        yield self.link_indices[model.root.name], True, painted(model.base.collisions, VEHICLE)
        for port in model.ports:
            (link,), (X_LF,) = self.mounts([self.assembly.frame_index(port.frame)])
            X_LP = X_LF @ port.origin.matrix()
            guides = [replace(each, origin=Placement.from_matrix(X_LP @ each.origin.matrix())) for each in port.guides]
            yield link, link in (self._ground, self.link_indices[model.root.name]), painted(guides, GUIDE)

    def moved_by(self, joint: str | None) -> list[bool]:
        """Return whether each link is one that a joint moves directly."""
        first = joint and self.link_joints[self.link_indices[self.manipulator.joint(joint).child]]
        return [first is not None and name == first for name in self.link_joints]

    def outline(self, link_poses: Array) -> Array:
        """Return world points that bound all that is drawn."""
        points = self._placed_outline(link_poses)
        return points if len(points) else np.zeros((1, 3))

    def subject(self, link_poses: Array) -> Array:
        """Return the points that a camera should frame: a pedestal belongs in the picture, a space station does not."""
        points = self.outline(link_poses)
        scenery, base = np.flatnonzero(~self._on_arm), self.frame_pose(self.manipulator.root.name, link_poses)[:3, 3]
        if np.linalg.norm(base) > self.size and self._on_arm.any():  # the arm has left its scenery behind
            return np.asarray(points[self._on_arm])
        reach = (0.8 if self.has_floor else 0.2) * self.size
        points[scenery] *= reach / np.maximum(np.linalg.norm(points[scenery], axis=1, keepdims=True), reach)
        return points

    def link_shifts(self, link_poses: Array, other_poses: Array) -> Array:
        """Return how far [m] the shapes of each link move between two sets of poses."""
        shifts = np.zeros(len(link_poses))
        moves = self._placed_outline(link_poses - other_poses)
        np.maximum.at(shifts, self._shape_links, np.sqrt(np.einsum("ij,ij->i", moves, moves)))
        return shifts

    def joint_axis(self, name: str, link_poses: Array) -> tuple[Array, Array]:
        """Return a joint's axis in the world: its point nearest to the link that it moves, and its direction."""
        joint = self.manipulator.joint(name)
        whole, child = self._carriers[joint.child], self.link_indices[joint.child]
        before = link_poses[self.link_indices[whole.parent]] @ joint.origin.matrix()
        after = link_poses[child] @ np.linalg.inv(joint.child_origin.matrix())
        leads = joint.kind == "prismatic" or (whole.kind == "universal" and name == whole.freedoms[0].name)
        origin = (after if whole.freedoms else before)[:3, 3]
        direction = unit((before if leads else after)[:3, :3] @ np.array(joint.axis))
        # A DH frame may lie anywhere along the axis, far from the bearing.
        along = (transformed(link_poses[child], self._outline[self._shape_links == child]) - origin) @ direction
        return origin + direction * (np.clip(0.0, along.min(), along.max()) if len(along) else 0.0), direction

    def _placed_outline(self, link_poses: Array) -> Array:
        poses = link_poses[self._outline_links]
        points: Array = np.einsum("nij,nj->ni", poses[:, :3, :3], self._outline) + poses[:, :3, 3]
        return points

    def _visuals(self, files: Mapping[MeshFile, Parts], span: float) -> list[Group]:
        """Return each link's shapes, with a skeleton where it has none or a mesh is unusable, and the scenery."""
        model = self.manipulator
        bare = bare_links(model)
        groups: list[Group] = [(self._ground, True, model.scenery), *self._fixed_solids()]
        for index, link in enumerate(model.links):
            visuals = list(link.visuals)
            radius = span * (0.028 - 0.012 * index / len(model.links))  # slimmer toward the tool
            if link.name in bare:
                visuals += skeleton(model, link.name, radius)
            elif any(isinstance(visual.shape, MeshFile) and visual.shape not in files for visual in visuals):
                visuals += [replace(bone, colour=STAND_IN_COLOUR) for bone in skeleton(model, link.name, 0.7 * radius)]
            groups.append((index, False, visuals))
        return groups


def _stage(up: Vector, lean: Array) -> Array:
    """Return level axes, turned by quarters so that an arm that clearly leans one way faces along the first."""
    x, y, z = rotation_onto(up)[:3, :3].T
    forward = max((x, y, -x, -y), key=lambda direction: float(direction @ lean))
    forward = forward if forward @ lean > max(0.1, 2 * (x @ lean)) else x
    return np.column_stack([forward, np.cross(z, forward), z])


def _diagonal(points: Array) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))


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


# A boom may be a few pixels wide, so a click that misses tries round about [pixels].
_NEAR_MISSES = ((0, 0), (4, 0), (-4, 0), (0, 4), (0, -4))


def pick_joint(scene: ArmScene, link_poses: Array, camera: Camera, x: float, y: float) -> str | None:
    """Return the joint that moves the link seen at a screen position; ``None`` for the base or the background."""
    link = pick_link(scene, link_poses, camera, x, y)
    return None if link is None else scene.link_joints[link]


def pick_link(scene: ArmScene, link_poses: Array, camera: Camera, x: float, y: float) -> int | None:
    """Return the place, among the scene's links, of the one seen at a screen position."""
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
            return link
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

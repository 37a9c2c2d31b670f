"""A manipulator as a constant value: a tree of links and joints, in SI units and radians."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from met_gui.errors import MetError, unknown_name
from met_gui.model.contact import Contact, PayloadGeometry, Port
from met_gui.model.drive import Drive
from met_gui.model.geometry import (
    IDENTITY,
    NO_INERTIA,
    Z_AXIS,
    ZERO,
    Inertia,
    Obstacle,
    Placement,
    Vector,
    Visual,
    inertia_entries,
    inertia_tensor,
    point_inertia,
    rotation_onto,
)
from met_gui.model.notes import merged_notes
from met_gui.model.structure import Base, Beam, Constraint, Payload, Spring, Torque

EARTH_GRAVITY: Vector = (0.0, 0.0, -9.81)
UNLIMITED = (-math.inf, math.inf)


@dataclass(frozen=True, slots=True)
class Link:
    """A body of the tree, rigid unless it has a beam."""

    name: str
    mass: float = 0.0
    com: Vector = ZERO  # centre of mass, in the link's frame
    inertia: Inertia = NO_INERTIA  # about the centre of mass, in the link's axes
    visuals: tuple[Visual, ...] = ()
    beam: Beam | None = None
    collisions: tuple[Visual, ...] | None = None  # its solid shapes; with None, its visuals are


@dataclass(frozen=True, slots=True)
class Mimic:
    """A linkage: the joint has no motor, and its position is ``multiplier`` × the leader's + ``offset``."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, slots=True)
class Joint:
    """A joint between two links.

    The child's frame in the parent's is ``origin`` · motion about or along ``axis`` · ``child_origin``.

    A joint with several freedoms moves about or along each of ``freedoms`` in turn. The three turns of a spherical or
    free joint are one rotation vector, and their rates are the angular velocity in the child's axes.
    """

    name: str
    kind: Literal["revolute", "prismatic", "fixed", "universal", "spherical", "planar", "free"]
    parent: str
    child: str
    origin: Placement = IDENTITY
    axis: Vector = Z_AXIS  # any length but zero
    child_origin: Placement = IDENTITY  # standard DH puts a link's frame at its far end
    limits: tuple[float, float] = UNLIMITED  # commands stay within these
    stops: tuple[float, float] | None = None  # hard stops, where they lie beyond the limits
    drive: Drive = field(default_factory=Drive)
    mimic: Mimic | None = None
    passive: bool = False  # it has no motor, servo or brake
    load_limits: tuple[float, float] = (math.inf, math.inf)  # the force [N] and bending moment [N·m] that it may bear
    freedoms: tuple["Joint", ...] = ()  # one-axis joints such as "wrist.x", with this one's links and placements

    @property
    def unit(self) -> str:
        return "m" if self.kind == "prismatic" else "rad"

    @property
    def effort_unit(self) -> str:
        return "N" if self.kind == "prismatic" else "N·m"

    @property
    def has_motor(self) -> bool:
        return not (self.passive or self.mimic)

    def clamp(self, position: float) -> float:
        return min(max(position, self.limits[0]), self.limits[1])


@dataclass(frozen=True, slots=True)
class Frame:
    """A named frame that is fixed to a link."""

    name: str
    link: str
    origin: Placement = IDENTITY


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where a group of the model's values comes from."""

    values: str  # "Link masses and inertias"
    status: Literal["published", "computed", "identified", "estimate", "unverified"]
    source: str  # the reference, or how the estimate was made


@dataclass(frozen=True)
class Manipulator:
    """A whole model: the tree, its drives, and what surrounds it."""

    name: str
    links: tuple[Link, ...]
    joints: tuple[Joint, ...]  # in the file's order, fixed ones too
    tool: str  # a link or a frame
    frames: tuple[Frame, ...] = ()
    gravity: Vector = EARTH_GRAVITY  # in the world frame, which is the root link's
    poses: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # name → joint → position
    description: str = ""
    setting: Literal["floor", "space"] = "floor"  # what the view draws round the arm
    up: Vector = Z_AXIS  # the world direction that the view shows as up
    scenery: tuple[Visual, ...] = ()  # fixed in the world, and only drawn
    provenance: tuple[Provenance, ...] = ()
    notes: tuple[str, ...] = ()  # each assumption or doubt, as a sentence
    base: Base = field(default_factory=Base)
    flexible: bool = False  # whether the links that have a beam bend, at the start
    constraints: tuple[Constraint, ...] = ()
    springs: tuple[Spring, ...] = ()
    torques: tuple[Torque, ...] = ()
    payloads: tuple[Payload, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    contact: Contact = field(default_factory=Contact)
    payload_geometry: tuple[PayloadGeometry, ...] = ()  # of those payloads that have any
    ports: tuple[Port, ...] = ()
    scene_things: tuple[str, ...] = ()  # the obstacles, payloads and ports that a scene added, and the arm's file lacks
    believed: "Manipulator | None" = None  # what the controller takes the arm to be, if a study has changed the arm

    @property
    def nominal(self) -> "Manipulator":
        """The controller's model. It has the same tree, and may have other masses, friction and gears."""
        return self.believed or self

    @cached_property
    def moving_joints(self) -> tuple[Joint, ...]:
        """The one-axis joints that vectors such as q follow."""
        return tuple(each for joint in self.joints if joint.kind != "fixed" for each in joint.freedoms or (joint,))

    @cached_property
    def root(self) -> Link:
        children = {joint.child for joint in self.joints}
        return next(link for link in self.links if link.name not in children)

    @cached_property
    def joints_from_root(self) -> tuple[Joint, ...]:
        """Every joint, depth first, so each comes after the one that carries it."""
        below = defaultdict(list)
        for joint in reversed(self.joints):
            below[joint.parent].append(joint)
        ordered, waiting = [], list(below[self.root.name])
        while waiting:
            ordered.append(waiting.pop())
            waiting += below[ordered[-1].child]
        return tuple(ordered)

    @cached_property
    def _joint_indices(self) -> dict[str, int]:
        return {joint.name: index for index, joint in enumerate(self.moving_joints)}

    @property
    def mass(self) -> float:
        return math.fsum(link.mass for link in self.links)

    @property
    def home(self) -> tuple[float, ...]:
        """The pose named "home". Without one, each joint is at zero, or mid-range if zero is out of range."""
        return self.positions(self.poses.get("home", {}))

    def joint_index(self, name: str) -> int:
        """Return the place of a moving joint in q."""
        if not isinstance(name, str) or name not in self._joint_indices:
            raise unknown_name("joint", name, self._joint_indices)
        return self._joint_indices[name]

    def joint(self, name: str) -> Joint:
        return self.moving_joints[self.joint_index(name)]

    def frame(self, name: str) -> Frame:
        """Return a named frame, or a link's own."""
        return next((frame for frame in self.frames if frame.name == name), Frame(name, name))

    def positions(self, pose: Mapping[str, float]) -> tuple[float, ...]:
        """Return q for a named pose. Joints that it leaves out rest, and mimic joints follow their leaders."""

        def position(joint: Joint) -> float:
            if joint.mimic:
                leader = self.joint(joint.mimic.leader)
                return joint.mimic.multiplier * position(leader) + joint.mimic.offset
            lower, upper = joint.limits
            rest = 0.0 if lower <= 0.0 <= upper or math.isinf(upper - lower) else (lower + upper) / 2
            return pose.get(joint.name, joint.clamp(rest))

        return tuple(position(joint) for joint in self.moving_joints)

    def with_drives(self, drives: Mapping[str, Drive]) -> "Manipulator":
        """Return a copy in which the named joints have these drives."""

        def driven(joint: Joint) -> Joint:
            return replace(
                joint, drive=drives.get(joint.name, joint.drive), freedoms=tuple(map(driven, joint.freedoms))
            )

        return replace(self, joints=tuple(map(driven, self.joints)))

    def with_notes(self, notes: Iterable[str]) -> "Manipulator":
        """Return a copy that has these notes too, each once."""
        return replace(self, notes=merged_notes(self.notes, notes))


def with_shapes(model: Manipulator, change: Callable[[Visual], Visual | None]) -> Manipulator:
    """Return the model with each of its shapes changed, or left out where ``change`` gives None."""

    def each(visuals: tuple[Visual, ...]) -> tuple[Visual, ...]:
        return tuple(filter(None, map(change, visuals)))

    links = (
        replace(link, visuals=each(link.visuals), collisions=link.collisions and each(link.collisions))
        for link in model.links
    )
    payloads = (replace(g, visuals=each(g.visuals), collisions=each(g.collisions)) for g in model.payload_geometry)
    return replace(
        model,
        links=tuple(links),
        scenery=each(model.scenery),
        base=replace(model.base, collisions=each(model.base.collisions)),
        obstacles=tuple(Obstacle(old.name, new) for old in model.obstacles if (new := change(old.visual))),
        payload_geometry=tuple(payloads),
        ports=tuple(replace(port, guides=each(port.guides)) for port in model.ports),
    )


def all_shapes(model: Manipulator) -> list[Visual]:
    """Return every shape of a model, drawn or solid."""
    groups = [group for link in model.links for group in (link.visuals, link.collisions or ())]
    groups += [model.scenery, model.base.collisions, tuple(each.visual for each in model.obstacles)]
    groups += [each.visuals + each.collisions for each in model.payload_geometry]
    return [visual for group in [*groups, *(port.guides for port in model.ports)] for visual in group]


def without_contact(model: Manipulator) -> Manipulator:
    """Return the model with nothing solid, for a trial that is about its servos alone."""
    return replace(model, contact=replace(model.contact, solid=False))


def geometry_of(model: Manipulator, payload: str) -> PayloadGeometry | None:
    return next((each for each in model.payload_geometry if each.payload == payload), None)


def starting_payloads(model: Manipulator) -> list[tuple[Payload, PayloadGeometry]]:
    """Return the payloads that a run starts with, in the order of their frames: the held one, then those placed."""
    offers = [(each, geometry_of(model, each.name) or PayloadGeometry(each.name)) for each in model.payloads]
    return [each for each in offers if each[0].held] + [each for each in offers if each[1].start and not each[0].held]


def with_held_payload(model: Manipulator) -> Manipulator:
    """Return the model with the payload that it starts holding made part of the tool's link."""
    payload = next((payload for payload in model.payloads if payload.held), None)
    if payload is None:
        return model
    holder, X_LP = model.frame(model.tool).link, model.frame(model.tool).origin.matrix()
    R, centre = X_LP[:3, :3], X_LP[:3, :3] @ payload.com + X_LP[:3, 3]

    def loaded(link: Link) -> Link:
        mass = link.mass + payload.mass
        com = (link.mass * np.array(link.com) + payload.mass * centre) / mass
        own = inertia_tensor(link.inertia) + point_inertia(link.mass, link.com - com)
        added = R @ inertia_tensor(payload.inertia) @ R.T + point_inertia(payload.mass, centre - com)
        return replace(link, mass=mass, com=tuple(com.tolist()), inertia=inertia_entries(own + added))

    links = tuple(loaded(link) if link.name == holder else link for link in model.links)
    return replace(model, links=links, payloads=tuple(each for each in model.payloads if not each.held))


def with_belief(plant: Manipulator, nominal: Manipulator) -> Manipulator:
    """Return the plant with a controller that takes it for the nominal model."""

    def tree(model: Manipulator) -> object:
        joints = [(joint.name, joint.kind, joint.parent, joint.child) for joint in model.joints]
        return joints, [(link.name, link.beam and link.beam.elements) for link in model.links]

    if tree(plant) != tree(nominal):
        raise MetError("the controller's model has other joints or links than the arm")
    return replace(plant, believed=replace(nominal, believed=None))


def offered_payload(model: Manipulator, name: str) -> Payload:
    for payload in model.payloads:
        if payload.name.casefold() == name.casefold():
            return payload
    raise unknown_name("payload", name, [payload.name for payload in model.payloads])


SEVERAL_FREEDOMS = ("universal", "spherical", "planar", "free")
TURNS_FREELY = ("spherical", "free")  # their last three freedoms are a rotation vector
_X, _Y, _Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), Z_AXIS


def with_freedoms(joint: Joint, axes: tuple[Vector, Vector] = (_X, _Y)) -> Joint:
    """Return the joint with its one-axis freedoms, each with its drive and limits. ``axes`` are a universal joint's."""
    slides: dict[str, Vector] = {}
    turns: dict[str, Vector] = {}
    if joint.kind == "universal":
        turns = {"x": axes[0], "y": axes[1]}
    elif joint.kind == "spherical":
        turns = {"x": _X, "y": _Y, "z": _Z}
    elif joint.kind == "planar":
        x, y, z = map(tuple, rotation_onto(joint.axis)[:3, :3].T.tolist())
        slides, turns = {"x": x, "y": y}, {"rz": z}
    elif joint.kind == "free":
        slides, turns = {"x": _X, "y": _Y, "z": _Z}, {"rx": _X, "ry": _Y, "rz": _Z}
    freedoms = (
        replace(joint, name=f"{joint.name}.{name}", kind="prismatic" if name in slides else "revolute", axis=axis)
        for name, axis in (slides | turns).items()
    )
    return replace(joint, freedoms=tuple(freedoms))

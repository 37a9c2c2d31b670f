"""A scene: obstacles, payloads and ports that can be put round any arm, and taken away again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from met_gui.errors import MetError
from met_gui.model.checks.solids import check_solids
from met_gui.model.checks.structure import check_structure
from met_gui.model.contact import ANYTHING, FLOOR, VEHICLE, PayloadGeometry, Port
from met_gui.model.geometry import Array, Obstacle, Placement
from met_gui.model.manipulator import Frame, Joint, Link, Manipulator
from met_gui.model.structure import PAYLOAD_FRAMES, WORLD, Constraint, Payload

_ByKind = dict[str, Sequence[Link | Frame | Joint | Constraint | Obstacle | Payload | Port]]
_RESERVED = (ANYTHING, FLOOR, VEHICLE, WORLD, "fixture", *PAYLOAD_FRAMES)


@dataclass(frozen=True)
class Scene:
    name: str
    description: str = ""
    obstacles: tuple[Obstacle, ...] = ()
    payloads: tuple[Payload, ...] = ()
    payload_geometry: tuple[PayloadGeometry, ...] = ()
    ports: tuple[Port, ...] = ()
    intended: tuple[tuple[str, str], ...] = ()
    floor: float | None = None  # [m] the height of the one that it was laid out on

    def offset(self, arm: Manipulator) -> Array:
        """Return how far it is moved in the world, so as to stand on an arm's floor."""
        rise = 0.0 if self.floor is None or arm.contact.floor is None else arm.contact.floor - self.floor
        return np.multiply(arm.up, rise / math.hypot(*arm.up))

    @property
    def things(self) -> list[tuple[str, str]]:
        """The kind and the name of each thing. Obstacles that share a name are one."""
        kinds: _ByKind = {"obstacle": self.obstacles, "payload": self.payloads, "port": self.ports}
        return list(dict.fromkeys((kind, each.name) for kind, parts in kinds.items() for each in parts))


def with_scene(arm: Manipulator, scene: Scene) -> Manipulator:
    """Return the arm with the scene's things after its own, or refuse a scene that does not fit it."""
    _check_names(arm, scene)
    if (offset := scene.offset(arm)).any():
        scene = _shifted(scene, offset)
    model = replace(
        arm,
        obstacles=arm.obstacles + scene.obstacles,
        payloads=arm.payloads + scene.payloads,
        payload_geometry=arm.payload_geometry + scene.payload_geometry,
        ports=arm.ports + scene.ports,
        contact=replace(arm.contact, intended=arm.contact.intended + scene.intended),
        scene_things=tuple(name for _, name in scene.things),
    )
    check_structure(model)
    check_solids(model)
    return model


def _shifted(scene: Scene, offset: Array) -> Scene:
    def moved(placement: Placement) -> Placement:
        return replace(placement, xyz=tuple((placement.xyz + offset).tolist()))

    return replace(
        scene,
        obstacles=tuple(replace(o, visual=replace(o.visual, origin=moved(o.visual.origin))) for o in scene.obstacles),
        payload_geometry=tuple(replace(g, start=g.start and moved(g.start)) for g in scene.payload_geometry),
        ports=tuple(replace(p, origin=moved(p.origin)) if p.frame == WORLD else p for p in scene.ports),
    )


def without_scene(model: Manipulator) -> Manipulator:
    """Return the arm alone."""
    if not (added := set(model.scene_things)):
        return model
    intended = tuple(pair for pair in model.contact.intended if added.isdisjoint(pair))
    return replace(
        model,
        obstacles=tuple(each for each in model.obstacles if each.name not in added),
        payloads=tuple(each for each in model.payloads if each.name not in added),
        payload_geometry=tuple(each for each in model.payload_geometry if each.payload not in added),
        ports=tuple(each for each in model.ports if each.name not in added),
        contact=replace(model.contact, intended=intended),
        scene_things=(),
    )


def names_taken(arm: Manipulator) -> dict[str, str]:
    """Return the names that a scene may not use with an arm, in lower case, each with what has it."""
    kinds: _ByKind = {
        "a link": arm.links,
        "a frame": arm.frames,
        "a joint": arm.joints + arm.moving_joints,
        "a constraint": arm.constraints,
        "an obstacle": arm.obstacles,
        "a payload": arm.payloads,
        "a port": arm.ports,
    }
    taken = {
        each.name.casefold(): f"the arm has {kind} of that name" for kind, parts in kinds.items() for each in parts
    }
    return taken | dict.fromkeys(_RESERVED, "MET keeps that name for itself")


def _check_names(arm: Manipulator, scene: Scene) -> None:
    taken = names_taken(arm)
    for kind, name in scene.things:
        if reason := taken.get(name.casefold()):
            raise MetError(f"{kind} {name!r}: {reason}; rename the scene's {kind}")
        taken[name.casefold()] = f"the scene has the {kind} {name!r} too"

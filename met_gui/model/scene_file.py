"""A scene: obstacles, payloads and ports in a file of their own, which can be put round any arm.

Its tables are those of a model file. Files of format 1 must load for ever.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field

from met_gui.errors import MetError, within
from met_gui.files.places import is_file
from met_gui.files.toml_file import Number, Table, parse_toml, read_toml_text, toml_kind
from met_gui.model.checks.solids import check_solids
from met_gui.model.checks.structure import check_structure
from met_gui.model.contact import ANYTHING, FLOOR, VEHICLE, PayloadGeometry, Port
from met_gui.model.geometry import Array, Obstacle, Placement
from met_gui.model.manipulator import Frame, Joint, Link, Manipulator
from met_gui.model.meshes import mesh_paths, require_within_limits
from met_gui.model.structure import PAYLOAD_FRAMES, WORLD, Constraint, Payload
from met_gui.model.toml.parts import GivenColour
from met_gui.model.toml.reader import read_each, read_payload_geometry, read_port
from met_gui.model.toml.schema import ObstacleTable, OfferedPayloadTable, PortTable, TwoNames
from met_gui.model.toml.shapes import read_visual
from met_gui.model.toml.structure import read_payload

_ByKind = dict[str, Sequence[Link | Frame | Joint | Constraint | Obstacle | Payload | Port]]
_RESERVED = (ANYTHING, FLOOR, VEHICLE, WORLD, "fixture", *PAYLOAD_FRAMES)
_NO_ARM = Manipulator("no arm", (Link(WORLD),), (), WORLD)


class SceneContactTable(Table):
    intended: list[TwoNames] = Field(default_factory=list)


class SceneFile(Table):
    name: str | None = None
    description: str = ""
    floor: Number | None = None
    colours: dict[str, GivenColour] = Field(default_factory=dict)
    contact: SceneContactTable = Field(default_factory=SceneContactTable)
    obstacle: list[ObstacleTable] = Field(default_factory=list)
    payload: list[OfferedPayloadTable] = Field(default_factory=list)
    port: list[PortTable] = Field(default_factory=list)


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
        return rise * np.array(arm.up) / math.hypot(*arm.up)

    @property
    def things(self) -> list[tuple[str, str]]:
        """The kind and the name of each thing. Obstacles that share a name are one."""
        kinds: _ByKind = {"obstacle": self.obstacles, "payload": self.payloads, "port": self.ports}
        return list(dict.fromkeys((kind, each.name) for kind, parts in kinds.items() for each in parts))


def read_scene(path: Path) -> Scene:
    text = read_toml_text(path, kind="scene")
    if (kind := toml_kind(path)) not in ("scene", None) and (kind != "model" or "link" in text):
        raise MetError(f"{path} is a {kind} file, not a scene; choose one with only obstacles, payloads and ports")
    return parse_scene(text, path.absolute().parent, str(path))


def parse_scene(text: str, folder: Path, source_name: str) -> Scene:
    """Return a scene, checked as far as it can be with no arm. Mesh paths start from ``folder``."""
    file = parse_toml(text, SceneFile, kind="scene", source_name=source_name)
    visual = partial(read_visual, colours=file.colours, folder=Path(os.path.realpath(folder)))
    with within(source_name):
        scene = Scene(
            name=Path(source_name).stem if file.name is None else file.name,
            description=file.description,
            obstacles=read_each("obstacle", file.obstacle, lambda table: Obstacle(table.name, visual(table))),
            payloads=read_each("payload", file.payload, read_payload),
            payload_geometry=tuple(
                filter(None, read_each("payload", file.payload, partial(read_payload_geometry, visual)))
            ),
            ports=read_each("port", file.port, partial(read_port, visual)),
            intended=tuple((first, second) for first, second in file.contact.intended),
            floor=file.floor,
        )
        names = {name for _, name in scene.things}
        for first, second in scene.intended:
            if not {first, second} & names:
                raise MetError(
                    f"contact: intended: neither {first!r} nor {second!r} is in the scene; "
                    "check the names, or declare that touch in the model or the scenario"
                )
        for mesh in mesh_paths(scene_alone(scene)):
            if not is_file(mesh):
                raise MetError(
                    f"the mesh {mesh} does not exist; correct its path, which starts from the scene's folder"
                )
            require_within_limits(mesh)
    return scene


def scene_alone(scene: Scene) -> Manipulator:
    """Return the scene as a model with no arm, and without what refers to one."""
    ports = tuple(replace(port, frame=WORLD) for port in scene.ports)
    return with_scene(_NO_ARM, replace(scene, ports=ports, intended=()))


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


def holds_scene_of(path: Path | None, model: Manipulator) -> bool:
    """Return whether the file, as it is now, gives the model just the scene that it has."""
    if path is None:
        return not model.scene_things
    try:
        return with_scene_file(without_scene(model), path) == model
    except MetError:
        return False


def with_scene_file(arm: Manipulator, path: Path) -> Manipulator:
    scene = read_scene(path)
    with within(f"{path} does not fit {arm.name}"):
        return with_scene(arm, scene)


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

"""Reading a scene from its file.

Its tables are those of a model file. Files of format 1 must load for ever.
"""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import Field

from met_gui.errors import MetError, within
from met_gui.files.places import is_file
from met_gui.files.toml_file import Number, Table, parse_toml, read_toml_text, toml_kind
from met_gui.model.geometry import Obstacle
from met_gui.model.manipulator import Link, Manipulator
from met_gui.model.meshes import mesh_paths, require_within_limits
from met_gui.model.scene import Scene, with_scene, without_scene
from met_gui.model.structure import WORLD
from met_gui.model.toml.parts import GivenColour
from met_gui.model.toml.reader import read_each, read_payload_geometry, read_port
from met_gui.model.toml.schema import ObstacleTable, OfferedPayloadTable, PortTable, TwoNames
from met_gui.model.toml.shapes import read_visual
from met_gui.model.toml.structure import read_payload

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

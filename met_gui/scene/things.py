"""Drawing and picking a scene's things one shape at a time, so that moving one rebuilds nothing."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from met_gui.collision.shapes import payload_box
from met_gui.model.contact import PayloadGeometry
from met_gui.model.geometry import IDENTITY, Array, Colour, MeshFile, Shape, Visual
from met_gui.model.manipulator import Manipulator, geometry_of
from met_gui.model.structure import WORLD
from met_gui.scene.arm_scene import CARGO, GUIDE, OBSTACLE, painted, ray_distance
from met_gui.scene.bodies import Body, Detail, build_bodies, read_mesh_files
from met_gui.scene.mesh import Mesh, transformed, unit
from met_gui.scene.picture import PosedArm

Solid = tuple[Body, Array]  # with its pose in the world
MadeBodies = dict[object, list[Body]]  # by all that a shape's look depends on

_BLANK = (0.001, 0.998, 0.003)  # marks the vertices to which a mesh's file gives no colour


def _bodies(shape: Shape, colour: Colour | None, arm_size: float) -> list[Body]:
    visuals = [Visual(shape, IDENTITY, colour)]
    return build_bodies([(-1, True, visuals)], read_mesh_files(visuals, None)[0], arm_size)


def _stamp(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        return (status := path.stat()).st_size, status.st_mtime_ns
    return None


@lru_cache(maxsize=32)
def _file_bodies(path: Path, stamp: object, opacity: float) -> list[Body]:
    return _bodies(MeshFile(path), (*_BLANK, opacity), 1.0)


def mesh_bodies(shape: MeshFile, colour: Colour = OBSTACLE) -> list[Body]:
    """Return a mesh's bodies. Shading and simplifying a file is slow, so that is done once for any scale and colour."""
    scale = np.array(shape.scale)

    def fitted(mesh: Mesh) -> Mesh:
        colours = mesh.colours.copy()
        colours[(colours[:, :3] == _BLANK).all(axis=1), :3] = colour[:3]
        faces = mesh.faces[:, ::-1] if scale.prod() < 0 else mesh.faces  # a mirror turns them inside out
        return Mesh(mesh.vertices * scale, unit(mesh.normals / scale), colours, faces, mesh.closed)

    return [
        replace(body, meshes={key: fitted(mesh) for key, mesh in body.meshes.items()}, outline=body.outline * scale)
        for body in (_file_bodies(shape.path, _stamp(shape.path), colour[3]) if scale.all() else ())
    ]


@dataclass(frozen=True, eq=False)
class PlacedThing:
    """An obstacle, a payload or a port where it is drawn."""

    kind: str
    name: str
    pose: Array  # of its own frame, which for an obstacle is its first shape's
    parent: Array  # the pose of the frame in which its file places it
    shapes: list[tuple[Array, list[Body]]]  # each with its pose

    @property
    def solids(self) -> list[Solid]:
        return [(body, pose) for pose, bodies in self.shapes for body in bodies]

    @property
    def points(self) -> Array:
        """The vertices of its shapes in the world, or its origin if it has none."""
        found = [transformed(pose, body.meshes[Detail.FINE].vertices) for body, pose in self.solids]
        return np.vstack(found) if found else self.pose[None, :3, 3]


def placed_things(model: Manipulator, arm: PosedArm, origin: Array, made: MadeBodies) -> list[PlacedThing]:
    """Return what a scene whose frame is at ``origin`` added, but for payloads that are only offered.

    ``made`` has the bodies of the last call, and is left with those of this one.
    """
    world, size, earlier = np.eye(4), float(f"{arm.scene.size:.1g}"), made.copy()
    made.clear()

    def bodies(shape: Shape, colour: Colour) -> list[Body]:
        key = shape, colour, _stamp(shape.path) if isinstance(shape, MeshFile) else size
        if key not in earlier:
            earlier[key] = mesh_bodies(shape, colour) if isinstance(shape, MeshFile) else _bodies(shape, colour, size)
        return made.setdefault(key, earlier[key])

    def thing(kind: str, name: str, parent: Array, pose: Array, visuals: Sequence[Visual]) -> PlacedThing:
        carrier = world if kind == "obstacle" else pose
        shapes = [(carrier @ each.origin.matrix(), bodies(each.shape, each.colour or OBSTACLE)) for each in visuals]
        return PlacedThing(kind, name, pose, parent, shapes)

    things, payloads, ports = [], {p.name: p for p in model.payloads}, {p.name: p for p in model.ports}
    for name in model.scene_things:
        if port := ports.get(name):
            carrier = arm.pose_of(port.frame)
            parent = origin if port.frame == WORLD else carrier
            things.append(thing("port", name, parent, carrier @ port.origin.matrix(), painted(port.guides, GUIDE)))
        elif payload := payloads.get(name):
            own = geometry_of(model, name) or PayloadGeometry(name)
            if own.start or payload.held:
                pose = own.start.matrix() if own.start else arm.tool_pose
                visuals = own.drawn or [payload_box(model, payload)]
                things.append(thing("payload", name, origin, pose, painted(visuals, CARGO)))
        else:
            visuals = painted([each.visual for each in model.obstacles if each.name == name], OBSTACLE)
            things.append(thing("obstacle", name, origin, visuals[0].origin.matrix(), visuals))
    return things


def arm_solids(arm: PosedArm) -> list[Solid]:
    return [(body, arm.link_poses[body.link]) for body in arm.scene.bodies]


def first_hit(solids: Iterable[Solid], origin: Array, direction: Array) -> float:
    """Return how far along a ray the nearest of the solids lies, or infinity."""
    local = ((body, (origin - pose[:3, 3]) @ pose[:3, :3], direction @ pose[:3, :3]) for body, pose in solids)
    return min((ray_distance(body.meshes[Detail.DRAFT], start, way) for body, start, way in local), default=math.inf)


def pick_shape(
    things: Sequence[PlacedThing], arm: PosedArm, origin: Array, direction: Array
) -> tuple[PlacedThing, int] | None:
    """Return the thing on a line of sight and the number of its shape, unless the arm is in front of it."""
    nearest, found = first_hit(arm_solids(arm), origin, direction), None
    for thing in things:
        for number, (pose, bodies) in enumerate(thing.shapes):
            if (distance := first_hit(((body, pose) for body in bodies), origin, direction)) < nearest:
                nearest, found = distance, (thing, number)
    return found


def support_under(thing: PlacedThing, others: Sequence[PlacedThing], up: Array) -> tuple[str, float] | None:
    """Return the highest thing under another, and how far that one must rise to rest on it. Tops are taken as level."""
    points = thing.points
    heights, centre = points @ up, points.mean(axis=0)
    rims = [transformed(pose, body.outline) for body, pose in thing.solids]
    feet = np.vstack([centre, *(centre + 0.9 * (rim - centre) for rim in rims)])
    feet = np.unique((feet + np.outer(heights.max() - feet @ up, up)).round(9), axis=0)
    drops = {}
    for other in (each for each in others if each.name != thing.name):
        top = float((other.points @ up).max())
        lift = max(top - heights.max(), 0.0) + 1e-6 if (other.points @ up).min() < heights.max() else 0.0
        drops[other.name] = min(first_hit(other.solids, foot + lift * up, -up) for foot in feet) - lift
    name = min(drops, key=lambda each: drops[each], default="")
    return (name, float(np.ptp(heights) - drops[name])) if name and drops[name] < math.inf else None

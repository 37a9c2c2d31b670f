"""Merges each link's shapes into one mesh, at each level of detail."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import NamedTuple

import numpy as np

from met_gui.model.geometry import Array
from met_gui.model.shapes import Colour, MeshFile, Visual
from met_gui.scene.mesh import Mesh, merged, unit
from met_gui.scene.mesh_files import Parts
from met_gui.scene.primitives import Primitive, tessellate
from met_gui.scene.simplifying import within_budget

UNPAINTED: Colour = (0.78, 0.79, 0.81, 1.0)
_LEAST_OPACITY = 0.25  # some exporters write 0 for "opaque"; such a part should not vanish
_DIRECTIONS = unit(np.array([d for d in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(d)]))


class Detail(Enum):
    FINE = 400_000, 8e-5
    DRAFT = 12_000, 6e-4  # what software GL draws in a few milliseconds
    ROUGH = 3_000, 2.2e-3  # for blurred shadows, and a draft's ghost

    def __init__(self, triangles: int, tolerance: float) -> None:
        self.triangles = triangles  # at most, from all the mesh files together
        self.tolerance = tolerance  # of the primitives, as a share of the arm's size


@dataclass(frozen=True, eq=False)
class Body:
    """What is drawn in one call: the opaque, or else the translucent, shapes of one link."""

    link: int  # the place in the model's links; scenery rides on the ground
    scenery: bool
    translucent: bool
    meshes: Mapping[Detail, Mesh]
    outline: Array  # (n, 3): outermost points, for fitting the camera and the shadows


class _Key(NamedTuple):
    link: int
    scenery: bool
    translucent: bool


def build_bodies(
    groups: Sequence[tuple[int, bool, Sequence[Visual]]], files: Mapping[MeshFile, Parts], size: float
) -> list[Body]:
    """Return the bodies of (link, is scenery, visuals) groups, for an arm about ``size`` [m] across."""
    primitives: dict[_Key, list[tuple[Primitive, Colour, Array]]] = defaultdict(list)
    from_files: dict[_Key, list[Mesh]] = defaultdict(list)
    for link, scenery, visuals in groups:
        for visual in visuals:
            pose = visual.origin.matrix()
            if isinstance(visual.shape, MeshFile):
                for mesh, own in files.get(visual.shape, []):
                    colour = _visible(own or visual.colour)  # as in ROS, a file's own colours come first
                    from_files[_Key(link, scenery, colour[3] < 1)].append(mesh.painted(colour).placed(pose))
            else:
                colour = _visible(visual.colour)
                primitives[_Key(link, scenery, colour[3] < 1)].append((visual.shape, colour, pose))

    tessellated = cache(tessellate)
    levels: dict[_Key, dict[Detail, Mesh]] = {key: {} for key in (*primitives, *from_files)}
    file_meshes = [merged(meshes) for meshes in from_files.values()]
    for detail in Detail:
        file_meshes = within_budget(file_meshes, detail.triangles)
        lighter = dict(zip(from_files, file_meshes, strict=True))
        for key, meshes in levels.items():
            pieces = [
                tessellated(shape, size * detail.tolerance).painted(colour).placed(pose)
                for shape, colour, pose in primitives[key]
            ]
            meshes[detail] = merged([*pieces, lighter[key]] if key in lighter else pieces)
    return [Body(*key, meshes, _outline(meshes[Detail.FINE])) for key, meshes in levels.items()]


def loose_body(meshes: Mesh | Mapping[Detail, Mesh]) -> Body:
    """Return a body that rides on no link, for a layer to place. Keep it: its meshes are uploaded once."""
    levels = dict.fromkeys(Detail, meshes) if isinstance(meshes, Mesh) else meshes
    fine = levels[Detail.FINE]
    return Body(-1, False, bool((fine.colours[:, 3] < 1).any()), levels, _outline(fine))


def _visible(colour: Colour | None) -> Colour:
    red, green, blue, opacity = colour or UNPAINTED
    return red, green, blue, max(opacity, _LEAST_OPACITY)


def _outline(mesh: Mesh) -> Array:
    outermost = {int(np.argmax(mesh.vertices @ direction)) for direction in _DIRECTIONS}
    return mesh.vertices[sorted(outermost)]

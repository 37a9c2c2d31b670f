"""The bodies that are drawn: each link's shapes as one mesh at each level of detail, bent if the link is flexible."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from met_gui.dynamics.beams import BeamAxis
from met_gui.errors import MetError
from met_gui.model.geometry import Array, Colour, MeshFile, Visual
from met_gui.model.meshes import read_mesh, unusable_mesh_note
from met_gui.model.notes import MeshNote
from met_gui.scene.mesh import Mesh, is_closed, merged, shaded, unit, within_budget
from met_gui.scene.primitives import Primitive, tessellate

Progress = Callable[[int, int], object]  # done, total
Parts = list[tuple[Mesh, Colour | None]]
Group = tuple[int, bool, Sequence[Visual]]  # a link, whether they are scenery, and shapes on it


def read_mesh_files(
    visuals: Iterable[Visual], progress: Progress | None
) -> tuple[dict[MeshFile, Parts], list[MeshNote]]:
    """Return the parts of each usable file, and a sentence for each of the others."""
    shapes = list(dict.fromkeys(visual.shape for visual in visuals if isinstance(visual.shape, MeshFile)))
    usable: dict[MeshFile, Parts] = {}
    notes = []
    for done, shape in enumerate(shapes):
        if progress:
            progress(done, len(shapes))
        try:
            parts = [
                (shaded(np.asarray(part.vertices, float), np.asarray(part.faces, np.int64), shape.scale), part.colour)
                for part in read_mesh(shape.path)
            ]
            parts = [(mesh, colour) for mesh, colour in parts if len(mesh.faces)]
            if not parts:
                raise MetError(f"mesh {shape.path} has no surface at a scale of {shape.scale}")
            closed = is_closed(merged([mesh for mesh, _ in parts]))
            usable[shape] = [(replace(mesh, closed=closed), colour) for mesh, colour in parts]
        except MetError as error:
            notes.append(unusable_mesh_note(shape.path, error))
    if progress and shapes:
        progress(len(shapes), len(shapes))
    return usable, list(dict.fromkeys(notes))


UNPAINTED: Colour = (0.78, 0.79, 0.81, 1.0)
_LEAST_OPACITY = 0.25  # some exporters write 0 for "opaque"; such a part should not vanish
_DIRECTIONS = unit(np.array([d for d in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(d)]))


class Detail(Enum):
    """A level of detail."""

    FINE = 400_000, 8e-5
    DRAFT = 12_000, 6e-4  # what software GL draws in a few milliseconds
    ROUGH = 3_000, 2.2e-3  # for blurred shadows, and a draft's ghost

    def __init__(self, triangles: int, tolerance: float) -> None:
        self.triangles = triangles  # at most, from all the mesh files together
        self.tolerance = tolerance  # of the primitives, as a share of the arm's size


@dataclass(frozen=True, eq=False)
class Body:
    """The opaque, or else the translucent, shapes of one link, which are drawn in one call."""

    link: int  # the place in the model's links; scenery rides on the ground
    scenery: bool
    translucent: bool
    meshes: Mapping[Detail, Mesh]
    outline: Array  # (n, 3): outermost points, for fitting the camera and the shadows


class _Key(NamedTuple):
    link: int
    scenery: bool
    translucent: bool


_tessellated = lru_cache(maxsize=1024)(tessellate)  # an edit mostly moves shapes


def build_bodies(groups: Sequence[Group], files: Mapping[MeshFile, Parts], size: float) -> list[Body]:
    """Return the bodies of groups of shapes, for an arm about ``size`` [m] across."""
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

    levels: dict[_Key, dict[Detail, Mesh]] = {key: {} for key in (*primitives, *from_files)}
    file_meshes = [merged(meshes) for meshes in from_files.values()]
    for detail in Detail:
        file_meshes = within_budget(file_meshes, detail.triangles)
        lighter = dict(zip(from_files, file_meshes, strict=True))
        for key, meshes in levels.items():
            pieces = [
                _tessellated(shape, size * detail.tolerance).painted(colour).placed(pose)
                for shape, colour, pose in primitives[key]
            ]
            meshes[detail] = merged([*pieces, lighter[key]] if key in lighter else pieces)
    return [Body(*key, meshes, _outline(meshes[Detail.FINE])) for key, meshes in levels.items()]


def loose_body(meshes: Mapping[Detail, Mesh]) -> Body:
    """Return a body that rides on no link, for a layer to place. Keep it: its meshes are uploaded once."""
    fine = meshes[Detail.FINE]
    return Body(-1, False, bool((fine.colours[:, 3] < 1).any()), meshes, _outline(fine))


def _visible(colour: Colour | None) -> Colour:
    red, green, blue, opacity = colour or UNPAINTED
    return red, green, blue, max(opacity, _LEAST_OPACITY)


def _outline(mesh: Mesh) -> Array:
    outermost = {int(np.argmax(mesh.vertices @ direction)) for direction in _DIRECTIONS}
    return mesh.vertices[sorted(outermost)]


_SLICES = {Detail.FINE: 24, Detail.DRAFT: 12, Detail.ROUGH: 6}


def sliced(mesh: Mesh, normal: Array, levels: Array) -> Mesh:
    """Return the same surface, with every face cut where it crosses a plane at one of the levels along a normal."""
    rows, faces = np.hstack([mesh.vertices, mesh.normals, mesh.colours]), mesh.faces
    for level in levels:
        heights = rows[:, :3] @ normal - level
        above = heights[faces] > 0
        crossing = above.any(axis=1) & ~above.all(axis=1)
        alone = np.argmax(above[crossing] == (above[crossing].sum(axis=1, keepdims=True) == 1), axis=1)
        a, b, c = np.take_along_axis(faces[crossing], (alone[:, None] + np.arange(3)) % 3, axis=1).T
        cuts = [rows[a] + (rows[e] - rows[a]) * (heights[a] / (heights[a] - heights[e]))[:, None] for e in (b, c)]
        ab, ac = len(rows) + np.arange(2 * len(a)).reshape(2, -1)
        rows = np.vstack([rows, *cuts])
        faces = np.vstack([faces[~crossing], np.column_stack([a, ab, ac, ab, b, c, ab, c, ac]).reshape(-1, 3)])
    return Mesh(rows[:, :3], unit(rows[:, 3:6]), rows[:, 6:], faces, mesh.closed)


class Skin:
    """One mesh of a flexible link. Each element is a parabola between the middles of the segments either side."""

    def __init__(self, mesh: Mesh, axis: BeamAxis, slices: int) -> None:
        along, count = axis.axes[:, 0], len(axis.hinges)
        self._mesh = mesh = sliced(mesh, along, axis.start @ along + np.linspace(0.0, axis.length, slices + 1))
        places = np.clip((mesh.vertices - axis.start) @ along / axis.length, 0.0, 1.0)
        self._element = np.minimum((places * count).astype(int), count - 1)
        self._share = (places * count - self._element)[:, None]
        self._offsets = mesh.vertices - axis.start - np.outer(places * axis.length, along)
        self._ends = axis.start + np.outer(np.arange(1, count + 1) * axis.length / count, along)

    def bent(self, segments: Array) -> Mesh:
        """``segments`` are poses in the link's frame, from the root on."""
        mesh, element, share = self._mesh, self._element, self._share
        steps = np.diff(segments[:, :3], axis=0)
        rises = _each(steps[:, :, :3], self._ends) + steps[:, :, 3]
        inner, turn = segments[element, :3], share[:, :, None] * steps[element, :, :3]
        vertices = _each(inner[:, :, :3], mesh.vertices) + inner[:, :, 3]
        vertices += share**2 * rises[element] + _each(turn, self._offsets)
        return replace(mesh, vertices=vertices, normals=_each(inner[:, :, :3] + turn, mesh.normals))


class Bendable:
    """A flexible link's body, which bends along a smooth curve through the link's rigid segments."""

    def __init__(self, body: Body, axis: BeamAxis, segments: list[int]) -> None:
        self.body, self._axis, self._segments = body, axis, segments
        self._skins: dict[Detail, Skin] = {}

    def bent(self, link_poses: Array) -> Body:
        segments = np.linalg.inv(link_poses[self.body.link]) @ link_poses[self._segments]
        if np.abs(segments - np.eye(4)).max() < 1e-7:
            return self.body
        return replace(self.body, meshes=_BentMeshes(self, segments))

    def skin(self, detail: Detail) -> Skin:
        if detail not in self._skins:
            self._skins[detail] = Skin(self.body.meshes[detail], self._axis, _SLICES[detail])
        return self._skins[detail]


class _BentMeshes(dict[Detail, Mesh]):
    """A bent body's meshes, each made when its level of detail is first drawn."""

    def __init__(self, source: Bendable, segments: Array) -> None:
        self._source, self._segments = source, segments

    def __missing__(self, detail: Detail) -> Mesh:
        self[detail] = self._source.skin(detail).bent(self._segments)
        return self[detail]


def _each(matrices: Array, vectors: Array) -> Array:
    products: Array = np.einsum("nij,nj->ni", matrices, vectors)
    return products

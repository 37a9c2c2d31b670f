"""Bends a flexible link's shapes along a smooth curve that touches each of its rigid segments."""

from dataclasses import replace

import numpy as np

from met_gui.dynamics.beams import BeamAxis
from met_gui.model.geometry import Array
from met_gui.scene.bodies import Body, Detail
from met_gui.scene.mesh import Mesh, unit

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
    """Bends only the levels of detail that are drawn."""

    def __init__(self, source: Bendable, segments: Array) -> None:
        self._source, self._segments = source, segments

    def __missing__(self, detail: Detail) -> Mesh:
        self[detail] = self._source.skin(detail).bent(self._segments)
        return self[detail]


def _each(matrices: Array, vectors: Array) -> Array:
    products: Array = np.einsum("nij,nj->ni", matrices, vectors)
    return products

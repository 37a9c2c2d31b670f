"""Triangle meshes with a normal and a colour at each vertex."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from met_gui.model.geometry import Array

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Mesh:
    """Compared by identity, so that a renderer can key its copies by it."""

    vertices: Array  # (n, 3)
    normals: Array  # (n, 3), of unit length
    colours: Array  # (n, 4), sRGB and opacity
    faces: Indices  # (m, 3), anticlockwise seen from outside
    closed: bool = True  # no face is ever seen from behind, so those that face away need not be drawn

    @classmethod
    def white(cls, vertices: Array, normals: Array, faces: Indices, closed: bool = True) -> "Mesh":
        return cls(vertices, normals, np.ones((len(vertices), 4)), faces, closed)

    def painted(self, colour: ArrayLike) -> "Mesh":
        return replace(self, colours=np.tile(np.asarray(colour, dtype=np.float64), (len(self.vertices), 1)))

    def placed(self, pose: Array) -> "Mesh":
        return replace(self, vertices=transformed(pose, self.vertices), normals=self.normals @ pose[:3, :3].T)


def transformed(pose: Array, points: Array) -> Array:
    moved: Array = points @ pose[:3, :3].T + pose[:3, 3]
    return moved


def unit(vectors: Array) -> Array:
    """Return each row at unit length; a row of zeros stays as it is."""
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)
    return scaled


def area_normals(vertices: Array, faces: Indices) -> Array:
    """Return each face's normal, as long as twice its area."""
    a, b, c = vertices[faces.T]
    return np.asarray(np.cross(b - a, c - a), dtype=np.float64)


def group_sums(groups: Indices, rows: Array, count: int) -> Array:
    """Return the sum of the rows in each of ``count`` groups."""
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T]).astype(np.float64)


def grid_cells(points: Array, spacing: float) -> Indices:
    """Number the occupied cells of a grid from 0, and return the cell of each point."""
    x, y, z = ((points - points.min(axis=0)) / spacing + 0.5).astype(np.int64).T
    return np.unique((x * (y.max() + 1) + y) * (z.max() + 1) + z, return_inverse=True)[1]


def merged(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.normals for mesh in meshes]),
        np.concatenate([mesh.colours for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]),
        all(mesh.closed for mesh in meshes),
    )

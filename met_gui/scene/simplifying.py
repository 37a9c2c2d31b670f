"""Lighter copies of heavy meshes, by merging the vertices in each cell of a grid."""

import math
from collections.abc import Sequence

import numpy as np

from met_gui.model.geometry import Array
from met_gui.scene.mesh import Indices, Mesh, area_normals, grid_cells, group_sums, unit


def within_budget(meshes: Sequence[Mesh], budget: int) -> list[Mesh]:
    """Return the meshes with about ``budget`` triangles or fewer in all, at one level of detail."""
    if sum(len(mesh.faces) for mesh in meshes) <= budget:
        return list(meshes)
    area = sum(np.linalg.norm(area_normals(mesh.vertices, mesh.faces), axis=1).sum() for mesh in meshes) / 2
    spacing = 0.5 * math.sqrt(area / budget)
    for _ in range(8):
        count = sum(len(_surviving(_cells(mesh, spacing)[mesh.faces])) for mesh in meshes)
        if count <= budget:
            break
        spacing *= 1.03 * (count / budget) ** 0.7
    return [simplified(mesh, spacing) for mesh in meshes]


def simplified(mesh: Mesh, spacing: float) -> Mesh:
    """Return the mesh with one position to a cell. It keeps the old normals, which hide the coarser shape."""
    cells = _cells(mesh, spacing)
    kept = mesh.faces[_surviving(cells[mesh.faces])]
    # Within a cell, vertices stay apart where they differ in colour or lie across a crease.
    paints = np.unique(np.rint(mesh.colours * 255) @ 256.0 ** np.arange(4), return_inverse=True)[1]
    directions = (np.rint(mesh.normals * 1.3).astype(np.int64) + 1) @ np.array([1, 3, 9])
    kinds = (cells * (paints.max() + 1) + paints) * 27 + directions
    _, firsts, groups = np.unique(kinds, return_index=True, return_inverse=True)
    normals = unit(group_sums(groups, mesh.normals, len(firsts)))
    used, faces = np.unique(groups[kept].ravel(), return_inverse=True)
    vertices = _cell_positions(mesh, cells, spacing)[cells[firsts[used]]]
    return Mesh(vertices, normals[used], mesh.colours[firsts[used]], faces.reshape(-1, 3), closed=False)


def _cells(mesh: Mesh, spacing: float) -> Indices:
    # A small part, such as a finger, gets a finer grid rather than vanishing.
    return grid_cells(mesh.vertices, min(spacing, float(np.ptp(mesh.vertices, axis=0).max()) / 4))


def _surviving(corner_cells: Indices) -> Indices:
    """Return the faces that still span three cells, each such triangle once."""
    low, middle, high = np.sort(corner_cells, axis=1).T
    spanning = np.flatnonzero((low < middle) & (middle < high))
    base = high.max() + 1
    return spanning[np.unique(((low * base + middle) * base + high)[spanning], return_index=True)[1]]


def _cell_positions(mesh: Mesh, cells: Indices, spacing: float) -> Array:
    """Return the point of each cell that is nearest to its faces' planes, which keeps edges and corners sharp."""
    count = int(cells.max()) + 1
    centres = group_sums(cells, mesh.vertices, count) / np.bincount(cells)[:, None]
    weighted = area_normals(mesh.vertices, mesh.faces)
    quadrics = (weighted[:, :, None] * unit(weighted)[:, None, :]).reshape(-1, 9)
    stiffness, pull = np.zeros((count, 3, 3)), np.zeros((count, 3))
    for corner in mesh.faces.T:
        heights = np.einsum("ij,ij->i", unit(weighted), mesh.vertices[corner] - centres[cells[corner]])
        stiffness += group_sums(cells[corner], quadrics, count).reshape(-1, 3, 3)
        pull += group_sums(cells[corner], weighted * heights[:, None], count)
    # A weak spring to the centre decides the directions that the planes leave free.
    stiffness += np.eye(3) * (0.01 * np.trace(stiffness, axis1=1, axis2=2) + 1e-30)[:, None, None]
    positions: Array = centres + np.clip(np.linalg.solve(stiffness, pull[:, :, None])[:, :, 0], -spacing, spacing)
    return positions

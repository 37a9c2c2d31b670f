"""Lighter copies of heavy meshes, by merging the vertices in each cell of a grid."""

import math
from collections.abc import Sequence

import numpy as np

from met_gui.model.geometry import Array
from met_gui.scene.mesh import Indices, Mesh, area_normals, grid_cells, group_sums, unit

_MOST_SAMPLES = 200_000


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
    if not len(kept):
        return mesh
    positions = _cell_positions(mesh, cells, spacing)
    # Within a cell, vertices stay apart where they lie across a crease.
    directions = (np.rint(mesh.normals * 1.3).astype(np.int64) + 1) @ np.array([1, 3, 9])
    groups = np.unique(cells * 27 + directions, return_inverse=True)[1]
    normals = unit(group_sums(groups, mesh.normals, int(groups.max()) + 1))

    codes = np.rint(mesh.colours * 255) @ 256.0 ** np.arange(4)
    _, examples, paints = np.unique(codes, return_index=True, return_inverse=True)
    seen = paints[kept[:, 0]]
    if len(examples) > 1:
        # A cover merges with the part under it, so each new face takes the colour that is seen from outside.
        lookouts = positions[cells[kept]].mean(axis=1) + 0.4 * spacing * unit(mesh.normals[kept].sum(axis=1))
        seen = paints[mesh.faces[_nearest_faces(mesh, lookouts, spacing / 6), 0]]
    kinds = groups[kept] * len(examples) + seen[:, None]
    used, firsts, faces = np.unique(kinds.ravel(), return_index=True, return_inverse=True)
    old, colours = kept.ravel()[firsts], mesh.colours[examples[used % len(examples)]]
    return Mesh(positions[cells[old]], normals[groups[old]], colours, faces.reshape(-1, 3), mesh.closed)


def _nearest_faces(mesh: Mesh, points: Array, accuracy: float) -> Indices:
    from scipy.spatial import KDTree

    random = np.random.default_rng(0)
    areas = np.linalg.norm(area_normals(mesh.vertices, mesh.faces), axis=1) / 2
    counts = np.ceil(areas / max(accuracy**2, areas.sum() / _MOST_SAMPLES)).astype(np.int64)
    owners = np.repeat(np.arange(len(areas)), counts)
    samples = np.einsum("ij,ijk->ik", random.dirichlet((1, 1, 1), len(owners)), mesh.vertices[mesh.faces[owners]])
    nearest: Indices = owners[KDTree(samples, balanced_tree=False).query(points)[1]]
    return nearest


def _cells(mesh: Mesh, spacing: float) -> Indices:
    # A small part, such as a finger, gets a finer grid rather than vanishing.
    return grid_cells(mesh.vertices, min(spacing, float(np.ptp(mesh.vertices, axis=0).max()) / 4))


def _surviving(corner_cells: Indices) -> Indices:
    """Return the faces that still span three cells, each such triangle once for each way that it faces."""
    a, b, c = corner_cells.T
    spanning = np.flatnonzero((a != b) & (b != c) & (c != a))
    corners = corner_cells[spanning]
    a, b, c = np.take_along_axis(corners, (corners.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1).T
    base = corner_cells.max() + 1
    return spanning[np.unique((a * base + b) * base + c, return_index=True)[1]]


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

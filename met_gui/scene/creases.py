"""Makes a surface of a mesh file's triangles: smooth over curves, sharp across creases."""

import math

import numpy as np

from met_gui.model.geometry import Array, Vector
from met_gui.scene.mesh import Indices, Mesh, area_normals, grid_cells, group_sums, unit

CREASE_ANGLE = math.radians(38)
_MOST_NEIGHBOURS = 24  # bounds the work at the hub of a fan of thousands of triangles


def shaded(vertices: Array, faces: Indices, scale: Vector = (1.0, 1.0, 1.0)) -> Mesh:
    """Return a white mesh of the scaled triangles, less those with no area."""
    vertices = vertices * np.array(scale)
    if math.prod(scale) < 0:  # a mirror turns the faces inside out
        faces = faces[:, ::-1]
    weighted = area_normals(vertices, faces)
    has_area = weighted.any(axis=1)
    faces, weighted = faces[has_area], weighted[has_area]
    if not len(faces):
        return Mesh.white(np.zeros((0, 3)), np.zeros((0, 3)), faces)

    # STL repeats each vertex for every face, so neighbours are found by position.
    corner_points = grid_cells(vertices, float(np.ptp(vertices, axis=0).max()) * 1e-6)[faces.ravel()]
    normals = _corner_normals(corner_points, np.repeat(weighted, 3, axis=0))
    direction = (np.rint(normals * 15).astype(np.int64) + 15) @ np.array([1, 32, 1024])
    _, firsts, shared = np.unique(corner_points * 32768 + direction, return_index=True, return_inverse=True)
    normals = unit(group_sums(shared, normals, len(firsts)))
    return Mesh.white(vertices[faces.ravel()[firsts]], normals, shared.reshape(-1, 3), closed=False)


def is_closed(mesh: Mesh) -> bool:
    """Return whether the faces enclose a volume and are wound outward, give or take a few small gaps."""
    points = grid_cells(mesh.vertices, float(np.ptp(mesh.vertices, axis=0).max()) * 1e-5)
    tails, heads = mesh.faces.ravel(), np.roll(mesh.faces, -1, axis=1).ravel()
    lengths = np.linalg.norm(mesh.vertices[heads] - mesh.vertices[tails], axis=1)
    edges = np.sort(points[tails] * len(points) + points[heads])
    reverses = points[heads] * len(points) + points[tails]
    paired = edges[np.searchsorted(edges, reverses) % len(edges)] == reverses
    corners = mesh.vertices[mesh.faces[:, 0]] - mesh.vertices.mean(axis=0)
    volume = np.sum(corners * area_normals(mesh.vertices, mesh.faces))
    return bool(volume > 0 and lengths[~paired].sum() < 0.03 * lengths.sum())


def _corner_normals(points: Indices, weighted: Array) -> Array:
    """Average, for each corner, the faces at its point that lie within the crease angle of its own."""
    order = np.argsort(points, kind="stable")
    points, weighted = points[order], weighted[order]
    flat, sums = unit(weighted), weighted.copy()
    here = np.arange(len(points))
    for gap in range(1, _MOST_NEIGHBOURS):
        here = here[here + gap < len(points)]
        here = here[points[here] == points[here + gap]]
        smooth = here[np.einsum("ij,ij->i", flat[here], flat[here + gap]) > math.cos(CREASE_ANGLE)]
        sums[smooth] += weighted[smooth + gap]
        sums[smooth + gap] += weighted[smooth]
    normals = np.empty_like(sums)
    normals[order] = unit(sums)
    return normals

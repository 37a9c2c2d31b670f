"""Convex shapes as the records that kernels read, each with the capsule that holds it."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.collision import convex
from met_gui.collision.convex import FACE, GAP, MOST_CORNERS, PIECE, SEED_CELLS, VERTEX, Geometry
from met_gui.collision.shapes import outline
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array, Box, Cylinder, Hull, Sphere, Visual

Indices = NDArray[np.int64]
_SAME_PLANE = 6  # decimals to which the normals of one face's triangles agree
_SEED_WAYS = np.array(list(itertools.product(np.arange(SEED_CELLS) - SEED_CELLS // 2, repeat=3)), float)


class _Polytope(NamedTuple):
    """A hull's records, with indices that start from 0."""

    vertices: Records
    faces: Records
    indices: NDArray[np.int64]  # the seeds first
    are_faces: NDArray[np.bool_]  # of the indices; the others are of vertices


@lru_cache(maxsize=512)
def _polytope(shape: Hull) -> _Polytope:
    from scipy.spatial import ConvexHull

    hull = ConvexHull(np.array(shape.points))
    used, triangles = np.unique(hull.simplices, return_inverse=True)
    points, triangles = hull.points[used], triangles.reshape(-1, 3)
    _, firsts, face_of = np.unique(hull.equations[:, :3].round(_SAME_PLANE) + 0.0, True, True, axis=0)
    normals, face_of = hull.equations[firsts, :3], face_of.ravel().repeat(3)
    corners, following = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    # For each vertex, its neighbours and then its faces. A face's number is counted on from the last vertex's.
    owners, entries = _sorted_pairs(
        np.r_[corners, following, corners], np.r_[following, corners, len(points) + face_of]
    )
    are_faces, seeds = entries >= len(points), np.argmax(_SEED_WAYS @ points.T, axis=1)
    vertices, faces = np.zeros(len(points), VERTEX), np.zeros(len(normals), FACE)
    vertices["place"], vertices["end"] = points, len(seeds) + np.cumsum(np.bincount(owners))
    vertices["neighbours"], vertices["faces"] = (
        vertices["end"] - np.bincount(owners),
        vertices["end"] - np.bincount(owners[are_faces]),
    )
    rings, faces["count"] = _rings(points, normals, *_sorted_pairs(face_of, corners))
    faces["normal"], faces["corners"] = normals, len(seeds) + len(entries) + np.cumsum(faces["count"]) - faces["count"]
    indices = np.r_[seeds, entries - len(points) * are_faces, rings]
    return _Polytope(vertices, faces, indices, np.pad(are_faces, (len(seeds), len(rings))))


def _sorted_pairs(firsts: Indices, seconds: Indices) -> tuple[Indices, Indices]:
    """Return each pair of numbers once, in order."""
    keys = np.sort(firsts.astype(np.int64) << 32 | seconds)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return keys >> 32, keys & 0xFFFFFFFF


def _rings(points: Array, normals: Array, faces: Indices, corners: Indices) -> tuple[Indices, Indices]:
    """Return every face's corners anticlockwise, thinned to as many as contact is found on, and their counts."""
    counts = np.bincount(faces)
    starts = np.cumsum(counts) - counts
    offsets = points[corners] - (np.add.reduceat(points[corners], starts) / counts[:, None])[faces]
    x, y = offsets[starts][faces], np.cross(normals, offsets[starts])[faces]
    corners = corners[np.lexsort([np.arctan2((offsets * y).sum(axis=1), (offsets * x).sum(axis=1)), faces])]
    kept = np.ones(len(corners), bool)
    for face in np.flatnonzero(counts > MOST_CORNERS):
        ring = np.arange(starts[face], starts[face] + counts[face])
        kept[ring] = False
        while len(ring) > MOST_CORNERS:  # of every other corner, drop those that add least area
            at = points[corners[ring]]
            areas = np.cross(at - np.roll(at, 1, 0), np.roll(at, -1, 0) - at)[1::2] @ normals[face]
            ring = np.delete(ring, 2 * np.argsort(areas, kind="stable")[: (len(ring) - MOST_CORNERS + 3) // 4] + 1)
        kept[ring] = True
    return corners[kept], np.minimum(counts, MOST_CORNERS)


def holding_capsule(centres: Array, radii: Array) -> tuple[Array, Array, float]:
    """Return the ends and the radius of a capsule that holds some spheres, along their longest axis."""
    middle = (centres.min(axis=0) + centres.max(axis=0)) / 2
    offsets = centres - middle
    axis = np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
    along = offsets @ axis
    aside = np.linalg.norm(offsets - along[:, None] * axis, axis=1)
    radius = float((aside + radii).max()) * (1.0 + 1e-12)
    slack = np.sqrt(np.maximum((radius - radii) ** 2 - aside**2, 0.0))
    low, high = float((along + slack).min()), float((along - slack).max())
    return middle + low * axis, middle + high * axis, radius


@lru_cache(maxsize=4096)
def piece_record(visual: Visual) -> Records:
    """Return one PIECE. A hull's indices are still to be filled in."""
    records, shape, pose = np.zeros(1, PIECE), visual.shape, visual.origin.matrix()
    piece, material = records[0], visual.material
    piece["rotation"], piece["origin"] = pose[:3, :3].ravel(), pose[:3, 3]
    for name in ("stiffness", "damping", "friction"):
        piece[name] = -1.0 if getattr(material, name) is None else getattr(material, name)
    if isinstance(shape, Sphere):
        start = end = np.zeros(3)
        piece["kind"], piece["rounding"], radius = convex.SPHERE, shape.radius, shape.radius
    elif isinstance(shape, Cylinder):
        top, half = shape.radius if shape.top_radius is None else shape.top_radius, shape.length / 2
        piece["kind"], piece["bottom"], piece["top"], piece["half_length"] = convex.CONE, shape.radius, top, half
        widest = max(shape.radius, top)
        end, radius = (np.array([0.0, 0.0, half]), widest) if half > widest else (np.zeros(3), math.hypot(widest, half))
        start = -end
    else:
        points = outline(shape)
        start, end, radius = holding_capsule(points, np.zeros(len(points)))
        piece["kind"] = convex.HULL
    if isinstance(shape, Box):
        piece["kind"], piece["half_length"] = convex.BOX, shape.size[2] / 2
        piece["bottom"], piece["top"] = np.divide(shape.size[:2], 2), np.divide(shape.top_size or shape.size[:2], 2)
    piece["start"], piece["end"] = (pose[:3, :3] @ each + pose[:3, 3] for each in (start, end))
    piece["radius"] = radius
    return records


def pack_pieces(visuals: Sequence[Visual]) -> tuple[Records, Records, Records, NDArray[np.int64]]:
    """Return the constant parts of a ``Geometry`` for convex shapes."""
    pieces = np.zeros(len(visuals), PIECE)
    vertices, faces, indices = [np.zeros(0, VERTEX)], [np.zeros(0, FACE)], [np.zeros(0, np.int64)]
    first_vertex = first_face = first_index = 0
    for number, visual in enumerate(visuals):
        pieces[number] = piece_record(visual)[0]
        if isinstance(visual.shape, Hull):
            own, piece = _polytope(visual.shape), pieces[number]
            piece["seeds"], piece["first_face"], piece["end_face"] = (
                first_index,
                first_face,
                first_face + len(own.faces),
            )
            piece["last_vertex"] = first_vertex
            vertices.append(own.vertices.copy())
            faces.append(own.faces.copy())
            for name in ("neighbours", "faces", "end"):
                vertices[-1][name] += first_index
            faces[-1]["corners"] += first_index
            indices.append(own.indices + np.where(own.are_faces, first_face, first_vertex))
            first_vertex, first_face = first_vertex + len(own.vertices), first_face + len(own.faces)
            first_index += len(own.indices)
    return pieces, np.concatenate(vertices), np.concatenate(faces), np.concatenate(indices)


def new_geometry(packed: tuple[Records, Records, Records, NDArray[np.int64]], most_close: int = 0) -> Geometry:
    """Return a geometry with scratch space and pieces of its own."""
    pieces, vertices, faces, indices = packed
    return Geometry(
        pieces.copy(),
        vertices,
        faces,
        indices,
        simplex=np.zeros((4, 6)),
        polygons=np.zeros((4, 3 * MOST_CORNERS, 3)),
        capsules=np.zeros((len(pieces), 7)),
        placed=np.zeros(2 + 2 * most_close, PIECE),
        found=np.zeros(2, GAP),
        close=np.zeros(most_close, GAP),
        close_count=np.zeros(1, np.int64),
    )

"""Merges each link's shapes into one mesh, at two levels of detail."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from met_gui.model.geometry import Array
from met_gui.model.shapes import Colour, MeshFile, Visual
from met_gui.scene.mesh import Mesh, merged, unit
from met_gui.scene.mesh_files import Parts
from met_gui.scene.primitives import tessellate
from met_gui.scene.simplifying import within_budget

UNPAINTED: Colour = (0.78, 0.79, 0.81, 1.0)
DRAFT_TRIANGLES = 14_000  # from mesh files; what software GL draws in a few milliseconds
FINE_TRIANGLES = 400_000
_DRAFT_TOLERANCE, _FINE_TOLERANCE = 4e-4, 4e-5  # as shares of the arm's size
_LEAST_OPACITY = 0.25  # some exporters write 0 for "opaque"; such a part should not vanish
_DIRECTIONS = unit(np.array([d for d in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(d)]))


@dataclass(frozen=True, eq=False)
class Body:
    """What is drawn in one call: the opaque, or else the translucent, shapes of one link."""

    link: int  # the place in the model's links; scenery rides on the root
    fine: Mesh
    draft: Mesh
    outline: Array  # (n, 3): outermost points, for fitting the camera and the shadows
    translucent: bool
    scenery: bool


def build_bodies(
    groups: Sequence[tuple[int, bool, Sequence[Visual]]], files: Mapping[MeshFile, Parts], size: float
) -> list[Body]:
    """Return the bodies of (link, is scenery, visuals) groups, for an arm about ``size`` [m] across."""
    tessellated = cache(tessellate)
    fine: dict[tuple[int, bool, bool], list[Mesh]] = defaultdict(list)
    draft: dict[tuple[int, bool, bool], list[Mesh]] = defaultdict(list)
    from_files: dict[tuple[int, bool, bool], list[Mesh]] = defaultdict(list)
    for link, scenery, visuals in groups:
        for visual in visuals:
            if isinstance(visual.shape, MeshFile):
                # As in ROS, a file's own colours come before the model's.
                pieces = [(from_files, mesh, own or visual.colour) for mesh, own in files.get(visual.shape, [])]
            else:
                pieces = [
                    (fine, tessellated(visual.shape, size * _FINE_TOLERANCE), visual.colour),
                    (draft, tessellated(visual.shape, size * _DRAFT_TOLERANCE), visual.colour),
                ]
            for level, mesh, colour in pieces:
                *rgb, opacity = colour or UNPAINTED
                if len(mesh.faces):
                    mesh = mesh.painted([*rgb, max(opacity, _LEAST_OPACITY)]).placed(visual.origin.matrix())
                    level[link, opacity < 0.99, scenery].append(mesh)

    heavy = [merged(meshes) for meshes in from_files.values()]
    for level, budget in ((fine, FINE_TRIANGLES), (draft, DRAFT_TRIANGLES)):
        for key, whole, lighter in zip(from_files, heavy, within_budget(heavy, budget), strict=True):
            level[key].append(lighter if len(lighter.faces) else whole)

    bodies = []
    for key, meshes in fine.items():
        link, translucent, scenery = key
        whole = merged(meshes)
        outline = whole.vertices[np.unique([np.argmax(whole.vertices @ direction) for direction in _DIRECTIONS])]
        bodies.append(Body(link, whole, merged(draft[key] or meshes), outline, translucent, scenery))
    return bodies

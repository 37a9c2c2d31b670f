"""Reads a model's mesh files, each once, and notes those that cannot be used."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from met_gui.errors import MetError
from met_gui.model.meshes import read_mesh
from met_gui.model.shapes import Colour, MeshFile, Visual
from met_gui.scene.creases import shaded
from met_gui.scene.mesh import Mesh

Progress = Callable[[int, int], object]  # done, total
Parts = list[tuple[Mesh, Colour | None]]


def read_mesh_files(visuals: Iterable[Visual], progress: Progress | None) -> tuple[dict[MeshFile, Parts], list[str]]:
    """Return the parts of each usable file, and a sentence for each of the others."""
    shapes = list(dict.fromkeys(visual.shape for visual in visuals if isinstance(visual.shape, MeshFile)))
    read = cache(read_mesh)  # a file is often used twice, once mirrored
    usable: dict[MeshFile, Parts] = {}
    notes = []
    for done, shape in enumerate(shapes):
        if progress:
            progress(done, len(shapes))
        try:
            parts = [
                (shaded(np.asarray(part.vertices, float), np.asarray(part.faces, np.int64), shape.scale), part.colour)
                for part in read(shape.path)
            ]
            if not any(len(mesh.faces) for mesh, _ in parts):
                raise MetError(f"{shape.path} has no surface at a scale of {shape.scale}")
            usable[shape] = [(mesh, colour) for mesh, colour in parts if len(mesh.faces)]
        except MetError as error:
            notes.append(f"A stand-in is drawn for a mesh: {str(error).rstrip('.')}.")
    if progress and shapes:
        progress(len(shapes), len(shapes))
    return usable, list(dict.fromkeys(notes))

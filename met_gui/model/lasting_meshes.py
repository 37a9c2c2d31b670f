"""Keeping the meshes of a model that came out of a recording, when that model is saved."""

from dataclasses import replace
from pathlib import Path

from met_gui.files.unpacked import lasting_path
from met_gui.model.geometry import MeshFile, Visual
from met_gui.model.manipulator import Manipulator, with_shapes


def with_lasting_meshes(model: Manipulator, folder: Path) -> Manipulator:
    """Return the model for a file in ``folder``, to which any meshes that came out of a recording are copied."""

    def kept(v: Visual) -> Visual:
        return (
            replace(v, shape=replace(v.shape, path=lasting_path(v.shape.path, folder)))
            if isinstance(v.shape, MeshFile)
            else v
        )

    return with_shapes(model, kept)

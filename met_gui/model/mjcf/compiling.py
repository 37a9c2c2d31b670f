"""Compiling an MJCF file with MuJoCo, which resolves its includes, classes, units and inertias."""

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from met_gui.errors import MetError, one_line, within
from met_gui.extras import how_to_get
from met_gui.files.places import is_file
from met_gui.model.geometry import Array
from met_gui.model.notes import Remarks, list_names
from met_gui.model.urdf.document import read_xml_bytes

MjModel = Any  # the package has no type information
# Not a parser, since MuJoCo takes what XML forbids, such as "--" in a comment.
_MJCF_ROOT = re.compile(rb"(?:[^<]|<!--.*?-->|<\?.*?\?>|<!DOCTYPE[^>]*>)*+<mujoco(include)?[\s/>]", re.DOTALL)
_REFERENCE = re.compile(rb"""<(?:model|include)\s[^>]*?\bfile\s*=\s*(["'])(.*?)\1""")
_TETRAHEDRON = np.vstack([np.zeros(3), np.eye(3)])
_lock = threading.Lock()


@dataclass(frozen=True)
class MeshSource:
    """A mesh's file, and the reference pose that MuJoCo takes out of its vertices before it scales them."""

    path: Path | None
    refpos: Array
    refquat: Array


@dataclass(frozen=True)
class Compiled:
    model: MjModel
    meshes: list[MeshSource]


def is_mjcf(path: Path) -> bool:
    with within(path):
        return bool(_MJCF_ROOT.match(read_xml_bytes(path).replace(b"\0", b"")))


def compile_mjcf(path: Path, remarks: Remarks) -> Compiled:
    content = read_xml_bytes(path)
    if b"\0" in content:
        raise MetError("MuJoCo does not read UTF-16; save the file as UTF-8")
    if (root := _MJCF_ROOT.match(content)) and root[1]:
        raise MetError("this is only a part of an MJCF model; open the file that includes it")
    _refuse_circles(path, ())
    try:
        import mujoco
    except (ImportError, OSError) as error:
        raise MetError(f"reading MJCF needs MuJoCo ({one_line(error)}). {how_to_get('mujoco')}") from None
    name = str(path.with_suffix(".xml"))  # MuJoCo knows the format by this suffix alone
    try:
        with _warnings_as_remarks(remarks):
            spec = mujoco.MjSpec.from_file(name, include={name: content})
            _drop_textures(spec, remarks)
            compiled = _compiled(spec, path.parent)
        compiled.model.names.decode()
    except UnicodeDecodeError:
        raise MetError("a name in it is not UTF-8; save the file, and those that it includes, as UTF-8") from None
    except (ValueError, mujoco.FatalError) as error:
        raise MetError(f"MuJoCo refuses it ({one_line(error, 400).removeprefix('Error: ')}); correct that") from None
    return compiled


def _refuse_circles(path: Path, above: tuple[Path, ...]) -> None:
    """A <model> that leads back to its own file would overflow MuJoCo's stack, and end the program."""
    if path.resolve() in above:
        raise MetError(f"{path.name} includes or attaches itself; remove that reference")
    for _, name in _REFERENCE.findall(re.sub(rb"<!--.*?-->", b"", read_xml_bytes(path), flags=re.DOTALL)):
        places = (each.parent / os.fsdecode(name) for each in (path, *above[:1]))
        if (file := next(filter(is_file, places), None)) and file.suffix.casefold() == ".xml":
            _refuse_circles(file, (*above, path.resolve()))


@contextmanager
def _warnings_as_remarks(remarks: Remarks) -> Iterator[None]:
    """By default MuJoCo prints a warning, and writes a log file in the working folder."""
    import mujoco

    with _lock, warnings.catch_warnings(record=True, action="always") as caught:
        before, said = mujoco.get_mju_user_warning(), list[str]()
        mujoco.set_mju_user_warning(said.append)
        try:
            yield
        finally:
            mujoco.set_mju_user_warning(before)
    for text in (*said, *(str(each.message) for each in caught)):
        remarks.add("MuJoCo warns: {}.", " ".join(text.split()).rstrip("."))


def _drop_textures(spec: Any, remarks: Remarks) -> None:
    """MET draws none, and one that is missing would stop the compiler."""
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for texture in list(spec.textures):
        remarks.add("MET has no use for the file's {}.", "textures")
        spec.delete(texture)


def _compiled(spec: Any, folder: Path) -> Compiled:
    missing: dict[int, Path] = {}
    try:
        model = spec.compile()
    except ValueError:
        files = {k: folder / each.compiler.meshdir / each.file for k, each in enumerate(spec.meshes) if each.file}
        if not (missing := {k: file for k, file in files.items() if not is_file(file)}):
            raise
        model = _without_meshes(spec, missing)
    absent = {spec.meshes[k].name: file for k, file in missing.items()}
    sources = []
    for k, start in enumerate(model.mesh_pathadr):
        mesh = spec.mesh(model.mesh(k).name)
        file = os.fsdecode(model.paths[start : model.paths.index(0, start)]) if start >= 0 else absent.get(mesh.name)
        path = Path(os.path.normpath(folder / file)) if file else None
        sources.append(MeshSource(path, np.array(mesh.refpos), np.array(mesh.refquat)))
    return Compiled(model, sources)


def _without_meshes(spec: Any, missing: dict[int, Path]) -> MjModel:
    """Compile with stand-ins of two sizes. If that changes no mass and no fitted shape, the meshes are not needed."""
    results = []
    for size in (0.1, 0.2):
        for k in missing:
            mesh = spec.meshes[k]
            mesh.file, mesh.uservert = "", (size * _TETRAHEDRON / np.abs(mesh.scale)).ravel()
        model = spec.compile()
        moves, is_fitted = model.body_weldid != 0, model.geom_dataid < 0
        results.append(np.concatenate([model.body_inertia[moves], model.geom_size[is_fitted]]))
    if not np.array_equal(results[0], results[1]):
        names, place = list_names(file.name for file in missing.values()), next(iter(missing.values())).parent
        raise MetError(f"masses or shapes are worked out from meshes, and {names} cannot be found; look in {place}")
    return model

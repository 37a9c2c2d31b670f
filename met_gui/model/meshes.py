"""Reading STL, OBJ, COLLADA and binary glTF meshes into plain arrays, with one colour for each part."""

import io
import logging
import re
import struct
import threading
import warnings
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from met_gui.errors import MetError, one_line
from met_gui.files.places import find_in_any_case, is_file
from met_gui.model.geometry import Array, Colour, MeshFile
from met_gui.model.manipulator import Manipulator, all_shapes
from met_gui.model.notes import MeshNote
from met_gui.model.urdf.packages import belongs_to_mesh

MAX_MESH_BYTES = 300_000_000
MAX_MESH_TRIANGLES = 5_000_000
_STL_HEADER = struct.Struct("<80xI")
_STL_TRIANGLE_BYTES = 50


def mesh_paths(manipulator: Manipulator) -> list[Path]:
    """Return each mesh file that the model names, once."""
    shapes = (visual.shape for visual in all_shapes(manipulator))
    return list(dict.fromkeys(shape.path for shape in shapes if isinstance(shape, MeshFile)))


def binary_stl_size(start: bytes, file_size: int) -> tuple[int, int] | None:
    """Return the triangles that a binary STL's header promises and the bytes they end at, if the file holds them."""
    if len(start) < _STL_HEADER.size:
        return None
    (triangles,) = _STL_HEADER.unpack_from(start)
    end = _STL_HEADER.size + triangles * _STL_TRIANGLE_BYTES
    # Text in the place of the count promises gigabytes, so an ASCII STL within the limit never passes.
    return (triangles, end) if end <= file_size else None


def require_few_triangles(path: Path, triangles: int) -> None:
    if triangles > MAX_MESH_TRIANGLES:
        raise MetError(
            f"mesh {path} has {triangles:,} triangles, over the limit of {MAX_MESH_TRIANGLES:,}; export it coarser"
        )


def require_within_limits(path: Path) -> None:
    """Refuse a mesh whose size or header is over the limits. Raises OSError if the file cannot be read."""
    size = path.stat().st_size
    if size > MAX_MESH_BYTES:
        raise MetError(
            f"mesh {path} is {size / 1e6:,.0f} MB, over the limit of {MAX_MESH_BYTES // 10**6} MB; export it coarser"
        )
    if path.suffix.casefold() == ".stl":
        with path.open("rb") as stream:
            if promised := binary_stl_size(stream.read(_STL_HEADER.size), size):
                require_few_triangles(path, promised[0])


_FORMATS = {".stl": "STL", ".obj": "OBJ", ".dae": "COLLADA", ".glb": "binary glTF"}
_COLLADA_INSTANCE = re.compile(rb'<instance_geometry[^>]*? url="#([^"]*)"')
_COLLADA_BINDING = re.compile(rb"<bind_material>.*?</bind_material>", re.DOTALL)
_CACHE_BYTES = 256_000_000
_CACHE_FILES = 1024


@dataclass(frozen=True, slots=True, eq=False)
class MeshPart:
    """The triangles of one colour. The arrays are shared through the cache, so they are read-only."""

    vertices: NDArray[np.float32]  # (n, 3) [m]
    faces: NDArray[np.uint32]  # (m, 3), anticlockwise seen from outside
    colour: Colour | None  # from the file's own material


# By path, size and time of change; a broken file's entry is its error. The newest use is last.
_cache: OrderedDict[tuple[Path, int, int], tuple[MeshPart, ...] | MetError] = OrderedDict()
_lock = threading.Lock()


def read_mesh(path: Path) -> tuple[MeshPart, ...]:
    """Return the parts of a mesh file, with its scene's transforms and its units applied.

    As in RViz, COLLADA's up_axis is ignored: the file's coordinates are the link's.
    """
    if not is_file(path):
        raise MetError(f"mesh {path} is missing; put it there, or correct the model")
    if path.suffix.casefold() not in _FORMATS:
        raise MetError(f"mesh {path} is not STL, OBJ, COLLADA (.dae) or binary glTF (.glb); export it as one of those")
    # Almost any binary file passes for STL, and would be copied into a recording. A store's blobs have no suffix.
    if (real := path.resolve()).suffix.casefold() not in (*_FORMATS, ""):
        raise MetError(f"mesh {path} is a link to {real.name}, which is not a mesh; put the mesh itself there")
    try:
        status = path.stat()
        key = (path, status.st_size, status.st_mtime_ns)
        with _lock:
            if key not in _cache:
                try:
                    _cache[key] = _read_parts(path)
                except MetError as error:
                    _cache[key] = copy(error)  # without the traceback, which holds the file's bytes
                _trim_cache()
            _cache.move_to_end(key)
            parts = _cache[key]
    except OSError as error:
        raise MetError(f"mesh {path} cannot be read ({error.strerror}); check its permissions") from error
    if isinstance(parts, MetError):
        raise copy(parts)
    return parts


def mesh_notes(manipulator: Manipulator) -> list[MeshNote]:
    """Read every mesh that exists, and return a sentence for each that cannot be used."""
    notes = []
    for path in filter(is_file, mesh_paths(manipulator)):
        try:
            read_mesh(path)
        except MetError as error:
            notes.append(unusable_mesh_note(path, error))
    return notes


def unusable_mesh_note(path: Path, error: MetError) -> MeshNote:
    note = MeshNote(f"The {error}. Until then a stand-in shape is drawn.")
    note.path = path
    return note


def _trim_cache() -> None:
    sizes = [
        0 if isinstance(parts, MetError) else sum(part.vertices.nbytes + part.faces.nbytes for part in parts)
        for parts in _cache.values()
    ]
    while len(sizes) > 1 and (len(sizes) > _CACHE_FILES or sum(sizes) > _CACHE_BYTES):
        _cache.popitem(last=False)
        del sizes[0]


def _read_parts(path: Path) -> tuple[MeshPart, ...]:
    require_within_limits(path)
    content = path.read_bytes()
    if content.startswith(b"version https://git-lfs"):
        raise MetError(f"mesh {path} is only a Git LFS pointer; run `git lfs pull` in its repository")
    by_colour: dict[Colour | None, list[tuple[Array, NDArray[np.int64]]]] = {}
    triangles = 0
    with _quietly():
        try:
            for vertices, faces, colour in _placed_meshes(path, content):
                triangles += len(faces)
                require_few_triangles(path, triangles)
                by_colour.setdefault(colour, []).append((vertices, faces))
        except MetError:
            raise
        except Exception as error:  # the parsers raise whatever the damage leads them to
            kind = _FORMATS[path.suffix.casefold()]
            raise MetError(f"mesh {path} is not valid {kind} ({one_line(error)}); export it again") from error
        parts = tuple(_joined(pieces, colour) for colour, pieces in by_colour.items())
    if not parts:
        raise MetError(f"mesh {path} is empty or damaged: it has no triangles that can be read; export it again")
    if not all(np.isfinite(part.vertices).all() for part in parts):
        raise MetError(f"mesh {path} has coordinates that are not finite; export it again")
    return parts


def _placed_meshes(path: Path, content: bytes) -> Iterator[tuple[Array, NDArray[np.int64], Colour | None]]:
    import trimesh

    kind = path.suffix.casefold()[1:]
    if kind == "stl" and (promised := binary_stl_size(content, len(content))):
        if path.resolve().suffix:  # some exporters pad the file; a blob with no suffix has to be exact
            content = content[: promised[1]]
    elif kind in ("stl", "obj"):
        content = content.decode("utf-8-sig", errors="replace").encode()  # only names and comments are not ASCII
    scene = _scene(content, kind, path)
    if kind == "dae" and not {name.decode(errors="replace") for name in _COLLADA_INSTANCE.findall(content)} <= set(
        scene.geometry
    ):
        # pycollada drops a shape whose material is broken, and the shape matters more than its colour.
        unpainted = _scene(_COLLADA_BINDING.sub(b"", content), kind, path)
        scene = max(scene, unpainted, key=lambda candidate: len(candidate.geometry))
    for node in scene.graph.nodes_geometry:
        pose, name = scene.graph[node]
        mesh = scene.geometry[name]
        if not isinstance(mesh, trimesh.Trimesh) or not len(mesh.faces):
            continue
        if not 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices):
            raise ValueError("a face names a vertex that does not exist")
        metres = trimesh.units.unit_conversion(mesh.units, "meters") if kind == "dae" and mesh.units else 1.0
        vertices = (np.asarray(mesh.vertices) @ pose[:3, :3].T + pose[:3, 3]) * metres
        faces = np.asarray(mesh.faces)
        yield vertices, faces[:, ::-1] if np.linalg.det(pose[:3, :3]) < 0.0 else faces, mesh_colour(mesh)


def _scene(content: bytes, kind: str, path: Path) -> Any:
    import trimesh

    side_files: Any = SideFiles(path)
    return trimesh.load_scene(io.BytesIO(content), file_type=kind, resolver=side_files, process=False)


def _joined(pieces: list[tuple[Array, NDArray[np.int64]]], colour: Colour | None) -> MeshPart:
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in pieces[:-1])])
    part = MeshPart(
        np.concatenate([vertices for vertices, _ in pieces]).astype(np.float32),
        np.concatenate([faces + start for (_, faces), start in zip(pieces, starts, strict=True)]).astype(np.uint32),
        colour,
    )
    part.vertices.flags.writeable = part.faces.flags.writeable = False
    return part


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back the parsers' remarks on normals, bump maps and other things that MET does not use."""
    logger = logging.getLogger("trimesh")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        logger.disabled = was_disabled


_MOST_TEXTURE_SAMPLES = 4096


class SideFiles:
    """A trimesh resolver that finds a mesh's materials and textures, only near it and on the local disk.

    Each part of a mesh takes a colour from its texture, so a private picture could be copied pixel by pixel.
    """

    def __init__(self, mesh: Path) -> None:
        self._mesh = mesh.absolute()

    def get(self, name: str) -> bytes:
        written = unquote(name.strip()).replace("\\", "/").removeprefix("file://")
        # With its leading slashes gone, a path cannot name another computer.
        for relative in (written.lstrip("/"), written.rpartition("/")[2]):
            path = find_in_any_case(self._mesh.parent / relative)
            if path and belongs_to_mesh(path, self._mesh) and path.stat().st_size <= MAX_MESH_BYTES:
                content = path.read_bytes()
                is_text = path.suffix.casefold() == ".mtl"
                return content.decode("utf-8-sig", errors="replace").encode() if is_text else content
        raise FileNotFoundError(name)

    __getitem__ = get


def mesh_colour(mesh: Any) -> Colour | None:
    """Return the colour that the file gives a trimesh.Trimesh, if it gives one."""
    visual = mesh.visual
    if visual.kind == "vertex":
        red, green, blue, _ = (visual.vertex_colors.mean(axis=0) / 255).tolist()
        return red, green, blue, 1.0
    material: Any = getattr(visual, "material", None)
    if hasattr(material, "baseColorFactor"):  # from COLLADA
        image, rgba = material.baseColorTexture, material.baseColorFactor
    elif material is not None:  # from an OBJ, where trimesh makes up a grey and a texture for what is not given
        image = material.image if material.image and "file_path" in material.image.info else None
        rgba = material.diffuse if "kd" in material.kwargs else None
    else:
        return None
    if image is not None and (mean := _mean_colour(image, visual.uv, mesh)):
        return mean
    if rgba is None:
        return None
    red, green, blue, alpha = (np.asarray(rgba) / 255).tolist()
    # Exporters disagree on whether 0 is clear or opaque, and nobody means a part to be invisible.
    return red, green, blue, alpha or 1.0


def _mean_colour(image: Any, uv: Any, mesh: Any) -> Colour | None:
    """Average the texture over the surface, since an atlas is mostly background or other parts' colours."""
    try:
        pixels = np.asarray(image.convert("RGB"))
    except (OSError, ValueError):  # a damaged texture does not spoil the shape
        return None
    mean = pixels.mean(axis=(0, 1)) if uv is None else _surface_mean(pixels, np.asarray(uv), mesh)
    red, green, blue = (mean / 255).tolist()
    return red, green, blue, 1.0


def _surface_mean(pixels: Any, uv: Any, mesh: Any) -> Any:
    areas = np.nan_to_num(mesh.area_faces, posinf=0.0) + 1e-30
    random = np.random.default_rng(0)
    faces = random.choice(len(areas), _MOST_TEXTURE_SAMPLES, p=areas / areas.sum())
    shares = random.dirichlet(np.ones(3), _MOST_TEXTURE_SAMPLES)
    u, v = np.nan_to_num(np.einsum("sc,scd->ds", shares, uv[np.asarray(mesh.faces)[faces], :2]) % 1.0)
    height, width = pixels.shape[:2]
    return pixels[((1.0 - v) * height).astype(int).clip(0, height - 1), (u * width).astype(int) % width].mean(axis=0)

"""Finding the files that a URDF or xacro names, with no ROS and no network, and deciding which it may read.

A stranger's model must not copy private files into a saved model or a recording. Every such test is made on a file's
real path, so neither ".." nor a symbolic link leads out.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from met_gui.errors import MetError
from met_gui.files.places import find_in_any_case, is_file, is_folder
from met_gui.model.notes import Remarks
from met_gui.model.urdf.document import parse_xml, read_xml_bytes

ROS_PATHS = ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")

_NEAR_ANCESTORS = 4  # from src/repository/package/urdf up to src
_NEIGHBOUR_DEPTH = 2
_PICKED_DEPTH = 4
_MOST_FOLDERS_SEARCHED = 2000  # below each starting folder, which may be someone's whole home

# `file://$(find pkg)/mesh.stl` expands to both schemes. A third slash is a common slip.
_IN_PACKAGE = re.compile(r"(?:file:/+)?(?:package|model):/+([^/]+)/*(.*)", re.IGNORECASE | re.DOTALL)
_LOCAL_PREFIX = re.compile(r"^file:(//localhost(?=/)|///(?=[a-z]:)|//)?", re.IGNORECASE)
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


class FileFinder:
    """Resolves package:// and file references. Use one for each reading of a model, since it caches folders."""

    def __init__(self, model: Path, picked: Sequence[Path], remarks: Remarks) -> None:
        self._model = model
        self._picked = list(picked)
        self._remarks = remarks
        self._ancestors = list(dict.fromkeys([*model.parents, *model.resolve().parents]))
        self._near = [folder for folder in model.parents[:_NEAR_ANCESTORS] if folder != folder.parent]
        self._indexes: dict[tuple[Path, int], dict[str, list[Path]]] = {}
        self._located: dict[tuple[str, Path], Path] = {}

    def locate(self, reference: str, beside: Path | None = None) -> Path:
        """Return the file meant, or the best guess at where it should be. ``beside`` anchors a relative path."""
        key = (reference.strip().replace("\\", "/"), beside or self._model.parent)
        if key not in self._located:
            self._located[key] = Path(os.path.normpath(self._search(*key)))
        return self._located[key]

    def missing_package(self, reference: str) -> str | None:
        """Return the name of the package in ``reference``, if there is one and it is nowhere to be found."""
        package = named_package(reference)
        return package if package and next(self.package_folders(package), None) is None else None

    def given_folders(self) -> list[Path]:
        """Return the folders that the user has named, here or in the environment."""
        return [*self._picked, *_ros_folders(), *_ament_folders()]

    def _search(self, reference: str, beside: Path) -> Path:
        if match := _IN_PACKAGE.fullmatch(reference):
            return self._search_package(unquote(match[1]), match[2])
        local = _LOCAL_PREFIX.sub("", reference)
        if local.startswith("//") and not Path(local).drive:  # only Windows gives two slashes a meaning
            local = "/" + local.lstrip("/")
        on_another_computer = local.startswith("//") and Path(local).drive != self._model.drive
        if _REMOTE.match(local) or on_another_computer:
            local = local.rpartition("/")[2]  # a copy beside the model serves; nothing is fetched
        if found := _existing(beside, local):
            return found
        # The path may be relative to the package, or come from its author's computer.
        parts = [part for part in local.split("/") if part not in ("", ".", "..")][-8:]
        for start in range(len(parts)):
            for folder in [*self._picked, *self._near[: 3 if start < len(parts) - 1 else 1]]:
                if found := self._substitute(folder, "/".join(parts[start:])):
                    return found
        return beside / unquote(local)

    def _search_package(self, package: str, inner: str) -> Path:
        first = None
        for folder in self.package_folders(package):
            if found := _existing(folder, inner):
                return found
            first = first or folder
        # A package may be installed from description/, and downloading renames its folder: arm_description-main.
        parts, folders = inner.split("/"), [first / "description"] if first else self._near[:3]
        for start in range(min(max(len(parts) - 1, 1), 8)):  # in a picked folder, the address may have folders to spare
            for folder in [*self._picked, *(folders if not start else ())]:
                if found := self._substitute(folder, "/".join(parts[start:])):
                    return found
        return (first or self._model.parent / package) / unquote(inner)

    def _substitute(self, folder: Path, inner: str) -> Path | None:
        found = _existing(folder, inner)
        if found is None or found == self._model:
            return None
        self._remarks.add("Some files are not where the model says, so their namesakes in {} are used.", str(folder))
        return found

    def package_folders(self, package: str) -> Iterator[Path]:
        """Yield the folders that may be the package, likeliest first, looking no further than needed."""
        places = [
            *((folder, _PICKED_DEPTH) for folder in self._picked),
            *((folder, 0) for folder in self._ancestors),
            *((folder, _PICKED_DEPTH) for folder in _ros_folders()),
            *((folder, 1) for folder in _ament_folders()),
            *((folder, _NEIGHBOUR_DEPTH) for folder in self._near),
        ]
        for place in places:
            if place not in self._indexes:
                self._indexes[place] = _index(*place)
            yield from self._indexes[place].get(package.casefold(), ())


def named_package(reference: str) -> str | None:
    match = _IN_PACKAGE.fullmatch(reference.strip().replace("\\", "/"))
    return unquote(match[1]) if match else None


def _ros_folders() -> list[Path]:
    return _folders_in("ROS_PACKAGE_PATH")


def _ament_folders() -> list[Path]:
    return [prefix / "share" for prefix in _folders_in("AMENT_PREFIX_PATH")]


def _folders_in(variable: str) -> list[Path]:
    return [Path(entry).absolute() for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _index(top: Path, depth: int) -> dict[str, list[Path]]:
    """Return the folders down to ``depth`` below ``top``, by their package.xml's name and then by their own."""
    folders = list(islice(_walk(top, depth), _MOST_FOLDERS_SEARCHED))
    index: dict[str, list[Path]] = {}
    for name, folder in [*((declared_name(f), f) for f in folders), *((f.name, f) for f in folders)]:
        if name:
            index.setdefault(name.casefold(), []).append(folder)
    return index


def _walk(top: Path, depth: int) -> Iterator[Path]:
    yield top
    level = [top]
    for _ in range(depth):
        parents, level = level, []
        for parent in parents:
            children = _subfolders(parent)
            yield from children
            level += children


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return sorted(Path(entry) for entry in entries if not entry.name.startswith(".") and entry.is_dir())
    except OSError:
        return []


def declared_name(folder: Path) -> str | None:
    manifest = folder / "package.xml"
    try:
        return parse_xml(read_xml_bytes(manifest)).findtext("name", "").strip() if is_file(manifest) else None
    except MetError:  # another package's broken manifest is no reason to refuse this model
        return None


def _existing(folder: Path, inner: str) -> Path | None:
    """Return the file at ``inner``, as written or with %20 and the like decoded, in whatever case the disk has."""
    for spelling in dict.fromkeys([inner, unquote(inner)]):
        if found := find_in_any_case(folder / spelling):
            return found
    return None


_MODEL_FOLDERS = ("urdf", "xacro", "robots", "meshes")  # one of these marks a package that has lost its package.xml
_PACKAGE_FOLDERS = (*_MODEL_FOLDERS, "config")
_MODEL_PARTS = (".xacro", ".urdf", ".stl", ".obj", ".dae", ".glb")
_TEXTURE_FOLDERS = ("materials", "textures", "texture", "images")


class Confinement:
    """The files that one xacro may include, load or draw."""

    def __init__(self, model: Path, finder: FileFinder, argument_values: Iterable[str]) -> None:
        self._model, self._finder = model, finder
        self._own = {_real(model.parent), _real(model).parent}
        self._given = [_real(folder) for folder in finder.given_folders()]
        self._given_files = {_real(Path(value)) for value in argument_values if is_file(Path(value))}

    def allows(self, path: Path, reference: str) -> bool:
        """Whether the file at ``path``, which the xacro wrote as ``reference``, may be read."""
        real = _real(path)
        if not is_file(real):  # a pipe or a device
            return False
        if real in self._given_files or any(_holds(folder, real) for folder in self._given):
            return True
        return any(_holds_unshared(folder, real) for folder in self._folders(path, real, named_package(reference)))

    def _folders(self, path: Path, real: Path, package: str | None) -> Iterator[Path]:
        yield from self._own
        for folder in real.parents:
            if name := declared_name(folder):
                # A symlink install holds links to its package's source, which may be anywhere.
                found = self._finder.package_folders(name)
                if any(_real(each) == folder or path.is_relative_to(each) for each in found):
                    yield folder
            elif _looks_like_package(folder) and folder in self._unlinked_folders(folder.name):
                yield from (folder / inner for inner in _PACKAGE_FOLDERS)
        if package and real.suffix.casefold() in _MODEL_PARTS:
            yield from self._unlinked_folders(package)

    def _unlinked_folders(self, name: str) -> Iterator[Path]:
        """Yield the real folders of this name around the model. With no package.xml, a link to one is not trusted."""
        for folder in self._finder.package_folders(name):
            above = next((above for above in self._model.parents if folder.is_relative_to(above)), None)
            if above and (real := _real(folder)) == _real(above) / folder.relative_to(above) and not _is_shared(real):
                yield real


def belongs_to_mesh(path: Path, mesh: Path) -> bool:
    """Whether a material or a texture is in the mesh's folder, in its package, or in a folder of textures near it."""
    real = _real(path)
    for folder in {_real(mesh.parent), _real(mesh).parent}:
        packages = [above for above in folder.parents if is_file(above / "package.xml")][:1]
        near = [above / name for above in folder.parents[:3] for name in _TEXTURE_FOLDERS]
        if any(_holds_unshared(place, real) for place in (folder, *packages, *near)):
            return True
    return False


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def _looks_like_package(folder: Path) -> bool:
    return any(is_folder(folder / inner) for inner in _MODEL_FOLDERS)


def _holds(folder: Path, file: Path) -> bool:
    """Whether the file is below the folder, and not hidden there as .ssh and .git are."""
    return file.is_relative_to(folder) and not any(part.startswith(".") for part in file.relative_to(folder).parts)


def _holds_unshared(folder: Path, file: Path) -> bool:
    """As ``_holds``, but the subfolders of a shared folder are other people's business."""
    return _holds(folder, file) and (file.parent == folder or not _is_shared(folder))


def _is_shared(folder: Path) -> bool:
    """Whether it is the home folder, the temporary folder, or one above them."""
    homes = os.path.expanduser("~"), tempfile.gettempdir()  # noqa: PTH111  # Path.home raises if there is none
    return any(_real(Path(home)).is_relative_to(folder) for home in homes)

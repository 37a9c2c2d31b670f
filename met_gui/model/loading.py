"""Reading a manipulator by a bundled arm's name or from a file of any known kind."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from met_gui import paths
from met_gui.errors import MetError, unknown_name, within
from met_gui.files.places import PathLike, is_file, is_folder
from met_gui.files.toml_file import toml_kind
from met_gui.model.manipulator import Manipulator
from met_gui.model.meshes import mesh_paths, require_within_limits
from met_gui.model.mjcf.compiling import compile_mjcf, is_mjcf
from met_gui.model.notes import MeshNote, Remarks, list_names
from met_gui.model.scene_file import with_scene_file
from met_gui.model.toml.reader import read_model_toml
from met_gui.model.urdf.reader import is_xacro, read_urdf

MODEL_SUFFIXES = (".toml", ".urdf", ".xacro", ".xml", ".mjcf")
_KINDS = "a .toml, .urdf, .xacro or .xml file"
_EXAMPLES = paths.RESOURCES / "models"


def bundled_arms() -> list[str]:
    return sorted(path.stem for path in paths.MANIPULATORS.glob("*.toml"))


def example_models() -> list[str]:
    """Return the names of the mechanisms that show closed chains, beams and payloads."""
    return sorted(path.stem for path in _EXAMPLES.glob("*.toml"))


def model_path(name_or_path: PathLike) -> Path:
    """Return the absolute path of a bundled arm, of an example or of a model file that exists."""
    text = _text(name_or_path, "a bundled arm's name or a model's path")
    if text.casefold() in bundled_arms():
        return paths.MANIPULATORS / f"{text.casefold()}.toml"
    if text.casefold() in example_models():
        return _EXAMPLES / f"{text.casefold()}.toml"
    path = _absolute(text)
    if is_file(path):
        if path.suffix.casefold() not in MODEL_SUFFIXES:
            raise MetError(f"{path} is not a kind of model that MET reads; choose {_KINDS}")
        return path
    if text.strip() and is_folder(path):
        inside = [str(model.relative_to(path)) for folder in (path, path / "urdf") for model in _models_in(folder)]
        raise MetError(f"{path} is a folder; choose {f'a file in it: {list_names(inside)}' if inside else _KINDS}")
    if Path(text).name == text and not path.suffix:
        raise unknown_name("arm", text, [*bundled_arms(), *example_models()]).with_hint(f"or give the path of {_KINDS}")
    if neighbours := [model.name for model in _models_in(path.parent)]:
        raise unknown_name("file", path.name, neighbours).at(f"{path} does not exist")
    raise MetError(f"{path} does not exist; check the path")


def read_model(
    name_or_path: PathLike,
    *,
    packages: Iterable[PathLike] = (),
    arguments: Mapping[str, str] | None = None,
    scene: PathLike | None = None,
) -> Manipulator:
    """Return the checked manipulator, in its ``scene`` if one is given. Meshes are looked for but not read.

    ``packages`` are more folders in which to look for ROS packages; a xacro may read them.
    ``arguments`` are xacro's, and stand for the environment variables that it asks for.
    """
    path = model_path(name_or_path)
    folders = _package_folders(packages)
    if arguments is not None and not isinstance(arguments, Mapping):
        raise MetError(f"the xacro arguments are {arguments!r}; give a mapping of names to values")
    if arguments and not is_xacro(path):
        raise MetError(f"{path} is not a xacro file, so it takes no arguments; leave them out")
    if toml_kind(path) == "scene":
        raise MetError(f"{path} is a scene, which has no arm; name an arm, and give this as its scene (--scene)")
    remedy = "correct the paths"
    if path.suffix.casefold() == ".toml":
        arm = read_model_toml(path)
    elif not is_xacro(path) and is_mjcf(path):
        arm = _read_mjcf(path)
    else:
        arm, remedy = read_urdf(path, packages=folders, arguments=arguments), "pick the package's folder"
    with within(path):
        arm = _with_meshes_checked(arm, remedy)
    return arm if scene is None else with_scene_file(arm, _absolute(_text(scene, "a scene's path")))


def _read_mjcf(path: Path) -> Manipulator:
    remarks = Remarks()
    with within(path):
        compiled = compile_mjcf(path, remarks)
        from met_gui.model.mjcf.reader import manipulator_of  # only now is MuJoCo known to be there

        return manipulator_of(compiled, path, remarks)


def _with_meshes_checked(arm: Manipulator, remedy: str) -> Manipulator:
    missing = []
    for mesh in mesh_paths(arm):
        if is_file(mesh):
            with contextlib.suppress(OSError):  # mesh_notes tells of a file that cannot be read
                require_within_limits(mesh)
        else:
            missing.append(mesh)
    if not missing:
        return arm
    names, place = list_names(mesh.name for mesh in missing), f"the first belongs in {missing[0].parent}"
    return arm.with_notes(
        [MeshNote(f"Mesh files are missing, so a stand-in shape is drawn for each of {names} ({place}); {remedy}.")]
    )


def _package_folders(packages: Iterable[PathLike]) -> list[Path]:
    entries = packages if np.iterable(packages) and not isinstance(packages, str) else [packages]
    folders = [_absolute(_text(entry, "a package folder's path")) for entry in entries]
    for folder in folders:
        if not is_folder(folder):
            raise MetError(f"{folder} is not a folder; pick the package's folder, or one that holds it")
    return folders


def _text(value: object, wanted: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise MetError(f"{value!r} is not text; give {wanted}")
    return os.fsdecode(value)


def _absolute(text: str) -> Path:
    # Links are not followed: a workspace made of links has its packages beside the link.
    return Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111


def _models_in(folder: Path) -> list[Path]:
    try:
        files = sorted(folder.iterdir())
    except (OSError, ValueError):
        return []
    return [path for path in files if path.suffix.casefold() in MODEL_SUFFIXES and path.name != "package.xml"]

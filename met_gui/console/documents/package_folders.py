"""The folders of ROS packages that the user has picked, remembered for each model file."""

from collections.abc import Iterable
from pathlib import Path

from met_gui.console.preferences import Preferences


def _key(file: str) -> str:
    return f"packages.{Path(file).expanduser().resolve()}"


def package_folders(preferences: Preferences, file: str, given: Iterable[Path]) -> tuple[Path, ...]:
    picked = [folder for folder in map(Path, preferences.texts(_key(file))) if folder.is_dir()]
    return tuple(dict.fromkeys([*picked, *given]))


def remember_package_folder(preferences: Preferences, file: str, folder: Path) -> None:
    preferences.set(_key(file), list(dict.fromkeys([str(folder), *preferences.texts(_key(file))])))

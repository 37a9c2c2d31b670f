"""The stage's commands as a scenario file spells them, both ways."""

from pathlib import Path

from met_gui.files.toml_file import Table
from met_gui.model.manipulator import Manipulator
from met_gui.simulation.commands import Command


class SpaceKeys(Table):
    """Of a [[command]]."""


def read_command(table: SpaceKeys, model: Manipulator, folder: Path) -> list[Command] | None:
    return None


def written_command(command: Command, model: Manipulator) -> dict[str, object] | None:
    return None

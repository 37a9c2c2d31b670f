"""The stage's commands. Their operations have the codes from 300 on."""

from met_gui.simulation.commands import Command

# These names are stored in recordings.
STORED: dict[str, type[Command]] = {}

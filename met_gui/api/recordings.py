"""Recordings as scripts see them."""

import os

from met_gui.files.places import checked_path
from met_gui.simulation.recording import reader
from met_gui.simulation.run import Run


def read_recording(path: str | os.PathLike[str]) -> Run:
    """Open an MCAP recording that MET made, also one that was cut short."""
    return reader.read_recording(checked_path(path))

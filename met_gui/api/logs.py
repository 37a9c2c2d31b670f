"""The public way to open a log."""

import os
from collections.abc import Mapping, Sequence

from met_gui.api.arm import Arm
from met_gui.errors import MetError
from met_gui.files.places import PathLike, checked_path
from met_gui.logs import reader
from met_gui.logs.log import Log
from met_gui.logs.mapping import read_mapping


def read_log(
    path: PathLike | Sequence[PathLike], arm: Arm | None = None, channels: Mapping[str, object] | PathLike | None = None
) -> Log:
    """Open a log in one file or several: CSV, MATLAB, a ROS bag or one of MET's recordings.

    It is a Run, evenly sampled and in SI units at the joints, with NaN in its gaps. Read its ``notes``. ``channels``
    says what the columns hold, where their headings do not: a mapping file, or a dictionary such as
    ``{"time": "t", "x.position": ("q", "mm"), "x.torque": ("volts", 35.15)}``.
    """
    if arm is not None and not isinstance(arm, Arm):
        raise MetError(f"a log's arm comes from met_gui.load, and cannot be {arm!r}; give a mapping as channels=")
    paths = [checked_path(each) for each in (path if isinstance(path, list | tuple) else [path])]
    if not (channels is None or isinstance(channels, Mapping | str | os.PathLike)):
        raise MetError(f"channels cannot be {channels!r}; give a dictionary, or the path of a mapping file")
    given = channels if channels is None or isinstance(channels, Mapping) else read_mapping(checked_path(channels))
    return reader.read_log(paths, arm._model if arm else None, given)

"""Files that are unpacked from another, as a recording's meshes are, and that last only as long as the process."""

import atexit
import contextlib
import tempfile
from functools import cache
from pathlib import Path

from met_gui.files.places import is_file
from met_gui.files.writing import atomic_write


@cache
def unpacking_folder() -> Path:
    """Its files are named by their contents, so all recordings share it."""
    place = tempfile.TemporaryDirectory(prefix="met-meshes-")
    atexit.register(place.cleanup)
    return Path(place.name).resolve()


def lasting_path(path: Path, folder: Path) -> Path:
    """Return a path that a file in ``folder`` can refer to. An unpacked file is first copied there."""
    if not (is_file(path) and path.resolve().is_relative_to(unpacking_folder())):
        return path
    copy = folder / path.resolve().relative_to(unpacking_folder())
    if not is_file(copy):
        with contextlib.suppress(OSError):  # the writing then says what is wrong
            copy.parent.mkdir(exist_ok=True)
        with atomic_write(copy, overwrite=False) as file:
            file.write(path.read_bytes())
    return copy

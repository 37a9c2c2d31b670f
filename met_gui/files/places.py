"""Paths that users give, and saying where a refusal arose."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from met_gui.errors import MetError


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put ``place``, such as a file or "joint 'elbow'", before the message of any MetError from the block."""
    try:
        yield
    except MetError as error:
        raise MetError(f"{place}: {error}") from error.__cause__


def checked_path(path: object, suffix: str = "") -> Path:
    """With a suffix, refuse any other: writing under another kind of file's name could destroy one."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise MetError(f"{path!r} is not a path; give a file's name as text or as a Path")
    if not os.fsdecode(path).casefold().endswith(suffix):
        raise MetError(f"cannot write {os.fsdecode(path)}: end the name in {suffix}")
    return Path(os.path.expanduser(os.fsdecode(path)))  # noqa: PTH111  # Path's own raises for an unknown user


def resolve(text: str, folder: Path) -> Path:
    """Return a path from a file in ``folder``, which may have been written on Windows."""
    return folder / checked_path(text.replace("\\", "/"))


def relative_path(path: Path, folder: Path) -> str:
    """Return a path as a file in ``folder`` should spell it."""
    path = path.absolute()
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()

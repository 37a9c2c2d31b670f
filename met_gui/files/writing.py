"""Writing a file so that it appears whole or not at all."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from met_gui.errors import MetError


def write_failure(path: Path, error: OSError) -> MetError:
    """Return the refusal that explains why ``path`` could not be written."""
    if isinstance(error, FileExistsError):
        return MetError(f"{path} already exists; choose another name, or remove it first")
    return MetError(f"cannot write {path}: {error.strerror or error}; choose another place")


@contextmanager
def atomic_write(path: Path, *, replace: bool = True) -> Iterator[BinaryIO]:
    """Yield a stream that becomes ``path`` only if the block ends well."""
    target = Path(os.path.realpath(path))  # a link keeps pointing at its file
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        if target.exists() and not (replace and os.access(target, os.W_OK)):
            raise PermissionError(errno.EACCES, "it is read-only") if replace else FileExistsError
        if target.exists() and not target.is_file():  # the draft would take the place of a device or a pipe
            raise OSError(errno.EINVAL, "it is a folder" if target.is_dir() else "it is not a plain file")
        stream = draft.open("xb")
        try:
            with stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if not replace:
                target.touch(exist_ok=False)  # claims the name, in case another writer came meanwhile
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise write_failure(path, error) from error

"""Writing a file so that it appears whole or not at all."""

import os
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
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        if not replace and path.exists():
            raise FileExistsError
        stream = draft.open("xb")
        try:
            with stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if not replace:
                path.touch(exist_ok=False)  # claims the name, in case another writer came meanwhile
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise write_failure(path, error) from error

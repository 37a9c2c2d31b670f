"""Reading a text file of bounded size."""

from pathlib import Path

from met_gui.errors import MetError


def read_text(path: Path, *, kind: str, largest: int) -> str:
    try:
        if path.exists() and not path.is_file():  # opening a pipe would wait for ever
            raise MetError(f"{path} is not a file; choose a {kind} file")
        with path.open("rb") as stream:
            content = stream.read(largest + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise MetError(f"cannot read the {kind} file {path}: {reason}; check the path") from error
    if len(content) > largest:
        raise MetError(f"{path} is over {largest // 10**6} MB, the limit for a {kind} file; choose a smaller one")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise MetError(f"{path}: line {line} is not UTF-8 text; save the file with the UTF-8 encoding") from error

"""Writing tidy TOML: plain values first, then tables, each under its heading."""

import json
import re
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from pathlib import Path

from met_gui.errors import MetError
from met_gui.files.toml_file import FORMAT
from met_gui.files.writing import atomic_write

_WIDTH = 120


class Inline(dict[str, object]):
    """An inline table, written on one line in braces."""


def toml_text(document: Mapping[str, object]) -> str:
    """Return a file's text, ``format`` line included. Keys whose value is None are left out; floats are exact."""
    return "\n".join(_table_lines({"format": FORMAT, **document}, "")) + "\n"


def write_toml_text(text: str, path: Path, *, overwrite: bool = False) -> None:
    """Write the file whole or not at all."""
    try:
        content = text.encode()
    except UnicodeEncodeError as error:
        near = text[max(0, error.start - 30) : error.end + 30]
        raise MetError(f"cannot write {path}: a name near {near!r} is not valid text; rename it") from error
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(content)


def _is_table(value: object) -> bool:
    return isinstance(value, Mapping) and not isinstance(value, Inline)


def _is_table_list(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(_is_table, value))


def _holds_only_tables(table: Mapping[str, object]) -> bool:
    members = [value for value in table.values() if value is not None]
    return bool(members) and all(map(_is_table, members))


def _table_lines(table: Mapping[str, object], prefix: str) -> Iterator[str]:
    for key, value in table.items():
        if value is not None and not _is_table(value) and not _is_table_list(value):
            yield entry_text(key, value)
    for key, value in table.items():
        heading = prefix + _key(key)
        if isinstance(value, Mapping) and _is_table(value):
            if not _holds_only_tables(value):  # [pose.home] needs no [pose] above it
                yield f"\n[{heading}]"
            yield from _table_lines(value, heading + ".")
        elif isinstance(value, list | tuple) and _is_table_list(value):
            for member in value:
                yield f"\n[[{heading}]]"
                yield from _table_lines(member, heading + ".")


def entry_text(key: str, value: object) -> str:
    line = f"{_key(key)} = {value_text(value)}"
    if len(line) > _WIDTH and isinstance(value, list | tuple):
        return "\n".join([f"{_key(key)} = [", *(f"    {value_text(member)}," for member in value), "]"])
    return line


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else value_text(key)


def value_text(value: object) -> str:
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # JSON's escapes are TOML's, but DEL
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        return repr(float(value) + 0.0).removesuffix(".0")  # adding zero turns -0.0 into 0.0
    if isinstance(value, Mapping):
        entries = [f"{_key(key)} = {value_text(member)}" for key, member in value.items() if member is not None]
        return "{ " + ", ".join(entries) + " }" if entries else "{}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(value_text, value)) + "]"
    raise TypeError(f"TOML has no way to write {value!r}")

"""Writing a study file. When it replaces the text of one that a person wrote, their comments and layout are kept."""

import re
import tomllib
from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from met_gui.analysis.studies.study import StudyFile
from met_gui.files.toml_text import Inline, toml_text

_Keys = Mapping[str, Any]
_HEADING = r"[ \t]*\[\[[ \t]*vary[ \t]*\]\]"
_STRING = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""


def _entry(key: str, value: object) -> str:
    return toml_text({key: Inline(value) if isinstance(value, dict) else value}).partition("\n")[2].rstrip("\n")


def _comment(line: str) -> str:
    """Return the comment that ends a line, with the space before it."""
    found = re.fullmatch(rf"""(?:{_STRING}|[^#"'])*?(\s*#.*)""", line)
    return found[1] if found else ""


def _edited(text: str, old: _Keys, new: _Keys) -> str:
    """Return one table's text with only the lines of the keys that differ written again."""
    lines = text.rstrip("\n").split("\n")
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            at = next((k for k, line in enumerate(lines) if re.match(rf"\s*{key}\s*=", line)), None)
            comment = "" if at is None else _comment(lines[at])
            written = _entry(key, new[key]) + comment if key in new else comment.strip()
            at, replaced = (len(lines), 0) if at is None else (at, 1)
            lines[at : at + replaced] = [written] if written else []
    return "\n".join(lines) + "\n"


def _as_read(keys: _Keys) -> dict[str, Any]:
    """Return them as TOML gives them back, so that 1 equals 1.0 and a pair a list."""
    return tomllib.loads("\n".join(_entry(key, value) for key, value in keys.items()))


def _in_place(earlier: str, head: _Keys, tables: list[_Keys]) -> str:
    first, *blocks = re.split(rf"(?m)(?<=\n\n)(?=(?:[ \t]*#.*\n)+{_HEADING})|(?<!\A)(?=^{_HEADING})", earlier)
    while any(lone := [not re.search(f"(?m)^{_HEADING}", block) for block in blocks]):  # the comments above a heading
        at = lone.index(True)
        blocks[at : at + 2] = ["".join(blocks[at : at + 2])]
    old_head = tomllib.loads(earlier)
    old_tables = old_head.pop("vary")
    written = [_edited(first, old_head, {"format": old_head["format"], **head})]

    def identities(listed: list[_Keys]) -> list[str]:
        return [
            repr([table.get(key) for key in ("parameter", "joint", "link", "command", "monitor")]) for table in listed
        ]

    for _, a, b, c, d in SequenceMatcher(None, identities(old_tables), identities(tables), False).get_opcodes():
        for old, table in zip_longest(zip(blocks[a:b], old_tables[a:b], strict=True), tables[c:d]):
            if table is not None:
                block, keys = old or ("[[vary]]", {})
                written.append(_edited(block, keys, table))
    return "\n".join(written)


def study_text(file: StudyFile, earlier: str = "") -> str:
    """Return the text of a study. ``earlier`` is that of the file which it was read from."""
    keys = file.model_dump(exclude_unset=True, exclude_none=True)
    tables: list[_Keys] = [_as_read(table) for table in keys.pop("vary")]
    head = _as_read(keys if tables else keys | {"vary": []})
    fresh = "\n".join([toml_text(head), *(_edited("[[vary]]", {}, table) for table in tables)])
    earlier = earlier.replace("\r\n", "\n").replace("\r", "\n")
    if not earlier or tomllib.loads(earlier) == (wanted := tomllib.loads(fresh)):
        return earlier or fresh
    try:
        if tomllib.loads(edited := _in_place(earlier, head, tables)) == wanted:
            return edited
    except ValueError:
        pass
    # A value that runs over several lines has changed, or the tables are inline. The comments then go to the top.
    return "".join(f"{comment.strip()}\n" for comment in map(_comment, earlier.split("\n")) if comment) + fresh

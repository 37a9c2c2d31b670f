"""Bringing TOML text up to date with changed values, while its comments, order and spelling stay."""

import re
import tomllib
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable, Table

from met_gui.errors import MetError
from met_gui.files.toml_text import Inline, entry_text, value_text

_LONGEST_INLINE = 110  # characters
_HEADING = r"[ \t]*\[[^\n#]*\][ \t]*(?:#[^\n]*)?"
_MARK = "\U0010fffd"  # for private use


def merged_text(text: str, new: dict[str, Any]) -> str:
    """Return ``text`` with just the changes that make it read as ``new``."""
    ending, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n").replace("\r", "\n")
    if (old := tomllib.loads(text)) != new:
        marked, leads = _without_leads(text.removesuffix("\n") + "\n")
        try:
            document = tomlkit.parse(marked)
            _merge_table(document, old, new, nested=False)
            text = _with_leads(tomlkit.dumps(document), leads)
            is_right = tomllib.loads(text) == new
        except (TOMLKitError, ValueError, LookupError):
            is_right = False
        if not is_right:
            raise MetError("its layout cannot be kept with these changes; save it under another name")
    return text.replace("\n", ending)


def _without_leads(text: str) -> tuple[str, list[str]]:
    """Take out the comments above each heading, and mark the heading. tomlkit would give them to the table before."""
    lines: list[str] = []
    leads: list[str] = []
    for line in text.split("\n"):
        if re.fullmatch(_HEADING, line):
            start = len(lines)
            while start and lines[start - 1].lstrip()[:1] in ("", "#"):
                start -= 1
            leads.append("".join(f"{each}\n" for each in lines[start:]))
            lines[start:] = [f"{line}#{_MARK}{len(leads) - 1}"]
        else:
            lines.append(line)
    return "\n".join(lines), leads


def _with_leads(text: str, leads: list[str]) -> str:
    written = ""
    for line in text.removesuffix("\n").split("\n"):
        heading, mark, number = line.partition(f"#{_MARK}")
        if mark or re.fullmatch(_HEADING, line):
            written = written.rstrip("\n") + "\n" + (leads[int(number)] if mark else "\n")
        written += heading + "\n"
    return written


def _are_tables(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)


def _merge_table(table: Any, old: dict[str, Any], new: dict[str, Any], *, nested: bool) -> None:
    """``nested`` tables lie in a list of tables, where what is added is written on one line if it fits."""
    for was, now in zip(old, new, strict=False) if isinstance(table, Table) else ():
        if was not in new and now not in old and old[was] == new[now] and isinstance(old[was], int | float):
            table.value._replace(was, now, table[was])  # a renamed key keeps its line; tomlkit has no public way
            old = {now if key == was else key: each for key, each in old.items()}
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        before = old.get(key)
        if value == before:
            continue
        if isinstance(before, dict) and isinstance(value, dict) and value:
            _merge_member(table, key, before, value, nested=nested)
        elif isinstance(before, list) and _are_tables(before) and _are_tables(value):
            _merge_list(table[key], before, value)
        else:
            table[key] = _item(key, value, nested=nested, inline=isinstance(table, InlineTable))


def _merge_member(owner: Any, key: str | int, old: dict[str, Any], new: dict[str, Any], *, nested: bool) -> None:
    if isinstance(owner[key], InlineTable) and old.keys() != new.keys():  # tomlkit would space it oddly
        owner[key] = tomlkit.value(value_text(new))
    else:
        _merge_table(owner[key], old, new, nested=nested)


def _merge_list(tables: Any, old: list[dict[str, Any]], new: list[dict[str, Any]]) -> None:
    """A table is known by its name, or failing that by its values, or else by its place among the others."""
    was, now = ([value_text(each.get("name") or each) for each in side] for side in (old, new))
    for _, start, end, new_start, new_end in reversed(SequenceMatcher(None, was, now, autojunk=False).get_opcodes()):
        paired = min(end - start, new_end - new_start)
        for place in reversed(range(start + paired, end)):
            del tables[place]
        for place, added in enumerate(new[new_start + paired : new_end], start + paired):
            is_headed = isinstance(tables, AoT)
            tables.insert(place, _headed(added, nested=True) if is_headed else tomlkit.value(value_text(added)))
        for step in range(paired):
            _merge_member(tables, start + step, old[start + step], new[new_start + step], nested=True)


def _item(key: str, value: Any, *, nested: bool, inline: bool = False) -> Any:
    if inline:
        return tomlkit.value(value_text(value))
    if isinstance(value, dict):
        if isinstance(value, Inline) or (nested and len(value_text(value)) < _LONGEST_INLINE):
            return tomlkit.value(value_text(value))
        return _headed(value, nested=nested)
    if _are_tables(value) and not nested:
        return AoT([_headed(each, nested=True) for each in value])
    return tomlkit.parse(entry_text(key, value) + "\n").item(key)


def _headed(values: dict[str, Any], *, nested: bool) -> Any:
    table = tomlkit.table()
    for key, value in values.items():
        table[key] = _item(key, value, nested=nested)
    return table

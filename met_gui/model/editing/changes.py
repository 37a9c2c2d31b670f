"""Carrying what has changed in a model into the data of its file, and leaving the rest as its author wrote it."""

import tomllib
from pathlib import Path
from typing import Any

from met_gui.files.toml_document import Data
from met_gui.model.manipulator import Manipulator
from met_gui.model.presets import PRESETS
from met_gui.model.toml.drives import quantity_of
from met_gui.model.toml.writer import model_toml

_GAIN_KEYS = {"drive_gains", *(gain.setting for preset in PRESETS.values() for gain in preset.gains)}


def written_data(model: Manipulator, folder: Path) -> Data:
    return tomllib.loads(model_toml(model, folder))


def carry_changes(data: Data, before: Manipulator, after: Manipulator, folder: Path) -> None:
    """Make in ``data``, whose file lies in ``folder``, the changes that lead from one model to the other."""
    _carry(data, written_data(before, folder), written_data(after, folder))


def _carry(table: Data, old: Data, new: Data) -> None:
    changed = [key for key in new | old if old.get(key) != new.get(key)]
    if _GAIN_KEYS.intersection(changed) and any("drive_gains" in each for each in (table, old, new)):
        # A gain may stand in the drive's units or in MET's, so they all go over in one spelling.
        for key in [key for key in table if quantity_of(key).removesuffix("_s") in _GAIN_KEYS]:
            del table[key]
        old = {key: each for key, each in old.items() if quantity_of(key).removesuffix("_s") not in _GAIN_KEYS}
        changed = [key for key in new | old if old.get(key) != new.get(key)]
    for key in changed:
        was, now = old.get(key), new.get(key)
        if isinstance(now or was, dict) and (key != "inertia" or not now):
            _carry(inner := table.setdefault(key, {}), was or {}, now or {})
            if not inner or (not now and key not in ("servo", "motor", "gearbox")):
                del table[key]
        elif isinstance(sample := now or was, list) and sample and isinstance(sample[0], dict):
            table[key] = _carried_list(table.get(key, []), was or [], now or []) or None
        else:
            for other in [each for each in table if quantity_of(each) == quantity_of(key) and each not in new]:
                del table[other]
            if now is not None:
                table[key] = now


def _carried_list(tables: list[Data], old: list[Data], new: list[Data]) -> list[Data]:
    def own(place: int, wanted: Data) -> Any:
        """A joint that has been renamed still moves the same link."""
        if "name" not in wanted or len({each.get("name") for each in old}) < len(old):
            return tables[place] if place < len(tables) else None
        return next((t for key in ("name", "child") for t in tables if key in t and t[key] == wanted.get(key)), None)

    kept, is_same_count = list(tables), len(old) == len(new)
    for place, was in enumerate(old):
        table = own(place, was)
        if is_same_count and table is not None:
            _carry(table, was, new[place])
        elif was not in new:
            kept = [each for each in kept if each is not table]
    return kept if is_same_count else kept + [each for each in new if each not in old]

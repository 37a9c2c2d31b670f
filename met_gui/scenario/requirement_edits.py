"""A user's changes to a run's requirements, and writing them into a scenario file without disturbing the rest of it."""

from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from met_gui.errors import MetError
from met_gui.files.places import relative_path, resolve
from met_gui.files.toml_file import read_toml_text
from met_gui.files.toml_text import write_toml_text
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.requirement_tables import written_requirement
from met_gui.scenario.requirements import Requirement

_PATH_KEYS = ("arm", "packages", "trajectory", "file", "profile", "sensor_profile")
_FREE_TABLES = ("arguments", "parameters", "channels", "variables")  # whose keys are the user's own words


@dataclass(frozen=True)
class RequirementEdits:
    """They are kept apart from the file's own requirements, so that they still apply when it is read again."""

    step: float  # [s] of the ticks in these
    changed: Mapping[Requirement, Requirement | None] = field(default_factory=dict)  # None if it was removed
    added: tuple[Requirement, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.changed or self.added)

    def edited(self, old: Requirement | None, new: Requirement | None) -> "RequirementEdits":
        """Return these and one more: an addition with no ``old``, or a removal with no ``new``."""
        if old is None or old in self.added:
            added = (*self.added, new) if old is None else (new if each == old else each for each in self.added)
            return replace(self, added=tuple(filter(None, added)))
        original = next((before for before, after in self.changed.items() if after == old), old)
        return replace(self, changed={a: b for a, b in {**self.changed, original: new}.items() if a != b})

    def with_step(self, step: float) -> "RequirementEdits":
        def moved(each: Requirement) -> Requirement:
            start, stop = (round(tick * self.step / step) for tick in (each.ticks.start, each.ticks.stop))
            return replace(
                each, ticks=range(start, start + len(each.ticks) if each.is_margin else max(stop, start + 2))
            )

        if step == self.step:
            return self
        changed = {moved(before): after and moved(after) for before, after in self.changed.items()}
        return RequirementEdits(step, changed, tuple(map(moved, self.added)))

    def applied_to(self, requirements: Sequence[Requirement]) -> tuple[Requirement, ...]:
        kept = tuple(filter(None, (self.changed.get(each, each) for each in requirements)))
        return (*kept, *self.beyond(requirements))

    def beyond(self, requirements: Sequence[Requirement]) -> list[Requirement]:
        """Return those that replace none of a file's own: the added, and the edited whose original it no longer has."""
        orphans = (after for before, after in self.changed.items() if after and before not in requirements)
        kept = [self.changed.get(each, each) for each in requirements]
        return [each for each in (*orphans, *self.added) if each not in kept]


def save_edits(source: Path, edits: RequirementEdits, path: Path, *, overwrite: bool = False) -> None:
    """Write the scenario ``source`` with its requirements edited, and its comments and all else as they are.

    If ``path`` is in another folder, the files that the scenario names are named from there.
    """
    import tomlkit

    text, scenario = read_toml_text(source, kind="scenario"), read_scenario(source)
    edits, step = edits.with_step(scenario.step), scenario.step
    wanted = edits.applied_to(scenario.requirements)
    for late in (each for each in wanted if each.ticks and each.ticks.stop > scenario.ticks):
        raise MetError(
            f"{source.name} ends at {scenario.ticks * step:g} s, before the requirement {late.title!r} does; "
            "edit that, or keep what you have done since with Save as scenario"
        )
    document = tomlkit.parse(text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n") + "\n")
    tables: Any = document.get("requirement", tomlkit.aot())
    for place, old in reversed(list(enumerate(scenario.requirements))):
        if (new := edits.changed.get(old, old)) is None:
            del tables[place]
        elif new != old:
            _update(tables[place], written_requirement(old, step), written_requirement(new, step))
    is_inline, appended = isinstance(tables, tomlkit.items.Array), ""
    for table in (written_requirement(each, step) for each in edits.beyond(scenario.requirements)):
        if is_inline:
            tables.append(inline := tomlkit.inline_table())
            inline.update(table)
        else:
            appended += f"\n[[requirement]]\n{tomlkit.dumps(table)}"
    if (folder := path.absolute().parent.resolve()) != source.absolute().parent.resolve():
        _rename_paths(document, source.absolute().parent, folder)
    edited = tomlkit.dumps(document).rstrip("\n") + "\n" + appended
    write_toml_text(edited.replace("\n", "\r\n") if "\r\n" in text else edited, path, overwrite=overwrite)


def _update(table: MutableMapping[str, object], old: Mapping[str, object], new: Mapping[str, object]) -> None:
    """Touch only the keys that change, so that the others keep their comments and their defaults."""
    for key in [key for key in table if key not in new]:
        del table[key]
    for key, value in new.items():
        if value != old.get(key) or (key not in table and key.startswith(("at_least", "at_most"))):
            table[key] = value


def _rename_paths(node: Any, before: Path, after: Path, key: str = "") -> None:
    members = node.items() if isinstance(node, Mapping) else enumerate(node) if isinstance(node, list) else ()
    for place, member in list(members):
        name = place if isinstance(place, str) else key
        if not isinstance(member, str):
            if name not in _FREE_TABLES:
                _rename_paths(member, before, after, name)
        elif name in _PATH_KEYS and (Path(member).suffix or name == "packages") and not Path(member).is_absolute():
            node[place] = relative_path(resolve(member, before), after)

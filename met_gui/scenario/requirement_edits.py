"""A user's changes to a run's requirements, and writing them into a scenario file without disturbing the rest of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from met_gui.errors import MetError
from met_gui.scenario.requirement_tables import rewrite_requirement, written_requirement
from met_gui.scenario.requirements import Requirement
from met_gui.scenario.sequence import open_sequence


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
    document = open_sequence(source)
    scenario = document.value
    edits, step = edits.with_step(scenario.step), scenario.step
    wanted = edits.applied_to(scenario.requirements)
    for late in (each for each in wanted if each.ticks and each.ticks.stop > scenario.ticks):
        raise MetError(
            f"{source.name} ends at {scenario.ticks * step:g} s, before the requirement {late.title!r} does; "
            "edit that, or keep what you have done since with Save as scenario"
        )
    with document.edit("Edit the requirements") as data:
        tables = data.get("requirement", [])
        for place, old in reversed(list(enumerate(scenario.requirements))):
            if (new := edits.changed.get(old, old)) is None:
                del tables[place]
            elif new != old:
                rewrite_requirement(tables[place], old, new, step)
        tables += [written_requirement(each, step) for each in edits.beyond(scenario.requirements)]
        data["requirement"] = tables or None
    document.save(path, overwrite=overwrite)

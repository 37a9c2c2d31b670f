"""A model's notes: sentences that tell the user of an assumption or a doubt."""

from collections.abc import Iterable
from pathlib import Path

_MOST_NAMES_LISTED = 8


def list_names(names: Iterable[str]) -> str:
    """Return "a, b and c", cut short if there are many."""
    listed = list(dict.fromkeys(names))
    if len(listed) > _MOST_NAMES_LISTED + 1:
        listed[_MOST_NAMES_LISTED:] = [f"{len(listed) - _MOST_NAMES_LISTED} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))


def unique_names(kind: str, given: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the names, with a new one in place of each that is blank, repeated or taken."""
    names, used = list(given), set(taken)
    own = {name for name in names if name.strip()} - used
    used |= own
    for k, name in enumerate(names):
        if name in own:
            own.remove(name)
            continue
        name = f"{name}_{kind}" if name.strip() else f"{kind}{k}"
        while name in used:
            name += "_"
        used.add(name)
        names[k] = name
    return names


class Remarks:
    """Collects notes about many links or joints, so that each kind becomes one sentence."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}

    def add(self, sentence: str, name: str) -> None:
        """Note that ``sentence`` holds for ``name``. Its ``{}`` will become the list of all such names."""
        self._names.setdefault(sentence, []).append(name)

    def sentences(self) -> list[str]:
        return [sentence.replace("{}", list_names(names), 1) for sentence, names in self._names.items()]


class DerivedNote(str):
    """A note that loading works out afresh. A saved model leaves it out, since it would outlive its cause."""


class MeshNote(DerivedNote):
    """A mesh file is missing or cannot be used."""

    path: Path | None = None  # if it is about one file


class EstimateNote(DerivedNote):
    """A value is not given, so MET has filled one in."""


class OverloadNote(DerivedNote):
    """A joint's effort limit is too low for its load."""


class DoubtNote(DerivedNote):
    """A value is physically doubtful, but can be simulated."""


class RangeNote(str):
    """A mimic joint's range is widened to hold all that its leader gives it. A saved model has the given range."""

    joint: str
    limits: tuple[float, float]  # as they were given
    stops: tuple[float, float] | None


def merged_notes(old: Iterable[str], new: Iterable[str]) -> tuple[str, ...]:
    """Return each note once. The order goes by kind, so that it is the same after saving and loading."""
    ranks: dict[type, int] = {MeshNote: -1, EstimateNote: 1, OverloadNote: 2, DoubtNote: 3}
    by_text = {str(note): note for note in (*old, *new)}
    return tuple(sorted(by_text.values(), key=lambda note: ranks.get(type(note), 0)))

"""Notes about many links or joints at once, gathered so that each kind of doubt is one sentence."""

from collections.abc import Iterable

_MOST_NAMES_LISTED = 8


def list_names(names: Iterable[str]) -> str:
    """Return "a, b and c", cut short if there are many."""
    listed = list(dict.fromkeys(names))
    if len(listed) > _MOST_NAMES_LISTED + 1:
        listed[_MOST_NAMES_LISTED:] = [f"{len(listed) - _MOST_NAMES_LISTED} more"]
    return " and ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))


class Remarks:
    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}

    def add(self, sentence: str, name: str) -> None:
        """Note that ``sentence`` holds for ``name``. Its ``{}`` will become the list of all such names."""
        self._names.setdefault(sentence, []).append(name)

    def sentences(self) -> list[str]:
        return [sentence.replace("{}", list_names(names), 1) for sentence, names in self._names.items()]

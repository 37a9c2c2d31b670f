"""Collecting a file's problems, so that one message names them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from met_gui.errors import MetError

MOST_PROBLEMS = 12


class _Several(MetError):
    problems: tuple[MetError, ...] = ()


class Problems:
    def __init__(self) -> None:
        self.found: list[MetError] = []

    def add(self, problem: MetError) -> None:
        for new in problem.problems if isinstance(problem, _Several) else [problem]:
            if all(str(new) != str(each) for each in self.found):
                self.found.append(new)

    @contextmanager
    def noting(self, place: str = "") -> Iterator[None]:
        """Keep a ``MetError`` from the block, and carry on after it unless there are too many to list."""
        try:
            yield
        except MetError as error:
            self.add(error.at(place) if place else error)
            if len(self.found) > MOST_PROBLEMS:
                self.refuse_if_any()

    def refuse_if_any(self) -> None:
        if self.found:
            raise self.together()

    def together(self) -> MetError:
        first, count = self.found[0], len(self.found)
        if count == 1:
            return first
        listed = ". ".join(f"({k}) {each}" for k, each in enumerate(self.found[:MOST_PROBLEMS], 1)).replace(
            "?. (", "? ("
        )
        words = f"over {MOST_PROBLEMS}" if count > MOST_PROBLEMS else count
        error = _Several(f"there are {words} problems. {listed}", first.code, "")
        error.problems = tuple(self.found)
        return error

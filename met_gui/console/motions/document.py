"""One open motion, with its fit and its undo."""

import uuid
from dataclasses import dataclass
from pathlib import Path

from met_gui.motion.harmonic.fit import fit
from met_gui.motion.harmonic.motion import Motion

_MOST_STEPS = 500


@dataclass(frozen=True)
class Step:
    title: str
    motion: Motion  # to go back or forward to
    gesture: object = None  # edits that share one, such as a drag, are one step


class Document:
    def __init__(self, motion: Motion, path: Path | None = None, *, saved: bool = True) -> None:
        self.motion, self.fit, self.path = motion, fit(motion), path
        self.saved = motion if saved else None
        self.draft_name = uuid.uuid4().hex
        self.done: list[Step] = []
        self.undone: list[Step] = []

    @property
    def unsaved(self) -> bool:
        return self.motion != self.saved

    def change(self, title: str, motion: Motion, gesture: object = None) -> None:
        """A motion that cannot be fitted raises, and nothing changes."""
        if motion != self.motion:
            before = self._take(motion)
            if gesture is None or not self.done or self.done[-1].gesture is not gesture:
                self.done = [*self.done[1 - _MOST_STEPS :], Step(title, before, gesture)]
            self.undone.clear()

    def retrace(self, *, back: bool) -> None:
        source, sink = (self.done, self.undone) if back else (self.undone, self.done)
        if source:
            step = source.pop()
            sink.append(Step(step.title, self._take(step.motion)))

    def _take(self, motion: Motion) -> Motion:
        before, self.fit, self.motion = self.motion, fit(motion), motion
        return before

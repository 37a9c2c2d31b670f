"""Undo and redo of tuning."""

from dataclasses import dataclass, replace

from met_gui.simulation.commands import SetEffortLimit, SetServo

Tuning = SetServo | SetEffortLimit


@dataclass(frozen=True)
class Change:
    title: str
    forward: Tuning
    back: Tuning
    gesture: object = None  # changes that share one, such as a drag, are one step


class History:
    def __init__(self) -> None:
        self.done: list[Change] = []
        self.undone: list[Change] = []

    def add(self, change: Change) -> None:
        if change.forward == change.back:
            return
        self.undone.clear()
        if change.gesture is not None and self.done and self.done[-1].gesture is change.gesture:
            change = replace(change, back=self.done.pop().back)
        if change.forward != change.back:
            self.done.append(change)

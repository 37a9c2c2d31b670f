"""What happened during a run, and when."""

from dataclasses import dataclass, field

from met_gui.engine.commands import Command
from met_gui.engine.facts import Facts


@dataclass(frozen=True, slots=True)
class Event:
    """The text is for people. Code reads ``command`` and ``facts``."""

    time: float  # [s]
    kind: str  # "command", "fault", "notice", "owner", "requirement", "scenario" or "caption"
    text: str
    tick: int = field(repr=False)
    order: int = field(repr=False)  # the run's count of operations, which orders events within a tick
    command: Command | None = field(default=None, repr=False)
    facts: Facts | None = field(default=None, repr=False)

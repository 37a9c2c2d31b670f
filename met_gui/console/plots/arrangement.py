"""Which traces are in which plot, and that choice as text to keep between launches."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from met_gui.console.plots.timeline import SPANS

MOST_PLOTS = 8
MOST_TRACES = 28  # in a plot; beyond it, pairs of colour and line style would repeat


@dataclass(frozen=True)
class Trace:
    name: str  # a channel, or if it follows the selected joint, a quantity such as "torque"
    follows: bool = False
    colour: int = 0

    def channel(self, joint: str | None) -> str | None:
        if not self.follows:
            return self.name
        return None if joint is None else f"{joint}.{self.name}"


Traces = tuple[Trace, ...]

DEFAULT_PLOTS: tuple[Traces, ...] = (
    (Trace("position", True, 0), Trace("command", True, 1)),
    (Trace("error", True, 2),),
    (Trace("torque", True, 3),),
)


def with_trace(traces: Traces, name: str, follows: bool) -> Traces:
    """Add a trace in the first free colour."""
    taken = {trace.colour for trace in traces}
    return (*traces, Trace(name, follows, min(set(range(len(traces) + 1)) - taken)))


def write_arrangement(plots: Sequence[Traces], span: float) -> str:
    return json.dumps({"span": str(span), "plots": [[asdict(trace) for trace in traces] for traces in plots]})


def read_arrangement(text: str) -> tuple[list[Traces], float] | None:
    """Return the plots and the span, or None if the text is damaged."""
    try:
        state = json.loads(text)
        span = float(state["span"])
        plots = [tuple(_read_trace(entry) for entry in entries) for entries in state["plots"]]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None
    sound = span in SPANS and 1 <= len(plots) <= MOST_PLOTS and all(len(traces) <= MOST_TRACES for traces in plots)
    return (plots, span) if sound else None


def _read_trace(entry: Any) -> Trace:
    trace = Trace(**entry)
    if (type(trace.name), type(trace.follows), type(trace.colour)) != (str, bool, int):
        raise TypeError
    return trace

"""Which traces are in which plot, and the text in which the preferences keep that."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

WHOLE_RUN = math.inf
SPANS = (0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 60.0, WHOLE_RUN)  # [s]
DEFAULT_SPAN = 10.0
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


@dataclass(frozen=True)
class PlotSetup:
    """One plot's traces, which share a unit. They are against time, unless it is a spectrum or ``against`` another."""

    traces: Traces
    spectrum: bool = False
    against: Trace | None = None


@dataclass(frozen=True)
class Arrangement:
    plots: tuple[PlotSetup, ...]
    span: float = DEFAULT_SPAN

    @classmethod
    def of(cls, *plots: Sequence[str]) -> "Arrangement":
        """Give each trace a colour of its own. A name that begins with a dot is a quantity of the selected joint."""
        colours = iter(range(sum(map(len, plots))))
        traces = ([Trace(name.lstrip("."), name.startswith("."), next(colours)) for name in names] for names in plots)
        return cls(tuple(PlotSetup(tuple(each)) for each in traces))

    def write(self) -> str:
        plots = [[asdict(trace) for trace in plot.traces] for plot in self.plots]
        views = [[plot.spectrum, plot.against and asdict(plot.against)] for plot in self.plots]
        return json.dumps({"span": str(self.span), "plots": plots, "views": views})

    @classmethod
    def read(cls, text: str) -> "Arrangement | None":
        """Return None if the text is damaged."""
        try:
            state = json.loads(text)
            span, views = float(state["span"]), state.get("views") or [(False, None)] * len(state["plots"])
            plots = tuple(
                PlotSetup(tuple(map(_read_trace, entries)), bool(spectrum), _read_trace(against) if against else None)
                for entries, (spectrum, against) in zip(state["plots"], views, strict=True)
            )
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            return None
        fits = 1 <= len(plots) <= MOST_PLOTS and all(len(plot.traces) <= MOST_TRACES for plot in plots)
        return cls(plots, span) if span in SPANS and fits else None


SERVO_PLOTS = Arrangement.of((".position", ".command"), (".error",), (".torque",))


def with_trace(traces: Traces, name: str, follows: bool) -> Traces:
    """Add a trace in the first free colour."""
    taken = {trace.colour for trace in traces}
    return (*traces, Trace(name, follows, min(set(range(len(traces) + 1)) - taken)))


def _read_trace(entry: Any) -> Trace:
    trace = Trace(**entry)
    if (type(trace.name), type(trace.follows), type(trace.colour)) != (str, bool, int):
        raise TypeError
    return trace

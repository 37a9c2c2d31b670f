"""The stretch of time that the live plots share, with its cursors, trigger, events, bounds and overlays."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from met_gui.console.charts.data import Interval
from met_gui.console.live_plots.arrangement import DEFAULT_SPAN, SPANS, WHOLE_RUN
from met_gui.engine.telemetry import Ring, StoredRows, Telemetry
from met_gui.features.measurement.readback import MeasuredColumns

_FEWEST_TICKS = 4
_GROWTH = 1.05  # of a short run's axis at a time, since a new axis takes longer to draw than the curves
_BEFORE_TRIGGER = 0.2  # of the span


@dataclass(frozen=True)
class Overlay:
    telemetry: Telemetry
    label: str
    tick_offset: int  # the main run's tick at which this run's tick 0 is drawn


class Bound(NamedTuple):
    """What a requirement allows a channel over some ticks, in SI. An infinite side is not drawn."""

    channel: str
    ticks: range
    low: float
    high: float
    label: str = ""


class Mark(NamedTuple):
    tick: int
    text: str
    is_trouble: bool
    facts: object = None  # its event's


class Trigger(NamedTuple):
    channel: str
    level: float  # SI
    rising: bool


class Timeline:
    """Positions are in ticks of the main run."""

    def __init__(self) -> None:
        self.overlays: list[Overlay] = []
        self.bounds: list[Bound] = []
        self.chosen_span = DEFAULT_SPAN
        self.pointer: float | None = None  # as a share of the window's width
        self.shows_marks = True
        self.set_source(StoredRows((), 0.001, 0, np.empty((0, 0))))

    def set_source(self, source: Telemetry) -> None:
        self._source = self.telemetry = source  # while it holds still, ``telemetry`` is a copy of a live source
        self.live = isinstance(source, Ring)
        self._paused_window: Interval | None = None
        self.now = self._latest = self._rows_end = self._searched = source.ticks.stop
        self._first = source.first_tick if isinstance(source, Ring) else source.ticks.start
        self.marks: list[Mark] = []  # in order
        self.cursors: tuple[float, float] | None = None
        self.trigger: Trigger | None = None
        self.triggered_at: int | None = None

    @property
    def paused(self) -> bool:
        return self._paused_window is not None

    @property
    def span(self) -> float:
        """The span in force [s]. A live run has no whole, so it gets the longest span instead."""
        return SPANS[-2] if self.live and self.chosen_span == WHOLE_RUN else self.chosen_span

    @property
    def zoomed(self) -> bool:
        return not math.isclose(self.window.span, self._running_window().span, rel_tol=1e-6)

    @property
    def follows(self) -> bool:
        """Whether the window ends at the present."""
        return not self.paused and self.span != WHOLE_RUN and self.triggered_at is None

    @property
    def scrolling(self) -> bool:
        """A run that is shorter than the span fills the window instead."""
        return self.follows and self.now - self._first >= self._ticks_in(self.span)

    @property
    def stop(self) -> int:
        """The first tick that is not drawn."""
        return self.telemetry.ticks.stop if self.paused or self.span == WHOLE_RUN else self.now + 1

    @property
    def playhead(self) -> int | None:
        """The tick to mark, when a replay moves across a window that stands still."""
        return None if self.follows or self.live else self.now

    @property
    def window(self) -> Interval:
        return self._paused_window or self._running_window()

    @property
    def stretch(self) -> range:
        """The ticks between the cursors, or else those in sight."""
        low, high = sorted(self.cursors or self.window)
        held = self.telemetry.ticks
        return range(max(math.ceil(low), held.start), min(math.floor(high) + 1, held.stop, self.stop))

    def _running_window(self) -> Interval:
        if self.span == WHOLE_RUN:
            held = self.telemetry.ticks
            return Interval(held.start, max(held.stop - 1, held.start + _FEWEST_TICKS))
        span = self._ticks_in(self.span)
        if self.triggered_at is not None:
            start = self.triggered_at - _BEFORE_TRIGGER * span
            return Interval(start, start + span)
        if (gone := self.now - self._first) < span:
            filled = _GROWTH ** math.ceil(math.log(max(gone, _FEWEST_TICKS), _GROWTH)) if gone > 0 else span
            return Interval(self._first, self._first + min(filled, span))
        return Interval(self.now - span, self.now)

    def advance(self, end_tick: int) -> bool:
        """Return whether there is anything new to draw. The cursors keep their places in a window that moves."""
        self._latest = end_tick
        if self.paused and self.live:
            return False
        before, window = (self.now, self._rows_end), self.window
        self.now = end_tick
        if self.trigger and not self.paused and self.span != WHOLE_RUN:
            self._watch(self.trigger)
        self._rows_end = min(self.stop, self.telemetry.ticks.stop)
        self._carry_cursors(window)
        return before != (self.now, self._rows_end)

    def set_trigger(self, trigger: Trigger | None) -> None:
        """Hold the window round each crossing of a level, as an oscilloscope does. The last is shown until the next."""
        if not (trigger and self.trigger):
            self.resume()
        self.trigger, self._searched = trigger, self.now

    def _watch(self, trigger: Trigger) -> None:
        if self.now < self._searched - 1:  # a replay has gone back
            self.triggered_at, self._searched = None, self.now
        column = MeasuredColumns(self._source, [self._source.column(trigger.channel)])
        first, rows = column.read(self._searched - 1, self.now + 1)
        self._searched = max(self._searched, first + len(rows))
        past = (rows[:, 0] - trigger.level) * (1.0 if trigger.rising else -1.0)
        for tick in (first + 1 + np.flatnonzero((past[:-1] < 0.0) & (past[1:] >= 0.0))).tolist():
            if self.triggered_at is None or tick > self.window.high:
                self.triggered_at, self.telemetry = tick, self._source
        if self.triggered_at is not None and self.now > self.window.high:
            self._keep_rows(math.floor(self.window.low), math.ceil(self.window.high) + 1)

    def _keep_rows(self, start: int, stop: int) -> None:
        """The ring would write over them. Every channel is copied, so that others can be plotted meanwhile."""
        if self.live and self.telemetry is self._source:
            self.telemetry = StoredRows(self._source.channels, self._source.step, *self._source.read(start, stop))

    def _carry_cursors(self, before: Interval) -> None:
        if self.cursors and (window := self.window) != before:
            self.cursors = window.at(before.share(self.cursors[0])), window.at(before.share(self.cursors[1]))

    def pause(self) -> None:
        if not self.paused:
            self._paused_window = self.window
            self._keep_rows(self._source.ticks.start, self.now + 1)

    def resume(self) -> None:
        window = self.window
        self.telemetry, self._paused_window, self.now = self._source, None, self._latest
        self.triggered_at, self._searched = None, self.now
        self._carry_cursors(window)

    def choose_span(self, span: float) -> None:
        window, self.chosen_span = self.window, span
        if self._paused_window and self.span != WHOLE_RUN:
            self.show(Interval(self._paused_window.high - self._ticks_in(self.span), self._paused_window.high))
            return
        self._carry_cursors(window)
        self.resume()

    def show(self, window: Interval) -> None:
        """Pause on that window, or on the nearest that stays with the data."""
        self.pause()
        held, span = self.telemetry.ticks, self._allowed_ticks(window.span)
        lowest, highest = sorted((held.start, held.stop - 1 - span))
        low = min(max(window.low, lowest), highest)
        self._paused_window = Interval(low, low + span)

    def _ticks_in(self, seconds: float) -> float:
        return max(seconds / self.telemetry.step, _FEWEST_TICKS)

    def _allowed_ticks(self, span: float) -> float:
        return min(max(span, _FEWEST_TICKS), max(len(self.telemetry.ticks), self._ticks_in(SPANS[-2])))

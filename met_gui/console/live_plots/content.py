"""What one live plot shows: its traces found in the runs, against time, as a spectrum, or against another channel."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from met_gui.console.charts.cursors import Reading
from met_gui.console.charts.data import (
    DASHES,
    LARGEST_DRAWN,
    LIMIT_DASHES,
    Axis,
    ChartData,
    Curve,
    Interval,
    Line,
    Look,
    extent,
    fitted_range,
    frequency_axis,
    time_axis,
)
from met_gui.console.charts.export import Column
from met_gui.console.formatting import minus_signs, named_with_unit, printable, shown_unit, with_unit
from met_gui.console.live_plots.arrangement import PlotSetup, Trace
from met_gui.console.live_plots.envelope import Envelope
from met_gui.console.live_plots.labels import channel_in_words, owner_and_quantity
from met_gui.console.live_plots.timeline import Mark, Timeline
from met_gui.engine.channels import is_device_reading
from met_gui.engine.telemetry import Telemetry
from met_gui.errors import MetError
from met_gui.features.measurement.readback import MeasuredColumns
from met_gui.model.geometry import Array

TRIGGER_KEY = "trigger"
_NEAR_LIMIT = 0.5  # the share of a limit or a bound from which the axis makes room for it
_MODELLED = ("position", "rate", "torque", "current", "encoder", "motor_position")  # could be taken for a device's
_LEAST_SPANS = {"rad": 1e-4, "m": 1e-5, "s": 1e-4}  # by SI unit; anything finer is drawn flat unless zoomed into
_LEAST_OTHER_SPAN = 1e-3
_LIMIT, _BOUND = Look("text", LIMIT_DASHES, 1.0), Look("alarm", (12.0, 2.0), 1.0)
_MARKS = {False: Look("muted", width=7.0, symbol="t"), True: Look("alarm", width=10.0, symbol="x")}
_BUCKET = 1.5  # [px] that share a least and a greatest value; under the width of a line, so it does not show
_MARK_SPACING = 6  # [px]
_OVERLAY_INKS = (6, 5, 4, 3)
_FEWEST_SAMPLES, _MOST_SAMPLES, _MOST_PATH_POINTS = 16, 2**21, 10_000
_SPECTRUM_DEPTH = 1e-6  # of its peak


@dataclass
class PlotContext:
    """The timeline, joint and units that all the plots share."""

    timeline: Timeline = field(default_factory=Timeline)
    joint: str | None = None
    effort_limit: float = math.inf
    radians: bool = False
    devices: Mapping[str, bool] = field(default_factory=dict)  # the joints that have one, and whether it is an emulator
    origins: Mapping[str, str] = field(default_factory=dict)  # in a log: of each joint, such as "measured"


@dataclass(frozen=True)
class FoundTrace:
    """A trace with its channel in the run."""

    trace: Trace
    place: int  # among the plot's traces, which sets the line style
    channel: str
    si_unit: str
    unit: str
    factor: float  # from SI to ``unit``


def column_of(telemetry: Telemetry, channel: str | None) -> int | None:
    # A search by ``Telemetry.column`` would spend long on spelling advice for each missing channel.
    return next((at for at, found in enumerate(telemetry.channels) if found.name == channel), None)


def amplitude_spectrum(samples: Array, step: float) -> tuple[Array, Array]:
    """Return frequencies [Hz] and the amplitude of a sine at each, by one FFT with a Hann window.

    The mean is taken off first, and a gap counts as the mean. Zeros are added, so that no peak falls between two lines.
    """
    known, window = np.isfinite(samples), np.hanning(len(samples))
    mean = np.average(samples[known], weights=window[known] + 1e-12) if known.any() else 0.0
    size = 2 ** math.ceil(math.log2(min(4 * len(samples), max(len(samples), 2**16))))
    amplitudes = 2.0 * np.abs(np.fft.rfft(np.where(known, samples - mean, 0.0) * window, size)) / window.sum()
    first = math.ceil(size / len(samples))  # any slower wave does not fit into the samples
    return np.fft.rfftfreq(size, step)[first:].astype(np.float64), amplitudes[first:]


class Layer:
    """The traces that one run has, with their points in the window."""

    def __init__(
        self, telemetry: Telemetry, traces: list[FoundTrace], label: str = "", pace: float = 1.0, offset: int = 0
    ) -> None:
        """The run's tick k is drawn at the main run's tick ``offset`` + ``pace`` × k."""
        found = [(each, column) for each in traces if (column := column_of(telemetry, each.channel)) is not None]
        self.traces, columns = [each for each, _ in found], [column for _, column in found]
        self.telemetry, self.label, self._pace, self._offset = telemetry, label, pace, offset
        self._factors = np.array([each.factor for each in self.traces])
        self._envelope, self._measured = Envelope(telemetry, columns), MeasuredColumns(telemetry, columns)
        self.ticks: Array = np.empty(0)  # of the main run
        self.values: Array = np.empty((0, len(found)))  # in the units shown

    def gather(self, window: Interval, ticks_a_pixel: float, stop: int | None = None) -> None:
        if self.traces:
            start, end = ((tick - self._offset) / self._pace for tick in window)
            stop = self.telemetry.ticks.stop if stop is None else stop
            ticks, values = self._envelope.points(start, end, _BUCKET * ticks_a_pixel / self._pace, stop)
            self.ticks, self.values = (
                self._offset + self._pace * ticks,
                (values * self._factors).clip(-LARGEST_DRAWN, LARGEST_DRAWN),
            )

    @np.errstate(over="ignore")
    def samples(self, ticks: range) -> tuple[Array, Array]:
        """Return every sample in a stretch of the main run: its ticks, and a column for each trace."""
        start, stop = (math.ceil((tick - self._offset) / self._pace - 0.5) for tick in (ticks.start, ticks.stop - 1))
        first, rows = self._measured.read(start, stop + 1) if self.traces and ticks else (0, self.values[:0])
        return self._offset + self._pace * (first + np.arange(len(rows))), rows * self._factors


class PlotContent:
    def __init__(self, context: PlotContext, setup: PlotSetup) -> None:
        self.context, self.setup = context, setup
        self.curves: list[FoundTrace] = []
        self.window, self.origin = context.timeline.window, 0.0  # the tick that the time axis calls zero
        self._drawn_until = math.inf
        self.fit_values()
        self.bind()

    @property
    def is_against_time(self) -> bool:
        return not (self.setup.spectrum or self.setup.against)

    def bind(self) -> None:
        """Look the traces up afresh, after any change to them, to the runs, the joint or the units."""
        timeline, before = self.context.timeline, self.curves
        found = [(trace, self._find(trace, place)) for place, trace in enumerate(self.setup.traces)]
        self.curves = [each for _, each in found if each]
        self._absent = [name for trace, each in found if not each and (name := trace.channel(self.context.joint))]
        self._against = self.setup.against and self._find(self.setup.against, -1)
        traces = [*self.curves, self._against] if self._against else self.curves
        self.main, step = Layer(timeline.telemetry, traces), timeline.telemetry.step
        self.overlays = [
            Layer(
                other.telemetry,
                traces,
                printable(other.label) or "overlay",
                other.telemetry.step / step,
                other.tick_offset,
            )
            for other in timeline.overlays
        ]
        owners = {owner_and_quantity(each.channel, each.si_unit)[0] for each in self.curves}
        self.title = owners.pop() if len(owners) == 1 else ""
        self._keys = {layer: self._list_keys(layer) for layer in self.layers}
        if self.curves != before:
            self.fit_values()

    @property
    def layers(self) -> list[Layer]:
        """From back to front."""
        return [*self.overlays, self.main]

    def fit_values(self) -> None:
        self.range: Interval | None = None

    def label(self, trace: FoundTrace) -> str:
        """Name a trace in words. With a device on its joint, they say whether it is the model's."""
        (owner, words), (joint, _, quantity) = (
            owner_and_quantity(trace.channel, trace.si_unit),
            trace.channel.rpartition("."),
        )
        if is_device_reading(trace.channel):
            words = words.replace("device", "emulated" if self.context.devices.get(joint) else "measured")
        elif joint in self.context.origins and quantity in _MODELLED:
            words = f"{self.context.origins[joint]} {words}"
        elif joint in self.context.devices and quantity in _MODELLED:
            words = f"model {words}"
        return words if owner in (self.title, "") else f"{owner} {words}"

    @property
    def is_up_to_date(self) -> bool:
        """Whether a scrolling plot has not yet a whole pixel to move."""
        timeline = self.context.timeline
        return timeline.scrolling and self._drawn_until <= timeline.now < self.window.high

    def chart(self, pixels: int) -> ChartData:
        """Return what to draw now, in a plot that wide."""
        try:
            if self.curves and self.setup.spectrum:
                return self._spectrum()
            return self._paths(self._against) if self.curves and self._against else self._against_time(pixels)
        except MetError as error:
            return ChartData(self.title, time_axis(), Axis(titled=False, ticks={}), remark=str(error))

    def readings(self, tick: float) -> list[Reading]:
        """Return the time and the values of the nearest sample."""
        timeline = self.context.timeline
        tick = min(round(tick), timeline.stop - 1) if timeline.follows else round(tick)
        found = [Reading("Time", round(tick * timeline.telemetry.step, 9), "s", digits=9)]
        for layer in reversed(self.layers):
            rows = layer.samples(range(tick, tick + 1))[1]
            for place, (trace, _, look, _) in enumerate(self._keys[layer]):
                name = f"{layer.label}: {self.label(trace)}" if layer.label else self.label(trace)
                found.append(Reading(name, float(rows[0, place]) if len(rows) else math.nan, trace.unit, look.ink))
        return found

    def marks_near(self, tick: float, pixels: float) -> list[Mark]:
        reach = _MARK_SPACING * self.window.span / pixels
        return self._marks_within(Interval(tick - reach, tick + reach))

    def columns(self) -> list[Column]:
        """Return every sample between the cursors, or else in sight."""
        found, timeline = list[Column](), self.context.timeline
        for layer in (each for each in reversed(self.layers) if each.traces):
            ticks, rows = layer.samples(timeline.stretch)
            before = f"{layer.label}: " if layer.label else ""
            found.append((f"{before}Time", "s", (ticks * timeline.telemetry.step).round(9)))
            for trace, values in zip(layer.traces, rows.T, strict=True):
                owner = owner_and_quantity(trace.channel, trace.si_unit)[0]
                found.append(
                    (before + f"{owner} " * (owner == self.title != "") + self.label(trace), trace.unit, values)
                )
        return found

    def _find(self, trace: Trace, place: int) -> FoundTrace | None:
        telemetry = self.context.timeline.telemetry
        if (column := column_of(telemetry, trace.channel(self.context.joint))) is None:
            return None
        channel = telemetry.channels[column]
        return FoundTrace(trace, place, channel.name, channel.unit, *shown_unit(channel.unit, self.context.radians))

    def _list_keys(self, layer: Layer) -> list[tuple[FoundTrace, str, Look, bool]]:
        """Return each trace's name, look, and whether the legend has it. That lists an overlay once."""
        keys = []
        for trace in (each for each in layer.traces if each is not self._against):
            name = named_with_unit(self.label(trace), trace.unit)
            look = Look(trace.trace.colour, DASHES[trace.place % len(DASHES)])
            if layer is self.main:
                keys.append((trace, name, look, True))
                continue
            own_ink = _OVERLAY_INKS[self.overlays.index(layer) % len(_OVERLAY_INKS)]
            look = look._replace(ink=own_ink if len(self.overlays) > 1 else look.ink, width=1.5, faint=True)
            keys.append((trace, f"{layer.label}: {name}" if keys else layer.label, look, not keys))
        return keys

    def _hint(self) -> str:
        if self._absent or (self.setup.against and not self._against and self.curves):
            lacking = self._absent or [self.setup.against.name] if self.setup.against else self._absent
            return f"This run has no {channel_in_words(lacking[0], '')}"
        if self.curves:
            return ""
        if not self.setup.traces:
            return "Press + to plot a channel"
        names = [channel.name for channel in self.context.timeline.telemetry.channels]
        jointless = "tool.x" in names and not any(name.endswith(".position") for name in names)
        return "No joints; press +" if jointless else "Select a joint"

    def _against_time(self, pixels: int) -> ChartData:
        timeline, step = self.context.timeline, self.context.timeline.telemetry.step
        window, scrolling = timeline.window, timeline.scrolling
        ticks_a_pixel = float(f"{window.span / pixels:.9g}")  # rounding in the span must not empty the caches
        if scrolling and ticks_a_pixel > 1.0:  # by whole pixels, so that no trace shimmers
            end = (math.floor(window.high / ticks_a_pixel) + 1) * ticks_a_pixel
            window = Interval(end - window.span, end)
        # While it scrolls the axis counts back from now, so that its figures stand still.
        self.window, self.origin = window, window.high if scrolling else timeline.triggered_at or 0
        self._drawn_until = timeline.now if scrolling else math.inf
        times = Interval(*(round((tick - self.origin) * step, 9) for tick in window))
        if not self.curves:
            return ChartData(self.title, time_axis(times), Axis(titled=False, ticks={}), remark=self._hint())
        curves = []
        for layer in self.layers:
            layer.gather(window, ticks_a_pixel, timeline.stop if layer is self.main else None)
            x = (layer.ticks - self.origin) * step
            for (_, name, look, listed), values in zip(self._keys[layer], layer.values.T, strict=False):
                curves.append(Curve(name, x, values, look, in_legend=listed))
        limits = self._limits(times)
        values = self._fit(limits)
        lines, notes = [], [self._hint(), "paused" * timeline.paused]
        if (playhead := timeline.playhead) is not None:
            lines.append(Line((playhead - self.origin) * step, True, Look("text")))
        if (trigger := timeline.trigger) and (own := self.trace_of(trigger.channel)):
            lines.append(Line(trigger.level * own.factor, False, Look("accent", (8.0, 3.0), 1.0), TRIGGER_KEY))
            at, edge = timeline.triggered_at, "rising" if trigger.rising else "falling"
            notes.append(f"waiting for a {edge} edge" if at is None else f"triggered at {at * step:.3f} s")
        curves += [*limits, *self._mark_curves(values, ticks_a_pixel)]
        axis = Axis(self.curves[0].channel, "", values, titled=False)
        return ChartData(self.title, time_axis(times), axis, curves, lines, remark=", ".join(filter(None, notes)))

    def trace_of(self, channel: str) -> FoundTrace | None:
        return next((each for each in self.curves if each.channel == channel), None)

    def _limits(self, times: Interval) -> list[Curve]:
        """Return the selected joint's torque limit, and the requirements' bounds that are in sight."""
        found, timeline, limit = [], self.context.timeline, self.context.effort_limit
        if 0.0 < limit < math.inf and (own := self.trace_of(f"{self.context.joint}.torque")):
            name = with_unit(f"limit ±{limit:.0f}" if 1e3 <= limit < 1e7 else f"limit ±{limit:.4g}", own.unit)
            x = np.array(times)
            found += [Curve(name, x, np.full(2, limit), _LIMIT), Curve("", x, np.full(2, -limit), _LIMIT)]
        for bound in timeline.bounds:
            in_sight = bound.ticks.start <= self.window.high and self.window.low <= bound.ticks.stop
            if in_sight and (own := self.trace_of(bound.channel)):
                start = min(bound.ticks.start, bound.ticks.stop - 0.02 * self.window.span)  # so that an instant shows
                x = (np.array([start, bound.ticks.stop]) - self.origin) * timeline.telemetry.step
                sides = {
                    words: own.factor * at for words, at in (("≥", bound.low), ("≤", bound.high)) if math.isfinite(at)
                }
                texts = [f"{words} {with_unit(minus_signs(f'{at:.6g}'), own.unit)}" for words, at in sides.items()]
                name = "required " + (
                    f"within ±{texts[1][2:]}" if bound.low == -bound.high and sides else ", ".join(texts)
                )
                for at in sides.values():
                    found.append(Curve(name, x, np.full(2, at), _BOUND, in_legend=all(c.name != name for c in found)))
        return found

    def _fit(self, limits: list[Curve]) -> Interval:
        drawn = [layer.values.ravel() for layer in self.layers if layer.values.size]
        lows = [low for values in drawn if not math.isnan(low := float(np.fmin.reduce(values)))]
        highs = [high for values in drawn if not math.isnan(high := float(np.fmax.reduce(values)))]
        if not lows:
            return self.range or Interval(-1.0, 1.0)
        low, high = min(lows), max(highs)
        reach = max(high - low, 0.0)
        for level in (float(curve.y[0]) for curve in limits):
            nearest = min(max(level, low), high)
            if abs(level - nearest) <= max(reach if level else 0.0, (1.0 - _NEAR_LIMIT) * abs(level)):
                low, high = min(low, level), max(high, level)
        size, trace = max(-low, high), self.curves[0]
        least = _LEAST_SPANS.get(trace.si_unit, _LEAST_OTHER_SPAN) * trace.factor
        least = max(least, (1e-6 if trace.si_unit in _LEAST_SPANS else 1e-3) * size)  # so that rounding stays flat
        self.range = fitted_range(self.range, Interval(low, high), least)
        return self.range

    def _marks_within(self, ticks: Interval) -> list[Mark]:
        marks = self.context.timeline.marks if self.context.timeline.shows_marks else []
        start, stop = (bisect_left(marks, tick, key=lambda mark: mark.tick) for tick in (ticks.low, ticks.high + 1))
        return marks[start:stop]

    def _mark_curves(self, values: Interval, ticks_a_pixel: float) -> list[Curve]:
        """A drag makes a command at every frame, so each few pixels get one mark."""
        if not self.context.timeline.marks:
            return []
        found, step = [], self.context.timeline.telemetry.step
        marks = self._marks_within(Interval(self.window.low, min(self.window.high, self.context.timeline.stop)))
        for is_trouble, look in _MARKS.items():
            ticks = np.array([mark.tick for mark in marks if mark.is_trouble == is_trouble])
            if len(ticks):
                ticks = ticks[np.unique(ticks // (_MARK_SPACING * ticks_a_pixel), return_index=True)[1]]
                found.append(Curve("", (ticks - self.origin) * step, np.full(len(ticks), values.at(0.96)), look))
        return found

    def _samples(self) -> list[tuple[Layer, Array, Array]]:
        ticks = self.context.timeline.stretch
        if len(ticks) > _MOST_SAMPLES:
            raise MetError(
                f"This view takes up to {_MOST_SAMPLES:,} samples; choose a shorter span, or set the cursors"
            )
        return [(layer, *layer.samples(ticks)) for layer in self.layers]

    def _spectrum(self) -> ChartData:
        curves, timeline = [], self.context.timeline
        for layer, _, rows in self._samples():
            for (_, name, look, listed), samples in zip(self._keys[layer], rows.T, strict=False):
                if len(samples) >= _FEWEST_SAMPLES:
                    curves.append(
                        Curve(name, *amplitude_spectrum(samples, layer.telemetry.step), look, in_legend=listed)
                    )
        peak = max((extent(*(curve.y for curve in curves)) or Interval(0.0, 0.0)).high, 1e-9)
        top = 10.0 ** math.ceil(math.log10(peak) + 0.1)
        axis = Axis("Amplitude", self.curves[0].unit, Interval(_SPECTRUM_DEPTH * top, top), True, titled=False)
        seconds, where = (
            len(timeline.stretch) * timeline.telemetry.step,
            " between the cursors" * bool(timeline.cursors),
        )
        remark = f"of {seconds:.3g} s{where}" if curves else "Too few samples for a spectrum"
        return ChartData(
            f"{self.title} spectrum" if self.title else "Spectrum", frequency_axis(), axis, curves, remark=remark
        )

    def _paths(self, against: FoundTrace) -> ChartData:
        curves, step = [], self.context.timeline.telemetry.step
        for layer, ticks, rows in self._samples():
            kept = slice(None, None, math.ceil(len(ticks) / _MOST_PATH_POINTS) or 1)
            for (_, name, look, listed), values in zip(self._keys[layer], rows[kept].T, strict=False):
                if against in layer.traces:
                    curves.append(Curve(name, rows[kept, -1], values, look, along=ticks[kept] * step, in_legend=listed))
        x = Axis(channel_in_words(against.channel, against.si_unit), against.unit)
        y = Axis(self.label(self.curves[0]) if len(self.curves) == 1 else "Value", self.curves[0].unit, titled=False)
        return ChartData(self.title, x, y, curves, along=time_axis())

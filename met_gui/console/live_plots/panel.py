"""The row of live plots, and its connection to the displayed run and the workspace."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QMenu, QWidget

from met_gui.console.charts.chart import Entries
from met_gui.console.charts.export import ChartFiles
from met_gui.console.formatting import menu_text
from met_gui.console.live_plots.arrangement import (
    MOST_PLOTS,
    MOST_TRACES,
    SERVO_PLOTS,
    WHOLE_RUN,
    Arrangement,
    PlotSetup,
    Trace,
    with_trace,
)
from met_gui.console.live_plots.content import PlotContent, PlotContext, column_of
from met_gui.console.live_plots.controls import ChannelChooser, PlotControls
from met_gui.console.live_plots.labels import channel_in_words
from met_gui.console.live_plots.plot import LivePlot
from met_gui.console.live_plots.timeline import Bound, Mark, Overlay, Trigger
from met_gui.console.preferences import Preferences
from met_gui.console.state.display import EMULATED, DisplayState
from met_gui.console.widgets.parts import action, menu, option
from met_gui.engine.events import Event
from met_gui.engine.facts import Judgement
from met_gui.engine.telemetry import Telemetry
from met_gui.features.measurement.readback import measured
from met_gui.model.manipulator import Manipulator

_MOST_LIVE_MARKS = 20_000


def is_trouble(event: Event) -> bool:
    facts = event.facts
    return not (facts.passed or facts.withdrawn) if isinstance(facts, Judgement) else event.kind == "fault"


class PlotsPanel(QWidget):
    message = Signal(str)  # plain text for the status line
    requirement_requested = Signal(str, object, object)  # a channel, and the first and last tick

    def __init__(self) -> None:
        super().__init__()
        self.plots: list[LivePlot] = []
        self._spare: list[LivePlot] = []  # a plot is slow to make
        self._focus = PlotContext()
        self.timeline = self._focus.timeline
        self._bound = self.timeline.telemetry  # what the plots' caches were read from
        self._scale, self.defaults = 1.0, SERVO_PLOTS
        self._use_choice: Callable[[str, bool], None] = partial(self.add_trace, None)
        self.setAccessibleName("Plots")
        self.controls, self.chooser = PlotControls(self.timeline), ChannelChooser(self)
        self.controls.moved.connect(self._show_timeline)
        self.controls.said.connect(self.message)
        self.controls.home_requested.connect(self._go_home)
        self.controls.plot_requested.connect(self._choose_for_new_plot)
        self.controls.defaults_requested.connect(lambda: self.arrange(self.defaults))
        self.controls.cursors_requested.connect(self._show_cursors)
        self.controls.export_requested.connect(lambda: ChartFiles.of(self).ask(self.plots))
        self.chooser.chosen.connect(lambda name, follows: self._use_choice(name, follows))
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(0, 0, 0, 0)
        self._row.setSpacing(0)
        self._row.addWidget(self.controls)
        self.arrange(self.defaults)

    def set_source(self, telemetry: Telemetry, model: Manipulator) -> None:
        """Show another run. This ends a pause, and drops a selected joint that the model lacks."""
        self.timeline.set_source(telemetry)
        if all(joint.name != self._focus.joint for joint in model.moving_joints):
            self._focus.joint = None
        self._fit_values()
        self._rebind()

    def set_joint(self, name: str | None) -> None:
        if name != self._focus.joint:
            self._focus.joint = name
            self._rebind()

    def set_effort_limit(self, limit: float) -> None:
        """Give the selected joint's limit [N·m or N], which may be infinite."""
        if limit != self._focus.effort_limit:
            self._focus.effort_limit = limit
            self._show_timeline()

    def refresh(self, end_tick: int) -> None:
        """Draw the window that ends at that tick, if anything has changed."""
        if not self.timeline.advance(end_tick):
            return
        if self._bound is not self.timeline.telemetry:
            self._rebind()
        for plot in self.plots:
            plot.advance()

    def set_overlays(self, overlays: Sequence[Overlay]) -> None:
        """Draw other runs faintly behind."""
        self.timeline.overlays = list(overlays)
        self._rebind()

    def set_bounds(self, bounds: Sequence[Bound]) -> None:
        """Draw what requirements allow, in every plot of their channels."""
        if list(bounds) != self.timeline.bounds:
            self.timeline.bounds = list(bounds)
            self._show_timeline()

    def mark_events(self, events: Iterable[Event]) -> None:
        """Add marks for commands, faults and failed requirements. A verdict that is withdrawn takes its mark along."""
        marks, changed = self.timeline.marks[-_MOST_LIVE_MARKS:], False
        for event in events:
            if isinstance(event.facts, Judgement) and event.facts.withdrawn:
                given = replace(event.facts, withdrawn=False)
                marks, changed = [mark for mark in marks if mark.facts != given], True
            elif event.kind == "command" or is_trouble(event):
                marks.append(Mark(event.tick, event.text, is_trouble(event), event.facts))
                changed = True
        if changed:
            self.timeline.marks = sorted(marks, key=lambda mark: mark.tick)
            for plot in self.plots:  # not at once, as each step of a gain's slider is a command
                plot.redraw_soon()

    def set_scale(self, scale: float) -> None:
        """Enlarge the type and the traces."""
        self._scale = scale
        for plot in (*self.plots, *self._spare):
            plot.set_scale(scale)

    def set_radians(self, radians: bool) -> None:
        if radians != self._focus.radians:
            self._focus.radians = radians
            self._rebind()

    def set_devices(self, devices: Mapping[str, bool]) -> None:
        """Say which joints have a device, and whether it is an emulator. Their traces then say whose they are."""
        if devices != self._focus.devices:
            self._focus.devices = dict(devices)
            self._rebind()

    @property
    def arrangement(self) -> Arrangement:
        return Arrangement(tuple(plot.content.setup for plot in self.plots), self.timeline.chosen_span)

    def arrange(self, arrangement: Arrangement) -> None:
        for plot in self.plots[len(arrangement.plots) :]:
            self._remove_plot(plot)
        for plot, setup in zip(self.plots, arrangement.plots, strict=False):
            self._set_up(plot, setup)
        for setup in arrangement.plots[len(self.plots) :]:
            self._append_plot(setup)
        if arrangement.span != self.timeline.chosen_span:
            self.timeline.choose_span(arrangement.span)
        self._rebind()

    def add_trace(self, plot: LivePlot | None, name: str, follows: bool = False) -> None:
        """Plot a channel, or a quantity of the selected joint. With no plot given, or another unit, it gets its own."""
        channel = Trace(name, follows).channel(self._focus.joint)
        column = column_of(self.timeline.telemetry, channel)
        if column is None:
            self.message.emit(f"This run has no channel {channel or name}")
            return
        unit = self.timeline.telemetry.channels[column].unit
        channel = channel_in_words(channel or name, unit)
        if plot and any((trace.name, trace.follows) == (name, follows) for trace in plot.content.setup.traces):
            self.message.emit(f"{channel} is already in that plot")
        elif plot and all(curve.si_unit == unit for curve in plot.content.curves):
            if len(plot.content.setup.traces) < MOST_TRACES:
                self.change(plot, traces=with_trace(plot.content.setup.traces, name, follows))
            else:
                self.message.emit(f"A plot holds at most {MOST_TRACES} traces; remove one, or add a plot")
        elif len(self.plots) >= MOST_PLOTS:
            self.message.emit(f"{channel} needs another plot, and there is room for only {MOST_PLOTS}; remove one")
        else:
            self._append_plot(PlotSetup(with_trace((), name, follows)))
            if plot:
                self.message.emit(f"{channel} has another unit, so it has a plot of its own")

    def add_plot(self, *channels: str) -> None:
        """Give channels of one unit a plot of their own, unless they have one."""
        if any(tuple(trace.name for trace in plot.content.setup.traces) == channels for plot in self.plots):
            return
        count = len(self.plots)
        self.add_trace(None, channels[0])
        for channel in channels[1:] if len(self.plots) > count else ():
            self.add_trace(self.plots[-1], channel)

    def change(self, plot: LivePlot, **changes: object) -> None:
        """Change fields of a plot's ``PlotSetup``."""
        self._set_up(plot, replace(plot.content.setup, **changes))  # type: ignore[arg-type]
        self._rebind()

    def set_trigger(self, plot: LivePlot, rising: bool | None) -> None:
        """Trigger on a plot's first trace, at first half way up the plot. ``None`` switches it off."""
        trace, before = plot.content.curves[0], self.timeline.trigger
        kept = before and before.channel == trace.channel
        level = before.level if before and kept else plot.box.ranges()[1].at(0.5) / trace.factor
        self.timeline.set_trigger(None if rising is None else Trigger(trace.channel, level, rising))
        self.message.emit("Drag the level of the trigger on its plot" * (rising is not None))
        self._show_timeline()

    def _set_up(self, plot: LivePlot, setup: PlotSetup) -> None:
        plot.content.setup = setup

    def _append_plot(self, setup: PlotSetup) -> None:
        plot = self._spare.pop() if self._spare else self._make_plot()
        plot.content, plot.zoomed = PlotContent(self._focus, setup), [False, False]
        self._set_up(plot, setup)
        plot.content.bind()
        self._row.insertWidget(len(self.plots), plot, 1)
        self.plots.append(plot)
        plot.show()

    def _make_plot(self) -> LivePlot:
        plot = LivePlot(PlotContent(self._focus, PlotSetup(())))
        plot.more_entries.append(partial(self._menu_entries, plot))
        plot.set_scale(self._scale)
        plot.add_requested.connect(partial(self._choose_trace, plot))
        plot.laid_out.connect(self._align_headings)
        plot.moved.connect(self._show_timeline)
        plot.pointed.connect(self._read_out)
        plot.home_requested.connect(self._go_home)
        return plot

    def _remove_plot(self, plot: LivePlot) -> None:
        self.plots.remove(plot)
        self._spare.append(plot)
        self._row.removeWidget(plot)
        plot.hide()
        plot.content = PlotContent(PlotContext(), PlotSetup(()))  # or it would keep its runs alive

    def _align_headings(self) -> None:
        for plot in self.plots:
            plot.canvas.align_heading(max(other.canvas.heading_height for other in self.plots))

    def _rebind(self) -> None:
        self._bound = self.timeline.telemetry
        for plot in self.plots:
            plot.content.bind()
        trigger = self.timeline.trigger
        if trigger and not any(p.content.is_against_time and p.content.trace_of(trigger.channel) for p in self.plots):
            self.timeline.set_trigger(None)
        self._show_timeline()

    def _show_timeline(self) -> None:
        """Bring the plots and the controls into line with the timeline."""
        if self._bound is not self.timeline.telemetry:
            self._rebind()
        for plot in self.plots:
            plot.redraw()
        self.controls.show_timeline()

    def _read_out(self) -> None:
        for plot in self.plots:
            plot.read_out()

    def _show_cursors(self, shown: bool) -> None:
        window = self.timeline.window
        self.timeline.cursors = (window.at(0.4), window.at(0.7)) if shown else None
        self._show_timeline()

    def _fit_values(self) -> None:
        for plot in self.plots:
            plot.zoomed = [False, False]
            plot.content.fit_values()
            plot.forget_ranges()

    def _go_home(self) -> None:
        self._fit_values()
        self.controls.set_paused(False)

    def _choose_for_new_plot(self) -> None:
        self._choose_trace(None, self.controls.mapToGlobal(QPoint(-self.chooser.width(), 0)))

    def _choose_trace(self, plot: LivePlot | None, place: QPoint) -> None:
        self._use_choice = partial(self.add_trace, plot)
        self.chooser.offer(self._focus, place)

    def _choose_other_axis(self, plot: LivePlot, place: QPoint) -> None:
        self._use_choice = lambda name, follows: self.change(plot, spectrum=False, against=Trace(name, follows))
        self.chooser.offer(self._focus, place)

    def _ask_for_requirement(self, channel: str) -> None:
        if ticks := self.timeline.stretch:
            self.requirement_requested.emit(channel, ticks.start, ticks[-1])
        else:
            self.message.emit("The arm has not run yet; run it first")

    def _menu_entries(self, plot: LivePlot, owner: QMenu) -> Entries:
        content, place, trigger = plot.content, plot.mapToGlobal(plot.rect().center()), self.timeline.trigger
        setup, names = content.setup, {each.trace: menu_text(content.label(each)) for each in content.curves}

        def choice(text: str, tip: str, chosen: bool, act: Callable[[], object]) -> QAction:
            (made := option(owner, text, tip, act)).setChecked(chosen)
            return made

        show = partial(self.change, plot, against=None)
        views = (
            choice("&Time", "Plot against time", content.is_against_time, partial(show, spectrum=False)),
            choice("&Spectrum", "Amplitude against frequency", setup.spectrum, partial(show, spectrum=True)),
            choice(
                "&XY…",
                "Plot against another channel",
                bool(setup.against),
                partial(self._choose_other_axis, plot, place),
            ),
        )
        edge = trigger.rising if trigger and content.trace_of(trigger.channel) else None
        tip = "Hold the plots round each crossing of a level by this plot's first trace"
        edges = {"&Off": None, "&Rising edge": True, "&Falling edge": False}
        triggers = menu(
            "T&rigger",
            owner,
            *(choice(text, tip, edge is each, partial(self.set_trigger, plot, each)) for text, each in edges.items()),
        )
        triggers.setEnabled(bool(names) and content.is_against_time and self.timeline.span != WHOLE_RUN)
        tip = "Bound this trace between the cursors, or else over the time in sight"
        asks = (
            action(owner, names[each.trace], tip, partial(self._ask_for_requirement, each.channel))
            for each in content.curves
        )
        removals = menu("Remove a tr&ace", owner)
        for trace in setup.traces:
            drop = partial(self.change, plot, traces=tuple(other for other in setup.traces if other is not trace))
            text = names.get(trace) or menu_text(channel_in_words(trace.name, ""))
            removals.addAction(action(owner, text, "Take it out of this plot", drop))
        remove = action(owner, "Remove this &plot", "Remove it with its traces", partial(self._remove_plot, plot))
        remove.setEnabled(len(self.plots) > 1)
        add = action(owner, "A&dd a trace…", "Add a channel to this plot", partial(self._choose_trace, plot, place))
        return [
            menu("&View", owner, *views),
            triggers,
            menu("Add a re&quirement on", owner, *asks),
            None,
            add,
            removals,
            remove,
        ]


_DEVICE_TRACES = {"position": Trace("device_position", True, 3), "torque": Trace("device_torque", True, 0)}


class LivePlots(PlotsPanel):
    """The plots panel, following the displayed run, the selected joint and its device. Each workspace has its own."""

    def __init__(self, display: DisplayState, preferences: Preferences | None = None) -> None:
        self._laid_over: set[str] = set()  # the model's quantities that have the device's beside them
        super().__init__()
        self._display, self._preferences = display, preferences
        self._live_span: float | None = None  # put by during a replay, which opens on the whole run
        self._key = ""  # of the workspace's plots in the preferences
        self._own: Arrangement | None = None  # the user's plots, while a scenario's are on show
        self._channel_count = 0
        self._recorded_readings: dict[str, bool] = {}  # by channel, whether a recording has any
        display.run_changed.connect(self._follow_run)
        display.readouts_due.connect(self._follow_choices)
        display.frame_due.connect(self._follow_time)
        display.events_arrived.connect(self.mark_events)

    @property
    def arrangement(self) -> Arrangement:
        """It leaves out the traces that are only there for a device."""
        shown = super().arrangement
        return replace(shown, plots=tuple(_with_device(setup, set()) for setup in shown.plots))

    def enter(self, workspace: str, defaults: Arrangement) -> None:
        self.remember()
        self._key, self.defaults = "plots" if workspace == "Drive" else f"plots.{workspace}", defaults
        kept = Arrangement.read(self._preferences.get(self._key, "")) if self._preferences else None
        wanted = kept or defaults
        if self._own:
            self._own = wanted
        elif self._live_span is None:
            self.arrange(wanted)
        else:
            self._live_span = wanted.span
            self.arrange(replace(wanted, span=self.timeline.chosen_span))

    def remember(self) -> None:
        if self._key and self._preferences:
            own = self._own or self.arrangement
            self._preferences.set(self._key, replace(own, span=self._live_span or own.span).write())

    def direct(self, arrangement: Arrangement | None) -> None:
        """Show a scenario's plots in every workspace, or with None the user's again."""
        own = self._own or self.arrangement
        self._own = own if arrangement else None
        self.arrange(arrangement or own)

    def _set_up(self, plot: LivePlot, setup: PlotSetup) -> None:
        super()._set_up(plot, _with_device(setup, self._laid_over))

    def _follow_run(self) -> None:
        self._recorded_readings, self._focus.origins = {}, self._display.run.origins
        self.set_source(self._display.run.telemetry, self._display.model)
        self.mark_events(self._display.run.earlier_events)
        if self._display.run.recorded and self._live_span is None:
            self._live_span = self.timeline.chosen_span
            self.controls.choose_span(WHOLE_RUN)
        elif not self._display.run.recorded and self._live_span is not None:
            self.controls.choose_span(self._live_span)
            self._live_span = None

    def _show_device(self, quantities: set[str]) -> None:
        """Lay what the selected joint's device reads over the model's traces, for as long as it has one."""
        if quantities != self._laid_over:
            self._laid_over = quantities
            self.arrange(self.arrangement)

    def _follow_devices(self) -> None:
        devices, joint = self._display.devices, self._display.joint
        self.set_devices({name: each.tag == EMULATED for name, each in devices.items()})
        device = devices.get(joint.name) if joint else None
        if not (joint and device) or device.role == "servo":  # a controller has no shaft
            self._show_device(set())
        elif self._display.run.recorded:
            self._show_device({name for name in _DEVICE_TRACES if self._has_readings(f"{joint.name}.device_{name}")})
        else:
            self._show_device(set(device.reads))

    def _has_readings(self, channel: str) -> bool:
        if channel not in self._recorded_readings:
            self._recorded_readings[channel] = measured(self._display.run.telemetry, channel) is not None
        return self._recorded_readings[channel]

    def _follow_choices(self) -> None:
        joint = self._display.joint
        self.set_radians(self._display.radians)
        self.set_joint(joint.name if joint else None)
        self._follow_devices()
        if (count := len(self._display.run.telemetry.channels)) != self._channel_count:  # a controller has published
            self._channel_count = count
            self._rebind()
        if joint:
            self.set_effort_limit(self._display.readback.drive(joint.name).peak_effort if joint.has_motor else math.inf)

    def _follow_time(self) -> None:
        if self.isVisible():
            self.refresh(self._display.instant.tick)


def _with_device(setup: PlotSetup, quantities: set[str]) -> PlotSetup:
    traces = [each for each in setup.traces if all(each is not own for own in _DEVICE_TRACES.values())]
    following = {trace.name for trace in traces if trace.follows}
    added = [own for name, own in _DEVICE_TRACES.items() if name in quantities & following]
    return replace(setup, traces=(*traces, *(own for own in added if own.name not in following)))

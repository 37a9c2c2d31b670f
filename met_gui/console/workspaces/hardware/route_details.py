"""The selected joint's route: what the device is, what can be done with it, and how well it keeps up."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from met_gui.console import theme
from met_gui.console.charts.chart import Chart
from met_gui.console.charts.data import Axis, Bars, ChartData, Interval, round_step
from met_gui.console.formatting import compact, milliseconds, round_down, sentence, tooltip
from met_gui.console.state.display import is_emulated
from met_gui.console.widgets.parts import Readout, action, button, label, row, vbox, wrapped_label
from met_gui.console.workspaces.hardware.controller import RouteController
from met_gui.console.workspaces.hardware.device_controls import BusMonitor, FaultRehearsal, LeaderControls
from met_gui.console.workspaces.hardware.route_form import ROLES
from met_gui.routing.route import Route

_BINS = 50


class DelayHistogram(Chart):
    def __init__(self) -> None:
        super().__init__("Delay histogram", "How long the latest exchanges took, from asking to the answer")
        self.counts: list[int] = []
        self.summary = ""
        self.setFixedHeight(2 * self.fontMetrics().height() + 50)

    def show_delays(self, seconds: Sequence[float]) -> None:
        counts, summary, end = [], "Delay: no exchanges yet", 1.0
        if seconds:
            median, most, longest = np.percentile(seconds, [50, 99, 100])
            end = 5 * round_down(max(1e3 * longest, 0.02) * 0.55)
            counts = np.histogram(1e3 * np.array(seconds), _BINS, (0.0, end))[0].tolist()
            summary = "Delay: median {}, 99 % within {}, longest {}".format(*map(milliseconds, (median, most, longest)))
        if (counts, summary) != (self.counts, self.summary):
            self.counts, self.summary = counts, summary
            edges, heights = np.linspace(0.0, end, _BINS + 1), np.array(counts, float)
            kept = np.flatnonzero(heights)  # the outline of a bar shows one slow exchange among thousands
            bars = Bars("", edges[kept], edges[kept + 1], np.zeros(len(kept)), heights[kept], "accent")
            y = Axis("Exchanges", "", Interval(0.0, round_step(max(counts, default=1))), titled=False)
            self.show_data(ChartData(summary, Axis("Delay", "ms", Interval(0.0, end), titled=False), y, bars=[bars]))


_LONGEST_FAULT = 200  # characters; the Events panel has the rest


def _identity(route: Route) -> str:
    if not route.traits:
        return "Starting the emulator…" if is_emulated(route) else f"Contacting {route.asked.address.resource}…"
    return " · ".join(filter(None, (route.traits.identity, route.spec.address.resource)))


def _effect(route: Route) -> str:
    if route.state in ("lost", "unknown"):
        return "The device does not answer. The software servo has the joint."
    if route.spec.role != "joint" or route.state not in ("connected", "engaged"):
        return ROLES[route.spec.role]
    hertz = compact(float(f"{route.following_bandwidth / math.tau:.2g}"))
    who = "The arm follows the device" if route.token else "Once engaged, the arm follows it"
    return f"{who} up to {hertz} Hz. Faster motion is the model's."


class RouteDetails(QWidget):
    def __init__(self, routing: RouteController, engage: QAction) -> None:
        super().__init__()
        self._routing = routing
        tip = "Switch the device's output off, and give the joint back to the software servo"
        self.disengage = action(self, "&Disengage", tip, self._disengage, "Ctrl+D")
        tip = "Switch every device's output off, with the arm still running"
        self.disengage_all = action(self, "Disengage a&ll", tip, self._disengage_all, "Ctrl+Shift+D")
        tip = "Switch the output off and release the device"
        self.remove = action(self, "&Remove the route", tip, self._remove, short="Remove")
        self.tag = label(role="tag")
        self.tag.setFont(theme.text_font(0.8, bold=True))
        self.identity = Readout("Device", "What the device says it is", theme.text_font(0.9))
        self.reading = Readout("Reading", "The device's position", theme.figure_font(), "device -000.00°", right=True)
        tip = "What the device reports of its own motor, beside what the simulated motor gives"
        self.torque = Readout("Torque", tip, theme.figure_font())
        self.effect = Readout("Effect", "What the device does to the arm", theme.text_font())
        self.fault = wrapped_label()
        self.histogram, self.leader = DelayHistogram(), LeaderControls(routing)
        self.rehearsal, self.monitor = FaultRehearsal(routing), BusMonitor(routing)
        buttons = button(engage, "primary"), button(self.disengage), button(self.remove)
        vbox(
            self,
            *(row(self.tag, self.identity), row(*buttons, None, self.reading, spacing=4), self.torque, self.effect),
            *(self.leader, self.histogram, self.rehearsal, self.fault, (self.monitor, 1)),
            spacing=5,
        )
        routing.display.readouts_due.connect(self._refresh)

    def _refresh(self) -> None:
        routing, route = self._routing, self._routing.route
        engaged = routing.controls.engaged
        self.disengage.setEnabled(route is not None and route.spec.joint in engaged)
        self.disengage_all.setEnabled(bool(engaged))
        self.remove.setEnabled(route is not None and routing.ready)
        if route and self.isVisible():
            self._show(route)

    def _show(self, route: Route) -> None:
        display = self._routing.display
        if device := display.devices.get(route.spec.joint):
            self.tag.setText(device.tag)
        for readout, text in ((self.identity, _identity(route)), (self.effect, _effect(route))):
            if readout.show_text(text, "muted" if readout is self.identity else "text"):
                readout.setToolTip(tooltip(text))
        reads = route.traits and route.traits.reads_position and route.state in ("connected", "engaged")
        position = display.unit(display.model.joint(route.spec.joint)).write(route.position)
        self.reading.show_text(f"device {position}" if reads else "")
        self.reading.setMinimumWidth(self.reading.fontMetrics().horizontalAdvance(self.reading.text) + 2)
        self.torque.show_text(self._torques(route))
        self.fault.setText(f"{theme.MARKS['warning']} Last fault: {sentence(route.fault[:_LONGEST_FAULT])}")
        self.fault.setVisible(bool(route.fault))
        self.histogram.show_delays(list(route.round_trips))

    def _torques(self, route: Route) -> str:
        engine, joint = self._routing.controls.engine, self._routing.display.model.joint(route.spec.joint)
        if not (engine and route.traits and route.state in ("connected", "engaged")):
            return ""
        word, unit = "force" if joint.kind == "prismatic" else "torque", joint.effort_unit
        model = f"model {engine.readback.state.drives['effort'][route.slot]:z7.2f} {unit}"
        if not route.traits.reads_effort:
            return f"{word}: {model}, not measured"
        return f"{word}: {model}, {'emulated' if route.emulated else 'measured'} {route.effort:z7.2f} {unit}"

    def _disengage(self) -> None:
        if route := self._routing.route:
            self._routing.disengage(route.spec.joint)

    def _disengage_all(self) -> None:
        self._routing.disengage(*self._routing.controls.engaged)

    def _remove(self) -> None:
        if route := self._routing.route:
            self._routing.remove(route)

"""Ties the plots to what is shown."""

import numpy as np

from met_gui.console.hardware.status import EMULATED, DeviceStatus
from met_gui.console.plots.arrangement import Trace
from met_gui.console.plots.plots_panel import PlotsPanel
from met_gui.console.plots.timeline import WHOLE_RUN
from met_gui.console.shown import Shown

_DEVICE_TRACE = Trace("device_position", True, 3)
_FIRST_READING_DUE = 0.2  # [s] after a device has answered


class Scope(PlotsPanel):
    def __init__(self, shown: Shown) -> None:
        super().__init__()
        self._shown = shown
        self._live_span: float | None = None  # put by during a replay, which opens on the whole run
        self._device_shown = False
        self._first_readings: dict[str, int] = {}  # by channel
        shown.subject_changed.connect(self._follow_subject)
        shown.readouts_due.connect(self._follow_choices)
        shown.frame_due.connect(self._follow_time)

    def _follow_subject(self) -> None:
        self._first_readings = {}
        self.set_source(self._shown.subject.telemetry, self._shown.model)
        if not self._shown.subject.recorded:
            self.restore_live_span()
        elif self._live_span is None:
            self._live_span = self.timeline.chosen_span
            self.controls.choose_span(WHOLE_RUN)

    def restore_live_span(self) -> None:
        if self._live_span is not None:
            self.controls.choose_span(self._live_span)
            self._live_span = None

    def save_state(self) -> str:
        self._show_device(False)
        return super().save_state()

    def _show_device(self, shown: bool) -> None:
        """Lay the selected joint's device over its position, for as long as it has one."""
        if shown == self._device_shown:
            return
        self._device_shown = shown
        for plot in self.plots:
            traces = tuple(trace for trace in plot.content.traces if trace is not _DEVICE_TRACE)
            following = {trace.name for trace in traces if trace.follows}
            wanted = shown and "position" in following and _DEVICE_TRACE.name not in following
            self._set_traces(plot, (*traces, _DEVICE_TRACE) if wanted else traces)

    def _follow_devices(self) -> None:
        devices, joint = self._shown.devices, self._shown.joint
        channels = {f"{name}.{_DEVICE_TRACE.name}": each for name, each in devices.items()}
        known = self._first_readings
        for channel in channels.keys() - known.keys():
            if (tick := self._first_reading(channel, channels[channel])) is not None:
                known[channel] = tick
        self.set_devices(frozenset(name for name, each in channels.items() if each.tag == EMULATED), known)
        channel = f"{joint.name}.{_DEVICE_TRACE.name}" if joint else ""
        # A controller has no position.
        self._show_device(channel in channels and channel in known and channels[channel].role != "servo")

    def _first_reading(self, channel: str, device: DeviceStatus) -> int | None:
        """The channel is zero until a device has answered, which would stretch the axis."""
        telemetry = self._shown.subject.telemetry
        if not self._shown.has(channel) or not (device.rate or device.engaged or self._shown.subject.recorded):
            return None
        first, rows = telemetry.read(telemetry.ticks.start, telemetry.ticks.stop, [telemetry.column(channel)])
        if rows.any() or self._shown.subject.recorded:
            return first + int(np.argmax(rows != 0.0))
        return first + len(rows) + round(_FIRST_READING_DUE / telemetry.step)  # it reads zero, or is about to read

    def _follow_choices(self) -> None:
        joint = self._shown.joint
        self.set_radians(self._shown.radians)
        self.set_joint(joint.name if joint else None)
        self._follow_devices()
        if joint:
            self.set_effort_limit(self._shown.in_force.drive(joint.name).effort_limit)

    def _follow_time(self) -> None:
        if self.isVisible():
            self.refresh(self._shown.instant.tick)

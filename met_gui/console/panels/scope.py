"""Ties the plots to what is shown."""

from met_gui.console.hardware.status import EMULATED
from met_gui.console.plots.arrangement import Trace
from met_gui.console.plots.plots_panel import PlotsPanel
from met_gui.console.plots.timeline import WHOLE_RUN
from met_gui.console.shown import Shown

_DEVICE_TRACE = Trace("device_position", True, 3)


class Scope(PlotsPanel):
    def __init__(self, shown: Shown) -> None:
        super().__init__()
        self._shown = shown
        self._live_span: float | None = None  # put by during a replay, which opens on the whole run
        self._device_shown = False
        shown.subject_changed.connect(self._follow_subject)
        shown.readouts_due.connect(self._follow_choices)
        shown.frame_due.connect(self._follow_time)

    def _follow_subject(self) -> None:
        self.set_source(self._shown.subject.telemetry, self._shown.model)
        if not self._shown.subject.recorded:
            self.restore_live_span()
        elif self._live_span is None:
            self._live_span = self.timeline.chosen_span
            self._choose_span(WHOLE_RUN)

    def restore_live_span(self) -> None:
        if self._live_span is not None:
            self._choose_span(self._live_span)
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
        emulated = frozenset(f"{name}.device_position" for name, each in devices.items() if each.tag == EMULATED)
        if emulated != self._subject.emulated:
            self._subject.emulated = emulated
            self._rebind()
        device = devices.get(joint.name) if joint else None
        self._show_device(device is not None and device.role != "servo")  # a controller has no position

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

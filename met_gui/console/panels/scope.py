"""Ties the plots to what is shown."""

from met_gui.console.plots.plots_panel import PlotsPanel
from met_gui.console.plots.timeline import WHOLE_RUN
from met_gui.console.shown import Shown


class Scope(PlotsPanel):
    def __init__(self, shown: Shown) -> None:
        super().__init__()
        self._shown = shown
        self._live_span: float | None = None  # put by during a replay, which opens on the whole run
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

    def _follow_choices(self) -> None:
        joint = self._shown.joint
        self.set_radians(self._shown.radians)
        self.set_joint(joint.name if joint else None)
        if joint:
            self.set_effort_limit(self._shown.in_force.drive(joint.name).effort_limit)

    def _follow_time(self) -> None:
        if self.isVisible():
            self.refresh(self._shown.instant.tick)

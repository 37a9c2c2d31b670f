"""Ties the plots to what is shown."""

from met_gui.console.plots.plots_panel import PlotsPanel
from met_gui.console.shown import Shown


class Scope(PlotsPanel):
    def __init__(self, shown: Shown) -> None:
        super().__init__()
        self._shown = shown
        shown.subject_changed.connect(self._follow_subject)
        shown.readouts_due.connect(self._follow_choices)
        shown.frame_due.connect(self._follow_time)

    def _follow_subject(self) -> None:
        self.set_source(self._shown.subject.telemetry, self._shown.model)

    def _follow_choices(self) -> None:
        joint = self._shown.joint
        self.set_radians(self._shown.radians)
        self.set_joint(joint.name if joint else None)
        if joint:
            self.set_effort_limit(self._shown.in_force.drive(joint.name).effort_limit)

    def _follow_time(self) -> None:
        if self.isVisible():
            self.refresh(self._shown.instant.tick)

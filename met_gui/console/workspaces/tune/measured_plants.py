"""The plants that have been measured, by a sweep or from a log, and the switch that tunes on one."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from met_gui.console.formatting import sentence, spoken, tooltip
from met_gui.console.state.run_manager import RunManager, displayed_run
from met_gui.console.widgets.parts import action, switch
from met_gui.console.worker import Progress
from met_gui.console.workspaces.tune.measuring import MeasurementActions
from met_gui.console.workspaces.tune.predictor import Predictor

if TYPE_CHECKING:
    from met_gui.analysis.measurement.plant import MeasuredPlant

_NONE_YET = "Measure a sweep, or take the plant from a chirp in a log"


class MeasuredPlants(QObject):
    """Keeps the last plant of each joint for as long as the arm is open."""

    taken = Signal()  # from a log

    def __init__(self, runs: RunManager, predictor: Predictor, measuring: MeasurementActions) -> None:
        super().__init__(runs)
        self._runs, self._display, self._predictor, self._measuring = runs, runs.display, predictor, measuring
        self._plants: dict[str, MeasuredPlant | str] = {}  # or why a sweep gave none
        self._arm, self._wanted = "", False
        self.job = runs.job_slot()
        self.use = switch(self, "Tune on the measured plant", _NONE_YET, self._choose, short="Measured plant")
        tip = "Find the selected joint's response from a chirp in the log or the recording on show, and tune on it"
        self.from_log = action(self, "Take the plant from this log", tip, self._begin)
        measuring.measured.connect(self._take_sweep)
        for change in (self._display.readouts_due, self._display.selection_changed):
            change.connect(self._refresh)

    def _choose(self, wanted: bool) -> None:
        self._wanted = wanted
        self._refresh()

    def _refresh(self) -> None:
        joint, arm = self._display.joint, self._runs.arm.engine.model.name
        if arm != self._arm:
            self._arm, self._plants, self._wanted = arm, {}, False
        found = self._plants.get(joint.name, _NONE_YET) if joint else _NONE_YET
        if joint and self._display.other_law(joint.name):
            found = "Only a built-in law can be put on a measured plant"
        plant = None if isinstance(found, str) else found
        self.use.setEnabled(plant is not None)
        self.use.setChecked(self._wanted and plant is not None)
        self.use.setToolTip(tooltip(found if isinstance(found, str) else "Predict on it, in place of the model"))
        self.from_log.setEnabled(self._runs.replay is not None and joint is not None and not self.job.busy)
        self._predictor.set_plant(plant if self._wanted else None)

    def _take_sweep(self) -> None:
        """A device's plant is used at once, since the model's says nothing of it."""
        sweep, joint = self._measuring.sweep, self._display.joint
        if sweep and joint and self._measuring.latest == "sweep":
            plant = sweep.result.plant
            self._plants[joint.name] = sentence(f"The sweep gave none: {plant}") if isinstance(plant, str) else plant
            self._choose(self._wanted or sweep.result.closed_loop is not None)

    def _begin(self) -> None:
        if not ((joint := self._display.joint) and (replay := self._runs.replay)):
            return
        fetch, source = displayed_run(self._runs), replay.recording.path.name

        engine = self._runs.arm.engine

        def work(progress: Progress) -> "MeasuredPlant":
            from met_gui.analysis.conditions.operating_point import OperatingPoint
            from met_gui.analysis.measurement.plant import plant_of_log

            plant = plant_of_log(fetch(progress), joint.name, source)
            plant.require_like(OperatingPoint.of(engine))
            return plant

        if any(each.name == joint.name and each.has_motor for each in engine.model.moving_joints):
            self.job.start(work, partial(self._take, joint.name), title=f"Measuring the plant of {spoken(joint.name)}")
        else:
            self._runs.controls.refuse(f"The live arm has no motor at {joint.name}; open that joint's arm first")

    def _take(self, joint: str, plant: "MeasuredPlant") -> None:
        self._plants[joint] = plant
        self._runs.leave_replay()  # the gains are the live arm's
        self._display.select(joint)
        self._choose(True)
        self.taken.emit()

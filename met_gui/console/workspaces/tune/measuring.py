"""Measures a step or a frequency sweep of the live joint, to lay over its prediction."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from met_gui.analysis.conditions.structure import structure_key
from met_gui.console.formatting import Unit, spoken
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.parts import action
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.tune.predictor import controller_parameters, servo_settings
from met_gui.engine.commands import SetSignal
from met_gui.engine.engine import Engine
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint

if TYPE_CHECKING:
    from met_gui.analysis.measurement.step import MeasuredStep
    from met_gui.analysis.measurement.sweep import MeasuredLoop

_REST, _LONGEST_WAIT = 0.3, 20.0  # [s] of simulated time
_STILL = 2e-5  # [rad or m] of movement in a rest
_SAME_POSE = 0.05  # [rad or m]
# A change in these ends a measurement: a device that is engaged in its midst must not be shaken without the question.
_SPOILERS = _DEVICES, _LAW, _STRUCTURE = (
    "a device has been engaged or disengaged",
    "the servo’s settings have changed",
    "a payload or the base has changed",
)
AUTOMATIC = "auto"
_Result = TypeVar("_Result")


class SweepPlan(NamedTuple):
    """What the user has set of a sweep. What is zero is chosen for the joint."""

    low: float = 0.0  # [Hz]
    high: float = 0.0
    amplitude: float = 0.0  # SI


def _wait_for_rest(engine: Engine, progress: Progress) -> None:
    """Let the last test or a hand-over end. An arm that never rests is measured anyway, and the remark says so."""
    ticks, live = max(1, round(_REST / engine.step)), engine.running
    routed = engine.readback.state.drives["routed"]
    for _ in range(round(_LONGEST_WAIT / _REST)):
        before, start = engine.readback.positions, engine.tick
        while 0 <= engine.tick - start < ticks:
            progress(0.0)
            with engine.lock:
                if engine.running != live or not (live or engine.advance(ticks)):
                    raise MetError(
                        "the simulation was paused, started or ran away before the measurement; measure again"
                    )
            time.sleep(0.005)
        handed_over = all(routed[engine.model.joint_index(joint)] for joint in engine.readback.engaged)
        if handed_over and abs(engine.readback.positions - before).max() < _STILL:
            return


def _step(engine: Engine, joint: Joint, size: float, progress: Progress) -> "MeasuredStep":
    from met_gui.analysis.measurement.step import measure_step

    _wait_for_rest(engine, progress)
    start = engine.readback.targets[engine.model.joint_index(joint.name)]
    return measure_step(engine, joint.name, size if start + size <= joint.limits[1] else -size, progress=progress)


def _sweep(engine: Engine, joint: Joint, plan: SweepPlan, progress: Progress) -> "MeasuredLoop":
    from met_gui.analysis.conditions.operating_point import OperatingPoint
    from met_gui.analysis.measurement.sweep import measure_sweep, plan_sweep

    in_worker(progress, plan_sweep, OperatingPoint.of(engine), joint.name, *plan)  # an unstable loop would never rest
    _wait_for_rest(engine, progress)
    sweep = in_worker(progress, plan_sweep, OperatingPoint.of(engine), joint.name, *plan)
    if joint.name in engine.readback.engaged:  # a window that is held up for long lets go of its devices
        return measure_sweep(engine, sweep, progress, partial(in_worker, progress))
    return measure_sweep(engine, sweep, progress)


@dataclass(frozen=True)
class Taken(Generic[_Result]):
    """A measurement, and the conditions that it was taken under."""

    result: _Result
    conditions: dict[str, object]
    pose: Array
    stale: str = ""  # what has changed since, in words


class MeasurementActions(QObject):
    """Runs and keeps the selected joint's measurements, and says when their conditions have changed."""

    changed = Signal()
    measured = Signal()

    def __init__(self, runs: RunManager, step_size: Callable[[Joint], float]) -> None:
        super().__init__(runs)
        self._runs, self._display, self._controls, self._step_size = runs, runs.display, runs.controls, step_size
        self.job = runs.job_slot()
        self.step: Taken[MeasuredStep] | None = None
        self.sweep: Taken[MeasuredLoop] | None = None
        self.latest = ""  # "step" or "sweep"
        self.plan = SweepPlan()
        self._planned_for: object = None
        self._joint, self._begun_under = "", dict[str, object]()
        tip = "Step the live joint by the test signal's size and back, and lay the result over the prediction"
        self.step_action = action(self, "Measure a &step", tip, partial(self._ask, "step"), "Shift+F7")
        self.step_action.setIconText("Measure step")
        tip = "Shake the live joint through its frequencies, and lay the result over the Bode plot"
        self.sweep_action = action(self, "Measure a s&weep", tip, partial(self._ask, "sweep"), "Shift+F8")
        self.sweep_action.setIconText("Measure sweep")
        self.commit_typing: Callable[[], object] = lambda: None  # a click on a button leaves the focus in a field
        self._controls.stopping.connect(self.job.cancel)
        self._display.selection_changed.connect(self._drop)
        self._display.readouts_due.connect(self._refresh)

    @property
    def amplitude_unit(self) -> Unit | None:
        """A sweep shakes a simulated joint's torque, and a device's set point."""
        if not (joint := self._display.joint):
            return None
        has_device = joint.name in self._display.readback.engaged
        return self._display.unit(joint) if has_device else Unit(joint.effort_unit, 1.0, 3)

    def set_plan(self, name: str, value: float) -> None:
        """Set a field of the ``plan``, in SI. Whether it suits the joint is found when the sweep begins."""
        if value < 0.0:
            self._controls.refuse(
                f"A sweep’s band and amplitude cannot be negative; type {AUTOMATIC} to have MET choose"
            )
        else:
            self.plan = self.plan._replace(**{name: value})
        self.changed.emit()

    def _refresh(self) -> None:
        joint = self._display.joint
        commanded = joint is not None and not (joint.mimic or joint.passive)
        for each in (self.step_action, self.sweep_action):
            each.setEnabled(commanded and self._controls.can_move and not self.job.busy)
        # An amplitude in N·m must never become one in radians for a device.
        if (subject := (joint, joint and joint.name in self._display.readback.engaged)) != self._planned_for:
            self._planned_for, self.plan = subject, SweepPlan()
            self.changed.emit()
        if self.job.busy and any(self._conditions()[part] != self._begun_under[part] for part in _SPOILERS):
            self.job.cancel()
            self._controls.refuse(
                "The servo's settings or the engaged devices changed, so the measurement was given up"
            )
        elif (self.step or self.sweep) and not self.job.busy:
            before, self.step, self.sweep = (self.step, self.sweep), self._judged(self.step), self._judged(self.sweep)
            if before[0] is not self.step or before[1] is not self.sweep:
                self.changed.emit()

    def _conditions(self) -> dict[str, object]:
        """Return each under the words that say that it has changed."""
        engine = self._runs.arm.engine
        readback, state = engine.readback, engine.readback.state
        law = servo_settings(engine, self._joint), self._display.laws, controller_parameters(engine)
        return {
            "the arm has been stopped": readback.stopped,
            "a brake or a mode has changed": state.drives["mode"].tobytes(),
            _DEVICES: self._controls.engaged,
            _LAW: law,
            _STRUCTURE: structure_key(readback),
            "another joint’s servo has changed": np.delete(
                state.tunings, engine.model.joint_index(self._joint)
            ).tobytes(),
            "gravity or a fault has changed": (readback.gravity, state.settings.tobytes()),
        }

    def _judged(self, taken: Taken[_Result] | None) -> Taken[_Result] | None:
        if not taken:
            return None
        changes = [words for words, now in self._conditions().items() if now != taken.conditions[words]]
        has_moved = np.abs(self._runs.arm.engine.readback.targets - taken.pose).max() > _SAME_POSE
        stale = changes[0] if changes else "the arm has moved" if has_moved else ""
        return taken if stale == taken.stale else replace(taken, stale=stale)

    def _drop(self) -> None:
        self.step = self.sweep = None
        self.job.cancel()
        self.changed.emit()

    def _ask(self, kind: str) -> None:
        self.commit_typing()
        if joint := self._display.joint:
            begin = partial(self._begin, kind, joint, self.plan)
            self._controls.ask_first(f"Measure a {kind} of {spoken(joint.name)}", begin)

    def _begin(self, kind: str, joint: Joint, plan: SweepPlan) -> None:
        engine = self._runs.arm.engine
        if joint is not self._display.joint or not self._controls.can_move:  # since the question was asked
            return
        size = self._step_size(joint)
        if engine.readback.signal(joint.name).shape != "off":
            self._controls.send(SetSignal(joint.name, "off"))
        self._joint = joint.name
        self._begun_under = self._conditions()
        work = partial(_step, engine, joint, size) if kind == "step" else partial(_sweep, engine, joint, plan)
        self.job.start(work, partial(self._take, kind), title=f"Measuring a {kind} of {spoken(joint.name)}")

    def _take(self, kind: str, result: "MeasuredStep | MeasuredLoop") -> None:
        setattr(self, kind, Taken(result, self._conditions(), self._runs.arm.engine.readback.targets))
        self.latest = kind
        self.changed.emit()
        self.measured.emit()
        self._runs.refresh()

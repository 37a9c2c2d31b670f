"""Keeps the selected joint's predicted loop response up to date while the Response panel is in sight."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from met_gui.analysis.conditions.structure import structure_key
from met_gui.analysis.stability.running_law import why_no_margins
from met_gui.analysis.stability.specification import loops_of
from met_gui.console.formatting import sentence
from met_gui.console.jobs import JobSlot
from met_gui.console.panels.servo import linkage_remark
from met_gui.console.state.controls import Controls, settings_of
from met_gui.console.state.display import DisplayState
from met_gui.console.worker import Progress, in_worker
from met_gui.engine.engine import Engine
from met_gui.features.controller.commands import controller_in_force
from met_gui.model.drive import Servo
from met_gui.model.geometry import Array

if TYPE_CHECKING:
    from met_gui.analysis.conditions.operating_point import OperatingPoint
    from met_gui.analysis.measurement.plant import MeasuredPlant
    from met_gui.analysis.stability.loop import LoopResponse

_PATIENCE = 0.015  # [s] waiting this long for a quick answer draws it in the same frame as the slider
_POSE_PERIOD, _POSE_SHARE = 0.5, 0.05  # [s] between looks at a moving arm, and the most of a core that they take
_POSE_STEP = 0.01  # [rad or m] a smaller change of pose is not worth a new prediction


def servo_settings(engine: Engine, joint: str) -> dict[str, float | str]:
    return settings_of(engine.readback.drive(joint).servo)


def controller_parameters(engine: Engine) -> dict[str, float]:
    controller = controller_in_force(engine.readback.parts)
    return dict(controller.parameters) if controller else {}


@dataclass(frozen=True)
class Question:
    """All that a prediction depends on, but for the pose."""

    engine: Engine
    joint: str
    servo: Servo
    settings: dict[str, float | str]
    parameters: dict[str, float]  # of a user's controller
    loops: tuple[str, ...]
    loop: str
    whole: bool  # with the poles and the response to a load
    surroundings: tuple[object, ...]  # all else that shapes the loop, but for the pose
    plant: "MeasuredPlant | None"  # in place of the model

    @classmethod
    def of(cls, engine: Engine, joint: str, loop: str, whole: bool, measured: "MeasuredPlant | None") -> "Question":
        readback, index = engine.readback, engine.model.joint_index(joint)
        state, servo = readback.state, readback.drive(joint).servo
        others = state.tunings[:index].tobytes(), state.tunings[index + 1 :].tobytes()
        plant = state.settings.tobytes(), state.drives["mode"].tobytes(), readback.gravity, structure_key(readback)
        loops = loops_of(servo.law)[: 1 if state.tunings["controller_hz"][index] else None]
        parameters, loop = controller_parameters(engine), loop if loop in loops else loops[0]
        surroundings = (measured,) if measured else (others, plant, readback.engaged, parameters)
        return cls(engine, joint, servo, settings_of(servo), parameters, loops, loop, whole, surroundings, measured)

    def operating_point(self) -> "OperatingPoint":
        from met_gui.analysis.conditions.operating_point import OperatingPoint

        if not self.plant:
            return OperatingPoint.of(self.engine)
        return self.plant.operating_point(self.engine.readback.tuned_model().joint(self.joint))

    def analysed(self, settings: Mapping[str, float | str]) -> Mapping[str, float | str]:
        """Return a servo's settings for the ``operating_point``."""
        return self.plant.settings(settings, self.engine.model.joint(self.joint).drive) if self.plant else settings

    def is_tuned_like(self, other: "Question") -> bool:
        return (self.settings, self.parameters) == (other.settings, other.parameters)


@dataclass
class Prediction:
    """One request and its answer. Requests that share a ``key`` differ only in the joint's own settings."""

    question: Question
    gesture: object
    key: object
    point: "OperatingPoint | None"
    cost: float = 0.0  # [s]

    def compute(self, progress: Progress) -> "LoopResponse":
        from met_gui.console.workspaces.tune.loop_cache import predict_again, predict_first

        asked = self.question.analysed(self.question.settings), self.question.loop, self.question.whole
        answer = in_worker(progress, predict_again, self.key, *asked) if self.point else None
        if not answer:
            self.point = self.point or self.question.operating_point()
            answer = in_worker(progress, predict_first, self.key, self.point, self.question.joint, *asked)
        response, self.cost = answer
        return response


class Predictor(QObject):
    changed = Signal()

    def __init__(self, display: DisplayState, controls: Controls, parent: QObject) -> None:
        super().__init__(parent)
        self._display, self._controls = display, controls
        self.response: LoopResponse | None = None
        self.previous: LoopResponse | None = None  # before the last change of settings; a drag is one change
        self.absence = ""  # why there is no response
        self._wanted_loop = "torque"  # which the law may lack
        self._watched = self._whole = False
        self._plant: MeasuredPlant | None = None
        self._slot = JobSlot(controls.jobs)
        self.answered: Prediction | None = None
        self._pose: Array = np.zeros(0)
        self._next_look = 0.0
        self._laws: object = None  # that the response is of
        self._obstacle = ""  # why no prediction would be of the law that runs
        display.selection_changed.connect(self._forget)
        display.readouts_due.connect(self._ask)

    @property
    def busy(self) -> bool:
        return self._slot.busy

    @property
    def loops(self) -> tuple[str, ...]:
        """Those of the law that was last analysed."""
        return self.answered.question.loops if self.answered else ()

    @property
    def loop(self) -> str:
        return self.answered.question.loop if self.answered else self._wanted_loop

    def set_watched(self, watched: bool) -> None:
        self._watched = watched
        self._ask()

    def choose_loop(self, loop: str) -> None:
        self._wanted_loop = loop
        self._ask()

    def set_whole(self, whole: bool) -> None:
        """The poles and the response to a load would slow a slider down, so they are found only while on show."""
        self._whole = whole
        self._ask()

    def set_plant(self, plant: "MeasuredPlant | None") -> None:
        if plant is not self._plant:
            self._plant = plant
            self._ask()

    def _forget(self) -> None:
        self.response = self.previous = self.answered = None
        if self._display.run.recorded:
            self.absence = "The prediction is of the live arm, and this is a recording."
        elif (joint := self._display.joint) and not joint.has_motor:
            self.absence = linkage_remark(self._display.model, joint)
        elif self._obstacle:
            self.absence = sentence(f"No margins are predicted: {self._obstacle}")
        else:
            self.absence = "Working out the loop…" if self._display.joint else "This model has no moving joints."
        self.changed.emit()

    def _question(self) -> Question | None:
        engine, joint = self._controls.engine, self._display.joint
        if joint and joint.has_motor and engine and engine.readback is self._display.readback:
            plant = self._plant if self._plant and self._plant.joint == joint.name else None
            return Question.of(engine, joint.name, self._wanted_loop, self._whole, plant)
        return None

    def _follow_laws(self) -> None:
        """Drop at once all that was found for a law which no longer runs, and any answer that is on its way."""
        display, joint = self._display, self._display.joint
        obstacle = why_no_margins(display.readback, joint.name) if joint and joint.has_motor else ""
        if (display.laws, obstacle) != (self._laws, self._obstacle):
            self._laws, self._obstacle = display.laws, obstacle
            self._slot.cancel()
            self._forget()

    def _ask(self) -> None:
        self._follow_laws()
        if not self._watched or self.busy or self._obstacle or not (question := self._question()):
            return
        last, pose, now = self.answered, question.engine.readback.positions, time.monotonic()
        base = last if last and last.question.surroundings == question.surroundings else None
        if last and not question.plant and now >= self._next_look and np.abs(pose - self._pose).max() > _POSE_STEP:
            base = None
        elif last and last.question == question:
            return
        if base is None:
            self._pose, self._next_look = pose, now + max(_POSE_PERIOD, last.cost / _POSE_SHARE if last else 0.0)
        done = self._controls.history.done
        key, point = (base.key, base.point) if base else (uuid.uuid4(), None)
        asked = Prediction(question, done[-1].gesture if done else None, key, point)
        job = self._slot.start(
            asked.compute, partial(self._take, asked), failed=lambda reason: self._take(asked, None, sentence(reason))
        )
        if last and last.cost < _PATIENCE and last.question.settings != question.settings:
            job.wait(_PATIENCE)

    def _take(self, done: Prediction, response: "LoopResponse | None", failure: str = "") -> None:
        asked, wanted, last = done.question, self._question(), self.answered
        if wanted and (wanted.engine, wanted.joint, self._display.laws) == (asked.engine, asked.joint, self._laws):
            same_drag = last and done.gesture is not None and done.gesture is last.gesture
            if last and (last.question.loop, last.question.plant) != (asked.loop, asked.plant):
                self.previous = None
            elif last and not last.question.is_tuned_like(asked) and not same_drag:
                self.previous = self.response
            self.answered, self.response, self.absence = done, response, failure
            self.changed.emit()
        self._ask()

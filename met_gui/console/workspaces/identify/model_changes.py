"""Giving the live arm another model as one step of undo.

A running simulation cannot change its inertias or its friction, so the arm is started again in the same pose.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from met_gui.analysis.diagnostician import Diagnostician
from met_gui.console.runs.arm_files import Unsaved
from met_gui.console.state.controls import Change, Remaking
from met_gui.console.state.loading import OpenedArm
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.features.controller.commands import controller_in_force
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.scene.arm_scene import ArmScene
from met_gui.session import Session


def _plant(model: Manipulator) -> object:
    return [joint.drive.motor for joint in model.moving_joints], model.payloads, model.provenance


class ModelChanges:
    def __init__(self, context: WindowContext) -> None:
        self._context, self._runs = context, context.runs
        self.is_changing = False  # while the arm that is taken is the last one with other values
        self._saved = _plant(context.runs.arm.engine.model)
        context.runs.arm_taken.connect(self._note_saved)
        context.files.wrote.connect(self._note_saved)
        context.files.unsaved_checks.append(self._unsaved)

    def ask_first(self, what: str, then: Callable[[], object]) -> None:
        """Do something that starts the arm again: at once, or if that would end anything, once the user agrees."""

        def go_on() -> None:
            if set(self._losses()) <= set(losses):
                then()
            else:  # more has begun behind the question
                self.ask_first(what, then)

        if losses := self._losses():
            text = f"{what}? The arm starts again, which {list_names([*losses, 'clears its last minute'])}."
            self._context.files.dialogs.ask_to_go_on("Start the arm again", text, go_on)
        else:
            then()

    def _losses(self) -> list[str]:
        arm = self._runs.arm
        ended = {
            "disconnects its devices": arm.session.all_routes,
            "unloads your controller": controller_in_force(arm.engine.readback.parts),
            "ends the recording": arm.session.recorder,
        }
        return [words for words, present in ended.items() if present]

    def make(self, title: str, model: Manipulator) -> None:
        before = self._runs.arm.engine.readback.tuned_model()
        self._restart(model)
        remaking = Remaking(partial(self._restart, model), partial(self._restart, before), self.ask_first)
        self._runs.controls.history.add(Change(title, (), (), remaking=remaking))
        self._runs.controls.acknowledge()

    def _restart(self, model: Manipulator) -> None:
        runs = self._runs
        if runs.controls.scripted:
            raise MetError("a scenario has the arm; take over, or wait until it ends")
        places = zip(model.moving_joints, runs.arm.engine.readback.positions.tolist(), strict=True)
        engine = new_engine(
            model, model.positions({j.name: j.clamp(at) for j, at in places}), step=runs.arm.engine.step
        )
        scene = runs.arm.scene if model.payloads == runs.arm.engine.model.payloads else ArmScene(model)
        parts = Session(engine), Diagnostician(engine.mechanism, engine.telemetry), scene
        arm = OpenedArm(runs.arm.path, *parts, runs.arm.overloads, runs.arm.source, runs.arm.stamp)
        runs.leave_replay()
        self.is_changing = True
        try:
            runs.show_arm(replace(arm, reloaded=True, rerun=True))
        finally:
            self.is_changing = False

    def _note_saved(self) -> None:
        if not self.is_changing:
            self._saved = _plant(self._runs.arm.engine.model)

    def _unsaved(self) -> Unsaved | None:
        # Unsaved gains ask the same question.
        if _plant(self._runs.arm.engine.model) == self._saved or self._runs.controls.unsaved_joints:
            return None
        question = "The identified values have not been saved. Save the arm first?"
        return Unsaved("Unsaved values", question, self._context.files.ask_where_to_save)

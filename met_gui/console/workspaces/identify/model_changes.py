"""Giving the live arm another model as one step of undo.

A running simulation cannot change its inertias or its friction, so the arm is started again in the same pose and
with the same payloads. That clears its last minute, which is therefore saved first.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from met_gui.analysis.diagnostician import Diagnostician
from met_gui.analysis.identification.result import PAYLOAD_NAME
from met_gui.console.jobs import JobSlot
from met_gui.console.state.controls import Change, Remaking
from met_gui.console.state.loading import OpenedArm
from met_gui.console.state.run_manager import restart_losses
from met_gui.console.worker import Progress
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.commands import SetEffortLimit, SetMonitor, SetServo
from met_gui.engine.engine import Engine
from met_gui.engine.readback import Readback
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.features.structure.commands import AddPayload, RemovePayload, SetKnownPayload
from met_gui.features.structure.readback import structure_of
from met_gui.model.geometry import Placement
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.model.structure import PAYLOAD_FRAMES
from met_gui.recording.run import Run, last_minute
from met_gui.recording.writer import write_recording
from met_gui.scene.arm_scene import ArmScene
from met_gui.session import Session

_CARRIED_OVER = SetServo | SetEffortLimit | SetMonitor
_POSITIONS = "position", "device_position"
_STILL = 1e-4  # [rad or m]


def _payloads(state: Readback) -> list[AddPayload]:
    """Return the commands that put each payload where it is, from the frame that holds it or else from the tool."""
    space, assembly, commands = structure_of(state), state.blueprint, []
    for name, (payload, holders, parked, known) in space.payloads.items():
        mechanism, holder = Mechanism(assembly.model(space.base)), next(iter(holders), None)
        X_WH, X_WP = (mechanism.pose(space.coordinates, assembly.assembled_name(each)) for each in (holder, name))
        place = Placement.from_matrix(np.asarray(np.linalg.inv(X_WH) @ X_WP, float).round(9))
        solid = bool(state.parts["space_payloads"]["solid"][PAYLOAD_FRAMES.index(name)])
        commands.append(
            AddPayload(payload, name, holder, place, parked=parked and not holders, known=known, solid=solid)
        )
    return commands


def _is_in_tool(command: AddPayload, model: Manipulator) -> bool:
    return command.payload.held and command.frame == model.tool


def _give_payloads(engine: Engine, wanted: list[AddPayload]) -> None:
    """Make those the payloads of a new engine. Each keeps its name, unless an earlier one has that."""
    if wanted == (present := _payloads(engine.readback)):
        return
    spare = [name for name in PAYLOAD_FRAMES if all(each.name != name for each in wanted)]
    engine.submit(*(RemovePayload(each.name) for each in present))
    for place, each in enumerate(wanted):
        is_taken = any(other.name == each.name for other in wanted[:place])
        if is_taken and not spare:
            raise MetError("the run has no room for one more payload; remove one")
        engine.submit(replace(each, name=spare.pop(0)) if is_taken else each)


class ModelChanges:
    def __init__(self, context: WindowContext, job: JobSlot) -> None:
        self._context, self._runs, self._job = context, context.runs, job
        self._kept_until = 0  # the tick up to which the live arm's last minute has been saved
        self.is_changing = False  # while the arm that is taken is the last one with other values
        context.runs.arm_taken.connect(self._follow_arm)

    def ask_first(self, what: str, then: Callable[[], object]) -> None:
        """Do something that starts the arm again. Ask first if that would end anything, and save the last minute."""
        engine = self._runs.arm.engine

        def go_on(saved: Path | None = None) -> None:
            if engine is not self._runs.arm.engine:
                return
            if not set(restart_losses(self._runs.arm)) <= set(losses):  # more has begun behind the question
                self.ask_first(what, then)
            elif not saved and self._minute_matters():
                self.save_minute(last_minute(engine), "", go_on)
            else:
                then()
                if saved and engine is not self._runs.arm.engine:
                    self._context.say(f"The arm has started again. Its last minute is in {saved}")

        if losses := restart_losses(self._runs.arm):
            text = f"{what}? The arm starts again, which {list_names(losses)}."
            self._context.files.dialogs.ask_to_go_on("Start the arm again", text, go_on)
        else:
            go_on()

    def save_minute(self, minute: Run, ending: str, then: Callable[[Path], object]) -> None:
        """Write it into the recordings folder. If that fails, say so and go no further."""
        names = self._context.tools.names

        def work(progress: Progress) -> Path:
            path = names.fresh_path(minute.model.name, ending)
            write_recording(path, minute, overwrite=False, progress=lambda share: progress(share, "Writing"))
            return path

        def go_on(path: Path) -> None:
            self._kept_until = minute.telemetry.ticks.stop
            then(path)

        def refuse(reason: str) -> None:
            self._runs.controls.refuse(f"The arm is as it was, since its last minute could not be saved: {reason}")

        self._job.start(work, go_on, title="Saving the last minute", failed=refuse)

    def _minute_matters(self) -> bool:
        """Whether the arm or a device moved, or anything but tuning was done, since the last that was saved."""
        engine = self._runs.arm.engine
        start = max(self._kept_until, engine.telemetry.ticks.start)
        events = (event for event in engine.events_since(0)[0] if start < event.tick < engine.tick)
        if any(e.kind == "fault" or not isinstance(e.command, _CARRIED_OVER | None) for e in events):
            return True
        names = (f"{joint.name}.{what}" for joint in engine.model.moving_joints for what in _POSITIONS)
        rows = engine.telemetry.read(start, engine.tick, [*map(engine.telemetry.column, names)])[1]
        return bool(rows.size and np.ptp(rows, axis=0).max() > _STILL)

    def make(self, title: str, model: Manipulator) -> None:
        state = self._runs.arm.engine.readback
        before, back = state.tuned_model(), None
        forth: list[AddPayload] | None = None
        if model.payloads != before.payloads:  # the identified payload takes the place of what the tool held
            forth, back = [], [each for each in _payloads(state) if _is_in_tool(each, model)]
        self._restart(model, forth)
        remaking = Remaking(partial(self._restart, model, forth), partial(self._restart, before, back), self.ask_first)
        self._runs.controls.history.add(Change(title, (), (), remaking=remaking))
        self._runs.controls.acknowledge()

    def _restart(self, model: Manipulator, in_tool: list[AddPayload] | None) -> None:
        """The payloads stay as they are, but for ``in_tool``. If that is empty, the tool holds what the model says."""
        runs, state = self._runs, self._runs.arm.engine.readback
        if runs.controls.scripted:
            raise MetError("a scenario has the arm; take over, or wait until it ends")
        places = zip(model.moving_joints, state.positions.tolist(), strict=True)
        engine = new_engine(
            model, model.positions({j.name: j.clamp(at) for j, at in places}), step=runs.arm.engine.step
        )
        payloads = _payloads(state)
        if in_tool is not None:
            identified = any(each.held and each.name == PAYLOAD_NAME for each in model.payloads) and not in_tool
            held = _payloads(engine.readback) if identified else in_tool
            payloads = [each for each in payloads if not _is_in_tool(each, model)] + held
        _give_payloads(engine, payloads)
        if (told := structure_of(state).told_payload).mass:
            engine.submit(SetKnownPayload(told.mass, told.com))
        scene = runs.arm.scene if model.payloads == runs.arm.engine.model.payloads else ArmScene(model)
        parts = Session(engine), Diagnostician(engine.mechanism, engine.telemetry), scene
        arm = OpenedArm(runs.arm.path, *parts, runs.arm.overloads, runs.arm.source, runs.arm.stamp)
        runs.leave_replay()
        self.is_changing = True
        try:
            runs.show_arm(replace(arm, reloaded=True, rerun=True, given=runs.arm.given, text=runs.arm.text))
        finally:
            self.is_changing = False

    def _follow_arm(self) -> None:
        self._kept_until = 0

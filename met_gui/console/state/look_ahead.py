"""Checking a move for a collision before it is sent. One that would hit something waits for the user's word."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from met_gui.collision.clearance import Clearance, Surroundings
from met_gui.console.jobs import JobRunner, JobSlot
from met_gui.console.worker import Progress
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.commands import Command, Move
from met_gui.engine.engine import Engine
from met_gui.features.contact.foresight import Collision, Foresight, foresee
from met_gui.features.contact.readback import surroundings
from met_gui.features.structure.readback import structure_of
from met_gui.model.geometry import Array

PATIENCE: float | None = 0.03  # [s] for which the window waits for a check, so that a quick one delays nothing
_DRIFT = 0.03  # [rad or m] that a joint may move while a path is rehearsed


@dataclass(frozen=True, eq=False)
class HeldBack:
    """A move that has not been sent, since it would hit something."""

    what: str  # as an order, such as "Go to waypoint 2"
    hit: Collision
    sentence: str
    path: Array  # the joints' positions, as far as the hit
    go_anyway: Callable[[], object]
    check_again: Callable[[], object]


def hit_on_line(mechanism: Mechanism, around: Surroundings, start: Array, end: Array) -> Collision | None:
    """Return the first hit on the straight way between two postures. It uses a mechanism of its own, for any thread."""
    hit = Clearance(Mechanism(mechanism.manipulator), around).first_hit([start, end])
    return hit and Collision.at(hit.gap, hit.q)


def _straight_move(engine: Engine, commands: Sequence[Command]) -> tuple[Array, Array] | None:
    """Return the ends of a joint move, if nothing but the driven joints can take part in it."""
    readback, model, structure = engine.readback, engine.model, structure_of(engine.readback)
    if not isinstance(move := commands[-1], Move) or structure.base.kind == "floating":
        return None
    if any(joint.passive for joint in model.moving_joints):
        return None
    targets = dict(zip((joint.name for joint in model.moving_joints), readback.targets.tolist(), strict=True))
    return readback.positions, np.array(model.positions(targets | dict(move.targets)))


class LookAhead(QObject):
    changed = Signal()
    remarked = Signal(str)

    def __init__(self, jobs: JobRunner, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs, self._slot = jobs, JobSlot(jobs, key=("look ahead",))
        self.held_back: HeldBack | None = None

    def check(
        self, engine: Engine, what: str, commands: Sequence[Command], then: Callable[[], object], *, dragged: bool
    ) -> None:
        """Call ``then`` if the commands are clear. A drag's are checked as a line, and others by rehearsing them."""
        ends, start = _straight_move(engine, commands) if dragged else None, engine.readback.positions
        around = surroundings(engine.blueprint, engine.readback.parts, engine.mechanism)
        plans, again = engine.readback.state.plans, partial(self.check, engine, what, commands, then)
        set_out_from = plans["position"].copy()

        def work(progress: Progress) -> Foresight:
            progress(0.0)
            if not ends:
                return foresee(engine, *commands, progress=progress)
            hit = hit_on_line(engine.mechanism, around, *ends)
            return Foresight(np.linspace(ends[0], hit.q if hit else ends[1], 20), hit, True)

        def take(found: Foresight) -> None:
            if hit := found.hit:
                sentence = hit.describe(engine.model, start)
                self.held_back = HeldBack(what, hit, sentence, found.path, then, partial(again, dragged=dragged))
                self.changed.emit()
            elif not ends and np.abs(plans["position"] - set_out_from).max(initial=0.0) > _DRIFT:
                again(dragged=True)  # the arm has moved on meanwhile, so the path is another
            else:
                self.drop()
                then()
                if not found.complete:
                    self.remarked.emit(f"{what}: only the first part of so long a motion was checked for collisions")

        if not dragged:
            self.drop()
        job = self._slot.start(work, take)
        job.wait(PATIENCE)
        if job.active and not ends:
            self._jobs.show(job, "Checking the path")

    def drop(self) -> None:
        """Forget the move that is being checked or is held back."""
        self._slot.cancel()
        if self.held_back:
            self.held_back = None
            self.changed.emit()

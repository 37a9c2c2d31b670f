"""Judging requirements on a live engine or on a finished run.

A margin needs the loop analysis, which lies above this package. So the judge only keeps what gives the state at the
margin's tick, a ``PastState``, and whoever runs it brings a ``MarginFinder``.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from met_gui.collision.inventory import unread_links
from met_gui.collision.solids import solids_of
from met_gui.engine.channels import Source
from met_gui.engine.commands import Engage
from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.engine.facts import Awaited, EngagedBefore, Judgement
from met_gui.engine.feature import Blueprint
from met_gui.engine.run_data import RunData
from met_gui.engine.telemetry import Progress, StoredRows, Telemetry, no_progress
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.features.controller import loading
from met_gui.features.controller.code import Code
from met_gui.features.controller.commands import SetController, controller_key, controllers_among
from met_gui.model.geometry import Array
from met_gui.model.linkages import motor_joint
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.recording.run import demands, require_same_demands, scheduled_engine
from met_gui.scenario.measures import Finding
from met_gui.scenario.requirements import STEP_MEASURES, Requirement, Verdict, awaiting

Roles = Iterable[tuple[str, str]]  # each routed joint, with its device's role

# A joint's channels that are only the model's while a device has that role, and what to tell the user.
_NOT_MEASURED_IN_ROLE = {
    "joint": (
        ("torque", "current", "demand", "integrator"),
        "a device had {0}, so this is only the model's value; judge {0}.device_torque",
    ),
    "servo": (("demand", "integrator"), "a device's controller had {0}, so MET's own was idle; judge {0}.torque"),
}
_STRIDE = 2000  # ticks between reports of progress
_COMPARED = 2000  # ticks before a margin's, in which a controller must do again what it did


def stepped_joints(model: Manipulator, channel: str) -> list[str]:
    """Return the joints whose commands make a channel's step: its own motor's, or for the tool and the like, all."""
    joint = channel.rpartition(".")[0]
    if any(each.name == joint for each in model.moving_joints) and motor_joint(model, joint).has_motor:
        return [motor_joint(model, joint).name]
    return [each.name for each in model.moving_joints if each.has_motor]


def is_about_contact(channel: str) -> bool:
    return re.match(r"collision\.|tool\.contact_|touch\d\.", channel) is not None


def why_contact_is_unknown(model: Manipulator) -> str:
    """Say why a clearance or a contact force could seem good when it is not; empty if it could not."""
    if not model.contact.solid:
        return "nothing was solid"
    if unread := unread_links(model):
        return f"no mesh could be read for {list_names(unread)}, which is therefore not solid"
    return "" if solids_of(model).first_payload or model.payloads else "the model has no solids"


def new_verdict(requirement: Requirement, blueprint: Blueprint, step: float, roles: Roles = ()) -> Verdict:
    """Return a verdict that knows all that must be there for its channel to measure what its name says."""
    if requirement.is_margin:
        return Verdict(requirement, step)
    known = {channel.name: channel.source for channel in (*blueprint.channels, *blueprint.published)}
    joint, _, quantity = requirement.channel.rpartition(".")
    sources = [known.get(requirement.channel)]
    if is_about_contact(requirement.channel) and (why := why_contact_is_unknown(blueprint.arm)):
        sources.insert(0, Source((requirement.channel,), partial(np.zeros_like, dtype=bool), why))
    for quantities, absence in (_NOT_MEASURED_IN_ROLE.get(role, ((), "")) for name, role in {*roles} if name == joint):
        if quantity in quantities:
            sources.append(Source((f"{joint}.routed",), np.logical_not, absence.format(joint)))
    stepped = stepped_joints(blueprint.arm, requirement.channel) if requirement.measure in STEP_MEASURES else []
    commands = [known[f"{each}.command"] for each in stepped]  # or a move that a stop cut short could seem to settle
    return Verdict(requirement, step, list(filter(None, sources)), stepped, list(filter(None, commands)))


@dataclass(frozen=True)
class PastState:
    """A stored state, and the commands and samples that lead from it to a tick. It may be sent to a worker process."""

    run: RunData  # with no rows, and one snapshot
    tick: int
    allowed: tuple[Code, ...]  # of its controllers
    demands: dict[str, Array]  # as recorded just before the tick, if there are controllers

    @classmethod
    def of(cls, run: RunData, tick: int, rows: Telemetry | None = None) -> "PastState":
        """``run`` has a snapshot from no later than the tick. ``rows`` stand in for its own, if it has none."""
        given = [event for event in run.events if event.command]
        controllers = [event.command for event in given if isinstance(event.command, SetController)]
        fmus = {each.key_number for each in controllers if each.code.kind == "fmu"}  # these keep their own state
        stored = [each for each in run.snapshots if each.tick <= tick]
        # Only a state from before a library or plain Python first ran is sure to lack none of its variables.
        unstored = [each for each in controllers if each.code.kind != "fmu" and not loading.is_compiled(each.code)]
        latest = min((event.tick for event in given if event.command in unstored), default=tick)
        latest = max(latest, min(each.tick for each in stored))
        resumable = [
            each
            for each in stored
            if each.tick == tick or (each.tick <= latest and controller_key(each.parts) not in fmus)
        ]
        start = max(resumable or stored, key=lambda each: (each.tick, each.order))
        events = [
            event
            for event in given
            if (event.tick < tick if event.order > start.order else isinstance(event.command, SetController))
        ]
        samples = run.samples[(run.samples["order"] > start.order) & (run.samples["tick"] < tick)]
        no_rows = StoredRows((), run.telemetry.step, start.tick, np.zeros((0, 0)))
        codes = controllers_among(event.command for event in events)
        allowed = tuple(loading.allowed_code(code) for code in codes if loading.is_allowed(code))
        compared = range(max(start.tick, tick - _COMPARED), tick)
        recorded = demands(rows or run.telemetry, compared) if codes and compared else {}
        return cls(RunData(no_rows, events, run.model, [start], samples), tick, allowed, recorded)

    def engine(self, progress: Progress = no_progress) -> Engine:
        """Return a private engine in that state, by repeating the run. That gives the state bit for bit."""
        run, (start,) = self.run, self.run.snapshots
        for code in self.allowed:
            loading.allow(code)
        if start.tick == self.tick:
            engine = new_engine(run.model, step=run.telemetry.step, resume=start)
            given = (event.command for event in run.events if isinstance(event.command, SetController))
            engine.take_as_given([each for each in given if each.key_number == controller_key(start.parts)][-1:])
            return engine
        engine = scheduled_engine(run)
        while engine.tick < self.tick:
            progress((engine.tick - start.tick) / (self.tick - start.tick))
            if not engine.advance(min(_STRIDE, self.tick - engine.tick)):
                raise MetError("the state had stopped being finite by then")
        require_same_demands(engine, self.demands, engine.telemetry, self.tick)
        return engine


MarginFinder = Callable[[PastState, Requirement], Finding]


def read_recorded(verdict: Verdict, run: RunData, progress: Progress = no_progress) -> PastState | None:
    """Decide a verdict on a finished run. For a margin, return instead the state that is still to be analysed."""
    wanted, held = verdict.requirement.ticks, run.telemetry.ticks
    if verdict.requirement.is_margin and held.start <= wanted.start and wanted.stop <= held.stop:
        return PastState.of(run, wanted.stop)
    verdict.read(run.telemetry, progress)
    verdict.close()
    return None


def recorded_roles(events: Iterable[Event]) -> list[tuple[str, str]]:
    """Return each joint that a device has had, with that device's role."""
    told = (event.command if isinstance(event.command, Engage) else event.facts for event in events)
    return [(each.joint, each.role) for each in told if isinstance(each, Engage | EngagedBefore) and each.joint]


def withdrawal(judged: Judgement) -> tuple[str, Judgement]:
    """Return the text and the facts of the event that takes a verdict back."""
    return f"Withdrawn: {judged.name or judged.demand}", replace(judged, withdrawn=True)


def _measured(verdicts: Iterable[Verdict], wanted: Requirement) -> Verdict | None:
    return next((v for v in verdicts if v.requirement.subject == wanted.subject and v.decided and v.reached), None)


class Judge:
    """The verdicts of a live engine, which follow it as ``poll`` is called. Make it before the engine first runs."""

    def __init__(self, engine: Engine, roles: Roles = ()) -> None:
        self.engine, self._roles = engine, set(roles)
        self.verdicts: list[Verdict] = []
        self.unanalysed: dict[Requirement, PastState] = {}  # by the ``subject`` of each margin whose time has come
        self._start = engine.snapshot()
        self._logged: dict[Verdict, Judgement] = {}
        self._awaited: dict[Verdict, Judgement] = {}

    def trial(self, requirement: Requirement, earlier: Telemetry | None = None) -> tuple[Verdict, PastState | None]:
        """Return a verdict on what has been run so far, and for a margin the state to analyse. It is not kept."""
        if known := _measured(self.verdicts, requirement):
            return known.rebound(requirement), None
        verdict = self._new_verdict(requirement, earlier)
        verdict.read(self.engine.telemetry)
        return verdict, self._state_for(verdict) if requirement.is_margin else None

    def add_roles(self, roles: Roles) -> None:
        """Take note of devices that the scenario did not plan, since some channels are then only the model's."""
        if new := set(roles) - self._roles:
            self._roles |= new
            self.verdicts = [each if each.decided else self._new_verdict(each.requirement) for each in self.verdicts]

    def move_end(self) -> None:
        """Judge the margins of the run's end again, on the state of this moment. It is for a run with no set end."""
        if stale := [each for each in self.verdicts if each.requirement.is_at_end]:
            state = self.present_state()
            for old in stale:
                self._withdraw(old)
                moved = replace(old.requirement, ticks=range(state.tick, state.tick))
                self.verdicts[self.verdicts.index(old)] = self._new_verdict(moved)
                self.unanalysed[moved.subject] = state

    def present_state(self) -> PastState:
        now = self.engine.snapshot()
        no_rows = StoredRows((), self.engine.step, now.tick, np.zeros((0, 0)))
        return PastState.of(RunData(no_rows, self.engine.log.in_force_before(now), self.engine.model, [now]), now.tick)

    def set_requirements(self, requirements: Iterable[Requirement], earlier: Telemetry | None = None) -> None:
        """Replace the requirements, keeping what has been measured. A logged verdict that has gone is withdrawn.

        ``earlier`` is a copy of rows that the engine may have written over since.
        """
        old, self.verdicts = self.verdicts, []
        for wanted in requirements:
            if same := next((each for each in old if each.requirement == wanted), None):
                old.remove(same)
            elif known := _measured(old, wanted):
                same = known.rebound(wanted)
            self.verdicts.append(same or self._new_verdict(wanted, earlier))
        for verdict in old:
            self._withdraw(verdict)
        subjects = {verdict.requirement.subject for verdict in self.verdicts}
        self.unanalysed = {subject: state for subject, state in self.unanalysed.items() if subject in subjects}
        self.poll()

    @property
    def undecided(self) -> list[Verdict]:
        """Those that wait for the run to go on."""
        return [v for v in self.verdicts if not (v.decided or v.requirement.subject in self.unanalysed)]

    def poll(self) -> None:
        """Take the rows that have come since the last call, and the states of the margins whose time has come."""
        for verdict in self.undecided:
            if not verdict.requirement.is_margin:
                verdict.read(self.engine.telemetry)
            elif state := self._state_for(verdict):
                self.unanalysed[verdict.requirement.subject] = state
        # A margin starts from a stored state, which lies up to a sixth of the ring before it.
        lead = self.engine.ticks_kept // 5
        needed = (max(0, v.next_tick - lead * v.requirement.is_margin) for v in self.undecided)
        self.engine.keep_rows_from(self, min(needed, default=None))

    def conclude(self, subject: Requirement, finding: Finding) -> None:
        """Give the margins on one subject of ``unanalysed`` their value."""
        self.unanalysed.pop(subject, None)
        for verdict in self.verdicts:
            if verdict.requirement.subject == subject and not verdict.decided:
                verdict.conclude(finding)

    def close(self) -> None:
        """Fail the requirements that the run has not covered by now, and note the margins that are still awaited."""
        self.poll()
        for verdict in self.undecided:
            verdict.close()
        for verdict in (each for each in self.verdicts if not each.decided):  # or a record cut here could seem to pass
            self._awaited[verdict] = judged = awaiting(verdict.judgement())
            self.engine.note("notice", f"Analysing the {verdict.requirement.demand(self.engine.step)}", Awaited(judged))
        self.engine.keep_rows_from(self, None)

    def log(self) -> None:
        """Give an event to each verdict that is decided and has none yet."""
        for verdict in self.verdicts:
            if verdict.decided and verdict not in self._logged:
                self._logged[verdict] = verdict.judgement()
                self.engine.note("requirement", verdict.describe(), self._logged[verdict])

    def _new_verdict(self, requirement: Requirement, earlier: Telemetry | None = None) -> Verdict:
        verdict = new_verdict(requirement, self.engine.blueprint, self.engine.step, self._roles)
        if earlier and requirement.ticks.start in earlier.ticks:
            verdict.read(earlier)
        return verdict

    def _withdraw(self, verdict: Verdict) -> None:
        if judged := self._logged.pop(verdict, self._awaited.pop(verdict, None)):
            self.engine.note("requirement", *withdrawal(judged))

    def _state_for(self, verdict: Verdict) -> PastState | None:
        engine, tick = self.engine, verdict.requirement.ticks.stop
        if engine.tick < tick:
            return None
        with engine.lock:
            events, samples = engine.events_since(0)[0], engine.samples_since(None)[0]
            stored = [self._start, *engine.stored_snapshots(self._start.tick, tick)]
            if engine.tick == tick and not (engine.running or any(e.command for e in events if e.tick == tick)):
                stored.append(engine.snapshot())
        if not engine.telemetry.ticks.start <= stored[-1].tick <= tick:
            verdict.conclude(Finding(None, "the state of that time is not kept"))
            return None
        events = engine.log.in_force_before(stored[-1], events) + events
        no_rows = StoredRows((), engine.step, tick, np.zeros((0, 0)))
        return PastState.of(RunData(no_rows, events, engine.model, stored, samples), tick, engine.telemetry)

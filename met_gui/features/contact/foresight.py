"""Checking commands before they run: the joint path that they would take, and what the arm would first hit.

They are rehearsed on a private copy of the run, so every kind of motion is followed by the very code that makes it.
A hit is a touch in that rehearsal, or one on the path of its set points, which a real joint may follow more closely.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

import numpy as np

from met_gui.collision.clearance import Clearance, Surroundings
from met_gui.collision.clearance import Collision as Collision
from met_gui.collision.solids import solids_of
from met_gui.engine.commands import Command, Engagement
from met_gui.engine.engine import Engine
from met_gui.engine.facts import Touched
from met_gui.engine.readback import Readback
from met_gui.engine.snapshot import Snapshot
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.features.contact.readback import surroundings, touches
from met_gui.features.controller.commands import ClearController, SetController, SetParameter
from met_gui.features.harmonic.state import MOST_MOTIONS, NEVER
from met_gui.features.structure.readback import structure_of
from met_gui.model.contact import ANYTHING
from met_gui.model.geometry import Array
from met_gui.motion.profile import PROFILE

HORIZON = 600.0  # [s] beyond which nothing is foreseen
_TRACKING_HORIZON = 30.0  # [s] for a tool that moves with a payload or dribbles, which has no end
_STRETCH = 0.25  # [s] rehearsed between two looks at the state; they grow longer
_REHEARSED = 3.0  # [s] of a joint move. Once that is straight, the rest is checked as a line
_STILL = 1e-5  # [rad or m] in a stretch
_MOST_POSTURES = 1000  # of the path, in each second
Timetable = Sequence[tuple[int, Command]]  # each with its tick
_TRAVELLING = 5  # the mode of a flight that may pause on its way. Cartesian control imports this package


@dataclass(frozen=True, eq=False)
class Foresight:
    """What commands would do."""

    path: Array = field(repr=False)  # (postures, joints): the set points, from now to the end or to the hit
    hit: Collision | None
    complete: bool  # False if the motion goes on beyond the horizon, where it has not been checked


class Unforeseen(Exception):
    """A rehearsal is needed, on a thread that cannot wait for one."""


_ANSWER: ContextVar[tuple[Foresight | None]] = ContextVar("answer")


@contextmanager
def without_rehearsing(found: Foresight | None) -> Iterator[None]:
    """Have ``foresee`` on this thread return what another has ``found``, or with none raise ``Unforeseen``."""
    token = _ANSWER.set((found,))
    try:
        yield
    finally:
        _ANSWER.reset(token)


class _Spares(list[Engine]):
    """A run's forks that are not in use."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Spares, ()  # a blueprint is sent to worker processes


def has_solids(engine: Engine) -> bool:
    """Whether any part of the arm, or a payload that it might hold, can hit anything."""
    return engine.model.contact.solid and bool(engine.readback.parts["contact_summary"]["pairs"][0])


def foresee(
    engine: Engine, *commands: Command, scheduled: Timetable = (), progress: Progress = no_progress
) -> Foresight:
    """Return what the commands would do if they were given now, or with none what the motion under way will do.

    The run is not changed or held up. A command that would be refused raises its error. Devices are taken to follow
    their joints, and a user's controller to follow the set points. A motion that repeats is followed for two periods.
    ``scheduled`` are commands that are to come later.
    """
    if answer := _ANSWER.get(None):
        if answer[0] is None:
            raise Unforeseen
        return answer[0]
    spares = engine.blueprint.kept(_Spares)
    try:
        spare = spares.pop()
    except IndexError:
        spare = None
    trial = engine.fork(spare)
    try:
        return _rehearse(trial, commands, scheduled, progress)
    finally:
        spares[:] = [trial]


def is_rehearsed(command: Command) -> bool:
    """A rehearsal has no device, and runs no code of the user's."""
    return not isinstance(command, Engagement | SetController | SetParameter)


def _rehearse(trial: Engine, commands: Sequence[Command], scheduled: Timetable, progress: Progress) -> Foresight:
    readback, joints = trial.readback, trial.model.moving_joints
    if readback.state.tunings["controller_hz"].any():
        trial.submit(ClearController())
    path = [readback.state.plans["command"][None].copy()]
    trial.submit(*filter(is_rehearsed, commands))
    trial.schedule([(tick, command) for tick, command in scheduled if tick >= trial.tick and is_rehearsed(command)])
    still_things, loose = _still_surroundings(trial)
    columns = [trial.telemetry.column(f"{joint.name}.command") for joint in joints]
    driven, base = np.array([joint.has_motor for joint in joints]), _base_coordinates(readback)
    first_tick, (_, seen) = trial.tick, trial.events_since(0)
    is_endless = readback.parts["flying.flight"]["tracked"][0] or readback.parts["ball_game"]["dribbling"][0]
    horizon = _TRACKING_HORIZON if is_endless else HORIZON
    repeating, elapsed, settled, touch, complete = _repeating_time(readback), 0.0, 0.0, None, False
    fixed_path = None  # the part of the path over which the base has stood still
    while elapsed < horizon and not (complete or touch):
        progress(elapsed / horizon)
        start, ticks = trial.tick, min(max(1, round(max(_STRETCH, elapsed / 4) / trial.step)), trial.ticks_kept // 2)
        before, waiting = trial.snapshot(), trial.log.timetable
        if not trial.advance(ticks):
            break
        events, seen = trial.events_since(seen)
        end = trial.tick
        for event in events:
            if isinstance(event.facts, Touched) and not {event.facts.first, event.facts.second} <= loose:
                touch, end = collision_after(trial, before, waiting, event.tick, event.facts), min(event.tick + 1, end)
                break
        stride = max(1, int(1.0 / (_MOST_POSTURES * trial.step)))
        last = path[-1][-1]
        path.append(trial.telemetry.read(start, end, columns, stride)[1])
        if fixed_path is None and np.abs(_base_coordinates(readback) - base).max() > 1e-9:
            fixed_path = max(len(path) - 1, 1)
        elapsed = (trial.tick - first_tick) * trial.step
        is_still = np.abs(path[-1] - last)[:, driven].max(initial=0.0) < _STILL
        if waiting:  # what is only now given may change the surroundings too
            repeating, fixed_path = _repeating_time(readback), fixed_path or len(path) - 1
        if waiting or _is_on_its_way(readback, elapsed) or not (is_still or repeating):
            settled = elapsed
        complete = elapsed > settled + repeating
        if elapsed >= _REHEARSED and not (touch or complete or repeating or fixed_path) and _goes_straight(readback):
            path.append(readback.targets[None])
            complete = True
    postures = np.vstack(path)
    checked = postures[: sum(map(len, path[:fixed_path]))]
    if hit := Clearance(trial.mechanism, still_things).first_hit(checked):
        return Foresight(np.vstack([checked[: int(hit.along) + 1], hit.q]), Collision.at(hit.gap, hit.q), True)
    return Foresight(postures, touch, complete or touch is not None)


def _base_coordinates(readback: Readback) -> Array:
    return readback.state.q[readback.blueprint.base_at : readback.blueprint.payloads_at].copy()


def _still_surroundings(trial: Engine) -> tuple[Surroundings, set[str]]:
    """Return the surroundings without what may move by itself, and the solids that no command moves."""
    blueprint, parts, model = trial.blueprint, trial.readback.parts, trial.model
    around, payloads = surroundings(blueprint, parts, trial.mechanism), structure_of(trial.readback).payloads
    free: set[str] = set()
    for joint in model.joints_from_root:
        if (joint.kind == "free" and joint.passive) or joint.parent in free:
            free.add(joint.child)
    drifting = {frame for frame, each in payloads.items() if not (each.holders or each.parked)}
    still = replace(
        around,
        payloads={frame: placed for frame, placed in around.payloads.items() if frame not in drifting},
        intended=[*around.intended, *((name, ANYTHING) for name in free)],
    )
    solids = solids_of(model)
    arm = {name for name, link in zip(solids.names, solids.links, strict=True) if link} - free
    arm |= {frame for frame, each in payloads.items() if each.holders}
    pairs = [{touch.first, touch.second} for touch in touches(blueprint, parts)]
    gripped = {name for pair in pairs if pair & arm for name in pair & (free | drifting)}
    return still, set(solids.names) - arm - gripped


def collision_after(trial: Engine, before: Snapshot, waiting: Timetable, tick: int, touched: Touched) -> Collision:
    """Return the touch that an engine had at a tick, from an earlier state and the commands that then still waited."""
    again = Engine(trial.blueprint, step=trial.step, resume=before)
    again.schedule(waiting)
    again.advance(tick + 1 - again.tick)
    solids, parts = solids_of(trial.model), again.readback.parts
    first, second = (solids.label(solids.names.index(name)) for name in (touched.first, touched.second))
    points = parts["contact_points"][: parts["contact_summary"]["points"][0]]
    names = np.array(solids.names)[solids.pairs[points["pair"]]]
    places = points["place"][(names == (touched.first, touched.second)).all(axis=1)]
    q = again.readback.positions
    return Collision(first, second, places.mean(axis=0) if len(places) else trial.mechanism.pose(q)[:3, 3], q)


def _is_on_its_way(readback: Readback, elapsed: float) -> bool:
    """Whether a motion with an end has still to reach it, though it may be pausing."""
    plans, (travel, goal) = readback.state.plans, structure_of(readback).travel
    is_moving = (plans["owner"] == PROFILE) & (plans["rate"] != 0.0) & ~plans["follows"]
    is_travelling = readback.parts["flying.flight"]["mode"][0] == _TRAVELLING
    # A joint that is too slow for its harmonic motion never catches up, so wait only as long as its travel takes.
    tracks, longest = readback.parts["patterns_joints"], np.minimum(plans["upper"] - plans["lower"], math.tau)
    has_time = (elapsed * plans["rate_limit"] < longest)[: len(tracks)]
    is_moving[: len(tracks)] |= tracks["tracking"] & ~tracks["locked"] & has_time
    return bool(is_moving.any() or plans["samples"].any() or is_travelling or abs(goal - travel) > _STILL)


def _goes_straight(readback: Readback) -> bool:
    """Whether all that is left is a straight line to the joints' targets."""
    plans, model = readback.state.plans, readback.blueprint.arm
    if model.constraints or (plans["owner"] != PROFILE).any() or _base_is_free(readback):
        return False
    if any(readback.mode(joint.name) != "position" for joint in model.moving_joints):
        return False
    left, rates = (plans["target"] - plans["position"])[~plans["follows"]], plans["rate"][~plans["follows"]]
    along = left @ rates
    return bool(along > 0.0 and np.abs(left - rates * along / (rates @ rates)).max() < 1e-4)


def _base_is_free(readback: Readback) -> bool:
    structure = structure_of(readback)
    return structure.base.kind == "floating" or abs(structure.travel[1] - structure.travel[0]) > _STILL


def _repeating_time(readback: Readback) -> float:
    """Return how long [s] signals, a sweep and harmonic motions take to show all that they will do."""
    run, plans, parts = readback.state.run[0], readback.state.plans, readback.parts
    times = [0.0, (readback.state.chirp["end_tick"][0] - run["tick"]) * run["step"]]
    times += [*(2.0 / plans["frequency"][plans["signal"] != 0])]
    slots, player = parts["patterns_slots"], parts["patterns_player"][0]
    for slot in slots[:MOST_MOTIONS][slots["active"][:MOST_MOTIONS] != 0.0]:
        age = (run["tick"] - slot["born"]) * run["step"]
        onset = max(slot["start"] + slot["fade_in"], slot["ramp_end"], slot["armed_from"], age) - age
        times.append(onset + 2.0 * slot["duration"])
        if not slot["leader"] and slot["end"] < NEVER / 2:
            times.append(slot["end"] - age)  # fading out is a motion too
    if player["remote_plays"] and (speed := player["remote_speed"]):
        now = player["remote_time"] + speed * (run["tick"] - player["remote_tick"]) * run["step"]
        for slot in slots[MOST_MOTIONS:][slots["active"][MOST_MOTIONS:] != 0.0]:
            slowest = min(filter(None, slot["frequencies"][: int(slot["count"])]), default=np.inf)
            times.append((max(slot["ramp_end"] - now, 0.0) + 2.0 / slowest) / speed)
    return float(max(times))

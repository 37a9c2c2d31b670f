"""Cutting the waiting out of a scenario: the time in which nothing happens.

The scenario is simulated. Before each command, and before the end, the time since everything came to rest may go,
except what a caption or a camera move needs. The shortened scenario is then simulated too. Wherever it does not pass
through the same poses, or gives another verdict, the wait is put back.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from met_gui.engine.channels import vector_channels
from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.features.cartesian.state import TRAVELLING
from met_gui.features.controller.commands import SetController
from met_gui.features.harmonic.hmdp_update import RemoteUpdate
from met_gui.features.structure.channels import coordinate_channels
from met_gui.features.structure.readback import structure_of
from met_gui.model.geometry import Array
from met_gui.model.notes import list_names
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.requirements import Requirement, Verdict
from met_gui.scenario.scenario import Scenario

STILL = 1e-4  # [rad or m] what stays within this, and its free play, of where it ends is at rest
SAME = 5e-4  # [rad or m] poses within this, and the free play, are the same
_SAME_VALUE = 0.01  # of a requirement's value, or of its bound if that is larger
_LOOK = 0.25  # [s] between looks at what is under way
_PAUSE = 0.5  # [s] of rest that is always kept
_GRAIN = 1.0  # [s] cuts are multiples of it, which keeps times tidy and slower servos in phase
_GLANCE, _LETTERS_A_SECOND = 1.5, 15.0  # [s] to notice a caption, and the pace of reading it
_FOR_EVER = 1e9  # [s] a push that lasts so long is a steady load


def reading_time(caption: str) -> float:
    """Return the seconds for which a caption should be on show."""
    return _GLANCE + len(caption) / _LETTERS_A_SECOND if caption else 0.0


@dataclass(frozen=True)
class Cuts:
    """The stretches of a scenario that are left out."""

    step: float
    spans: tuple[range, ...] = ()  # of ticks, in order
    kept_for: tuple[str, ...] = ()  # the titles of the requirements whose values would change with a cut

    @property
    def seconds(self) -> float:
        return sum(map(len, self.spans)) * self.step

    def describe(self) -> str:
        said = f"Cut {self.seconds:g} s of waiting." if self.spans else "There is no waiting to cut."
        if self.kept_for:
            said += f" A wait is kept for {list_names(map(repr, self.kept_for))}, whose value a cut would change."
        return said

    def tick(self, tick: int) -> int:
        """Return where a tick comes in the shortened scenario."""
        return tick - sum(min(len(span), max(0, tick - span.start)) for span in self.spans)

    def time(self, seconds: float) -> float:
        tick = round(seconds / self.step)
        return seconds if self.tick(tick) == tick else round(self.tick(tick) * self.step, 9)

    def applied_to(self, scenario: Scenario) -> Scenario:
        """Return its commands, requirements and length as they are after the cuts."""
        return replace(
            scenario,
            ticks=self.tick(scenario.ticks),
            commands=tuple((self.tick(tick), command) for tick, command in scenario.commands),
            requirements=tuple(
                replace(each, ticks=range(self.tick(each.ticks.start), self.tick(each.ticks.stop)))
                for each in scenario.requirements
            ),
        )


class _Pose:
    """The channels that say where everything is, and where the joints are being sent.

    A joint at rest may hunt for ever within its free play, and so may what it carries.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, joints = engine, engine.model.moving_joints
        drives = [joint.drive for joint in joints]
        play = [2.0 * (d.gearbox.backlash + d.servo.encoder_step + (d.servo.dead_band or 0.0)) for d in drives]
        reach = sum(math.hypot(*joint.origin.xyz) for joint in engine.model.joints)
        carried = {"rad": math.hypot(*play), "m": max(play, default=0.0) * max(reach, 1.0)}
        bodies = [*coordinate_channels(engine.blueprint), *vector_channels("ball", "m")]
        self.names = [f"{joint.name}.{what}" for what in ("position", "command") for joint in joints]
        self.names += [channel.name for channel in bodies]
        self.play = np.array([*play, *[0.0] * len(joints), *(carried[channel.unit] for channel in bodies)])
        self._columns = np.array([engine.telemetry.column(name) for name in self.names])

    def rows(self, start: int) -> Array:
        telemetry, end = self._engine.telemetry, self._engine.tick
        rows, used = np.zeros((end - start, len(self.names))), np.isin(self._columns, telemetry.columns_in_use)
        rows[:, used] = telemetry.read(start, end, self._columns[used].tolist())[1]
        return rows

    def play_at_rest(self) -> Array:
        """A body that the arm does not hold has none, or its drift would pass for rest."""
        payloads = structure_of(self._engine.readback).payloads
        loose = {"ball", *(frame for frame, payload in payloads.items() if not payload.holders)}
        return np.where([name.partition(".")[0] in loose for name in self.names], 0.0, self.play)


def _is_under_way(engine: Engine) -> bool:
    """Whether something has a clock running, although it may not be moving just now."""
    parts, state, tick = engine.readback.parts, engine.readback.state, engine.tick
    flight, pushes_left = parts["flying.flight"][0], (state.pushes["end_tick"] - tick) * engine.step
    constraints = parts["space_constraints"]
    return bool(
        state.plans["signal"].any()
        or state.plans["samples"].any()
        or state.chirp["end_tick"][0] > tick
        or ((pushes_left > 0.0) & (pushes_left < _FOR_EVER)).any()
        or (flight["mode"] and (flight["mode"] == TRAVELLING or flight["end_tick"] > tick))
        or parts["patterns_slots"]["active"].any()
        or parts["pressing_driven"].any()
        or constraints["rigidise_time"][constraints["active"] != 0].any()
    )


@dataclass(frozen=True)
class Watched:
    """What a scenario did, as far as its state stayed finite."""

    rests: list[range]  # the ticks before a command, or before the end, in which nothing happened
    poses: dict[int, Array]  # where everything was just before each command, and at the end
    names: list[str]  # of the channels in a pose
    tolerance: Array  # within which each is the same in another run
    verdicts: list[Verdict]
    faults: list[Event]


def watch(scenario: Scenario, progress: Progress = no_progress) -> Watched:
    """Simulate a scenario flat out, with no devices."""
    player, look = ScenarioPlayer(scenario), max(1, round(_LOOK / scenario.step))
    engine, pose, seen = player.engine, _Pose(player.engine), 0
    rests, poses = list[range](), dict[int, Array]()
    for begin, end in pairwise(sorted({0, *(tick for tick, _ in scenario.commands), scenario.ticks})):
        quiet: list[tuple[int, Array, Array]] = []  # each look since the last happening: its tick, lows and highs
        for start in range(begin, end, look):
            progress(start / scenario.ticks)
            was_under_way = _is_under_way(engine)
            if not engine.advance(min(look, end - start)):
                return Watched(rests, poses, pose.names, SAME + pose.play, player.verdicts, player.faults)
            player.poll()
            rows, (events, seen) = pose.rows(start), engine.events_since(seen)
            if was_under_way or any(each.tick < end and each.kind != "requirement" for each in events):
                quiet.clear()
            else:
                quiet.append((start, rows.min(axis=0), rows.max(axis=0)))
        poses[end], since, band = rows[-1].copy(), end, STILL + (pose.play_at_rest() if quiet else 0.0)
        while quiet and (np.maximum(quiet[-1][2] - rows[-1], rows[-1] - quiet[-1][1]) <= band).all():
            since = quiet.pop()[0]
        if since < end:
            rests.append(range(since, end))
    return Watched(rests, poses, pose.names, SAME + pose.play, player.verdicts, player.faults)


def foreseeable(scenario: Scenario) -> Scenario:
    """Return its part before the first device, controller of the user's or HMDP client, whose clocks are their own."""
    ticks = [tick for tick, command in scenario.commands if isinstance(command, SetController | RemoteUpdate)]
    ticks += [tick for tick, _ in scenario.engagements] + [tick for tick, _, _ in scenario.cables]
    end = min([scenario.ticks, *ticks])
    commands = tuple(each for each in scenario.commands if each[0] < end)
    judged = tuple(each for each in scenario.requirements if each.ticks.stop <= end)
    return replace(scenario, ticks=end, commands=commands, requirements=judged, engagements=(), cables=())


def _to_be_seen(scenario: Scenario) -> Iterator[range]:
    """Yield the ticks that the captions, the camera and the requirements' ends need."""
    cues, step = scenario.cues, scenario.step
    for before, cue in zip((None, *cues.cues), cues.cues, strict=False):
        seconds = reading_time(cue.caption) if before is None or before.caption != cue.caption else 0.0
        speed = max(later.speed for later in cues.cues if later.tick >= cue.tick and later.caption == cue.caption)
        yield range(cue.tick, cue.tick + math.ceil(max(seconds, _PAUSE) * speed / step))
    for move in cues.moves:
        yield range(move.tick, move.tick + move.ticks + math.ceil(_GLANCE * cues.at(move.tick).speed / step))
    for each in scenario.requirements:
        yield from (range(each.ticks.start, each.ticks.start + 2), range(each.ticks.stop - 1, each.ticks.stop))


def _spare(rests: Sequence[range], kept: Iterable[range], step: float) -> tuple[range, ...]:
    """Return the whole grains of the rests that lie outside all that is kept."""
    grain, pause, spans = max(1, round(_GRAIN / step)), math.ceil(_PAUSE / step), []
    needed = sorted((each.start, each.stop) for each in kept)
    for rest in rests:
        start = rest.start + pause
        for first, last in [*(each for each in needed if each[0] < rest.stop), (rest.stop, rest.stop)]:
            if (length := (first - start) // grain * grain) > 0:
                spans.append(range(first - length, first))
            start = max(start, last)
    return tuple(spans)


def _is_same_verdict(one: Verdict, other: Verdict) -> bool:
    if one.passed != other.passed or one.value is None or other.value is None:
        return one.passed == other.passed and one.value == other.value
    bounds = [abs(bound) for bound in (one.requirement.at_least, one.requirement.at_most) if math.isfinite(bound)]
    return math.isclose(one.value, other.value, rel_tol=_SAME_VALUE, abs_tol=_SAME_VALUE * min(bounds, default=0.0))


def find_cuts(scenario: Scenario, progress: Progress = no_progress, *, only_first: bool = False) -> Cuts:
    """Return the waiting that can go. That takes a flat-out run of the scenario, and at least one of what is left.

    With ``only_first``, all that follows the first command after the start is kept.
    """
    whole, scenario, step = scenario, foreseeable(scenario), scenario.step
    if not scenario.ticks:
        return Cuts(step)
    flown = watch(scenario, lambda share: progress(0.8 * share))
    held: list[Requirement] = [each for each in whole.requirements if each not in scenario.requirements]
    kept = list(_to_be_seen(whole))
    if only_first:
        kept.append(range(next((tick for tick, _ in whole.commands if tick), 0), whole.ticks))
    while spans := _spare(flown.rests, [*kept, *(each.ticks for each in held)], step):
        cuts = Cuts(step, spans)
        tried = watch(cuts.applied_to(scenario), lambda share: progress(0.8 + 0.2 * share))
        misses = ((tick, np.abs(pose - tried.poses.get(cuts.tick(tick), np.inf))) for tick, pose in flown.poses.items())
        strays = [tick for tick, miss in misses if (miss > flown.tolerance).any()]
        pairs = zip(flown.verdicts, tried.verdicts, strict=True)
        changed = [one.requirement for one, other in pairs if not _is_same_verdict(one, other)]
        if within := [r for r in changed if r not in held and any(s.start in r.ticks for s in spans) and not strays]:
            held += within
        elif strays or changed or [type(f.facts) for f in tried.faults] != [type(f.facts) for f in flown.faults]:
            first = min([*strays, *(each.ticks.stop for each in changed), scenario.ticks])
            kept.append(max((span for span in spans if span.stop <= first), key=lambda s: s.stop, default=spans[0]))
        else:
            break
    unheld = _spare(flown.rests, kept, step)
    return Cuts(step, spans, tuple(each.title for each in held if any(span.start in each.ticks for span in unheld)))

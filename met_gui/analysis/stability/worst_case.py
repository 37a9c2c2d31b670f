"""A joint's worst margins over poses and payloads. Every servo is taken to be free of faults, and on or braked."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from met_gui.analysis.blas import one_blas_thread
from met_gui.analysis.conditions.operating_point import OperatingPoint, Posture
from met_gui.analysis.conditions.structure import NO_PAYLOAD, PayloadLike, alike, checked_payload
from met_gui.analysis.stability.loop import JointLoop, joint_loops
from met_gui.analysis.stability.margins import Margins
from met_gui.analysis.stability.specification import DEFAULT_SPECIFICATION, HasMargins, Specification
from met_gui.collision.clearance import Clearance
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.files.parameters import checked_number
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.structure import Payload
from met_gui.servo.records import BRAKE_MODE

Payloads = Iterable[PayloadLike]

_SEEDED_POSES = 24
_SEARCHED_POSES = 600  # of which only the extremes of inertia are analysed
_AT_A_LIMIT = 0.1  # the chance that a searched pose has a joint at each end, where extremes often lie
_DESCENT_REACHES, _DESCENT_TRIES = (0.15, 0.1, 0.07, 0.05, 0.03, 0.02, 0.01), 20  # as shares of the travel


def travel(model: Manipulator) -> Array:
    """Return (joints, 2): the limits, cut to one turn, or to 2 m where a slide has no end."""
    ranges = []
    for joint, home in zip(model.moving_joints, model.home, strict=True):
        lower, upper = joint.limits
        span = min(
            upper - lower, math.tau if joint.kind == "revolute" else 2.0 if math.isinf(upper - lower) else math.inf
        )
        low = max(lower, min(home - span / 2, upper - span))
        ranges.append((low, min(low + span, upper)))
    return np.array(ranges)


def with_followers(model: Manipulator, q: Array) -> Array:
    """Return the pose with each mimic joint where its leader puts it."""
    if not any(joint.mimic for joint in model.moving_joints):
        return q
    return np.array(model.positions({joint.name: float(at) for joint, at in zip(model.moving_joints, q, strict=True)}))


def _inertias(point: OperatingPoint, postures: list[Posture]) -> Array:
    """Return (2, postures, joints): each joint's inertia with the others held, and with them free."""
    s, masses = point.settings, np.array([posture.mass_matrix for posture in postures])
    held = np.diagonal(masses, axis1=1, axis2=2)
    rotors = np.where(s["gear_compliance"] > 0.0, 0.0, s["rotor_inertia"]) + 1e-12 * (1.0 + held.max(axis=0))
    return np.array([held, 1.0 / np.diagonal(np.linalg.inv(masses + np.diag(rotors)), axis1=1, axis2=2)])


def _lighter(point: OperatingPoint, best: Posture, kind: int, joint: int, clearance: Clearance) -> Posture:
    """Search downhill from a pose. The least inertia, which sets the gain margin, lies in a narrow valley."""
    (low, high), random = travel(point.model).T, np.random.default_rng(joint)
    for reach in _DESCENT_REACHES:
        moves = reach * (high - low) * random.normal(size=(_DESCENT_TRIES, len(low)))
        poses = (best.q + moves * (random.uniform(size=moves.shape) < 0.5)).clip(low, high)
        tried = [best, *(Posture(best.structure, with_followers(point.model, q), best.payload) for q in poses)]
        lightest_first = (tried[k] for k in _inertias(point, tried)[kind, :, joint].argsort(kind="stable"))
        best = next(each for each in lightest_first if each is best or not clearance.collides(each.q))
    return best


def checked_payloads(payloads: Payloads, model: Manipulator) -> list[Payload]:
    if isinstance(payloads, str) or not isinstance(payloads, Iterable):
        raise MetError(f"give the payloads as a list, such as [2.5], not {payloads!r}")
    return [checked_payload(payload, model) for payload in payloads]


def distinct(payloads: Iterable[Payload]) -> list[Payload]:
    """Return the first of each that are alike."""
    kept: list[Payload] = []
    for payload in payloads:
        kept += [] if any(alike(payload, other) for other in kept) else [payload]
    return kept


@dataclass(frozen=True, slots=True)
class Situation:
    """A posture in which one joint's loop is analysed."""

    posture: Posture
    braked: bool = False  # all the other joints are

    def of(self, point: OperatingPoint, joint: int) -> OperatingPoint:
        point = point.in_posture(self.posture)
        if self.braked:
            others = np.flatnonzero(point.settings["passive"] == 0.0).tolist()
            return point.with_modes([other for other in others if other != joint], BRAKE_MODE)
        return point


class Workspace:
    """Each payload at the present pose, the named ones, seeded ones, and each joint's extremes of inertia.

    The payload in force and the bare arm always count. If the point allows no other pose, its own is the only one.
    No pose but the present one is in collision.
    """

    def __init__(self, point: OperatingPoint, payloads: Payloads = ()) -> None:
        self.payloads = tuple(distinct([point.posture.payload, NO_PAYLOAD, *checked_payloads(payloads, point.model)]))
        model, s = point.model, point.settings
        shares = np.random.default_rng(0).uniform(size=(_SEARCHED_POSES, len(s)))
        stretched = (shares[_SEARCHED_POSES // 2 :] - _AT_A_LIMIT) / (1.0 - 2.0 * _AT_A_LIMIT)
        shares[_SEARCHED_POSES // 2 :] = stretched.clip(0.0, 1.0)
        low, high = travel(model).T
        named = [point.posture.q, np.array(model.home), *(np.array(model.positions(p)) for p in model.poses.values())]
        named = list({tuple(q): q for q in named}.values())
        poses = [*named, *(with_followers(model, q) for q in low + shares * (high - low))]
        bystanders = point.bystanders
        poses = [np.where(bystanders, point.posture.q, q) for q in poses] if bystanders.any() else poses
        self._point, self._named, self._poses = point, len(named), poses[:1] if point.why_one_pose else poses
        self._searched: dict[Payload, tuple[list[Posture], Array]] = {}
        self._clearances = dict[Payload, Clearance]()
        self._collides: dict[Posture, bool] = {}
        self._extremes: dict[tuple[Payload, int], list[Posture]] = {}

    def only(self, payloads: Iterable[Payload]) -> "Workspace":
        """Return the workspace with just these payloads. What either finds out, both keep."""
        narrowed = copy.copy(self)
        narrowed.payloads = tuple(payloads)
        return narrowed

    def clearance(self, payload: Payload) -> Clearance:
        if payload not in self._clearances:
            self._clearances[payload] = self._point.posture.structure.clearance(payload)
        return self._clearances[payload]

    def extremes(self, joint: int) -> list[Posture]:
        """Return the present pose, and where the joint is lightest and heaviest, with the others held and free."""
        return list(dict.fromkeys(each for payload in self.payloads for each in self._extremes_with(payload, joint)))

    def postures(self, joint: int) -> list[Posture]:
        """Return the extremes, the named poses with each payload, and the seeded poses with the payloads in turn."""
        found = self.extremes(joint)
        for k, payload in enumerate(self.payloads):
            postures = self._search(payload)[0]
            seeded = self._clear(postures, range(self._named + k, len(postures), len(self.payloads)))
            found += self._clear(postures, range(min(self._named, len(postures))))
            found += islice(seeded, len(range(k, _SEEDED_POSES, len(self.payloads))))
        return list(dict.fromkeys(found))

    def situations(self, joint: int) -> list[Situation]:
        """Return all the postures with the other servos on, and with them braked the present one and the extremes."""
        held = (self._extremes_with(payload, joint)[k] for payload in self.payloads for k in (0, 1, 3))
        return [*map(Situation, self.postures(joint)), *self._braked(dict.fromkeys(held))]

    def deciding(self, joint: int) -> list[Situation]:
        """Return the few situations that are likely to be the worst."""
        held = {p: float(self._search(p)[1][0, :, joint].max()) for p in self.payloads}
        light, heavy = (self._extremes_with(pick(held, key=held.__getitem__), joint) for pick in (min, max))
        present = [self._search(payload)[0][0] for payload in self.payloads]
        free = dict.fromkeys([*present, *heavy[1:3], *light[3:]])
        return [*map(Situation, free), *self._braked(dict.fromkeys([heavy[1], light[3]]))]

    def _braked(self, postures: Iterable[Posture]) -> list[Situation]:
        """Brakes would lock a closed chain."""
        can_brake = len(self._point.driven) > 1 and not self._point.posture.structure.constraints
        return [Situation(posture, braked=True) for posture in postures if can_brake]

    def _clear(self, postures: list[Posture], places: Iterable[int]) -> Iterator[Posture]:
        """Yield the postures at these places, but for those in collision. Only as many are measured as are taken."""
        for place in places:
            posture = postures[place]
            if posture not in self._collides:
                self._collides[posture] = place > 0 and self.clearance(posture.payload).collides(posture.q)
            if not self._collides[posture]:
                yield posture

    def _search(self, payload: Payload) -> tuple[list[Posture], Array]:
        if payload not in self._searched:
            postures = [Posture(self._point.posture.structure, q, payload) for q in self._poses]
            self._searched[payload] = postures, _inertias(self._point, postures)
        return self._searched[payload]

    def _extremes_with(self, payload: Payload, joint: int) -> list[Posture]:
        """Return the present pose, then the heaviest held and free, then the lightest."""
        if (payload, joint) not in self._extremes:
            postures, inertias = self._search(payload)
            heaviest, lightest = (
                [next(self._clear(postures, order.tolist())) for order in each.argsort(axis=1, kind="stable")]
                for each in (-inertias[:, :, joint], inertias[:, :, joint])
            )
            # A payload only adds inertia, so the lightest pose of all is the bare arm's.
            if not self._point.why_one_pose and payload in (NO_PAYLOAD, self._point.posture.payload):
                lightest = [
                    _lighter(self._point, posture, kind, joint, self.clearance(payload))
                    for kind, posture in enumerate(lightest)
                ]
            self._extremes[payload, joint] = [postures[0], *heaviest, *lightest]
        return self._extremes[payload, joint]


@dataclass(frozen=True, slots=True)
class Case:
    pose: dict[str, float]  # as ``Move`` takes it
    payload: Payload
    braked: bool  # the other joints
    loops: dict[str, Margins]  # by name
    collides: bool = False  # only a map's grid has such a case, and it counts for no worst case

    @property
    def margins(self) -> Margins:
        """Those of the loop opened at the torque demand."""
        return self.loops["torque"]

    @property
    def judged(self) -> dict[str, Margins]:
        """The loops that must keep the margins. A velocity loop with its position loop open may sink under a weight."""
        return {name: margins for name, margins in self.loops.items() if name != "velocity"}

    def share_met(self, specification: Specification) -> float:
        return min(map(specification.share_met, self.judged.values()))


def _least(margins: Sequence[HasMargins]) -> HasMargins:
    return HasMargins(
        all(each.stable for each in margins),
        min(each.phase_margin for each in margins),
        min(each.gain_margin for each in margins),
        min(each.lower_gain_margin for each in margins),
    )


@dataclass(frozen=True, slots=True)
class WorstCase(HasMargins):
    """The least of each margin at the torque demand, which may each come from a different case."""

    worst: Case = field(repr=False)  # the one that meets the least share of the specification
    cases: tuple[Case, ...] = field(repr=False)
    loops: dict[str, HasMargins] = field(repr=False)  # the least for each loop that was analysed

    @classmethod
    def of(cls, cases: Sequence[Case], specification: Specification) -> "WorstCase":
        loops = {name: _least([case.loops[name] for case in cases]) for name in cases[0].loops}
        worst = min(cases, key=lambda case: case.share_met(specification))
        least = loops["torque"]
        margins = least.phase_margin, least.gain_margin, least.lower_gain_margin
        return cls(least.stable, *margins, worst, tuple(cases), loops)


@dataclass(frozen=True, slots=True, eq=False)
class MarginMap:
    """Margins on a grid over the two joints that change this one's inertia most. The rest stay where they are."""

    joint: str
    x_joint: str
    y_joint: str | None  # None if the arm has only one joint to move; then the grid has one row
    x: Array
    y: Array
    payloads: tuple[Payload, ...]
    grid: list[list[list[Case]]] = field(repr=False)  # [payload][row, along y][column, along x]
    overall: WorstCase  # of the grid, and of autotune's cases: the whole workspace, brakes and the model's payloads
    why_one_pose: str  # why the grid is only the present pose; empty if it is not

    def values(self, margin: str) -> Array:
        """Return a field of ``Margins``, such as "phase_margin", as (payloads, y, x)."""
        return np.array(
            [[[getattr(case.margins, margin) for case in row] for row in rows] for rows in self.grid], float
        )


def analyse_cases(
    point: OperatingPoint,
    joint: str,
    situations: Sequence[Situation],
    progress: Progress = no_progress,
    *,
    every_loop: bool = True,
) -> list[Case]:
    cases, point, index = [], point.servoed(), point.servo_index(joint)
    names = joint_loops(point, index)[: None if every_loop else 1]
    for k, situation in enumerate(situations):
        progress(k / len(situations))
        posture, loop = situation.posture, JointLoop(situation.of(point, index), joint, may_sweep=False)
        pose = dict(zip(point.joints, posture.q.tolist(), strict=True))
        cases.append(Case(pose, posture.payload, situation.braked, {name: loop.margins(name) for name in names}))
    return cases


def _pose_with(point: OperatingPoint, positions: dict[int, float]) -> Array:
    q = point.posture.q.copy()
    q[list(positions)] = list(positions.values())
    return q if point.why_one_pose else with_followers(point.model, q)


def _most_telling_joints(point: OperatingPoint, index: int, payload: Payload) -> list[int]:
    """Return the two joints whose travel changes a joint's inertia most, with the others held or free."""

    def inertias(q: Array) -> tuple[float, float]:
        mass = point.posture_at(q, payload).mass_matrix + np.diag(point.settings["rotor_inertia"] + 1e-15)
        return mass[index, index], abs(np.linalg.inv(mass)[index, index])

    spreads = {}
    for j, ends in enumerate(travel(point.model)):
        if not (point.model.moving_joints[j].mimic or point.model.moving_joints[j].passive):
            along = [inertias(_pose_with(point, {j: at})) for at in np.linspace(ends[0], ends[1], 8)]
            spreads[j] = round(float(np.ptp(np.log(along), axis=0).sum()), 9)
    return sorted(sorted(spreads, key=lambda j: -spreads[j])[:2])


def margin_map(
    point: OperatingPoint,
    joint: str,
    payloads: Payloads = (),
    specification: Specification = DEFAULT_SPECIFICATION,
    size: int = 15,
    progress: Progress = no_progress,
) -> MarginMap:
    index, size = point.servo_index(joint), round(checked_number("the grid's size", size, 2, 101))
    point.require_running_law(joint)
    with one_blas_thread():
        workspace = Workspace(point, payloads)
        if point.why_one_pose:
            axes, x, y = [index], point.posture.q[[index]], np.zeros(1)
        else:
            axes = _most_telling_joints(point, index, max(workspace.payloads, key=lambda payload: payload.mass))
            x, y, *_ = *(np.linspace(low, high, size) for low, high in travel(point.model)[axes]), np.zeros(1)
        poses = [_pose_with(point, dict(zip(axes, (across, up), strict=False))) for up in y for across in x]
        postures = [point.posture_at(q, payload) for payload in workspace.payloads for q in poses]
        listed = distinct([*workspace.payloads, *checked_payloads(point.model.payloads, point.model)])
        situations = [*map(Situation, postures), *workspace.only(listed).situations(index)]
        cases = analyse_cases(point, joint, situations, progress, every_loop=False)
    for k, posture in enumerate(() if point.why_one_pose else postures):
        cases[k] = replace(cases[k], collides=workspace.clearance(posture.payload).collides(posture.q))
    in_order = iter(cases)
    grid = [[[next(in_order) for _ in x] for _ in y] for _ in workspace.payloads]
    x_joint, y_joint = point.joints[axes[0]], point.joints[axes[1]] if len(axes) > 1 else None
    return MarginMap(
        point.joints[index],
        x_joint,
        y_joint,
        x,
        y,
        workspace.payloads,
        grid,
        WorstCase.of([case for case in cases if not case.collides], specification),
        point.why_one_pose,
    )

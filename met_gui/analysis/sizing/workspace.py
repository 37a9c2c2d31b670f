"""An arm's reach, and each motor's worst case over the workspace.

Seeded random poses map the workspace. From the worst of them, a pattern search within the joints' limits finds each
extreme. Collisions are ignored, so a worst pose may be one that the arm cannot take.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from met_gui.analysis.blas import one_blas_thread
from met_gui.analysis.sizing.drives import lifting_torque
from met_gui.analysis.sizing.statics import Statics, joints_to_tool
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.files.parameters import checked_number, checked_vector
from met_gui.model.geometry import Array, rotation_onto
from met_gui.model.manipulator import Manipulator, with_held_payload
from met_gui.model.notes import list_names

# Each quantity, and whether its worst is its largest (1) or its least (−1).
QUANTITIES = {"holding_torque": 1, "payload_capacity": -1, "tool_force": -1, "inertia": 1, "acceleration": -1}
_MOST_MOTORS = 24
_POSES, _BATCH = 40_000, 2_000
_STARTS, _ROUNDS = 3, 40
_CELLS = 44  # along the longer side of the section
_OPEN_SLIDE = 2.0  # [m] each way from home, for a slide with no limits
_NO_LEVER = 1e-6  # [m] files round their right angles


@dataclass(frozen=True, slots=True, eq=False)
class Extreme:
    """The worst value of a quantity, and a pose that has it."""

    value: float
    q: Array = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class JointSizing:
    """One motor's worst cases, at its joint. What nothing bounds is infinite."""

    lifting_torque: float  # what the drive has for a load
    holding_torque: Extreme  # the most that gravity and springs ask, with the payload
    payload_capacity: Extreme  # [kg] that it can lift in every pose, in place of the payload
    tool_force: Extreme  # [N] that it can push with in every pose and direction, beside the payload
    inertia: Extreme  # the most that it moves, with the payload and its own rotor
    acceleration: Extreme  # that it can give itself in every pose and either way, with the others held


@dataclass(frozen=True, slots=True, eq=False)
class Section:
    """The workspace on a plane, as a grid whose cells hold the worst of the poses that put the tool in them."""

    axes: tuple[str, str]
    bounds: Array  # [m] (2, 2): the outer edges along each axis
    maps: dict[str, Array] = field(repr=False)  # by quantity: (motors, rows upwards, columns); NaN is out of reach


@dataclass(frozen=True, slots=True, eq=False)
class Sizing:
    reach: Extreme  # [m] from the first joint's axis, or from its origin if it slides
    joints: dict[str, JointSizing]
    section: Section
    notes: tuple[str, ...]

    @property
    def payload_capacity(self) -> float:
        """The mass [kg] that the whole arm can lift in every pose."""
        return min(joint.payload_capacity.value for joint in self.joints.values())


class _Quantities:
    """Works out every quantity from the positions of the motors' joints."""

    def __init__(self, model: Manipulator, payload: float, com: Array) -> None:
        self.statics, self._payload, self._weighs = Statics(model, com), payload, math.hypot(*model.gravity)
        drives = [joint.drive for joint in self.statics.motors]
        self.lifting = np.array([lifting_torque(drive) for drive in drives])
        self._rotors = np.array([drive.gearbox.ratio**2 * (drive.motor.inertia or 0.0) for drive in drives])
        self._efficiencies = np.array([drive.gearbox.efficiency for drive in drives])
        if drives:
            first = joints_to_tool(model)[0]
            X = Mechanism(model).pose(model.home, first.parent) @ first.origin.matrix()
            axis = X[:3, :3] @ first.axis / np.linalg.norm(first.axis)
            self.centre, self.turns = X[:3, 3], first.kind == "revolute"
            self.axis = -axis if axis @ model.up < -1e-9 else axis

    def at(self, driven: Array) -> tuple[Array, Array]:
        """Return the tool's positions, and a table: each quantity for each motor, and last the reach."""
        tool, bare, per_kilogram, lever, inertia = self.statics.loads(driven)
        holding, inertia = np.abs(bare + self._payload * per_kilogram), inertia + self._payload * lever**2
        with np.errstate(divide="ignore", invalid="ignore"):
            mass = (self.lifting - np.sign(per_kilogram) * bare) / np.abs(per_kilogram)
            mass = np.where(np.abs(per_kilogram) > _NO_LEVER * self._weighs, mass, np.inf)
            spare = self.lifting - holding
            force = np.where(lever > _NO_LEVER, spare / lever, np.inf)
            acceleration = spare / np.maximum(inertia + self._efficiencies * self._rotors, 1e-300)
        # An overloaded motor has nothing to give. Its shortfall stands in, and leads the search to the worst pose.
        mass = np.where(np.abs(bare) > self.lifting, self.lifting - np.abs(bare), mass)
        force, acceleration = (np.where(spare <= 0.0, spare, each) for each in (force, acceleration))
        away = tool - self.centre
        reach = np.linalg.norm(np.cross(away, self.axis) if self.turns else away, axis=1, keepdims=True)
        return tool, np.hstack([holding, mass, force, inertia + self._rotors, acceleration, reach])


def _refine(
    badness: Callable[[Array], Array], best: Array, low: Array, high: Array, progress: Progress
) -> tuple[Array, Array]:
    """Climb from the rows of ``best``, which take the columns of ``badness`` in turn. Return the ends and values."""
    rows, size = np.arange(len(best)), best.shape[1]
    at_start = badness(best)
    columns = rows % at_start.shape[1]
    steps, values = np.full(len(best), 0.25), at_start[rows, columns]
    moves, stride = np.vstack([np.eye(size), -np.eye(size)]) * np.minimum(high - low, 1.0), np.zeros_like(best)
    for done in range(_ROUNDS):
        progress(done / _ROUNDS)
        if not (live := np.flatnonzero((steps > 1e-4) & np.isfinite(values))).size:
            break
        offsets = np.concatenate([steps[live, None, None] * moves, stride[live, None], 0.5 * stride[live, None]], 1)
        tried = np.clip(best[live, None] + offsets, low, high)
        found = badness(tried.reshape(-1, size)).reshape(*tried.shape[:2], -1)[np.arange(len(live)), :, columns[live]]
        better = found > values[live, None] + 1e-12 * np.abs(values[live, None])
        stride[live] = (offsets * better[..., None]).sum(axis=1)  # all the moves that helped, tried together next
        pick, gained = found.argmax(axis=1), better.any(axis=1)
        best[live[gained]], values[live[gained]] = tried[gained, pick[gained]], found.max(axis=1)[gained]
        steps[live[~gained]] *= 0.3
    return best, values


def _plane(quantities: _Quantities, tools: Array) -> tuple[tuple[str, str], Array]:
    """Return the names of the section's axes, and each of the tool's positions along them."""
    away, axis = tools - quantities.centre, quantities.axis
    if quantities.turns and np.ptp(away @ axis) > 1e-4 * np.ptp(away, axis=0).max():
        radius = np.linalg.norm(np.cross(away, axis), axis=1)
        return ("From the first axis", "Along the first axis"), np.column_stack([radius, away @ axis])
    if quantities.turns and np.abs(axis).max() < 0.999999:
        return ("Across the first axis", "Across both"), away @ rotation_onto(tuple(axis.tolist()))[:3, :2]
    flattest = np.abs(axis).argmax() if quantities.turns else np.ptp(tools, axis=0).argmin()
    first, second = np.delete(np.arange(3), flattest)
    return ("xyz"[first], "xyz"[second]), tools[:, [first, second]]


def _section(quantities: _Quantities, tools: Array, badness: Array, signs: Array) -> Section:
    axes, points = _plane(quantities, tools)
    low, spans = points.min(axis=0), np.ptp(points, axis=0)
    side = spans.max() / (_CELLS - 1e-6) or 0.01
    across, up = ((points - low) / side).astype(int).T
    worst = np.full((up.max() + 1, across.max() + 1, len(signs)), np.nan)
    np.fmax.at(worst, (up, across), badness)
    # Few poses fall near the first axis, so a cell that is missed between two that are reached takes the worse.
    worst[1:-1] = np.where(np.isnan(worst[1:-1]), np.maximum(worst[:-2], worst[2:]), worst[1:-1])
    maps = np.maximum(np.moveaxis(worst * signs, 2, 0)[:-1], 0.0).reshape(len(QUANTITIES), -1, *worst.shape[:2])
    bounds = np.column_stack([low, low + side * np.array(worst.shape[1::-1])])
    return Section(axes, bounds, dict(zip(QUANTITIES, maps, strict=True)))


def _notes(model: Manipulator, open_slides: list[str]) -> tuple[str, ...]:
    notes = []
    if not any(model.gravity):
        notes.append(
            "There is no gravity, so inertia sizes the motors. Give a payload, and read the acceleration with which "
            "each joint can start or stop it."
        )
    if not model.mass:
        notes.append("The model has no mass, so these are the payload's loads alone.")
    if passive := [joint.name for joint in joints_to_tool(model) if joint.passive]:
        notes.append(f"Passive joints are taken as locked at home: {list_names(passive)}.")
    if open_slides:
        notes.append(f"Slides with no limits are taken {_OPEN_SLIDE:g} m each way: {list_names(open_slides)}.")
    if model.base.kind != "fixed":
        notes.append("The base is taken as fixed.")
    return tuple(notes)


def size_arm(
    model: Manipulator, payload: float = 0.0, com: ArrayLike = (0.0, 0.0, 0.0), progress: Progress = no_progress
) -> Sizing:
    """Return the sizing of a completed model with a point mass [kg] at ``com`` in the tool's frame."""
    payload, centre = checked_number("the payload", payload, 0.0, 1e9, "kg"), checked_vector("com", com, 3)
    checked_number("the payload's distance from the tool", float(np.abs(centre).max()), 0.0, 1e6, "m")
    if closed := [each.name for each in model.constraints if each.active]:
        raise MetError(
            f"{model.name} has a closed chain ({list_names(closed)}), and sizing is for open ones; "
            "read its motors' torques from the report of a run"
        )
    quantities = _Quantities(with_held_payload(model), payload, centre)
    motors = quantities.statics.motors
    if not motors:
        raise MetError(f"no motor moves the tool, {model.tool}, so there is nothing to size; choose another tool")
    if len(motors) > _MOST_MOTORS:
        raise MetError(f"{len(motors)} motors move the tool, {model.tool}, and sizing takes up to {_MOST_MOTORS}")
    home = np.array([model.home[model.joint_index(joint.name)] for joint in motors])
    (lower, upper), slides = np.array([j.limits for j in motors]).T, np.array([j.kind == "prismatic" for j in motors])
    span = np.where(slides & np.isfinite(upper - lower), np.inf, np.where(slides, _OPEN_SLIDE, math.tau))
    low, high = np.maximum(lower, home - span), np.minimum(upper, home + span)
    signs = np.append(np.repeat(list(QUANTITIES.values()), len(motors)), 1)
    # Extremes often lie at the ends of the travel, so some of the draws are clipped to them.
    poses = low + np.random.default_rng(0).uniform(-0.02, 1.02, (_POSES, len(motors))).clip(0.0, 1.0) * (high - low)
    with one_blas_thread():
        parts = []
        for start in range(0, _POSES, _BATCH):
            progress(0.5 * start / _POSES)
            parts.append(quantities.at(poses[start : start + _BATCH]))
        tools, table = map(np.vstack, zip(*parts, strict=True))
        table *= signs
        worst = poses[np.argpartition(-table, _STARTS, axis=0)[:_STARTS].ravel()]
        starts = np.vstack([np.tile(home, (len(signs), 1)), worst])
        ends, values = _refine(
            lambda driven: quantities.at(driven)[1] * signs,
            *(starts, low, high),
            lambda share: progress(0.5 + 0.5 * share),
        )
    # Of equally bad poses, the one that was found from home looks the most natural.
    by_start = values.reshape(1 + _STARTS, -1)
    firsts = np.isclose(by_start, by_start.max(axis=0), rtol=1e-7, atol=1e-9).argmax(axis=0)
    chosen = firsts * len(signs) + np.arange(len(signs))
    figures = np.where(values[chosen] * signs > 1e-9, values[chosen] * signs, 0.0).tolist()
    *extremes, reach = map(Extreme, figures, quantities.statics.positions(ends[chosen]))
    joints = {
        joint.name: JointSizing(float(quantities.lifting[k]), *extremes[k :: len(motors)])
        for k, joint in enumerate(motors)
    }
    open_slides = [joint.name for joint, each in zip(motors, span, strict=True) if each == _OPEN_SLIDE]
    return Sizing(reach, joints, _section(quantities, tools, table, signs), _notes(model, open_slides))

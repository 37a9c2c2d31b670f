"""Inverse kinematics as Python calls it: checking a target, the closed form of a planar arm, and the search."""

import cmath
import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from met_gui.dynamics.mechanism import Mechanism
from met_gui.dynamics.tree import new_work
from met_gui.errors import MetError, unknown_name
from met_gui.files.parameters import checked_vector
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array, rotation_onto
from met_gui.motion.ik.goals import GOALS, pursue
from met_gui.motion.ik.linkage import TASK, build_axes, carrying_bodies, carrying_joints, typical_size
from met_gui.motion.ik.obstacles import obstacle_solids
from met_gui.motion.ik.search import TOLERANCE, iterate, search
from met_gui.motion.ik.task import METHODS

_FARTHEST = 1e6  # [m]
_SKEW = 2e-3  # lets through a rotation that was typed to three places
_IDENTITY = np.eye(3)


def checked_target(target: ArrayLike) -> tuple[Array, Array | None]:
    """Return the position and rotation of a 4×4 pose, or a point and None."""
    try:
        given = np.array(target, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise MetError(f"a target must be a 4×4 pose or a point of 3 numbers, not {target!r}") from None
    if given.shape not in ((3,), (4, 4)):
        raise MetError(f"a target must be a 4×4 pose or a point of 3 numbers, but its shape is {given.shape}")
    if not np.abs(given).max() <= _FARTHEST:
        raise MetError(f"a target must be finite and within {_FARTHEST:g} m of the origin, not {given.tolist()}")
    if given.ndim == 1:
        return given, None
    rotation = given[:3, :3]
    (a, b, c, _), (d, e, f, _), (g, h, i, _), last = given.tolist()
    if max(abs(last[0]), abs(last[1]), abs(last[2]), abs(last[3] - 1.0)) > 1e-9:
        raise MetError(f"a pose's last row must be 0, 0, 0, 1, not {last}; is it transposed?")
    mirrors = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g) < 0.0
    if mirrors or np.abs(rotation @ rotation.T - _IDENTITY).max() > _SKEW:
        raise MetError("a pose's upper left 3×3 must be a rotation: right-handed unit axes at right angles")
    return given[:3, 3], rotation


def checked_choice(kind: str, name: object, choices: tuple[str, ...]) -> int:
    """Return the place of a name among the choices, in any letter case."""
    if not isinstance(name, str) or name.casefold() not in choices:
        raise unknown_name(kind, name, choices)
    return choices.index(name.casefold())


@dataclass(frozen=True, slots=True, eq=False)
class Branch:
    name: str  # "elbow up" or "elbow down"; "left" and "right" for a level arm
    q: Array  # stretched or folded towards a target that is not reached
    reached: bool
    within_limits: bool


def is_planar(mechanism: Mechanism) -> bool:
    """Return whether the arm is three revolute joints in a row, with parallel axes that are apart."""
    joints = mechanism.manipulator.moving_joints
    if len(joints) != 3 or mechanism.manipulator.constraints:
        return False
    if any(joint.kind != "revolute" or joint.mimic for joint in joints):
        return False
    jacobian = mechanism.jacobian(np.array([0.0, 1.0, 1.0]))
    return bool(np.abs(jacobian[3:].T @ jacobian[3:]).min() > 1 - 1e-10 and np.linalg.matrix_rank(jacobian, 1e-9) == 3)


def planar_branches(mechanism: Mechanism, target: ArrayLike) -> tuple[Branch, Branch]:
    """Return both solutions for the tool's pose, by the law of cosines. The elbow is up in the first."""
    position, rotation = checked_target(target)
    if rotation is None or not is_planar(mechanism):
        raise MetError("the closed form needs a 4×4 pose and an arm of three revolute joints with parallel axes")
    model, tree = mechanism.manipulator, mechanism.tree
    order = tree.bodies["velocity_index"][carrying_bodies(tree, mechanism.frame_index(None))][::-1]
    order = order[order < 3]
    zero, jacobian = mechanism.pose(np.zeros(3)), mechanism.jacobian(np.zeros(3))[:, order]
    x, y, normal = rotation_onto(tuple(jacobian[3:, 0].tolist()))[:3, :3].T
    plane, signs = x + 1j * y, normal @ jacobian[3:]  # points of the plane are complex numbers
    tool = plane @ zero[:3, 3]
    shoulder, elbow, wrist = tool + 1j * signs * (plane @ jacobian[:3])
    upper, fore = elbow - shoulder, wrist - elbow
    heading = cmath.phase(plane @ rotation @ zero[:3, :3].T @ x)
    way = plane @ position - (tool - wrist) * cmath.rect(1.0, heading) - shoulder
    bend = math.acos(np.clip((abs(way) ** 2 - abs(upper) ** 2 - abs(fore) ** 2) / (2 * abs(upper * fore)), -1.0, 1.0))
    lower, higher = np.array([joint.limits for joint in model.moving_joints]).T
    centre = (np.clip(lower, -math.tau, None) + np.clip(higher, None, math.tau)) / 2

    def branch(name: str, side: float) -> Branch:
        second = side * bend - cmath.phase(fore / upper)
        first = cmath.phase(way) - cmath.phase(upper + fore * cmath.rect(1.0, second))
        q = np.zeros(3)
        q[order] = signs * (first, second, heading - first - second)
        q = centre + (q - centre + math.pi) % math.tau - math.pi
        pose = mechanism.pose(q)
        error = max(np.linalg.norm(pose[:3, 3] - position), np.abs(pose[:3, :3] - rotation).max())
        return Branch(name, q, bool(error <= TOLERANCE), bool(((lower <= q) & (q <= higher)).all()))

    rise = (np.conj(way) * (plane @ np.array(model.up))).imag  # positive if up is to the left of the way
    if abs(plane @ np.array(model.up)) < 1e-6:
        side = math.copysign(1.0, normal @ np.array(model.up))
        return branch("elbow left", -side), branch("elbow right", side)
    return branch("elbow up", -math.copysign(1.0, rise)), branch("elbow down", math.copysign(1.0, rise))


_RESTARTS = 400
_TEACHING_STEPS = 500


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    """Joint positions within the limits. If the target is not ``reached``, they give the nearest pose found."""

    q: Array
    reached: bool
    position_error: float  # [m]
    rotation_error: float  # [rad]; 0 for a point


class Solver:
    """Gives the same answer to the same question, and is safe to share between threads."""

    def __init__(self, mechanism: Mechanism) -> None:
        self._mechanism = mechanism
        self._axes = build_axes(mechanism.manipulator)
        self._solids = obstacle_solids(mechanism.manipulator)
        self._home = np.array(mechanism.manipulator.home, float)
        self._has_loops = any(each.active for each in mechanism.manipulator.constraints)
        self._idle: dict[tuple[int, int], tuple[Records, Records, Records, Records]] = {}  # by thread and frame

    def solve(
        self,
        target: ArrayLike,
        seed: ArrayLike | None = None,
        frame: str | None = None,
        *,
        locked: Iterable[str] = (),
        goal: str = "none",
        near: bool = False,
    ) -> Solution:
        """Solve for a pose or a point. ``near`` keeps to the seed's own branch, for dragging."""
        q, number = self._seed(seed), checked_choice("goal", goal, GOALS)
        problem = self.pose_task(target, frame, locked := _listed(locked))
        if self._has_loops:
            return self._solve_closed_loops(problem, frame, locked, q, number, near)
        outcome = search(*problem, q, 0 if near else _RESTARTS)
        return Solution(q, *(pursue(*problem, self._solids, number, q) if number and outcome[0] else outcome))

    def _solve_closed_loops(
        self, problem: tuple[Records, ...], frame: str | None, locked: Iterable[str], q: Array, goal: int, near: bool
    ) -> Solution:
        from met_gui.motion.ik.closed_loops import solve_closed_loops

        if goal:
            raise MetError(f"{self._mechanism.manipulator.name} has constraints, and so takes no goal; leave it out")
        axes, task = self._axes.copy(), problem[-1][0]
        axes["free"][axes["leader"][locked_joints(self._mechanism, locked)]] = False
        target = task["position"], task["rotation"].reshape(3, 3) if task["lever"] else None
        return Solution(*solve_closed_loops(self._mechanism, axes, frame, *target, task["size"], q, near=near))

    def iterations(
        self,
        target: ArrayLike,
        method: str,
        seed: ArrayLike | None = None,
        frame: str | None = None,
        *,
        locked: Iterable[str] = (),
    ) -> tuple[Solution, Array]:
        """Return where "transpose", "pseudo-inverse" or "damped" ends, and its path from the seed, (steps, n)."""
        number = 1 + checked_choice("method", method, METHODS[1:])
        path = np.tile(self._seed(seed), (_TEACHING_STEPS + 1, 1))
        problem = self.pose_task(target, frame, locked)
        path = path[: iterate(*problem, number, path)]
        errors = float(problem[-1]["miss"][0]), float(problem[-1]["twist_miss"][0])
        return Solution(path[-1].copy(), max(errors) <= TOLERANCE and not self._has_loops, *errors), path

    def pose_task(
        self, target: ArrayLike, frame: str | None, locked: Iterable[str]
    ) -> tuple[Records, Records, Records, Records, Records]:
        """Return the kernels' first five arguments, in this thread's own scratch space."""
        position, rotation = checked_target(target)
        tree, index = self._mechanism.tree, self._mechanism.frame_index(frame)
        key = threading.get_ident(), index
        if key not in self._idle:
            tasks, axes = np.zeros(1, TASK), self._axes.copy()
            tasks["frame"], tasks["size"] = index, typical_size(tree, axes, index)
            self._idle[key] = (
                new_work(len(tree.bodies)),
                axes,
                tasks,
                np.isin(range(len(axes)), carrying_joints(tree, axes, index)),
            )
        work, axes, tasks, carrying = self._idle[key]
        axes["free"] = carrying
        for joint in locked_joints(self._mechanism, locked):
            axes["free"][axes["leader"][joint]] = False
        tasks["position"] = position
        if rotation is None:
            tasks["lever"] = 0.0
        else:
            tasks["rotation"], tasks["lever"] = rotation.ravel(), tasks["size"]
        return tree.bodies, work, tree.frames, axes, tasks

    def _seed(self, seed: ArrayLike | None) -> Array:
        return self._home.copy() if seed is None else checked_vector("seed", seed, len(self._home))


def _listed(locked: Iterable[str]) -> list[str]:
    if not np.iterable(locked):
        raise MetError(f"locked must be a list of joints' names, not {locked!r}")
    return [locked] if isinstance(locked, str) else list(locked)


def locked_joints(mechanism: Mechanism, locked: Iterable[str]) -> list[int]:
    return [mechanism.manipulator.joint_index(name) for name in _listed(locked)]

"""What a redundant arm spends its spare freedom on. Each goal is a cost, lowered with the frame still."""

import math

from met_gui.dynamics.algebra import clamp, dot, vector
from met_gui.dynamics.kinematics import joint_twist
from met_gui.jit.compiling import Record, Records, entry_point, inlined, kernel
from met_gui.model.geometry import Array
from met_gui.motion.ik.linkage import Linkage
from met_gui.motion.ik.obstacles import segment_to_solid
from met_gui.motion.ik.search import PATIENT, descend, is_reached
from met_gui.motion.ik.task import factorise, linearise, locate, project_slopes

NO_GOAL, MID_RANGE, DEXTEROUS, CLEAR = range(4)
GOALS = ("none", "mid-range", "dexterous", "clear")
_NUDGE = 1e-6  # [rad or m]
_LONGEST_STRIDE = 0.1  # [rad]
_MOST_STRIDES = 300


@inlined
def _off_centre(axes: Records, q: Array) -> float:
    cost = 0.0
    for j in range(len(axes)):
        half = 0.5 * (axes[j].upper - axes[j].lower)
        if axes[j].free and 0.0 < half < math.inf:
            cost += ((q[j] - axes[j].lower) / half - 1.0) ** 2
    return cost


@inlined
def _clumsiness(linkage: Linkage, task: Record, q: Array) -> float:
    """Return −log √det(J·Jᵀ), softened so that it is finite at a singularity."""
    locate(linkage, task, q)
    linearise(linkage, task, q)
    factorise(linkage.axes, task, 1e-3 * task.size * task.size)
    product = 1.0
    for row in range(6):
        product *= task.factor[7 * row] * task.size
    return math.log(product)


@inlined
def _crowding(linkage: Linkage, task: Record, solids: Records, q: Array) -> float:
    """Return Σ exp(−distance/range) over the solids and the lines from joint to joint. Write its slopes too."""
    locate(linkage, task, q)
    bodies, work, axes = linkage.bodies, linkage.work, linkage.axes
    cost, reach = 0.0, 0.5 * task.size
    end, i = vector(task.at), linkage.frames[task.frame].body
    while i:
        start = vector(work[i].origin)
        for k in range(len(solids) if start != end else 0):
            distance, nearest, away = segment_to_solid(start, end, solids[k])
            nearness = math.exp(clamp(-distance / reach, -50.0, 3.0))
            cost += nearness
            carrier = i
            while carrier:
                body, w = bodies[carrier], work[carrier]
                if body.velocity_index < len(axes):
                    axis, moves = axes[body.velocity_index], joint_twist(body, w, nearest)[0]
                    axes[axis.leader].slope -= axis.multiplier * nearness / reach * dot(away, moves)
                carrier = body.parent
        end, i = start, bodies[i].parent
    return cost


@kernel
def goal_cost(linkage: Linkage, task: Record, solids: Records, goal: int, q: Array) -> float:
    if goal == CLEAR:
        return _crowding(linkage, task, solids, q)
    return _clumsiness(linkage, task, q) if goal == DEXTEROUS else _off_centre(linkage.axes, q)


@kernel
def find_slopes(linkage: Linkage, task: Record, solids: Records, goal: int, q: Array) -> float:
    """Write each joint's ``slope``, and return the cost. The arm must be placed again afterwards."""
    axes = linkage.axes
    for j in range(len(axes)):
        axes[j].slope = 0.0
    cost = goal_cost(linkage, task, solids, goal, q)
    for j in range(len(axes)):
        if axes[j].free and goal != CLEAR:
            position = q[j]
            q[j] += _NUDGE
            axes[j].slope = (goal_cost(linkage, task, solids, goal, q) - cost) / _NUDGE
            q[j] = position
    return cost


@entry_point
def pursue(
    bodies: Records, work: Records, frames: Records, axes: Records, tasks: Records, solids: Records, goal: int, q: Array
) -> tuple[bool, float, float]:
    """Walk a solution through the null space to the nearest least cost. Return what ``search`` does."""
    linkage, task = Linkage(bodies, work, frames, axes), tasks[0]
    stride = _LONGEST_STRIDE
    for _ in range(_MOST_STRIDES):
        cost = find_slopes(linkage, task, solids, goal, q)
        locate(linkage, task, q)
        linearise(linkage, task, q)
        factorise(axes, task, 0.0)
        project_slopes(axes, task)
        longest = 0.0
        for j in range(len(axes)):
            longest = max(longest, abs(axes[j].step))
        if longest < 1e-8 or stride < 1e-5:
            break
        for j in range(len(axes)):
            axes[j].before = q[j]
            q[j] = clamp(q[j] + stride / longest * axes[j].step, axes[j].lower, axes[j].upper)
        descend(linkage, task, q, PATIENT, 20)
        if is_reached(task) and goal_cost(linkage, task, solids, goal, q) < cost:
            stride = min(1.2 * stride, _LONGEST_STRIDE)
        else:
            stride *= 0.4
            for j in range(len(axes)):
                q[j] = axes[j].before
    locate(linkage, task, q)
    return is_reached(task), task.miss, task.twist_miss

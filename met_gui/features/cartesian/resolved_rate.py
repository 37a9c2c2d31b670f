"""The joints' rates for a twist of the tool, and for a swing that leaves it still."""

import math

from met_gui.dynamics.algebra import clamp, scale, triple, vector
from met_gui.features.cartesian.pacing import keep_joint_limits, pace_braking, slow_to, stopping_speed
from met_gui.features.cartesian.state import (
    ACCELERATION_LIMIT,
    NO_FREEDOM,
    RATE_LIMIT,
    SINGULARITY,
    SWINGING,
    Own,
)
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.model.geometry import Array, Vector
from met_gui.motion.ik.goals import find_slopes
from met_gui.motion.ik.task import (
    AUTOMATIC,
    demand_of_steps,
    dot6,
    factorise,
    fill_columns,
    fold_columns,
    locate,
    project_slopes,
    set_demand,
    solve_demand,
    step_by_method,
    store6,
)

# The tool's speed for each unit of the joints', in sizes of the arm. It is about the angle from a singularity.
_LEAST_LEVERAGE, _POOR_LEVERAGE = 0.02, 0.2
_BENDING_SHARE = 0.4  # of the acceleration limits
_ASTRAY = 0.02  # the share of a twist that may go missing
_SPARE_SHARE = 0.25  # of the rate limits, for a secondary goal
_SLOPE_TICKS = 8
_LOOK_AHEAD = 1e-5  # [rad]


@kernel
def linearise_at(own: Own, q: Array) -> None:
    """Write and factorise the Jacobian, which is the generalized one while the base floats."""
    axes, task = own.linkage.axes, own.tasks[0]
    locate(own.linkage, task, q)
    fill_columns(own.linkage, task)
    for j in range(len(axes)):
        for row in range(6):
            axes[j].column[row] += own.lanes[j].recoil[row] * (1.0 if row < 3 else task.lever)
    fold_columns(axes, task, q)
    factorise(axes, task, 0.0)


@kernel
def find_drifts(own: Own) -> None:
    """Write the changes of rate that make up for the Jacobian's change since the last tick."""
    flight, axes, task = own.flight[0], own.linkage.axes, own.tasks[0]
    if flight.lever == task.lever:
        demand_of_rates(own)
        for row in range(6):
            task.demand[row] = flight.twist[row] - task.demand[row]
        solve_demand(axes, task)
        for j in range(len(axes)):
            own.lanes[j].drift = axes[j].step


@kernel
def demand_of_rates(own: Own) -> None:
    for j in range(len(own.lanes)):
        own.linkage.axes[j].step = own.lanes[j].rate
    demand_of_steps(own.linkage.axes, own.tasks[0])


@kernel
def refresh_slopes(own: Own, q: Array, tick: int) -> None:
    """Call before the arm is placed for this tick."""
    if own.flight[0].goal and tick % _SLOPE_TICKS == 0:
        find_slopes(own.linkage, own.tasks[0], own.solids, own.flight[0].goal, q)
        for j in range(len(own.lanes)):
            own.lanes[j].slope = own.linkage.axes[j].slope


@kernel
def find_spare_rates(own: Own, plans: Records, q: Array) -> None:
    """Write as ``step`` the rates that serve the secondary goal, gently, and not into a joint's limit."""
    axes = own.linkage.axes
    for j in range(len(axes)):
        axes[j].slope = own.lanes[j].slope
    project_slopes(axes, own.tasks[0])
    gain, fade = math.inf, 1.0
    for j in range(len(axes)):
        axis, plan = axes[j], plans[j]
        if axis.free:
            gain = min(
                gain, math.sqrt(plan.acceleration_limit), _SPARE_SHARE * plan.rate_limit / (abs(axis.step) + 1e-300)
            )
            room = axis.upper - q[j] if axis.step > 0.0 else q[j] - axis.lower
            fade = min(
                fade, clamp((room - 0.02) / (abs(axis.step) + 1e-300), 0.0, 1.0) if abs(axis.step) > 1e-6 else 1.0
            )
    for j in range(len(axes)):
        axes[j].step *= gain * fade if axes[j].free else 0.0


@kernel
def _project_swing(own: Own) -> float:
    """Write as ``step`` the unit direction through the null space that is nearest the last. Return how near it is."""
    axes = own.linkage.axes
    for j in range(len(axes)):
        axes[j].slope = -own.lanes[j].swing
    project_slopes(axes, own.tasks[0])
    size = 0.0
    for j in range(len(axes)):
        size += axes[j].step ** 2
    size = math.sqrt(size)
    for j in range(len(axes)):
        axes[j].step = axes[j].step / size if size > 1e-4 else 0.0
    return size


@kernel
def _aim_swing(own: Own, lead: int) -> float:
    for j in range(len(own.lanes)):
        own.lanes[j].swing = 1.0 if j == lead else 0.0
    return _project_swing(own)


@kernel
def carry_swing(own: Own) -> None:
    """Keep the swing's direction continuous. A new one turns its leading joint forwards."""
    flight, lanes = own.flight[0], own.lanes
    if _project_swing(own) < 0.5:
        lead, most = flight.subject, 0.0
        for j in range(len(lanes) if lead < 0 else 0):
            share = _aim_swing(own, j)
            if share > 1.001 * most:
                lead, most = j, share
        if _aim_swing(own, lead) <= 1e-4:
            slow_to(flight, 0.0, NO_FREEDOM, -1)
    for j in range(len(lanes)):
        lanes[j].swing = own.linkage.axes[j].step


@kernel
def _resolve(own: Own, plans: Records, q: Array, linear: Vector, angular: Vector) -> None:
    """Write the twist's rates as ``step``, and those through the null space as ``kept``."""
    flight, axes, task = own.flight[0], own.linkage.axes, own.tasks[0]
    if flight.mode == SWINGING:
        _project_swing(own)
    elif flight.goal:
        find_spare_rates(own, plans, q)
    for j in range(len(axes)):
        axes[j].kept = axes[j].step * (flight.rate if flight.mode == SWINGING else 1.0 if flight.goal else 0.0)
    store6(task.error, linear, angular, task.lever)
    if flight.method == AUTOMATIC:
        set_demand(task, task.error)
        solve_demand(axes, task)
    else:
        step_by_method(axes, task, task.error, flight.method)


@inlined
def _effort(axes: Records) -> float:
    total = 0.0
    for j in range(len(axes)):
        if axes[j].weight:
            total += axes[j].step ** 2 / axes[j].weight
    return math.sqrt(total) + 1e-300


@kernel
def resolve_twist(own: Own, plans: Records, linear: Vector, angular: Vector, h: float) -> None:
    """Write each joint's ``way`` for a twist in the base's axes, and slow the pace for what lies ahead."""
    flight, axes, task, lanes = own.flight[0], own.linkage.axes, own.tasks[0], own.lanes
    _resolve(own, plans, own.q, linear, angular)
    longest = 0.0
    for j in range(len(axes)):
        lanes[j].way = axes[j].step + axes[j].kept
        longest = max(longest, abs(lanes[j].way))
    speed, effort = math.sqrt(dot6(task.error, task.error)), _effort(axes)
    keep_joint_limits(own, plans, h)
    if flight.method != AUTOMATIC and speed:
        return  # a textbook method meets a singularity unprotected
    demand_of_steps(axes, task)
    for row in range(6):
        task.demand[row] -= task.error[row]
    if dot6(task.demand, task.demand) > (_ASTRAY * speed) ** 2:
        slow_to(flight, 0.0, NO_FREEDOM, -1)
    elif longest > 1e-12:
        # The same question a little further on tells how the way bends, and whether a singularity comes nearer.
        ahead = _LOOK_AHEAD / longest
        for j in range(len(axes)):
            own.trial[j] = own.q[j] + ahead * lanes[j].way
        linearise_at(own, own.trial)
        _resolve(own, plans, own.trial, linear, angular)
        for j in range(len(axes)):
            bend = abs(axes[j].step + axes[j].kept - lanes[j].way) / ahead + 1e-300
            slow_to(flight, math.sqrt(_BENDING_SHARE * plans[j].acceleration_limit / bend), ACCELERATION_LIMIT, j)
        leverage = speed / (task.size * effort) if speed else 1.0
        loss = leverage * (1.0 - effort / _effort(axes)) / ahead
        if loss > 0.0 and leverage < 1.0:
            allowed = stopping_speed((leverage - _LEAST_LEVERAGE) / loss, 0.5 * pace_braking(own, plans), h)
            slow_to(flight, allowed, SINGULARITY, -1)
        if leverage < _POOR_LEVERAGE and (flight.reason == RATE_LIMIT or flight.reason == ACCELERATION_LIMIT):
            flight.reason = SINGULARITY
        linearise_at(own, own.q)


@inlined
def twist_to_target(task: Record, seconds: float) -> tuple[Vector, Vector]:
    turn = scale(1.0 / (task.lever * seconds) if task.lever else 0.0, triple(task.error, 3))
    return scale(1.0 / seconds, vector(task.error)), turn

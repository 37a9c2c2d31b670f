"""Following a target that may jump or be out of reach: solve near the posture, and take the joints straight there."""

import math

from met_gui.dynamics.algebra import clamp
from met_gui.features.cartesian.pacing import BRAKING_SHARE, load_time, slow_to, stopping_speed
from met_gui.features.cartesian.resolved_rate import find_spare_rates, linearise_at, refresh_slopes
from met_gui.features.cartesian.state import BEGUN, LAST_REACHED, OUT_OF_REACH, RATE_LIMIT, SOLVED, Own
from met_gui.jit.compiling import Records, inlined, kernel
from met_gui.model.geometry import Array
from met_gui.motion.ik.search import PATIENT, QUICK, descend, is_reached
from met_gui.motion.ik.task import AUTOMATIC, locate, step_by_method

_STEPS = 25  # of each descent in one tick
_NUDGE = 0.05  # [rad] off a singular start, where no way is downhill
_SWING_LAG = 2e-5  # [m] by which the joints' lag behind a moving solution may move a tool that should be still
_DRAGGED = 0.05  # [s] after a new target


@inlined
def _copy(source: Array, target: Array) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@kernel
def _descend_from(own: Own, row: int, nudge: float, progress: float) -> float:
    for j in range(len(own.q)):
        axis = own.linkage.axes[j]
        own.trial[j] = clamp(own.postures[row, j] + nudge, axis.lower, axis.upper) if axis.free else own.q[j]
    return descend(own.linkage, own.tasks[0], own.trial, progress, _STEPS)


@kernel
def _solve(own: Own, is_new: bool) -> None:
    """Prefer the posture that last reached, since the nearest miss is singular and has forgotten its branch."""
    flight, task = own.flight[0], own.tasks[0]
    before, flight.reached = flight.cost, False
    for attempt in range(3 if is_new else 0):
        _descend_from(own, BEGUN if attempt else LAST_REACHED, _NUDGE if attempt == 2 else 0.0, QUICK)
        if is_reached(task):
            flight.reached = True
            break
    if not flight.reached:
        flight.cost = _descend_from(own, SOLVED, 0.0, PATIENT)
        flight.reached = is_reached(task)
    flight.unsettled = not flight.reached and (is_new or flight.cost < (1.0 - 1e-9) * before)
    _copy(own.trial, own.postures[SOLVED])
    if flight.reached:
        _copy(own.trial, own.postures[LAST_REACHED])


@kernel
def _serve_goal(own: Own, plans: Records, tick: int, h: float) -> bool:
    """Move the solution through the null space. Return whether it has moved."""
    flight, solved, lag = own.flight[0], own.postures[LAST_REACHED], 0.0
    refresh_slopes(own, solved, tick)
    for j in range(len(solved)):
        lag = max(lag, abs(solved[j] - own.q[j]))
    if lag * lag * own.tasks[0].size > _SWING_LAG and (tick - flight.target_tick) * h > _DRAGGED:
        return False
    linearise_at(own, solved)
    find_spare_rates(own, plans, solved)
    for j in range(len(solved)):
        solved[j] += h * own.linkage.axes[j].step
    return True


@kernel
def follow_target(own: Own, plans: Records, is_new: bool, tick: int, h: float) -> None:
    """Write each joint's ``way``, for the task's target."""
    flight, axes, task, lanes = own.flight[0], own.linkage.axes, own.tasks[0], own.lanes
    if flight.method == AUTOMATIC:
        if flight.goal and flight.reached:
            is_new |= _serve_goal(own, plans, tick, h)
        if is_new or flight.unsettled:
            _solve(own, is_new)
        locate(own.linkage, task, own.q)
        for j in range(len(axes)):
            lanes[j].way = own.postures[SOLVED, j] - own.q[j] if axes[j].free else 0.0
    else:
        linearise_at(own, own.q)
        step_by_method(axes, task, task.error, flight.method)
        for j in range(len(axes)):
            lanes[j].way = clamp(own.q[j] + axes[j].step, axes[j].lower, axes[j].upper) - own.q[j]
            own.postures[SOLVED, j] = own.postures[LAST_REACHED, j] = own.q[j]
    flight.miss, closing = task.miss, math.inf
    for j in range(len(axes)):
        distance = abs(lanes[j].way)
        if distance:
            braking = 1.5 * BRAKING_SHARE * plans[j].acceleration_limit  # the joints' path is straight
            closing = min(closing, stopping_speed(distance, braking, h) / distance)
    if own.is_burdened[0]:
        closing = min(closing, stopping_speed(1.0, min(BRAKING_SHARE / load_time(own, 1.0, True)[0], 1e12), h))
    for j in range(len(axes)):
        if lanes[j].way:
            lanes[j].way *= closing
            slow_to(flight, plans[j].rate_limit / abs(lanes[j].way), RATE_LIMIT, j)
    if flight.method == AUTOMATIC and not flight.reached:
        flight.reason, flight.joint = OUT_OF_REACH, -1
        for j in range(len(axes)):
            if axes[j].free and not axes[j].lower < own.postures[SOLVED, j] < axes[j].upper:
                flight.joint = j

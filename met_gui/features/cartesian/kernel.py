"""The kernel of Cartesian control, which the tick calls in each phase."""

import math

from met_gui.dynamics.algebra import (
    Matrix,
    add,
    apply,
    apply_transpose,
    clamp,
    cross,
    length,
    matrix,
    rpy_matrix,
    scale,
    store,
    store_matrix,
    subtract,
    times,
    transpose,
    vector,
)
from met_gui.dynamics.kinematics import frame_origin, frame_rotation
from met_gui.engine.feature_calls import APPLY, FINISH, REPORT, STEER, YIELD, Shared, fall_asleep, post_notice
from met_gui.engine.nominal import believed_arm
from met_gui.features.cartesian import state as r
from met_gui.features.cartesian.berthing import can_track, tracking_twist, yielding_twist
from met_gui.features.cartesian.floating_base import find_recoils, payload_centre
from met_gui.features.cartesian.following import follow_target
from met_gui.features.cartesian.guard import find_burdens, keep_clear
from met_gui.features.cartesian.operations import apply_order, begin, end_flight, interrupt, new_lag
from met_gui.features.cartesian.pacing import (
    change_rates,
    full_pace,
    keep_joint_limits,
    pace_braking,
    stopping_speed,
)
from met_gui.features.cartesian.resolved_rate import (
    carry_swing,
    demand_of_rates,
    find_drifts,
    linearise_at,
    refresh_slopes,
    resolve_twist,
    twist_to_target,
)
from met_gui.features.cartesian.state import Own
from met_gui.jit.atomics import Words
from met_gui.jit.closures import close_over
from met_gui.jit.compiling import entry_point, inlined, kernel
from met_gui.model.geometry import ZERO, Vector
from met_gui.motion.ik.search import TOLERANCE
from met_gui.motion.profile import brake_from, rest_at
from met_gui.servo.records import FAULT_BITS

_SLIGHT_LEVER = 0.01  # of the size: an arm with under six joints holds its attitude only as far as it can
_STALLED_PACE = 1e-4
_FARTHEST_OFF = 0.12  # of the task's size, which is 3 % of the arm's length
_WIDEST_OFF = math.radians(10.0)


@inlined
def _aim(own: Own, position: Vector, rotation: Matrix, turns: bool) -> None:
    """Give the task a target in the world."""
    flight, task = own.flight[0], own.tasks[0]
    R_WB = matrix(flight.base_rotation)
    store(task.position, apply_transpose(R_WB, subtract(position, vector(flight.base_position))))
    store_matrix(task.rotation, times(transpose(R_WB), rotation))
    task.lever = task.size if turns else 0.0


@kernel
def _watch_base(shared: Shared, own: Own) -> bool:
    """Read the base's pose, since targets are in the world. Return whether it may have moved."""
    flight, loop, (bodies, work, _) = own.flight[0], shared.scratch.tick[0], believed_arm(shared.tree, shared.scratch)
    root = shared.tree.frames[own.root]
    moved = loop.floating or length(subtract(frame_origin(root, work), vector(flight.base_position))) > 0.0
    store(flight.base_position, frame_origin(root, work))
    store_matrix(flight.base_rotation, frame_rotation(root, work))
    if loop.floating and flight.mode != r.FOLLOWING:
        find_recoils(bodies, shared.tree.frames, work, own)
    else:
        for j in range(len(own.lanes)):
            for row in range(6):
                own.lanes[j].recoil[row] = 0.0
    return bool(moved)


@kernel
def _with_yielding(shared: Shared, own: Own, linear: Vector, angular: Vector) -> tuple[Vector, Vector]:
    """Add force-moment accommodation to a twist in the base's axes."""
    flight = own.flight[0]
    if not flight.admittance[0] + flight.admittance[1]:
        return linear, angular
    R_WB = matrix(flight.base_rotation)
    centre = apply(R_WB, apply(matrix(own.tasks[0].attitude), payload_centre(shared.tree, shared.scratch.work, own)))
    velocity, spin = yielding_twist(shared, own, centre)
    return add(linear, apply_transpose(R_WB, velocity)), add(angular, apply_transpose(R_WB, spin))


@kernel
def _fly(shared: Shared, own: Own) -> None:
    flight, task, run = own.flight[0], own.tasks[0], shared.state.run[0]
    linear, angular = (vector(flight.linear), vector(flight.angular)) if flight.mode == r.FLYING else (ZERO, ZERO)
    if run.tick >= flight.end_tick:  # it goes on only to track or to yield
        linear = angular = ZERO
    free = 0
    for j in range(len(own.lanes)):
        free += own.linkage.axes[j].free
    task.lever = task.size * (_SLIGHT_LEVER if free < 6 and length(linear) and not length(angular) else 1.0)
    refresh_slopes(own, own.q, run.tick)
    linearise_at(own, own.q)
    if flight.mode == r.SWINGING:
        carry_swing(own)
    elif flight.frame != r.BASE_AXES:
        if flight.frame == r.PAYLOAD_AXES:
            linear = subtract(linear, cross(angular, payload_centre(shared.tree, shared.scratch.work, own)))
        R = transpose(matrix(flight.base_rotation)) if flight.frame == r.WORLD_AXES else matrix(task.attitude)
        linear, angular = apply(R, linear), apply(R, angular)
    if flight.tracked:
        R_WB = matrix(flight.base_rotation)
        linear, angular = tracking_twist(shared, own, apply(R_WB, linear), apply(R_WB, angular))
        linear, angular = apply_transpose(R_WB, linear), apply_transpose(R_WB, angular)
    if flight.mode == r.FLYING:
        linear, angular = _with_yielding(shared, own, linear, angular)
    resolve_twist(own, shared.state.plans, linear, angular, run.step)


@kernel
def _travel(shared: Shared, own: Own) -> None:
    """Head straight for the waypoint, with the shift and the turn ending together."""
    flight, task, run, plans = own.flight[0], own.tasks[0], shared.state.run[0], shared.state.plans
    stop = own.waypoints[flight.waypoint]
    _aim(own, vector(stop.position), rpy_matrix(vector(stop.rpy)), stop.turns)
    refresh_slopes(own, own.q, run.tick)
    linearise_at(own, own.q)
    flight.miss = task.miss
    if flight.pausing or max(task.miss, task.twist_miss) < 0.2 * TOLERANCE:
        if not flight.pausing and _is_at_rest(own):
            flight.pausing, flight.end_tick = True, run.tick + int(stop.pause / run.step + 0.5)
            post_notice(shared, r.ARRIVED, flight.waypoint, flight.waypoints, 0.0)
        if flight.pausing and run.tick >= flight.end_tick:
            flight.pausing, flight.halting = False, flight.waypoint + 1 == flight.waypoints
            flight.waypoint += not flight.halting
        return
    seconds = max(task.miss / stop.speed, task.twist_miss / stop.turn_rate)
    linear, angular = twist_to_target(task, seconds)
    resolve_twist(own, plans, linear, angular, run.step)
    arriving = stopping_speed(seconds, pace_braking(own, plans), run.step)
    if flight.pace < _STALLED_PACE * min(arriving, 1.0) and flight.reason >= r.JOINT_LIMIT:
        post_notice(shared, r.GAVE_UP, flight.joint, flight.reason, task.miss)
        flight.halting = True
    elif arriving < flight.pace:
        full_pace(flight)
        flight.pace = arriving


@inlined
def _is_at_rest(own: Own) -> bool:
    for j in range(len(own.lanes)):  # noqa: SIM110
        if own.lanes[j].rate:
            return False
    return True


@kernel
def _watch_path(shared: Shared, own: Own) -> None:
    """End the flight if the joints' following errors have taken the tool too far from its path."""
    flight, work, size = own.flight[0], believed_arm(shared.tree, shared.scratch)[1], own.tasks[0].size
    tool = frame_origin(shared.tree.frames[shared.state.run[0].tool], work)
    shift, turn, culprit, largest = ZERO, ZERO, 0, 0.0
    for j in range(len(own.lanes)):
        if own.lanes[j].steered:
            body = shared.state.drives[j].body
            error = scale(new_lag(shared, own.lanes[j], j), vector(work[body].axis))
            slides = shared.tree.bodies[body].slides
            moved = error if slides else cross(error, subtract(tool, vector(work[body].origin)))
            moved, turned = moved if slides or own.carries[j] else ZERO, ZERO if slides else error
            shift, turn = add(shift, moved), add(turn, turned)
            share = max(length(moved) / (_FARTHEST_OFF * size), length(turned) / _WIDEST_OFF)
            if shared.state.drives[j].reported & FAULT_BITS and share:
                share += 1e3  # its lunges and stalls may have thrown the others further off
            if share > largest:
                culprit, largest = j, share
    if length(shift) > _FARTHEST_OFF * size or length(turn) > _WIDEST_OFF:
        drive, plan = shared.state.drives[culprit], shared.state.plans[culprit]
        post_notice(shared, r.LOST, culprit, length(shift), float(drive.reported))
        # Its error is dropped, or it would lunge once it is free. The other joints brake.
        stored_up = new_lag(shared, own.lanes[culprit], culprit)
        plan.target = clamp(plan.smooth_position - stored_up, plan.lower, plan.upper)
        rest_at(plan, plan.target)
        end_flight(shared, own)
        flight.reason, flight.joint = r.OFF_PATH, culprit


@kernel
def _steer(shared: Shared, own: Own) -> None:
    flight, task, run, plans = own.flight[0], own.tasks[0], shared.state.run[0], shared.state.plans
    axes, lanes, h, is_new = own.linkage.axes, own.lanes, run.step, flight.asked
    if is_new and not begin(shared, own, r.FOLLOWING, -1, False):
        interrupt(shared, own)
    for j in range(len(lanes)):
        if (
            lanes[j].steered and shared.state.routes[j].stalled
        ):  # a follower too, or it would be left ever further behind
            post_notice(shared, r.STALLED, j, 0.0, 0.0)
            interrupt(shared, own)
    if flight.mode != r.IDLE:
        _watch_path(shared, own)
    if flight.mode == r.IDLE:
        return
    base_moved = _watch_base(shared, own)
    in_task_space = flight.mode != r.JOGGING and flight.mode != r.FOLLOWING
    for j in range(len(lanes)):
        lane = lanes[j]
        axes[j].free = lane.steered and own.carries[j] != 0.0 and not lane.locked
        own.q[j] = plans[j].smooth_position + (0.5 * h * lane.rate if in_task_space else 0.0)  # the midpoint rule
        lane.way = lane.drift = 0.0
    is_guarded = flight.mode != r.TRAVELLING and not flight.unguarded
    own.is_burdened[0] = is_guarded and find_burdens(shared, own)

    if flight.tracked and not can_track(own, flight.tracked - 1):  # it is grappled, or gone
        flight.tracked, flight.halting = 0, True
    stays = flight.mode == r.FLYING and (flight.tracked or flight.admittance[0] + flight.admittance[1] > 0.0)
    flight.halting |= flight.mode <= r.JOGGING and run.tick >= flight.end_tick and not stays
    if flight.halting:
        flight.pace, task.lever = 0.0, max(flight.lever, 0.0)
        linearise_at(own, own.q)
    else:
        full_pace(flight)
        flight.miss = 0.0
        if flight.mode == r.FOLLOWING:
            flight.target_tick = run.tick if is_new else flight.target_tick
            _aim(own, vector(flight.position), matrix(flight.rotation), flight.turns)
            follow_target(own, plans, is_new or base_moved, run.tick, h)
        elif flight.mode == r.JOGGING:
            lanes[flight.subject].way = flight.rate
            keep_joint_limits(own, plans, h)
        elif flight.mode == r.TRAVELLING:
            _travel(shared, own)
        else:
            _fly(shared, own)
        if is_guarded:
            keep_clear(shared, own)

    if in_task_space:
        find_drifts(own)
    for j in range(len(lanes)):
        own.q[j] = plans[j].smooth_position
    change_rates(own, plans, h)
    flight.lever = task.lever if in_task_space else -1.0
    if in_task_space:
        demand_of_rates(own)
        for row in range(6):
            flight.twist[row] = task.demand[row]
    for j in range(len(lanes)):
        if lanes[j].steered:
            plans[j].steered, plans[j].rate = True, lanes[j].rate


@kernel
def _finish(shared: Shared, own: Own) -> None:
    """Advance the set points, and leave each profile so that it would brake without a jump if it took over."""
    flight = own.flight[0]
    for j in range(len(own.lanes)):
        plan, rate = shared.state.plans[j], own.lanes[j].rate
        if own.lanes[j].steered:
            brake_from(plan, plan.smooth_position + shared.state.run[0].step * rate, rate)
    if flight.halting and not flight.asked and _is_at_rest(own):
        end_flight(shared, own)
    if flight.mode == r.IDLE and not flight.asked:
        fall_asleep(shared)


@kernel
def _take_part(shared: Shared, own: Own, phase: int) -> None:
    flight, columns = own.flight[0], shared.columns
    if phase == APPLY:
        apply_order(shared, own)
    elif phase == YIELD and shared.scratch.tick[0].loser == r.CARTESIAN:
        interrupt(shared, own)
    elif phase == STEER:
        _steer(shared, own)
    elif phase == REPORT:
        active = flight.mode != r.IDLE
        columns[0], columns[1], columns[2] = flight.mode, active * flight.pace, active * flight.reason
        columns[3], columns[4] = (flight.joint + 1) * (columns[2] != 0.0), active * flight.miss
        columns[5] = flight.waypoint + 1 if flight.mode == r.TRAVELLING else 0
    elif phase == FINISH:
        _finish(shared, own)


@entry_point
def bind(shared: Shared, own: Own, room: Words) -> int:
    return close_over(_take_part, shared, own, room)

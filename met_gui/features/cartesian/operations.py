"""What each operation means to a flight: how one begins, changes and ends."""

from met_gui.dynamics.algebra import clamp, rpy_matrix, store, store_matrix, triple, vector
from met_gui.engine.feature_calls import Shared, refuse
from met_gui.engine.operations import ends_everything
from met_gui.engine.ownership import SET_POINT, obstacle, release_all, take
from met_gui.features.cartesian import state as r
from met_gui.features.cartesian.berthing import can_track
from met_gui.features.cartesian.state import Own
from met_gui.jit.compiling import Record, inlined, kernel
from met_gui.model.geometry import ZERO
from met_gui.motion.profile import has_arrived
from met_gui.servo.records import FAULT_BITS


@kernel
def _hindrance(shared: Shared, j: int) -> int:
    """Return the code of the reason why a joint cannot be steered, or 0."""
    return obstacle(shared.state, j, SET_POINT) or r.STALLED * shared.state.routes[j].stalled


@inlined
def _lag(shared: Shared, j: int) -> float:
    """Return a joint's following error in the last tick, as its servo saw it."""
    servo, plan = shared.state.servos[j], shared.state.plans[j]
    return 0.0 if servo.needs_priming else float(plan.command + plan.trim - servo.sensed)


@inlined
def new_lag(shared: Shared, lane: Record, j: int) -> float:
    """Return how far a joint's following error is beyond the size that it began the flight with.

    A faulty joint will never make its lag up, so none of it is excused.
    """
    lag = _lag(shared, j)
    if shared.state.drives[j].reported & FAULT_BITS:
        return lag
    return lag - clamp(lag, -lane.first_lag, lane.first_lag)


@kernel
def end_flight(shared: Shared, own: Own) -> None:
    """Leave the joints to their profiles, which are always ready to brake."""
    flight = own.flight[0]
    flight.mode, flight.asked, flight.halting = r.IDLE, False, False
    flight.tracked, own.contact[0].guard_range = 0, 0.0
    for k in range(6):
        flight.felt[k] = 0.0
    for j in range(len(own.lanes)):
        own.lanes[j].steered, own.lanes[j].rate = False, 0.0
    release_all(shared.state.plans, r.CARTESIAN)


@kernel
def interrupt(shared: Shared, own: Own) -> None:
    own.flight[0].reason = r.UNHINDERED
    end_flight(shared, own)


@inlined
def _is_needed(own: Own, j: int, mode: int, subject: int) -> bool:
    return j == subject if mode == r.JOGGING else bool(own.carries[j] and not own.lanes[j].locked)


@kernel
def begin(shared: Shared, own: Own, mode: int, subject: int, tells: bool) -> bool:
    """Take over the joints that a mode needs, at their present rates. Return False if one cannot be steered."""
    flight, plans = own.flight[0], shared.state.plans
    for j in range(len(plans)):
        if _is_needed(own, j, mode, subject) and _hindrance(shared, j):
            if tells:
                refuse(shared, r.NOT_READY, j, float(_hindrance(shared, j)), float(shared.state.drives[j].mode))
            return False
    for j in range(len(plans)):
        lane, plan = own.lanes[j], plans[j]
        if _is_needed(own, j, mode, subject) and not lane.steered:
            take(shared.state, shared.scratch, j, r.CARTESIAN, SET_POINT)
            lane.steered, flight.lever = True, -1.0
            lag, coming = (
                _lag(shared, j),
                plan.smooth_position - shared.state.servos[j].sensed,
            )  # a step may have just been given
            lane.first_lag = max(abs(lag), abs(coming))
            lane.rate = 0.0 if has_arrived(plan) else clamp(plan.own_rate, -plan.rate_limit, plan.rate_limit)
        if mode == r.SWINGING and subject >= 0 and (flight.mode != mode or flight.subject != subject):
            lane.swing = 0.0
        if mode != flight.mode or flight.halting:
            for row in range(len(own.postures)):
                own.postures[row, j] = plan.smooth_position
    flight.mode, flight.subject, flight.halting, flight.pausing = mode, subject, False, False
    flight.asked, flight.tracked = False, flight.tracked * (mode == r.FLYING)
    return True


@inlined
def _apply_own(shared: Shared, own: Own, operation: Record) -> None:
    flight, run, code, values = own.flight[0], shared.state.run[0], operation.code, operation.values
    index = int(operation.index)
    if code == r.HALT:
        flight.asked, flight.halting, flight.tracked = False, True, 0
    elif code == r.GUARD:
        flight.unguarded = not values[0]
    elif code == r.ACCOMMODATE:
        if values[0] + values[1] and (flight.mode == r.IDLE or flight.halting):
            if not begin(shared, own, r.FLYING, -1, True):
                return
            flight.end_tick = run.tick
        flight.admittance[0], flight.admittance[1] = values[0], values[1]
    elif code == r.TRACK:
        if not can_track(own, index):
            refuse(shared, r.NO_FIXTURE, index, 0.0, 0.0)
        elif begin(shared, own, r.FLYING, -1, True):
            flight.holds &= flight.tracked == index + 1
            flight.tracked, flight.end_tick = index + 1, run.tick
            flight.approach[0], flight.approach[1] = values[3], values[4]
            store(flight.goal_position, vector(values))
            store_matrix(flight.goal_rotation, rpy_matrix(ZERO))
    elif code == r.LOCK:
        own.lanes[index].locked = values[0] != 0.0
    elif code == r.SETTINGS:
        flight.goal, flight.method, flight.reached = int(values[0]), int(values[1]), False
        for j in range(len(own.lanes)):
            own.lanes[j].slope = 0.0
        flight.asked |= flight.mode == r.FOLLOWING and not flight.halting
    elif code == r.WAYPOINT:
        stop = own.waypoints[index]
        store(stop.position, vector(values))
        store(stop.rpy, triple(values, 3))
        stop.turns = values[6] != 0.0
    elif code == r.WAYPOINT_PACE:
        stop = own.waypoints[index]
        stop.speed, stop.turn_rate, stop.pause = vector(values)
    else:
        mode = (
            r.FLYING if code == r.FLY else r.SWINGING if code == r.SWING else r.JOGGING if code == r.JOG
            else r.FOLLOWING if code == r.FOLLOW else r.TRAVELLING
        )  # fmt: skip
        if begin(shared, own, mode, index - 1 if code == r.SWING else index if code == r.JOG else -1, True):
            if code == r.FOLLOW:
                store(flight.position, vector(values))
                store_matrix(flight.rotation, rpy_matrix(triple(values, 3)))
                flight.turns, flight.asked = values[6] != 0.0, True
            elif code == r.GO:
                flight.waypoint, flight.waypoints = 0, index
            else:
                store(flight.linear, vector(values))
                store(flight.angular, triple(values, 3))
                flight.rate, flight.end_tick = values[0], run.tick + int(values[6])
                flight.frame = index if code == r.FLY else r.BASE_AXES


@kernel
def apply_order(shared: Shared, own: Own) -> None:
    operation = shared.scratch.operation[0]
    code = operation.code
    if r.HALT <= code <= r.ACCOMMODATE:
        _apply_own(shared, own, operation)
    elif ends_everything(code):
        interrupt(shared, own)
        own.flight[0].admittance[0] = own.flight[0].admittance[1] = 0.0

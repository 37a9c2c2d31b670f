"""How fast the joints may go along one direction. They all slow together, so the tool keeps its way."""

import math

from met_gui.dynamics.algebra import clamp
from met_gui.features.cartesian.state import ACCELERATION_LIMIT, JOINT_LIMIT, RATE_LIMIT, UNHINDERED, Own
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.motion import profile
from met_gui.motion.profile import allowed_acceleration, braking_rate

BRAKING_SHARE = 0.5  # of the acceleration limits; the rest is for bends in the joints' path
_LOAD_SHARE = 0.5  # of the effort limits, for a held payload; the rest is for the arm itself
_CLOSING_RATE = 40.0  # [1/s] at which the last of a distance shrinks


@inlined
def stopping_speed(distance: float, braking: float, h: float) -> float:
    """Return the speed from which ``braking`` stops within a distance, with a soft end."""
    knee = braking / min(_CLOSING_RATE, 0.5 / h)
    doubled = 2.0 * braking * clamp(distance, 0.0, 1e12)
    return doubled / (math.sqrt(doubled + knee * knee) + knee)


@inlined
def slow_to(flight: Record, pace: float, reason: int, joint: int) -> None:
    if pace < flight.pace:
        flight.pace, flight.reason, flight.joint = pace, reason, joint


@inlined
def full_pace(flight: Record) -> None:
    flight.pace, flight.reason, flight.joint = 1.0, UNHINDERED, -1


@kernel
def load_time(own: Own, pace: float, from_rest: bool) -> tuple[float, int]:
    """Return the time [s] needed to bring what the arm holds to a pace, and the joint whose motor decides that."""
    longest, weakest, lanes = 1e-300, -1, own.lanes
    for bearer in range(len(lanes) * own.is_burdened[0]):
        impulse = 0.0
        for j in range(len(lanes)):
            now = 0.0 if from_rest else lanes[j].rate + lanes[j].drift
            impulse += own.burdens[bearer, j] * (pace * lanes[j].way - now)
        if abs(impulse) > _LOAD_SHARE * longest:
            longest, weakest = abs(impulse) / _LOAD_SHARE, bearer
    return longest, weakest


@kernel
def pace_braking(own: Own, plans: Records) -> float:
    """Return how fast the pace may fall [1/s]."""
    braking = min(1e12, BRAKING_SHARE / load_time(own, 1.0, True)[0])
    for j in range(len(own.lanes)):
        braking = min(braking, BRAKING_SHARE * plans[j].acceleration_limit / (abs(own.lanes[j].way) + 1e-300))
    return braking


@kernel
def keep_joint_limits(own: Own, plans: Records, h: float) -> None:
    flight, axes, lanes = own.flight[0], own.linkage.axes, own.lanes
    braking, longest = pace_braking(own, plans), 0.0
    for j in range(len(lanes)):
        longest = max(longest, abs(lanes[j].way))
    for j in range(len(lanes)):
        way, at = lanes[j].way, plans[j].smooth_position
        if abs(way) > 1e-6 * longest:  # rounding error must not stop an arm that has a joint at its limit
            slow_to(flight, plans[j].rate_limit / abs(way), RATE_LIMIT, j)
            room = axes[j].upper - at if way > 0.0 else at - axes[j].lower
            slow_to(flight, stopping_speed(room / abs(way), braking, h), JOINT_LIMIT, j)


@kernel
def change_rates(own: Own, plans: Records, h: float) -> None:
    """Take the rates towards pace × way, as far as every joint's acceleration allows."""
    flight, axes, lanes, q = own.flight[0], own.linkage.axes, own.lanes, own.q
    kept, share, slowest = 1.0, 1.0, -1
    for j in range(len(lanes)):
        kept = min(kept, 0.9 * h * plans[j].acceleration_limit / (abs(lanes[j].drift) + 1e-300))
    for j in range(len(lanes)):
        lane = lanes[j]
        lane.drift *= kept
        change = flight.pace * lane.way - lane.rate - lane.drift
        if lane.steered:
            most = allowed_acceleration(plans[j], lane.rate, lane.rate + change)
            room = h * most - math.copysign(1.0, change) * lane.drift
            if share * abs(change) > room:
                share, slowest = room / abs(change), j
    needed, bearer = load_time(own, flight.pace, False)
    if share * needed > h:
        share, slowest = h / needed, bearer
    if share < 1.0 and flight.reason == UNHINDERED and not flight.halting:
        flight.reason, flight.joint = ACCELERATION_LIMIT, slowest
    for j in range(len(lanes)):
        lane, plan = lanes[j], plans[j]
        if lane.steered:
            rate = flight.pace * lane.way
            if share < 1.0:
                rate = (1.0 - share) * (lane.rate + lane.drift) + share * rate
            # The last guard, for what was under way before this direction was asked for.
            rate = clamp(rate, -_safe_rate(plan, q[j] - axes[j].lower, h), _safe_rate(plan, axes[j].upper - q[j], h))
            lane.rate = rate


@inlined
def _safe_rate(plan: Record, room: float, h: float) -> float:
    return float(min(plan.rate_limit, braking_rate(clamp(room, 0.0, 1e6), profile.braking(plan) * h, h)))

"""The profile that takes a set point to its target, and can be given a new target at any tick.

A time-optimal ramp keeps the rate and acceleration limits. A short lag after it rounds the corners,
and keeps the limits too, since it only averages.
"""

import math

import numpy as np

from met_gui.dynamics.algebra import clamp, saturate
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, Records, inlined, kernel, record_type

NO_SIGNAL, SQUARE_SIGNAL, SINE_SIGNAL = range(3)
SIGNALS = ("off", "square", "sine")

# The owners of a set point that need no feature. A feature's are among its own codes. See engine.ownership.
PROFILE, TRAJECTORY, LEADER_DEVICE = range(3)

PLAN = record_type(
    owner=np.int32,
    claim=np.int32,  # the kind of the owner's claim
    announced_owner=np.int32,  # as the last event had it
    lower=float,
    upper=float,
    rate_limit=float,
    acceleration_limit=float,
    highest_acceleration=float,  # of a move that has the effort for it; no more than the limit means the limit
    rounding_time=float,
    # A mimic joint has no profile. Its leader is the joint with the motor.
    follows=np.bool_,
    leader=np.uint32,
    multiplier=float,
    offset=float,
    # The profile.
    target=float,
    target_waits=np.bool_,  # it was given while the servo was off
    in_move=np.bool_,  # named by the move that is being applied
    top_rate=float,
    top_acceleration=float,
    position=float,
    rate=float,
    smooth_position=float,
    # A test signal, on top of the profile.
    signal=np.int32,
    signal_start=np.int64,
    amplitude=float,
    frequency=float,
    signal_offset=float,
    # A trajectory, in place of the profile: where its times and this joint's values start in the table.
    samples=np.int64,  # 0 for none
    times_at=np.int64,
    values_at=np.int64,
    segment=np.int64,
    trajectory_start=np.int64,  # -1 until every joint has reached the first point
    # What a feature does to the set point, anew at each tick.
    steered=np.bool_,  # it has set the profile's positions and rate itself
    added=float,  # on top of the profile, within the limits
    added_rate=float,
    # What a device in the role of the joint differs by from its twin. The servo adds it to the command.
    trim=float,
    trim_rate=float,
    # The result.
    command=float,
    command_rate=float,
    command_acceleration=float,
    own_rate=float,  # without the offsets
    clipped=np.bool_,
)


_LAST_RATE_TIME = 3e-4  # [s] the lag's tail ends at the rate that the acceleration limit gives in this time
_ARRIVED = 1e-10  # [rad or m]


@inlined
def rest_at(plan: Record, position: float) -> None:
    plan.position = plan.smooth_position = position
    plan.rate = 0.0
    plan.top_rate, plan.top_acceleration = plan.rate_limit, plan.acceleration_limit


@inlined
def braking(plan: Record) -> float:
    """Return how hard the joint may be slowed. Whatever takes over a fast move inherits that move's braking."""
    return float(max(plan.top_acceleration, plan.acceleration_limit))


@inlined
def allowed_acceleration(plan: Record, rate: float, wanted: float) -> float:
    """Return how fast a rate may go to the wanted one. Inherited braking ends once the joint is no longer slowing."""
    if rate * (wanted - rate) >= 0.0:
        plan.top_acceleration = plan.acceleration_limit
    return braking(plan)


@inlined
def leave_move(plan: Record) -> None:
    """Give the profile the joint's own limits in place of a coordinated move's."""
    plan.top_rate, plan.top_acceleration = plan.rate_limit, braking(plan) if plan.rate else plan.acceleration_limit


@inlined
def release(plan: Record) -> None:
    """Give the set point back to the profile. The owner must have left that ready to brake."""
    plan.owner, plan.claim, plan.steered = PROFILE, 0, False


@inlined
def brake(plan: Record) -> None:
    """Make the target the nearest place at which the profile can come to rest."""
    distance = math.copysign(0.5 * plan.rate * plan.rate / plan.top_acceleration, plan.rate)
    plan.target = clamp(plan.position + distance, plan.lower, plan.upper)


@kernel
def brake_from(plan: Record, position: float, rate: float) -> None:
    """Have the profile carry on a motion that something else made, and bring it to rest without a jump."""
    plan.smooth_position, plan.rate, plan.own_rate = clamp(position, plan.lower, plan.upper), rate, rate
    plan.position = clamp(plan.smooth_position + rate * plan.rounding_time, plan.lower, plan.upper)
    leave_move(plan)
    brake(plan)


@inlined
def absorb_trim(plan: Record) -> None:
    """Move a trim that a device left behind into the profile, without moving the joint."""
    plan.position += plan.trim
    plan.smooth_position += plan.trim
    plan.trim = 0.0


@kernel
def leave_trajectory(plan: Record) -> None:
    """Hand a playing trajectory's motion to the profile, as far as the rate limit allows."""
    if plan.samples and plan.trajectory_start >= 0:
        plan.top_rate, plan.top_acceleration = plan.rate_limit, plan.acceleration_limit
        plan.rate = clamp(plan.rate, -plan.rate_limit, plan.rate_limit)
        plan.position = clamp(plan.smooth_position + plan.rate * plan.rounding_time, plan.lower, plan.upper)
    plan.samples = 0


@inlined
def has_arrived(plan: Record) -> bool:
    return bool(plan.smooth_position == plan.target and not plan.rate)


@inlined
def braking_rate(distance: float, change: float, h: float) -> float:
    """Return the highest rate from which whole steps of ``change`` end exactly after a distance, which is finite."""
    steps = np.floor(math.sqrt(0.25 + distance * (2.0 / (change * h))) - 0.5)
    return float(distance / (h * (steps + 1.0)) + 0.5 * change * steps)


@inlined
def _allowed_rate(plan: Record, distance: float, change: float, h: float) -> float:
    reachable = saturate(abs(plan.rate) + change, 0.0, plan.top_rate)
    if 2.0 * change * distance > h * (reachable + 0.5 * change) ** 2:  # too far off to brake, so spared the root
        return float(plan.top_rate)
    return saturate(braking_rate(distance, change, h), 0.0, plan.top_rate)


@inlined
def advance_profile(plan: Record, h: float) -> None:
    distance = plan.target - plan.position
    change = plan.top_acceleration * h
    wanted = math.copysign(_allowed_rate(plan, abs(distance), change, h), distance)
    plan.rate = saturate(wanted, plan.rate - change, plan.rate + change)
    ahead = plan.position + h * plan.rate
    past_upper = rarely(ahead > plan.upper + _ARRIVED) and plan.rate > 0.0
    past_lower = rarely(ahead < plan.lower - _ARRIVED) and plan.rate < 0.0
    if past_upper or past_lower:  # only what was inherited from a trajectory can be too fast to brake in time
        ahead, plan.rate = plan.position, 0.0
    plan.position = ahead
    gap = plan.position - plan.smooth_position
    closing = abs(gap) * (h / (plan.rounding_time + h))
    if rarely(abs(distance) < _ARRIVED and abs(plan.rate) * h < _ARRIVED):
        closing = clamp(closing, change * _LAST_RATE_TIME, math.inf)
        if closing >= abs(gap):
            rest_at(plan, plan.target)
            return
    plan.smooth_position += math.copysign(closing, gap)


@kernel
def coordinate_move(plans: Records, affordable: float) -> None:
    """Slow the joints of one move so that they arrive together, on a straight line in joint space.

    Rates here are those of the share of the way that is done. ``affordable`` is what the efforts allow.
    """
    rate = least = most = math.inf
    for j in range(len(plans)):
        plan = plans[j]
        distance = abs(plan.target - plan.position)
        if plan.in_move and distance > _ARRIVED:
            rate = clamp(plan.rate_limit / distance, 0.0, rate)
            least = clamp(plan.acceleration_limit / distance, 0.0, least)
            most = clamp(max(plan.acceleration_limit, plan.highest_acceleration) / distance, 0.0, most)
    acceleration = clamp(affordable, least, most)
    for j in range(len(plans)):
        plan = plans[j]
        if plan.in_move:
            distance, had = abs(plan.target - plan.position), min(plan.top_acceleration, plan.highest_acceleration)
            plan.top_rate, plan.top_acceleration = plan.rate_limit, plan.acceleration_limit
            if distance > _ARRIVED:
                plan.top_rate = rate * distance
                if not plan.rate or (acceleration > least and acceleration * distance > plan.acceleration_limit):
                    plan.top_acceleration = acceleration * distance
            if plan.rate:  # one that is under way may need all the braking that it had
                ahead = (plan.target - plan.position) * math.copysign(1.0, plan.rate)
                needed = min(plan.rate**2 / ahead, had) if ahead > 0.0 else had
                plan.top_acceleration = max(plan.top_acceleration, needed)
            plan.in_move = False

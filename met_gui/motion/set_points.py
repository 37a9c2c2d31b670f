"""Each tick's set point: the profile or a trajectory, plus a test signal or a chirp, or a rate."""

import math

import numpy as np

from met_gui.dynamics.algebra import clamp
from met_gui.dynamics.trigonometry import sin_cos
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, Records, inlined, kernel, record_type
from met_gui.model.geometry import Array
from met_gui.motion.profile import (
    NO_SIGNAL,
    SINE_SIGNAL,
    advance_profile,
    allowed_acceleration,
    has_arrived,
    release,
    rest_at,
)

_LAST_APPROACH = 0.1  # [s] the time constant with which velocity mode comes to the end of the range


@kernel
def _play_trajectory(plan: Record, table: Array, time: float) -> None:
    """Put the profile on the cubic through the table's positions and slopes."""
    times, values, slopes = plan.times_at, plan.values_at, plan.values_at + plan.samples
    last = plan.samples - 1
    if time >= table[times + last]:
        plan.target, plan.samples = table[values + last], 0
        release(plan)
        rest_at(plan, plan.target)
        return
    while time >= table[times + plan.segment + 1]:
        plan.segment += 1
    k = plan.segment
    span, t = table[times + k + 1] - table[times + k], time - table[times + k]
    chord, first, second = (table[values + k + 1] - table[values + k]) / span, table[slopes + k], table[slopes + k + 1]
    square, cube = (3.0 * chord - 2.0 * first - second) / span, (first + second - 2.0 * chord) / (span * span)
    plan.target = plan.position = plan.smooth_position = table[values + k] + t * (first + t * (square + t * cube))
    plan.rate = first + t * (2.0 * square + 3.0 * t * cube)


@kernel
def start_trajectories(plans: Records, tick: int) -> bool:
    """Start the waiting trajectory once all its joints are at its first point. Return whether it still waits."""
    for j in range(len(plans)):
        if plans[j].samples and plans[j].trajectory_start < 0 and not has_arrived(plans[j]):
            return True
    for j in range(len(plans)):
        if plans[j].samples and plans[j].trajectory_start < 0:
            plans[j].trajectory_start = tick
    return False


@kernel
def end_signal(plan: Record) -> None:
    """Hand the signal's last offset to the profile, which brings the joint back."""
    offset = clamp(plan.smooth_position + plan.signal_offset, plan.lower, plan.upper) - plan.smooth_position
    if plan.signal:
        plan.position += offset
        plan.smooth_position += offset
    plan.signal, plan.signal_offset = NO_SIGNAL, 0.0


@kernel
def follow_joint(plan: Record, position: float) -> None:
    """Keep the set point on a joint that is not in position mode, so that it starts again from where it is."""
    rest_at(plan, position)
    if not plan.target_waits:
        plan.target = clamp(position, plan.lower, plan.upper)
    plan.command, plan.command_rate, plan.command_acceleration, plan.own_rate = position, 0.0, 0.0, 0.0
    plan.trim, plan.steered, plan.added, plan.added_rate, plan.clipped = 0.0, False, 0.0, 0.0, False


@kernel
def _safe_rate(plan: Record, distance: float) -> float:
    room = max(distance, 0.0)
    return min(float(plan.rate_limit), math.sqrt(plan.acceleration_limit * room), room / _LAST_APPROACH)


@kernel
def run_at_rate(plan: Record, asked: float, position: float, h: float) -> None:
    """Write the commanded rate of velocity mode. It keeps the joint's limits, and stops at the end of its range."""
    wanted = clamp(asked, -_safe_rate(plan, position - plan.lower), _safe_rate(plan, plan.upper - position))
    before, acceleration = plan.command_rate, allowed_acceleration(plan, plan.command_rate, wanted)
    follow_joint(plan, position)
    plan.top_acceleration, change = acceleration, acceleration * h
    plan.command_rate = clamp(wanted, before - change, before + change)
    plan.command_acceleration, plan.clipped = (
        (plan.command_rate - before) / h,
        abs(wanted) < min(abs(asked), plan.rate_limit),
    )


@inlined
def follow_leader(plan: Record, leader: Record) -> None:
    """Give a mimic joint the set point that its linkage makes of its leader's."""
    plan.target, plan.command = (
        plan.multiplier * leader.target + plan.offset,
        plan.multiplier * leader.command + plan.offset,
    )
    plan.command_rate = plan.multiplier * leader.command_rate


@inlined
def advance_set_point(plan: Record, table: Array, tick: int, h: float) -> None:
    """Write the command at the start of this tick, and its rate and acceleration."""
    command, rate = plan.smooth_position, 0.0
    if rarely(plan.steered):
        rate, plan.steered = plan.rate, False
    elif rarely(plan.samples and plan.trajectory_start >= 0):
        _play_trajectory(plan, table, (tick - plan.trajectory_start) * h)
        command, rate = plan.position, plan.rate
    elif not has_arrived(plan):
        advance_profile(plan, h)
        rate = (plan.smooth_position - command) * (1.0 / h)

    plan.clipped, plan.own_rate = False, rate
    if rarely(plan.signal) or rarely(abs(plan.added) + abs(plan.added_rate) != 0.0):
        extra = extra_rate = 0.0
        if plan.signal:
            cycles = (tick - plan.signal_start) * h * plan.frequency + 1e-9  # an edge on a tick falls on that tick
            phase = cycles - int(cycles)
            if plan.signal == SINE_SIGNAL:
                sine, cosine = sin_cos(math.tau * phase)
                extra, extra_rate = plan.amplitude * sine, plan.amplitude * math.tau * plan.frequency * cosine
            else:
                extra = plan.amplitude if phase < 0.5 else -plan.amplitude
            plan.signal_offset = extra
        wanted = command + extra + plan.added
        command = clamp(wanted, plan.lower, plan.upper)
        plan.clipped = command != wanted
        rate = 0.0 if plan.clipped else rate + extra_rate + plan.added_rate
        plan.added = plan.added_rate = 0.0
    plan.command, plan.command_rate, plan.command_acceleration = command, rate, (rate - plan.command_rate) * (1.0 / h)


_FADE_SHARE = 0.02  # of the duration, at its end

CHIRP = record_type(
    joint=np.int64,
    into_command=np.bool_,  # otherwise into the effort
    start_tick=np.int64,
    end_tick=np.int64,
    amplitude=float,
    low_hz=float,
    high_hz=float,
    value=float,  # at this tick
    rate=float,
)


@kernel
def evaluate_chirp(chirp: Record, tick: float, h: float) -> None:
    chirp.value = chirp.rate = 0.0
    if tick < chirp.end_tick:
        duration, time = (chirp.end_tick - chirp.start_tick) * h, (tick - chirp.start_tick) * h
        growth = math.log(chirp.high_hz / chirp.low_hz) / duration
        frequency = chirp.low_hz * math.exp(growth * time)
        phase = math.tau * (frequency - chirp.low_hz) / growth
        amplitude = chirp.amplitude * clamp((1.0 - time / duration) / _FADE_SHARE, 0.0, 1.0)
        chirp.value, chirp.rate = amplitude * math.sin(phase), amplitude * math.tau * frequency * math.cos(phase)

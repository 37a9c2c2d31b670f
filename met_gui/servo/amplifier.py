"""From the demand to the motor's effort: the current limit, the supply voltage, the current loop and the inductance."""

import math

from met_gui.dynamics.algebra import saturate
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, inlined, kernel
from met_gui.servo.records import Status

_EFFORT_LIMIT, _VOLTAGE_LIMIT = int(Status.EFFORT_LIMIT), int(Status.VOLTAGE_LIMIT)


@inlined
def effort_range(settings: Record, motor_rate: float) -> tuple[float, float]:
    """Return the least and the most effort that the current limit and the supply voltage allow."""
    limit, lost = settings.effort_limit, settings.back_emf * motor_rate
    return saturate(-settings.stall_effort - lost, -limit, limit), saturate(settings.stall_effort - lost, -limit, limit)


@kernel
def _follow_current(settings: Record, drive: Record, target: float, h: float) -> None:
    """The closed current loop is a first-order lag, which can be no faster than the whole supply across L and R."""
    gap, left, mean = drive.current - target, 0.0, 0.0  # the shares of the gap at the step's end, and on average
    if settings.current_lag:
        left = math.exp(-h / settings.current_lag)
        mean = -math.expm1(-h / settings.current_lag) * settings.current_lag / h
    if settings.electrical_time and gap:
        pulled_to = math.copysign(settings.stall_effort, -gap) - settings.back_emf * drive.motor_rate
        closed = max((drive.current - pulled_to) * -math.expm1(-h / settings.electrical_time) / gap, 0.0)
        if closed < 1.0 - left:
            left, drive.status = 1.0 - closed, drive.status | _VOLTAGE_LIMIT
        mean = max(mean, 1.0 - 0.5 * closed if closed < 1.0 else 0.5 / closed)
    drive.effort, drive.current = target + mean * gap, target + left * gap


@inlined
def amplify(settings: Record, drive: Record, demand: float, least: float, most: float, h: float) -> None:
    """Write the motor's mean effort over a step, for a demand and the ``effort_range``."""
    target = saturate(demand, least, most)
    if rarely(target != demand):
        drive.status |= _EFFORT_LIMIT if abs(target) == settings.effort_limit else _VOLTAGE_LIMIT
    if rarely(settings.faulty):
        if settings.runaway:
            target = saturate(settings.runaway * settings.effort_limit, least, most)
        if settings.dead_motor:
            target = drive.current = 0.0
    if rarely(settings.current_lag + settings.electrical_time):
        _follow_current(settings, drive, target, h)
    else:
        drive.effort = drive.current = target


@inlined
def uncommanded_torque(settings: Record, drive: Record, demand: float) -> float:
    """Return the motor's current less what the demand should give within the limits, as a share of the effort limit.

    A current that only falls short, as a dead motor's does, counts for nothing.
    """
    if rarely(drive.current != demand):
        least, most = effort_range(settings, drive.motor_rate)
        excess = drive.current - saturate(demand, least, most)
        return float(excess / settings.effort_limit) if excess * drive.current > 0.0 else 0.0
    return 0.0

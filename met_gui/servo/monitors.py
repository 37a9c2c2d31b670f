"""Fault monitors: watches on a joint's following error, speed, encoders, demand and current, whatever law it runs.

They are on the controller's side, and look once a tick. The encoders' monitor has a second, exact encoder on the other
side of the gearbox, and the current's has an exact sensor of its own.
"""

import math

import numpy as np

from met_gui.dynamics.algebra import clamp
from met_gui.jit.compiling import Record, Records, inlined, kernel, record_type
from met_gui.model.drive import MONITORS, RESPONSES, Monitor
from met_gui.model.manipulator import Manipulator

EVENT, STOP_JOINT, STOP_ALL = range(3)  # as model.drive.RESPONSES
KINDS = len(MONITORS)
_AT_THRESHOLD = 1.0 - 1e-12  # of a value's share of it
Readings = tuple[float, float, float, float, float]  # in the order of model.drive.MONITORS

MONITOR = record_type(
    sensitivity=KINDS,  # 1 / threshold, so 0 for none
    last_command=float,
    is_alert=np.bool_,  # some value was beyond its threshold at the last look
    tripped=np.int32,  # a bit for each kind that has tripped, and has not been within its threshold since
    threshold=KINDS,
    persistence=KINDS,  # [s]
    response=KINDS,
    beyond=KINDS,  # [s] for which each has been
    # A raw step of the set point is no following error, for as long as the joint could need to make it.
    excused=2,  # the least and the most error that such steps explain
    excused_until=float,  # [s]
    fault_tick=np.int64,  # 1 + the tick since which the joint has had an injected fault; 0 for none
)
FOR_EACH_KIND = ("sensitivity", "threshold", "persistence", "response", "beyond")


def monitor_records(model: Manipulator) -> Records:
    records = np.zeros(len(model.moving_joints), MONITOR)
    for record, joint in zip(records, model.moving_joints, strict=True):
        for monitor in joint.drive.monitors if joint.has_motor else ():
            kind = list(MONITORS).index(monitor.kind)
            record["threshold"][kind], record["persistence"][kind] = monitor.threshold, monitor.persistence
            record["sensitivity"][kind] = 1.0 / monitor.threshold if monitor.threshold else 0.0
            record["response"][kind] = RESPONSES.index(monitor.response)
    return records


def monitors_of(record: np.void) -> tuple[Monitor, ...]:
    """Return the monitors that a record has switched on."""
    columns = (record[name].tolist() for name in ("threshold", "persistence", "response"))
    found = zip(MONITORS, *columns, strict=True)
    return tuple(Monitor(kind, level, time, RESPONSES[int(response)]) for kind, level, time, response in found if level)


@inlined
def is_beyond(monitor: Record, readings: Readings, kind: int) -> bool:
    return bool(abs(readings[kind]) * monitor.sensitivity[kind] >= _AT_THRESHOLD)


@inlined
def is_any_beyond(monitor: Record, readings: Readings) -> bool:
    largest = 0.0
    for kind in range(KINDS):
        share = abs(readings[kind]) * monitor.sensitivity[kind]
        largest = share if share > largest else largest
    return largest >= _AT_THRESHOLD


@kernel
def excuse_step(monitor: Record, plan: Record, step: float, error: float, time: float) -> None:
    """Allow a following error of a step's size, for three times as long as a move of that size would take.

    Earlier steps count only as far as they are still to be made, so a square wave does not add up.
    """
    low, high = (monitor.excused[0], monitor.excused[1]) if time < monitor.excused_until else (0.0, 0.0)
    outstanding = clamp(error - step, low, high) + step
    monitor.excused[0], monitor.excused[1] = min(outstanding, step, 0.0), max(outstanding, step, 0.0)
    size = monitor.excused[1] - monitor.excused[0]
    move = size / plan.rate_limit + 2.0 * math.sqrt(size / plan.acceleration_limit)
    monitor.excused_until = time + 3.0 * (move + 3.0 * plan.rounding_time)


@kernel
def count_persistence(monitor: Record, readings: Readings, time: float, step: float) -> int:
    """Return a bit for each kind that trips now."""
    if time < monitor.excused_until:
        excused = monitor.excused[1] - monitor.excused[0]  # either way, as the joint may overshoot
        readings = max(abs(readings[0]) - excused, 0.0), readings[1], readings[2], readings[3], readings[4]
    trips, monitor.is_alert = 0, False
    for kind in range(KINDS):
        if is_beyond(monitor, readings, kind):
            monitor.is_alert = True
            if monitor.beyond[kind] >= monitor.persistence[kind] - 0.5 * step:
                trips |= 1 << kind & ~monitor.tripped
            monitor.beyond[kind] += step
        else:
            monitor.beyond[kind] = 0.0
            monitor.tripped &= ~(1 << kind)
    monitor.tripped |= trips
    return trips

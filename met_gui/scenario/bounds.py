"""A requirement as lines on its channel's plot, and the interval of a step that a user has pointed at."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from met_gui.engine.telemetry import Telemetry
from met_gui.model.geometry import Array
from met_gui.scenario.measures import SETTLING_BAND, command_moves, commanded_ends, is_placed
from met_gui.scenario.requirements import STEP_MEASURES, Requirement
from met_gui.servo.step_metrics import step_metrics

_LOOK_BACK = 0.05  # of the interval; a cursor is never placed exactly


class Limits(NamedTuple):
    """The levels that a channel must keep between over some ticks, in SI. A side that is free is infinite."""

    ticks: range
    low: float
    high: float


def needs_samples(requirement: Requirement) -> bool:
    """Whether its limits depend on where the channel went."""
    return requirement.measure == "range" or requirement.measure in STEP_MEASURES


def limits_of(requirement: Requirement, telemetry: Telemetry) -> list[Limits]:
    """A margin, a mean and an RMS have none, since they do not bound the curve."""
    measure, ticks, least, most = requirement.measure, requirement.ticks, requirement.at_least, requirement.at_most
    if requirement.is_margin or measure in ("mean", "rms"):
        return []
    if measure == "peak":
        return [Limits(ticks, -most, most) if math.isfinite(most) else Limits(ticks, least, math.inf)]
    if not needs_samples(requirement):
        return [Limits(ticks[-1:] if measure == "final" else ticks, least, most)]
    if not any(channel.name == requirement.channel for channel in telemetry.channels):
        return []
    values = telemetry.read(ticks.start, ticks.stop, [telemetry.column(requirement.channel)])[1][:, 0]
    if len(values) < len(ticks) or not np.isfinite(values).all():
        return []
    if measure == "range":
        middle, width = 0.5 * float(values.min() + values.max()), most if math.isfinite(most) else least
        return [Limits(ticks, middle - 0.5 * width, middle + 0.5 * width)]
    first, final = float(values[0]), step_metrics(np.arange(len(values)), values).final_value
    if final == first or not math.isfinite(most):
        return []
    steps = [(first, final), *_commanded_step(requirement, telemetry, values)]
    if measure == "rise_time":  # the step that ends farther on is the harder to make in time
        steps = [max(steps, key=lambda ends: ends[1] * (final - first))]
    elif measure == "settling_time" and abs(final - steps[-1][1]) > SETTLING_BAND * abs(steps[-1][1] - steps[-1][0]):
        steps = steps[-1:]  # it missed its command, so show where it should have ended
    each = [_step_limits(requirement, values, telemetry.step, *ends) for ends in steps]
    return [Limits(each[0].ticks, max(one.low for one in each), min(one.high for one in each))]


def _commanded_step(requirement: Requirement, telemetry: Telemetry, values: Array) -> list[tuple[float, float]]:
    """Return the ends of the step that was commanded, if the channel is a joint's position and there was one."""
    joint, _, quantity = requirement.channel.rpartition(".")
    if quantity != "position" or not any(each.name == f"{joint}.command" for each in telemetry.channels):
        return []
    ticks, first = requirement.ticks, float(values[0])
    since, rows = telemetry.read(max(0, ticks.start - 1), ticks.stop, [telemetry.column(f"{joint}.command")])
    command = float(rows[-1, 0])
    size = command - (float(rows[0, 0]) if since < ticks.start else first)
    is_step = size * (values[-1] - first) > 0.0
    return [commanded_ends(requirement.measure, size, command, first, float(values[-1]))] if is_step else []


def _step_limits(requirement: Requirement, values: Array, step: float, first: float, final: float) -> Limits:
    measure, ticks, most, size = requirement.measure, requirement.ticks, requirement.at_most, final - first

    def beyond(ticks: range, share: float, *, allowed: bool) -> Limits:
        level = first + share * size
        return Limits(ticks, level, math.inf) if allowed == (size > 0.0) else Limits(ticks, -math.inf, level)

    if measure == "overshoot":
        return beyond(ticks, 1.0 + most / 100.0, allowed=False)
    allowed_ticks = round(min(max(most / step, 0), len(ticks) - 1))
    if measure == "settling_time":
        band = SETTLING_BAND * abs(size)
        return Limits(ticks[allowed_ticks:], final - band, final + band)
    due = min(int(np.argmax((values - first) / size >= 0.1)) + allowed_ticks, len(ticks) - 1)
    return beyond(ticks[due : due + 1], 0.9, allowed=True)


def step_within(telemetry: Telemetry, joints: Sequence[str], ticks: range) -> range | None:
    """Return the part of an interval from the first step of these joints' commands up to the next, if it has one.

    A reset ends a step, and does not begin one.
    """
    columns = [telemetry.column(f"{joint}.{quantity}") for quantity in ("command", "position") for joint in joints]
    first, rows = telemetry.read(max(0, ticks.start - 1 - round(_LOOK_BACK * len(ticks))), ticks.stop, columns)
    commands, positions = np.hsplit(rows, 2)
    begun = command_moves(first + 1, np.diff(commands.T), telemetry.step, None)[0] if len(rows) > 1 else []
    for start, stop in pairwise([*begun, ticks.stop]):
        at, before = start - first, commands[start - first - 1]
        if not is_placed(commands[at] - before, commands[at] - positions[at], commands[: stop - first][-1] - before):
            return range(start, stop)
    return None

"""Measuring a live joint's step response."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.measurement.capture import capture, likely_causes, reading_channel
from met_gui.analysis.stability.loop import JointLoop
from met_gui.engine.commands import Move, SetTarget
from met_gui.engine.engine import Engine
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.files.parameters import checked_number
from met_gui.model.geometry import Array
from met_gui.servo.step_metrics import StepMetrics, step_metrics

_AGREEMENT = 0.05  # of the step


@dataclass(frozen=True, slots=True, eq=False)
class MeasuredStep:
    """A measured step response, with the predicted one."""

    source: str  # the channel
    size: float
    metrics: StepMetrics  # against the commanded step
    agrees: bool
    remark: str
    time: Array = field(repr=False)  # [s] from the step
    response: Array = field(repr=False)  # as a share of the step, like ``predicted``
    predicted: Array = field(repr=False)


def default_step(point: OperatingPoint, joint: str, stiffness: float) -> float:
    """Return a small step, towards the side that has more room, that does not quite saturate a simulated motor."""
    index, found = point.model.joint_index(joint), point.model.joint(joint)
    at = point.posture.q[index]
    size = 0.02 if found.kind == "revolute" else 0.004
    spare = point.spare_effort(index)
    if joint not in point.roles and stiffness and spare > 0.0:
        size = min(size, 0.9 * spare / stiffness)
    servo = point.servo(index)
    if joint not in point.roles and index not in point.controlled and servo.position_gain and servo.velocity_limit:
        size = min(size, 0.9 * servo.velocity_limit / servo.position_gain)
    up, down = found.limits[1] - at, at - found.limits[0]
    return float(min(size, up / 2) if up >= down else -min(size, down / 2))


def measure_step(
    engine: Engine,
    joint: str,
    size: float | None = None,
    seconds: float | None = None,
    progress: Progress = no_progress,
) -> MeasuredStep:
    """Step a joint that is at rest, wait, and send it back. Blocks, so call it off the window's thread."""
    point = OperatingPoint.of(engine)
    source, analysed = reading_channel(point, joint), JointLoop(point, joint)
    loop = analysed.response(whole=False)
    size = (
        default_step(point, joint, analysed.stiffness) if size is None else checked_number("the size of the step", size)
    )
    if seconds is None:
        seconds = min(max(1.5 * loop.step_time[-1], 3.0 if joint in point.roles else 0.5), 60.0)
    seconds = checked_number("the time to watch the step", seconds, 10 * engine.step, 3600.0, "s")
    start = float(engine.readback.targets[point.model.joint_index(joint)])
    if start + size == start:
        raise MetError("a step of zero shows nothing; give it a size")
    try:
        channels = capture(
            engine, point, joint, SetTarget(joint, start + size), seconds, [source, f"{joint}.target"], progress
        )
    finally:
        if engine.readback.targets[point.model.joint_index(joint)] == start + size:  # unless it was sent elsewhere
            with suppress(MetError):  # a stopped arm stays where it is
                engine.submit(Move({joint: start}))
    first = int(np.argmax(channels[f"{joint}.target"] != channels[f"{joint}.target"][0]))
    time, position = channels["time"][first:] - channels["time"][first], channels[source][first:]
    response = (position - position[0]) / size
    predicted = np.interp(
        time, loop.step_time, loop.step_response, right=loop.step.final_value if loop.stable else np.nan
    )
    gap = float(np.nanmax(np.abs(response - predicted)))
    remark = f"The step is within {gap:.1%} of the prediction."
    if gap > _AGREEMENT:
        remark = f"The step differs from the prediction by up to {gap:.0%}. {likely_causes(channels, point, joint)}"
    metrics = step_metrics(time, response, 1.0)
    return MeasuredStep(source, size, metrics, gap <= _AGREEMENT, remark, time, response, predicted)

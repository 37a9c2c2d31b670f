"""The report's plots against time: finding when each joint had a device, and choosing the channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from met_gui.analysis.report.svg import Plot, lay_out
from met_gui.engine.channels import is_device_reading
from met_gui.engine.commands import Engage
from met_gui.engine.facts import EngagedBefore, Judgement
from met_gui.features.measurement.readback import measured
from met_gui.features.teleoperation.commands import EngageTool
from met_gui.model.manipulator import Joint
from met_gui.recording.run import Run, readback_at
from met_gui.scenario.bounds import limits_of
from met_gui.scenario.requirements import STEP_MEASURES, Requirement
from met_gui.servo.records import Status

_TOOL = "the tool"
Nature = Literal["hardware", "emulated", "external", "unknown"]
Span = tuple[float, float]  # [s]


@dataclass(frozen=True, slots=True)
class Engagement:
    """One period for which a device was engaged on a joint."""

    joint: str
    nature: Nature
    device: str
    role: str
    tick: int
    spans: tuple[Span, ...] = ()  # while it had the joint, after the hand-over


def _told(run: Run) -> list[Engagement]:
    found = []
    for event in run.events:
        if isinstance(told := event.command or event.facts, Engage | EngageTool | EngagedBefore):
            nature: Nature = "emulated" if told.emulated else "hardware"
            joint, role = (None, "leader") if isinstance(told, EngageTool) else (told.joint, told.role)
            if (told.device, role) == ("socket", "servo"):  # a program that computes a torque, and moves nothing
                nature = "external"
            found.append(Engagement(joint or _TOOL, nature, told.device, role, event.tick))
    return found


def _routed_ticks(run: Run, joint: str) -> list[list[int]]:
    channel = "stylus.engaged" if joint == _TOOL else f"{joint}.routed"
    if channel not in run:
        return []
    edges = np.flatnonzero(np.diff(run[channel] > 0.5, prepend=False, append=False))
    return list((edges.reshape(-1, 2) + run.telemetry.ticks.start).tolist())


def find_engagements(run: Run) -> dict[str, list[Engagement]]:
    """Return each joint's engagements in order, and the tool's if it had any.

    A device that no event names is "unknown", never hardware.
    """
    joints, ticks, step = [joint.name for joint in run.model.moving_joints], run.telemetry.ticks, run.telemetry.step
    told, at_start = _told(run), readback_at(run, run.snapshots[0]).engaged
    found = {}
    for joint in (*joints, _TOOL):
        own, routed = [each for each in told if each.joint == joint], _routed_ticks(run, joint)
        first_told = own[0].tick if own else ticks.stop
        if first_told > ticks.start and (joint in at_start or (routed and routed[0][0] < first_told)):
            own.insert(0, Engagement(joint, "unknown", "device", at_start.get(joint, ""), ticks.start))
        ends = [*(each.tick for each in own[1:]), ticks.stop]
        found[joint] = [
            replace(each, spans=tuple((a * step, b * step) for a, b in routed if each.tick <= a < end))
            for each, end in zip(own, ends, strict=False)
        ]
    return {joint: own for joint, own in found.items() if own or joint in joints}


_DEGREES = math.degrees(1.0)

_LIMITS = {
    Status.EFFORT_LIMIT: "at the effort limit",
    Status.VOLTAGE_LIMIT: "at the voltage limit",
    Status.HARD_STOP: "against a hard stop",
    Status.BRAKED: "braked",
    Status.LIMP: "limp",
}


@dataclass(frozen=True, slots=True)
class JointChart:
    """One joint's plots and summary figures."""

    joint: Joint
    error_unit: str
    peak_error: float
    rms_error: float
    peak_effort: float  # the model's
    device_source: str  # "measured", "emulated" or, if that is not known, "device"; empty if the joint had no device
    peak_device_effort: float | None
    conditions: dict[str, float]  # how long [s] the joint spent in each
    plots: list[Plot]


def _times(run: Run) -> tuple[float, float]:
    ticks, step = run.telemetry.ticks, run.telemetry.step
    return ticks.start * step, (ticks.stop - 1) * step


def _source(engagements: Sequence[Engagement]) -> str:
    """Only hardware measures. A device that was never engaged has not said what it is."""
    natures = {engagement.nature for engagement in engagements}
    return "measured" if natures == {"hardware"} else "emulated" if natures == {"emulated"} else "device"


@np.errstate(over="ignore", invalid="ignore")  # a run may have run away
def chart_joint(run: Run, joint: Joint, engagements: Sequence[Engagement]) -> JointChart:
    turns, name, times = joint.kind == "revolute", joint.name, _times(run)
    unit, scale, error_unit, error_scale = ("°", _DEGREES, "°", _DEGREES) if turns else ("m", 1.0, "mm", 1e3)
    device_position, device_effort = (measured(run.telemetry, f"{name}.device_{q}") for q in ("position", "torque"))
    source = _source(engagements) if engagements or device_position is not None or device_effort is not None else ""
    positions = {"model" if source else "actual": scale * run[f"{name}.position"]}
    positions["command"] = scale * run[f"{name}.command"]
    bands = [span for engagement in engagements for span in engagement.spans]
    if device_position is not None:
        positions[source] = scale * device_position
    error, effort = error_scale * run[f"{name}.error"], run[f"{name}.torque"]
    title, efforts = "Torque" if turns else "Force", {"model": effort}
    if device_effort is not None:
        efforts[source] = device_effort
    elif source:
        title += " of the model, not measured"
    status = run[f"{name}.status"].astype(np.int64)
    counts = {words: np.count_nonzero(status & int(flag)) for flag, words in _LIMITS.items()}
    plots = [
        lay_out("Position", unit, times, positions, bands=bands),
        lay_out("Error", error_unit, times, {"error": error}, bands=bands),
        lay_out(title, joint.effort_unit, times, efforts, bands=bands),
    ]
    return JointChart(
        joint,
        error_unit,
        float(np.abs(error).max()),
        float(np.sqrt(np.square(error).mean())),
        float(np.abs(effort).max()),
        source,
        None if device_effort is None else float(np.nanmax(np.abs(device_effort))),
        {words: float(count * run.telemetry.step) for words, count in counts.items() if count},
        plots,
    )


def chart_tool(run: Run) -> list[Plot]:
    return [lay_out(axis, "m", _times(run), {axis: run[f"tool.{axis}"]}) for axis in "xyz"]


@np.errstate(over="ignore")
def chart_requirement(run: Run, judgement: Judgement) -> Plot:
    channel, measure, unit, scale = judgement.channel, judgement.measure, run.units[judgement.channel], 1.0
    if judgement.in_degrees or (measure in STEP_MEASURES and unit == "rad"):
        unit, scale = unit.replace("rad", "°"), _DEGREES
    asked = Requirement.of(judgement, run.telemetry.step, run.units)
    limits = [] if measure in ("range", "rise_time") else limits_of(asked, run.telemetry)
    levels = [scale * at for each in limits for at in (each.low, each.high) if np.isfinite(at)]
    judged = judgement.end if measure == "final" else judgement.start, judgement.end
    values = measured(run.telemetry, channel) if is_device_reading(channel) else run[channel]
    traces = {} if values is None else {channel: scale * values}
    return lay_out(channel, unit, _times(run), traces, width=360, levels=levels, bands=[judged])

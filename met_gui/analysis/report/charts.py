"""Which channels the report plots, and the figures that sum up each joint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from met_gui.analysis.report.devices import Engagement
from met_gui.analysis.report.plot import Plot, lay_out
from met_gui.model.manipulator import Joint
from met_gui.servo.records import Status
from met_gui.simulation.events import Judgement
from met_gui.simulation.run import Run

_DEGREES = math.degrees(1.0)
_BOUND_SIGNS = {"peak": (1, -1), "final": (1,), "min": (1,), "max": (1,)}  # the other measures do not bound the curve
_LIMITS = {
    Status.EFFORT_LIMIT: "at the effort limit",
    Status.VOLTAGE_LIMIT: "at the voltage limit",
    Status.HARD_STOP: "against a hard stop",
    Status.BRAKED: "braked",
    Status.LIMP: "limp",
}


@dataclass(frozen=True, slots=True)
class JointChart:
    joint: Joint
    error_unit: str
    peak_error: float
    rms_error: float
    peak_effort: float
    conditions: dict[str, float]  # how long [s] the joint spent in each
    plots: list[Plot]


def _times(run: Run) -> tuple[float, float]:
    ticks, step = run._telemetry.ticks, run._telemetry.step
    return ticks.start * step, (ticks.stop - 1) * step


@np.errstate(over="ignore", invalid="ignore")  # a run may have run away
def chart_joint(run: Run, joint: Joint, engagements: Sequence[Engagement]) -> JointChart:
    turns, name, times = joint.kind == "revolute", joint.name, _times(run)
    unit, scale, error_unit, error_scale = ("°", _DEGREES, "°", _DEGREES) if turns else ("m", 1.0, "mm", 1e3)
    positions = {"actual": scale * run[f"{name}.position"], "command": scale * run[f"{name}.command"]}
    bands = [span for engagement in engagements for span in engagement.spans]
    if bands:  # before its first answer a device's channel holds no reading
        reading = run[f"{name}.device_position"]
        positions["device"] = np.where(np.maximum.accumulate(reading != 0.0), scale * reading, np.nan)
    error, effort = error_scale * run[f"{name}.error"], run[f"{name}.torque"]
    status = run[f"{name}.status"].astype(np.int64)
    counts = {words: np.count_nonzero(status & int(flag)) for flag, words in _LIMITS.items()}
    plots = [
        lay_out("Position", unit, times, positions, bands=bands),
        lay_out("Error", error_unit, times, {"error": error}, bands=bands),
        lay_out("Torque" if turns else "Force", joint.effort_unit, times, {"effort": effort}, bands=bands),
    ]
    return JointChart(
        joint,
        error_unit,
        float(np.abs(error).max()),
        float(np.sqrt(np.square(error).mean())),
        float(np.abs(effort).max()),
        {words: float(count * run._telemetry.step) for words, count in counts.items() if count},
        plots,
    )


def chart_tool(run: Run) -> list[Plot]:
    return [lay_out(axis, "m", _times(run), {axis: run[f"tool.{axis}"]}) for axis in "xyz"]


@np.errstate(over="ignore")
def chart_requirement(run: Run, judgement: Judgement) -> Plot:
    channel, measure, unit, scale = judgement.channel, judgement.measure, run.units[judgement.channel], 1.0
    if judgement.in_degrees:
        unit, scale = unit.replace("rad", "°"), _DEGREES
    signs = _BOUND_SIGNS.get(measure, ())
    levels = [sign * scale * at for at in (judgement.at_least, judgement.at_most) if at is not None for sign in signs]
    judged = judgement.end if measure == "final" else judgement.start, judgement.end
    traces = {channel: scale * run[channel]}
    return lay_out(channel, unit, _times(run), traces, width=360, levels=levels, bands=[judged])

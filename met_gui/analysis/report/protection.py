"""The monitors of a run, and how the arm came to rest after each stop."""

from dataclasses import dataclass

import numpy as np

from met_gui.engine.channels import STOP_MEASURES
from met_gui.engine.commands import EmergencyStop
from met_gui.engine.explanations import show_reading
from met_gui.engine.facts import Tripped
from met_gui.model.manipulator import Manipulator
from met_gui.recording.run import Run
from met_gui.servo.persistence import persistence_of


@dataclass(frozen=True, slots=True)
class Stop:
    """The channels ``stop.*`` at the end of one stop."""

    start: float  # [s]
    cause: str
    measures: dict[str, float]
    joints: dict[str, str]  # which bore the peak "force" and "moment"; empty if that was before the run
    finished: bool  # the motors had come to rest before the run ended


def monitor_rows(model: Manipulator) -> list[tuple[str, str, str, float, str]]:
    """Return each monitor's joints, kind, threshold in words, persistence [s] and response. Like ones share a row."""
    rows: dict[tuple[str, str, float, str], list[str]] = {}
    for joint in model.moving_joints:
        for each in (each for each in joint.drive.monitors if each.threshold):
            persistence = persistence_of(each, joint.drive.motor)
            settings = each.kind, show_reading(joint, each.kind, each.threshold), persistence, each.response
            rows.setdefault(settings, []).append(joint.name)
    return [
        ("Every joint" if 1 < len(joints) == len(model.moving_joints) else ", ".join(joints), *settings)
        for settings, joints in rows.items()
    ]


def _bearer(run: Run, load: str, rows: slice) -> str:
    peaks = run[f"stop.peak_{load}"][rows]
    row = rows.start + int(np.argmax(peaks))
    names = [joint.name for joint in run.model.moving_joints]
    sizes = [float(np.linalg.norm([run[f"{name}.{load}.{axis}"][row] for axis in "xyz"])) for name in names]
    return names[int(np.argmax(sizes))] if max(sizes) >= 0.999 * peaks.max() > 0.0 else ""


def find_stops(run: Run) -> list[Stop]:
    """Return those that began in the run, and one that it began in the middle of."""
    if "stop.time" not in run or not run.model.moving_joints:
        return []
    first, step, elapsed = run.telemetry.ticks.start, run.telemetry.step, run["stop.time"]
    causes: dict[int, str] = {}
    for event in run.events:
        if isinstance(trip := event.facts, Tripped) and trip.response != "event":
            causes.setdefault(event.tick + 1 - first, f"The {trip.monitor.replace('_', ' ')} monitor of {trip.joint}")
        elif isinstance(event.command, EmergencyStop):
            causes.setdefault(event.tick - first, "STOP")
    # A stop's time is one step in its first row. A further order while the arm still moves begins no new one.
    starts = sorted(row for row in causes if 0 <= row < len(elapsed) and 0.5 * step < elapsed[row] < 1.5 * step)
    if 0 not in starts and (np.diff(elapsed[: min(starts, default=len(elapsed))]) > 0.0).any():
        starts.insert(0, 0)
    stops = []
    for start, end in zip(starts, [*starts[1:], len(elapsed)], strict=False):
        last = start + int(np.flatnonzero(elapsed[start:end])[-1])  # a reset may have cleared them since
        measures = {name: float(run[f"stop.{name}"][last]) for name in STOP_MEASURES}
        joints = {load: _bearer(run, load, slice(start, last + 1)) for load in ("force", "moment")}
        finished = last > start and elapsed[last] == elapsed[last - 1]
        stops.append(
            Stop((first + start) * step, causes.get(start, "Before the run"), measures, joints, bool(finished))
        )
    return stops

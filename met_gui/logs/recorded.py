"""MET's own recordings and exports as logs. For a routed joint, the log is what its device measured."""

from dataclasses import replace

import numpy as np

from met_gui.engine.channels import Channel
from met_gui.engine.facts import CutOff
from met_gui.engine.run_data import RunData
from met_gui.engine.telemetry import StoredRows
from met_gui.errors import MetError
from met_gui.logs.files import LogFiles
from met_gui.logs.log import NO_ARM, Log, channel_unit, origin_notes, stored_rows
from met_gui.logs.sampling import Signal, is_even, resampled
from met_gui.logs.table import Table
from met_gui.logs.units import name_and_unit
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.recording.joint_channels import fresh_readings, joint_channels

_ONLY_IN_EXPORTS = "loop.lateness"


def is_export(table: Table) -> bool:
    return any(name_and_unit(column.heading)[0].casefold() == _ONLY_IN_EXPORTS for column in table.columns)


def exported_run(table: Table) -> RunData | None:
    """Return the channels of an export, unless it has been edited so that it is a table like any other."""
    named = {name_and_unit(column.heading)[0]: column for column in table.columns if not column.fault}
    if not is_export(table) or "time" not in named or not any(name.endswith(".routed") for name in named):
        return None
    times = named["time"].values
    if not is_even(times) or np.diff(times).max() > 1.5 * np.diff(times).min():
        return None
    step = float(f"{(times[-1] - times[0]) / (len(times) - 1):.9g}")
    channels = {Channel(name, name_and_unit(each.heading)[1]): each.values for name, each in named.items()}
    del channels[Channel("time", name_and_unit(named["time"].heading)[1])]
    return RunData(stored_rows(channels, step, round(times[0] / step)), [], NO_ARM, [])


def _as_read(held: Array, *, smooth: bool) -> Array:
    """Return a device's readings without the staircase that holding each of them until the next one makes."""
    fresh = np.flatnonzero(fresh_readings(held))
    values = resampled(Signal(fresh.astype(float), held[fresh]), 1.0, len(held), smooth=smooth)
    return np.where(np.isnan(held), np.nan, values)


def log_of_run(run: RunData, source: LogFiles, model: Manipulator | None) -> Log:
    """Return the log that one of MET's runs holds."""
    telemetry: StoredRows = run.telemetry
    if len(telemetry.ticks) < 2:
        raise MetError("it holds no samples, since the arm did not run while it was recorded")
    found = joint_channels(telemetry, run.events)
    joints = list(found)
    notes = [event.text + "." for event in run.events if isinstance(event.facts, CutOff)]
    if model:
        units, own = run.units, {joint.name: joint.unit for joint in model.moving_joints}
        others = [joint for joint in joints if joint not in own or units.get(f"{joint}.position") != own[joint]]
        if others == joints:
            raise MetError(
                f"its joints are {list_names(joints)}, and those of {model.name} are {list_names(own)}; "
                "open the arm that it was recorded on"
            )
        notes += [f"Not joints of {model.name}, so left out: {list_names(others)}."] if others else []
        joints = [joint for joint in joints if joint not in others]
    channels, origins = {}, {joint: found[joint].origin for joint in joints}
    for joint in joints:
        for name, values in found[joint].values.items():
            is_held = origins[joint] != "simulated" and name != "command"
            channel = Channel(f"{joint}.{name}", channel_unit(name, run.units[f"{joint}.position"]))
            channels[channel] = _as_read(values, smooth=name == "position") if is_held else values
    if not channels:
        raise MetError("it has no joints; record an arm that has some")
    notes = origin_notes(origins) + notes
    if routed := [joint for joint in joints if origins[joint] != "simulated"]:
        notes.append(f"For {list_names(routed)}, the device's readings were taken, and not the model's values.")
    notes.append("Of MET's channels, only the joints' positions, torques, commands and rates were taken.")
    rows = stored_rows(channels, telemetry.step, telemetry.ticks.start)
    events = [replace(event, command=None) for event in run.events if event.kind != "requirement"]
    return Log(rows, events, model or run.model, [], source=source, origins=origins, notes=notes)

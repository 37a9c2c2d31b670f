"""MET's own recordings and exports as logs. For a routed joint, the log is what its device measured."""

from dataclasses import replace

import numpy as np

from met_gui.engine.channels import Channel, validity_channel
from met_gui.engine.commands import Engage
from met_gui.engine.facts import CutOff, EngagedBefore
from met_gui.engine.run_data import RunData
from met_gui.engine.telemetry import StoredRows
from met_gui.errors import MetError
from met_gui.logs.files import LogFiles
from met_gui.logs.log import CHANNELS, NO_ARM, Log, Origin, channel_unit, stored_rows
from met_gui.logs.sampling import Signal, is_even, resampled
from met_gui.logs.table import Table
from met_gui.logs.units import name_and_unit
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names

_ONLY_IN_EXPORTS = "loop.lateness"
_SOURCES = {
    "measured": "what its device measured",
    "emulated": "what an emulator gave, not hardware",
    "device": "what its device read. An export does not say whether that was hardware or an emulator",
}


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


def _as_read(held: Array, is_current: Array, *, smooth: bool) -> Array:
    """Return a device's readings without the staircase that holding each of them until the next one makes."""
    ticks = np.flatnonzero(is_current)
    changes = ticks[np.diff(held[ticks], prepend=np.nan) != 0.0]
    period = max(1, int(np.median(np.diff(changes)))) if len(changes) > 20 else 1
    if period == 1 and len(changes) > 20:
        period = 1 + bool(np.mean(np.diff(changes) > 1) > 0.1)
    if period == 1:
        return np.where(is_current, held, np.nan)
    # A reading that repeats the last one leaves no trace, so long holds get a sample every period.
    latest = np.searchsorted(changes, ticks, side="right") - 1
    since, until = ticks - changes[latest], np.append(changes[1:], len(held) + period)[latest] - ticks
    fresh = ticks[(since == 0) | ((since % period == 0) & (since + until > 3 * period) & (until >= period))]
    values = resampled(Signal(fresh.astype(float), held[fresh]), 1.0, len(held), smooth=smooth)
    return np.where(is_current, values, np.nan)


def _device_channels(run: RunData, joint: str, role: str) -> dict[str, Array]:
    routed, found = run[f"{joint}.routed"] != 0.0, {}
    for quantity in ("position", "torque"):
        reading = f"{joint}.device_{quantity}"
        valid = run[validity_channel(reading)] != 0.0 if validity_channel(reading) in run else routed
        if reading in run and valid.any():
            found[quantity] = _as_read(run[reading], valid, smooth=quantity == "position")
    if routed.any():  # a follower is sent to where the simulated joint is
        found["command"] = np.where(routed, run[f"{joint}.{'position' if role == 'follower' else 'command'}"], np.nan)
    return found


def _engagements(run: RunData, joint: str) -> list[Engage | EngagedBefore]:
    told = (each for event in run.events for each in (event.command, event.facts))
    return [each for each in told if isinstance(each, Engage | EngagedBefore) and each.joint == joint]


def _joint_channels(run: RunData, joint: str) -> tuple[dict[str, Array], Origin]:
    engagements = _engagements(run, joint)
    moved = [each for each in engagements if each.role in ("joint", "follower")]  # the others leave the joint simulated
    was_read = any(
        name in run and run[name].any()
        for name in (validity_channel(f"{joint}.device_{quantity}") for quantity in ("position", "torque"))
    )
    if (moved or (was_read and not engagements)) and (
        found := _device_channels(run, joint, moved[0].role if moved else "")
    ):
        natures = {each.emulated for each in moved}
        return found, "emulated" if natures == {True} else "measured" if natures == {False} else "device"
    return {quantity: run[f"{joint}.{quantity}"] for quantity in CHANNELS if f"{joint}.{quantity}" in run}, "simulated"


def log_of_run(run: RunData, source: LogFiles, model: Manipulator | None) -> Log:
    """Return the log that one of MET's runs holds."""
    telemetry: StoredRows = run.telemetry
    if len(telemetry.ticks) < 2:
        raise MetError("it holds no samples, since the arm did not run while it was recorded")
    joints = [name.removesuffix(".routed") for name in run.channels if name.endswith(".routed")]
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
    channels: dict[Channel, Array] = {}
    origins: dict[str, Origin] = {}
    for joint in joints:
        found, origins[joint] = _joint_channels(run, joint)
        unit = run.units.get(f"{joint}.position", "")
        channels |= {Channel(f"{joint}.{name}", channel_unit(name, unit)): values for name, values in found.items()}
        if origins[joint] != "simulated":
            notes.append(f"For {joint}, the log is {_SOURCES[origins[joint]]}.")
    if not channels:
        raise MetError("it has no joints; record an arm that has some")
    if simulated := [joint for joint in joints if origins[joint] == "simulated"]:
        which = "This is" if simulated == joints else f"For {list_names(simulated)}, the log is"
        notes.insert(0, f"{which} MET's own simulation, not a measurement.")
    notes.append("Of MET's channels, only the joints' positions, torques, commands and rates were taken.")
    rows = stored_rows(channels, telemetry.step, telemetry.ticks.start)
    events = [replace(event, command=None) for event in run.events]
    return Log(rows, events, model or run.model, [], source=source, origins=origins, notes=notes)

"""What each joint of a run did. For a routed joint that is what its device measured, and not the model."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from met_gui.engine.channels import validity_channel
from met_gui.engine.commands import Engage
from met_gui.engine.events import Event
from met_gui.engine.facts import EngagedBefore
from met_gui.engine.telemetry import Telemetry
from met_gui.model.geometry import Array

CHANNELS = ("position", "torque", "command", "rate")  # that a joint may have
# Where a joint's numbers come from. An export does not say whether its "device" was hardware or an emulator.
Origin = Literal["measured", "simulated", "emulated", "device"]
ORIGINS_TOPIC = "/met/origins"
_FEWEST_READINGS = 20  # from which their usual period can be told
_ORIGINS_MARK = "Origin of each joint: "


class JointChannels(NamedTuple):
    """Those of CHANNELS that a joint has, with NaN wherever its device had no current reading."""

    values: dict[str, Array]
    origin: Origin


def origins_text(origins: Mapping[str, Origin]) -> str:
    """Return the line by which an export keeps simulations and emulators from passing for measurements."""
    return _ORIGINS_MARK + json.dumps(origins, separators=("; ", ": "))


def exported_origin(origin: Origin) -> Origin:
    """Return what an export says of a run's joint. A routed one's readings must not pass for a rig's own log."""
    return "device" if origin == "measured" else origin


def origins_in(text: str) -> dict[str, Origin]:
    """Return what ``origins_text`` wrote, if the text has that."""
    with suppress(ValueError, AttributeError):
        written = text.partition(_ORIGINS_MARK)[2].replace('"; "', '", "')
        told = json.JSONDecoder().raw_decode(written)[0]
        return {joint: origin for joint, origin in told.items() if origin in get_args(Origin)}
    return {}


def fresh_readings(held: Array) -> NDArray[np.bool_]:
    """Return the ticks at which a device's channel has a new reading. At the others it only holds the last one."""
    is_current = ~np.isnan(held)
    ticks = np.flatnonzero(is_current)
    changes = ticks[np.diff(held[ticks], prepend=np.nan) != 0.0]
    if len(changes) <= _FEWEST_READINGS or np.mean(np.diff(changes) > 1) < 0.1:
        return is_current
    # A reading that repeats the last one leaves no trace, so a long hold is given one at the usual period.
    period, latest = max(2, int(np.median(np.diff(changes)))), np.searchsorted(changes, ticks, side="right") - 1
    since, until = ticks - changes[latest], np.append(changes[1:], len(held) + period)[latest] - ticks
    is_current[ticks] = (since == 0) | ((since % period == 0) & (since + until > 3 * period) & (until >= period))
    return is_current


def without_held_readings(joint: JointChannels) -> JointChannels:
    """Return a routed joint's channels with NaN between its device's readings."""
    readings = {name: values for name, values in joint.values.items() if name != "command"}
    if joint.origin == "simulated":
        return joint
    fresh = np.any([fresh_readings(values) for values in readings.values()], axis=0)
    return joint._replace(
        values=joint.values | {name: np.where(fresh, each, np.nan) for name, each in readings.items()}
    )


class _Columns:
    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry, self.names = telemetry, {channel.name: None for channel in telemetry.channels}

    def __getitem__(self, name: str) -> Array:
        ticks = self._telemetry.ticks
        return self._telemetry.read(ticks.start, ticks.stop, [self._telemetry.column(name)])[1][:, 0]


def _device_values(run: _Columns, joint: str, role: str) -> dict[str, Array]:
    routed, found = run[f"{joint}.routed"] != 0.0, {}
    for quantity in ("position", "torque"):
        reading = f"{joint}.device_{quantity}"
        valid = run[validity_channel(reading)] != 0.0 if validity_channel(reading) in run.names else routed
        if reading in run.names and valid.any():
            found[quantity] = np.where(valid, run[reading], np.nan)
    if found and routed.any():  # a follower is sent to where the simulated joint is
        found["command"] = np.where(routed, run[f"{joint}.{'position' if role == 'follower' else 'command'}"], np.nan)
    return found


def _of_joint(run: _Columns, events: Sequence[Event], joint: str) -> JointChannels:
    told = (each for event in events for each in (event.command, event.facts))
    engagements = [each for each in told if isinstance(each, Engage | EngagedBefore) and each.joint == joint]
    moved = [each for each in engagements if each.role in ("joint", "follower")]  # the others leave it simulated
    flags = (validity_channel(f"{joint}.device_{quantity}") for quantity in ("position", "torque"))
    was_read = not engagements and any(name in run.names and run[name].any() for name in flags)
    if (moved or was_read) and (found := _device_values(run, joint, moved[0].role if moved else "")):
        natures = {each.emulated for each in moved}
        return JointChannels(found, "emulated" if natures == {True} else "measured" if natures == {False} else "device")
    return JointChannels({q: run[f"{joint}.{q}"] for q in CHANNELS if f"{joint}.{q}" in run.names}, "simulated")


def joint_channels(
    telemetry: Telemetry, events: Sequence[Event], origins: Mapping[str, Origin] | None = None
) -> dict[str, JointChannels]:
    """Return each joint's channels. Only a log has ``origins``, and its channels are taken as they are."""
    run = _Columns(telemetry)
    if origins:
        return {
            joint: JointChannels({q: run[f"{joint}.{q}"] for q in CHANNELS if f"{joint}.{q}" in run.names}, origin)
            for joint, origin in origins.items()
        }
    joints = [name.removesuffix(".routed") for name in run.names if name.endswith(".routed")]
    return {joint: _of_joint(run, events, joint) for joint in joints if f"{joint}.position" in run.names}

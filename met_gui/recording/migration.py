"""Bringing the state and the commands in a recording of an older format up to date."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.recfunctions import drop_fields
from numpy.typing import ArrayLike, NDArray

from met_gui.engine.channels import COLLISION_MEASURES, FAR, STOP_MEASURES
from met_gui.engine.commands import FAULTS, Command, SetServo
from met_gui.engine.coupling import LEADER
from met_gui.engine.events import Event
from met_gui.engine.initial_state import link_plans, most_delayed_samples
from met_gui.engine.ownership import FORCE, LEAD, SET_POINT
from met_gui.engine.snapshot import DELAY_LINES
from met_gui.features.ball.state import DRIBBLER
from met_gui.features.cartesian.quick_steering import tool_carriers
from met_gui.features.cartesian.state import CARTESIAN
from met_gui.features.catalog import new_blueprint
from met_gui.features.force_control.state import FORCE_CONTROL
from met_gui.features.harmonic.state import HMDP, MOST_MOTIONS, MOTION, text_key
from met_gui.features.structure.commands import AddPayload, Grapple
from met_gui.features.structure.feature import FEATURE as STRUCTURE
from met_gui.features.teleoperation.state import STYLUS
from met_gui.model.drive import SERVO_SETTINGS
from met_gui.model.limits import SAMPLE_RATES
from met_gui.model.manipulator import Manipulator
from met_gui.model.structure import PAYLOAD_FRAMES
from met_gui.motion.profile import LEADER_DEVICE, PROFILE, TRAJECTORY
from met_gui.servo.monitors import FOR_EACH_KIND, KINDS, monitor_records
from met_gui.servo.records import (
    DRIVE_STATE,
    LIMP_MODE,
    POSITION_MODE,
    SERVO_STATE,
    SLIPPING_ON,
    TACHOMETER,
    drive_settings,
    servo_tunings,
)

# The channels that format 1 lacked. Those after its last one do not matter.
_NEW_IN_FORMAT_2 = ("base.on_rail", "system.flexible", "ball.present", "wall.present", ".sensed_rate")
_NEW_PLAIN_CHANNELS = (
    *(f"stop.{name}" for name in STOP_MEASURES),
    *(f"collision.{name}" for name in COLLISION_MEASURES),
)
_FIRST_SLOTS = 4


def _with_fields(records: NDArray[Any], **fields: ArrayLike) -> NDArray[Any]:
    columns = {name: records[name] for name in records.dtype.names or ()}
    columns |= {name: np.asarray(values) for name, values in fields.items()}
    wider = np.zeros(len(records), [(name, column.dtype, column.shape[1:]) for name, column in columns.items()])
    for name, column in columns.items():
        wider[name] = column
    return wider


def migrate_events(events: list[Event], step: float, stored_format: int) -> list[Event]:
    """Return the events with the commands that do today what the stored ones did."""
    if stored_format < 2:
        events = [
            replace(event, command=_as_it_ran(event.command, step)) if event.command else event for event in events
        ]
    if stored_format < 3:
        events = [
            replace(event, command=_without_contact(event.command)) if event.command else event for event in events
        ]
    return events


def _without_contact(command: Command) -> Command:
    """Before format 3 nothing was solid, and a grapple was a weld from its first instant."""
    if isinstance(command, AddPayload):
        return replace(command, solid=False)
    return replace(command, at_once=True) if isinstance(command, Grapple) else command


def _in_whole_ticks(name: str, value: Any, step: float) -> Any:
    """Format 1 rounded a servo's timing to the tick."""
    if name == "sample_hz":
        return np.clip(1.0 / (np.maximum(np.floor(1.0 / (value * step) + 0.5), 1.0) * step), *SAMPLE_RATES)
    return np.floor(value / step + 0.5) * step if name == "delay" else value


def _as_it_ran(command: Command, step: float) -> Command:
    """In format 1 the controller knew of every payload."""
    if isinstance(command, AddPayload | Grapple):
        return replace(command, known=True)
    if isinstance(command, SetServo):
        return replace(command, settings={k: float(_in_whole_ticks(k, v, step)) for k, v in command.settings.items()})
    return command


def _shared_fields(stored: NDArray[Any], records: NDArray[Any]) -> NDArray[Any]:
    for name in set(stored.dtype.names or ()).intersection(records.dtype.names or ()):
        if stored.dtype[name].shape == records.dtype[name].shape:
            records[name] = stored[name]
    return records


def _part_servos_from_drives(parts: dict[str, NDArray[Any]], model: Manipulator) -> None:
    """Format 1 kept the controller in the plant's records. It had a tachometer, and a mimic joint had a motor."""
    old_settings, old, step = parts["settings"], parts["drives"], float(parts["run"]["step"][0])
    followers, settings = (
        np.array([bool(joint.mimic) for joint in model.moving_joints], bool),
        drive_settings(model, step),
    )
    for name in ("effort_limit", "rotor_inertia", "beta"):
        settings[name][~followers] = old_settings[name][~followers]
    settings["per_force_limit"] = settings["per_bending_limit"] = 0.0  # its status had no bit for them
    for name in set(FAULTS.values()).intersection(old_settings.dtype.names or ()):
        settings[name] = old_settings[name]
    tunings = servo_tunings(model, step)
    for name in SERVO_SETTINGS.keys() & set(old_settings.dtype.names or ()):
        tunings[name] = _in_whole_ticks(name, old_settings[name], step)
    tunings["rate_source"] = TACHOMETER

    drives, servos = (
        _shared_fields(old, np.zeros(len(old), DRIVE_STATE)),
        _shared_fields(old, np.zeros(len(old), SERVO_STATE)),
    )
    drives["mode"][followers], drives["link_contact"][followers], drives["effort"][followers] = (
        LIMP_MODE,
        SLIPPING_ON,
        0.0,
    )
    servos["integrator"][followers] = servos["demand"][followers] = 0.0
    servos["until_sample"], servos["rate"] = np.where(old["needs_priming"], 0, old["countdown"]), old["motor_rate"]
    servos["coming"] = servos["delayed"] = old["demand"]
    servos["wind_up"] = (old["reading"] - old["sensed"]) * (tunings["nominal_compliance"] > 0.0)
    servos["history"] = old["history"][:, [0, 1, 2, 3, 4, 5, 4, 5]]

    stored_lines, lines = parts[DELAY_LINES], np.zeros((len(old), most_delayed_samples(model) + 1))
    each_tick, kept = old_settings["sample_ticks"] == 1.0, min(stored_lines.shape[1], lines.shape[1])
    lines[each_tick, :kept] = stored_lines[each_tick, :kept]
    lines[~each_tick], servos["delay_head"][~each_tick] = old["demand"][~each_tick, None], 0
    parts["run"] = _with_fields(parts["run"], delayed=[old_settings["delay_ticks"].any()])
    parts |= {"settings": settings, "drives": drives, "tunings": tunings, "servos": servos, DELAY_LINES: lines}
    parts["monitors"] = monitor_records(model)

    if followers.any():
        parts["plans"] = _with_fields(parts["plans"], highest_acceleration=np.zeros(len(old)))
        link_plans(parts["plans"], model)
        parts["run"]["awake"] |= STRUCTURE.bit
        parts["run"]["used"] |= STRUCTURE.bit
    if "space_payloads" in parts:
        parts["space_payloads"] = _with_fields(parts["space_payloads"], known=parts["space_payloads"]["present"])
    if "pressing" in parts:
        parts["pressing"] = drop_fields(parts["pressing"], "sensed_offset", usemask=False)


def migrate_state(parts: dict[str, NDArray[Any]], model: Manipulator, stored_format: int) -> None:
    """Change a snapshot's parts, in place, to those of the present format."""
    if stored_format < 2:
        _name_trigger_channels(parts, model)
        _find_owners(parts, model)
        _part_servos_from_drives(parts, model)
        if "flying.flight" in parts:  # some have a counter that nothing reads
            parts["flying.flight"] = drop_fields(parts["flying.flight"], "interruptions", usemask=False)
    if stored_format < 3:
        _make_room_for_more_slots(parts, model)
        parts["run"] = _with_fields(parts["run"], collision=[[FAR, FAR, 0.0, 0.0]])
    parts["monitors"] = _with_every_monitor(parts["monitors"])


def _make_room_for_more_slots(parts: dict[str, NDArray[Any]], model: Manipulator) -> None:
    """Before format 3 a run had four payloads, four constraints and four grapples."""
    more = len(PAYLOAD_FRAMES) - _FIRST_SLOTS

    def widen(name: str, at: int, count: int) -> None:
        if name in parts and len(stored := parts[name]) >= at:
            parts[name] = np.zeros(len(stored) + count, stored.dtype)
            parts[name][:at], parts[name][at + count :] = stored[:at], stored[at:]

    for name in ("q", "v", "acceleration"):
        widen(name, len(model.moving_joints) + 6 + 6 * _FIRST_SLOTS, 6 * more)
    widen("space_payloads", _FIRST_SLOTS, more)
    for slots in (2 * _FIRST_SLOTS, _FIRST_SLOTS):
        widen("space_constraints", len(model.constraints) + slots, more)


def _with_every_monitor(stored: NDArray[Any]) -> NDArray[Any]:
    """A new kind of monitor comes after the others. It is off in a state that was stored without it."""
    if (missing := KINDS - stored.dtype["threshold"].shape[0]) <= 0:
        return stored
    return _with_fields(stored, **{name: np.pad(stored[name], [(0, 0), (0, missing)]) for name in FOR_EACH_KIND})


def _name_trigger_channels(parts: dict[str, NDArray[Any]], model: Manipulator) -> None:
    """In format 1 a trigger knew its channel only by its column."""
    if (slots := parts.get("patterns_slots")) is not None:
        blueprint = new_blueprint(model)
        channels = [*blueprint.plain_channels, *(each for t in blueprint.topics if not t.own for each in t.channels)]
        names = [each.name for each in channels if not each.name.endswith(_NEW_IN_FORMAT_2 + _NEW_PLAIN_CHANNELS)]
        keys = [text_key(names[int(slot["column"])]) if slot["leader"] else 0.0 for slot in slots]
        parts["patterns_slots"] = _with_fields(slots, channel=keys)


def _find_owners(parts: dict[str, NDArray[Any]], model: Manipulator) -> None:
    """Format 1 had no owners. Each is found from the state of whatever was steering the joint."""
    plans = parts["plans"]
    owners = np.where(plans["samples"] != 0, TRAJECTORY, PROFILE)
    if "patterns_slots" in parts:
        slots, joints = parts["patterns_slots"][:MOST_MOTIONS], parts["patterns_joints"]
        posing = (slots["active"] != 0) & (slots["relative"] == 0) & (slots["gain"] != 0)
        owners[: len(joints)][parts["patterns_rows"][posing, :, 0].any(axis=0)] = MOTION
        owners[: len(joints)][joints["remote"]] = HMDP
    for name, field, owner in (("ball_game", "dribbling", DRIBBLER), ("teleoperation_lead", "token", STYLUS)):
        if name in parts and parts[name][field][0]:
            owners[(tool_carriers(new_blueprint(model)) != 0) & (parts["drives"]["mode"] == POSITION_MODE)] = owner
    if "flying.lanes" in parts:
        owners[parts["flying.lanes"]["steered"]] = CARTESIAN
    owners[parts.get("pressing_driven", False)] = FORCE_CONTROL
    owners[parts["routes"]["role"] == LEADER] = LEADER_DEVICE
    claims = np.select([owners == FORCE_CONTROL, owners == LEADER_DEVICE], [FORCE, LEAD], SET_POINT)
    fields = {"owner": owners, "announced_owner": owners, "claim": claims, "own_rate": plans["command_rate"]}
    parts["plans"] = _with_fields(plans, **fields)

"""Reading a joint's travel and drive from a model file, for each of its freedoms."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from met_gui.errors import MetError, unknown_name, within
from met_gui.files.parameters import parameters_of, read_values
from met_gui.files.toml_file import UNITS, JointKind, Table, read_measure
from met_gui.model.drive import (
    GEARBOX_VALUES,
    LAW_GAINS,
    MONITORS,
    RATINGS,
    Drive,
    Gearbox,
    Monitor,
    Motor,
    Servo,
    monitor_parameters,
)
from met_gui.model.estimates import ESTIMABLE, as_estimates
from met_gui.model.manipulator import SEVERAL_FREEDOMS, UNLIMITED, Joint, Mimic, with_freedoms
from met_gui.model.presets import PRESETS, Preset, preset_of, settings_from_drive_gains
from met_gui.model.toml.parts import AnyTable
from met_gui.model.toml.schema import FreedomTable, JointTable, MotorTable, ServoTable, TravelAndDriveTable

_RESOLUTION_KEYS = ("encoder_bits", "encoder_counts_", "encoder_step_")
_CURRENT_LOOP_KEYS = ("current_lag_s", "current_loop_hz")


def _drive(table: TravelAndDriveTable, joint: Joint) -> Drive:
    gearbox, kind = Gearbox(), joint.kind
    if table.gearbox:
        gearbox = Gearbox(
            **read_values(table.gearbox, GEARBOX_VALUES, kind), coupled=tuple(table.gearbox.coupled.items())
        )
    servo = _servo(table.servo, kind, gearbox.ratio) if table.servo else Servo()
    motor = _motor(table.motor or MotorTable(), kind, PRESETS[servo.preset])
    ratings = read_values(table, RATINGS, kind)
    ratings["acceleration_from_effort"] = table.acceleration_from_effort
    drive = Drive(
        **ratings, motor=motor, gearbox=gearbox, servo=servo, monitors=tuple(read_monitors(table.monitors, kind))
    )
    if table.servo and table.servo.drive_gains and gearbox.ratio:  # validation refuses a ratio of zero
        with within("drive_gains"):
            drive = replace(drive, servo=_with_drive_gains(table.servo, replace(joint, drive=drive)))
    for name in table.estimated:
        if name not in ESTIMABLE:
            raise unknown_name("estimate", name, ESTIMABLE)
    return as_estimates(drive, [*table.estimated, *_left_to_preset(table, PRESETS[servo.preset])])


def _left_to_preset(table: TravelAndDriveTable, preset: Preset) -> list[str]:
    """Return the values that the table does not give, and for which its preset has a usual one."""
    servo, motor = table.servo or ServoTable(), table.motor or MotorTable()
    given = servo.given | {gain.setting for gain in preset.gains if gain.name in servo.drive_gains}
    lacks_lag = preset.current_lag and not motor.given.intersection(_CURRENT_LOOP_KEYS)
    return [name for name in preset.defaults if name not in given] + ["current_lag"] * bool(lacks_lag)


def read_monitors(table: Table | None, kind: JointKind) -> Iterator[Monitor]:
    for name in MONITORS:
        if given := getattr(table, name, None):
            with within(f"monitors.{name}"):
                yield Monitor(name, **read_values(given, monitor_parameters(name), kind))


def _require_one(table: Table, keys: tuple[str, ...]) -> None:
    given = sorted(key for key in table.given if key.startswith(keys))
    if len(given) > 1:
        raise MetError(f"{given[0]} and {given[1]} are both given; keep one")


def _motor(table: MotorTable, kind: JointKind, preset: Preset) -> Motor:
    _require_one(table, _CURRENT_LOOP_KEYS)
    lag = 1.0 / (math.tau * table.current_loop_hz) if table.current_loop_hz else preset.current_lag
    return replace(Motor(current_lag=lag), **read_values(table, parameters_of(Motor), kind))


def count_step(counts_per_turn: float, ratio: float) -> float:
    """Return one count at the joint, for an encoder on a shaft that turns ``ratio`` times as fast."""
    return math.tau / (counts_per_turn * abs(ratio))


def _servo(table: ServoTable, kind: JointKind, ratio: float) -> Servo:
    given = read_values(table, parameters_of(Servo), kind)
    if (preset := given.get("preset", "none")) not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    step = _encoder_step(table, kind, ratio, on_motor=given.get("feedback") != "joint")
    return replace(Servo(**PRESETS[preset].settings | given), encoder_step=step)


def _with_drive_gains(table: ServoTable, joint: Joint) -> Servo:
    given = read_values(table, parameters_of(Servo), joint.kind)
    settings: dict[str, Any] = settings_from_drive_gains(joint, table.drive_gains)
    gives_law = any(name in settings for name in LAW_GAINS.get(joint.drive.servo.law, ()))
    for gain in preset_of(joint).gains:
        if gain.setting in given and gain.setting in settings:
            raise MetError(f"{gain.name} stands for the servo's {gain.setting}, which is given too; keep one")
        if gives_law and gain.default is not None and gain.setting not in given:
            settings.setdefault(gain.setting, gain.default)
    return replace(joint.drive.servo, **settings)


def _encoder_step(table: ServoTable, kind: JointKind, ratio: float, *, on_motor: bool) -> float:
    _require_one(table, _RESOLUTION_KEYS)
    counts = 2.0**table.encoder_bits if table.encoder_bits else None
    if at_joint := table.encoder_counts_per_joint_turn or (not on_motor and counts):
        if kind == "prismatic":
            key = "encoder_bits at the joint" if counts else "encoder_counts_per_joint_turn"
            raise MetError(f"{key} does not suit a prismatic joint; give encoder_step_m")
        return count_step(at_joint, 1.0)
    if (at_motor := table.encoder_counts_per_motor_turn or counts) and ratio:  # validation refuses a ratio of zero
        return count_step(at_motor, ratio)
    return float(read_measure(table, "encoder_step_{}", 0.0, kind))


_UNIT = re.compile(r"_(deg|rad|m)(?=(_s2?)?$)")
_DRIVE_KEYS = {"effort_limit", "brake_effort", "mimic", "gearbox", "servo"}


def read_travel_and_drive(joint: Joint, table: JointTable) -> Joint:
    """Return the joint with its travel and drive. One with several freedoms keeps these in its freedoms alone."""
    if joint.kind not in SEVERAL_FREEDOMS:
        if table.freedom:
            raise MetError(f"a {joint.kind} joint has no freedom tables; put their keys on the joint itself")
        return _moving(joint, table, passive=False)
    if "axis" in table.given and joint.kind != "planar":
        hint = "give one in each freedom's table" if joint.kind == "universal" else "leave it out"
        raise MetError(f"a {joint.kind} joint has no single axis; {hint}")
    plain = {each.name.rpartition(".")[2]: each for each in with_freedoms(joint).freedoms}
    for name in table.freedom:
        if name not in plain:
            raise unknown_name("freedom", name, plain).with_hint(f"a {joint.kind} joint has {', '.join(plain)}")
    if joint.kind in ("universal", "spherical"):
        _moving(replace(joint, kind="revolute"), table, passive=True)  # refuses keys in metres, which no freedom takes
    freedoms = []
    for name, freedom in plain.items():
        own = table.freedom.get(name, FreedomTable())
        with within(f"freedom {name!r}"):
            if own.axis and joint.kind != "universal":
                raise MetError("only a universal joint's freedoms take an axis; leave it out")
            merged = _merged(table, own, freedom.kind)
            freedoms.append(_moving(replace(freedom, axis=own.axis or freedom.axis), merged, not _gives_drive(merged)))
    return replace(joint, passive=all(freedom.passive for freedom in freedoms), freedoms=tuple(freedoms))


def _moving(joint: Joint, table: TravelAndDriveTable, passive: bool) -> Joint:
    kind, mimic = joint.kind, table.mimic
    stops = read_measure(table, "stops_{}", None, kind)
    return replace(
        joint,
        limits=read_measure(table, "limits_{}", stops or UNLIMITED, kind),
        stops=stops,
        drive=_drive(table, joint),
        mimic=Mimic(mimic.leader, mimic.multiplier, read_measure(mimic, "offset_{}", 0.0, kind)) if mimic else None,
        passive=passive if table.passive is None else table.passive,
    )


def _gives_drive(table: TravelAndDriveTable) -> bool:
    return bool(table.given & _DRIVE_KEYS or (table.motor and table.motor.given - {"viscous", "coulomb"}))


def quantity_of(key: str) -> str:
    """Return what all the spellings of one value share."""
    spellings = next((keys for keys in (_RESOLUTION_KEYS, _CURRENT_LOOP_KEYS) if key.startswith(keys)), None)
    return spellings[0] if spellings else _UNIT.sub("", key)


def _merged(shared: Table, own: AnyTable, kind: JointKind) -> AnyTable:
    """Return a freedom's table with those of the joint's keys that suit it and that it does not give itself."""
    overridden = {quantity_of(key) for key in own.given}
    inherited = {}
    for key in shared.given.intersection(type(own).model_fields) - {"axis"}:
        value, unit = getattr(shared, key), _UNIT.search(key)
        if isinstance(value, Table):
            inherited[key] = _merged(value, getattr(own, key) or type(value).model_construct(), kind)
        elif quantity_of(key) not in overridden and (unit is None or unit[1] in UNITS[kind]):
            inherited[key] = value
    return own.model_copy(update=inherited)

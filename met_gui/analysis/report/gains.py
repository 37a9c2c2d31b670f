"""The servo settings at the end of a run, and their changes during it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from met_gui.analysis.report.templates import figure
from met_gui.engine.commands import SetEffortLimit, SetGravity, SetMonitor, SetServo
from met_gui.engine.commands.servos import changed_drive
from met_gui.model.drive import LAW_GAINS, MONITORS, SERVO_SETTINGS, Drive, Monitor
from met_gui.model.estimates import mark, with_estimate_notes
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.presets import PRESETS
from met_gui.recording.run import Run, readback_at
from met_gui.servo.laws.catalog import LAWS

ONE_DRAG = 1.0  # [s] changes of one setting that are closer than this are a slider's, and make one row
_IN_COLUMNS = (
    *("law", "preset", "feedforward", "lowpass_hz", "notch_hz", "notch_depth_db", "notch_width", "sample_hz", "delay"),
)


@dataclass(frozen=True, slots=True)
class Change:
    """A change of one setting, or one drag of its slider."""

    start: float  # [s]
    end: float
    joint: str
    setting: str
    before: float | str | None  # None for a gain of a law that was not in force
    after: float | str
    unit: str
    steps: int = 1


@dataclass(frozen=True, slots=True)
class GainTable:
    """The joints that run one law."""

    title: str
    gains: list[tuple[str, str]]  # each name and unit
    joints: list[Joint]
    details: list[tuple[str, str, list[str]]]  # some joints' names, a heading, and settings in words


def _unit(joint: Joint, setting: str) -> str:
    unit = SERVO_SETTINGS[setting].unit if setting in SERVO_SETTINGS else "{effort}"
    return "" if setting.endswith(("_hz", "_db")) else unit.format(joint.unit, effort=joint.effort_unit)


def _setting(drive: Drive, name: str) -> Any:
    if name == "rate_source":
        return drive.servo.rate_sensor
    return getattr(drive if name == "effort_limit" else drive.servo, name)


def _in_words(joint: Joint, name: str) -> str:
    value = _setting(joint.drive, name)
    text = value if isinstance(value, str) else figure(value, 6)
    return f"{name} {mark(joint.drive, name)}{text} {_unit(joint, name)}".rstrip()


def other_settings(joint: Joint) -> list[str]:
    """Return, in words, the settings that are not the default and have no column in the table of gains."""
    servo, shown = joint.drive.servo, {*_IN_COLUMNS, *LAW_GAINS[joint.drive.servo.law]}
    shown |= set() if servo.notch2_hz else {"notch2_depth_db", "notch2_width"}
    names = [
        name
        for name, each in SERVO_SETTINGS.items()
        if name not in shown and getattr(servo, name) not in (None, each.default or 0.0)
    ]
    return [_in_words(joint, name) for name in names]


def gains_in_drive_units(joint: Joint) -> list[str]:
    gains = PRESETS[joint.drive.servo.preset].gains
    return [
        f"{gain.name} {mark(joint.drive, gain.setting)}{figure(gain.value(joint), 6)} {gain.unit(joint)}"
        for gain in gains
    ]


def gain_tables(model: Manipulator, left_out: Collection[str] = ()) -> list[GainTable]:
    """Return a table for each law that a motor of the model runs, but for some joints."""
    tables = []
    for name, law in LAWS.items():
        joints = [joint for joint in model.moving_joints if joint.has_motor and joint.drive.servo.law == name]
        joints = [joint for joint in joints if joint.name not in left_out]
        units = [(gain, SERVO_SETTINGS[gain].unit.format("rad", effort="N·m")) for gain in LAW_GAINS[name]]
        alike: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        for joint in joints:
            preset = PRESETS[joint.drive.servo.preset].title
            for title, words in (("Also", other_settings(joint)), (preset, gains_in_drive_units(joint))):
                alike.setdefault((title, tuple(words)), []).append(joint.name)
        details = [(", ".join(names), title, list(words)) for (title, words), names in alike.items() if words]
        tables += [GainTable(law.title, units, joints, details)] if joints else []
    return tables


def follow_settings(run: Run) -> tuple[Manipulator, list[Change]]:
    """Return the model with the settings, monitors and gravity of the last sample, and each change since the first."""
    start = run.snapshots[0]
    readback = readback_at(run, start)
    model = readback.tuned_model()
    drives, gravity = {joint.name: joint.drive for joint in model.moving_joints}, model.gravity
    changes: list[Change] = []
    latest: dict[tuple[str, str], int] = {}
    for event in run.events:
        command = event.command
        if event.order <= start.order or event.tick >= run.telemetry.ticks.stop:
            continue
        if isinstance(command, SetGravity):
            gravity = command.gravity
        if isinstance(command, SetMonitor):
            monitors = {each.kind: each for each in drives[command.joint].monitors}
            monitors[command.kind] = Monitor(command.kind, command.threshold, command.persistence, command.response)
            active = tuple(monitors[kind] for kind in MONITORS if kind in monitors and monitors[kind].threshold)
            drives[command.joint] = replace(drives[command.joint], monitors=active)
        if not isinstance(command, SetServo | SetEffortLimit):
            continue
        joint, old = model.joint(command.joint), drives[command.joint]
        if joint.mimic:  # it has no motor, so nothing changed
            continue
        if isinstance(command, SetServo):
            new = drives[joint.name] = changed_drive(joint.name, old, command.settings, run.model)
        else:
            new = drives[joint.name] = replace(old, effort_limit=command.limit)
        for name in (*SERVO_SETTINGS, "effort_limit"):
            if (value := _setting(new, name)) in (None, _setting(old, name)):
                continue
            place = latest.get((joint.name, name))
            if place is not None and event.time - changes[place].end < ONE_DRAG:
                changes[place] = replace(changes[place], end=event.time, after=value, steps=changes[place].steps + 1)
            else:
                latest[joint.name, name] = len(changes)
                unit = _unit(joint, name)
                changes.append(Change(event.time, event.time, joint.name, name, _setting(old, name), value, unit))
    drives = {name: readback.with_estimates(name, drive) for name, drive in drives.items()}
    return with_estimate_notes(replace(model.with_drives(drives), gravity=gravity)), changes

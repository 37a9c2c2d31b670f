"""Estimates: the drive values that MET fills in where a model gives none.

A drive lists each with the value that was filled in, so a value stops being an estimate as soon as it is changed.
A saved model leaves estimates out, and they are worked out afresh when it is opened.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from met_gui.files.parameters import parameters_of
from met_gui.model.drive import LAW_GAINS, Drive, Motor, Servo
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.notes import EstimateNote, RangeNote, list_names
from met_gui.model.presets import PRESETS

MARK = "≈"  # stands before an estimate, and before a figure that rests on one
GAINS = tuple(name for gains in LAW_GAINS.values() for name in gains)
# The gains are one design, so tuning one makes them all the user's. A drive that limits its integrator needs the last.
LOOP = (*GAINS, "integrator_limit")
# What ``servo.defaults.complete`` fills in, and what ``Drive`` holds while it is not given.
_BLANKS: dict[str, Any] = {
    **dict.fromkeys(("inertia", *GAINS, "dead_band")),
    **dict.fromkeys(("rate_limit", "acceleration_limit", "brake_effort")),
    **{"integrator_limit": 0.0, "feedforward": 1.0, "acceleration_from_effort": False},
}
_PRESET_VALUES = ("sample_hz", "rate_source", "rate_window", "rate_filter_hz", "current_lag")
ESTIMABLE = tuple(dict.fromkeys((*_BLANKS, *_PRESET_VALUES)))
_MOTOR, _SERVO = ({each.name for each in parameters_of(part)} for part in (Motor, Servo))

# The first release saved these notes in the file, beside the values that they are about.
_SAVED_NOTES = {
    "No rotor inertia is given for {}: a stand-in of at least a fifth of the joint's largest inertia is used.": (
        "inertia",
    ),
    "No gains are given for {}: they are estimated from the inertia.": (*LOOP, "dead_band"),
    "No velocity limit, or one of zero, is given for {}: 1 rad/s or 0.25 m/s is assumed.": ("rate_limit",),
    "No acceleration limit is given for {}: moves use half the spare effort, up to 5 rad/s² or 1 m/s².": (
        "acceleration_limit",
        "acceleration_from_effort",
    ),
    "No brake is given for {}: one that holds the effort limit and twice the weight is assumed.": ("brake_effort",),
}
_NOTES = {
    **{note: tuple(name for name in names if name != "dead_band") for note, names in _SAVED_NOTES.items()},
    "No sample rate is given for {}: the preset's usual one is assumed.": ("sample_hz",),
    "No current loop is given for {}: the preset's usual one is assumed.": ("current_lag",),
}


def value_of(drive: Drive, name: str) -> Any:
    """Return a value of the drive, of its motor or of its servo."""
    return getattr(drive.motor if name in _MOTOR else drive.servo if name in _SERVO else drive, name)


def _with_values(drive: Drive, values: Mapping[str, Any]) -> Drive:
    motor, servo = ({name: values[name] for name in values if name in part} for part in (_MOTOR, _SERVO))
    own = {name: values[name] for name in values if name not in motor and name not in servo}
    return replace(drive, motor=replace(drive.motor, **motor), servo=replace(drive.servo, **servo), **own)


def estimated(drive: Drive) -> tuple[str, ...]:
    """Return the names of the drive's values that are still MET's estimates."""
    changed = {name for name, value in drive.estimates if value_of(drive, name) != value}
    if changed.intersection(GAINS):
        changed.update(LOOP)
    return tuple(name for name, _ in drive.estimates if name not in changed)


def as_estimates(drive: Drive, names: Iterable[str]) -> Drive:
    """Return the drive with these values, as they are now, among its estimates."""
    names = {*estimated(drive), *names}
    values = ((name, value_of(drive, name)) for name in ESTIMABLE if name in names)
    return replace(drive, estimates=tuple((name, value) for name, value in values if value is not None))


def as_data(drive: Drive, names: Iterable[str] = ESTIMABLE) -> Drive:
    """Return the drive with these values no longer among its estimates."""
    kept = set(estimated(drive)).difference(names)
    return replace(drive, estimates=tuple(each for each in drive.estimates if each[0] in kept))


def filled_in(given: Drive, completed: Drive) -> Drive:
    """Return the completed drive, with all that the given one left blank among its estimates."""
    blanks = (name for name, blank in _BLANKS.items() if value_of(given, name) == blank != value_of(completed, name))
    return as_estimates(completed, blanks)


def from_preset(drive: Drive) -> list[str]:
    """Return the estimates that are the preset's usual values, which reading a file puts back."""
    preset = PRESETS[drive.servo.preset]
    usual = {**preset.defaults, "current_lag": preset.current_lag}
    return [name for name in estimated(drive) if usual.get(name) == value_of(drive, name)]


def with_blanks(drive: Drive, names: Iterable[str]) -> Drive:
    """Return the drive as it would be if these values were not given."""
    settings = PRESETS[drive.servo.preset].settings
    blanks = {name: _BLANKS[name] for name in names if name in _BLANKS and name not in settings}
    if "ki" not in blanks:
        blanks.pop("integrator_limit", None)  # without it, the drive would ignore the ki that is given
    return _with_values(as_data(drive, blanks), blanks)


def without_estimates(model: Manipulator) -> Manipulator:
    """Return the model as its user gave it. Only a preset's usual values stay, and they are still marked."""
    drives = {joint.name: with_blanks(joint.drive, estimated(joint.drive)) for joint in model.moving_joints}
    ranges = {note.joint: note for note in model.notes if isinstance(note, RangeNote)}

    def given(joint: Joint) -> Joint:
        if joint.mimic and (note := ranges.get(joint.name)):
            return replace(joint, limits=note.limits, stops=note.stops)
        return replace(joint, freedoms=tuple(map(given, joint.freedoms)))

    notes = tuple(note for note in model.notes if not isinstance(note, RangeNote))
    return with_estimate_notes(replace(model, joints=tuple(map(given, model.joints)), notes=notes).with_drives(drives))


def with_estimate_notes(model: Manipulator) -> Manipulator:
    """Return the model with a note for each kind of estimate that it has now, and for no other."""
    estimates = {joint.name: set(estimated(joint.drive)) for joint in model.moving_joints if joint.has_motor}
    count, notes = sum(not joint.mimic for joint in model.moving_joints), []
    for sentence, names in _NOTES.items():
        if joints := [joint for joint, found in estimates.items() if found.intersection(names)]:
            notes.append(EstimateNote(sentence.format("any joint" if len(joints) == count > 1 else list_names(joints))))
    others = tuple(note for note in model.notes if not isinstance(note, EstimateNote))
    return replace(model, notes=others).with_notes(notes)


def saved_estimates(model: Manipulator) -> tuple[Manipulator, dict[str, list[str]]]:
    """Return a model less the notes that the first release saved, and by joint the values that they were about."""
    found: dict[str, list[str]] = {}
    notes = list(model.notes)
    for sentence, names in _SAVED_NOTES.items():
        start, _, end = sentence.partition("{}")
        for note in model.notes:
            if not isinstance(note, EstimateNote) and note.startswith(start) and note.endswith(end):
                notes.remove(note)
                listed = note[len(start) : -len(end)]
                is_all = listed == "any joint" or re.search(r" and \d+ more$", listed)
                for joint in model.moving_joints:
                    if joint.has_motor and (is_all or joint.name in re.split(", | and ", listed)):
                        found.setdefault(joint.name, []).extend(names)
    return (replace(model, notes=tuple(notes)) if len(notes) < len(model.notes) else model), found


def mark(drive: Drive, *names: str) -> str:
    """Return what to put before a figure that is, or rests on, these values."""
    return MARK if set(names).intersection(estimated(drive)) else ""

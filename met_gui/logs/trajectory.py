"""Reading a trajectory, joint positions against time, from a table."""

import difflib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from met_gui.engine.commands import PlayTrajectory
from met_gui.engine.commands.base import checked_position
from met_gui.errors import MetError, unknown_name, within
from met_gui.logs import sampling
from met_gui.logs.files import LogFiles, read_tables
from met_gui.logs.headings import JointNames
from met_gui.logs.mapping import QUANTITIES
from met_gui.logs.proposal import Proposal, named_columns, plainness, propose_time
from met_gui.logs.recorded import is_export
from met_gui.logs.sampling import Signal
from met_gui.logs.table import Column, Table
from met_gui.logs.units import name_and_unit, si_unit_of, size_in_si
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.notes import list_names

_TOO_LITTLE = "a trajectory needs a column for at least one joint, and at least two rows of numbers"


def is_only_a_trajectory(source: LogFiles, model: Manipulator) -> bool:
    """Whether a CSV file has the time, positions of this arm's joints, and no other numbers that a log would want."""
    if len(source.tables) != 1 or (table := source.tables[0]).lines is None or not (time := propose_time(table)):
        return False
    motion = [each for each in named_columns(table, model) if each.assignment.quantity in ("position", "rate")]
    known = {each.column for each in (time, *motion)}
    others = [each for each in table.columns if each not in known and each.heading != "index"]
    names = JointNames([joint.name for joint in model.moving_joints])
    others = [  # a position of no joint may be a misspelt one, which reading the trajectory will say
        each
        for each in others
        if names.meaning(each.heading) or si_unit_of(name_and_unit(each.heading)[1]) not in ("rad", "m")
    ]
    return bool(motion) and not any(each.has_numbers and not each.fault for each in others)


def _position_columns(named: Sequence[Proposal]) -> dict[str, Proposal]:
    """Return each joint's column of positions, or failing that of commands."""
    chosen: dict[str, Proposal] = {}
    for quantity in ("position", "command"):
        for each in sorted((each for each in named if each.assignment.quantity == quantity), key=plainness):
            first = chosen.setdefault(each.assignment.joint, each)
            if first is not each and first.assignment.quantity == quantity and plainness(first) == plainness(each):
                raise MetError(f"two columns hold {each.assignment.joint}; remove one")
    return chosen


def _refuse_misspelt_joints(others: Sequence[Column], missing: Sequence[str], *, found_none: bool) -> None:
    folded = [joint.casefold() for joint in missing]
    for column in others:
        name, unit = name_and_unit(column.heading)
        could_be_one = si_unit_of(unit) in ("rad", "m") or (not unit and column.heading != "index")
        is_near = difflib.get_close_matches(name.casefold().removesuffix(".position"), folded, 1)
        if could_be_one and (is_near or found_none) and (unit or column.has_numbers or "°" in column.fault):
            raise unknown_name("joint", name, missing).at(f"the column {column.heading!r}")


def _times(table: Table, time: Proposal, notes: list[str]) -> Array:
    heading, unit = time.column.heading, time.assignment.unit
    if heading.casefold() in ("time", "t") and unit in ("", "s"):  # by the format's definition
        unit = "s"
    elif time.assumption:
        notes.append(time.assumption)
    times = time.column.numbers() * size_in_si(heading, unit, ("s",))
    if np.isnan(times).any():
        place = table.place(int(np.argmax(np.isnan(times))))
        raise MetError(f"{place}, column {heading!r}: the cell is empty or has no number; give each row its time")
    if len(back := np.flatnonzero(np.diff(times) < 0.0)):
        raise _out_of_order(table, times, back[0] + 1)
    return times


def _out_of_order(table: Table, times: Array, row: int) -> MetError:
    return MetError(
        f"{table.place(row)}: the time {times[row]:g} s does not follow {times[row - 1]:g} s; sort the rows by time"
    )


def _signal(times: Array, found: Proposal, joint: Joint, notes: list[str]) -> Signal:
    table, heading = found.table, found.column.heading
    values = found.column.numbers() * size_in_si(heading, found.assignment.unit, (joint.unit,))
    rows = np.flatnonzero(~np.isnan(values))
    if not len(rows):
        raise MetError(_TOO_LITTLE if len(times) < 2 else f"the column {heading!r} is empty; fill it or remove it")
    signal = Signal(times[rows], values[rows])
    if joint.unit == "rad" and (angles := sampling.unwrapped(signal, joint.drive.rate_limit or 0.0)) is not None:
        if joint.limits[0] <= angles.min() and angles.max() <= joint.limits[1]:
            notes.append(f"The column {heading!r} wraps round at a full turn, and was unwrapped.")
            signal = Signal(signal.times, angles)
        else:
            notes.append(
                f"The column {heading!r} seems to wrap round at a full turn. Unwrapped it would leave the range of "
                f"{joint.name}, so the joint goes the long way round."
            )
    if is_export(table):  # a joint can overshoot its limits, though no command may
        signal = Signal(signal.times, signal.values.clip(*joint.limits))
    for extreme in () if joint.mimic else (int(signal.values.argmin()), int(signal.values.argmax())):
        with within(table.place(rows[extreme])):
            checked_position(joint, float(signal.values[extreme]))
    steps, repeated = np.abs(np.diff(signal.values)), np.diff(signal.times) == 0.0
    if len(jumps := np.flatnonzero(repeated & (steps > 3.0 * steps[~repeated].max(initial=0.0)))):
        raise _out_of_order(table, times, rows[jumps[0] + 1])  # not a coarse clock, but two places at once
    if steps[repeated].any():
        notes.append("Rows with the same time were averaged.")
    return sampling.merged(signal, 0.0)


def _at_every_time(signal: Signal, times: Array) -> tuple[float, ...]:
    """Fill a sparse column along the curve that the joint will follow. Beyond its own ends it stands still."""
    from scipy.interpolate import PchipInterpolator

    if len(signal.times) == len(times):
        return tuple(signal.values.tolist())
    if len(signal.times) == 1:
        return (float(signal.values[0]),) * len(times)
    values = PchipInterpolator(*signal)(times.clip(signal.times[0], signal.times[-1]))
    values[np.searchsorted(times, signal.times)] = signal.values
    return tuple(values.clip(signal.values.min(), signal.values.max()).tolist())


def _left_out(columns: Sequence[Column], named: Sequence[Proposal]) -> list[str]:
    efforts = {each.column for each in named if QUANTITIES[each.assignment.quantity] == "torque"}
    torques = [each.heading for each in columns if each in efforts]
    others = [each.heading for each in columns if each not in efforts]
    notes = [f"Columns that were left out: {list_names(others)}."] if others else []
    if torques:
        notes.append(
            f"A trajectory has only positions, so the file's torques ({list_names(torques)}) were left out, and the "
            "run's torques are the model's. Open the file as a log to use them."
        )
    return notes


def read_trajectory(path: Path, model: Manipulator) -> PlayTrajectory:
    tables = read_tables(path)
    with within(path):
        table, named = max(
            ((table, list(named_columns(table, model))) for table in tables),
            key=lambda pair: sum(each.assignment.quantity == "position" for each in pair[1]),
        )
        if not (time := propose_time(table)):
            raise MetError(
                f"it has no {'time column' if table.has_header else 'header row'}; "
                "start the table with a header, such as time [s] and a name for each column"
            )
        chosen, notes = _position_columns(named), list(table.notes)
        known = {each.column for each in (time, *named)}
        if not is_export(table):  # which has the channels of a base, payloads, beams and so on
            missing = [joint.name for joint in model.moving_joints if joint.name not in chosen]
            _refuse_misspelt_joints(
                [each for each in table.columns if each not in known], missing, found_none=not chosen
            )
        elif alien := [
            c for c in table.columns if c not in known and name_and_unit(c.heading)[0].endswith(".position")
        ]:
            _refuse_misspelt_joints(alien, [joint.name for joint in model.moving_joints], found_none=True)
        times = _times(table, time, notes)
        signals = {
            name: _signal(times, each, model.joint(name), notes)
            for name, each in chosen.items()
            if not (is_export(table) and model.joint(name).passive)
        }
        if len(times := np.unique(times)) < 2 or not signals:
            raise MetError(_TOO_LITTLE)
    notes += [each.assumption for each in chosen.values() if each.assumption]
    if sparse := [name for name, signal in signals.items() if len(signal.times) < len(times)]:
        notes.append(f"The empty cells of {list_names(sparse)} were filled in between their neighbours.")
    used = {each.column for each in (time, *chosen.values())}
    notes += _left_out([column for each in tables for column in each.columns if column not in used], named)
    led = {joint.name for joint in model.moving_joints if joint.mimic and joint.mimic.leader in signals}
    positions = {name: _at_every_time(signal, times) for name, signal in signals.items() if name not in led}
    return PlayTrajectory(tuple(times.tolist()), positions, tuple(dict.fromkeys(notes)))

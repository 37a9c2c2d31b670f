"""Making a log from its files and a mapping."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from met_gui.engine.channels import Channel
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError, within
from met_gui.logs import gearing, sampling
from met_gui.logs.files import LogFiles, open_files
from met_gui.logs.log import NO_ARM, Log, channel_unit, origin_notes, stored_rows
from met_gui.logs.mapping import (
    QUANTITIES,
    TIME,
    Assignment,
    LogMapping,
    find_column,
    joint_and_quantity,
    mapping_from_channels,
)
from met_gui.logs.plausibility import doubts_about
from met_gui.logs.proposal import BY_JOINT_STATE, propose
from met_gui.logs.recorded import exported_run, is_export, log_of_run
from met_gui.logs.sampling import TURN, Signal
from met_gui.logs.table import MOST_VALUES, Column, Table
from met_gui.logs.units import SI, si_unit_of, size_in_si
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.recording.joint_channels import CHANNELS, Origin

Channels = Mapping[str, object] | LogMapping | None
_AT_THE_MOTOR = {"motor_angle": "rad", "motor_command": "rad", "motor_speed": "rad/s", "motor_torque": "N·m"}
_LARGEST_NUMBER = 1e30
_LONGEST_BRIDGE = 0.25  # [s] between two samples of a channel that is slower than the positions


def si_units(quantity: str, joint_unit: str) -> tuple[str, ...]:
    """Return the SI units that a quantity can be in, for a joint that moves in rad, in m, or in either if empty."""
    if quantity in (TIME, "current"):
        return ("s",) if quantity == TIME else ("A",)
    at_joint = tuple(
        channel_unit(QUANTITIES[quantity], unit) for unit in ([joint_unit] if joint_unit else ["rad", "m"])
    )
    return tuple(dict.fromkeys((_AT_THE_MOTOR[quantity], *at_joint))) if quantity in _AT_THE_MOTOR else at_joint


@dataclass(frozen=True, eq=False)
class _Mapped:
    """A column that is used, in SI and with its scale."""

    assignment: Assignment
    table: Table
    column: Column
    values: Array

    @property
    def channel(self) -> str:
        return QUANTITIES[self.assignment.quantity]


def _mapped(assignment: Assignment, tables: Sequence[Table], model: Manipulator | None) -> _Mapped:
    joint_unit = model.joint(assignment.joint).unit if model and assignment.joint else ""
    only_file = len({table.path for table in tables}) == 1  # so that a mapping serves the next log too
    table, column = find_column(tables, assignment.heading, "" if only_file else assignment.file)
    try:
        size = size_in_si(column.heading, assignment.unit, si_units(assignment.quantity, joint_unit))
    except MetError as error:
        raise error.with_hint("or give its unit in a mapping") from None
    if not column.has_numbers and not column.fault:
        raise MetError(f"the column {column.heading!r} has no numbers; leave it out")
    if np.nanmax(np.abs(column.numbers())) > _LARGEST_NUMBER:
        row = int(np.nanargmax(np.abs(column.values)))
        raise MetError(f"{table.place(row)}, column {column.heading!r}: {column.values[row]:g} is too large; remove it")
    return _Mapped(assignment, table, column, column.values * (size * assignment.scale))


def _completed(
    asked: Mapping[str, object], tables: Sequence[Table], model: Manipulator | None, notes: list[str]
) -> LogMapping:
    """Add to a script's mapping what the headings of the other columns say for certain. None leaves a channel out."""
    given = mapping_from_channels({key: value for key, value in asked.items() if value is not None}, tables)
    unwanted = [joint_and_quantity(str(key)) for key, value in asked.items() if value is None]
    named = [(each, *find_column(tables, each.heading, each.file)) for each in given.assignments]
    channels = {(each.joint, QUANTITIES.get(each.quantity)) for each in given.assignments}
    channels |= {(joint, QUANTITIES.get(quantity)) for joint, quantity in unwanted}
    timed, added = {table for each, table, _ in named if each.quantity == TIME}, []
    notes += [
        f"The column {each.heading!r} has no unit, and was taken to be in SI."
        for each, _, _ in named
        if each.unit == SI and each.scale == 1.0
    ]
    for proposal in propose(tables, model):
        each = proposal.assignment
        if any(proposal.column is column for _, _, column in named):
            continue
        if each.quantity == TIME:
            wanted = proposal.table not in timed and given.step is None
        else:  # a column without a unit is refused, unless the log can do without it
            is_needed = each.quantity != "rate" and not given.assignments and model is not None
            is_free = (each.joint, QUANTITIES[each.quantity]) not in channels
            wanted = is_free and (is_needed or each.unit == SI or bool(si_unit_of(each.unit)))
        if wanted:
            added.append(each)
            notes += [proposal.assumption] if proposal.assumption else []
    return replace(given, assignments=(*given.assignments, *added))


def _nothing_mapped(tables: Sequence[Table], model: Manipulator | None) -> MetError:
    if not any(column.has_numbers for table in tables for column in table.columns):
        return MetError("it has no rows of numbers; check that the logger was running")
    headings = list_names(dict.fromkeys(column.heading for table in tables for column in table.columns))
    joints = f" of {model.name} ({list_names(joint.name for joint in model.moving_joints)})" if model else ""
    return MetError(
        f"none of its columns ({headings}) is mapped to a joint{joints}; "
        f"{'check that this is the right arm, or ' * bool(model)}say in a mapping what each column holds"
    )


def _times_of(table: Table, clocks: Mapping[Table, Array], step: float | None, notes: list[str]) -> Array:
    if table in clocks:
        return clocks[table]
    if step:
        notes.append(f"There is no time column, and the rows were taken to be {step:g} s apart, as the mapping says.")
        return np.asarray(np.arange(table.rows) * step, float)
    for other, times in clocks.items():
        if other.rows == table.rows:
            notes.append(f"{table.path.name} has no time column, and was given that of {other.path.name}, row by row.")
            return times
    raise MetError(
        f"{table.path.name} has no time column; say in a mapping which column it is, or the time between rows"
    )


def _signals(
    table: Table, times: Array, columns: Sequence[_Mapped], origin: float, notes: list[str]
) -> dict[_Mapped, Signal]:
    """Return a table's columns against time, in order, without repeats and unwrapped."""
    rows = sampling.rows_in_order(table, times, notes)
    rows = rows[np.any([~np.isnan(each.values[rows]) for each in columns], axis=0)]  # other rows are of other topics
    times, values = times[rows] - origin, np.array([each.values[rows] for each in columns])
    same = (values[:, 1:] == values[:, :-1]) | (np.isnan(values[:, 1:]) & np.isnan(values[:, :-1]))
    repeats = np.append(False, (np.diff(times) == 0.0) & same.all(axis=0))
    for each, row in zip(columns, values, strict=True):
        known = ~np.isnan(row)
        if each.channel in ("position", "command") and si_unit_of(each.assignment.unit) != "m":
            for scale in dict.fromkeys((each.assignment.scale, 1.0)):  # it may wrap before its scale, or after it
                if (angles := sampling.unwrapped(Signal(times[known], row[known] / scale))) is not None:
                    row[known] = angles * scale
                    notes.append(f"The column {each.column.heading!r} wraps round at a full turn, and was unwrapped.")
    positions = [row for each, row in zip(columns, values, strict=True) if each.channel == "position"]
    if (even := sampling.without_jitter(times, positions)) is not None:
        notes.append(
            f"The time stamps are up to {np.abs(even - times).max():.2g} s off, since the motion is smoother with even "
            "steps. Even steps were used."
        )
        times = even
    else:
        if repeats.any():
            notes.append(f"Rows that repeat the one before were left out: {np.count_nonzero(repeats):,}.")
            times, values = times[~repeats], values[:, ~repeats]
        if shared := max(np.count_nonzero(np.diff(times[~np.isnan(row)]) == 0.0) for row in values):
            notes.append(f"Samples that share a time stamp with the one before were averaged with it: {shared:,}.")
    return {
        each: sampling.merged(Signal(times[~np.isnan(row)], row[~np.isnan(row)]), 0.0)
        for each, row in zip(columns, values, strict=True)
    }


def _on_one_grid(signals: Mapping[_Mapped, Signal], notes: list[str]) -> tuple[float, dict[_Mapped, Array]]:
    for each, signal in signals.items():
        if len(signal.times) < 2:
            raise MetError(f"the column {each.column.heading!r} has fewer than two samples in time; a log needs more")
    leading = [signal for each, signal in signals.items() if each.channel == "position"] or list(signals.values())
    finest = min(leading, key=lambda signal: sampling.usual_step(signal.times)).times
    step = sampling.grid_step(finest)
    first, last = min(s.times[0] for s in signals.values()), max(s.times[-1] for s in signals.values())
    first = finest[0] - step * np.floor((finest[0] - first) / step + 0.01)  # so that the finest lie on the grid
    count = int((last - first) / step + 0.01) + 1
    most = max(len(signal.times) for signal in signals.values())
    if count * len(signals) > MOST_VALUES or count > max(1000 * most, 10**6):
        raise MetError(
            f"it has {most:,} samples about {step:g} s apart, but spans {last - first:g} s; "
            "look for a wrong time stamp or files with different clocks, or cut the log at its gaps"
        )
    values, kinds = {}, dict[str, list[str]]()
    longest = max(_LONGEST_BRIDGE, sampling.GAP * step)  # a channel with a few stray samples is mostly gaps
    for each, (times, known) in signals.items():
        smooth = each.channel in ("position", "rate")
        values[each] = sampling.resampled(Signal(times - first, known), step, count, longest, smooth=smooth)
        if np.isnan(values[each]).all():
            raise MetError(f"the column {each.column.heading!r} has no two samples near in time; leave it out")
        for sentence in _sampling_notes(times - first, step, count, longest):
            kinds.setdefault(sentence, []).append(f"{each.assignment.joint}.{each.channel}")
    notes += [
        text.format("the log" if len(names) == len(values) else list_names(names)) for text, names in kinds.items()
    ]
    return step, values


def _sampling_notes(times: Array, step: float, count: int, longest_bridge: float) -> list[str]:
    """Return what was done to a channel, as sentences with a place for its name."""
    notes, gaps, steps = [], sampling.gaps_in(times, longest_bridge), np.diff(times)
    if len(gaps):
        longest = gaps[np.argmax(steps[gaps])]
        many = "is a gap" if len(gaps) == 1 else f"are {len(gaps):,} gaps"
        size = f"{'of' if len(gaps) == 1 else 'the longest of'} {steps[longest]:.3g} s at {times[longest]:.6g} s"
        notes.append(f"There {many} in {{}}, {size}. Nothing was filled in there.")
    if times[0] > 4 * sampling.usual_step(times) or times[-1] < count * step - 5 * sampling.usual_step(times):
        notes.append(f"There are samples of {{}} only from {times[0]:.6g} s to {times[-1]:.6g} s.")
    steps = np.delete(steps, gaps)
    if np.abs(steps / step - 1.0).max(initial=0.0) > 0.01:
        apart = " to ".join(dict.fromkeys(f"{1e3 * each:.4g}" for each in (steps.min(), steps.max())))
        notes.append(f"The samples of {{}} are {apart} ms apart, and were interpolated to one every {1e3 * step:g} ms.")
    return notes


def _at_joints(
    values: Mapping[_Mapped, Array], mapping: LogMapping, model: Manipulator | None, notes: list[str]
) -> dict[tuple[str, str], Array]:
    """Return each joint's channels, with what was measured at a motor brought to the joint."""
    ratios, found = gearing.gear_ratios(mapping, model), {}
    for channel in CHANNELS:
        columns = {each.assignment.joint: each for each in values if each.channel == channel}
        at_motors = {joint: values[each] for joint, each in columns.items() if each.assignment.quantity != channel}
        for joint, each in columns.items():
            if each.assignment.quantity == "current":
                constant = gearing.torque_constant(joint, mapping, model)
                at_motors[joint] = constant * values[each]
                notes.append(f"The torque of {joint} is from its current, at {constant:g} N·m/A.")
        geared = gearing.at_the_joints(at_motors, ratios, channel, is_torque=channel == "torque") if at_motors else {}
        for joint, each in columns.items():
            found[joint, channel] = geared.get(joint, values[each]) + each.assignment.offset
            if np.isnan(found[joint, channel]).all():
                raise MetError(f"the motors that turn {joint} have no samples at the same time; check their clocks")
    if motors := dict.fromkeys(each.assignment.joint for each in values if each.assignment.quantity != each.channel):
        spelt = (
            f"{joint} {ratios[joint][joint]:g}"
            + "".join(f" and {ratio:g} from {other}" for other, ratio in ratios[joint].items() if other != joint)
            + ("" if joint in mapping.ratios else " (the model's)")
            for joint in motors
        )
        notes.append(f"What was measured at the motors was brought to the joints by these ratios: {', '.join(spelt)}.")
    return found


def _same_turn(found: dict[tuple[str, str], Array], model: Manipulator | None) -> None:
    """Unwrapping leaves open which turn an angle is in. Choose the one in the joint's range, for its command too."""
    for (joint, channel), values in found.items():
        if channel == "position" and model and model.joint(joint).unit == "rad":
            (lower, upper), low, high = model.joint(joint).limits, np.nanmin(values), np.nanmax(values)
            values += next((k * TURN for k in (0, 1, -1) if lower <= low + k * TURN and high + k * TURN <= upper), 0.0)
        elif channel == "command" and (joint, "position") in found:
            turns = (found[joint, "position"] - values) / TURN
            if len(turns := turns[~np.isnan(turns)]) and abs((middle := np.median(turns)) - round(middle)) < 0.1:
                values += TURN * round(middle)


def _joint_unit(joint: str, mapping: LogMapping, model: Manipulator | None) -> str:
    if model:
        return model.joint(joint).unit
    stated = {si_unit_of(a.unit) for a in mapping.assignments if a.joint == joint and a.quantity in CHANNELS}
    turns, slides = bool(stated & {"rad", "rad/s", "N·m"}), bool(stated & {"m", "m/s", "N"})
    if turns and slides:
        raise MetError(f"some columns of {joint} are for a joint that turns, and some for one that slides; check them")
    return "rad" if turns else "m" if slides else ""


def _origin(columns: Sequence[_Mapped]) -> Origin:
    """Return where a joint's columns come from. They are taken for measurements unless their file says otherwise."""
    for each in columns:
        told = each.table.origins
        if told:  # by the joint's name in the file, which a mapping may have changed
            name = max((name for name in told if name in each.column.heading), key=len, default="")
            return told.get(name) or ("simulated" if set(told.values()) == {"simulated"} else "device")
        if is_export(each.table) or each.table.simulated:
            return "device" if ".device_" in each.column.heading else "simulated"
    return "measured"


def _mapped_log(source: LogFiles, model: Manipulator | None, mapping: LogMapping, notes: list[str]) -> Log:
    tables = source.tables
    for name in (*mapping.torque_constants, *(name for row in mapping.ratios.values() for name in row)):
        if model:
            model.joint(name)
    columns = [_mapped(each, tables, model) for each in mapping.assignments if each.quantity != TIME]
    if not columns:
        raise _nothing_mapped(tables, model)
    held: dict[str, _Mapped] = {}
    for each in columns:
        if (other := held.setdefault(name := f"{each.assignment.joint}.{each.channel}", each)) is not each:
            raise MetError(f"both {other.column.heading!r} and {each.column.heading!r} hold {name}; leave one out")
    used = list(dict.fromkeys(each.table for each in columns))
    stamps = [_mapped(each, tables, model) for each in mapping.assignments if each.quantity == TIME]
    clocks = {each.table: each.values + each.assignment.offset for each in stamps}
    if len(clocks) < len(stamps):
        raise MetError("two columns of one table hold the time; leave one out")
    times = {table: _times_of(table, clocks, mapping.step, notes) for table in used}
    if len(counts := {table.rows: table.path.name for table in used if table not in clocks}) > 1:
        rows = " and ".join(f"{count:,} in {name}" for count, name in counts.items())
        notes.append(f"The numbers of rows differ: {rows}. They were taken to start together.")
    origin = min(float(np.nanmin(each)) for each in times.values())
    signals: dict[_Mapped, Signal] = {}
    if origin:
        notes.append(f"Time is counted from the first sample, which is at {origin:.15g} s.")
    for table in used:
        signals |= _signals(table, times[table], [each for each in columns if each.table is table], origin, notes)
    step, values = _on_one_grid(signals, notes)
    found = _at_joints(values, mapping, model, notes)
    if any("was unwrapped" in note for note in notes):
        _same_turn(found, model)

    in_use = {each.column for each in (*columns, *stamps)}
    if left_out := [column.heading for table in tables for column in table.columns if column not in in_use]:
        notes.append(f"Columns that were left out: {', '.join(left_out)}.")
    joints = list(dict.fromkeys(each.assignment.joint for each in columns))
    joints = sorted(joints, key=model.joint_index) if model else joints
    channels = {
        Channel(f"{joint}.{name}", channel_unit(name, _joint_unit(joint, mapping, model))): found[joint, name]
        for joint in joints
        for name in CHANNELS
        if (joint, name) in found
    }
    origins = {joint: _origin([each for each in columns if each.assignment.joint == joint]) for joint in joints}
    notes[:0] = origin_notes(origins)
    rows_kept = stored_rows(channels, step)
    return Log(rows_kept, [], model or NO_ARM, [], source=source, origins=origins, notes=notes, mapping=mapping)


def needs_mapping(source: LogFiles) -> bool:
    """Whether the files are other than MET's own recording or export, which say what they hold."""
    return not source.recording and not (len(source.tables) == 1 and exported_run(source.tables[0]))


def make_log(source: LogFiles, model: Manipulator | None, channels: Channels = None) -> Log:
    """Return the log in opened files. A LogMapping is taken as it is; a dictionary adds to what the headings say."""
    with within(source.name):
        if source.recording and channels:
            raise MetError("it is one of MET's recordings, which needs no mapping; leave the mapping out")
        run = source.recording or (exported_run(source.tables[0]) if len(source.tables) == 1 and not channels else None)
        if run:
            log = log_of_run(run, source, model)
        else:
            notes = [note for table in source.tables for note in table.notes]
            if isinstance(channels, LogMapping):
                mapping = channels
                notes += [BY_JOINT_STATE] * any(
                    a.unit == SI and a.heading.endswith("/effort") for a in mapping.assignments
                )
            else:
                mapping = _completed(channels or {}, source.tables, model, notes)
            log = _mapped_log(source, model, mapping, notes)
        log.doubts, log.channels_given = doubts_about(log), channels
    log.notes = list(dict.fromkeys(log.notes + log.doubts))
    return log


def read_log(
    paths: Sequence[Path], model: Manipulator | None, channels: Channels = None, progress: Progress = no_progress
) -> Log:
    return make_log(open_files(paths, progress), model, channels)


def log_on(log: Log, model: Manipulator) -> Log:
    """Return the log as it would have been read for this arm: with its joints' names, units and gears, and checked."""
    return log if log.model is model else make_log(log.source, model, log.channels_given)

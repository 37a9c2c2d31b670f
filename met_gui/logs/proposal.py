"""Proposing a mapping from a log's headings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from met_gui.logs import headings
from met_gui.logs.headings import JointNames, Meaning, words_of
from met_gui.logs.mapping import QUANTITIES, TIME, Assignment
from met_gui.logs.table import Column, Table
from met_gui.logs.units import SI, name_and_unit, si_unit_of
from met_gui.model.manipulator import Manipulator

_EPOCH = (3e8, 5e9)  # [s] since 1970, for the years in which logs are made
_UNIT_NAMES = {"millis": "ms", "micros": "µs", "seconds": "s", "secs": "s", "sec": "s", "__time": "s", "%time": "ns"}
_JOINT_STATE_FIELDS = ("/position", "/velocity", "/effort")
BY_JOINT_STATE = (
    "JointState has no units, so SI was assumed, as ROS defines. Some drivers give a current as the effort."
)


@dataclass(frozen=True, eq=False)
class Proposal:
    """What one column seems to hold."""

    table: Table
    column: Column
    assignment: Assignment
    assumption: str = ""  # a sentence, if the heading leaves something open
    is_guess: bool = False  # of the joint or the quantity. Only a person may accept it


def _time_unit(column: Column) -> tuple[str, str]:
    """Return the unit, which is empty if it cannot be told, and what was assumed."""
    heading, times = column.heading, column.values[~np.isnan(column.values)]
    if unit := column.unit or name_and_unit(heading)[1] or _UNIT_NAMES.get(heading.casefold()):
        return unit, ""
    for unit, per_second in (("s", 1.0), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)):
        if len(times) and _EPOCH[0] < times[0] / per_second < _EPOCH[1] and np.ptp(times) < 0.01 * times[0]:
            return unit, f"The column {heading!r} has no unit. By its size it was taken for {unit} since 1970."
    if len(times) > 1 and np.ptp(times) / (len(times) - 1) >= 0.1:  # as likely milliseconds, or a count
        return "", ""
    return "s", f"The column {heading!r} has no unit, and was taken for seconds."


def propose_time(table: Table) -> Proposal | None:
    ranked = [(rank, column) for column in table.columns if (rank := headings.time_rank(column.heading)) is not None]
    # A stamp that was never filled in is constant, and one in another unit than time's is something else, as T [N·m].
    ranked = [(rank, each) for rank, each in ranked if si_unit_of(name_and_unit(each.heading)[1]) in ("", "s")]
    varying = [
        (rank, each) for rank, each in ranked if each.has_numbers and np.nanmax(each.values) > np.nanmin(each.values)
    ]
    if not ranked:
        return None
    column = min(varying or ranked, key=lambda pair: (not _time_unit(pair[1])[0], pair[0]))[1]
    unit, assumption = _time_unit(column)
    return Proposal(table, column, Assignment(column.heading, TIME, unit=unit, file=table.path.name), assumption)


def _proposal(table: Table, column: Column, meaning: Meaning, *, is_guess: bool = False) -> Proposal:
    is_ros = (
        not meaning.unit and headings.is_topic_path(column.heading) and column.heading.endswith(_JOINT_STATE_FIELDS)
    )
    unit = SI if is_ros else meaning.unit
    assignment = Assignment(column.heading, meaning.quantity, meaning.joint, unit, file=table.path.name)
    return Proposal(table, column, assignment, BY_JOINT_STATE * is_ros, is_guess)


def named_columns(table: Table, model: Manipulator | None) -> Iterator[Proposal]:
    """Yield a proposal for each column that names a joint and a quantity. Several may be for the same channel."""
    meaning_of = JointNames([j.name for j in model.moving_joints]).meaning if model else headings.meaning_without_arm
    time = propose_time(table)
    for column in table.columns:
        if not (time and column is time.column) and (meaning := meaning_of(column.heading)) and meaning.quantity:
            yield _proposal(table, column, meaning)


def _guesses(table: Table, model: Manipulator, taken: set[Column]) -> Iterator[Proposal]:
    """Match numbered columns to the joints in order, and give a lone joint whatever names a quantity."""
    joints = [joint.name for joint in model.moving_joints if joint.has_motor]
    free = [column for column in table.columns if column not in taken and column.has_numbers]
    numbered = {column: found for column in free if (found := headings.numbered_meaning(column.heading))}
    first = min(1, *(number for number, _ in numbered.values())) if numbered else 1
    for column in free:
        name, unit = name_and_unit(column.heading)
        if column in numbered and numbered[column][0] - first < len(joints):
            meaning = Meaning(joints[numbered[column][0] - first], numbered[column][1], unit)
            yield _proposal(table, column, meaning, is_guess=True)
        elif len(joints) == 1 and (quantity := headings.quantity_of(words_of(name), unit)):
            yield _proposal(table, column, Meaning(joints[0], quantity, unit), is_guess=True)


def _by_file_name(proposal: Proposal) -> Proposal:
    """Where a heading only names the joint, a file such as torques.csv may name the quantity."""
    assignment = proposal.assignment
    words = [word for word in words_of(proposal.table.path.stem) if headings.names_a_quantity(word)]
    if assignment.unit or headings.names_a_quantity(assignment.heading) or not words:
        return proposal
    quantity = headings.quantity_of(words, "") or assignment.quantity
    return replace(proposal, assignment=replace(assignment, quantity=quantity), is_guess=True)


def _is_filled(proposal: Proposal) -> bool:
    """A column with a unit and only text, such as 10°, counts, so that it is refused and not passed over."""
    return proposal.column.has_numbers or bool(proposal.column.fault and proposal.assignment.unit)


def plainness(proposal: Proposal) -> tuple[bool, bool, bool, bool]:
    """Order rivals for one channel: the lowest is taken."""
    each = proposal.assignment
    is_met_name = words_of(name_and_unit(each.heading)[0]) in (words_of(each.holds), words_of(each.joint))
    return not each.unit, proposal.is_guess, QUANTITIES[each.quantity] != each.quantity, not is_met_name


def propose(tables: Sequence[Table], model: Manipulator | None, *, guess: bool = False) -> list[Proposal]:
    """Return each table's time, and the best column for each channel. ``guess`` is for a form that a person checks."""
    times, rivals = [], []
    for table in tables:
        time, named = propose_time(table), [each for each in named_columns(table, model) if _is_filled(each)]
        if guess and model:
            named += _guesses(table, model, {each.column for each in (time, *named) if each})
            named = list(map(_by_file_name, named))
        rivals += named
        times += [time] if time else []
    best: dict[tuple[str, str], Proposal] = {}
    for each in sorted(rivals, key=plainness):
        channel = each.assignment.joint, QUANTITIES[each.assignment.quantity]
        first = best.setdefault(channel, each)
        if first is not each and plainness(first) == plainness(each):
            both = f"{first.column.heading!r} and {each.column.heading!r} could both be {'.'.join(channel)}"
            best[channel] = replace(first, assumption=f"{first.assumption} {both}; the first was taken.".strip())
    return times + list(best.values())

"""Reading and writing the keys of a ``[[requirement]]``. Files, scripts and the console's form all go through these."""

import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace

from met_gui.errors import MetError, unknown_name
from met_gui.files.parameters import checked_number
from met_gui.files.toml_file import validated
from met_gui.model.linkages import motor_joint
from met_gui.model.manipulator import Manipulator
from met_gui.scenario.requirements import (
    LOOPS,
    MARGINS,
    MEASURES,
    STEP_MEASURES,
    Requirement,
    check_step_measure,
    measure_unit,
)
from met_gui.scenario.schema import RequirementTable


def requirement_table(keys: Mapping[str, object]) -> RequirementTable:
    return validated(RequirementTable, deepcopy(dict(keys)))


def bound_suffixes(unit: str) -> tuple[str, ...]:
    """Return what may follow ``at_most`` and ``at_least`` for a measure in that unit."""
    return ("_deg", "_rad") if unit.startswith("rad") else ("",)


def read_requirement(
    table: RequirementTable, model: Manipulator, units: Mapping[str, str], run: range, step: float
) -> Requirement:
    """``units`` are those of the run's channels, and ``run`` is its ticks."""
    subject = read_subject(table, model, units, run, step)
    what, suffixes = subject.channel if subject.measure in MEASURES else subject.measure, bound_suffixes(subject.unit)
    bounds, in_degrees = {}, False
    for key in sorted(key for key in table.given if key.startswith(("at_least", "at_most"))):
        side = key.removesuffix("_deg").removesuffix("_rad")
        if key.removeprefix(side) not in suffixes:
            spellings = " or ".join(side + suffix for suffix in suffixes)
            raise MetError(f"{key} does not suit {what}, which is in {subject.unit or 'no unit'}; write {spellings}")
        if side in bounds:
            raise MetError(f"{side} is given in two units; keep one")
        bounds[side] = math.radians(getattr(table, key)) if key.endswith("_deg") else getattr(table, key)
        in_degrees |= key.endswith("_deg")
    if not bounds:
        raise MetError(f"it has no bound; add at_most{suffixes[0]} or at_least{suffixes[0]}")
    at_least, at_most = bounds.get("at_least", -math.inf), bounds.get("at_most", math.inf)
    if at_least > at_most:
        raise MetError("at_least is above at_most, so it could never pass; swap them")
    requirement = replace(subject, at_least=at_least, at_most=at_most, name=table.name)
    return requirement.in_degrees() if in_degrees else requirement


def read_subject(
    table: RequirementTable, model: Manipulator, units: Mapping[str, str], run: range, step: float
) -> Requirement:
    """Return what is to be measured, with no bounds."""
    if (measure := table.measure.casefold()) in MARGINS:
        return _margin(table, measure, model, run, step)
    if measure in MEASURES or measure in STEP_MEASURES:
        return _interval(table, measure, units, run, step)
    raise unknown_name("measure", table.measure, (*MEASURES, *STEP_MEASURES, *MARGINS))


def _tick(key: str, seconds: float | None, default: int, first: int, last: int, step: float) -> int:
    if seconds is None:
        return default
    tick = round(min(max(seconds / step, first - 1), last + 1))
    if not first <= tick <= last:
        checked_number(key, seconds, first * step, last * step, "s")
    return tick


def _interval(table: RequirementTable, measure: str, units: Mapping[str, str], run: range, step: float) -> Requirement:
    for key in sorted(table.given & {"joint", "loop", "at_s"}):
        raise MetError(f"{key} is for a margin; for the measure {measure}, give a channel, from_s and to_s")
    if table.channel is None:
        raise MetError('channel is missing; name one, such as "tool.x"')
    if table.channel not in units:
        raise unknown_name("channel", table.channel, units)
    end = _tick("to_s", table.to_s, run.stop, run.start + 1, run.stop, step)
    start = _tick("from_s", table.from_s, run.start, run.start, run.stop, step)
    if start >= end:
        raise MetError(f"from_s is {start * step:g}, which leaves no sample before {end * step:g} s; lower it")
    check_step_measure(measure, table.channel, units[table.channel], range(start, end))
    return Requirement(table.channel, measure, range(start, end), unit=measure_unit(measure, units[table.channel]))


def _margin(table: RequirementTable, measure: str, model: Manipulator, run: range, step: float) -> Requirement:
    for key in sorted(table.given & {"channel", "from_s", "to_s"}):
        raise MetError(f"{key} is not for a margin, which is of one loop at one time; give a joint and at_s")
    if table.joint is None:
        raise MetError("joint is missing; name the one whose loop it is")
    if not motor_joint(model, table.joint).has_motor:
        raise MetError(f"{table.joint} has no servo, so no margins; choose a driven joint")
    if table.loop not in (None, *LOOPS):
        raise unknown_name("loop", table.loop, LOOPS)
    tick = _tick("at_s", table.at_s, run.stop, run.start, run.stop, step)
    ticks = range(tick, min(tick + 1, run.stop))
    return Requirement(table.joint, measure, ticks, unit=MARGINS[measure], loop=table.loop or "")


def written_requirement(requirement: Requirement, step: float, origin: int = 0) -> dict[str, object]:
    """Return its table, for a scenario that starts at the tick ``origin``."""
    start, end = (round((tick - origin) * step, 9) for tick in (requirement.ticks.start, requirement.ticks.stop))
    table: dict[str, object] = {"name": requirement.name} if requirement.name else {}
    if requirement.is_margin:
        table |= {"joint": requirement.channel} | ({"loop": requirement.loop} if requirement.loop else {})
        table |= {"measure": requirement.measure} | ({} if requirement.is_at_end else {"at_s": start})
    else:
        table |= {"channel": requirement.channel, "measure": requirement.measure, "from_s": start, "to_s": end}
    suffix = "_deg" if requirement.per_si != 1.0 else bound_suffixes(requirement.unit)[-1]
    for key, bound in (("at_least", requirement.at_least), ("at_most", requirement.at_most)):
        if math.isfinite(bound):
            table[key + suffix] = float(f"{bound * requirement.per_si:.15g}") if suffix == "_deg" else bound
    return {key: int(v) if isinstance(v, float) and v.is_integer() and abs(v) < 1e15 else v for key, v in table.items()}


def rewrite_requirement(table: dict[str, object], old: Requirement, new: Requirement, step: float) -> None:
    """Change only the keys that differ, so that the others keep their comments and their defaults."""
    before, after = written_requirement(old, step), written_requirement(new, step)
    for key in table.keys() - after.keys():
        del table[key]
    for key, value in after.items():
        if value != before.get(key) or (key not in table and key.startswith(("at_least", "at_most"))):
            table[key] = value

"""A mapping while a person edits it: a row for every column, starting from what the headings propose."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from met_gui.errors import MetError
from met_gui.logs.files import LogFiles
from met_gui.logs.mapping import QUANTITIES, TIME, Assignment, LogMapping, find_column
from met_gui.logs.proposal import propose
from met_gui.logs.reader import si_units
from met_gui.logs.table import Column, Table
from met_gui.logs.units import SI, UNITS, name_and_unit
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names


@dataclass(eq=False)
class Row:
    """One column. With no quantity it is left out."""

    table: Table
    column: Column
    assignment: Assignment
    basis: str = ""  # for the assignment, where that is less than the heading's own word
    assumption: str = ""  # in a sentence, while the basis is "assumed"


class Draft:
    def __init__(self, source: LogFiles, model: Manipulator) -> None:
        self.source, self.model = source, model
        self.rows = [Row(table, each, self._unused(table, each)) for table in source.tables for each in table.columns]
        self._by_column = {row.column: row for row in self.rows}
        self.step: float | None = None
        self.ratios: dict[str, dict[str, float]] = {}
        self.torque_constants: dict[str, float] = {}
        for each in propose(source.tables, model, guess=True):
            row = self._by_column[each.column]
            row.basis = "guessed" if each.is_guess else "assumed" if each.assumption else ""
            row.assumption = each.assumption
            self._assign(row, each.assignment)

    def _unused(self, table: Table, column: Column) -> Assignment:
        unit, file = column.unit or name_and_unit(column.heading)[1], table.path.name * (len(self.source.paths) > 1)
        return Assignment(column.heading, "", unit=unit, file=file)

    def units_for(self, assignment: Assignment) -> list[str]:
        """Return the units that a column can be in. SI is for numbers that their scale brings to SI."""
        if not assignment.quantity:
            return []
        joint_unit = self.model.joint(assignment.joint).unit if assignment.joint else ""
        return [*(unit for each in si_units(assignment.quantity, joint_unit) for unit in UNITS[each]), SI]

    def _assign(self, row: Row, assignment: Assignment) -> None:
        unused, joint = self._unused(row.table, row.column), assignment.joint * (assignment.quantity != TIME)
        assignment = replace(assignment, joint=joint, file=unused.file)
        fitting = (unit for unit in (assignment.unit, unused.unit) if unit in self.units_for(assignment))
        row.assignment = replace(assignment, unit=next(fitting, ""))

    def change(self, rows: Iterable[Row], **changes: str | float) -> None:
        """Change fields of the rows' assignments. A unit that no longer fits is cleared, for the person to choose."""
        motors = [joint.name for joint in self.model.moving_joints if joint.has_motor]
        for row in rows:
            assignment = replace(row.assignment, **changes)  # type: ignore[arg-type]
            if assignment.quantity and not assignment.joint and len(motors) == 1:
                assignment = replace(assignment, joint=motors[0])
            row.basis = ""
            self._assign(row, assignment)

    def use(self, mapping: LogMapping, basis: str) -> None:
        """Take a whole mapping, or nothing of it if it does not fit the log and the arm."""
        one_file = len(self.source.paths) == 1
        found = {find_column(self.source.tables, a.heading, a.file * (not one_file))[1]: a for a in mapping.assignments}
        for joint in (*(each.joint for each in found.values() if each.joint), *mapping.ratios):
            self.model.joint(joint)
        for row in self.rows:
            row.basis = basis * (row.column in found)
            assignment = found.get(row.column) or self._unused(row.table, row.column)
            self._assign(row, replace(assignment, heading=row.column.heading))
        self.step, self.torque_constants = mapping.step, dict(mapping.torque_constants)
        self.ratios = {joint: dict(row) for joint, row in mapping.ratios.items()}

    @property
    def assumptions(self) -> list[str]:
        """Those of the proposal that the person has left as they were."""
        return [row.assumption for row in self.rows if row.basis == "assumed"]

    @property
    def lacks_time(self) -> bool:
        """Whether a table that is used has no column of time."""
        timed = {row.table for row in self.rows if row.assignment.quantity == TIME}
        return not timed or any(row.assignment.quantity and row.table not in timed for row in self.rows)

    def mapping(self) -> LogMapping:
        """Return the mapping, or say what is still to be chosen."""
        used = [row.assignment for row in self.rows if row.assignment.quantity]
        if not any(each.quantity in QUANTITIES for each in used):
            raise MetError("No column is mapped to a joint; select a column, and choose what it holds")
        if jointless := [each.heading for each in used if each.quantity != TIME and not each.joint]:
            raise MetError(f"Choose the joint of {list_names(jointless)}")
        if unitless := [each.heading for each in used if not each.unit]:
            raise MetError(f"Choose the unit of {list_names(unitless)}, which the log does not give")
        if self.lacks_time and not self.step and not any(each.quantity == TIME for each in used):
            raise MetError("There is no time column; choose one, or give the time between rows")
        step = self.step if self.lacks_time else None
        return LogMapping(tuple(used), step, dict(self.ratios), dict(self.torque_constants))

"""A mapping says what each of a log's columns holds. This is the value, its file, and a script's way to give one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from met_gui.errors import MetError, unknown_name, within
from met_gui.files import toml_file
from met_gui.files.parameters import checked_number
from met_gui.files.toml_file import Number, read_toml
from met_gui.files.toml_text import Inline, toml_text, write_toml_text
from met_gui.logs.table import Column, Table
from met_gui.logs.units import SI, known_unit, name_and_unit

TIME = "time"
# Each quantity that a column can hold, with the joint's channel that it gives.
QUANTITIES = {
    "position": "position",
    "command": "command",
    "rate": "rate",
    "torque": "torque",
    "motor_angle": "position",
    "motor_command": "command",
    "motor_speed": "rate",
    "motor_torque": "torque",
    "current": "torque",
}
_LARGEST = 1e18


@dataclass(frozen=True)
class Assignment:
    """One column's meaning. Its numbers are taken in ``unit``, times ``scale``; ``offset`` is added at the joint."""

    heading: str
    quantity: str  # TIME, or one of QUANTITIES
    joint: str = ""
    unit: str = ""  # empty until it is known
    scale: float = 1.0
    offset: float = 0.0  # in SI
    file: str = ""  # its name, where several files have the heading

    @property
    def holds(self) -> str:
        return f"{self.joint}.{self.quantity}" if self.joint else self.quantity


@dataclass(frozen=True)
class LogMapping:
    """The meaning of a log's columns. Ratios and torque constants that it lacks are the model's."""

    assignments: tuple[Assignment, ...] = ()
    step: float | None = None  # [s] between rows, where there is no time column
    # For each joint's motor: its turns for one of each joint that turns it.
    ratios: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    torque_constants: Mapping[str, float] = field(default_factory=dict)  # [N·m/A]

    def __post_init__(self) -> None:
        if self.step is not None:
            checked_number("the time between rows", self.step, 1e-9, 3600.0, "s")
        for each in self.assignments:
            checked_number(f"the offset of {each.holds}", each.offset, -_LARGEST, _LARGEST, "")
            if not checked_number(f"the scale of {each.holds}", each.scale, -_LARGEST, _LARGEST, ""):
                raise MetError(f"the scale of {each.holds} is zero; give what its column is multiplied by")
        for joint, row in self.ratios.items():
            for ratio in row.values():
                checked_number(f"the ratio of {joint}", ratio, -1e9, 1e9, "")
            if not row.get(joint):
                raise MetError(f"the ratio of {joint} is zero or missing; give its motor's turns for one of the joint")
        for joint, constant in self.torque_constants.items():
            checked_number(f"the torque constant of {joint}", constant, 1e-9, 1e9, "N·m/A")


def find_column(tables: Sequence[Table], heading: str, file: str = "") -> tuple[Table, Column]:
    """Return the column with a heading, which may be given without its unit or in another letter case."""
    if file and file not in (names := [table.path.name for table in tables]):
        raise unknown_name("file", file, dict.fromkeys(names))
    places = [(table, column) for table in tables if file in ("", table.path.name) for column in table.columns]
    exact = [place for place in places if place[1].heading == heading]
    folded = heading.casefold()
    loose = (p for p in places if folded in (p[1].heading.casefold(), name_and_unit(p[1].heading)[0].casefold()))
    if found := exact or list(loose):
        if len({table.path for table, _ in found}) > 1:
            example = f"{found[0][0].path.name}:{heading}"
            raise MetError(f"several files have a column {heading!r}; name its file too, as in {example!r}")
        if len(found) > 1:
            raise MetError(f"two columns are headed {heading!r}; rename one")
        return found[0]
    raise unknown_name("column", heading, (column.heading for _, column in places))


def joint_and_quantity(holds: str, also: Sequence[str] = ()) -> tuple[str, str]:
    joint, _, quantity = holds.rpartition(".")
    if holds == TIME or (joint and quantity in (*QUANTITIES, *also)):
        return joint, quantity
    if joint:
        raise unknown_name("quantity", quantity, (*QUANTITIES, *also)).at(repr(holds))
    raise MetError(f"{holds!r} is neither the time nor a joint's channel; write it as {holds + '.position'!r}")


def _assignment(joint: str, quantity: str, given: object, tables: Sequence[Table]) -> Assignment:
    name, *rest = given if isinstance(given, tuple | list) and given else (given,)
    if not isinstance(name, str) or len(rest) > 2:
        raise MetError(
            f"{given!r} will not do; give a column's name, (name, scale), (name, unit) or those and an offset"
        )
    file = next((table.path.name for table in tables if name.startswith(f"{table.path.name}:")), "")
    table, column = find_column(tables, name.removeprefix(f"{file}:") if file else name, file)
    unit, scale, offset = column.unit or name_and_unit(column.heading)[1], 1.0, rest[1] if len(rest) > 1 else 0.0
    if rest:
        unit, scale = (known_unit(rest[0]), 1.0) if isinstance(rest[0], str) else (SI, rest[0])
    return Assignment(column.heading, quantity, joint, unit or SI, scale, offset, table.path.name)


def mapping_from_channels(channels: Mapping[str, object], tables: Sequence[Table]) -> LogMapping:
    """Return the mapping that a script gives as a dictionary."""
    assignments, step = [], None
    ratios: dict[str, Mapping[str, float]] = {}
    constants: dict[str, float] = {}
    for key, given in channels.items():
        joint, quantity = joint_and_quantity(str(key), ("ratio", "torque_constant"))
        with within(f"channels[{key!r}]"):
            if quantity == TIME and isinstance(given, Real):
                step = float(given)
            elif quantity == "ratio":
                row = given if isinstance(given, Mapping) else {joint: given}
                ratios[joint] = {name: checked_number("a ratio", each, -1e9, 1e9, "") for name, each in row.items()}
            elif quantity == "torque_constant":
                constants[joint] = checked_number("a torque constant", given, 1e-9, 1e9, "N·m/A")
            else:
                assignments.append(_assignment(joint, quantity, given, tables))
    return LogMapping(tuple(assignments), step, ratios, constants)


class _ColumnTable(toml_file.Table):
    heading: str
    holds: str
    unit: str
    scale: Number = 1.0
    offset: Number = 0.0
    file: str = ""


_OWN = ""  # stands for the motor's own joint, where the file gives a plain number
_Ratios = Annotated[
    dict[str, Number], BeforeValidator(lambda given: given if isinstance(given, dict) else {_OWN: given})
]


class _MappingFile(toml_file.Table):
    step_s: Number | None = None
    column: list[_ColumnTable] = Field(default_factory=list)
    ratio: dict[str, _Ratios] = Field(default_factory=dict)
    torque_constant: dict[str, Number] = Field(default_factory=dict)


def read_mapping(path: Path) -> LogMapping:
    stored, assignments = read_toml(path, _MappingFile, kind="log mapping"), []
    with within(path):
        for each in stored.column:
            joint, quantity = joint_and_quantity(each.holds)
            unit = known_unit(each.unit)
            assignments.append(Assignment(each.heading, quantity, joint, unit, each.scale, each.offset, each.file))
        ratios = {joint: {name or joint: ratio for name, ratio in row.items()} for joint, row in stored.ratio.items()}
        return LogMapping(tuple(assignments), stored.step_s, ratios, stored.torque_constant)


def write_mapping(mapping: LogMapping, path: Path, *, overwrite: bool = False) -> None:
    columns = [
        {
            "heading": each.heading,
            "file": each.file or None,
            "holds": each.holds,
            "unit": each.unit,
            "scale": None if each.scale == 1.0 else each.scale,
            "offset": each.offset or None,
        }
        for each in mapping.assignments
    ]
    ratios = {joint: Inline(row) if len(row) > 1 else row[joint] for joint, row in mapping.ratios.items()}
    document = {
        "step_s": mapping.step,
        "ratio": ratios or None,
        "torque_constant": dict(mapping.torque_constants) or None,
        "column": columns or None,
    }
    write_toml_text(toml_text(document), path, overwrite=overwrite)

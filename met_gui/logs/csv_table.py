"""Reading CSV as programs, spreadsheets and people write it: any usual separator, decimal commas, a title above."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from met_gui.engine.telemetry import Progress
from met_gui.errors import MetError
from met_gui.files.spreadsheet import from_text_cell
from met_gui.logs.headings import time_rank
from met_gui.logs.table import SIMULATED_MARK, Column, Table, require_modest_size
from met_gui.logs.units import known_unit, name_and_unit, si_unit_of
from met_gui.model.geometry import Array
from met_gui.recording.joint_channels import origins_in

_SEPARATORS = ",;\t| "
_MOST_ROWS_ABOVE_HEADER = 100
_LONGEST_LINE = 1_000_000
_CELLS_AT_ONCE = 200_000
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_CLOCK = re.compile(r"(?:(\d{1,5}) days? )?(?:(\d{1,5}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:.*")
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "nat", "null", "none", "inf", "-inf", "+inf"}
_ERROR_CELL = re.compile(r"#+|#\S+")
_THOUSANDS = r"[+-]?[1-9][0-9]{{0,2}}[{0}][0-9]{{3}}$"
# For each decimal mark: a cell in which it may separate thousands instead, and one in which it cannot.
_AMBIGUOUS = {mark: re.compile("(?m)^" + _THOUSANDS.format(mark)) for mark in ".,"}
_PLAIN = {
    mark: re.compile(rf"(?m)^(?!{_THOUSANDS.format(mark)})[+-]?(?=[{mark}]?[0-9])[0-9]*[{mark}][0-9]*([eE][+-]?\d+)?$")
    for mark in ".,"
}
_ROSTOPIC_FIELD = re.compile(r"field\.(position|velocity|effort)(\d+)")


def _decoded(content: bytes) -> tuple[str, list[str]]:
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return content.decode("utf-16", "replace"), []
    if content.startswith(b"PK") and b"\0" in content[:100]:
        raise MetError("it is a workbook or an archive; save the sheet as CSV")
    if b"\0" in content[:1000]:
        raise MetError("it is not text; choose a CSV file, a MATLAB file or a ROS bag")
    try:
        return content.decode("utf-8-sig"), []
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace"), ["The file is not UTF-8, so it was read as Windows-1252."]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _split_header(line: str, separator: str) -> list[str]:
    line = re.sub(r"^\s*(#+|%\s|//)\s*", "", line) if not line.startswith(f"#{separator}") or separator == " " else line
    if separator != " ":
        return [from_text_cell(cell) for cell in _split(line, separator)]
    if other := next((each for each in ",;\t" if each in line), ""):  # NumPy writes the header as it is given
        return _split(line, other)
    return re.findall(r"[^\s\[(]+(?:\s*[\[(][^\])]{0,40}[\])])?\S*", line)


def _seconds(cell: str) -> float | None:
    """Return the time in a cell such as 12:30:05.25 or 2024-05-01 12:30:05.25."""
    if found := _CLOCK.fullmatch(cell):
        parts = (float((part or "0").replace(",", ".")) for part in found.groups())
        return sum(part * size for part, size in zip(parts, (86400, 3600, 60, 1), strict=True))
    if _DATE.fullmatch(cell):
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.replace("−", "-"))) or _seconds(cell) is not None


def _is_comment(cells: list[str]) -> bool:
    """A spreadsheet's errors, such as #REF!, begin like a comment and must not be passed over."""
    first = cells[0] if cells else ""
    return first.startswith(("#", "%")) and not _ERROR_CELL.fullmatch(first) and not any(map(_is_value, cells[1:]))


def _is_units_row(cells: list[str]) -> bool:
    return not any(map(_is_value, cells)) and any(si_unit_of(known_unit(cell.strip("[]()# "))) for cell in cells)


def _with_unit(heading: str, cell: str) -> str:
    """Add to a heading its cell in a row of units. If both give a unit and they differ, the column has neither."""
    unit, (name, own) = cell.strip("[]()# -"), name_and_unit(heading)
    if not heading or not unit or known_unit(unit) == own:
        return heading
    return f"{name} [{own} or {unit}]" if own and heading[-1] in "])" else f"{heading} [{unit}]"


@dataclass(frozen=True)
class _Layout:
    separator: str
    headings: list[str]  # none if there is no header
    first_line: int  # of the numbers, counting from 0


def _under(lines: list[tuple[int, str]], at: int, separator: str) -> _Layout | None:
    """Return the layout if this line is a header: numbers follow it, perhaps after comments or a row of units."""
    headings, last = _split_header(lines[at][1], separator), lines[at][0]
    for number, line in lines[at + 1 :]:
        cells = _split(line, separator)
        if last == lines[at][0] and len(cells) <= len(headings) and _is_units_row(cells):
            headings = [_with_unit(*pair) for pair in zip_longest(headings, cells, fillvalue="")]
            last = number
        elif line.lstrip().startswith(("#", "%")) and (separator == " " or _is_comment(cells)):
            if lines[at][1].lstrip().startswith(("#", "%")) and _names_the_time(_split_header(line, separator)):
                return None
        elif any(cells):
            return _Layout(separator, headings, last + 1) if any(map(_is_value, cells)) else None
    return _Layout(separator, headings, last + 1)


def _names_the_time(cells: list[str]) -> bool:
    """Whether a row is a header with the time in it, and not a line above one such as "Time,12:30"."""
    named = [cell for cell in cells if cell]
    if len(named) < 2 or (len(named) == 2 and any(map(_is_value, named))):
        return False
    return any(time_rank(cell) is not None for cell in named)


def _layout(lines: list[tuple[int, str]]) -> _Layout:
    last = next((line for _, line in reversed(lines) if not line.lstrip().startswith(("#", "%"))), "")
    usual = next((each for each in ";\t|," if each in last), " ")
    above = range(min(len(lines), _MOST_ROWS_ABOVE_HEADER))
    for separator in _SEPARATORS if usual == " " else _SEPARATORS[:-1]:
        for at in above:
            if _names_the_time(_split_header(lines[at][1], separator)) and (layout := _under(lines, at, separator)):
                return layout
    rows = [[] if line.lstrip().startswith(("#", "%")) else _split(line, usual) for _, line in lines]
    width = max(map(len, rows[-3:]), default=0)
    for at in above:
        filled = [cell for cell in rows[at] if cell]
        if len(rows[at]) == width and filled and 2 * sum(map(_is_value, filled)) >= len(filled):
            for header in (at - 2, at - 1) if at > 1 and _is_units_row(rows[at - 1]) else (at - 1,):
                if header >= 0 and (layout := _under(lines, header, usual)) and len(layout.headings) == width:
                    return layout
            return _Layout(usual, [], lines[at][0])
    raise MetError("it has no header row with numbers under it; start the table with one, such as time [s],elbow [deg]")


@dataclass
class _ColumnReader:
    """Gathers one column, a block of rows at a time."""

    heading: str
    blocks: list[Array] = field(default_factory=list)
    fault: str = ""
    is_clock: bool = False
    first_cell: str = ""
    marks: set[str] = field(default_factory=set)  # decimal marks in numbers that can be read only one way
    ambiguous: dict[str, str] = field(default_factory=dict)  # for each mark, the fault if it is not the decimal one

    def add(self, cells: tuple[str, ...], lines: list[int]) -> None:
        self.first_cell = self.first_cell or cells[0]
        text = "\n".join(cell.replace("\n", " ") for cell in cells).replace("−", "-")
        for mark in ".,":
            if mark in text and mark not in self.marks:
                if _PLAIN[mark].search(text):
                    self.marks.add(mark)
                elif mark not in self.ambiguous and (found := _AMBIGUOUS[mark].search(text)):
                    cell, line = found[0], lines[text.count("\n", 0, found.start())]
                    self.ambiguous[mark] = (
                        f"line {line}, column {self.heading!r}: {cell!r} could mean {float(cell.replace(',', '.')):g} "
                        f"or {cell[:-4]}{cell[-3:]}; use one decimal mark and no thousands separator"
                    )
        if "_" not in text:  # Python would take 1_000
            with suppress(ValueError):
                self.blocks.append(np.array([float(cell or "nan") for cell in text.replace(",", ".").split("\n")]))
                return
        self.blocks.append(np.array([self._value(cell, line) for cell, line in zip(cells, lines, strict=True)]))

    def _value(self, cell: str, line: int) -> float:
        if _NUMBER.fullmatch(plain := cell.replace("−", "-")):
            return float(plain.replace(",", "."))
        if (seconds := _seconds(cell)) is not None:
            self.is_clock = True
            return seconds
        if not self.fault and cell.casefold() not in _MISSING:
            self.fault = (
                f"line {line}, column {self.heading!r}: {cell[:40]!r} is not a plain number; "
                "give a number, with no unit or thousands separator"
            )
        return math.nan

    def column(self, decimal_marks: set[str]) -> Column:
        unclear = next((fault for mark, fault in self.ambiguous.items() if mark not in decimal_marks), "")
        values = np.concatenate([np.zeros(0), *self.blocks])
        return Column(self.heading, values, self.fault or unclear, "s" * self.is_clock)


def _rows(body: str, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    """Yield each row of numbers with its line."""
    stream = io.StringIO(body)
    if layout.separator == " ":
        numbered = enumerate(stream, layout.first_line + 1)
        yield from ((n, line.split()) for n, line in numbered if line.strip() and line.lstrip()[0] not in "#%")
        return
    reader = csv.reader(stream, delimiter=layout.separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _is_comment(cells):
                yield layout.first_line + reader.line_num, cells
    except csv.Error as error:
        raise MetError(f"line {layout.first_line + reader.line_num} is not CSV ({error}); check its quotes") from error


def _read_any(path: Path, body: str, layout: _Layout, headings: list[str], progress: Progress) -> Table:
    readers, lines, notes = [_ColumnReader(heading) for heading in headings], [], []
    rows, count, width = _rows(body, layout), body.count("\n") + 1, len(headings)
    while block := list(islice(rows, _CELLS_AT_ONCE // width + 1)):
        progress((block[0][0] - layout.first_line) / count)
        if block[-1][0] == layout.first_line + count and len(block) > 2 and len(block[-1][1]) < len(block[-2][1]):
            notes.append(f"Line {block.pop()[0]} is cut short, and was left out.")
        if stray := next((line for line, cells in block if any(cells[width:])), None):
            raise MetError(
                f"line {stray} has a value under no heading; head that column, "
                "or save with semicolons if the numbers have decimal commas"
            )
        numbers = [line for line, _ in block]
        padded = (cells + [""] * (width - len(cells)) for _, cells in block)
        for reader, cells in zip(readers, zip(*padded, strict=False), strict=False):
            reader.add(cells, numbers)
        lines += numbers
    marks = {mark for reader in readers for mark in reader.marks}
    marks = marks or {",": {"."}, ";": {","}, " ": {"."}}.get(layout.separator, set())
    names = {reader.heading: reader.first_cell for reader in readers}
    columns = [_with_joint_name(reader.column(marks), names) for reader in readers]
    return Table(path, columns, np.array(lines, np.int64), notes)


def _with_joint_name(column: Column, first_row: dict[str, str]) -> Column:
    """`rostopic echo -p` numbers a JointState's columns, and gives the names in columns of their own."""
    found = _ROSTOPIC_FIELD.fullmatch(column.heading)
    joint = found and first_row.get(f"field.name{found[2]}")
    return replace(column, heading=f"/field/{joint}/{found[1]}") if found and joint else column


def _read_plain(path: Path, body: str, layout: _Layout, headings: list[str]) -> Table | None:
    """Read a table that holds nothing but numbers with decimal points, which NumPy does several times as fast."""
    separator, lines = layout.separator, body.rstrip().split("\n")
    if not lines[0].strip() or (separator not in ", " and not _PLAIN["."].search(body[:9999].replace(separator, "\n"))):
        return None
    try:
        rows = np.loadtxt(lines, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
    except ValueError:
        return None
    if rows.shape != (len(lines), len(headings)):
        return None
    columns = [Column(heading, values) for heading, values in zip(headings, rows.T, strict=True)]
    return Table(path, columns, np.arange(len(rows), dtype=np.int64) + layout.first_line + 1)


def _named(columns: list[Column], has_header: bool) -> list[Column]:
    """Give a name to each column without a heading, and drop those that are wholly empty."""
    named = []
    for number, column in enumerate(columns, 1):
        column.values[np.isinf(column.values)] = np.nan
        if column.heading:
            named.append(column)
        elif column.has_numbers or column.fault:
            name = "index" if has_header and number == 1 else f"column {number}"
            named.append(replace(column, heading=name, fault=column.fault.replace("column ''", name)))
    clocks = [column for column in named if column.unit == "s" and not name_and_unit(column.heading)[1]]
    if clocks and all(time_rank(column.heading) is None for column in named):
        named[named.index(clocks[0])] = replace(clocks[0], heading="time")
    return named


def read_csv(path: Path, progress: Progress) -> Table:
    text, notes = _decoded(path.read_bytes())
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\0")  # a power cut can leave zeros
    filled = ((number, line.rstrip("\n")) for number, line in enumerate(io.StringIO(text[: 10**7])) if line.strip())
    top = list(islice(filled, _MOST_ROWS_ABOVE_HEADER + 20))
    for number, line in top:
        if len(line) > _LONGEST_LINE:
            raise MetError(f"line {number + 1} is over {_LONGEST_LINE:,} characters long; give each sample a row")
        require_modest_size(1, max(len(line.split()) // 4, *map(line.count, _SEPARATORS[:-1])) + 1)
    layout = _layout(top[:-1] if len(text) > 10**7 and len(top) > 2 else top)
    *above, body = (text + "\n" * (text.count("\n") < layout.first_line)).split("\n", layout.first_line)
    headings = layout.headings or [""] * len(_split(body.partition("\n")[0], layout.separator))
    require_modest_size(body.count("\n"), len(headings))
    table = _read_plain(path, body, layout, headings) or _read_any(path, body, layout, headings, progress)
    return replace(
        table,
        columns=_named(table.columns, bool(layout.headings)),
        notes=notes + table.notes,
        has_header=bool(layout.headings),
        simulated=any(SIMULATED_MARK.casefold() in line.casefold() for line in above),
        origins=origins_in("".join(above)),
    )

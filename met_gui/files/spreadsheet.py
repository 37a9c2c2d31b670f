"""CSV as spreadsheets and people write it: any usual separator, decimal commas, blank rows, a title above."""

import csv
import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from met_gui.errors import MetError
from met_gui.files.places import read_text

LARGEST_SHEET = 200_000_000  # [bytes]
_SEPARATORS = ",;\t|"
_MOST_ROWS_ABOVE_HEADER = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_ERROR_CELL = re.compile(r"#+|#\S+")
_LIKE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def as_text_cell(text: str) -> str:
    """Return text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def from_text_cell(cell: str) -> str:
    return cell[1:] if as_text_cell(cell[1:]) == cell else cell


@dataclass(frozen=True)
class Sheet:
    """A CSV table, with its cells as text."""

    headings: dict[int, str]  # by column; columns that are wholly empty are left out
    rows: list[list[str]]
    lines: list[int]  # of the file, for each row
    separator: str

    def numbers(self, column: int) -> list[float]:
        values = []
        for line, row in zip(self.lines, self.rows, strict=True):
            cell = row[column].replace("−", "-") if column < len(row) else ""
            place = f"line {line}, column {self.headings[column]!r}"
            if not _NUMBER.fullmatch(cell) or not math.isfinite(value := float(cell.replace(",", "."))):
                problem = f"{cell[:40]!r} is not a plain number" if cell else "the cell is empty"
                raise MetError(f"{place}: {problem}; give a number, with no unit or thousands separator")
            if _LIKE_THOUSANDS.fullmatch(cell) and cell[-4] not in self._decimal_marks:
                meanings = f"{value:g} or {cell[:-4]}{cell[-3:]}"
                raise MetError(
                    f"{place}: {cell!r} could mean {meanings}; use one decimal mark and no thousands separator"
                )
            values.append(value)
        return values

    def is_words(self, column: int) -> bool:
        """Return whether no cell of a column even begins as a number."""
        return not any(_NUMBER.match(row[column].replace("−", "-")) for row in self.rows if column < len(row))

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that numbers which can be read only one way use. With none, the separator's custom decides."""
        plain = (cell for row in self.rows for cell in row if not _LIKE_THOUSANDS.fullmatch(cell))
        marks = {mark for cell in plain if _NUMBER.fullmatch(cell) for mark in ".," if mark in cell}
        return marks or {",": {"."}, ";": {","}}.get(self.separator, set())


def read_sheet(path: Path, is_key_heading: Callable[[str], bool], key_example: str) -> Sheet:
    """Return the table under the first row that has the key heading and at least one more."""
    text = read_text(path, kind="CSV", largest=LARGEST_SHEET)
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        try:
            for header in islice(filter(any, rows), _MOST_ROWS_ABOVE_HEADER):
                headings = {column: from_text_cell(cell) for column, cell in enumerate(header) if cell}
                if len(headings) > 1 and any(map(is_key_heading, headings.values())):
                    body = [(reader.line_num, row) for row in rows if any(row) and not _is_comment(row)]
                    return _checked(Sheet(headings, [row for _, row in body], [n for n, _ in body], separator), path)
        except csv.Error as error:
            raise MetError(f"{path}: line {reader.line_num} is not CSV ({error}); check its quotes") from error
    raise MetError(
        f"{path} has no header row; start the table with one, such as {key_example} and a name for each column"
    )


def _is_comment(row: list[str]) -> bool:
    """A spreadsheet's errors, such as #REF!, begin like a comment and must not be passed over."""
    return row[0].startswith("#") and not _ERROR_CELL.fullmatch(row[0]) and not any(map(_NUMBER.fullmatch, row[1:]))


def _checked(sheet: Sheet, path: Path) -> Sheet:
    for line, row in zip(sheet.lines, sheet.rows, strict=True):
        if any(cell and column not in sheet.headings for column, cell in enumerate(row)):
            raise MetError(
                f"{path}: line {line} has a value under no heading; head that column, "
                "or save with semicolons if the numbers have decimal commas"
            )
    return sheet

"""The Cases panel: a study's table, which sorts by any column."""

import textwrap
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QAbstractItemView, QTableView, QWidget

from met_gui.console import theme
from met_gui.console.formatting import printable, tooltip
from met_gui.console.widgets.parts import button, describe, row, vbox
from met_gui.console.workspaces.studies.editor import StudyEditor

if TYPE_CHECKING:
    from met_gui.analysis.studies.findings import Findings

_Index = QModelIndex | QPersistentModelIndex
_Role, _Align = Qt.ItemDataRole, Qt.AlignmentFlag
_ROOT = QModelIndex()


def _heading(title: str, unit: str) -> str:
    return "\n".join([*textwrap.wrap(printable(title), 14, max_lines=3, placeholder="…"), unit])


class CasesModel(QAbstractTableModel):
    """A row for each case that has run: its number, its result, its parameters, its requirements and any message."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.findings: Findings | None = None
        self.numbers: list[int] = []  # of the rows
        self._headings: list[str] = []

    def show_findings(self, findings: "Findings | None") -> None:
        self.beginResetModel()
        self.findings, self.numbers, self._headings = findings, [], []
        if findings:
            named = [(each.title, each.unit) for each in findings.study.plan.parameters]
            named += [(each.title, each.requirement.unit) for each in findings.requirements]
            self._headings = ["Case", "Result", *(_heading(*each) for each in named), "Message"]
            self.numbers = list(findings.outcomes)
        self.endResetModel()

    def _cells(self, number: int) -> list[Any]:
        assert self.findings
        outcome, asked = self.findings.outcomes[number], self.findings.study.scenario.requirements
        values = [None if v is None else v * each.per_si for v, each in zip(outcome.values, asked, strict=True)]
        return [number + 1, outcome.status, *self.findings.study.cases[number], *values, self.findings.message(number)]

    def _fails(self, number: int, column: int) -> bool:
        assert self.findings
        outcome, asked = self.findings.outcomes[number], self.findings.study.scenario.requirements
        if 0 <= (place := column - (len(self._headings) - 1 - len(asked))) < len(asked):
            return outcome.fails(place, asked[place])
        return column == 1 and outcome.status != "passed"

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.numbers)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self._headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> object:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == _Role.TextAlignmentRole:
            of_text = section in (1, len(self._headings) - 1)
            return _Align.AlignBottom | (_Align.AlignLeft if of_text else _Align.AlignRight)
        return self._headings[section] if role == _Role.DisplayRole else None

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> object:
        number, column = self.numbers[index.row()], index.column()
        if role == _Role.ForegroundRole:
            return theme.current().colour("alarm" if self._fails(number, column) else "text")
        if role not in (_Role.DisplayRole, _Role.TextAlignmentRole, _Role.ToolTipRole):
            return None
        cell = self._cells(number)[column]
        if role == _Role.TextAlignmentRole:
            return _Align.AlignVCenter | (_Align.AlignLeft if isinstance(cell, str) else _Align.AlignRight)
        if role == _Role.ToolTipRole:
            return tooltip(str(cell)) if cell else None
        text = (
            "–"
            if cell is None
            else f"{cell:.6g}".replace("inf", "∞")
            if isinstance(cell, float)
            else printable(str(cell))
        )
        return f"{theme.MARKS['alarm']} {text}" if self._fails(number, column) else text

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        def key(number: int) -> Any:
            cell = self._cells(number)[column]
            return cell is None, 0.0 if cell is None else cell

        if 0 <= column < len(self._headings):
            self.beginResetModel()
            self.numbers.sort(key=key, reverse=order == Qt.SortOrder.DescendingOrder)
            self.endResetModel()


class CasesPanel(QWidget):
    def __init__(self, editor: StudyEditor) -> None:
        super().__init__()
        self._editor, self.cases = editor, CasesModel(self)
        self.table = QTableView(sortingEnabled=True, showGrid=False, wordWrap=False)
        self.table.setTabKeyNavigation(False)
        describe(self.table, "Cases", "Every case that has run. A heading sorts them, and a double click plays one")
        self.table.setModel(self.cases)
        self.table.setFont(theme.text_font(0.9))
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.horizontalHeader().setResizeContentsPrecision(50)
        buttons = row(button(editor.open_worst), button(editor.open_chosen), None, button(editor.export))
        vbox(self, (self.table, 1), buttons, margins=(8, 0, 8, 6), spacing=4)
        self.table.selectionModel().currentRowChanged.connect(self._choose)
        self.table.activated.connect(lambda index: editor.open_case(self.cases.numbers[index.row()]))
        self.cases.modelReset.connect(self._mark_chosen)
        editor.found.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        if self._editor.findings is not self.cases.findings:
            self.cases.show_findings(self._editor.findings)
            self.table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
            self.table.resizeColumnsToContents()
        self._mark_chosen()

    def _mark_chosen(self) -> None:
        if self._editor.case in self.cases.numbers:
            place = self.cases.numbers.index(self._editor.case)
            if place != self.table.currentIndex().row():
                self.table.setCurrentIndex(self.cases.index(place, 0))

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid() and self.cases.numbers[index.row()] != self._editor.case:
            self._editor.choose_case(self.cases.numbers[index.row()])

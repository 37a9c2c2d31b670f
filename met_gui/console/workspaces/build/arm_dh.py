"""The Arm page's Denavit-Hartenberg table, whose cells are typed over or pasted from a spreadsheet."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QApplication, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import Choice, button, describe, fill_choice, row, vbox
from met_gui.console.workspaces.build.editor import BuildEditor
from met_gui.console.workspaces.build.form import figures
from met_gui.console.workspaces.common import enable
from met_gui.errors import MetError
from met_gui.files.toml_document import Data
from met_gui.model.editing.dh_table import COLUMNS, cell, dh_rows, paste_rows, set_cell, set_convention
from met_gui.model.editing.links import links_following
from met_gui.model.editing.tree import add_joint, remove_joint

_HEADINGS = ("Joint", "Type", "θ (°)", "d (m)", "a (m)", "α (°)", "Lower", "Upper")
_CONVENTIONS = {"standard_dh": "Standard: Rz(θ) Tz(d) Tx(a) Rx(α)", "modified_dh": "Modified: Rx(α) Tx(a) Rz(θ) Tz(d)"}
_HOW = (
    "Type over a cell, or paste from a spreadsheet. With headings (a, alpha, d, theta, in any order), what is "
    "pasted becomes the whole table. Limits are in degrees, or in metres for a prismatic joint."
)
_NO_ROWS = "This arm's joints are placed by position and rotation. New ▸ Arm from a DH table starts one that has rows."


class DhTab(QWidget):
    def __init__(self, editor: BuildEditor) -> None:
        super().__init__()
        self._editor = editor
        self.convention = Choice("Convention", "How the same numbers are read")
        self.convention.activated.connect(
            lambda: self._edit(
                "Change the convention", lambda data: set_convention(data, self.convention.currentData())
            )
        )
        self.table = table = QTableWidget(0, len(COLUMNS))
        describe(table, "DH table", "A row for each joint, from the base")
        table.setHorizontalHeaderLabels(_HEADINGS)
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        table.itemChanged.connect(self._take_cell)
        table.currentCellChanged.connect(self._select)
        self.add = editor.action("Add a row", "Add a joint after the selected one", self._add)
        self.remove = editor.action("Remove", "Remove the selected joint and its link", self._remove)
        self.copy = editor.action("Copy", "Copy the whole table, for a spreadsheet", self._copy)
        self.paste = editor.action("Paste", "Paste rows from a spreadsheet", self._paste)
        for each, key in ((self.copy, QKeySequence.StandardKey.Copy), (self.paste, QKeySequence.StandardKey.Paste)):
            each.setShortcut(key)
            each.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            table.addAction(each)
        self.refusal, self._how = Remark("Refusal"), Remark("How to")
        top = row((self.convention, 1), *map(button, (self.add, self.remove, self.copy, self.paste)), spacing=3)
        vbox(self, top, self.refusal, (table, 1), self._how, spacing=4)

    def refresh(self) -> None:
        key, rows = dh_rows(self._editor.document.data)
        fill_choice(self.convention, _CONVENTIONS, key)
        with QSignalBlocker(self.table):
            self.table.setRowCount(len(rows))
            for line, texts in enumerate(self._texts()):
                for column, text in enumerate(texts):
                    if (item := self.table.item(line, column)) is None:
                        self.table.setItem(line, column, item := QTableWidgetItem())
                        side = Qt.AlignmentFlag.AlignRight if column > 1 else Qt.AlignmentFlag.AlignLeft
                        item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
                    item.setText(text)
                if rows[line]["child"] == self._editor.link and line != self.table.currentRow():
                    self.table.setCurrentCell(line, max(self.table.currentColumn(), 0))
        enable(self.convention, self.add, self.copy, self.paste, when=bool(rows))
        self.remove.setEnabled(len(rows) > 1)
        self.refusal.say("")
        self._how.say(_HOW if rows else _NO_ROWS, "muted")

    def _texts(self) -> list[list[str]]:
        key, rows = dh_rows(self._editor.document.data)
        values = ([cell(joint, key, column) for column in COLUMNS] for joint in rows)
        return [[each if isinstance(each, str) else figures(each) for each in line] for line in values]

    def _edit(self, title: str, change: Callable[[Data], object]) -> None:
        document = self._editor.document
        try:
            with (
                document.edit(title) as data,
                links_following(data, document.path.parent, stretch=self._editor.stretches),
            ):
                change(data)
        except MetError as error:
            self.refresh()
            self.refusal.say(str(error), "alarm")
        else:
            self.refresh()

    def _row(self, data: Data) -> Data:
        return dh_rows(data)[1][self.table.currentRow()]

    def _select(self) -> None:
        if self.table.currentRow() >= 0:
            self._editor.select_link(self._row(self._editor.document.data)["child"])

    def _take_cell(self, item: QTableWidgetItem) -> None:
        line, column, text = item.row(), COLUMNS[item.column()], item.text().strip()

        def change(data: Data) -> None:
            key, rows = dh_rows(data)
            set_cell(data, rows[line], key, column, text)

        self._edit(f"Set DH {column}", change)

    def _add(self) -> None:
        tool, folder = self._editor.document.value.tool, self._editor.document.path.parent
        self._edit("Add a joint", lambda data: add_joint(data, self._row(data)["child"], tool, folder))
        self.table.setCurrentCell(self.table.currentRow() + 1, 0)

    def _remove(self) -> None:
        self._edit("Remove a joint", lambda data: remove_joint(data, self._row(data)["name"]))

    def _copy(self) -> None:
        QApplication.clipboard().setText("".join("\t".join(line) + "\n" for line in (_HEADINGS, *self._texts())))

    def _paste(self) -> None:
        document, text = self._editor.document, QApplication.clipboard().text()
        place = max(self.table.currentRow(), 0), max(self.table.currentColumn(), 0)
        tool, folder, stretch = document.value.tool, document.path.parent, self._editor.stretches
        self._edit("Paste rows", lambda data: paste_rows(data, text, *place, tool, folder, stretch=stretch))

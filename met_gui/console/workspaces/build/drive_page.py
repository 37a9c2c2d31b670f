"""The Drive page: a joint's data sheet, and what follows from it."""

import re
from functools import partial
from itertools import pairwise

from PySide6.QtWidgets import QWidget

from met_gui.analysis.sizing.drives import HEADINGS, DriveFigures, drive_figures, explanation
from met_gui.console.formatting import counted, menu_text, spoken
from met_gui.console.widgets.pages import Remark, Table
from met_gui.console.widgets.parts import Choice, button, fill_choice, heading, menu, menu_button, row, stack, vbox
from met_gui.console.workspaces.build.drive_sheet import DataSheets
from met_gui.console.workspaces.build.editor import BuildEditor, BuildPage
from met_gui.console.workspaces.build.form import DocumentForm
from met_gui.model.editing.drive_tables import table_keys
from met_gui.model.manipulator import Manipulator

_OF_DRIVES = re.compile("rotor|motor|drive|gear|friction|backlash|brake|gain|servo|encoder|torque|rate", re.I)
_COLUMNS = (("Gearbox", "Motor, at its shaft"), ("Sensors", "Law", "Ratings, at the joint"))


class DrivePage(BuildPage):
    def __init__(self, editor: BuildEditor) -> None:
        super().__init__(editor)
        self.name = ""  # of the joint that is shown
        self._opened = editor.document, editor.document.value
        self._worked_out: tuple[Manipulator, DataSheets, dict[str, DriveFigures]] | None = None
        self.joint = Choice("Joint", "The joint whose drive this is")
        self.joint.activated.connect(self._choose)
        self.targets = menu("Copy to", self)
        self.targets.aboutToShow.connect(self._list_targets)
        self.copy = menu_button(self.targets, "Copy to", "Give other joints this motor, gearbox, sensors and law")
        tip = "Run this joint with no rotor, in place of the one that MET has made up"
        self.remove = editor.action("Remove the stand-in", tip, lambda: self._remove([self.name]))
        tip = "Run with no rotor at every joint that has a stand-in and a rigid gearbox"
        self.remove_all = editor.action("Remove all stand-ins", tip, lambda: self._remove(self.sheets.stand_ins))
        self._removers = button(self.remove), button(self.remove_all)
        self.figures, self.remark = Table("What follows", *HEADINGS), Remark("About these figures")
        self.sources = Remark("Values that the file is unsure of")
        self.forms = {title: DocumentForm(title.partition(",")[0]) for titles in _COLUMNS for title in titles}
        for form in self.forms.values():
            form.edited.connect(self._retry)
        columns = (
            vbox(None, *(part for title in titles for part in (heading(title), self.forms[title], 2)), None, spacing=2)
            for titles in _COLUMNS
        )
        self._sheet = QWidget()
        vbox(self._sheet, row(*((each, 1) for each in columns), spacing=16))
        stack(
            self.column,
            row((self.joint, 1), *self._removers, self.copy),
            self.figures,
            self.remark,
            self.sources,
            self._sheet,
            None,
        )

    @property
    def sheets(self) -> DataSheets:
        return self._work_out()[1]

    def _work_out(self) -> tuple[Manipulator, DataSheets, dict[str, DriveFigures]]:
        if not (self._worked_out and self._worked_out[0] is self.editor.model):
            if self._opened[0] is not self.editor.document:
                self._opened = self.editor.document, self.editor.document.value
            sheets = DataSheets(self.editor.document.value, self.editor.model, self._opened[1])
            self._worked_out = self.editor.model, sheets, drive_figures(sheets.model)
        return self._worked_out

    def refresh(self) -> None:
        (_, sheets, figures), document = self._work_out(), self.editor.document
        names = [joint.name for joint in sheets.joints]
        selected = [joint.name for joint in sheets.joints if joint.child == self.editor.link]
        if self.name not in (selected or names):
            self.name = next(iter(selected or names), "")
        fill_choice(self.joint, {name: spoken(name) for name in names}, self.name)
        self._removers[0].setVisible(self.name in sheets.stand_ins)
        self._removers[1].setVisible(bool(set(sheets.stand_ins) - {self.name}))
        self._sheet.setVisible(bool(names))
        self.copy.setEnabled(bool(names and self._alike()))
        if (shown := {"": figures[self.name].texts()} if names else {}) != self.figures.rows:
            self.figures.show_rows({**shown})
        if not names:
            self.remark.say("No joint of this model has a motor.", "info")
            return
        self.remark.say(explanation({self.name: figures[self.name]}), "muted")
        unsure = (each.values for each in document.value.provenance if each.status == "estimate")
        listed = "; ".join(filter(_OF_DRIVES.search, unsure))
        self.sources.say(listed and f"The file's own estimates: {listed}.", "warning")
        keys = table_keys(document.value, self.name)
        for title, fields in sheets.sections(self.name).items():
            self.forms[title].show_table(document, keys, fields, sheets.estimates(self.name, fields))
        controls = [each for form in self.forms.values() for line in form.rows.values() for each in line.widgets]
        for first, second in pairwise([self.joint, *self._removers, self.copy, *controls]):
            QWidget.setTabOrder(first, second)  # a form that is made again would come last

    def _retry(self) -> None:
        """A sheet comes in any order, so a value that was refused for want of another is taken once that is given."""
        for line in [line for form in self.forms.values() for line in form.rows.values() if line.refusal.text()]:
            line.commit()

    def _choose(self) -> None:
        name = self.joint.currentData()
        if self.editor.settle():
            self.name = name
        self.editor.select_joint(self.name)

    def _alike(self) -> list[str]:
        kind = self.sheets.model.joint(self.name).kind
        return [joint.name for joint in self.sheets.joints if joint.kind == kind and joint.name != self.name]

    def _list_targets(self) -> None:
        self.targets.clear()
        choices = [("All the others", self._alike()), *((spoken(name), [name]) for name in self._alike())]
        for text, names in choices:
            entry = self.editor.action(menu_text(text), "Their ratings stay as they are", partial(self._copy, names))
            entry.setParent(self.targets)
            self.targets.addAction(entry)

    def _copy(self, names: list[str]) -> None:
        with self.editor.document.edit(f"Copy the drive to {counted(len(names), 'joint')}") as data:
            self.sheets.copy(self.name, names, data)
        self.editor.context.say(f"Copied the drive of {spoken(self.name)} to {counted(len(names), 'joint')}")

    def _remove(self, names: list[str]) -> None:
        """What was being typed has been taken in since the click, and may be the rotor's inertia."""
        with self.editor.document.edit("Remove the stand-in rotor") as data:
            self.sheets.remove_stand_ins([name for name in names if name in self.sheets.stand_ins], data)

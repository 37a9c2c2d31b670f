"""The Arm page: starting an arm, attaching a tool, the model's notes, and the tabs that edit it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from met_gui.console.preferences import package_folders
from met_gui.console.state.loading import OpenedArm, prepare_arm
from met_gui.console.widgets.dialogs import file_kind
from met_gui.console.widgets.pages import Page, Remark
from met_gui.console.widgets.parts import button, describe, menu, menu_button, row, stack, vbox
from met_gui.console.worker import Progress
from met_gui.console.workspaces.build.arm_dh import DhTab
from met_gui.console.workspaces.build.arm_joints import JointsTab
from met_gui.console.workspaces.build.arm_poses import PosesTab
from met_gui.console.workspaces.build.editor import BuildEditor, BuildPage
from met_gui.console.workspaces.common import reporting
from met_gui.model.checks.validation import NO_MASS, has_no_mass
from met_gui.model.editing.changes import carry_changes
from met_gui.model.editing.dh_table import TEMPLATES, template_text
from met_gui.model.editing.tree import attach
from met_gui.model.loading import MODEL_SUFFIXES, read_model
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import DerivedNote
from met_gui.model.slips import Slip, find_slips
from met_gui.model.toml.reader import parse_model_toml


def _prepare_template(name: str, progress: Progress) -> OpenedArm:
    text = template_text(name)
    model = parse_model_toml(text, Path.home(), name)
    path = Path.home() / f"{model.name.casefold().replace(' ', '-')}.toml"
    return replace(prepare_arm(path, model, progress), text=text)


class NotesTab(Page):
    """What the file's reader assumed or doubts. A note that the file holds can be removed once it is dealt with."""

    def __init__(self, editor: BuildEditor) -> None:
        super().__init__()
        self._editor, self._list = editor, QWidget()
        self._shown: tuple[str, ...] | None = None

    def refresh(self) -> None:
        editor = self._editor
        if (notes := editor.document.value.notes) == self._shown:
            return
        self._list.hide()
        self._list.deleteLater()
        self._shown, self._list = notes, QWidget()
        lines = vbox(self._list, spacing=8)
        for note in notes or (DerivedNote("The model has no notes."),):
            stack(lines, line := row((remark := Remark("Note"), 1)))
            remark.say(note)
            if not isinstance(note, DerivedNote):
                remove = editor.action("Remove", "Take this note out of the file", partial(self._remove, note))
                remove.setParent(self._list)
                stack(line, button(remove))
        stack(lines, None)
        stack(self.column, self._list)

    def _remove(self, note: str) -> None:
        document = self._editor.document
        document.set(("notes",), [each for each in document.get(("notes",)) if each != note] or None, "Remove a note")


class ArmPage(BuildPage):
    def __init__(self, editor: BuildEditor) -> None:
        super().__init__(editor)
        self.templates = {
            name: editor.action(name, "Start a new arm from this", partial(self._start, name)) for name in TEMPLATES
        }
        tip = "Fix a gripper or a tool from another model file to this arm's tool frame"
        self.attach_action = editor.action("Attach a tool…", tip, self._ask_for_tool)
        new = menu_button(menu("", self, *self.templates.values()), "New", "Start a new arm")
        self.joints, self.dh = JointsTab(editor), DhTab(editor)
        self.poses, self.notes = PosesTab(editor), NotesTab(editor)
        self._parts = self.joints, self.dh, self.poses, self.notes
        self.tabs, self._stack = QTabBar(expanding=False, usesScrollButtons=False), QStackedWidget()
        self.tabs.setProperty("role", "inner")
        describe(self.tabs, "Parts of the arm", "What to edit")
        for title, part in zip(("Joints", "DH table", "Poses and tool", "Notes"), self._parts, strict=True):
            self.tabs.addTab(title)
            self._stack.addWidget(part)
        self.tabs.currentChanged.connect(self._turn)
        self.warning, self.slip = Remark("Warning"), Remark("Slip of unit")
        self.remedy = editor.action("Correct it", "Put this right, as one step of undo", self._correct_slip)
        self._remedy_button = button(self.remedy, "primary")
        self._job, self._looked_at = editor.context.runs.job_slot(), editor.document.value
        self._slips: list[Slip] = find_slips(self._looked_at)
        top, slip = row(self.tabs, None, new, button(self.attach_action)), row((self.slip, 1), self._remedy_button)
        stack(self.column, top, self.warning, slip, (self._stack, 1))

    def refresh(self) -> None:
        model = self.editor.document.value
        self.warning.say(NO_MASS * has_no_mass(model), "alarm")
        if model is not self._looked_at:
            self._looked_at, self._slips = model, find_slips(model)
        self.slip.say(self._slips[0].note if self._slips else "", "warning")
        self.remedy.setText(self._slips[0].label if self._slips else "")
        self._remedy_button.setVisible(bool(self._slips))
        self.tabs.setTabText(self._parts.index(self.notes), f"Notes ({len(model.notes)})" if model.notes else "Notes")
        self._parts[self.tabs.currentIndex()].refresh()

    def attach(self, path: Path) -> None:
        editor, document = self.editor, self.editor.document
        packages = package_folders(editor.context.preferences, str(path), ())

        def take(tool: Manipulator) -> None:
            with reporting(editor.context.report):
                with document.edit(f"Attach {tool.name}") as data:
                    root = attach(data, document.value, tool, document.path.parent)
                editor.select_link(root)

        self._job.start(lambda _: read_model(path, packages=packages), take, title=f"Reading {path.name}")

    def _turn(self) -> None:
        self.editor.settle()
        self._stack.setCurrentIndex(self.tabs.currentIndex())
        self.refresh()

    def _start(self, name: str) -> None:
        self.tabs.setCurrentIndex(self._parts.index(self.joints if len(TEMPLATES[name]) > 1 else self.dh))
        self.editor.context.files.open_prepared(partial(_prepare_template, name), f"Making the {name}")

    def _ask_for_tool(self) -> None:
        kinds, document = [file_kind("Models", *MODEL_SUFFIXES)], self.editor.document
        folder = document.path.parent if document.has_own_file else None
        self.editor.context.files.dialogs.ask_to_open("Attach a tool", kinds, folder, self.attach)

    def _correct_slip(self) -> None:
        document = self.editor.document
        for slip in self._slips[:1]:
            with document.edit(slip.label) as data:
                carry_changes(data, document.value, slip.corrected, document.path.parent)

"""The Scene page: the list of the scene's things, the forms of the selected one, and its clearance."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QActionGroup, QHideEvent
from PySide6.QtWidgets import QListWidget, QMenu, QWidget

from met_gui.collision.scene_gaps import SceneGap, scene_gaps
from met_gui.console.formatting import menu_text
from met_gui.console.jobs import JobSlot
from met_gui.console.widgets.dialogs import file_kind
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import (
    Choice,
    button,
    describe,
    fill_choice,
    heading,
    label,
    menu,
    menu_button,
    option,
    row,
    stack,
    switch,
    vbox,
)
from met_gui.console.worker import Progress
from met_gui.console.workspaces.build import scene_edits as edits
from met_gui.console.workspaces.build import scene_fields as fields
from met_gui.console.workspaces.build.editor import BuildEditor, BuildPage
from met_gui.console.workspaces.build.form import DocumentForm
from met_gui.console.workspaces.build.scene_document import OpenScene, SceneDocument
from met_gui.console.workspaces.build.scene_edits import Thing
from met_gui.console.workspaces.build.scene_handles import MOVE, RESIZE, TURN, SceneHandles
from met_gui.console.workspaces.build.scene_selection import SceneSelection
from met_gui.console.workspaces.common import enable, reporting
from met_gui.model.checks.solids import touchable_names
from met_gui.model.checks.structure import frame_links
from met_gui.model.contact import ANYTHING
from met_gui.model.geometry import MeshFile, Visual
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.model.structure import PAYLOAD_FRAMES, WORLD
from met_gui.scene import fittings, props, strokes
from met_gui.scene.picture import Picture

_SETTLING_MS = 120  # after the last edit, before the clearance is measured
_MODES = {
    MOVE: "Drag an arrow to move the selected thing along it, or the dot to slide it",
    TURN: "Drag a ring to turn the selected thing",
    RESIZE: "Drag an arrow to move that face of the selected shape",
}
_HINT = "Add an obstacle, a payload or a port, or open a scene. A scene is a file of its own, and suits any arm."


class ScenePage(BuildPage):
    def __init__(self, editor: BuildEditor) -> None:
        super().__init__(editor)
        scene = editor.findChild(OpenScene)
        assert scene
        self.scene, self.selection = scene, SceneSelection(scene)
        self.handles = SceneHandles(self.selection, self._is_on_top)
        self.gaps: list[SceneGap] | None = None  # None while they are being measured
        self._measured: tuple[Manipulator, dict[str, float]] | None = None
        self._measuring = JobSlot(editor.context.jobs, key=("scene gaps",))
        self._timer = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._timer.timeout.connect(self._measure)
        self._make_actions()
        self._lay_out()
        editor.preview.layers.append(self._draw_gap)

    @property
    def document(self) -> SceneDocument:
        return self.scene.document

    def _make_actions(self) -> None:
        action, selection = self.editor.action, self.selection
        kinds = (self._shape_menu(kind.capitalize(), partial(selection.add, kind)) for kind in edits.KINDS)
        self.add_menu = menu("Add", self, *kinds)
        self.duplicate = action("Duplicate", "Put a copy of the selected thing beside it", selection.duplicate)
        self.remove = action("Remove", "Take the selected thing out of the scene", selection.remove)
        self.set_down = action("Set down", "Rest the selected thing on what is under it", selection.set_down)
        self.remove_shape = action("Remove", "Take this shape from the thing", selection.remove_shape)
        self.modes, group = {}, QActionGroup(self)
        for mode, tip in _MODES.items():
            self.modes[mode] = group.addAction(option(self, mode, tip, partial(self.handles.set_mode, mode)))
        self.modes[MOVE].setChecked(True)
        self.touch_menu = menu("May touch", self)
        self.touch_menu.aboutToShow.connect(self._list_touches)

    def _shape_menu(self, title: str, add: Callable[[str | Path], object]) -> QMenu:
        def add_mesh(path: Path) -> None:
            self.scene.after_reading([Visual(MeshFile(path.resolve()))], partial(add, path))

        def ask_for_mesh() -> None:
            kinds = [file_kind("Meshes", ".stl", ".obj", ".dae", ".glb")]
            self.editor.context.files.dialogs.ask_to_open("Add a mesh", kinds, self.selection.folder, add_mesh)

        action = self.editor.action
        shapes = (action(each.capitalize(), f"Add a {each}", partial(add, each)) for each in fields.PRIMITIVES)
        return menu(title, self, *shapes, action("Mesh…", "Add a shape from a file", ask_for_mesh))

    def _lay_out(self) -> None:
        self.list = QListWidget()
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setFixedHeight(4 * self.fontMetrics().height() + 16)
        describe(self.list, "Things", "The scene's obstacles, payloads and ports. A click in the view selects one too")
        self.list.currentRowChanged.connect(self._choose)
        self.shape_choice = Choice("Shape", "Which of the thing's shapes to edit")
        self.shape_choice.activated.connect(self._choose_shape)
        self.hint, self.touches = Remark("Hint"), Remark("Intended touches")
        self.clearance = Remark("Clearance")
        self.thing_form, self.shape_form = DocumentForm("Thing"), DocumentForm("Shape")
        self.capture_form, self.berth_form = DocumentForm("Envelope"), DocumentForm("Berth")
        self._capture_heading, self._berth_heading, self._forms = heading(""), heading("Berth"), QWidget()
        add_shape = menu_button(
            self._shape_menu("Add", self.selection.add_shape), "Add", "Give the thing another shape"
        )
        touches = row(menu_button(self.touch_menu, "May touch", "Any other touch is a fault"), (self.touches, 1))
        shapes = row(label("Shape"), (self.shape_choice, 1), add_shape, button(self.remove_shape), spacing=4)
        left = vbox(None, self.thing_form, touches, self._capture_heading, self.capture_form, None, spacing=4)
        right = vbox(None, shapes, self.shape_form, self._berth_heading, self.berth_form, None, spacing=4)
        vbox(self._forms, row((left, 1), (right, 1), spacing=14))
        add = menu_button(self.add_menu, "Add", "Add an obstacle, a payload or a port")
        files = button(self.scene.open_action, "flat"), button(self.scene.close_action, "flat")
        things = row(add, button(self.duplicate), button(self.remove), None, spacing=4)
        handles = row(*(button(each) for each in self.modes.values()), None, button(self.set_down), spacing=4)
        beside = vbox(None, row(None, *files), handles, self.clearance, None, spacing=4)
        top = row((vbox(None, things, self.list, spacing=4), 1), (beside, 1), spacing=14)
        stack(self.column, top, self.hint, self._forms)
        self.column.addStretch(1)

    def refresh(self) -> None:
        things = [Thing(*each) for each in self.document.value.things]
        thing, model = self.selection.thing, self.editor.model
        texts = [f"{each.name} ({each.kind})" for each in things]
        self.list.blockSignals(True)
        if texts != [self.list.item(k).text() for k in range(self.list.count())]:
            self.list.clear()
            self.list.addItems(texts)
        self.list.setCurrentRow(things.index(thing) if thing else -1)
        self.list.blockSignals(False)
        if self.scene.misfit:
            self.hint.say(f"The scene does not fit {model.name}, and is left out: {self.scene.misfit}", "alarm")
        else:
            rise = float(self.scene.origin[:3, 3] @ model.up)
            moved = f"To stand on this arm's floor, it is {abs(rise):.4g} m {'higher' if rise > 0 else 'lower'} than"
            self.hint.say(_HINT if not thing else f"{moved} its fields say." if rise else "", "muted")
        enable(self.duplicate, self.remove, self.set_down, *self.modes.values(), when=thing is not None)
        self._forms.setVisible(thing is not None)
        if arm := self.editor.preview.arm:
            arm.selected = None  # here the selection is a thing, and not a link
            if thing:
                self._show_forms(thing)
        if self._measured != (model, self.editor.pose):
            self._measured, self.gaps = (model, self.editor.pose), None
            self._measuring.cancel()
            self._timer.start()
        self._show_clearance()

    def _show_forms(self, thing: Thing) -> None:
        selection, document, model = self.selection, self.document, self.editor.model
        table, shapes = document.get(keys := selection.keys), selection.shapes
        frames = list(dict.fromkeys([WORLD, *frame_links(model)]))
        tool = np.linalg.inv(self.scene.origin) @ selection.arm.tool_pose
        self.thing_form.show_table(document, keys, fields.thing_fields(thing, table, frames, tool))
        others = ["anything" if each == ANYTHING else each for each in edits.touches(document.data, thing.name)]
        self.touches.say(list_names(others) if others else "nothing", "text" if others else "muted")
        texts = {
            str(k): f"{k + 1} of {len(shapes)}: {document.get(each)['shape']}" + ", only solid" * ("collision" in each)
            for k, each in enumerate(shapes)
        }
        fill_choice(self.shape_choice, texts or {"": "none"}, str(selection.shape) if texts else "")
        self.remove_shape.setEnabled(len(shapes) > (thing.kind == "obstacle"))
        at = shapes[selection.shape] if shapes else keys
        own = (
            fields.shape_fields(thing, document.get(at), len(shapes) == 1, selection.folder, selection.up)
            if shapes
            else []
        )
        self.shape_form.show_table(document, at, own)
        self._capture_heading.setText("Ready to latch within" if thing.kind == "port" else "Grapple fixture")
        self._capture_heading.setVisible(thing.kind != "obstacle")
        self.capture_form.show_table(
            document, keys, [] if thing.kind == "obstacle" else fields.capture_fields(thing, table)
        )
        self._berth_heading.setVisible(thing.kind == "payload")
        self.berth_form.show_table(document, keys, fields.BERTH_FIELDS if thing.kind == "payload" else [])

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        QTimer.singleShot(0, self, self.editor.refresh)  # which lights the selected link again

    def _is_on_top(self) -> bool:
        return self.editor.is_previewing and self.isVisible()

    def _choose(self, number: int) -> None:
        if number >= 0 and self.editor.settle():
            self.selection.select(Thing(*self.document.value.things[number]))
        else:
            self.refresh()

    def _choose_shape(self, number: int) -> None:
        if self.selection.thing and self.editor.settle():
            self.selection.select(self.selection.thing, number)

    def _list_touches(self) -> None:
        if not (self.editor.settle() and (thing := self.selection.thing)):
            return
        model, chosen = self.editor.model, edits.touches(self.document.data, thing.name)
        names = [name for name in touchable_names(model)[1:] if name not in PAYLOAD_FRAMES]
        self.touch_menu.clear()
        for name in dict.fromkeys([*chosen, *model.scene_things, *names, ANYTHING]):
            if name != thing.name:
                text = "anything" if name == ANYTHING else menu_text(name)
                entry = switch(self.touch_menu, text, "A touch with it is no fault", partial(self._set_touch, name))
                entry.setChecked(name in chosen)
                self.touch_menu.addAction(entry)

    def _set_touch(self, name: str, intended: bool) -> None:
        with reporting(self.editor.context.report):
            self.selection.set_touch(name, intended)

    def _measure(self) -> None:
        def work(progress: Progress) -> list[SceneGap]:
            progress(0.0)  # gives up if another edit came while it waited for its turn
            return scene_gaps(model, q)

        def show(gaps: list[SceneGap]) -> None:
            self.gaps = gaps
            self._show_clearance()
            self.editor.view.redraw()

        def fail(reason: str) -> None:
            self.clearance.say(reason, "alarm")

        model, q = self.editor.model, self.editor.posture
        if model.scene_things:
            self._measuring.start(work, show, failed=fail)

    @property
    def _gap(self) -> SceneGap | None:
        """The worst touch in the scene, or else the selected thing's gap to the arm."""
        name = self.selection.thing.name if self.selection.thing else ""
        return next((gap for gap in self.gaps or () if gap.is_touch or (gap.with_arm and gap.thing == name)), None)

    def _show_clearance(self) -> None:
        gap = self._gap
        words = str(gap) if gap else "…" if self.gaps is None and self.editor.model.scene_things else ""
        self.clearance.say(words, "alarm" if gap and gap.is_touch else "muted")

    def _draw_gap(self, picture: Picture) -> None:
        if self._is_on_top() and (gap := self._gap):
            if gap.is_touch:
                fittings.draw_hit(picture, gap.points.mean(axis=0))
            else:
                line = props.path(gap.points, picture.palette.marker, 1.2, 0.8)
                picture.marks.append(
                    strokes.joined([line, props.cloud(gap.points, picture.palette.marker, picture.camera)])
                )

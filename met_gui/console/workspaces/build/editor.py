"""What the pages of Build share: the documents, the preview in the 3D view, the selection, and taking edits up."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction

from met_gui.console.runs.arm_files import Unsaved
from met_gui.console.runs.documents import ModelDocument
from met_gui.console.state.loading import OpenedArm, prepare_arm, start_posture
from met_gui.console.state.run_manager import restart_losses
from met_gui.console.view3d.arm_view import Preview
from met_gui.console.widgets.notices import Strip
from met_gui.console.widgets.pages import Page
from met_gui.console.widgets.parts import action, button
from met_gui.console.workspaces.build.form import DocumentForm
from met_gui.console.workspaces.common import reporting
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.errors import MetError
from met_gui.features.structure.commands import AddPayload
from met_gui.features.structure.readback import structure_of
from met_gui.files.toml_document import TomlDocument
from met_gui.model.loading import model_path
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.model.scene import without_scene
from met_gui.scenario.writer import Flown
from met_gui.scene import fittings, strokes
from met_gui.scene.arm_scene import ArmScene
from met_gui.scene.picture import Label, Picture, PosedArm

WORKSPACE, TIMELINE = "Build", "Sequence"  # the second is the panel that comes with that page


def _question(kind: str) -> tuple[str, str]:
    return f"Unsaved {kind}", f"The {kind} has changes that are not saved. Save it first?"


class BuildEditor(QObject):
    """Holds the documents that are being edited, and previews the model that they make.

    The running arm stays as it is until ``apply``, which leaving Build, or running, calls.
    """

    changed = Signal()  # any document, the selection or the preview's pose
    opened = Signal()  # another arm, with another document

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self.context, self.view = context, context.view
        # Each adds to the arm's model, as a scene does, for the preview and the run. Call ``refresh`` on any change.
        self.additions: list[Callable[[Manipulator], Manipulator]] = []
        self.preview = Preview([self._draw_fittings], [], self._pick)  # pages add their layers and mouse handlers
        self.pose: dict[str, float] = {}  # of the preview, by joint
        self._link = ""
        self.stretches = True  # whether a link's shapes follow its length
        self.is_pending = False  # whether there are edits that the running arm lacks
        self.documents: dict[str, TomlDocument[Any]] = {}  # besides the model's, by kind
        self.earlier_flight: Flown | None = None  # the last that starting the arm again has ended
        self._previewing = self._was_running = False
        self._composed: tuple[Manipulator, Manipulator] | None = None  # the document's model, and that with additions
        self._running: Manipulator | None = None  # what the running arm was made from, once Build has been used
        self._scene: ArmScene | None = None
        tip = "Start the arm again with these edits, in the same pose and with its tuning"
        self.apply_action = self.action("Appl&y the edits", tip, self.apply, short="Apply")
        self.strip, self._apply_button = Strip("Preview"), button(self.apply_action, "primary")
        self.strip.add(self._apply_button)
        context.files.document_changed.connect(self.refresh)
        context.files.document_replaced.connect(self._begin)
        context.files.unsaved_checks.append(self._unsaved)
        context.display.selection_changed.connect(self._follow_selection)
        context.display.readouts_due.connect(self._follow_clock)

    @property
    def document(self) -> ModelDocument:
        """The arm's."""
        return self.context.files.document

    @property
    def model(self) -> Manipulator:
        """As it is previewed and would run: with the ``additions``, and without MET's own choices of drive values."""
        if not (self._composed and self._composed[0] is self.document.value):
            model = self.document.value
            for add in self.additions:
                with reporting(self.context.report):
                    model = add(model)
            self._composed = self.document.value, model
        return self._composed[1]

    @property
    def link(self) -> str:
        """The selected link, whose joint is selected with it. It is always one that the document has."""
        model = self.document.value
        return self._link if any(each.name == self._link for each in model.links) else model.links[-1].name

    @link.setter
    def link(self, name: str) -> None:
        self._link = name

    @property
    def joint(self) -> str:
        """The name of the selected link's joint in the document. It is empty for the root."""
        return next((each.name for each in self.document.value.joints if each.child == self.link), "")

    @property
    def posture(self) -> tuple[float, ...]:
        """The joint positions in which the arm is previewed, and would start."""
        return start_posture(self.model, self.pose)

    @property
    def is_previewing(self) -> bool:
        return self._previewing

    def take_run(self) -> None:
        """Call before a change that is made from outside Build, so that it counts as an edit of the running arm."""
        if not self._previewing:
            self._take_run()

    def hold(self, kind: str, document: TomlDocument[Any] | None) -> None:
        """Take a page's own document, such as a scene. Its edits refresh Build, and unsaved ones are asked about."""
        if old := self.documents.pop(kind, None):
            old.listeners.remove(self.refresh)
        if document:
            self.documents[kind] = document
            document.listeners.append(self.refresh)
        self.refresh()

    def after_saving(self, kind: str, then: Callable[[], object]) -> None:
        """Call ``then`` once the document of that kind, if there is one, is saved or its changes are given up."""
        if (document := self.documents.get(kind)) and document.dirty:
            files = self.context.files
            files.dialogs.ask_about_unsaved(*_question(kind), partial(files.saver.save, document, then), then)
        else:
            then()

    def action(self, text: str, tip: str, act: Callable[[], object], shortcut: str = "", **more: str) -> QAction:
        """Return an action that first takes in what is being typed, and whose refusal is shown above the view."""

        def settled() -> None:
            if self.settle():
                self.context.banner.drop_refusal()
                with reporting(self.context.report):
                    act()

        return action(self, text, tip, settled, shortcut, **more)

    def settle(self) -> bool:
        """Take in what is being typed in any form, and return whether it was all accepted."""
        forms = self.context.window.findChildren(DocumentForm)
        return all(form.settle() for form in forms if form.isVisible())

    def keep_flight(self) -> None:
        """Call before the arm starts again, so that what was flown can still become a sequence."""
        arm = self.context.runs.arm
        with suppress(MetError):  # it was too long for one
            if not arm.script and (flown := Flown.of(arm.session)).commands:
                self.earlier_flight = replace(flown, is_outdated=True)

    def select_link(self, name: str) -> None:
        self.link, display = name, self.context.display
        for joint in (each for each in display.model.moving_joints if each.child == name):
            display.select(joint.name)
            break
        self._show()

    def select_joint(self, name: str) -> None:
        model = self.document.value
        self.select_link(next(each.child for each in (*model.joints, *model.moving_joints) if each.name == name))

    def set_pose(self, pose: dict[str, float]) -> None:
        self.pose = pose
        self._show()

    def set_previewing(self, previewing: bool) -> None:
        """Show the edited model in the 3D view, or else the running arm, which then takes up the edits."""
        was, self._previewing = self._previewing, previewing
        if previewing and not was:
            self._take_run()
        elif was and not previewing:
            self.view.show_preview(None)
            self._show()
            self.apply()

    def refresh(self) -> None:
        self._composed = None
        if self._running and self.context.files.is_taking_tuning and not self.is_pending:
            self._running = self.model
        self._show()

    def apply(self, then: Callable[[], object] = lambda: None) -> None:
        """Start the arm again with the edits, if there are any, and call ``then``. Ask first if that ends anything."""
        runs = self.context.runs

        def restart() -> None:
            if runs.arm.engine is not arm.engine:
                return
            if not set(self._losses()) <= set(losses):  # more has begun behind the question
                self.apply(then)
                return
            with reporting(self.context.report):
                self._restart(runs.arm)
                then()

        arm, losses = runs.arm, self._losses()
        if not self.is_pending:
            then()
        elif losses:
            text = f"Apply the edits? The arm starts again, which {list_names(losses)}."
            self.context.files.dialogs.ask_to_go_on("Start the arm again", text, restart)
        else:
            restart()

    def _losses(self) -> list[str]:
        arm = self.context.runs.arm
        has_added = any(isinstance(each.command, AddPayload) for each in arm.engine.events_since(0)[0])
        ended = {
            "takes away the payloads that were added to it": has_added and structure_of(arm.engine.readback).payloads,
            "puts back the model's gravity, base and beams": not arm.script and self.context.files.has_other_conditions,
            "drops the unsaved requirements": self.context.tools.requirements.unsaved,
        }
        return restart_losses(arm) + [words for words, present in ended.items() if present]

    def _restart(self, old: OpenedArm) -> None:
        for route in old.session.engaged_routes:  # STOP is not heard while the new arm is made
            old.session.routes.switch_off(route, wait=False)
        self.context.files.take_tuning()
        self.keep_flight()
        model = self.model
        pose = self.pose if self._previewing else self._live_pose()
        path = model_path(old.source.name_or_path) if old.script and old.source else old.path
        arm = prepare_arm(path, model, lambda share, stage="": None, old.source, pose)
        self._running, self.is_pending = model, False  # before the new run is announced, which would apply it again
        self.context.files.continue_with(replace(arm, stamp=old.stamp if path == old.path else arm.stamp))
        self._show()

    def _live_pose(self) -> dict[str, float]:
        engine = self.context.runs.arm.engine
        names = (joint.name for joint in engine.model.moving_joints)
        return dict(zip(names, engine.readback.positions.tolist(), strict=True))

    def _begin(self) -> None:
        self._running = self._composed = self._scene = self.earlier_flight = None
        self.link, self.is_pending = "", False
        self.opened.emit()
        self.strip.hide()
        if self._previewing:
            self._take_run()

    def _take_run(self) -> None:
        with reporting(self.context.report):
            self.context.files.take_tuning()
            if not self.is_pending:
                self._running, self.pose = self.model, self._live_pose()
            self._follow_selection()
            self._show()

    def _follow_selection(self) -> None:
        if self._previewing and (joint := self.context.display.joint) and joint.child != self._link:
            self.link = joint.child
            self._show()

    def _follow_clock(self) -> None:
        """Pressing Run takes up the edits."""
        was, self._was_running = self._was_running, self.context.runs.arm.engine.running
        if self._was_running and not was and self.is_pending and not self._losses():
            QTimer.singleShot(0, self, self.apply)  # the other views have yet to hear this signal

    def _pick(self, link: str) -> None:
        if any(each.name == link for each in self.document.value.links):
            self.select_link(link)

    def _show(self) -> None:
        if self._running is None:
            if self.context.workspaces.current == WORKSPACE:  # on a page that previews nothing
                self.changed.emit()
            return
        model = self.model
        self.is_pending = pending = model != self._running
        if self._previewing:
            alone = without_scene(model)  # a scene's things are drawn by a layer, so moving one rebuilds nothing
            if self._scene is None or self._scene.manipulator != alone:
                self._scene = ArmScene(alone, earlier=self._scene or self.context.runs.arm.scene)
            q, scene = self.posture, self._scene
            selected = next((each.name for each in model.moving_joints if each.child == self.link), None)
            self.preview.arm = PosedArm(scene, scene.link_poses(q), scene.mechanism.pose(q), selected=selected)
            self.view.show_preview(self.preview)
        self.apply_action.setEnabled(pending)
        if pending:
            self.strip.say("The running arm does not have these edits yet.", tone="warning")
        else:
            self.strip.say("The running arm is the same as this.")
        self.strip.setVisible(pending or self._previewing)
        self.changed.emit()

    def _draw_fittings(self, picture: Picture) -> None:
        """The scene graph has the obstacles and the ports' guides. A payload that is only offered has no place yet."""
        assert picture.arm
        arm, model = picture.arm, picture.arm.scene.manipulator
        for payload in (each for each in model.payloads if each.held):
            fittings.draw_payload(picture, arm.scene, payload.name, payload, arm.tool_pose)
        places = {"tool": arm.tool_pose} | {p.name: arm.pose_of(p.frame) @ p.origin.matrix() for p in model.ports}
        picture.marks.append(strokes.frame_axes(np.array([*places.values()]), 26 * picture.camera.pixel_size))
        picture.labels += [Label(name, pose[:3, 3]) for name, pose in places.items()]

    def _unsaved(self) -> list[Unsaved]:
        save = self.context.files.saver.save
        return [Unsaved(*_question(kind), partial(save, each)) for kind, each in self.documents.items() if each.dirty]


class BuildPage(Page):
    """A tab of Build. To add one, subclass this and list it in ``PAGES`` in ``build/__init__.py``.

    Lay it out in ``self.column``, edit through ``DocumentForm`` or the document, and make buttons from
    ``editor.action``. A page with a file of its own gives it to ``editor.hold``, and returns it as its ``document``.
    """

    previews = True  # otherwise the 3D view shows the running arm, which takes up the edits as the page is opened

    def __init__(self, editor: BuildEditor) -> None:
        super().__init__()
        self.editor = editor

    @property
    def document(self) -> TomlDocument[Any] | None:
        """What Undo, Redo and Save act on while this page is on top."""
        return self.editor.document

    def before_saving(self, then: Callable[[], object]) -> None:
        """Call ``then`` once the document is ready to be saved."""
        then()

    def refresh(self) -> None:
        """Show the document and the selection. Called as the page comes on top, and on each change while it is."""
        raise NotImplementedError

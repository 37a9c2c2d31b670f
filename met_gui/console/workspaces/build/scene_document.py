"""The window's scene: opening and closing it, taking it along to another arm, and drawing it in Build's preview."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QTimer

from met_gui.collision.scene_gaps import scene_gaps
from met_gui.collision.shapes import convex_shapes
from met_gui.console.jobs import JobSlot
from met_gui.console.widgets.dialogs import file_kind
from met_gui.console.worker import Progress
from met_gui.console.workspaces.build.editor import BuildEditor
from met_gui.console.workspaces.common import reporting
from met_gui.errors import MetError
from met_gui.files.toml_document import TomlDocument
from met_gui.files.toml_text import toml_text
from met_gui.model.geometry import ZERO, Array, MeshFile, Placement, Visual
from met_gui.model.manipulator import Manipulator, all_shapes
from met_gui.model.scene import Scene, with_scene
from met_gui.model.scene_file import parse_scene, read_scene, scene_alone
from met_gui.scene import strokes
from met_gui.scene.mesh import transformed
from met_gui.scene.picture import Picture, Placed
from met_gui.scene.things import MadeBodies, PlacedThing, mesh_bodies, placed_things

SceneDocument = TomlDocument[Scene]


class OpenScene(QObject):
    """``show_page`` brings up the Scene page, for a scene that needs mending."""

    def __init__(self, editor: BuildEditor, show_page: Callable[[], object]) -> None:
        super().__init__(editor)
        self.editor, self._context, self._show_page = editor, editor.context, show_page
        self._document: SceneDocument | None = None
        self.misfit = ""  # why the arm cannot have it
        self._made: MadeBodies = {}
        self._reading = JobSlot(self._context.jobs)
        tip = "Put the obstacles, payloads and ports of a scene file round the arm"
        self.open_action = editor.action("&Open a scene…", tip, self._ask_what_to_open, short="Open…")
        tip = "Take the scene away from the arm, and begin an empty one"
        self.close_action = editor.action("&Close the scene", tip, self.close, short="Close")
        editor.additions.append(self._add_to)
        editor.preview.layers.insert(0, self._draw)
        editor.changed.connect(self._keep_in_view)
        editor.opened.connect(self._follow_arm)
        self._context.files.scene_chosen.connect(self.open)
        self._context.files.wrote.connect(self._name_in_source)
        self._context.runs.switched.connect(self._name_in_source)

    @property
    def document(self) -> SceneDocument:
        if self._document is None:
            text = toml_text({"floor": self.floor, "contact": {"intended": []}})
            self._hold(TomlDocument(text, Path.home() / "scene.toml", self._read, kind="scene"))
        assert self._document
        return self._document

    @property
    def floor(self) -> float | None:
        """The height of the arm's floor. One that is only drawn is taken to the millimetre."""
        scene = (self.editor.preview.arm or self._context.runs.arm).scene
        given = self.editor.document.value.contact.floor
        return round(scene.floor_height, 3) if given is None and scene.has_floor else given

    @property
    def origin(self) -> Array:
        """The pose in the world of the frame in which the file places things."""
        return Placement(tuple(self._document.value.offset(self.editor.model)) if self._document else ZERO).matrix()

    @property
    def things(self) -> list[PlacedThing]:
        arm = self.editor.preview.arm
        return placed_things(self.editor.model, arm, self.origin, self._made) if arm else []

    def open(self, path: Path) -> None:
        def take() -> None:
            with reporting(self._context.report):
                problem = self._replace(self._opened(path))
                self._context.files.add_recent(path.absolute())
                if problem:
                    self._show_page()
                    self._context.report(f"{path.name} does not fit {self.editor.model.name} yet: {problem}")
                else:
                    self.editor.apply(partial(self._context.say, f"The arm is in the scene {path.name}"))

        with reporting(self._context.report):
            self.after_reading(
                all_shapes(scene_alone(read_scene(path))), partial(self.editor.after_saving, "scene", take)
            )

    def after_reading(self, shapes: Sequence[Visual], then: Callable[[], object]) -> None:
        """Make any meshes ready to be drawn and touched, off the window's thread, and then go on with the same arm."""
        meshes, arm = [(each, each.shape) for each in shapes if isinstance(each.shape, MeshFile)], self.editor.document

        def read(progress: Progress) -> None:
            for done, (visual, shape) in enumerate(meshes):
                progress(done / len(meshes))
                convex_shapes(visual)
                mesh_bodies(shape)

        def go_on(_: object) -> None:
            with reporting(self._context.report):
                if self.editor.document is arm:
                    then()

        if meshes:
            self._reading.start(read, go_on, title=f"Reading {meshes[0][1].path.name}")
        else:
            then()

    def close(self) -> None:
        def drop() -> None:
            self._replace(None)
            self.editor.apply()

        self.editor.after_saving("scene", drop)

    def _ask_what_to_open(self) -> None:
        folder = self._document.path.parent if self._document else None
        self._context.files.dialogs.ask_to_open("Open a scene", [file_kind("MET scenes", ".toml")], folder, self.open)

    def _opened(self, path: Path) -> SceneDocument:
        self.misfit = "it is being opened"  # so that one which does not fit can be opened, and mended
        return TomlDocument.open(path, self._read, kind="scene")

    def _read(self, text: str, folder: Path, name: str) -> Scene:
        """An edit is refused if the scene would cease to fit the arm."""
        scene = parse_scene(text, folder, name)
        if scene.things and not self.misfit:
            with_scene(self.editor.document.value, scene)
        return scene

    def _hold(self, document: SceneDocument | None) -> None:
        self._document, self.misfit = document, ""
        self.editor.hold("scene", document)

    def _replace(self, document: SceneDocument | None) -> str:
        """Return why the arm, as it stands, should not be started in the new scene."""
        self.editor.take_run()
        self._hold(document)
        self._name_in_source()
        model = self.editor.model
        if self.misfit or not document:
            return self.misfit
        overlap = next((gap for gap in scene_gaps(model, self.editor.posture) if gap.is_overlap and gap.with_arm), None)
        return str(overlap) if overlap else ""

    def _add_to(self, arm: Manipulator) -> Manipulator:
        self.misfit = ""
        try:
            return with_scene(arm, self._document.value) if self._document else arm
        except MetError as error:
            self.misfit = str(error)
            raise error.at("the scene is left out") from None

    def _follow_arm(self) -> None:
        """An arm that comes with no scene, and with no script, takes the last one's."""
        arm, last = self._context.runs.arm, self._document
        self._hold(None)
        if arm.source and arm.source.scene:
            with reporting(self._context.report):
                self._hold(self._opened(arm.source.scene))
        elif arm.source and not arm.script and last and last.on_disk:
            QTimer.singleShot(0, self, partial(self._take_along, last.path, arm.engine, arm.reloaded))

    def _take_along(self, path: Path, engine: object, reloaded: bool) -> None:
        if self._context.runs.arm.engine is not engine:
            return
        try:
            problem = self._replace(self._opened(path))
        except MetError as error:
            problem = str(error)
        if problem and (self.misfit or not reloaded):
            self._replace(None)
            self._context.report(f"The scene {path.name} is left out: {problem}. Open it to mend it.")
        else:
            self.editor.apply(partial(self._context.say, f"The arm is in the scene {path.name}"))

    def _name_in_source(self) -> None:
        """A scenario that is saved takes the scene's file from the arm's source."""
        runs, path = self._context.runs, self._document.path if self._document and self._document.on_disk else None
        if (source := runs.arm.source) and source.scene != path:
            runs.arm = replace(runs.arm, source=replace(source, scene=path))

    def _keep_in_view(self) -> None:
        if self.editor.is_previewing and self.editor.model.scene_things and (near := self.editor.view.picture().framed):
            self.editor.view.keep_in_view(np.vstack(near))

    def _draw(self, picture: Picture) -> None:
        assert picture.arm
        for thing in self.things:
            picture.solids += [Placed(body, pose, picture.palette.selection, 0.0) for body, pose in thing.solids]
            if thing.kind != "obstacle":
                picture.marks.append(strokes.frame_axes(thing.pose[None], 14 * picture.camera.pixel_size))
            points = np.vstack([thing.pose[:3, 3], *(transformed(pose, body.outline) for body, pose in thing.solids)])
            if np.linalg.norm(points - picture.outline.mean(axis=0), axis=1).max() < 3 * picture.arm.scene.size:
                picture.framed.append(points)
                picture.outline = np.vstack([picture.outline, points])

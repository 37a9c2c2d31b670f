"""Selecting a scene's things in the 3D view, and the handles that move, turn and resize the selected one."""

import contextlib
import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from met_gui.console.formatting import METRE
from met_gui.console.workspaces.build import scene_edits as edits
from met_gui.console.workspaces.build.scene_document import SceneDocument
from met_gui.console.workspaces.build.scene_selection import SceneSelection
from met_gui.errors import MetError
from met_gui.files.toml_document import Data, get_at, plain
from met_gui.scene import gizmo, props, strokes
from met_gui.scene.gizmo import Drag, Handle
from met_gui.scene.lighting import AXIS_COLOURS
from met_gui.scene.mesh import transformed
from met_gui.scene.picture import Label, Picture
from met_gui.scene.things import PlacedThing, pick_shape

MOVE, TURN, RESIZE = "Move", "Turn", "Resize"
_LEVEL = (0.9, 0.9, 0.9)  # the dot that slides a thing at its height


@dataclass(eq=False)
class _Grip:
    """A drag, with the scene as it was when that began."""

    drag: Drag
    document: SceneDocument
    data: Data
    thing: PlacedThing
    step: float  # [m] to which it is rounded


class SceneHandles(QObject):
    """Every move of a drag is an edit of the document, and all of them are one step of undo."""

    def __init__(self, selection: SceneSelection, is_active: Callable[[], bool]) -> None:
        super().__init__(selection.editor)
        self.mode, self.hovered = MOVE, ""
        self._selection, self._view, self._is_active = selection, selection.editor.view, is_active
        self._grip: _Grip | None = None
        self._pointer, self._pressed_at = np.zeros(2), QPointF()
        selection.editor.preview.handlers.append(self)
        selection.editor.preview.layers.append(self._draw)
        self._view.setMouseTracking(True)
        self._view.hovered.connect(self._hover)
        self._view.installEventFilter(self)

    def set_mode(self, mode: str) -> None:
        self.mode = mode
        self._view.redraw()

    def offered(self) -> list[Handle]:
        thing, camera, arm = self._selection.in_view, self._view.camera, self._selection.editor.preview.arm
        if not (thing and arm and self._is_active()):
            return []
        origin, axes = thing.pose[:3, 3], zip("xyz", np.eye(3), AXIS_COLOURS, strict=True)
        found: list[Handle | None] = []
        if self.mode == RESIZE:
            found += self._on_faces(thing)
        elif self._selection.document.get((*self._selection.keys, "held")):
            pass
        elif self.mode == TURN:
            found += [gizmo.ring(f"Turn about {letter}", camera, origin, axis, colour) for letter, axis, colour in axes]
        else:
            found += [
                gizmo.arrow(f"Move along {letter}", camera, origin, axis, colour) for letter, axis, colour in axes
            ]
            found.append(gizmo.dot("Slide at this height", camera, origin, _LEVEL, arm.scene.stage[:, 2]))
        return [each for each in found if each and gizmo.pixel_at(camera, each.origin) > 0]

    def press(self, event: QMouseEvent) -> bool:
        is_plain = event.buttons() == Qt.MouseButton.LeftButton and event.modifiers() == Qt.KeyboardModifier.NoModifier
        if not (is_plain and self._pick(event.position()) and self._selection.editor.settle()):
            return False
        handle, thing, camera = self._pick(event.position()), self._selection.in_view, self._view.camera
        if handle and thing:
            step = 10.0 ** math.floor(math.log10(2 * gizmo.pixel_at(camera, handle.origin)))
            document = self._selection.document
            self._grip = _Grip(Drag(handle, camera, *self._pointer), document, document.data, thing, step)
            self._view.setCursor(Qt.CursorShape.ClosedHandCursor)
        return self._grip is not None

    def move(self, event: QMouseEvent) -> None:
        if not (grip := self._grip) or grip.document is not self._selection.document:
            return
        self._pointer, drag = np.array([event.position().x(), event.position().y()]), grip.drag
        drag.move(*self._pointer)
        thing = edits.Thing(grip.thing.kind, grip.thing.name)
        # A move that the scene refuses, as to a size of nothing, leaves the last that it took.
        with contextlib.suppress(MetError), grip.document.edit(f"{self.mode} {thing.name}", grip) as data:
            data.clear()
            data |= plain(grip.data)
            if self.mode == RESIZE:
                self._stretch(data, thing, grip)
            else:
                edits.move(data, thing, np.linalg.inv(grip.thing.parent) @ _rounded(grip).applied_to(grip.thing.pose))
        self._view.redraw()

    def release(self, event: QMouseEvent) -> None:
        self._grip, self._pressed_at, self.hovered = None, QPointF(), "released"
        self._hover(event.position())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A click selects. The view keeps the press, so that a drag from a thing still turns the camera."""
        if isinstance(event, QMouseEvent) and event.button() == Qt.MouseButton.LeftButton and not self._grip:
            if event.type() != QEvent.Type.MouseButtonRelease:
                self._pressed_at = event.position()
            elif (event.position() - self._pressed_at).manhattanLength() < QApplication.startDragDistance() / 2:
                self._select_at(event.position())
        return False

    def _select_at(self, place: QPointF) -> None:
        selection, sight = self._selection, self._view.camera.ray(place.x(), place.y())
        arm = selection.editor.preview.arm
        if (
            arm
            and self._is_active()
            and (found := pick_shape(selection.scene.things, arm, *sight))
            and selection.editor.settle()
        ):
            selection.select(edits.Thing(found[0].kind, found[0].name), found[1])

    def _on_faces(self, thing: PlacedThing) -> list[Handle | None]:
        """An arrow stands on each of the three faces that the camera sees. The one in hand stays."""
        selection, camera = self._selection, self._view.camera
        if not selection.shapes:
            return []
        shape = selection.document.get(selection.shapes[selection.shape])
        pose = (thing.parent if thing.kind == "obstacle" else thing.pose) @ edits.pose_of(shape)
        box, found = edits.bounds(shape, selection.folder), []
        for axis, (letter, colour) in enumerate(zip("xyz", AXIS_COLOURS, strict=True)):
            name, face, grip = f"Resize along {letter}", box.mean(axis=0), self._grip
            toward = grip.drag.handle.axis if grip and grip.drag.handle.name == name else camera.axes[2]
            side = 1 if pose[:3, axis] @ toward >= 0 else -1
            face[axis] = box[int(side > 0), axis]
            found.append(gizmo.arrow(name, camera, transformed(pose, face), side * pose[:3, axis], colour))
        return found

    def _stretch(self, data: Data, thing: edits.Thing, grip: _Grip) -> None:
        shape, handle, folder = (
            get_at(data, self._selection.shapes[self._selection.shape]),
            grip.drag.handle,
            self._selection.folder,
        )
        pose = (grip.thing.parent if thing.kind == "obstacle" else grip.thing.pose) @ edits.pose_of(shape)
        axis = "xyz".index(handle.name[-1])
        edits.stretch(shape, axis, float(pose[:3, axis] @ handle.axis), _travel(grip), folder)
        if thing.kind == "payload":
            edits.refit_payload(edits.tables_of(data, thing)[0], edits.tables_of(grip.data, thing)[0], folder)

    def _pick(self, place: QPointF) -> Handle | None:
        self._pointer = np.array([place.x(), place.y()])
        return gizmo.pick(self.offered(), self._view.camera, *self._pointer)

    def _hover(self, place: QPointF) -> None:
        name = handle.name if (handle := self._pick(place)) else ""
        if name != self.hovered:
            self.hovered = name
            self._view.setCursor(Qt.CursorShape.OpenHandCursor if name else Qt.CursorShape.ArrowCursor)
            self._view.redraw()

    def _draw(self, picture: Picture) -> None:
        if picture.camera is not self._view.camera or not self._is_active():
            return
        palette, grip, thing = picture.palette, self._grip, self._selection.in_view
        for number, (pose, bodies) in enumerate(thing.shapes if thing else ()):
            if bodies and number == self._selection.shape:
                points = np.vstack([body.outline for body in bodies])
                corners = (points.min(axis=0) + points.max(axis=0)) / 2 + props.CUBE * np.ptp(points, axis=0) * 1.004
                picture.lines.append(props.box_edges(transformed(pose, corners), palette.selection, 1.6))
        for handle in self.offered():
            lit = handle.name == (grip.drag.handle.name if grip else self.hovered)
            colour = palette.ghost if lit else palette.marker if handle.colour is _LEVEL else handle.colour
            marks = gizmo.drawn(handle, colour, 4.5 if lit else 2.5, 0.3 if grip and not lit else 1.0)
            picture.marks.append(strokes.outlined(marks, palette.background))
            if lit:
                caption = self._caption(grip) if grip else handle.name
                picture.labels.append(Label(caption, self._pointer + np.array([16.0, 18.0])))

    def _caption(self, grip: _Grip) -> str:
        if self.mode == TURN:
            return self._selection.editor.context.display.angle_unit.write(_rounded(grip).angle)
        return METRE.write(_travel(grip) if grip.drag.handle.kind == "arrow" else math.hypot(*_rounded(grip).shift))


def _travel(grip: _Grip) -> float:
    return round(float(grip.drag.shift @ grip.drag.handle.axis) / grip.step) * grip.step


def _rounded(grip: _Grip) -> Drag:
    """Return the drag in whole steps and degrees, so that the file's numbers stay short."""
    drag = copy(grip.drag)
    drag.shift, drag.angle = np.round(drag.shift / grip.step) * grip.step, math.radians(round(math.degrees(drag.angle)))
    return drag

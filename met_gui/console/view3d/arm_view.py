"""The 3D view of the arm as a widget, insets from other cameras, and screenshots at full quality."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, get_args

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QBuffer, QPoint, QPointF, QSize, Qt, Signal
from PySide6.QtGui import QImage, QImageWriter, QMouseEvent, QPainter, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QLabel, QVBoxLayout, QWidget

from met_gui.console.preferences import Preferences
from met_gui.console.state.display import DisplayState
from met_gui.console.view3d.surface import Quality, Surface
from met_gui.errors import MetError, unknown_name
from met_gui.files.writing import atomic_write
from met_gui.model.geometry import Array
from met_gui.scene.arm_scene import ArmScene, pick_joint, pick_link
from met_gui.scene.camera import Camera
from met_gui.scene.lighting import DARK, LIGHT, SPACE
from met_gui.scene.picture import Layer, Overlays, Picture, PosedArm, compose

NO_GL = "The 3D view needs OpenGL 3.3, which this display does not offer; everything else still works."
# Smaller movements are not drawn [pixels]. A refined frame is kept longer, so that a creeping arm does not flicker.
_UNSEEN, _UNSEEN_WHEN_REFINED = 0.1, 0.6
_FARTHEST_OUT = 0.87  # of the way to the view's edge; a little more than a fit leaves, so that it seldom moves
_NEAREST_IN = 0.45  # likewise: a preview that has shrunk to less is fitted again


class MouseHandler(Protocol):
    """Gets the view's mouse events before the camera does. ``camera.ray`` turns a position into a line of sight."""

    def press(self, event: QMouseEvent) -> bool:
        """Return whether to take this press, and with it the moves and the release that follow."""

    def move(self, event: QMouseEvent) -> None: ...
    def release(self, event: QMouseEvent) -> None: ...


@dataclass(eq=False)
class Preview:
    """A model that the view shows in place of the run, with layers and mouse handlers of its own."""

    layers: list[Layer]
    handlers: list[MouseHandler]
    link_picked: Callable[[str], object]
    arm: PosedArm | None = None


def make_surface(picture: Callable[[], Picture], layout: QVBoxLayout) -> Surface | None:
    """Fill the layout with a surface, or with a sentence where there is no GL."""
    layout.setContentsMargins(0, 0, 0, 0)
    try:
        surface = Surface(picture)
    except MetError as error:
        message = QLabel(NO_GL, alignment=Qt.AlignmentFlag.AlignCenter, wordWrap=True, margin=24)
        message.setToolTip(str(error))
        layout.addWidget(message)
        return None
    layout.addWidget(surface)
    return surface


class ArmView(QWidget):
    """The 3D view.

    Left drag orbits; right, middle or shift drag pans; the wheel zooms; a click picks; a double click fits.
    """

    joint_picked = Signal(str)
    changed = Signal()  # a new frame has been asked for
    hovered = Signal(QPointF)  # with no button down, once ``setMouseTracking`` is on

    def __init__(self) -> None:
        super().__init__(accessibleName="3D view of the arm", focusPolicy=Qt.FocusPolicy.ClickFocus)
        self.setAccessibleDescription(
            "Drag to orbit, right-drag to pan, scroll to zoom, click a link to select its joint, double-click to fit."
        )
        self.setMinimumSize(160, 120)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)  # the right button pans
        self.camera = Camera()
        self._arm: PosedArm | None = None
        self._preview: Preview | None = None
        self._overlays = Overlays()
        self._dark, self._text_scale = True, 1.0
        self._fitted_points: Array | None = None  # kept in view, with the tool, until the user moves the camera
        self._fitted_distance = 0.0
        self._pointer: QPointF | None = None  # where the drag has got to
        self._dragged = False
        self._kept_clear, self._set_aside = (0, 0), 0  # [pixels]

        # Each adds what a feature draws of the run itself to a view of another run, as for a video.
        self.run_drawings: list[Callable[[DisplayState, ArmView, Preferences], object]] = []
        self._layers: list[Layer] = []
        self._handlers: list[MouseHandler] = []
        self._holder: MouseHandler | None = None  # of the drag in hand
        self.surface = make_surface(self.picture, QVBoxLayout(self))

    @property
    def arm(self) -> PosedArm | None:
        """As it is drawn; only for reading."""
        return self._arm

    @property
    def hurried(self) -> bool:
        return self.surface is not None and self.surface.hurried

    @property
    def has_gl(self) -> bool:
        return self.surface is not None

    @property
    def frames_drawn(self) -> int:
        return self.surface.frames_drawn if self.surface else 0

    @property
    def refined(self) -> bool:
        """Whether the last frame was drawn at full quality."""
        return self.surface is not None and self.surface.refined

    def add_layer(self, layer: Layer) -> None:
        """Have ``layer`` add to every picture. Call ``redraw`` when what it draws has changed."""
        self._layers.append(layer)
        self.redraw()

    def add_mouse_handler(self, handler: MouseHandler) -> None:
        self._handlers.append(handler)

    def show_preview(self, preview: Preview | None) -> None:
        """Draw that and nothing of the run, until it is None. Call it again when its arm has changed."""
        self._preview = preview
        if arm := self._shown:
            self.camera.stage, self.camera.subject_size = arm.scene.stage, arm.scene.size
            points = arm.scene.subject(arm.link_poses)
            if not (self._holder or _NEAREST_IN < self.camera.share_of_view(points) < _FARTHEST_OUT):
                self.fit_unless_placed()
        self.redraw()

    @property
    def _shown(self) -> PosedArm | None:
        return self._preview.arm if self._preview else self._arm

    def set_scene(self, scene: ArmScene, keep_camera: bool = False) -> None:
        """Show an arm in its home pose, with no ghost or trail. The selection stays if the arm has that joint."""
        before, home = self._arm, scene.manipulator.home
        self._arm = PosedArm(scene, scene.link_poses(home), scene.mechanism.pose(home))
        if before and any(joint.name == before.selected for joint in scene.manipulator.moving_joints):
            self._arm.selected = before.selected
        self.camera.stage, self.camera.subject_size = scene.stage, scene.size
        if keep_camera and before:
            self.redraw()
        else:
            self.camera.look_from("isometric")
            self._frame([])  # the layers may not have heard of this arm yet

    def show_pose(self, q: ArrayLike, ghost: ArrayLike | None = None, others: ArrayLike = ()) -> None:
        """Show the arm at ``q``, and a ghost at another pose. Draws nothing unless the change can be seen.

        ``others`` are the coordinates of the base, payloads and beams, which the ghost shares.
        """
        if (arm := self._arm) is None:
            return
        scene, others = arm.scene, np.array(others, dtype=np.float64)
        poses = scene.link_poses(q, others)
        ghost_poses = None if ghost is None else scene.link_poses(ghost, others)
        shift = scene.link_shifts(poses, arm.link_poses).max()
        if others.any() or arm.others.any():  # a payload has no shapes in the scene
            moves = np.abs(poses - arm.link_poses)[len(scene.manipulator.links) :, :3]
            shift = max(shift, (moves * (*[0.2 * scene.size] * 3, 1.0)).max())
        if self._overlays.ghost:
            old = arm.link_poses if arm.ghost_poses is None else arm.ghost_poses
            shift = max(shift, scene.link_shifts(poses if ghost_poses is None else ghost_poses, old).max())
        else:
            arm.ghost_poses = ghost_poses
        if shift > self._unseen_length():
            arm.link_poses, arm.ghost_poses, arm.others = poses, ghost_poses, others
            arm.tool_pose = arm.pose_of(None)
            if self._preview:
                return
            self.keep_in_view(arm.tool_pose[:3, 3])
            if others[:3].any():
                self.keep_in_view(others[:3])
            self.redraw()

    def set_selected(self, joint_name: str | None) -> None:
        if self._arm is None or joint_name == self._arm.selected:
            return
        if joint_name is not None:
            self._arm.scene.manipulator.joint_index(joint_name)
        self._arm.selected = joint_name
        self.redraw()

    def set_trail(self, points: ArrayLike) -> None:
        """Show the tool's path, (n, 3) world positions with the oldest first."""
        trail = np.array(points, dtype=np.float64)
        if trail.size and trail.shape[1:] != (3,):
            raise MetError(f"a trail must have the shape (n, 3), not {trail.shape}")
        if self._arm is None:
            return
        trail = trail.reshape(-1, 3)
        trail = trail[np.isfinite(trail).all(axis=1)]
        unseen, shown = self._unseen_length(), self._arm.trail
        if not len(trail) or np.ptp(trail, axis=0).max() <= max(unseen, self.camera.pixel_size):
            trail = trail[:0]  # a tool at rest leaves no trail
        if trail.shape == shown.shape and np.abs(trail - shown).max(initial=0.0) <= unseen:
            return
        self._arm.trail = trail
        if self._overlays.trail and not self._preview:
            self.redraw()

    @property
    def shows_forces(self) -> bool:
        return self._overlays.forces

    def set_overlays(self, **shown: bool) -> None:
        """Switch ``Overlays`` on or off; those left out stay as they are."""
        overlays = replace(self._overlays, **shown)
        if overlays != self._overlays:
            self._overlays = overlays
            self.redraw()

    def fit(self) -> None:
        """Fill the view with the arm as it stands now."""
        self._frame(self.picture().framed)

    def keep_camera(self) -> None:
        """Leave ``camera`` where it has been put, as if by the user."""
        self._fitted_points = None
        self.redraw()

    def fit_unless_placed(self) -> None:
        if self._fitted_points is not None:
            self.fit()

    def keep_in_view(self, points: Array) -> None:
        """Draw back if a point nears an edge, unless the user has placed the camera."""
        if self._fitted_points is not None and not self._holder and self.camera.share_of_view(points) > _FARTHEST_OUT:
            self._fitted_points = np.vstack([self._fitted_points, points])
            self._match_camera_to_size()
            self.redraw()
            if self._arm and self._arm.others[:3].any() and self.camera.distance > 2 * self._fitted_distance:
                self.fit()  # the base is drifting away, so go with it

    def set_standard_view(self, name: str) -> None:
        """Look from the "front", "side" or "top", or take the "isometric" view, and fit."""
        self.camera.look_from(name)
        self.fit()

    def set_dark(self, dark: bool) -> None:
        if dark != self._dark:
            self._dark = dark
            self.redraw()

    def set_text_scale(self, scale: float) -> None:
        self._text_scale = scale
        self.redraw()

    def keep_clear(self, right: int, bottom: int) -> None:
        """Leave so many pixels at those sides to others, and draw the arm in the rest."""
        self._kept_clear = right, bottom
        self._leave_room()

    def set_aside(self, width: int) -> None:
        """Leave the right of the view to an inset."""
        self._set_aside = width
        self._leave_room()

    def _leave_room(self) -> None:
        self.setContentsMargins(0, 0, max(self._kept_clear[0], self._set_aside), self._kept_clear[1])
        self._match_camera_to_size()
        self.redraw()

    def keep_frames_short(self, short: bool) -> None:
        """A slow frame holds up the window, and an engaged device takes a window that is held up for dead."""
        if self.surface and short != self.surface.hurried:
            self.surface.hurried = short
            self.surface.redraw()

    def set_quality(self, quality: Quality) -> None:
        """With "auto", software GL draws drafts while things move and refines once they are still."""
        if quality not in get_args(Quality):
            raise unknown_name("quality", quality, get_args(Quality))
        if self.surface:
            self.surface.quality = quality
        self.redraw()

    def redraw(self) -> None:
        """Ask for a new frame, as is needed after changing ``camera`` directly."""
        if self.surface:
            self.surface.redraw()
        self.changed.emit()

    def picture(self, camera: Camera | None = None) -> Picture:
        """Return what is to be drawn. Another camera than the view's sees no ghost, trail or frames."""
        palette = DARK if self._dark else LIGHT
        overlays = Overlays(False, False, False, self._overlays.solids) if camera else self._overlays
        if (arm := self._shown) is None:
            return Picture(camera or self.camera, palette)
        arm = replace(arm, selected=None) if camera else arm
        picture = compose(arm, overlays, camera or self.camera, palette if arm.scene.has_floor else SPACE)
        picture.text_scale = 1.0 if camera else self._text_scale
        for layer in self._preview.layers if self._preview else self._layers:
            layer(picture)
        return picture

    def grab_image(self) -> QImage:
        """Return the view at full quality, or the sentence that stands in for it."""
        if self.surface is None:
            return self.grab().toImage()
        self._match_camera_to_size()
        return self.surface.draw(self.picture(), fine=True).convertToFormat(QImage.Format.Format_RGB32)

    def sizeHint(self) -> QSize:
        return QSize(950, 560)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._match_camera_to_size()
        self.redraw()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        handlers = self._preview.handlers if self._preview else self._handlers
        self._holder = self._holder or next((each for each in handlers if each.press(event)), None)
        self._pointer, self._dragged = None if self._holder else event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() == Qt.MouseButton.NoButton:
            self.hovered.emit(event.position())
        elif self._holder:
            self._holder.move(event)
        elif self._pointer is not None:
            self._drag_camera(event, event.position() - self._pointer)

    def _drag_camera(self, event: QMouseEvent, step: QPointF) -> None:
        if not self._dragged and step.manhattanLength() < QApplication.startDragDistance() / 2:
            return  # a hand shakes a little as it clicks
        self._pointer, self._dragged, self._fitted_points = event.position(), True, None
        shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if event.buttons() == Qt.MouseButton.LeftButton and not shifted:
            self.camera.orbit(step.x(), step.y())
        else:
            self.camera.pan(step.x(), step.y())
        self.redraw()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._holder and event.buttons() == Qt.MouseButton.NoButton:
            holder, self._holder = self._holder, None
            holder.release(event)
        clicked = self._pointer is not None and not self._dragged and event.button() == Qt.MouseButton.LeftButton
        self._pointer = None
        if clicked and (arm := self._shown) and self.surface:
            sight = arm.scene, arm.link_poses, self.camera, event.position().x(), event.position().y()
            if self._preview:
                if (link := pick_link(*sight)) is not None:
                    self._preview.link_picked(list(arm.scene.link_indices)[link])
            elif joint := pick_joint(*sight):
                self.joint_picked.emit(joint)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton and not self._holder:
            self._pointer = None
            self.fit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._fitted_points = None
        self.camera.zoom(1.15 ** (event.angleDelta().y() / 120), event.position().x(), event.position().y())
        self.redraw()

    def _frame(self, besides: list[Array]) -> None:
        if arm := self._shown:
            self._fitted_points = np.vstack([arm.scene.subject(arm.link_poses), *besides])
            self._match_camera_to_size()
            self._fitted_distance = max(self.camera.distance, 2 * arm.scene.size)
        self.redraw()

    def _match_camera_to_size(self) -> None:
        room = self.contentsRect()
        self.camera.width, self.camera.height = max(room.width(), 1), max(room.height(), 1)
        if self._fitted_points is not None:
            self.camera.fit(self._fitted_points)

    def _unseen_length(self) -> float:
        return self.camera.pixel_size * (_UNSEEN_WHEN_REFINED if self.refined else _UNSEEN)


class InsetView(QWidget):
    """A second view of the same scene, from another camera.

    Follows ``view`` while it is visible. ``aim`` places the camera before each frame, as by ``Camera.mount``.
    """

    def __init__(self, view: ArmView, aim: Callable[[Camera, PosedArm], object], name: str) -> None:
        super().__init__(accessibleName=name, minimumSize=QSize(120, 90))
        self.camera = Camera()
        self.layers: list[Layer] = []  # its own, drawn after the view's
        self._view, self._aim = view, aim
        self.surface = make_surface(self.picture, QVBoxLayout(self))
        view.changed.connect(self.redraw)

    def redraw(self) -> None:
        if self.surface and (main := self._view.surface):
            self.surface.quality, self.surface.hurried = main.quality, main.hurried
            self.surface.redraw()

    def picture(self) -> Picture:
        camera, main = self.camera, self._view.camera
        camera.width, camera.height = max(self.width(), 1), max(self.height(), 1)
        camera.stage, camera.subject_size = main.stage, main.subject_size
        if self._view.arm:
            self._aim(camera, self._view.arm)
        picture = self._view.picture(camera)
        for layer in self.layers:
            layer(picture)
        return picture

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click or a drag here must not pick or turn anything in the view beneath."""

    def sizeHint(self) -> QSize:
        return QSize(320, 240)


def grab_window(window: QWidget) -> QImage:
    """Return a picture of the widget, with each 3D view in it drawn at full quality."""
    image = window.grab().toImage()
    views = [window] if isinstance(window, ArmView) else window.findChildren(ArmView)
    with QPainter(image) as painter:
        for view in views:
            if view.isVisibleTo(window) and view.window() is window.window():
                draw_view(painter, view, view.mapTo(window, QPoint()))
    return image


def draw_view(painter: QPainter, view: ArmView, corner: QPoint) -> None:
    """Draw a view at full quality, with any pictures that lie over it."""
    painter.drawImage(corner, view.grab_image())
    for inset in view.findChildren(InsetView):
        if not inset.isHidden():
            painter.drawPixmap(corner + inset.pos(), inset.grab())
    for card in view.findChildren(QLabel, options=Qt.FindChildOption.FindDirectChildrenOnly):
        if not card.isHidden():
            painter.drawPixmap(corner + card.pos(), card.pixmap())


def save_window(window: QWidget, path: Path, *, overwrite: bool = False) -> None:
    picture = QBuffer()
    QImageWriter(picture, b"png").write(grab_window(window))
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(picture.data().data())

"""A second view of the same scene, from another camera."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QVBoxLayout, QWidget

from met_gui.console.view.arm_view import ArmView, make_surface
from met_gui.scene.camera import Camera
from met_gui.scene.picture import Layer, Picture, PosedArm


class InsetView(QWidget):
    """Follows ``view`` while it is visible. ``aim`` places the camera before each frame, as by ``Camera.mount``."""

    def __init__(self, view: ArmView, aim: Callable[[Camera, PosedArm], object], name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumSize(120, 90)
        self.camera = Camera()
        self.layers: list[Layer] = []  # its own, drawn after the view's
        self._view, self._aim = view, aim
        self.surface = make_surface(self.picture, QVBoxLayout(self))
        view.changed.connect(self.redraw)

    def redraw(self) -> None:
        if self.surface:
            self.surface.quality, self.surface.hurried = self._view.quality, self._view.hurried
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

    def sizeHint(self) -> QSize:
        return QSize(320, 240)

"""The widget that shows the renderer's frames.

Frames are drawn off the screen and painted as images. On software GL that is cheaper than a QOpenGLWindow, and far
cheaper than a QOpenGLWidget, which makes Qt compose the whole console through GL. It also leaves an ordinary widget,
which can be grabbed, overlaid and floated.
"""

import math
from collections.abc import Callable
from typing import Literal

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import (
    QGuiApplication,
    QImage,
    QOffscreenSurface,
    QOpenGLContext,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSurfaceFormat,
)
from PySide6.QtWidgets import QWidget

from met_gui.console.view.lettering import write_labels
from met_gui.console.view.renderer import Renderer
from met_gui.errors import MetError
from met_gui.scene.picture import Picture

Quality = Literal["auto", "high", "fast"]
GL_VERSION = (3, 3)
_REFINE_AFTER_MS = 400


def _gl_format() -> QSurfaceFormat:
    wanted = QSurfaceFormat()
    wanted.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    wanted.setVersion(*GL_VERSION)
    wanted.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    return wanted


def prepare_gl() -> None:
    """Call before the QApplication is made, when some platforms settle the GL profile."""
    QSurfaceFormat.setDefaultFormat(_gl_format())


class Surface(QWidget):
    """Shows what ``compose`` returns. Making one raises MetError if the display has no usable GL."""

    def __init__(self, compose: Callable[[], Picture]) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.quality: Quality = "auto"
        self.hurried = False  # software GL then draws no fine frame, whatever the quality
        self.frames_drawn = 0
        self.refined = False  # the last frame was a fine one
        self._compose = compose
        self._frame: QImage | None = None  # until something changes
        self._still = False
        self._stillness = QTimer(self, singleShot=True, interval=_REFINE_AFTER_MS)
        self._stillness.timeout.connect(self._refine)

        self._context = QOpenGLContext(self)
        self._context.setFormat(_gl_format())
        if not self._context.create() or self._context.isOpenGLES() or self._context.format().version() < GL_VERSION:
            raise MetError("no OpenGL 3.3 context could be made")
        self._offscreen = QOffscreenSurface(None, self)
        self._offscreen.setFormat(self._context.format())
        self._offscreen.create()
        if not self._context.makeCurrent(self._offscreen):
            raise MetError("the OpenGL context cannot draw off the screen")
        self._renderer = Renderer()

    def redraw(self) -> None:
        self._frame, self._still = None, False
        self._stillness.stop()
        self.update()

    def draw(self, picture: Picture, fine: bool) -> QImage:
        """Return a frame of the size of the picture's camera, whether or not the widget is shown."""
        ratio = self.devicePixelRatioF()
        self._context.makeCurrent(self._offscreen)
        size = max(math.ceil(picture.camera.width * ratio), 1), max(math.ceil(picture.camera.height * ratio), 1)
        image = self._renderer.draw(picture, size, fine)
        image.setDevicePixelRatio(ratio)
        if picture.labels:
            write_labels(image, picture)
        return image

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.redraw()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._frame is None or self._frame.devicePixelRatio() != self.devicePixelRatioF():
            quality = "fast" if self.hurried and self._renderer.in_software else self.quality
            adapts = quality == "auto" and self._renderer.in_software
            self.refined = self._still if adapts else quality != "fast"
            self._frame = self.draw(self._compose(), self.refined)
            self.frames_drawn += 1
            if adapts and not self.refined:
                self._stillness.start()
        with QPainter(self) as painter:
            painter.drawImage(0, 0, self._frame)

    def _refine(self) -> None:
        if QGuiApplication.mouseButtons() != Qt.MouseButton.NoButton:
            self._stillness.start()  # mid-drag, a slow frame would be felt as a jerk
            return
        self._frame, self._still = None, True
        self.update()

"""The GL surface under the 3D view.

It is a window of its own rather than a QOpenGLWidget, which would make Qt compose the whole console through GL
in every frame: on software GL that costs more than drawing the arm.
"""

from collections.abc import Callable
from typing import Literal

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QImage, QOffscreenSurface, QOpenGLContext, QSurfaceFormat
from PySide6.QtOpenGL import QOpenGLWindow

from met_gui.console.view.renderer import Renderer
from met_gui.errors import MetError
from met_gui.scene.picture import Picture

Quality = Literal["auto", "high", "fast"]
_REFINE_AFTER_MS = 350


def _gl_format() -> QSurfaceFormat:
    wanted = QSurfaceFormat()
    wanted.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    wanted.setVersion(3, 3)
    wanted.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    wanted.setDepthBufferSize(24)
    wanted.setSwapInterval(0)  # waiting for the monitor would hold up the plots and the controls too
    return wanted


def prepare_gl() -> None:
    """Call before the QApplication is made: macOS settles the GL profile then."""
    QSurfaceFormat.setDefaultFormat(_gl_format())


def _new_context() -> QOpenGLContext | None:
    context = QOpenGLContext()
    context.setFormat(_gl_format())
    usable = context.create() and not context.isOpenGLES() and context.format().version() >= (3, 3)
    return context if usable else None


def gl_available() -> bool:
    """Return whether this display can show GL 3.3."""
    return QGuiApplication.platformName() not in ("offscreen", "minimal") and _new_context() is not None


class Surface(QOpenGLWindow):
    """Draws what ``compose`` returns. It takes no input: that falls through to the widgets beneath."""

    failed = Signal(str)

    def __init__(self, compose: Callable[[], Picture]) -> None:
        super().__init__()
        self.setFormat(_gl_format())
        self.setFlags(self.flags() | Qt.WindowType.WindowTransparentForInput | Qt.WindowType.WindowDoesNotAcceptFocus)
        self.quality: Quality = "auto"
        self.frames_drawn = 0
        self.refined = False  # the last frame was a fine one
        self._compose = compose
        self._renderer: Renderer | None = None
        self._still = False
        self._stillness = QTimer(self, singleShot=True, interval=_REFINE_AFTER_MS)
        self._stillness.timeout.connect(self._refine)

    def redraw(self) -> None:
        self._still = False
        self._stillness.stop()
        self.update()

    def image(self, size: tuple[int, int]) -> QImage | None:
        """Return a fine frame, whether or not the window has been shown."""
        if self._renderer is not None:
            self.makeCurrent()
            return self._renderer.image(self._compose(), size)
        context, surface = _new_context(), QOffscreenSurface()
        surface.setFormat(_gl_format())
        surface.create()
        if context is None or not context.makeCurrent(surface):
            return None
        try:
            return Renderer().image(self._compose(), size)
        except MetError as error:
            self.failed.emit(str(error))
            return None
        finally:
            context.doneCurrent()

    def initializeGL(self) -> None:
        try:
            self._renderer = Renderer()
        except MetError as error:
            self.failed.emit(str(error))

    def resizeGL(self, width: int, height: int) -> None:
        self._still = False

    def paintGL(self) -> None:
        if self._renderer is None:
            return
        adapts = self.quality == "auto" and self._renderer.in_software
        self.refined = self._still if adapts else self.quality != "fast"
        size = self.size() * self.devicePixelRatio()
        pixels = max(size.width(), 1), max(size.height(), 1)
        self._renderer.draw(self._compose(), self.defaultFramebufferObject(), pixels, self.refined)
        self.frames_drawn += 1
        if adapts and not self.refined:
            self._stillness.start()

    def _refine(self) -> None:
        if QGuiApplication.mouseButtons() != Qt.MouseButton.NoButton:
            self._stillness.start()  # mid-drag, a slow frame would be felt as a jerk
            return
        self._still = True
        self.update()

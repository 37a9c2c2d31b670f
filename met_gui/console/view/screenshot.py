"""Screenshots with the 3D view at full quality; ``QWidget.grab`` may catch it as a draft."""

from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QWidget

from met_gui.console.view.arm_view import ArmView


def grab_window(window: QWidget) -> QImage:
    """Return a picture of the widget, with each 3D view in it drawn at full quality."""
    image = window.grab().toImage()
    views = [window] if isinstance(window, ArmView) else window.findChildren(ArmView)
    with QPainter(image) as painter:
        for view in views:
            if view.isVisibleTo(window) and view.window() is window.window():
                painter.drawImage(view.mapTo(window, QPoint()), view.grab_image())
    return image

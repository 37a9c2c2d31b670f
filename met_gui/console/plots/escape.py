"""Escape is STOP, so a pop-up must not keep it for itself."""

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget


class EscapeRelay(QObject):
    """Closes a watched pop-up on Escape, and hands the key on to the window of the widget that owns the relay."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape and isinstance(watched, QWidget)):
            return False
        owner = self.parent()
        if event.type() == QEvent.Type.KeyRelease or not isinstance(owner, QWidget):
            return False
        watched.window().close()  # before Qt looks for a shortcut, since an open pop-up hides the window's
        if event.type() == QEvent.Type.KeyPress:
            QCoreApplication.sendEvent(owner, QKeyEvent(event.type(), event.key(), event.modifiers()))
        else:
            event.ignore()
        return True

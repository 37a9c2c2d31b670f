"""One line of changing text."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from met_gui.console import theme
from met_gui.console.widgets.parts import describe


class Readout(QWidget):
    """Unlike a label it keeps its size, so a new value costs one small repaint and no layout.

    It is as wide as ``sample``; with none it takes the room that is left, and elides.
    """

    def __init__(self, name: str, tip: str, font: QFont, sample: str = "", *, right: bool = False) -> None:
        super().__init__()
        self.text, self._tone, self._sample = "", "text", sample
        # Names differ at their ends, as in finger_joint1; sentences begin with what matters.
        self._elision = Qt.TextElideMode.ElideMiddle if sample else Qt.TextElideMode.ElideRight
        self._alignment = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        self.setFont(font)
        self.setSizePolicy(
            QSizePolicy.Policy.Preferred if sample else QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed
        )
        describe(self, name, tip)

    def show_text(self, text: str, tone: str = "text") -> bool:
        """Return whether anything changed."""
        if (text, tone) == (self.text, self._tone):
            return False
        self.text, self._tone = text, tone
        self.setAccessibleDescription(text)
        self.update()
        return True

    def sizeHint(self) -> QSize:
        return QSize(self.fontMetrics().horizontalAdvance(self._sample) + 2, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(theme.current().colour(self._tone))
            text = self.fontMetrics().elidedText(self.text, self._elision, self.width())
            painter.drawText(self.rect(), self._alignment | Qt.AlignmentFlag.AlignVCenter, text)

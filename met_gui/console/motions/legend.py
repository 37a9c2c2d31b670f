"""Each joint's colour on the timeline, and the error of its fit. A click selects the joint."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from met_gui.console import theme
from met_gui.console.motions.edits import source_of
from met_gui.console.motions.studio import Studio
from met_gui.console.plots.theme import Theme
from met_gui.console.widgets.parts import describe
from met_gui.console.wording import spoken

_Align = Qt.AlignmentFlag


class Legend(QWidget):
    def __init__(self, studio: Studio) -> None:
        super().__init__()
        self._studio, self._line = studio, self.fontMetrics().height() + 4
        describe(self, "Curves", "Click a joint to edit its curve")
        studio.changed.connect(self._refresh)
        self._refresh()

    def verdict(self, name: str) -> str:
        studio, errors = self._studio, self._studio.document.fit.rms_errors
        if source := source_of(studio.motion, name):
            return f"repeats {spoken(source)}"
        return studio.shown.unit(studio.joints[name]).write(errors[name]) if name in errors else "no points"

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for name in list(self._studio.joints)[max(int(event.position().y()), 0) // self._line :][:1]:
            if self._studio.editable:
                self._studio.shown.select(name)

    def paintEvent(self, event: QPaintEvent) -> None:
        studio, look = self._studio, Theme(self.palette(), self.font())
        warned = {each.joint for each in studio.excesses}
        with QPainter(self) as painter:
            for k, (name, joint) in enumerate(studio.joints.items()):
                box = QRectF(0, k * self._line, self.width(), self._line)
                if joint is studio.joint:
                    painter.fillRect(box, theme.current().colour("selection"))
                painter.setPen(QPen(look.colour(studio.model.joint_index(name)), 3))
                painter.drawLine(QPointF(6, box.center().y()), QPointF(20, box.center().y()))
                box.adjust(28, 0, -6, 0)
                title = spoken(name) + f" {theme.MARKS['warning']}" * (name in warned)
                for text, side, ink in (
                    (title, _Align.AlignLeft, look.text),
                    (self.verdict(name), _Align.AlignRight, look.quiet_text),
                ):
                    painter.setPen(ink)
                    short = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(box.width() / 2))
                    painter.drawText(box, side | _Align.AlignVCenter, short)

    def _refresh(self) -> None:
        self.setFixedHeight(self._line * len(self._studio.joints))
        self.update()

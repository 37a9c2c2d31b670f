"""The column of controls beside the plots."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QWheelEvent
from PySide6.QtWidgets import QComboBox, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from met_gui.console.plots.timeline import SPANS, WHOLE_RUN, Timeline


def span_name(span: float) -> str:
    return "Whole run" if span == WHOLE_RUN else f"{span:g} s"


class _SpanBox(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()


class PlotControls(QWidget):
    span_chosen = Signal(float)

    def __init__(self, actions: list[QAction], parent: QWidget) -> None:
        super().__init__(parent)
        self.span_box = _SpanBox(self)
        self.span_box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.span_box.setAccessibleName("Time span")
        self.span_box.setToolTip("How much time the plots show")
        self.span_box.setPlaceholderText("Zoomed")
        self.span_box.addItems([span_name(span) for span in SPANS])
        self.span_box.setMinimumWidth(self.span_box.sizeHint().width())
        self.span_box.activated.connect(self._choose_span)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.setSpacing(4)
        layout.addWidget(self.span_box)
        for action in actions:
            button = QToolButton(self)
            button.setDefaultAction(action)
            button.setAccessibleName(action.text().replace("&", "").rstrip("…"))
            button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
            layout.addWidget(button)
        layout.addStretch()

    def show_span(self, timeline: Timeline) -> None:
        offered = len(SPANS) - timeline.live
        if self.span_box.count() > offered:
            self.span_box.removeItem(offered)
        elif self.span_box.count() < offered:
            self.span_box.addItem(span_name(WHOLE_RUN))
        self.span_box.setCurrentIndex(-1 if timeline.zoomed else SPANS.index(timeline.span))

    def _choose_span(self, place: int) -> None:
        self.span_chosen.emit(SPANS[place])

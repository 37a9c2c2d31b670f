"""The controls that take a number: a field and a slider."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QPointF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QLineEdit, QSlider

from met_gui.console import theme
from met_gui.console.formatting import parse_number
from met_gui.console.widgets.parts import describe
from met_gui.errors import MetError

_Key = QKeySequence.StandardKey
# With no typing to edit, these keys are the window's: Ctrl+Z undoes a gain, and Ctrl+K clears a stop.
_LENT_KEYS = (_Key.Undo, _Key.Redo, _Key.DeleteCompleteLine, _Key.DeleteEndOfLine)


def lends_key(field: QLineEdit, event: QKeyEvent) -> bool:
    """Whether a field is to leave a key to the window's shortcuts."""
    is_offered = event.type() == QEvent.Type.ShortcutOverride
    return is_offered and not field.isModified() and any(map(event.matches, _LENT_KEYS))


class NumberField(QLineEdit):
    """A field for a number. It shows the active value except while the user types. Escape drops the typing."""

    entered = Signal(float)
    refused = Signal(str)

    def __init__(self, characters: int = 8) -> None:
        super().__init__()
        self.unit = ""  # which the user may type after the number
        self.word_for_zero = ""  # which the user may type instead
        self.needs_enter = False  # otherwise leaving the field enters what was typed, too
        self._active = ""
        self.setFont(theme.figure_font())
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.set_width(characters)
        self.setMaxLength(40)
        self.setAcceptDrops(False)  # a dropped file is for the window
        self.editingFinished.connect(self._commit)

    def set_width(self, characters: int) -> None:
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * characters) + 18)

    def show_figure(self, figure: str) -> None:
        self._active = figure
        if not self.isModified() and figure != self.text():
            self.setText(figure)

    def drop_typing(self) -> None:
        self.setText(self._active)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent):
            if lends_key(self, event):
                event.ignore()
                return False
            if event.key() == Qt.Key.Key_Escape:
                self.drop_typing()
        return super().event(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        if self.needs_enter:
            self.drop_typing()
        super().focusOutEvent(event)

    def _commit(self) -> None:
        if not self.isModified():
            return
        typed = "0" if self.word_for_zero and self.text().strip().casefold() == self.word_for_zero else self.text()
        self.drop_typing()
        if not self.isEnabled():  # a stop took the focus away; the user did not finish
            return
        try:
            value = parse_number(typed, self.accessibleName(), self.unit)
        except MetError as error:
            self.refused.emit(str(error))
        else:
            self.entered.emit(value)
        if self.hasFocus():
            self.selectAll()


def number_field(
    name: str, tip: str, enter: Callable[[float], object], refuse: Callable[[str], None], unit: str = "", width: int = 7
) -> NumberField:
    field = NumberField(width)
    field.unit = unit
    describe(field, name, tip)
    field.entered.connect(enter)
    field.refused.connect(refuse)
    return field


_RADIUS = 6.0
_MARGIN = 9.0


class Slider(QSlider):
    """A slider with a handle for the target and a bar for the actual value. Only the user causes ``valueChanged``."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.gesture: object = None  # the same object throughout one drag
        self._grip = 0.0
        self._bar: tuple[float, float] | None = None
        self._notch: float | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFixedHeight(20)
        self.setMinimumWidth(70)
        self.sliderReleased.connect(self._end_gesture)  # Qt also lets go if the slider is disabled in mid-drag

    def show_value(self, value: int) -> None:
        if value != self.value():
            with QSignalBlocker(self):
                self.setValue(value)

    def set_steps(self, count: int, single: int, notch: float | None) -> None:
        """``notch`` marks a place to come back to, such as zero or the file's value."""
        with QSignalBlocker(self):
            self.setRange(0, count)
        self.setSingleStep(single)
        self.setPageStep(10 * single)
        self._notch = notch
        self.update()

    def show_bar(self, start: float, end: float) -> None:
        """Draw the bar between two values, and not up to the handle."""
        old, self._bar = self._bar, (start, end)
        if old is None or round(self.place_of(old[1])) != round(self.place_of(end)):
            self.update()

    def place_of(self, value: float) -> float:
        share = min(max(value / max(self.maximum(), 1), 0.0), 1.0)
        return _MARGIN + share * (self.width() - 2 * _MARGIN)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        self.gesture = object()
        self.setSliderDown(True)
        # Taking hold of the handle must not move it.
        self._grip = event.position().x() - self.place_of(self.value())
        if abs(self._grip) > _MARGIN:
            self._grip = 0.0
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            share = (event.position().x() - self._grip - _MARGIN) / (self.width() - 2 * _MARGIN)
            self.setValue(round(share * self.maximum()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(False)

    def _end_gesture(self) -> None:
        self.gesture = None

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, middle, enabled = theme.current(), self.height() / 2, self.isEnabled()
        start, end = self._bar or (0, self.value())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)

            def stroke(tone: str, width: float, left: float, right: float, rise: float = 0.0) -> None:
                painter.setPen(QPen(colours.colour(tone), width, c=Qt.PenCapStyle.RoundCap))
                painter.drawLine(
                    QPointF(self.place_of(left), middle - rise), QPointF(self.place_of(right), middle + rise)
                )

            if self._notch is not None:
                stroke("disabled", 1.2, self._notch, self._notch, 6.0)
            stroke("line", 4.0, 0, self.maximum())
            stroke("accent" if enabled else "disabled", 4.0, start, end)
            if self._bar:
                stroke("accent" if enabled else "disabled", 2.5, end, end, 4.0)
            ink = colours.colour("text" if enabled else "disabled")
            painter.setPen(QPen(colours.colour("accent") if self.hasFocus() else ink, 2.0))
            if not self._bar:  # otherwise the handle is a ring, through which the bar's end shows
                painter.setBrush(colours.colour("window"))
            radius = _RADIUS + self.hasFocus()
            painter.drawEllipse(QPointF(self.place_of(self.value()), middle), radius, radius)

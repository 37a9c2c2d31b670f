"""Labels, readouts, actions, buttons and layouts, each made with its tooltip and accessible name."""

from collections.abc import Callable, Iterable, Mapping

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QFont, QKeySequence, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from met_gui.console import theme
from met_gui.console.formatting import cut_at_word, tooltip

_ICON_NAME = "icon_name"
# Of a row or a vbox. A pair has a share of the spare room, a number is a gap, and ``None`` is a stretch.
Part = QWidget | QLayout | tuple[QWidget | QLayout, int] | int | None
Margins = tuple[int, int, int, int]


def describe(widget: QWidget, name: str, tip: str) -> None:
    widget.setAccessibleName(name)
    widget.setToolTip(tooltip(tip))


def enable(on: bool, *controls: QAction | QWidget) -> None:
    for control in controls:
        control.setEnabled(on)


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Return a label that never reads its text as markup. ``role`` picks a rule of the style sheet."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    return made


def set_tone(target: QLabel, tone: str) -> None:
    """Ink a label as "muted", "accent", "warning" or "alarm", in whichever theme is active."""
    if target.property("role") != tone:
        target.setProperty("role", tone)
        target.style().polish(target)


def heading(text: str) -> QLabel:
    made, font = label(text, "heading"), theme.text_font(0.85, bold=True)
    font.setCapitalization(QFont.Capitalization.AllUppercase)
    font.setLetterSpacing(QFont.SpacingType.AbsoluteSpacing, 0.8)
    made.setFont(font)
    return made


def action(
    parent: QObject,
    text: str,
    tip: str,
    act: Callable[[], object],
    shortcut: str = "",
    icon: str = "",
    *,
    short: str = "",
) -> QAction:
    """``short`` is the text on a button, if that differs from the menu's."""
    made = QAction(text, parent, iconText=short)
    made.setShortcut(QKeySequence(shortcut))
    made.setToolTip(tooltip(f"{tip} ({shortcut})" if shortcut else tip))
    made.triggered.connect(lambda: act())
    if icon:
        set_icon(made, icon)
    return made


def switch(
    parent: QObject, text: str, tip: str, act: Callable[[bool], object], shortcut: str = "", *, short: str = ""
) -> QAction:
    """Return a checkable action. Only the user's own switching calls ``act``, so it can be set from readback."""
    made: QAction = action(parent, text, tip, lambda: act(made.isChecked()), shortcut, short=short)
    made.setCheckable(True)
    made.setIconVisibleInMenu(False)
    return made


def option(parent: QObject, text: str, tip: str, choose: Callable[[], object], shortcut: str = "") -> QAction:
    """Return one of several checkable actions of which the owner keeps one checked."""
    return switch(parent, text, tip, lambda _: choose(), shortcut)


def set_icon(target: QAction, name: str) -> None:
    if target.property(_ICON_NAME) != name:
        target.setProperty(_ICON_NAME, name)
        target.setIcon(theme.icon(name))


def retint_icons(owner: QObject) -> None:
    for each in owner.findChildren(QAction):
        if name := each.property(_ICON_NAME):
            each.setIcon(theme.icon(name))


def button(source: QAction, role: str = "") -> QToolButton:
    made = QToolButton()
    made.setDefaultAction(source)
    made.setProperty("role", role)
    made.setAccessibleName(source.iconText())
    made.setIconSize(QSize(18, 18))
    return made


def close_button(source: QAction) -> QToolButton:
    """Return a cross as small as the one on a panel's title."""
    made = button(source, "flat")
    made.setIconSize(QSize(12, 12))
    return made


def menu(title: str, parent: QWidget, *entries: QAction | QMenu | None) -> QMenu:
    """``None`` is a separator."""
    made = QMenu(title, parent, toolTipsVisible=True)
    for entry in entries:
        if entry is None:
            made.addSeparator()
        else:
            made.addAction(entry.menuAction() if isinstance(entry, QMenu) else entry)
    return made


def menu_button(source: QMenu, text: str, tip: str) -> QToolButton:
    made = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    made.setText(text)
    made.setMenu(source)
    made.setProperty("role", "menu")
    describe(made, text, tip)
    return made


def set_shown(widget: QWidget, shown: bool) -> None:
    """Show or hide a widget. Qt would hand its focus to the next control, which a stray key would then work."""
    parent, focused = widget.parentWidget(), widget.window().focusWidget()
    if not shown and parent and focused and (focused is widget or widget.isAncestorOf(focused)):
        parent.setFocus()
    widget.setVisible(shown)


def keep_room(widget: QWidget) -> None:
    """Have a widget keep its place in a layout while it is hidden."""
    policy = widget.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    widget.setSizePolicy(policy)


def row(*parts: Part, margins: Margins | None = None, spacing: int = 6) -> QHBoxLayout:
    """Lay parts out from left to right."""
    layout = QHBoxLayout()
    if margins:
        layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    stack(layout, *parts)
    return layout


def vbox(owner: QWidget | None, *parts: Part, margins: Margins = (0, 0, 0, 0), spacing: int = -1) -> QVBoxLayout:
    """Lay parts out downwards."""
    layout = QVBoxLayout(owner) if owner else QVBoxLayout()
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    stack(layout, *parts)
    return layout


def stack(layout: QBoxLayout, *parts: Part) -> None:
    """Add more parts to a ``row`` or a ``vbox``."""
    for part, share in (each if isinstance(each, tuple) else (each, 0) for each in parts):
        if isinstance(part, QWidget):
            layout.addWidget(part, share)
        elif isinstance(part, QLayout):
            layout.addLayout(part, share)
        elif part is None:
            layout.addStretch()
        else:
            layout.addSpacing(part)


class StopButton(QToolButton):
    def __init__(self, stop: QAction, scale: float, padding: int, height: int) -> None:
        super().__init__()
        self.setProperty("role", "stop")
        self.setFont(theme.text_font(scale, bold=True))
        self.setFixedSize(self.fontMetrics().horizontalAdvance("■ STOPPED") + padding, height)
        describe(self, "STOP", "Motors off and brakes on (Esc)")
        self.pressed.connect(stop.trigger)  # on the press: a hand that slips off must still stop the arm

    def show_stopped(self, stopped: bool) -> None:
        self.setText("■ STOPPED" if stopped else "STOP")


class LogPane(QPlainTextEdit):
    """The latest lines of a link's traffic."""

    MOST_LINES = 500

    def __init__(self, name: str, tip: str, least_lines: int) -> None:
        super().__init__(readOnly=True, maximumBlockCount=self.MOST_LINES, undoRedoEnabled=False)
        self.setProperty("role", "monitor")
        self.setFont(theme.figure_font(0.85))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setAcceptDrops(False)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(least_lines * self.fontMetrics().height() + 12)
        describe(self, name, tip)

    def add_lines(self, lines: Iterable[str]) -> None:
        self.appendPlainText("\n".join(lines))
        self.horizontalScrollBar().setValue(0)
        self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())


def button_row(*sources: QAction, role: str = "") -> QHBoxLayout:
    """Return buttons that share a panel's width."""
    buttons = [button(source, role) for source in sources]
    for each in buttons:
        each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return row(*buttons, spacing=4)


class ScrollingPanel(QScrollArea):
    """Scrolls up and down when its dock is short, and never sideways."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.body = QWidget()
        self.setWidget(self.body)

    def minimumSizeHint(self) -> QSize:
        return QSize(self.body.minimumSizeHint().width() + self.verticalScrollBar().sizeHint().width(), 80)


class Choice(QComboBox):
    """A list that the wheel turns only while it has the focus."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(5)
        describe(self, name, tip)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()


def text_field(name: str, tip: str, text: str = "", placeholder: str = "") -> QLineEdit:
    field = QLineEdit(text, placeholderText=placeholder, maxLength=1000)
    field.setAcceptDrops(False)  # a dropped file is for the window
    describe(field, name, tip)
    return field


def fill_choice(choice: QComboBox, texts: Mapping[str, str], current: str | None = None) -> None:
    """Fill a list by key. It keeps the user's choice unless told another, and is left alone if nothing differs."""
    wanted = choice.currentData() if current is None else current
    if [(choice.itemData(k), choice.itemText(k)) for k in range(choice.count())] != list(texts.items()):
        choice.clear()
        for key, text in texts.items():
            choice.addItem(text, key)
    choice.setCurrentIndex(list(texts).index(wanted) if wanted in texts else 0)


def wrapped_label(role: str = "") -> QLabel:
    made = label(role=role, wrap=True)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return made


def warn(target: QLabel, sentences: list[str], most: int = 6) -> None:
    more = [f"… and {len(sentences) - most} more."] if len(sentences) > most else []
    target.setText("\n".join([*(f"{theme.MARKS['warning']} {each}" for each in sentences[:most]), *more]))
    target.setVisible(bool(sentences))
    if (sheet := f"color: {theme.current().warning}") != target.styleSheet():
        target.setStyleSheet(sheet)


class Readout(QWidget):
    """One line of changing text.

    Unlike a label it keeps its size, so a new value costs one small repaint and no layout.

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

    def show_text(self, text: str, tone: str = "text", tip: str = "") -> bool:
        """Return whether the text or its tone changed. Without a ``tip``, the tooltip stays as it is."""
        if tip and tooltip(tip) != self.toolTip():
            self.setToolTip(tooltip(tip))
        if (text, tone) == (self.text, self._tone):
            return False
        self.text, self._tone = text, tone
        self.setAccessibleDescription(text)
        self.update()
        return True

    def sizeHint(self) -> QSize:
        return QSize(self.fontMetrics().horizontalAdvance(self._sample) + 2, self.fontMetrics().height())

    @property
    def shown_text(self) -> str:
        text = self.fontMetrics().elidedText(self.text, self._elision, self.width())
        return text if self._sample or text in (self.text, "") else cut_at_word(self.text, len(text) - 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(theme.current().colour(self._tone))
            painter.drawText(self.rect(), self._alignment | Qt.AlignmentFlag.AlignVCenter, self.shown_text)

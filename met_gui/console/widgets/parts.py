"""Labels, actions, buttons and layouts, each made with its tooltip and accessible name."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QFont, QKeySequence, QWheelEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMenu,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from met_gui.console import theme
from met_gui.console.wording import tooltip

_ICON_NAME = "icon_name"


def describe(widget: QWidget, name: str, tip: str) -> None:
    widget.setAccessibleName(name)
    widget.setToolTip(tooltip(tip))


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Return a label that never reads its text as markup. ``role`` picks a rule of the style sheet."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    return made


def set_tone(target: QLabel, tone: str) -> None:
    """Ink a label as "muted", "accent", "warning" or "alarm", in whichever theme is in force."""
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
    parent: QObject, text: str, tip: str, act: Callable[[], object], shortcut: str = "", icon: str = ""
) -> QAction:
    made = QAction(text, parent)
    made.setShortcut(QKeySequence(shortcut))
    made.setToolTip(tooltip(f"{tip} ({shortcut})" if shortcut else tip))
    made.triggered.connect(lambda: act())
    if icon:
        set_icon(made, icon)
    return made


def switch(
    parent: QObject, text: str, tip: str, act: Callable[[bool], object], shortcut: str = "", icon: str = ""
) -> QAction:
    """Return a checkable action. Only the user's own switching calls ``act``, so it can be set from readback."""
    made: QAction = action(parent, text, tip, lambda: act(made.isChecked()), shortcut, icon)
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
    made = QToolButton()
    made.setText(text)
    made.setMenu(source)
    made.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    made.setProperty("role", "menu")
    describe(made, text, tip)
    return made


def keep_room(widget: QWidget) -> None:
    """Have a widget keep its place in a layout while it is hidden."""
    policy = widget.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    widget.setSizePolicy(policy)


def row(*widgets: QWidget | None, spacing: int = 6) -> QHBoxLayout:
    """``None`` is a stretch."""
    layout = QHBoxLayout()
    layout.setSpacing(spacing)
    for widget in widgets:
        if widget is None:
            layout.addStretch()
        else:
            layout.addWidget(widget)
    return layout


def button_row(*sources: QAction) -> QHBoxLayout:
    """Return buttons that share a panel's width."""
    buttons = [button(source) for source in sources]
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

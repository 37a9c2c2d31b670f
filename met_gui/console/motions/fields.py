"""The small pieces that the workspace's panels are made of."""

from collections.abc import Callable, Mapping

from PySide6.QtWidgets import QComboBox, QLabel, QLineEdit, QSizePolicy, QVBoxLayout, QWidget

from met_gui.console import theme
from met_gui.console.widgets.number_field import NumberField
from met_gui.console.widgets.parts import describe, label


def number_field(
    name: str, tip: str, enter: Callable[[float], object], refuse: Callable[[str], None], unit: str = ""
) -> NumberField:
    field = NumberField(7)
    field.unit = unit
    describe(field, name, tip)
    field.entered.connect(enter)
    field.refused.connect(refuse)
    return field


def text_field(name: str, tip: str, text: str = "", placeholder: str = "") -> QLineEdit:
    field = QLineEdit(text, placeholderText=placeholder, maxLength=1000)
    field.setAcceptDrops(False)  # a dropped file is for the window
    describe(field, name, tip)
    return field


def offer(choice: QComboBox, texts: Mapping[str, str], current: str | None = None) -> None:
    """Fill a list by key. It keeps the user's choice unless told another, and is left alone if nothing differs."""
    wanted = choice.currentData() if current is None else current
    if [(choice.itemData(k), choice.itemText(k)) for k in range(choice.count())] != list(texts.items()):
        choice.clear()
        for key, text in texts.items():
            choice.addItem(text, key)
    choice.setCurrentIndex(list(texts).index(wanted) if wanted in texts else 0)


def paragraph(role: str = "") -> QLabel:
    made = label(role=role, wrap=True)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return made


def warn(target: QLabel, sentences: list[str], most: int = 6) -> None:
    more = [f"… and {len(sentences) - most} more."] if len(sentences) > most else []
    target.setText("\n".join([*(f"{theme.MARKS['warning']} {each}" for each in sentences[:most]), *more]))
    target.setVisible(bool(sentences))
    if (sheet := f"color: {theme.current().warning}") != target.styleSheet():
        target.setStyleSheet(sheet)


def column(owner: QWidget) -> QVBoxLayout:
    layout = QVBoxLayout(owner)
    layout.setContentsMargins(10, 6, 10, 6)
    layout.setSpacing(5)
    return layout

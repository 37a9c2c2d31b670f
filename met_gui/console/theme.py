"""The dark and light looks: colours, fonts and icons."""

import tomllib
from dataclasses import asdict, dataclass
from string import Template

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QAbstractItemDelegate, QApplication, QComboBox

from met_gui.paths import RESOURCES

ICONS = RESOURCES / "icons"
# Each severity has a shape as well as a colour.
MARKS = {"alarm": "✖", "warning": "▲", "info": "●"}
_ICON_INK = "#8591a2"  # as drawn in the files; it reads on both themes, so the style sheet uses them as they are


@dataclass(frozen=True, slots=True)
class Theme:
    window: str
    bar: str
    base: str
    control: str
    hover: str
    line: str
    text: str
    muted: str
    disabled: str
    accent: str
    on_accent: str
    selection: str
    warning: str
    alarm: str
    stop: str

    def colour(self, tone: str) -> QColor:
        """Return the colour of a field's name or of a severity."""
        return QColor(getattr(self, "accent" if tone == "info" else tone))


def _read(name: str) -> Theme:
    return Theme(**tomllib.loads((RESOURCES / "themes" / f"{name}.toml").read_text("utf-8")))


_current = _read("dark")


def current() -> Theme:
    """Return the theme in force. Like Qt's palette, it belongs to the whole application."""
    return _current


def apply_theme(*, dark: bool) -> None:
    global _current
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    _current = _read("dark" if dark else "light")
    template = Template((RESOURCES / "themes" / "console.qss").read_text("utf-8"))
    sheet = template.substitute(asdict(_current), icons=ICONS.as_posix())
    if sheet != application.styleSheet():
        if not application.styleSheet():
            application.setStyle("Fusion")
        application.setStyleSheet("")  # from one sheet to another, Qt polishes a widget once for each ancestor
        application.setPalette(_palette(_current))
        application.setStyleSheet(sheet)
        _drop_old_delegates(application)


def _drop_old_delegates(application: QApplication) -> None:
    """Qt gives each combo box a new delegate whenever the style changes, and keeps the old one."""
    for box in application.allWidgets():
        if isinstance(box, QComboBox):
            for each in box.findChildren(QAbstractItemDelegate):
                if each is not box.itemDelegate() and each.metaObject().className().startswith("QCombo"):
                    each.deleteLater()


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.control), QColor(theme.window))
    inks = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)
    for colour, roles in (
        (theme.text, inks),
        (theme.base, (role.Base, role.ToolTipBase)),
        (theme.window, (role.AlternateBase,)),
        (theme.line, (role.Mid,)),
        (theme.muted, (role.PlaceholderText,)),
        (theme.accent, (role.Highlight, role.Link, role.Accent)),
        (theme.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in inks:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.disabled))
    return palette


def icon(name: str) -> QIcon:
    """Return an icon in the present theme's ink."""
    drawing, result = (ICONS / f"{name}.svg").read_text("utf-8"), QIcon()
    for mode, ink in ((QIcon.Mode.Normal, _current.text), (QIcon.Mode.Disabled, _current.disabled)):
        pixmap = QPixmap(72, 72)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            QSvgRenderer(QByteArray(drawing.replace(_ICON_INK, ink).encode())).render(painter)
        result.addPixmap(pixmap, mode)
    return result


def text_font(scale: float = 1.0, *, bold: bool = False) -> QFont:
    font = QApplication.font()
    font.setPointSizeF(max(font.pointSizeF(), 9.0) * scale)
    font.setBold(bold)
    return font


def figure_font(scale: float = 1.0) -> QFont:
    """Return a fixed-width font, in which changing numbers do not jump."""
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(text_font(scale).pointSizeF())
    return font

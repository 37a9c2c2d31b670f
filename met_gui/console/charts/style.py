"""The charts' colours and fonts."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette, QPen

from met_gui.console import theme
from met_gui.console.charts.data import Ink, Look

# After Okabe and Ito's colour-blind-safe set, lightened or darkened to stand out from each background.
_ON_DARK = ("#56b4e9", "#f0a820", "#2fc79a", "#e08fbd", "#f0e442", "#f0703a", "#c4c9d1")
_ON_LIGHT = ("#0072b2", "#c86400", "#008763", "#b04f88", "#857a00", "#8f2d00", "#444a54")


class ChartStyle:
    def __init__(self, palette: QPalette, font: QFont, scale: float = 1.0) -> None:
        """``scale`` enlarges the type and the lines."""
        self.scale = scale
        self.background = palette.color(QPalette.ColorRole.Base)
        self.text = palette.color(QPalette.ColorRole.Text)
        quiet = palette.color(QPalette.ColorRole.PlaceholderText)
        self.quiet_text = self.faded(quiet, quiet.alphaF())
        self.frame = palette.color(QPalette.ColorRole.Mid)
        on_dark = self.background.lightness() < 128
        self._colours = [QColor(name) for name in (_ON_DARK if on_dark else _ON_LIGHT)]

        points = scale * (font.pointSizeF() if font.pointSizeF() > 0 else 0.75 * font.pixelSize())
        self.font = QFont(font)
        self.font.setPointSizeF(0.95 * points)
        self.title_font = QFont(self.font)
        self.title_font.setWeight(QFont.Weight.DemiBold)
        self.figures = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        self.figures.setStyleHint(QFont.StyleHint.Monospace)
        self.figures.setPointSizeF(0.88 * points)

    def colour(self, ink: Ink) -> QColor:
        if isinstance(ink, int):
            return self._colours[ink % len(self._colours)]
        return self.text if ink == "text" else self.quiet_text if ink == "muted" else theme.current().colour(ink)

    def colour_of(self, look: Look) -> QColor:
        return self.faded(self.colour(look.ink), 0.5) if look.faint else self.colour(look.ink)

    def pen(self, look: Look) -> QPen:
        pen = QPen(self.colour_of(look), look.width * self.scale, c=Qt.PenCapStyle.FlatCap)
        pen.setCosmetic(True)
        if look.dashes:
            pen.setDashPattern([length / pen.widthF() for length in look.dashes])  # Qt counts in pen widths
        return pen

    def faded(self, colour: QColor, strength: float) -> QColor:
        """Mix with the background. Unlike transparency, this stays even where strokes overlap."""
        pairs = zip(
            (colour.red(), colour.green(), colour.blue()),
            (self.background.red(), self.background.green(), self.background.blue()),
            strict=True,
        )
        red, green, blue = (round(behind + strength * (part - behind)) for part, behind in pairs)
        return QColor(red, green, blue)

"""The plots' colours, line styles and fonts."""

from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette

# After Okabe and Ito's colour-blind-safe set, lightened or darkened to stand out from each background.
_ON_DARK = ("#56b4e9", "#f0a820", "#2fc79a", "#e08fbd", "#f0e442", "#f0703a", "#c4c9d1")
_ON_LIGHT = ("#0072b2", "#c86400", "#008763", "#b04f88", "#857a00", "#8f2d00", "#444a54")

Dashes = tuple[float, ...]  # lengths on and off [px]; none for a solid line
DASHES: tuple[Dashes, ...] = ((), (6.0, 5.0), (2.0, 4.0), (9.0, 4.0, 2.0, 4.0))
LIMIT_DASHES: Dashes = (3.0, 3.0)
TRACE_WIDTH, OVERLAY_WIDTH = 2.0, 1.5  # [px]


class Theme:
    def __init__(self, palette: QPalette, font: QFont, scale: float = 1.0) -> None:
        """``scale`` enlarges the type and the traces."""
        self.trace_width, self.overlay_width = scale * TRACE_WIDTH, scale * OVERLAY_WIDTH
        self.background = palette.color(QPalette.ColorRole.Base)
        self.text = palette.color(QPalette.ColorRole.Text)
        quiet = palette.color(QPalette.ColorRole.PlaceholderText)
        self.quiet_text = self.faded(quiet, quiet.alphaF())
        self.frame = palette.color(QPalette.ColorRole.Mid)
        self.grid = self.faded(self.frame, 0.4)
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

    def colour(self, number: int) -> QColor:
        return self._colours[number % len(self._colours)]

    def overlay_colour(self, colour: QColor) -> QColor:
        return self.faded(colour, 0.45)

    def faded(self, colour: QColor, strength: float) -> QColor:
        """Mix with the background. Unlike transparency, this stays even where strokes overlap."""
        pairs = zip(
            (colour.red(), colour.green(), colour.blue()),
            (self.background.red(), self.background.green(), self.background.blue()),
            strict=True,
        )
        red, green, blue = (round(behind + strength * (part - behind)) for part, behind in pairs)
        return QColor(red, green, blue)

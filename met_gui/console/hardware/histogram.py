"""How a route's round trips are spread."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from met_gui.console import theme
from met_gui.console.widgets.parts import describe
from met_gui.console.wording import milliseconds, round_down

_BINS = 50
_THINNEST_BAR = 2.0  # [pixels] so that one slow exchange among thousands shows


class DelayHistogram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.counts: list[int] = []
        self.summary, self._end = "", 1.0
        self.setFont(theme.text_font(0.85))
        self.setFixedHeight(2 * self.fontMetrics().height() + 36)
        describe(self, "Delay histogram", "How long the latest exchanges took, from asking to the answer")

    def show_delays(self, seconds: Sequence[float]) -> None:
        counts, summary = [], "Delay: no exchanges yet"
        if seconds:
            delays = 1e3 * np.array(seconds)
            median, most, longest = np.percentile(seconds, [50, 99, 100])
            self._end = 5 * round_down(max(1e3 * longest, 0.02) * 0.55)
            counts = np.histogram(delays, _BINS, (0.0, self._end))[0].tolist()
            summary = "Delay: median {}, 99 % within {}, longest {}".format(*map(milliseconds, (median, most, longest)))
        if (counts, summary) != (self.counts, self.summary):
            self.counts, self.summary = counts, summary
            self.setAccessibleDescription(summary)
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, line, align = theme.current(), self.fontMetrics().height(), Qt.AlignmentFlag
        bars = QRectF(0, line + 2, self.width(), self.height() - 2 * line - 3)
        with QPainter(self) as painter:
            painter.setPen(colours.colour("muted"))
            painter.drawText(self.rect(), align.AlignLeft | align.AlignTop, self.summary)
            painter.fillRect(bars, colours.colour("base"))
            if not self.counts:
                return
            for share, side in ((0.0, align.AlignLeft), (0.5, align.AlignHCenter), (1.0, align.AlignRight)):
                painter.drawText(self.rect(), side | align.AlignBottom, f"{share * self._end:g} ms")
            width, tallest = bars.width() / _BINS, max(self.counts)
            for place, count in enumerate(self.counts):
                if count:
                    height = max(_THINNEST_BAR, (bars.height() - 2) * count / tallest)
                    bar = QRectF(place * width, bars.bottom() - height, width - 1, height)
                    painter.fillRect(bar, colours.colour("accent"))

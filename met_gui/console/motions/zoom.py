"""Which part of a motion the timeline shows."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QScrollBar, QWidget

from met_gui.console.plots.scales import Interval
from met_gui.console.widgets.parts import describe

_STEPS = 1_000_000  # in the whole motion
_CLOSEST = _STEPS // 500


class Zoom(QScrollBar):
    """It is in sight only while some of the motion is not. Places are shares of the duration."""

    changed = Signal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(Qt.Orientation.Horizontal, parent)
        describe(self, "Timeline's scroll bar", "Drag to see another part of the motion")
        self.valueChanged.connect(self.changed)
        self.show_all()

    @property
    def shares(self) -> Interval:
        return Interval(self.value() / _STEPS, (self.value() + self.pageStep()) / _STEPS)

    def show_all(self) -> None:
        self._look(0.0, _STEPS)

    def magnify(self, factor: float, about: float) -> None:
        """``about`` is the share of the way across that stays in place."""
        steps = round(min(max(self.pageStep() / factor, _CLOSEST), _STEPS))
        self._look(self.shares.at(about) - about * steps / _STEPS, steps)

    def pan(self, widths: float) -> None:
        self.setValue(self.value() + round(widths * self.pageStep()))

    def reveal(self, place: float) -> None:
        """Pan no further than is needed."""
        across = self.shares.share(place)
        self.pan(across - min(max(across, 0.0), 1.0))

    def _look(self, start: float, steps: int) -> None:
        self.setPageStep(steps)
        self.setSingleStep(steps // 10)
        self.setMaximum(_STEPS - steps)
        self.setValue(round(start * _STEPS))
        self.setVisible(steps < _STEPS)
        self.changed.emit()

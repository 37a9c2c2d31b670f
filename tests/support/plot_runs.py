"""Runs with known values for the plots' tests, and ways to look at what is drawn."""

from collections.abc import Mapping

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from met_gui.engine.channels import Channel
from met_gui.engine.telemetry import StoredRows

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
TIMES = np.arange(20_001) * 0.001


def stored_run(columns: Mapping[str, tuple[str, object]], step=0.001, rows=None) -> StoredRows:
    """``columns`` maps a channel's name to its unit and values."""
    times = np.arange(rows or len(TIMES)) * step
    channels = [Channel("time", "s"), *(Channel(name, unit) for name, (unit, _) in columns.items())]
    values = [np.broadcast_to(values, times.shape) for _, values in columns.values()]
    return StoredRows(channels, step, 0, np.column_stack([times, *values]))


def servo_run(joint="elbow", **changes) -> StoredRows:
    values = {"position": 0.1 * TIMES, "command": 0.1 * TIMES + 0.5, "error": 0.5, "torque": np.sin(TIMES), "rate": 0.1}
    units = {"torque": "N·m", "rate": "rad/s"}
    return stored_run(
        {f"{joint}.{name}": (units.get(name, "rad"), value) for name, value in (values | changes).items()}
    )


def pixels(widget) -> np.ndarray:
    QApplication.processEvents()
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)


def painted_in(chart, ink: QColor | int | str) -> np.ndarray:
    """Return a mask of the pixels inside the chart's frame that are near that colour."""
    picture, area = pixels(chart), chart.canvas.area.toRect()
    colour = ink if isinstance(ink, QColor) else chart.style_in_use.colour(ink)
    inside = picture[area.top() : area.bottom() + 1, area.left() : area.right() + 1]
    return np.abs(inside - colour.getRgb()[:3]).max(axis=2) < 28


def place(chart, across: float, down: float = 0.5) -> QPoint:
    QApplication.processEvents()
    area = chart.canvas.area
    return QPointF(area.left() + across * area.width(), area.top() + down * area.height()).toPoint()


def point_at(chart, at: QPoint | QPointF, buttons=Qt.MouseButton.NoButton, modifiers=PLAIN) -> None:
    _send(chart, QEvent.Type.MouseMove, at, Qt.MouseButton.NoButton, buttons, modifiers)


def click_on(chart, at: QPoint | QPointF, button=LEFT, modifiers=PLAIN, *, double=False) -> None:
    point_at(chart, at)
    for press in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick)[: 1 + double]:
        _send(chart, press, at, button, button, modifiers)
        _send(chart, QEvent.Type.MouseButtonRelease, at, button, Qt.MouseButton.NoButton, modifiers)


def drag_on(chart, start: QPoint | QPointF, *places: QPoint | QPointF, modifiers=PLAIN) -> None:
    point_at(chart, start)
    _send(chart, QEvent.Type.MouseButtonPress, start, LEFT, LEFT, modifiers)
    for at in places:
        point_at(chart, at, LEFT, modifiers)
    _send(chart, QEvent.Type.MouseButtonRelease, places[-1], LEFT, Qt.MouseButton.NoButton, modifiers)


def _send(chart, kind, at, button, buttons, modifiers) -> None:
    pg.setConfigOption("mouseRateLimit", 0)  # it would drop moves that follow each other as closely as these
    viewport, at = chart.canvas.viewport(), QPointF(at)
    QApplication.sendEvent(viewport, QMouseEvent(kind, at, viewport.mapToGlobal(at), button, buttons, modifiers))


def from_menu(chart, *path: str) -> None:
    """Choose an entry of the chart's menu, by the start of its text and of those of the submenus above it."""
    QTest.mouseClick(chart.menu_button, LEFT)
    popup = entry = QApplication.activePopupWidget()
    for text in path:
        entries = (entry if entry is popup else entry.menu()).actions()
        entry = next(each for each in entries if each.text().replace("&", "").startswith(text))
    assert entry.isEnabled()
    popup.close()
    entry.trigger()


def handle(chart, key: str) -> QPointF:
    QApplication.processEvents()
    found = next(each for each in chart.data.handles if each.key == key)
    return chart.place_of(found.x, found.y)


def readout(chart) -> dict[str, list[str]]:
    return {reading.name: cells for reading, cells in chart.cursors.rows}


def turn_wheel(widget, at: QPoint, notches: int, modifiers=Qt.KeyboardModifier.NoModifier) -> None:
    widget = widget.canvas.viewport() if hasattr(widget, "canvas") else widget
    places = QPointF(at), QPointF(widget.mapToGlobal(at))
    turn = QPoint(), QPoint(0, 120 * notches)
    event = QWheelEvent(*places, *turn, Qt.MouseButton.NoButton, modifiers, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(widget, event)

"""What a user does to the console, as real events."""

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolButton

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def handle(slider):
    return QPoint(round(slider.place_of(slider.value())), slider.height() // 2)


def drag(slider, *offsets):
    """Take the handle and move it through these offsets [pixels] from where it was."""
    start = handle(slider)
    QTest.mousePress(slider, LEFT, PLAIN, start)
    for offset in offsets:
        QTest.mouseMove(slider, start + QPoint(offset, 0))
    QTest.mouseRelease(slider, LEFT, PLAIN, start + QPoint(offsets[-1], 0))


def start_typing(field, text):
    QTest.mouseClick(field, LEFT)
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, text)


def type_into(field, text):
    start_typing(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)


def press(window, keys):
    QTest.keySequence(window.focusWidget() or window, QKeySequence(keys))


def click(action):
    """Click the button that stands for an action."""
    button = next(each for each in action.associatedObjects() if isinstance(each, QToolButton))
    assert button.isVisible()
    QTest.mouseClick(button, LEFT)


def scroll(widget):
    middle = QPointF(widget.rect().center())
    buttons, phase = Qt.MouseButton.NoButton, Qt.ScrollPhase.NoScrollPhase
    wheel = QWheelEvent(middle, widget.mapToGlobal(middle), QPoint(), QPoint(0, -120), buttons, PLAIN, phase, False)
    QApplication.sendEvent(widget, wheel)


def let_run(window, seconds):
    """Advance the paused simulation, and return the first tick of that stretch."""
    first = window.engine.tick
    window.engine.advance(round(seconds / window.engine.step))
    window.feed.refresh()
    return first


def channel(window, name, first):
    telemetry = window.engine.telemetry
    return telemetry.read(first, window.engine.tick, [telemetry.column(name)])[1][:, 0]


def joint_row(window, name):
    return window.joints.joint_list.row(window.shown.model.joint_index(name))


def servo_of(window, name="elbow"):
    return window.engine.readback.drive(name).servo


def target_of(window, name="elbow"):
    return window.engine.readback.targets[window.shown.model.joint_index(name)]


def notice(window):
    return window.banner.message.text() if window.banner.isVisible() else ""

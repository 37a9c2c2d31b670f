"""The Events panel: every command, fault and notice, with its time."""

from PySide6.QtGui import QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QFrame, QPlainTextEdit

from met_gui.console import theme
from met_gui.console.shown import Shown
from met_gui.console.widgets.parts import describe
from met_gui.simulation.commands import Move, SetServo
from met_gui.simulation.events import Event

_MOST_LINES = 2000
_ONE_DRAG = 0.5  # [s] between its events, at most
_MARKS = {"fault": f"{theme.MARKS['alarm']} ", "notice": f"{theme.MARKS['info']} "}


def _slider_of(event: Event) -> object:
    """Return something equal for the events that one slider sends, and None for any other."""
    if isinstance(event.command, SetServo):
        return event.command.joint, tuple(event.command.settings)
    if isinstance(event.command, Move) and len(event.command.targets) == 1:
        return tuple(event.command.targets)
    return None


class EventsPanel(QPlainTextEdit):
    """A drag sends scores of commands, and takes one line: its last."""

    def __init__(self, shown: Shown) -> None:
        super().__init__(readOnly=True, maximumBlockCount=_MOST_LINES)
        self._last: Event | None = None
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAcceptDrops(False)
        self.setPlaceholderText("Commands and faults are listed here as they happen.")
        self.document().setDocumentMargin(10)
        describe(self, "Event log", "Every command, fault and notice, with its simulated time")
        shown.subject_changed.connect(self._forget)
        shown.events_arrived.connect(self._add)

    def _forget(self) -> None:
        self._last = None
        self.clear()

    def _add(self, events: list[Event]) -> None:
        bar = self.verticalScrollBar()
        following = bar.value() >= bar.maximum() - 1
        figures = QTextCharFormat()
        figures.setFont(theme.figure_font(0.9))
        for event in events:
            cursor, last = QTextCursor(self.document()), self._last
            cursor.movePosition(QTextCursor.MoveOperation.End)
            if (
                last
                and _slider_of(event)
                and _slider_of(event) == _slider_of(last)
                and event.time < last.time + _ONE_DRAG
            ):
                cursor.movePosition(QTextCursor.MoveOperation.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
            elif last:
                cursor.insertBlock()
            cursor.insertText(f"{event.time:8.3f} s  ", figures)
            cursor.insertText(_MARKS.get(event.kind, "") + event.text, QTextCharFormat())
            self._last = event
        if following:
            bar.setValue(bar.maximum())

"""The controls of the live plots: their actions, the column of buttons, and the channel chooser."""

from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPoint, QStringListModel, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup, QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QFrame, QLineEdit, QListView, QSizePolicy, QWidget

from met_gui.console.formatting import named_with_unit, shown_unit
from met_gui.console.live_plots.arrangement import SPANS, WHOLE_RUN
from met_gui.console.live_plots.content import PlotContext
from met_gui.console.live_plots.labels import channel_in_words, owner_and_quantity
from met_gui.console.live_plots.timeline import Timeline
from met_gui.console.widgets.parts import Choice, action, button, describe, label, menu, option, switch, vbox

_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class _Choice(NamedTuple):
    text: str
    name: str
    follows: bool


def _list_choices(context: PlotContext) -> list[_Choice]:
    following, fixed, prefix = [], [], f"{context.joint}."
    telemetry = context.timeline.telemetry
    for channel in (telemetry.channels[column] for column in telemetry.columns_in_use[1:]):  # time is the other axis
        unit = shown_unit(channel.unit, context.radians)[0]
        fixed.append(_Choice(named_with_unit(channel_in_words(channel.name, channel.unit), unit), channel.name, False))
        if context.joint is not None and channel.name.startswith(prefix):
            quantity = channel.name.removeprefix(prefix)
            words = owner_and_quantity(channel.name, channel.unit)[1]
            following.append(_Choice(named_with_unit(f"Selected joint: {words}", unit), quantity, True))
    return following + fixed


class ChannelChooser(QFrame):
    chosen = Signal(str, bool)  # a trace's name, and whether it follows the selected joint

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.setAccessibleName("Channel chooser")
        self._choices: list[_Choice] = []
        self._matches: list[_Choice] = []
        self._texts = QStringListModel(self)
        self.search = QLineEdit(self)
        self.search.setPlaceholderText("Search, such as: elbow rate")
        describe(
            self.search, "Search channels", "Type parts of a channel's name, in any order; Enter plots the marked one"
        )
        self.list = QListView(self)
        self.list.setModel(self._texts)
        self.list.setUniformItemSizes(True)  # spares measuring thousands of rows
        self.list.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        describe(self.list, "Channels", "Click a channel to plot it")
        self._count = label(role="muted")
        vbox(self, self.search, self.list, self._count, margins=(6, 6, 6, 6))
        self.resize(340, 360)
        self.search.textChanged.connect(self._narrow)
        self.list.clicked.connect(self._choose)

    def offer(self, context: PlotContext, place: QPoint) -> None:
        self._choices = _list_choices(context)
        self.search.clear()
        self._narrow("")
        screen = (self.screen().virtualSiblingAt(place) or self.screen()).availableGeometry()
        left = max(screen.left(), min(place.x(), screen.right() - self.width()))
        top = place.y() if place.y() + self.height() <= screen.bottom() else place.y() - self.height()
        self.move(left, max(screen.top(), top))
        self.show()
        self.search.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._choose(self.list.currentIndex())
        elif event.key() in _LIST_KEYS:
            self.list.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _narrow(self, text: str) -> None:
        words = text.casefold().split()
        self._matches = self._choices
        for word in words:
            self._matches = [choice for choice in self._matches if word in f"{choice.text} {choice.name}".casefold()]
        self._texts.setStringList([choice.text for choice in self._matches])
        self.list.setCurrentIndex(self._texts.index(0))
        self._count.setText(f"{len(self._matches)} of {len(self._choices)}" if self._matches else "No channel matches")

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            choice = self._matches[index.row()]
            self.close()
            self.chosen.emit(choice.name, choice.follows)


def _span_name(span: float) -> str:
    return "Whole run" if span == WHOLE_RUN else f"{span:g} s"


class PlotControls(QWidget):
    """The plots' actions and buttons. They move the timeline, and signal whatever concerns the plots."""

    moved = Signal()
    said = Signal(str)
    home_requested = Signal()
    plot_requested = Signal()
    defaults_requested = Signal()
    export_requested = Signal()
    cursors_requested = Signal(bool)

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self._timeline = timeline
        tip = "Freeze the plots to zoom and pan; the simulation goes on"
        self.pause = switch(self, "&Pause plots", tip, self.set_paused, "Ctrl+Shift+P")
        home = action(self, "Reset plot &zoom", "End the pause and fit every plot", self.home_requested.emit)
        add = action(self, "&Add a plot…", "Plot any channel in a new plot", self.plot_requested.emit)
        tip = "Go back to the plots that this workspace starts with"
        defaults = action(self, "&Default plots", tip, self.defaults_requested.emit)
        tip = "Save the plots as a PNG picture, an SVG drawing or a CSV table"
        self.export = action(self, "&Export plots…", tip, self.export_requested.emit)
        tip = "Measure between two times. They also set the stretch for a spectrum, a table or a requirement"
        self.cursors = switch(self, "Two &cursors", tip, self.cursors_requested.emit)
        self.marks = switch(self, "Event &marks", "Mark commands and faults along the top", self._show_marks)
        tip, group = "How much time the plots show", QActionGroup(self)
        self._spans = {
            span: group.addAction(option(self, _span_name(span), tip, partial(self.choose_span, span)))
            for span in SPANS
        }
        spans = menu("Plot time &span", self, *self._spans.values())
        self.menu_entries: list[QAction] = [
            self.pause,
            home,
            spans.menuAction(),
            self.cursors,
            self.marks,
            add,
            defaults,
            self.export,
        ]
        self.span_box = Choice("Time span", tip)
        self.span_box.setPlaceholderText("Zoomed")
        self.span_box.setMinimumWidth(self.span_box.fontMetrics().horizontalAdvance(_span_name(WHOLE_RUN)) + 40)
        self.span_box.addItems([_span_name(span) for span in SPANS])
        self.span_box.activated.connect(lambda place: self.choose_span(SPANS[place]))
        layout = vbox(self, self.span_box, margins=(6, 2, 6, 2), spacing=2)
        for source, short in (
            (self.pause, "Pause"),
            (self.cursors, "Cursors"),
            (add, "Add plot"),
            (self.export, "Export"),
        ):
            made = button(source)  # first, so that its accessible name is the long one
            made.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
            source.setIconText(short)
            layout.addWidget(made)
        layout.addStretch()

    def choose_span(self, span: float) -> None:
        self._timeline.choose_span(span)
        self.moved.emit()

    def set_paused(self, paused: bool) -> None:
        (self._timeline.pause if paused else self._timeline.resume)()
        self.moved.emit()

    def _show_marks(self, shown: bool) -> None:
        self._timeline.shows_marks = shown
        self.moved.emit()

    def show_timeline(self) -> None:
        timeline, offered = self._timeline, len(SPANS) - self._timeline.live
        if self.span_box.count() > offered:
            self.span_box.removeItem(offered)
        elif self.span_box.count() < offered:
            self.span_box.addItem(_span_name(WHOLE_RUN))
        self.span_box.setCurrentIndex(-1 if timeline.zoomed else SPANS.index(timeline.span))
        self._spans[timeline.span].setChecked(True)
        self._spans[WHOLE_RUN].setEnabled(not timeline.live)
        self.pause.setChecked(timeline.paused)
        self.cursors.setChecked(timeline.cursors is not None)
        self.marks.setChecked(timeline.shows_marks)
        if self.pause.iconText() != (on_button := "Resume" if timeline.paused else "Pause"):
            self.pause.setIconText(on_button)
            self.said.emit("Plots paused; double-click one to resume" if timeline.paused else "Plots resumed")

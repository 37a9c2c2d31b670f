"""The controls of a replay."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QAction, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent
from PySide6.QtWidgets import QToolTip

from met_gui.console import theme
from met_gui.console.formatting import tooltip
from met_gui.console.live_plots.panel import is_trouble
from met_gui.console.runs.run_actions import RunActions
from met_gui.console.state.loading import OpenedRecording
from met_gui.console.state.replay_feed import ReplayFeed
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.fields import Slider, number_field
from met_gui.console.widgets.notices import Strip
from met_gui.console.widgets.parts import Readout, action, button, describe, enable, label, row
from met_gui.engine.events import Event

_MARKS_HEIGHT = 12  # [pixels] above the groove
_REACH = 6  # [pixels] from a mark, within which a click takes it


class Scrubber(Slider):
    """A recording's timeline: a slider with a mark for each event. Its value counts ticks from the first."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(2 * _MARKS_HEIGHT + 12)
        describe(self, "Timeline", "Drag to scrub, or click an event's mark to go there. Arrows step 0.1 s")
        self._first_tick = 0
        self._events: Sequence[Event] = ()
        self._marks: dict[int, Event] = {}  # by pixel, so that drawing costs the same however many events there are
        self._picture: tuple[theme.Theme, QPixmap] | None = None

    def show_run(self, ticks: range, step: float, events: Sequence[Event]) -> None:
        self._first_tick, self._events = ticks.start, events
        self.set_steps(len(ticks) - 1, max(1, round(0.1 / step)), None)
        self._place_marks()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (found := self._event_near(QPointF(event.pos()))):
            QToolTip.showText(event.globalPos(), tooltip(f"{found.time:.3f} s: {found.text}"), self)
            return True
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_marks()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (found := self._event_near(event.position())):
            self.setValue(found.tick - self._first_tick)
        else:
            super().mousePressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._picture or self._picture[0] is not theme.current():
            self._picture = theme.current(), self._draw_marks()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture[1])

    def _draw_marks(self) -> QPixmap:
        """Trouble is a cross, a command a stroke, and anything else a dot."""
        picture = QPixmap(self.size() * self.devicePixelRatioF())
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(Qt.GlobalColor.transparent)
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for x, event in sorted(self._marks.items(), key=lambda mark: is_trouble(mark[1])):
                tone, width, strokes = "accent", 6.0, [(0.0, 0.1)]
                if is_trouble(event):
                    tone, width, strokes = "alarm", 2.2, [(3.5, 3.5), (3.5, -3.5)]
                elif event.kind == "command":
                    tone, width, strokes = "muted", 2.0, [(0.0, 3.5)]
                painter.setPen(QPen(theme.current().colour(tone), width, c=Qt.PenCapStyle.RoundCap))
                for across, down in strokes:
                    painter.drawLine(QPointF(x - across, 6 - down), QPointF(x + across, 6 + down))
        return picture

    def _place_marks(self) -> None:
        self._marks, self._picture = {}, None
        for event in sorted(self._events, key=lambda event: not is_trouble(event)):
            self._marks.setdefault(round(self.place_of(event.tick - self._first_tick)), event)

    def _event_near(self, place: QPointF) -> Event | None:
        nearest = min(self._marks, key=lambda x: abs(x - place.x()), default=None)
        if nearest is None or place.y() > _MARKS_HEIGHT or abs(nearest - place.x()) > _REACH:
            return None
        return self._marks[nearest]


class ReplayBar(Strip):
    def __init__(
        self,
        runs: RunManager,
        run: RunActions,
        overlay: QAction,
        remap: QAction,
        repeat: Callable[[OpenedRecording], object],
    ) -> None:
        super().__init__("Replay")
        self._runs, controls = runs, runs.controls

        def on_feed(act: Callable[[ReplayFeed], object]) -> Callable[[], object]:
            return lambda: runs.replay and act(runs.replay)

        tip = "Leave the replay for the live arm, which has waited as it was"
        self.leave = action(self, "Bac&k to live", tip, runs.leave_replay, "Ctrl+W")
        tip = "Simulate the recorded commands again from the same start"
        self.repeat = action(self, "Run a&gain live", tip, on_feed(lambda feed: repeat(feed.recording)))
        back = on_feed(lambda feed: feed.step(-1))
        self.step_back = action(self, "Step &back", "Go back by one tick", back, "Shift+F6", "step_back")
        tip, earlier = "Go to the event before", on_feed(lambda feed: feed.go_to_event(later=False))
        self.previous_event = action(self, "Pre&vious event", tip, earlier, "Ctrl+,", "previous_event")
        later = on_feed(lambda feed: feed.go_to_event(later=True))
        self.next_event = action(self, "&Next event", "Go to the event after", later, "Ctrl+.", "next_event")
        self.scrubber, tip = Scrubber(), "Any speed from 0.001 to 1000 times real time"
        self.speed = number_field("Replay speed", tip, controls.set_speed, controls.refuse, "×", 6)
        self.clock = Readout("Replay time", "The time shown, and the end", theme.figure_font(), "0000.000 / 0000.0 s")
        self._repeat_button, self._remap_button = button(self.repeat), button(remap)
        self.add(button(overlay), self._remap_button, self._repeat_button, button(self.leave))
        self.rows.addWidget(self.scrubber)
        transport = (self.previous_event, self.step_back, run.run, run.step, self.next_event)
        buttons = (button(each, "flat") for each in transport)
        self.rows.addLayout(row(self.clock, None, *buttons, None, label("Speed", "muted"), self.speed))
        self.scrubber.valueChanged.connect(self._scrub)
        runs.display.frame_due.connect(self._refresh)
        runs.switched.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        feed = self._runs.replay
        enable(feed is not None, self.leave, self.step_back, self.previous_event, self.next_event)
        self.repeat.setEnabled(feed is not None and self._runs.log is None)
        self._repeat_button.setVisible(self._runs.log is None)
        self._remap_button.setVisible(self._runs.log is not None)
        if not feed:
            self.hide()
            return
        path, run = feed.recording.path, feed.recording.run
        self.scrubber.show_run(feed.ticks, run.telemetry.step, feed.marked_events)
        self.say(feed.recording.name, str(path))

    def _refresh(self) -> None:
        if feed := self._runs.replay:
            step = feed.recording.run.telemetry.step
            self.scrubber.show_value(feed.tick - feed.ticks.start)
            self.clock.show_text(f"{feed.tick * step:.3f} / {feed.ticks.stop * step:.1f} s")
            self.speed.show_figure(f"{self._runs.display.pace.asked:g}×")

    def _scrub(self, ticks: int) -> None:
        if feed := self._runs.replay:
            feed.scrub(feed.ticks.start + ticks)

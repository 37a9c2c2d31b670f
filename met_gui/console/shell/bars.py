"""The toolbar and the status line."""

import math

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QMenu, QSizePolicy, QStatusBar, QToolBar, QWidget

from met_gui.console import theme
from met_gui.console.formatting import counted, menu_text, spoken
from met_gui.console.runs.run_actions import RunActions, speed_name
from met_gui.console.state.display import DisplayState, Pace
from met_gui.console.state.run_manager import RunManager
from met_gui.console.view3d.viewport import Viewport
from met_gui.console.widgets.parts import Readout, StopButton, button, keep_room, menu, menu_button, row, stack

_WIDEST_NAME, _NARROWEST_TAB = 125, 40  # [pixels]


class Toolbar(QToolBar):
    def __init__(
        self, runs: RunManager, run: RunActions, viewport: Viewport, arms: QMenu, tabs: list[QAction], record: QWidget
    ) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("toolbar")
        self.setStyleSheet(" ")  # Qt took the margins before the name was known, and would change them with the theme
        self._display, self._controls = runs.display, runs.controls
        self.toggleViewAction().setVisible(False)  # STOP cannot be hidden
        self.arm = menu_button(arms, "Arm", "Open another arm")
        self.arm.setFont(theme.text_font(1.15, bold=True))
        self.speed = menu_button(menu("", self, *run.speeds.values()), "Speed", "The speed of the simulation")
        self.speed.setMinimumWidth(self.fontMetrics().horizontalAdvance("Flat out") + 36)
        looks = menu("", self, *viewport.standard_views, None, *viewport.overlays.values())
        views = menu_button(looks, "View", "Look from a standard direction, and choose what is drawn")
        self.clear_stop = button(run.clear_stop)
        self.clear_stop.setFixedHeight(32)
        keep_room(self.clear_stop)  # so that nothing shifts under the pointer on stopping
        self.stop = StopButton(run.stop, 1.25, 26, 32)
        self.tabs = [button(workspace, "tab") for workspace in tabs]
        for tab in self.tabs:  # on a narrow screen their names are cut, so that STOP stays in sight
            tab.setMinimumWidth(_NARROWEST_TAB)
            tab.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)

        self._spare: list[QWidget] = [button(viewport.fit, "flat"), views]  # the View menu has them too

        clock = (button(each, "flat") for each in (run.run, run.step, run.reset))
        layout = row(self.arm, 12, *clock, self.speed, record, margins=(12, 3, 10, 1), spacing=2)
        layout.addStretch(3)
        for group in (self.tabs, self._spare):
            stack(layout, *group)
            layout.addStretch(1)
        stack(layout, self.clear_stop, 6, self.stop)
        # One widget, since a toolbar that runs out of room would fold its last items, STOP first, into a menu.
        self._strip = QWidget()
        self._strip.setLayout(layout)
        self.addWidget(self._strip)
        runs.display.run_changed.connect(self._show_arm)
        runs.display.readouts_due.connect(self._refresh)

    def _show_arm(self) -> None:
        name = self.arm.fontMetrics().elidedText(self._display.model.name, Qt.TextElideMode.ElideRight, _WIDEST_NAME)
        self.arm.setText(menu_text(name))
        self.setMinimumWidth(self._strip.minimumSizeHint().width() + 4 - self._spare_width(shown_only=True))
        self._fit_spare()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_spare()

    def _spare_width(self, *, shown_only: bool) -> int:
        return sum(each.sizeHint().width() + 2 for each in self._spare if not (shown_only and each.isHidden()))

    def _fit_spare(self) -> None:
        given = sum(tab.sizeHint().width() - tab.minimumWidth() for tab in self.tabs)
        fits = self.width() >= self.minimumWidth() + given + self._spare_width(shown_only=False)
        for each in self._spare:
            each.setVisible(fits)

    def _refresh(self) -> None:
        stopped = self._controls.stopped
        self.speed.setText(speed_name(self._display.pace.asked))
        self.stop.show_stopped(stopped)
        self.clear_stop.setVisible(stopped)


_MESSAGE_MS = 5000


def _speed(pace: Pace) -> str:
    if not pace.running:
        return "paused"
    if pace.measured is None:
        return "running"
    return f"{pace.measured:.{0 if pace.measured >= 99.5 else 1 if pace.measured >= 9.95 else 2}f}× real time"


class StatusLine(QStatusBar):
    def __init__(self, display: DisplayState) -> None:
        super().__init__(sizeGripEnabled=False)
        self._display, self._message = display, ""
        figures, words = theme.figure_font(), theme.text_font()
        self.time = Readout("Time", "Simulated time", figures, "t 00000.000 s")
        self.speed = Readout("Measured speed", "Simulated seconds for each real one", figures, "0.00× real time ")
        self.late = Readout("Late ticks", "Ticks that began more than 1 ms late", figures, "00,000 late ticks")
        self.diagnosis = Readout("Diagnosis", "The worst thing that is the matter", words)
        self.priority = Readout(
            "Priority", "What the system granted the simulation's thread", words, "real-time priority", right=True
        )
        self._expiry = QTimer(self, singleShot=True, interval=_MESSAGE_MS)
        self._expiry.timeout.connect(self.say)
        line, readouts = QWidget(), (self.time, self.speed, self.late, self.diagnosis, self.priority)
        line.setLayout(row(*readouts, margins=(10, 1, 10, 1), spacing=14))
        self.addPermanentWidget(line, 1)  # a permanent widget is not hidden by Qt's own status tips
        display.readouts_due.connect(self._refresh)

    def say(self, message: str = "") -> None:
        """Show a message for a few seconds, beside any diagnosis."""
        self._message = message
        if message:
            self._expiry.start()
        self._refresh()

    def _refresh(self) -> None:
        display, pace = self._display, self._display.pace
        self.time.show_text(f"t {display.instant.tick * display.run.telemetry.step:.3f} s")
        lagging = math.isfinite(pace.asked) and pace.measured is not None and pace.measured < 0.9 * pace.asked
        self.speed.show_text(_speed(pace), "warning" if lagging or not pace.running else "text")
        self.late.show_text("replay" if display.run.recorded else counted(pace.late_ticks, "late tick"), "muted")
        tip = f"The system granted the simulation's thread {pace.priority}"
        self.priority.show_text(pace.priority.partition(" (")[0].removeprefix("a "), "muted", tip)
        text, tone = self._worst()
        text = "    ".join(filter(None, (text, self._message, self._outputs())))
        self.diagnosis.show_text(text, tone, text or "Nothing is the matter")

    def _outputs(self) -> str:
        """Not every workspace shows the joints, and an output that is on must not be out of sight."""
        on = self._display.outputs_on
        return f"● Engaged: {', '.join(on)}" if on else ""

    def _worst(self) -> tuple[str, str]:
        if self._display.readback.stopped:
            way_out = "" if self._display.run.recorded else " Clear the stop to go on."
            return f"■ Stopped: motors off and brakes on.{way_out}", "alarm"
        if not (diagnoses := self._display.instant.diagnoses):
            return "", "text"
        worst, more = diagnoses[0], f" (and {len(diagnoses) - 1} more)" if len(diagnoses) > 1 else ""
        return f"{theme.MARKS[worst.severity]} {spoken(worst.joint)} {worst.predicate}{more}", worst.severity

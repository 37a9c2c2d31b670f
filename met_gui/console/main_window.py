"""The console's window. It makes the parts and connects them."""

import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QMimeData, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QVBoxLayout, QWidget

from met_gui.console import theme
from met_gui.console.arm_files import ArmFiles
from met_gui.console.banner import Banner
from met_gui.console.controls import Controls
from met_gui.console.live_feed import LiveFeed
from met_gui.console.menus import fill_menu_bar
from met_gui.console.opening import OpenedArm
from met_gui.console.panels.disturb import DisturbPanel
from met_gui.console.panels.events import EventsPanel
from met_gui.console.panels.joints import JointsPanel
from met_gui.console.panels.model import ModelPanel
from met_gui.console.panels.scope import Scope
from met_gui.console.panels.servo import ServoPanel
from met_gui.console.panels.stage import Stage
from met_gui.console.preferences import Preferences
from met_gui.console.run_actions import RunActions, StopKey
from met_gui.console.status_line import StatusLine
from met_gui.console.toolbar import Toolbar
from met_gui.console.widgets.parts import menu, retint_icons, switch
from met_gui.console.wording import counted, sentence
from met_gui.console.workspaces import Workspaces
from met_gui.errors import MetError
from met_gui.simulation.commands import EmergencyStop, Reset
from met_gui.simulation.events import Event

HINT = "Drag a joint's slider to move the arm. Then open Tune, press Square and drag kp."
_FIRST_SIZE = QSize(1600, 900)
_TITLE_BAR = 50  # [pixels] at most


class MainWindow(QMainWindow):
    closing = Signal()  # for good, while everything is still on show

    def __init__(self, arm: OpenedArm, preferences: Preferences, packages: Sequence[Path] = ()) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._preferences, self._may_close = preferences, False
        self.engine = arm.engine
        self.faulted = False  # whether any run has stopped being finite
        theme.apply_theme(dark=not preferences.get("light", False))
        self.feed, self.controls = LiveFeed(arm, self), Controls(self)
        self.shown = self.feed.shown
        self.shown.radians = preferences.get("radians", False)
        self.files = ArmFiles(self, self.shown, self.controls, preferences, packages)
        self._make_panels()
        self._make_bars()
        self._connect()
        self._take(arm)
        self.shown.announce()
        self._start()
        if not self.restoreGeometry(preferences.blob("geometry")):
            self._take_first_size()
        self.workspaces.enter(preferences.get("workspace", ""))
        self.plots.restore_state(preferences.get("plots", ""))
        self.stage.view.setFocus()
        self._point_out_overloads()

    def report(self, text: str) -> None:
        """Show why something was refused, until the user next does something that works."""
        self.banner.show_notice("warning", sentence(text))

    def close_without_asking(self) -> None:
        self._may_close = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.controls.unsaved_joints and not self._may_close:
            event.ignore()
            self.files.settle_unsaved(lambda: QTimer.singleShot(0, self, self.close_without_asking))
            return
        self.closing.emit()
        self.files.give_up()
        self.feed.close()
        self.controls.attach(None)
        self._application.removeEventFilter(self._stop_key)
        self.workspaces.remember()
        self._preferences.set_blob("geometry", self.saveGeometry())
        self._preferences.set("plots", self.plots.save_state())
        try:
            self._preferences.save()
        except (OSError, MetError) as error:
            print(f"met: the layout could not be remembered: {error}", file=sys.stderr)
        for dock in self.workspaces.docks.values():
            dock.hide()  # a floating one would outlive the window

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_file(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if file := _dropped_file(event.mimeData()):
            event.acceptProposedAction()
            self.files.open(file)

    def _make_panels(self) -> None:
        shown, controls = self.shown, self.controls
        self.stage, self.banner = Stage(shown, self._preferences, self), Banner()
        self.joints, self.servo = JointsPanel(shown, controls), ServoPanel(shown, controls)
        self.model_panel, self.disturb = ModelPanel(shown, controls), DisturbPanel(shown, controls)
        self.events, self.plots = EventsPanel(shown), Scope(shown)
        self.plots.set_dark(not self._preferences.get("light", False))
        self.stage.view.set_dark(not self._preferences.get("light", False))
        centre = QWidget()
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.banner)
        layout.addWidget(self.stage.view, 1)
        self.setCentralWidget(centre)
        panels: dict[str, QWidget] = {
            "Joints": self.joints,
            "Servo": self.servo,
            "Model": self.model_panel,
            "Disturb": self.disturb,
            "Events": self.events,
            "Plots": self.plots,
        }
        self.workspaces = Workspaces(self, panels, self._preferences)

    def _make_bars(self) -> None:
        self.run_actions = RunActions(self.shown, self.controls, self)
        self.light_theme = switch(self, "&Light theme", "Switch between light and dark", self._set_light, "Ctrl+L")
        self.light_theme.setChecked(self._preferences.get("light", False))
        self.radians = switch(self, "Angles in ra&dians", "Show radians or degrees", self._set_radians, "Ctrl+U")
        self.radians.setChecked(self.shown.radians)
        arms = menu("Arm", self, *self.files.bundled.values(), None, self.files.open_action, self.files.recent)
        self.toolbar = Toolbar(self.shown, self.run_actions, self.stage, arms, list(self.workspaces.choices.values()))
        self.addToolBar(self.toolbar)
        self.status = StatusLine(self.shown)
        self.setStatusBar(self.status)
        fill_menu_bar(self)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)

    def _connect(self) -> None:
        application = QApplication.instance()
        assert application is not None
        self._application, self._stop_key = application, StopKey(self.controls, self)
        application.installEventFilter(self._stop_key)
        self.controls.refused.connect(self.report)
        self.controls.accepted.connect(self.banner.drop_refusal)
        self.controls.acted.connect(self.feed.refresh)
        self.controls.acted.connect(self._show_title)
        self.controls.retuned.connect(self.shown.select)
        self.feed.ran_away.connect(self._show_runaway)
        self.shown.events_arrived.connect(self._show_events)
        self.files.opening.connect(self.banner.follow)
        self.files.opened.connect(self._change_arm)
        self.files.failed.connect(self.report)
        self.files.saved.connect(self.status.say)
        self.plots.message.connect(self.status.say)

    def _take_first_size(self) -> None:
        room = self.screen().availableSize()
        self.resize(_FIRST_SIZE.boundedTo(room))
        if self.height() + _TITLE_BAR > room.height():  # or the frame would push the status line off the screen
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def _take(self, arm: OpenedArm) -> None:
        self.engine = arm.engine
        self.controls.attach(arm.engine)
        self.files.note_opened(arm.path)

    def _start(self) -> None:
        self.banner.show_hint(HINT if self.shown.joint else "This model has no moving joints.")
        self.controls.set_running(True)

    def _change_arm(self, arm: OpenedArm) -> None:
        if self.shown.in_force.stopped:  # only the user clears a stop
            arm.engine.submit(EmergencyStop())
        self._take(arm)
        self.feed.follow(arm)
        self._start()
        self._point_out_overloads()

    def _point_out_overloads(self) -> None:
        if overloads := self.shown.subject.overloads:
            self.workspaces.reveal("Model")
            joints = counted(len(overloads), "joint")
            self.report(f"The file's effort limits are too low for {joints}. The Model panel offers the ways out")

    def _show_title(self) -> None:
        unsaved = " (unsaved gains)" if self.controls.unsaved_joints else ""
        self.setWindowTitle(f"{self.shown.model.name.replace('[*]', '[*][*]')}{unsaved} – MET")

    def _show_runaway(self, text: str) -> None:
        self.faulted = True
        self.banner.show_notice("alarm", text)

    def _show_events(self, events: list[Event]) -> None:
        for event in events:
            if event.kind == "notice":
                self.status.say(event.text)
            elif isinstance(event.command, Reset) and self.banner.tone == "alarm":
                self.banner.dismiss.trigger()

    def _set_light(self, light: bool) -> None:
        self._preferences.set("light", light)
        theme.apply_theme(dark=not light)
        retint_icons(self)
        self.banner.retint()
        self.model_panel.write_text()
        self.stage.view.set_dark(not light)
        self.plots.set_dark(not light)

    def _set_radians(self, radians: bool) -> None:
        self._preferences.set("radians", radians)
        self.shown.set_radians(radians)


def _dropped_file(data: QMimeData) -> str | None:
    return next((url.toLocalFile() for url in data.urls() if url.isLocalFile()), None)

"""The console's window. It makes the parts, installs the plugins, and offers every action in its menu bar."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEvent, QMimeData, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu, QWidget

from met_gui.console import theme
from met_gui.console.contact.tools import ContactTools
from met_gui.console.live_plots.panel import LivePlots
from met_gui.console.panels.disturb import DisturbPanel
from met_gui.console.panels.events import EventsPanel
from met_gui.console.panels.joints import JointsPanel
from met_gui.console.panels.model import ModelPanel
from met_gui.console.panels.requirements import RequirementsPanel
from met_gui.console.panels.servo import ServoPanel
from met_gui.console.preferences import Preferences
from met_gui.console.runs.arm_files import ArmFiles
from met_gui.console.runs.run_actions import RunActions, StopKey
from met_gui.console.runs.tools import RunTools
from met_gui.console.shell.bars import StatusLine, Toolbar
from met_gui.console.shell.help import help_actions
from met_gui.console.shell.notifier import Notifier
from met_gui.console.state.loading import OpenedArm, OpenedRecording
from met_gui.console.state.run_manager import RunManager
from met_gui.console.view3d.viewport import Viewport
from met_gui.console.widgets.notices import Banner
from met_gui.console.widgets.parts import action, menu, retint_icons, switch, vbox
from met_gui.console.workspaces import (
    build,
    controller,
    fly,
    identify,
    motion,
    protection,
    review,
    space,
    studies,
    teleoperation,
)
from met_gui.console.workspaces.hardware.tools import HardwareTools
from met_gui.console.workspaces.layout import WORKSPACES, Workspaces
from met_gui.console.workspaces.plugin import Plugin, WindowContext
from met_gui.console.workspaces.tune.tools import TuningTools
from met_gui.engine.engine import Engine
from met_gui.errors import MetError
from met_gui.logs.files import is_log
from met_gui.routing.route import OUTPUT_UNKNOWN
from met_gui.session import Session
from met_gui.terminal import print_err

# Each with the name of the workspace that it may bring.
_PACKAGES = (
    ("Fly", fly),
    ("Fly", teleoperation),
    ("Space", space),
    ("Tune", controller),
    ("Drive", protection),
    ("Motion", motion),
    ("Review", review),
    ("Study", studies),
    ("Identify", identify),
    ("Build", build),
)


def install_plugins(context: WindowContext) -> list[Plugin]:
    plugins, offered = [package.install(context) for _, package in _PACKAGES], dict(WORKSPACES)
    for (name, _), plugin in zip(_PACKAGES, plugins, strict=True):
        for title, make in plugin.panels.items():
            context.workspaces.add_panel(title, make)
        if plugin.workspace:
            offered.setdefault(name, plugin.workspace)
    for name, titles in (tabs for plugin in plugins for tabs in plugin.tabs.items()):
        if name in offered:
            offered[name] = replace(offered[name], right=tuple(dict.fromkeys((*offered[name].right, *titles))))
    context.workspaces.offer(offered)
    return plugins


_FIRST_SIZE = QSize(1600, 900)
_TITLE_BAR = 50  # [pixels] at most


class MainWindow(QMainWindow):
    closing = Signal()  # for good, while everything is still on show

    def __init__(
        self,
        arm: OpenedArm,
        preferences: Preferences,
        packages: Sequence[Path] = (),
        *,
        recording: OpenedRecording | None = None,
    ) -> None:
        """``recording`` is replayed at once."""
        super().__init__()
        self.setAcceptDrops(True)
        self._preferences, self._may_close = preferences, False
        self.parting_warnings: list[str] = []
        theme.apply_theme(dark=not preferences.get("light", False))
        self.runs = RunManager(arm, self)
        self.feed, self.controls, self.display = self.runs.live, self.runs.controls, self.runs.display
        self.display.radians = preferences.get("radians", False)
        self.files = ArmFiles(self, self.runs, preferences, packages)
        self._make_panels()
        self._install_plugins()
        self._stack_centre()
        self._make_bars()
        self._connect()
        if not self.restoreGeometry(preferences.blob("geometry")):
            self._take_first_size()
        self.workspaces.enter(preferences.get("workspace", ""))
        self.runs.start(recording)
        if arm.session.recorder:
            self.tools.record.show_started()
        self.viewport.view.setFocus()

    @property
    def session(self) -> Session:
        return self.runs.arm.session

    @property
    def engine(self) -> Engine:
        return self.runs.arm.engine

    @property
    def faulted(self) -> bool:
        """Whether any run has faulted, or an output may have been left on."""
        return self._notifier.faulted or bool(self.parting_warnings)

    def report(self, text: str) -> None:
        self._notifier.report(text)

    def close_without_asking(self) -> None:
        self._may_close = True
        self.close()

    def event(self, event: QEvent) -> bool:
        """Qt paints all of the window's widgets within an update request."""
        if event.type() != QEvent.Type.UpdateRequest or not hasattr(self, "display"):
            return super().event(event)
        self.display.pacer.refresh_rate = self.screen().refreshRate()
        with self.display.pacer.working():
            return super().event(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.files.unsaved and not self._may_close:
            event.ignore()
            for route in self.session.engaged_routes:  # not left on behind a question
                self.session.routes.switch_off(route, wait=False)
            self.files.settle_unsaved(lambda: QTimer.singleShot(0, self, self.close_without_asking))
            return
        self.closing.emit()
        self.engine.pause()  # outputs go off before any waiting
        for plugin in self.plugins:
            plugin.close()
        self.files.give_up()
        self.controls.jobs.cancel_titled()
        self.runs.close()
        self._application.removeEventFilter(self._stop_key)
        self.workspaces.remember()
        self._preferences.set_blob("geometry", self.saveGeometry())
        self.plots.remember()
        try:
            self._preferences.save()
        except (OSError, MetError) as error:
            print_err(f"met: the layout could not be remembered: {error}")
        for dock in self.workspaces.docks.values():
            dock.hide()  # a floating one would outlive the window
        self.hide()  # a device that does not answer is waited for, which must not look like a frozen window
        for warning in self.hardware.watchdog.finish():
            self.parting_warnings.append(f"{OUTPUT_UNKNOWN}: {warning}; switch it off by hand")
            print_err(f"met: {self.parting_warnings[-1]}")
        self.controls.jobs.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if files := _dropped_files(event.mimeData()):
            event.acceptProposedAction()
            if len(files) > 1 and all(is_log(Path(file)) for file in files):
                self.tools.logs.open([Path(file) for file in files])
            else:
                self.files.open(files[0])

    def _make_panels(self) -> None:
        display, controls = self.display, self.controls
        self.viewport, self.banner = Viewport(display, self._preferences, self), Banner()
        self.joints, self.servo = JointsPanel(display, controls), ServoPanel(display, controls)
        self.model_panel, self.disturb = ModelPanel(display, controls), DisturbPanel(display, controls)
        self.events, self.plots = EventsPanel(display), LivePlots(display, self._preferences)
        self.viewport.view.set_dark(not self._preferences.get("light", False))
        self.run_actions = RunActions(display, controls, self)
        self.tools = RunTools(self.runs, self.files, self.run_actions, self.plots, self._preferences)
        self.requirements = RequirementsPanel(self.runs, self.tools.requirements, self.tools.requirement_actions)
        self.hardware = HardwareTools(self.runs, self.files.dialogs, self.banner)
        self.tuning = TuningTools(self.runs, self.files, self.servo, self.tools.names)
        panels: dict[str, QWidget] = {
            "Joints": self.joints,
            "Servo": self.servo,
            "Hardware": self.hardware.panel,
            "Model": self.model_panel,
            "Disturb": self.disturb,
            "Events": self.events,
            "Requirements": self.requirements,
            **self.tuning.panels,
            "Plots": self.plots,
        }
        self.workspaces = Workspaces(self, panels, self._preferences)
        self.workspaces.entered.connect(lambda name: self.plots.enter(name, self.workspaces.offered[name].plots))
        self.tuning.settle_in(self.workspaces)
        self.servo.controller_wanted.connect(lambda: self.workspaces.reveal("Controller"))
        self.disturb.protection_wanted.connect(lambda: self.workspaces.reveal("Protection"))
        self.tuning.response.requirement_requested.connect(self.tools.requirement_actions.add_on_margin)
        self.tools.requirement_actions.added.connect(lambda: self.workspaces.reveal("Requirements"))
        self.status = StatusLine(display)
        self.contact = ContactTools(
            display, controls, self.viewport.view, self.plots, self._preferences, self.status.say
        )

    def _install_plugins(self) -> None:
        shared = self, self.runs, self.display, self.controls, self.viewport.view, self.plots, self.workspaces
        parts = self.files, self.tools, self.banner, self._preferences, self.hardware, self.tuning, self.contact
        self.context = WindowContext(*shared, *parts, self.status.say, self.report)
        self.plugins = install_plugins(self.context)

    def _stack_centre(self) -> None:
        """Questions and notices go above the view, and strips below it."""
        centre = QWidget()
        above = self.hardware.alarm, *self.hardware.prompts, self.files.code_prompt, self.contact.prompt, self.banner
        below = self.servo.running, self.tuning.reporting.offer, *self.tools.strips, self.contact.offer
        strips = (strip for each in self.plugins for strip in each.strips)
        vbox(centre, *above, (self.viewport.view, 1), *below, *strips, spacing=0)
        centre.setFocusProxy(self.viewport.view)
        self.setCentralWidget(centre)

    def _make_bars(self) -> None:
        self.light_theme = switch(self, "&Light theme", "Switch between light and dark", self._set_light, "Ctrl+L")
        self.light_theme.setChecked(self._preferences.get("light", False))
        self.radians = switch(self, "Angles in ra&dians", "Show radians or degrees", self._set_radians, "Ctrl+U")
        self.radians.setChecked(self.display.radians)
        files = self.files
        arms = menu(
            "Arm", self, *files.bundled.values(), files.examples, files.demos, None, files.open_action, files.recent
        )
        tabs, record = list(self.workspaces.choices.values()), self.tools.record.make_button()
        self.toolbar = Toolbar(self.runs, self.run_actions, self.viewport, arms, tabs, record)
        self.addToolBar(self.toolbar)
        self.setStatusBar(self.status)
        _fill_menu_bar(self)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)

    def _connect(self) -> None:
        application = QApplication.instance()
        assert application is not None
        self._application, self._stop_key = application, StopKey(self.controls, self)
        application.installEventFilter(self._stop_key)
        self._notifier = Notifier(self.runs, self.banner, self.status, self.workspaces)
        self.controls.acted.connect(self._show_title)
        self.files.document_changed.connect(self._show_title)
        self.controls.retuned.connect(self.display.select)
        self.display.readouts_due.connect(lambda: self.viewport.view.keep_frames_short(bool(self.controls.engaged)))
        self.controls.jobs.titled.connect(self.banner.follow)
        self.files.opened.connect(self.runs.show_arm)
        self.files.recording_opened.connect(self.runs.show_recording)
        tools = self.tools
        tools.record.failed.connect(self._notifier.show_fault)
        for refusal in (self.files.failed, tools.trajectories.remarked, self.controls.look_ahead.remarked):
            refusal.connect(self.report)
        for news in (
            self.files.saved,
            self.plots.message,
            tools.run_files.exported,
            tools.chart_files.exported,
            tools.trajectories.playing,
        ):
            news.connect(self.status.say)

    def _take_first_size(self) -> None:
        room = self.screen().availableSize()
        self.resize(_FIRST_SIZE.boundedTo(room))
        if self.height() + _TITLE_BAR > room.height():  # or the frame would push the status line off the screen
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def _show_title(self) -> None:
        unsaved = " (unsaved gains)" if self.controls.unsaved_joints else " (unsaved edits)" * self.files.has_edits
        replay = self.runs.replay
        subject = f"{replay.recording.name} (replay)" if replay else f"{self.display.model.name}{unsaved}"
        self.setWindowTitle(f"{subject.replace('[*]', '[*][*]')} – MET")

    def _set_light(self, light: bool) -> None:
        self._preferences.set("light", light)
        theme.apply_theme(dark=not light)
        retint_icons(self)
        self.runs.refresh()
        self.viewport.view.set_dark(not light)

    def _set_radians(self, radians: bool) -> None:
        self._preferences.set("radians", radians)
        self.display.set_radians(radians)


def _dropped_files(data: QMimeData) -> list[str]:
    return [url.toLocalFile() for url in data.urls() if url.isLocalFile()]


_LATER_MENUS = ("View", "Plots", "Window", "Help")


def _fill_menu_bar(window: MainWindow) -> None:
    files, run, joints, servo = window.files, window.run_actions, window.joints, window.servo
    viewport, disturb, workspaces = window.viewport, window.disturb, window.workspaces
    tools = window.tools
    run_files, replay, overlay = tools.run_files, tools.replay, tools.overlay

    extras: dict[str, list[QAction | QMenu | None]] = {}
    additions = *(plugin.menus for plugin in window.plugins), window.contact.menus
    for title, entries in (each for menus in additions for each in menus.items()):
        extras.setdefault(title, []).extend((None, *entries))

    def add(title: str, *entries: QAction | QMenu | None, last: Sequence[QAction | None] = ()) -> None:
        window.menuBar().addMenu(menu(title, window, *entries, *extras.pop(title.replace("&", ""), ()), *last))

    def add_plugins_own(*titles: str) -> None:
        for title in filter(extras.__contains__, titles):
            add(title, *extras.pop(title)[1:])

    bundled = menu("Open a &bundled arm", window, *files.bundled.values(), files.examples)
    add(
        "&File",
        *(files.open_action, tools.logs.action, bundled, files.recent),
        *(tools.offers.open_saved, files.reload_action, files.packages_action, window.banner.cancel, None),
        *(
            files.save_action,
            files.save_as_action,
            files.export_action,
            run_files.scenario,
            *run_files.exports.values(),
        ),
        last=(None, action(window, "&Quit", "Close the console", window.close, "Ctrl+Q")),
    )
    add("&Edit", servo.undo, servo.redo, servo.revert, None, window.model_panel.raise_limits)
    add(
        "&Simulation",
        *(run.run, run.step, run.reset, menu("Spee&d", window, *run.speeds.values()), None),
        *(tools.script.take_over, tools.script.again, tools.trajectories.action, None),
        *(tools.requirement_actions.add, tools.requirement_actions.save, None),
        *(disturb.gravity, disturb.push, disturb.release, None, run.stop, run.clear_stop),
    )
    add(
        "&Recording",
        *(tools.record.action, run_files.last_minute, run_files.folder, None),
        *(
            replay.step_back,
            replay.previous_event,
            replay.next_event,
            replay.repeat,
            tools.logs.remap,
            replay.leave,
            None,
        ),
        *(overlay.choose, overlay.keep, overlay.start_now, overlay.remove),
    )
    add(
        "&Joint",
        *(joints.next_joint, joints.previous_joint, servo.select_leader, None, joints.home, joints.poses, None),
        menu("&Mode", window, *servo.modes.values(), None, servo.running.hold),
        menu("&Test signal", window, servo.signals.step, *servo.signals.waves.values()),
        menu("&Faults", window, *disturb.faults.values(), None, disturb.clear_faults),
        disturb.protection,
    )
    add_plugins_own("Fly")  # these go in the order of the workspaces
    add("&Tune", *window.tuning.menu_entries())
    add("H&ardware", *window.hardware.menu_entries())
    add_plugins_own(*(title for title in extras if title not in _LATER_MENUS))
    add(
        "&View",
        *(viewport.fit, *viewport.standard_views, None, *viewport.overlays.values()),
        *(menu("&Quality", window, *viewport.qualities.actions()), None, window.light_theme, window.radians),
    )
    add("&Plots", *window.plots.controls.menu_entries)
    add("&Window", *workspaces.choices.values(), None, workspaces.panels_menu, workspaces.reset, window.banner.dismiss)
    add("&Help", *help_actions(window))

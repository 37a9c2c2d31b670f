"""The Qt application: the splash screen, opening the window, Ctrl-C, garbage collection and unattended runs."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from PySide6.QtCore import QMessageLogContext, Qt, QTimer, QtMsgType, Signal, qInstallMessageHandler
from PySide6.QtGui import QCloseEvent, QIcon
from PySide6.QtWidgets import QApplication, QMessageBox, QProgressBar, QWidget

from met_gui.console import theme
from met_gui.console.jobs import JobRunner, explain
from met_gui.console.preferences import Preferences
from met_gui.console.startup.first_file import FirstFile
from met_gui.console.widgets.parts import action, button, describe, label, row, vbox
from met_gui.errors import MetError
from met_gui.terminal import print_err

if TYPE_CHECKING:
    from met_gui.console.shell.main_window import MainWindow
    from met_gui.console.state.loading import OpenedArm, OpenedRecording, WaitingCode
    from met_gui.console.state.run_manager import RunManager


class Splash(QWidget):
    cancelled = Signal()

    def __init__(self, arm_name: str) -> None:
        super().__init__(windowTitle="Starting MET")
        logo, title = label(), label("Manipulator Emulator Testbed")
        logo.setPixmap(QIcon(str(theme.ICONS / "met.svg")).pixmap(48, 48))
        title.setFont(theme.text_font(1.5, bold=True))
        self.stage, self.bar = label(f"Opening {arm_name}", "muted"), QProgressBar(textVisible=False, maximum=100)
        describe(self.bar, "Progress", "How much of the work is done")
        vbox(
            self,
            *(row(logo, title, None, spacing=14), self.bar),
            row(self.stage, None, button(action(self, "Cancel", "Quit", self.close))),
            margins=(24, 20, 24, 16),
            spacing=14,
        )
        self.setFixedSize(84 * self.fontMetrics().averageCharWidth() + 80, self.sizeHint().height())

    def show_progress(self, share: float, stage: str) -> None:
        self.bar.setValue(round(100 * share))
        if stage:
            self.stage.setText(stage)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.cancelled.emit()


def collect_between_arms(runs: "RunManager") -> None:
    """An old engine holds its telemetry in a cycle. It is freed as a later arm is taken, when nothing is running."""
    gc.freeze()
    runs.arm_taken.connect(_collect_everything)


def _collect_everything() -> None:
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def _make_qt_application() -> QApplication:
    """Qt aborts if its platform plug-in fails, and nothing can be raised through that; leave with a sentence."""
    said: list[str] = []

    def hear(kind: QtMsgType, context: QMessageLogContext, text: str) -> None:
        said.append(text)
        if kind == QtMsgType.QtFatalMsg:
            cause, remedy = said[0].splitlines()[0].rstrip("."), "run `met doctor` to see what is missing"
            print_err(f"met: the console cannot open a window ({cause}); {remedy}")
            os._exit(2)

    if isinstance(existing := QApplication.instance(), QApplication):
        return existing
    if sys.platform == "darwin":  # it settles the GL profile now; elsewhere these imports can follow the first window
        from met_gui.console.view3d.surface import prepare_gl

        prepare_gl()
    qInstallMessageHandler(hear)
    application = QApplication(["met"])
    qInstallMessageHandler(None)
    return application


class Application:
    def __init__(self, quit_after: float | None, screenshot: Path | None, record: Path | None, overwrite: bool) -> None:
        self._record, self._overwrite = record, overwrite
        self._quit_after, self._screenshot = quit_after, screenshot
        self._qt, self._preferences = _make_qt_application(), Preferences()
        self._qt.setQuitOnLastWindowClosed(False)
        self._qt.setWindowIcon(QIcon(str(theme.ICONS / "met.svg")))
        theme.apply_theme(dark=not self._preferences.get("light", False))
        self._window: MainWindow | None = None
        self._refusal: str | None = None
        self._had_error = self._quitting = False

    def run(self, first: FirstFile) -> int:
        self._first = first
        with self._catching_signals_and_errors():
            self._splash = Splash(first.title)
            self._splash.cancelled.connect(self._quit)
            self._splash.show()
            self._qt.processEvents()
            from met_gui.features.warm_up import is_compiled  # brings in numba, which is slow

            if not is_compiled():
                gc.enable()  # compiling makes far too much garbage to keep
            job = JobRunner(self._splash).start(first.prepare, self._open_window, failed=self._refuse)
            job.progressed.connect(self._splash.show_progress)
            if not self._quitting:
                self._qt.exec()
        if self._refusal:
            raise MetError(self._refusal)
        window = self._window
        if window and window.parting_warnings and not self._quitting:  # closed by hand, perhaps with no terminal
            box = QMessageBox(QMessageBox.Icon.Critical, "MET", "\n".join(window.parting_warnings))
            box.setTextFormat(Qt.TextFormat.PlainText)
            box.exec()
        return int(self._had_error or (window is not None and (window.faulted or window.tools.script.failed)))

    @contextmanager
    def _catching_signals_and_errors(self) -> Iterator[None]:
        # Python runs a handler between bytecodes, which the console's timers supply. It may be in the midst of a
        # slot then, so the quitting waits for the event loop.
        handlers = {
            number: signal.signal(number, lambda *_: QTimer.singleShot(0, self._quit))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        hook, sys.excepthook = sys.excepthook, self._show_error
        qt_handler = qInstallMessageHandler(lambda kind, context, text: print_err(text))  # it may quote a file
        try:
            yield
        finally:
            qInstallMessageHandler(qt_handler)
            sys.excepthook = hook
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def _open_window(self, opened: "tuple[OpenedArm, OpenedRecording | WaitingCode | None]") -> None:
        self._splash.show_progress(1.0, "Opening the console")
        self._splash.repaint()  # nothing more is drawn until the window is made
        from met_gui.console.shell.main_window import MainWindow
        from met_gui.console.state.loading import WaitingCode
        from met_gui.features.warm_up import BackgroundCompiler

        arm, second = opened
        waiting, recording = (second, None) if isinstance(second, WaitingCode) else (None, second)
        if waiting and (self._record or self._quit_after is not None):
            self._refuse(
                f"{self._first.title} would run a controller, which is code; if you trust it, give --allow-code"
            )
            return
        if self._record:
            arm.session.record(self._record, overwrite=self._overwrite)
        self._window = MainWindow(arm, self._preferences, self._first.packages, recording=recording)
        self._window.tools.record.failed.connect(lambda reason: print_err(f"met: {reason}"))
        compiler = BackgroundCompiler()
        self._window.runs.controls.kernel_is_ready = compiler.is_ready
        self._window.closing.connect(compiler.close)
        self._window.closing.connect(self._finish)
        if waiting:
            self._window.files.ask_to_run(waiting)
        if self._first.study:
            self._window.files.open(str(self._first.study))
        self._window.show()
        self._splash.hide()
        collect_between_arms(self._window.runs)
        gc.enable()
        if self._quit_after is not None:
            timer = QTimer(self._window, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
            timer.timeout.connect(self._quit)
            timer.start(round(1000 * self._quit_after))

    def _refuse(self, reason: str) -> None:
        self._refusal = reason
        self._quit()

    def _show_error(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        text = explain(error)
        if not self._window:
            self._refuse(text)
            return
        self._window.report(text)
        if not isinstance(error, MetError) and not self._had_error:
            self._had_error = True
            print_err(f"met: {text}")

    def _quit(self) -> None:
        if self._window:
            self._window.close_without_asking()
        self._quitting = True
        self._qt.exit()

    def _finish(self) -> None:
        self._qt.exit()
        if self._window and self._window.hardware.scenario.asking and self._quit_after is not None:
            print_err(f"met: {self._first.title} was not run, since its devices were not connected")
            self._had_error = True
        if self._window and self._screenshot:
            from met_gui.console.view3d.arm_view import save_window

            self._window.runs.refresh()
            try:
                save_window(self._window, self._screenshot, overwrite=self._overwrite)
            except MetError as error:
                self._refusal = str(error)

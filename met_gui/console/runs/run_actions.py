"""Run, pause, step, reset, speed and STOP, and the progress of a scenario or a repeated recording."""

import math
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QDialog, QProgressBar, QWidget

from met_gui.console import theme
from met_gui.console.state.controls import Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.state.loading import OpenedArm, OpenedRecording
from met_gui.console.widgets.notices import Strip
from met_gui.console.widgets.parts import action, button, describe, enable, option, set_icon, set_shown
from met_gui.engine.facts import Runaway
from met_gui.scenario.player import ScenarioPlayer

SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, math.inf)


def speed_name(speed: float) -> str:
    return "Flat out" if math.isinf(speed) else f"{speed:g}×"


class RunActions(QObject):
    def __init__(self, display: DisplayState, controls: Controls, parent: QObject) -> None:
        super().__init__(parent)
        self._display, self._controls = display, controls
        self.run = action(self, "Run or pause", "Run or pause the simulation", self._run_or_pause, "F5", "run")
        self.step = action(self, "Step one &tick", "Pause, and advance by one tick", controls.step, "F6", "step")
        tip = "Put the arm at rest in its start pose, keeping the gains. In a replay, go to its start"
        self.reset = action(self, "R&eset", tip, controls.reset, "Ctrl+R", "reset")
        self.speeds = {}
        for speed in SPEEDS:
            tip = "Run as fast as the computer can" if math.isinf(speed) else f"Run at {speed:g} times real time"
            self.speeds[speed] = option(self, speed_name(speed), tip, partial(controls.set_speed, speed))
        # The key is only named here: StopKey hears it, also where a shortcut would not.
        self.stop = action(self, "&STOP\tEsc", "Motors off and brakes on (Esc)", controls.stop)
        tip = "Every servo takes hold of its joint where it is"
        self.clear_stop = action(self, "&Clear stop", tip, controls.clear_stop, "Ctrl+K")
        display.readouts_due.connect(self._refresh)

    def _run_or_pause(self) -> None:
        self._controls.set_running(not self._display.pace.running)

    def _refresh(self) -> None:
        pace, controls, recorded = self._display.pace, self._controls, self._display.run.recorded
        self.run.setText("&Pause" if pace.running else "&Run")
        set_icon(self.run, "pause" if pace.running else "run")
        barred = [math.inf] if recorded else [speed for speed in SPEEDS if speed != 1.0] if controls.engaged else []
        for speed, choice in self.speeds.items():
            choice.setChecked(speed == pace.asked)
            choice.setEnabled(controls.engine is not None and speed not in barred)
        enable(controls.engine is not None, self.run, self.step)
        self.reset.setEnabled(recorded or controls.available)
        self.clear_stop.setEnabled(controls.stopped and not controls.scripted)


class StopKey(QObject):
    """An application-wide event filter that makes Escape a STOP in every panel and field.

    The key goes on to its widget. While no device is engaged, an Escape that closes a menu or a dialog does only that.
    """

    def __init__(self, controls: Controls, parent: QObject) -> None:
        super().__init__(parent)
        self._controls = controls
        # One press passes here several times, the last perhaps after its menu has closed.
        self._closing = QTimer(self, singleShot=True, interval=0)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape):
            return False
        if event.type() == QEvent.Type.KeyRelease:
            self._closing.stop()
        elif self._controls.engaged or not (self._closing.isActive() or _has_something_to_close(watched)):
            self._controls.stop()
        else:
            self._closing.start()
        return False


def _has_something_to_close(receiver: QObject) -> bool:
    window = receiver.window() if isinstance(receiver, QWidget) else QApplication.activeWindow()
    return QApplication.activePopupWidget() is not None or isinstance(window, QDialog)


class ScriptBar(Strip):
    """Shows the progress of a scenario or a repeat, until it ends or the user takes over."""

    def __init__(self, display: DisplayState, controls: Controls, again: Callable[[], object]) -> None:
        super().__init__("Scenario")
        self._display, self._controls = display, controls
        self._arm: OpenedArm | None = None
        self._name, self._ticks, self._ending = "", range(1), ""
        self.playing = self._completed = False
        tip = "Drop the commands that are still to come, and go on by hand from here"
        self.take_over = action(self, "Take &over", tip, self._take_over, "Ctrl+T")
        tip = "Run it again from its start. A scenario is read from its file afresh, and keeps your tuning"
        self.again = action(self, "Run &again", tip, again, "Ctrl+F5")
        self.progress = QProgressBar(textVisible=False, maximum=1000)
        self.progress.setFixedWidth(60)
        describe(self.progress, "Scenario progress", "How much of it has run")
        self._take_over_button = button(self.take_over)
        self.add(self.progress, self._take_over_button, button(self.again))
        controls.interrupting.connect(self._end_on_stop)
        display.readouts_due.connect(self._refresh)

    @property
    def player(self) -> ScenarioPlayer | None:
        return self._arm.script if self._arm and isinstance(self._arm.script, ScenarioPlayer) else None

    @property
    def failed(self) -> bool:
        """Whether a scenario has run to its end and not met its requirements."""
        return self._completed and self.player is not None and not self.player.passed

    def follow(self, arm: OpenedArm) -> None:
        script = arm.script
        self._arm, self.playing, self._completed = arm if script else None, script is not None, False
        if isinstance(script, OpenedRecording):
            self._name, self._ticks = script.path.name, script.run.telemetry.ticks
        elif script:
            self._name, self._ticks = script.scenario.name, range(script.scenario.ticks)
        self.tag.setText("SCENARIO" if self.player else "REPEAT")
        self._controls.set_script_end(self._ticks.stop if script else None)

    def _take_over(self) -> None:
        self._end("taken over")
        self._controls.set_running(True)

    def _end_on_stop(self) -> None:
        """Or a later command of the script could clear the user's stop."""
        was_running = self.playing and self._arm is not None and self._arm.engine.running
        self._end("stopped")
        if was_running:
            self._controls.set_running(True)  # no longer to pause at the script's end

    def _end(self, how: str) -> None:
        if not self.playing or not self._arm:
            return
        engine, self.playing = self._arm.engine, False
        self._ending, self._completed = f"{how.capitalize()} at {engine.time:.1f} s", engine.tick >= self._ticks.stop
        if player := self.player:
            player.poll()
            player.finish()
        else:
            engine.schedule([])
        self._controls.set_script_end(None)

    def _outcome(self) -> tuple[str, str]:
        """Return its words and its tone."""
        if not (self._completed and self.player and (verdicts := self.player.verdicts)):
            return self._ending, "text"
        if not all(verdict.decided for verdict in verdicts):
            return "Judging…", "text"
        met = f"{sum(verdict.passed for verdict in verdicts)} of {len(verdicts)} met"
        return (f"{theme.MARKS['alarm']} {met}", "alarm") if self.failed else (f"✔ {met}", "accent")

    def _refresh(self) -> None:
        arm = None if self._display.run.recorded else self._arm
        if arm and self.playing:
            if self.player:
                self.player.poll()
            if arm.engine.tick >= self._ticks.stop:
                self._end("finished")
            elif not arm.engine.running and Runaway() in [fault.facts for fault in list(arm.engine.log.faults)]:
                self._end("faulted")
        self.take_over.setEnabled(arm is not None and self.playing)
        self.again.setEnabled(arm is not None)
        for each in (self.progress, self._take_over_button):  # a small view needs their room for the outcome
            set_shown(each, self.playing)
        subject = f"{' with your tuning' if self.player and self.player.scenario.retuning else ''} · {self._name}"
        if arm is None:
            self.hide()
        elif self.playing:
            done, step = arm.engine.tick - self._ticks.start, arm.engine.step
            self.progress.setValue(1000 * done // len(self._ticks))
            self.say(f"{int(done * step)} of {len(self._ticks) * step:g} s{subject}", str(arm.path))
        else:
            outcome, tone = self._outcome()
            self.say(outcome + subject, str(arm.path), tone)

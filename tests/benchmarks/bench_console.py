"""Frame rate, idle cost, the time from a gain slider to its margins, stalls, and start-up time of the console.

Run: xvfb-run -a -s "-screen 0 1600x900x24" python tests/benchmarks/bench_console.py [--short]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from PySide6.QtCore import QEvent, QEventLoop, QObject
from PySide6.QtWidgets import QApplication

from met_gui.console.live_plots.arrangement import Arrangement
from met_gui.console.workspaces.review.presentation import Presentation
from met_gui.engine.commands import SetServo, SetSignal
from met_gui.model.drive import LAW_GAINS
from support.console_bench import open_window, spin
from support.robot_data import example_urdf

# `met console`, which also says when each of its two windows has been shown.
TIMED_START = """
import sys, time
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget
from met_gui.console.startup.launch import launch

def show(widget):
    widget.setVisible(True)
    if widget.isWindow():
        QTimer.singleShot(0, lambda: print(type(widget).__name__, time.time(), flush=True))

QWidget.show = show
sys.exit(launch("ssrms", quit_after=0.2))
"""


def seconds_to_windows(**environment):
    """Return the seconds to the progress window, and to the console."""
    began, command = time.time(), [sys.executable, "-c", TIMED_START]
    output = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout
    shown = {name: float(at) - began for name, at in map(str.split, output.splitlines())}
    return shown["Splash"], shown["MainWindow"]


def measure_arm(title, file, seconds):
    window = open_window(file)
    joints = [joint for joint in window.display.model.moving_joints if joint.kind == "revolute" and not joint.mimic]
    window.controls.send(*(SetSignal(joint.name, "sine", 0.2, 0.1) for joint in joints))
    spin(1.0)
    view = window.viewport.view
    frames, late, simulated = view.frames_drawn, window.engine.pacing[0], window.engine.time
    elapsed = spin(seconds)
    print(
        f"{title} moving at {window.width()}x{window.height()}: {(view.frames_drawn - frames) / elapsed:.1f} frames/s, "
        f"{(window.engine.time - simulated) / elapsed:.3f}x real time, {window.engine.pacing[0] - late} late ticks"
    )
    window.controls.set_running(False)
    spin(2.0)  # for the fine frame
    used = time.process_time()
    elapsed = spin(seconds)
    print(f"{title} paused: {100 * (time.process_time() - used) / elapsed:.1f} % of one core")
    window.close_without_asking()


def measure_presentation(seconds):
    window = open_window(example_urdf("panda"))
    joints = [joint.name for joint in window.display.model.moving_joints if joint.kind == "revolute"]
    window.controls.send(*(SetSignal(name, "sine", 0.2, 0.1 + 0.02 * at) for at, name in enumerate(joints)))
    before = window.plots.arrangement
    window.plots.arrange(Arrangement.of(*([f"{name}.{what}" for name in joints] for what in ("position", "torque"))))
    window.findChild(Presentation).set_presenting(True)
    spin(min(seconds, 10.0))  # until the traces span the plots
    view, traces = window.viewport.view, sum(len(plot.content.curves) for plot in window.plots.plots)
    frames, used = view.frames_drawn, time.process_time()
    elapsed = spin(seconds)
    frames, used = view.frames_drawn - frames, time.process_time() - used
    print(
        f"Panda presented at {window.width()}x{window.height()} with {traces} traces: {frames / elapsed:.1f} frames/s, "
        f"{1e3 * used / max(frames, 1):.1f} ms of CPU a frame"
    )
    window.plots.arrange(before)
    window.close_without_asking()


class PaintWatch(QObject):
    def __init__(self, widget):
        super().__init__(widget)
        self.painted = False
        widget.installEventFilter(self)

    def eventFilter(self, watched, event):
        self.painted |= event.type() == QEvent.Type.Paint
        return False


def seconds_to_drawn_margins(window, slider, stop):
    """Move a gain's slider, and return the time until the new loop has been painted."""
    predictor, chart = window.tuning.predictor, window.tuning.response.phase
    old, began = predictor.previous, time.perf_counter()
    slider.setValue(stop)
    while predictor.previous is old:  # it changes with the settings, and not with the pose
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    watch = PaintWatch(chart.canvas.viewport())
    while not watch.painted:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    watch.setParent(None)
    return time.perf_counter() - began


def measure_tuning(title, file, seconds, law="pid"):
    window = open_window(file)
    window.resize(1366, 768)
    window.workspaces.enter("Tune")
    window.controls.send(SetSignal(window.display.joint.name, "sine", 0.2, 0.1))
    window.controls.send(SetServo(window.display.joint.name, {"law": law}))
    while window.tuning.predictor.busy or not window.tuning.predictor.response:
        spin(0.1)
    view, slider = window.viewport.view, window.servo.rows[LAW_GAINS[law][0]].slider
    frames, elapsed = view.frames_drawn, spin(seconds / 2)
    resting = (view.frames_drawn - frames) / elapsed
    frames, began, middle, waits = view.frames_drawn, time.perf_counter(), slider.value(), []
    while time.perf_counter() - began < seconds:
        waits.append(1e3 * seconds_to_drawn_margins(window, slider, middle - 1 - len(waits) % 20))
        spin(0.03)
    dragging = (view.frames_drawn - frames) / (time.perf_counter() - began)
    print(
        f"{title} ({law}) in Tune at 1366x768: slider to drawn margins {statistics.median(waits):.0f} ms, "
        f"95 % within {statistics.quantiles(waits, n=20)[-1]:.0f} ms; {resting:.1f} frames/s, {dragging:.1f} in a drag"
    )
    window.workspaces.enter("Drive")  # it is remembered, and the other figures are of Drive
    window.close_without_asking()


def measure_stalls():
    """How long the window is held up at worst while a heavy job runs. Devices take a long stall for its death."""
    window = open_window("puma560")
    window.engine.advance(30_000)
    window.controls.set_running(True)
    tuning = window.tuning
    with tempfile.TemporaryDirectory() as folder:
        window.tools.names.set_folder(Path(folder))
        for title, action, job in (
            ("Autotune of all joints", tuning.autotune.every, tuning.autotune.job),
            ("Worst case", tuning.worst_case.compute, tuning.worst_case.job),
            ("Report", tuning.reporting.make, tuning.reporting.job),
        ):
            action.trigger()
            turns = [spin(0.01)]
            while job.busy:
                turns.append(spin(0.01))
            print(
                f"{title}: {sum(turns):.1f} s, with the window held up for at most {1e3 * (max(turns) - 0.01):.0f} ms"
            )
    window.workspaces.enter("Drive")
    window.close_without_asking()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="only check that it works, with no first compile")
    short = parser.parse_args().short
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MET_CONFIG_DIR"] = folder
        measure_arm("SSRMS", "ssrms", 1.0 if short else 10.0)
        measure_arm("Panda", example_urdf("panda"), 1.0 if short else 10.0)
        measure_presentation(1.0 if short else 10.0)
        for law in LAW_GAINS:
            measure_tuning("SSRMS", "ssrms", 1.0 if short else 10.0, law)
        measure_stalls()
        starts = [seconds_to_windows() for _ in range(1 if short else 7)]
        progress, console = map(statistics.median, zip(*starts, strict=True))
        print(f"Start, once compiled: progress window at {progress:.2f} s, console at {console:.2f} s")
        if not short:
            progress, console = seconds_to_windows(MET_CACHE_DIR=str(Path(folder, "cache")))
            print(f"Start, with an empty cache: progress window at {progress:.2f} s, console at {console:.1f} s")


if __name__ == "__main__":
    main()

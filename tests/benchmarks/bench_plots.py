"""The CPU time of a frame of 12 live traces, and of a step of zoom on a million points.

Run: xvfb-run -a -s "-screen 0 1920x1200x24" python tests/benchmarks/bench_plots.py [--beside CHECKOUT] [--short]
With another checkout of MET, the two take turns, each in processes of its own.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

ROOT = Path(__file__).parents[2]


def find(name):
    """Import a name from the checkout that this process runs in, wherever that keeps it."""
    files = (path for path in Path("met_gui").rglob("*.py") if not {"devices", "remote", "routing"} & set(path.parts))
    path = next(
        path
        for path in files
        if any(f"\n{each}" in path.read_text() for each in (f"class {name}(", f"class {name}:", f"def {name}("))
    )
    return getattr(importlib.import_module(".".join(path.with_suffix("").parts)), name)


def show(columns, plots):
    """Return a row of plots, 1600 by 220 pixels, of columns at 1 kHz."""
    channel, rows = find("Channel"), np.column_stack(columns)
    channels = [channel(f"joint{k}.torque", "N·m") for k in range(len(columns))]
    panel = find("PlotsPanel")()
    panel.set_source(find("StoredRows")(channels, 0.001, 0, rows), find("read_model")("planar3"))
    defaults = list(panel.plots)
    for names in np.array_split([each.name for each in channels], plots):
        panel.add_plot(*names.tolist())
    for plot in defaults:
        panel._remove_plot(plot)
    panel.resize(1600, 220)
    panel.show()
    return panel


def settle():
    for _ in range(4):  # a scene, its view and the window each post an event
        QApplication.processEvents()


def cost_of(steps):
    """Return the CPU time [ms] of each step, with its painting."""
    costs = []
    for step in steps:
        began = time.process_time()
        step()
        settle()
        costs.append(1e3 * (time.process_time() - began))
    return costs


def measure(frames):
    application, rng, t = QApplication([]), np.random.default_rng(0), np.arange(30_000) / 1000
    panel = show([np.sin((1 + 0.3 * k) * t + k) + 0.01 * rng.normal(size=len(t)) for k in range(12)], 4)
    time.sleep(0.3)
    costs = {  # a plot moves by a pixel in about 33 ticks
        f"frame, {ticks} ms apart": statistics.mean(
            cost_of(partial(panel.refresh, 11_000 + ticks * k) for k in range(20 + frames))[20:]
        )
        for ticks in (33, 17)
    }
    panel.close()

    t = np.arange(1_000_000) / 1000
    panel = show([np.sin(0.05 * t) + 0.1 * rng.normal(size=len(t))], 1)
    panel.refresh(len(t))
    panel.controls.choose_span(float("inf"))
    time.sleep(0.3)
    settle()
    at = QPointF(800, 110)

    def zoom(notches):
        turn = QPoint(), QPoint(0, 120 * notches), Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        application.sendEvent(panel.childAt(at), QWheelEvent(at, at, *turn, Qt.ScrollPhase.NoScrollPhase, False))

    zooms = cost_of(lambda notches=notches: zoom(notches) for notches in [1] * 25)
    assert panel.timeline.window.span < 2000
    zooms += cost_of(lambda notches=notches: zoom(notches) for notches in [-1] * 25)
    return {**costs, "zoom": statistics.median(zooms), "slowest zoom": max(zooms)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="another checkout of MET")
    parser.add_argument("--short", action="store_true", help="only check that it works")
    parser.add_argument("--frames", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.frames:
        print(json.dumps(measure(options.frames)))
        return
    command = [sys.executable, Path(__file__).absolute(), "--frames", "5" if options.short else "300"]
    rounds = {tree: [] for tree in (ROOT, *filter(None, [options.beside]))}
    for _ in range(1 if options.short else 5):
        for tree, found in rounds.items():
            environment = os.environ | {"PYTHONPATH": str(tree.absolute())}
            found.append(json.loads(subprocess.check_output(command, cwd=tree, env=environment)))
    for figure in rounds[ROOT][0]:
        own, *other = (statistics.median(each[figure] for each in found) for found in rounds.values())
        print(f"{figure}: {own:.1f} ms of CPU", *(f"beside {each:.1f} ms: {own / each:.2f} times" for each in other))


if __name__ == "__main__":
    main()

"""From Enter in one of Build's fields to the drawn frame, beside the time to read the model and draw it afresh.

Run, under Xvfb: python tests/benchmarks/bench_build.py
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

sys.path.insert(0, str(Path(__file__).parents[1]))

from met_gui.console.startup.application import collect_between_arms
from met_gui.model.loading import read_model
from met_gui.scene.arm_scene import ArmScene
from support.console_bench import open_window, spin
from support.robot_data import example_urdf


def follow(view, row, text):
    row.entries[0].setText(text)
    row.entries[0].setModified(True)
    frames, wall, cpu = view.frames_drawn, time.perf_counter(), time.process_time()
    assert row.commit()
    while view.frames_drawn == frames:
        QApplication.processEvents()
    taken = time.perf_counter() - wall, time.process_time() - cpu
    spin(0.8)
    return taken


def main():
    os.environ["MET_CONFIG_DIR"] = tempfile.mkdtemp()
    for file in ("ssrms", example_urdf("ur5")):
        window = open_window(file)
        collect_between_arms(window.runs)  # as the console's start does
        window.engine.pause()
        window.workspaces.enter("Build")
        tab, view = window.workspaces.panel("Build").page("Arm").joints, window.viewport.view
        spin(1.5)
        began = time.process_time()
        ArmScene(read_model(file))
        print(
            f"{window.display.model.name}: read and built afresh in {1e3 * (time.process_time() - began):.0f} ms of CPU"
        )
        for title, form, name in (
            ("length", tab.joint, "xyz"),
            ("mass", tab.link, "mass"),
            ("shape", tab.shape, "xyz"),
        ):
            row = form.rows.get(name) or form.rows["to"]
            first = float(row.entries[0].text() or 0)
            wall, cpu = zip(*(follow(view, row, f"{first + 0.01 * k}") for k in range(1, 8)), strict=True)
            figures = (f"{1e3 * each:.0f} ms" for each in (statistics.median(wall), max(wall), statistics.median(cpu)))
            print("  {}: median {}, longest {}; CPU {}".format(title, *figures))
        window.close_without_asking()


if __name__ == "__main__":
    main()

"""Remake the pictures of the demos' gallery from the real view.

Run: xvfb-run -a python packaging/demo_pictures.py [NAME ...]
"""

import os
import sys
import tempfile

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from met_gui.console.preferences import Preferences
from met_gui.console.runs.demo_list import PICTURE_SIZE
from met_gui.console.shell.main_window import MainWindow
from met_gui.console.state.loading import prepare_model
from met_gui.console.workspaces.review.video import VideoRenderer, run_for_video
from met_gui.files.demos import demos
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.scenario import ArmSource

# [s] into each demo
MOMENTS = {
    "tuning": 5.2,
    "payload": 42.0,
    "gpib": 7.0,
    "recoil": 26.0,
    "booms": 10.9,
    "berthing": 36.0,
    "redundancy": 5.6,
    "teleoperation": 10.0,
    "ball": 14.1,
    "blend": 30.0,
    "computed_torque": 14.2,
    "runaway": 9.0,
}


def quietly(share: float, stage: str = "") -> None:
    pass


def main(names: list[str]) -> None:
    application = QApplication([])
    window = MainWindow(prepare_model(ArmSource("planar3"), quietly), Preferences())
    window.engine.pause()
    for demo in demos():
        if demo.name in names or not names:
            scenario = read_scenario(demo.path)
            renderer = VideoRenderer(window.context, run_for_video(scenario, quietly))
            renderer.view.resize(PICTURE_SIZE * 2)
            renderer.view.add_layer(lambda picture: picture.labels.clear())  # too small to read
            renderer.go_to(round(MOMENTS[demo.name] / scenario.step))
            image = renderer.view.grab_image().scaled(PICTURE_SIZE, mode=Qt.TransformationMode.SmoothTransformation)
            image.save(str(demo.picture))
            print(demo.picture)
            renderer.close()
            application.processEvents()
    window.close_without_asking()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MET_CONFIG_DIR"] = folder
        main(sys.argv[1:])

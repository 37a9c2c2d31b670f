"""The sockets that a feature's package plugs into."""

import math
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from met_gui.console.view3d.arm_view import InsetView
from met_gui.console.widgets.parts import action
from met_gui.console.workspaces import fly, motion, review, teleoperation
from met_gui.console.workspaces.layout import ORDER, Workspace
from met_gui.console.workspaces.plugin import Plugin
from met_gui.model.loading import read_model
from met_gui.scene import props
from met_gui.scene.picture import Label
from support.console_user import LEFT, press

RED = (1.0, 0.0, 0.0)


def is_red(image, x, y):
    colour = image.pixelColor(round(x), round(y))
    return colour.red() > 2 * max(colour.green(), colour.blue(), 40)


def test_features_bring_workspaces_late_panels_and_menus_and_all_fit(open_console, monkeypatch):
    log = []

    def panel(title):
        return {title: lambda: log.append(title) or QLabel(title)}

    def install_fly(context):
        go = action(
            context.window, "Go", "Go", lambda: context.jobs.start(lambda _: "gone", log.append, title="Going"), "F12"
        )
        space = Workspace("Fly", ("A",), 40, False, 0.2, bottom=("Plots", "B"))
        return Plugin(panel("A") | panel("B"), space, menus={"Fly": [go]}, close=lambda: log.append("closed"))

    def wide(title):
        return lambda context: Plugin(panel(title), Workspace(title, ("Events",), 40, False, 0.3, bottom=(title,)))

    monkeypatch.setattr(fly, "install", install_fly)
    monkeypatch.setattr(teleoperation, "install", lambda context: Plugin(panel("C"), tabs={"Fly": ("C",)}))
    monkeypatch.setattr(motion, "install", wide("D"))
    monkeypatch.setattr(review, "install", wide("E"))
    console = open_console(replace(read_model("planar3"), name="A very long name for a very small arm"))
    assert not log
    assert tuple(console.workspaces.choices) == ORDER
    assert console.minimumSizeHint().width() <= 1280
    console.resize(1280, 740)
    QApplication.processEvents()
    assert all(tab.width() >= tab.sizeHint().width() for tab in console.toolbar.tabs)

    def visible():
        QApplication.processEvents()
        return {title for title, dock in console.workspaces.docks.items() if not dock.visibleRegion().isEmpty()}

    press(console, "Ctrl+2")
    assert visible() == {"Joints", "Plots", "A", "B"}
    assert console.workspaces.docks["C"] in console.tabifiedDockWidgets(console.workspaces.docks["A"])
    press(console, "Ctrl+6")
    assert visible() == {"Joints", "Events", "D"}
    assert "E" not in log
    press(console, "F12")
    while "gone" not in log:
        QTest.qWait(10)
    console.close()
    assert log[-1] == "closed"


def test_a_layer_draws_in_the_view_and_in_an_inset(console, qtbot):
    view = console.viewport.view
    centre = view.arm.tool_pose[:3, 3] + (0.0, 0.0, 0.1)

    def layer(picture):
        picture.solids.append(props.ellipsoid(props.pose_at(centre), (0.05, 0.06, 0.07), RED))
        picture.marks.append(props.arrow(centre + 0.2, centre + 0.3, RED, picture.camera))
        picture.lines.append(props.cloud(np.array([centre - 0.2]), RED, picture.camera))
        picture.labels.append(Label("████", (10, 10), RED))

    view.add_layer(layer)
    image = view.grab_image()
    assert is_red(image, *view.camera.project(centre))
    assert is_red(image, 18, 18)
    below = props.pose_at(centre + np.eye(3)[2], (0.0, 0.0, -1.0))
    inset = InsetView(view, lambda camera, arm: camera.mount(below, math.radians(40), 1.0), "From above")
    qtbot.addWidget(inset)
    inset.resize(200, 150)
    inset.show()
    assert is_red(inset.grab().toImage(), 100, 75)
    assert inset.camera.eye == pytest.approx(below[:3, 3])


def test_a_mouse_handler_is_asked_before_the_camera(console):
    view, log = console.viewport.view, []

    class LeftHalf:
        def press(self, event):
            return event.position().x() < 100

        def move(self, event):
            log.append("move")

        def release(self, event):
            log.append("release")

    view.add_mouse_handler(LeftHalf())
    for start, turns in ((50, False), (150, True)):
        before = view.camera.azimuth
        QTest.mousePress(view, LEFT, pos=QPoint(start, 50))
        QTest.mouseMove(view, QPoint(start + 80, 50))
        QTest.mouseRelease(view, LEFT, pos=QPoint(start + 80, 50))
        assert (view.camera.azimuth != before) == turns
    assert log == ["move", "release"]

"""Lines, waypoints, the solver's settings, overlays and clearance."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from met_gui.console.view3d.arm_view import grab_window
from met_gui.console.workspaces.fly.hand_controller import KEYS
from met_gui.engine.commands import Move, SetGravity
from met_gui.features.structure.commands import AddPayload
from met_gui.model.loading import read_model
from met_gui.model.manipulator import Link
from met_gui.model.structure import Payload
from met_gui.scene.picture import Label
from support.console_user import channel, click, notice, start_typing, type_into


def test_a_typed_line_is_straight_and_waypoints_survive_their_file(fly, qtbot, tmp_path):
    pilot = fly()
    window, route, panel, start = pilot.window, pilot.tools.waypoint_list, pilot.panel("Path"), pilot.tool[:3, 3]
    click(route.teach)
    start_typing(panel.fields["x"], "far")
    click(panel.move_straight)
    assert "cannot be 'far'" in notice(window)
    assert not pilot.is_moving()
    type_into(panel.fields["x"], f"{start[0] - 0.1}")
    start_typing(panel.fields["z"], f"{start[2] + 0.1} m")
    click(panel.move_straight)
    pilot.wait(2.0)
    end = start + np.array([-0.1, 0.0, 0.1])
    assert pilot.tool[:3, 3] == pytest.approx(end, abs=1e-3)
    assert np.ptp(channel(window, "tool.x", 0) + channel(window, "tool.z", 0)) < 3e-3
    click(route.teach)
    for name, typed in (("pause", "1.5 s"), ("pause", "-1"), ("speed", "0.25"), ("speed", "0")):
        type_into(panel.paces[name], typed)
    assert "speed" in notice(window)
    assert (panel.paces["pause"].text(), panel.paces["speed"].text()) == ("1.5", "0.25")
    click(route.earlier)
    taught = np.array([each.position for each in route.waypoints])
    assert taught == pytest.approx(np.array([end, start]), abs=1e-3)

    def through_dialog(action, count):
        click(action)
        field = window.files.dialogs.current.findChild(QLineEdit, "fileNameEdit")
        field.setText(str(tmp_path / "taught.toml"))
        QTest.keyClick(field, Qt.Key.Key_Return)
        qtbot.waitUntil(lambda: (tmp_path / "taught.toml").exists() and panel.list.count() == count, timeout=20_000)

    through_dialog(route.save, 2)
    for action, count in ((route.remove, 1), (route.undo, 2), (route.remove, 1)):
        click(action)
        assert panel.list.count() == count
    through_dialog(route.load, 2)
    assert np.array([each.position for each in route.waypoints]) == pytest.approx(taught)
    assert (route.waypoints[0].speed, route.waypoints[0].pause) == (0.25, 1.5)
    click(route.play)
    pilot.wait(1.4)
    assert pilot.tool[:3, 3] == pytest.approx(end, abs=1e-3)
    pilot.wait(2.0)
    assert pilot.tool[:3, 3] == pytest.approx(start, abs=1e-3)


def test_a_locked_joint_stays_and_the_panel_says_why_the_arm_stops(fly):
    pilot = fly("pa10")
    solver, start = pilot.panel("Solver"), pilot.q
    solver.locks.item(2).setCheckState(Qt.CheckState.Checked)
    assert pilot.tools.cartesian.flight.locked == ("shoulder_roll",)
    assert "Swing the elbow" not in {each.name for each in pilot.tools.handles.offered()}
    pilot.key("W")
    pilot.key("A")
    pilot.run(3.0)
    assert pilot.q[2] == pytest.approx(start[2], abs=1e-3)
    assert "singularity" in pilot.panel("Fly").status.text()
    pilot.panel("Solver")
    QTest.keyClick(solver.goal, Qt.Key.Key_Down)
    QTest.keyClick(solver.method, Qt.Key.Key_End)
    flight = pilot.tools.cartesian.flight
    assert (flight.goal, flight.method, flight.locked) == ("mid-range", "damped", ("shoulder_roll",))


def test_the_jacobian_is_live_and_of_the_chosen_frame(fly):
    pilot = fly()
    panel = pilot.panel("Jacobian")
    pilot.window.controls.send(Move({"shoulder": 1.0}))
    pilot.wait(2.0)
    table, nudged = panel.table.model(), [pilot.mechanism.pose(pilot.q + 1e-6 * way) for way in np.eye(3)]
    shown = [[float(table.index(row, column).data()) for column in range(3)] for row in range(3)]
    assert shown == pytest.approx((np.array(nudged) - pilot.tool)[:, :3, 3] / 1e-6, abs=0.006)
    panel.tree.setCurrentItem(panel.tree.topLevelItem(0))
    assert not any(float(table.index(0, column).data()) for column in range(6))


def test_overlays_draw_and_can_be_cancelled_and_a_paused_view_rests(fly, qtbot):
    pilot = fly()
    overlays, view = pilot.tools.overlays, pilot.view
    overlays.reachable.trigger()
    pilot.window.banner.cancel.trigger()
    assert not overlays.reachable.isChecked()
    for overlay in overlays.actions:
        before = view.grab_image()
        overlay.trigger()
        qtbot.waitUntil(lambda: overlays.workspace is not None, timeout=120_000)
        assert overlay.isChecked()
        assert view.grab_image() != before
    pilot.tools.camera.action.trigger()
    pilot.tools.camera.inset.grab()
    assert pilot.tools.camera.inset.camera.share_of_view(pilot.tool[:3, 3]) < 0.01
    for _ in range(6):  # the view draws back until the handles fit beside the camera
        pilot.window.feed.refresh()
        view.grab()
    qtbot.wait(100)
    frames = view.frames_drawn
    qtbot.wait(600)
    assert view.frames_drawn == frames


def test_clearance_is_named_in_any_workspace_with_a_line_between_the_points(fly, qtbot):
    pilot = fly()
    window, watch = pilot.window, pilot.tools.clearance
    window.workspaces.enter("Drive")
    plain = len(pilot.view.picture().marks)
    window.controls.send(Move({"shoulder": -0.3}))
    for _ in range(300):
        pilot.wait(0.01)
        if watch.warnings:
            break
    assert "from the floor" in window.status.diagnosis.text
    assert len(pilot.view.picture().marks) > plain
    assert watch.warnings[0].points[1, 2] == pytest.approx(pilot.view.arm.scene.floor_height)


@pytest.mark.parametrize("arm", ["ets7", None])
def test_every_panel_and_overlay_copes_with_other_arms(fly, arm):
    model = read_model("planar3")
    pilot = fly(arm or replace(model, links=(Link("a"),), joints=(), frames=(), poses={}, tool="a"))
    for title in ("Path", "Solver", "Jacobian", "Fly"):
        pilot.panel(title)
    for overlay in (pilot.tools.overlays.ellipsoid, pilot.tools.overlays.contributions, pilot.tools.camera.action):
        overlay.trigger()
    pilot.key("E")
    assert pilot.is_moving() if arm else "no moving joints" in pilot.panel("Fly").status.text()
    pilot.window.grab()
    assert all(pilot.view.camera.share_of_view(each.points) < 1 for each in pilot.tools.handles.offered())
    assert any(each.name.startswith("Turn") for each in pilot.tools.handles.offered()) == (arm == "ets7")


def test_the_view_draws_back_to_keep_the_handles_in_sight_unless_it_was_placed(fly):
    pilot = fly()

    def farthest():
        for _ in range(2):
            pilot.view.picture()
            pilot.window.feed.refresh()
        return max(pilot.view.camera.share_of_view(each.points) for each in pilot.tools.handles.offered())

    for shoulder in (10, 90):
        pilot.window.controls.send(Move({"shoulder": np.radians(shoulder), "elbow": 0.0, "wrist": 0.0}))
        pilot.wait(4)
        assert farthest() < 1
    pilot.view.camera.zoom(3, 0, 0)
    pilot.view.keep_camera()
    assert farthest() > 1


def test_a_screenshot_has_the_tool_camera_and_every_note(fly):
    pilot = fly("pa10")
    pilot.tools.camera.action.trigger()
    inset, view = pilot.tools.camera.inset, pilot.view
    assert grab_window(view).copy(inset.geometry()) == inset.grab().toImage()
    inks = {(1.0, 0.0, 1.0): "#ff00ff", (0.0, 1.0, 1.0): "#00ffff"}
    view.add_layer(lambda picture: picture.labels.extend(Label(f"██ {ink}", picture.bottom_left, ink) for ink in inks))
    image = view.grab_image()
    assert {image.pixelColor(18, image.height() - up).name() for up in range(1, 50)} >= set(inks.values())


def test_an_arm_that_cannot_choose_its_attitude_is_dragged_by_its_point(fly):
    pilot = fly()
    pilot.tools.cartesian.steer(locked=("wrist",))
    assert not any(each.name.startswith("Turn") for each in pilot.tools.handles.offered())
    there = pilot.grab("Move the tool") + np.array([-0.05, 0.0, 0.05])
    pilot.drag_to(there)
    pilot.drop(there)
    pilot.wait(2.0)
    assert pilot.tool[:3, 3] == pytest.approx(there, abs=2 * pilot.view.camera.pixel_size)


def test_the_payload_mode_turns_about_the_payload_and_a_held_key_takes_one_line(fly):
    pilot, centre = fly(), (0.15, 0.0, 0.0)
    payload = Payload(0.2, centre, (1e-3, 1e-3, 1e-3, 0, 0, 0), held=True)
    pilot.window.controls.send(SetGravity((0, 0, 0)), AddPayload(payload))
    pilot.wait(0.5)
    start = pilot.tool
    click(pilot.tools.modes["payload"])
    pilot.key("I")
    pilot.run(0.6)
    pilot.key("I", down=False)
    pilot.wait(1.0)
    assert pilot.tool @ (*centre, 1) == pytest.approx(start @ (*centre, 1), abs=1e-3)
    assert np.linalg.norm((pilot.tool - start)[:3, 3]) > 0.02
    assert pilot.window.events.toPlainText().count("in the payload frame") == 1


def test_no_shortcut_takes_a_key_that_is_held_and_none_of_flying_repeats(fly):
    pilot = fly()
    keys = {each.shortcut().toString(): each for each in pilot.window.findChildren(QAction)}
    assert not set(keys) & {*"".join(KEYS), "F"}  # F is the clutch
    assert not any(keys[key].autoRepeat() for key in "PGVHTC")


def test_each_workspace_has_its_hint_which_hides_no_refusal_and_stays_dismissed(open_console):
    window = open_console("planar3", "Fly")
    assert "on the tool" in notice(window)
    window.report("No")
    window.workspaces.enter("Drive")
    assert notice(window).startswith("No")
    window.banner.dismiss.trigger()
    assert "slider" in notice(window)
    window.banner.dismiss.trigger()
    window.workspaces.enter("Fly")
    assert not notice(window)


def test_the_events_keep_their_end_in_sight_unless_scrolled_back(fly, qtbot):
    pilot = fly()
    bar = pilot.panel("Events").verticalScrollBar()
    for _ in range(25):
        pilot.window.controls.send(Move({"shoulder": 1.0, "elbow": -1.0, "wrist": 0.5}))
    qtbot.waitUntil(lambda: bar.value() == bar.maximum() > 0)
    bar.setValue(0)
    pilot.window.controls.send(SetGravity((0, 0, 0)))
    assert bar.value() == 0


def test_with_the_preview_on_nothing_moves_the_arm_until_go(fly, qtbot):
    pilot = fly("planar3")
    tools, panel, start = pilot.tools, pilot.panel("Path"), pilot.tool[:3, 3]
    click(tools.waypoint_list.teach)
    click(tools.preview.action)

    def ghost():
        return pilot.mechanism.pose(tools.preview.posture)[:3, 3]

    elbow = pilot.q[1]
    click(tools.branches.change)
    assert tools.preview.posture[1] == pytest.approx(-elbow, abs=1e-3)
    for action in (tools.waypoint_list.play, tools.waypoint_list.visit):
        click(action)
        assert tools.preview.posture[1] == pytest.approx(elbow, abs=1e-3)
    pilot.view.setFocus()
    pilot.key("S")
    qtbot.waitUntil(lambda: bool(ghost()[0] < start[0] - 0.005))
    pilot.key("S", down=False)
    type_into(panel.fields["x"], f"{start[0] - 0.1}")
    type_into(panel.fields["z"], f"{start[2] + 0.1}")
    click(panel.move_straight)
    end = start + np.array([-0.1, 0.0, 0.1])
    assert ghost() == pytest.approx(end, abs=1e-3)
    pilot.wait(1.0)
    assert pilot.tool[:3, 3] == pytest.approx(start, abs=1e-4)

    click(tools.preview.go)
    pilot.wait(3.0)
    assert pilot.tool[:3, 3] == pytest.approx(end, abs=1e-3)
    assert np.ptp(channel(pilot.window, "tool.x", 0) + channel(pilot.window, "tool.z", 0)) < 3e-3

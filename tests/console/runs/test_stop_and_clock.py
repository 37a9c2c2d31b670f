import math
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from met_gui.model.loading import read_model
from met_gui.model.manipulator import UNLIMITED
from support.console_user import LEFT, click, joint_row, let_run, notice, press, start_typing, target_of, type_into


def test_stop_brakes_every_joint_until_it_is_cleared(console):
    readback, row = console.engine.readback, joint_row(console, "elbow")
    assert not console.toolbar.clear_stop.isVisible()
    QTest.mousePress(console.toolbar.stop, LEFT)
    assert {readback.mode(joint.name) for joint in console.display.model.moving_joints} == {"brake"}
    QTest.mouseRelease(console.toolbar.stop, LEFT)
    QTest.mouseClick(console.toolbar.stop, LEFT)  # a second press must not undo it
    press(console, "Ctrl+R")
    assert readback.stopped
    assert "Stopped" in console.status.diagnosis.text
    assert not row.slider.isEnabled()
    click(console.run_actions.clear_stop)
    assert readback.mode("elbow") == "position"
    assert row.slider.isEnabled()


@pytest.mark.parametrize("engaged", [[], ["elbow"]])
def test_escape_stops_from_everywhere_unless_it_closes_something_with_no_device_engaged(
    console, qtbot, monkeypatch, engaged
):
    monkeypatch.setattr(type(console.controls), "engaged", engaged)

    def view():
        return console.viewport.view

    def half_typed_field():
        start_typing(joint_row(console, "elbow").field, "33")
        return joint_row(console, "elbow").field

    def menu():
        console.joints.poses.popup(console.geometry().center())
        return console.joints.poses

    def drop_down():
        console.workspaces.reveal("Disturb")
        console.disturb.direction.showPopup()
        return console.disturb.direction.view()

    def dialog():
        console.files.open_action.trigger()
        assert QApplication.activeModalWidget() is None
        return console.files.dialog

    def floating_panel():
        console.workspaces.docks["Servo"].setFloating(True)
        return console.servo.rows["kp"].field

    before = target_of(console)
    for place in (view, half_typed_field, menu, drop_down, dialog, floating_panel):
        QTest.keyClick(place(), Qt.Key.Key_Escape)
        only_closes = place in (menu, drop_down, dialog) and not engaged
        assert console.engine.readback.stopped != only_closes, place.__name__
        qtbot.waitUntil(lambda: QApplication.activePopupWidget() is None)
        console.run_actions.clear_stop.trigger()
        assert not console.engine.readback.stopped
    assert target_of(console) == pytest.approx(before, abs=1e-3)
    assert "33" not in joint_row(console, "elbow").field.text()


def test_stop_stays_in_sight_in_the_smallest_window(console):
    console.resize(100, 100)
    QApplication.processEvents()
    assert console.width() < 1100
    assert console.toolbar.stop.visibleRegion().boundingRect() == console.toolbar.stop.rect()


def test_run_pause_step_speed_and_reset(console, qtbot):
    engine, run = console.engine, console.run_actions
    tick = engine.tick
    click(run.step)
    assert engine.tick == tick + 1
    assert (console.status.time.text, console.status.speed.text) == (f"t {engine.time:.3f} s", "paused")
    type_into(joint_row(console, "elbow").field, "10")
    run.speeds[math.inf].trigger()
    click(run.run)
    assert (engine.speed, console.toolbar.speed.text()) == (math.inf, "Flat out")
    qtbot.waitUntil(lambda: "× real time" in console.status.speed.text and engine.time > 5, timeout=30_000)
    click(run.run)
    assert not engine.running
    assert engine.readback.positions[1] == pytest.approx(math.radians(10), abs=1e-3)
    click(run.reset)
    assert console.display.instant.positions == pytest.approx(console.display.model.home)


def test_a_runaway_pauses_and_names_the_joint(open_console):
    arm = read_model("planar3")
    unbounded = [
        replace(j, limits=UNLIMITED, stops=None, drive=replace(j.drive, effort_limit=math.inf)) for j in arm.joints
    ]
    console = open_console(replace(arm, joints=tuple(unbounded)), "Tune")
    type_into(console.servo.rows["kd"].field, "1e9")
    click(console.servo.signals.step)
    let_run(console, 5.0)
    assert "ran away" in notice(console)
    assert console.faulted
    press(console, "Ctrl+Z")
    assert "ran away" in notice(console)
    press(console, "Ctrl+R")
    assert "ran away" not in notice(console)
    assert console.engine.advance(100)


def test_without_an_engine_the_views_stay_and_the_controls_are_disabled(console):
    console.controls.attach(None)
    console.feed.refresh()
    controls = joint_row(console, "elbow").slider, console.servo.rows["kp"].slider, console.disturb.push
    assert not any(control.isEnabled() for control in (*controls, console.run_actions.run, console.joints.home))
    press(console, "]")
    assert console.servo.title.text == "Wrist"

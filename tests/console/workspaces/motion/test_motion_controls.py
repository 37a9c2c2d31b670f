import math

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from met_gui.engine.commands import Move
from met_gui.motion.harmonic.motion_file import read_motion
from support.console_user import (
    LEFT,
    channel,
    choose_file,
    click,
    let_run,
    notice,
    press,
    start_typing,
    target_of,
    type_into,
)
from support.emulators import emulator
from support.plot_runs import click_on, drag_on, handle, pixels

PATIENCE = 60_000  # [ms] it only ends a hang
RIGHT, SHIFT, Button = Qt.MouseButton.RightButton, Qt.KeyboardModifier.ShiftModifier, QMessageBox.StandardButton


def pick(choice, text):
    choice.setCurrentIndex(index := choice.findText(text))
    assert index >= 0
    choice.activated.emit(index)


def test_markers_are_dragged_removed_undone_and_redone(designer):
    markers, editor = designer.wide.markers, designer.editor

    assert markers.geometry().bottom() < designer.wide.error.geometry().top()

    def at(frequency):
        return QPointF(markers.place_of(frequency, 0).x(), handle(markers, "0").y())

    drag_on(markers, handle(markers, "1"), *map(at, (0.13, 0.37, 0.52)))  # first over the other marker
    assert editor.motion.frequencies == (0.125, 0.5)
    click_on(markers, handle(markers, "0"), RIGHT)
    assert editor.motion.frequencies == (0.5,)
    for keys, left in (("Ctrl+Z", (0.125, 0.5)), ("Ctrl+Z", (0.125, 0.25)), ("Ctrl+Shift+Z", (0.125, 0.5))):
        press(designer.console, keys)
        assert editor.motion.frequencies == left
    click_on(markers, at(0.3), LEFT, SHIFT)
    assert editor.motion.frequencies[-1] == pytest.approx(0.3, abs=0.003)
    assert not designer.action("Redo").isEnabled()


def test_symmetry_and_one_shots_are_set_in_the_panel(designer):
    design, editor = designer.panel("Design"), designer.editor
    designer.console.display.select("wrist_bend")
    pick(design.source, "Repeats Waist")
    pick(design.mirrored, "mirrored")
    assert editor.pattern.posture(5.0)["wrist_bend"] == pytest.approx(-editor.pattern.posture(1.0)["waist"])
    pick(design.source, "Repeats Flange roll")
    assert "itself a repeat" in notice(designer.console)
    assert design.source.currentText() == "Repeats Waist"
    pick(design.kind, "Plays once, in")
    assert not design.source.isEnabled()
    assert "Symmetry is left out" in design.warnings.text()
    for _ in range(2):
        click(designer.action("Add a frequency"))
    click(designer.action("Play the"))
    let_run(designer.console, 12.0)
    assert not designer.panel("Playing").rows
    assert target_of(designer.console, "waist") == pytest.approx(editor.pattern.posture(8.0)["waist"])


def test_too_much_rate_is_shaded_where_it_happens(designer, qtbot):
    design, editor, timeline = designer.panel("Design"), designer.editor, designer.wide.timeline

    def shade(share):
        at = timeline.place_of(share * editor.motion.duration, timeline.box.ranges()[1].at(0.03)).toPoint()
        return pixels(timeline)[at.y(), at.x()].tolist()

    type_into(design.duration, "2.3")
    qtbot.waitUntil(lambda: bool(editor.excesses))
    assert "Waist needs 81.5" in design.warnings.text()  # 29.85° × 2π / 2.3 s
    assert shade(0.495) != shade(0.2) == list(timeline.style_in_use.background.getRgb()[:3])


def test_scrubbing_keeps_the_ghost_in_view_and_send_posture_goes_there(designer):
    console, editor = designer.console, designer.editor
    click(designer.action("Play the"))
    let_run(console, 0.2)
    type_into(designer.wide.time, "1")
    scene, camera = console.display.run.scene, console.viewport.view.camera
    assert max(map(camera.share_of_view, scene.subject(scene.link_poses(console.display.ghost)))) < 1
    click(designer.action("Send the posture"))
    let_run(console, 4.0)
    wanted = [22, 66, -88, 28, 0, math.degrees(editor.pattern.posture(1.0)["flange_roll"])]
    assert np.degrees(console.display.instant.positions) == pytest.approx(wanted, abs=0.1)


@pytest.mark.parametrize(("kind", "steps"), [("Repeats every", 7), ("Plays once, in", 6)])
def test_captures_past_the_end_make_room_and_overwrite_none(designer, kind, steps):
    click(designer.action("New"))
    pick(designer.panel("Design").kind, kind)
    poses = []
    for _ in range(7):
        designer.console.engine.submit(Move({"waist": 0.02 * len(poses)}))
        let_run(designer.console, 0.3)
        poses.append(designer.console.display.instant.positions[0])
        click(designer.action("Capture the arm"))
    postures = designer.editor.motion.postures
    assert [each.positions["waist"] for each in postures] == pytest.approx(poses)
    assert [each.time for each in postures] == pytest.approx([8 * k / steps for k in range(7)])


def test_a_routed_device_is_captured(open_console, qtbot):
    console = open_console("planar3", "Hardware")
    console.controls.set_running(True)
    form = console.hardware.panel.form
    with emulator() as device:
        device.send("EMUL:HAND 0.3")
        form.profile.setCurrentText("bench-servo")
        start_typing(form.fields["resource"], device.resource)
        click(form.connect_action)
        console.workspaces.enter("Motion")
        wide = console.workspaces.panel("Timeline")
        qtbot.waitUntil(lambda: wide._devices.isVisible() and wide._devices.isEnabled(), timeout=PATIENCE)
        QTest.mouseClick(wide._devices, LEFT)
        assert wide._editor.motion.postures[0].positions == pytest.approx({"elbow": 0.3}, abs=1e-3)
        assert not device.state().on
        console.close_without_asking()


@pytest.mark.parametrize(("bound", "fired"), [("25", 1), ("35", 0)])
def test_a_trigger_from_the_form_fires_beyond_its_bound_in_degrees(designer, bound, fired):
    console = designer.console
    click(designer.action("Play the"))
    let_run(console, 0.1)
    click(designer.action("New"))
    console.display.select("wrist_bend")
    type_into(designer.wide.value, "5")
    playing = designer.panel("Playing")
    pick(playing.form.way, "on a trigger")
    pick(playing.form.channel, "waist.position")
    start_typing(playing.form.leader_phase, "90")
    start_typing(playing.form.bound, bound)
    click(designer.action("Add to"))
    bend = channel(console, "wrist_bend.command", let_run(console, 3.9))[-1]
    assert ("fired 1 time" in playing.rows["motion"].title.text) == bool(fired)
    assert math.degrees(bend) == pytest.approx(-35 + 5 * fired, abs=0.01)


def test_an_example_opens_its_arm_and_closing_asks_about_changes(designer, qtbot, tmp_path):
    console, editor = designer.console, designer.editor
    with qtbot.waitSignal(console.runs.switched, timeout=PATIENCE):
        designer.action("Examples").menu().actions()[-1].trigger()
    assert (editor.model.name, editor.motion.name) == ("SSRMS", "reach")
    for answer in (Button.Cancel, Button.Save):
        click(designer.action("Add a frequency"))
        edited = editor.motion
        click(designer.action("Close"))
        console.files.dialog.button(answer).click()
        assert editor.motion is edited
    choose_file(console, tmp_path / "kept.toml")
    qtbot.waitUntil(lambda: editor.motion is not edited)
    assert read_motion(tmp_path / "kept.toml", editor.model).frequencies == edited.frequencies
    click(designer.action("Capture the arm"))
    click(designer.action("Close"))
    console.files.dialog.button(Button.Discard).click()
    assert [each.motion.postures for each in editor.documents] == [()]

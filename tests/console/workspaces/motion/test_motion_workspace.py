import os

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import met_gui as met
from met_gui.console.widgets.parts import LogPane
from met_gui.console.workspaces.motion.hmdp import TrafficLog, TrafficPane
from met_gui.console.workspaces.motion.motion_files import EXAMPLES
from met_gui.hmdp.server import Server
from met_gui.hmdp.wire import Traffic
from met_gui.paths import MANIPULATORS
from support.arms import load
from support.console_user import (
    channel,
    choose_file,
    click,
    drag,
    drop,
    let_run,
    open_file,
    press,
    start_typing,
    type_into,
)
from support.plot_runs import click_on, drag_on, handle, turn_wheel

COUNT = np.pi / 2048


def panel(console, title):
    console.workspaces.reveal(title)
    QApplication.processEvents()
    return console.workspaces.panel(title)


def at_time(timeline, time, rise=0):
    QApplication.processEvents()
    return QPointF(timeline.place_of(time, 0).x(), timeline.canvas.area.center().y() + rise)


def design(console):
    wide = panel(console, "Timeline")
    for time, rise in ((0, 0), (2, -30), (3, -35), (5, 20), (7, 25)):
        click_on(wide.timeline, at_time(wide.timeline, time, rise), double=True)
    return wide, wide._editor


def test_the_timeline_zooms_about_the_pointer_and_edits_more_finely_there(designer):
    timeline, editor = designer.wide.timeline, designer.editor
    under_pointer, whole = at_time(timeline, 3.7).toPoint(), timeline.span
    turn_wheel(timeline, under_pointer, 8)
    assert timeline.span.span < 0.9
    assert at_time(timeline, 3.7).x() == pytest.approx(under_pointer.x(), abs=12)
    click_on(timeline, at_time(timeline, 3.735), double=True)
    assert editor.motion.postures[editor.chosen].time == 3.735
    QTest.keyClick(timeline, Qt.Key.Key_PageUp)
    assert editor.cursor == 3
    assert timeline.span.low - 1e-9 <= 3 < timeline.span.high < 4
    designer.open("stir")
    assert timeline.span.share(editor.motion.duration) == pytest.approx(whole.share(8))


def test_points_and_markers_are_edited_and_undone(open_console):
    console = open_console("planar3", "Motion")
    wide, editor = design(console)
    before, start = editor.motion, handle(wide.timeline, "point 1")
    assert [each.time for each in before.postures] == [0, 2, 3, 5, 7]
    drag_on(wide.timeline, start, start + QPointF(-20, -10), start + QPointF(-60, -25))
    moved = editor.motion.postures[1]
    assert moved.time < 2
    assert moved.positions["elbow"] > before.postures[1].positions["elbow"]
    assert console.display.ghost[1] == pytest.approx(editor.pattern.posture(moved.time)["elbow"])
    assert editor.document.fit.rms_errors["elbow"] > 0.01
    click_on(wide.markers, at_time(wide.markers, 0.25))
    assert editor.document.fit.rms_errors["elbow"] < 1e-9
    wide.timeline.setFocus()
    QTest.keyClick(wide.timeline, Qt.Key.Key_Delete)
    assert len(editor.motion.postures) == 4
    for _ in range(3):
        press(console, "Ctrl+Z")
    assert editor.motion == before
    press(console, "Ctrl+C")
    press(console, "Ctrl+V")
    assert editor.motion.name == "pasted"
    assert editor.pattern.posture(1.0) == pytest.approx(editor.documents[0].fit.pattern.posture(1.0), abs=COUNT)


def test_unsaved_motions_outlast_another_arm_and_quitting(open_console, qtbot):
    console = open_console("planar3", "Motion")
    _, editor = design(console)
    designed = editor.pattern.posture(1.0)
    open_file(qtbot, console, MANIPULATORS / "puma560.toml")
    assert not editor.motion.postures
    console.close()
    again = panel(open_console("planar3", "Motion"), "Timeline")._editor
    assert again.document.unsaved
    assert again.pattern.posture(1.0) == pytest.approx(designed)


def test_dropped_motions_blend_and_clipping_is_named(open_console):
    console = open_console("puma560")
    for name in ("wave", "stir"):
        drop(console, EXAMPLES / f"puma560-{name}.toml")
        playing = panel(console, "Playing")
        playing.form.add()
    let_run(console, 0.1)
    drag(playing.blend, -50)
    amplitudes = [each.amplitude for each in playing._player.now.motions]
    assert sum(amplitudes) == pytest.approx(1)
    assert 0 < amplitudes[0] < 1
    type_into(playing.rows["stir"].field, "50")
    let_run(console, 1.5)
    assert "is clipped" in playing.clipping.text()


@pytest.mark.parametrize("way", [{"port": 0}, {"port": None, "serial": "pty"}], ids=["tcp", "pty"])
def test_a_motion_designed_by_clicks_plays_the_same_on_a_second_met(open_console, qtbot, way):
    if "serial" in way and not hasattr(os, "openpty"):
        pytest.skip("no pseudo-terminals")
    console = open_console("planar3", "Motion")
    design(console)
    hmdp = panel(console, "HMDP")
    with met.Simulation(load("planar3")) as second:
        server = Server(second._engine)
        try:
            start_typing(hmdp.address, server.start(**way)[0])
            start_typing(hmdp.fade, "1")
            click(hmdp._hmdp.upload)
            qtbot.waitUntil(lambda: not hmdp._hmdp.sending.busy, timeout=60_000)
            there = second.run(10.0)["elbow.position"]
        finally:
            server.stop()
    click(panel(console, "Playing")._player.play)
    here = channel(console, "elbow.position", let_run(console, 10.0))
    assert np.ptp(here) > 100 * COUNT
    assert np.abs(here - there).max() < 3 * COUNT
    print("counts", np.abs(here - there).max() / COUNT)


def test_a_flood_of_traffic_stays_bounded_and_plain(qtbot):
    log = TrafficLog()
    qtbot.addWidget(pane := TrafficPane(log))
    for _ in range(10):
        for _ in range(1000):
            log.add(Traffic("peer", "line", "<b>R&D</b>"))
        pane.catch_up()
    assert pane.blockCount() == LogPane.MOST_LINES
    assert pane.toPlainText().endswith("<b>R&D</b>")
    assert "900 lines not shown" in pane.toPlainText()


def test_a_captured_motion_is_saved_and_a_replay_ends_editing_and_serving(open_console, qtbot, tmp_path):
    console = open_console("planar3", "Motion")
    wide, hmdp = panel(console, "Timeline"), panel(console, "HMDP")
    editor = wide._editor
    click(wide._devices.defaultAction().parent().capture)
    assert list(editor.motion.postures[0].positions.values()) == pytest.approx(console.display.instant.positions)
    press(console, "Ctrl+S")
    choose_file(console, tmp_path / "mine.toml")
    qtbot.waitUntil(lambda: not editor.document.unsaved)
    assert "[[posture]]" in (tmp_path / "mine.toml").read_text()
    start_typing(hmdp.port, "0")
    click(hmdp._hmdp.serve)
    qtbot.waitUntil(lambda: bool(hmdp._hmdp.serving.addresses), timeout=60_000)
    server, before = hmdp._hmdp.serving._server, editor.motion
    with met.Simulation(load("puma560")) as other:
        other.run(0.2).save(tmp_path / "other.mcap")
    open_file(qtbot, console, tmp_path / "other.mcap")
    design(console)
    assert editor.motion is before
    assert not server.running

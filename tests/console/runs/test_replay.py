import pytest
from numpy.testing import assert_array_equal
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox

import met_gui as met
from met_gui.recording.run import last_minute
from support.console_user import (
    LEFT,
    PLAIN,
    channel,
    choose_file,
    click,
    drag,
    drop,
    joint_row,
    let_run,
    notice,
    open_file,
    press,
    servo_of,
    type_into,
)

PATIENCE = 30_000


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """It starts at 1 s and crosses a snapshot at 10 s. Gains change at 3 s, a mode at 11 s, and it stops at 12 s."""
    sim = met.Simulation(met.load("planar3"))
    engine = sim._engine
    engine.advance(1000)
    start = engine.snapshot()
    for act, ticks in (
        (lambda: sim.move({"elbow": 0.2}), 2000),
        (lambda: sim.set_gains("elbow", kp=777.0), 8000),
        (lambda: sim.set_mode("elbow", "brake"), 1000),
        (sim.emergency_stop, 500),
    ):
        act()
        engine.advance(ticks)
    path = tmp_path_factory.mktemp("runs") / "=R&D.mcap"
    last_minute(engine, start).save(path)
    return path


@pytest.fixture
def replay(console, qtbot, recording):
    type_into(console.servo.rows["kp"].field, "1234")
    open_file(qtbot, console, recording)
    console.run_actions.reset.trigger()
    return console


def test_the_panels_show_the_moment_in_either_direction_and_are_read_only(replay, recording):
    run, first_kp = met.read_recording(recording), replay.display.model.joint("elbow").drive.servo.kp
    for tick, kp, mode, stopped in (
        (12_100, 777, "brake", True),
        (2999, first_kp, "position", False),
        (3000, 777, "position", False),
        (11_000, 777, "brake", False),
        (10_500, 777, "position", False),
    ):
        replay.runs.replay.seek(tick)
        assert float(replay.servo.rows["kp"].field.text()) == pytest.approx(kp, rel=1e-3)
        assert replay.servo.modes[mode].isChecked()
        assert ("Stopped" in replay.status.diagnosis.text) == stopped
        assert replay.display.instant.positions[1] == run["elbow.position"][tick - 1000]
    controls = replay.servo.rows["kp"].field, joint_row(replay, "elbow").slider, replay.servo.undo, replay.disturb.push
    assert not any(control.isEnabled() for control in (*controls, replay.tools.record.action))
    assert replay.size().toTuple() == (1366, 740)


def test_scrubbing_stepping_and_going_to_events(replay, qtbot):
    scrubber, shown = replay.tools.replay.scrubber, replay.display
    drag(scrubber, 50, 200)
    qtbot.waitUntil(lambda: shown.instant.tick == 1000 + scrubber.value() > 3000)
    QTest.mouseClick(scrubber, LEFT, PLAIN, QPoint(round(scrubber.place_of(10_000)) + 3, 5))
    qtbot.waitUntil(lambda: shown.instant.tick == 11_000)
    for keys, tick in (("F6", 11_001), ("Shift+F6", 11_000), ("Ctrl+.", 12_000), ("Ctrl+,", 11_000)):
        press(replay, keys)
        assert shown.instant.tick == tick
    log = replay.events
    place = log.cursorRect(QTextCursor(log.document().findBlockByNumber(1))).center()
    QTest.mouseClick(log.viewport(), LEFT, PLAIN, place + QPoint(20, 0))
    assert shown.instant.tick == 3000
    assert "kp = 777" in log.extraSelections()[0].cursor.selectedText()


def test_it_plays_at_a_typed_speed_to_the_end(replay, qtbot):
    type_into(replay.tools.replay.speed, "0")
    assert "0.001 to 1000" in notice(replay)
    type_into(replay.tools.replay.speed, "333")
    press(replay, "F5")
    qtbot.waitUntil(lambda: replay.display.instant.tick == 12_499 and not replay.display.pace.running)
    assert replay.toolbar.speed.text() == "333×"


def test_the_live_arm_waits_with_its_gains_and_stop_reaches_it(replay):
    press(replay, "F5")
    QTest.keyClick(replay, Qt.Key.Key_Escape)
    assert (replay.display.pace.running, replay.engine.readback.stopped) == (False, True)
    replay.close()
    assert isinstance(replay.files.dialog, QMessageBox)
    replay.files.dialog.reject()
    click(replay.tools.replay.leave)
    assert (servo_of(replay).kp, replay.servo.rows["kp"].field.text()) == (1234, "1234")
    assert replay.servo.undo.isEnabled()
    assert "kp = 1234" in replay.events.toPlainText()
    assert (replay.tools.replay.isVisible(), replay.plots.timeline.span) == (False, 10.0)


def test_running_it_again_asks_about_the_gains_and_gives_the_same_numbers(replay, qtbot, recording):
    click(replay.tools.replay.repeat)
    qtbot.waitUntil(lambda: isinstance(replay.files.dialog, QMessageBox), timeout=PATIENCE)
    QTest.mouseClick(replay.files.dialog.button(QMessageBox.StandardButton.Discard), LEFT)
    replay.controls.set_speed(float("inf"))
    qtbot.waitUntil(lambda: not replay.tools.script.playing, timeout=PATIENCE)
    assert_array_equal(channel(replay, "elbow.torque", 1000), met.read_recording(recording)["elbow.torque"])


def test_an_overlay_on_a_live_run_is_aligned_shifted_and_removed(console, qtbot, recording):
    overlay, theirs = console.tools.overlay, met.read_recording(recording)["elbow.position"]
    let_run(console, 0.5)
    now = console.engine.tick
    overlay.choose.trigger()
    choose_file(console, recording)
    qtbot.waitUntil(overlay.isVisible, timeout=PATIENCE)
    assert (console.display.ghost[1], console.plots.timeline.overlays[0].tick_offset) == (theirs[now], -1000)
    type_into(overlay.shift, "0.25")
    assert (console.display.ghost[1], console.plots.timeline.overlays[0].tick_offset) == (theirs[now - 250], -750)
    click(overlay.start_now)
    assert console.display.ghost[1] == theirs[0]
    click(overlay.remove)
    assert console.plots.timeline.overlays == []
    assert_array_equal(console.display.ghost, console.display.instant.targets)


def test_up_to_four_runs_are_kept_as_overlays(console, qtbot):
    overlay, plot = console.tools.overlay, console.plots.plots[1]
    let_run(console, 0.5)
    for count in range(1, 5):
        overlay.keep.trigger()
        qtbot.waitUntil(lambda count=count: len(console.plots.timeline.overlays) == count)
    assert plot.legend == ["Run 1", "Run 2", "Run 3", "Run 4", "error (°)"]
    assert len({curve.look for curve in plot.data.curves if curve.name}) == 5
    with qtbot.waitSignal(console.controls.refused):
        overlay.keep.trigger()
    click(overlay.remove)
    assert overlay.words.text == "Run 3 and 2 more"


def test_the_last_minute_of_a_long_scenario_is_overlaid_in_its_place(console, qtbot, tmp_path):
    (tmp_path / "long.toml").write_text('format = 1\narm = "planar3"\nduration_s = 75\n')
    open_file(qtbot, console, tmp_path / "long.toml")
    let_run(console, 70.0)
    console.tools.overlay.keep.trigger()
    qtbot.waitUntil(console.tools.overlay.isVisible)
    with qtbot.waitSignal(console.runs.switched):
        console.tools.script.again.trigger()
    (overlay,) = console.plots.timeline.overlays
    assert overlay.telemetry.ticks.start > 5000
    assert overlay.tick_offset == 0


def test_a_damaged_or_empty_recording_is_named_and_the_arm_stays(console, qtbot, tmp_path):
    (tmp_path / "damaged.mcap").write_bytes(b"not a recording")
    met.Simulation(met.load("planar3")).run(0.0).save(tmp_path / "empty.mcap")
    for name in ("damaged.mcap", "empty.mcap"):
        with qtbot.waitSignal(console.files.failed, timeout=PATIENCE):
            drop(console, tmp_path / name)
        QApplication.processEvents()
        assert name in notice(console)
    assert console.controls.available

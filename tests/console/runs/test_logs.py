import numpy as np
import pytest
from numpy.testing import assert_allclose
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import met_gui as met
from met_gui.console.state.run_manager import displayed_run
from support.console_user import choose, drop, joint_row, notice

TIMES = np.arange(300) * 0.01
ANGLES = 0.5 * np.sin(2 * TIMES)


def written(path, header, *columns):
    np.savetxt(path, np.transpose(columns), delimiter=",", header=header, comments="")
    return path


def form_of(qtbot, console):
    qtbot.waitUntil(lambda: console.tools.logs.form is not None)
    return console.tools.logs.form


def select(form, *rows):
    form.columns.clearSelection()
    for row in rows:
        form.columns.topLevelItem(row).setSelected(True)


def enter(form, name, text):
    form.fields[name].selectAll()
    QTest.keyClicks(form.fields[name], text)
    QTest.keyClick(form.fields[name], Qt.Key.Key_Return)


def replay(qtbot, console, form):
    qtbot.waitUntil(form.open_button.isEnabled)
    with qtbot.waitSignal(console.runs.switched):
        form.open_button.click()
    console.controls.set_running(False)


def test_a_dropped_log_is_mapped_and_replays_as_measured_in_every_workspace(console, qtbot, tmp_path):
    gapped = np.where((TIMES > 1.0) & (TIMES < 1.5), np.nan, ANGLES)
    header = "time,elbow [rad],elbow_cmd [rad],elbow_torque,board [C]"
    drop(console, written(tmp_path / "rig.csv", header, TIMES, gapped, ANGLES + 0.01, 1e3 * ANGLES, TIMES))
    form = form_of(qtbot, console)
    assert "the unit of elbow_torque" in form.verdict.text()
    assert not form.open_button.isEnabled()
    assert form.columns.topLevelItem(4).text(3) == "left out"
    select(form, 3)
    choose(form.unit, "mN·m")
    qtbot.waitUntil(form.open_button.isEnabled)
    assert_allclose(form.chart.data.curves[0].y, ANGLES)
    assert "board [C]" in form.notes.toPlainText()
    assert "taken for seconds" in form.notes.toPlainText()
    replay(qtbot, console, form)

    assert displayed_run(console.runs)(None) is console.runs.log
    for tick, angle in ((50, ANGLES[50]), (120, ANGLES[100])):  # it stands still in the gap
        console.runs.replay.seek(tick)
        assert console.display.instant.positions[1] == angle
    labels = [plot.content.label(each) for plot in console.plots.plots for each in plot.content.curves]
    assert labels == ["measured position", "command", "error", "measured torque"]
    assert [joint_row(console, name).source.text for name in ("elbow", "wrist")] == ["LOG", "NO DATA"]
    assert not console.tools.replay.repeat.isEnabled()
    console.tools.requirement_actions.add.trigger()
    assert "this is a log" in notice(console)
    console.tools.overlay.keep.trigger()
    qtbot.waitUntil(console.tools.overlay.isVisible)
    for name in console.workspaces.choices:
        console.workspaces.enter(name)
        console.runs.refresh()
    console.runs.leave_replay()
    assert console.runs.log is None


def test_motor_files_with_no_time_are_mapped_once_and_remembered(console, qtbot, tmp_path):
    paths = [
        written(tmp_path / "pos.csv", "Axis1,Axis2", 30 * ANGLES, -30 * ANGLES),
        written(tmp_path / "torque.csv", "Axis1,Axis2", ANGLES / 30, ANGLES / 15),
    ]
    console.tools.logs.open(paths)
    form = form_of(qtbot, console)
    proposed = [[form.columns.topLevelItem(row).text(at) for at in (2, 3, 4, 5)] for row in (0, 3)]
    assert proposed == [
        ["shoulder", "position", "choose", "guessed"],
        ["elbow", "torque or force", "choose", "guessed"],
    ]
    for rows, quantity, unit in (((0, 1), "motor_angle", "rad"), ((2, 3), "motor_torque", "N·m")):
        select(form, *rows)
        choose(form.holds, quantity)
        choose(form.unit, unit)
    assert "time between rows" in form.verdict.text()
    enter(form, "Gear ratio", "30")
    enter(form, "Time between rows", "1,000")
    assert "1,000 can be read two ways" in form.verdict.text()
    enter(form, "Time between rows", "0.01")
    replay(qtbot, console, form)
    expected = np.transpose([TIMES, ANGLES, ANGLES, -ANGLES, 2 * ANGLES])
    assert_allclose(console.runs.log.telemetry.rows, expected, atol=1e-12)

    console.runs.leave_replay()
    console.tools.logs.open(paths[::-1])
    replay(qtbot, console, form_of(qtbot, console))
    assert_allclose(console.runs.log.telemetry.rows, expected, atol=1e-12)
    console.tools.run_files._export(console.runs.log, tmp_path / "out.mcap")
    qtbot.waitUntil((tmp_path / "out.mcap").exists, timeout=60_000)
    assert met.read_log(tmp_path / "out.mcap")["elbow.torque"] == pytest.approx(2 * ANGLES)

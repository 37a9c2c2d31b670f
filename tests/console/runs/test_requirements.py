import math

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu, QMessageBox

from met_gui.engine.commands import SetTarget
from met_gui.recording.reader import read_recording
from met_gui.recording.run import last_minute
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.requirements import standing_judgements
from support.console_user import choose, choose_file, click, let_run, open_file, servo_of, start_typing, target_of

SCENARIO = """format = 1  # mine
arm = "planar3"
duration_s = 30
start = { joints = { elbow_deg = 0 } }
command = [{ at_s = 20, servo = { joint = "elbow", kp = 1400 } }, { at_s = 21, step = { elbow_deg = 1 } }]
requirement = [{ channel = "elbow.position", measure = "overshoot", from_s = 21, at_most = 30 }]
"""


@pytest.fixture
def played(console, qtbot, tmp_path):
    (tmp_path / "mine.toml").write_text(SCENARIO)
    open_file(qtbot, console, tmp_path / "mine.toml")
    let_run(console, 30 - console.engine.time)
    return console


def verdicts(console):
    return console.tools.requirements.verdicts


def text_of(entry):
    return entry.title() if isinstance(entry, QMenu) else entry.text()


def confirm(form):
    QTest.keyClick(form, Qt.Key.Key_Return)


def run_again(qtbot, console):
    with qtbot.waitSignal(console.runs.switched):
        click(console.tools.script.again)
    console.controls.set_running(False)
    let_run(console, 30 - console.engine.time)


def test_a_step_between_the_cursors_is_bounded_edited_and_saved_in_a_new_scenario(console, qtbot, tmp_path):
    let_run(console, 0.5)
    console.controls.send(SetTarget("elbow", target_of(console) + 0.01))
    step = let_run(console, 2)
    console.plots.requirement_requested.emit("elbow.position", step - 200, step + 1899)
    form = console.files.dialog
    assert (float(form.start.text()), float(form.end.text())) == pytest.approx((step / 1e3 - 0.2, step / 1e3 + 1.9))
    let_run(console, 70)  # the live rows are written over while the form is open
    confirm(form)
    assert "no bound" in form.remark.text()
    choose(form.measure, "settling_time")
    assert float(form.start.text()) == pytest.approx(step / 1e3)
    start_typing(form.at_most, "0,01 s")
    assert "Not met: it is 0." in form.remark.text()
    confirm(form)
    [failed] = verdicts(console)
    [band] = console.plots.timeline.bounds
    assert (band.channel, band.ticks.start) == ("elbow.position", step + 10)
    assert (band.low, band.high) == pytest.approx((target_of(console) - 2e-4, target_of(console) + 2e-4), abs=2e-5)
    console.requirements.text.linkActivated.emit("Edit 0")
    start_typing(console.files.dialog.at_most, "1")
    confirm(console.files.dialog)
    [met] = verdicts(console)
    assert (failed.passed, met.passed, met.value) == (False, True, failed.value)
    assert [each.passed for each in standing_judgements(last_minute(console.engine).events)] == [True]

    console.close()
    console.files.dialog.button(QMessageBox.StandardButton.Save).click()
    with qtbot.waitSignal(console.tools.run_files.saved):
        choose_file(console, tmp_path / "new.toml")
    saved = read_scenario(tmp_path / "new.toml")
    assert [(each.ticks.start, each.at_most) for each in saved.requirements] == [(saved.commands[-1][0], 1)]


def test_a_margin_of_the_live_arm_follows_its_gains(console, qtbot):
    chart = console.tuning.response.gain

    def offered():
        return [each for each in chart.menu_entries(QMenu(chart)) if each and "quirement" in text_of(each)]

    qtbot.waitUntil(lambda: bool(offered()))
    offered()[0].trigger()
    form = console.files.dialog
    qtbot.waitUntil(lambda: "Met" in form.remark.text())
    confirm(form)
    qtbot.waitUntil(lambda: verdicts(console)[0].passed)
    assert verdicts(console)[0].requirement.at_least == math.radians(45)
    console.controls.tune("elbow", {"kd": 1.0}, "kd")
    assert not verdicts(console)[0].passed
    qtbot.waitUntil(lambda: verdicts(console)[0].decided)
    assert not verdicts(console)[0].passed
    console.requirements.text.linkActivated.emit("Remove 0")
    assert (verdicts(console), console.files.unsaved[-1].title) == ([], "Unsaved gains")


def test_run_again_has_the_present_gains_and_requirements_until_they_are_undone(played, qtbot, tmp_path):
    first = verdicts(played)[0].value
    played.controls.tune("elbow", {"kp": 4000.0, "kd": 15.0}, "gains")
    assert "tuning has changed" in played.requirements.text.text()
    played.tools.requirement_actions.add_on_channel("elbow.error", 25_000, 29_999)
    start_typing(played.files.dialog.at_most, "0.5")
    confirm(played.files.dialog)
    for _ in range(2):
        run_again(qtbot, played)
        assert (servo_of(played).kp, played.tools.script.words.text) == (4000, "✖ 1 of 2 met with your tuning · mine")
    played.controls.undo()
    with qtbot.waitSignal(played.files.saved):
        played.tools.requirement_actions.save.trigger()
    run_again(qtbot, played)
    assert (verdicts(played)[0].value, played.tools.script.words.text) == (first, "✔ 2 of 2 met · mine")
    text = (tmp_path / "mine.toml").read_text()
    assert ("# mine" in text, "at_most_deg = 0.5" in text, played.files.unsaved) == (True, True, [])


def test_run_again_leaves_the_panel_that_is_in_front(played, qtbot):
    played.workspaces.reveal("Servo")
    qtbot.wait(1)
    run_again(qtbot, played)
    qtbot.wait(1)
    assert not played.workspaces.docks["Servo"].visibleRegion().isEmpty()


def test_a_replay_is_judged_and_its_copy_keeps_the_verdicts(played, qtbot, tmp_path):
    last_minute(played.engine).save(tmp_path / "run.mcap")
    open_file(qtbot, played, tmp_path / "run.mcap")
    played.requirements.text.linkActivated.emit("Edit 0")
    start_typing(played.files.dialog.at_most, "1")
    with qtbot.waitSignal(played.tools.requirements.changed):
        confirm(played.files.dialog)
    played.tools.requirement_actions.save.trigger()
    with qtbot.waitSignal(played.tools.run_files.saved):
        choose_file(played, tmp_path / "judged.mcap")
    [judged] = standing_judgements(read_recording(tmp_path / "judged.mcap").events)
    assert (judged.at_most, judged.passed, judged.value) == (1, False, played.tools.script.player.verdicts[0].value)


def test_a_repeat_asks_before_it_drops_the_present_gains(played, qtbot, tmp_path):
    last_minute(played.engine).save(tmp_path / "run.mcap")
    open_file(qtbot, played, tmp_path / "run.mcap")
    with qtbot.waitSignal(played.runs.arm_taken):
        played.tools.replay.repeat.trigger()
    played.tools.script.take_over.trigger()
    played.controls.tune("elbow", {"kp": 4000.0}, "kp")
    played.tools.script.again.trigger()
    assert "recorded gains" in played.files.dialog.text()

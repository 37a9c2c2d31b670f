from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from met_gui.analysis.gains import read_gain_sets, write_gain_sets
from met_gui.console.state.controls import Controls, settings_of
from met_gui.console.worker import in_worker
from met_gui.console.workspaces.tune import autotune_panel
from met_gui.console.workspaces.tune.goal import parse_payloads
from met_gui.errors import MetError
from met_gui.recording.run import last_minute
from support.console_user import (
    choose,
    choose_file,
    click,
    let_run,
    notice,
    open_file,
    press,
    servo_of,
    start_typing,
    type_into,
)
from support.plot_runs import click_on


def all_servos(console):
    return [settings_of(servo_of(console, joint.name)) for joint in console.display.model.moving_joints]


def gain_set(bench, text):
    bench.gain_sets.menu.aboutToShow.emit()
    return next(each for each in bench.gain_sets.menu.actions() if each.text() == text)


def test_payloads_are_read_as_typed():
    assert [each.mass for each in parse_payloads("10, 2.5 kg; 0 10")] == [2.5, 10.0]
    for typed in ("-1", "heavy", "1,000", "2,5", "1 2 3 4 5 6 7 8 9"):
        with pytest.raises(MetError):
            parse_payloads(typed)


def test_clicking_the_map_takes_the_arm_there(console, bench, finish, qtbot):
    panel = bench.worst_case
    console.workspaces.reveal("Worst case")
    start_typing(panel.fields.payloads, "3")
    click(panel.compute)
    finish(panel.job)
    assert [each.mass for each in panel.map.payloads] == [0.0, 3.0]
    assert f"{panel.map.overall.phase_margin:.1f}°" in panel.remark.text()
    picture = panel.map_view
    assert not picture.grab().isNull()
    corners = picture.view.cases[0][0], picture.view.cases[-1][-1]

    def place(case):
        return picture.place_of(*picture.view.place(case.pose))

    far = max(corners, key=lambda case: (place(case) - place(picture.view.worst)).manhattanLength())
    with qtbot.assertNotEmitted(picture.chosen, wait=600):
        click_on(picture, place(far), double=True)
    for case in (panel.map.overall.worst, far):
        with qtbot.waitSignal(picture.chosen):
            click_on(picture, place(case))
        if case is far:  # folded onto itself
            assert console.engine.readback.targets.tolist() != pytest.approx(list(case.pose.values()))
            assert "would hit" in console.contact.prompt.message.text()
            click(console.contact.prompt.go)
        assert console.engine.readback.targets.tolist() == pytest.approx(list(case.pose.values()))
    for index, name in enumerate(("phase_margin", "gain_margin", "lower_gain_margin")):
        panel.margin.setCurrentIndex(index)
        panel.margin.activated.emit(index)
        assert getattr(picture.view.worst.margins, name) == getattr(panel.map.overall, name)
    type_into(console.servo.rows["kp"].field, "50")
    assert "map it again" in panel.remark.text()


def test_one_undo_takes_back_the_autotune_of_all_joints(console, bench, finish):
    panel, before = bench.autotune, all_servos(console)
    console.workspaces.reveal("Autotune")
    type_into(panel.fields.phase, "500")
    assert "phase margin" in notice(console)
    type_into(panel.fields.phase, "50")
    click(panel.every)
    finish(panel.job)
    tuned = all_servos(console)
    assert "Met on 3 joints: 50°" in panel.verdict.text()
    assert "are active" in panel.verdict.text()
    assert float(panel.table.rows["kp, N·m/rad"][1]) == pytest.approx(servo_of(console).kp, rel=0.01)
    assert len(console.controls.unsaved_joints) == 3
    press(console, "Ctrl+Z")
    assert all_servos(console) == before
    assert not console.controls.unsaved_joints
    assert "not active" in panel.verdict.text()
    press(console, "Ctrl+Shift+Z")
    assert all_servos(console) == tuned != before


def test_autotune_can_be_cancelled_and_says_what_it_could_not_meet(console, bench, finish):
    panel, before = bench.autotune, all_servos(console)
    press(console, "Shift+F9")
    assert panel.job.busy
    console.banner.cancel.trigger()
    assert (panel.result, all_servos(console)) == (None, before)
    type_into(panel.fields.phase, "160")
    press(console, "Shift+F9")
    finish(panel.job)
    assert "Not met on 1 joint" in panel.verdict.text()
    assert panel.result.shortfalls[0] in panel.reasons.text()


def test_autotune_of_a_drive_keeps_its_units_and_offers_a_set_for_the_payloads_left_out(console, finish, monkeypatch):
    def with_a_payload_left_out(*job):  # a search that truly finds one is slow, and the analysis has its own test
        other_sets = {"Module": {"elbow": {"rate_gain": 77.0}}}
        return replace(in_worker(*job), left_out=("These gains are not for Module.",), other_sets=other_sets)

    monkeypatch.setattr(autotune_panel, "in_worker", with_a_payload_left_out)
    panel = console.tuning.autotune
    console.workspaces.reveal("Autotune")
    choose(console.servo.preset, "odrive")
    type_into(panel.fields.overshoot, "15")
    click(panel.one)
    finish(panel.job)
    assert "but not with every payload" in panel.verdict.text()
    assert panel.result.specification.overshoot == 15
    assert panel.result.covers in panel.covers.text()
    shown = float(console.servo.rows["rate_gain"].field.text())
    assert float(panel.table.rows["vel_gain, N·m/(turn/s)"][1]) == pytest.approx(shown, rel=0.01)
    assert panel.table.rows["Phase margin, velocity loop"][1].endswith("°")
    main = servo_of(console)
    click(panel.apply)
    assert servo_of(console).rate_gain == 77.0 != main.rate_gain
    assert "“Module” is" in panel.verdict.text()
    press(console, "Ctrl+Z")
    assert servo_of(console) == main


def test_a_gain_set_brings_its_law_back(console, bench):
    opened = servo_of(console)
    choose(console.servo.law, "cascade")
    cascade = settings_of(servo_of(console))
    assert not gain_set(bench, "As opened").isChecked()
    gain_set(bench, "As opened").trigger()
    assert settings_of(servo_of(console)) == settings_of(opened)
    assert not console.controls.unsaved_joints
    console.servo.undo.trigger()
    assert settings_of(servo_of(console)) == cascade


def test_an_imported_gain_set_never_replaces_one_of_its_name(qtbot, console, bench, tmp_path):
    mine, theirs = {"elbow": {"kp": 1.0}}, {"elbow": {"kp": 2.0}}
    bench.gain_sets.path.parent.mkdir(parents=True, exist_ok=True)
    write_gain_sets(bench.gain_sets.path, {"stiff": mine, "soft": mine})
    write_gain_sets(tmp_path / "theirs.toml", {"stiff": theirs, "soft": mine})
    bench.gain_sets.take_in.trigger()
    with qtbot.waitSignal(bench.gain_sets.said):
        choose_file(console, tmp_path / "theirs.toml")
    assert read_gain_sets(bench.gain_sets.path) == {"stiff": mine, "soft": mine, "stiff (2)": theirs}


def test_gain_sets_are_saved_and_switched(console, bench):
    opened = all_servos(console)
    type_into(console.servo.rows["kp"].field, "321")
    bench.gain_sets.save.trigger()
    field = console.files.dialog.findChild(QLineEdit)
    QTest.keyClicks(field, "<b>R&D")
    QTest.keyClick(field, Qt.Key.Key_Return)
    assert gain_set(bench, "<b>R&&D").isChecked()
    gain_set(bench, "As opened").trigger()
    assert all_servos(console) == opened
    gain_set(bench, "<b>R&&D").trigger()
    assert servo_of(console).kp == 321.0
    console.servo.undo.trigger()
    assert all_servos(console) == opened
    bench.gain_sets.removals.actions()[0].trigger()
    assert "R&D" not in bench.gain_sets.path.read_text()
    bench.gain_sets.path.write_text("not toml")
    assert gain_set(bench, "As opened").isChecked()
    assert bench.gain_sets.path.name in notice(console)


def test_with_a_device_engaged_nothing_moves_until_the_user_agrees(console, bench, finish, monkeypatch):
    bench.worst_case.compute.trigger()
    finish(bench.worst_case.job)
    monkeypatch.setattr(Controls, "engaged", ["elbow"])
    events = console.engine.log.count
    measuring = bench.measuring
    for each in (
        measuring.step_action,
        measuring.sweep_action,
        bench.worst_case.go,
        gain_set(bench, "As opened"),
        bench.autotune.one,
    ):
        each.trigger()
        finish(bench.autotune.job)
        assert console.controls.question
        assert (console.engine.log.count, measuring.job.busy) == (events, False)
        console.controls.answer(yes=each is bench.autotune.one)
    assert console.controls.unsaved_joints == ["elbow"]


def test_one_click_makes_the_report_of_the_run_on_show(console, bench, finish, qtbot, monkeypatch, tmp_path):
    opened, reporting = [], bench.reporting
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toLocalFile()) or True)
    let_run(console, 0.5)
    click(reporting.make)
    finish(reporting.job)
    assert console.display.model.name in reporting.path.read_text("utf-8")
    click(reporting.open)
    assert opened == [str(reporting.path)]
    last_minute(console.engine).save(tmp_path / "earlier.mcap")
    open_file(qtbot, console, tmp_path / "earlier.mcap")
    assert "this is a recording" in bench.response.remark.text()
    click(reporting.make)
    finish(reporting.job)
    assert "earlier.mcap" in reporting.path.read_text("utf-8")


def test_a_finished_autotune_leaves_another_workspace_as_it_is(console, bench, finish):
    click(bench.autotune.one)
    console.workspaces.enter("Drive")
    finish(bench.autotune.job)
    assert bench.autotune.result.usable
    assert not console.workspaces.docks["Autotune"].isVisible()

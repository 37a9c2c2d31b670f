import math

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox

from met_gui.console.preferences import Preferences
from met_gui.console.workspaces.build.sequence_fields import SCHEMAS, command_fields, first_value
from met_gui.engine.commands import Move
from met_gui.features.cartesian.commands import Jog
from met_gui.features.catalog import new_blueprint
from met_gui.files.demos import DEMOS, demos
from met_gui.model.loading import read_model
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.sequence import command_key, open_sequence
from support.console_user import choose_file, click, let_run, open_file, press, type_into

PATIENCE = 60_000
MARKUP = "<b>Lift</b> & go"


def test_a_flight_becomes_a_captioned_demo(open_console, qtbot, tmp_path):
    console = open_console("planar3", "Build")
    let_run(console, 6 - console.engine.time)
    for _ in range(20):
        console.engine.submit(Jog("elbow", 0.2))
        let_run(console, 0.1)
    let_run(console, 9)
    flown = console.engine.readback.positions
    build = console.workspaces.panel("Build")
    page = build.page("Sequence")
    owner, panel = page.owner, console.workspaces.panel("Sequence")

    def until(condition):
        qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)

    def starts():
        return [round(clip.start, 1) for clip in owner.clips]

    until(panel.isVisible)
    click(page.from_run)
    until(lambda: owner.clips)
    assert [(clip.text, len(clip.places)) for clip in owner.clips] == [("Hand flying", 20)]

    timeline, left = panel.timeline, Qt.MouseButton.LeftButton
    grip = timeline.boxes[owner.clips[0]].center().toPoint()
    later = grip + QPoint(round(timeline.x_of(2) - timeline.x_of(0)), 0)
    QTest.mousePress(timeline, left, pos=grip)
    QTest.mouseMove(timeline, later)
    QTest.mouseRelease(timeline, left, pos=later)
    assert starts() == [8]
    press(console, "Ctrl+D")
    assert starts() == [8, 12]
    press(console, "Del")
    for _ in range(3):
        press(console, "Ctrl+Z")
    assert starts() == [6]

    owner.select(owner.clips[0])
    click(panel.caption)
    type_into(page.clip.rows["caption"].entries[0], "x" * 301)
    assert "split it" in page.clip.rows["caption"].refusal.text()
    type_into(page.clip.rows["caption"].entries[0], MARKUP)
    type_into(page.clip.rows["at_s"].entries[0], "-1")
    assert "0 or later" in page.clip.rows["at_s"].refusal.text()
    type_into(page.clip.rows["at_s"].entries[0], "5")
    click(panel.view)
    type_into(page.whole.rows["name"].entries[0], MARKUP)
    click(panel.requirement)
    form = console.files.dialog
    form.at_most.setText("3")
    until(lambda: "Met" in form.remark.text())
    form.accept()
    console.activateWindow()
    click(page.cut)
    until(page.note.text)
    assert page.note.text().startswith("Cut 12 s of waiting")
    assert starts() == [2, 1, 1, 1]

    owner.set_cursor(3)
    click(panel.seek)
    until(lambda: console.runs.arm.is_draft)
    assert (console.engine.tick, console.engine.running) == (3000, False)
    let_run(console, 2)
    assert ([verdict.passed for verdict in owner.verdicts.values()], owner.cursor) == ([True], 5)
    assert console.engine.readback.positions == pytest.approx(flown, abs=2e-4)
    assert page.isVisible()
    console.engine.submit(Move({"wrist": 0.1}))
    let_run(console, 2)
    click(page.from_run)
    assert [clip.text for clip in owner.clips[:3]] == ["Hand flying", "Move wrist", MARKUP]

    owner.set_cursor(7)
    panel.commands["push"].trigger()
    type_into(page.clip.rows["push.force"].entries[2], "-4")
    panel.commands["effort_limit"].trigger()
    click(page.finish)
    assert "limit" in page.about.text()
    type_into(page.clip.rows["effort_limit.limit"].entries[0], "30")
    click(page.finish)
    click(panel.move_here)
    push, limit, move = (command for _, command in owner.document.value.commands[-3:])
    assert (push.force, limit.limit, move.targets["wrist"]) == ((0, 0, -4), 30, pytest.approx(0.1, abs=1e-3))

    owner.editor.document.set(("name",), "Mine")
    click(page.save_demo)
    console.files.dialog.button(QMessageBox.StandardButton.Yes).click()
    choose_file(console, tmp_path / "arm.toml")
    until(lambda: console.files.dialog and console.files.dialog.windowTitle() == "Save as a demo")
    choose_file(console, tmp_path / "demo.toml")
    until(lambda: len(console.files.demo_list.all) > len(demos()))
    saved = read_scenario(tmp_path / "demo.toml")
    assert (saved.model.name, saved.name, saved.cues.at(1000).caption) == ("Mine", MARKUP, MARKUP)
    assert 'arm = "arm.toml"' in (tmp_path / "demo.toml").read_text()
    assert console.files.demos.actions()[0].text() == MARKUP.replace("&", "&&")
    assert Preferences().texts("demos") == [str(tmp_path / "demo.toml")]
    assert not console.files.unsaved

    open_file(qtbot, console, DEMOS / "tuning.toml")
    assert build.commands.document is owner.document
    assert (owner.document.value.name, owner.document.has_own_file) == ("Tuning a joint", False)
    size = console.size()
    console.workspaces.enter("Drive")
    QApplication.processEvents()
    assert (panel.isVisible(), console.size()) == (False, size)


def test_every_command_has_a_form_that_shows_all_that_a_demo_gives_it():
    blueprint = new_blueprint(read_model("pa10"))
    for key in SCHEMAS:
        value = first_value(key, blueprint, "elbow", [0.5, 0.0, 0.5])
        assert bool(command_fields(key, {key: value}, blueprint)) or value is True, key
    sequence = open_sequence(next(demo.path for demo in demos() if demo.name == "pick_and_place"))
    blueprint = new_blueprint(sequence.value.model)
    for table in sequence.data["command"]:
        fields = command_fields(key := command_key(table), table, blueprint)
        shown = [each for each in fields if each.value_in(table) is not None]
        assert len(shown) >= (len(table[key]) if isinstance(table[key], dict) else 1), table
    (rate,) = (each for each in command_fields("jog", {"jog": {}}, blueprint) if "rate" in each.name)
    assert (rate.unit, rate.value_in({"jog": {"rate_rad_s": math.pi}})) == ("°/s", pytest.approx(180))

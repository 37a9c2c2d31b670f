import json
import re
import threading
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QAction, QTextDocumentFragment
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QDialog, QLabel, QLineEdit, QSlider, QToolButton

from met_gui.console import theme
from met_gui.features.ball.commands import AddWall
from met_gui.model.loading import read_model
from met_gui.model.manipulator import Provenance
from support.console_user import LEFT, joint_row, notice, press, type_into


def visible_panels(console):
    return {title for title, dock in console.workspaces.docks.items() if not dock.visibleRegion().isEmpty()}


def menu_actions(menu):
    for entry in menu.actions():
        yield entry
        if entry.menu():
            yield from menu_actions(entry.menu())


def plain(markup):
    return QTextDocumentFragment.fromHtml(markup).toPlainText()


def test_each_workspace_shows_its_panels_and_fits_a_small_screen(open_console):
    console = open_console("ssrms")
    console.workspaces.reset.trigger()
    for name, panel in (("Drive", "Model"), ("Tune", "Servo")):
        QTest.mouseClick(next(tab for tab in console.toolbar.tabs if tab.text() == name), LEFT)
        QApplication.processEvents()
        assert visible_panels(console) == {"Joints", "Plots", panel} | ({"Response"} if panel == "Servo" else set())
        assert console.size().toTuple() == (1366, 740)
        assert console.viewport.view.width() > (250 if panel == "Servo" else 550)
        assert console.joints.joint_list.verticalScrollBar().maximum() == 0
    assert console.servo.verticalScrollBar().maximum() == 0


def test_layout_theme_and_units_are_remembered_and_the_layout_resets(open_console):
    first = open_console(workspace="Tune")
    dark = first.palette().window().color().lightness()
    press(first, "Ctrl+L")
    press(first, "Ctrl+U")
    first.workspaces.docks["Plots"].close()
    first.close()
    second = open_console()
    assert visible_panels(second) == {"Joints", "Response", "Servo", "Designs"}
    assert dark < 60 < 200 < second.palette().window().color().lightness()
    assert joint_row(second, "elbow").position.text.endswith("rad")
    second.workspaces.docks["Joints"].setFloating(True)
    second.workspaces.reset.trigger()
    QApplication.processEvents()
    assert visible_panels(second) == {"Joints", "Response", "Servo", "Plots"}
    assert not second.workspaces.docks["Joints"].isFloating()


KEYS = ("layout.Drive.1920x1080", "geometry", "workspace", "plots", "recent", "light", "quality")


@pytest.mark.parametrize(
    "content",
    [b"\xff\x00{", json.dumps(dict.fromkeys(KEYS, "eJwé")).encode(), json.dumps(dict.fromkeys(KEYS, (1,))).encode()],
)
def test_damaged_settings_give_the_defaults(open_console, settings_folder, content):
    settings_folder.mkdir()
    (settings_folder / "console.json").write_bytes(content)
    assert visible_panels(open_console()) == {"Joints", "Model", "Plots"}


def test_every_control_is_described_and_every_action_is_in_a_menu(console):
    parts = console.toolbar, console.banner, console.joints, console.servo, console.disturb, *console.tools.strips
    parts += console.hardware.panel, *console.hardware.prompts, *console.tuning.panels.values(), console.plots.controls
    controls = [
        each
        for part in parts
        for kind in (QToolButton, QSlider, QLineEdit, QComboBox)
        for each in part.findChildren(kind)
    ]
    controls = [each for each in controls if not each.objectName().startswith("qt_")]
    assert len(controls) > 50
    assert [each for each in controls if not (each.toolTip() and each.accessibleName())] == []
    offered = list(menu_actions(console.menuBar()))
    on_buttons = [each.defaultAction() for each in controls if isinstance(each, QToolButton) and each.defaultAction()]
    assert [each.text() for each in on_buttons if each not in offered and each.text() != "Not now"] == []
    keys = Counter(
        each.shortcut().toString() for each in console.findChildren(QAction) if not each.shortcut().isEmpty()
    )
    assert max(keys.values()) == 1


def test_no_menu_gives_two_entries_one_letter(console):
    def clashes(menu):
        entries = [each for each in menu.actions() if each.isVisible()]
        letters = [(re.search(r"&([^&])", each.text().replace("&&", "").casefold()), each.text()) for each in entries]
        counts = Counter(letter[1] for letter, _ in letters if letter)
        own = [text for letter, text in letters if letter and counts[letter[1]] > 1]
        return own + [text for each in entries if each.menu() for text in clashes(each.menu())]

    assert clashes(console.menuBar()) == []


def test_a_command_is_refused_until_its_stage_is_compiled(console):
    controls, refusals = console.controls, []
    controls.refused.connect(refusals.append)
    controls.kernel_is_ready = lambda plugin: plugin != "ball"
    assert not controls.send(AddWall())
    controls.kernel_is_ready = lambda plugin: True
    assert controls.send(AddWall())
    assert ["still compiling" in text for text in refusals] == [True]


def test_names_stay_plain_text(open_console):
    name, arm = "<b>R&D</b>", read_model("planar3")
    joints = tuple(replace(joint, name=name) if joint.name == "shoulder" else joint for joint in arm.joints)
    provenance = (Provenance(name, "estimate", name),)
    console = open_console(
        replace(arm, name=name, joints=joints, poses={name: {}}, provenance=provenance, notes=(name,))
    )
    row = joint_row(console, name)
    type_into(row.field, "5")
    type_into(console.servo.rows["kp"].field, "900")
    type_into(row.field, "9999")
    assert row.title.text == name
    assert name in plain(row.title.toolTip())
    assert plain(console.model_panel.text.text()).count(name) == 4
    assert name in console.events.toPlainText()
    assert name in console.banner.message.text()
    for text in (console.toolbar.arm.text(), console.joints.poses.actions()[-1].text(), console.servo.undo.text()):
        assert "<b>R&&D</b>" in text
    guessing = [each for each in console.findChildren(QLabel) if each.textFormat() == Qt.TextFormat.AutoText]
    assert not any(name in each.text() for each in guessing)


def test_a_paused_console_paints_nothing(console, qtbot):
    class Watcher(QObject):
        def eventFilter(self, watched, event):
            if event.type() in (QEvent.Type.Paint, QEvent.Type.LayoutRequest):
                seen.append(watched)
            return False

    def refresh():
        seen.clear()
        for _ in range(3):
            console.feed.refresh()
            QApplication.processEvents()
        assert not seen

    seen, watcher = [], Watcher()
    QApplication.instance().installEventFilter(watcher)
    try:
        qtbot.waitUntil(refresh)  # once the first frames are out
    finally:
        QApplication.instance().removeEventFilter(watcher)


def test_help_lists_the_keys(console):
    press(console, "F1")
    texts = " ".join(plain(each.text()) for each in console.findChild(QDialog).findChildren(QLabel))
    assert all(word in texts for word in ("Esc", "STOP", "F5", "Ctrl+K"))
    keys = {each.shortcut().toString() for each in console.findChildren(QAction)}
    assert keys - {""} <= set(texts.split())
    assert console.findChild(QDialog).height() < 650


def test_every_menu_fits_a_small_screen_and_every_panel_is_in_one(console):
    offered = list(menu_actions(console.menuBar()))
    assert max(each.menu().sizeHint().height() for each in offered if each.menu()) < 720
    assert all(dock.toggleViewAction() in offered for dock in console.workspaces.docks.values())


def test_a_change_of_theme_moves_nothing_and_recolours_the_text(console):
    places = console.viewport.view.geometry(), console.toolbar.geometry(), console.toolbar.stop.pos()
    press(console, "Ctrl+L")
    QApplication.processEvents()
    assert (console.viewport.view.geometry(), console.toolbar.geometry(), console.toolbar.stop.pos()) == places
    assert theme.current().text in console.model_panel.text.text()


def test_each_size_of_screen_has_its_own_layout(open_console, monkeypatch):
    console = open_console(workspace="Tune")
    console.workspaces.docks["Plots"].close()
    console.workspaces.enter("Drive")
    with monkeypatch.context() as patch:
        patch.setattr(console, "screen", lambda: SimpleNamespace(size=lambda: QSize(1111, 777)))
        console.workspaces.enter("Tune")
        assert console.workspaces.docks["Plots"].isVisible()
        console.workspaces.enter("Drive")
    console.workspaces.enter("Tune")
    assert not console.workspaces.docks["Plots"].isVisible()


def test_work_in_hand_stays_on_show_after_a_refusal_has_gone(console):
    console.banner.dismiss.trigger()
    release = threading.Event()
    job = console.controls.jobs.start(lambda progress: release.wait(10), title="Waiting")
    console.report("No")
    console.controls.step()
    assert notice(console) == "Waiting…"
    release.set()
    job.wait()
    assert notice(console) == ""

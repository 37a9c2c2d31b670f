import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox

from met_gui.model.loading import read_model
from support.console_user import LEFT, choose_file, click, drop, notice, press, servo_of, type_into

Button = QMessageBox.StandardButton
URDF = """<robot name="lever"><link name="base"/><link name="bar"/>
<joint name="hinge" type="continuous"><parent link="base"/><child link="bar"/></joint></robot>"""


@pytest.fixture
def tuned(console):
    type_into(console.servo.rows["kp"].field, "1234")
    return console


def answer(console, qtbot, button):
    qtbot.waitUntil(lambda: isinstance(console.files.dialog, QMessageBox), timeout=30_000)
    assert "Elbow" in console.files.dialog.text()
    assert QApplication.activeModalWidget() is None
    QTest.mouseClick(console.files.dialog.button(button), LEFT)


def test_a_dropped_file_opens_running_and_becomes_recent(console, qtbot, tmp_path):
    (tmp_path / "a&b.urdf").write_text(URDF)
    first = console.engine
    press(console, "F5")
    with qtbot.waitSignal(console.files.opened, timeout=30_000):
        drop(console, tmp_path / "a&b.urdf")
    assert (console.display.model.name, console.servo.title.text) == ("lever", "Hinge")
    assert (console.engine.running, first.running) == (True, False)
    assert console.files.recent.actions()[0].text().startswith("a&&b.urdf")


@pytest.mark.parametrize(("name", "content"), [("gone.urdf", None), ("cut.urdf", URDF[:70]), ("notes.txt", "")])
def test_a_bad_file_is_named_and_the_run_goes_on(tuned, qtbot, tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_text(content)
    engine = tuned.engine
    press(tuned, "F5")
    with qtbot.waitSignal(tuned.files.failed, timeout=30_000):
        drop(tuned, tmp_path / name)
    assert name in notice(tuned)
    assert tuned.engine is engine
    assert engine.running
    assert servo_of(tuned).kp == 1234


def test_opening_can_be_cancelled(console, qtbot):
    with qtbot.assertNotEmitted(console.files.opened, wait=500):
        console.files.bundled["puma560"].trigger()
        click(console.banner.cancel)
    assert console.display.model.name == "Planar 3"


def test_another_arm_asks_about_unsaved_gains_and_keeps_a_stop(tuned, qtbot):
    tuned.files.bundled["puma560"].trigger()
    answer(tuned, qtbot, Button.Cancel)
    assert servo_of(tuned).kp == 1234
    tuned.controls.stop()
    tuned.files.bundled["puma560"].trigger()
    answer(tuned, qtbot, Button.Discard)
    assert tuned.windowTitle() == "PUMA 560 – MET"
    assert tuned.engine.readback.stopped
    assert not tuned.servo.undo.isEnabled()


def test_closing_asks_and_saves_gains_that_load_again(tuned, qtbot, tmp_path):
    tuned.close()
    answer(tuned, qtbot, Button.Cancel)
    tuned.close()
    answer(tuned, qtbot, Button.Save)
    assert tuned.isVisible()
    choose_file(tuned, tmp_path / "tuned")
    qtbot.waitUntil(lambda: not tuned.isVisible())
    assert read_model(tmp_path / "tuned.toml").joint("elbow").drive.servo.kp == 1234


def test_a_failed_save_keeps_the_gains_unsaved(tuned, tmp_path):
    for path in (tmp_path / "missing" / "arm.toml", tmp_path / "arm.urdf"):
        assert not tuned.files.saver.write(tuned.files.document, path)
        assert path.name in notice(tuned)
    assert tuned.files.unsaved


def test_the_open_dialog_opens_a_file(console, qtbot, tmp_path):
    (tmp_path / "lever.urdf").write_text(URDF)
    press(console, "Ctrl+O")
    with qtbot.waitSignal(console.files.opened, timeout=30_000):
        choose_file(console, tmp_path / "lever.urdf")
    assert console.display.model.name == "lever"

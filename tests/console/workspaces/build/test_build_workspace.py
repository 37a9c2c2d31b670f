import shutil

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox

from met_gui.console.shell.notifier import hint_for
from met_gui.engine.commands import Move, SetGravity
from met_gui.model.loading import model_path, read_model
from support.console_user import LEFT, choose_file, click, let_run, open_file, press, servo_of, start_typing, type_into

Button = QMessageBox.StandardButton
URDF = """<robot name="lever"><link name="base"/>
<link name="bar"><visual><geometry><box size="0.1 0.2 0.5"/></geometry></visual></link>
<joint name="hinge" type="revolute"><parent link="base"/><child link="bar"/>
<limit lower="-90" upper="90" effort="100" velocity="1"/></joint></robot>"""


def test_edits_are_previewed_saved_honestly_and_taken_up(open_console, qtbot, tmp_path):
    console = open_console("planar3", "Drive")
    file = shutil.copyfile(model_path("planar3"), tmp_path / "mine.toml")
    open_file(qtbot, console, file)
    console.controls.tune("elbow", {"kp": 1234.0}, "kp")
    console.workspaces.enter("Build")
    panel, view = console.workspaces.panel("Build"), console.viewport.view
    editor, page, engine, first = panel.editor, panel.page("Arm"), console.engine, file.read_text()
    assert (editor.link, editor.is_pending) == ("forearm", False)
    type_into(page.joints.joint.rows["xyz"].entries[0], "0.7")
    assert view.picture().arm.scene.manipulator.joint("elbow").origin.xyz == (0.7, 0, 0)
    assert (console.engine, editor.is_pending) == (engine, True)

    mass = page.joints.link.rows["mass"]
    type_into(mass.entries[0], "-1")
    assert "mass" in mass.refusal.text()
    press(console, "Ctrl+S")
    assert file.read_text() == first
    type_into(mass.entries[0], "3")
    press(console, "Ctrl+Z")
    assert (mass.entries[0].text(), mass.refusal.text()) == ("2.5", "")

    start_typing(mass.entries[0], "4")
    press(console, "Ctrl+S")
    saved = read_model(file)
    assert (saved.links[2].mass, saved.joint("elbow").drive.servo.kp, console.files.unsaved) == (4, 1234, [])
    assert saved.joint("wrist") == read_model("planar3").joint("wrist")
    assert all(line in file.read_text() for line in first.splitlines() if line.startswith("#"))

    middle = view.picture().arm.pose_of("upper_arm") @ np.array([0.35, 0, 0, 1])
    QTest.mouseClick(view, LEFT, pos=QPoint(*map(round, view.camera.project(middle[:3]))))
    assert (page.joints.listing.chosen, console.display.joint.name) == ("upper_arm", "shoulder")

    console.session.record(tmp_path / "run.mcap")
    console.workspaces.enter("Drive")
    assert "ends the recording" in console.files.dialog.text()
    assert console.engine is engine
    console.files.dialog.button(Button.Yes).click()
    assert (console.engine.model.links[2].mass, servo_of(console).kp) == (4, 1234)
    assert view.picture().arm.scene is console.display.run.scene

    file.write_text("# theirs\n" + first)
    press(console, "Ctrl+S")
    console.files.dialog.button(Button.Cancel).click()
    assert file.read_text().startswith("# theirs")

    (vendors := tmp_path / "lever.urdf").write_text(URDF)
    console.workspaces.enter("Build")
    open_file(qtbot, console, vendors)
    assert "no mass" in hint_for(console.runs, "Tune")
    assert "no mass" in page.warning.text()
    click(page.remedy)
    page.joints.derive.trigger()
    assert page.warning.isHidden()
    console.files.export_action.trigger()
    choose_file(console, tmp_path / "export")
    qtbot.waitUntil((tmp_path / "export.urdf").exists)
    assert read_model(tmp_path / "export.urdf").mass == 10
    console.files.save_action.trigger()
    choose_file(console, tmp_path / "lever")
    qtbot.waitUntil(lambda: not editor.document.dirty)
    saved = read_model(tmp_path / "lever.toml")
    assert (saved.mass, saved.joint("hinge").limits[1], vendors.read_text()) == (10, np.pi / 2, URDF)
    assert console.runs.arm.path.name == "lever.toml"

    with qtbot.waitSignal(editor.opened):
        page.templates["Arm from a DH table"].trigger()
    console.controls.set_running(False)
    QApplication.clipboard().setText("d\ta\talpha\n0.3\t0\t90\n0\t0.4\t0\n")
    page.dh.paste.trigger()
    page.dh.table.item(1, 4).setText("long")
    assert ("will not do" in page.dh.refusal.text(), page.dh.table.item(1, 4).text()) == (True, "0.4")
    console.controls.set_running(True)
    qtbot.waitUntil(lambda: len(console.engine.model.moving_joints) == 2)
    assert [each.title for each in console.files.unsaved] == ["Unsaved edits"]


def test_a_trial_stays_out_of_the_file_and_a_flight_outlasts_an_edit(open_console, qtbot, tmp_path, monkeypatch):
    console = open_console("planar3", "Build")
    file = shutil.copyfile(model_path("planar3"), tmp_path / "mine.toml")
    open_file(qtbot, console, file)
    panel, first = console.workspaces.panel("Build"), file.read_text()
    editor, joints = panel.editor, panel.page("Arm").joints
    console.engine.submit(Move({"elbow": 1.0}), SetGravity((0.0, 0.0, 0.0)))
    let_run(console, 0.1)
    press(console, "Ctrl+S")
    assert file.read_text() == first

    editor.select_joint("wrist")
    editor.document.set(("link", editor.link, "collision"), [{"shape": "sphere", "radius": 0.1}])
    joints.shapes.setCurrentIndex(joints.shapes.count() - 1)
    joints.refresh()
    type_into(joints.shape.rows["radius"].entries[0], "0.02")
    assert editor.document.get(("link", editor.link, "collision", 0, "radius")) == 0.02
    joints.derive.trigger()
    assert joints.link.rows["mass"].unit.text() == "kg estimate"
    joints.joint.put(joints.joint.rows["mimic.leader"].field, "elbow")
    type_into(joints.joint.rows["mimic.multiplier"].entries[0], "-0.5")
    assert editor.model.joint("wrist").mimic.multiplier == -0.5
    press(console, "Ctrl+S")

    console.workspaces.docks["Build"].hide()  # as a presentation does
    qtbot.waitUntil(lambda: not editor.is_previewing)
    assert "gravity" in console.files.dialog.text()
    console.files.dialog.button(Button.Yes).click()
    console.workspaces.reveal("Build")
    page = panel.page("Sequence")
    page.from_run.trigger()
    qtbot.waitUntil(lambda: bool(page.owner.clips))
    assert page.owner.clips[0].text == "Move elbow"
    page.owner.add("Add a caption", "caption", {"caption": "Look"})
    type_into(page.clip.rows["plots"].entries[0], "elbow.position, elbow.command; elbow.torque")
    assert page.owner.document.value.cues.cues[0].plots == (("elbow.position", "elbow.command"), ("elbow.torque",))

    with monkeypatch.context() as patch:
        patch.setattr(type(console.controls), "engaged", ["elbow"])
        type_into(page.whole.rows["name"].entries[0], "Mine")
        assert "device engaged" in page.whole.rows["name"].refusal.text()
        assert not console.files.saver.write(page.owner.document, tmp_path / "demo.toml")

from met_gui.model.loading import read_model
from support.console_user import choose_file, press, start_typing, type_into


def test_an_edit_is_previewed_refused_undone_saved_and_run(open_console, qtbot, tmp_path):
    console = open_console("planar3", "Build")
    panel = console.workspaces.panel("Build")
    editor, page, engine = panel.editor, panel.page("Arm"), console.engine
    assert editor.link == "forearm"
    type_into(page.joint.rows["xyz"].entries[0], "0.7")
    assert console.viewport.view.picture().arm.scene.manipulator.joint("elbow").origin.xyz == (0.7, 0, 0)
    assert console.engine is engine

    mass = page.link.rows["mass"]
    type_into(mass.entries[0], "-1")
    assert "mass" in mass.refusal.text()
    type_into(mass.entries[0], "3")
    press(console, "Ctrl+Z")
    assert (mass.entries[0].text(), mass.refusal.text()) == ("2.5", "")

    start_typing(mass.entries[0], "4")
    press(console, "Ctrl+S")
    choose_file(console, tmp_path / "mine")
    qtbot.waitUntil(lambda: not editor.document.dirty)
    assert read_model(tmp_path / "mine.toml").links[2].mass == 4

    console.workspaces.enter("Drive")
    assert console.engine.model.links[2].mass == 4
    assert console.viewport.view.picture().arm.scene is console.display.run.scene
    assert console.toolbar.stop.geometry().right() < console.width() <= 1366

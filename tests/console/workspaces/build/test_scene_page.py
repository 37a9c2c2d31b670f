from pathlib import Path

import numpy as np
import pytest
import trimesh
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from met_gui.console.workspaces.build import scene_edits as edits
from met_gui.model.geometry import MeshFile
from met_gui.model.loading import read_model
from met_gui.model.scene_file import read_scene
from met_gui.scenario.writer import save_as_scenario
from met_gui.scene import things
from met_gui.scene.bodies import Detail
from met_gui.scene.mesh import area_normals
from support.console_user import choose_file, click, drop, notice, press, type_into

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def test_a_shape_between_two_points_is_stretched_from_one_face():
    rod = {"shape": "cylinder", "from": [1, 0, 0], "to": [1, 2, 0], "radius": 0.1}
    edits.stretch(rod, 2, -1, 0.5, Path())
    edits.stretch(rod, 0, 1, 0.05, Path())
    ends = [(edits.pose_of(rod) @ (0, 0, side * rod["length"] / 2, 1))[:3] for side in (-1, 1)]
    assert np.allclose(ends, [(1, -0.5, 0), (1, 2, 0)])
    assert rod["radius"] == 0.15


def test_a_mesh_is_prepared_once_for_any_scale_and_colour_and_again_if_its_file_changes(tmp_path, monkeypatch):
    trimesh.creation.icosphere(3).export(path := tmp_path / "ball.stl")
    things.mesh_bodies(MeshFile(path))
    with monkeypatch.context() as patch:
        patch.delattr(things, "build_bodies")
        (body,) = things.mesh_bodies(MeshFile(path, (1, -2, 3)), (0.0, 0.5, 1.0, 1.0))
    mesh = body.meshes[Detail.FINE]
    assert np.allclose(body.outline.max(axis=0), (1, 2, 3))
    assert (mesh.colours == (0.0, 0.5, 1.0, 1.0)).all()
    assert ((area_normals(mesh.vertices, mesh.faces) * mesh.vertices[mesh.faces[:, 0]]).sum(axis=1) > 0).all()
    assert np.allclose(np.cross(mesh.normals, mesh.vertices / (1, 4, 9)), 0, atol=0.05)  # an ellipsoid's
    trimesh.creation.box((8, 8, 8)).export(path)
    assert things.mesh_bodies(MeshFile(path))[0].outline.max() == 4


def test_a_scene_on_a_floor_that_is_only_drawn_notes_its_height_and_parks_what_is_set_down(open_console, tmp_path):
    (path := tmp_path / "arm.toml").write_text(
        'format = 1\njoint = [{ name = "pan", parent = "base", child = "boom", xyz = [0, 0, 1] }]\n'
        'link = [{ name = "base", visual = [{ shape = "box", size = [0.2, 0.2, 0.2008] }] }, { name = "boom" }]'
    )
    page = open_console(str(path), "Build").workspaces.panel("Build").page("Scene")
    page.selection.add("obstacle", "box")
    page.selection.add("payload", "box")
    type_into(page.thing_form.rows["xyz"].entries[0], "2")
    click(page.set_down)
    assert page.document.get(("payload", 0, "parked"))
    assert page.selection.in_view.points[:, 2].min() == pytest.approx(page.document.value.floor)
    assert page.document.value.floor == -0.1
    type_into((size := page.shape_form.rows["size"]).entries[0], "0")
    assert "no size" in size.refusal.text()


def test_a_scene_is_built_dragged_saved_and_taken_to_another_arm(open_console, qtbot, tmp_path):
    console = open_console("pa10", "Build")
    page, view = console.workspaces.panel("Build").page("Scene"), console.viewport.view
    chosen, document = page.selection, page.document

    def at(point):
        return QPoint(*view.camera.project(np.array(point, float)).round().astype(int).tolist())

    def drag(name, way):
        start = next(each for each in page.handles.offered() if each.name == name).points
        start = start[len(start) // 2]
        QTest.mousePress(view, LEFT, PLAIN, at(start))
        for share in (0.5, 1.0):
            QTest.mouseMove(view, at(start + share * np.array(way)))
        QTest.mouseRelease(view, LEFT, PLAIN, at(start + way))

    chosen.add("obstacle", "box")
    name = page.thing_form.rows["name"]
    type_into(name.entries[0], "base")
    assert "the arm has a link of that name" in name.refusal.text()
    type_into(name.entries[0], "table")
    top = chosen.in_view.points[:, 2].max()
    chosen.add("payload", "box")
    type_into(page.shape_form.rows["size"].entries[2], "0.12")
    block, own = document.value.payloads[0], document.value.payload_geometry[0]
    assert chosen.in_view.points[:, 2].min() == pytest.approx(top)
    assert (own.start.xyz[2], block.com[2], own.berth.xyz[2]) == pytest.approx((top + 0.12, 0.06, 0.12))
    type_into(page.thing_form.rows["xyz"].entries[2], "0.28")
    qtbot.waitUntil(lambda: "block overlaps table by 40 mm" in page.clearance.text())
    click(page.set_down)
    assert document.value.payload_geometry[0] == own
    assert document.value.intended == (("block", "table"),)
    chosen.add("port", "cylinder")
    type_into(page.capture_form.rows["latches.angle_deg"].entries[0], "4")
    assert document.value.ports[0].latches.angle == pytest.approx(np.radians(4))

    before = document.value.obstacles[0].visual
    QTest.mouseClick(view, LEFT, PLAIN, at(before.origin.xyz))
    assert chosen.thing == ("obstacle", "table")
    drag("Move along x", (-0.4, 0, 0))
    assert float(page.thing_form.rows["xyz"].entries[0].text()) == pytest.approx(before.origin.xyz[0] - 0.4, abs=0.01)
    drag("Move along z", (0, 0, 0.3))
    qtbot.waitUntil(lambda: "table overlaps the arm's" in page.clearance.text())
    for _ in range(2):
        press(console, "Ctrl+Z")
    assert document.value.obstacles[0].visual == before
    click(page.modes["Resize"])
    drag("Resize along y", (0, -0.1, 0))
    wider = document.value.obstacles[0].visual
    assert np.subtract(wider.shape.size, before.shape.size) == pytest.approx((0, 0.1, 0), abs=0.01)
    assert wider.origin.xyz[1] + wider.shape.size[1] / 2 == pytest.approx(before.shape.size[1] / 2)

    trimesh.creation.box((100, 100, 100)).export(tmp_path / "crate.stl")
    page.add_menu.actions()[0].menu().actions()[-1].trigger()
    choose_file(console, tmp_path / "crate.stl")
    qtbot.waitUntil(lambda: chosen.thing.name == "crate")
    (tmp_path / "notes.stl").write_text("no mesh")
    type_into((file := page.shape_form.rows["file"]).entries[0], str(tmp_path / "notes.stl"))
    assert "no triangles" in file.refusal.text()
    type_into(file.entries[0], document.data["obstacle"][1]["file"])
    click(page.duplicate)
    click(page.remove)
    (tmp_path / "cell").mkdir()
    press(console, "Ctrl+S")
    choose_file(console, path := tmp_path / "cell/bench.toml")
    qtbot.waitUntil(lambda: not document.dirty)
    assert 'file = "../crate.stl"' in path.read_text()
    assert read_scene(path).obstacles[1].visual.shape.scale == (0.001,) * 3

    console.workspaces.enter("Drive")
    console.engine.advance(200)
    assert not console.engine.log.faults
    save_as_scenario(console.runs.arm.session, console.runs.arm.source, tmp_path / "demo.toml")
    assert 'scene = "cell/bench.toml"' in (tmp_path / "demo.toml").read_text()
    console.files.save()
    choose_file(console, tmp_path / "arm.toml")
    qtbot.waitUntil((tmp_path / "arm.toml").exists)
    assert not read_model(tmp_path / "arm.toml").ports

    console.files.open("puma560")
    qtbot.waitUntil(
        lambda: "PUMA" in console.engine.model.name and len(console.engine.model.scene_things) == 4, timeout=10_000
    )
    path.write_text(path.read_text().replace('"table"', '"forearm"'))
    console.files.reload()
    qtbot.waitUntil(lambda: "bench.toml is left out: obstacle 'forearm'" in notice(console))
    drop(console, path)
    qtbot.waitUntil(lambda: "does not fit" in page.hint.text())
    page.list.setCurrentRow(0)
    type_into(page.thing_form.rows["name"].entries[0], "table")
    assert len(page.editor.model.scene_things) == 4

"""The Space workspace, used as a person would."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PySide6.QtCore import QPoint
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from met_gui.engine.commands import Move, Push
from met_gui.features.structure.commands import Constrain, Grapple
from met_gui.features.structure.readback import structure_of
from met_gui.model.contact import Contact
from met_gui.model.geometry import box_inertia
from met_gui.model.loading import example_models, read_model
from met_gui.model.structure import Base, Constraint
from support.console_user import (
    LEFT,
    channel,
    choose,
    click,
    drag,
    joint_row,
    let_run,
    notice,
    open_file,
    press,
    start_typing,
    type_into,
)


def panel(console, title):
    console.workspaces.reveal(title)
    for _ in range(2):
        QApplication.processEvents()
    console.runs.refresh()
    return console.workspaces.panel(title)


def named(console, text):
    return next(each for each in console.findChildren(QAction) if each.text().replace("&", "") == text)


def labels(console):
    return [label.text for label in console.viewport.view.picture().labels]


def cells(listing, line=0):
    return [listing.topLevelItem(line).text(column) for column in range(listing.columnCount())]


def space(console):
    return structure_of(console.engine.readback)


def drawn(console, frame=None):
    return console.viewport.view.arm.pose_of(frame)[:3, 3]


def test_floating_under_gravity_asks_first_and_the_base_then_recoils(open_console):
    console = open_console("puma560", "Space")
    base = panel(console, "Base")
    start_typing(base.vehicle.mass.fields[0], "40")  # with no Enter
    click(base.apply)
    assert (space(console).base.mass, space(console).base.inertia[:3]) == (40, pytest.approx((40, 40, 40)))
    click(named(console, "Floating"))
    assert space(console).base.kind == "fixed"
    assert not named(console, "Floating").isChecked()
    click(named(console, "Switch gravity off"))
    assert (space(console).base.kind, console.engine.readback.gravity) == ("floating", (0, 0, 0))
    let_run(console, 0.01)
    centre = [each.text for each in base.totals["Centre"]]
    console.controls.send(Move({"waist": 1.0}))
    first = let_run(console, 2.0)
    assert [each.text for each in base.totals["Centre"]] == centre
    yaw = math.degrees(channel(console, "base.yaw", first)[-1])
    assert float(base.totals["Attitude"][2].text) == pytest.approx(yaw, abs=0.02)
    assert yaw < -1
    tool = [channel(console, f"tool.{axis}", first)[-1] for axis in "xyz"]
    assert_allclose(drawn(console), tool, atol=1e-3)
    assert console.joints.tool_pose.readouts["y"].text[:5] == f"{tool[1]:.4f}"[:5]
    assert all(
        (placed.pose == np.eye(4)).all() for placed in console.viewport.view.picture().solids if placed.body.scenery
    )
    assert labels(console) == ["centre of mass"]


def test_the_camera_goes_with_a_base_that_falls(open_console):
    console = open_console(replace(read_model("puma560"), contact=Contact()), "Space")  # with no floor to land on
    base = panel(console, "Base")
    type_into(base.vehicle.mass.fields[0], "40")
    click(base.apply)
    click(named(console, "Floating"))
    click(named(console, "Let it fall"))
    camera = console.viewport.view.camera
    for _ in range(10):
        let_run(console, 0.3)
        assert camera.share_of_view(drawn(console)) < 1
    assert (drawn(console)[2] < -40, camera.distance < 15) == (True, True)


def test_the_rail_s_slider_drives_the_base_and_the_chooser_gains_its_channels(open_console):
    console = open_console("planar3", "Space")
    base, chooser = panel(console, "Base"), console.plots.chooser

    def matches():
        named(console, "Add a plot…").trigger()
        QTest.keyClicks(chooser.search, "base.travel")
        chooser.close()
        return chooser.list.model().rowCount()

    assert (matches(), base.slider.isVisible()) == (0, False)
    click(named(console, "Rail"))
    QApplication.processEvents()
    drag(base.slider, 12)
    let_run(console, 6.0)
    assert drawn(console, console.display.model.root.name)[0] == pytest.approx(base.travel.value, abs=2e-3)
    assert base.travel.value > 0.5
    assert matches() == 1
    type_into(base.travel.fields[0], "99")
    assert "travel" in notice(console)
    assert base.travel.value == space(console).travel[1] < 2


def test_a_payload_is_added_grappled_welded_plotted_and_removed(open_console):
    console = open_console("puma560", "Space")
    payloads = panel(console, "Payloads")
    type_into(payloads.body_rows.mass.fields[0], "2")
    for field, text in zip(payloads.offset.fields, ("0", "0", "0.5"), strict=True):
        type_into(field, text)
    click(payloads.add["parked"])
    assert cells(payloads.listing) == ["payload1", "2 kg", "parked, 0.5 m away"]
    click(payloads.grapple)
    assert (console.banner.tone, "out of reach" in notice(console)) == ("warning", True)
    click(payloads.remove)
    start_typing(payloads.offset.fields[2], "near")
    click(payloads.add["parked"])
    assert not space(console).payloads
    type_into(payloads.offset.fields[2], "0.05")
    click(payloads.add["parked"])
    click(payloads.grapple)
    let_run(console, 2.0)
    assert cells(payloads.listing)[2] == "unknown, held by tool"
    assert labels(console) == ["19.6 N", "centre of mass"]  # its weight

    contacts = panel(console, "Contacts")
    choose(contacts.kind, "weld")
    contacts.frame.setCurrentText("payload1")
    click(contacts.add)
    assert cells(contacts.listing)[:2] == ["contact1", "weld: payload1 to world"]
    click(contacts.plot)
    assert [curve.channel for curve in console.plots.plots[-1].content.curves] == [f"contact1.force.{a}" for a in "xyz"]
    click(contacts.open)
    assert list(space(console).constraints) == ["grapple1"]
    panel(console, "Payloads")
    click(payloads.release)
    let_run(console, 0.2)
    assert cells(payloads.listing)[2].startswith("drifting")

    click(payloads.remove)
    console.controls.set_gravity(False)
    typed = (payloads.offset, 2, "0.5"), (payloads.attitude, 0, "90"), (payloads.spin, 0, "60")
    for numbers, place, text in (*typed, (payloads.velocity, 2, "0.25")):
        type_into(numbers.fields[place], text)
    let_run(console, 2.0)
    click(payloads.add["drifting"])
    tool = console.display.pose()[:3, :3]
    assert_allclose(tool.T @ console.display.pose("payload1")[:3, 1], (0, 0, 1), atol=1e-3)
    let_run(console, 0.01)
    assert_allclose(console.display.latest(*(f"payload1.velocity.{a}" for a in "xyz")) @ tool, (0, 0, 0.25), atol=5e-3)
    panel(console, "Contacts")
    click(contacts.intend)
    assert "touch floor" in console.engine.events_since(0)[0][-1].text


def test_the_tool_presses_on_a_surface_and_slides(open_console):
    console = open_console("puma560", "Space")
    contacts = panel(console, "Contacts")
    pressing, start = contacts.pressing, console.display.pose()[:3, 3]
    assert not pressing.press.isEnabled()
    click(contacts.add)
    type_into(pressing.force.fields[0], "20")
    click(pressing.press)
    type_into(pressing.speed.fields[0], "0.05")
    click(pressing.slide)
    let_run(console, 5.0)
    assert_allclose(console.display.pose()[:3, 3] - start, (0, 0.1, 0), atol=3e-3)
    assert float(cells(contacts.listing)[2]) == pytest.approx(20, rel=0.05)
    assert pressing.state.text.endswith("of 20 N")
    click(pressing.end)
    assert not pressing.slide.isEnabled()


def test_a_fault_of_the_stage_is_a_plain_message_and_the_run_goes_on(open_console):
    console = open_console("planar3", "Space")
    contacts = panel(console, "Contacts")
    contacts.frame.setCurrentText(console.display.model.root.name)
    click(contacts.add)
    assert "is impossible" in notice(console)
    console.engine.schedule([(console.engine.tick + 5, Grapple())])
    first = let_run(console, 0.1)
    assert (console.banner.tone, "no payload" in notice(console), console.faulted) == ("warning", True, False)
    assert console.engine.tick == first + 100


def test_a_beam_is_drawn_bent_and_its_modes_are_listed_and_animated(open_console, qtbot):
    console = open_console("cantilever", "Space")
    bending = panel(console, "Bending")
    let_run(console, 0.01)
    sag = 1 - console.display.pose()[2, 3]
    assert sag == pytest.approx(0.03924, rel=0.02)
    type_into(bending.exaggeration.fields[0], "5")
    assert 1 - drawn(console)[2] == pytest.approx(5 * sag, rel=0.01)
    assert labels(console) == ["centre of mass", "Bending drawn 5 times its size"]
    assert 1 - console.display.pose()[2, 3] == sag

    def first_frequency():
        qtbot.waitUntil(lambda: bool(bending.modes.modes), timeout=60_000)
        return float(cells(bending.modes.listing)[0])

    assert first_frequency() == pytest.approx(3.128, rel=0.01)
    for field in bending.bending.fields:
        type_into(field, "2000")
    assert first_frequency() == pytest.approx(2 * 3.128, rel=0.01)
    type_into(bending.torsion.fields[0], "-1")
    assert console.banner.tone == "warning"
    assert bending.torsion.value == space(console).beams["beam"].torsion > 0
    click(bending.modes.animate)
    qtbot.waitUntil(lambda: math.dist(drawn(console), console.display.pose()[:3, 3]) > 0.1)
    assert "not the run" in labels(console)[-1]
    press(console, "Esc")
    assert not bending.modes.animate.isChecked()
    click(bending.modes.animate)
    click(named(console, "Flexible links"))
    assert not bending.modes.animate.isChecked()
    assert_allclose(drawn(console), (2, 0, 1), atol=1e-9)


def test_loads_are_those_of_statics(open_console):
    arm = read_model("puma560")
    joints = tuple(replace(joint, load_limits=(math.inf, 50.0)) for joint in arm.joints)
    console = open_console(replace(arm, joints=joints), "Space")
    bars = panel(console, "Loads").bars
    let_run(console, 0.5)
    shown, joint = console.display, console.display.model.joint("waist")
    waist = (shown.pose(joint.parent) @ joint.origin.matrix())[:3, 3]
    carried = [link for link in arm.links if link is not arm.root]
    lever = sum(link.mass * ((shown.pose(link.name) @ (*link.com, 1))[:3] - waist) for link in carried)
    drive, bent, forced = bars.loads["waist"]
    assert drive == pytest.approx((0, joint.drive.effort_limit), abs=0.01)
    assert bent == pytest.approx((9.81 * math.hypot(*lever[:2]), 50), rel=1e-3)
    assert forced == pytest.approx((9.81 * sum(link.mass for link in carried), math.inf), rel=1e-3)
    QTest.mouseClick(bars, LEFT, pos=QPoint(30, 30))
    assert shown.joint is joint


def test_a_load_s_peak_is_held_though_it_falls_between_read_outs_and_out_of_sight(open_console):
    console = open_console(replace(read_model("puma560"), gravity=(0.0, 0.0, 0.0)), "Space")
    loads = panel(console, "Loads")
    panel(console, "Base")
    console.controls.send(Push(console.display.model.joint("waist").child, (0.0, 0.0, 300.0), duration=0.003))
    let_run(console, 0.2)
    assert panel(console, "Loads").bars.loads["waist"][2][0] < 1
    assert loads.bars.peaks.held["waist"][2] == pytest.approx(300, rel=1e-3)
    click(loads.clear)
    let_run(console, 0.1)
    assert loads.bars.peaks.held["waist"][2] < 1


def test_a_floating_vehicle_is_drawn_as_the_box_that_has_its_inertia(open_console):
    base = Base("floating", 600.0, (0.0, 0.0, -0.2), box_inertia(600.0, (1.0, 0.6, 0.4)))
    console = open_console(replace(read_model("puma560"), gravity=(0.0, 0.0, 0.0), base=base), "Space")
    corners = console.viewport.view.picture().framed[-1]
    assert_allclose([corners.min(axis=0), corners.max(axis=0)], [(-0.5, -0.3, -0.4), (0.5, 0.3, 0.0)], atol=1e-9)


def test_a_replay_shows_a_late_grapple_and_the_base_where_they_were(open_console, qtbot, tmp_path):
    console = open_console(replace(read_model("puma560"), gravity=(0.0, 0.0, 0.0)), "Space")
    console.session.record(tmp_path / "a.mcap")
    panel(console, "Base")
    click(named(console, "Rail"))
    type_into(console.workspaces.panel("Base").travel.fields[0], "0.4")
    let_run(console, 0.1)
    payloads = panel(console, "Payloads")
    click(payloads.add["parked"])
    console.controls.send(Move({"waist": 0.01}))
    let_run(console, 0.2)
    click(payloads.grapple)
    console.controls.send(Constrain(Constraint("contact1", "surface", "tool", anchor=None)))
    then = let_run(console, 1.5) + 1499
    live = drawn(console, "payload1"), space(console).constraints
    assert console.session.stop_recording() is None
    open_file(qtbot, console, tmp_path / "a.mcap")
    console.runs.replay.seek(then)
    assert_allclose(drawn(console, "payload1"), live[0], atol=1e-3)
    for name, constraint in live[1].items():  # to half a tick's travel, since the replay has no rates
        assert_allclose(
            structure_of(console.display.readback).constraints[name].anchor.xyz, constraint.anchor.xyz, atol=1e-4
        )
    panel(console, "Payloads")
    assert (cells(payloads.listing)[2], payloads.release.isEnabled()) == ("unknown, held by tool", False)
    console.runs.replay.seek(50)
    assert not payloads.listing.keys


def test_a_passive_joint_has_no_slider_and_is_set_going_by_its_rate(open_console):
    console = open_console("slider_crank", "Tune")
    row = joint_row(console, "crank")
    assert (row.state.text, row.slider.isVisible()) == ("passive", False)
    assert console.servo.linkage.text().startswith("Passive")
    type_into(row.field, "3000")
    let_run(console, 0.2)
    assert abs(console.display.instant.positions[0]) > 0.5
    assert "rate limit" not in console.status.diagnosis.text
    assert not console.viewport.view.picture().ghosts
    console.display.select("ball.y")
    glowing = [placed.body.link for placed in console.viewport.view.picture().solids if placed.strength]
    assert [console.display.model.links[link].name for link in glowing] == ["rod"]


def test_every_example_opens_from_the_menu_and_runs_with_each_panel(open_console, qtbot):
    console = open_console("planar3", "Space")
    named(console, "Inertia at the tool").trigger()
    for name, entry in zip(example_models(), console.files.examples.actions(), strict=True):
        with qtbot.waitSignal(console.runs.switched, timeout=60_000):
            entry.trigger()
        console.controls.set_running(False)
        let_run(console, 0.02)
        for title in ("Base", "Payloads", "Contacts", "Bending", "Loads"):
            assert panel(console, title).body.width() <= console.workspaces.docks[title].width()
        view = console.viewport.view
        assert console.display.model.name == read_model(name).name
        assert view.camera.share_of_view(drawn(console)) < 1
        assert console.size().toTuple() == (1366, 740)

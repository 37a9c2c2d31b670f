"""Capturing and berthing a payload from the Fly workspace."""

from dataclasses import replace

import numpy as np
import pytest

from met_gui.features.structure.commands import AddPayload
from met_gui.features.structure.readback import structure_of
from met_gui.model.contact import Capture, PayloadGeometry, Port
from met_gui.model.geometry import Box, Placement, Visual, box_inertia
from met_gui.model.loading import read_model
from met_gui.model.structure import Payload
from support.console_user import channel, click, type_into

CRATE = Payload(0.5, (0.06, 0, 0), box_inertia(0.5, (0.1, 0.1, 0.1)), "crate")
QUICK = {"snare_time": 0.2, "rigidise_time": 0.4}


def arm_with_a_port():
    """The planar arm without weight, and a port whose seat is level with the crate's far face."""
    shape = Visual(Box((0.1, 0.1, 0.1)), Placement((0.06, 0, 0)))
    crate = PayloadGeometry("crate", (shape,), (), Capture(0.01, 0.05, 0.01, **QUICK), Placement((0.11, 0, 0)))
    seat = Visual(Box((0.02, 0.2, 0.2)), Placement((0.01, 0, 0)))
    place = Placement((0.85, 0, 0.3), (0, 1.1, 0))
    port = Port("dock", origin=place, guides=(seat,), latches=Capture(0.005, 0.03, 0.01, **QUICK))
    return replace(
        read_model("planar3"), gravity=(0, 0, 0), payloads=(CRATE,), payload_geometry=(crate,), ports=(port,)
    )


def camera_words(pilot):
    return [label.text for label in pilot.tools.camera.inset.picture().labels]


def test_a_drifting_payload_is_tracked_grappled_berthed_latched_and_released(fly):
    pilot = fly(arm_with_a_port())
    window, capture, panel = pilot.window, pilot.tools.capture, pilot.panel("Capture")
    click(pilot.tools.camera.action)
    unloaded = pilot.tools.cartesian.speeds.linear
    place = Placement((0.08, 0, -0.02), (0, 0.15, 0))
    window.controls.send(AddPayload(CRATE, place=place, velocity=(0, 0, -0.015), spin=(0, 0.02, 0)))
    pilot.wait(0.01)
    assert panel.sign.text == "○ Not ready: far, askew, fast"
    assert (panel.measures["Range"].text, panel.measures["Misalignment"].text) == ("82 mm", "8.58°")
    assert {panel.sign.text, "Range 82 mm ○"} <= set(camera_words(pilot))
    click(capture.grapple)
    assert "may be 0.01 m at most" in panel.failure.text()

    click(capture.track)
    pilot.tools.hand.deflect("test", [0, 0, -0.05, 0, 0, 0, 0])
    pilot.wait(0.1)
    pilot.tools.hand.deflect("test", np.zeros(7))
    pilot.wait(1.0)
    assert capture.track.isChecked()  # a stick that is let go does not end it
    click(capture.close_in)
    pilot.wait(4.0)
    assert panel.sign.text == "✔ READY TO CAPTURE"
    assert panel.failure.isHidden()
    camera = pilot.tools.camera.inset.picture().camera
    assert camera.share_of_view(pilot.view.arm.pose_of("payload1")[:3, 3]) < 0.05
    click(capture.grapple)
    for seconds, stage in ((0.1, "◐ Snaring"), (0.2, "◐ Rigidising")):
        pilot.wait(seconds)
        assert panel.sign.text.startswith(stage)
    assert panel.progress.value() == 50
    pilot.wait(0.5)
    assert panel.subject.text == "payload1 to dock"
    assert pilot.tools.cartesian.speeds.linear < 0.95 * unloaded

    click(capture.latch)
    assert "not ready to latch" in panel.failure.text()
    click(capture.line_up)
    pilot.wait(4.0)
    assert capture.now.approach.angle < 0.005
    assert not [each for each in pilot.tools.camera.inset.picture().solids if each.payload]  # it looks out of that
    click(capture.accommodate)
    assert pilot.tools.cartesian.flight.accommodation == pytest.approx([field_value(each) for each in panel.dampings])
    pilot.tools.modes["tool"].trigger()
    pilot.tools.vernier.trigger()
    pilot.tools.hand.deflect("test", [0.2, 0, 0, 0, 0, 0, 0])
    while capture.now.approach.range > 0.002:
        pilot.wait(0.1)
        assert window.engine.time < 30
    pilot.run(0.3)
    pilot.tools.hand.deflect("test", np.zeros(7))
    first = window.engine.tick
    pilot.wait(2.5)
    force = channel(window, "collision.force", first)
    assert force[-100:].max() < 0.2 * force.max()  # it has yielded, and does not bounce
    assert panel.sign.text == "✔ READY TO LATCH"
    click(capture.latch)
    pilot.wait(0.8)
    assert panel.sign.text == "✔ Latched to dock"
    click(capture.release)
    pilot.wait(0.01)
    assert list(structure_of(window.engine.readback).constraints) == ["dock"]
    assert panel.sign.text == "● payload1 is berthed"
    assert not [event.text for event in window.engine.events_since(0)[0] if event.kind == "fault" and not event.command]

    type_into(panel.dampings[0], "500")
    assert pilot.tools.cartesian.flight.accommodation[0] == pytest.approx(500)
    assert panel.body.minimumSizeHint().height() <= panel.viewport().height()


def field_value(field):
    return float(field.text().split()[0])


def test_hand_flying_stops_short_of_the_floor_until_that_is_switched_off(fly):
    pilot = fly()
    panel, watch = pilot.panel("Fly"), pilot.tools.clearance
    pilot.key("E")
    pilot.run(1.5)
    assert "near structure" in panel.status.text()
    assert panel.clearance.text.startswith("▲ hand is")
    assert 0.0 < watch.warnings[0].distance < 0.02
    click(pilot.tools.capture.guard)
    pilot.run(0.3)
    assert pilot.window.contact.drawing.recent_hit().text.startswith("hand has hit the floor")


def test_the_warning_of_a_flight_that_stopped_short_ends_with_a_reset(fly):
    pilot = fly()
    pilot.key("E")
    pilot.run(1.5)
    pilot.tools.cartesian.halt()
    pilot.wait(0.3)
    assert "near structure" in pilot.tools.cartesian.flight.text
    pilot.window.controls.reset()
    pilot.wait(0.01)
    assert not pilot.tools.cartesian.flight.text


def test_the_camera_draws_a_payload_that_reaches_past_its_edges_in_its_own_colour(fly):
    pilot = fly("ssrms")
    module = next(each for each in pilot.window.engine.model.payloads if each.name.startswith("Supply"))
    pilot.tools.camera.action.trigger()
    inset = pilot.tools.camera.inset
    for roll in (0.2, 0.25, 0.33, 0.4):
        pilot.window.controls.send(AddPayload(module, place=Placement((0.05, 0.4, 0), (roll, 0, 0.26)), parked=True))
        pilot.wait(0.002)
        picture = inset.picture()
        picture.labels, picture.marks, picture.lines = [], [], []
        image = inset.surface.draw(picture, fine=False)
        red = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4)[..., 0]
        middle = red[len(red) // 6 : -len(red) // 6, : 3 * red.shape[1] // 4]  # the module fills all of that
        assert middle.min() > 0

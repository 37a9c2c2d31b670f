"""Touches, clearance, and moves that would collide, in every workspace."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from met_gui.console.state import look_ahead
from met_gui.console.state.loading import prepare_recording
from met_gui.console.workspaces.fly.tools import FlyTools
from met_gui.console.workspaces.review.video import VideoRenderer, VideoSource
from met_gui.engine.commands import Move
from met_gui.features.cartesian.commands import Waypoint
from met_gui.features.structure.commands import AddPayload
from met_gui.model.geometry import Box, Obstacle, Placement, Visual, box_inertia
from met_gui.model.loading import read_model
from met_gui.model.structure import Payload
from met_gui.recording.run import last_minute
from met_gui.recording.writer import write_recording
from support.console_user import click, drag, joint_row, let_run, target_of, type_into


def labels(view):
    return [label.text for label in view.picture().labels]


def test_a_move_that_would_hit_is_shown_and_waits_and_its_touch_is_drawn_live_replayed_and_filmed(
    open_console, tmp_path
):
    window = open_console("planar3", "Drive")
    view, contact, home = window.viewport.view, window.contact, target_of(window, "shoulder")
    assert "Left out, since they are neighbours" in window.model_panel.text.text()
    type_into(joint_row(window, "shoulder").field, "-10")
    assert target_of(window, "shoulder") == home
    assert "hand would hit the floor" in contact.prompt.message.text()
    picture = view.picture()
    assert "✖ hand would hit the floor" in labels(view)
    lowest = min((each.body.outline @ each.pose[2, :3] + each.pose[2, 3]).min() for each in picture.ghosts[1:])
    assert lowest == pytest.approx(0.0, abs=2e-3)

    click(contact.prompt.go)
    assert contact.prompt.isHidden()
    let_run(window, 1.2)
    (place, force, words), *_ = contact.drawing.forces()
    assert place[2] == pytest.approx(0.0, abs=2e-3)
    assert force[2] > 10.0
    shown, tick = labels(view), window.engine.tick
    assert {words, "✖ hand touches the floor"} <= set(shown)
    for on in (False, True):  # as a cue does it
        contact.drawing.overlays["forces"].setChecked(on)
        assert view.shows_forces == (words in labels(view)) == on
    contact.plot_force.trigger()
    assert window.plots.plots[-1].content.curves[0].channel == "collision.force"
    write_recording(tmp_path / "hit.mcap", last_minute(window.engine), overwrite=False)

    click(contact.excuse)
    let_run(window, 3.0)
    assert not [text for text in labels(view) if "floor" in text]
    window.runs.show_recording(prepare_recording(tmp_path / "hit.mcap", lambda *_: None))
    assert not contact.drawing.forces()
    window.runs.replay.seek(tick - 1)
    assert labels(view) == shown
    video = VideoRenderer(window.context, VideoSource.of(window.runs.replay.recording))
    video.go_to(tick - 1)
    assert labels(video.view) == shown
    video.close()


def test_a_dragged_slider_stops_short_and_an_intended_touch_lets_a_path_run(open_console):
    window = open_console("planar3", "Fly")
    prompt, tools = window.contact.prompt, window.findChild(FlyTools)
    drag(joint_row(window, "shoulder").slider, -8, -60)
    assert np.radians(25) < target_of(window, "shoulder") < np.radians(50)
    let_run(window, 0.5)
    assert prompt.isVisible()

    tools.preview.travel("Go down", [Waypoint((0.6, 0.0, -0.05))])
    assert prompt.message.text().startswith("Go down: hand would hit the floor")
    assert tools.cartesian.flight.mode == "idle"
    click(prompt.intend)
    assert tools.cartesian.flight.mode == "line"


def test_a_slow_check_leaves_the_window_free_and_stop_drops_its_move(open_console, qtbot, monkeypatch):
    window, go_on, foresee = open_console("planar3", "Drive"), threading.Event(), look_ahead.foresee
    monkeypatch.setattr(look_ahead, "PATIENCE", 0.0)
    monkeypatch.setattr(look_ahead, "foresee", lambda *given, **named: go_on.wait() and foresee(*given, **named))
    home = target_of(window)
    window.controls.send_if_clear("Bend", Move({"elbow": -0.5}))
    assert window.banner.message.text() == "Checking the path…"
    window.controls.stop()
    window.controls.clear_stop()
    go_on.set()
    window.controls.jobs.wait(("look ahead",))
    qtbot.wait(30)
    assert target_of(window) == pytest.approx(home, abs=1e-3)
    window.controls.send_if_clear("Bend", Move({"elbow": -0.5}))
    qtbot.waitUntil(lambda: target_of(window) == -0.5)


def test_a_held_payload_is_watched_and_the_ghost_shows_what_is_in_its_way(open_console, qtbot):
    wall = Obstacle("wall", Visual(Box((0.1, 1.0, 2.0)), Placement((1.15, 0.0, 1.0))))
    window = open_console(replace(read_model("planar3"), obstacles=(wall,), gravity=(0, 0, 0)), "Drive")
    window.controls.send(AddPayload(Payload(1.0, (0.1, 0, 0), box_inertia(1.0, (0.1, 0.1, 0.1)), held=True)))
    let_run(window, 0.01)
    tool = window.engine.mechanism.pose(window.engine.readback.positions)
    farthest = max(tool[0] @ (0.15, 0, z, 1) for z in (-0.05, 0.05))
    nearest = window.contact.clearance.nearest
    assert (nearest.first, nearest.second) == ("payload1", "wall")
    assert nearest.distance == pytest.approx(1.1 - farthest, abs=1e-5)

    window.workspaces.enter("Fly")
    tools = window.findChild(FlyTools)
    tools.preview.action.trigger()
    tools.preview.set_posture(np.array([0.3, 0.0, 0.0]))
    window.feed.refresh()
    qtbot.waitUntil(lambda: "✖ payload1 would hit wall" in labels(window.viewport.view))

import importlib.util
import itertools
import math

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from met_gui.console.workspaces.review.captions import checks, recorded_captions
from met_gui.console.workspaces.review.cues import INTERRUPTED, CuePlayer
from met_gui.console.workspaces.review.presentation import Presentation
from met_gui.console.workspaces.review.video import VideoMaker, VideoRenderer, run_for_video
from met_gui.console.workspaces.space.drawing import SpaceDrawing
from met_gui.console.workspaces.teleoperation.drawing import BallDrawing
from met_gui.engine.commands import EmergencyStop
from met_gui.engine.events import Event
from met_gui.files.demos import DEMOS, demos
from met_gui.recording.reader import read_recording
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.requirements import Requirement, Verdict
from support.console_user import LEFT, let_run, notice, open_file, press

SHOW = """format = 1
name = "<b>Show</b>"
arm = "planar3"
duration_s = 300
command = [{ at_s = 100, move = { elbow_deg = 0 } }, { at_s = 250, clear_stop = true }]
requirement = [{ name = "Moved", channel = "elbow.position", measure = "range", to_s = 110, at_least_deg = 60 }]

[[cue]]
at_s = 0
caption = "<i>One</i>"
select = "wrist"
plots = [["tool.x", "tool.z"]]
overlays = { frames = true }
exaggeration = 7
camera = { azimuth_deg = 10, span_m = 2 }

[[cue]]
at_s = 100
caption = "Two"
speed = 2
camera = { azimuth_deg = 50, move_s = 100 }

[[cue]]
at_s = 200
caption = "Three"
camera = { elevation_deg = 60 }
"""
FILM = """format = 1
arm = "planar3"
duration_s = 0.4
command = [{ at_s = 0, step = { shoulder_deg = 90 } }]
cue = [{ at_s = 0.2, caption = "WWWW WWWW WWWW WWWW", speed = 2 }]
"""


@pytest.fixture
def opened(qtbot, open_console, tmp_path):
    def open_(text):
        console = open_console("planar3", "Review")
        console.plots_before = console.plots.arrangement
        (tmp_path / "show.toml").write_text(text)
        open_file(qtbot, console, tmp_path / "show.toml")
        return console

    return open_


def caption(console):
    card = console.findChild(CuePlayer).cards.caption
    return card.accessibleName() if card.isVisible() else ""


def azimuth(console):
    return math.degrees(console.viewport.view.camera.azimuth)


def skip(qtbot, console, words, forward=True):
    console.findChild(CuePlayer).step_caption(forward=forward)
    qtbot.waitUntil(lambda: caption(console) == words and console.engine.speed < math.inf, timeout=30_000)
    console.controls.set_running(False)


def test_cues_are_carried_out_and_then_undone(qtbot, opened):
    console = opened(SHOW)
    assert (caption(console), console.display.joint.name, azimuth(console)) == (
        "<i>One</i>",
        "wrist",
        pytest.approx(10),
    )
    assert [[curve.channel for curve in plot.content.curves] for plot in console.plots.plots] == [["tool.x", "tool.z"]]
    assert (console.viewport.overlays["frames"].isChecked(), console.findChild(SpaceDrawing).exaggeration) == (True, 7)
    skip(qtbot, console, "Two")
    let_run(console, 150 - console.engine.time)
    assert (console.engine.speed, azimuth(console)) == (2, pytest.approx(30))
    with qtbot.waitSignal(console.runs.switched, timeout=30_000):
        console.files.open("planar3")
    assert (caption(console), console.plots.arrangement) == ("", console.plots_before)
    assert (console.viewport.overlays["frames"].isChecked(), console.findChild(SpaceDrawing).exaggeration) == (False, 1)


def test_a_camera_that_the_user_moves_is_theirs_until_the_next_move(qtbot, opened):
    console = opened(SHOW)
    skip(qtbot, console, "Two")
    console.viewport.view.camera.orbit(100, 0)
    theirs = azimuth(console)
    let_run(console, 5)
    assert azimuth(console) == theirs
    skip(qtbot, console, "Three")
    assert azimuth(console) == pytest.approx(50)


@pytest.mark.parametrize("key", ["Ctrl+T", "Esc"])
def test_taking_over_or_stopping_ends_the_cues_and_no_demo_clears_the_stop(qtbot, opened, key):
    console = opened(SHOW)
    skip(qtbot, console, "Two")
    press(console, key)
    console.controls.set_running(False)
    before = azimuth(console)
    let_run(console, 255 - console.engine.time)
    assert (caption(console), console.engine.speed, azimuth(console)) == ("", 1, before)
    assert console.controls.available
    if key == "Esc":
        console.findChild(CuePlayer).step_demo(forward=True)
        qtbot.waitUntil(lambda: "clear the stop" in notice(console), timeout=30_000)
        assert console.controls.stopped


def test_a_pause_that_switches_an_emulator_off_withdraws_the_captions(qtbot, open_console):
    console = open_console()
    console.files.demos.actions()[[demo.name for demo in demos()].index("gpib")].trigger()
    qtbot.waitUntil(lambda: bool(console.controls.engaged), timeout=60_000)
    console.findChild(CuePlayer).step_caption(forward=True)
    assert ("cannot skip" in notice(console), console.engine.speed) == (True, 1)
    console.controls.set_running(False)
    assert caption(console) == INTERRUPTED


def test_a_demo_that_is_run_without_its_emulator_has_no_captions(qtbot, open_console, monkeypatch):
    monkeypatch.setattr(ScenarioPlayer, "connect", lambda self, allow_hardware: None)
    console = open_console()
    console.files.open(str(DEMOS / "gpib.toml"))
    qtbot.waitUntil(lambda: caption(console) == INTERRUPTED, timeout=60_000)


def test_a_click_in_the_gallery_opens_a_demo(qtbot, open_console):
    console = open_console("planar3", "Review")
    tiles = console.workspaces.panel("Demos").tiles
    assert not any(tiles.item(row).icon().isNull() for row in range(len(demos())))
    with qtbot.waitSignal(console.runs.switched, timeout=60_000):
        QTest.mouseClick(tiles.viewport(), LEFT, pos=tiles.visualItemRect(tiles.item(0)).center())
    assert console.runs.arm.path == DEMOS / "tuning.toml"
    assert "PUMA" in caption(console)


def test_presenting_steps_by_the_arrows_keeps_stop_and_gives_the_layout_back(qtbot, opened):
    console = opened(SHOW)
    presentation, cards = console.findChild(Presentation), console.findChild(CuePlayer).cards

    def visible():
        QApplication.processEvents()
        return {title for title, dock in console.workspaces.docks.items() if dock.isVisible()}

    def key(name):
        qtbot.waitUntil(console.isActiveWindow)
        press(console, name)

    before, small = visible(), cards.caption.height()
    key("F11")
    assert (visible(), console.isFullScreen(), presentation.stop.isVisible()) == ({"Plots"}, True, True)
    assert cards.caption.height() > small
    picture = console.viewport.view.surface.geometry()
    assert not any(card.geometry().intersects(picture) for card in (cards.caption, cards.checklist))
    assert (console.viewport.view.camera.width, console.viewport.view.camera.height) == picture.size().toTuple()
    assert "≥ 60°" in cards.checklist.accessibleName()
    assert console.viewport.view.picture().text_scale > 1
    assert console.plots.plots[0].style_in_use.scale > 1.5
    for name, words, met in (("Right", "Two", False), ("Right", "Three", True), ("Left", "Two", False)):
        key(name)
        qtbot.waitUntil(lambda w=words: caption(console) == w and console.engine.speed == 2, timeout=30_000)
        console.controls.set_running(False)
        assert console.tools.script.player.verdicts[0].passed == met
    assert (visible(), cards.checklist.isVisible()) == ({"Plots"}, True)
    key("Esc")
    assert (console.controls.stopped, console.isFullScreen(), visible()) == (True, True, {"Plots", "Joints"})
    key("F11")
    assert (visible(), console.isFullScreen(), console.toolbar.stop.isVisible()) == (before, False, True)
    assert not presentation.bar.isVisible()


def test_presenting_from_tune_keeps_the_bode_plot_and_the_margins(console, qtbot):
    response = console.tuning.response
    qtbot.waitUntil(lambda: console.tuning.predictor.response is not None)
    response.views["poles"].trigger()
    press(console, "F11")
    before = response.figures["Phase margin"].text
    console.controls.tune("elbow", {"kd": 10.0}, "kd")
    qtbot.waitUntil(lambda: response.figures["Phase margin"].text != before)
    assert all(each.isVisible() for each in (response.gain, response.phase, response.figures["Gain margin"]))
    qtbot.waitUntil(console.isActiveWindow)
    press(console, "B")
    assert not response.isVisible()
    press(console, "F11")
    assert (response.plane.isVisible(), response.step.isVisible()) == (True, True)


def test_closing_while_presenting_a_demo_remembers_neither(opened, open_console):
    console = opened(SHOW)
    press(console, "F11")
    console.close()
    again = open_console()
    assert (again.toolbar.isVisible(), again.workspaces.docks["Demos"].isVisible()) == (True, True)
    assert (again.plots.arrangement, again.viewport.overlays["frames"].isChecked()) == (console.plots_before, False)


def test_a_screenshot_has_the_caption(opened, tmp_path):
    console = opened(SHOW)
    press(console, "Ctrl+F11")
    (path,) = (tmp_path / "recordings").iterdir()
    image, card = QImage(str(path)), console.findChild(CuePlayer).cards.caption
    assert image.size() == console.size()
    corner = card.mapTo(console, QPoint())
    places = [corner + QPoint(x, card.height() // 2) for x in range(card.width())]
    assert sum(image.pixelColor(place).lightness() > 200 for place in places) > 5


def frames_of(path):
    reader = pytest.importorskip("imageio_ffmpeg").read_frames(str(path))
    facts = next(reader)
    return facts["fps"], [np.frombuffer(frame, np.uint8).reshape(720, 1280, 3)[..., 1] for frame in reader]


def test_a_video_keeps_the_cues_pace_and_leaves_the_live_arm_alone(qtbot, opened, tmp_path):
    pytest.importorskip("imageio_ffmpeg")
    console = opened(FILM)
    maker, tick, engine = console.findChild(VideoMaker), console.engine.tick, console.engine
    with qtbot.waitSignal(maker.saved, timeout=120_000):
        maker.save(tmp_path / "film.mp4")
    rate, frames = frames_of(tmp_path / "film.mp4")
    assert (rate, len(frames)) == (25, 5 + 3 + 50)
    captioned = [(frame[492:522, 440:840] > 200).mean() > 0.1 for frame in frames[:8]]
    assert captioned == [False] * 5 + [True] * 3
    assert (np.abs(frames[0][40:440].astype(int) - frames[4][40:440]) > 50).sum() > 1000  # the arm has moved
    assert (console.engine, console.engine.tick) == (engine, tick)


def test_a_recordings_video_has_the_captions_that_were_shown_and_otherwise_its_commands(qtbot, opened, tmp_path):
    pytest.importorskip("imageio_ffmpeg")
    console = opened(SHOW.replace("<i>One</i>", "").replace("at_s = 100\ncaption", "at_s = 60\ncaption"))
    let_run(console, 59.92 - console.engine.time)
    recorder = console.session.record(tmp_path / "run.mcap")
    let_run(console, 0.08)
    let_run(console, 0.08)
    console.tools.script.take_over.trigger()
    console.controls.set_running(False)
    let_run(console, 0.08)
    press(console, "Esc")
    let_run(console, 0.08)
    assert console.session.stop_recording() is None
    open_file(qtbot, console, recorder.path)
    maker = console.findChild(VideoMaker)
    with qtbot.waitSignal(maker.saved, timeout=120_000):
        maker.save(tmp_path / "film.mp4")
    inked = [int((frame[497:522, 400:880] > 200).sum()) // 100 for frame in frames_of(tmp_path / "film.mp4")[1]]
    said = [ink for ink, _ in itertools.groupby(inked)]
    assert [ink > 0 for ink in said[:4]] == [False, True, False, True]
    assert said[3] > said[1]  # "Two" is shorter than the words for a stop


def test_a_recording_that_begins_under_a_caption_has_it(qtbot, opened):
    console = opened(SHOW)
    let_run(console, 1)
    with qtbot.waitSignal(console.tools.record.started, timeout=30_000):
        console.tools.record.action.trigger()
    path = console.tools.record.recorder.path
    console.feed.refresh()
    let_run(console, 0.1)
    console.tools.record.finish()
    assert [cue.caption for cue in recorded_captions(read_recording(path).events, 0.001).cues] == ["<i>One</i>"]


def test_recorded_news_is_slow_enough_to_read_and_never_hides_a_stop():
    def event(time, text, kind="command", command=None):
        return Event(time, kind, text, round(10 * time), 0, command)

    events = [
        *(event(time, f"drag {time}") for time in (0.1, 0.5, 0.9)),
        *(event(2.0, "STOP", command=EmergencyStop()), event(2.5, "later"), event(3.0, "chatter", "notice")),
        *(event(10.0, "Told", "caption"), event(11.0, "under it"), event(20.0, "(no caption)", "caption")),
        event(21.0, "two\nlines " + "x" * 400, "fault"),
    ]
    *cues, fault, end = [(cue.tick, cue.caption) for cue in recorded_captions(events, 0.1).cues]
    assert cues == [(9, "drag 0.9"), (20, "STOP"), (60, ""), (100, "Told"), (110, "Told"), (150, "Told"), (200, "")]
    assert (fault[1][:11], len(fault[1]), end) == ("two lines x", 301, (250, ""))


def test_a_videos_view_draws_what_the_features_do_with_the_windows_camera(opened, tmp_path):
    console = opened(FILM.replace("step = { shoulder_deg = 90 }", "add_wall = { distance_m = 0.1 }"))
    console.viewport.view.camera.orbit(100, 0)
    renderer = VideoRenderer(
        console.context, run_for_video(read_scenario(tmp_path / "show.toml"), lambda share, stage: None)
    )
    console.light_theme.trigger()
    renderer.go_to(300)
    assert renderer.view.findChild(BallDrawing).wall
    assert renderer.view.picture().palette is console.viewport.view.picture().palette
    assert renderer.view.camera.azimuth == console.viewport.view.camera.azimuth
    renderer.close()


@pytest.mark.parametrize(
    ("unit", "value", "limit", "shown"),
    [
        ("m", 2.146e-4, 0.001, ("0.2146 mm", "≤ 1 mm")),
        ("°", 9e-7, 1, ("<0.001°", "≤ 1°")),
        ("N", 9e-7, 1e-9, ("9e-7 N", "≤ 1e-9 N")),
        ("s", 2.00001, 2, ("2.00001 s", "≤ 2 s")),
        ("", 0, 1, ("0", "≤ 1")),
    ],
)
def test_a_verdicts_figure_is_short_and_has_its_bound(unit, value, limit, shown):
    verdict = Verdict(Requirement("x", "max", range(1), at_most=limit, unit=unit), 0.001)
    verdict.take(0, np.array([value], float))
    [check] = checks([verdict], 1)
    assert (check.value, check.bound) == shown


def test_a_video_that_is_cancelled_or_refused_leaves_what_was_there(qtbot, opened, tmp_path, monkeypatch):
    pytest.importorskip("imageio_ffmpeg")
    console, folder = opened(FILM.replace("duration_s = 0.4", "duration_s = 20")), tmp_path / "videos"
    maker = console.findChild(VideoMaker)
    folder.mkdir()
    (folder / "film.mp4").write_text("old")
    maker.save(folder / "film.mp4")
    qtbot.waitUntil(lambda: "already exists" in notice(console), timeout=60_000)
    maker.save(folder / "film.mp4", overwrite=True)
    qtbot.waitUntil(lambda: maker._renderer is not None, timeout=60_000)
    qtbot.waitSignal(maker.job.progressed, timeout=60_000, check_params_cb=lambda share, stage: share > 0).wait()
    job = maker.job
    console.banner.cancel.trigger()
    job.wait()
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"film.mp4": "old"}
    maker.save(folder / "film.avi")
    assert "end the name with .mp4" in notice(console)
    maker.save(folder / "nowhere" / "film.mp4")
    qtbot.waitUntil(lambda: "annot write" in notice(console), timeout=60_000)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    maker.action.trigger()
    assert "-m pip install imageio-ffmpeg" in notice(console)
    assert console.files.dialog is None

"""Every demo meets its requirements, and fails them once its point is taken away."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from met_gui.engine.facts import Tripped
from met_gui.errors import MetError
from met_gui.files.demos import DEMOS, demo_or_file, demos
from met_gui.model.loading import bundled_arms, example_models
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario

WITH_EMULATORS = ("gpib", "teleoperation")
# What to replace to spoil a demo, and a requirement that must then fail.
SPOILED = {
    "tuning": ("kd = 0 ", "kd = 900 ", "Ringing: it overshoots"),
    "payload": ("Module, 20 t", "Spare unit, 500 kg", "Loaded: it falls behind"),
    "recoil": ('base = "floating"', 'base = "fixed"', "The spacecraft recoils"),
    "booms": ("flexible = true", "flexible = false", "The upper boom rings"),
    "berthing": (".*accommodate =.*", "", "The arm yields"),
    "capture": (".*track =.*", "", "Within the envelope"),
    "pick_and_place": ("effort = 20", "effort = 8", "The block is lifted"),
    "redundancy": ("swing = ", "jog = ", "The tool stays still"),
    "ball": (".*dribble = .*", "", "The paddle keeps hitting"),
    "blend": ("share = 0.5", "share = 1", "Blend: half the nod"),
    "computed_torque": (".*controller = .*", "", "Computed torque: a third of that"),
    "runaway": ("threshold = 0.1", "threshold = 0", "With: detected in time"),
}


def played(path, connected=True):
    player = ScenarioPlayer(read_scenario(path))
    try:
        if connected:
            player.connect(allow_hardware=False)
        player.run()
    finally:
        assert player.session.close() == []
    return player


def failed(player):
    return {verdict.requirement.name: verdict.describe() for verdict in player.verdicts if not verdict.passed}


def test_the_gallery_lists_every_file_and_no_name_hides_an_arm():
    names = {demo.name for demo in demos()}
    assert names == {*SPOILED, *WITH_EMULATORS}
    assert {path.name for path in DEMOS.iterdir()} == {f"{name}.{kind}" for name in names for kind in ("toml", "png")}
    assert not names & {*bundled_arms(), *example_models()}
    assert (demo_or_file("Ball"), demo_or_file("ball.toml")) == (str(DEMOS / "ball.toml"), "ball.toml")


@pytest.mark.parametrize("demo", demos(), ids=lambda demo: demo.name)
def test_a_demo_is_short_captioned_and_honest_about_emulators(demo):
    scenario = read_scenario(demo.path)
    cues = scenario.cues
    assert 19 <= cues.seconds_to_watch(scenario.ticks, scenario.step) <= 60
    assert len(cues.caption_ticks) >= 3
    assert any(move.ticks for move in cues.moves)
    assert not scenario.hardware
    assert bool(scenario.routes) == ("emulat" in cues.at(0).caption) == ("emulator" in demo.description)


@pytest.mark.parametrize("name", SPOILED)
def test_a_demo_passes_but_not_without_its_point(name, tmp_path):
    player = played(DEMOS / f"{name}.toml")
    assert player.passed, failed(player)
    assert not player.faults
    trips = [event.facts for event in player.engine.events_since(0)[0] if isinstance(event.facts, Tripped)]
    assert len(trips) == (name == "runaway")
    pattern, replacement, requirement = SPOILED[name]
    (tmp_path / "spoiled.toml").write_text(
        re.sub(pattern, replacement, (DEMOS / f"{name}.toml").read_text("utf-8")), "utf-8"
    )
    assert requirement in failed(played(tmp_path / "spoiled.toml"))


def test_an_arm_that_works_near_its_vehicle_keeps_clear_of_it():
    engine = played(DEMOS / "recoil.toml").engine
    clearances = engine.telemetry.read(0, engine.tick, [engine.telemetry.column("collision.clearance")])[1]
    assert 0.0 < clearances.min() < 1.0


def test_the_demos_with_emulators_pass_but_not_without_them():
    def play(name):
        for _ in range(2):  # a starved emulator is rightly refused or dropped, which is no fault of the demo
            with suppress(MetError):
                if not (player := played(DEMOS / f"{name}.toml")).faults:
                    return player
        return played(DEMOS / f"{name}.toml")

    for name in WITH_EMULATORS:  # first, so that nothing is compiled in real time
        assert len(failed(played(DEMOS / f"{name}.toml", connected=False))) >= 2
    with ThreadPoolExecutor() as pool:
        bench, stylus = pool.map(play, WITH_EMULATORS)
    for player in (bench, stylus):
        assert player.passed, (failed(player), player.faults)
        assert not player.faults
    assert any("The software servo has the joint" in fault.text for fault in bench.engine.log.faults)

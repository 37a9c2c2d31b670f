import math
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import met_gui as met
from met_gui.engine import commands
from met_gui.features.catalog import new_engine
from met_gui.recording.run import last_minute
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.requirements import MEASURES, Requirement, Verdict
from met_gui.scenario.scenario import ArmSource
from met_gui.scenario.writer import save_as_scenario
from met_gui.session import Session
from support.arms import load
from support.runs import SAMPLES, assert_same_bits, first_sample_commands
from support.waiting import wait_until

SAMPLE = (SAMPLES / "scenario_v1.toml").read_text()
HEAD = 'format = 1\narm = "puma560"\nduration_s = 2\n'


def scenario_of(folder, text):
    shutil.copy(SAMPLES / "trajectory_v1.csv", folder)
    (folder / "scenario.toml").write_bytes(text.encode())
    return read_scenario(folder / "scenario.toml")


def played(scenario):
    player = ScenarioPlayer(scenario)
    player.run()
    return player


def test_the_format_1_sample_has_every_command_and_passes():
    scenario = read_scenario(SAMPLES / "scenario_v1.toml")
    assert (scenario.ticks, scenario.gravity, scenario.start[0]) == (24_000, (0, 0, -1.62), math.radians(10))
    assert {type(command) for _, command in scenario.commands} == first_sample_commands() - {
        commands.Engage,
        commands.Disengage,
    }
    assert scenario.commands[1] == (500, commands.Move({"waist": math.radians(40), "elbow": -2.0}))
    player = played(scenario)
    assert player.passed, [verdict.describe() for verdict in player.verdicts]
    events = last_minute(player.engine).events
    assert [(event.tick, event.command) for event in events if event.command] == list(scenario.commands)
    assert events[-3].text.startswith("PASSED  Arrives: final of waist.position at 2 s at least 39.9°")


def test_a_file_saved_on_windows_is_the_same(tmp_path):
    assert scenario_of(tmp_path, "\ufeff" + SAMPLE.replace("\n", "\r\n")) == scenario_of(tmp_path, SAMPLE)


def test_the_thread_plays_it_as_a_script_does():
    scenario = read_scenario(SAMPLES / "scenario_v1.toml")
    live = ScenarioPlayer(scenario)
    live.engine.set_speed(50.0)
    live.engine.start(scenario.ticks)
    wait_until(lambda: live.poll() or live.finished)
    assert_same_bits(last_minute(live.engine), last_minute(played(scenario).engine))
    assert live.passed


@pytest.mark.parametrize(
    ("measure", "expected"),
    [("peak", 0.3), ("rms", math.sqrt(0.01 + 0.02)), ("max", 0.1), ("min", -0.3), ("mean", -0.1), ("final", -0.10126)],
)
def test_measures_of_a_sine_over_an_interval(tmp_path, measure, expected):
    text = f"""{HEAD.replace("= 2", "= 14")}
        command = [
            {{ at_s = 0, step = {{ waist_rad = -0.1 }} }},
            {{ at_s = 1, signal = {{ joint = "waist", shape = "sine", amplitude_rad = 0.2, frequency_hz = 1 }} }},
            {{ at_s = 13, step = {{ waist_rad = 1 }} }},
        ]
        [[requirement]]
        channel = "waist.command"
        measure = "{measure}"
        from_s = 2
        to_s = 13
        at_most_rad = 0.15
    """
    player = played(scenario_of(tmp_path, text))
    assert player.verdicts[0].value == pytest.approx(expected, abs=1e-5)
    assert player.passed == (expected <= 0.15)


def test_a_requirement_that_the_run_never_reached_fails(tmp_path):
    requirement = 'requirement = [{ channel = "tool.x", measure = "peak", at_most = 9 }]'
    player = ScenarioPlayer(scenario_of(tmp_path, HEAD + requirement))
    player.engine.advance(1999)
    player.poll()
    player.finish()
    assert not player.passed
    assert "did not cover" in player.verdicts[0].describe()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("command = [{ at_s = 3, stop = true }]", "command number 1, at 3 s: at_s cannot be 3; choose 0 to 2"),
        ("command = [{ at_s = 2, stop = true }]", "has ended by then"),
        ("command = [{ at_s = 1, stop = false }]", "choose true"),
        (
            "command = [{ at_s = 0, mode = { joint = 'waist', mode = 'limp' } },"
            "{ at_s = 1, trajectory = 'trajectory_v1.csv' }]",
            "waist is in limp mode",
        ),
        ("command = [{ at_s = 1 }]", "does nothing"),
        ("command = [{ at_s = 1, stop = true, reset = true }]", "both given"),
        ("command = [{ at_s = 1, mvoe = {} }]", "did you mean 'move'"),
        ("command = [{ at_s = 1, move = { elbow = 3 } }]", "write elbow_deg"),
        ("command = [{ at_s = 1, move = { elbow_deg = 300 } }]", "out of range"),
        ("command = [{ at_s = 1, pose = 'hmoe' }]", "did you mean 'home'"),
        ("command = [{ at_s = 1, servo = { joint = 'elbow', kp = -1 } }]", "kp of elbow cannot be -1"),
        ("command = [{ at_s = 1, signal = { joint = 'elbow', shape = 'sine' } }]", "needs amplitude_deg"),
        ("command = [{ at_s = 1, trajectory = 'lost.csv' }]", "lost.csv"),
        ("command = [{ at_s = 1, points = { time_s = [0, 1], waist_deg = [1] } }]", "must be 2 numbers"),
        ("command = [{ at_s = 1, pose = 'home' }, { at_s = 0, stop = true }]", "number 1, at 1 s: the arm is stopped"),
        ("start = { joints = { elbow_deg = 300 } }", "out of range"),
        ("requirement = [{ channel = 'elbow.eror', measure = 'peak', at_most_deg = 1 }]", "'elbow.error'"),
        ("requirement = [{ channel = 'elbow.error', measure = 'peak', at_most = 1 }]", "write at_most_deg or"),
        ("requirement = [{ channel = 'tool.x', measure = 'peak', at_most_deg = 1 }]", "write at_most$"),
        ("requirement = [{ channel = 'tool.x', measure = 'peak' }]", "no bound"),
        ("requirement = [{ channel = 'tool.x', measure = 'peak', from_s = 2, at_most = 1 }]", "leaves no sample"),
    ],
)
def test_mistakes_are_named_before_anything_runs(tmp_path, text, message):
    with pytest.raises(met.MetError, match=rf"scenario\.toml: .*{message}"):
        scenario_of(tmp_path, HEAD + text)


def test_a_duration_past_the_limit_is_refused(tmp_path):
    with pytest.raises(met.MetError, match="to 86400 s"):
        scenario_of(tmp_path, HEAD.replace("= 2", "= 1e9"))


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from(["", "0", "-1", "1e300", "nan", '""', "[]", "{}", "true", '"\\u0000"']))
def test_damage_gives_a_refusal_or_a_scenario(tmp_path_factory, seed, value):
    starts = [k + 2 for k in range(len(SAMPLE)) if SAMPLE.startswith("= ", k) and SAMPLE[k + 2] not in "{["]
    start = np.random.default_rng(seed).choice(starts)
    end = min(filter(lambda k: k > 0, (SAMPLE.find(mark, start) for mark in (",", " }", "\n"))))
    try:
        scenario = scenario_of(tmp_path_factory.getbasetemp(), SAMPLE[:start] + value + SAMPLE[end:])
    except met.MetError:
        return
    assert ScenarioPlayer(scenario).engine.advance(10)


def test_what_was_done_is_saved_as_a_scenario_that_repeats_it(tmp_path):
    sample = read_scenario(SAMPLES / "scenario_v1.toml")
    engine = new_engine(sample.model, sample.start, sample.gravity, sample.step)
    for tick, command in sample.commands[:-2]:
        engine.advance(tick - engine.tick)
        engine.submit(command)
    engine.advance(100)
    save_as_scenario(Session(engine), ArmSource("puma560"), tmp_path / "done.toml")
    assert_same_bits(last_minute(played(read_scenario(tmp_path / "done.toml")).engine), last_minute(engine))


def test_a_saved_scenario_begins_at_the_last_reset_with_the_gains_of_then(tmp_path):
    (tmp_path / "arms").mkdir()
    load("planar3").save(tmp_path / "arms" / "mine.toml")
    engine = new_engine(met.load(tmp_path / "arms" / "mine.toml")._model)
    engine.submit(commands.SetServo("elbow", {"kp": 700.0}), commands.Move({"elbow": 0.1}))
    engine.advance(500)
    engine.submit(commands.SetServo("elbow", {"kd": 40.0}), commands.Reset())
    engine.advance(30_250)
    engine.submit(commands.Move({"elbow": 0.4}))
    engine.advance(1000)
    save_as_scenario(Session(engine), ArmSource(str(tmp_path / "arms" / "mine.toml")), tmp_path / "done.toml")

    assert 'arm = "arms/mine.toml"' in (tmp_path / "done.toml").read_text()
    scenario = read_scenario(tmp_path / "done.toml")
    gains = commands.SetServo("elbow", {"kp": 700.0, "kd": 40.0})
    assert scenario.commands == ((0, gains), (30_250, commands.Move({"elbow": 0.4})))
    ours, theirs = (last_minute(each)["elbow.torque"][-1000:] for each in (played(scenario).engine, engine))
    assert_array_equal(ours.round(9), theirs.round(9))


def test_the_base_and_the_bending_can_be_switched_from_the_start(tmp_path):
    head = 'format = 1\narm = "ssrms"\nduration_s = 1\n'
    plain, switched = (scenario_of(tmp_path, head + more).model for more in ("", 'base = "floating"\nflexible = true'))
    assert (plain.base.kind, plain.flexible, switched.base.kind, switched.flexible) == (
        "fixed",
        False,
        "floating",
        True,
    )
    scenario = read_scenario(tmp_path / "scenario.toml")
    save_as_scenario(ScenarioPlayer(scenario).session, scenario.source, tmp_path / "saved.toml")
    saved = read_scenario(tmp_path / "saved.toml").model
    assert (saved.base.kind, saved.flexible) == ("floating", True)
    with pytest.raises(met.MetError, match="has a beam"):
        scenario_of(tmp_path, HEAD + "flexible = true")


def test_a_joint_with_several_freedoms_needs_no_quotes(tmp_path):
    (tmp_path / "ball.toml").write_text(
        'format = 1\nname = "ball"\ntool = "b"\n[[link]]\nname = "a"\n[[link]]\nname = "b"\nmass = 1\n'
        'inertia = { xx = 1, yy = 1, zz = 1 }\n[[joint]]\nname = "hip"\ntype = "universal"\nparent = "a"\nchild = "b"\n'
        "effort_limit = 10\n"
    )
    text = 'format = 1\narm = "ball.toml"\nduration_s = 1\nstart.joints = { hip.x_deg = 5 }\n'
    scenario = scenario_of(tmp_path, text + "command = [{ at_s = 0, move = { hip.y_rad = 0.1 } }]")
    assert (scenario.start[0], scenario.commands) == (math.radians(5), ((0, commands.Move({"hip.y": 0.1})),))


def test_a_scenario_saved_in_a_linked_folder_finds_its_arm(tmp_path):
    (tmp_path / "disk/deep").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "disk/deep")
    load("planar3").save(tmp_path / "mine.toml")
    save_as_scenario(
        Session(new_engine(load("planar3")._model)), ArmSource(str(tmp_path / "mine.toml")), tmp_path / "link/a.toml"
    )
    assert read_scenario(tmp_path / "link/a.toml").model.name == "Planar 3"


@pytest.mark.parametrize("measure", MEASURES)
def test_a_sample_that_is_not_a_number_passes_nothing(measure):
    verdict = Verdict(Requirement("a", measure, range(4), at_most=1.0), 0.001)
    verdict.take(0, np.zeros(2))
    verdict.take(2, np.array([5.0, math.nan]))
    assert not verdict.passed
    assert verdict.judgement().value is None

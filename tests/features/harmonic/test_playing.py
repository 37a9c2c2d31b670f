"""The set point is checked against closed forms, and its limits by differences of the recorded command."""

import math
from dataclasses import replace

import numpy as np
import pytest

import met_gui as met
from met_gui.engine.commands import Move
from met_gui.features.harmonic.commands import (
    EndMotion,
    HoldMotions,
    PlayMotion,
    SetAmplitudes,
    Trigger,
    blend,
)
from met_gui.features.harmonic.readback import playing
from met_gui.features.harmonic.state import MOST_MOTIONS
from met_gui.model.loading import model_path
from met_gui.motion.harmonic.pattern import Pattern
from met_gui.servo.records import Status
from support.arms import load
from support.benches import bench, faults, home_of
from support.runs import SAMPLES, assert_same_bits
from support.waiting import wait_until

RATE, ACCELERATION, RANGE = math.radians(80), 5.0, math.radians(160)  # of the PUMA's waist, whose home is 0


def wave(constant=0.0, sine=0.0, cosine=0.0, hz=0.5, joint="waist"):
    return Pattern(1 / hz, True, (hz,), {joint: (constant, sine, cosine)})


def one_shot(first, last, length=1.0):
    return Pattern(length, False, (0.5 / length,), {"waist": ((first + last) / 2, 0.0, (first - last) / 2)})


BUMP = Pattern(0.5, False, (2.0,), {"waist": (0.01, 0.0, -0.01)})


@pytest.fixture
def sim():
    with met.Simulation(load("puma560"), solid=False) as sim:
        yield sim


def play(sim, seconds, *timed):
    """Run with commands, each at 0 or given as (time, command)."""
    timed = [each if isinstance(each, tuple) else (0.0, each) for each in timed]
    sim._engine.schedule([(sim._engine.tick + round(time * 1000), command) for time, command in timed])
    return sim.run(seconds)


def assert_within_limits(command):
    assert np.abs(command).max() <= RANGE + 1e-12
    assert np.abs(np.diff(command)).max() <= 1e-3 * RATE * (1 + 1e-9)
    assert np.abs(np.diff(command, 2)).max() <= 1e-6 * ACCELERATION * 1.001


def notices(run):
    return [event.text for event in run.events if event.kind == "notice"]


def test_patterns_add_exactly_with_amplitude_phase_start_end_and_fades(sim):
    first = PlayMotion("a", wave(0.05, 0.1), 0.8, math.pi / 2, start=0.5, end=7.0, fade_in=2.0, fade_out=2.0)
    run = play(sim, 8.0, first, PlayMotion("b", wave(0.02, 0.0, -0.02, hz=1.0), relative=True))
    t, command = run.time, run["waist.command"]
    gain = 0.8 * np.interp(t, [0.5, 2.5, 5, 7], [0, 1, 1, 0])
    error = command - gain * (0.05 + 0.1 * np.cos(math.pi * (t - 0.5))) - 0.02 * (1 - np.cos(math.tau * t))
    corners = np.abs(t[:, None] - [0.5, 2.5, 5, 7]).min(axis=1) < 0.1  # which the acceleration limit rounds
    assert np.abs(error[~corners]).max() < 1e-10
    assert np.abs(error).max() < 1e-3
    assert np.abs(run["waist.error"]).max() < 5e-3
    assert run["waist.pattern"] == pytest.approx(command)
    assert sim.motions == {"b": 1.0}
    assert not notices(run)
    assert_within_limits(command)


def test_a_far_motion_is_reached_and_left_within_the_limits(sim):
    run = play(sim, 9.0, PlayMotion("far", wave(2.0, 0.2)), (5.0, EndMotion("far", 0.0)))
    command, t = run["waist.command"], run.time
    assert_within_limits(command)
    assert command[3000:5000] == pytest.approx(2 + 0.2 * np.sin(math.pi * t[3000:5000]), abs=1e-10)
    assert (command[-1], sim.motions, notices(run)) == (0.0, {}, [])
    assert not sim._engine._runtime.state.run["awake"][0]


def test_a_one_shot_waits_for_the_arm_and_leaves_it_at_its_end(sim):
    approach = play(sim, 0.5, PlayMotion("reach", one_shot(1.0, 0.5)))
    assert playing(sim._engine.readback).motions[0].state == "approaching"
    command = np.concatenate([approach["waist.command"], sim.run(3.0)["waist.command"]])
    assert_within_limits(command)
    begins = np.flatnonzero(command > 1 - 1e-10)[-1]
    assert command[begins : begins + 1000] == pytest.approx(0.75 + 0.25 * np.cos(math.pi * np.arange(1000) / 1000))
    assert (command[-1], sim._engine.readback.targets[0], sim.motions) == (pytest.approx(0.5), pytest.approx(0.5), {})


def test_blended_one_shots_of_two_lengths_end_between_their_ends(sim):
    run = play(sim, 3.0, PlayMotion("a", one_shot(0, 0.4), 0.25), PlayMotion("b", one_shot(0, -0.4, 2.0), 0.75))
    assert run["waist.command"][-1] == pytest.approx(0.25 * 0.4 - 0.75 * 0.4)


def test_a_dragged_blend_never_jumps(sim):
    drag = [(2 + k / 30, blend("a", "b", 1 - k / 40)) for k in range(31)]
    run = play(sim, 6.0, PlayMotion("a", wave(0.3, 0.1)), PlayMotion("b", wave(-0.2, 0.0, 0.1), 0.0), *drag)
    t = run.time[4000:]
    expected = 0.25 * (0.3 + 0.1 * np.sin(math.pi * t)) + 0.75 * (-0.2 + 0.1 * np.cos(math.pi * t))
    assert run["waist.command"][4000:] == pytest.approx(expected, abs=1e-10)
    assert_within_limits(run["waist.command"])
    assert sim.motions == {"a": 0.25, "b": 0.75}


def test_a_relative_motion_rides_on_a_move(sim):
    alone = play(met.Simulation(load("puma560")), 3.0, (1.0, Move({"waist": 0.1})))["waist.command"]
    run = play(sim, 3.0, PlayMotion("a", wave(0.05, 0, -0.05), relative=True), (1.0, Move({"waist": 0.1})))
    assert run["waist.command"] - alone == pytest.approx(0.05 * (1 - np.cos(math.pi * run.time)), abs=1e-9)


def test_clipping_at_the_range_is_gentle_and_told_once(sim):
    run = play(sim, 9.0, PlayMotion("a", wave(2.6, 0.4)))
    assert_within_limits(run["waist.command"])
    assert run["waist.command"].max() == pytest.approx(RANGE)
    assert [text for text in notices(run) if "hard stop" not in text] == [
        "The motion of waist is clipped at the end of its range; lower the amplitude"
    ]
    assert (run["waist.status"].astype(int) & Status.COMMAND_CLIPPED).any()
    assert 0 < run["patterns.clipped"].mean() < 0.5


@pytest.mark.parametrize(("room", "touches"), [(0.0, True), (math.radians(0.1), False)])
def test_a_clipped_joint_touches_only_a_stop_that_lies_at_its_limit(tmp_path, room, touches):
    stop = 100 + math.degrees(room)
    text = model_path("puma560").read_text("utf-8")
    limits = "limits_deg = [-100, 100]"
    (tmp_path / "arm.toml").write_text(text.replace(limits, f"{limits}\nstops_deg = [{-stop}, {stop}]"), "utf-8")
    with met.Simulation(met.load(tmp_path / "arm.toml")) as sim:
        run = play(sim, 6.0, PlayMotion("a", wave(1.2, 1.0, hz=0.25, joint="wrist_bend")))
    touching = np.flatnonzero(run["wrist_bend.status"].astype(int) & Status.HARD_STOP)
    assert run["wrist_bend.command"].max() == pytest.approx(math.radians(100))
    assert bool(len(touching)) == touches
    assert np.abs(run["wrist_bend.rate"][touching - 1]).max(initial=0.0) < math.radians(5)


def test_clipping_to_the_rate_limit_is_told(sim):
    run = play(sim, 2.0, PlayMotion("a", wave(0, 0.8, hz=1.0)))
    assert np.abs(np.diff(run["waist.command"])).max() == pytest.approx(1e-3 * RATE)
    assert "rate limit" in notices(run)[0]
    assert playing(sim._engine.readback).clipped == {"waist": "rate"}


@pytest.mark.parametrize("seed", range(6))
def test_no_run_of_commands_breaks_the_limits(sim, seed):
    rng, timed = np.random.default_rng(seed), [PlayMotion(name, wave(), 0.0) for name in "ab"]
    for time in np.sort(rng.uniform(0, 10, 25)).tolist():
        name, at, fade = "ab"[rng.integers(2)], rng.uniform(-3.5, 3.5), float(rng.choice([0.0, 0.7]))
        choices = [
            PlayMotion(name, wave(at, 0.1, hz=0.25), fade_in=fade, phase=at),
            PlayMotion(name, one_shot(at, at - 0.2, 2.0)),
            SetAmplitudes({name: at / 3}, fade),
            EndMotion(name, fade),
            HoldMotions(),
        ]
        timed.append((time, choices[rng.integers(len(choices))]))
    assert_within_limits(play(sim, 11.0, *timed)["waist.command"])


@pytest.mark.parametrize(("bound", "fired"), [({"above": 0.05}, 2), ({"above": 0.15}, 0), ({"below": 0.15}, 2)])
def test_a_trigger_looks_at_its_channel_at_its_phase(sim, bound, fired):
    trigger = Trigger("walk", math.pi / 2, "wrist_roll.position", **bound)
    run = play(sim, 4.0, PlayMotion("walk", wave(0, 0.1, joint="wrist_roll")), PlayMotion("fix", BUMP, trigger=trigger))
    since = (run.time - 0.501) % 2
    expected = np.where(since < 0.5, 0.01 * (1 - np.cos(2 * math.tau * since)), 0.0)
    assert run["waist.command"] == pytest.approx(expected * bool(fired), abs=1e-5)
    assert [event.time for event in run.events if event.kind == "notice"] == [0.5, 2.5][:fired]
    assert all(f"is {run['wrist_roll.position'][500]:.4g} rad" in text for text in notices(run)[:1])
    assert (playing(sim._engine.readback).motions[1].state, playing(sim._engine.readback).motions[1].fired) == (
        "armed",
        fired,
    )


def test_stop_and_reset_end_everything(sim):
    play(sim, 1.0, PlayMotion("a", wave(0.5, 0.1)), PlayMotion("later", wave(1.0), start=1.5))
    sim.emergency_stop()
    with pytest.raises(met.MetError, match="stopped"):
        sim.play_motion(SAMPLES / "motion_v1.toml")
    sim.clear_stop()
    held = sim.run(2.0)["waist.command"]
    assert (np.ptp(held), sim.motions) == (0.0, {})
    assert held[0] == pytest.approx(0.5, abs=0.01)
    play(sim, 1.0, PlayMotion("a", wave(0.5, 0.1)))
    sim.reset()
    assert not sim.run(1.0)["waist.command"].any()


def test_a_joint_that_was_braked_does_not_start_again(sim):
    play(sim, 1.0, PlayMotion("a", wave(0.0, 0.1)))
    sim.set_mode("waist", "brake")
    assert "servo is off" in notices(sim.run(0.5))[0]
    sim.set_mode("waist", "position")
    assert np.ptp(sim.run(1.0)["waist.command"]) == 0.0


def test_the_limit_on_motions_is_a_refusal(sim):
    for number in range(MOST_MOTIONS):
        sim._engine.submit(PlayMotion(f"né {number}", wave(0.001)))
    with pytest.raises(met.MetError, match="32 motions"):
        sim._engine.submit(PlayMotion("more", wave(1.0)))
    assert sim.run(1.0)["waist.command"][-1] == pytest.approx(0.032)
    assert list(sim.motions) == [f"né {number}" for number in range(MOST_MOTIONS)]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda sim: sim.set_amplitude("wav", 1), "did you mean 'wave'"),
        (lambda sim: sim.set_amplitude("wave", math.nan), "amplitude"),
        (lambda sim: sim.blend("wave", "wave", 0.5), "itself"),
        (lambda sim: sim.play_motion(SAMPLES / "motion_v1.toml", start=2, end=1), "the end"),
        (lambda sim: sim.play_motion(SAMPLES / "motion_v1.toml", name="x" * 99), "84 bytes"),
        (lambda sim: sim.play_motion(SAMPLES / "motion_v1.toml", trigger={"chanel": 1}), "a trigger maps"),
        (lambda sim: sim.play_motion(SAMPLES / "scenario_v1.toml"), "is a scenario"),
    ],
)
def test_bad_calls_are_explained(sim, call, words):
    sim.play_motion(SAMPLES / "motion_v1.toml")
    with pytest.raises(met.MetError, match=words):
        call(sim)
    assert sim.motions == {"wave": 1.0}


def test_a_recording_repeats_from_the_start_and_from_the_middle(sim, tmp_path):
    sim.run(0.1)
    fix = PlayMotion("fix", BUMP, trigger=Trigger("a", 1.0, "tool.z", above=-9.0))
    first = play(sim, 1.0, (0.1, PlayMotion("a", wave(0.3, 0.1), fade_in=2.0)), (0.2, fix))
    second = play(sim, 3.0, (0.5, SetAmplitudes({"a": 0.3})), (1.0, replace(fix, amplitude=2.0)), (2.5, EndMotion()))
    for number, run in enumerate((first, second)):
        run.save(tmp_path / f"{number}.mcap")
        assert_same_bits(met.read_recording(tmp_path / f"{number}.mcap").repeat(), run)
        assert notices(run)


def test_a_routed_joint_plays_too():
    pattern = wave(home_of("puma560") + 0.1, 0.0, -0.1, joint="elbow")
    with bench() as (sim, _):
        sim._engine.submit(PlayMotion("a", pattern))
        run = sim.run(1.3)
    assert run["elbow.routed"].all()
    assert not faults(run)
    assert np.ptp(run["elbow.device_position"]) == pytest.approx(0.2, abs=0.02)
    assert_same_bits(run.repeat(), run)


@pytest.mark.filterwarnings("ignore:.*The emulated")
def test_a_joint_whose_device_stalls_leaves_the_motion():
    home = home_of("puma560")
    with bench("puma560", "--travel", home - 0.3, home + 0.05) as (sim, _):
        sim._engine.submit(PlayMotion("a", wave(home + 0.3, 0.0, -0.3, hz=0.2, joint="elbow")))
        wait_until(lambda: not playing(sim._engine.readback).motions[0].joints)
        run = sim.run(0.5)
    assert "elbow leaves the motions that are playing, since its device has stalled" in notices(run)
    assert np.ptp(run["elbow.command"][-100:]) == 0.0

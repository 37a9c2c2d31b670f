import math
import time

import numpy as np
import pytest

import met_gui as met
from met_gui.features.cartesian.commands import Accommodate, SetGuard, Track, Waypoint
from met_gui.features.cartesian.feature import FEATURE
from met_gui.recording.run import last_minute
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario, read_waypoints
from met_gui.scenario.scenario import ArmSource
from met_gui.scenario.writer import save_as_scenario, save_waypoints
from support.arms import load
from support.benches import hand_over
from support.flights import shifted
from support.runs import SAMPLES, assert_same_bits


def played(path):
    player = ScenarioPlayer(read_scenario(path))
    player.run()
    return player


def test_the_sample_has_every_command_and_is_written_and_recorded_whole(tmp_path):
    player = played(SAMPLES / "scenario_flying_v1.toml")
    assert player.passed
    for_berthing = {Accommodate, SetGuard, Track}  # which the sample of contact has
    assert {type(command) for _, command in player.scenario.commands} == set(FEATURE.commands) - for_berthing
    save_as_scenario(player.session, ArmSource("pa10"), tmp_path / "again.toml")
    assert read_scenario(tmp_path / "again.toml").commands == player.scenario.commands
    last_minute(player.engine).save(tmp_path / "run.mcap")
    opened = met.read_recording(tmp_path / "run.mcap")
    assert set(opened["flying.mode"]) == set(range(6))
    assert_same_bits(opened.repeat(), opened)


@pytest.mark.parametrize("first", ["follow", "move_tool", "fly"])
def test_a_recording_begun_in_mid_flight_repeats_bit_for_bit(tmp_path, first):
    arm = load("pa10")
    pose = arm.pose(arm.home)
    with met.Simulation(arm) as sim:
        sim.set_steering(goal="dexterous")
        getattr(sim, first)([0.1, 0.3, 0.1] if first == "fly" else shifted(pose, [0.0, 0.9, 0.0]))
        sim.run(0.103)
        sim.record(tmp_path / "run.mcap")
        sim.start()
        time.sleep(0.1)
        for k in range(20):
            sim.follow(shifted(pose, [0.0, 0.02 * k, 0.0]))
            time.sleep(0.01)
        sim.stop_recording()
    opened = met.read_recording(tmp_path / "run.mcap")
    assert_same_bits(opened.repeat(), opened)


def test_waypoints_are_kept_as_a_scenario_that_plays_them(tmp_path):
    arm = load("puma560")
    pose = arm.pose(arm.home)
    stops = [Waypoint.at(shifted(pose, [0, 0.2, 0]), pause=1.0), Waypoint.at(pose[:3, 3] - 0.1, speed=0.2)]
    save_waypoints(arm._model, ArmSource("puma560"), arm.home, stops, tmp_path / "taught.toml")
    assert read_waypoints(tmp_path / "taught.toml") == stops
    run = last_minute(played(tmp_path / "taught.toml").engine)
    assert [run[f"tool.{axis}"][-1] for axis in "xyz"] == pytest.approx(pose[:3, 3] - 0.1, abs=1e-3)
    with pytest.raises(met.MetError, match="has no waypoints"):
        read_waypoints(SAMPLES / "scenario_v1.toml")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (lambda sim: sim.fly([0, math.nan, 0]), "finite"),
        (lambda sim: sim.fly([1e300, 0, 0]), "linear velocity"),
        (lambda sim: sim.fly(frame="tol"), "did you mean 'tool'"),
        (lambda sim: sim.fly(duration=math.inf), "duration"),
        (lambda sim: sim.jog("elbow", "fast"), "must be a number"),
        (lambda sim: sim.follow(np.ones((4, 4))), "last row"),
        (lambda sim: sim.move_tool(), "needs a pose"),
        (lambda sim: sim.move_tool([0, 0, 1], speed=0), "speed"),
        (lambda sim: sim.move_tool(*[[0, 0, 1]] * 101), "1 to 100 waypoints"),
        (lambda sim: sim.set_steering(goal="midrange"), "did you mean 'mid-range'"),
        (lambda sim: sim.set_steering(locked=["knee"]), "unknown joint"),
        (lambda sim: (sim.emergency_stop(), sim.fly([0.1, 0, 0])), "stopped"),
    ],
)
def test_bad_commands_are_refused_and_change_nothing(command, message):
    sim = met.Simulation(load("pa10"))
    with pytest.raises(met.MetError, match=message):
        command(sim)
    assert (sim.flight.mode, sim.flight.goal, sim.flight.locked) == ("idle", "none", ())


def test_a_reset_ends_the_flight_and_keeps_the_settings():
    sim = met.Simulation(load("pa10"))
    sim.set_steering(locked="shoulder_roll", method="Damped")
    sim.fly([0.1, 0, 0], duration=9.0)
    sim.run(0.5)
    sim.reset()
    assert np.ptp(sim.run(0.5)["elbow.command"]) == 0
    assert (sim.flight.mode, sim.flight.locked, sim.flight.method) == ("idle", ("shoulder_roll",), "damped")


def test_a_leading_device_ends_the_flight():
    with met.Simulation(load("planar3")) as sim:
        sim.halt()
        sim.route("elbow", "agilent-34401a", role="leader", resource="emulator")
        sim.fly([0.0, 0.0, 0.01], duration=30.0)
        sim.engage("elbow")
        sim.run(0.1)
        assert sim.flight.mode == "idle"
        with pytest.raises(met.MetError, match="elbow is owned by a leading device"):
            sim.fly([0.0, 0.0, 0.01])


def test_a_joint_that_is_routed_to_an_emulator_flies_with_the_rest():
    with met.Simulation(load("planar3")) as sim:
        sim.halt()
        sim.route("elbow", "bench-servo", role="follower", resource="emulator")
        hand_over(sim, "elbow")
        sim.fly([0.0, 0.0, -0.05], duration=1.0)
        run = sim.run(2.0)
    moved = [run[f"elbow.{name}"][-1] - run[f"elbow.{name}"][0] for name in ("command", "device_position")]
    assert run["elbow.routed"].all()
    assert abs(moved[0]) > 0.02
    assert moved[1] == pytest.approx(moved[0], abs=0.005)


def test_the_lag_of_a_jammed_joint_is_never_excused():
    arm = met.load("pa10")
    sim = met.Simulation(arm)
    sim.set_fault("elbow", "jam")
    sim.move({"elbow": arm.home[arm.joints.index("elbow")] - 0.5})
    commanded = sim.run(3.0)
    target = arm.pose([commanded[f"{joint}.command"][-1] for joint in arm.joints])
    target[2, 3] -= 0.05
    sim.move_tool(target)
    with pytest.warns(RuntimeWarning, match="left its path"):
        told = " ".join(event.text for event in sim.run(5.0).events)
    assert "has reached" not in told
    assert "elbow is jammed" in told

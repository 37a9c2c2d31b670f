import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.engine.commands import PlayTrajectory, SetSignal
from support.arms import columns, flywheel, load
from support.robot_data import example_urdf

WHEEL = {"limits": (-2.0, 2.0), "drive": {"rate_limit": 1.5, "acceleration_limit": 4.0}, "kp": 5e3, "kd": 200.0}


@pytest.fixture
def sim():
    return met.Simulation(flywheel(**WHEEL))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-2.0, 2.0), st.floats(0.0, 1.5)), min_size=1, max_size=8))
def test_however_a_target_is_dragged_the_profile_keeps_its_limits_and_arrives(drags):
    sim, commands = met.Simulation(flywheel(**WHEEL)), []
    for target, pause in drags:
        sim.move({"axle": target})
        commands.append(sim.run(pause)["axle.command"])
    command = np.concatenate([[0.0], *commands, sim.run(6.0)["axle.command"]])
    assert np.abs(command).max() <= 2.0 + 1e-12
    assert np.abs(np.diff(command)).max() <= 1.5e-3 * (1 + 1e-9)
    assert np.abs(np.diff(command, 2)).max() <= 4.0e-6 * (1 + 1e-6)
    assert command[-1] == drags[-1][0]


def test_a_move_is_little_slower_than_the_limits_allow(sim):
    sim.move({"axle": 2.0})
    run = sim.run(3.0)
    fastest = 2.0 / 1.5 + 1.5 / 4.0
    assert fastest < run.time[np.argmax(run["axle.command"] == 2.0)] < fastest + 0.3


def test_joints_of_one_move_go_in_a_straight_line():
    arm = load("puma560")
    sim, travel = met.Simulation(arm), np.array([0.9, 0.3, -0.2, 0.01, -0.4, 2.0])
    sim.move(dict(zip(arm.joints, arm.home + travel, strict=True)))
    shares = (columns(sim.run(3.0), arm, "command") - arm.home) / travel
    assert np.ptp(shares, axis=1).max() < 1e-6
    assert_allclose(shares[-1], 1.0)


def test_sine_and_square_signals(sim):
    sim._engine.submit(SetSignal("axle", "sine", 0.1, 2.0))
    run = sim.run(1.0)
    assert_allclose(run["axle.command"], 0.1 * np.sin(4 * np.pi * run.time), atol=1e-8)
    sim._engine.submit(SetSignal("axle", "square", 0.1, 2.0))
    square = sim.run(1.1)["axle.command"]
    assert_allclose(square[:1000], np.tile(np.repeat([0.1, -0.1], 250), 2), atol=2e-3)
    sim._engine.submit(SetSignal("axle", "off"))
    back = sim.run(1.0)["axle.command"]
    assert back[0] == pytest.approx(0.1)
    assert np.abs(np.diff(back)).max() < 1.5e-3
    assert back[-1] == 0.0


def test_a_signal_is_clipped_at_the_limit(sim):
    sim.set_target("axle", 1.95)
    sim._engine.submit(SetSignal("axle", "sine", 0.2, 1.0))
    assert sim.run(1.0)["axle.command"].max() == 2.0


def test_a_trajectory_is_approached_and_then_passes_through_its_points(sim):
    points = (0.5, 0.9, 0.9, 0.2)
    sim._engine.submit(PlayTrajectory((10.0, 10.5, 11.0, 12.5), {"axle": points}))
    command = sim.run(5.0)["axle.command"]
    start = np.argmax(command == 0.5)
    assert np.abs(np.diff(command[:start])).max() <= 1.5e-3
    assert_allclose(command[[start, start + 500, start + 1000, start + 2500, -1]], [*points, 0.2], atol=1e-12)
    assert command.max() <= 0.9


def test_a_move_ends_a_trajectory(sim):
    sim._engine.submit(PlayTrajectory((0.0, 10.0), {"axle": (0.0, 2.0)}))
    sim.run(1.0)
    sim.move({"axle": -1.0})
    assert sim.run(4.0)["axle.command"][-1] == -1.0


def test_a_mimic_joint_follows_its_leaders_command():
    arm = load(example_urdf("panda"))
    sim = met.Simulation(arm, solid=False)  # with its joints at zero, a finger opens into the forearm
    sim.move({"panda_finger_joint1": 0.03})
    run = sim.run(2.0)
    assert_allclose(run["panda_finger_joint2.command"], run["panda_finger_joint1.command"], atol=0)
    assert run["panda_finger_joint2.position"][-1] == pytest.approx(0.03, abs=3e-4)
    with pytest.raises(met.MetError, match="command panda_finger_joint1 instead"):
        sim.move({"panda_finger_joint2": 0.01})


def test_a_mimic_joint_starts_where_its_linkage_puts_it():
    arm = load(example_urdf("panda"))
    run = met.Simulation(arm, [*arm.home[:-2], 0.01, 0.04]).run(0.1)
    assert_allclose(run["panda_finger_joint2.position"], 0.01, atol=1e-8)


@pytest.mark.parametrize("lead", [0.1, 0.15, 0.25])
def test_leaving_a_trajectory_that_is_too_fast_keeps_the_limits(sim, lead):
    sim._engine.submit(PlayTrajectory((0.0, 0.3), {"axle": (0.0, 1.95)}))
    assert "4.33 times the rate limit" in sim.run(lead).events[1].text
    sim.move({"axle": 0.0})
    command = sim.run(4.0)["axle.command"]
    assert command.max() <= 2.0
    assert np.abs(np.diff(command)).max() <= 1.5e-3 * (1 + 1e-9)
    assert command[-1] == 0.0


def test_a_trajectory_or_a_signal_for_a_braked_joint_is_refused(sim):
    sim.set_mode("axle", "brake")
    for command in (PlayTrajectory((0.0, 1.0), {"axle": (0.0, 1.0)}), SetSignal("axle", "sine", 0.1)):
        with pytest.raises(met.MetError, match="axle is in brake mode"):
            sim._engine.submit(command)

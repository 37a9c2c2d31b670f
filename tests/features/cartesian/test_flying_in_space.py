from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.model.geometry import Obstacle, Placement, Sphere, Visual
from met_gui.model.manipulator import Joint, Link, Manipulator, with_freedoms
from support.arms import columns, load
from support.flights import assert_within_limits, commanded_poses, off_line


def tool_path(run):
    return np.column_stack([run[f"tool.{axis}"] for axis in "xyz"])


def floating_pa10(payload=0.0):
    """Its base is about as heavy as the arm, so a plain Jacobian would be far out."""
    sim = met.Simulation(load("pa10"), gravity=[0, 0, 0])
    sim.set_base("floating", mass=60.0, inertia=[8, 9, 10, 0, 0, 0])
    if payload:
        sim.add_payload(payload, [0.1, 0.1, 0.1, 0, 0, 0], com=[0, 0, 0.1], held=True, known=True)
    return sim


@pytest.mark.parametrize("payload", [0.0, 10.0])
def test_on_a_floating_base_the_true_tool_takes_the_commanded_velocity(payload):
    sim, velocity = floating_pa10(payload), np.array([-0.02, 0.03, 0.02])
    sim.fly(velocity, frame="world", duration=4.0)
    run = sim.run(4.0)
    path = tool_path(run)
    assert_allclose((path[3500] - path[1500]) / 2.0, velocity, atol=3e-4)
    as_if_fixed = commanded_poses(run, load("pa10"), 1)[:, :3, 3]
    assert np.linalg.norm((as_if_fixed[3500] - as_if_fixed[1500]) / 2.0 - velocity) > 0.01


@pytest.mark.parametrize("how", ["move_tool", "follow"])
def test_on_a_floating_base_a_target_in_the_world_is_reached(how):
    sim, arm = floating_pa10(), load("pa10")
    target = arm.pose(arm.home)
    target[:3, 3] += (shift := np.array([-0.1, 0.1, 0.05]))
    getattr(sim, how)(target)
    run = sim.run(5.0)
    assert_allclose(tool_path(run)[-1], target[:3, 3], atol=5e-4)
    assert np.ptp(columns(run, arm, "command")[-500:], axis=0).max() < 1e-3
    if how == "move_tool":
        assert off_line(tool_path(run), target[:3, 3], shift) < 2e-3
        assert sim.flight.mode == "idle"
    assert_within_limits(arm, run)


def test_a_payload_turns_about_its_centre_of_mass():
    arm, centre = load("pa10"), [0.05, 0.0, 0.2]
    sim = met.Simulation(arm, gravity=[0, 0, 0], solid=False)
    sim.add_payload(2.0, [0.1, 0.1, 0.1, 0, 0, 0], com=centre, held=True)
    sim.fly(angular=[0.2, 0.1, 0.0], frame="payload", duration=2.0)
    poses = commanded_poses(sim.run(2.5), arm)
    assert np.ptp(poses @ [*centre, 1.0], axis=0).max() < 1e-4
    assert np.ptp(poses[:, :3, 3], axis=0).max() > 0.03


def test_the_elbow_keeps_clear_of_an_obstacle_in_flight():
    plain = load("pa10")
    elbow, pose = plain._model.joint("elbow").child, plain.pose(plain.home)
    centre = plain.pose(plain.home, elbow)[:3, 3] + (0.0, 0.14, 0.0)
    arm = met.Arm(replace(plain._model, obstacles=(Obstacle("lamp", Visual(Sphere(0.05), Placement(tuple(centre)))),)))
    sim = met.Simulation(arm)
    sim.set_steering(goal="clear")
    sim.fly(duration=3.0)
    run = sim.run(3.5)
    assert np.linalg.norm(arm.pose(columns(run, arm, "command")[-1], elbow)[:3, 3] - centre) > 0.25
    assert np.abs(commanded_poses(run, arm) - pose).max() < 1e-5


def test_ball_joints_are_solved_for():
    joints = [
        with_freedoms(Joint("hip", "spherical", "a", "b")),
        Joint("knee", "revolute", "b", "c", Placement((0.5, 0, 0)), (0, 1, 0)),
        with_freedoms(Joint("ankle", "spherical", "c", "d", Placement((0.4, 0, 0)))),
    ]
    arm = met.Arm(Manipulator("leg", tuple(Link(name, 1.0) for name in "abcd"), tuple(joints), "d"))
    for q in np.random.default_rng(8).uniform(-1.5, 1.5, (30, 7)):
        assert_allclose(arm.pose(arm.solve_ik(arm.pose(q), q + 0.3, near=True).q), arm.pose(q), atol=1e-8)


def test_ets7_finishes_a_line_in_the_world():
    arm = load("ets7")
    sim, target = met.Simulation(arm), arm.pose(arm.home)
    target[:3, 3] += (shift := np.array([0.1, -0.1, 0.1]))
    sim.move_tool(target)
    path = tool_path(sim.run(25.0))
    assert (sim.flight.mode, sim.flight.reason) == ("idle", "")
    assert off_line(path, target[:3, 3], shift) < 5e-3
    assert_allclose(path[-1], target[:3, 3], atol=2e-3)


def test_pressing_and_flying_take_the_arm_from_each_other():
    arm = load("pa10")
    sim, start = met.Simulation(arm), arm.pose(arm.home)[:3, 3]
    sim.constrain("surface", xyz=start - (0.0, 0.0, 0.005))
    sim.fly([0.0, 0.05, 0.0], duration=60.0)
    sim.run(0.5)
    sim.press(20.0)
    run = sim.run(4.0)
    assert not run["flying.mode"].any()
    assert run["contact1.force.z"][-2000:].mean() == pytest.approx(20.0, rel=0.15)  # at rest the joints stick and slip
    assert np.ptp(run["tool.y"]) < 0.005
    sim.fly([0.0, 0.0, 0.05], duration=1.0)
    run = sim.run(1.5)
    assert not run["press.wanted"][1:].any()
    assert tool_path(run)[-1] - tool_path(run)[0] == pytest.approx([0.0, 0.0, 0.05], abs=2e-3)

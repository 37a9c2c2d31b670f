"""The laws of the link, in virtual time."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import met_gui as met
from met_gui.devices.driver import StylusDemand
from met_gui.devices.drivers.phantom.device import Reading
from met_gui.devices.drivers.phantom.force_loop import TANK, PassiveSpring
from met_gui.model.geometry import Box, Obstacle, Placement, Visual
from support.arms import load
from support.stylus_bench import StylusBench

HAND_STIFFNESS = 400.0  # the emulator's


def tool(run, tick=-1):
    return np.array([run[f"tool.{axis}"][tick] for axis in "xyz"])


def reach(bench, hand, seconds=0.7):
    bench.run(seconds, lambda t: np.array(hand) * t / seconds)


def facing_a_wall(arm="pa10", delay=0.0):
    """The wall is 10 mm of the hand's travel below it."""
    bench = StylusBench(arm)
    bench.sim.add_wall(0.02)
    bench.sim.set_teleoperation(scale=2.0, delay=delay)
    bench.run(0.05 + delay)
    return bench


def pressing_hand(bench, force=2.0):
    return 0.0, -0.01 - force / bench.coupling.stiffness - force / HAND_STIFFNESS, 0.0


# The least stiffness is the highest that a plain spring at the device stood, at round trips of 1 and 10 ms.
@pytest.mark.parametrize(
    ("arm", "delay", "least", "most"),
    [
        ("pa10", 0.0, 1058, 1200),
        ("pa10", 0.01, 261, 400),
        ("pa10", 0.1, 20, 50),
        ("puma560", 0.0, 1058, 1200),
        ("phantom", 0.01, 261, 400),
    ],
)
def test_the_hand_presses_on_a_stiff_wall_with_two_newtons(arm, delay, least, most, record_property):
    bench = facing_a_wall(arm, delay)
    reach(bench, pressing_hand(bench))
    bench.run(0.5, pressing_hand(bench))
    run, tips, forces = bench.run(1.5)
    stiffness = forces[:, 1].mean() / (-0.01 - tips[:, 1].mean())
    record_property("figures", (forces[:, 1].mean(), np.ptp(tips, axis=0).max(), stiffness, run["wall.force"].mean()))
    assert forces[:, 1].mean() == pytest.approx(2.0, abs=0.06)
    assert np.ptp(tips, axis=0).max() < 2e-4
    assert least <= stiffness <= most
    assert 0.5 < run["wall.force"].mean() < 4.0  # the joints' friction holds the difference


def test_the_delay_may_jump_about_while_the_hand_taps_and_the_link_gives_no_energy():
    bench, rng, work = facing_a_wall(), np.random.default_rng(3), []
    for delay in [0.5, 0.0, 0.1, 0.0, *rng.uniform(0.0, 0.5, 4), 0.0]:
        bench.sim.set_teleoperation(delay=delay)
        _, tips, forces = bench.run(0.5, lambda t: (0.0, -0.025 + 0.02 * math.cos(4 * math.pi * t), 0.0))
        steps = np.diff(tips, axis=0)
        work.extend((forces[1:] * steps).sum(axis=1) - 2.0 * (steps**2).sum(axis=1) / 0.001)  # less its own damping
    assert np.cumsum(work).max() < TANK
    bench.run(1.0, (0.0, -0.016, 0.0))
    _, tips, forces = bench.run(0.5)
    assert np.ptp(tips, axis=0).max() < 2e-4
    assert forces[:, 1].min() > 0.5


def test_no_demands_make_the_spring_give_more_than_its_tank():
    rng, spring, work = np.random.default_rng(1), PassiveSpring(damping=0.0), 0.0
    for tick in range(4000):  # a plane that pushes whenever the tip retreats, which would pump energy without end
        tip, rate = 0.01 * math.sin(0.01 * tick), math.cos(0.01 * tick)
        demand = StylusDemand(normal=(1.0, 0.0, 0.0), level=0.05 * rate, stiffness=rng.uniform(100, 1000))
        force = spring.force(demand, Reading((tip, 0.0, 0.0), (0.0, 0.0, 0.0)), 3.3)[0]
        work += force * (0.01 * math.sin(0.01 * (tick + 1)) - tip)
    assert 0.5 * TANK < work < 1.1 * TANK


def test_the_added_delay_is_the_one_asked_for():
    def onset(delay):
        bench = facing_a_wall(delay=delay)
        run, _, forces = bench.run(0.6, (0.0, -0.03, 0.0))
        return np.argmax(run["wall.force"] > 0.0), np.argmax(forces[:, 1] > 0.0)

    assert np.subtract(onset(0.2), onset(0.0)) == pytest.approx((100, 200), abs=3)


@pytest.mark.parametrize("arm", ["pa10", "puma560", "phantom", "ets7"])
def test_the_tool_follows_in_scale_with_no_force_and_within_its_rate_limits(arm):
    bench = StylusBench(arm, coulomb=0.0)
    bench.sim.set_teleoperation(scale=1.5)
    start = tool(bench.run(0.02)[0])
    run, _, forces = bench.run(3.0 if arm == "ets7" else 0.8, (0.02, 0.01, -0.015))  # right, up and away
    assert tool(run) - start == pytest.approx(1.5 * np.array([0.015, -0.02, 0.01]), abs=5e-4)
    assert not forces.any()
    for joint in bench.engine.model.moving_joints:
        assert np.abs(np.diff(run[f"{joint.name}.command"])).max() <= 1.001e-3 * joint.drive.rate_limit


def test_a_target_out_of_reach_is_recovered_from():
    bench = StylusBench(coulomb=0.0)
    bench.sim.set_teleoperation(scale=15.0)
    start = tool(bench.run(0.02)[0])
    bench.run(2.0, (0.0, 0.0, -0.1))
    assert tool(bench.run(2.5, (0.0, 0.0, 0.0))[0]) == pytest.approx(start, abs=2e-3)


@pytest.mark.parametrize("by_button", [True, False])
def test_the_clutch_lets_the_hand_go_back(by_button):
    bench = StylusBench(coulomb=0.0)
    clutch = (lambda held: setattr(bench, "button", held)) if by_button else bench.sim.clutch
    bench.sim.set_teleoperation(scale=2.0, heading=math.pi / 2)
    start = tool(bench.run(0.02)[0])
    for held, hand in ((False, 0.02), (True, 0.0), (False, 0.02)):
        clutch(held)
        bench.run(0.01)
        run, _, _ = bench.run(0.5, (hand, 0.0, 0.0))
    assert tool(run) - start == pytest.approx((0.08, 0.0, 0.0), abs=1e-3)


@pytest.mark.parametrize("turns", [True, False])
def test_the_gimbal_turns_the_tool_if_asked(turns):
    bench, arm = StylusBench(), load("pa10")
    bench.sim.set_teleoperation(turns=turns)
    bench.run(0.02)
    bench.run(0.8, (0.0, 0.0, 0.0, 0.3, 0.0, 0.0))  # to the right, which is clockwise from above
    before, after = arm.pose(arm.home), arm.pose(bench.engine.readback.positions)
    turn = Rotation.from_matrix(after[:3, :3] @ before[:3, :3].T).as_rotvec()
    assert turn == pytest.approx((0.0, 0.0, -0.3 * turns), abs=3e-3)
    assert after[:3, 3] == pytest.approx(before[:3, 3], abs=5e-4)


def test_a_stylus_carried_sideways_does_not_turn_the_tool():
    bench, arm = StylusBench(), load("pa10")
    bench.sim.set_teleoperation(turns=True, scale=1.0)
    bench.run(0.02)
    bench.run(1.0, (0.05, 0.0, 0.0))
    assert bench.device.read().positions[6] > 0.15  # the gimbal has turned, as the turret has
    before, after = arm.pose(arm.home), arm.pose(bench.engine.readback.positions)
    assert Rotation.from_matrix(after[:3, :3] @ before[:3, :3].T).magnitude() < 3e-3


def test_a_surface_constraint_is_felt():
    bench = StylusBench()
    bench.sim.set_teleoperation(scale=2.0)
    bench.sim.constrain("surface", xyz=tool(bench.run(0.02)[0]) - (0, 0, 0.02), friction=0.2)
    reach(bench, pressing_hand(bench))
    _, tips, forces = bench.run(1.0, pressing_hand(bench))
    assert forces[500:].mean(axis=0) == pytest.approx((0.0, 2.0, 0.0), abs=0.1)
    assert np.ptp(tips[500:], axis=0).max() < 2e-4


@pytest.mark.parametrize("held", [False, True])
def test_a_solid_is_felt_through_the_tool_or_what_it_holds(held):
    """The table is 10 mm of the hand's travel below either."""

    def with_table(height, intended=()):
        model, table = load("pa10")._model, Visual(Box((0.3, 0.3, 0.02)), Placement((0.66, 0.0, height)))
        contact = replace(model.contact, intended=intended)
        bench = StylusBench(met.Arm(replace(model, obstacles=(Obstacle("table", table),), contact=contact)))
        if held:
            bench.sim.add_payload("Block, 1 kg", held=True, known=True)
        return bench

    gap = with_table(0.4).run(0.005)[0]["collision.scene_clearance"][-1]
    bench = with_table(0.4 + gap - 0.02, (("table", "*"),))
    bench.sim.set_teleoperation(scale=2.0)
    assert not bench.run(0.02)[2].any()
    reach(bench, pressing_hand(bench))
    run, tips, forces = bench.run(1.0, pressing_hand(bench))
    assert forces[500:].mean(axis=0) == pytest.approx((0.0, 2.0, 0.0), abs=0.1)
    assert np.ptp(tips[500:], axis=0).max() < 2e-4
    assert 0.5 < run["collision.mean_force"][500:].mean() < 4.0


def test_the_tool_goes_on_when_the_wall_is_taken_away():
    bench = facing_a_wall()
    pressed = tool(bench.run(0.8, (0.0, -0.04, 0.0))[0])
    bench.sim.remove_wall()
    run, _, forces = bench.run(1.2)
    assert tool(run)[2] == pytest.approx(pressed[2] - 0.06, abs=1e-3)
    assert not forces[-1].any()


@pytest.mark.parametrize("delay", [0.0, 0.2])
def test_the_hand_feels_the_weight_of_a_ball_that_it_carries(delay):
    bench = StylusBench()
    bench.sim.set_teleoperation(delay=delay)
    bench.sim.add_ball(mass=0.15, restitution=0.3)
    bench.sim.serve_ball(offset=(0, 0, 0.06))
    _, tips, forces = bench.run(2.5)
    assert forces[-1] == pytest.approx((0.0, -0.15 * 9.81, 0.0), abs=0.03)
    assert np.ptp(tips[-500:], axis=0).max() < 2e-4


def test_a_hand_dribbles_the_ball_higher_and_feels_each_hit():
    bench = StylusBench()
    bench.sim.set_teleoperation(scale=3.0)
    bench.sim.add_ball(restitution=0.95)
    room = bench.engine.readback.parts["ball_room"][0]

    def hand(_):  # down as the ball comes up to the paddle, and up again once it has left
        coming = room["velocity"][2] > 0.0 and room["position"][2] > 0.33
        return 0.0, -0.03 if coming else 0.0, 0.0

    run, _, forces = bench.run(4.0, hand)
    speed = np.abs(run["ball.velocity.z"][-1000:]).max()
    assert run["paddle.hits"][-1] >= 6
    assert speed**2 / (2 * 9.81) > 1.2 * run["ball.height"][0]  # the height that it would now reach
    assert forces[-1000:, 1].max() > 0.5

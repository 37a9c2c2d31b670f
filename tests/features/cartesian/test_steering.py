import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import met_gui as met
from support.arms import columns, load
from support.flights import assert_within_limits, commanded_poses, off_line, shifted


def start(name, q=None):
    """Nothing is solid, so that only the arm's own limits hinder it."""
    arm = load(name)
    return arm, met.Simulation(arm, q, solid=False), arm.pose(arm.home if q is None else q)


def drag(sim, targets):
    runs = []
    for target in targets:
        sim.follow(target)
        runs.append(sim.run(0.016))
    return runs


@pytest.mark.parametrize("frame", ["base", "tool"])
def test_the_tool_takes_the_commanded_twist(frame):
    arm, sim, _ = start("pa10")
    linear, angular = np.array([0.03, -0.05, 0.04]), np.array([0.1, 0.05, -0.1])
    sim.fly(linear, angular, frame, duration=2.0)
    run = sim.run(2.5)
    before, after = commanded_poses(run, arm, 1)[1000:1002]
    axes = before[:3, :3] if frame == "tool" else np.eye(3)
    assert_allclose((after - before)[:3, 3] / 0.001, axes @ linear, atol=1e-5)
    assert_allclose(
        Rotation.from_matrix(after[:3, :3] @ before[:3, :3].T).as_rotvec() / 0.001, axes @ angular, atol=1e-5
    )
    assert sim.flight.mode == "idle"
    assert_within_limits(arm, run)


@pytest.mark.parametrize("name", ["ssrms", "puma560", "pa10", "phantom", "planar3"])
def test_flying_into_any_limit_keeps_the_direction_says_why_and_can_come_back(name):
    rng = np.random.default_rng(6)
    for _ in range(1 if name == "ssrms" else 3):
        arm, sim, pose = start(name)
        way = arm.jacobian(arm.home)[:3] @ rng.normal(size=len(arm.home))
        way *= 5.0 / np.linalg.norm(way)
        seconds = 100.0 if name == "ssrms" else 8.0
        sim.fly(way, duration=seconds)
        out = sim.run(seconds)
        assert sim.flight.reason in ("joint limit", "singularity"), sim.flight
        assert sim.flight.text.startswith("Stopped: ")
        sim.move_tool(pose, speed=5.0)
        back = sim.run(seconds)
        poses = np.vstack([commanded_poses(run, arm, 50) for run in (out, back)])
        assert off_line(poses[:, :3, 3], pose[:3, 3], way) < 1e-4
        assert np.abs(poses[:, :3, :3] - pose[:3, :3]).max() < 1e-4
        assert_allclose(poses[-1], pose, atol=1e-5)
        assert_within_limits(arm, out, back)


def test_a_rate_ends_unless_it_is_renewed():
    arm, sim, pose = start("puma560")
    for _ in range(10):
        sim.fly([0, 0.05, 0])
        sim.run(0.1)
    run = sim.run(1.0)
    assert run["flying.mode"][140] == 1
    assert np.ptp(columns(run, arm, "command")[200:], axis=0).max() == 0
    assert commanded_poses(run, arm)[-1, 1, 3] - pose[1, 3] == pytest.approx(0.05 * 1.15, rel=0.01)


@pytest.mark.parametrize("name", ["puma560", "pa10", "planar3", "phantom"])
@pytest.mark.parametrize("as_point", [False, True])
def test_dragging_a_metre_past_the_reach_and_back_recovers(name, as_point):
    arm, sim, pose = start(name)
    way = pose[:3, 3] * (1, 1, 0) / np.linalg.norm(pose[:2, 3])
    targets = [shifted(pose, way * far) for far in np.linspace(0, 2.2, 120)]
    targets = [target[:3, 3] for target in targets] if as_point else targets
    runs = [*drag(sim, targets), sim.run(2.0)]
    assert (sim.flight.reason, sim.flight.miss > 1.0) == ("out of reach", True)
    assert np.ptp(columns(runs[-1], arm, "command")[-200:], axis=0).max() < 1e-4
    runs += [*drag(sim, targets[::-1]), sim.run(3.0)]
    assert_within_limits(arm, *runs)
    assert sim.flight.reason == ""
    assert_allclose(commanded_poses(runs[-1], arm)[-1, :3, 3], pose[:3, 3], atol=1e-5)
    assert_allclose([runs[-1][f"tool.{axis}"][-1] for axis in "xyz"], pose[:3, 3], atol=2e-3)
    assert runs[-1]["elbow.command"][-1] == pytest.approx(arm.home[arm.joints.index("elbow")], abs=0.5)


@pytest.mark.parametrize("aside", [0.0, 1e-4, 3e-3, 0.03])
def test_dragging_through_the_wrist_singularity_recovers(aside):
    arm = load("puma560")
    straight = arm.pose(arm.home * (1, 1, 1, 0, 0, 0))
    targets = np.tile(straight, (80, 1, 1))
    targets[:, :3, :3] = [
        straight[:3, :3] @ Rotation.from_rotvec([aside, a, 0]).as_matrix() for a in np.linspace(-0.5, 0.5, 80)
    ]
    sim = met.Simulation(arm, arm.solve_ik(targets[0]).q)
    runs = []
    for way in (targets, targets[::-1]):
        runs += [*drag(sim, way), sim.run(4.0)]
        assert_allclose(commanded_poses(runs[-1], arm)[-1], way[-1], atol=1e-5)
    assert_within_limits(arm, *runs)


def test_dragging_leaves_a_singular_start():
    arm, sim, pose = start("pa10", np.zeros(7))
    sim.follow(shifted(pose, [0, 0, -0.1]))
    assert_allclose(commanded_poses(sim.run(3.0), arm)[-1], shifted(pose, [0, 0, -0.1]), atol=1e-5)


@pytest.mark.parametrize(("name", "seconds"), [("pa10", 3.0), ("ssrms", 40.0)])
def test_a_swing_leaves_the_tool_still(name, seconds, record_property):
    arm, sim, pose = start(name)
    runs = []
    for rate in (3.0, -3.0):
        sim.swing_elbow(rate, duration=seconds / 2)
        runs.append(sim.run(seconds))
    moved = np.abs(np.vstack([commanded_poses(run, arm) for run in runs]) - pose).max()
    record_property("moved", moved)
    assert moved < 1e-5
    assert np.ptp(columns(runs[0], arm, "command"), axis=0).max() > 0.5
    assert np.abs(columns(runs[1], arm, "command")[-1] - arm.home).max() < 0.4
    assert_within_limits(arm, *runs)


def test_an_arm_without_the_freedom_says_so():
    for command in (lambda sim: sim.swing_elbow(0.2), lambda sim: sim.fly([0.05, 0.05, 0.05])):
        arm, sim, _ = start("planar3")
        command(sim)
        assert np.ptp(columns(sim.run(0.1), arm, "command"), axis=0).max() == 0
        assert sim.flight.reason == "no freedom"


@pytest.mark.parametrize("goal", ["mid-range", "dexterous"])
@pytest.mark.parametrize("following", [False, True])
def test_a_goal_is_served_in_flight(goal, following):
    q = np.array([0.9, 0.9, -1.3, 1.3, 0.8, 0.9, 0.2])
    arm, sim, pose = start("pa10", q)
    sim.set_steering(goal=goal)
    sim.follow(pose) if following else sim.fly(duration=40.0)
    run = sim.run(40.0)
    assert np.abs(commanded_poses(run, arm) - pose)[:, :3, 3].max() < 1e-4
    assert_allclose(columns(run, arm, "command")[-1], arm.solve_ik(pose, q, goal=goal).q, atol=0.05)
    assert_within_limits(arm, run)


def test_a_locked_joint_stays_even_if_it_is_braked():
    arm, sim, pose = start("pa10")
    sim.set_mode("shoulder_roll", "brake")
    with pytest.raises(met.MetError, match="shoulder_roll is in brake mode"):
        sim.fly([0, 0.1, 0])
    sim.set_steering(locked=["shoulder_roll"])
    sim.move_tool(shifted(pose, [0, 0.2, 0]))
    run = sim.run(3.0)
    assert np.ptp(run["shoulder_roll.command"]) < 1e-6
    assert_allclose(commanded_poses(run, arm)[-1], shifted(pose, [0, 0.2, 0]), atol=1e-5)


def test_waypoints_are_visited_on_straight_lines_with_pauses():
    arm, sim, pose = start("puma560")
    stops = [shifted(pose, shift) for shift in ([0, 0.2, 0], [0, 0.2, -0.15], [0, 0, 0])]
    stops[1][:3, :3] = Rotation.from_rotvec([0, 0, 0.3]).as_matrix() @ pose[:3, :3]
    sim.move_tool(*stops, speed=0.1, pause=0.5)
    run = sim.run(10.0)
    poses = commanded_poses(run, arm, 1)
    arrivals = [event.tick for event in run.events if "has reached waypoint" in event.text]
    for first, last, stop in zip([0, *arrivals[:-1]], arrivals, stops, strict=True):
        assert off_line(poses[first:last, :3, 3], stop[:3, 3], (stop - poses[first])[:3, 3]) < 1e-5
        assert_allclose(poses[[last, last + 499]], [stop, stop], atol=1e-5)
    assert np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).max() == pytest.approx(1e-4, rel=1e-3)
    assert sim.flight.mode == "idle"
    assert_within_limits(arm, run)


def test_a_line_that_cannot_be_finished_stops_and_tells():
    _, sim, pose = start("pa10")
    sim.move_tool(shifted(pose, [2.0, 0, 0]))
    assert "short of its target: the arm is near a singularity" in sim.run(8.0).events[-2].text
    assert (sim.flight.mode, sim.flight.reason) == ("idle", "singularity")


def test_a_jog_stops_at_the_limit():
    arm, sim, _ = start("planar3")
    sim.jog("wrist", 9.0, duration=4.0)
    run = sim.run(3.5)
    assert run["wrist.command"][-1] == pytest.approx(arm.limits[2, 1])
    assert np.ptp(run["elbow.command"]) == 0
    assert sim.flight.text == "Stopped: wrist is near the end of its travel"
    assert_within_limits(arm, run)


def test_each_teaching_method_meets_a_singularity_in_its_own_way():
    travel = {}
    for method in ("transpose", "pseudo-inverse", "damped"):
        arm, sim, pose = start("planar3")
        sim.set_steering(method=method)
        sim.follow(pose[:3, 3] + [0.1, 0, 0.1])
        runs = [sim.run(8.0)]
        assert sim.flight.miss < 1e-3
        sim.fly([0.3, 0, 0], duration=9.0)
        runs += [sim.run(6.0), sim.run(2.0)]
        assert_within_limits(arm, *runs)
        travel[method] = np.abs(np.diff(runs[-1]["elbow.command"], 2)).sum()
    assert travel["pseudo-inverse"] > 10 * travel["damped"]


@pytest.mark.parametrize(
    ("ending", "smooth"),
    [
        (lambda sim: sim.halt(), True),
        (lambda sim: sim.move({"elbow": 1.0}), True),
        (lambda sim: sim.set_mode("wrist_roll", "brake"), False),
        (lambda sim: sim.set_mode("wrist_roll", "limp"), False),
        (lambda sim: (sim.emergency_stop(), sim.clear_stop()), False),
    ],
)
def test_a_flight_ends_without_a_jump(ending, smooth):
    arm, sim, _ = start("pa10")
    sim.move({"shoulder_yaw": -1.0})
    runs = [sim.run(0.3)]
    sim.fly([0, 0.2, 0.05], duration=60.0)
    runs.append(sim.run(1.0))
    ending(sim)
    runs.append(sim.run(3.0))
    assert sim.flight.mode == "idle"
    commands = np.vstack([columns(run, arm, "command") for run in runs])
    assert np.abs(np.diff(commands, axis=0)).max() < 2e-3
    assert np.ptp(commands[-500:, :6], axis=0).max() < 1e-9
    if smooth:
        assert_within_limits(arm, *runs)

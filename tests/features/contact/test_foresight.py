"""What is foreseen of a command, against what the command then does."""

import numpy as np
import pytest

import met_gui as met
from met_gui.engine.commands import Move, PlayTrajectory, SetMode, SetSignal, SetTarget, SetVelocity
from met_gui.engine.facts import Touched
from met_gui.errors import MetError
from met_gui.features.cartesian.commands import Fly, Follow, SetGuard, Travel, Waypoint
from met_gui.features.contact.foresight import foresee
from met_gui.features.harmonic.commands import PlayMotion
from met_gui.features.structure.commands import MoveBase
from met_gui.motion.harmonic.pattern import Pattern
from support.arms import load
from support.scenes import UP, among, under_a_shelf

ARM = under_a_shelf()
SHOULDER = float(ARM.home[0])


def raised(by):
    return ARM.pose(ARM.home + by * UP)


# Each takes the shoulder up by so much, or about that.
COMMANDS = {
    "move": lambda by: [Move({"shoulder": SHOULDER + by})],
    "step": lambda by: [SetTarget("shoulder", SHOULDER + by)],
    "signal": lambda by: [SetSignal("shoulder", "sine", -by, 0.1)],
    "trajectory": lambda by: [
        PlayTrajectory((0, 1, 2, 3), {"shoulder": (SHOULDER, SHOULDER, SHOULDER + by, SHOULDER)})
    ],
    "waypoints": lambda by: [Travel((Waypoint.at(raised(0), pause=2.0), Waypoint.at(raised(by))))],
    "follow": lambda by: [SetGuard(False), Follow.at(raised(by))],
    "motion": lambda by: [PlayMotion("wave", Pattern(4, True, (0.25,), {"shoulder": (SHOULDER, 0, -by)}), start=2)],
}


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_hit_is_foreseen_where_the_run_then_has_it_and_the_run_is_not_changed(kind):
    engine = met.Simulation(ARM)._engine
    before = engine.snapshot().buffer.tobytes(), engine.log.count
    clear, blocked = (foresee(engine, *COMMANDS[kind](by)) for by in (0.1, 0.45))
    assert (engine.snapshot().buffer.tobytes(), engine.log.count) == before
    assert (clear.hit, clear.complete) == (None, True)
    assert clear.path[:, 0].max() == pytest.approx(SHOULDER + 0.1, abs=1e-3)

    engine.submit(*COMMANDS[kind](0.45))
    engine.advance(8000)
    fault = engine.log.faults[0]
    assert fault.facts == Touched(blocked.hit.first, blocked.hit.second)
    columns = [engine.telemetry.column(f"{joint}.position") for joint in ARM.joints]
    assert blocked.hit.q[0] == pytest.approx(
        engine.telemetry.read(fault.tick, fault.tick + 1, columns)[1][0, 0], abs=0.05
    )
    assert blocked.hit.point[2] == pytest.approx(0.89, abs=0.011)


def test_a_move_is_foreseen_with_the_motion_that_is_under_way():
    engine, lift = met.Simulation(ARM)._engine, Move({"elbow": ARM.home[1] + 0.35})
    assert foresee(engine, lift).hit is None
    engine.submit(Move({"shoulder": SHOULDER + 0.15}))
    assert foresee(engine).hit is None
    assert foresee(engine, lift).hit.second == "shelf"


def test_a_joint_in_velocity_mode_is_followed_until_it_hits():
    engine = met.Simulation(ARM)._engine
    assert foresee(engine, SetMode("shoulder", "velocity"), SetVelocity("shoulder", 0.05)).hit.second == "shelf"


def test_hand_flying_hits_nothing_since_it_stops_short():
    foreseen = foresee(met.Simulation(ARM)._engine, Fly((0, 0, 0.2), duration=5.0))
    assert foreseen.hit is None
    assert ARM.pose(foreseen.path[-1])[2, 3] > ARM.pose(ARM.home)[2, 3] + 0.1


def test_an_arm_that_has_hit_something_may_back_away_but_not_press_on():
    sim = met.Simulation(ARM)
    sim.move({"shoulder": foresee(sim._engine, Move({"shoulder": 2.0})).hit.q[0] + 0.01})
    with pytest.warns(RuntimeWarning, match="has hit shelf"):
        sim.run(2.0)
    assert foresee(sim._engine, Move({"shoulder": SHOULDER})).hit is None
    assert foresee(sim._engine, Move({"shoulder": 2.0})).hit.second == "shelf"
    sim.intend_touch("*", "shelf")
    assert foresee(sim._engine, Move({"shoulder": sim._engine.readback.targets[0] + 0.01})).hit is None


def test_a_command_that_would_be_refused_says_why():
    with pytest.raises(MetError, match="out of range"):
        foresee(met.Simulation(ARM)._engine, Move({"shoulder": 9.0}))


def test_a_slow_arm_is_followed_to_the_end_of_a_long_move_and_along_its_rail():
    plain = load("ssrms")
    joint, far = plain.joints[1], plain.home + 0.8 * np.eye(7)[1]
    engine = met.Simulation(among("ssrms", mast=((0.3, 0.3, 0.3), plain.pose(far)[:3, 3])))._engine
    hit = foresee(engine, Move({joint: far[1]})).hit
    assert hit.second == "mast"
    assert far[1] - 0.15 < hit.q[1] < far[1]

    first, second = np.array(plain._mechanism.manipulator.base.rail.points[:2])
    ahead = plain.pose(plain.home)[:3, 3] + 1.5 * (second - first) / np.linalg.norm(second - first)
    sim = met.Simulation(among("ssrms", mast=((0.3, 0.3, 0.3), ahead)))
    sim.set_base("rail")
    travel = sim._engine.readback.parts["space_rail"]["target"][0]
    assert foresee(sim._engine, MoveBase(travel + 0.1)).hit is None
    assert foresee(sim._engine, MoveBase(travel + 1.5)).hit.second == "mast"

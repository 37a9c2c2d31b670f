"""Every arm holds its pose and finishes a move of all its joints, with quiet torque and no editing."""

import re

import pytest

import met_gui as met
from met_gui.servo.defaults import find_overloads
from support.arms import BUNDLED, load
from support.holding import hold_and_move
from support.robot_data import example_urdf, example_urdfs


def assert_holds_and_moves(sim, arm, record_property):
    error, ripple, zigzags = hold_and_move(sim, arm)
    record_property("measured", (error, ripple, zigzags))
    assert error < 1e-3
    assert ripple < 0.01
    assert zigzags < 50


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_arm(name, record_property):
    assert not find_overloads(load(name)._model)
    assert_holds_and_moves(met.Simulation(load(name)), load(name), record_property)


# The others have legs, which this test's move drives into their hands, or are no manipulators.
ARMS = re.compile(r"baxter|finger|kinova|panda|so10|talos_left_arm|TwoDofs|ur\d|xarm|z1")


@pytest.mark.parametrize("path", example_urdfs(), ids=lambda path: path.stem)
def test_urdf(path, record_property):
    """A file whose own limits are too low says so, and passes once the limits that it offers are taken."""
    arm = load(path)
    sim = met.Simulation(arm, solid=bool(ARMS.match(path.stem)))
    if not arm.joints:
        assert len(sim.run(0.1).time) == 100
        return
    for overload in find_overloads(arm._model):
        assert any(overload.joint.name in note and "raise the limit" in note for note in arm._model.notes)
        sim.set_effort_limit(overload.joint.name, overload.sufficient_limit)
        record_property("overloaded", overload.joint.name)
    assert_holds_and_moves(sim, arm, record_property)


def test_weightlessness_cures_an_overload_by_gravity(record_property):
    arm = load(example_urdf("baxter"))
    assert any("switch gravity off" in note for note in arm._model.notes)
    assert_holds_and_moves(met.Simulation(arm, gravity=(0, 0, 0)), arm, record_property)

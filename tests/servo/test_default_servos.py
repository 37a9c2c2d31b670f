"""Every arm holds its pose and finishes a move of all its joints, with quiet torque and no editing."""

import re

import numpy as np
import pytest

import met_gui as met
from met_gui.servo.defaults import find_overloads, survey
from support.arms import BUNDLED, columns, load
from support.robot_data import example_urdf, example_urdfs


def nearby_pose(arm, model):
    reach = np.array([0.02 if joint.kind == "prismatic" else 0.2 for joint in model.moving_joints])
    lower, upper = arm.limits.T
    wanted = np.where(upper - arm.home >= arm.home - lower, arm.home + reach, arm.home - reach).clip(lower, upper)
    return np.array(model.positions(dict(zip(arm.joints, wanted, strict=True))))


def hold_and_move(sim, arm):
    """Return the worst error beyond backlash, the worst ripple as a share of the joint's scale, and the zigzags."""
    model = sim.tuned_arm()._model
    drives = [joint.drive for joint in model.moving_joints]
    backlash = np.array([drive.gearbox.backlash for drive in drives])
    found = survey(model)
    friction = np.array([abs(drive.gearbox.ratio) * max(drive.motor.coulomb) for drive in drives])
    inertia = found.heaviest + [drive.gearbox.ratio**2 * drive.motor.inertia for drive in drives]
    scale = np.minimum([drive.effort_limit for drive in drives], found.weight + friction + 10 * inertia)
    scale[[not joint.has_motor for joint in model.moving_joints]] = 1e-12  # a mimic joint has no torque at all

    runs = [sim.run(2.0)]
    error = (np.abs(columns(runs[0], arm, "position") - arm.home) - backlash).max()
    target = nearby_pose(arm, model)
    sim.move(dict(zip(arm.joints, target, strict=True)))
    while np.abs(columns(runs[-1], arm, "command")[-1] - target).max() > 1e-9:
        runs.append(sim.run(0.1))
        assert sim.time < 60.0
    runs += [sim.run(2.4), sim.run(0.5)]  # the profile ended up to 0.1 s before these
    error = max(error, (np.abs(columns(runs[-1], arm, "position") - target) - backlash).max())
    ripple = (np.ptp(columns(runs[-1], arm, "torque"), axis=0) / scale).max()
    changes = np.diff(np.vstack([columns(run, arm, "torque") for run in runs]), axis=0)
    large = np.abs(changes) > 0.01 * scale
    zigzags = ((changes[1:] * changes[:-1] < 0) & large[1:] & large[:-1]).sum()
    return error, ripple, zigzags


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
        assert any(overload.joint.name in note and "raise the limit" in note for note in arm.notes)
        sim.set_effort_limit(overload.joint.name, overload.sufficient_limit)
        record_property("overloaded", overload.joint.name)
    assert_holds_and_moves(sim, arm, record_property)


def test_weightlessness_cures_an_overload_by_gravity(record_property):
    arm = load(example_urdf("baxter"))
    assert any("switch gravity off" in note for note in arm.notes)
    assert_holds_and_moves(met.Simulation(arm, gravity=(0, 0, 0)), arm, record_property)

"""Passive joints get no servo, and do not upset the defaults of those that have one."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from met_gui.model.geometry import Placement
from met_gui.model.loading import example_models, read_model
from met_gui.model.manipulator import Joint, Link, Manipulator, with_freedoms
from met_gui.model.toml.reader import parse_model_toml
from met_gui.model.toml.writer import model_toml
from met_gui.servo.defaults import complete, find_overloads
from met_gui.servo.laws.catalog import gains_of


def crane(kind, load):
    """A driven jib with a passive joint at its end."""
    links = Link("base"), Link("jib", 2.0, (0.5, 0.0, 0.0), (0.01, 0.2, 0.2, 0.0, 0.0, 0.0)), load
    hook = with_freedoms(Joint("hook", kind, "jib", "load", Placement((1.0, 0.0, 0.0)), (0.0, 1.0, 0.0), passive=True))
    return Manipulator("crane", links, (Joint("slew", "revolute", "base", "jib"), hook), "load")


@pytest.mark.parametrize("kind", ["revolute", "prismatic", "universal", "spherical", "planar", "free"])
@pytest.mark.parametrize("load", [Link("load"), Link("load", 1.0), Link("load", 1.0, (0.0, 0.0, -0.5))])
def test_a_passive_joint_may_carry_a_point_or_nothing(kind, load):
    model = complete(crane(kind, load))
    slew, *hooks = (joint.drive for joint in model.moving_joints)
    assert all(0 < gain < 1e6 for gain in gains_of(slew.servo).values())
    for drive in hooks:
        assert (drive.motor.inertia, drive.brake_effort, drive.servo.feedforward, *gains_of(drive.servo).values()) == (
            0,
        ) * 6
        assert 0 < drive.rate_limit * drive.acceleration_limit < math.inf
    assert model.notes
    assert all("slew" in note and "hook" not in note for note in model.notes)


def test_a_free_body_s_drift_does_not_size_the_servo_that_carries_it():
    free = crane("free", Link("load", 1.0))
    fixed = replace(free, joints=(free.joints[0], replace(free.joints[1], kind="fixed", freedoms=())))
    rotors = [complete(model).joint("slew").drive.motor.inertia for model in (free, fixed)]
    np.testing.assert_allclose(*rotors)


@pytest.mark.parametrize("name", example_models())
def test_a_completed_example_has_no_overload_and_can_be_saved(name):
    given = read_model(name)
    model = complete(given)
    assert find_overloads(model) == []
    assert (model.notes == given.notes) == (name not in ("scara", "two_arms"))
    assert parse_model_toml(model_toml(model, Path(), exact=True), Path(), name) == given

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.model.geometry import Placement
from met_gui.model.manipulator import Joint, Link, Manipulator
from support.arms import chain, load, pendulum


def random_tree(rng):
    """Branching, with every kind of joint, listed in a shuffled order."""

    def triple():
        return tuple(rng.uniform(-1, 1, 3))

    links, joints = [Link("0")], []
    for k in range(1, rng.integers(2, 10)):
        links.append(Link(str(k), rng.uniform(0.1, 5), triple(), (*rng.uniform(0.5, 1, 3), 0.1, -0.05, 0.02)))
        kind = rng.choice(["revolute", "prismatic", "fixed"]) if k > 1 else "revolute"
        origin, child_origin = Placement(triple(), triple()), Placement(triple(), triple())
        joints.append(Joint(f"j{k}", kind, str(rng.integers(k)), str(k), origin, triple(), child_origin))
    rng.shuffle(joints)
    return met.Arm(Manipulator("tree", tuple(links), tuple(joints), links[-1].name))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_recursions_agree_on_any_tree(seed):
    rng = np.random.default_rng(seed)
    arm = random_tree(rng)
    q, qd, qdd = rng.uniform(-2, 2, (3, len(arm.joints)))
    wrench = rng.uniform(-5, 5, 6)
    tau = arm.inverse_dynamics(q, qd, qdd, {arm.tool: wrench})
    assert_allclose(arm.forward_dynamics(q, qd, tau, {arm.tool: wrench}), qdd, atol=1e-9)
    bias = arm.inverse_dynamics(q, qd, 0 * q)
    assert_allclose(arm.mass_matrix(q) @ qdd + bias - arm.jacobian(q).T @ wrench, tau, atol=1e-9)
    velocity = (arm.pose(q + 1e-6 * qd) - arm.pose(q - 1e-6 * qd))[:3, 3] / 2e-6
    assert_allclose(arm.jacobian(q)[:3] @ qd, velocity, atol=1e-7)


def test_sine_and_cosine_are_exact_to_rounding():
    arm = pendulum()
    for angle in [*np.random.default_rng(0).uniform(-20, 20, 2000), 16.0, -16.0, np.nextafter(16, 0), 1e5]:
        assert_allclose(arm.pose([angle])[0, [0, 2]], [math.cos(angle), math.sin(angle)], rtol=0, atol=4e-16)


def test_reaction_of_a_swinging_pendulum():
    # Hanging and turning at 3 rad/s, the pivot carries the weight and m·ω²·l.
    reaction = pendulum().joint_reactions([math.pi / 2], [3.0], [0.0])
    assert_allclose(reaction, [[0, 0, 9.81 + 9.0, 0, 0, 0]], atol=1e-12)


def test_a_chain_of_a_thousand_links_runs():
    arm = chain(1000)
    run = met.Simulation(arm).run(0.05)
    assert abs(run["joint999.position"]).max() < 1e-9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda arm: arm.pose([0, 0]), r"q must be 6 numbers"),
        (lambda arm: arm.pose("home"), r"q must be 6 numbers"),
        (lambda arm: arm.mass_matrix([0, 0, math.nan, 0, 0, 0]), r"q\[2\] is nan"),
        (lambda arm: arm.jacobian(arm.home, "forarm"), "did you mean 'forearm'"),
        (lambda arm: arm.inverse_dynamics(arm.home, arm.home, arm.home, {"tool": [1, 2]}), "load on tool"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(met.MetError, match=message):
        call(load("puma560"))

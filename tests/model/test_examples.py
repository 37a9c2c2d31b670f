"""The example mechanisms against their published values, integrated with Pinocchio and SciPy instead of MET."""

from pathlib import Path

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from met_gui.model.geometry import rotation_onto
from met_gui.model.loading import bundled_arms, example_models, read_model
from met_gui.model.structure import DIRECTIONS
from met_gui.model.toml.reader import parse_model_toml
from met_gui.model.toml.writer import model_toml
from support.plain_kinematics import frame_poses

EXAMPLES = ["andrews_squeezer", "bricard", "cantilever", "double_four_bar", "pendulum", "scara"]
EXAMPLES += ["slider_crank", "two_arms"]
FOUR_BAR_RATES = (-1, -1, -1, 1, 1)
SLIDER_CRANK_RATES = (6, -3.6, -1.2, 0, -2.4, 1.2)
ALIGNED = pin.LOCAL_WORLD_ALIGNED


class Reference:
    """A mechanism with one revolute joint a freedom. A ball joint's three turns are then Cardan angles."""

    def __init__(self, name):
        self.source = source = read_model(name)
        self.model = model = pin.Model()
        model.gravity.linear = np.array(source.gravity)
        carriers = {source.root.name: 0}
        for joint in source.joints_from_root:
            carrier, origin = carriers[joint.parent], pin.SE3(joint.origin.matrix())
            for each in joint.freedoms or (joint,):
                carrier = model.addJoint(carrier, pin.JointModelRevoluteUnaligned(*each.axis), origin, each.name)
                origin = pin.SE3.Identity()
            carriers[joint.child] = carrier
        for link in source.links:
            tensor = np.array(link.inertia)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
            model.inertias[carriers[link.name]] = pin.Inertia(link.mass, np.array(link.com), tensor)
            model.addFrame(pin.Frame(link.name, carriers[link.name], pin.SE3.Identity(), pin.OP_FRAME))
        for frame in source.frames:
            model.addFrame(pin.Frame(frame.name, carriers[frame.link], pin.SE3(frame.origin.matrix()), pin.OP_FRAME))
        self.data = model.createData()
        self.places = [model.getJointId(joint.name) - 1 for joint in source.moving_joints]

    def start(self, rates=0.0):
        q, v = np.zeros((2, self.model.nv))
        q[self.places], v[self.places] = self.source.home, rates
        return q, v

    def position(self, frame, q):
        pin.framesForwardKinematics(self.model, self.data, q)
        return self.data.oMf[self.model.getFrameId(frame, pin.OP_FRAME)].translation.copy()

    def jacobian(self, frame, q):
        return pin.computeFrameJacobian(self.model, self.data, q, self.model.getFrameId(frame, pin.OP_FRAME), ALIGNED)

    def closure(self, q):
        """Every constraint's axis here keeps its direction in the world."""
        rows = [np.zeros((0, len(q)))]
        for each in self.source.constraints:
            axes = np.kron(np.eye(2), rotation_onto(each.axis)[:3, :3].T)[[DIRECTIONS.index(d) for d in each.held]]
            rows.append(axes @ (self.jacobian(each.frame, q) - self.jacobian(each.other, q)))
        return np.vstack(rows)

    def acceleration(self, q, v):
        effort = -pin.nonLinearEffects(self.model, self.data, q, v)
        for torque in self.source.torques:
            effort += self.jacobian(torque.frame, q)[3:].T @ torque.moment
        for spring in self.source.springs:
            line = self.position(spring.other, q) - self.position(spring.frame, q)
            pull = spring.stiffness * (1 - spring.rest_length / np.linalg.norm(line)) * line
            effort += self.jacobian(spring.frame, q)[:3].T @ pull
        mass, rows = pin.crba(self.model, self.data, q), self.closure(q)
        h = 1e-5 / (1 + np.abs(v).max())
        bias = (self.closure(q + h * v) - self.closure(q - h * v)) @ v / (2 * h)
        # Each of these mechanisms has one freedom, however many of its rows are redundant.
        left, singular, right = np.linalg.svd(rows) if len(rows) else (np.zeros((0, 0)), np.zeros(0), np.eye(1))
        rank, free = len(q) - 1, right[-1]
        forced = -right[:rank].T @ (left[:, :rank].T @ bias / singular[:rank])
        return forced + free * (free @ (effort - mass @ forced)) / (free @ mass @ free)

    def after(self, duration, rates=0.0):
        def slope(_, state):
            q, v = np.split(state, 2)
            return np.concatenate([v, self.acceleration(q, v)])

        path = solve_ivp(slope, (0, duration), np.concatenate(self.start(rates)), "DOP853", rtol=1e-9, atol=1e-9)
        return path.y[: self.model.nv, -1]

    def energy(self, rates):
        q, v = self.start(rates)
        return pin.computeMechanicalEnergy(self.model, self.data, q, v)


def test_examples_open_by_name_but_are_not_bundled_arms():
    assert example_models() == EXAMPLES
    assert not set(EXAMPLES) & set(bundled_arms())
    assert read_model("Bricard") == read_model("bricard")


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_survives_saving_and_its_loops_close_at_home(name):
    model = read_model(name)
    assert parse_model_toml(model_toml(model, Path(), exact=True), Path(), name) == model
    poses = frame_poses(model, model.home)
    for each in model.constraints:
        ours, theirs = poses[each.frame], poses[each.other]
        assert_allclose(ours[:3, 3], theirs[:3, 3], atol=1e-13)
        assert_allclose(ours[:3, :3] @ each.axis, theirs[:3, :3] @ each.axis, atol=1e-13)


@pytest.mark.parametrize(("name", "rates"), [("double_four_bar", FOUR_BAR_RATES), ("slider_crank", SLIDER_CRANK_RATES)])
def test_the_starting_rates_keep_the_loops_closed(name, rates):
    reference = Reference(name)
    q, v = reference.start(rates)
    assert_allclose(reference.closure(q) @ v, 0, atol=1e-13)


@pytest.mark.parametrize(
    ("name", "rates", "energy"), [("double_four_bar", FOUR_BAR_RATES, 35.835), ("bricard", 0, -29.43)]
)
def test_the_starting_energy(name, rates, energy):
    assert Reference(name).energy(rates) == pytest.approx(energy, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "rates", "time", "frame", "position"),
    [
        ("pendulum", 0, 10, "bob", (-0.275087, -0.961419, 0)),
        ("bricard", 0, 1, "p3", (0.510501, -1.649168, 0.140123)),
        ("slider_crank", SLIDER_CRANK_RATES, 1, "slider", (0.208708, 0, 0)),
    ],
)
def test_the_reference_position_is_reached(name, rates, time, frame, position):
    reference = Reference(name)
    assert_allclose(reference.position(frame, reference.after(time, rates)), position, atol=2e-6)


def test_the_squeezer_has_its_published_start_and_end():
    reference = Reference("andrews_squeezer")
    start = reference.acceleration(*reference.start())[reference.places]
    assert_allclose(start, (14222.44392, -10666.83294, 0, 0, 0, 0, 0), atol=1e-4)
    end = (15.810771, -15.756371, 0.040822, -0.534730, 0.524410, 0.534730, 1.048081)
    assert_allclose(reference.after(0.03)[reference.places], end, atol=1e-5)


def test_both_hands_are_at_the_payload_at_home():
    model = read_model("two_arms")
    poses = frame_poses(model, model.home)
    assert len(model.moving_joints) == 14
    assert_allclose(poses["left_tool"], poses["right_tool"], atol=1e-13)


def test_the_cantilever_is_uniform_and_its_tool_is_at_the_tip():
    model = read_model("cantilever")
    link = model.links[1]
    assert model.flexible
    assert model.frames[0].origin.xyz == link.beam.end == (2 * link.com[0], 0, 0)
    assert link.inertia[1:3] == pytest.approx([link.mass * link.beam.end[0] ** 2 / 12] * 2)

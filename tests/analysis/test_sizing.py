"""A drive's figures and an arm's sizing, against closed forms, the simulation and Pinocchio."""

import math
from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest

import met_gui as met
from met_gui.analysis.sizing.statics import Statics
from met_gui.model.manipulator import with_held_payload
from support.robot_data import example_urdf

G = 9.81
AXIS = """format = 1
gravity = [0, 0, {gravity}]
link = [
    {{ name = "base" }},
    {{ name = "arm", mass = 4, com = [0.3, 0, 0], inertia = {{ xx = 0.1, yy = 0.1, zz = 0.1 }} }},
]
frame = [{{ name = "tip", link = "arm", xyz = [0.6, 0, 0] }}]
tool = "tip"
[[joint]]
name = "elbow"
parent = "base"
child = "arm"
axis = [0, 1, 0]
gearbox = {{ ratio = 101, {gearbox} }}
[joint.motor]
inertia = 1.1e-4
torque_constant = 0.125
resistance = 0.42
voltage = 48
{motor}
"""
LOAD, ROTOR = 0.1 + 4 * 0.3**2, 101**2 * 1.1e-4
SHEET = "current_limit = 12\nviscous = 9e-4\ncoulomb = 0.07"
TWO_LINKS = """format = 1
gravity = [0, 0, {gravity}]
tool = "tip"
link = [
    {{ name = "base" }},
    {{ name = "upper", mass = 3, com = [0.25, 0, 0] }},
    {{ name = "fore", mass = 2, com = [0.2, 0, 0] }},
]
frame = [{{ name = "tip", link = "fore", xyz = [0.4, 0, 0] }}]
[[joint]]
name = "shoulder"
parent = "base"
child = "upper"
axis = [0, 1, 0]
effort_limit = 60
motor = {{ inertia = 0.3 }}
gearbox = {{ stiffness = 2e4 }}
[[joint]]
name = "elbow"
parent = "upper"
child = "fore"
xyz = [0.5, 0, 0]
axis = [0, 1, 0]
limits_deg = [{lowest}, 120]
effort_limit = {limit}
motor = {{ inertia = 0.1 }}
gearbox = {{ stiffness = 5e3 }}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **values):
        values = {"gravity": -G, "gearbox": "stiffness = 2.5e4", "motor": SHEET, "lowest": -90, "limit": 20} | values
        (tmp_path / "arm.toml").write_text(text.format(**values), "utf-8")
        return met.load(tmp_path / "arm.toml")

    return load


def test_a_data_sheet_gives_its_closed_forms(load):
    found = load(AXIS).drive_figures()["elbow"]
    assert found.reflected_inertia == pytest.approx(1.12211)
    assert (found.stall_torque, found.stall_cause) == (pytest.approx(151.5), "current")
    assert found.top_speed == pytest.approx((48 - 0.42 * 0.07 / 0.125) / (0.125 + 0.42 * 9e-4 / 0.125) / 101)
    assert found.resonance == pytest.approx(math.sqrt(2.5e4 / LOAD) / math.tau)
    assert found.free_resonance == pytest.approx(math.sqrt(2.5e4 / LOAD + 2.5e4 / ROTOR) / math.tau)
    unlimited = load(AXIS, motor="").drive_figures()["elbow"]
    assert (unlimited.stall_torque, unlimited.stall_cause) == (pytest.approx(101 * 0.125 * 48 / 0.42), "supply")


@pytest.mark.parametrize("viscous", [9e-4, 2e-2])  # the supply bounds the speed; the current does
def test_a_motor_at_full_torque_reaches_the_top_speed(load, viscous):
    arm = load(AXIS, gravity=0, gearbox="efficiency = 0.8", motor=SHEET.replace("9e-4", str(viscous)))
    sim = met.Simulation(arm)
    sim.set_torque("elbow", 1e4)
    assert sim.run(0.5)["elbow.rate"][-1] == pytest.approx(arm.drive_figures()["elbow"].top_speed, rel=1e-6)


def test_a_free_gearbox_rings_at_the_resonance(load):
    arm = load(AXIS, gravity=0, motor="")
    sim = met.Simulation(arm)
    sim.set_torque("elbow", 1.0)
    run = sim.run(0.5)
    swing = np.diff(run["elbow.rate"])
    crossings = np.flatnonzero(np.diff(swing > 1e-3 / (LOAD + ROTOR)))
    frequency = 500 * (len(crossings) - 1) / (crossings[-1] - crossings[0])
    assert frequency == pytest.approx(arm.drive_figures()["elbow"].free_resonance, rel=0.015)


def test_the_arms_resonance_is_the_linear_models_first_mode(load):
    arm = load(TWO_LINKS, gravity=0)  # at home it is stretched out, and heaviest
    figures = arm.drive_figures()["shoulder"]
    assert figures.arm_resonance == pytest.approx(met.Simulation(arm).natural_frequencies()[0], rel=1e-6)
    assert figures.arm_resonance < figures.resonance


@pytest.mark.parametrize(("share", "rises"), [(0.98, True), (1.02, False)])
def test_the_payload_capacity_is_what_the_simulated_drive_can_raise(load, share, rises):
    mass = load(AXIS, gearbox="efficiency = 0.8").sizing().payload_capacity
    assert mass == pytest.approx((0.8 * (151.5 - 7.07) - 4 * G * 0.3) / (G * 0.6))
    held = f'[[payload]]\nname = "block"\nmass = {share * mass}\nsize = 0.01\nheld = true'
    sim = met.Simulation(load(AXIS + held, gearbox="efficiency = 0.8"))
    sim.set_torque("elbow", -1e4)
    assert (sim.run(0.3)["elbow.rate"][-1] < -1e-3) == rises


def test_two_links_give_their_closed_forms(load):
    arm = load(TWO_LINKS, lowest=30)
    found = arm.sizing(payload=1.0)
    shoulder, elbow, bend = found.joints["shoulder"], found.joints["elbow"], np.exp(1j * math.radians(30))
    assert found.reach.value == pytest.approx(abs(0.5 + 0.4 * bend))
    assert shoulder.holding_torque.value == pytest.approx(G * abs(0.75 + 3 * 0.5 + (0.4 + 0.4) * bend))
    assert shoulder.holding_torque.q[1] == pytest.approx(math.radians(30))
    assert shoulder.inertia.value == pytest.approx(
        0.3 + 3 * 0.25**2 + 2 * abs(0.5 + 0.2 * bend) ** 2 + abs(0.5 + 0.4 * bend) ** 2
    )
    assert elbow.payload_capacity.value == pytest.approx((20 - 0.4 * G) / (0.4 * G))
    assert elbow.tool_force.value == pytest.approx((20 - 0.8 * G) / 0.4)
    assert elbow.acceleration.value == pytest.approx((20 - 0.8 * G) / (0.1 + 2 * 0.2**2 + 0.4**2))

    # The section is a ring, and the shoulder's torque falls to little above and below it.
    cells, ((left, right), (bottom, top)) = found.section.maps["holding_torque"][0], found.section.bounds
    area = np.isfinite(cells).mean() * (right - left) * (top - bottom)
    ring = math.pi * (found.reach.value**2 - abs(0.5 + 0.4 * np.exp(1j * math.radians(120))) ** 2)
    assert ring < area < 1.15 * ring  # a cell counts if any of it is reached
    assert found.section.axes == ("x", "z")
    assert np.nanmax(cells[-1]) < 0.4 * np.nanmax(cells[:, -1])


def test_without_gravity_inertia_sizes_the_motors(load):
    found = load(TWO_LINKS, gravity=0).sizing(payload=100.0)
    shoulder = found.joints["shoulder"]
    assert (shoulder.holding_torque.value, found.payload_capacity) == (0.0, math.inf)
    assert shoulder.acceleration.value == pytest.approx(60 / (0.3 + 3 * 0.25**2 + 2 * 0.7**2 + 100 * 0.9**2))
    assert shoulder.tool_force.value == pytest.approx(60 / 0.9)
    assert "no gravity" in found.notes[0]


def test_a_joint_that_cannot_hold_its_own_link_has_no_capacity(load):
    elbow = load(TWO_LINKS, limit=3).sizing().joints["elbow"]
    assert elbow.payload_capacity.value == elbow.tool_force.value == elbow.acceleration.value == 0.0
    assert abs(math.cos(elbow.payload_capacity.q.sum())) == pytest.approx(1.0)


def test_a_spring_that_balances_the_link_leaves_nothing_to_hold(load):
    frames = 'xyz = [0.6, 0, 0] }}, {{ name = "post", link = "base", xyz = [0, 0, 0.2] }}'
    spring = f'[[spring]]\nname = "balancer"\nframe = "tip"\nother = "post"\nstiffness = {4 * G * 0.3 / (0.6 * 0.2)}'
    arm = load(AXIS.replace("xyz = [0.6, 0, 0] }}", frames) + spring)
    assert arm.sizing().joints["elbow"].holding_torque.value == 0.0


def test_the_ur5s_worst_poses_are_pinocchios():
    arm, com = met.load(example_urdf("ur5")), np.array([0.05, 0.02, 0.1])
    found, model = arm.sizing(3.0, com), pin.buildModelFromUrdf(str(example_urdf("ur5")))
    frame = model.frames[model.getFrameId(arm.tool)]

    def holding(mass, poses):
        loaded = pin.Model(model)
        loaded.appendBodyToJoint(frame.parentJoint, pin.Inertia(mass, com, np.zeros((3, 3))), frame.placement)
        data = loaded.createData()
        return np.abs([pin.computeGeneralizedGravity(loaded, data, q).copy() for q in poses])

    poses = np.random.default_rng(1).uniform(*arm.limits.T, (5000, 6))
    anywhere = holding(3.0, poses).max(axis=0)
    for k, joint in enumerate(found.joints.values()):
        assert joint.holding_torque.value == pytest.approx(holding(3.0, [joint.holding_torque.q])[0, k], abs=1e-8)
        assert anywhere[k] <= joint.holding_torque.value + 1e-8
        if k:  # the first axis is upright
            mass = joint.payload_capacity.value
            assert holding(mass, [joint.payload_capacity.q])[0, k] == pytest.approx(model.effortLimit[k])
            assert holding(mass, poses)[:, k].max() <= model.effortLimit[k]
    assert found.joints["shoulder_pan_joint"].payload_capacity.value == math.inf


@pytest.mark.parametrize("name", ["puma560", "ssrms", "ball"])
def test_many_poses_at_once_agree_with_the_recursion(name, load):
    """DH rows, a slide and a driven spherical joint."""
    text = TWO_LINKS.replace("axis = [0, 1, 0]\neffort_limit = 60", 'type = "spherical"\neffort_limit = 60')
    text = text.replace("limits_deg = [{lowest}, 120]", 'type = "prismatic"').replace("stiffness = 2e4", "")
    arm = load(text) if name == "ball" else met.load(name)
    arm = met.Arm(replace(arm._model, gravity=(1.0, 2.0, -9.0)))
    statics = Statics(with_held_payload(arm._model), np.zeros(3))
    driven = np.random.default_rng(0).uniform(-1.0, 1.0, (1, len(statics.motors)))
    loads, (q,) = statics.loads(driven), statics.positions(driven)
    assert loads.holding[0] == pytest.approx(arm.inverse_dynamics(q, 0 * q, 0 * q), abs=1e-8)
    assert loads.inertia[0] == pytest.approx(np.diag(arm.mass_matrix(q)))
    assert loads.tool[0] == pytest.approx(arm.pose(q)[:3, 3])


def test_a_mimic_joints_load_falls_on_its_leader(load):
    text = TWO_LINKS.partition("limits_deg")[0] + 'mimic = {{ leader = "shoulder", multiplier = -1 }}'
    found = load(text).sizing()  # the forearm stays level, as on a parallelogram
    assert list(found.joints) == ["shoulder"]
    assert found.joints["shoulder"].holding_torque.value == pytest.approx(G * (3 * 0.25 + 2 * 0.5))


def test_what_cannot_be_sized_is_refused(load):
    with pytest.raises(met.MetError, match="closed chain"):
        met.load("bricard").sizing()
    with pytest.raises(met.MetError, match="the payload cannot be -1"):
        load(AXIS).sizing(-1)

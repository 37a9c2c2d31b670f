"""Mimic linkages and coupled transmissions in the running simulation, against Pinocchio and virtual work."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.model.drive import Gearbox, Motor
from met_gui.model.loading import read_model
from met_gui.servo.defaults import complete
from support.arms import columns
from support.oracle import Oracle
from support.robot_data import example_urdf
from support.urdf_files import joint, link, robot, write

NAMES = ["j1", "j2", "j3"]
ROTOR = 2e-5  # [kg·m²]
# Each mechanism's motor angles are R·q, and its free motions are the columns of G.
TX40_WRIST = [[-48, 0, 0], [0, 45, 0], [0, 32, 32]]  # joint 5 also turns motor 6
DIFFERENTIAL = [[50, 0, 0], [0, 40, 60], [0, 40, -60]]
MIMIC = [[50, 0, 0], [0, 40, 0]]
MULTIPLIER, OFFSET = -1.5, 0.2
START = np.array([0.3, -0.4, MULTIPLIER * -0.4 + OFFSET])


class Wrist:
    """Three joints with crossed axes. With two rows in R, the third joint mimics the second."""

    def __init__(self, folder, R):
        self.R, is_mimic = np.array(R, float), len(R) == 2
        self.G = np.array([[1, 0], [0, 1], [0, MULTIPLIER]]) if is_mimic else np.eye(3)
        self.motors, self.ratios = NAMES[: len(R)], np.diag(self.R)
        mimic = f'<mimic joint="j2" multiplier="{MULTIPLIER}" offset="{OFFSET}"/>' * is_mimic
        inside = '<origin xyz="0.2 0.05 0" rpy="0.7 0 0.3"/><limit lower="-6" upper="6" effort="200" velocity="3"/>'
        joints = [joint(f"j{k}", f"l{k - 1}", f"l{k}", inside + mimic * (k == 3)) for k in (1, 2, 3)]
        path = write(folder / "wrist.urdf", robot(*(link(f"l{k}") for k in range(4)), *joints))
        self.oracle, model, drives = Oracle(path, NAMES), read_model(path), {}
        for name, row in zip(self.motors, R, strict=True):
            turns = dict(zip(NAMES, map(float, row), strict=True))
            gearbox = Gearbox(turns.pop(name), coupled=tuple((other, n) for other, n in turns.items() if n))
            drives[name] = replace(model.joint(name).drive, motor=Motor(ROTOR, torque_constant=1.0), gearbox=gearbox)
        met.Arm(complete(model.with_drives(drives))).save(folder / "wrist.toml")
        self.arm = met.load(folder / "wrist.toml")
        self.sim = met.Simulation(self.arm, q=START)

    def acceleration(self, q, v, motor_torques, G=None):
        G = self.G if G is None else G
        mass = self.oracle.mass_matrix(q) + ROTOR * self.R.T @ self.R
        net = self.R.T @ motor_torques - self.oracle.inverse_dynamics(q, v, np.zeros(3), {})
        return G @ np.linalg.solve(G.T @ mass @ G, G.T @ net)

    def coast(self, seconds, motor_torques, G=None, h=0.002):
        """Return where the arm gets to from rest, by Runge-Kutta on Pinocchio's dynamics."""

        def slope(x):
            return np.r_[x[3:], self.acceleration(x[:3], x[3:], motor_torques, G)]

        x = np.r_[START, np.zeros(3)]
        for _ in range(round(seconds / h)):
            k2 = slope(x + h / 2 * (k1 := slope(x)))
            k4 = slope(x + h * (k3 := slope(x + h / 2 * k2)))
            x = x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return x[:3]

    def drive(self, motor_torques):
        efforts = (self.R @ self.G).T @ motor_torques  # the joints', by virtual work
        for name, effort in zip(self.motors, efforts, strict=True):
            self.sim.set_torque(name, effort)

    def run(self, seconds):
        """Return the positions up to that time. A row is from the start of its tick."""
        return columns(self.sim.run(seconds + 0.001), self.arm, "position")


ALL = pytest.mark.parametrize("R", [MIMIC, TX40_WRIST, DIFFERENTIAL], ids=["mimic", "tx40", "differential"])


@ALL
def test_the_motors_hold_the_load_that_virtual_work_gives_them(tmp_path, R):
    wrist, wrench = Wrist(tmp_path, R), np.array([3.0, -8.0, 5.0, 1.0, 0.5, -2.0])
    wrist.sim.push("l3", wrench[:3], wrench[3:])
    run = wrist.sim.run(3.0)
    assert_allclose(columns(run, wrist.arm, "position")[-1], START, atol=1e-6)
    load = wrist.oracle.inverse_dynamics(START, np.zeros(3), np.zeros(3), {"l3": wrench})
    torques = np.linalg.solve((wrist.R @ wrist.G).T, wrist.G.T @ load)
    assert_allclose([run[f"{name}.current"][-1] for name in wrist.motors], torques, rtol=1e-5)
    assert_allclose(columns(run, wrist.arm, "torque")[-1], wrist.R.T @ torques, rtol=1e-5, atol=1e-9)


@ALL
def test_motor_torques_accelerate_the_arm_as_in_pinocchio(tmp_path, R):
    wrist, torques = Wrist(tmp_path, R), np.array([0.05, -0.04, 0.03])[: len(R)]
    wrist.drive(torques)
    expected = wrist.coast(0.2, torques)
    assert np.abs(expected - START).min() > 0.02
    assert_allclose(wrist.run(0.2)[-1], expected, atol=1e-4)


@pytest.mark.parametrize("R", [TX40_WRIST, DIFFERENTIAL], ids=["tx40", "differential"])
@pytest.mark.parametrize("asked", [{"j2": -3.0}, {"j3": 1.0}, {"j2": -3.0, "j3": 1.0}], ids=["j2", "j3", "both"])
def test_torque_mode_gives_the_joint_its_torque_whatever_the_other_motor_does(tmp_path, R, asked):
    sim = Wrist(tmp_path, R).sim
    held = sim.run(1.0)
    for name in asked:
        sim.set_mode(name, "torque")
    for name in asked:
        assert_allclose(sim.run(0.01)[f"{name}.torque"], held[f"{name}.torque"][-1], atol=1e-6)
    for name, torque in asked.items():
        sim.set_torque(name, torque)
    run = sim.run(0.3)
    for name, torque in asked.items():
        assert run[f"{name}.torque"][-1] == pytest.approx(torque, abs=1e-9 if len(asked) == 2 else 0.02)


@ALL
def test_a_move_arrives_and_leaves_the_other_joints_where_they_are(tmp_path, R):
    wrist = Wrist(tmp_path, R)
    wrist.sim.move({"j2": 0.1})
    q = wrist.run(2.0)
    assert_allclose(q[-1], START + 0.5 * wrist.G[:, 1], atol=1e-5)
    assert np.abs(q[:, 2] - START[2] - wrist.G[2, 1] * (q[:, 1] - START[1])).max() < (1e-7 if R is MIMIC else 3e-3)


@pytest.mark.parametrize("jammed", ["j2", "j3"])
def test_a_jam_of_either_joint_of_a_linkage_stops_both(tmp_path, jammed):
    wrist = Wrist(tmp_path, MIMIC)
    wrist.sim.set_fault(jammed, "jam")
    wrist.sim.move({"j2": 0.1})
    assert np.abs(wrist.run(1.0) - START)[:, 1:].max() < 1e-5
    wrist.sim.set_fault(jammed, "jam", 0.0)
    assert_allclose(wrist.run(3.0)[-1], START + 0.5 * wrist.G[:, 1], atol=1e-4)


@pytest.mark.parametrize(("R", "named", "dead"), [(MIMIC, "j2", 1), (MIMIC, "j3", 1), (DIFFERENTIAL, "j3", 2)])
def test_a_dead_motor_gives_no_torque_to_any_joint(tmp_path, R, named, dead):
    wrist, torques = Wrist(tmp_path, R), np.array([0.05, -0.04, 0.03])[: len(R)]
    wrist.drive(torques)
    wrist.sim.set_fault(named, "dead_motor")
    torques[dead] = 0.0
    assert_allclose(wrist.run(0.2)[-1], wrist.coast(0.2, torques), atol=1e-4)


@pytest.mark.parametrize("R", [TX40_WRIST, DIFFERENTIAL], ids=["tx40", "differential"])
def test_with_one_motor_braked_both_joints_move_so_that_it_stands(tmp_path, R):
    wrist, torques = Wrist(tmp_path, R), np.array([0.05, -0.04, 0.0])
    wrist.drive(torques)
    wrist.sim.set_mode("j3", "brake")
    q, free = wrist.run(0.2), np.array([[1, 0], [0, 1], [0, -R[2][1] / R[2][2]]])
    assert np.abs(q[-1] - START).min() > 0.02
    assert np.abs((q - START) @ wrist.R[2]).max() < 1e-4  # of the motor's shaft
    assert_allclose(q[-1], wrist.coast(0.2, torques, free), atol=1e-4)


def test_with_one_joint_of_a_differential_jammed_both_motors_turn_the_other(tmp_path):
    wrist, torques = Wrist(tmp_path, DIFFERENTIAL), np.array([0.05, -0.04, 0.03])
    wrist.drive(torques)
    wrist.sim.set_fault("j2", "jam")
    assert_allclose(wrist.run(0.2)[-1], wrist.coast(0.2, torques, np.eye(3)[:, [0, 2]]), atol=1e-4)


def hold_and_move(arm):
    """Return the worst drift at rest, miss after a move of each leader and coupled joint, and gap in a linkage."""
    model, sim = arm._model, met.Simulation(arm, gravity=(0, 0, 0) if "needs" in " ".join(arm._model.notes) else None)
    held = sim.run(0.5)
    linked = {each.mimic.leader for each in model.moving_joints if each.mimic}
    targets = {}
    for each, at in zip(model.moving_joints, arm.home, strict=True):
        if not each.mimic and (each.name in linked or each.drive.gearbox.coupled):
            stride = min(0.2, (each.limits[1] - each.limits[0]) / 4, each.drive.rate_limit / 2)
            targets[each.name] = at + stride if at + stride < each.limits[1] else at - stride
    sim.move(targets)
    moved = sim.run(2.0)
    assert targets
    assert not [event.text for event in (*held.events, *moved.events) if event.kind == "fault"]
    q = columns(moved, arm, "position")
    goal = model.positions(dict(zip(arm.joints, arm.home, strict=True)) | targets)
    gaps = [q[k] - model.positions(dict(zip(arm.joints, q[k], strict=True))) for k in range(0, len(q), 100)]
    return np.abs(columns(held, arm, "position") - arm.home).max(), np.abs(q[-1] - goal).max(), np.abs(gaps).max()


@pytest.mark.parametrize("name", ["panda", "baxter", "talos_left_arm", "tiago_no_hand"])
def test_vendors_grippers_and_wrists_hold_and_move(name):
    drift, miss, gap = hold_and_move(met.load(example_urdf(name)))
    assert max(drift, miss) < 1e-3
    assert gap < 1e-6

import math
from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest

import met_gui as met
from met_gui.model.manipulator import Joint, Link, Manipulator, with_freedoms
from met_gui.model.structure import Base, Rail
from met_gui.servo.defaults import complete
from support.arms import columns, load
from support.runs import vectors
from support.twin_model import TwinModel


def assembled(run, arm, quantity="position"):
    return np.hstack([columns(run, arm, quantity), vectors(run, "base"), vectors(run, "base", "r")])


def test_a_swinging_free_flyer_keeps_its_centre_of_mass_and_momentum():
    arm = load("ets7")
    sim, runs = met.Simulation(arm, solid=False), []  # these swings pass through the satellite
    for swing in range(20):
        sim.move(dict(zip(arm.joints, np.clip(arm.home + 0.6 * (-1) ** swing, *arm.limits.T), strict=True)))
        runs.append(sim.run(3.0))
    centre, linear, angular = (
        np.vstack([vectors(run, f"system.{what}") for run in runs]) for what in ("com", "momentum", "angular_momentum")
    )
    rates, poses = (
        np.vstack([each(run)[::50] for run in runs])
        for each in (lambda r: columns(r, arm, "rate"), lambda r: assembled(r, arm))
    )
    twin = TwinModel(arm.floating()._model)
    own = np.array([twin.momentum_map(q)[:, :6] @ qd for q, qd in zip(poses, rates, strict=True)])
    shares = [
        np.linalg.norm(total, axis=1).max() / np.linalg.norm(part, axis=1).max()
        for total, part in ((linear, own[:, :3]), (angular, own[:, 3:]))
    ]
    shift = np.linalg.norm(centre - centre[0], axis=1).max()
    print(f"ETS-VII: {np.abs(rates).max():.2f} rad/s, centre {shift:.1e} m, momenta {shares[0]:.1e}, {shares[1]:.1e}")
    assert np.abs(rates).max() >= 0.5
    assert np.ptp(poses[:, 9:], axis=0).max() > 0.02  # the base recoils
    assert shift < 1e-5
    assert max(shares) < 1e-5


def test_the_totals_are_pinocchios_and_a_push_gives_its_impulse():

    arm = load("ets7")
    sim = met.Simulation(arm)
    sim.move({arm.joints[1]: arm.home[1] + 0.5})
    sim.push(arm.tool, (30.0, -20.0, 10.0), duration=0.5)
    run = sim.run(1.0)
    twin, poses = TwinModel(arm.floating()._model), assembled(run, arm)
    assert vectors(run, "system.com")[-1] == pytest.approx(pin.centerOfMass(*twin.state(poses[-1])), abs=1e-12)
    assert vectors(run, "system.momentum")[-1] == pytest.approx([15.0, -10.0, 5.0], abs=1e-3)
    assert vectors(run, "tool")[-1] == pytest.approx(twin.pose(poses[-1], arm.tool)[:3, 3], abs=1e-12)


def test_a_fixed_arms_energy_is_kinetic_and_potential():
    arm = load("pa10")
    sim = met.Simulation(arm)
    sim.move({arm.joints[1]: -0.3, arm.joints[3]: 0.2})
    run = sim.run(0.4)

    twin, q, qd = TwinModel(arm._model), columns(run, arm, "position"), columns(run, arm, "rate")
    rotors = np.array([j.drive.motor.inertia * j.drive.gearbox.ratio**2 for j in arm._model.moving_joints])
    energy = [
        qd[k] @ (twin.mass_matrix(q[k]) + np.diag(rotors)) @ qd[k] / 2 + pin.computePotentialEnergy(*twin.state(q[k]))
        for k in (0, -1)
    ]
    assert np.diff(run["system.energy"][[0, -1]]) == pytest.approx(np.diff(energy), abs=1e-9)


def test_the_base_follows_a_curved_rail_and_the_arm_feels_it():
    model = load("pa10")._model
    rail = Rail(((0.0, 0.0, 0.0), (1.0, 0.0, 0.0), (1.0, 1.0, 0.0)), 1.0, 2.0)
    sim = met.Simulation(met.Arm(replace(model, base=Base("rail", rail=rail))), gravity=(0, 0, 0))
    sim.move_base(2.0)
    run = sim.run(5.0)
    path, first = vectors(run, "base"), model.moving_joints[0].name
    assert path[-1] == pytest.approx([1.0, 1.0, 0.0], abs=1e-9)
    assert np.linalg.norm(path - [1.0, 0.0, 0.0], axis=1).min() < 1e-3
    assert np.diff(run["base.travel"]).max() == pytest.approx(1e-3, rel=1e-3)
    impulse = np.cumsum(vectors(run, f"{first}.force"), axis=0)[:-1] * 1e-3
    carried = vectors(run, "system.momentum")[1:] - model.root.mass * np.gradient(path, 1e-3, axis=0)[1:]
    assert impulse == pytest.approx(carried, abs=0.05)
    assert np.abs(impulse).max() > 20


def test_stop_halts_the_transporter_and_reset_brings_it_back():
    sim = met.Simulation(load("ssrms"), base="rail")
    sim.move_base(4.0)
    sim.run(5.0)
    sim.emergency_stop()
    travel = sim.run(20.0)["base.travel"]
    assert travel[-1] == travel[2000] < travel[0] + 0.05
    sim.reset()
    assert not vectors(sim.run(0.1), "base").any()


def test_switching_the_base_carries_the_state_over_and_repeats():
    arm = load("ssrms")
    sim = met.Simulation(arm)
    sim.move({arm.joints[3]: arm.home[3] + 0.3})
    before = sim.run(2.0)
    assert "base.x" not in before
    sim.set_base("floating", mass=5000.0, inertia=(2e4, 2e4, 2e4))
    run = sim.run(3.0)
    assert vectors(run, "tool")[0] == pytest.approx(vectors(before, "tool")[-1], abs=1e-3)
    assert np.ptp(vectors(run, "system.momentum"), axis=0) == pytest.approx(0.0, abs=1e-4)
    sim.set_base("fixed")
    fixed = sim.run(1.0)
    assert np.ptp(vectors(fixed, "base")[1:], axis=0).max() == 0.0 != vectors(fixed, "base")[1, 0]
    assert np.array_equal(fixed.repeat()["tool.x"], fixed["tool.x"])


def lone_body(kind, inertia, com=(0.0, 0.0, 0.0), gravity=(0.0, 0.0, 0.0), passive=True):
    joint = with_freedoms(Joint("j", kind, "ground", "body", passive=passive))
    links = Link("ground"), Link("body", 2.0, com, (*inertia, 0.0, 0.0, 0.0))
    return met.Arm(complete(Manipulator("body", links, (joint,), "body", gravity=gravity)))


def test_a_free_body_tumbles_through_every_attitude_as_eulers_equations_say():
    from scipy.integrate import solve_ivp

    inertia, spin = np.array([1.0, 2.0, 2.5]), (0.05, 3.0, 0.05)  # about the middle axis, so it flips
    arm = lone_body("free", inertia)
    sim = met.Simulation(arm)
    sim.set_rates(dict(zip(("j.rx", "j.ry", "j.rz"), spin, strict=True)))
    run = sim.run(10.0)
    exact = solve_ivp(
        lambda t, w: np.cross(inertia * w, w) / inertia, (0, 10), spin, t_eval=run.time, rtol=1e-11, atol=1e-12
    ).y.T
    assert exact[:, 1].min() < -2.9
    assert columns(run, arm, "rate")[:, 3:] == pytest.approx(exact, abs=1e-3)
    assert np.ptp(vectors(run, "system.angular_momentum"), axis=0).max() < 1e-4
    assert np.linalg.norm(columns(run, arm, "position"), axis=1).max() == pytest.approx(math.pi, abs=0.01)


def test_a_driven_ball_joint_reaches_a_turn_where_euler_angles_lock():
    arm = lone_body("spherical", (0.1, 0.2, 0.25), (0.0, 0.0, 0.3), (0.0, 0.0, -9.81), passive=False)
    sim = met.Simulation(arm)
    for target in ((0.0, math.pi / 2, 0.0), (1.5, -1.5, 1.5)):
        sim.move(dict(zip(arm.joints, target, strict=True)))
        assert columns(sim.run(6.0), arm, "position")[-1] == pytest.approx(target, abs=1e-5)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda sim: sim.set_base("flaoting"), "did you mean 'floating'"),
        (lambda sim: sim.move_base(1.0), "not on its rail"),
        (lambda sim: sim.move_base(1e3), "travel cannot be"),
        (lambda sim: sim.set_base("floating", mass=-1.0), "mass"),
        (lambda sim: sim.set_base("floating", mass=1.0, inertia=(1, 1, 5)), "no body has this inertia"),
        (lambda sim: sim.set_base("floating", inertia=(1, 1, 1)), "no mass"),
        (lambda sim: sim.remove_payload("payload4"), "there is no payload4"),
        (lambda sim: sim.add_payload("Block, 2 kg", (1, 1, 1)), "has its own"),
        (lambda sim: sim.set_flexible(True), "no link of PA10-7C has a beam"),
    ],
)
def test_refusals_leave_the_run_going(act, message):
    sim = met.Simulation(load("pa10"))
    with pytest.raises(met.MetError, match=message):
        act(sim)
    run = sim.run(0.1)
    assert (len(run.time), run.events) == (100, [])


def test_a_passive_joint_takes_no_command():
    sim = met.Simulation(load("pendulum"))
    joint = load("pendulum").joints[0]
    for act in (lambda: sim.set_target(joint, 0.1), lambda: sim.set_mode(joint, "brake")):
        with pytest.raises(met.MetError, match="passive"):
            act()
    sim.emergency_stop()
    assert np.ptp(sim.run(0.5)[f"{joint}.position"]) > 1.0

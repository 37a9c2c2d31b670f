import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.model.drive import Gearbox
from support.arms import BUNDLED, columns, flywheel, load, pendulum

ELASTIC = {"motor": {"inertia": 0.5}, "gearbox": {"stiffness": 2000.0, "damping": 20.0}}


def pushed(arm, moment, mode="limp", duration=None):
    sim = met.Simulation(arm)
    sim.set_mode("axle", mode)
    sim.push("wheel", moment=(0, 0, moment), duration=duration)
    return sim


def test_the_iftomm_pendulum():
    sim = met.Simulation(pendulum())
    sim.set_mode("pivot", "limp")
    run = sim.run(10.001)
    angle = run["pivot.position"]
    assert np.abs(0.5 * run["pivot.rate"] ** 2 - 9.81 * np.sin(angle)).max() < 5e-5
    assert_allclose([math.cos(angle[-1]), math.sin(angle[-1])], [0.275087, 0.961419], atol=2e-6)


@pytest.mark.parametrize(("moment", "acceleration"), [(2.97, 0.0), (3.03, 0.015), (-4.95, 0.0), (-5.05, -0.025)])
def test_friction_sticks_up_to_its_level_in_each_direction(moment, acceleration):
    run = pushed(flywheel(motor={"coulomb": (3.0, 5.0)}), moment).run(1.0)
    assert_allclose(run["axle.rate"], acceleration * run.time, rtol=1e-9, atol=0)


def test_a_coasting_wheel_stops_dead_where_its_energy_runs_out():
    run = pushed(flywheel(motor={"coulomb": (3.0, 3.0)}), 7.0, duration=1.0).run(4.0)
    assert run["axle.position"][-1] == pytest.approx(1.0 + 4 / 3, abs=1e-6)
    assert not run["axle.rate"][2400:].any()


def test_viscous_friction_and_rotor_are_referred_through_the_gear():
    run = pushed(flywheel(motor={"inertia": 0.01, "viscous": 0.06}, gearbox={"ratio": 10.0}), 12.0).run(2.0)
    assert_allclose(run["axle.rate"], 2.0 * (1 - np.exp(-run.time * 6.0 / 3.0)), atol=1e-6)


@pytest.mark.parametrize("base", ["fixed", "rail"])
def test_viscous_friction_that_is_quicker_than_the_step_does_not_make_a_stable_servo_chatter(base):
    servo = {"kp": 2e5, "ki": 0.0, "kd": 8e3}
    sim = met.Simulation(flywheel(motor={"inertia": 0.0, "viscous": 2e4}, **servo), base=base)
    sim.push("wheel", moment=(0, 0, 200.0))
    run = sim.run(0.5)
    assert_allclose(run["axle.position"], 1e-3 * (1 - np.exp(-run.time * 2e5 / 2.8e4)), atol=1e-5)
    assert np.abs(np.diff(run["axle.rate"][50:], 2)).max() < 1e-6


@pytest.mark.parametrize("name", BUNDLED)
def test_a_braked_arm_does_not_creep(name):
    arm = load(name)
    sim = met.Simulation(arm)
    sim.emergency_stop()
    if not any(arm._model.gravity):
        sim.push(arm.tool, force=(5.0, 5.0, 5.0))
    run = sim.run(60.0)
    assert not np.ptp(columns(run, arm, "motor_position"), axis=0).any()
    assert np.ptp(columns(run, arm, "position"), axis=0).max() <= (2e-3 if name.endswith("rms") else 0.0)


@pytest.mark.parametrize("parts", [{}, ELASTIC | {"gearbox": {"stiffness": 2000.0, "damping": 200.0}}])
@pytest.mark.parametrize(("share", "wear", "slips"), [(0.9, 0.0, False), (1.01, 0.0, True), (0.6, 0.5, True)])
def test_the_brake_holds_up_to_its_effort(parts, share, wear, slips):
    sim = pushed(flywheel(drive={"brake_effort": 10.0}, **parts), 10.0 * share, "brake")
    sim.set_fault("axle", "slipping_brake", wear)
    assert (np.ptp(sim.run(2.0)["axle.motor_position"][1000:]) > 0.0) == slips


@pytest.mark.parametrize("parts", [{}, ELASTIC, {"motor": {"coulomb": (1.0, 1.0)}}])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_hard_stop_is_not_penetrated_and_does_not_pull(parts, sign):
    sim = pushed(flywheel(limits=(-1.0, 1.0), **parts), sign * 20.0)
    position = sign * sim.run(4.0)["axle.position"]
    assert position.max() < 1.0 + 1e-12
    assert position[-1] == pytest.approx(1.0, abs=1e-12)
    sim.push("wheel", moment=(0, 0, -sign * 3.0))
    assert sign * sim.run(0.5)["axle.position"][-1] < 0.95


def test_an_elastic_gear_rings_at_its_natural_frequency():
    run = pushed(flywheel(motor={"inertia": 0.5}, gearbox={"stiffness": 40.0}), 5.0).run(2.0)
    w = math.sqrt(40.0 * (1 / 2.0 + 1 / 0.5))
    twist = run["axle.position"] - run["axle.motor_position"]
    assert_allclose(twist, 5.0 / 2.0 / w**2 * (1 - np.cos(w * run.time)), atol=2e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_load_takes_up_half_the_backlash_and_winds_the_gear(sign):
    gearbox = {"stiffness": 2000.0, "damping": 60.0, "backlash": 0.01}
    arm = flywheel(motor={"inertia": 0.5}, gearbox=gearbox, drive={"brake_effort": 100.0})
    run = pushed(arm, sign * 4.0, "brake").run(3.0)
    assert_allclose(run["axle.position"][:70], sign * run.time[:70] ** 2, atol=1e-12)  # free flight first
    assert run["axle.position"][-1] == pytest.approx(sign * (0.005 + 4.0 / 2000.0))


@pytest.mark.parametrize("stiffness", [1e3, 1e6, 1e9])
def test_rattling_in_backlash_gains_no_energy(stiffness):
    arm = flywheel(0.01, motor={"inertia": 0.005}, gearbox={"stiffness": stiffness, "backlash": 1e-3})
    sim = pushed(arm, 0.2, duration=0.002)
    run = sim.run(10.0)
    assert np.abs(run["axle.rate"]).max() <= 1.03 * 0.2 * 0.002 / 0.01


def test_a_motor_side_servo_allows_for_the_wind_up_that_gravity_causes():
    model = pendulum()._model
    drive = model.joint("pivot").drive
    drive = replace(drive, motor=replace(drive.motor, inertia=1.0), gearbox=Gearbox(stiffness=2000.0, damping=5.0))
    run = met.Simulation(met.Arm(model.with_drives({"pivot": drive}))).run(1.0)
    assert np.abs(run["pivot.position"]).max() < 1e-12
    assert_allclose(run["pivot.motor_position"], -9.81 / 2000.0)


@pytest.mark.parametrize(("share", "stable"), [(0.9, True), (1.15, False)])
def test_a_joint_side_encoder_is_stable_only_below_the_gears_stiffness(share, stable):
    arm = flywheel(motor={"inertia": 0.05}, gearbox={"stiffness": 200.0}, feedback="joint", kp=200.0 * share, kd=5.0)
    sim = met.Simulation(arm)
    sim.set_target("axle", 0.01)
    error = np.abs(sim.run(20.0)["axle.error"])
    assert (error[-2000:].max() < error[:2000].max()) == stable

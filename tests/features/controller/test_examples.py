"""The example controllers do what they say, against closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.paths import RESOURCES
from support.arms import columns, flywheel, load
from support.controllers import built

EXAMPLES = RESOURCES / "controllers"


def under(name, arm=None, **parameters):
    sim = met.Simulation(arm or load("planar3"))
    sim.set_controller(EXAMPLES / f"{name}.py", parameters=parameters)
    return sim


def test_the_template_moves_an_arm():
    sim = under("template")
    sim.move({"shoulder": 1.5, "elbow": 0.5})
    run = sim.run(4.0)
    assert_allclose(columns(run, load("planar3"), "position")[-1], [1.5, 0.5, load("planar3").home[2]], atol=1e-5)
    assert_allclose(run["controller.error"], run["shoulder.error"], atol=1e-12)


def test_computed_torque_gives_each_joint_its_own_second_order_error():
    model = load("planar3")._model
    drives = [replace(joint.drive, motor=replace(joint.drive.motor, viscous=0.0)) for joint in model.joints]
    arm = met.Arm(replace(model, joints=tuple(replace(j, drive=d) for j, d in zip(model.joints, drives, strict=True))))
    sim = under("computed_torque", arm, bandwidth=5.0)
    sim.set_target("shoulder", arm.home[0] + 0.5)
    run = sim.run(2.0)
    wanted = np.outer((1 + 5 * run.time) * np.exp(-5 * run.time), [0.5, 0, 0])
    assert_allclose(columns(run, arm, "error"), wanted, atol=1e-3)


def test_impedance_yields_as_a_spring():
    sim, arm, force = under("impedance", stiffness=80.0), load("planar3"), np.array([6.0, 0.0, -8.0])
    sim.push(force=force, duration=10.0)
    q = columns(sim.run(6.0), arm, "position")[-1]
    angles, lengths = np.cumsum(q), np.array([0.5, 0.4, 0.2])
    moments = lengths * (force[2] * np.cos(angles) - force[0] * np.sin(angles))
    assert_allclose(q - arm.home, np.cumsum(moments[::-1])[::-1] / 80.0, atol=1e-5)


def test_the_observer_finds_an_unknown_payload():
    sim, arm = under("disturbance_observer", observer=0.0), load("planar3")
    sim.add_payload(0.3, (1e-4, 1e-4, 1e-4), held=True)
    assert np.abs(columns(sim.run(2.0), arm, "error")[-1]).max() > 0.01
    sim.set_parameter("observer", 60.0)
    run = sim.run(3.0)
    assert np.abs(columns(run, arm, "error")[-1]).max() < 1e-6
    assert run["controller.disturbance"][-1] == pytest.approx(-0.3 * 9.81 * run["tool.x"][-1], rel=1e-3)


def test_input_shaping_quiets_the_booms_and_trips_no_monitor():
    def swing(**parameters):
        sim = met.Simulation(arm := load("ssrms"), flexible=True, solid=False)
        sim.set_controller(EXAMPLES / "input_shaping.py", parameters=parameters)
        sim.move({"shoulder_pitch": arm.home[arm.joints.index("shoulder_pitch")] + math.radians(2)})
        run = sim.run(18.0)
        assert {event.kind for event in run.events} == {"command"}
        assert abs(run["shoulder_pitch.error"][-1]) < 0.002
        return np.ptp(run["tool.z"][11_000:])

    assert swing() < swing(frequency_hz=0.0) / 3


def test_the_pid_in_c_equals_a_sampled_simulation_and_does_not_wind_up(tmp_path):
    library, gains = built((EXAMPLES / "pid.c").read_text(), tmp_path), {"kp": 900.0, "ki": 4000.0, "kd": 90.0}
    sim = met.Simulation(flywheel(2.0, drive={"effort_limit": 20.0}, kp=1.0))
    sim.set_controller(library, parameters=gains, states=1)
    sim.set_target("axle", 0.1)
    q, v, integral, rows = 0.0, 0.0, 0.0, []
    for _ in range(1000):
        rows.append(q)
        demand = 900 * (0.1 - q) + 4000 * (integral + 0.001 * (0.1 - q)) - 90 * v
        integral += 0.001 * (0.1 - q) * (abs(demand) < 20 or demand * (0.1 - q) < 0)
        acceleration = np.clip(demand, -20, 20) / 2
        q, v = q + 0.001 * v + 5e-7 * acceleration, v + 0.001 * acceleration
    assert_allclose(sim.run(1.0)["axle.position"], rows, rtol=0, atol=1e-11)
    sim.set_fault("axle", "jam")
    sim.set_target("axle", 0.2)
    assert np.ptp(sim.run(1.0)["axle.demand"][10:]) < 1e-3
    sim.set_controller(library, parameters=gains)
    with pytest.warns(RuntimeWarning, match="status 1"):
        sim.run(0.01)


def test_clearing_a_stop_does_not_kick_an_arm_whose_law_has_state():
    sim = met.Simulation(arm := load("planar3"))
    sim.set_controller(EXAMPLES / "disturbance_observer.py")
    sim.move({"shoulder": 1.2, "elbow": 0.5})
    sim.run(0.4)
    sim.emergency_stop()
    sim.run(20.0)
    sim.clear_stop()
    run = sim.run(2.0)
    assert all(np.ptp(run[f"{joint}.position"]) < 1e-3 for joint in arm.joints)

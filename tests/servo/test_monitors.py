"""Fault monitors, the faults that they are for, and the measures of a stop, against closed forms."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.engine.facts import Tripped
from met_gui.model.drive import Monitor, Motor
from met_gui.model.geometry import Placement
from met_gui.model.manipulator import Frame
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.servo.records import Status
from support.arms import columns, flywheel, load, pendulum
from support.runs import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
GAINS = {"kp": 900.0, "ki": 4000.0, "kd": 50.0}


def trips(run):
    return [event for event in run.events if isinstance(event.facts, Tripped)]


def test_a_runaway_is_caught_and_braked_as_the_closed_form_says():
    """An inertia of 2 on a rod of 1 m is driven by 10, coasts while the brake comes on, and is stopped by 25."""
    drive = {"effort_limit": 10.0, "brake_effort": 25.0, "brake_time": 0.05, "motor": Motor(inertia=1.0)}
    sim = met.Simulation(met.Arm(with_tip(pendulum(**drive))), gravity=(0, 0, 0))
    sim.set_monitor("pivot", "overspeed", 0.4975, persistence=0.02)
    sim.run(0.2)
    sim.set_fault("pivot", "motor_runaway")
    run = sim.run(1.0)
    (trip,) = trips(run)
    assert (trip.kind, trip.facts) == ("fault", Tripped("pivot", "overspeed", "stop_all", True))
    detection = 0.1 + 0.02 + 0.001  # to the threshold, the persistence, and the tick in which it is seen
    rate = 5.0 * detection
    turn = rate * 0.05 + rate**2 / 25.0
    assert run["stop.detection_time"][-1] == pytest.approx(detection)
    assert run["stop.time"][-1] == pytest.approx(0.05 + rate / 12.5, abs=0.0011)
    assert run["stop.distance"][-1] == pytest.approx(2 * math.sin(turn / 2), abs=1e-5)
    assert run["stop.peak_moment"][-1] == pytest.approx(12.5)
    assert run["stop.peak_force"][-1] == pytest.approx(math.hypot(12.5, rate**2), rel=1e-4)
    assert run["pivot.status"][-1].astype(int) & Status.STOPPED
    assert not run["stop.time"][:120].any()
    assert_same_bits(run.repeat(), run)
    with pytest.raises(met.MetError, match="stopped"):
        sim.move({"pivot": 0.0})


def with_tip(arm):
    return replace(arm._model, frames=(Frame("tip", "rod", Placement((1.0, 0.0, 0.0))),), tool="tip")


@pytest.mark.parametrize(
    ("fault", "severity", "kind", "threshold", "delay"),
    [
        ("encoder_drift", 0.1, "encoder_disagreement", 0.02, 0.2),
        ("encoder_jump", -0.05, "encoder_disagreement", 0.02, 0.0),
        ("jam", 1.0, "following_error", 0.3, 0.3),
        ("jam", 1.0, "torque_limit", 1.0, 0.0),
        ("dead_motor", 1.0, "following_error", 0.05, None),
        ("motor_runaway", -0.5, "uncommanded_torque", 0.1, 0.0),
    ],
)
def test_each_monitor_sees_its_fault(fault, severity, kind, threshold, delay):
    sim = met.Simulation(flywheel(motor={"viscous": 5.0}, drive={"effort_limit": 40.0}, **GAINS))
    sim.set_monitor("axle", kind, threshold, persistence=0.1, response="event")
    sim.move({"axle": 50.0})
    assert not trips(sim.run(2.0))
    sim.set_fault("axle", fault, severity)
    run = sim.run(1.0)
    (trip,) = trips(run)
    assert trip.kind == "notice"
    assert delay is None or trip.time == pytest.approx(2.0 + delay + 0.1, abs=0.003)
    assert run["axle.status"][-1].astype(int) & (Status.MONITOR_TRIPPED | Status.BRAKED) == Status.MONITOR_TRIPPED
    assert not run["stop.time"].any()


def test_a_drifting_encoder_takes_the_joint_along_unseen():
    sim = met.Simulation(flywheel(**GAINS))
    sim.set_fault("axle", "encoder_drift", 0.01)
    run = sim.run(5.0)
    assert_allclose(run["axle.encoder"] - run["axle.position"], 0.01 * run.time, atol=1e-12)
    assert abs(run["axle.encoder"][-1]) < 1e-6


def test_a_value_that_does_not_persist_trips_nothing():
    sim = met.Simulation(flywheel(**GAINS))
    sim.set_monitor("axle", "encoder_disagreement", 0.01, persistence=0.1)
    for _ in range(3):
        for size in (0.02, 0.0):
            sim.set_fault("axle", "encoder_jump", size)
            assert not trips(sim.run(0.09))


def test_a_raw_step_is_no_following_error_unless_it_is_never_made():
    sim = met.Simulation(flywheel(drive={"effort_limit": 40.0}, **GAINS))
    sim.set_monitor("axle", "following_error", 0.01)
    sim.set_target("axle", 0.3)
    assert not trips(sim.run(5.0))
    sim.set_fault("axle", "jam")
    sim.set_target("axle", 0.0)
    assert len(trips(sim.run(5.0))) == 1


def test_stopping_one_joint_leaves_the_others_and_a_new_mode_arms_it_again():
    sim = met.Simulation(arm := load("planar3"))
    sim.set_monitor("elbow", "overspeed", 0.5, response="stop_joint")
    for _ in range(2):
        sim.set_mode("elbow", "position")
        sim.move({"shoulder": arm.home[0] + 0.3, "elbow": arm.home[1] + 1.0})
        run = sim.run(2.0)
        assert [trip.facts.provoked for trip in trips(run)] == [False]
        assert columns(run, arm, "status")[-1].tolist() == [0, Status.BRAKED | Status.MONITOR_TRIPPED, 0]
        assert run["stop.distance"][-1] > 0.0
    assert run["shoulder.position"][-1] == pytest.approx(arm.home[0] + 0.3, abs=1e-4)


def test_a_stop_by_hand_is_measured_too_until_a_reset():
    sim = met.Simulation(arm := load("puma560"))
    sim.move({"waist": 1.5})
    sim.run(0.5)
    sim.emergency_stop()
    run = sim.run(1.0)
    tool = np.column_stack([run[f"tool.{axis}"] for axis in "xyz"])
    moments = np.array([[run[f"{joint}.moment.{axis}"] for axis in "xyz"] for joint in arm.joints])
    assert run["stop.distance"][-1] == pytest.approx(np.linalg.norm(tool - tool[0], axis=1).max())
    assert run["stop.peak_moment"][-1] == pytest.approx(np.linalg.norm(moments, axis=1).max())
    assert run["stop.detection_time"][-1] == 0.0
    sim.clear_stop()
    assert sim.run(0.1)["stop.distance"][-1] == run["stop.distance"][-1] > 0.01
    sim.reset()
    assert not sim.run(0.1)["stop.distance"].any()


def test_monitors_are_saved_with_the_arm(tmp_path):
    sim = met.Simulation(load("planar3"))
    sim.set_monitor("elbow", "overspeed", 2.5, 0.02, "stop_joint")
    sim.set_monitor("elbow", "torque_limit", 0.9, 3.0)
    sim.tuned_arm().save(tmp_path / "arm.toml")
    saved, own = (
        arm._model.joint("elbow").drive.monitors for arm in (met.load(tmp_path / "arm.toml"), sim.tuned_arm())
    )
    assert [(each.kind, each.response) for each in saved] == [("overspeed", "stop_joint"), ("torque_limit", "stop_all")]
    assert [each.threshold for each in saved] == pytest.approx([each.threshold for each in own])


@pytest.mark.parametrize(
    "arguments", [("speed", 1.0), ("overspeed", -1.0), ("torque_limit", 2.0), ("overspeed", 1.0, 0.0, "halt")]
)
def test_a_bad_monitor_is_refused(arguments):
    with pytest.raises(met.MetError):
        met.Simulation(load("planar3")).set_monitor("elbow", *arguments)


@pytest.mark.parametrize("name", ["ssrms", "srms"])
def test_a_space_arm_stops_a_runaway_at_once_and_lets_a_tuning_step_be(name):
    arm = load(name)
    for joint in arm._model.moving_joints:
        sim = met.Simulation(arm)
        sim.set_target(joint.name, joint.clamp(arm.home[arm.joints.index(joint.name)] + math.radians(10)))
        assert not trips(sim.run(10.0))
        sim.reset()
        sim.set_fault(joint.name, "motor_runaway", -1.0)
        run = sim.run(5.0)
        assert [trip.facts for trip in trips(run)] == [Tripped(joint.name, "uncommanded_torque", "stop_all", True)]
        assert run["stop.detection_time"][-1] == pytest.approx(0.021)
        assert 0.0 < run["stop.distance"][-1] < 0.04


def test_a_runaway_below_the_threshold_is_seen_once_the_servo_opposes_it():
    sim = met.Simulation(load("ssrms"))
    sim.set_fault("elbow", "motor_runaway", 0.08)
    run = sim.run(5.0)
    opposed = run.time[np.argmax(run["elbow.demand"] <= (0.08 - 0.1) * 2332.0)]
    assert [trip.time for trip in trips(run)] == [pytest.approx(opposed + 0.02)]


def test_a_current_that_lags_or_falls_short_is_not_uncommanded():
    motor = {"torque_constant": 1.0, "resistance": 1.0, "voltage": 48.0, "inductance": 0.002, "current_lag": 0.002}
    sim = met.Simulation(flywheel(motor=motor, drive={"effort_limit": 40.0}, **GAINS))
    sim.set_monitor("axle", "uncommanded_torque", 0.1, persistence=0.02)
    seen = 0
    for torque in (40.0, -40.0, 0.0):
        sim.set_torque("axle", torque)
        run = sim.run(1.0)
        seen |= np.bitwise_or.reduce(run["axle.status"].astype(int))
        assert not trips(run)
    assert seen & Status.VOLTAGE_LIMIT
    sim.set_torque("axle", 40.0)
    sim.set_fault("axle", "dead_motor")
    assert not trips(sim.run(1.0))


@pytest.mark.parametrize("from_model", [False, True])
def test_a_slow_current_loop_trips_nothing_and_a_runaway_is_still_seen(from_model):
    monitors = (Monitor("uncommanded_torque", 0.1, 0.02),) * from_model
    sim = met.Simulation(
        flywheel(motor={"current_lag": 0.02}, drive={"effort_limit": 40.0, "monitors": monitors}, **GAINS)
    )
    if not from_model:
        sim.set_monitor("axle", "uncommanded_torque", 0.1, persistence=0.02)
    # A step down, and then the ramp that keeps the current just beyond the threshold for longest.
    for torque, time in [(40.0, 0.3), (0.0, 0.3), (40.0, 0.3), *((t, 0.001) for t in np.arange(35.5, -5.0, -0.21))]:
        sim.set_torque("axle", torque)
        assert not trips(sim.run(time))
    sim.set_torque("axle", 0.0)
    sim.run(0.3)
    sim.set_fault("axle", "motor_runaway", 1.0)
    assert sim.run(0.5)["stop.detection_time"][-1] == pytest.approx(0.2, abs=0.005)


def played(tmp_path, duration, commands, requirements=""):
    text = (
        f'format = 1\narm = "planar3"\nduration_s = {duration}\ncommand = [{commands}]\nrequirement = [{requirements}]'
    )
    (tmp_path / "s.toml").write_text(text)
    player = ScenarioPlayer(read_scenario(tmp_path / "s.toml"))
    player.run()
    return player


def test_a_square_wave_does_not_blind_the_following_error_monitor(tmp_path):
    commands = """
        { at_s = 0, monitor = { joint = "elbow", following_error = { threshold_deg = 5 } } },
        { at_s = 0, signal = { joint = "elbow", shape = "square", amplitude_deg = 2, frequency_hz = 1 } },
        { at_s = 30, fault = { joint = "elbow", kind = "motor_runaway" } }"""
    (trip,) = played(tmp_path, 31, commands).engine.log.faults
    assert 30.0 < trip.time < 30.2


@pytest.mark.parametrize(("duration", "passes"), [(0.62, False), (3.0, True)])
@pytest.mark.parametrize("measure", ["final", "max"])
def test_a_stop_is_judged_only_once_it_is_over(tmp_path, duration, passes, measure):
    commands = """
        { at_s = 0, monitor = { joint = "elbow", overspeed = { threshold_deg_s = 100 } } },
        { at_s = 0.5, fault = { joint = "elbow", kind = "motor_runaway" } }"""
    bounds = ", ".join(
        f'{{ channel = "stop.{each}", measure = "{measure}", at_most = 9 }}' for each in ("distance", "time")
    )
    for verdict in played(tmp_path, duration, commands, bounds).verdicts:
        assert (verdict.passed, "still stopping" in verdict.describe()) == (passes, not passes)


def test_a_fault_of_another_joint_does_not_excuse_a_trip():
    sim = met.Simulation(load("planar3"))
    sim.set_monitor("shoulder", "overspeed", 0.1)
    sim.set_fault("wrist", "encoder_jump", 1e-6)
    sim.run(1.0)
    sim.move({"shoulder": 1.7})
    run = sim.run(1.0)
    assert [trip.facts.provoked for trip in trips(run)] == [False]


def test_the_time_to_detect_counts_from_the_joints_own_fault():
    sim = met.Simulation(load("planar3"))
    sim.set_monitor("elbow", "overspeed", 1.0)
    sim.set_fault("wrist", "slipping_brake", 0.1)
    sim.run(5.0)
    sim.set_fault("elbow", "motor_runaway")
    assert 0.0 < sim.run(1.0)["stop.detection_time"][-1] < 0.1

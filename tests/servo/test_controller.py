import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import met_gui as met
from met_gui.model.drive import Motor, Servo
from support.arms import BUNDLED, flywheel, load, overshoot, pendulum

H = 0.001


def step_response(arm, size=0.1, seconds=1.0, step=H):
    sim = met.Simulation(arm, step=step)
    sim.set_target("axle", size)
    return sim.run(seconds)


def sampled_loop(inertia, kp, ki, kd, period, samples, delay=0, filters=()):
    """The unit step response of J·q̈ = u under a held PID, from its transfer function in z."""
    numerator, denominator = np.array([1.0]), np.array([1.0] + [0.0] * delay)
    for b, a in filters:
        numerator, denominator = np.polymul(numerator, b), np.polymul(denominator, a)
    position = period**2 / (2 * inertia) * np.array([1.0, 1.0])  # over (z − 1)²
    rate = np.array([period / inertia])  # over (z − 1)
    forward = np.polymul(np.polymul([kp + ki * period, -kp], position), numerator)
    damping = np.polymul(np.polymul(kd * rate, np.poly([1, 1])), numerator)
    poles = np.polyadd(np.polymul(np.poly([1, 1, 1]), denominator), np.polyadd(forward, damping))
    return signal.lfilter(np.pad(forward, (len(poles) - len(forward), 0)), poles, np.ones(samples))


GAINS = {"kp": 900.0, "ki": 4000.0, "kd": 50.0}


@pytest.mark.parametrize(("sample_hz", "delay"), [(1000, 0), (1000, 4), (200, 0), (200, 2)])
def test_step_matches_the_closed_form(sample_hz, delay):
    run = step_response(flywheel(1.5, motor={"inertia": 0.5}, sample_hz=sample_hz, delay=delay / sample_hz, **GAINS))
    expected = 0.1 * sampled_loop(2.0, *GAINS.values(), 1 / sample_hz, sample_hz, delay)
    assert_allclose(run["axle.position"][:: 1000 // sample_hz], expected, atol=1e-10)


def test_filters_match_an_independent_design():
    w = 2000 * math.tan(math.pi * 60 / 1000)
    notch = signal.bilinear([1, 0.5 * w * 10 ** (-30 / 20), w * w], [1, 0.5 * w, w * w], 1000)
    run = step_response(flywheel(lowpass_hz=120, notch_hz=60, notch_depth_db=30, notch_width=0.5, **GAINS))
    expected = sampled_loop(2.0, *GAINS.values(), H, 1000, filters=[signal.butter(2, 120, fs=1000), notch])
    assert_allclose(run["axle.position"], 0.1 * expected, atol=1e-8)


@pytest.mark.parametrize(("share", "stable"), [(0.98, True), (1.02, False)])
def test_a_gain_that_is_unstable_in_a_real_servo_is_unstable_here(share, stable):
    run = step_response(flywheel(kp=100.0, kd=share * 2 * 2.0 / H), seconds=0.3)
    assert (np.abs(run["axle.torque"][-1]) < 10.0) == stable


def overshoot_change(name, size, quantity):
    """Return the most, over the joints, that a quarter of the step changes the overshoot, in points."""
    arm, changes = load(name), []
    for joint, start in zip(arm.joints, arm.home, strict=True):
        found = []
        for step in (H, H / 4):
            sim = met.Simulation(arm, step=step)
            sim.set_target(joint, start + size)
            found.append(overshoot(sim.run(10.0 if name.endswith("rms") else 1.5)[f"{joint}.{quantity}"], start + size))
        changes.append(abs(found[0] - found[1]))
    return max(changes)


@pytest.mark.parametrize("name", BUNDLED)
@pytest.mark.parametrize(("size", "quantity"), [(0.02, "motor_position"), (0.05, "position")])
def test_a_quarter_of_the_step_changes_overshoot_by_under_a_point(name, size, quantity, record_property):
    record_property("worst", change := overshoot_change(name, size, quantity))
    assert change < 1.0


@pytest.mark.parametrize("name", ["ssrms", "srms"])
def test_after_a_small_step_a_link_differs_only_within_its_backlash(name, record_property):
    """Where a free link drifts in its 1 mrad of play does not converge, and that is 5 points of this step."""
    record_property("worst", change := overshoot_change(name, 0.02, "position"))
    assert change / 100 * 0.02 < 1e-3


@pytest.mark.parametrize("name", ["puma560", "planar3"])
@pytest.mark.parametrize("size", [0.005, 0.3])
def test_overshoot_after_a_block_does_not_depend_on_its_length(name, size, record_property):
    arm = load(name)
    target = arm.home[arm.joints.index("elbow")] + size

    def released_after(seconds):
        sim = met.Simulation(arm)
        sim.set_fault("elbow", "jam")
        sim.set_target("elbow", target)
        blocked = sim.run(seconds)
        assert np.ptp(blocked["elbow.position"]) == 0.0
        assert blocked["elbow.torque"][-1] == pytest.approx(arm._model.joint("elbow").drive.effort_limit)
        sim.set_fault("elbow", "jam", 0)
        position = sim.run(5.0)["elbow.position"]
        assert position[-1] == pytest.approx(target, abs=1e-3)
        return overshoot(position, target)

    short, long = released_after(10.0), released_after(60.0)
    record_property("overshoots", (short, long))
    assert short == pytest.approx(long, abs=0.1)


def loaded_wheel(**servo):
    """A wheel whose integrator alone holds a 5 N·m load."""
    sim = met.Simulation(flywheel(drive={"brake_effort": 50.0}, **GAINS | servo))
    sim.push("wheel", moment=(0, 0, -5.0))
    assert sim.run(6.0)["axle.integrator"][-1] == pytest.approx(5.0)
    return sim


@pytest.mark.parametrize(
    "change", [{"ki": 40000.0}, {"ki": 0.0}, {"kp": 3000.0}, {"lowpass_hz": 80.0}, {"notch_hz": 90.0}, {"delay": 0.005}]
)
def test_a_new_setting_causes_no_jump(change):
    sim = loaded_wheel()
    sim.set_gains("axle", **change)
    assert np.abs(np.diff(sim.run(1.0)["axle.torque"], prepend=5.0)).max() < 0.01


def test_without_ki_the_integrator_fades():
    sim = loaded_wheel()
    sim.set_gains("axle", ki=0)
    assert sim.run(20.0)["axle.position"][-1] == pytest.approx(-5.0 / GAINS["kp"])


def test_the_servo_takes_over_the_load_that_the_brake_held():
    sim = loaded_wheel()
    sim.set_mode("axle", "brake")
    assert not sim.run(1.0)["axle.torque"].any()
    sim.set_mode("axle", "position")
    run = sim.run(1.0)
    assert_allclose(run["axle.torque"], 5.0, atol=1e-6)


def test_a_limp_joint_falls_and_is_caught_where_it_is():
    sim = met.Simulation(pendulum(motor=Motor(inertia=0.0, viscous=4.0)))
    sim.set_mode("pivot", "limp")
    assert sim.run(10.0)["pivot.position"][-1] == pytest.approx(math.pi / 2, abs=1e-4)
    sim.set_mode("pivot", "position")
    run = sim.run(1.0)
    assert np.abs(run["pivot.torque"]).max() < 0.01
    assert np.ptp(run["pivot.position"]) < 1e-5


@pytest.mark.parametrize("share", [1.0, 0.5, 0.0])
def test_gravity_feed_forward_takes_its_share(share):
    run = met.Simulation(pendulum(servo=Servo(kp=1e4, ki=0.0, kd=200.0, feedforward=share))).run(2.0)
    assert run["pivot.position"][-1] == pytest.approx((1 - share) * 9.81 / 1e4, abs=1e-8)


def test_current_follows_with_its_lag():
    motor = {"current_lag": 0.02, "torque_constant": 0.1}
    run = step_response(flywheel(1e9, motor=motor, gearbox={"ratio": -50.0}, kp=100.0), seconds=0.1)
    assert_allclose(run["axle.torque"], 10.0 * (1 - np.exp(-(run.time + H / 2) / 0.02)), atol=2e-3)
    assert_allclose(run["axle.current"], run["axle.torque"] / -5.0)


def test_back_emf_bounds_the_speed():
    motor = {"torque_constant": 0.1, "resistance": 2.0, "voltage": 24.0}
    run = step_response(flywheel(motor=motor, gearbox={"ratio": 50.0}, kp=1e4), size=100.0, seconds=3.0)
    # The stall torque is N·kt·V/R, the top speed V/(N·kt), and the time constant J·R/(N·kt)².
    assert run["axle.torque"][0] == pytest.approx(60.0)
    assert_allclose(run["axle.rate"], 4.8 * (1 - np.exp(-run.time / 0.16)), atol=0.01)


def test_the_encoder_gives_whole_counts():
    run = step_response(flywheel(encoder_step=1e-3, **GAINS))
    counts = run["axle.encoder"] / 1e-3
    assert_allclose(counts, counts.round(), atol=1e-9)
    assert 4e-4 < np.abs(run["axle.encoder"] - run["axle.position"]).max() <= 5e-4


def test_a_stuck_encoder_makes_the_joint_run_on():
    sim = met.Simulation(flywheel(**GAINS))
    sim.run(0.01)
    sim.set_fault("axle", "stuck_encoder")
    sim.set_target("axle", 0.1)
    run = sim.run(0.5)
    assert not run["axle.encoder"].any()
    assert run["axle.position"][-1] > 1.0


def test_a_dead_motor_gives_no_torque():
    sim = met.Simulation(pendulum())
    sim.set_fault("pivot", "dead_motor")
    run = sim.run(0.1)
    assert not run["pivot.torque"].any()
    assert run["pivot.rate"][-1] == pytest.approx(9.81 * 0.099, rel=1e-3)

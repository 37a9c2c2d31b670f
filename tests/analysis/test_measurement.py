import math
from dataclasses import replace

import numpy as np
import pytest
from analysis.linear_arms import linear_arm

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.measurement.step import measure_step
from met_gui.analysis.measurement.sweep import analyse_sweep, measure_sweep, plan_sweep
from met_gui.errors import CancelledError
from support.arms import load


def planned(sim, joint, **changes):
    return replace(plan_sweep(OperatingPoint.of(sim._engine), joint), **changes)


@pytest.mark.parametrize(
    ("name", "joint", "servo", "changes"),
    [
        ("puma560", "shoulder", {}, {}),
        ("planar3", "elbow", {"delay": 0.002, "notch_hz": 150.0}, {}),
        ("planar3", "shoulder", {"sample_hz": 250.0, "delay": 0.001}, {}),
        ("planar3", "shoulder", {}, {"into": "command", "amplitude": 1e-3}),
        ("ssrms", "elbow", {}, {}),
        ("ssrms", "shoulder_pitch", {}, {}),
    ],
)
def test_a_sweep_of_the_linear_arm_is_the_prediction(name, joint, servo, changes):
    sim = met.Simulation(linear_arm(name, **servo))
    loop = sim.loop_response(joint)
    measured = measure_sweep(sim._engine, planned(sim, joint, **changes))
    near = np.abs(np.log2(measured.frequency / loop.phase_margin_frequency)) <= 1
    parts = np.log(loop.open_loop).real, np.unwrap(np.angle(loop.open_loop))
    size, angle = (np.interp(measured.frequency[near], loop.frequency, part) for part in parts)
    ratio = measured.open_loop[near] / np.exp(size + 1j * angle)
    assert near.sum() > 5
    assert np.abs(20 * np.log10(np.abs(ratio))).max() < 1
    assert np.degrees(np.abs(np.angle(ratio))).max() < 5
    assert measured.coherence[near].min() > 0.95
    assert measured.agrees, measured.remark


@pytest.mark.parametrize("amplitude", [20.0, 400.0])
def test_friction_is_named_when_it_spoils_a_sweep(amplitude):
    sim = met.Simulation(load("ssrms"))
    measured = measure_sweep(sim._engine, planned(sim, "elbow", amplitude=amplitude, duration=30.0))
    assert not measured.agrees
    assert "friction of 117 N·m; backlash" in measured.remark
    assert (measured.coherence.max() == 0) == (amplitude < 117)


def test_a_device_is_measured_from_its_own_reading():
    sim = met.Simulation(load("planar3"))
    point = replace(OperatingPoint.of(sim._engine), roles={"elbow": "joint"})
    sweep = plan_sweep(point, "elbow")
    assert (sweep.into, sweep.high_hz) == ("command", 10.0)
    sim._engine.submit(sweep)
    run = sim.run(1.25 * sweep.duration)
    # A device that closes a hundredth of its error each tick: its closed loop is 0.01 / (z − 0.99).
    reading = np.zeros(len(run.time))
    for k, command in enumerate(run["loop.injection"][:-1]):
        reading[k + 1] = reading[k] + 0.01 * (command - reading[k])
    channels = {name: run[name] for name in run.channels}
    channels |= {"elbow.device_position": 0.3 + reading, "elbow.routed": np.ones(len(reading))}
    measured = analyse_sweep(channels, point, sweep)
    assert measured.source == "elbow.device_position"
    assert measured.closed_loop == pytest.approx(0.01 / (np.exp(2e-3j * math.pi * measured.frequency) - 0.99), rel=0.02)
    assert "does not report its torque" in measured.remark
    assert np.isnan(measured.open_loop).all()
    with pytest.raises(met.MetError, match='into="command"'):
        analyse_sweep(channels, point, replace(sweep, into="effort"))


def test_a_sweep_works_beside_the_running_thread():
    with met.Simulation(linear_arm("planar3")) as sim:
        sim._engine.set_speed(50.0)
        sim.start()
        assert measure_sweep(sim._engine, planned(sim, "elbow")).agrees
        assert sim._engine.running


def test_cancelling_ends_the_sweep_and_a_stop_ends_the_measurement():
    sim = met.Simulation(load("planar3"))

    def cancel(share):
        if share > 0.2:
            raise CancelledError

    with pytest.raises(CancelledError):
        measure_sweep(sim._engine, planned(sim, "elbow"), cancel)
    assert not sim.run(0.1)["loop.injection"].any()
    with pytest.raises(met.MetError, match="stopped"):
        measure_sweep(sim._engine, planned(sim, "elbow"), lambda share: share > 0.2 and sim.emergency_stop())
    with pytest.raises(met.MetError, match="brake mode"):
        measure_step(sim._engine, "elbow")


def test_a_step_agrees_until_it_saturates_and_the_joint_goes_back():
    arm = load("planar3")
    sim = met.Simulation(arm)
    small = measure_step(sim._engine, "elbow", -0.002)
    assert small.agrees
    assert small.metrics.overshoot == pytest.approx(sim.loop_response("elbow").step.overshoot, abs=0.2)
    assert sim.run(2.0)["elbow.position"][-1] == pytest.approx(arm.home[1], abs=1e-6)
    assert measure_step(sim._engine, "elbow").agrees
    sim.run(2.0)
    large = measure_step(sim._engine, "elbow", -0.5)
    assert (large.agrees, "saturated" in large.remark) == (False, True)

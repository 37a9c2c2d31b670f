"""Measuring and identifying the emulated bench: once over a real link, and then on a simulated clock."""

from dataclasses import replace
from functools import cache

import control
import numpy as np
import pytest

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.measurement.frequency_response import TRUSTED_COHERENCE
from met_gui.analysis.measurement.step import measure_step
from met_gui.analysis.measurement.sweep import analyse_sweep, measure_sweep, plan_sweep
from met_gui.devices.profiles import traits_of
from met_gui.engine.commands import SetServo, Sweep
from support.arms import load
from support.benches import bench
from support.rig_logs import excited, true_values
from support.virtual_bench import on_a_bench

MISMATCH = 1.3  # the emulator's inertia and friction over the model's


def true_margin(sim, mismatch):
    """Return the phase margin of the bench's own loop and its crossover [Hz]. Its hold is half of a 1 ms sample."""
    (gains, plant), s = (sim.gains("elbow"), true_values(met.Arm(sim._engine.model), "elbow")), control.tf("s")
    law = (gains["kp"] + gains["ki"] / s + gains["kd"] * s) * control.tf(*control.pade(0.0005, 2))
    _, margin, _, crossover = control.margin(law / (mismatch * (plant["inertia"] * s**2 + plant["viscous"] * s)))
    return margin, crossover / (2 * np.pi)


def test_an_emulated_bench_is_stepped_and_swept_through_its_own_reading():
    with bench("puma560", "--mismatch", MISMATCH) as (sim, _):
        step = measure_step(sim._engine, "elbow", 0.02, 0.8)
        sim.run(0.4)
        sweep = plan_sweep(OperatingPoint.of(sim._engine), "elbow")
        loop = measure_sweep(sim._engine, replace(sweep, low_hz=0.5, duration=7.0))
        assert "A device has elbow" in sim.loop_response("elbow").caveat
    assert step.source == loop.source == "elbow.device_position"
    assert step.response[-1] == pytest.approx(1.0, abs=0.1)
    assert step.response[5] < 0.05  # the bus's delay, which the simulated joint does not have
    assert loop.coherence[0] > TRUSTED_COHERENCE
    assert abs(loop.closed_loop[0]) == pytest.approx(1.0, abs=0.2)
    assert np.angle(loop.closed_loop[0]) < 0
    assert not isinstance(loop.plant, str), loop.remark
    assert loop.plant.inertia == pytest.approx(MISMATCH * true_values(load("puma560"), "elbow")["inertia"], rel=0.2)


@pytest.mark.parametrize(
    ("role", "gains", "margin"),
    [("follower", {"kp": 3.6, "ki": 2.0, "kd": 2.45}, 98), ("joint", {}, 77)],
)
def test_a_benchs_own_loop_is_measured_without_the_bus(role, gains, margin):
    sim, sweep = met.Simulation(load("planar3")), Sweep("elbow", 0.01, 0.5, 10.0, 8.0, "command")
    sim.set_gains("elbow", **gains or {"kp": sim.gains("elbow")["kp"]})
    point = replace(OperatingPoint.of(sim._engine), roles={"elbow": role})
    sim._engine.submit(sweep)
    loop = analyse_sweep(on_a_bench(sim, sim.run(9.0), role, MISMATCH), point, sweep, traits_of("bench-servo"))
    found, (true, crossover) = sim.loop_response("elbow", plant=loop.plant), true_margin(sim, MISMATCH)
    assert round(true) == margin
    assert found.phase_margin == pytest.approx(true, abs=1.5)
    assert found.phase_margin_frequency == pytest.approx(crossover, rel=0.04)
    assert f"{found.phase_margin:.0f}°" in loop.remark
    assert ("estimate" in loop.remark) == (crossover > 10.0)


@cache
def planned(name, role, device="bench-servo"):
    return on_a_bench(
        met.Simulation(load(name)),
        excited(load(name), 8.0, ["elbow"], benches=["elbow"]),
        role,
        MISMATCH,
        device=device,
    )


@pytest.mark.parametrize(("name", "role"), [("planar3", "joint"), ("puma560", "follower")])
def test_a_planned_run_on_a_bench_gives_the_benchs_values(name, role):
    arm, run = load(name), planned(name, role)
    found = met.identify(arm, run)
    elbow, truth = found.joints["elbow"], true_values(arm, "elbow") | {"offset": 0.0}
    assert (elbow.unexcited, found.simulated) == ((), True)
    assert elbow.inertia == pytest.approx(MISMATCH * truth["inertia"], rel=0.05)
    for value, model_value in truth.items():
        assert abs(getattr(elbow, value) - MISMATCH * model_value) < 3 * elbow.errors[value] + 1e-3, value
    assert true_values(found.arm, "shoulder") == true_values(arm, "shoulder")
    before, after = (met.compare(each, run).joints["elbow"].torque_error for each in (arm, found.arm))
    assert after < before / 3


def test_readings_that_may_be_a_benchs_give_no_values_unless_the_run_says_what_it_was_sent(tmp_path):
    arm, run = load("planar3"), planned("planar3", "joint")
    met.Run(**vars(run)).export(tmp_path / "run.mat")
    stranger = replace(run.events[0], facts=replace(run.events[0].facts, device="my-bench"))
    softer = replace(run.events[0], order=10**6, command=SetServo("elbow", {"kp": 20.0, "ki": 40.0, "kd": 3.0}))
    for words, log in (
        ("recording itself", met.read_log(tmp_path / "run.mat")),
        ("my-bench.*connect it first", replace(run, events=[stranger, *run.events[1:]])),
        ("unexplained", replace(run, events=[*run.events, softer])),
    ):
        with pytest.raises(met.MetError, match=words):
            met.identify(arm, log)


def test_an_export_of_a_real_bench_is_not_taken_for_a_rigs_log(tmp_path):
    arm, run = load("planar3"), planned("planar3", "joint")
    real = replace(run.events[0], facts=replace(run.events[0].facts, emulated=False))
    met.Run(**vars(replace(run, events=[real, *run.events[1:]]))).export(tmp_path / "joints.mcap")
    log = met.read_log(tmp_path / "joints.mcap", arm)
    assert log.origins["elbow"] == "device"
    with pytest.raises(met.MetError, match="recording itself"):
        met.identify(arm, log)
    with pytest.raises(met.MetError, match="a device had elbow"):
        met.measure_plant(log, "elbow")
    comparison = met.compare(arm, log)
    assert list(comparison.joints) == ["shoulder", "wrist"]
    assert "recording itself" in comparison.notes[-1]


def test_a_bench_is_not_compared_with_a_model_that_has_no_rotor():
    model = load("planar3")._model
    drive = model.joint("elbow").drive
    bare = model.with_drives({"elbow": replace(drive, motor=replace(drive.motor, inertia=0.0, viscous=0.0))})
    comparison = met.compare(met.Arm(bare), planned("planar3", "joint"))
    assert "elbow" not in comparison.joints
    assert "no rotor inertia" in comparison.notes[-1]

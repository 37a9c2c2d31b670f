from dataclasses import replace

import control
import numpy as np
import pytest

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.measurement.frequency_response import TRUSTED_COHERENCE
from met_gui.analysis.measurement.step import measure_step
from met_gui.analysis.measurement.sweep import measure_sweep, plan_sweep
from met_gui.engine.commands import Sweep
from support.benches import bench, hand_over


def test_an_emulated_bench_is_stepped_and_swept_through_its_own_reading():
    with bench() as (sim, _):
        step = measure_step(sim._engine, "elbow", 0.02, 0.8)
        sim.run(0.4)
        sweep = plan_sweep(OperatingPoint.of(sim._engine), "elbow")
        loop = measure_sweep(sim._engine, replace(sweep, low_hz=0.5, duration=3.0))
        assert "A device has elbow" in sim.loop_response("elbow").caveat
    assert step.source == loop.source == "elbow.device_position"
    assert step.response[-1] == pytest.approx(1.0, abs=0.1)
    assert step.response[5] < 0.05  # the bus's delay, which the simulated joint does not have
    closed = loop.closed_loop
    assert np.isnan(loop.open_loop).all()  # it crosses over beyond what 50 exchanges a second can show
    assert "own margins are unknown" in loop.remark
    assert loop.coherence[0] > TRUSTED_COHERENCE
    assert abs(closed[0]) == pytest.approx(1.0, abs=0.2)
    assert np.angle(closed[0]) < 0


def test_a_benchs_own_loop_is_measured_without_the_bus():
    rotor, viscous, gains = 0.15, 0.5, {"kp": 18.0, "ki": 37.0, "kd": 2.8}  # the emulator is set to the first two
    with bench("planar3", role="follower", engaged=False) as (sim, _):
        sim.set_gains("elbow", **gains)
        hand_over(sim, "elbow")
        loop = measure_sweep(sim._engine, Sweep("elbow", 0.01, 0.5, 10.0, 8.0, "command"))
        found = sim.loop_response("elbow", plant=loop.plant)
    s = control.tf("s")
    _, phase_margin, _, crossover = control.margin(
        (gains["kp"] + gains["ki"] / s + gains["kd"] * s) / (rotor * s**2 + viscous * s)
    )
    assert loop.plant.inertia == pytest.approx(rotor, rel=0.06)
    assert found.phase_margin == pytest.approx(phase_margin, abs=4.0)
    assert found.phase_margin_frequency == pytest.approx(crossover / (2 * np.pi), rel=0.06)
    assert f"{found.phase_margin:.0f}°" in loop.remark

from dataclasses import replace

import numpy as np
import pytest

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.measurement.step import measure_step
from met_gui.analysis.measurement.sweep import TRUSTED_COHERENCE, measure_sweep, plan_sweep
from support.benches import bench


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
    closed = loop.open_loop / (1 + loop.open_loop)
    assert loop.coherence[0] > TRUSTED_COHERENCE
    assert abs(closed[0]) == pytest.approx(1.0, abs=0.2)
    assert np.angle(closed[0]) < 0

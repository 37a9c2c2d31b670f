"""Tracking a fixture, and force-moment accommodation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import met_gui as met
from met_gui.model.geometry import Box, Obstacle, Placement, Visual
from support.arms import load
from support.berthing import before_the_port
from support.runs import vectors


def tool_on_payload(run):
    """Return the tool's place in the payload's frame, at each tick."""
    return (
        Rotation.from_rotvec(vectors(run, "payload1", "r")).inv().apply(vectors(run, "tool") - vectors(run, "payload1"))
    )


def test_the_flexible_ssrms_comes_to_a_tumbling_fixture_without_ringing():
    sim = met.Simulation(load("ssrms"), flexible=True, step=0.004)
    sim.add_payload("Satellite, 1.5 t", xyz=(0.5, 0.2, 0.1), velocity=(0, 0.02, -0.01), spin=(0.012, 0.008, -0.008))
    sim.track(xyz=(-0.05, 0.0, 0.0))
    sim.run(20.0)
    run = sim.run(10.0)
    miss = np.linalg.norm(tool_on_payload(run) - (-0.05, 0.0, 0.0), axis=1).max()
    print(f"{miss:.4f} m, {np.degrees(run['fixture.angle'].max()):.2f}°, {run['fixture.speed'].max():.4f} m/s")
    assert miss < 0.02  # its backlash alone is 12 mm at this reach
    assert run["fixture.speed"].max() < 0.01
    assert run["fixture.ready"].all()
    sim.grapple()
    sim.run(3.0)
    assert (sim.flight.mode, sim.flight.tracked) == ("idle", None)
    with pytest.raises(met.MetError, match="payload1 is not in the run, or is held"):
        sim.track()


@pytest.mark.parametrize("spin", [(0.0, 0.0, 0.0), (0.01, 0.0, 0.03)])
def test_from_a_floating_base_the_tool_keeps_station_and_is_flown_over_the_payload(spin):
    sim = met.Simulation(load("ets7"), step=0.002)
    sim.add_payload("Target satellite, 400 kg", xyz=(0.0, 0.05, 0.2), velocity=(0.01, 0.0, -0.005), spin=spin)
    sim.track()
    places = tool_on_payload(sim.run(4.0))
    print(np.abs(places[1000:] - places[0]).max())
    assert np.abs(places[1000:] - places[0]).max() < 3e-4
    sim.fly((0.0, 0.0, 0.05), frame="tool", duration=2.0)
    run = sim.run(5.0)
    assert tool_on_payload(run)[-1] - places[0] == pytest.approx((0.0, 0.0, 0.1), abs=5e-4)
    assert np.ptp(vectors(run, "base", "r"), axis=0).max() > 1e-3
    assert sim.flight.tracked == "payload1"


def test_the_tool_stops_short_of_a_tracked_payload_and_still_moves_with_it():
    sim = met.Simulation(load("ssrms"), step=0.004)
    sim.add_payload("Module, 20 t", xyz=(0.5, 0.0, 0.0), velocity=(-0.03, 0.0, 0.0))
    sim.track()
    sim.fly((0.15, 0.0, 0.0), frame="tool", duration=30.0)
    run = sim.run(25.0)
    assert 0.1 < run["collision.scene_clearance"].min() <= run["collision.scene_clearance"][-1] < 0.16
    assert sim.flight.reason == "structure"


def test_accommodation_lowers_the_load_of_berthing_and_brings_the_module_into_line():
    runs = []
    for dampings in ((0.0, 0.0), (5e3, 2e4)):
        sim = before_the_port((-0.2, 0.09, -0.05), (0.0, 1.0, 1.0), flexible=True, step=0.004)
        sim.accommodate(*dampings)
        sim.fly((0.0, -0.01, 0.0), frame="world", duration=60.0)
        runs.append(sim.run(36.0))
    stiff, yielding = (run["collision.mean_force"][-1000:] for run in runs)
    print(stiff.mean(), yielding.mean(), np.ptp(yielding), [run["collision.force"].max() for run in runs])
    assert yielding.mean() == pytest.approx(5e3 * 0.01, rel=0.15)
    assert stiff.mean() > 5 * yielding.max()
    assert np.ptp(yielding) < 0.3 * yielding.mean()
    assert [run["port.ready"][-1] for run in runs] == [0, 1]


def test_an_accommodating_arm_gives_way_to_the_latches():
    loads = []
    for dampings in ((0.0, 0.0), (5e3, 2e4)):
        sim = before_the_port((-0.025, 0.0, 0.0), step=0.004)
        sim.accommodate(*dampings)
        sim.latch("port")
        loads.append(np.linalg.norm(vectors(sim.run(20.0), "port.force")[-500:], axis=1).max())
    print(loads)
    assert loads[1] < 0.1 * loads[0]


def table(name, height):
    x, y, _ = load(name).pose(load(name).home)[:3, 3]
    return Obstacle("table", Visual(Box((0.2, 0.2, 0.02)), Placement((x, y, height))))


@pytest.mark.parametrize(("name", "damping", "swing"), [("planar3", 500.0, 0.05), ("pa10", 2e4, 1.5)])
def test_a_stiff_arm_that_accommodates_presses_with_its_damping_times_its_speed(name, damping, swing):
    """The PA10's joints stick and slip, so its force swings about that."""
    model = load(name)._model
    height = load(name).pose(model.home)[2, 3] - 0.08
    sim = met.Simulation(met.Arm(replace(model, obstacles=(table(name, height),))))
    height += sim.run(0.005)["collision.scene_clearance"][-1] - 0.001
    sim = met.Simulation(met.Arm(replace(model, obstacles=(table(name, height),))))
    sim.intend_touch("table", "*")
    sim.accommodate(damping)
    sim.fly((0.0, 0.0, -0.005), duration=9.0)
    force = sim.run(5.0)["collision.mean_force"][-2500:]
    print(name, force.mean(), np.ptp(force))
    assert force.mean() == pytest.approx(0.005 * damping, rel=0.05)
    assert np.ptp(force) < swing * force.mean()
    sim.emergency_stop()
    assert sim.flight.accommodation == (0.0, 0.0)
    with pytest.raises(met.MetError, match="stopped"):
        sim.accommodate(damping)

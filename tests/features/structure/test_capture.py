"""Grapples that snare and rigidise, their envelopes, and the latches of a port."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import met_gui as met
from met_gui.model.contact import Capture, PayloadGeometry
from met_gui.model.geometry import Placement
from met_gui.model.manipulator import geometry_of
from support.arms import load
from support.berthing import MODULE, before_the_port
from support.runs import assert_same_bits, vectors

SATELLITE = "Satellite, 1.5 t"
QUICK = Capture(snare_time=0.3, rigidise_time=1.2)


@cache
def with_fixtures(name):
    """Every payload has a fixture, and one that is quicker than a real one."""
    model = load(name)._model
    own = (geometry_of(model, each.name) or PayloadGeometry(each.name) for each in model.payloads)
    return met.Arm(replace(model, payload_geometry=tuple(replace(each, fixture=QUICK) for each in own)))


def sizes(run, name):
    return np.linalg.norm(vectors(run, name), axis=1)


DRIFTING = {"xyz": (0.06, 0.0, 0.0), "velocity": (-0.02, 0.01, 0.0), "spin": (0.01, 0.0, 0.005)}
ASKEW = DRIFTING | {"rpy": (0.03, 0.02, 0.0)}


@pytest.mark.parametrize(
    ("name", "fixture", "payload", "arrival"),
    [
        ("ssrms", False, "Module, 20 t", DRIFTING),
        ("ssrms", True, SATELLITE, ASKEW),
        ("ets7", False, "Target satellite, 400 kg", DRIFTING),
        ("pa10", False, "Block, 5 kg", {"parked": True}),
        ("pa10", True, "Block, 1 kg", ASKEW),
    ],
)
def test_a_capture_loads_the_arm_alike_at_any_step_and_ends_rigid_with_no_jolt(name, fixture, payload, arrival):
    arm, peaks, rigid_at = with_fixtures(name) if fixture else load(name), [], 1.5 if fixture else 0.55
    for step in (0.002, 0.00025):
        sim = met.Simulation(arm, step=step, base="floating" if name != "pa10" else None)
        sim.add_payload(payload, **arrival)
        sim.grapple()
        run = sim.run(rigid_at + 0.05)
        force, moment = sizes(run, "grapple1.force"), sizes(run, "grapple1.moment")
        peaks.append((force.max(), moment.max()))
        changes, turn = np.abs(np.diff(force)), round((rigid_at - 0.005) / step)
        assert changes[turn:].max() < max(1.2 * changes[turn - round(0.02 / step) : turn].max(), 0.01 * force.max())
        assert run["grapple1.gap"][-1] < 1e-8 < 1e-4 < run["grapple1.gap"].max()
        for what in ("momentum", "angular_momentum") if name != "pa10" else ():
            total = vectors(run, f"system.{what}")
            assert np.abs(total - total[0]).max() < 1e-4 * np.linalg.norm(total[0])
    print(f"{name}, {payload}: {peaks[0][0]:.4g} and {peaks[1][0]:.4g} N, {peaks[0][1]:.4g} and {peaks[1][1]:.4g} N·m")
    assert peaks[0] == pytest.approx(peaks[1], rel=0.05)
    place = vectors(run, "payload1")[-1] - vectors(run, "tool")[-1]  # only a fixture is pulled in
    assert np.linalg.norm(place) == pytest.approx(0.0 if fixture or "xyz" not in arrival else 0.06, abs=1e-4)


@pytest.mark.parametrize(
    ("arrival", "measure", "value", "why"),
    [
        ({"xyz": (0.09, 0.12, 0.0)}, "range", 0.15, "is 0.15 m away, and may be 0.1 m at most"),
        ({"rpy": (0.2, 0.0, 0.0)}, "angle", 0.2, "is 11.5° out of line, and may be 10° at most"),
        ({"velocity": (-0.04, 0.0, 0.0)}, "closing_speed", 0.04, "is passing at 0.04 m/s, and may at 0.031 m/s"),
        ({"spin": (0.1, 0.0, 0.0)}, "turn_rate", 0.1, "is turning at 5.73°/s, and may at 3.33°/s"),
    ],
)
def test_a_capture_outside_the_envelope_fails_and_says_why(arrival, measure, value, why):
    sim = met.Simulation(load("ssrms"))
    sim.add_payload(SATELLITE, **{"xyz": (0.05, 0.0, 0.0)} | arrival)
    with pytest.raises(met.MetError, match=f"the capture fails: the fixture {why}"):
        sim.grapple(reach=1.0)
    run = sim.run(0.005)
    assert run[f"fixture.{measure}"][-1] == pytest.approx(value)
    assert not run["fixture.ready"].any()
    assert not run["grapple1.holding"].any()


@pytest.mark.parametrize("payload", ["Spare unit, 500 kg", "Module, 20 t", "Orbiter, 116 t"])
@pytest.mark.filterwarnings("ignore:.*inside")
def test_a_payload_with_no_fixture_is_grappled_as_it_is_at_any_attitude(payload):
    sim = met.Simulation(load("ssrms"))
    sim.add_payload(payload, xyz=(0.05, 0.05, 0.0), rpy=(2.0, 0.7, -0.9), parked=True)
    sim.run(0.01)
    sim.grapple()
    run = sim.run(0.6)
    assert run["grapple1.holding"].all()
    assert np.ptp(vectors(run, "payload1", "r"), axis=0).max() < 1e-6


@pytest.mark.parametrize(
    ("xyz", "rpy_deg", "why"),
    [((-0.05, 0, 0), (0, 0, 0), "0.05 m away, and may be 0.03 m"), ((-0.01, 0, 0), (3, 0, 0), "3° out of line")],
)
def test_a_port_latches_only_what_is_ready(xyz, rpy_deg, why):
    sim = before_the_port(xyz, rpy_deg)
    with pytest.raises(met.MetError, match=f"port is not ready to latch: the payload is {why}"):
        sim.latch("port")
    assert not sim.run(0.005)["port.ready"].any()


def test_latches_draw_a_module_home_hold_it_and_open_again():
    sim, model = before_the_port((-0.02, 0.003, 0.0), (1.0, 0.5, 0.0), step=0.002), load("ssrms")._model
    sim.release()
    assert sim.run(0.01)["port.ready"][-1]
    sim.latch("port")
    with pytest.raises(met.MetError, match="port holds a payload already"):
        sim.latch("port")
    run = sim.run(11.1)
    assert [(round(e.time, 1), e.text) for e in run.events if e.kind == "notice"][-1] == (11.0, "port has latched")
    pose = Placement(vectors(run, "payload1")[-1], [run[f"payload1.{a}"][-1] for a in ("roll", "pitch", "yaw")])
    berth = pose.matrix() @ geometry_of(model, MODULE).berth.matrix()
    assert berth == pytest.approx(model.ports[0].origin.matrix(), abs=1e-6)
    sim.push("payload1", (0.0, 400.0, 0.0))
    assert sim.run(0.1)["port.force.y"][-1] == pytest.approx(-400.0, rel=1e-4)
    sim.set_constraint("port", False)
    assert sim.run(0.1)["payload1.velocity.y"][-1] == pytest.approx(0.01, rel=0.03)


def test_sixteen_payloads_hang_on_sixteen_constraints_and_are_recorded(tmp_path):
    numbers = range(1, 17)
    with met.Simulation(load("pa10")) as sim:
        sim.record(tmp_path / "a.mcap")
        sim.run(0.01)
        for k in numbers:
            sim.constrain("ball", sim.add_payload(k, (0.1, 0.1, 0.1), frame="world", xyz=(2, 2 * k, 2), spin=(0, 0, k)))
        with pytest.raises(met.MetError, match="contact1 to contact16 are all in use"):
            sim.constrain("ball")
        sim.run(0.05)
    run = met.read_recording(tmp_path / "a.mcap")
    for k in numbers:
        assert run[f"contact{k}.force.z"][[0, -1]] == pytest.approx([0.0, 9.81 * k])
        assert [run[f"payload{k}.{what}"][-1] for what in ("mass", "y", "spin.z")] == pytest.approx([k, 2 * k, k])
        assert run[f"payload{k}.yaw"][-1] == pytest.approx(math.remainder(0.049 * k, math.tau), abs=0.001 * k)
    assert_same_bits(run.repeat(), run)


def test_one_tool_holds_sixteen_payloads():
    sim = met.Simulation(load("pa10"), solid=False)
    for k in range(1, 17):
        sim.add_payload(0.01 * k, (1e-4, 1e-4, 1e-4), held=True, known=True)
    run = sim.run(0.02)
    assert [run[f"grapple{k}.force.z"][-1] for k in range(1, 17)] == pytest.approx(-0.0981 * np.arange(1, 17), rel=1e-4)

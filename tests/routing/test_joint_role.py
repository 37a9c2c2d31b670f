import math

import numpy as np
import pytest

import met_gui as met
from met_gui.engine.commands import SetSignal
from support.arms import load
from support.benches import all_software, bench, faults, hand_over, home_of, rms_percent
from support.emulators import emulator
from support.runs import assert_same_bits
from support.waiting import wait_until

MOVES = {"puma560": (math.radians(30), 1.2), "ssrms": (math.radians(5), 10.0)}  # and 1.5 times how long each takes


def moved(sim, name):
    move, seconds = MOVES[name]
    sim.move({"elbow": home_of(name) + move})
    return sim.run(seconds), move


@pytest.mark.parametrize(
    ("name", "flags"),
    [("puma560", ("--jitter", 0.005)), ("ssrms", ("--prologix", "--mismatch", 1.3))],
    ids=["lan", "gpib"],
)
def test_the_arm_tracks_the_all_software_run_and_repeats_without_the_device(name, flags, tmp_path, record_property):
    with bench(name, *flags) as (sim, device):
        assert ("GPIB0::" in device.resource) == ("--prologix" in flags)
        run, move = moved(sim, name)
    error = rms_percent(run["elbow.position"] - all_software(name, run), move)
    record_property("error", error)
    assert 0.0 < error < 0.5
    assert run["elbow.routed"].all()
    assert not faults(run)
    assert any("Engaged before this: Engage the emulated bench-servo" in event.text for event in run.events)
    run.save(tmp_path / "routed.mcap")
    assert_same_bits(met.read_recording(tmp_path / "routed.mcap").repeat(), run)


@pytest.mark.parametrize("name", MOVES)
def test_a_slow_bus_stays_routed_and_stable(name, record_property):
    with bench(name, "--delay", 0.2) as (sim, _):
        run, move = moved(sim, name)
        rest = sim.run(2.5)
    record_property("error", rms_percent(run["elbow.position"] - all_software(name, run), move))
    assert run["elbow.routed"].all()
    assert rest["elbow.routed"].all()
    assert np.abs(rest["elbow.position"][-500:] - home_of(name) - move).max() < 0.02 * move


@pytest.mark.parametrize(("name", "degrees", "seconds"), [("puma560", 30, 1.5), ("ssrms", 10, 16.0)])
def test_the_arm_follows_a_bench_that_slips(name, degrees, seconds, record_property):
    """The SSRMS's link floats 0.03° either side of its motor, which alone is 0.3 % of this move."""
    move = math.radians(degrees)
    with bench(name, "--travel", -10, home_of(name) + 0.97 * move) as (sim, device):
        sim.move({"elbow": home_of(name) + move})
        run, bench_position = sim.run(seconds), device.state().position
    gap = 100 * np.abs(run["elbow.position"][-100:] - bench_position).max() / move
    record_property("gap", gap)
    assert bench_position == pytest.approx(home_of(name) + 0.97 * move)
    assert gap < 0.8
    assert run["elbow.routed"].all()


@pytest.mark.parametrize(("name", "lead", "rest"), [("puma560", 0.25, 3.5), ("ssrms", 3.0, 8.0)])
def test_a_stalled_bench_stops_the_joint_and_is_flagged_and_then_switched_off(name, lead, rest, record_property):
    with bench(name) as (sim, device):
        sim.move({"elbow": home_of(name) + 0.6})
        sim.run(lead)
        device.send("EMUL:STALL ON")
        stalled_at = sim.time
        run, bench_position = sim.run(rest), device.state().position
        flagged = [event.time - stalled_at for event in run.events if "stalled" in event.text]
        record_property("flagged, gap", (flagged, run["elbow.position"][-1] - bench_position))
        assert 0.0 < flagged[0] < 1.0
        assert "it stalled for 2 s, so its output is switched off" in faults(run)[-1]
        assert run["elbow.routed"][:1500].all()
        assert (run["elbow.routed"][-1], device.state().on) == (0.0, False)
        assert run["elbow.position"][-1] == pytest.approx(bench_position, abs=math.radians(0.08))
        assert np.ptp(sim.run(0.5)["elbow.position"]) < math.radians(0.06)


def test_two_joints_share_one_bus_and_the_second_joins_while_the_first_is_engaged():
    arm = load("puma560")
    flags = "--prologix", "--also", "bench-servo@7", "--start", 0.0
    q = np.where(np.isin(arm.joints, ["waist", "elbow"]), 0.0, arm.home)
    with emulator("bench-servo", *flags) as device, met.Simulation(arm, q) as sim:
        for joint, resource in zip(("waist", "elbow"), device.resources[1:], strict=True):
            sim.route(joint, "bench-servo", resource=resource, adapter=device.resources[0])
            hand_over(sim, joint)
        assert len({route.process.pid for route in sim._session.routes}) == 1
        sim.move({"waist": 0.5, "elbow": -0.5})
        run = sim.run(1.5)
        benches = device.state(1).position, device.state(2).position
    assert not faults(run)
    assert (run["waist.routed"] * run["elbow.routed"]).all()
    assert benches == pytest.approx((0.5, -0.5), abs=2e-3)
    assert (run["waist.position"][-1], run["elbow.position"][-1]) == pytest.approx((0.5, -0.5), abs=2e-3)


def test_hand_over_moves_the_bench_and_never_the_arm(record_property):
    arm = load("puma560")
    q = np.where(np.isin(arm.joints, ["shoulder"]), math.radians(40), arm.home)
    flags = "--start", math.radians(-15), "--mismatch", 1.3
    with emulator("bench-servo", *flags) as device, met.Simulation(arm, q) as sim, met.Simulation(arm, q) as alone:
        sim.route("shoulder", "bench-servo", resource=device.resource)
        assert sim.travel_to_engage("shoulder") == pytest.approx(math.radians(55), abs=1e-4)
        assert not device.state().on
        sim._engine.submit(SetSignal("shoulder", "sine", 0.1, 0.2))
        hand_over(sim, "shoulder")
        sim.run(0.3)
        sim.disengage("shoulder")
        assert not device.state().on
        sim.run(0.5)
        run = sim.stop()
        alone._engine.schedule([(event.tick, event.command) for event in run.events if "wave" in event.text])
        software = alone.run(len(run.time) / 1000)
    disturbance = np.degrees(np.abs(run["shoulder.position"] - software["shoulder.position"]).max())
    torque_step = np.abs(np.diff(run["shoulder.torque"] - software["shoulder.torque"])).max() / 186.4
    record_property("disturbance, step", (disturbance, torque_step))
    assert disturbance < 0.06
    assert torque_step < 0.1
    read = run["shoulder.device_position"][run["shoulder.device_position"] != 0.0]
    assert np.abs(read[200:] - read[:-200]).max() / 0.2 < math.radians(55)  # the joint's rate limit


def test_a_bench_that_is_blocked_on_its_way_never_gets_the_joint():
    start = home_of("puma560") + 0.6
    flags = "--start", start, "--travel", start - 0.2, 9
    with emulator("bench-servo", *flags) as device, met.Simulation(load("puma560")) as sim:
        sim.route("elbow", "bench-servo", resource=device.resource)
        sim.engage("elbow")
        run = sim.run(2.5)
        wait_until(lambda: not device.state().on)
    assert "did not follow during the hand-over" in faults(run)[0]
    assert not run["elbow.routed"].any()
    assert np.ptp(run["elbow.position"]) < 1e-9


def test_gains_reach_the_bench_and_a_raw_step_is_rate_limited():
    with bench() as (sim, _):
        route = sim._session.routes["elbow"]
        sim.set_gains("elbow", kp=2345.0)
        wait_until(lambda: any("2345" in line for line in list(route.traffic)))
        sim.set_target("elbow", home_of("puma560") + 1.5)
        read = sim.run(1.0)["elbow.device_position"]
        assert read[-1] - read[0] == pytest.approx(1.5, abs=0.05)
        assert np.abs(read[200:] - read[:-200]).max() / 0.2 < 1.65 * math.radians(120) * 1.3
        sim.set_gains("elbow", kd=1500.0)  # the arm stands this, and a bare rotor does not
        assert any("not sent" in event.text for event in sim.run(0.2).events)
        sim.set_effort_limit("elbow", 54.321)
        wait_until(lambda: any("54.32" in line for line in list(route.traffic)))


def test_a_slip_in_mid_move_is_followed_and_the_move_goes_on():
    with bench("ssrms") as (sim, device):
        sim.move({"elbow": home_of("ssrms") + math.radians(20)})
        sim.run(2.0)
        device.send(f"EMUL:SLIP {math.radians(-0.7)}")
        run = sim.run(3.0)
    assert not faults(run)
    assert run["elbow.target"][-1] == pytest.approx(home_of("ssrms") + math.radians(20))
    assert np.degrees(run["elbow.error"][-1]) == pytest.approx(0.7, abs=0.16)

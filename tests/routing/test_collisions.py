"""While a device is engaged, a move that would collide is refused. Every device here is an emulator."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import met_gui as met
from met_gui.engine.commands import Move
from met_gui.errors import MetError
from met_gui.hmdp.server import Server
from met_gui.hmdp.wire import ZERO_COUNT, count_size
from met_gui.routing import collision_check
from met_gui.scenario.player import ScenarioPlayer, rehearse
from met_gui.scenario.reader import read_scenario
from support.benches import faults, hand_over
from support.emulators import emulator
from support.runs import assert_same_bits
from support.scenes import UP, under_a_shelf

ARM = under_a_shelf()
SHOULDER = float(ARM.home[0])
HITS = r"would hit shelf at \([\d., -]+\) m, with shoulder at [\d.]+°"


@pytest.fixture(scope="module")
def routed():
    with met.Simulation(ARM) as sim:
        sim.route("wrist", "virtual-phantom", role="leader")
        yield sim


@pytest.fixture
def sim(routed):
    routed.clear_stop()
    routed.reset()
    routed.start()
    return routed


def test_a_move_that_would_hit_is_refused_and_nothing_changes_until_the_device_is_disengaged(sim):
    sim.engage("wrist")
    sim.run(0.01)
    for command, *arguments in [
        (sim.move, {"shoulder": 2.5}),  # which is clear, beyond the shelf
        (sim.set_target, "shoulder", 1.5),
        (sim.set_velocity, "shoulder", 0.2),
    ]:
        with pytest.raises(MetError, match=HITS):
            command(*arguments)
    run = sim.run(0.05)
    assert not [event for event in run.events if event.command]
    assert np.ptp(run["shoulder.command"]) == 0

    sim.move({"shoulder": SHOULDER - 0.05})
    run = sim.run(0.1)
    assert run["shoulder.command"][-1] < SHOULDER
    assert_same_bits(run.repeat(), run)
    sim.disengage("wrist")
    sim.move({"shoulder": 2.5})


def test_hmdp_is_refused_too(sim):
    sim.engage("wrist")
    with pytest.raises(MetError, match=HITS):
        Server(sim._engine).type(f">P00{round(ZERO_COUNT + 1.5 / count_size('revolute')):04X}")
    assert sim._engine.readback.targets[0] == pytest.approx(SHOULDER)


def test_no_device_is_engaged_on_an_arm_that_is_on_its_way_to_a_hit(sim):
    sim.set_velocity("shoulder", 0.01)
    with pytest.raises(MetError, match=f"cannot engage .*{HITS}"):
        sim.engage("wrist")
    sim.reset()
    sim._engine.schedule([(sim._engine.tick + 60_000, Move({"shoulder": 1.5}))])
    with pytest.raises(MetError, match=f"cannot engage .*{HITS}"):
        sim.engage("wrist")
    sim._engine.schedule([])
    assert not sim._engine.readback.engaged


def test_a_stop_does_not_wait_for_the_check_and_the_move_is_then_not_made(sim, monkeypatch):
    def stopped_meanwhile(engine, *commands):
        stopper = threading.Thread(target=lambda: (sim.emergency_stop(), sim.clear_stop()))
        stopper.start()
        stopper.join(30)
        assert not stopper.is_alive()
        return foresee(engine, *commands)

    sim.engage("wrist")
    foresee = collision_check.foresee
    monkeypatch.setattr(collision_check, "foresee", stopped_meanwhile)
    with pytest.raises(MetError, match="stop"):
        sim.move({"shoulder": 0.8})
    assert sim._engine.readback.targets[0] == pytest.approx(SHOULDER, abs=0.01)


def test_a_move_is_refused_while_the_stylus_is_engaged():
    with met.Simulation(ARM) as sim:
        sim.route_tool("virtual-phantom")
        sim.engage_tool()
        with pytest.raises(MetError, match=HITS):
            sim.move({"shoulder": 1.5})
        assert set(sim.owners.values()) == {"the stylus"}


def test_a_scenario_is_refused_before_anything_is_connected_unless_it_has_disengaged_by_then(tmp_path):
    def scenario(between):
        commands = f'{{ at_s = 0, engage = "elbow" }}, {between}{{ at_s = 3, move = {{ shoulder_deg = 90 }} }}'
        route = '{ joint = "elbow", profile = "bench-servo", role = "follower", resource = "emulator" }'
        text = f'format = 1\narm = "arm.toml"\nduration_s = 5\nroute = [{route}]\ncommand = [{commands}]'
        (tmp_path / "s.toml").write_text(text)
        return read_scenario(tmp_path / "s.toml")

    ARM.save(tmp_path / "arm.toml")
    player = ScenarioPlayer(scenario(""))
    with pytest.raises(MetError, match=rf"at 3\.\d+ s: .*{HITS}"):
        player.connect(allow_hardware=True)
    assert not player.session.all_routes
    with pytest.raises(MetError, match=HITS):
        rehearse(player.scenario)
    rehearse(scenario('{ at_s = 2, disengage = "elbow" }, '))


def test_a_joint_on_an_emulated_bench_presses_as_the_simulated_one_does():
    contact = replace(ARM._model.contact, intended=(("*", "shelf"),))
    arm = met.Arm(replace(ARM._model, contact=replace(contact, material=replace(contact.material, stiffness=2e3))))
    touch = ARM.first_hit([ARM.home, ARM.home + UP]).q
    start, forces = touch - 0.005 * UP, []
    with emulator("bench-servo", "--start", start[0]) as device:
        for is_routed in (False, True):
            with met.Simulation(arm, start) as sim:
                if is_routed:
                    sim.route("shoulder", "bench-servo", resource=device.resource, adapter=device.address.adapter)
                    hand_over(sim, "shoulder")
                sim.move({"shoulder": touch[0] + 0.01})
                run = sim.run(1.2)
                assert not faults(run)
                forces.append(run["collision.mean_force"][-200:].mean())
    assert run["shoulder.routed"].all()
    assert forces[0] > 3
    assert forces[1] == pytest.approx(forces[0], rel=0.15)

import socket
from contextlib import closing

import pytest

from met_gui.engine.commands import ClearStop, EmergencyStop
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.scenario import ArmSource
from met_gui.scenario.writer import save_as_scenario
from support.benches import bench
from support.command_line import met, met_here
from support.runs import SAMPLES

SAMPLE = SAMPLES / "scenario_routes_v1.toml"


def test_the_sample_runs_on_its_emulator_and_its_recording_repeats_without_it(tmp_path):
    result = met("run", SAMPLE, "--record", tmp_path / "routed.mcap")
    assert (result.returncode, result.stdout.count("PASSED")) == (0, 2), result.stdout + result.stderr
    assert "bit for bit" in met_here("run", tmp_path / "routed.mcap").stdout


def test_hardware_is_not_contacted_without_the_flag(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        resource = f"TCPIP0::127.0.0.1::{listener.getsockname()[1]}::SOCKET"
        (tmp_path / "s.toml").write_text(SAMPLE.read_text().replace('"emulator"', f'"{resource}"'))
        assert met_here("check", tmp_path / "s.toml").returncode == 0
        result = met_here("run", tmp_path / "s.toml")
        assert (result.returncode, "--allow-hardware" in result.stderr) == (2, True)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_routes_are_saved_but_engaging_what_may_be_hardware_is_not(tmp_path):
    with bench(engaged=False) as (sim, device):
        sim.route("waist", "virtual-phantom", role="leader", scale=2.0)
        sim.set_reflection("waist", 0.1)
        sim.engage("elbow")
        sim.engage("waist")
        save_as_scenario(sim._session, ArmSource("puma560"), tmp_path / "saved.toml")
    scenario = read_scenario(tmp_path / "saved.toml")
    assert [(route.spec.joint, route.spec.scale, route.reflection) for route in scenario.routes] == [
        ("elbow", None, 0.0),
        ("waist", 2.0, 0.1),
    ]
    assert [spec.address.resource for spec in scenario.hardware] == [device.resource]
    assert [joint for _, joint in scenario.engagements] == ["waist"]


def test_a_scenario_does_not_clear_a_persons_stop(tmp_path):
    commands = "command = [{ at_s = 0.5, stop = true }, { at_s = 0.6, clear_stop = true }]"
    (tmp_path / "s.toml").write_text(f'format = 1\narm = "planar3"\nduration_s = 1\n{commands}')
    player = ScenarioPlayer(read_scenario(tmp_path / "s.toml"))
    player.engine.submit(EmergencyStop())
    player.run()
    assert player.engine.readback.stopped
    assert not any(event.command == ClearStop() for event in player.engine.events_since(0)[0])


def test_only_what_the_device_measured_is_judged_while_it_has_the_joint(tmp_path):
    bounds = {"device_position": "at_most_deg = 90", "device_torque": "at_most = 100", "torque": "at_most = 100"}
    (tmp_path / "s.toml").write_text(
        'format = 1\narm = "planar3"\nduration_s = 4\nstart = { joints = { elbow_deg = 0 } }\n'
        'command = [{ at_s = 0.1, engage = "elbow" }]\n'
        'route = [{ joint = "elbow", profile = "bench-servo", role = "joint", resource = "emulator", rate_hz = 5 }]\n'
        + "".join(
            f'[[requirement]]\nchannel = "elbow.{name}"\nmeasure = "peak"\n{each}\n' for name, each in bounds.items()
        )
    )
    lines = met_here("run", tmp_path / "s.toml").stdout.splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["PASSED", "PASSED", "FAILED"]
    assert "only the model's value" in lines[2]


@pytest.mark.parametrize(("provoked", "times"), [(False, 0), (True, 1)])
def test_a_scenario_engages_nothing_after_a_monitors_stop_that_it_did_not_provoke(tmp_path, provoked, times):
    fault = '{ at_s = 0, fault = { joint = "elbow", kind = "slipping_brake", severity = 0.01 } },' * provoked
    (tmp_path / "s.toml").write_text(
        f'format = 1\narm = "planar3"\nduration_s = 2\ncommand = [{fault}'
        '{ at_s = 0, monitor = { joint = "elbow", overspeed = { threshold_deg_s = 1 } } },'
        "{ at_s = 0, move = { elbow_deg = 0 } }, { at_s = 0.5, clear_stop = true },"
        '{ at_s = 0.6, engage = "elbow" }]\n'
        'route = [{ joint = "elbow", profile = "bench-servo", role = "follower", resource = "emulator" }]\n'
    )
    player, engaged = ScenarioPlayer(read_scenario(tmp_path / "s.toml")), []
    player._engage = engaged.append
    with closing(player.session):
        player.connect(allow_hardware=False)
        player.run()
    assert len(engaged) == times

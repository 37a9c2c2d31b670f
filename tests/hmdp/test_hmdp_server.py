"""A live server, on loopback ports and pseudo-terminals of the test's own."""

import contextlib
import math
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import met_gui as met
from met_gui.errors import CancelledError
from met_gui.features.harmonic.readback import playing
from met_gui.hmdp.server import MOST_CLIENTS, Server
from met_gui.hmdp.transport import frame
from met_gui.motion.harmonic.fit import fit
from met_gui.motion.harmonic.motion import Motion, Symmetry
from met_gui.motion.harmonic.motion_file import write_motion
from met_gui.recording.run import last_minute
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.scenario import ArmSource
from met_gui.scenario.writer import save_as_scenario
from support import command_line
from support.arms import load
from support.runs import SAMPLES, assert_same_bits
from support.waiting import wait_until

COUNT = math.tau / 4096
SLOW_SINE = ">Z PN0103000005000001 PS0100+00000000+00+20000000+08+00000000+00X PP01 >S01"  # 0.25 Hz, 128 counts
needs_terminals = pytest.mark.skipif(not hasattr(os, "openpty"), reason="no pseudo-terminals")


@pytest.fixture
def sim():
    with met.Simulation(load("puma560")) as sim:
        yield sim


@pytest.fixture
def traffic():
    return []


@pytest.fixture
def server(sim, traffic):
    server = Server(sim._engine, traffic.append)
    yield server
    server.stop()


def connect(server):
    host, port = server.addresses[0].split(":")
    return socket.create_connection((host, int(port)), timeout=30)


def until_closed(connection):
    heard = b""
    with contextlib.suppress(ConnectionError):
        while data := connection.recv(65536):
            heard += data
    return heard


def count(server, query):
    return int(server.type(query)[0][1:], 16)


def designed(periodic):
    """Six frequencies, so that it takes two of HMDP's patterns."""
    motion = Motion("m", 6.0, periodic, symmetries=(Symmetry("wrist_roll", "waist", mirrored=True),))
    for t in np.linspace(0, 6, 19).tolist():
        x = math.tau * t / 6 / (1 if periodic else 2)
        motion = motion.with_posture(
            t, {"waist": 0.3 * math.cos(x) + 0.01 * math.cos(6 * x), "elbow": -2 + 0.2 * math.cos(2 * x)}
        )
    return motion.with_harmonics(6)


@pytest.mark.parametrize("periodic", [True, False], ids=["periodic", "one-shot"])
@pytest.mark.parametrize(
    "way", [{"port": 0}, pytest.param({"port": None, "serial": "pty"}, marks=needs_terminals)], ids=["tcp", "pty"]
)
def test_an_uploaded_motion_plays_the_same_on_a_second_arm(sim, server, tmp_path, way, periodic, record_property):
    arm, path, shares = load("puma560"), tmp_path / "m.toml", []
    write_motion(designed(periodic), arm._model, path)
    with met.HmdpClient(server.start(**way)[0]) as client:
        client.upload(path, arm, fade=2.0, progress=shares.append)
    assert shares == sorted(shares)
    assert len(shares) > 10
    local = met.Simulation(arm)
    local.play_motion(path, fade_in=2.0)
    here, there = local.run(10.0), sim.run(10.0)
    apart = [
        np.abs(here[f"{j}.{what}"] - there[f"{j}.{what}"]).max() / COUNT
        for j in arm.joints
        for what in ("command", "position")
    ]
    record_property("counts", max(apart))
    assert max(apart) < 3
    assert there["elbow.command"][-1] == pytest.approx(
        fit(designed(periodic)).pattern.posture(9.999)["elbow"], abs=COUNT
    )


def test_the_tick_plays_what_the_core_reports(sim, server):
    server.type(SLOW_SINE + " PN0201 PS0202+32000000+08X PY02000000000000006400000190000002300000000a+20000000+00")
    for change in ["", "", "TS000000960000000000000002", "", "PI010002+32000000+06", "", ">T00000000", ""]:
        server.type(change)
        run = sim.run(0.8)
        for servo, joint in ((0, "waist"), (2, "elbow")):  # a target is one cycle old
            assert count(server, f"<R{servo:02x}") == pytest.approx(
                2048 + run[f"{joint}.command"][-20] / COUNT, abs=1.6
            )
    assert server.type("<T") == [f"!{320:08x}", "inc:", "00000002"]
    assert count(server, "<P00") == pytest.approx(2048 + run["waist.position"][-1] / COUNT, abs=1)


def test_idle_commands_move_within_limits_and_idle_holds(sim, server):
    assert server.type("<L <N01") == ["!06000102030405", "!should"]
    server.type(">M0007000900 >P000c00 >P040000")
    sim.run(2.0)
    assert (count(server, "<P00"), count(server, "<R04")) == (0x900, round(2048 - math.radians(100) / COUNT))
    server.type(SLOW_SINE)
    assert sim.run(5.0)["waist.command"].max() == pytest.approx(0x100 * COUNT)
    server.type(">S00")
    assert sim.run(1.0)["waist.command"][-1] == pytest.approx(0x80 * COUNT, abs=2 * COUNT)
    assert not playing(sim._engine.readback).hmdp
    server.type(">S01")
    assert sim.run(1.0)["waist.command"][-1] == pytest.approx(0x100 * COUNT, abs=3 * COUNT)


def test_a_position_beyond_the_protocol_is_reported_at_its_end():
    arm = load("puma560")
    with met.Simulation(arm, q=[0, 0, -3.5, 0, 0, 0]) as sim:
        assert Server(sim._engine).type("<P02") == ["!0000"]


@pytest.mark.parametrize("how", ["stop", "reset"])
def test_stop_and_reset_end_it_and_it_cannot_clear_a_stop(sim, server, how):
    server.type(SLOW_SINE)
    sim.run(0.5)
    if how == "stop":
        sim.emergency_stop()
        for line in (">S01", ">P000900", "PP01"):
            with pytest.raises(met.MetError, match="stopped"):
                server.type(line)
        server.type(">ON00")
        assert sim._engine.readback.stopped
        sim.clear_stop()
    else:
        sim.reset()
    assert np.ptp(sim.run(1.0)["waist.command"]) == 0.0
    server.type(">Z >S01")
    assert np.ptp(sim.run(1.0)["waist.command"]) < 1e-12  # the pattern is kept, but has to be asked for again
    server.type("PP01")
    assert np.ptp(sim.run(2.0)["waist.command"]) > 100 * COUNT


def test_it_is_off_until_asked_and_stopping_holds_the_arm(sim, server):
    assert (server.running, server.addresses) == (False, [])
    (address,) = server.start(0)
    assert address.startswith("127.0.0.1:")
    with pytest.raises(met.MetError, match="choose another port"):
        Server(sim._engine).start(int(address.split(":")[1]))
    server.type(SLOW_SINE)
    client, reached = met.HmdpClient(address), sim.run(1.0)["waist.command"][-1]
    server.stop()
    assert sim.run(1.0)["waist.command"] == pytest.approx(reached, abs=1e-4)
    with pytest.raises(met.MetError, match="connect again"):
        client.send("<T")
    assert server.start(0)


def test_replies_have_simsparks_framing(server):
    server.start(0)
    with connect(server) as connection:
        connection.sendall(frame("(syn)(HMDP >EOF)") + frame("(HMDP <T)"))
        connection.shutdown(socket.SHUT_WR)
        assert until_closed(connection) == frame("(hmdp # )(hmdp HMDP )(hmdp 0.3 )(hmdp >EOF )") + frame(
            "(hmdp !00000000 )(hmdp inc: )(hmdp 00000001 )"
        )


BAD_LINES = ["P" * 300, "PS01", ">P060900", "PP43", "PN0103000014000000", ">P000900CS0"]
ABUSE = {
    "bad lines": b"".join(frame(f"(HMDP {line})") for line in BAD_LINES),
    "a huge prefix": b"\x7f\xff\xff\xff(HMDP >S00)",
    "a flood": frame("(HMDP >S00)" * 5000),
    "half a message": frame("(HMDP >S00)")[:-3],
    "half a line": frame("(HMDP >S0&)"),
}


@pytest.mark.parametrize("name", ABUSE)
def test_a_bad_or_vanishing_client_leaves_the_arm_undisturbed(sim, server, traffic, name):
    twin = met.Simulation(load("puma560"))
    for each in (server, Server(twin._engine)):
        each.type(SLOW_SINE)
    server.start(0)
    with connect(server) as connection:
        connection.sendall(ABUSE[name])
        if name not in ("a huge prefix", "a flood"):
            connection.shutdown(socket.SHUT_WR)
        heard = until_closed(connection)
    assert heard.count(b"(hmdp E )") == {"bad lines": len(BAD_LINES), "a huge prefix": 1, "a flood": 1}.get(name, 0)
    wait_until(lambda: traffic[-1].text.startswith("ended"))
    assert_same_bits(sim.run(1.0), twin.run(1.0))
    with met.HmdpClient(server.addresses[0]) as client:
        assert client.send("<T")[0] == f"!{100:08x}"


@needs_terminals
def test_a_serial_line_recovers_from_rubbish(sim, server):
    (device,) = server.start(None, serial="pty")
    line = os.open(device, os.O_RDWR | os.O_NOCTTY)
    try:
        os.write(line, b"\xff" * 3000 + b"\r\n>P000900\n")
        wait_until(lambda: sim._engine.readback.targets[0] == 0x100 * COUNT)
    finally:
        os.close(line)
    with met.HmdpClient(device) as client:
        assert client.send("<R00") == ["!0900"]
        with pytest.raises(met.MetError, match="no servo 06"):
            client.send("<R06")


@needs_terminals
@pytest.mark.parametrize("left", [b">P00", b"PS0100&\r"])
def test_half_a_line_from_the_last_client_does_not_spoil_a_halt(server, left):
    (device,) = server.start(None, serial="pty")
    server.type(SLOW_SINE)
    line = os.open(device, os.O_RDWR | os.O_NOCTTY)
    os.write(line, left)
    os.close(line)
    with met.HmdpClient(device) as client:
        assert client.send(">S00") == ["00000000"]


@needs_terminals
def test_a_named_serial_port_is_served_until_it_is_lost(sim, server, traffic):
    far, near = os.openpty()
    server.start(None, serial=os.ttyname(near))
    os.close(near)
    os.write(far, b"<R00\r")
    heard = b""
    while not heard.endswith(b"\r\r\n"):
        heard += os.read(far, 100)
    assert heard == b"# HMDP 0.3\n<R00\r\n!0800\r\r\n"
    os.close(far)
    wait_until(lambda: traffic[-1].text.startswith("ended"))
    assert not server.addresses


def test_stop_wins_against_a_busy_client_in_real_time(sim, server):
    server.start(0)
    sim.start()
    with connect(server) as connection:
        connection.sendall(b"".join(frame(f"(HMDP {line})") for line in [*SLOW_SINE.split(), ">S00", ">P000900"] * 200))
        connection.shutdown(socket.SHUT_WR)
        wait_until(lambda: sim._engine.log.count > 5)
        sim.emergency_stop()
        assert b"(hmdp stopped, )" in until_closed(connection)
    run = sim.stop()
    assert [event.text for event in run.events if event.command][-1] == "Emergency stop"
    assert server.running
    assert_same_bits(run.repeat(), run)


def test_a_torrent_of_good_lines_makes_few_commands(sim, server, traffic):
    server.start(0)
    lines = [f">P00{0x800 + k:04x}" for k in range(500)] + ["<Pv", "PI050000+32000000+09"] * 250
    with connect(server) as connection:
        connection.sendall(b"".join(frame(f"(HMDP {line})") for line in lines))
        connection.shutdown(socket.SHUT_WR)
        until_closed(connection)
    assert sum(each.kind == "line" for each in traffic) == 1000
    assert sim._engine.readback.targets[0] == pytest.approx(499 * COUNT)
    assert sim._engine.log.count < 25


def test_clients_past_the_limit_are_turned_away(server):
    server.start(0)
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for _ in range(MOST_CLIENTS + 1)]
        assert until_closed(connections[-1]) == b""
        assert len(server.clients) == MOST_CLIENTS


@pytest.mark.parametrize("when", [0.5, 1.0])
def test_the_client_sends_one_line_a_cycle_and_can_cancel(sim, when):
    def cancel(share):
        if share >= when:
            raise CancelledError

    times = []
    server = Server(sim._engine, lambda each: each.kind == "line" and times.append(time.monotonic()))
    try:
        with met.HmdpClient(server.start(0)[0]) as client, pytest.raises(CancelledError):
            client.upload(SAMPLES / "motion_v1.toml", load("puma560"), progress=cancel)
    finally:
        server.stop()
    assert np.diff(times).min() >= 0.02
    assert np.ptp(sim.run(1.0)["waist.command"]) == 0.0


def test_the_client_gives_up_on_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = met.HmdpClient(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.1)
        with pytest.raises(met.MetError, match="no answer"):
            client.send("<T")
    with pytest.raises(met.MetError, match="HOST:PORT"):
        met.HmdpClient("robot")


def test_what_hmdp_did_repeats_and_is_saved_as_a_scenario(sim, server, tmp_path):
    sim.record(tmp_path / "a.mcap")
    for text in (
        ">P010a00",
        ">M0007c00900 " + SLOW_SINE,
        "PY01000000000000000000000096000000c800000000+20000000+00",
        ">S00",
    ):
        server.type(text)
        sim.run(0.9)
    sim.stop_recording()
    run = met.read_recording(tmp_path / "a.mcap")
    assert_same_bits(run.repeat(), run)
    save_as_scenario(sim._session, ArmSource("puma560"), tmp_path / "a.toml")
    player = ScenarioPlayer(read_scenario(tmp_path / "a.toml"))
    player.run()
    assert last_minute(player.engine)["waist.command"].tobytes() == run["waist.command"].tobytes()


def test_the_command_serves_until_it_is_ended(server):
    command = [sys.executable, "-m", "met_gui", "hmdp", "puma560", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            with met.HmdpClient(address) as client:
                client.send(">P000900")
                wait_until(lambda: client.send("<P00") == ["!0900"])
        finally:
            process.terminate()
    assert process.returncode == 0 or os.name == "nt"
    refused = command_line.met_here("hmdp", "puma560", "--port", 70000)
    assert (refused.returncode, "65535" in refused.stderr) == (2, True)

"""`met check` refuses the routes and engagements that a run would, and contacts nothing."""

import socket
import subprocess

import pytest

from met_gui.errors import MetError
from met_gui.scenario.player import rehearse
from met_gui.scenario.reader import read_scenario
from support.command_line import met_here

BENCH = 'profile = "bench-servo", resource = "emulator"'
KEPCO = 'profile = "kepco-bop", resource = "emulator", role = "follower"'
ENGAGE = '{ at_s = 0.5, engage = "elbow" }'


@pytest.fixture
def check(tmp_path, monkeypatch):
    def check(route, commands="", arm="planar3", more=""):
        text = f'format = 1\narm = "{arm}"\nduration_s = 30\ncommand = [{commands}]\n'
        (tmp_path / "s.toml").write_text(f'{text}route = [{{ joint = "elbow", {route} }}{more}]\n')
        with monkeypatch.context() as patch:
            for owner, name in ((subprocess, "Popen"), (socket, "getaddrinfo"), (socket.socket, "connect")):
                patch.setattr(owner, name, lambda *_, **__: pytest.fail("something was started or contacted"))
            rehearse(read_scenario(tmp_path / "s.toml"))

    return check


@pytest.mark.parametrize(
    ("route", "message"),
    [
        ('profile = "newport-esp300", resource = "emulator", role = "servo"', "cannot be a servo"),
        ('profile = "newport-esp300", resource = "TCPIP0::127.0.0.1::9::SOCKET", role = "servo"', "cannot be a servo"),
        ('profile = "newport-esp300", resource = "emulator", role = "follower", axis = "7"', "unknown axis"),
        ('profile = "agilent-34401a", resource = "emulator", role = "follower"', "it has no output"),
        ('profile = "agilent-34401a", resource = "emulator", role = "leader", reflection = 1', "can push back"),
        ('profile = "virtual-phantom", role = "servo"', "cannot be a servo"),
        ('profile = "phantom", role = "joint"', "only a leader or a follower"),
        ('profile = "phantom", role = "follower", axis = "joint1"', "it has no output"),
        (f'{KEPCO.replace("follower", "leader")}, sensor_profile = "agilent-34401a", reflection = 1', "the inertia"),
        (KEPCO, "reads no position"),
        (f'{KEPCO}, sensor_profile = "agilent-34401a"', "give the inertia"),
        (f'{KEPCO}, sensor_profile = "bench-servo"', "unknown sensor to emulate"),
        (f'{BENCH}, role = "follower", reflection = 1', "can push back"),
        (f'{BENCH}, role = "follower", emulator = {{ dealy = 0.1 }}', "did you mean 'delay'"),
        (f'{BENCH}, role = "follower", emulator = {{ delay = -1 }}', "give 0 to 10 s"),
        (f'{BENCH}, role = "follower", emulator = {{ counts = 100.5 }}', "whole number"),
    ],
)
def test_a_route_that_could_not_be_connected_is_refused(check, route, message):
    with pytest.raises(MetError, match=message):
        check(route)


def test_two_joints_cannot_have_one_axis(check):
    phantom = 'profile = "virtual-phantom", role = "leader"'
    check(phantom, more=f', {{ joint = "wrist", axis = "y", {phantom} }}')
    with pytest.raises(MetError, match="that axis is elbow's already"):
        check(phantom, more=f', {{ joint = "wrist", {phantom} }}')


@pytest.mark.parametrize(
    ("route", "commands", "message"),
    [
        (
            f'{BENCH}, role = "joint"',
            f'{{ at_s = 0.1, mode = {{ joint = "elbow", mode = "limp" }} }}, {ENGAGE}',
            "limp mode",
        ),
        (f'{BENCH}, role = "joint"', f'{ENGAGE}, {{ at_s = 20, engage = "elbow" }}', "at 20 s: .* engaged already"),
        (f'{BENCH}, role = "leader"', f"{ENGAGE}, {{ at_s = 20, move = {{ elbow_deg = 5 }} }}", "at 20 s: .*elbow"),
        (f'{BENCH}, role = "servo", emulator = {{ delay = 0.2 }}', ENGAGE, "may make the loop unstable"),
        (
            'profile = "newport-esp300", resource = "emulator", role = "joint", offset_deg = 300',
            ENGAGE,
            "device's travel",
        ),
        (
            f'{BENCH}, role = "joint"',
            f'{{ at_s = 0, cable = {{ joint = "elbow", pulled = true }} }}, {ENGAGE}',
            "pulled",
        ),
    ],
)
def test_an_engagement_is_rehearsed(check, route, commands, message):
    with pytest.raises(MetError, match=message):
        check(route, commands)


def test_a_press_is_refused_only_while_a_device_has_a_joint(check):
    surface = '{ at_s = 0, constrain = { name = "contact1", kind = "surface", frame = "tool", '
    surface += "here = true, axis = [0, 0, 1] } }"
    commands = f'{surface}, {ENGAGE}, {{ at_s = 2, press = {{ constraint = "contact1", force = 10 }} }}'
    with pytest.raises(MetError, match="at 2 s: "):
        check(f'{BENCH}, role = "leader"', commands, "pa10")
    check(f'{BENCH}, role = "leader"', f'{commands}, {{ at_s = 1, disengage = "elbow" }}', "pa10")


def test_what_a_run_could_do_is_passed(check):
    check(f'{BENCH}, role = "servo", override = true, emulator = {{ delay = 0.2 }}', ENGAGE)
    check('profile = "socket", resource = "127.0.0.1:9", role = "servo"', ENGAGE)
    check('profile = "phantom", role = "leader", axis = "gimbal1", reflection = 1', ENGAGE)
    cable = '{{ at_s = {}, cable = {{ joint = "elbow", pulled = {} }} }}'.format
    check(
        f'{BENCH}, role = "joint"',
        f'{ENGAGE}, {cable(3, "true")}, {cable(4, "false")}, {{ at_s = 6, engage = "elbow" }}',
    )


def test_a_study_with_a_case_that_would_be_refused_is_refused(tmp_path):
    requirement = '{ channel = "elbow.error", measure = "peak", at_most_deg = 1 }'
    (tmp_path / "s.toml").write_text(f'format = 1\narm = "planar3"\nduration_s = 1\nrequirement = [{requirement}]')
    (tmp_path / "t.toml").write_text('format = 1\nscenario = "s.toml"\n[[vary]]\nparameter = "kp"\nvalues = [100, -1]')
    result = met_here("check", tmp_path / "t.toml")
    assert (result.returncode, "the case with all.kp = -1" in result.stderr) == (2, True), result.stderr

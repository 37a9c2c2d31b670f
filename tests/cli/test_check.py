import pytest

from met_gui.paths import RESOURCES
from support.command_line import met
from support.robot_data import example_urdf


def test_check_prints_joints_mass_and_sources():
    result = met("check", "ssrms")
    assert result.returncode == 0
    for expected in ("7 joints", "mass 1505.32 kg", "wrist_roll", "-270 to 270°", "(published)", "(estimate)"):
        assert expected in result.stdout


def test_check_prints_the_assumptions_about_a_urdf():
    assert "No rotor inertia is given" in met("check", example_urdf("double_pendulum")).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "nowhere.urdf"], "nowhere.urdf"),
        (["check", "puma"], "puma560"),
        (["check", "ssrms", "--arg", "tool"], "NAME=VALUE"),
        (["console", "--quit-after", "nan"], "--quit-after"),
        (["fly"], "No such command"),
    ],
)
def test_bad_input_gives_status_2_and_a_message(arguments, message):
    result = met(*arguments)
    assert result.returncode == 2
    assert message in result.stderr


def test_check_reads_a_whole_device_profile(tmp_path):
    assert "visa driver" in met("check", "kepco-bop").stdout
    (tmp_path / "mine.toml").write_text((RESOURCES / "devices/kepco-bop.toml").read_text().replace("[safe]", "[save]"))
    assert "did you mean 'safe'" in met("check", tmp_path / "mine.toml").stderr

from dataclasses import replace
from pathlib import Path

import pytest

from met_gui.model.inventory import inventory
from met_gui.model.loading import read_model
from met_gui.model.structure import Base, Rail
from met_gui.paths import RESOURCES
from support.command_line import met, met_here
from support.robot_data import example_urdf

SAMPLES = Path(__file__).parents[1] / "samples"


def test_check_prints_joints_mass_and_sources():
    result = met("check", "ssrms")
    assert result.returncode == 0
    for expected in ("7 joints", "mass 1505.32 kg", "wrist_roll", "-270 to 270°", "(published)", "(estimate)"):
        assert expected in result.stdout


def test_check_prints_the_assumptions_about_a_urdf():
    printed = met_here("check", example_urdf("ur5")).stdout
    for expected in ("No rotor inertia is given", "kp ≈2782", "≈0.1717 kg·m²", "150 N·m (limit)"):
        assert expected in printed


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
    result = met_here(*arguments)
    assert result.returncode == 2
    assert message in result.stderr


def test_check_reads_a_whole_device_profile(tmp_path):
    assert "visa driver" in met_here("check", "kepco-bop").stdout
    (tmp_path / "mine.toml").write_text((RESOURCES / "devices/kepco-bop.toml").read_text().replace("[safe]", "[save]"))
    assert "did you mean 'safe'" in met_here("check", tmp_path / "mine.toml").stderr


def test_check_lists_passive_joints_and_all_that_is_not_a_link():
    lines = [" ".join(line.split()) for line in met_here("check", SAMPLES / "model_space_v1.toml").stdout.splitlines()]
    for expected in (
        "hinge revolute free passive",
        "table.x prismatic -0.5 to 0.5 m passive",
        "- floating, with a vehicle of 500 kg",
        "Beams (flexible at the start)",
        "- boom: 2 m in 4 elements, EI 2e+04 and 3e+04 N·m², GJ 1.5e+04 N·m², damping ratio 0.02",
        "- latch: a hinge between buoy and deck, off at the start",
        "- wall: a surface between tip and world, friction 0.3",
        "- guide: x, rz held between puck and deck",
        "- tether: from buoy to tip, 20 N/m, 1 N·s/m, 2 m at rest",
        "- wind_up: (0, 0, 0.1) N·m on flap, from deck",
        "- Crate: 12 kg, centre of mass at (0.3, 0, 0) m, held at the start",
        "- mast: a cylinder of radius 0.1 m and length 2 m at (1, 2, 1) m",
        "- locker: a box of 0.5 × 0.5 × 1 m at (-1, 2, 0) m",
        "- dome: a sphere of radius 0.3 m at (0, 0, 2) m",
    ):
        assert expected in lines
    assert not any("passive" in line for line in lines if line.startswith(("shoulder", "table.rz")))


def test_a_rail_is_listed_with_its_length():
    rail = Rail(((0.0, 0.0, 0.0), (3.0, 4.0, 0.0), (3.0, 4.0, 2.0)), rate_limit=0.1)
    model = replace(read_model("planar3"), base=Base("rail", rail=rail))
    assert inventory(model)["Base"] == ["on a rail of 7 m, at up to 0.1 m/s"]


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        ("{ at_s = 0.5, grapple = {} }", "no payload"),
        ("{ at_s = 0.5, move_base_m = 1 }", "not on its rail"),
        ("{ at_s = 0.5, serve_ball = {} }", "no ball"),
        (
            '{ at_s = 0, mode = { joint = "elbow", mode = "brake" } }, '
            "{ at_s = 0.5, fly = { linear_m_s = [0.1, 0, 0] } }",
            "brake",
        ),
    ],
)
def test_a_command_that_only_the_tick_refuses_fails_both_the_check_and_the_run(tmp_path, commands, cause):
    (path := tmp_path / "s.toml").write_text(f'format = 1\narm = "planar3"\nduration_s = 1\ncommand = [{commands}]')
    checked, ran = met_here("check", path), met_here("run", path)
    assert (checked.returncode, ran.returncode) == (2, 1)
    for result in (checked, ran):
        assert "at 0.5 s" in result.stderr
        assert cause in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("arm.toml", 'format = 1\ngravity = [0, 0, -1e5]\nlink = [{ name = "a" }]', "gravity"),
        ("path.csv", "time [s],elbow [deg]\n0,0\n1,900\n", "out of range"),
        ("path.csv", "time [s],elbow [deg],wirst [deg]\n0,0,0\n1,9,9\n", "did you mean 'wrist'"),
        ("gains.toml", "format = 1\n[set.a.elbow]\nnotch_hz = 900\n", "notch_hz"),
    ],
)
def test_check_refuses_a_file_that_reads_well_but_cannot_be_used(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    result = met_here("check", tmp_path / name, "--arm", "planar3")
    assert result.returncode == 2
    assert cause in " ".join(result.stderr.split())

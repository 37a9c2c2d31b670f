"""The bundled arms against published totals, independent DH tables and closed forms."""

from functools import cache
from math import pi
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from met_gui.model.toml.reader import parse_model_toml, read_model_toml
from met_gui.model.toml.writer import model_toml
from met_gui.paths import MANIPULATORS
from support.plain_kinematics import frame_poses, tool_pose

ARMS = ["ssrms", "srms", "puma560", "pa10", "phantom", "planar3", "ets7"]
PUMA_NOMINAL = (0, pi / 4, pi, 0, pi / 4, 0)


@cache
def bundled(name):
    return read_model_toml(MANIPULATORS / f"{name}.toml")


def from_standard_dh(d, a, alpha, theta):
    text = 'format = 1\n[[link]]\nname = "0"\n'
    for i, row in enumerate(zip(d, a, alpha, theta, strict=True)):
        text += f'[[link]]\nname = "{i + 1}"\n[[joint]]\nname = "{i}"\nparent = "{i}"\nchild = "{i + 1}"\n'
        text += "standard_dh = {{ d = {}, a = {}, alpha_deg = {}, theta_deg = {} }}\n".format(*row)
    return parse_model_toml(text, Path(), "dh")


def random_positions(count):
    return np.random.default_rng(1).uniform(-pi, pi, (5, count))


@pytest.mark.parametrize("name", ARMS)
def test_every_arm_has_an_elbow_a_tool_poses_and_sources(name):
    arm = bundled(name)
    assert arm.joint("elbow").kind == "revolute"
    assert arm.tool == "tool"
    assert len(arm.poses) >= 3
    assert "estimate" in {entry.status for entry in arm.provenance}
    assert parse_model_toml(model_toml(arm, MANIPULATORS, exact=True), MANIPULATORS, name) == arm


@pytest.mark.parametrize("name", ARMS)
def test_home_is_away_from_limits_and_singularities(name):
    arm = bundled(name)
    home = np.array(arm.home)
    limits = np.array([joint.limits for joint in arm.moving_joints])
    assert np.abs(limits - home[:, None]).min() > 0.3
    last_link = arm.moving_joints[-1].child
    at_home = frame_poses(arm, home)[last_link]
    reach = np.linalg.norm(at_home[:3, 3])
    columns = []
    for nudge in 1e-6 * np.eye(len(home)):
        change = np.linalg.solve(at_home, frame_poses(arm, home + nudge)[last_link]) / 1e-6
        columns.append([*change[:3, 3] / reach, change[2, 1], change[0, 2], change[1, 0]])
    assert np.linalg.svd(columns, compute_uv=False).min() > 0.1


@pytest.mark.parametrize(
    ("name", "mass"), [("ssrms", 1505.32), ("srms", 421.76), ("puma560", 23.45), ("pa10", 39.0), ("ets7", 2690.4)]
)
def test_total_mass(name, mass):
    assert bundled(name).mass == pytest.approx(mass, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "q", "position"),
    [
        ("ssrms", np.zeros(7), (16.9378, -1.6134, 0)),
        ("ssrms", np.radians(range(10, 80, 10)), (8.688412, 3.866348, -9.239723)),
        ("srms", np.zeros(6), (15.3166, 0, -0.822)),
        ("puma560", PUMA_NOMINAL, (0.596303, -0.15005, -0.014354)),
        ("pa10", np.zeros(7), (0, 0, 1.317)),
        ("ets7", np.zeros(6), (0.37, -0.275, 2.5)),
        ("phantom", (0, 0, 1.5, 0, 0, 0), (0, 0.134 + 0.1325, 0.125)),
    ],
)
def test_tool_position(name, q, position):
    assert_allclose(tool_pose(bundled(name), q)[:3, 3], position, atol=1e-6)


def test_the_ssrms_origins_equal_its_dh_table():
    table = from_standard_dh(
        d=(1.3589, 0.7026, -0.5692, -0.475, -0.5692, -0.7026, 1.3589),
        a=(0, 0, 7.11, 7.11, 0, 0, 0),
        alpha=(-90, -90, 0, 0, 90, 90, 0),
        theta=(0, -90, 0, 0, 0, 90, 0),
    )
    axes = np.eye(4)[:, [1, 2, 0, 3]]  # the table's x, y and z lie along the model's y, z and x
    for q in random_positions(7):
        assert_allclose(tool_pose(bundled("ssrms"), q), axes @ tool_pose(table, q) @ axes.T, atol=1e-13)


def test_the_pa10_origins_equal_its_dh_table():
    table = from_standard_dh((0.317, 0, 0.45, 0, 0.48, 0, 0.07), [0] * 7, (-90, 90, -90, 90, -90, 90, 0), [0] * 7)
    for q in random_positions(7):
        assert_allclose(tool_pose(bundled("pa10"), q), tool_pose(table, q), atol=1e-14)


def test_the_planar_arm_has_its_closed_form():
    lengths = np.array([0.5, 0.4, 0.2])
    for q in random_positions(3):
        expected = (lengths @ np.cos(q.cumsum()), 0, 0.3 + lengths @ np.sin(q.cumsum()))
        assert_allclose(tool_pose(bundled("planar3"), q)[:3, 3], expected, atol=1e-14)


def test_the_puma_s_potential_energy_gives_the_published_gravity_torques():
    arm = bundled("puma560")

    def energy(q):
        poses = frame_poses(arm, q)
        return sum(9.81 * link.mass * (poses[link.name] @ (*link.com, 1))[2] for link in arm.links)

    torques = [(energy(PUMA_NOMINAL + nudge) - energy(PUMA_NOMINAL - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(6)]
    assert_allclose(torques, (0, 31.6399, 6.0351, 0, 0.0283, 0), atol=5e-5)


def test_the_puma_s_motors_give_the_published_friction_and_rotor_terms():
    drive = bundled("puma560").joint("flange_roll").drive
    ratio, motor = drive.gearbox.ratio, drive.motor
    assert ratio**2 * motor.inertia + 4e-5 == pytest.approx(0.1941, abs=5e-5)
    assert ratio**2 * motor.viscous + ratio * motor.coulomb[0] == pytest.approx(0.519648, abs=5e-4)


@pytest.mark.parametrize("name", ARMS)
def test_only_the_puma_has_impossible_inertias(name):
    doubted = [note.split("'")[1] for note in bundled(name).notes if "impossible inertia" in note]
    assert doubted == (["trunk", "forearm"] if name == "puma560" else [])


@pytest.mark.parametrize("name", ["ssrms", "srms"])
def test_space_arms_have_elastic_gears_and_a_rate_gain_that_sampling_allows(name):
    arm = bundled(name)
    assert (arm.gravity, arm.setting) == ((0, 0, 0), "space")
    for drive in (joint.drive for joint in arm.moving_joints):
        rotor = drive.motor.inertia * drive.gearbox.ratio**2
        assert rotor * drive.rate_limit / drive.effort_limit == pytest.approx(0.05, rel=1e-3)
        assert (drive.gearbox.backlash, drive.servo.ki, drive.servo.feedback) == (0.001, 0, "motor")
        assert drive.servo.kd < 0.1 * 2 * rotor * drive.servo.sample_hz


@pytest.mark.parametrize("name", ["ssrms", "srms"])
def test_the_booms_are_beams_that_keep_their_centres_of_mass_and_start_rigid(name):
    arm = bundled(name)
    booms = [link for link in arm.links if link.beam]
    assert ([link.name for link in booms], arm.flexible, arm.base.kind) == (
        ["upper_boom", "lower_boom"],
        False,
        "fixed",
    )
    for link in booms:
        assert_allclose(np.add(link.beam.start, link.beam.end) / 2, link.com, atol=1e-12)


def test_the_satellite_floats_about_its_centre_of_mass():
    arm = bundled("ets7")
    assert (arm.base.kind, arm.gravity, arm.root.mass, arm.root.com) == ("floating", (0, 0, 0), 2550, (0, 0, 0))
    assert min(joint.drive.rate_limit for joint in arm.moving_joints) >= 0.5

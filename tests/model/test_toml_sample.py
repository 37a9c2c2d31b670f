"""Format 1 keeps its meaning, and its reference page is complete."""

import re
import tomllib
from dataclasses import replace
from math import inf, pi, tau
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose

from met_gui.files.toml_file import Table
from met_gui.model.drive import Drive, Gearbox, Motor, Servo
from met_gui.model.geometry import Box, Cylinder, MeshFile, Placement, Sphere, Visual
from met_gui.model.manipulator import Frame, Joint, Mimic, Provenance
from met_gui.model.toml.reader import parse_model_toml, read_model_toml
from met_gui.model.toml.schema import ModelFile
from met_gui.model.toml.writer import model_toml
from support.plain_kinematics import tool_pose

TESTS = Path(__file__).resolve().parents[1]
SAMPLE = TESTS / "samples/model_v1.toml"
DRIVES = TESTS / "samples/model_drives.toml"
REFERENCE = (TESTS.parent / "docs/model-files.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def model():
    return read_model_toml(SAMPLE)


def schema_keys(schema):
    """Yield (table class, key, the class of the table under that key or None) for the whole format."""
    for name, field in schema.model_fields.items():
        inner = [t for t in get_args(field.annotation) if isinstance(t, type) and issubclass(t, Table)]
        yield schema, field.alias or name, inner[0] if inner else None
        for table in inner:
            yield from schema_keys(table)


def used_keys(schema, table):
    below = {key: inner for owner, key, inner in schema_keys(schema) if owner is schema and inner}
    for key, value in table.items():
        yield schema, key
        if key == "freedom":
            value = list(value.values())
        for member in (value if isinstance(value, list) else [value]) if key in below else ():
            yield from used_keys(below[key], member)


def declarer(schema, key):
    """Return the class that brings in a key, which several tables may share."""
    tables = [each for each in schema.__mro__ if issubclass(each, Table)]
    return [each for each in tables if key in {f.alias or name for name, f in each.model_fields.items()}][-1]


def test_the_samples_use_every_key():
    samples = SAMPLE, *map(SAMPLE.with_name, ("model_space_v1.toml", "model_solids_v1.toml")), DRIVES
    used = {key for path in samples for key in used_keys(ModelFile, tomllib.loads(path.read_text(encoding="utf-8")))}
    assert {(declarer(owner, key), key) for owner, key, _ in schema_keys(ModelFile)} == {
        (declarer(owner, key), key) for owner, key in used - {(ModelFile, "format")}
    }


def test_every_key_of_a_drive_survives_saving():
    model = read_model_toml(DRIVES)
    text = model_toml(model, DRIVES.parent, exact=True, estimates=True)
    assert parse_model_toml(text, DRIVES.parent, DRIVES.name) == model
    assert model.joint("pitch").drive.servo.velocity_limit == pi / 2
    assert model.joint("spin").drive.servo.kp == 400 / tau


def test_the_reference_names_every_key():
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", REFERENCE))))
    keys = {key for _, key, _ in schema_keys(ModelFile)}
    assert {re.sub(r"_rad(?=_|$)", "_deg", key) for key in keys} - named == set()


def test_the_example_in_the_reference_loads(tmp_path):
    example = re.search(r"```toml\n(.*?)```", REFERENCE, re.DOTALL)[1]
    arm = parse_model_toml(example, tmp_path, "example.toml")
    assert arm.notes == ()
    assert_allclose(tool_pose(arm, arm.home)[:3, 3], (0.3, 0, 0.9), atol=1e-12)


def test_the_top_level(model):
    assert (model.name, model.description) == ("Every key", "A gantry with a wrist and a gripper")
    assert (model.tool, model.gravity, model.setting, model.up) == ("tip", (0, -1.62, 0), "space", (0, 1, 0))
    assert model.notes == ("Made up for the tests.",)
    assert model.provenance == (Provenance("Everything", "estimate", "Round numbers"),)
    assert model.poses == {"home": {"slide": 0.25, "turn": pi / 2, "bend": -0.5}, "at rest": {}}
    assert model.frames == (
        Frame("tip", "palm", Placement((0, 0, 0.1), (pi, 0, 0))),
        Frame("camera", "arm", Placement(rpy=(0, 1, 0))),
    )
    assert model.scenery == (Visual(MeshFile(TESTS / "table.obj", (2, 2, 2))),)


def test_a_prismatic_joint(model):
    servo = Servo(dead_band=1e-5, encoder_step=1e-6)
    drive = Drive(500, 0.5, 2, gearbox=Gearbox(628, 1e7, backlash=2e-5), servo=servo)
    origin = Placement((0.1, 0.2, 0.3), (pi / 2, 0, pi))
    assert model.joint("slide") == Joint(
        "slide", "prismatic", "base", "carriage", origin, (1, 0, 0), limits=(0, 1), stops=(-0.01, 1.01), drive=drive
    )


def test_a_joint_in_degrees_with_a_whole_drive(model):
    turn = model.joint("turn")
    assert (turn.origin, turn.child_origin) == (
        Placement(rpy=(0, 0, pi / 4)),
        Placement((0.4, 0, 0.2), (-pi / 2, 0, 0)),
    )
    assert (turn.limits, turn.stops) == ((-pi, pi), (-1.5 * pi, 1.5 * pi))
    motor = Motor(2e-4, 1e-3, (0.1, 0.2), 0.25, 1.5, 48, 0.002)
    gearbox = Gearbox(-100, 2e4, 15, pytest.approx(pi / 2000))
    servo = Servo(
        kp=900, ki=300, kd=60, feedforward=0.9, lowpass_hz=120, notch_hz=35, notch_depth_db=12, notch_width=0.5
    )
    servo = replace(
        servo,
        sample_hz=500,
        delay=0.004,
        dead_band=pytest.approx(pi / 10000),
        feedback="joint",
        encoder_step=tau / 65536,
    )
    assert turn.drive == Drive(80, pi / 2, tau, 100, motor, gearbox, servo)


def test_a_joint_in_radians(model):
    bend = model.joint("bend")
    assert_allclose(bend.origin.xyz, (0.3, -0.1 * np.sin(0.5), 0.1 * np.cos(0.5)))
    assert_allclose(bend.origin.matrix()[0, :3], (np.cos(0.25), -np.sin(0.25), 0), atol=1e-15)
    assert (bend.limits, bend.stops) == ((-inf, 2), (-inf, 2.5))
    servo = Servo(dead_band=0, encoder_step=tau / 100_000)
    assert bend.drive == Drive(inf, 3, 12, None, Motor(coulomb=(0.01, 0.01)), Gearbox(-50, 5e3, 0, 0.001), servo)


def test_the_gripper(model):
    mount, thumb, finger, pad = model.joints[3:]
    child_origin = Placement((0, 0, 0.05), (0, 0, pi / 2))
    assert mount == Joint("mount", "fixed", "wrist", "palm", Placement(rpy=(0.1, 0.2, 0.3)), child_origin=child_origin)
    assert thumb.child_origin == Placement(rpy=(0, 0.5, 0))
    assert (thumb.mimic, finger.mimic) == (Mimic("turn", -0.5, pi / 4), Mimic("thumb", 1, 0.125))
    assert pad.mimic == Mimic("slide", 0.1, 0.005)
    assert (thumb.drive.servo.encoder_step, finger.drive.servo.encoder_step) == pytest.approx((pi / 2000, 0.002))
    assert model.home == pytest.approx((0.25, pi / 2, -0.5, 0, 0.125, 0.03))


def test_links_and_their_shapes(model):
    base, carriage = model.links[:2]
    assert (base.mass, carriage.mass, carriage.com) == (0, 6, (0.01, 0.02, 0.03))
    assert carriage.inertia == (0.4, 0.5, 0.6, 0.01, -0.02, 0.03)
    plate = MeshFile(SAMPLE.parent / "meshes/base plate.stl", (0.001, -0.001, 0.001))
    assert base.visuals == (
        Visual(Box((1, 0.5, 0.2), (0.8, 0.4)), Placement((0, 0, 0.1), (0, 0, pi / 2)), (0.2, 0.4, 0.6, 1)),
        Visual(plate, Placement(rpy=(0, 0, 1)), (1, 0, 0, 0.2)),
    )
    assert carriage.visuals == (
        Visual(Cylinder(0.05, 0.2), colour=(1, 0.5, 0, 1)),
        Visual(Cylinder(0.05, 0.1, 0)),
        Visual(Sphere(0.07), colour=(0.1, 0.2, 0.3, 0.4)),
    )


def test_shapes_between_two_points(model):
    cone, turned_box, box = model.links[2].visuals
    assert (cone.shape, box.shape) == (Cylinder(0.04, 0.4, 0.03), Box((0.02, 0.06, 0.5)))
    x_z_and_centre = np.s_[:3, [0, 2, 3]]
    assert_allclose(cone.origin.matrix()[x_z_and_centre].T, [(0, 1, 0), (1, 0, 0), (-0.2, 0, 0)], atol=1e-15)
    assert_allclose(turned_box.origin.matrix()[x_z_and_centre].T, [(0, 0, 1), (0, 1, 0), (0, 0.1, 0)], atol=1e-15)
    assert_allclose(box.origin.matrix()[x_z_and_centre].T, [(0, 1, 0), (0.6, 0, 0.8), (0.15, 0, 0.2)], atol=1e-15)

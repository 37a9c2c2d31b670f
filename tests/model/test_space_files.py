"""Bases, beams, joints with several freedoms, constraints, payloads and obstacles in model files."""

from dataclasses import replace
from math import inf, radians
from pathlib import Path

import pytest

from met_gui.errors import MetError
from met_gui.model.checks.validation import validate
from met_gui.model.geometry import Obstacle, Placement, Sphere, Visual
from met_gui.model.structure import Base, Beam, Constraint, Payload, Rail, Spring, Torque
from met_gui.model.toml.reader import parse_model_toml
from met_gui.model.toml.writer import model_toml

TEXT = (Path(__file__).resolve().parents[1] / "samples/model_space_v1.toml").read_text(encoding="utf-8")


def parse(text):
    return parse_model_toml(text, Path(), "arm.toml")


MODEL = parse(TEXT)


def changed(old, new):
    assert old in TEXT
    return parse(TEXT.replace(old, new, 1))


def test_the_sample_survives_saving():
    assert parse(model_toml(MODEL, Path(), exact=True)) == MODEL
    assert MODEL.notes == ()


def test_the_base_and_the_beam():
    rail = Rail(((-2, 0, 0), (0, 0, 0), (2, 1, 0)), 0.1, 0.05)
    assert MODEL.base == Base("floating", 500, (0, 0, -0.5), (200, 220, 240, 5, 0, 0), rail)
    assert MODEL.flexible
    assert MODEL.links[1].beam == Beam((0, 0, 0), (2, 0, 0), (2e4, 3e4), 1.5e4, 0.02, 5, 4, (0, 0, 1))


def test_a_freedom_takes_the_joint_s_keys_unless_it_has_its_own():
    x, y = MODEL.joint("shoulder.x"), MODEL.joint("shoulder.y")
    assert (x.axis, x.limits, x.drive.servo.kp, x.drive.servo.kd) == ((0, 0, 1), (radians(-90), radians(90)), 4000, 900)
    assert (y.axis, y.limits, y.drive.servo.kp, y.drive.servo.kd) == ((0, 1, 0), (-1, 1), 5000, 900)
    assert (y.drive.effort_limit, y.load_limits, MODEL.joints[1].load_limits) == (200, (1000, 600), (inf, inf))


def test_lengths_go_to_the_slides_and_angles_to_the_turns():
    limits = [MODEL.joint(f"table.{name}").limits for name in ("x", "y", "rz")]
    assert limits == [(-0.5, 0.5), (-0.5, 0.5), (radians(-45), radians(45))]


def test_a_freedom_is_passive_unless_it_has_a_drive():
    assert [joint.name for joint in MODEL.moving_joints if not joint.passive] == [
        "shoulder.x",
        "shoulder.y",
        "table.rz",
    ]
    assert [joint.passive for joint in MODEL.joints] == [False, True, False, True, True]
    assert MODEL.joint("wrist.y").drive.motor.viscous == 0.1
    assert not changed("viscous = 0.1", "inertia = 0.1").joint("wrist.y").passive


def test_poses_name_freedoms_with_or_without_quotes():
    assert MODEL.poses["home"] == {
        "shoulder.x": radians(10),
        "shoulder.y": radians(-20),
        "table.x": 0.1,
        "wrist.z": 0.5,
    }


def test_connections_and_obstacles():
    anchor = Placement((0, -1, 0), (0, 0, radians(30)))
    assert MODEL.constraints == (
        Constraint("latch", "hinge", "buoy", "deck", anchor, (1, 0, 0), active=False),
        Constraint("wall", "surface", "tip", "world", Placement((3, 0, 0)), (-1, 0, 0), friction=0.3),
        Constraint("guide", "directions", "puck", "deck", None, directions=("x", "rz")),
    )
    assert MODEL.springs == (Spring("tether", "buoy", "tip", 20, 2, 1),)
    assert MODEL.torques == (Torque("wind_up", "flap", (0, 0, 0.1), "deck"),)
    assert MODEL.obstacles[2] == Obstacle("dome", Visual(Sphere(0.3), Placement((0, 0, 2))))


def test_a_payload_s_inertia_is_given_or_worked_out():
    crate, tank, instrument = MODEL.payloads
    assert (crate.held, crate.com, crate.inertia) == (True, (0.3, 0, 0), pytest.approx((0.2, 0.4, 0.52, 0, 0, 0)))
    assert tank.inertia == pytest.approx((8, 8, 8, 0, 0, 0))
    assert instrument == Payload(5, (0, 0, 0), (0.2, 0.3, 0.4, 0, 0, 0.01), "Instrument")


BEAM = "the beam of link 'boom': "
FRICTION = "motor = { viscous = 0.1 }"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("to = [2, 0, 0]", "to = [0, 0, 0]", BEAM + "it has no length"),
        ("[2e4, 3e4]", "[2e4, 0]", BEAM + "the bending stiffness EI is 0 N·m²; give more than zero"),
        ("torsion = 1.5e4", "torsion = -1", BEAM + "the torsional stiffness GJ is -1"),
        ("damping = 0.02", "damping = -0.02", BEAM + "the damping ratio is -0.02; give zero or more"),
        ("mass = 8\n", "", BEAM + "the link has no mass"),
        ("elements = 4", "elements = 33", BEAM + "elements is 33; give a number from 1 to 32"),
        ("y_axis = [0, 0, 1]", "y_axis = [-3, 0, 0]", BEAM + "y_axis lies along the beam"),
        (
            'name = "deck"',
            'name = "deck"\nbeam = { to = [1, 0, 0], bending = 1, torsion = 1 }',
            "root link cannot bend",
        ),
        ("mass = 500\n", "", "base: it has an inertia but no mass"),
        ("zz = 240", "zz = 2400", "base: no body has this inertia"),
        ("[2, 1, 0]]", "[0, 0, 0]]", "base: rail: points 2 and 3 are the same"),
        (FRICTION, "limits_deg = [-1, 1]", "joint 'wrist': freedom 'x': the turns of a spherical joint take no limits"),
        (FRICTION, "gearbox = { stiffness = 9 }", "take no elastic gearbox"),
        (FRICTION, "mimic = { leader = 'shoulder.x' }", "take no mimic"),
        (FRICTION, "limits_m = [-1, 1]", "joint 'wrist': limits_m does not suit"),
        (FRICTION, "axis = [1, 0, 0]", "a spherical joint has no single axis"),
        ("xyz = [0, -1, 0]", "stops_deg = [-1, 1]", "freedom 'rx': the turns of a free joint take no stops"),
        ("freedom.rz]", "freedom.z]", "unknown freedom 'z'; did you mean 'rz'? (a planar joint has x, y, rz)"),
        ("axis = [0, 0, 1]", "axis = [0, 2, 0]", "the second axis lies along the first"),
        ("axis = [0, 1, 0]", "axis = [0, 0, 0]", "joint 'table': the axis is zero"),
        ("passive = true", "passive = true\nservo.kp = 1", "joint 'hinge': a passive joint takes friction"),
        ("passive = true", "mimic.leader = 'table.x'", "which is passive"),
        ("passive = true", "freedom.x.passive = true", "a revolute joint has no freedom tables"),
        ('name = "hinge"', 'name = "wrist.x"', "duplicate joint name 'wrist.x'"),
        ("force = 1000", "force = 0", "the limit on the force is 0"),
        ("wrist.z_rad", "wrist_rad", "several freedoms; give any of wrist.x_deg, wrist.y_deg, wrist.z_deg"),
        ("wrist.z_rad", "wrist.z", "write wrist.z_deg"),
        ("shoulder.y_deg", "shoulder.x_deg", "shoulder.x_deg is given twice"),
        ('name = "latch"', 'name = "hinge"', "constraint 'hinge': a joint has the same name"),
        ('name = "latch"', 'name = "grapple1"', "kept for those made during a run"),
        ('name = "latch"\n', "", "a constraint has an empty name"),
        ('frame = "tip"', 'frame = "tip"\nother = "hand"', "constraint 'wall': 'tip' and 'hand' are both on the link"),
        ('frame = "tip"', 'frame = "tipp"', "constraint 'wall': unknown frame 'tipp'; did you mean 'tip'?"),
        ('frame = "tip"', 'frame = "world"', "swap frame and other"),
        ("here = true", "here = true\nxyz = [0, 0, 1]", "constraint 'guide': here and xyz are both given"),
        ('["x", "rz"]', "[]", "it holds nothing"),
        ('["x", "rz"]', '["x", "X"]', "the direction 'x' is given twice"),
        ('["x", "rz"]', '["yaw"]', "unknown direction 'yaw'"),
        ("active = false", "friction = 1", "only a surface has friction"),
        ("stiffness = 20", "stiffness = -20", "spring 'tether': stiffness is -20 N/m"),
        ('frame = "flap"', 'frame = "deck"', "torque 'wind_up': 'deck' and 'deck' are both on"),
        ("mass = 50\n", "mass = 0\n", "payload 'Tank': mass is 0 kg; give more than zero"),
        ("gyration_radius = 0.4", "", "payload 'Tank': a free body needs inertia about every axis"),
        ("gyration_radius = 0.4", "gyration_radius = 0.4\nsize = 1", "gyration_radius and size are both given"),
        ("gyration_radius = 0.4", "size = 1\nheld = true", "'Crate' and 'Tank' are both held"),
        ("zz = 0.4, yz", "zz = 4, yz", "payload 'Instrument': no body has this inertia"),
        ("radius = 0.3", "radius = 0", "obstacle 'dome': radius is 0 m"),
        ("radius = 0.1", "radius = 0.1\nfriction = 11", "friction is 11"),
    ],
)
def test_a_refusal_names_the_part_and_the_way_out(old, new, message):
    with pytest.raises(MetError, match=r"^arm\.toml: ") as refusal:
        changed(old, new)
    assert message in str(refusal.value)


def test_a_floating_base_needs_mass():
    with pytest.raises(MetError, match="neither it nor the root link 'deck' has mass"):
        validate(replace(MODEL, base=Base("floating")))


def test_too_many_constraints_are_refused():
    many = tuple(Constraint(f"c{k}", "ball", "tip") for k in range(33))
    assert len(validate(replace(MODEL, constraints=many[:32])).constraints) == 32
    with pytest.raises(MetError, match="33 constraints and MET takes 32"):
        validate(replace(MODEL, constraints=many))

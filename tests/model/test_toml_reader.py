"""Defaults, DH tables and refusals of the model format."""

import time
from math import cos, radians, sin
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from met_gui.errors import MetError
from met_gui.model.manipulator import Joint, Link, Manipulator
from met_gui.model.toml.reader import parse_model_toml
from support.plain_kinematics import tool_pose


def chain_text(*joints):
    links = "".join(f'[[link]]\nname = "l{i}"\n' for i in range(len(joints) + 1))
    heads = (f'[[joint]]\nname = "j{i}"\nparent = "l{i}"\nchild = "l{i + 1}"\n' for i in range(len(joints)))
    return "format = 1\n" + links + "".join(f"{head}{rest}\n" for head, rest in zip(heads, joints, strict=True))


def parse(text, folder=Path()):
    return parse_model_toml(text, folder, "arm.toml")


def test_the_shortest_model_takes_the_defaults():
    joint = Joint("j0", "revolute", "l0", "l1")
    assert parse(chain_text("")) == Manipulator("arm", (Link("l0"), Link("l1")), (joint,), tool="l1")


def test_stops_alone_are_the_limits_too():
    assert parse(chain_text("stops_rad = [-1, 2]")).joints[0].limits == (-1, 2)


def test_a_joint_can_be_fixed_without_removing_its_drive():
    model = parse(chain_text('type = "fixed"\nlimits_deg = [-9, 9]\nservo = { kp = 5 }', ""))
    assert [joint.name for joint in model.moving_joints] == ["j1"]


def test_a_mesh_path_from_windows_is_understood(tmp_path):
    model = parse(chain_text("[[scenery]]\nshape = 'mesh'\nfile = 'meshes\\a.stl'"), tmp_path)
    assert model.scenery[0].shape.path == tmp_path.resolve() / "meshes/a.stl"


def standard_matrix(d, a, alpha, theta):
    ct, st, ca, sa = cos(theta), sin(theta), cos(alpha), sin(alpha)
    return np.array([[ct, -st * ca, st * sa, a * ct], [st, ct * ca, -ct * sa, a * st], [0, sa, ca, d], [0, 0, 0, 1]])


def modified_matrix(d, a, alpha, theta):
    ct, st, ca, sa = cos(theta), sin(theta), cos(alpha), sin(alpha)
    return np.array([[ct, -st, 0, a], [st * ca, ct * ca, -sa, -d * sa], [st * sa, ct * sa, ca, d * ca], [0, 0, 0, 1]])


@pytest.mark.parametrize(("key", "matrix"), [("standard_dh", standard_matrix), ("modified_dh", modified_matrix)])
def test_dh_rows_give_the_textbook_matrices(key, matrix):
    rows = [("revolute", 0.3, 0.1, 90, 90), ("prismatic", -0.2, 0.4, -37, 12), ("revolute", 0.1, -0.5, -90, -90)]
    joints = (
        f'type = "{k}"\n{key} = {{ d = {d}, a = {a}, alpha_deg = {al}, theta_deg = {th} }}' for k, d, a, al, th in rows
    )
    q = (0.7, 0.25, -1.9)
    expected = np.eye(4)
    for (kind, d, a, alpha, theta), position in zip(rows, q, strict=True):
        slide, turn = (position, 0) if kind == "prismatic" else (0, position)
        expected = expected @ matrix(d + slide, a, radians(alpha), radians(theta) + turn)
    assert_allclose(tool_pose(parse(chain_text(*joints)), q), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("limits = [0, 1]", "joint 'j0': unknown key 'limits'; add the unit: limits_deg or limits_rad or limits_m"),
        ("servo = { kpp = 1 }", "joint 'j0': servo: unknown key 'kpp'; did you mean 'kp'?"),
        ("servo = { kp = nan }", "joint 'j0': servo: kp: nan will not do"),
        ("servo = { kp = -1 }", "joint 'j0': kp is -1; give zero or more"),
        ("limits_deg = [0, 1]\nlimits_rad = [0, 1]", "joint 'j0': limits_deg and limits_rad are both given; keep one"),
        ("limits_m = [0, 1]", "limits_m does not suit a revolute joint; give limits_deg"),
        ("type = 'prismatic'\nrate_limit_deg_s = 1", "does not suit a prismatic joint; give rate_limit_m_s"),
        ("type = 'continuous'", "choose 'revolute', 'prismatic', 'fixed', 'universal'"),
        ("standard_dh = {}\nxyz = [0, 0, 1]", "standard_dh and xyz are both given"),
        ("standard_dh = {}\nmodified_dh = {}", "modified_dh and standard_dh are both given"),
        ("servo = { encoder_step_deg = 1, encoder_counts_per_motor_turn = 9 }", "are both given"),
        ("servo = { encoder_counts_per_motor_turn = 0 }", "0 will not do"),
        ("servo.encoder_counts_per_motor_turn = 9\ngearbox.ratio = 0", "gearbox ratio is 0"),
        ("type = 'prismatic'\nservo.encoder_counts_per_joint_turn = 9", "give encoder_step_m"),
        ("[pose.home]\nj0 = 1", "pose 'home': the key 'j0' has no unit; write j0_deg"),
        ("[pose.home]\nk0_deg = 1", "pose 'home': unknown key 'k0_deg'; did you mean 'j0_deg'?"),
        ("[pose.home]\nj0_m = 1", "j0_m does not suit a revolute joint; give j0_deg"),
        ("[pose.home]\nj0_deg = 1\nj0_rad = 1", "joint 'j0' is given in two units"),
        ("limits_deg = [0, 90]\n[pose.home]\nj0_deg = 91", "out of range at 91° (1.58825 rad); choose 0° to 90°"),
        ("[[link.visual]]\nshape = 'sphere'", "link 'l1': visual number 1: a sphere needs the key 'radius'"),
        ("[[scenery]]\nshape = 'sphere'\nradius = 1\nlength = 1", "a sphere takes no 'length'"),
        ("[[scenery]]\nshape = 'box'\nsize = [1, 2]", "has 2 numbers; give 3"),
        ("[[scenery]]\nshape = 'cone'\nradius = 1\nto = [0, 0, 1]", "needs the key 'from'"),
        ("[[scenery]]\nshape = 'cone'\nradius = 1\nfrom = [0, 0, 1]\nto = [0, 0, 1]", "the same point"),
        ("[[scenery]]\nshape='box'\nsize=[1, 1]\nfrom=[0, 0, 0]\nto=[0, 0, 1]\nx_axis=[0, 0, 2]", "x_axis lies along"),
        ("[[scenery]]\nshape = 'mesh'\nfile = ''", "give the path of an STL"),
        ("[colours]\nred = [255, 0, 0]", "colours: red: [255, 0, 0] is not a colour"),
        ("[colours]\nred = '#ff0000'\n[[scenery]]\nshape = 'sphere'\nradius = 1\ncolour = 'rde'", "did you mean 'red'"),
    ],
)
def test_a_refusal_names_the_file_the_place_and_the_way_out(rest, message):
    with pytest.raises(MetError, match=r"^arm\.toml: ") as refusal:
        parse(chain_text(rest))
    assert message in str(refusal.value)


def test_a_chain_of_a_thousand_links_loads_quickly():
    text = chain_text(*["xyz = [0.1, 0, 0]\nlimits_deg = [-90, 90]\nservo = { kp = 100 }"] * 1000)
    start = time.process_time()
    model = parse(text)
    assert time.process_time() - start < 3
    assert (len(model.moving_joints), model.tool) == (1000, "l1000")

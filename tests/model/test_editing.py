import math
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

from met_gui.dynamics.mechanism import Mechanism
from met_gui.errors import MetError
from met_gui.files.toml_document import TomlDocument
from met_gui.model.editing import tree
from met_gui.model.editing.changes import carry_changes
from met_gui.model.editing.dh_table import paste_rows, set_convention, template_text
from met_gui.model.editing.links import derive_mass, links_following
from met_gui.model.geometry import Box, Cylinder, Hull, MeshFile, Placement, Sphere, Visual, inertia_tensor
from met_gui.model.loading import model_path, read_model
from met_gui.model.mass_properties import mass_properties
from met_gui.model.toml.reader import parse_model_toml
from met_gui.servo.defaults import complete
from support.robot_data import example_urdf


def opened(name, folder):
    text = template_text(name) if " " in name else model_path(name).read_text("utf-8")
    return TomlDocument(text, folder / "arm.toml", parse_model_toml, kind="model")


def tool_at(model, q=None):
    return Mechanism(model).pose(np.zeros(len(model.moving_joints)) if q is None else q)


@pytest.mark.parametrize(
    ("shape", "volume", "z", "gyration"),
    [
        (Sphere(2), 32 * math.pi / 3, 0, [1.6] * 3),
        (Box((1, 2, 3)), 6, 0, [13 / 12, 10 / 12, 5 / 12]),
        (
            Hull(tuple((x, y, z) for x in (-0.5, 0.5) for y in (-1, 1) for z in (0, 3))),
            6,
            1.5,
            [13 / 12, 10 / 12, 5 / 12],
        ),
        (Cylinder(1, 4), 4 * math.pi, 0, [19 / 12, 19 / 12, 0.5]),
        (Cylinder(1, 4, 0), 4 * math.pi / 3, -1, [0.75, 0.75, 0.3]),
        (Box((2, 2, 4), (0, 0)), 16 / 3, -1, [0.8, 0.8, 0.4]),
    ],
)
def test_solids_match_their_closed_forms(shape, volume, z, gyration):
    found = mass_properties([Visual(shape)], 3.0)
    assert_allclose([found.mass, *found.com], [3 * volume, 0, 0, z], atol=1e-12)
    assert_allclose(found.inertia, [*(found.mass * np.array(gyration)), 0, 0, 0], atol=1e-12)


def test_placed_meshes_match_trimesh_and_an_open_one_is_its_hull(tmp_path):
    ring, place = trimesh.creation.annulus(1, 2, 1), Placement((1, 2, 3), (0.3, 0.5, 0.7))
    ring.export(tmp_path / "ring.stl")
    found = mass_properties([Visual(MeshFile(tmp_path / "ring.stl", (1, -1, 1)), place)], 1.0)
    ring.apply_transform(place.matrix())
    assert_allclose([found.mass, *found.com], [ring.mass, *ring.center_mass], rtol=1e-6)
    assert_allclose(inertia_tensor(found.inertia), ring.moment_inertia, rtol=1e-5)
    box = trimesh.creation.box((1, 2, 3))
    trimesh.Trimesh(box.vertices, box.faces[2:]).export(tmp_path / "open.stl")
    assert mass_properties([Visual(MeshFile(tmp_path / "open.stl"))], 1.0).mass == pytest.approx(6)


def test_a_longer_link_takes_its_shapes_along_and_only_a_derived_mass(tmp_path):
    document = opened("planar3", tmp_path)
    with document.edit("Lengthen") as data, links_following(data, tmp_path):
        data["joint"][1]["xyz"][0] = 0.8
    arm = document.value.links[1]
    assert (arm.mass, arm.visuals[1].shape.size[2], arm.visuals[2].origin.xyz[0]) == (4, pytest.approx(0.8), 0)
    assert (arm.visuals[3].origin.xyz[0], arm.visuals[3].shape.length) == pytest.approx((0.8, 0.019))

    document = opened("3-joint arm", tmp_path)
    link = document.value.links[2]
    with document.edit("Lengthen") as data, links_following(data, tmp_path):
        data["joint"][1]["standard_dh"]["a"] += 0.1
    added = 1000 * math.pi * link.visuals[1].shape.radius ** 2 * 0.1
    assert document.value.links[2].mass == pytest.approx(link.mass + added, rel=1e-5)
    with document.edit("Spread") as data:
        data["link"][2]["mass"] = 7
        derive_mass(data, "link_2", None, tmp_path)
    assert document.value.links[2].mass == 7


@pytest.mark.parametrize(("name", "link"), [("planar3", "upper_arm"), ("planar3", "hand"), ("3-joint arm", "link_1")])
def test_removing_an_added_joint_gives_the_arm_back(name, link, tmp_path):
    document = opened(name, tmp_path)
    first = document.value
    with document.edit("Add") as data:
        tree.add_joint(data, link, first.tool, tmp_path)
    assert len(document.value.moving_joints) == 4
    assert not np.allclose(tool_at(document.value), tool_at(first))
    with document.edit("Remove") as data:
        tree.remove_joint(data, "joint_4")
    assert document.value == first


def test_an_attached_model_rides_on_the_tool_and_names_follow(tmp_path):
    document, other = opened("planar3", tmp_path), read_model("planar3")
    with document.edit("Attach") as data:
        tree.attach(data, document.value, other, tmp_path)
        tree.rename_joint(data, "elbow", "knee")
        tree.rename_frame(data, "forearm", "shin")
        tree.set_joint_type(data, "wrist", "prismatic")
    model, q = document.value, np.array([0.1, 0.2, 0.0, 0.4, 0.5, 0.6])
    assert_allclose(tool_at(model, q), tool_at(other, q[:3]) @ tool_at(other, q[3:]), atol=1e-12)
    assert (model.mass, model.poses["home"]["knee"]) == (2 * other.mass, other.poses["home"]["elbow"])
    with document.edit("Take it off") as data:
        tree.remove_joint(data, "mount_1", and_beyond=True)
    assert len(document.value.links) == 4


def test_an_attached_hands_tool_is_its_palm(tmp_path):
    document, hand = opened("3-joint arm", tmp_path), read_model(example_urdf("allegro_right_hand"))
    with document.edit("Attach") as data:
        tree.attach(data, document.value, replace(hand, tool="link_3.0_tip"), tmp_path)
    assert document.value.tool == "palm_link"


def test_a_pasted_table_is_the_arm_that_its_convention_says(tmp_path):
    def screw(axis, length, angle):
        return Placement(tuple(np.eye(3)[axis] * length), tuple(np.eye(3)[axis] * angle)).matrix()

    document, q = opened("Arm from a DH table", tmp_path), [0.3, -0.4, 0.5]
    text = "i\talpha(i-1) [rad]\ta (mm)\td\ttheta\n1\t0\t0\t0,3\tq1\n2\t-pi/2\t50\t0\tq2 - 90\n3\t0.5\t400\t0.1\t\n"
    rows = [(0, 0, 0.3, 0), (-math.pi / 2, 0.05, 0, -math.pi / 2), (0.5, 0.4, 0.1, 0)]
    screws = [(screw(0, a, alpha), screw(2, d, theta + at)) for (alpha, a, d, theta), at in zip(rows, q, strict=True)]
    with document.edit("Paste") as data:
        paste_rows(data, text, 0, 0, "tool", tmp_path)
    assert_allclose(tool_at(document.value, q), np.linalg.multi_dot([x @ z for x, z in screws]), atol=1e-9)
    with document.edit("Not Craig's") as data:
        set_convention(data, "standard_dh")
    assert_allclose(tool_at(document.value, q), np.linalg.multi_dot([z @ x for x, z in screws]), atol=1e-9)
    with pytest.raises(MetError, match="row 2, a: 'L2' will not do"), document.edit("Paste") as data:
        paste_rows(data, "0.1\tL2", 1, 3, "tool", tmp_path)


def test_a_pasted_table_keeps_its_units_and_its_sliding_joint_or_is_refused(tmp_path):
    def paste(text):
        with document.edit("Paste") as data:
            paste_rows(data, text, 0, 0, "tool", tmp_path)

    document = opened("Arm from a DH table", tmp_path)
    paste("a (cm);alpha in radians;d [in];theta\n40;0;10;q1\n30;3.14159265359;0;q2\n0;0;d3;0\n")  # a SCARA
    x, y = 0.4 * math.cos(0.3) + 0.3 * math.cos(0.8), 0.4 * math.sin(0.3) + 0.3 * math.sin(0.8)
    assert_allclose(tool_at(document.value, [0.3, 0.5, 0.1])[:3, 3], [x, y, 0.254 - 0.1], atol=1e-9)
    for text, refusal in {
        "a;alpha;d;theta\n0;0;d1;q1": "'d1' will not do",
        "a (mm);alpha;d\n1,200;0;0": "two ways",
        "a;alpha;d;offset;theta\n1;0;0;90;q1": "two headings",
    }.items():
        with pytest.raises(MetError, match=refusal):
            paste(text)


def test_tuning_goes_into_the_file_in_one_spelling_and_estimates_stay_out(tmp_path):
    document = opened("3-joint arm", tmp_path)
    document.set(("joint", "elbow", "servo"), {"dead_band_rad": 0.001, "feedforward": 1})
    before = complete(document.value)
    drive = before.joint("elbow").drive
    after = before.with_drives({"elbow": replace(drive, servo=replace(drive.servo, kp=55.0, dead_band=math.pi / 180))})
    with document.edit("Tune") as data:
        carry_changes(data, before, after, tmp_path)
    assert complete(document.value).joint("elbow").drive == after.joint("elbow").drive
    elbow, waist = document.get(("joint", "elbow")), document.get(("joint", "waist"))
    assert (elbow["servo"]["dead_band_deg"], elbow["servo"]["feedforward"]) == (1, 1)
    assert elbow.keys() - {"servo"} == waist.keys() == {"name", "parent", "child", "standard_dh", "limits_deg"}


def test_a_files_problems_are_named_together(tmp_path):
    def problems(*swaps):
        text = model_path("planar3").read_text("utf-8")
        for old, new in swaps:
            text = text.replace(old, new, 1)
        with pytest.raises(MetError, match=f"there are {len(swaps)} problems") as refusal:
            parse_model_toml(text, tmp_path, "arm.toml")
        return str(refusal.value)

    text = problems(
        ("tool =", "tol ="),
        ("parent", "parnt"),
        ("limit = 10", "limit = '10'"),
        ("= 0.042", "= true"),
        ("= 0.023", "= []"),
    )
    for place in (
        "key 'tol'",
        "'shoulder': unknown key 'parnt'",
        "'wrist': effort_limit",
        "visual number 1",
        "number 9",
    ):
        assert place in text
    problems(("mass = 4", "mass = -4"), ("mass = 1", "mas = 1"), ("[-150, 150]", "[150, -150]"))
    text = problems(("mass = 4", "mass = -4"), ("mass = 1", "mass = -1"), ("[-150, 150]", "[150, -150]"))
    assert all(place in text for place in ("'upper_arm'", "'hand'", "'elbow'"))

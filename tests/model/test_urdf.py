import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from met_gui.engine.commands.base import checked_position
from met_gui.errors import MetError
from met_gui.model.geometry import Box, Cylinder, Placement, Sphere, Visual
from met_gui.model.loading import read_model
from met_gui.model.manipulator import UNLIMITED, Frame, Mimic
from met_gui.model.toml.reader import parse_model_toml
from met_gui.model.toml.writer import model_toml
from met_gui.model.urdf.document import MAX_XML_BYTES
from support.urdf_files import INERTIAL, LIMIT, joint, link, pendulum, robot, visual, write

BALL = '<sphere radius="0.1"/>'


@pytest.fixture
def load(tmp_path):
    return lambda text: read_model(write(tmp_path / "arm.urdf", text))


def transmission(ratio, *joints):
    named = "".join(f'<joint name="{name}"/>' for name in joints)
    actuator = f'<actuator name="m"><mechanicalReduction>{ratio}</mechanicalReduction></actuator>'
    return f'<transmission name="t">{named}{actuator}</transmission>'


def test_a_complete_file_is_read_with_no_notes(load):
    arm = load(pendulum(in_joint=LIMIT + '<origin xyz=".5 0 1e-1" rpy="0 +0.25 0"/>'))
    hinge, rod = arm.joint("hinge"), arm.links[1]
    assert (arm.name, arm.tool, arm.gravity, arm.notes) == ("bench", "rod", (0, 0, -9.81), ())
    assert (hinge.kind, hinge.axis, hinge.limits) == ("revolute", (0, 1, 0), (-1.5, 2))
    assert hinge.origin == Placement((0.5, 0, 0.1), (0, 0.25, 0))
    assert (hinge.drive.effort_limit, hinge.drive.rate_limit) == (40, 3)
    assert (rod.mass, rod.com, rod.inertia) == (2.5, (0.1, 0, 0), (0.02, 0.03, 0.04, 0, 0, 0))


@pytest.mark.parametrize(
    ("kind", "freedoms"),
    [("floating", "x y z rx ry rz"), ("planar", "x y rz"), ("spherical", "x y z"), ("ball", "x y z")],
)
def test_joints_with_several_freedoms_are_passive_and_keep_their_friction(load, kind, freedoms):
    arm = load(pendulum(kind=kind, in_joint=LIMIT + '<dynamics damping="0.3"/>'))
    assert [each.name for each in arm.moving_joints] == [f"hinge.{name}" for name in freedoms.split()]
    assert {(each.passive, each.limits, each.drive.motor.viscous) for each in arm.moving_joints} == {
        (True, UNLIMITED, 0.3)
    }
    assert "passive" in arm.notes[0]
    assert parse_model_toml(model_toml(arm, Path(), exact=True), Path(), "copy") == arm


def test_a_planar_joint_slides_across_its_axis_and_turns_about_it(load):
    x, y, turn = (each.axis for each in load(pendulum(kind="planar")).moving_joints)
    assert tuple(np.cross(x, y)) == turn == (0, 1, 0)


def test_a_continuous_joint_ignores_its_range(load):
    hinge = load(pendulum(kind="continuous")).joint("hinge")
    assert (hinge.kind, hinge.limits, hinge.drive.effort_limit) == ("revolute", UNLIMITED, 40)


def test_a_rotated_inertial_frame_turns_the_tensor_and_not_the_centre(load):
    rod = load(pendulum(in_link=INERTIAL.replace("<origin", f'<origin rpy="0 0 {math.pi / 4}"'))).links[1]
    assert_allclose(rod.inertia, (0.025, 0.025, 0.04, -0.005, 0, 0), atol=1e-15)
    assert rod.com == (0.1, 0, 0)


def test_a_quaternion_gives_the_same_origin_as_its_angles(load):
    arm = load(pendulum(in_joint=f'{LIMIT}<origin quat_xyzw="{math.sin(0.2)} 0 0 {math.cos(0.2)}"/>'))
    assert_allclose(arm.joint("hinge").origin.rpy, (0.4, 0, 0), atol=1e-15)


@pytest.mark.parametrize("ratio", [1, 160, -36.5, 0.07])
def test_the_joint_feels_the_files_friction_through_any_gear(load, ratio):
    arm = load(pendulum(transmission(ratio, "hinge"), in_joint=LIMIT + '<dynamics damping="0.7" friction="1.2"/>'))
    drive = arm.joint("hinge").drive
    assert drive.gearbox.ratio == ratio
    assert drive.motor.viscous * ratio**2 == pytest.approx(0.7, rel=1e-15)
    assert np.multiply(drive.motor.coulomb, abs(ratio)) == pytest.approx([1.2, 1.2], rel=1e-15)
    assert drive.effort_limit == 40


@pytest.mark.parametrize(
    ("gear", "note"),
    [
        (transmission(0, "hinge"), "reduction is zero for hinge"),
        (transmission(50, "hinge", "twist"), "transmission of hinge and twist is ignored"),
        (transmission(50, "absent"), "unknown joints are ignored: absent"),
    ],
)
def test_an_unusable_transmission_leaves_a_direct_drive(load, gear, note):
    arm = load(pendulum(link("hand"), joint("twist", "rod", "hand"), gear))
    assert arm.joint("hinge").drive.gearbox.ratio == 1
    assert note in " ".join(arm.notes)


@pytest.mark.parametrize("limit", ["", '<limit effort="0" velocity="0"/>', '<limit lower="1" upper="-1" effort="-1"/>'])
def test_limits_of_zero_mean_no_limit(load, limit):
    arm = load(pendulum(in_joint=limit))
    hinge = arm.joint("hinge")
    assert (hinge.limits, hinge.drive.effort_limit, hinge.drive.rate_limit) == (UNLIMITED, math.inf, None)
    assert len(arm.notes) == 2
    assert all("hinge" in note for note in arm.notes)


def test_enormous_limits_mean_no_limit(load):
    hinge = load(pendulum(in_joint='<limit lower="-1e16" upper="inf" effort="3.4e38" velocity="1e16"/>')).joint("hinge")
    assert (hinge.limits, hinge.drive.effort_limit, hinge.drive.rate_limit) == (UNLIMITED, math.inf, None)


def test_a_range_without_zero_starts_in_its_middle(load):
    arm = load(pendulum(in_joint='<limit lower="3" upper="8" effort="1"/>'))
    assert arm.home == (5.5,)
    assert "Zero is outside the range of hinge" in arm.notes[0]


def test_the_default_axis_is_x(load):
    arm = load(pendulum().replace('<axis xyz="0 1 0"/>', ""))
    assert arm.joint("hinge").axis == (1, 0, 0)
    assert "No axis" in arm.notes[0]


def test_a_mimic_follows_a_known_joint_only(load):
    def follower(leader):
        mimic = f'<mimic joint="{leader}" multiplier="-2" offset="0.1"/>'
        return load(pendulum(link("hand"), joint("twin", "rod", "hand", LIMIT + mimic)))

    assert follower("hinge").joint("twin").mimic == Mimic("hinge", -2, 0.1)
    orphan = follower("absent")
    assert orphan.joint("twin").mimic is None
    assert "twin (mimics absent)" in orphan.notes[0]


def test_a_thousand_bare_links_load_with_one_sentence_for_each_doubt(load):
    links = [link(f"l{i}", "") for i in range(1001)]
    arm = load(robot(*links, *(joint(f"j{i}", f"l{i}", f"l{i + 1}", "", "continuous") for i in range(1000))))
    assert (len(arm.moving_joints), arm.tool) == (1000, "l1000")
    assert [note for note in arm.notes if "<inertial>" in note] == [
        "No <inertial> is given for l1, l2, l3, l4, l5, l6, l7, l8 and 992 more, so each has no mass."
    ]
    assert len(arm.notes) <= 3


def test_shapes_take_inline_and_named_colours(load):
    shapes = (
        visual('<box size="1 2 3"/>', '<material name="later"/><origin xyz="0 0 1"/>')
        + visual('<cylinder radius="0.1" length="2"/>', '<material name="own"><color rgba="0 1 0 0.5"/></material>')
        + visual(BALL, '<material name="own"/>')
        + visual(BALL, '<material name="undefined"/>')
    )
    arm = load(pendulum('<material name="later"><color rgba="1 0 0 1"/></material>', in_link=INERTIAL + shapes))
    assert arm.links[1].visuals == (
        Visual(Box((1, 2, 3)), Placement((0, 0, 1)), (1, 0, 0, 1)),
        Visual(Cylinder(0.1, 2), colour=(0, 1, 0, 0.5)),
        Visual(Sphere(0.1), colour=(0, 1, 0, 0.5)),
        Visual(Sphere(0.1)),
    )


def test_a_capsule_is_a_cylinder_with_round_ends(load):
    visuals = load(pendulum(in_link=INERTIAL + visual('<capsule radius="0.1" length="2"/>'))).links[1].visuals
    assert [(part.shape, part.origin.xyz[2]) for part in visuals] == [
        (Cylinder(0.1, 2), 0),
        (Sphere(0.1), -1),
        (Sphere(0.1), 1),
    ]


@pytest.mark.parametrize("shape", ['<box size="0 0 0"/>', '<mesh filename=""/>', "<heightmap/>"])
def test_a_shape_that_cannot_be_drawn_is_noted(load, shape):
    arm = load(pendulum(in_link=INERTIAL + visual(shape)))
    assert arm.links[1].visuals == ()
    assert "left out, on rod" in arm.notes[0]


def test_a_broken_collision_shape_leaves_the_visuals_solid(load):
    arm = load(
        pendulum(in_link=INERTIAL + visual(BALL) + '<collision><geometry><box size="1 x"/></geometry></collision>')
    )
    assert arm.links[1].collisions is None
    assert any("<collision> of rod cannot be read" in note for note in arm.notes)


def test_collision_shapes_are_drawn_only_if_the_file_has_no_visuals(load):
    rod = f"{INERTIAL}<collision><geometry>{BALL}</geometry></collision>"
    assert load(pendulum(in_link=rod)).links[1].visuals == (Visual(Sphere(0.1)),)
    seen = link("hand", INERTIAL + visual(BALL)) + joint("twist", "rod", "hand")
    assert load(pendulum(seen, in_link=rod)).links[1].visuals == ()


def test_other_programs_tags_are_passed_over(load):
    foreign = '<ros2_control><joint name="hinge"/></ros2_control><gazebo><sensor:camera/><link/></gazebo>'
    assert load(pendulum(foreign).replace("<robot", '<robot xmlns="http://www.ros.org"')) == load(pendulum())


def test_drakes_frames_and_accelerations_are_kept(load):
    frame = '<frame name="probe" link="rod" xyz="0 0 1"/>'
    arm = load(pendulum(frame, in_joint=LIMIT.replace("/>", ' drake:acceleration="8"/>')))
    assert arm.frames == (Frame("probe", "rod", Placement((0, 0, 1))),)
    assert arm.joint("hinge").drive.acceleration_limit == 8


@pytest.mark.parametrize(("slip", "meant"), [('<orign xyz="1 0 0"/>', "<origin>"), ('<origin xzy="1 0 0"/>', "xyz")])
def test_a_misspelt_name_is_noted(load, slip, meant):
    assert meant in load(pendulum(in_joint=LIMIT + slip)).notes[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, tmp_path, encoding):
    text = pendulum().replace("rod", "Gestänge")
    clean = load(text)
    (tmp_path / "arm.urdf").write_text(text, encoding=encoding, newline="\r\n")
    assert read_model(tmp_path / "arm.urdf") == clean


REFUSALS = {
    "is empty": "",
    "XML is broken.*line 3": pendulum().replace('name="base"', "name=base"),
    "no links": robot(),
    "this is SDF": "<sdf/>",
    "did you mean 'revolute'": pendulum(kind="revolut"),
    "link 'rod'.*'2,5'.*decimal point": pendulum().replace("2.5", "2,5"),
    "'2_5'": pendulum().replace("2.5", "2_5"),
    "'nan'": pendulum().replace("2.5", "nan"),
    "'1e999'.*finite": pendulum().replace("2.5", "1e999"),
    "<axis> xyz.*3 finite numbers": pendulum().replace("0 1 0", "0 1"),
    "xacro expression": pendulum().replace("2.5", "${mass}"),
    "<xacro:include> is xacro": pendulum("<xacro:wrist/><xacro:include/>"),
    "has no <mass>": pendulum(in_link="<inertial/>"),
    "has no <child>": pendulum().replace('<child link="rod"/>', ""),
    "<link> has no name": pendulum("<link/>"),
    "write <inertial> in place of <Inertial>": pendulum().replace("inertial", "Inertial"),
    "neither may be negative": pendulum(in_joint=LIMIT + '<dynamics damping="-1"/>'),
    "external entity": '<!DOCTYPE robot [<!ENTITY hand SYSTEM "hand.xml">]><robot><link name="a"/>&hand;</robot>',
    "'rod'": pendulum(link("rod")),
    "'nowhere'": pendulum(link("hand"), joint("twist", "nowhere", "hand")),
    "'stray'": pendulum(link("stray")),
    "5,001 links, over the limit": robot(*(link(f"l{i}", "") for i in range(5001))),
    "cycle|loop": pendulum(joint("back", "rod", "base")),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(load, message):
    with pytest.raises(MetError, match=rf"arm\.urdf: .*({message})"):
        load(REFUSALS[message])


def test_an_oversized_file_is_refused(tmp_path: Path):
    with (tmp_path / "arm.urdf").open("wb") as stream:
        stream.truncate(MAX_XML_BYTES + 1)
    with pytest.raises(MetError, match="limit of 20 MB"):
        read_model(tmp_path / "arm.urdf")


def test_a_stray_call_of_a_macro_is_ignored_with_a_note(load):
    arm = load(pendulum('<xacro:imu rate="100"/>', in_joint=LIMIT))
    assert arm.joint("hinge").limits == (-1.5, 2)
    assert "<xacro:imu>" in arm.notes[0]


@pytest.mark.parametrize(("soft", "limits"), [((-1, 1.5), (-1, 1.5)), ((-9, 1), (-1.5, 1)), ((0, 0), (-1.5, 2))])
def test_commands_keep_within_soft_limits_and_the_stops_stay(load, soft, limits):
    safety = f'<safety_controller soft_lower_limit="{soft[0]}" soft_upper_limit="{soft[1]}" k_velocity="40"/>'
    hinge = load(pendulum(in_joint=LIMIT + safety)).joint("hinge")
    assert (hinge.limits, hinge.stops or hinge.limits) == (limits, (-1.5, 2))


def test_the_limits_of_ros2_control_narrow_and_never_widen(load):
    ranges = {"position": (-1, "{2*pi}"), "velocity": (-2, 2), "effort": (-90, 90)}
    interfaces = "".join(
        f'<command_interface name="{name}"><param name="min">{low}</param><param name="max">{high}</param>'
        "</command_interface>"
        for name, (low, high) in ranges.items()
    )
    control = f'<ros2_control><joint name="hinge">{interfaces}</joint></ros2_control>'
    hinge = load(pendulum(control, in_joint=LIMIT)).joint("hinge")
    assert (hinge.limits, hinge.drive.rate_limit, hinge.drive.effort_limit) == ((-1, 2), 2, 40)


@pytest.mark.parametrize(
    ("kind", "place"), [("revolute", ((0, 0, 0), (0, 0.4, 0))), ("prismatic", ((0, 0.4, 0), (0, 0, 0)))]
)
def test_equal_limits_lock_a_joint_there(load, kind, place):
    hinge = load(pendulum(kind=kind, in_joint='<limit lower="0.4" upper="0.4" effort="1"/>')).joints[0]
    assert hinge.kind == "fixed"
    assert_allclose((hinge.origin.xyz, hinge.origin.rpy), place, atol=1e-12)


def test_a_joint_that_mimics_a_locked_one_is_locked_too(load):
    third = link("c") + joint("third", "b", "c", LIMIT + '<mimic joint="second" multiplier="-1"/>', "prismatic")
    second = link("b") + joint("second", "rod", "b", LIMIT + '<mimic joint="hinge" multiplier="2" offset="0.1"/>')
    arm = load(pendulum(third, second, in_joint='<limit lower="0.4" upper="0.4" effort="1"/>'))
    assert not arm.moving_joints
    assert_allclose((arm.joints[1].origin.xyz, arm.joints[2].origin.rpy), [(0, -0.9, 0), (0, 0.9, 0)], atol=1e-12)


def test_limits_that_ros2_control_switches_off_do_not_narrow(load):
    commands = '<command_interface name="position"><param name="max">1</param></command_interface>'
    control = f'<ros2_control><joint name="hinge">{commands}<limits enable="false"/></joint></ros2_control>'
    assert load(pendulum(control)).joint("hinge").limits == (-1.5, 2)


def test_armature_is_at_the_joint_and_outlasts_a_transmission_that_gives_nothing(load):
    bare = '<transmission name="u"><joint name="hinge"/></transmission>'
    text = pendulum(transmission(10, "hinge"), bare, in_joint=LIMIT + '<dynamics armature="0.5"/>')
    drive = load(text).joint("hinge").drive
    assert (drive.gearbox.ratio, drive.motor.inertia) == (10, 0.005)


@pytest.mark.parametrize(
    "tags",
    [
        "<mechanicalReduction>100</mechanicalReduction><motorInertia>1e-4</motorInertia>",
        '<drake:gear_ratio value="100"/><drake:rotor_inertia value="1e-4"/>',
    ],
)
def test_a_rotor_that_the_file_gives_is_used(load, tags):
    geared = f'<transmission name="t"><joint name="hinge"/><actuator name="m">{tags}</actuator></transmission>'
    drive = load(pendulum(geared, in_joint=LIMIT)).joint("hinge").drive
    assert (drive.gearbox.ratio, drive.motor.inertia) == (100, 1e-4)


def test_a_jaw_is_not_the_tool_whatever_it_is_called(load):
    chain = [link(f"l{k + 1}") + joint(f"j{k + 1}", f"l{k}", f"l{k + 1}", LIMIT) for k in range(6)]
    jaws = (
        link("a")
        + link("b")
        + joint("drive", "l6", "a", LIMIT)
        + joint("other", "l6", "b", LIMIT + '<mimic joint="drive"/>')
    )
    assert load(robot(link("l0"), *chain, jaws)).tool == "l6"
    assert load(robot(link("l0"), *chain, jaws.replace('<mimic joint="drive"/>', ""))).tool == "l6"
    assert load(robot(link("l0"), *chain[:3], jaws.replace("l6", "l3").replace("revolute", "prismatic"))).tool == "l3"
    one_jaw = link("a") + joint("drive", "l6", "a") + link("tcp") + joint("mount", "l6", "tcp", kind="fixed")
    assert load(robot(link("l0"), *chain, one_jaw)).tool == "tcp"


@pytest.mark.parametrize(("address", "picks"), [("maker/models/arm/meshes/l.stl", True), ("arm/l.stl", False)])
def test_a_mesh_is_found_in_a_picked_folder_and_under_description(tmp_path, address, picks):
    mesh = tmp_path / "arm" / ("meshes" if picks else "description") / "l.stl"
    mesh.parent.mkdir(parents=True)
    mesh.write_text("solid l\nendsolid l\n")
    shape = visual(f'<mesh filename="package://{address}"/>')
    path = write(tmp_path / "arm" / "arm.urdf", robot(link("base", shape)))
    assert read_model(path, packages=[path.parent] if picks else []).links[0].visuals[0].shape.path == mesh


def test_a_limit_is_accepted_as_it_is_printed(load):
    hinge = load(pendulum(in_joint='<limit lower="-3.14159265" upper="2.967" effort="1"/>')).joint("hinge")
    assert [checked_position(hinge, math.radians(angle)) for angle in (-180, 170)] == [-3.14159265, 2.967]
    with pytest.raises(MetError, match="out of range"):
        checked_position(hinge, math.radians(170.2))


def test_a_pose_takes_a_limit_as_it_is_printed(load):
    saved = model_toml(load(pendulum(in_joint='<limit lower="-2.967" upper="2.967"/>')), Path())
    assert parse_model_toml(f"{saved}\n[pose.home]\nhinge_deg = 170", Path(), "saved").home == pytest.approx((2.967,))

"""Small MJCF files, one for each feature, against MuJoCo itself."""

import pickle
import sys

import mujoco
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.model.geometry import Hull, MeshFile
from met_gui.model.loading import read_model
from met_gui.model.manipulator import Mimic
from support.mujoco_oracle import dynamics_errors, mesh_error, qpos_of

ROD = '<geom type="capsule" fromto="0 0 0 .3 0 0" size=".02"/>'


def chain(first="", second="", tip=""):
    """Return a <worldbody> in which the joints a and b, with these attributes, carry two rods."""
    lower = f'<body name="lower" pos=".3 0 0"><joint name="b" axis="0 1 0" {second}/>{ROD}{tip}</body>'
    return (
        '<worldbody><body name="upper" pos="0 0 1">'
        f'<joint name="a" axis="0 1 0" {first}/>{ROD}{lower}</body></worldbody>'
    )


@pytest.fixture
def write(tmp_path):
    def written(*parts):
        (tmp_path / "arm.xml").write_text(f"<!-- an -- arm --><mujoco>{''.join(parts)}</mujoco>", encoding="utf-8")
        return tmp_path / "arm.xml"

    return written


@pytest.fixture
def load(write):
    """Return MET's arm and MuJoCo's model."""
    return lambda *parts: (met.load(path := write(*parts)), mujoco.MjModel.from_xml_path(str(path)))


def noted(arm, *words):
    return any(all(word in note for word in words) for note in arm.notes)


def stepped(m, q, duration, control=()):
    data, m.opt.timestep = mujoco.MjData(m), 2e-5
    data.qpos, data.ctrl = qpos_of(m, q), control
    mujoco.mj_step(m, data, round(duration / m.opt.timestep))
    return data.qpos


def positions_after(sim, arm, duration):
    run = sim.run(duration + 0.001)
    return [run[f"{name}.position"][-1] for name in arm.joints]


def test_every_kind_of_joint_with_offsets_references_and_classes(load, tmp_path):
    arm, m = load(
        '<option gravity="1 2 -9"/><default><joint armature=".1"/><default class="c"><geom density="300"/></default>',
        f"""</default><worldbody><body name="base" pos=".1 .2 .3" euler="10 20 30">{ROD}
        <body pos="0 0 .2" xyaxes="0 1 0 0 0 1" childclass="c"><geom type="ellipsoid" size=".1 .2 .05" pos=".1 0 0"/>
          <joint pos=".1 0 .05" axis="1 2 3" ref="40"/><joint type="slide" axis="0 1 1" ref=".2"/><joint pos="0 .1 0"/>
          <body name="hand" pos=".3 0 0"><joint name="wrist" type="ball" pos="0 0 .1"/>{ROD}<site name="hand"/>
            <site name="attachment_site" pos=".1 0 0" quat="1 2 3 4"/></body></body></body>
        <body name="block" pos="1 1 1" euler="0 0 90"><freejoint name="loose"/>
          <inertial mass="2" pos=".1 0 0" fullinertia=".3 .4 .5 .01 .02 .03"/></body></worldbody>""",
    )
    assert dynamics_errors(tmp_path / "arm.xml", 3).max() < 1e-12
    assert_allclose(qpos_of(m, arm.home), m.qpos0, atol=1e-12)
    assert (arm.tool, arm.joints[:4]) == ("attachment_site", ["joint0", "joint1", "joint2", "wrist.x"])


def test_keyframes_ranges_and_the_range_of_commands(load):
    servo = '<actuator><position joint="a" kp="9" kv="1" gear="-2" ctrlrange="-2 1"/><motor joint="b"/></actuator>'
    keys = '<keyframe><key name="up" qpos="-3 1"/><key name="home" qpos=".5 1.2"/></keyframe>'
    arm, _ = load(chain('range="-90 90" ref="20"', 'range="10 100"'), servo, keys)
    assert_allclose([arm.home, arm.poses["up"]], [[0.5, 1.2], [-0.5, 1]])
    assert_allclose(arm.limits, [[-0.5, 1], np.radians([10, 100])])
    assert_allclose(arm._model.joint("a").stops, np.radians([-90, 90]))
    assert noted(arm, "a in up")


def test_servos_armature_and_damping_move_as_in_mujoco(load, tmp_path):
    arm, m = load(
        '<option gravity="0 0 0"/>',
        chain('armature=".05" damping=".3"', 'armature=".02" damping=".1"'),
        "<actuator>"
        '<position joint="a" kp="10" dampratio=".4" gear="2" forcerange="-1 1" armature=".01" damping=".05"/>',
        "</actuator>",
    )
    assert dynamics_errors(tmp_path / "arm.xml", 1).max() < 1e-12
    sim = met.Simulation(arm, solid=False)
    sim.set_target("a", 0.2)
    expected = stepped(m, arm.home, 0.4, [0.4])
    assert_allclose(positions_after(sim, arm, 0.4), expected, atol=1e-3)
    assert abs(expected[1]) > 0.02  # the passive joint is tried too


def test_a_velocity_actuator_beside_a_position_one_gives_its_kd(load):
    servos = '<position joint="a" kp="30"/><velocity joint="a" kv=".5" gear="2"/><velocity name="spin" joint="b"/>'
    arm, _ = load(chain('armature=".1"', 'armature=".1"'), f"<actuator>{servos}</actuator>")
    servo = arm._model.joint("a").drive.servo
    assert (servo.kp, servo.kd, noted(arm, "left out", "for spin.")) == (30, 2, True)


def test_no_armature_means_no_rotor_unless_no_servo_could_do_without(load, write):
    arm, _ = load(
        f'<worldbody><body><joint name="a" axis="1 0 0"/><joint name="b" axis="0 1 0"/>{ROD}</body></worldbody>'
    )
    assert [each.reflected_inertia for each in arm.drive_figures().values()] == [0, 0]
    assert noted(arm, "a and b is raised to 8,000 Hz")
    sim = met.Simulation(arm)
    sim.move({"a": 0.2, "b": 0.3})
    assert_allclose(positions_after(sim, arm, 3.0), [0.2, 0.3], atol=1e-4)
    locked = f'<worldbody><body><joint/><joint axis="0 1 0"/><joint/>{ROD}</body></worldbody>'  # its axes line up
    arm = met.load(write(locked))
    assert all("inertia" in names for names in arm.estimates.values())
    assert noted(arm, "heavier than in MuJoCo")


def test_linked_joints_add_their_efforts_and_share_their_stops(load):
    arm, _ = load(
        '<compiler angle="radian"/>',
        chain('range="-1 .4" actuatorfrcrange="-3 3"', 'range="-1 1" actuatorfrcrange="-5 5"'),
        '<equality><joint joint1="a" joint2="b" polycoef=".2 -2"/></equality>',
        '<actuator><motor joint="a"/><motor joint="b"/></actuator>',
    )
    leader = arm._model.joint("b")
    assert_allclose([*leader.limits, leader.drive.effort_limit], [-0.1, 0.6, 5 + 2 * 3])


def test_effort_limits_and_friction(write):
    actuators = (
        '<actuator><motor joint="a" gear="-50" ctrlrange="-1 1"/><pid joint="b" kp="9" ki="3" kv="1"/></actuator>'
    )
    a, b = (
        joint.drive
        for joint in read_model(write(chain('frictionloss="2"', 'actuatorfrcrange="-7 7"'), actuators)).joints
    )
    assert (a.effort_limit, a.motor.coulomb, a.servo.kp) == (50, (2, 2), None)
    assert (b.effort_limit, b.servo.kp, b.servo.ki, b.servo.kd) == (7, 9, 3, 1)


def test_fingers_with_an_equality_and_a_tendon_commanded_from_0_to_255(load, tmp_path):
    finger = (
        '<body><joint name="{}" type="slide" axis="0 1 0" armature=".5" damping="4" ref="{}"/><geom size=".02"/></body>'
    )
    arm, m = load(
        f'<option gravity="0 0 0"><flag contact="disable"/></option><worldbody>{finger.format("l", 0.01)}',
        f"{finger.format('r', 0.02)}</worldbody><equality>"
        '<joint joint1="r" joint2="l" polycoef="0 2" solref="-1e8 -1e4"/>',
        '</equality><tendon><fixed name="t" damping="3">'
        '<joint joint="l" coef=".5"/><joint joint="r" coef=".5"/></fixed>',
        '</tendon><actuator><general tendon="t" biastype="affine" gainprm=".03" biasprm="0 -100 -10" ctrlrange="0 255"',
        ' forcerange="-20 20"/></actuator>',
    )
    leader = arm._model.joint("l")
    assert arm._model.joint("r").mimic == Mimic("l", 2.0, 0.0)
    assert_allclose([*leader.limits, leader.drive.effort_limit], [0, 0.051, 30])
    assert dynamics_errors(tmp_path / "arm.xml", 1).max() < 1e-12
    sim = met.Simulation(arm)
    sim.set_target("l", 0.03)
    assert_allclose(positions_after(sim, arm, 0.2), stepped(m, arm.home, 0.2, [150]), atol=2e-4)


def test_an_equality_is_turned_round_so_that_the_motor_leads_or_locks_a_lone_joint(write):
    tied = '<equality><joint joint1="a" joint2="b" polycoef=".1 -2"/></equality><actuator><motor joint="a"/></actuator>'
    assert read_model(write(chain(), tied)).joint("b").mimic == Mimic("a", -0.5, 0.05)
    held = read_model(write(chain(second='ref="30"'), '<equality><joint joint1="b" polycoef=".25"/></equality>'))
    assert_allclose(held.joints[1].origin.rpy, (0, 0.25, 0), atol=1e-12)
    assert len(held.moving_joints) == 1


def test_two_tendons_are_a_differential(load, tmp_path):
    tendon = (
        '<fixed name="{}" armature=".02" damping=".1"><joint joint="a" coef="2"/><joint joint="b" coef="{}"/></fixed>'
    )
    servos = "".join(f'<position tendon="{name}" kp="5" kv=".1"/>' for name in "st")
    arm, m = load(
        chain(
            'armature=".08" damping=".4" actuatorfrcrange="-40 40"',
            'armature=".02" damping=".1" actuatorfrcrange="-20 20"',
        ),
        f"<tendon>{tendon.format('s', 1)}{tendon.format('t', -1)}</tendon><actuator>{servos}</actuator>",
    )
    assert dynamics_errors(tmp_path / "arm.xml", 1).max() < 1e-12
    assert sorted(joint.drive.effort_limit for joint in arm._model.moving_joints) == [10, 20]
    sim = met.Simulation(arm)
    for name in arm.joints:
        sim.set_gains(name, feedforward=0.0)
    assert_allclose(positions_after(sim, arm, 0.2), stepped(m, arm.home, 0.2, [0, 0]), rtol=0.01)  # as it sags


@pytest.mark.parametrize("ends", ['body1="lower" body2="rocker" anchor=".3 0 0"', 'site1="tip" site2="top"'])
def test_connect_closes_a_four_bar(load, ends):
    rocker = (
        '<body name="rocker" pos=".6 0 .7"><joint axis="0 1 0"/>'
        '<geom size=".05"/><site name="top" pos="0 0 .3"/></body>'
    )
    bars = chain(tip='<site name="tip" pos=".3 0 0"/>').replace(
        '"upper" pos="0 0 1"', '"upper" pos=".3 0 .7" euler="0 -90 0"'
    )
    bars = bars.replace('"lower" pos=".3 0 0"', '"lower" pos=".3 0 0" euler="0 90 0"').replace(
        "</world", f"{rocker}</world"
    )
    arm, m = load(
        '<option gravity="3 0 -9"><flag contact="disable"/></option>',
        bars,
        f'<equality><connect {ends} solref="-1e8 -1e4" solimp=".9999 .9999"/></equality>',
    )
    expected = stepped(m, arm.home, 0.2)
    assert_allclose(positions_after(met.Simulation(arm), arm, 0.2), expected, atol=1e-3)
    assert expected[0] > 0.1


def test_a_weld_holds_the_pose_that_the_file_draws(load):
    block = f'<worldbody><body name="block" pos="1 2 3" euler="10 20 30"><freejoint/>{ROD}</body></worldbody>'
    weld = '<equality><weld body1="lower" body2="block" anchor=".1 .2 .3"/></equality>'
    arm, _ = load(chain(second='pos="0 0 .1"').replace('name="lower"', 'name="lower" euler="40 0 5"'), block, weld)
    (each,) = arm._model.constraints
    assert_allclose(arm.pose(arm.home, each.frame), arm.pose(arm.home, each.other) @ each.anchor.matrix(), atol=1e-12)


@pytest.mark.parametrize(
    ("gains", "rate", "words"),
    [
        ('kp="200" kv="5"', 8000, "raised to 8,000 Hz"),
        ('kp="2000" kv="200"', 1e5, "lowered"),
        ('kp="600" kv="3" damping="15"', 4000, "raised to 4,000 Hz"),
        ('kp="9"', 1000, "kd is raised"),
    ],
)
def test_gains_that_need_implicit_damping_are_made_stable(load, gains, rate, words):
    wrist = '<body><joint name="a"/><inertial pos="0 0 0" mass="1" diaginertia=".001 .001 .0009"/></body>'
    arm, _ = load(f'<worldbody>{wrist}</worldbody><actuator><position joint="a" {gains}/></actuator>')
    assert arm._model.joint("a").drive.servo.sample_hz == rate
    assert noted(arm, words)
    sim = met.Simulation(arm)
    sim.set_target("a", 0.01)
    assert_allclose(sim.run(0.6)["a.position"][-50:], 0.01, atol=1e-6)


def test_which_solids_meet_is_as_in_mujoco(load):
    ball = '<body name="{0}" pos="{1} 0 1"><joint type="slide" axis="1 0 0"/><geom size=".1" {2}/></body>'
    balls = [ball.format(*each) for each in (("a", 1, ""), ("b", 2, ""), ("c", 3, 'contype="2" conaffinity="2"'))]
    balls += [ball.format("d", 4, 'contype="3"'), ball.format("e", 5, 'contype="0" conaffinity="0"')]
    arm, m = load(
        '<worldbody><geom type="plane" size="1 1 1" pos="0 0 .2"/>'
        f'<geom type="box" size=".1 .1 .1" pos="0 0 1"/>{"".join(balls)}',
        '</worldbody><contact><exclude body1="a" body2="b"/><exclude body1="world" body2="d"/></contact>',
    )
    data = mujoco.MjData(m)
    data.qpos = q = -np.arange(1.0, 6.0) * 0.99
    mujoco.mj_forward(m, data)
    names = ["floor", "surroundings", *"abcde"]
    expected = {frozenset(names[geom] for geom in each.geom): each.dist for each in data.contact}
    found = {frozenset((gap.first, gap.second)): gap.distance for gap in arm.gaps(q) if gap.distance < 0}
    assert found == pytest.approx(expected, abs=1e-6)
    assert (len(found), arm._model.contact.floor) == (5, 0.2)


@pytest.fixture
def meshed(tmp_path, write):
    (tmp_path / "parts").mkdir()
    wedge = trimesh.convex.convex_hull(np.random.default_rng(0).uniform(0.0, 0.1, (9, 3)))
    for name in ("solid.stl", "skin.obj"):
        wedge.export(tmp_path / "parts" / name)
    return write(
        '<compiler meshdir="parts"/><asset><mesh file="solid.stl" scale="1 -2 1" refpos=".1 0 0"/>',
        '<mesh file="skin.obj" scale="2 2 2" refpos="0 .1 0" refquat="1 2 3 4"/><material name="red" rgba="1 0 0 1"/>',
        '<mesh name="typed" vertex="0 0 0 .1 0 0 0 .1 0 0 0 .1"/></asset>',
        chain(
            tip='<geom type="mesh" mesh="solid" group="3" pos=".3 0 0" euler="10 0 20"/>'
            '<geom type="mesh" mesh="typed" group="3"/>'
            '<geom type="mesh" mesh="skin" material="red" group="2" contype="0" conaffinity="0" mass="0"/>'
        ),
    )


def test_meshes_lie_where_mujoco_has_them(meshed):
    arm = met.load(meshed)
    assert 0.0 < mesh_error(arm, mujoco.MjModel.from_xml_path(str(meshed))) < 1e-7
    (skin,), (*_, solid, typed) = arm._model.links[2].visuals, arm._model.links[2].collisions
    assert (skin.colour, type(solid.shape), type(typed.shape)) == ((1, 0, 0, 1), MeshFile, Hull)
    pose = typed.origin.matrix()
    assert_allclose(
        np.sort((typed.shape.points @ pose[:3, :3].T + pose[:3, 3]).sum(axis=1)), [0, 0.1, 0.1, 0.1], atol=1e-7
    )


def test_a_missing_mesh_matters_only_if_a_mass_comes_from_it(meshed):
    mass = read_model(meshed).mass
    (meshed.parent / "parts/skin.obj").unlink()
    arm = read_model(meshed)
    assert (arm.mass, noted(arm, "missing", "skin.obj")) == (mass, True)
    (meshed.parent / "parts/solid.stl").unlink()
    with pytest.raises(met.MetError, match=r"worked out from meshes, and solid\.stl"):
        read_model(meshed)


def test_it_is_saved_recorded_and_sent_with_no_need_of_mujoco(meshed, tmp_path, monkeypatch):
    arm = met.load(meshed)
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(met.MetError, match="pip install mujoco"):
        met.load(meshed)
    assert pickle.loads(pickle.dumps(arm._model)) == arm._model
    arm.save(tmp_path / "saved.toml")
    runs = []
    for each, name in ((arm, "a.mcap"), (met.load(tmp_path / "saved.toml"), "b.mcap")):
        assert mesh_error(each, mujoco.MjModel.from_xml_path(str(meshed))) < 1e-7
        with met.Simulation(each) as sim:
            sim.record(tmp_path / name)
            sim.move({"b": 0.3})
            runs.append(sim.run(0.1)["b.torque"])
    assert_allclose(*runs, atol=1e-9)
    assert np.array_equal(met.read_recording(tmp_path / "a.mcap").repeat()["b.torque"], runs[0])


def test_a_door_that_would_topple_beside_the_arm_leaves_its_margins_alone(load):
    servos = '<actuator><position joint="a" kp="90" kv="3"/><position joint="b" kp="20" kv=".5"/></actuator>'
    door = '<worldbody><body pos="2 0 0"><joint axis="0 1 0"/><geom size=".1" pos="0 0 .5"/></body></worldbody>'
    alone, beside = (met.Simulation(load(chain(), servos, more)[0]).loop_response("a") for more in ("", door))
    assert beside.stable
    assert beside.phase_margin == pytest.approx(alone.phase_margin)


def test_the_suffix_and_its_case_do_not_matter(meshed):
    model = read_model(meshed)
    for name in ("arm.XML", "arm.mjcf"):
        meshed = meshed.rename(meshed.with_name(name))
        assert read_model(meshed).links == model.links


def test_a_robot_that_a_mocap_body_drags_gets_servos_and_may_stand_on_the_floor(write):
    part = '<body name="{0}" pos="0 0 .1"><joint name="{0}" {1}/><geom size=".1"/>'.format
    bodies = part("lift", 'type="slide" damping="1e11"'), part("head", ""), "</body>", part("hand", ""), part("pad", "")
    model = read_model(
        write(
            f'<worldbody><geom type="plane" size="1 1 1"/><body name="target" mocap="true"/>{"".join(bodies)}',
            part("finger", "") + "</body>" * 4,
            '</worldbody><equality><weld body1="target" body2="hand"/></equality>',
            '<actuator><motor joint="finger"/></actuator>',
        )
    )
    assert [joint.name for joint in model.moving_joints if joint.passive] == ["lift", "pad"]
    assert (model.contact.intended, model.constraints) == ((("lift", "floor"),), ())


def test_what_is_left_out_is_listed(load):
    arm, _ = load(
        '<option viscosity="1"/>',
        chain('stiffness="3"', tip='<site name="s"/><camera/>'),
        '<worldbody><site name="w"/></worldbody><tendon>'
        '<spatial name="rope"><site site="s"/><site site="w"/></spatial>',
        '</tendon><actuator><motor name="jet" site="s"/><velocity name="spin" joint="b"/></actuator>',
        '<equality><joint name="cam" joint1="a" joint2="b" polycoef="0 1 1"/></equality>',
    )
    assert all(noted(arm, "out", word) for word in ("springs", "fluid", "rope", "jet", "spin", "cam"))
    assert noted(arm, "a, so each is passive")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<mujoco><worldbody><bdy/></worldbody></mujoco>", "MuJoCo refuses it .*bdy.*line 1"),
        ("<mujoco><worldbody>", "MuJoCo refuses it"),
        ('<mujoco><include file="gone.xml"/></mujoco>', "gone.xml"),
        ('<mujoco><asset><model name="again" file="bad.xml"/></asset></mujoco>', "attaches itself"),
        ('<mujoco><worldbody><body name="é"/></worldbody></mujoco>', "not UTF-8"),
        ("<mujoco/>", "no bodies"),
        ("<mujocoinclude/>", "open the file that includes it"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, monkeypatch, text, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.xml").write_text(text, encoding="latin-1")
    with pytest.raises(met.MetError, match=rf"bad\.xml: .*{words}"):
        read_model("bad.xml")
    assert len(list(tmp_path.iterdir())) == 1  # no log of MuJoCo's

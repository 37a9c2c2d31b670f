"""Coupled gearboxes, from URDF and from TOML."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.analysis.gains import gain_set_of, read_gain_sets, write_gain_sets
from met_gui.model.inventory import inventory
from met_gui.model.linkages import transmission_matrix
from met_gui.model.loading import read_model
from support.urdf_files import LIMIT, joint, link, pendulum, write

A1, A2, J1, J2 = 50.0, -30.0, 2.0, 4.0
# The joints' positions for the actuators', as ros2_control's transmissions give them.
JOINTS_OF = {
    "Differential": lambda a, b: ((a / A1 + b / A2) / (2 * J1), (a / A1 - b / A2) / (2 * J2)),
    "FourBarLinkage": lambda a, b: (a / (J1 * A1), (b / A2 - a / (J1 * A1)) / J2),
}
PARTS = [("actuator", "m1", 1, A1), ("actuator", "m2", 2, A2), ("joint", "hinge", 1, J1), ("joint", "twist", 2, J2)]


def ros1(kind, parts=PARTS):
    inside = "".join(
        f'<{tag} name="{name}"><role>{tag}{k}</role><mechanicalReduction>{n}</mechanicalReduction></{tag}>'
        for tag, name, k, n in reversed(parts)  # the roles decide
    )
    return f'<transmission name="t"><type>transmission_interface/{kind}Transmission</type>{inside}</transmission>'


def ros2(kind, parts=PARTS):
    inside = "".join(
        f'<{tag} name="{name}" role="{tag}{k}"><mechanical_reduction>{n}</mechanical_reduction></{tag}>'
        for tag, name, k, n in parts
    )
    plugin = f"<plugin>transmission_interface/{kind}Transmission</plugin>"
    return f'<ros2_control name="c"><transmission name="t">{plugin}{inside}</transmission></ros2_control>'


def wrist(folder, gear, twist='<dynamics armature=".4" damping="2.8" friction="2.4"/>'):
    more = link("hand"), joint("twist", "rod", "hand", LIMIT.replace('"40"', '"80"') + twist), gear
    text = pendulum(*more, in_joint=LIMIT + '<dynamics armature=".1" damping="0.7" friction="1.2"/>')
    return read_model(write(folder / "arm.urdf", text))


@pytest.mark.parametrize("spelling", [ros1, ros2])
@pytest.mark.parametrize("kind", JOINTS_OF)
def test_a_urdfs_transmission_has_its_kinematics_and_leaves_each_joint_its_limit_and_friction(tmp_path, spelling, kind):
    model = wrist(tmp_path, spelling(kind))
    drives, C = [each.drive for each in model.moving_joints], transmission_matrix(model)
    R = C * [[drive.gearbox.ratio] for drive in drives]
    assert_allclose(R @ JOINTS_OF[kind](0.7, -1.9), (0.7, -1.9))
    assert_allclose((R**2).T @ [drive.motor.viscous for drive in drives], (0.7, 2.8))
    assert_allclose((R**2).T @ [drive.motor.inertia for drive in drives], (0.1, 0.4))
    assert_allclose(abs(R).T @ [drive.motor.coulomb[0] for drive in drives], (1.2, 2.4))
    needed = np.abs(np.linalg.solve(C.T, np.diag([40, 80])))  # by each motor, for each joint at its limit
    assert_allclose([drive.effort_limit for drive in drives], needed.max(axis=1))
    assert "only come near" not in " ".join(model.notes)
    assert f"twist turns {R[1, 1]:g} × twist" in inventory(model)["Transmissions"][-1]


def test_friction_that_no_motors_can_give_is_noted(tmp_path):
    assert "only come near" in " ".join(wrist(tmp_path, ros1("Differential"), twist="").notes)


def test_ros2_controls_simple_transmission_changes_nothing_at_the_joint(tmp_path):
    drive = wrist(tmp_path, ros2("Simple", PARTS[::2])).joint("hinge").drive
    assert (drive.gearbox.ratio, drive.effort_limit) == (J1, 40)
    assert (drive.motor.viscous * J1**2, drive.motor.coulomb[0] * J1) == (0.7, 1.2)


@pytest.mark.parametrize(
    ("gear", "cause"),
    [
        (ros1("HalfDifferential"), "does not know the type 'HalfDifferentialTransmission'"),
        (ros2("Differential", PARTS[1:]), "does not have two actuators"),
        (ros1("Differential").replace("joint2", "joint1"), "roles of its joints"),
        (ros2("FourBarLinkage").replace("50.0", "0"), "a reduction of 0"),
        (ros2("Differential").replace("50.0", "${n}"), "mechanical_reduction"),
        (ros2("Differential").replace("twist", "hinge"), "needs two revolute or prismatic joints"),
    ],
)
def test_what_is_not_understood_leaves_direct_drives_and_a_note(tmp_path, gear, cause):
    model = wrist(tmp_path, gear)
    assert model.joints == wrist(tmp_path, "").joints
    assert cause in " ".join(model.notes)


def three_joints(folder, first, second="", third=""):
    body = "mass = 1, inertia = { xx = 0.1, yy = 0.1, zz = 0.1 }"
    links = ", ".join(f'{{ name = "l{k}", {body} }}' for k in range(4))
    joints = "".join(
        f'[[joint]]\nname = "{name}"\nparent = "l{k}"\nchild = "l{k + 1}"\n{keys}\n'
        for k, (name, keys) in enumerate(zip("abc", (first, second, third), strict=True))
    )
    return met.load(write(folder / "arm.toml", f"format = 1\nlink = [{links}]\n{joints}"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["gearbox.coupled.d = 1"], "unknown coupled joint 'd'"),
        (["gearbox.coupled.a = 1"], "two ratios for 'a'"),
        (["gearbox.coupled.b = 0"], "coupled ratio of 'b' is 0"),
        (["gearbox.coupled.b = 1e7"], "coupled ratio of 'b'"),
        (["gearbox.coupled.b = 1", "passive = true"], "'b', which is passive"),
        (["gearbox.coupled.b = 1", 'type = "fixed"'], "'b', which is fixed"),
        (["gearbox.coupled.b = 1", 'mimic.leader = "c"'], "'b', which mimics 'c'"),
        (['gearbox.coupled.b = 1\nmimic.leader = "c"'], "mimics 'c', so its gearbox cannot be coupled"),
        (["gearbox.coupled.b.x = 1", 'type = "spherical"\npassive = false'], "a turn of a spherical joint"),
        (["gearbox.coupled.b = 1", "gearbox.coupled.a = 1", "gearbox.coupled.a = 2"], "singular.*'a', 'b' and 'c'"),
        (["gearbox.coupled.b = 1", "gearbox.coupled.a = 1.00001"], "nearly so: 'a' and 'b' can move"),
    ],
)
def test_an_impossible_coupling_is_refused(tmp_path, keys, message):
    with pytest.raises(met.MetError, match=message):
        three_joints(tmp_path, *keys)


def test_gain_sets_pass_over_mimic_joints(tmp_path):
    model = three_joints(tmp_path, "", 'mimic.leader = "a"')._model
    write_gain_sets(tmp_path / "gains.toml", {"old": {"a": {"kp": 5.0}, "b": {"kp": 5.0}}})
    assert list(read_gain_sets(tmp_path / "gains.toml", model)["old"]) == ["a"]
    assert list(gain_set_of(model)) == ["a", "c"]

"""Exported URDF, as Pinocchio reads it and as MET reads it back."""

from dataclasses import astuple, replace

import numpy as np
import pinocchio as pin
import pytest
import trimesh
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.model.drive import Motor
from met_gui.model.linkages import transmission_matrix
from met_gui.model.loading import bundled_arms, read_model
from met_gui.model.meshes import mesh_paths, read_mesh
from met_gui.model.urdf.writer import write_urdf
from support.arms import load
from support.command_line import met_here
from support.oracle import Oracle
from support.urdf_files import pendulum, showing, write


def chain(*joints):
    """Return a model file with a link after each of these joints, which are j0, j1 and so on."""
    body = "mass = 2\ncom = [0.1, 0, 0.02]\ninertia = { xx = 0.02, yy = 0.03, zz = 0.04, xy = 0.001 }"
    parts = (
        f'[[link]]\nname = "l{k + 1}"\n{body}\n[[joint]]\nname = "j{k}"\nparent = "l{k}"\nchild = "l{k + 1}"\n'
        f"xyz = [0.2, 0, 0.1]\nrpy_deg = [40, 0, 10]\n{keys}\n"
        for k, keys in enumerate(joints)
    )
    return 'format = 1\n[[link]]\nname = "l0"\n' + "".join(parts)


def assert_pinocchio_agrees(arm, path):
    oracle = Oracle(path, arm.joints)
    q, qd, qdd = np.random.default_rng(0).uniform(-1.0, 1.0, (3, len(arm.joints)))
    oracle.model.gravity.linear = np.array(arm._model.gravity)
    for frame in arm.frames:
        assert_allclose(oracle.pose(q, frame), arm.pose(q, frame), atol=1e-12)
    assert_allclose(oracle.inverse_dynamics(q, qd, qdd, {}), arm.inverse_dynamics(q, qd, qdd), rtol=1e-11, atol=1e-12)
    return oracle


@pytest.mark.parametrize("name", bundled_arms())
def test_a_bundled_arm(name, tmp_path):
    arm, path = load(name), tmp_path / "arm.urdf"
    assert "URDF cannot hold" in arm.export_urdf(path)[-1]
    oracle = assert_pinocchio_agrees(arm, path)
    shapes = pin.buildGeomFromUrdf(oracle.model, str(path), pin.GeometryType.VISUAL, package_dirs=[str(tmp_path)])
    assert shapes.ngeoms == sum(len(link.visuals) for link in arm._model.links)
    given, back = read_model(name), read_model(path)
    assert (back.tool, [joint.name for joint in back.moving_joints]) == (arm.tool, arm.joints)
    for old, new, place in zip(given.moving_joints, back.moving_joints, oracle.order, strict=True):
        motor, ratio = old.drive.motor, old.drive.gearbox.ratio
        assert (new.limits, new.stops, new.mimic, new.drive.rate_limit) == (
            old.limits,
            old.stops if old.stops != old.limits else None,
            old.mimic,
            old.drive.rate_limit,
        )
        assert (new.drive.gearbox.ratio, new.drive.motor.inertia) == (ratio, motor.inertia)
        assert new.drive.effort_limit == old.drive.peak_effort
        friction = motor.viscous, np.mean(motor.coulomb)
        assert_allclose((new.drive.motor.viscous, new.drive.motor.coulomb[0]), friction)
        at_the_joint = oracle.model.damping[place], oracle.model.friction[place]
        assert_allclose(at_the_joint, np.multiply(friction, (ratio**2, abs(ratio))))


def test_joints_that_urdf_lacks_are_made_of_those_that_it_has(tmp_path):
    joints = 'type = "universal"\nchild_xyz = [0, 0.1, 0]', 'type = "planar"\naxis = [1, 2, 0]', "axis = [0, 3, 4]"
    arm = met.load(write(tmp_path / "arm.toml", chain(*joints, 'mimic = { leader = "j2", multiplier = -2 }')))
    assert "passive joints" in arm.export_urdf(tmp_path / "arm.urdf")[-1]
    assert_pinocchio_agrees(arm, tmp_path / "arm.urdf")
    assert read_model(tmp_path / "arm.urdf").joint("j3").mimic == arm._model.joint("j3").mimic


@pytest.mark.parametrize(
    "gears",
    [
        ("ratio = 50, coupled = { j1 = 25 }", "ratio = -40, coupled = { j0 = 80 }"),
        ("ratio = 45", "ratio = 32, coupled = { j0 = 16 }"),
    ],
)
def test_a_differential_and_a_coupled_wrist_read_back(tmp_path, gears):
    joints = (f"gearbox = {{ {each} }}\nmotor = {{ inertia = {k + 1}e-4 }}" for k, each in enumerate(gears))
    given = read_model(write(tmp_path / "arm.toml", chain(*joints)))
    assert write_urdf(given, tmp_path / "arm.urdf") == []
    back = read_model(tmp_path / "arm.urdf")
    assert_allclose(transmission_matrix(back), transmission_matrix(given))
    assert [(j.drive.gearbox.ratio, j.drive.motor) for j in back.joints] == [
        (j.drive.gearbox.ratio, j.drive.motor) for j in given.joints
    ]


def test_identified_values_are_written_and_estimates_are_not(tmp_path):
    arm = met.load(write(tmp_path / "arm.toml", chain("gearbox.ratio = -100", "")))._model
    fitted = replace(arm.joint("j0").drive, motor=Motor(2e-5, 1e-4, (0.01, 0.01)))
    assert "estimates" in write_urdf(arm.with_drives({"j0": fitted}), tmp_path / "arm.urdf")[0]
    first, second = (joint.drive for joint in read_model(tmp_path / "arm.urdf").joints)
    assert_allclose(np.hstack(astuple(first.motor)[:3]), (2e-5, 1e-4, 0.01, 0.01))
    assert (second.motor.inertia, second.rate_limit, second.effort_limit) == (None, None, np.inf)


def test_meshes_are_referred_to_and_cones_are_written_as_meshes(tmp_path):
    trimesh.creation.box([0.1] * 3).export(write(tmp_path / "vendor/a b.stl"))
    write_urdf(read_model(write(tmp_path / "vendor/arm.urdf", showing("a b.stl"))), tmp_path / "out.urdf")
    assert mesh_paths(read_model(tmp_path / "out.urdf")) == [tmp_path / "vendor/a b.stl"]

    cone = 'format = 1\n[[link]]\nname = "a--b<"\nvisual = [{ shape = "cone", radius = 0.5, length = 3 }]'
    write_urdf(read_model(write(tmp_path / "cone.toml", cone)), tmp_path / "cone.urdf")
    ((part,),) = map(read_mesh, mesh_paths(read_model(tmp_path / "cone.urdf")))
    assert trimesh.Trimesh(part.vertices, part.faces).volume == pytest.approx(np.pi * 0.25, rel=0.004)


def test_a_file_is_replaced_only_when_asked(tmp_path):
    arm, path = met.load(write(tmp_path / "arm.urdf", pendulum())), tmp_path / "arm.urdf"
    with pytest.raises(met.MetError, match="already exists"):
        load("ssrms").export_urdf(path)
    assert (path.read_text(), len(list(tmp_path.iterdir()))) == (pendulum(), 1)
    arm.export_urdf(path, overwrite=True)
    assert "Written by MET" in path.read_text()
    assert read_model(path).joints == read_model(write(tmp_path / "first.urdf", pendulum())).joints


def test_the_command(tmp_path):
    done, again = (met_here("export", "srms", tmp_path / "arm.urdf") for _ in range(2))
    assert (done.returncode, "URDF cannot hold the model's servos" in done.stdout) == (0, True)
    assert (again.returncode, "--overwrite" in again.stderr) == (2, True)

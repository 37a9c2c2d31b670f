import math

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.model.checks.validation import validate
from met_gui.model.loading import read_model
from met_gui.model.slips import find_slips
from support.robot_data import example_urdf
from support.urdf_files import INERTIAL, joint, link, pendulum, robot, showing, visual, write


def chain(*ranges):
    limits = (f'<limit lower="{low}" upper="{high}" effort="9" velocity="120"/>' for low, high in ranges)
    parts = (link(f"l{k + 1}") + joint(f"j{k}", f"l{k}", f"l{k + 1}", limit) for k, limit in enumerate(limits))
    return robot(link("l0"), *parts)


def test_limits_in_degrees_are_named_and_corrected(tmp_path):
    arm = met.load(write(tmp_path / "a.urdf", chain((-170, 154.5), (-30, 20), (-3, 3))))
    assert "limits of j0 and j1 look like degrees" in arm.notes[-1]
    corrected = arm.without_slips()
    assert_allclose(corrected.limits, [np.radians([-170, 154.5]), np.radians([-30, 20]), [-3, 3]])
    assert corrected._model.joint("j0").drive.rate_limit == math.radians(120)
    assert corrected.slips == []


def test_radians_that_were_read_as_degrees(tmp_path):
    model = read_model(write(tmp_path / "a.urdf", chain(*np.radians([(-2.8973, 2.8973), (0, 1.57)]))))
    (slip,) = find_slips(model)
    assert_allclose([each.limits for each in validate(slip.corrected).joints], [(-2.8973, 2.8973), (0, 1.57)])


@pytest.mark.parametrize(
    "ranges",
    [[(-7, 7), (-6.28, 6.28)], [(-62.83, 62.83)], [(-1000, 1000)], [(-0.05, 0.05)] * 2, np.radians([(-2, 2), (-3, 3)])],
)
def test_many_turns_and_small_travels_are_no_slips(tmp_path, ranges):
    assert not find_slips(read_model(write(tmp_path / "a.urdf", chain(*ranges))))


def test_meshes_in_millimetres_are_scaled_and_the_others_kept(tmp_path):
    for name, side in (("tube", 200), ("screw", 6), ("cap", 0.05)):
        trimesh.creation.box([side] * 3).export(tmp_path / f"{name}.stl")
    (slip,) = find_slips(read_model(write(tmp_path / "a.urdf", showing("tube.stl", "screw.stl", "cap.stl", "no.stl"))))
    assert "tube.stl and screw.stl are up to 200 m across" in slip.note
    assert [each.shape.scale[0] for each in slip.corrected.links[1].visuals] == [0.001, 0.001, 1, 1]
    assert not find_slips(slip.corrected)

    twice = INERTIAL + visual('<mesh filename="cap.stl" scale="0.001 -0.001 0.001"/>')
    (slip,) = find_slips(read_model(write(tmp_path / "b.urdf", pendulum(in_link=twice))))
    assert slip.corrected.links[1].visuals[0].shape.scale == (1, -1, 1)


@pytest.mark.parametrize("name", ["so100", "double_pendulum"])
def test_vendors_files_raise_no_alarm(name):
    assert not find_slips(read_model(example_urdf(name)))

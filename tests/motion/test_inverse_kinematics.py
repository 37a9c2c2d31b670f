import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import met_gui as met
from met_gui.model.manipulator import Mimic
from support.arms import BUNDLED, load
from support.reaching import misses, random_poses, ranges
from support.robot_data import example_urdf


@pytest.mark.parametrize("name", [*BUNDLED, "panda", "ur5"])
def test_random_poses_are_reached_as_pinocchio_sees_it(name):
    arm = load(name if name in BUNDLED else example_urdf(name))
    targets = random_poses(arm, 500, np.random.default_rng(1))
    found = [arm.solve_ik(target, ranges(arm).mean(axis=1)) for target in targets]
    assert all(each.reached for each in found)
    assert misses(arm, [each.q for each in found], targets).max() < 1e-5


def test_any_frame_of_a_tree_is_reached_and_other_branches_stay():
    arm = load(example_urdf("talos_reduced"))
    q = np.random.default_rng(2).uniform(*ranges(arm).T)
    for frame in ("arm_left_7_link", "leg_right_6_link", "head_2_link"):
        pose = arm.pose(q, frame)
        still = ~arm.jacobian(q, frame).any(axis=0)
        for target in (pose, pose[:3, 3]):
            found = arm.solve_ik(target, frame=frame)
            assert found.reached
            assert_allclose(arm.pose(found.q, frame)[:3, 3], pose[:3, 3], atol=1e-5)
            assert_array_equal(found.q[still], arm.home[still])


def test_out_of_reach_gives_the_nearest_point():
    arm = load("planar3")
    tip = arm.pose([0, 0, 0])
    axis = arm.jacobian([0, 0, 0])[3:, 0]
    outward = np.cross(arm.jacobian([0, 0, 0])[:3, 0], axis)
    target = tip[:3, 3] - outward + 3.0 * Rotation.from_rotvec(0.7 * axis).apply(outward)
    found = arm.solve_ik(target)
    assert not found.reached
    assert found.position_error == pytest.approx(2.0 * np.linalg.norm(outward), abs=1e-6)
    assert_allclose(found.q, [0.7, 0.0, 0.0], atol=2e-3)


def test_locked_and_mimic_joints_are_honoured():
    model = load("pa10")._model
    names = [joint.name for joint in model.moving_joints]
    tied = [replace(j, mimic=Mimic(names[1], -0.5, 0.2)) if j.name == names[3] else j for j in model.joints]
    q = np.array([0.3, 0.8, -0.4, -0.2, 0.5, 0.9, 0.1])
    arm = met.Arm(replace(model, joints=tuple(tied)))
    found = arm.solve_ik(arm.pose(q))
    assert found.reached
    assert found.q[3] == pytest.approx(0.2 - 0.5 * found.q[1])
    found = load("pa10").solve_ik(arm.pose(q), [0, 0, -0.4, 0, 0, 0, 0], locked=[names[2]])
    assert found.q[2] == -0.4
    assert_allclose(arm.pose(found.q), arm.pose(q), atol=1e-5)


def test_answers_repeat_on_any_thread_and_a_near_search_keeps_its_posture():
    arm = load("puma560")
    targets = random_poses(arm, 200, np.random.default_rng(3))
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal([f.q for f in pool.map(arm.solve_ik, targets)], [arm.solve_ik(t).q for t in targets])
    q = np.array([0.2, 0.5, -0.4, 0.3, 0.8, 0.1])
    assert_allclose(arm.solve_ik(arm.pose(q + 0.05), q, near=True).q, q + 0.05, atol=1e-6)


def test_the_pseudo_inverse_leaps_at_a_singularity_where_the_others_do_not():
    arm = load("planar3")
    seed, target = [0.0, 0.01, 0.0], arm.pose([0.3, 0.9, 0.4])[:3, 3]
    paths = {}
    for method in ("transpose", "Pseudo-Inverse", "damped"):
        found, paths[method] = arm._solver.iterations(target, method, seed)
        assert found.reached or method == "Pseudo-Inverse"
    leaps = {method: np.abs(path[1] - path[0]).max() for method, path in paths.items()}
    assert leaps["Pseudo-Inverse"] > 2.0 > max(leaps["damped"], leaps["transpose"])
    assert len(paths["transpose"]) > len(paths["damped"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": [1, 2]}, "4×4 pose or a point"),
        ({"target": "up"}, "4×4 pose or a point"),
        ({"target": [0, math.nan, 0]}, "finite"),
        ({"target": np.diag([1, 1, -1, 1])}, "right-handed"),
        ({"target": np.diag([2, 1, 1, 1])}, "rotation"),
        ({"target": np.eye(4) + np.eye(4, k=-3)}, "transposed"),
        ({"seed": [0]}, "seed must be 3"),
        ({"frame": "hand?"}, "unknown frame"),
        ({"locked": ["elbo"]}, "did you mean 'elbow'"),
        ({"locked": 1}, "list of joints"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(met.MetError, match=message):
        load("planar3").solve_ik(**{"target": [0.3, 0.0, 0.3]} | arguments)

"""Scenes of whole arms: what is in them, what a frame shows, and what a ray picks."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from met_gui.model.contact import Contact
from met_gui.model.geometry import Box, MeshFile, Visual
from met_gui.model.loading import read_model
from met_gui.scene.arm_scene import STAND_IN_COLOUR, ArmScene, bare_links, pick_joint
from met_gui.scene.bodies import Detail
from met_gui.scene.camera import Camera
from met_gui.scene.lighting import DARK
from met_gui.scene.picture import Overlays, PosedArm, compose
from met_gui.scene.strokes import trail
from support.robot_data import example_urdf

BUNDLED = ["ssrms", "srms", "puma560", "pa10", "phantom", "planar3", "ets7"]


def with_visuals(arm, visuals):
    return replace(arm, links=tuple(replace(link, visuals=visuals.get(link.name, link.visuals)) for link in arm.links))


def undressed(arm):
    return with_visuals(arm, {link.name: () for link in arm.links})


def side_camera(scene, poses):
    camera = Camera(scene.stage, subject_size=scene.size, width=900, height=500)
    camera.look_from("side")
    camera.fit(scene.subject(poses))
    return camera


@pytest.mark.parametrize("name", BUNDLED)
def test_every_link_of_a_bundled_arm_has_its_own_shapes(name):
    arm = read_model(name)
    assert all(link.visuals for link in arm.links)
    assert ArmScene(arm).notes == ()


@pytest.mark.parametrize("name", BUNDLED)
def test_a_model_without_shapes_gets_a_skeleton_that_reaches_the_tool(name):
    arm = undressed(read_model(name))
    scene = ArmScene(arm)
    assert {body.link for body in scene.arm_bodies} == set(range(len(arm.links)))
    outline = scene.outline(scene.link_poses(arm.home))
    tool = scene.mechanism.pose(arm.home)[:3, 3]
    assert np.linalg.norm(outline - tool, axis=1).min() < 0.03 * scene.size


def test_only_a_bare_link_that_would_leave_a_gap_gets_a_skeleton():
    assert bare_links(with_visuals(read_model("planar3"), {"forearm": ()})) == {"forearm"}
    assert bare_links(read_model(example_urdf("ur5"))) == set()


@pytest.mark.parametrize("content", [None, b"not a mesh"])
def test_an_unusable_mesh_gets_a_note_and_a_stand_in(tmp_path, content):
    path = tmp_path / "forearm.stl"
    if content:
        path.write_bytes(content)
    scene = ArmScene(with_visuals(read_model("planar3"), {"forearm": (Visual(MeshFile(path)),)}))
    (note,) = scene.notes
    assert "forearm.stl" in note
    (body,) = [body for body in scene.bodies if body.link == scene.link_indices["forearm"]]
    assert (body.meshes[Detail.FINE].colours == STAND_IN_COLOUR).all()
    assert np.ptp(body.outline[:, 0]) > 0.4


def test_a_vendors_meshes_are_read_with_progress_and_lightened():
    calls = []
    scene = ArmScene(read_model(example_urdf("ur5")), lambda done, total: calls.append((done, total)))
    assert calls == [(done, 7) for done in range(8)]
    counts = {detail: sum(len(body.meshes[detail].faces) for body in scene.bodies) for detail in Detail}
    assert counts[Detail.FINE] > 50_000
    assert all(counts[detail] <= detail.triangles for detail in Detail)


def test_a_floor_that_is_not_solid_lies_under_the_lowest_point():
    arm = replace(read_model("planar3"), contact=Contact())
    table = Visual(Box((1.0, 1.0, 0.4)))
    assert ArmScene(replace(arm, scenery=(table,))).floor_height == pytest.approx(-0.2)


def test_the_stage_faces_the_way_that_the_arm_reaches():
    assert_allclose(ArmScene(read_model("phantom")).stage[:, 0], (0, 1, 0))
    assert_allclose(ArmScene(read_model("srms")).stage, np.diag([1, -1, -1]))


def test_a_joints_marker_sits_at_its_bearing_rather_than_its_dh_frame():
    scene = ArmScene(read_model("puma560"))
    centre, direction = scene.joint_axis("wrist_roll", scene.link_poses(np.zeros(6)))
    assert_allclose(direction, (0, 0, 1), atol=1e-12)
    assert_allclose(centre, (0.4521, -0.15005, 0.4318 - 0.07), atol=1e-3)


def test_a_ray_picks_the_joint_that_moves_the_link():
    scene = ArmScene(read_model("planar3"))
    poses = scene.link_poses([0.0, 0.0, 0.0])
    camera = side_camera(scene, poses)
    expected = {(0.25, 0.3): "shoulder", (0.7, 0.3): "elbow", (1.02, 0.3): "wrist", (0.0, 0.1): None, (0.7, 0.6): None}
    for (x, z), joint in expected.items():
        assert pick_joint(scene, poses, camera, *camera.project(np.array([x, 0.0, z]))) == joint


def test_a_ray_picks_the_nearest_of_the_links_in_line():
    scene = ArmScene(read_model("planar3"))
    poses = scene.link_poses([0.0, 0.0, 0.0])
    camera = Camera(target=np.array([0.0, 0.0, 0.3]), azimuth=0.0, elevation=0.0)
    assert pick_joint(scene, poses, camera, 320, 240) == "wrist"
    camera.azimuth = np.pi
    assert pick_joint(scene, poses, camera, 320, 240) == "shoulder"


def test_the_ghost_has_only_the_links_that_differ():
    scene = ArmScene(read_model("planar3"))
    poses = scene.link_poses([0.5, 0.0, 0.0])
    arm = PosedArm(scene, poses, np.eye(4), ghost_poses=scene.link_poses([0.5001, 0.4, 0.0]))
    picture = compose(arm, Overlays(), side_camera(scene, poses), DARK)
    assert [scene.link_joints[ghost.body.link] for ghost in picture.ghosts] == ["elbow", "wrist"]


def test_a_long_trail_is_thinned_keeps_its_ends_and_fades():
    points = np.linspace((0, 0, 0), (1, 2, 3), 10_000)
    strokes = trail(points, (1, 1, 1))
    assert len(strokes) < 1000
    assert_allclose([strokes[0, :3], strokes[-1, 3:6]], points[[0, -1]])
    assert strokes[0, 9] < 0.1 < strokes[-1, 9] == 1.0

"""Bent links, payloads' boxes, obstacles and the inertia at the tool."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from met_gui.dynamics.mechanism import Mechanism
from met_gui.dynamics.operational_space import with_free_root
from met_gui.model.geometry import (
    Cylinder,
    Obstacle,
    Placement,
    Sphere,
    Visual,
    box_inertia,
    equivalent_box,
    inertia_entries,
)
from met_gui.model.loading import read_model
from met_gui.model.manipulator import Joint, Link
from met_gui.model.structure import Payload
from met_gui.scene.arm_scene import ArmScene, pick_joint
from met_gui.scene.bodies import Detail, sliced
from met_gui.scene.camera import Camera
from met_gui.scene.fittings import ToolMasses
from met_gui.scene.mesh import area_normals
from met_gui.scene.portrait import draw_portrait
from met_gui.scene.primitives import tessellate


def test_slicing_keeps_the_surface():
    whole = tessellate(Cylinder(0.1, 2.0), 1e-3)
    cut = sliced(whole, np.array([0.0, 0.6, 0.8]), np.linspace(-0.7, 0.7, 8))

    def volume(mesh):
        return np.sum(area_normals(mesh.vertices, mesh.faces) * mesh.vertices[mesh.faces[:, 0]]) / 6

    assert volume(cut) == pytest.approx(volume(whole))
    assert np.ptp((cut.vertices @ (0.0, 0.6, 0.8))[cut.faces], axis=1).max() < 0.2 + 1e-9


def test_an_evenly_bent_beam_is_drawn_as_an_arc():
    scene = ArmScene(read_model("cantilever"))
    coordinates, count = np.zeros(scene.assembly.size), len(scene.assembly.beams["beam"].hinges)
    coordinates[scene.assembly.beams_at + 2 :: 3] = 0.8 / count
    poses = scene.link_poses([], coordinates)
    body = next(body for body in scene.bent_bodies(poses) if body.link == scene.link_indices["beam"])
    x, y, z = body.meshes[Detail.FINE].vertices.T
    assert_allclose(np.hypot(np.hypot(x, y - 2.5) - 2.5, z)[(x > 0.2) & (x < 1.7)], 0.02, atol=2.5e-3)
    assert len(np.unique(x.round(1))) > 15


def test_picking_and_the_portrait_follow_the_base():
    model = read_model("planar3")
    scene = ArmScene(model)
    poses = scene.link_poses(np.zeros(3), [0.0, 3.0, 0.0])
    camera = Camera(scene.stage)
    camera.fit(scene.subject(poses))
    assert pick_joint(scene, poses, camera, *camera.project(scene.frame_pose(None, poses)[:3, 3])) == "wrist"
    box = {"payload1": Payload(1.0, inertia=box_inertia(1.0, (0.3, 0.3, 0.3)))}
    turned = np.array([0, 0, 0, 0, 0, 0, 0, 0, 1.0])
    assert len({draw_portrait(model, turned[:3]), draw_portrait(model, turned), draw_portrait(model, turned, box)}) == 3


def test_an_obstacle_is_scenery():
    ball = Obstacle("ball", Visual(Sphere(0.1), Placement((0.0, 0.0, 5.0))))
    scene = ArmScene(replace(read_model("planar3"), obstacles=(ball,)))
    assert scene.outline(scene.link_poses(np.zeros(3), [0, 0, -1.0]))[:, 2].max() == pytest.approx(5.1)


def test_a_payload_s_box_has_its_inertia():
    turn = Placement(rpy=(0.3, -0.5, 1.0)).matrix()[:3, :3]
    tensor = turn @ np.diag(box_inertia(7.0, (1.0, 2.0, 3.0))[:3]) @ turn.T
    pose, sides = equivalent_box(7.0, (0, 0, 0), inertia_entries(tensor))
    assert_allclose(sorted(sides), (1, 2, 3))
    assert_allclose(pose[:3, :3] @ np.diag(box_inertia(7.0, sides)[:3]) @ pose[:3, :3].T, tensor, atol=1e-12)


@pytest.mark.parametrize("kind", ["fixed", "floating"])
def test_masses_at_the_tool_match_the_mass_matrix_with_the_payload_as_a_link(kind):
    arm, q = read_model("ssrms"), np.random.default_rng(1).uniform(-1, 1, 7)
    payload, grip = (
        Payload(900.0, (0.5, 0.2, -0.1), (300, 400, 500, 20, 0, 10)),
        Placement((0.1, 0, 0.3), (0.4, 0.2, 1)),
    )
    tool = next(frame for frame in arm.frames if frame.name == arm.tool)
    weld = Joint("weld", "fixed", tool.link, "load", Placement.from_matrix(tool.origin.matrix() @ grip.matrix()))
    laden = replace(
        arm, links=(*arm.links, Link("load", 900.0, payload.com, payload.inertia)), joints=(*arm.joints, weld)
    )
    whole = Mechanism(with_free_root(laden) if kind == "floating" else laden)
    at = np.pad(q, (0, whole.size - 7))
    jacobian = whole.jacobian(at)[:3]
    masses, axes = ToolMasses(Mechanism(arm), replace(arm.base, kind=kind)).principal(q, [(payload, grip.matrix())])
    assert_allclose(axes / masses @ axes.T, jacobian @ np.linalg.solve(whole.mass_matrix(at), jacobian.T), atol=1e-10)


def test_a_stretched_planar_arm_is_immovable_in_two_directions():
    arm = read_model("planar3")
    assert np.isinf(ToolMasses(Mechanism(arm), arm.base).principal(np.zeros(3))[0]).tolist() == [False, True, True]

"""What is drawn is what is solid."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from met_gui.model.contact import Contact, PayloadGeometry, Port
from met_gui.model.geometry import Box, Hull, MeshFile, Obstacle, Placement, Sphere, Visual
from met_gui.model.loading import read_model
from met_gui.model.structure import Payload
from met_gui.scene.arm_scene import ArmScene
from met_gui.scene.bodies import Detail
from met_gui.scene.camera import Camera
from met_gui.scene.fittings import payload_solids
from met_gui.scene.lighting import DARK
from met_gui.scene.mesh import area_normals, transformed
from met_gui.scene.picture import Overlays, PosedArm, compose
from met_gui.scene.primitives import tessellate

PLANAR = read_model("planar3")
WEDGE = Hull(((0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3), (0.1, 0.1, 0.1)))


def extent(solids):
    points = np.vstack([transformed(each.pose, each.body.meshes[Detail.FINE].vertices) for each in solids])
    return np.array([points.min(axis=0), points.max(axis=0)])


def picture_of(model, **overlays):
    scene = ArmScene(model)
    return compose(PosedArm(scene, scene.link_poses(model.home), np.eye(4)), Overlays(**overlays), Camera(), DARK)


def test_a_hull_is_drawn_closed_and_facing_outward():
    mesh = tessellate(WEDGE, 1e-3)
    assert np.sum(mesh.vertices[mesh.faces[:, 0]] * area_normals(mesh.vertices, mesh.faces)) / 6 == pytest.approx(1.0)


def test_mesh_obstacles_guides_and_the_vehicle_are_drawn_in_their_places(tmp_path):
    (tmp_path / "rock.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    model = replace(
        PLANAR,
        obstacles=(Obstacle("rock", Visual(MeshFile(tmp_path / "rock.obj"), Placement((5, 0, 0)))),),
        ports=(Port("dock", origin=Placement((0, 4, 0)), guides=(Visual(WEDGE, Placement((0, 1, 0))),)),),
        base=replace(PLANAR.base, collisions=(Visual(Box((2, 2, 2)), Placement((-3, -3, -1))),)),
    )
    for solids in (False, True):
        assert_allclose(extent(picture_of(model, solids=solids).solids), [(-4, -4, -2), (6, 7, 3)], atol=1e-6)


def test_collision_shapes_take_the_place_of_the_visuals():
    links = tuple(replace(link, collisions=(Visual(Sphere(0.2)),) * (link.name == "base")) for link in PLANAR.links)
    drawn = extent(picture_of(replace(PLANAR, links=links), solids=True).solids)
    assert_allclose(drawn, [[-0.2] * 3, [0.2] * 3], atol=2e-3)


def test_a_payload_is_drawn_as_its_own_shapes_or_as_the_box_that_is_solid():
    named, point = Payload(1.0, name="wedge"), Payload(1.0, (0.5, 0, 0))
    geometry = PayloadGeometry("wedge", (Visual(WEDGE),), (Visual(Box((4, 4, 4))),))
    scene = ArmScene(replace(PLANAR, payloads=(named,), payload_geometry=(geometry,)))
    assert_allclose(extent(payload_solids(scene, named, np.eye(4))), [(0, 0, 0), (1, 2, 3)])
    assert_allclose(extent(payload_solids(scene, named, np.eye(4), as_solid=True))[1], 2.0)
    assert_allclose(np.ptp(extent(payload_solids(scene, point, np.eye(4))[:1]), axis=0), 0.015 * 1.4)


def test_only_a_solid_floor_has_a_surface_and_it_is_at_its_own_height():
    floors = [picture_of(replace(PLANAR, contact=Contact(floor=height))).floor for height in (-0.4, None)]
    assert [(round(floor.height, 6), floor.solid) for floor in floors] == [(-0.4, True), (0.0, False)]

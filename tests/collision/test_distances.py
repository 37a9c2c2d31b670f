"""Signed distances between convex shapes, against coal's."""

import coal
import numpy as np
import pytest
from scipy.spatial import ConvexHull

from met_gui.collision.clearance import Clearance
from met_gui.collision.shapes import outline
from met_gui.dynamics.mechanism import Mechanism
from met_gui.model.geometry import Box, Cylinder, Hull, Obstacle, Placement, Sphere, Visual
from met_gui.model.manipulator import Joint, Link, Manipulator

KINDS = "box", "taper", "cylinder", "cone", "sphere", "hull"


def polytope(points):
    hull, corners, triangles = ConvexHull(points), coal.StdVec_Vec3s(), coal.StdVec_Triangle()
    used, faces = np.unique(hull.simplices, return_inverse=True)
    corners.extend(points[used])
    triangles.extend(coal.Triangle(*map(int, face)) for face in faces.reshape(-1, 3))
    return coal.Convex(corners, triangles)


def shapes(kind, random):
    """Return MET's shape and coal's."""
    x, y, z = random.uniform(0.05, 0.4, 3).tolist()
    if kind == "box":
        return Box((x, y, z)), coal.Box(x, y, z)
    if kind == "cylinder":
        return Cylinder(x / 2, z), coal.Cylinder(x / 2, z)
    if kind == "cone":
        return Cylinder(x / 2, z, 0.0), coal.Cone(x / 2, z)
    if kind == "sphere":
        return Sphere(x / 2), coal.Sphere(x / 2)
    cloud = random.normal(size=(random.choice([6, 40, 300]), 3))
    cloud *= np.array([x, y, z]) / np.linalg.norm(cloud, axis=1, keepdims=True) / 2
    shape = Box((x, y, z), (y, x / 3)) if kind == "taper" else Hull(tuple(map(tuple, cloud.tolist())))
    return shape, polytope(outline(shape))


def coal_distance(first, first_pose, second, second_pose):
    request = coal.DistanceRequest()
    request.gjk_tolerance = request.epa_tolerance = 1e-10
    request.gjk_max_iterations = request.epa_max_iterations = 1000
    poses = [coal.Transform3s(pose[:3, :3], pose[:3, 3]) for pose in (first_pose, second_pose)]
    return coal.distance(first, poses[0], second, poses[1], request, coal.DistanceResult())


@pytest.mark.parametrize("second", KINDS)
@pytest.mark.parametrize("first", KINDS)
def test_distances_agree_with_coal(first, second):
    random, errors = np.random.default_rng([KINDS.index(first), KINDS.index(second)]), [0.0, 0.0]
    for trial in range(3):
        (own, own_peer), (other, other_peer) = shapes(first, random), shapes(second, random)
        square = np.pi / 2 * random.integers(4, size=3)  # faces and edges that lie parallel are the hard cases
        place = Placement((0.05, 0.02, 0.03), tuple(random.uniform(-3, 3, 3) if trial else square))
        links = Link("a"), Link("b"), Link("c", collisions=(Visual(own),))
        joints = Joint("slide", "prismatic", "a", "b"), Joint("turn", "revolute", "b", "c", axis=(1.0, 0.0, 0.0))
        mechanism = Mechanism(
            Manipulator("probe", links, joints, "c", obstacles=(Obstacle("it", Visual(other, place)),))
        )
        clearance = Clearance(mechanism)
        for q in random.uniform((0.05, -3), (0.45, 3), (8, 2)) * (1, trial > 0):
            (gap,) = clearance.gaps(q)
            expected = coal_distance(own_peer, mechanism.pose(q), other_peer, place.matrix())
            if gap.distance - 1e-6 > expected < -0.01:  # coal overstates some deep overlaps of a cylinder
                moved = mechanism.pose(q)
                moved[:3, 3] += (gap.points[1] - gap.points[0]) * (1 - 1e-3 / gap.distance)
                expected = gap.distance + coal_distance(own_peer, moved, other_peer, place.matrix()) - 1e-3
            errors[int(expected < 0)] = max(errors[int(expected < 0)], abs(gap.distance - expected))
            assert np.linalg.norm(gap.points[0] - gap.points[1]) == pytest.approx(abs(gap.distance))
    print(f"apart {errors[0]:.1e}, overlapping {errors[1]:.1e}")
    assert max(errors) < 1e-6

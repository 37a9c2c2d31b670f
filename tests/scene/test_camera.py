import numpy as np
import pytest
from numpy.testing import assert_allclose

from met_gui.errors import MetError
from met_gui.model.geometry import rotation_onto
from met_gui.scene.camera import STANDARD_VIEWS, Camera

POINTS = np.random.default_rng(1).uniform(-1.0, 1.0, (40, 3)) * (2.0, 0.5, 1.0) + (3.0, 1.0, 0.0)


@pytest.fixture
def camera():
    camera = Camera(subject_size=4.0, width=900, height=500)
    camera.fit(POINTS)
    return camera


def test_a_ray_through_a_projected_point_passes_through_the_point(camera):
    for point in POINTS:
        origin, direction = camera.ray(*camera.project(point))
        assert_allclose(np.cross(point - origin, direction), 0.0, atol=1e-12)


def test_the_matrix_for_gl_agrees_with_project(camera):
    clip = np.column_stack([POINTS, np.ones(len(POINTS))]) @ camera.clip_from_world().T
    cube = clip[:, :3] / clip[:, 3:]
    assert_allclose((cube[:, :2] * (1, -1) + 1) * (450, 250), camera.project(POINTS))
    assert (np.abs(cube) < 1).all()


@pytest.mark.parametrize("view", STANDARD_VIEWS)
@pytest.mark.parametrize("size", [(900, 500), (300, 700)])
def test_fit_fills_the_view(camera, view, size):
    camera.width, camera.height = size
    camera.look_from(view)
    camera.fit(POINTS, fill=0.8)
    shares = camera.project(POINTS) / size
    assert np.ptp(shares, axis=0).max() == pytest.approx(0.8)
    assert np.abs(shares - 0.5).max() == pytest.approx(0.4)


@pytest.mark.parametrize("up", [(0, 0, 1), (0, 0, -1), (0, 1, 0), (1, 1, 0)])
def test_up_is_up_on_the_screen_and_nothing_is_mirrored(up):
    camera = Camera(stage=rotation_onto(up)[:3, :3])
    camera.orbit(130, 20)
    dx, dy = camera.project(0.1 * np.array(up)) - camera.project(np.zeros(3))
    assert dx == pytest.approx(0.0, abs=1e-9)
    assert dy < 0
    assert np.linalg.det(camera.axes) == pytest.approx(1.0)


def test_the_scene_follows_a_pan(camera):
    held = camera.target
    camera.pan(30, -20)
    assert_allclose(camera.project(held), (480, 230))


def test_zoom_holds_the_point_under_the_pointer_and_has_bounds(camera):
    held = camera.target + 0.4 * camera.axes[0] - 0.3 * camera.axes[1]
    place, distance = camera.project(held), camera.distance
    camera.zoom(2.0, *place)
    assert camera.distance == pytest.approx(distance / 2)
    camera.zoom(1e30, *place)
    assert camera.distance > 0.01
    assert_allclose(camera.project(held), place)


def test_an_unknown_view_is_refused(camera):
    with pytest.raises(MetError, match="did you mean 'front'"):
        camera.look_from("frnt")

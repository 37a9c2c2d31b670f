"""Where the key light stands, and what it sees."""

import numpy as np

from met_gui.model.geometry import Array, rotation_onto
from met_gui.scene.mesh import unit

# In the stage's axes. Over a floor it is high, to keep the shadow under the arm.
_LAMP = unit(np.array([-0.10, -0.42, 0.90]))
_SUN = unit(np.array([-0.15, -0.70, 0.70]))


def key_light(stage: Array, has_floor: bool) -> Array:
    """Return the world direction toward the light."""
    return stage @ (_LAMP if has_floor else _SUN)


def light_view(light: Array, outline: Array) -> Array:
    """Return the projection along the light that puts the outline within the cube from -1 to 1."""
    view = rotation_onto((-light[0], -light[1], -light[2])).T
    points = outline @ view[:3, :3].T
    half = 0.56 * max(float(np.ptp(points, axis=0).max()), 1e-6)
    view[:3, 3] = -(points.min(axis=0) + points.max(axis=0)) / 2
    view[:3] /= half
    return view


def floor_shadow_view(light: Array, stage: Array, height: float, outline: Array, blur: float) -> tuple[Array, Array]:
    """Return the projection onto the patch of floor that the shadow may reach, and the patch's place.

    The first matrix takes a world point to the patch (x and y from -1 to 1) and its height over the floor (z, [m]).
    The second takes the patch's x and y back to the world. ``blur`` [m] is the margin that soft edges need.
    """
    slant = stage.T @ light
    cast = np.eye(4)
    cast[:3, :3] = stage.T
    cast[2, 3] = -height
    cast[:2] -= np.outer(slant[:2] / slant[2], cast[2])
    points = outline @ cast[:2, :3].T + cast[:2, 3]
    centre, half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.53 * np.ptp(points, axis=0) + blur
    cast[:2, 3] -= centre
    cast[:2] /= half[:, None]
    patch = np.eye(4)
    patch[:3, :3] = stage * (*half, 1.0)
    patch[:3, 3] = stage @ np.array([*centre, height])
    return cast, patch

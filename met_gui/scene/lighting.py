"""The view's colours, in sRGB, and its key light and shadow projections."""

from dataclasses import dataclass

import numpy as np

from met_gui.model.geometry import Array, rotation_onto
from met_gui.scene.mesh import unit

Rgb = tuple[float, float, float]

# Vermilion, bluish green and blue: the customary hues, in shades that colour-blind readers can tell apart.
AXIS_COLOURS: tuple[Rgb, Rgb, Rgb] = ((0.91, 0.38, 0.20), (0.10, 0.70, 0.52), (0.27, 0.56, 0.96))


@dataclass(frozen=True, slots=True)
class Palette:
    """The colours of one theme of the view."""

    background: Rgb
    floor: Rgb
    grid: Rgb
    shadow_opacity: float
    ambient: float  # how much light comes from all round
    selection: Rgb = (0.25, 0.68, 1.0)
    marker: Rgb = (0.72, 0.90, 1.0)
    ghost: Rgb = (1.0, 0.72, 0.30)
    trail: Rgb = (0.30, 0.88, 0.72)
    constraint: Rgb = (0.96, 0.90, 0.35)
    force: Rgb = (1.0, 0.52, 0.42)
    alarm: Rgb = (1.0, 0.36, 0.30)
    inertia: Rgb = (0.84, 0.62, 0.95)


DARK = Palette((0.075, 0.085, 0.105), (0.20, 0.22, 0.255), (0.40, 0.44, 0.50), 0.62, 0.9)
LIGHT = Palette(
    (0.85, 0.87, 0.90),
    (0.955, 0.96, 0.97),
    (0.62, 0.66, 0.72),
    0.36,
    1.0,
    selection=(0.0, 0.45, 0.85),
    marker=(0.0, 0.25, 0.55),
    ghost=(0.90, 0.52, 0.05),
    trail=(0.0, 0.55, 0.42),
    constraint=(0.45, 0.36, 0.0),
    force=(0.76, 0.18, 0.06),
    alarm=(0.80, 0.08, 0.08),
    inertia=(0.52, 0.22, 0.68),
)
SPACE = Palette((0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0, 0.62)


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

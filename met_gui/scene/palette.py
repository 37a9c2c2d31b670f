"""The view's colours, in sRGB."""

from dataclasses import dataclass

Rgb = tuple[float, float, float]

# Vermilion, bluish green and blue: the customary hues, in shades that colour-blind readers can tell apart.
AXIS_COLOURS: tuple[Rgb, Rgb, Rgb] = ((0.91, 0.38, 0.20), (0.10, 0.70, 0.52), (0.27, 0.56, 0.96))


@dataclass(frozen=True, slots=True)
class Palette:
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
    inertia=(0.52, 0.22, 0.68),
)
SPACE = Palette((0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0, 0.62)

"""What makes a link flexible."""

from dataclasses import dataclass

from met_gui.model.geometry import Vector

MOST_ELEMENTS = 32


@dataclass(frozen=True, slots=True)
class Beam:
    """A straight beam in the link's frame. The link's own mass is spread along it, and its joint holds ``start``."""

    start: Vector
    end: Vector
    bending: tuple[float, float]  # EI [N·m²] about the beam's y and z axes
    torsion: float  # GJ [N·m²]
    damping: float = 0.01  # the ratio at damping_hz; it grows in proportion to frequency
    damping_hz: float | None = None  # by default the first frequency of the link alone, clamped at its start
    elements: int = 8
    y_axis: Vector | None = None  # by default the link's y axis, or its z axis if the beam lies nearer to y

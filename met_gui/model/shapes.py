"""What a link looks like. Lengths are in metres; each primitive is centred on its origin."""

from dataclasses import dataclass
from pathlib import Path

from met_gui.model.geometry import IDENTITY, Placement, Vector

Colour = tuple[float, float, float, float]  # sRGB and opacity, each 0 to 1


@dataclass(frozen=True, slots=True)
class Box:
    size: Vector
    top_size: tuple[float, float] | None = None  # x and y at the +z face, for a tapered box


@dataclass(frozen=True, slots=True)
class Cylinder:
    """Along z."""

    radius: float
    length: float
    top_radius: float | None = None  # at the +z face, for a cone


@dataclass(frozen=True, slots=True)
class Sphere:
    radius: float


@dataclass(frozen=True, slots=True)
class MeshFile:
    path: Path  # absolute; the file may be missing
    scale: Vector = (1.0, 1.0, 1.0)  # a negative entry mirrors


Shape = Box | Cylinder | Sphere | MeshFile


@dataclass(frozen=True, slots=True)
class Visual:
    shape: Shape
    origin: Placement = IDENTITY  # in the link's frame
    colour: Colour | None = None


@dataclass(frozen=True, slots=True)
class Obstacle:
    """A box, sphere or cylinder that is fixed in the world."""

    name: str
    visual: Visual

"""What the root link rides on."""

from dataclasses import dataclass
from typing import Literal

from met_gui.model.geometry import NO_INERTIA, ZERO, Inertia, Vector

BaseKind = Literal["fixed", "rail", "floating"]
BASE_KINDS: tuple[BaseKind, ...] = ("fixed", "rail", "floating")


@dataclass(frozen=True, slots=True)
class Rail:
    """A smooth path through the points. Travel is measured along their chords, from the one nearest the origin."""

    points: tuple[Vector, ...] = ((-10.0, 0.0, 0.0), (0.0, 0.0, 0.0), (10.0, 0.0, 0.0))
    rate_limit: float = 0.25  # [m/s]
    acceleration_limit: float = 0.25  # [m/s²]


@dataclass(frozen=True, slots=True)
class Base:
    kind: BaseKind = "fixed"
    # A vehicle that moves with the root link, besides that link's own mass. In the root link's frame.
    mass: float = 0.0
    com: Vector = ZERO
    inertia: Inertia = NO_INERTIA
    rail: Rail = Rail()

"""What a model says about contact: its materials and floor, the touches that it intends, and its fixtures and ports."""

import math
from dataclasses import dataclass, field

from met_gui.model.geometry import IDENTITY, Material, Placement, Visual
from met_gui.model.structure import WORLD

FLOOR, VEHICLE, ANYTHING = "floor", "vehicle", "*"  # names that an intended touch may use


@dataclass(frozen=True, slots=True)
class Contact:
    """A model's contact settings."""

    solid: bool = True  # otherwise everything passes through everything, and no clearance is measured
    material: Material = field(default_factory=Material)
    floor: float | None = None  # the height of a solid floor, along the model's up
    intended: tuple[tuple[str, str], ...] = ()  # the pairs that may touch without a fault
    left_out: tuple[tuple[str, str], ...] = ()  # pairs of links that pass through each other


@dataclass(frozen=True, slots=True)
class Capture:
    """The envelope within which a fixture can be grappled or a port can latch, and how it then takes hold.

    The defaults are those reported for the Shuttle's end effector; see docs/berthing.md.
    """

    offset: float = 0.1  # [m]
    angle: float = math.radians(15.0)
    speed: float = 0.031  # [m/s]
    snare_time: float = 3.0  # [s] in which its stiffness rises from nothing
    rigidise_time: float = 20.0  # [s] in which it then pulls the two frames together, and becomes rigid
    stiffness: float | None = None  # [N/m] once it has snared; by default one that suits the masses

    @property
    def limits(self) -> tuple[float, float, float, float]:
        """The greatest distance, angle, speed and rate of turn. A faster turn would cross the angle while it snares."""
        return self.offset, self.angle, self.speed, self.angle / self.snare_time


@dataclass(frozen=True, slots=True)
class PayloadGeometry:
    """The shapes and fittings of a payload that a model offers, in the payload's frame."""

    payload: str  # its name
    visuals: tuple[Visual, ...] = ()
    collisions: tuple[Visual, ...] = ()
    fixture: Capture | None = None  # at the payload's own frame
    berth: Placement = IDENTITY  # the frame that meets a port's
    start: Placement | None = None  # its pose in the world, if it is there from the start
    parked: bool = False  # it stays at that pose until it is grappled

    @property
    def drawn(self) -> tuple[Visual, ...]:
        return self.visuals or self.collisions

    @property
    def solid(self) -> tuple[Visual, ...]:
        return self.collisions or self.visuals


@dataclass(frozen=True, slots=True)
class Port:
    """A berthing port: solid guides, and latches that pull a payload's ``berth`` frame onto its own."""

    name: str
    frame: str = WORLD  # that carries it
    origin: Placement = IDENTITY  # in that frame
    guides: tuple[Visual, ...] = ()  # in the port's own frame
    latches: Capture = field(default_factory=Capture)

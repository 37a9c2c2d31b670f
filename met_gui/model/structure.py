"""The parts of a model besides its links and joints: the base, beams, constraints, springs, torques and payloads."""

from dataclasses import dataclass
from typing import Literal

from met_gui.model.geometry import IDENTITY, NO_INERTIA, Z_AXIS, ZERO, Inertia, Placement, Vector, Visual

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
    """The mounting of the root link: fixed, on a rail, or floating."""

    kind: BaseKind = "fixed"
    # A vehicle that moves with the root link, besides that link's own mass. In the root link's frame.
    mass: float = 0.0
    com: Vector = ZERO
    inertia: Inertia = NO_INERTIA
    rail: Rail = Rail()
    collisions: tuple[Visual, ...] = ()  # the vehicle's solid shapes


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


WORLD = "world"  # the ground's frame, unless the model has a frame of that name
DIRECTIONS = ("x", "y", "z", "rx", "ry", "rz")

ConstraintKind = Literal["weld", "ball", "hinge", "slide", "surface", "directions"]
# What each kind holds, in axes whose z is the constraint's axis.
HELD: dict[ConstraintKind, tuple[str, ...]] = {
    "weld": DIRECTIONS,
    "ball": ("x", "y", "z"),
    "hinge": ("x", "y", "z", "rx", "ry"),
    "slide": ("x", "y", "rx", "ry", "rz"),
    "surface": ("z",),  # it only pushes
    "directions": (),
}
_SLOTS = range(1, 17)  # a run can have so many payloads, constraints and grapples of its own at once
# Constraints that a run can make for itself. A model's own must have other names.
SPARE_CONSTRAINTS = tuple(f"contact{number}" for number in _SLOTS)
GRAPPLES = tuple(f"grapple{number}" for number in _SLOTS)


@dataclass(frozen=True, slots=True)
class Constraint:
    """A kinematic constraint that holds ``frame`` to an anchor fixed in ``other``."""

    name: str
    kind: ConstraintKind
    frame: str
    other: str = WORLD
    anchor: Placement | None = IDENTITY  # in the other frame; None is wherever the frame is when it takes hold
    axis: Vector = Z_AXIS  # in the other frame's axes: a hinge's or slide's, or a surface's outward normal
    directions: tuple[str, ...] = ()  # those held by the kind "directions"
    friction: float = 0.0  # a surface's coefficient
    active: bool = True  # at the start

    @property
    def held(self) -> tuple[str, ...]:
        return HELD[self.kind] or self.directions


@dataclass(frozen=True, slots=True)
class Spring:
    """A linear spring and damper between the origins of two frames."""

    name: str
    frame: str
    other: str
    stiffness: float  # [N/m]
    rest_length: float = 0.0  # [m]
    damping: float = 0.0  # [N·s/m]


@dataclass(frozen=True, slots=True)
class Torque:
    """A constant moment on ``frame``, in the axes of ``other``, which takes the reaction."""

    name: str
    frame: str
    moment: Vector  # [N·m]
    other: str = WORLD


PAYLOAD_FRAMES = tuple(f"payload{number}" for number in _SLOTS)


@dataclass(frozen=True, slots=True)
class Payload:
    """A rigid body that the tool can hold. Its frame is its grapple fixture, which meets the tool's frame."""

    mass: float = 0.0  # [kg]
    com: Vector = ZERO  # [m]
    inertia: Inertia = NO_INERTIA  # about the centre of mass
    name: str = ""
    held: bool = False  # by the tool, from the start. Otherwise a model only offers it.

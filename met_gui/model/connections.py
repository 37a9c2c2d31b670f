"""What joins two frames besides the joints of the tree: constraints, springs and constant torques."""

from dataclasses import dataclass
from typing import Literal

from met_gui.model.geometry import IDENTITY, Placement, Vector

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
# Constraints that a run can make for itself. A model's own must have other names.
SPARE_CONSTRAINTS = ("contact1", "contact2", "contact3", "contact4")
GRAPPLES = ("grapple1", "grapple2", "grapple3", "grapple4")


@dataclass(frozen=True, slots=True)
class Constraint:
    """Holds ``frame`` to an anchor that rides on ``other``."""

    name: str
    kind: ConstraintKind
    frame: str
    other: str = WORLD
    anchor: Placement | None = IDENTITY  # in the other frame; None is wherever the frame is when it takes hold
    axis: Vector = (0.0, 0.0, 1.0)  # in the other frame's axes: a hinge's or slide's, or a surface's outward normal
    directions: tuple[str, ...] = ()  # those held by the kind "directions"
    friction: float = 0.0  # a surface's coefficient
    active: bool = True  # at the start

    @property
    def held(self) -> tuple[str, ...]:
        return HELD[self.kind] or self.directions


@dataclass(frozen=True, slots=True)
class Spring:
    """Between the origins of two frames."""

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

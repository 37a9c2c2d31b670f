"""A load held at the tool, for analysis."""

from dataclasses import dataclass, replace

from met_gui.dynamics.mechanism import checked_vector
from met_gui.errors import MetError
from met_gui.model.geometry import IDENTITY, ZERO, Vector
from met_gui.model.limits import LARGEST_LENGTH, LARGEST_VALUE
from met_gui.model.manipulator import Joint, Link, Manipulator
from met_gui.simulation.checks import checked_number


@dataclass(frozen=True, slots=True)
class Payload:
    """A rigid body fixed to the tool. The gravity feed-forward is taken to know of it."""

    mass: float = 0.0  # [kg]
    com: Vector = ZERO  # [m] in the tool's frame
    inertia: Vector = ZERO  # [kg·m²] about the centre of mass, along the tool's axes

    def __post_init__(self) -> None:
        com = checked_vector("the payload's centre of mass", self.com, 3).tolist()
        inertia = checked_vector("the payload's inertia", self.inertia, 3).tolist()
        checked_number("the distance to the payload's centre of mass", max(map(abs, com)), 0.0, LARGEST_LENGTH, "m")
        for moment in inertia:
            checked_number("the payload's inertia", moment, 0.0, LARGEST_VALUE, "kg·m²")
        object.__setattr__(self, "mass", checked_number("the payload's mass", self.mass, 0.0, LARGEST_VALUE, "kg"))
        object.__setattr__(self, "com", tuple(com))
        object.__setattr__(self, "inertia", tuple(inertia))

    def describe(self) -> str:
        return "no payload" if self == NO_PAYLOAD else f"a payload of {self.mass:g} kg"


NO_PAYLOAD = Payload()


def checked_payload(payload: "Payload | float") -> Payload:
    """Return the payload. A bare number is a point mass at the tool."""
    if isinstance(payload, str | tuple | list | dict):
        raise MetError(f"a payload is a mass in kg or a Payload(mass, com, inertia), not {payload!r}")
    return payload if isinstance(payload, Payload) else Payload(payload)


def with_payload(model: Manipulator, payload: Payload) -> Manipulator:
    """Return the model with the payload as one more fixed link."""
    if payload == NO_PAYLOAD:
        return model
    taken = {link.name for link in model.links} | {j.name for j in model.joints} | {f.name for f in model.frames}
    name = "payload"
    while name in taken:
        name += "_"
    parent, origin = next(((f.link, f.origin) for f in model.frames if f.name == model.tool), (model.tool, IDENTITY))
    link = Link(name, payload.mass, payload.com, (*payload.inertia, 0.0, 0.0, 0.0))
    return replace(
        model, links=(*model.links, link), joints=(*model.joints, Joint(name, "fixed", parent, name, origin))
    )

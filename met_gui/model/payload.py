"""A rigid body that the tool can hold."""

from dataclasses import dataclass

from met_gui.model.geometry import NO_INERTIA, ZERO, Inertia, Vector

PAYLOAD_FRAMES = ("payload1", "payload2", "payload3", "payload4")  # so many can be in a run at once


@dataclass(frozen=True, slots=True)
class Payload:
    """Its frame is its grapple fixture, which meets the tool's frame when it is held."""

    mass: float = 0.0  # [kg]
    com: Vector = ZERO  # [m]
    inertia: Inertia = NO_INERTIA  # about the centre of mass
    name: str = ""
    held: bool = False  # by the tool, from the start. Otherwise a model only offers it.

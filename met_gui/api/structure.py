"""Simulation's methods for the base, payloads, constraints, beams and force control."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from met_gui.api.arguments import checked_inertia, flag, named, plain, triple
from met_gui.engine.commands import SetRates
from met_gui.engine.engine import Engine
from met_gui.errors import MetError
from met_gui.features.contact.commands import IntendTouch
from met_gui.features.contact.readback import Touch, touches
from met_gui.features.force_control.commands import SLIDING_SPEED, EndPress, Press, Slide
from met_gui.features.structure import commands
from met_gui.features.structure.readback import structure_of
from met_gui.files.parameters import checked_number
from met_gui.model.geometry import NO_INERTIA, ZERO, Placement
from met_gui.model.manipulator import offered_payload
from met_gui.model.structure import PAYLOAD_FRAMES, SPARE_CONSTRAINTS, WORLD, BaseKind, Constraint, Payload


class StructureMixin:
    """The structure's methods of ``Simulation``. An inertia is a 3×3 tensor, its three moments or its six entries."""

    _engine: Engine

    def set_rates(self, rates: Mapping[str, float]) -> None:
        """Set joints going at once, as a start for free motion."""
        self._engine.submit(SetRates(plain(rates)))

    def set_base(
        self, kind: BaseKind, *, mass: float | None = None, com: ArrayLike = ZERO, inertia: ArrayLike = NO_INERTIA
    ) -> None:
        """Choose "fixed", "rail" or "floating". With a mass, give the base another vehicle too."""
        self._engine.submit(
            commands.SetBase(named("the kind", kind), mass, triple("com", com), checked_inertia(inertia))
        )

    def move_base(self, travel: float) -> None:
        """Drive the base along its rail."""
        self._engine.submit(commands.MoveBase(travel))

    def set_flexible(self, flexible: bool) -> None:
        self._engine.submit(commands.SetFlexible(flag("flexible", flexible)))

    def set_beam(
        self, link: str, *, bending: ArrayLike | None = None, torsion: float | None = None, damping: float | None = None
    ) -> None:
        """Change a flexible link's EI (one value, or one about each of its y and z), GJ or damping ratio."""
        self._engine.blueprint.beam_coordinates(named("the link", link))
        now = structure_of(self._engine.readback).beams[link]
        given = np.ravel(np.array(now.bending if bending is None else bending, object)).tolist()
        pair = tuple(given * 2 if len(given) == 1 else given)
        settings = now.torsion if torsion is None else torsion, now.damping if damping is None else damping
        self._engine.submit(commands.SetBeam(link, pair, *settings))

    def add_payload(
        self,
        payload: str | float,
        inertia: ArrayLike | None = None,
        com: ArrayLike = ZERO,
        *,
        held: bool = False,
        parked: bool = False,
        known: bool = False,
        frame: str | None = None,
        xyz: ArrayLike = ZERO,
        rpy: ArrayLike = ZERO,
        velocity: ArrayLike = ZERO,
        spin: ArrayLike = ZERO,
    ) -> str:
        """Add a free body, by the name of one that the model offers or by its mass. Return the name of its frame.

        It is placed and set going relative to ``frame``, by default the tool. A parked one waits to be grappled.
        The controller counts it while it is held only if it is ``known``.
        """
        if isinstance(payload, str):
            if inertia is not None or any(triple("com", com)):
                raise MetError(f"{payload} has its own centre of mass and inertia; give a mass instead, to choose them")
            body = offered_payload(self._engine.model, payload)
        else:
            mass = checked_number("the payload's mass", payload)
            body = Payload(mass, triple("com", com), checked_inertia(NO_INERTIA if inertia is None else inertia))
        place = Placement(triple("xyz", xyz), triple("rpy", rpy))
        motion = triple("velocity", velocity), triple("spin", spin)
        command = commands.AddPayload(
            replace(body, held=flag("held", held)),
            "",
            frame,
            place,
            *motion,
            flag("parked", parked),
            flag("known", known),
        )
        with self._engine.lock:
            command = command.settled(self._engine.context())
            self._engine.submit(command)
        return command.name

    def remove_payload(self, name: str = PAYLOAD_FRAMES[0]) -> None:
        self._engine.submit(commands.RemovePayload(named("the payload", name)))

    def grapple(
        self,
        name: str | None = None,
        frame: str | None = None,
        *,
        reach: float = commands.GRAPPLE_REACH,
        fixture: ArrayLike = ZERO,
        known: bool = False,
    ) -> None:
        """Capture a payload, by default the nearest, with the tool or another frame. ``fixture`` is on the payload.

        If it is ``known``, the controller is told what it holds until the release.
        """
        where = named("the payload", name), frame, reach, triple("fixture", fixture)
        self._engine.submit(commands.Grapple(*where, flag("known", known)))

    def latch(self, port: str, name: str | None = None) -> None:
        """Have a port's latches take a payload, by default the nearest. ``set_constraint(port, False)`` opens them."""
        self._engine.submit(commands.Latch(named("the port", port), named("the payload", name)))

    def intend_touch(self, first: str, second: str) -> None:
        """Let two links, obstacles or payloads touch without a fault. "floor" is the floor, and "*" anything."""
        self._engine.submit(IntendTouch(named("the first", first), named("the second", second)))

    @property
    def touches(self) -> list[Touch]:
        """The solids that press on each other now, hardest first."""
        return touches(self._engine.blueprint, self._engine.readback.parts)

    def set_known_payload(self, mass: float, com: ArrayLike = ZERO) -> None:
        """Tell the controller what the tool holds: a mass [kg] at a point of the tool's frame, or 0 for nothing."""
        self._engine.submit(commands.SetKnownPayload(mass, triple("com", com)))

    def release(self, name: str | None = None, frame: str | None = None, *, park: bool = False) -> None:
        self._engine.submit(commands.Release(named("the payload", name), frame, flag("park", park)))

    def constrain(
        self,
        kind: str | Sequence[str],
        frame: str | None = None,
        other: str = WORLD,
        *,
        axis: ArrayLike = (0.0, 0.0, 1.0),
        xyz: ArrayLike | None = None,
        rpy: ArrayLike | None = None,
        friction: float = 0.0,
    ) -> str:
        """Hold a frame, by default the tool, to another. Return the constraint's name.

        ``kind`` is "weld", "ball", "hinge", "slide", "surface", or a list of directions from x, y, z, rx, ry and rz.
        It holds the frame where it is, unless ``xyz`` or ``rpy`` places the anchor in the other frame.
        """
        anchor = None
        if xyz is not None or rpy is not None:
            anchor = Placement(triple("xyz", ZERO if xyz is None else xyz), triple("rpy", ZERO if rpy is None else rpy))
        how: Any = ("directions", tuple(kind)) if isinstance(kind, list | tuple) else (str(kind), ())
        ends = self._engine.model.tool if frame is None else str(frame), str(other)
        constraint = Constraint(
            "", how[0], *ends, anchor, triple("axis", axis), how[1], checked_number("friction", friction)
        )
        with self._engine.lock:
            command = commands.Constrain(constraint).settled(self._engine.context())
            self._engine.submit(command)
        return command.constraint.name

    def set_constraint(self, name: str, active: bool) -> None:
        """Open a constraint, or close one of the model's."""
        self._engine.submit(commands.SwitchConstraint(named("the constraint", name), flag("active", active)))

    def press(self, force: float | None, surface: str = SPARE_CONSTRAINTS[0]) -> None:
        """Press on a surface with a force, under operational-space control. ``None`` gives the joints back."""
        self._engine.submit(EndPress() if force is None else Press(named("the surface", surface), force))

    def slide(self, offset: ArrayLike, speed: float = SLIDING_SPEED) -> None:
        """While pressing, move along the surface by an offset in world axes."""
        self._engine.submit(Slide(triple("offset", offset), speed))

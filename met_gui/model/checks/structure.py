"""Validation of bases, beams, constraints, springs, torques and payloads, from a file or during a run.

Each error names the part. ``frames`` gives the link of every frame, as ``frame_links`` does.
"""

import math
from collections.abc import Mapping
from itertools import pairwise
from numbers import Integral

import numpy as np

from met_gui.errors import MetError, unknown_name, within
from met_gui.model import limits
from met_gui.model.geometry import Array, Inertia, Vector, inertia_tensor, principal_moments
from met_gui.model.limits import (
    LARGEST_LENGTH,
    SMALLEST_VALUE,
    require_across,
    require_direction,
    require_distinct_names,
    require_each,
    require_point,
    require_range,
)
from met_gui.model.manipulator import Link, Manipulator
from met_gui.model.structure import (
    BASE_KINDS,
    DIRECTIONS,
    GRAPPLES,
    HELD,
    MOST_ELEMENTS,
    SPARE_CONSTRAINTS,
    WORLD,
    Base,
    Constraint,
    Payload,
    Rail,
    Spring,
    Torque,
)

_ROUNDING = 1e-6  # as a share of the largest moment: a thin rod or plate lies exactly on the bound
_SHORTEST = 1e-6  # [m] of a beam or a stretch of rail


def frame_links(manipulator: Manipulator) -> dict[str, str]:
    return {link.name: link.name for link in manipulator.links} | {f.name: f.link for f in manipulator.frames}


def check_structure(manipulator: Manipulator) -> None:
    """Check all such parts of a model whose tree and frames are sound."""
    check_base(manipulator.base)
    _check_floating_mass(manipulator)
    _check_beams(manipulator)
    for kind, parts, most in (
        ("constraint", manipulator.constraints, limits.MOST_CONSTRAINTS),
        ("spring", manipulator.springs, limits.MOST_SPRINGS),
        ("torque", manipulator.torques, limits.MOST_TORQUES),
        ("payload", manipulator.payloads, limits.MOST_PAYLOADS),
        ("port", manipulator.ports, limits.MOST_PORTS),
    ):
        if len(parts) > most:
            raise MetError(f"the model has {len(parts):,} {kind}s and MET takes {most}; remove some")
        require_distinct_names(kind, (part.name for part in parts))
    frames = frame_links(manipulator)
    joints = {joint.name for joint in (*manipulator.joints, *manipulator.moving_joints)}
    for constraint in manipulator.constraints:
        if constraint.name in joints:
            raise MetError(f"constraint {constraint.name!r}: a joint has the same name; rename one")
        if constraint.name in (*SPARE_CONSTRAINTS, *GRAPPLES):
            raise MetError(f"constraint {constraint.name!r}: the name is kept for those made during a run; rename it")
        check_constraint(constraint, frames)
    for port in manipulator.ports:
        if port.name in {*joints, *SPARE_CONSTRAINTS, *GRAPPLES, *(each.name for each in manipulator.constraints)}:
            raise MetError(f"port {port.name!r}: a joint or a constraint has the same name; rename it")
        if port.frame not in {*frames, WORLD}:
            raise unknown_name("frame", port.frame, [*frames, WORLD]).at(f"port {port.name!r}")
    for spring in manipulator.springs:
        check_spring(spring, frames)
    for torque in manipulator.torques:
        check_torque(torque, frames)
    for payload in manipulator.payloads:
        check_payload(payload)
    held = [payload.name for payload in manipulator.payloads if payload.held]
    if len(held) > 1:
        raise MetError(f"the payloads {held[0]!r} and {held[1]!r} are both held, but the tool holds one; choose one")


def check_base(base: Base) -> None:
    with within("base"):
        if base.kind not in BASE_KINDS:
            raise unknown_name("kind", base.kind, BASE_KINDS)
        require_range("mass", base.mass, 0, unit="kg")
        _check_body(base.com, base.inertia)
        if base.mass == 0 and any(base.inertia):
            raise MetError("it has an inertia but no mass; give its mass too")
        with within("rail"):
            _check_rail(base.rail)


def _check_rail(rail: Rail) -> None:
    if not 2 <= len(rail.points) <= limits.MOST_RAIL_POINTS:
        raise MetError(f"the number of points is {len(rail.points):,}; give 2 to {limits.MOST_RAIL_POINTS}")
    for point in rail.points:
        require_point("a point", point)
    for number, (first, second) in enumerate(pairwise(rail.points), 1):
        if math.dist(first, second) < _SHORTEST:
            raise MetError(f"points {number} and {number + 1} are the same; remove one")
    require_range("rate_limit", rail.rate_limit, SMALLEST_VALUE, unit="m/s")
    require_range("acceleration_limit", rail.acceleration_limit, SMALLEST_VALUE, unit="m/s²")


def _check_floating_mass(manipulator: Manipulator) -> None:
    if manipulator.base.kind != "floating" or manipulator.base.mass:
        return
    riders = {manipulator.root.name}
    for joint in manipulator.joints_from_root:
        if joint.kind == "fixed" and joint.parent in riders:
            riders.add(joint.child)
    if not any(link.mass for link in manipulator.links if link.name in riders):
        raise MetError(
            f"base: it floats, but neither it nor the root link {manipulator.root.name!r} has mass; "
            "give the base a mass and an inertia"
        )


def _check_body(com: Vector, inertia: Inertia) -> None:
    require_point("the centre of mass", com)
    require_each("the inertia", inertia, unit="kg·m²")
    if fault := inertia_fault(*principal_moments([inertia])[0]):
        raise MetError(f"no body has this inertia: {fault}; correct it")


def check_payload(payload: Payload) -> None:
    with within(f"payload {payload.name!r}" if payload.name else "payload"):
        require_range("mass", payload.mass, SMALLEST_VALUE, unit="kg")
        _check_body(payload.com, payload.inertia)
        least, _, most = principal_moments([payload.inertia])[0]
        if least <= 1e-12 * most:
            raise MetError(
                "a free body needs inertia about every axis; give three moments above zero, "
                "its size or its gyration_radius"
            )


def _check_beams(manipulator: Manipulator) -> None:
    for link in manipulator.links:
        check_beam(link, root=manipulator.root.name)
    elements = sum(link.beam.elements for link in manipulator.links if link.beam)
    if elements > limits.MOST_BEAM_ELEMENTS:
        raise MetError(
            f"the beams have {elements:,} elements in all and MET takes {limits.MOST_BEAM_ELEMENTS}; use fewer"
        )


def check_beam(link: Link, root: str | None = None) -> None:
    """Check the link's beam, if it has one. ``root`` names the model's root link."""
    if (beam := link.beam) is None:
        return
    with within(f"the beam of link {link.name!r}"):
        if link.name == root:
            raise MetError("the root link cannot bend; put the beam on a link of its own, with a fixed joint")
        if not link.mass > 0:
            raise MetError("the link has no mass to spread along it; give the link a mass")
        require_point("from", beam.start)
        require_point("to", beam.end)
        if math.dist(beam.start, beam.end) < _SHORTEST:
            raise MetError("it has no length, since from and to are the same point; move one")
        for stiffness in beam.bending:
            require_range("the bending stiffness EI", stiffness, SMALLEST_VALUE, unit="N·m²")
        require_range("the torsional stiffness GJ", beam.torsion, SMALLEST_VALUE, unit="N·m²")
        require_range("the damping ratio", beam.damping, 0, limits.LARGEST_BEAM_DAMPING)
        if beam.damping_hz is not None:
            require_range("damping_hz", beam.damping_hz, SMALLEST_VALUE)
        count = beam.elements
        if isinstance(count, bool) or not isinstance(count, Integral) or not 1 <= count <= MOST_ELEMENTS:
            require_range("elements", count, 1, MOST_ELEMENTS)
            raise MetError(f"elements is {count!r}; give a whole number")
        _require_mass_along(link, np.subtract(beam.end, beam.start), beam.start, beam.elements)
        if beam.y_axis is not None:
            require_across("y_axis", beam.y_axis, "the beam", tuple(np.subtract(beam.end, beam.start)))


def _require_mass_along(link: Link, span: Array, start: Vector, elements: int) -> None:
    """A beam that misses its link, or is far longer, would bend nothing."""
    length, tensor = float(np.linalg.norm(span)), inertia_tensor(link.inertia)
    along = span / length
    spread = np.trace(tensor) / 2 - along @ tensor @ along  # ∫s²dm along the beam, from the centre of mass
    reach = np.subtract(link.com, start) @ along + math.sqrt(max(0.0, 3 * spread / link.mass))
    if reach < min(0.5 / elements, 0.1) * length:
        raise MetError(
            f"it is {length:g} m long, but the link's mass ends about {max(reach, 0.0):.3g} m along it; "
            "check from and to, which are in metres, and the link's com"
        )


def _check_ends(frame: str, other: str, frames: Mapping[str, str]) -> None:
    if frame not in frames:
        if frame == WORLD:
            raise MetError(f"frame is {WORLD!r}, which cannot move; swap frame and other")
        raise unknown_name("frame", frame, frames)
    if other not in frames and other != WORLD:
        raise unknown_name("frame", other, [WORLD, *frames])
    if frames[frame] == frames.get(other):
        raise MetError(
            f"{frame!r} and {other!r} are both on the link {frames[frame]!r}, so nothing can act between them; "
            "choose frames on two links"
        )


def check_constraint(constraint: Constraint, frames: Mapping[str, str]) -> None:
    kind, directions = constraint.kind, constraint.directions
    with within(f"constraint {constraint.name!r}" if constraint.name else "constraint"):
        if kind not in HELD:
            raise unknown_name("kind", kind, HELD)
        _check_ends(constraint.frame, constraint.other, frames)
        if constraint.anchor:
            require_point("the anchor's xyz", constraint.anchor.xyz)
            require_each("the anchor's rpy", constraint.anchor.rpy, unit="rad")
        require_direction("the axis", constraint.axis)
        for direction in directions:
            if direction not in DIRECTIONS:
                raise MetError(f"unknown direction {direction!r}; choose from {', '.join(DIRECTIONS)}")
            if directions.count(direction) > 1:
                raise MetError(f"the direction {direction!r} is given twice; keep one")
        if kind == "directions" and not directions:
            raise MetError(f"it holds nothing; give directions, from {', '.join(DIRECTIONS)}")
        if kind != "directions" and directions:
            raise MetError(f'a {kind} has its own directions; leave them out, or choose the kind "directions"')
        require_range("friction", constraint.friction, 0, limits.LARGEST_FRICTION)
        if constraint.friction and kind != "surface":
            raise MetError("only a surface has friction; leave it out")


def check_spring(spring: Spring, frames: Mapping[str, str]) -> None:
    with within(f"spring {spring.name!r}"):
        _check_ends(spring.frame, spring.other, frames)
        require_range("stiffness", spring.stiffness, 0, unit="N/m")
        require_range("rest_length", spring.rest_length, 0, LARGEST_LENGTH, "m")
        require_range("damping", spring.damping, 0, unit="N·s/m")


def check_torque(torque: Torque, frames: Mapping[str, str]) -> None:
    with within(f"torque {torque.name!r}"):
        _check_ends(torque.frame, torque.other, frames)
        require_each("the moment", torque.moment, unit="N·m")


def inertia_fault(least: float, middle: float, most: float) -> str | None:
    slack = _ROUNDING * abs(most)
    if least < -slack:
        return f"no principal moment may be negative, and one is {least:.4g} kg·m²"
    if least + middle < most - slack:
        return f"its principal moments break the triangle inequality ({least:.4g} + {middle:.4g} < {most:.4g})"
    return None

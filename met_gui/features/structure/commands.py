"""Commands for the base, the beams, payloads and constraints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, cast

from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.connections import constraint_records
from met_gui.engine.commands import Command, Context, Reset
from met_gui.engine.commands.base import Spelling
from met_gui.engine.feature import Blueprint
from met_gui.engine.operations import WAKE_CONTACT, Operation, drafted
from met_gui.errors import MetError, unknown_name, within
from met_gui.features.structure import capture
from met_gui.features.structure import state as codes
from met_gui.features.structure.channels import constraint_names
from met_gui.features.structure.readback import StructureInForce
from met_gui.features.structure.state import beam_numbers, mass_numbers, rail_travels, solid_numbers
from met_gui.files.parameters import (
    Parameter,
    checked_number,
    checked_vector,
)
from met_gui.files.toml_file import Number, Pair, Table, Triple, read_measure
from met_gui.files.toml_text import Inline
from met_gui.model.checks.structure import check_base, check_beam, check_constraint, check_payload, frame_links
from met_gui.model.geometry import IDENTITY, NO_INERTIA, ZERO, Inertia, Placement, Vector
from met_gui.model.limits import LARGEST_LENGTH, LARGEST_VALUE, require_point
from met_gui.model.manipulator import Manipulator, offered_payload
from met_gui.model.structure import (
    BASE_KINDS,
    GRAPPLES,
    PAYLOAD_FRAMES,
    SPARE_CONSTRAINTS,
    BaseKind,
    Constraint,
    Payload,
)
from met_gui.model.toml.parts import (
    BodyTable,
    PlacedTable,
    read_inertia,
    read_placement,
    repeated,
    unless,
    written_body,
    written_placement,
)
from met_gui.model.toml.structure import (
    ConstraintTable,
    PayloadTable,
    read_constraint,
    read_payload,
    written_constraint,
    written_payload,
)


def check_flexible(model: Manipulator, flexible: object) -> None:
    if flexible not in (True, False):
        raise MetError(f"flexible is True or False, not {flexible!r}")
    if flexible and not any(link.beam for link in model.links):
        raise MetError(
            f"no link of {model.name} has a beam, so none can bend; give one a [link.beam] in the model file"
        )


def with_switches(
    model: Manipulator, base: str | None, flexible: bool | None, solid: bool | None = None
) -> Manipulator:
    """``None`` leaves a switch as the model has it."""
    if base is not None:
        if not isinstance(base, str) or base not in BASE_KINDS:
            raise unknown_name("base", base, BASE_KINDS)
        model = replace(model, base=replace(model.base, kind=base))
        if base == "floating":
            Assembly(model).require_floatable(model.base)
    if flexible is not None:
        check_flexible(model, flexible)
        model = replace(model, flexible=bool(flexible))
    return model if solid is None else replace(model, contact=replace(model.contact, solid=solid))


GRAPPLE_REACH = capture.REACH
_FASTEST = 1e3  # [m/s or rad/s]
_LARGEST_TURN = 0.1  # [rad] of a free body in a step; the step cannot follow much faster tumbling


class _VehicleTable(BodyTable):
    kind: BaseKind


class _BeamSettingsTable(Table):
    link: str
    bending: Annotated[Pair, repeated(2)]
    torsion: Number
    damping: Number | None = None


class _AddPayloadTable(PayloadTable, PlacedTable):
    """A name alone is one of the model's."""

    slot: str = ""
    frame: str | None = None
    velocity: Triple = ZERO
    spin_deg_s: Triple | None = None
    spin_rad_s: Triple | None = None
    parked: bool = False
    known: bool = False
    solid: bool = True


def _slot(name: str | None) -> int:
    if name is not None and name not in PAYLOAD_FRAMES:
        raise unknown_name("payload", name, PAYLOAD_FRAMES)
    return codes.ANY if name is None else PAYLOAD_FRAMES.index(name)


def _names_in_use(context: Context) -> set[str]:
    """Of payloads and constraints, as far as the commands so far tell."""
    if Reset not in context.remembered:
        now = StructureInForce(context.blueprint, context.parts)
        context.remembered[Reset] = {*now.payloads, *now.constraints}
    return cast(set[str], context.remembered[Reset])


def _first_free(names: Sequence[str], context: Context, remedy: str) -> str:
    for name in names:
        if name not in _names_in_use(context) and name not in context.mechanism.frame_indices:
            return name
    raise MetError(f"{names[0]} to {names[-1]} are all in use; {remedy}")


def constraint_number(name: str, context: Context) -> int:
    names = constraint_names(context.blueprint)[: -len(GRAPPLES)]
    if name not in names:
        raise unknown_name("constraint", name, names)
    return names.index(name)


@dataclass(frozen=True)
class SetBase(Command):
    """Fix the base where it is, put it on its rail, or let it float. With a mass, give it another vehicle too."""

    kind: BaseKind
    mass: float | None = None
    com: Vector = ZERO
    inertia: Inertia = NO_INERTIA
    key = "base"

    def operations(self, context: Context) -> list[Operation]:
        base = context.remembered.get(SetBase) or StructureInForce(context.blueprint, context.parts).base
        if self.mass is None and (any(self.com) or any(self.inertia)):
            raise MetError("the vehicle has a centre of mass or an inertia, but no mass; give its mass too")
        if self.mass is not None:
            base = replace(
                base, mass=checked_number("the vehicle's mass", self.mass), com=self.com, inertia=self.inertia
            )
        base = replace(base, kind=self.kind)
        check_base(base)
        if self.kind == "floating":
            context.blueprint.require_floatable(base)
        context.remembered[SetBase] = base
        return drafted(
            codes.SET_BASE, BASE_KINDS.index(self.kind), (-1.0,) if self.mass is None else mass_numbers(base)
        )

    def describe(self, model: Manipulator) -> str:
        action = {"fixed": "Fix the base", "rail": "Put the base on its rail", "floating": "Let the base float"}
        return action[self.kind] + ("" if self.mass is None else f", with a vehicle of {self.mass:g} kg")

    def lasting_key(self) -> object:
        return SetBase, self.mass is None

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(table: _VehicleTable, blueprint: Blueprint, folder: Path) -> Command:
            mass = table.mass if table.given - {"kind"} else None
            return cls(table.kind, mass, table.com, read_inertia(table.inertia))

        return {cls.key: Spelling(_VehicleTable, read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        vehicle = {} if self.mass is None else written_body(self.mass, self.com, self.inertia) | {"mass": self.mass}
        return {self.key: Inline(kind=self.kind, **vehicle)}


@dataclass(frozen=True)
class MoveBase(Command):
    travel: Annotated[float, Parameter("the base's travel", "m", key="move_base_m")]  # along the rail
    refused_while_stopped = True
    key, bare = "move_base", True

    def operations(self, context: Context) -> list[Operation]:
        first, *_, last = rail_travels(context.model.base.rail)
        return [Operation(codes.MOVE_BASE, 0, (checked_number("the base's travel", self.travel, first, last, "m"),))]

    def describe(self, model: Manipulator) -> str:
        return f"Move the base to {self.travel:g} m along its rail"

    def drag_key(self) -> object:
        return MoveBase


@dataclass(frozen=True)
class SetFlexible(Command):
    flexible: bool
    key, bare = "flexible", True

    def operations(self, context: Context) -> list[Operation]:
        check_flexible(context.model, self.flexible)
        return [Operation(codes.SET_FLEXIBLE, int(self.flexible))]

    def describe(self, model: Manipulator) -> str:
        return "Let the links bend" if self.flexible else "Make the links rigid"

    def lasting_key(self) -> object:
        return SetFlexible


@dataclass(frozen=True)
class SetBeam(Command):
    link: str
    bending: tuple[float, float]  # EI [N·m²]
    torsion: float  # GJ [N·m²]
    damping: float
    key = "beam"

    def encode(self, context: Context) -> list[Operation]:
        with within(f"the beam of {self.link}"):
            return super().encode(context)

    def operations(self, context: Context) -> list[Operation]:
        link = next((link for link in context.model.links if link.name == self.link), None)
        if not (link and link.beam):
            raise unknown_name("flexible link", self.link, context.blueprint.beams)
        values = checked_vector("EI, GJ and the damping", [*self.bending, self.torsion, self.damping], 4)
        about_y, about_z, torsion, damping = values.tolist()
        beam = replace(link.beam, bending=(about_y, about_z), torsion=torsion, damping=damping)
        check_beam(replace(link, beam=beam))
        return drafted(codes.SET_BEAM, list(context.blueprint.beams).index(self.link), beam_numbers(link, beam))

    def describe(self, model: Manipulator) -> str:
        bending = " and ".join(f"{each:g}" for each in dict.fromkeys(self.bending))
        return f"Set the beam of {self.link}: EI = {bending}, GJ = {self.torsion:g} N·m², damping = {self.damping:g}"

    def lasting_key(self) -> object:
        return SetBeam, self.link

    def drag_key(self) -> object:
        return SetBeam, self.link

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(table: _BeamSettingsTable, blueprint: Blueprint, folder: Path) -> Command:
            own = next(
                (link.beam.damping for link in blueprint.arm.links if link.beam and link.name == table.link), 0.0
            )
            return cls(table.link, table.bending, table.torsion, own if table.damping is None else table.damping)

        return {cls.key: Spelling(_BeamSettingsTable, read)}


def _announced(known: bool) -> str:
    return ", and tell the controller" if known else ""


@dataclass(frozen=True)
class AddPayload(Command):
    """Put a body into the run as the frame ``name``, in place of any that is. If it is ``held``, ``frame`` grapples it.

    Its place, velocity and spin are relative to ``frame``, by default the tool, and in that frame's axes.
    """

    payload: Payload
    name: str = PAYLOAD_FRAMES[0]
    frame: str | None = None
    place: Placement = IDENTITY
    velocity: Annotated[Vector, Parameter("the payload's velocity", "m/s", -_FASTEST, _FASTEST)] = ZERO
    spin: Annotated[Vector, Parameter("the payload's spin", "rad/s", -_FASTEST, _FASTEST)] = ZERO
    parked: bool = False  # it stays still in the world until it is grappled
    known: bool = False  # the controller counts it whenever a grapple holds it
    solid: bool = True
    key = "add_payload"

    def operations(self, context: Context) -> list[Operation]:
        from scipy.spatial.transform import Rotation

        check_payload(self.payload)
        frame, slot = context.blueprint.frame_index(self.frame), _slot(self.name)
        if frame == context.blueprint.first_payload_frame + slot:
            raise MetError(f"{self.name} cannot be placed by its own frame; choose another")
        require_point("the payload's place", place := checked_vector("the payload's place", self.place.xyz, 3))
        turn = Rotation.from_euler("xyz", checked_vector("the payload's attitude", self.place.rpy, 3)).as_rotvec()
        motion = *self.velocity, *self.spin
        checked_number("the payload's spin", math.hypot(*self.spin), 0.0, _LARGEST_TURN / context.step, "rad/s")
        if self.parked and any(motion):
            raise MetError("a parked payload does not move; leave out its velocity and spin")
        numbers = [*mass_numbers(self.payload), frame, self.parked, *place, *turn.tolist(), *motion, self.known]
        is_solid = self.solid and context.model.contact.solid
        numbers += [is_solid, *solid_numbers(context.model, self.payload)]
        grapple = (
            Grapple(self.name, self.frame, 4 * LARGEST_LENGTH, at_once=True).encode(context)
            if self.payload.held
            else []
        )
        _names_in_use(context).add(self.name)
        return drafted(codes.ADD_PAYLOAD, slot, numbers) + grapple + [Operation(WAKE_CONTACT)] * is_solid

    def settled(self, context: Context) -> "AddPayload":
        return replace(self, name=self.name or _first_free(PAYLOAD_FRAMES, context, "remove a payload"))

    def describe(self, model: Manipulator) -> str:
        what = f"{self.payload.name}, {self.payload.mass:g} kg," if self.payload.name else f"{self.payload.mass:g} kg"
        return (
            f"Add {what} as {self.name}"
            + (f", held by {self.frame or model.tool}" if self.payload.held else "")
            + _announced(self.known)
        )

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(table: _AddPayloadTable, blueprint: Blueprint, folder: Path) -> Command:
            if "mass" in table.given:
                payload = read_payload(table)
            elif table.given & {"com", "inertia", "size", "gyration_radius"} or not table.name:
                raise MetError("a payload needs a mass, or else only the name of one that the model offers")
            else:
                payload = replace(offered_payload(blueprint.arm, table.name), held=table.held)
            motion = table.velocity, read_measure(table, "spin_{}_s", ZERO)
            return cls(
                payload, table.slot, table.frame, read_placement(table), *motion, table.parked, table.known, table.solid
            )

        return {cls.key: Spelling(_AddPayloadTable, read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        where = {"slot": self.name, "frame": self.frame, **written_placement(self.place, exact=True)}
        motion = {"velocity": unless(self.velocity, ZERO), "spin_rad_s": unless(self.spin, ZERO)}
        return {
            self.key: written_payload(self.payload)
            | where
            | motion
            | {"parked": self.parked or None, "known": self.known or None, "solid": unless(self.solid, True)}
        }


@dataclass(frozen=True)
class RemovePayload(Command):
    name: str = PAYLOAD_FRAMES[0]
    key, bare = "remove_payload", True

    def operations(self, context: Context) -> list[Operation]:
        _names_in_use(context).discard(self.name)
        return [Operation(codes.REMOVE_PAYLOAD, _slot(self.name or ""))]

    def describe(self, model: Manipulator) -> str:
        return f"Remove {self.name}"


@dataclass(frozen=True)
class Grapple(Command):
    """Capture a payload, by default the nearest, with a frame. The grapple snares it, and then rigidises.

    One that declares a fixture must be within its envelope, and is pulled into line. Another need only be within reach,
    and is held as it is.
    """

    name: Annotated[str | None, Parameter(key="payload")] = None
    frame: str | None = None
    reach: Annotated[float, Parameter("the grapple's reach", "m", 0.0, 4 * LARGEST_LENGTH)] = GRAPPLE_REACH
    fixture: Annotated[Vector, Parameter("the fixture's place", "m", -LARGEST_LENGTH, LARGEST_LENGTH)] = ZERO  # on it
    known: bool = False  # the controller is told what it now holds
    at_once: bool = False  # it is rigid from the first instant, as for a payload that is added in the hand
    key = "grapple"

    def operations(self, context: Context) -> list[Operation]:
        frame = context.blueprint.frame_index(self.frame)
        if frame >= context.blueprint.world_frame:
            raise MetError(f"{self.frame} is no part of the arm, and cannot grapple; use a constraint")
        return [
            Operation(
                codes.GRAPPLE,
                frame,
                (self.reach, *self.fixture, _slot(self.name), bool(self.known), bool(self.at_once)),
            )
        ]

    def describe(self, model: Manipulator) -> str:
        return f"Grapple {self.name or 'the nearest payload'} with {self.frame or model.tool}" + _announced(self.known)


@dataclass(frozen=True)
class Latch(Command):
    """Have a port's latches take a payload, by default the nearest, if it is within their envelope."""

    port: str
    name: Annotated[str | None, Parameter(key="payload")] = None
    key = "latch"

    def operations(self, context: Context) -> list[Operation]:
        ports = [port.name for port in context.model.ports]
        if self.port not in ports:
            raise unknown_name("port", self.port, ports)
        return [Operation(codes.LATCH, ports.index(self.port), (_slot(self.name),))]

    def describe(self, model: Manipulator) -> str:
        return f"Latch {self.name or 'the nearest payload'} to {self.port}"


@dataclass(frozen=True)
class SetKnownPayload(Command):
    """Tell the controller what the tool holds, as a point mass in the tool's frame. The plant does not change."""

    mass: Annotated[float, Parameter("the known payload's mass", "kg", 0.0, LARGEST_VALUE)]
    com: Annotated[Vector, Parameter("the known payload's centre", "m", -LARGEST_LENGTH, LARGEST_LENGTH)] = ZERO
    key = "known_payload"

    def operations(self, context: Context) -> list[Operation]:
        return drafted(codes.TELL_PAYLOAD, 0, mass_numbers(Payload(self.mass, self.com)))

    def describe(self, model: Manipulator) -> str:
        return f"Tell the controller that the tool holds {f'{self.mass:g} kg' if self.mass else 'nothing'}"


@dataclass(frozen=True)
class Release(Command):
    """Let go of a payload, or of all, with one frame or with every one. It drifts on unless it is parked."""

    name: Annotated[str | None, Parameter(key="payload")] = None
    frame: str | None = None
    park: bool = False
    key = "release"

    def operations(self, context: Context) -> list[Operation]:
        frame = codes.ANY if self.frame is None else context.blueprint.frame_index(self.frame)
        return [Operation(codes.RELEASE, 0, (_slot(self.name), frame, bool(self.park)))]

    def describe(self, model: Manipulator) -> str:
        return f"{'Park' if self.park else 'Release'} {self.name or 'the payload'}" + (
            f" from {self.frame}" if self.frame else ""
        )


@dataclass(frozen=True)
class Constrain(Command):
    """Make a constraint take hold, in place of any of its name. That is a spare one, or one of the model's."""

    constraint: Constraint
    key = "constrain"

    def operations(self, context: Context) -> list[Operation]:
        number = constraint_number(self.constraint.name, context)
        if any(port.name == self.constraint.name for port in context.model.ports):
            raise MetError(f"{self.constraint.name} is a port; latch it, or give the constraint another name")
        check_constraint(self.constraint, {name: name for name in PAYLOAD_FRAMES} | frame_links(context.model))
        record = constraint_records([self.constraint], context.blueprint.frame_index)[0]
        numbers = [float(record[key]) for key in ("kind", "held", "one_sided", "frame", "other", "latches", "friction")]
        _names_in_use(context).add(self.constraint.name)
        return drafted(codes.DEFINE, number, [*numbers, *record["anchor"], *record["axes"], *record["anchor_axes"]])

    def settled(self, context: Context) -> "Constrain":
        name = self.constraint.name or _first_free(SPARE_CONSTRAINTS, context, "open a constraint")
        return Constrain(replace(self.constraint, name=name))

    def describe(self, model: Manipulator) -> str:
        c = self.constraint
        how = f"in {', '.join(c.directions)}" if c.directions else f"by a {c.kind}"
        return f"Constrain {c.frame} to {c.other} {how}, as {c.name}"

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(table: ConstraintTable, blueprint: Blueprint, folder: Path) -> Command:
            if not table.active:
                raise MetError("a constraint that is not active does nothing; use open_constraint")
            return cls(read_constraint(table))

        return {cls.key: Spelling(ConstraintTable, read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        return {self.key: written_constraint(self.constraint)}


@dataclass(frozen=True)
class SwitchConstraint(Command):
    """Let go of a constraint, or have one of the model's take hold again."""

    name: str
    active: bool
    key = "switch_constraint"

    def operations(self, context: Context) -> list[Operation]:
        number = constraint_number(self.name, context)
        if self.active and number >= len(context.model.constraints):
            raise MetError(f"{self.name} is not one of the model's constraints; give its kind and frames")
        _names_in_use(context).discard(self.name)
        return [Operation(codes.HOLD if self.active else codes.LET_GO, number)]

    def describe(self, model: Manipulator) -> str:
        return f"{'Close' if self.active else 'Open'} the constraint {self.name}"

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        return {
            "close_constraint": Spelling(str, lambda name, *_: cls(name, True)),
            "open_constraint": Spelling(str, lambda name, *_: cls(name, False)),
        }

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        return {"close_constraint" if self.active else "open_constraint": self.name}

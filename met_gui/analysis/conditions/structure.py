"""The base, beams, payloads and constraints of a live or finished run, copied for analysis on any thread."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from met_gui.analysis.conditions.contact import why_contact_matters
from met_gui.collision.clearance import Clearance, PlacedPayload, Surroundings
from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.connections import APART
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.commands import Reset, SetGravity
from met_gui.engine.events import Event
from met_gui.engine.readback import Readback
from met_gui.engine.snapshot import Snapshot
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.features.contact.readback import surroundings
from met_gui.features.controller.commands import controllers_among
from met_gui.features.structure.feature import FEATURE as STRUCTURE
from met_gui.features.structure.readback import RecordedCoordinates, structure_of
from met_gui.files.parameters import checked_number, checked_vector
from met_gui.model.geometry import Array, Vector, turned_inertia
from met_gui.model.limits import LARGEST_LENGTH, LARGEST_VALUE
from met_gui.model.linkages import has_linkages, motion_matrix, transmission_matrix
from met_gui.model.manipulator import Joint, Link, Manipulator, offered_payload
from met_gui.model.notes import list_names
from met_gui.model.structure import GRAPPLES, PAYLOAD_FRAMES, Base, Constraint, Payload
from met_gui.recording.run import Run, engine_to_repeat, readback_at

NO_PAYLOAD = Payload()
PayloadLike = Payload | float | str


def describe_payload(payload: Payload) -> str:
    if payload == NO_PAYLOAD:
        return "no payload"
    return f"the payload “{payload.name}”" if payload.name else f"a payload of {payload.mass:g} kg"


def checked_payload(payload: PayloadLike, model: Manipulator) -> Payload:
    """Return the payload. A number is a point mass at the tool, and a name is one that the model offers."""
    if isinstance(payload, tuple | list | dict):
        raise MetError(f"a payload is a mass in kg or the name of one that the model offers, not {payload!r}")
    if isinstance(payload, str):
        payload = offered_payload(model, payload)
    given = payload if isinstance(payload, Payload) else Payload(payload)
    mass = checked_number("the payload's mass", given.mass, 0.0, LARGEST_VALUE, "kg")
    com = checked_vector("the payload's centre of mass", given.com, 3).tolist()
    inertia = checked_vector("the payload's inertia", given.inertia, 6).tolist()
    checked_number("the distance to the payload's centre of mass", max(map(abs, com)), 0.0, LARGEST_LENGTH, "m")
    for moment in inertia[:3]:
        checked_number("the payload's inertia", moment, 0.0, LARGEST_VALUE, "kg·m²")
    return Payload(mass, tuple(com), tuple(inertia), given.name)


def alike(one: Payload, other: Payload) -> bool:
    """Return whether they differ by no more than rounding."""
    numbers = ((each.mass, *each.com, *each.inertia) for each in (one, other))
    return all(abs(a - b) <= 1e-9 * (abs(a) + one.mass) for a, b in zip(*numbers, strict=True))


def moved_payload(payload: Payload, X_HP: Array) -> Payload:
    """Return the payload in its holder's frame."""
    R = X_HP[:3, :3]
    com, inertia = R @ payload.com + X_HP[:3, 3], turned_inertia(payload.inertia, R)
    return Payload(payload.mass, tuple(com.tolist()), inertia, payload.name)


def with_payload(model: Manipulator, payload: Payload, holder: str | None = None) -> Manipulator:
    """Return the model with the payload as one more fixed link, by default at the tool."""
    if payload == NO_PAYLOAD:
        return model
    taken = {link.name for link in model.links} | {j.name for j in model.joints} | {f.name for f in model.frames}
    name, frame = "payload", model.frame(holder or model.tool)
    while name in taken:
        name += "_"
    link = Link(name, payload.mass, payload.com, payload.inertia)
    return replace(
        model, links=(*model.links, link), joints=(*model.joints, Joint(name, "fixed", frame.link, name, frame.origin))
    )


_MOST_KEPT = 16  # mechanisms


_latest: list[tuple[Manipulator, dict[object, Mechanism]]] = []


def _mechanisms_of(arm: Manipulator) -> dict[object, Mechanism]:
    """Return those built for the arm, if it was the last asked about. Building one takes longer than using it."""
    _latest[:] = [entry := next((entry for entry in _latest[:1] if entry[0] is arm), (arm, {}))]
    return entry[1]


def structure_key(readback: Readback) -> tuple[bytes, ...]:
    """Return something that is quick to make, and that changes when the structure does."""
    parts, ties = readback.parts, readback.parts["space_constraints"]
    fields = (ties[name] for name in ("active", "held", "frame", "other", "anchor", "anchor_axes"))
    chosen = parts["space_base"], parts["space_payloads"], parts["space_beams"], ties["contact"] == APART, *fields
    chosen += (parts["space_told_payload"],)
    return (*(part.tobytes() for part in chosen), why_contact_matters(readback).encode())


@dataclass(frozen=True, eq=False)
class Structure:
    """The base, beams, payloads and constraints that are active at one moment.

    A payload that one frame alone holds is a part of that frame's link. One that nothing holds is left out.
    """

    assembly: Assembly
    coordinates: Array  # the assembly's
    gravity: Vector  # none in free fall
    base: Base
    flexible: bool
    beam_stiffness: Array  # for each coordinate [N·m/rad]
    beam_damping: Array
    carried: dict[str, tuple[str, Payload]]  # by the payload's frame: its holder, and itself in the holder's frame
    linked: dict[str, Payload]  # the payloads that are part of a closed chain
    parked: frozenset[str]
    constraints: tuple[Constraint, ...]  # but for the grapples of those carried, and surfaces that are not touched
    known: tuple[tuple[str, Payload], ...]  # the held payloads that the controller counts, each after its holder
    told: Payload  # what it has been told that the tool holds besides
    contact: str  # why contact rules out a linear model of this moment; empty if it does not
    surroundings: Surroundings
    _mechanisms: dict[object, Mechanism] = field(repr=False)

    @classmethod
    def of(cls, readback: Readback, gravity: Vector | None = None) -> "Structure":
        """``gravity`` takes the place of the readback's."""
        space, assembly = structure_of(readback), readback.blueprint
        touching, payloads, base, flexible = space.touching, space.payloads, space.base, space.flexible
        holding = {name: c for name, c in space.constraints.items() if c.kind != "surface" or name in touching}
        carried, linked = {}, {}
        known = []
        for frame, (payload, holders, _, is_known) in payloads.items():
            for grapple in (c for c in holding.values() if is_known and c.name in GRAPPLES and c.other == frame):
                share = Payload(payload.mass / len(holders))
                if len(holders) == 1 and grapple.anchor:
                    share = moved_payload(payload, np.asarray(np.linalg.inv(grapple.anchor.matrix()), float))
                known += [(grapple.frame, share)] * (grapple.frame not in PAYLOAD_FRAMES)
            ties = [c for c in holding.values() if frame in (c.frame, c.other)]
            if len(ties) == 1 and ties[0].name in GRAPPLES and ties[0].frame not in PAYLOAD_FRAMES and ties[0].anchor:
                carried[frame] = (
                    ties[0].frame,
                    moved_payload(payload, np.asarray(np.linalg.inv(ties[0].anchor.matrix()), float)),
                )
                del holding[ties[0].name]
            elif ties:
                linked[frame] = payload
        parked = frozenset(frame for frame in linked if payloads[frame].parked)

        stiffness, damping = np.zeros((2, assembly.size))
        for link, beam in zip(assembly.beams, readback.parts["space_beams"].copy(), strict=True):
            places = assembly.beam_coordinates(link)
            stiffness[places] = np.resize(beam["stiffness"], len(places))
            damping[places] = stiffness[places] * beam["damping_time"]

        grounds = {assembly.world_frame, *map(assembly.frame_index, parked)}
        ends = [end for tie in holding.values() for end in (tie.frame, tie.other)]
        ends += [end for spring in assembly.arm.springs for end in (spring.frame, spring.other)]
        falling = base.kind == "floating" and grounds.isdisjoint(map(assembly.frame_index, ends))
        gravity = (0.0, 0.0, 0.0) if falling else gravity or readback.gravity
        built = _mechanisms_of(assembly.arm)
        parts = carried, linked, parked, tuple(holding.values()), tuple(known), space.told_payload
        arm = built.get("bare") or built.setdefault("bare", Mechanism(assembly.arm))
        solids = why_contact_matters(readback), surroundings(assembly, readback.parts, arm)
        return cls(assembly, space.coordinates, gravity, base, flexible, stiffness, damping, *parts, *solids, built)

    def require_no_contact(self) -> None:
        if self.contact:
            raise MetError(self.contact)

    def clearance(self, at_tool: Payload) -> Clearance:
        """Return what measures between the solids, with another payload for the tool's. One with no name is a point."""
        arm, around = self.assembly.arm, self.surroundings
        if at_tool != self.at_tool:
            payloads = {frame: each for frame, each in around.payloads.items() if each.holder != arm.tool}
            if at_tool.name and (free := [frame for frame in PAYLOAD_FRAMES if frame not in payloads]):
                payloads[free[0]] = PlacedPayload(at_tool, np.eye(4), arm.tool)
            around = replace(around, payloads=payloads)
        return Clearance(self._built("bare", lambda: arm, [], self.gravity), around)

    @property
    def floats(self) -> bool:
        return self.base.kind == "floating"

    @property
    def bends(self) -> bool:
        return self.flexible and bool(self.assembly.beams)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the joints are all the coordinates that matter."""
        arm, turn = self.assembly.arm, self.coordinates[self.assembly.base_at + 3 : self.assembly.payloads_at]
        return not (self.floats or self.bends or self.constraints or arm.springs or arm.torques or turn.any())

    @cached_property
    def is_linked(self) -> bool:
        return has_linkages(self.assembly.arm)

    @cached_property
    def mimics(self) -> NDArray[np.bool_]:
        return np.array([joint.mimic is not None for joint in self.assembly.arm.moving_joints], bool)

    @cached_property
    def transmission(self) -> Array:
        """From the joints' positions to the motors'."""
        return transmission_matrix(self.assembly.arm)

    @cached_property
    def motions(self) -> Array:
        """From the motors' positions to the joints', mimic joints too."""
        return motion_matrix(self.assembly.arm)

    @cached_property
    def at_tool(self) -> Payload:
        """What the tool alone holds."""
        return next((load for holder, load in self.carried.values() if holder == self.assembly.arm.tool), NO_PAYLOAD)

    @cached_property
    def gravity_at_base(self) -> Vector:
        """In the root link's axes."""
        from scipy.spatial.transform import Rotation

        turn = self.coordinates[self.assembly.base_at + 3 : self.assembly.payloads_at]
        x, y, z = Rotation.from_rotvec(turn).inv().apply(self.gravity).tolist()
        return x, y, z

    @cached_property
    def free(self) -> list[int]:
        """The coordinates that forces can move."""
        assembly = self.assembly
        free = list(range(assembly.payloads_at if self.floats else assembly.base_at))
        for k, frame in enumerate(PAYLOAD_FRAMES):
            if frame in self.linked and frame not in self.parked:
                free += range(assembly.payloads_at + 6 * k, assembly.payloads_at + 6 * k + 6)
        return [*free, *range(assembly.beams_at, assembly.size if self.flexible else 0)]

    def loads(self, at_tool: Payload) -> list[tuple[str, Payload]]:
        """Return each payload that is carried, after its holder, with another in place of the tool's."""
        tool, loads = self.assembly.arm.tool, list(self.carried.values())
        if (tool, self.at_tool) in loads:
            loads.remove((tool, self.at_tool))
        return [*loads, (tool, at_tool)] if at_tool != NO_PAYLOAD else loads

    def known_loads(self, at_tool: Payload) -> list[tuple[str, Payload]]:
        """Return the loads that the controller counts. A payload that takes the place of the tool's is unknown."""
        tool = self.assembly.arm.tool
        loads = [load for load in self.known if at_tool == self.at_tool or load != (tool, self.at_tool)]
        return [*loads, (tool, self.told)] if self.told != NO_PAYLOAD else loads

    def describe(self, at_tool: Payload) -> str:
        """Say what sets this apart from the bare, rigid arm on a fixed base; empty if nothing does."""
        parts = list(map(describe_payload, [*(load for _, load in self.loads(at_tool)), *self.linked.values()]))
        parts += ["a floating base"] * self.floats + ["flexible links"] * self.bends
        if self.constraints:
            parts.append(f"{list_names([constraint.name for constraint in self.constraints])} closed")
        return ", ".join(parts)

    def mechanism(self, at_tool: Payload, *, assembled: bool) -> Mechanism:
        """Return the arm's joints alone, or all of the assembly's coordinates, with another payload for the tool's."""
        arm, loads = self.assembly.arm, self.loads(at_tool)
        linked = tuple(self.linked.get(frame) for frame in PAYLOAD_FRAMES)
        key = (assembled and (self.base, linked)), self.gravity, tuple(loads)
        return self._built(
            key, lambda: self.assembly.model(self.base, linked) if assembled else arm, loads, self.gravity
        )

    @cached_property
    def in_use(self) -> NDArray[np.intp]:
        """The coordinates without those of the payloads that are no part of a closed chain."""
        unused = np.repeat([frame not in self.linked for frame in PAYLOAD_FRAMES], 6)
        return np.delete(np.arange(self.assembly.size), self.assembly.payloads_at + np.flatnonzero(unused))

    def lean_mechanism(self, at_tool: Payload) -> Mechanism:
        """Return the assembly with only the coordinates ``in_use``. The empty slots would double its cost."""
        linked, loads = tuple(self.linked.get(frame) for frame in PAYLOAD_FRAMES), self.loads(at_tool)

        def bare() -> Manipulator:
            model = self.assembly.model(self.base, linked)
            slots = model.joints[len(self.assembly.arm.joints) + 2 :]  # after the base's and the vehicle's
            unused = {joint.child for joint, payload in zip(slots, linked, strict=False) if payload is None}
            links = tuple(link for link in model.links if link.name not in unused)
            return replace(model, links=links, joints=tuple(j for j in model.joints if j.child not in unused))

        return self._built(("lean", self.base, linked, self.gravity, tuple(loads)), bare, loads, self.gravity)

    def nominal_mechanism(self, at_tool: Payload) -> Mechanism:
        """Return the arm as the controller takes it to be: rigid, with its nominal masses and the known payloads."""
        arm, loads = self.assembly.arm, self.known_loads(at_tool)
        key = bool(arm.believed) and "nominal", self.gravity_at_base, tuple(loads)
        return self._built(key, lambda: arm.nominal, loads, self.gravity_at_base)

    def _built(
        self, key: object, bare: Callable[[], Manipulator], loads: list[tuple[str, Payload]], gravity: Vector
    ) -> Mechanism:
        if (mechanism := self._mechanisms.get(key)) is None:
            model = bare()
            for holder, load in loads:
                model = with_payload(model, load, holder)
            if len(self._mechanisms) >= _MOST_KEPT:
                self._mechanisms.clear()
            mechanism = self._mechanisms[key] = Mechanism(replace(model, gravity=gravity))
        return mechanism


def require_few_coordinates(structure: Structure, most: int, work: str) -> None:
    if len(structure.free) > most:
        raise MetError(
            f"{structure.assembly.arm.name} has {len(structure.free)} coordinates, and {work} takes up to {most}; "
            "use fewer beam elements, or make the joints that do not matter fixed"
        )


_STRIDE = 2000  # ticks between reports of progress


def changes_structure(event: Event) -> bool:
    return type(event.command) in STRUCTURE.commands


def _replayed(run: Run, snapshot: Snapshot, tick: int) -> Readback:
    engine, telemetry = new_engine(run.model, step=run.telemetry.step, resume=snapshot), run.telemetry
    columns = [telemetry.column(f"{joint.name}.position") for joint in run.model.moving_joints]
    others = RecordedCoordinates(engine.blueprint, telemetry)

    def coordinates(then: int) -> Array:
        return np.append(telemetry.read(then, then + 1, columns)[1], others.at(then))

    engine.prepare(STRUCTURE)
    for event in run.events:
        matters = changes_structure(event) or isinstance(event.command, Reset | SetGravity)
        if event.command and matters and event.order > snapshot.order and event.tick <= tick:
            engine.replay(event.command, coordinates(event.tick))
    parts = {**engine.readback.parts, "q": coordinates(tick)}
    return Readback(engine.blueprint, parts)


def readback_after(run: Run, tick: int, progress: Progress = no_progress) -> Readback:
    """Return a readback whose structure is as a tick of the run left it.

    Only the tick knows whether a grapple caught or a constraint held, so the run is repeated from a stored state. That
    would run a user's controller, so then the commands are replayed instead, each where the arm was at the time.
    """
    snapshot = max((s for s in run.snapshots if s.tick <= tick), key=lambda s: s.tick, default=run.snapshots[0])
    stored = readback_at(run, snapshot)
    space, held = structure_of(stored), any(payload.held for payload in run.model.payloads)
    idle = space.base.kind == "fixed" and not (space.flexible or space.payloads or space.constraints)
    touched = "collision.force" in run and run["collision.force"].any()
    if idle and not (touched or held or run.model.constraints or any(map(changes_structure, run.events))):
        return stored
    if controllers_among(event.command for event in run.events):
        return _replayed(run, snapshot, tick)
    engine = engine_to_repeat(Run(run.telemetry, run.events, run.model, [snapshot], run.samples))
    while engine.tick <= tick and engine.advance(min(_STRIDE, tick + 1 - engine.tick)):
        progress((engine.tick - snapshot.tick) / (tick + 1 - snapshot.tick))
    return engine.readback

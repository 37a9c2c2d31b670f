"""The base, beams, payloads and constraints that are in force, read from a run's own state."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.connections import APART, KINDS
from met_gui.engine.feature import Parts
from met_gui.engine.readback import Readback
from met_gui.engine.telemetry import Telemetry
from met_gui.features.structure.channels import constraint_names, coordinate_channels
from met_gui.model.geometry import Array, Inertia, Placement, Vector, inertia_entries, inertia_tensor, point_inertia
from met_gui.model.manipulator import Manipulator
from met_gui.model.structure import BASE_KINDS, DIRECTIONS, GRAPPLES, PAYLOAD_FRAMES, Base, Beam, Constraint, Payload


class PayloadInRun(NamedTuple):
    payload: Payload  # with the name of the model's offer that it matches, if any
    holders: tuple[str, ...]  # the frames that have grappled it
    parked: bool
    known: bool  # the controller counts it while it is held


def _mass(record: np.void) -> tuple[float, Vector, Inertia]:
    mass, (x, y, z) = float(record["mass"]), record["com"].tolist()
    return mass, (x, y, z), inertia_entries(inertia_tensor(record["inertia"]) - point_inertia(mass, (x, y, z)))


class StructureInForce:
    """The base, beams, payloads and constraints in a state. Like a ``Readback``, it takes no lock."""

    def __init__(self, assembly: Assembly, parts: Parts) -> None:
        self.assembly, self._parts = assembly, parts

    @property
    def coordinates(self) -> Array:
        """All of the assembly's."""
        stored = self._parts["q"]
        return np.pad(stored, (0, self.assembly.size - len(stored)))

    @property
    def base(self) -> Base:
        record, given = self._parts["space_base"][0], self.assembly.arm.base
        mass, com, inertia = _mass(record)
        unchanged = (mass, com) == (given.mass, given.com) and np.allclose(inertia, given.inertia, 1e-12, 1e-9 * mass)
        return replace(
            given if unchanged else Base("fixed", mass, com, inertia, given.rail), kind=BASE_KINDS[record["kind"]]
        )

    @property
    def travel(self) -> tuple[float, float]:
        """Where the base is along its rail, and where it is going."""
        rail = self._parts["space_rail"][0]
        return float(rail["smooth_position"]), float(rail["target"])

    @property
    def flexible(self) -> bool:
        return bool(self._parts["space_base"]["flexible"][0])

    @property
    def beams(self) -> dict[str, Beam]:
        given = {link.name: link.beam for link in self.assembly.arm.links if link.beam}
        return {
            name: replace(
                beam,
                bending=tuple(now["bending"].tolist()),
                torsion=now["torsion"].item(),
                damping=now["damping"].item(),
            )
            for (name, beam), now in zip(given.items(), self._parts["space_beams"], strict=True)
        }

    @property
    def payloads(self) -> dict[str, PayloadInRun]:
        """By frame."""
        grapples = [constraint for name, constraint in self.constraints.items() if name in GRAPPLES]
        found = {}
        for frame, record in zip(PAYLOAD_FRAMES, self._parts["space_payloads"].copy(), strict=True):
            if record["present"]:
                mass, com, inertia = _mass(record)
                offers = self.assembly.arm.payloads
                matching = (p.name for p in offers if (p.mass, p.com) == (mass, com) and not record["solid"])
                name = offers[record["offer"] - 1].name if record["offer"] else next(matching, "")
                holders = tuple(grapple.frame for grapple in grapples if grapple.other == frame)
                found[frame] = PayloadInRun(
                    Payload(mass, com, inertia, name, bool(holders)),
                    holders,
                    bool(record["parked"]),
                    bool(record["known"]),
                )
        return found

    @property
    def told_payload(self) -> Payload:
        """The point mass that the controller has been told the tool holds, beside any payload that is known."""
        mass, com, _ = _mass(self._parts["space_told_payload"][0])
        return Payload(mass, com) if mass else Payload()

    @property
    def constraints(self) -> dict[str, Constraint]:
        """Those that are active, the grapples too, with their anchors where they took hold."""
        found, frames = {}, self.assembly.frame_names
        for name, record in zip(constraint_names(self.assembly), self._parts["space_constraints"].copy(), strict=True):
            if record["active"]:
                anchor, axes, kind = np.eye(4), record["anchor_axes"].reshape(3, 3), KINDS[record["kind"]]
                anchor[:3, :3], anchor[:3, 3] = axes @ record["axes"].reshape(3, 3).T, record["anchor"]
                held = tuple(
                    d for bit, d in enumerate(DIRECTIONS) if kind == "directions" and record["held"] >> bit & 1
                )
                ends = frames[record["frame"]], frames[record["other"]]
                axis = tuple(axes[:, 2].tolist())
                found[name] = Constraint(
                    name, kind, *ends, Placement.from_matrix(anchor), axis, held, float(record["friction"])
                )
        return found

    @property
    def touching(self) -> set[str]:
        """The surfaces that are pressed on."""
        records = zip(constraint_names(self.assembly), self._parts["space_constraints"], strict=True)
        return {name for name, record in records if record["active"] and record["contact"] != APART}

    @property
    def rigidising(self) -> dict[str, float]:
        """The grapples and ports that are not yet rigid, each with the seconds that it still needs."""
        records = zip(constraint_names(self.assembly), self._parts["space_constraints"].copy(), strict=True)
        return {
            name: float(record["snare_time"] + record["rigidise_time"] - record["age"])
            for name, record in records
            if record["active"] and record["rigidise_time"]
        }

    def applied_to(self, model: Manipulator) -> Manipulator:
        """Return the model with the base and the beams that are in force."""
        beams = self.beams
        links = tuple(replace(link, beam=beams[link.name]) if link.beam else link for link in model.links)
        return replace(model, links=links, base=self.base, flexible=self.flexible)


def structure_of(readback: Readback) -> StructureInForce:
    return StructureInForce(readback.blueprint, readback.parts)


class RecordedCoordinates:
    """Reads an assembly's coordinates, after the joints', from a run's rows. Any without a channel is zero."""

    def __init__(self, assembly: Assembly, telemetry: Telemetry) -> None:
        channels, known = coordinate_channels(assembly), {channel.name for channel in telemetry.channels}
        self.size = len(channels) if channels[0].name in known else 0  # 0 if the run had none
        self.places = [place for place, channel in enumerate(channels[: self.size]) if channel.name in known]
        self.columns = [telemetry.column(channels[place].name) for place in self.places]
        self._telemetry = telemetry

    def at(self, tick: int) -> Array:
        coordinates = np.zeros(self.size)
        coordinates[self.places] = self._telemetry.read(tick, tick + 1, self.columns)[1].ravel()
        return coordinates

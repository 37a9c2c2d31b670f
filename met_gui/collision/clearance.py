"""The distances between a model's solids at a posture, and where a path would first hit something."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from met_gui.collision.packing import new_geometry, piece_record
from met_gui.collision.proximity import ARM
from met_gui.collision.shapes import payload_box
from met_gui.collision.solids import solids_of
from met_gui.dynamics.mechanism import Mechanism
from met_gui.jit.compiling import Records
from met_gui.jit.references import by_reference
from met_gui.model.contact import ANYTHING, FLOOR
from met_gui.model.geometry import IDENTITY, Array
from met_gui.model.manipulator import Manipulator, starting_payloads
from met_gui.model.structure import PAYLOAD_FRAMES, Payload

_LONGEST_STRIDE = 0.4  # [rad] summed over the joints
_FINEST = 1e-4  # of the arm's length: a graze that is shallower may be missed


def shown_distance(distance: float) -> str:
    return f"{distance:.2f} m" if distance >= 1.0 else f"{1e3 * distance:.{0 if distance >= 0.01 else 1}f} mm"


@dataclass(frozen=True, slots=True, eq=False)
class Gap:
    """The distance between two solids."""

    first: str  # a link or a payload
    second: str  # a link, an obstacle, a port, a payload or "the floor"
    distance: float  # [m]; negative if they overlap
    points: Array  # (2, 3): the nearest point of each, in the world
    own: bool  # both are parts of the arm

    def __str__(self) -> str:
        if self.distance <= 0.0:
            return f"{self.first} touches {self.second}"
        return f"{self.first} is {shown_distance(self.distance)} from {self.second}"


class Hit(NamedTuple):
    """The first touch on a path."""

    gap: Gap
    q: Array
    along: float  # the number of the path's posture before it, plus the share of the way to the next


@dataclass(frozen=True, eq=False)
class Collision:
    """Where a path first hits something."""

    first: str  # a link or a payload
    second: str  # a link, an obstacle, a port, a payload or "the floor"
    point: Array  # in the world
    q: Array  # the joints' positions then

    @classmethod
    def at(cls, gap: Gap, q: Array) -> "Collision":
        return cls(gap.first, gap.second, gap.points.mean(axis=0), q)

    def __str__(self) -> str:
        x, y, z = self.point.round(3) + 0.0
        return f"{self.first} would hit {self.second} at ({x:g}, {y:g}, {z:g}) m"

    def describe(self, model: Manipulator, start: Array) -> str:
        """Say it with the position of the joint that has moved most."""
        moved = np.abs(self.q - start) * [joint.has_motor for joint in model.moving_joints]
        if not moved.max(initial=0.0) > 1e-4:
            return str(self)
        joint, at = model.moving_joints[int(moved.argmax())], self.q[moved.argmax()]
        return f"{self}, with {joint.name} at " + (f"{at:.3f} m" if joint.unit == "m" else f"{math.degrees(at):.1f}°")


class PlacedPayload(NamedTuple):
    payload: Payload
    pose: Array  # in the frame that holds it, or else in the world
    holder: str | None = None


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What a run has added to its model."""

    payloads: Mapping[str, PlacedPayload] = field(default_factory=dict)  # by frame
    base: Array | None = None  # the root link's pose, if it has moved
    intended: Collection[tuple[str, str]] = ()


class Clearance:
    """Measures between the solids that should not touch, for the rigid arm. Each thread needs its own.

    Making the first for a model reads its meshes, so do that off the window's thread.
    """

    def __init__(self, mechanism: Mechanism, surroundings: Surroundings | None = None, *, loose: bool = False) -> None:
        """With ``loose``, a free payload is also measured against what the arm does not move."""
        self._mechanism, model = mechanism, mechanism.manipulator
        if surroundings is None:
            first = [
                PlacedPayload(each, (own.start or IDENTITY).matrix(), model.tool if each.held else None)
                for each, own in starting_payloads(model)
            ]
            surroundings = Surroundings(dict(zip(PAYLOAD_FRAMES, first, strict=False)))
        self._solids, self._surroundings = solids_of(model), surroundings
        self.margin, self.left_out = self._solids.margin, self._solids.left_out
        self._geometry, self._records = new_geometry(self._solids.packed), self._solids.records.copy()
        self._by_reference = by_reference(self._geometry)  # which takes longer than most measurements
        self._names = [{name, ANYTHING} for name in self._solids.names]
        self._payloads = {
            self._solids.first_payload + PAYLOAD_FRAMES.index(frame): placed
            for frame, placed in (surroundings.payloads.items() if model.contact.solid else ())
        }
        for number, placed in self._payloads.items():
            self._fill_slot(number, placed.payload)
        frames = [*self._solids.links]
        for number, placed in self._payloads.items():
            frames[number] = placed.holder
        self._bodies = [int(mechanism.tree.frames["body"][mechanism.frame_index(f)]) if f else 0 for f in frames]
        self._pairs = self._solids.pairs[self._should_not_touch(loose)]
        self._own = (self._records["group"][self._pairs] == ARM).all(axis=1)

    def _fill_slot(self, number: int, payload: Payload) -> None:
        model, record = self._mechanism.manipulator, self._records[number]
        offer = next(
            (own for own, each in zip(self._solids.offers, model.payloads, strict=True) if each.name == payload.name),
            None,
        )
        self._names[number].add(payload.name)
        record["has_fixture"], record["is_box"] = (
            offer is not None and offer["has_fixture"],
            offer is None or not offer["pieces"],
        )
        if offer is not None and offer["pieces"]:
            record["first_piece"], record["pieces"] = offer["first_piece"], offer["pieces"]
        else:
            offer = self._geometry.pieces[record["first_piece"]] = piece_record(payload_box(model, payload))[0]
        record["start"], record["end"], record["radius"] = offer["start"], offer["end"], offer["radius"]

    def _should_not_touch(self, loose: bool) -> list[int]:
        model, solids, mechanism, bodies = self._mechanism.manipulator, self._solids, self._mechanism, self._bodies
        tool, ports = int(mechanism.tree.frames["body"][mechanism.frame_index(None)]), {p.name for p in model.ports}
        intended = [*model.contact.intended, *self._surroundings.intended]
        groups, is_box, has_fixture = (self._records[name].tolist() for name in ("group", "is_box", "has_fixture"))

        def is_watched(first: int, second: int) -> bool:
            if first in self._payloads:
                is_at_fixture = has_fixture[first] and groups[second] == ARM and bodies[second] == tool
                if solids.names[second] in ports or is_at_fixture or (is_box[first] and groups[second] == ARM):
                    return False
            a, b = self._names[first], self._names[second]
            is_loose = loose and first in self._payloads and not self._payloads[first].holder
            return (is_loose or bodies[first] != bodies[second]) and not any(
                (x in a and y in b) or (x in b and y in a) for x, y in intended
            )

        present = np.flatnonzero(np.isin(solids.pairs, [*range(solids.first_payload), *self._payloads]).all(axis=1))
        return [
            k for k, pair in zip(present.tolist(), solids.pairs[present].tolist(), strict=True) if is_watched(*pair)
        ]

    def _poses(self, q: Array) -> Array:
        base = self._surroundings.base
        poses = self._solids.poses(self._mechanism, q, base)
        for number, (_, pose, holder) in self._payloads.items():
            poses[number] = (
                (np.eye(4) if base is None else base) @ self._mechanism.pose(q, holder) @ pose if holder else pose
            )
        return poses

    def _measured(self, poses: Array, cutoff: float, pairs: slice = slice(None)) -> Records:
        return self._solids.gaps(self._by_reference, self._records, poses, self._pairs[pairs], cutoff)

    def _gap(self, gaps: Records, k: int) -> Gap:
        (first, second), gap = self._pairs[k].tolist(), gaps[k]
        points = np.array([gap["point"], gap["point"] - gap["distance"] * gap["normal"]])
        return Gap(
            self._solids.label(first), self._solids.label(second), float(gap["distance"]), points, bool(self._own[k])
        )

    def _listed(self, poses: Array, within: float, own_within: float) -> list[Gap]:
        gaps, found = self._measured(poses, within), dict[tuple[str, str], Gap]()
        near = np.flatnonzero(gaps["distance"] <= np.where(self._own, own_within, within))
        for k in near[np.argsort(gaps["distance"][near], kind="stable")].tolist():
            gap = self._gap(gaps, k)
            found.setdefault((gap.first, gap.second), gap)  # a flexible link is several solids
        return list(found.values())

    @property
    def watches_anything(self) -> bool:
        return bool(len(self._pairs))

    def gaps(self, q: ArrayLike, within: float = math.inf) -> list[Gap]:
        """Return the gap between each two things that should not touch, nearest first."""
        return self._listed(self._poses(np.asarray(q, float)), within, within)

    def collides(self, q: Array) -> bool:
        """Whether any two touch. It stops at the first, since an overlap takes long to measure."""
        poses = self._poses(q)
        bounds = self._measured(poses, -math.inf)["distance"]
        suspects = bounds.argsort()[: int((bounds <= 0.0).sum())].tolist()
        return any(self._measured(poses, 0.0, slice(k, k + 1))["distance"][0] <= 0.0 for k in suspects)

    def warnings(self, q: ArrayLike) -> list[Gap]:
        """Return each touch, and each gap to the scene that is within the margin, nearest first."""
        return self.warnings_at(self._poses(np.asarray(q, float)), self.margin)

    def warnings_at(self, poses: Array, margin: float) -> list[Gap]:
        """Return the warnings for the given pose of every solid, as of an arm that is bent."""
        return self._listed(poses, margin, 0.0)

    def _joints_between(self) -> Array:
        """Return, for each pair, 1 for each joint that moves one of its solids and not the other."""
        bodies = self._mechanism.tree.bodies
        carriers = np.zeros((len(bodies), self._mechanism.size), bool)
        for body in range(1, len(bodies)):
            carriers[body] = carriers[bodies["parent"][body]]
            carriers[body, bodies["velocity_index"][body]] = True
        first, second = np.array(self._bodies)[self._pairs.T]
        return np.asarray(carriers[first] ^ carriers[second], float)

    def _longest_lever(self, postures: Array, slides: NDArray[np.bool_]) -> float:
        """Return how far a point of any solid that moves can be from a joint's axis."""
        extents = np.linalg.norm([self._records["start"], self._records["end"]], axis=2).max(axis=0)
        extents += self._records["radius"]
        for number, placed in self._payloads.items():
            extents[number] += np.linalg.norm(placed.pose[:3, 3])
        reach = self._solids.length + np.abs(postures[:, slides]).max(axis=0).sum()
        if self._payloads and (base := self._surroundings.base) is not None:
            reach += np.linalg.norm(base[:3, 3])
        return float(2.0 * reach + extents[np.unique(self._pairs[:, 0])].max())

    def _view(self, q: Array, cutoff: float) -> "_View":
        poses, (first, second) = self._poses(q), self._pairs.T
        gaps, axes = self._measured(poses, cutoff), poses[second, :3, :3].transpose(0, 2, 1)
        relative = axes @ poses[first, :3]
        relative[:, :, 3] -= np.einsum("pij,pj->pi", axes, poses[second, :3, 3])
        return _View(q, gaps, relative, np.einsum("pij,pj->pi", axes, gaps["normal"]))

    def first_hit(self, path: Iterable[ArrayLike]) -> Hit | None:
        """Return the first touch on the straight lines between these postures. Nothing between them is missed.

        Solids that touch at the start count only if they go deeper, so an arm may always back away.
        """
        postures = np.array(path if isinstance(path, np.ndarray) else list(path), float)
        postures = postures.reshape(-1, self._mechanism.size)
        if not (len(self._pairs) and len(postures)):
            return None
        slides = np.array([joint.kind == "prismatic" for joint in self._mechanism.manipulator.moving_joints])
        lever, finest, cutoff = (
            self._longest_lever(postures, slides),
            _FINEST * self._solids.length,
            self._solids.length,
        )
        line = _Polyline(postures, np.where(slides, 1.0 / lever, 1.0))
        between, (first, second) = self._joints_between() * line.radians, self._records[self._pairs.T]
        ends = np.stack([np.column_stack([first[end], np.ones(len(first))]) for end in ("start", "end")], axis=2)
        is_floor = np.equal(self._solids.names, FLOOR)[self._pairs[:, 1]]
        is_convex = is_floor | ((first["pieces"] == 1) & (second["pieces"] == 1))

        # Conservative advancement: a stride is taken once no pair can have used up its room within it.
        here = self._view(postures[0], cutoff)
        least = np.minimum(here.gaps["distance"] - finest, 0.0)
        travel, stride = 0.0, _LONGEST_STRIDE
        while travel < line.length:
            further = min(travel + stride, line.length)
            there = self._view(line.posture(further), cutoff)
            room, next_room = here.gaps["distance"] - least, there.gaps["distance"] - least
            # How far a point can stray from its chord: as the joints turn, and as the path itself bends.
            turns, slid = (between[:, kind] @ np.abs(there.q - here.q)[kind] for kind in (~slides, slides))
            stray = lever * (turns * (turns + 2.0 * slid) / 8.0 + between @ line.deviation(travel, further))
            change = there.relative - here.relative
            shifts, turned = change @ ends, change[:, :, :3]
            chord = np.linalg.norm(shifts, axis=1).max(axis=1)
            chord += first["radius"] * np.linalg.norm(turned, axis=(1, 2)) / math.sqrt(2.0)
            # Two convex solids lie either side of a plane, and sliding along that uses no room.
            closing = -np.einsum("pi,pie->pe", here.normals, shifts).min(axis=1)
            closing += first["radius"] * np.linalg.norm(np.einsum("pi,pij->pj", here.normals, turned), axis=1)
            stays_apart = is_convex & (here.gaps["distance"] < cutoff) & (np.maximum(closing, 0.0) + stray < room)
            is_clear = (next_room > 0.0) & (stays_apart | (chord + 2.0 * stray < room + next_room))
            if (~is_clear & (chord + 2.0 * stray > finest)).any():
                stride = (further - travel) / 2
            elif (next_room <= 0.0).any():
                return Hit(self._gap(there.gaps, int(np.argmin(next_room))), there.q, line.place(further))
            else:
                travel, here, stride = further, there, min(1.5 * stride, _LONGEST_STRIDE)
                least[here.gaps["distance"] > finest] = 0.0  # once apart, they may not touch again
        return None


class _View(NamedTuple):
    """The pairs at one posture."""

    q: Array
    gaps: Records
    relative: Array  # (pairs, 3, 4): the first solid's pose in the second's frame
    normals: Array  # in that frame too


class _Polyline:
    """Straight lines between postures. Travel along them is summed over the joints, each weighted by ``radians``."""

    def __init__(self, postures: Array, radians: Array) -> None:
        self._postures, self.radians = postures, radians
        self._travels = np.append(0.0, np.cumsum(np.abs(np.diff(postures, axis=0)) @ radians))
        self.length = float(self._travels[-1])

    def place(self, travel: float) -> float:
        """Return the number of the posture before a travel above zero, plus the share of the way to the next."""
        after = max(int(self._travels.searchsorted(travel)), 1)
        start, end = self._travels[after - 1 : after + 1].tolist()
        return after - 1 + ((travel - start) / (end - start) if end > start else 0.0)

    def posture(self, travel: float) -> Array:
        place = self.place(travel)
        before = min(int(place), len(self._postures) - 2)
        start, end = self._postures[before : before + 2]
        return np.asarray(start + (place - before) * (end - start))

    def deviation(self, start: float, end: float) -> Array:
        """Return how far each joint gets from the straight line between two travels."""
        corners = slice(self._travels.searchsorted(start, "right"), self._travels.searchsorted(end))
        if corners.start >= corners.stop:
            return np.zeros(len(self.radians))
        first, shares = self.posture(start), (self._travels[corners, None] - start) / (end - start)
        return np.asarray(np.abs(self._postures[corners] - first - shares * (self.posture(end) - first)).max(axis=0))

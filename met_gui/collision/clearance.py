"""The distances between a model's solids at a posture, and where a path would first hit something."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from met_gui.collision.packing import new_geometry, piece_record
from met_gui.collision.proximity import ARM
from met_gui.collision.shapes import payload_box
from met_gui.collision.solids import solids_of
from met_gui.dynamics.mechanism import Mechanism
from met_gui.jit.compiling import Records
from met_gui.model.contact import ANYTHING
from met_gui.model.geometry import Array
from met_gui.model.structure import PAYLOAD_FRAMES, Payload

_LONGEST_STRIDE = 0.1  # [rad] within which a point's path is nearly its chord
_BOW = 1.1  # of that path over its chord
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

    def __init__(self, mechanism: Mechanism, surroundings: Surroundings | None = None) -> None:
        self._mechanism, model = mechanism, mechanism.manipulator
        if surroundings is None:
            held = [PlacedPayload(each, np.eye(4), model.tool) for each in model.payloads if each.held]
            surroundings = Surroundings(dict(zip(PAYLOAD_FRAMES, held, strict=False)))
        self._solids, self._surroundings = solids_of(model), surroundings
        self.margin, self.left_out = self._solids.margin, self._solids.left_out
        self._geometry, self._records = new_geometry(self._solids.packed), self._solids.records.copy()
        self._names = [{name, ANYTHING} for name in self._solids.names]
        self._payloads = {
            self._solids.first_payload + PAYLOAD_FRAMES.index(frame): placed
            for frame, placed in (surroundings.payloads.items() if model.contact.solid else ())
        }
        for number, placed in self._payloads.items():
            self._fill_slot(number, placed.payload)
        self._pairs = self._solids.pairs[self._should_not_touch()]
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

    def _should_not_touch(self) -> list[int]:
        model, solids, mechanism = self._mechanism.manipulator, self._solids, self._mechanism
        frames = [*solids.links]
        for number, placed in self._payloads.items():
            frames[number] = placed.holder
        bodies = [int(mechanism.tree.frames["body"][mechanism.frame_index(frame)]) if frame else 0 for frame in frames]
        tool, ports = int(mechanism.tree.frames["body"][mechanism.frame_index(None)]), {p.name for p in model.ports}
        intended = [*model.contact.intended, *self._surroundings.intended]
        groups, is_box, has_fixture = (self._records[name].tolist() for name in ("group", "is_box", "has_fixture"))

        def is_watched(first: int, second: int) -> bool:
            if any(number >= solids.first_payload and number not in self._payloads for number in (first, second)):
                return False
            if first in self._payloads:
                is_at_fixture = has_fixture[first] and groups[second] == ARM and bodies[second] == tool
                if solids.names[second] in ports or is_at_fixture or (is_box[first] and groups[second] == ARM):
                    return False
            a, b = self._names[first], self._names[second]
            return bodies[first] != bodies[second] and not any(
                (x in a and y in b) or (x in b and y in a) for x, y in intended
            )

        return [k for k, (first, second) in enumerate(solids.pairs.tolist()) if is_watched(first, second)]

    def _poses(self, q: Array) -> Array:
        base = self._surroundings.base
        poses = self._solids.poses(self._mechanism, q, base)
        for number, (_, pose, holder) in self._payloads.items():
            poses[number] = (
                (np.eye(4) if base is None else base) @ self._mechanism.pose(q, holder) @ pose if holder else pose
            )
        return poses

    def _measured(self, poses: Array, cutoff: float) -> Records:
        return self._solids.gaps(self._geometry, self._records, poses, self._pairs, cutoff)

    def _gap(self, gaps: Records, k: int) -> Gap:
        (first, second), gap = self._pairs[k].tolist(), gaps[k]
        points = np.array([gap["point"], gap["point"] - gap["distance"] * gap["normal"]])
        return Gap(
            self._solids.label(first), self._solids.label(second), float(gap["distance"]), points, bool(self._own[k])
        )

    def _listed(self, poses: Array, within: float, own_within: float) -> list[Gap]:
        gaps, found = self._measured(poses, within), {}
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

    def warnings(self, q: ArrayLike) -> list[Gap]:
        """Return each touch, and each gap to the scene that is within the margin, nearest first."""
        return self.warnings_at(self._poses(np.asarray(q, float)), self.margin)

    def warnings_at(self, poses: Array, margin: float) -> list[Gap]:
        """Return the warnings for the given pose of every solid, as of an arm that is bent."""
        return self._listed(poses, margin, 0.0)

    def _relative_motion(self, before: Array, after: Array) -> Array:
        """Return how far each pair's first solid can have moved, as its second sees it."""
        first, second = self._pairs.T
        ends = [np.linalg.inv(poses)[second] @ poses[first] for poses in (before, after)]
        change, records = (ends[1] - ends[0])[:, :3], self._records[first]
        moved = [np.einsum("pij,pj->pi", change[:, :, :3], records[end]) + change[:, :, 3] for end in ("start", "end")]
        turned = np.linalg.norm(change[:, :, :3], axis=(1, 2)) / math.sqrt(2.0)
        return np.asarray(_BOW * (np.linalg.norm(moved, axis=2).max(axis=0) + turned * records["radius"]))

    def first_hit(self, path: Iterable[ArrayLike]) -> Hit | None:
        """Return the first touch on the straight lines between these postures. Nothing between them is missed.

        Solids that touch at the start count only if they go deeper, so an arm may always back away.
        """
        postures = np.array(list(path), float).reshape(-1, self._mechanism.size)
        if not (len(self._pairs) and len(postures)):
            return None
        kinds = [joint.kind for joint in self._mechanism.manipulator.moving_joints]
        radians = np.where(np.equal(kinds, "prismatic"), 1.0 / self._solids.length, 1.0)
        travels = np.append(0.0, np.cumsum(np.abs(np.diff(postures, axis=0)) @ radians))
        finest, cutoff = _FINEST * self._solids.length, 2 * _LONGEST_STRIDE * self._solids.length

        def posture(travel: float) -> Array:
            return np.array([np.interp(travel, travels, column) for column in postures.T])

        poses = self._poses(postures[0])
        distances = self._measured(poses, cutoff)["distance"]
        least = np.where(distances > 0.0, 0.0, distances - finest)
        travel, stride = 0.0, _LONGEST_STRIDE
        while travel < travels[-1]:
            further = min(travel + stride, travels[-1])
            # A path that doubles back is longer than its chord, so its corners are visited too.
            corners = travels[(travels > travel) & (travels < further)]
            chord = float(np.abs(posture(further) - posture(travel)) @ radians)
            if len(corners) and chord < 0.95 * (further - travel):
                further = float(corners[len(corners) // 2])
                if len(corners) > 1:
                    stride = further - travel
                    continue
            next_poses = self._poses(posture(further))
            gaps, moved = self._measured(next_poses, cutoff), self._relative_motion(poses, next_poses)
            rooms = distances - least, gaps["distance"] - least
            if (((moved > rooms[0] + rooms[1]) | (rooms[1] <= 0.0)) & (moved > finest)).any():
                stride = (further - travel) / 2
            elif (rooms[1] <= 0.0).any():
                along = float(np.interp(further, travels, np.arange(len(travels))))
                return Hit(self._gap(gaps, int(np.argmin(rooms[1]))), posture(further), along)
            else:
                travel, poses, distances, stride = (
                    further,
                    next_poses,
                    gaps["distance"],
                    min(1.5 * stride, _LONGEST_STRIDE),
                )
        return None

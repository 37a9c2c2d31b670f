"""A model's solids, and the pairs of them that can touch.

The solids are in this order: the floor, the obstacles and the world's ports; the arm's links from the root on, with a
flexible one in segments; and a slot for each payload. A pair's first solid is the later one.
"""

import math
from collections import OrderedDict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.collision.convex import GAP, HALF_SPACE, HULL, Geometry
from met_gui.collision.packing import holding_capsule, new_geometry, pack_pieces
from met_gui.collision.proximity import ARM, FIXED, LAST_POINT, OTHER, PAYLOAD, SOLID, TOUCHING, measure_pairs
from met_gui.collision.shapes import arm_length, convex_shapes, link_shapes, outline
from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.beams import BeamAxis
from met_gui.dynamics.mechanism import Mechanism
from met_gui.errors import MetError, within
from met_gui.jit.compiling import Records
from met_gui.jit.references import by_reference
from met_gui.model.checks.solids import touchable_names
from met_gui.model.contact import FLOOR, VEHICLE
from met_gui.model.geometry import Array, Box, Cylinder, Placement, Sphere, Visual, rotation_onto
from met_gui.model.manipulator import Manipulator
from met_gui.model.meshes import mesh_paths
from met_gui.model.structure import PAYLOAD_FRAMES, WORLD

MOST_PAIRS = 200_000
_NEARLY_TOUCHING = 0.005  # of the arm's length: so are two links that are this near, with only one between them
_MARGIN_SHARE = 0.02  # of the arm's length
_POSTURES = 120  # at which hulls are tried for a graze
_MOSTLY_SHALLOW = 0.2  # of their overlaps may be deeper than the margin
_NO_POINTS = np.zeros(0, LAST_POINT)
_UNIT_BOX = Visual(Box((1.0, 1.0, 1.0)))


class LeftOut(NamedTuple):
    """Two solids that pass through each other, and why."""

    first: str
    second: str
    reason: str


class _Part(NamedTuple):
    group: int
    name: str
    link: str | None  # that it rides on
    frame: int
    shapes: Sequence[Visual]


def _moved(visual: Visual, pose: Array) -> Visual:
    return replace(visual, origin=Placement.from_matrix(pose @ visual.origin.matrix()))


def _cut_at_hinges(visual: Visual, beam: BeamAxis) -> list[Visual]:
    """Return a box or a cylinder that lies along a beam in pieces, one for each segment, so that it bends with it."""
    shape, pose = visual.shape, visual.origin.matrix()
    if not isinstance(shape, Box | Cylinder):
        return [visual]
    cosines = beam.axes[:, 0] @ pose[:3, :3]
    axis = int(np.argmax(np.abs(cosines))) if isinstance(shape, Box) and not shape.top_size else 2
    if abs(cosines[axis]) < 0.9:
        return [visual]
    whole = shape.size[axis] if isinstance(shape, Box) else shape.length
    cuts = (beam.hinges - (pose[:3, 3] - beam.start) @ beam.axes[:, 0]) / cosines[axis] / whole + 0.5
    shares, pieces = [0.0, *sorted(cuts[(cuts > 0.01) & (cuts < 0.99)].tolist()), 1.0], []
    for low, high in pairwise(shares):
        piece: Box | Cylinder
        if isinstance(shape, Cylinder):
            flare = 0.0 if shape.top_radius is None else shape.top_radius - shape.radius
            piece = Cylinder(shape.radius + low * flare, (high - low) * whole, shape.radius + high * flare)
        else:
            taper = np.subtract((*(shape.top_size or shape.size[:2]), shape.size[2]), shape.size)
            size, top = shape.size + low * taper, shape.size + high * taper
            size[axis] = top[axis] = (high - low) * whole
            piece = Box((size[0], size[1], size[2]), (top[0], top[1]))
        shift = np.eye(4)
        shift[axis, 3] = ((low + high) / 2 - 0.5) * whole
        pieces.append(replace(visual, shape=piece, origin=Placement.from_matrix(pose @ shift)))
    return pieces


def _convex(what: str, visuals: Sequence[Visual]) -> list[Visual]:
    with within(what):
        return [piece for visual in visuals for piece in convex_shapes(visual)]


def _arm_links(model: Manipulator) -> set[str]:
    """Return the links that lead to the arm's joints, and those that these joints move."""
    links, parents = set(), {joint.child: joint.parent for joint in model.joints}
    for joint in model.joints_from_root:
        if joint.kind not in ("fixed", "free") or (joint.kind == "fixed" and joint.parent in links):
            links.add(joint.child)
    links |= {link.name for link in model.links if link.beam}
    for name in list(links):
        while name in parents:
            links.add(name := parents[name])
    is_vehicle = model.base.kind == "floating" and 2.0 * model.root.mass > sum(link.mass for link in model.links)
    return links - {model.root.name} if is_vehicle else links


def _parts(assembly: Assembly) -> Iterator[_Part]:
    model, world = assembly.arm, assembly.world_frame
    if model.contact.floor is not None:
        pose = rotation_onto(model.up)
        pose[:3, 3] = model.contact.floor * pose[:3, 2]
        yield _Part(FIXED, FLOOR, None, world, [Visual(Sphere(1.0), Placement.from_matrix(pose))])  # for its pose
    obstacles: dict[str, list[Visual]] = {}
    for obstacle in model.obstacles:
        obstacles.setdefault(obstacle.name, []).append(obstacle.visual)
    for name, visuals in obstacles.items():
        yield _Part(FIXED, name, None, world, _convex(f"obstacle {name!r}", visuals))
    ports = []
    for port in model.ports:
        frame = assembly.frame_index(port.frame)
        guides = [_moved(guide, port.origin.matrix()) for guide in _convex(f"port {port.name!r}", port.guides)]
        ports.append(
            _Part(FIXED if frame == world else OTHER, port.name, None if frame == world else port.frame, frame, guides)
        )
    yield from (port for port in ports if port.group == FIXED)
    root, links, of_arm = model.root.name, {link.name: link for link in model.links}, _arm_links(model)
    yield _Part(OTHER, VEHICLE, root, assembly.frame_index(root), _convex("base", model.base.collisions))
    yield from (port for port in ports if port.group == OTHER)
    for name in (root, *(joint.child for joint in model.joints_from_root)):
        shapes = link_shapes(links[name])
        if beam := assembly.beams.get(name):
            pieces = [piece for shape in shapes for piece in _cut_at_hinges(shape, beam)]
            for number, frame in enumerate(assembly.segment_frames[name]):
                own = [piece for piece in pieces if beam.segment_at(np.array(piece.origin.xyz)) == number]
                yield _Part(ARM, name, name, frame, own)
        else:
            yield _Part(ARM if name in of_arm else OTHER, name, name, assembly.frame_index(name), shapes)


def _records(parts: Sequence[_Part], pieces: Records) -> Records:
    """Return a SOLID for each part, whose shapes are ``pieces`` in order. Their names are still to be filled in."""
    records, first = np.zeros(len(parts), SOLID), 0
    for record, part in zip(records, parts, strict=True):
        record["group"], record["frame"] = part.group, part.frame
        record["first_piece"], record["pieces"] = first, len(part.shapes)
        own, first = pieces[first : first + len(part.shapes)], first + len(part.shapes)
        if len(own) == 1:
            record["start"], record["end"], record["radius"] = own[["start", "end", "radius"]][0]
        elif len(own):
            ends = np.vstack([own["start"], own["end"]])
            record["start"], record["end"], record["radius"] = holding_capsule(ends, np.tile(own["radius"], 2))
    return records


def _height(visual: Visual, up: Array) -> float:
    pose = visual.origin.matrix()
    return float(((outline(visual.shape) @ pose[:3, :3].T + pose[:3, 3]) @ up).max())


def _split_at_footing(obstacle: _Part, root: Sequence[Visual]) -> list[_Part]:
    """Return an obstacle as what the root link stands on and can slide along, and what rises into its way."""
    shapes = obstacle.shapes
    parts = [*(obstacle._replace(shapes=[shape]) for shape in shapes), obstacle._replace(shapes=root)]
    packed, gaps = pack_pieces([*shapes, *root]), np.zeros(len(shapes), GAP)
    pairs, poses = np.array([(len(shapes), k) for k in range(len(shapes))]), np.tile(np.eye(4), (len(parts), 1, 1))
    measure_pairs(
        by_reference(new_geometry(packed)), _records(parts, packed[0]), poses, pairs, TOUCHING, _NO_POINTS, gaps
    )
    is_footing = gaps["distance"] < TOUCHING
    for k in np.flatnonzero(is_footing):
        heights = np.array([_height(shape, gaps["normal"][k]) for shape in shapes])
        is_footing |= heights < heights[k] + TOUCHING
    halves = [
        [shape for shape, is_under in zip(shapes, is_footing, strict=True) if is_under == side] for side in (1, 0)
    ]
    return [obstacle._replace(shapes=half) for half in halves if half]


class Solids:
    """Get one from ``solids_of``. It does not change, and is safe to share between threads."""

    def __init__(self, model: Manipulator) -> None:
        self._model, assembly = model, Assembly(model)
        self.length = arm_length(model)
        self.margin = _MARGIN_SHARE * self.length  # [m] nearer than this to the scene deserves a warning
        parts = self._with_footings([part for part in _parts(assembly) if part.shapes]) if model.contact.solid else []
        self.first_payload = len(parts)
        for slot, name in enumerate(PAYLOAD_FRAMES if model.contact.solid else ()):
            parts.append(_Part(PAYLOAD, name, None, assembly.first_payload_frame + slot, [_UNIT_BOX]))
        self.names, self.links = [part.name for part in parts], [part.link for part in parts]
        shapes = {each.payload: each.solid for each in model.payload_geometry if model.contact.solid}
        for payload in model.payloads:
            own = _convex(f"payload {payload.name!r}", shapes.get(payload.name, ()))
            parts.append(_Part(PAYLOAD, payload.name, None, 0, own))

        self.packed = pack_pieces([shape for part in parts for shape in part.shapes])
        records, pieces = _records(parts, self.packed[0]), self.packed[0]
        places = {name: place for place, name in enumerate(touchable_names(model))}
        records["name"] = records["offer"] = [places[part.name] for part in parts]
        if model.contact.solid and model.contact.floor is not None:
            pieces[0]["kind"], pieces[0]["rounding"] = HALF_SPACE, 0.0
        self.records, self.offers = records[: len(self.names)], records[len(self.names) :]  # the second of the model's
        self.offers["has_fixture"] = [
            any(each.fixture and each.payload == payload.name for each in model.payload_geometry)
            for payload in model.payloads
        ]
        self.left_out: list[LeftOut] = []
        pairs = self._pairs_of_bodies()
        are_meant = self._are_among(pairs, model.contact.intended, self.names)
        kept = self._without_grazes(self._without_overlaps(self._without_neighbours(pairs[~are_meant])))
        self.pairs = np.unique(np.vstack([kept, pairs[are_meant]]), axis=0)  # (pairs, 2), in order of the first

    def label(self, solid: int) -> str:
        """Return a solid's name as a sentence has it."""
        name = self.names[solid]
        return f"the {name}" if name in (FLOOR, VEHICLE) else name

    def poses(self, mechanism: Mechanism, q: Array, base: Array | None = None) -> Array:
        """Return every solid's pose for the rigid arm, whose root link is at ``base``. Payloads are at the origin."""
        poses = np.tile(np.eye(4), (len(self.records), 1, 1))
        riders, frames = self._riders
        poses[riders] = (np.eye(4) if base is None else base) @ mechanism.frame_poses(q, frames)
        return poses

    @cached_property
    def _riders(self) -> tuple[list[int], list[str]]:
        return [k for k, link in enumerate(self.links) if link], [link for link in self.links if link]

    def gaps(
        self, geometry: Geometry, records: Records, poses: Array, pairs: NDArray[np.int64], cutoff: float
    ) -> Records:
        """Return the GAP of each pair. Past ``cutoff`` its distance is only a lower bound."""
        gaps = np.zeros(len(pairs), GAP)
        measure_pairs(by_reference(geometry), records, poses, np.ascontiguousarray(pairs), cutoff, _NO_POINTS, gaps)
        return gaps

    @cached_property
    def _heads(self) -> dict[str, str]:
        """For each link and frame, the first of the links that are fixed to it."""
        heads = {self._model.root.name: self._model.root.name}
        bends = {link.name for link in self._model.links if link.beam}
        for joint in self._model.joints_from_root:
            is_rigid = joint.kind == "fixed" and joint.child not in bends
            heads[joint.child] = heads[joint.parent] if is_rigid else joint.child
        return heads | {frame.name: heads[frame.link] for frame in self._model.frames}

    def _with_footings(self, parts: list[_Part]) -> list[_Part]:
        model, names = self._model, {obstacle.name for obstacle in self._model.obstacles}
        splits = [part.name in names and part.group == FIXED and len(part.shapes) > 1 for part in parts]
        feet = [part for part in parts if part.link and self._heads[part.link] == model.root.name]
        if not (feet and any(splits)):
            return parts
        poses = Mechanism(model).frame_poses(np.array(model.home), [str(part.link) for part in feet])
        root = [_moved(shape, pose) for part, pose in zip(feet, poses, strict=True) for shape in part.shapes]
        return [
            half
            for part, is_split in zip(parts, splits, strict=True)
            for half in (_split_at_footing(part, root) if is_split else [part])
        ]

    def _leave_out(self, pairs: NDArray[np.int64], reason: str) -> None:
        names = dict.fromkeys((self.names[second], self.names[first]) for first, second in pairs.tolist())
        self.left_out += [LeftOut(first, second, reason) for first, second in names]

    def _are_among(
        self, pairs: NDArray[np.int64], named: Collection[tuple[str, str]], names: Sequence[str | None]
    ) -> NDArray[np.bool_]:
        either_way = {*named, *((b, a) for a, b in named)}
        if not either_way or not len(pairs):
            return np.zeros(len(pairs), bool)
        return np.array([(names[a], names[b]) in either_way for a, b in pairs.tolist()], bool)

    def _pairs_of_bodies(self) -> NDArray[np.int64]:
        """Return the pairs of solids of which one can move against the other."""
        moving = int((self.records["group"] != FIXED).sum())
        if (count := moving * (2 * len(self.records) - moving - 1) // 2) > MOST_PAIRS:
            raise MetError(
                f"{self._model.name} has {count:,} pairs of solids, and MET takes {MOST_PAIRS:,}; "
                "give some links `collision = []`, or set `solid = false` under [contact]"
            )
        pairs = np.column_stack(np.tril_indices(len(self.records), -1))
        heads = [self._heads[link] if link else "" for link in self.links]
        bodies = np.array([heads.index(head) if head else k for k, head in enumerate(heads)], int)
        first, second = pairs.T
        return np.asarray(pairs[(self.records["group"][first] != FIXED) & (bodies[first] != bodies[second])])

    def _without_neighbours(self, pairs: NDArray[np.int64]) -> NDArray[np.int64]:
        """A wall that is fixed to the root link is no neighbour of the first link that moves."""
        model, heads, groups = self._model, self._heads, self.records["group"].tolist()
        joined = [(joint.parent, joint.child) for joint in model.joints if joint.kind != "free"]
        joined += [(each.frame, each.other) for each in model.constraints if each.active and each.kind != "surface"]
        joined = [(a, b) for a, b in joined if WORLD not in {a, b} - heads.keys()]
        ends = {frame.name: frame.link for frame in model.frames}
        ends_of_joints = {ends.get(name, name) for pair in joined for name in pair if heads[pair[0]] != heads[pair[1]]}
        bodies = [
            heads[link] if link and (group == ARM or link in ends_of_joints or heads[link] != model.root.name) else None
            for link, group in zip(self.links, groups, strict=True)
        ]
        are_neighbours = self._are_among(pairs, [(heads[a], heads[b]) for a, b in joined], bodies)
        self._leave_out(pairs[are_neighbours], "they are neighbours")
        are_named = self._are_among(pairs, model.contact.left_out, self.links)
        self._leave_out(pairs[are_named & ~are_neighbours], "the model says so")
        return np.asarray(pairs[~(are_neighbours | are_named)])

    def _are_close_kin(self, pairs: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether each pair has at most one body between them."""
        above = {joint.child: self._heads[joint.parent] for joint in self._model.joints if joint.kind != "free"}
        heads = [self._heads[link] if link else "" for link in self.links]
        parents = [above.get(head, "?") for head in heads]
        return np.array(
            [heads[b] in (parents[a], above.get(parents[a])) or heads[a] == parents[b] for a, b in pairs.tolist()], bool
        )

    def _without_grazes(self, pairs: NDArray[np.int64]) -> NDArray[np.int64]:
        """Leave out the links whose hulls graze, as those of a wrist and of the forearm that it clears."""
        kinds = self.packed[0]["kind"]
        has_hull = np.array(
            [(kinds[first : first + n] == HULL).any() for first, n in self.records[["first_piece", "pieces"]].tolist()],
            bool,
        )
        tried = np.flatnonzero(has_hull[pairs].any(axis=1) & self._are_close_kin(pairs))
        if not len(tried):
            return pairs
        model, distances = self._model, []
        mechanism, geometry, records = Mechanism(model), new_geometry(self.packed), self.records.copy()
        names, limits = [joint.name for joint in model.moving_joints], np.array([j.limits for j in model.moving_joints])
        low = np.where(np.isinf(limits[:, 0]), np.minimum(limits[:, 1], math.pi) - math.tau, limits[:, 0])
        steps = np.random.default_rng(0).permuted(np.tile(np.linspace(0.0, 1.0, _POSTURES), (len(names), 1)), axis=1)
        for q in low + steps.T * np.minimum(limits[:, 1] - low, math.tau):
            poses = self.poses(mechanism, np.array(model.positions(dict(zip(names, q.tolist(), strict=True)))))
            distances.append(self.gaps(geometry, records, poses, pairs[tried], 0.0)["distance"])
        grazes, overlaps = np.zeros(len(pairs), bool), np.less(distances, 0.0).sum(axis=0)
        grazes[tried] = np.less(distances, -self.margin).sum(axis=0) < _MOSTLY_SHALLOW * overlaps
        self._leave_out(pairs[grazes], "their hulls graze each other, and seldom overlap deeply")
        return np.asarray(pairs[~grazes])

    def _without_overlaps(self, pairs: NDArray[np.int64]) -> NDArray[np.int64]:
        model, groups = self._model, self.records["group"][pairs]
        root, loose = model.root.name, {joint.child for joint in model.joints if joint.kind == "free"}
        heads = [self._heads[link] if link else "" for link in self.links]
        is_root = np.array([head == root for head in heads], bool)[pairs[:, 0]]
        has_loose = np.array([head in loose for head in heads], bool)[pairs].any(axis=1)
        are_own = np.asarray(np.isin(groups, (ARM, OTHER)).all(axis=1) & ~has_loose)
        may_stand = is_root & (groups[:, 1] == FIXED)
        if not (are_own | may_stand).any():
            return pairs
        mechanism, geometry, records = Mechanism(model), new_geometry(self.packed), self.records.copy()
        firsts = [self.names.index(self.names[k]) if link else k for k, link in enumerate(self.links)]
        things = np.array(firsts)[pairs] @ (len(self.names), 1)  # all of a link's segments go together
        kept, least = (
            np.ones(len(pairs), bool),
            np.where(self._are_close_kin(pairs), _NEARLY_TOUCHING * self.length, TOUCHING),
        )
        for name, pose in {"home": {}, **model.poses}.items():
            tried = np.flatnonzero(kept & (are_own | may_stand))
            poses = self.poses(mechanism, np.array(model.positions(pose)))
            touching = tried[self.gaps(geometry, records, poses, pairs[tried], least.max())["distance"] < least[tried]]
            self._leave_out(pairs[touching[are_own[touching]]], f"they overlap, or all but touch, at the pose {name!r}")
            self._leave_out(pairs[touching[may_stand[touching]]], "the root link stands on it")
            kept &= ~np.isin(things, things[touching])
        return np.asarray(pairs[kept])


_MOST_KEPT = 16
_kept: OrderedDict[object, Solids] = OrderedDict()


def _stamps(model: Manipulator) -> Iterator[tuple[int, int]]:
    for path in mesh_paths(model):
        try:
            status = path.stat()
        except (OSError, ValueError):
            yield 0, 0
        else:
            yield status.st_size, status.st_mtime_ns


def solids_of(model: Manipulator) -> Solids:
    """Return a model's solids. Finding them reads its meshes, so they are kept for later models with the same."""
    key = (
        tuple(
            (k.name, k.visuals, k.collisions, k.beam and (k.beam.start, k.beam.end, k.beam.elements))
            for k in model.links
        ),
        tuple((j.name, j.kind, j.parent, j.child, j.origin, j.axis, j.child_origin, j.mimic) for j in model.joints),
        tuple((name, model.positions(pose)) for name, pose in {"home": {}, **model.poses}.items()),
        frozenset(_arm_links(model)),
        (model.tool, model.frames, model.up, model.constraints, model.base.collisions, model.obstacles, model.ports),
        (model.contact, model.payload_geometry, tuple(payload.name for payload in model.payloads), *_stamps(model)),
    )
    found = _kept.pop(key, None) or Solids(model)
    _kept[key] = found
    if len(_kept) > _MOST_KEPT:
        _kept.popitem(last=False)
    return found

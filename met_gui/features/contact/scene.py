"""Which solids a run has now, and which pairs of them can touch, or may. It changes only with a command."""

import math

import numpy as np

from met_gui.collision.convex import to_world
from met_gui.collision.proximity import ARM, FIXED, PAYLOAD, place_capsule
from met_gui.dynamics.algebra import (
    add,
    length,
    matrix,
    scale,
    store,
    store_matrix,
    subtract,
    times,
    times_transpose,
    vector,
)
from met_gui.dynamics.kinematics import frame_origin, frame_rotation
from met_gui.engine.feature_calls import Shared
from met_gui.features.contact.state import OWN, SCENE, Own
from met_gui.jit.compiling import Record, Records, inlined, kernel, signed

_WELD = 0b111111
_ANYTHING = 0  # among the names


@kernel
def place_solid(shared: Shared, solid: Record) -> None:
    frame = shared.tree.frames[solid.frame]
    store_matrix(solid.rotation, frame_rotation(frame, shared.scratch.work))
    store(solid.origin, frame_origin(frame, shared.scratch.work))
    place_capsule(solid)


@inlined
def softer_of(a: Record, b: Record) -> Record:
    return b if a.stiffness < 0.0 or 0.0 <= b.stiffness < a.stiffness else a


@inlined
def pair_stiffness(own: Own, a: Record, b: Record) -> float:
    """Return that between two pieces, or a negative number if the model gives none."""
    stiffness = softer_of(a, b).stiffness
    return float(stiffness if stiffness >= 0.0 else own.material[0])


@inlined
def _fill_slot(own: Own, slot: int, solid: Record) -> None:
    """Give a payload's solid the pieces of the model's offer, or its own box."""
    payload, source, longest = own.payloads[slot], own.slots[slot], 0
    solid.offer, solid.has_fixture, solid.is_still = solid.name, False, payload.parked
    if payload.offer:
        offer = own.offers[payload.offer - 1]
        solid.offer, solid.has_fixture = offer.name, offer.has_fixture
        source = offer if offer.pieces else source
    solid.first_piece, solid.is_box = source.first_piece, source.first_piece == own.slots[slot].first_piece
    solid.pieces = source.pieces * (payload.present and payload.solid)
    if solid.is_box:
        box = own.geometry.pieces[solid.first_piece]
        for k in range(9):
            box.rotation[k] = payload.box[3 + k]
        for k in range(2):
            box.bottom[k] = box.top[k] = payload.box[k]
            longest = k + 1 if payload.box[k + 1] > payload.box[longest] else longest
        box.half_length = payload.box[2]
        box.radius = source.radius = length((payload.box[(longest + 1) % 3], payload.box[(longest + 2) % 3], 0.0))
        half = scale(
            payload.box[longest], (box.rotation[longest], box.rotation[3 + longest], box.rotation[6 + longest])
        )
        store(box.origin, vector(payload.com))
        store(box.start, subtract(vector(payload.com), half))
        store(box.end, add(vector(payload.com), half))
        store(source.start, vector(box.start))
        store(source.end, vector(box.end))
    solid.radius = source.radius
    store(solid.start, vector(source.start))
    store(solid.end, vector(source.end))


@kernel
def _common_ancestor(bodies: Records, a: int, b: int) -> int:
    while a != b:
        a, b = (signed(bodies[a].parent), b) if a > b else (a, signed(bodies[b].parent))
    return a


@kernel
def gather_solids(shared: Shared, own: Own) -> None:
    """Bring the scratch space up to date with the state."""
    frames, first_slot = shared.tree.frames, len(own.solids) - len(own.slots)
    tool, grapples = signed(frames[shared.state.run[0].tool].body), own.constraints[-len(own.payloads) :]
    for k in range(len(own.solids)):
        solid = own.solids[k]
        if solid.group == PAYLOAD:
            _fill_slot(own, k - first_slot, solid)
        elif solid.group == FIXED:
            place_solid(shared, solid)
        solid.body = solid.carrier = frames[solid.frame].body if solid.pieces else np.uint32(0)
        solid.is_still = solid.is_still if solid.group == PAYLOAD else not solid.body
        for number in range(len(grapples) if solid.group == PAYLOAD and solid.pieces else 0):
            if grapples[number].active and grapples[number].other == solid.frame:
                solid.carrier = frames[grapples[number].frame].body
        solid.on_tool = tool > 0 and _common_ancestor(shared.tree.bodies, solid.carrier, tool) == tool
    count = 0
    for k in range(len(own.pair_states)):
        if own.pair_states[k].near:
            own.near[count], count = k, count + 1


@inlined
def _are_welded(shared: Shared, own: Own, a: Record, b: Record) -> bool:
    """A port's latches do not count, since its guides must go on bearing while they pull."""
    welded, frames = False, shared.tree.frames
    for k in range(len(own.constraints)):
        weld = own.constraints[k]
        if weld.active and weld.held == _WELD and not 0 <= k - own.shape[0].first_port < len(own.mouths):
            ends = signed(frames[weld.frame].body), signed(frames[weld.other].body)
            welded |= ends == (a.body, b.body) or ends == (b.body, a.body)
    return welded


@inlined
def _goes_by(solid: Record, name: int) -> bool:
    return name == _ANYTHING or name == solid.name or name == solid.offer


@inlined
def _is_in_mouth(payload: Record, berth: Record, guides: Record, port: Record) -> bool:
    """Whether a placed payload's berth is among a port's guides, and faces roughly the right way."""
    R_WP, R_WG = matrix(payload.rotation), matrix(guides.rotation)
    gap = subtract(
        to_world(R_WP, payload.origin, vector(berth.offset)), to_world(R_WG, guides.origin, vector(port.offset))
    )
    R = times_transpose(times(R_WP, matrix(berth.rotation)), times(R_WG, matrix(port.rotation)))
    return bool(length(gap) <= port.reach and R[0][0] + R[1][1] + R[2][2] >= 1.0 + 2.0 * math.cos(port.angle))


@kernel
def is_intended(own: Own, pair: int) -> bool:
    """The guides of a port are there for a payload that comes in to touch, and a fixture for the tool."""
    a, b = own.solids[own.pairs[pair, 0]], own.solids[own.pairs[pair, 1]]
    intended = a.has_fixture and b.group == ARM and b.on_tool
    for k in range(len(own.mouths) if a.group == PAYLOAD else 0):
        if b.name == own.mouths[k].name:
            offer = own.payloads[own.pairs[pair, 0] - len(own.solids) + len(own.slots)].offer
            intended |= _is_in_mouth(a, own.berths[offer], b, own.mouths[k])
    for k in range(own.summary[0].touches_intended):
        x, y = own.intended[k, 0], own.intended[k, 1]
        intended |= (_goes_by(a, x) and _goes_by(b, y)) or (_goes_by(a, y) and _goes_by(b, x))
    return bool(intended)


@kernel
def sort_pairs(shared: Shared, own: Own) -> None:
    """Find which pairs can touch and which may, and forget all that was known of their distances."""
    summary = own.summary[0]
    gather_solids(shared, own)
    summary.pairs, summary.current = 0, True
    for k in range(len(own.pairs)):
        a, b, pair = own.solids[own.pairs[k, 0]], own.solids[own.pairs[k, 1]], own.pair_states[k]
        was_active = pair.active
        pair.active = a.pieces > 0 and b.pieces > 0 and a.body != b.body and not (a.is_box and b.group == ARM)
        pair.active = pair.active and not (a.group == PAYLOAD and _are_welded(shared, own, a, b))
        pair.measured = pair.bound = -np.inf
        if pair.active:
            summary.pairs = k + 1
            pair.kind = OWN if a.group == ARM and b.group == ARM else SCENE
            pair.ancestor = _common_ancestor(shared.tree.bodies, a.body, b.body)
            pair.new |= not was_active
        else:
            pair.near, pair.slack = False, 0.0
    for kind in range(2):
        summary.nearest[kind] = 0
        for k in range(own.watched.shape[1]):
            own.watched[kind, k].pair = 0

"""Which pairs of solids need measuring, and when.

Each pair keeps a distance that it is sure to have: the last that was measured, less all that the joints between the two
can have moved them. It is measured again only when that leaves too little room, either before a touch or before it
could be the nearest unnoticed. In most ticks one weighted sum of the joints' motions shows that no pair is due.
"""

import math

import numpy as np

from met_gui.collision.convex import HULL
from met_gui.collision.proximity import FIXED, TOUCHING, measure
from met_gui.dynamics.algebra import apply, apply_transpose, clamp, cross, dot, matrix, store, subtract, vector
from met_gui.engine.channels import FAR
from met_gui.engine.feature_calls import Shared, post_notice
from met_gui.engine.limits import QUIET_TIME
from met_gui.features.contact.scene import is_intended, pair_stiffness, place_solid
from met_gui.features.contact.state import BEGINS_INSIDE, NEAR, OWN, SCENE, STIFFNESS, Own
from met_gui.features.contact.watch import keep_watch, watched_gap
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, inlined, kernel, signed
from met_gui.model.geometry import Array

LOOK_AHEAD = 3.0  # [ticks] before a touch, so that the tick in which it comes has its sub-steps
_QUICKEST = 100.0  # [m/s²] with which a gap may close from rest
_RACING = 10.0  # [m/s] impacts of up to LOOK_AHEAD times this get their sub-steps in time
_THOROUGH_TIME = 0.1  # [s]
# The share by which a pair may come nearer than the clearance says. It grows with the clearance, from the margin on.
_LEAST_UNNOTICED, _MOST_UNNOTICED = 0.02, 0.2
_UNNOTICED_IF_BUILT_CLOSE = 0.5  # such as two links of a wrist, which would otherwise be measured all the time
_WATCHED = 1.25  # times the clearance or the range, within which a pair's nearest points are kept
# [margins] Primitives are measured exactly this far beyond the clearance, since a nearer lower bound would soon have to
# be measured again. For hulls that costs more than it saves.
_EXACT_RANGE = 3.0
_LEAST_ROOM = 1e-5  # [m]
_DEEP, _VIOLENT = 1e-3, 1e3  # [m, N] solids that are put into each other by more than both are not thrown apart
_THROWN = 0.5  # [m/s] nor are those that would part faster

# What ``paths`` has for a solid and a body that carries it. The first three are of the body's own joint.
_LEVER, _TIGHTNESS, _RATE_TIGHTNESS, _MOVED, _SPEED = range(5)


@inlined
def least_reach(shared: Shared) -> float:
    """Return the gap within which solids at rest have their points of contact."""
    return float(_QUICKEST * shared.state.run[0].step ** 2)


@inlined
def travel_ahead(shared: Shared, speed: float, h: float) -> float:
    """Return how far to look. A racing arm has fine sub-steps already, and would otherwise have every pair near."""
    return float(LOOK_AHEAD * max(shared.state.run[0].step * min(speed, _RACING), h * speed))


@inlined
def is_due(shared: Shared, own: Own) -> bool:
    q, v, load, count = shared.scratch.middle_q, shared.state.v, 0.0, shared.scratch.tick[0].body_count - 1
    for i in range(np.uint64(count)):
        k = np.uint64(shared.tree.bodies[i + np.uint64(1)].position_index) if count > len(shared.state.drives) else i
        coordinate = own.coordinates[k]
        load += coordinate.weight * abs(q[k] - coordinate.anchor) + coordinate.rate_weight * abs(v[k])
    return bool(load >= 1.0 or own.summary[0].due or shared.state.run[0].tick >= own.summary[0].thorough_tick)


@inlined
def _trace_motion(shared: Shared, own: Own, solid: Record, q: Array, path: Array) -> None:
    """Write how far a solid can have moved, and how fast it can be moving, as each body that carries it sees it."""
    i, moved, speed = solid.body, 0.0, 0.0
    while True:
        path[i, _MOVED], path[i, _SPEED], path[i, _TIGHTNESS], path[i, _RATE_TIGHTNESS] = moved, speed, 0.0, 0.0
        if not i:
            return
        body, w, lever = shared.tree.bodies[i], shared.scratch.work[i], 1.0
        if not body.slides:
            start, end = (
                subtract(vector(solid.placed_start), vector(w.origin)),
                subtract(vector(solid.placed_end), vector(w.origin)),
            )
            if not body.ball:
                start, end = cross(vector(w.axis), start), cross(vector(w.axis), end)
            lever = math.sqrt(max(dot(start, start), dot(end, end))) + solid.radius
        k = body.position_index
        moved += abs(q[k] - own.coordinates[k].anchor) * (lever + moved * (not body.slides))
        path[i, _LEVER], speed, i = lever, speed + lever * abs(shared.state.v[k]), signed(body.parent)


@kernel
def find_nearest(shared: Shared, own: Own, kind: int) -> float:
    """Choose the nearest of the watched pairs of a kind, and return its distance."""
    least, own.summary[0].nearest[kind] = FAR, 0
    for k in range(own.watched.shape[1]):
        if own.watched[kind, k].pair:
            distance = watched_gap(own.watched[kind, k], shared.scratch.work)[0]
            if distance < least:
                least, own.summary[0].nearest[kind] = distance, k + 1
    return least


@inlined
def _watch_range(own: Own, kind: int) -> float:
    return float(max(own.summary[0].guard_range, own.margin * (kind == SCENE)))


@inlined
def _harmless_overlap(shared: Shared, a: Record, b: Record, stiffness: float) -> float:
    """Return how far two solids may be put into each other and still be left to spring apart."""
    mass = min(
        shared.tree.bodies[a.body].mass if a.body else math.inf, shared.tree.bodies[b.body].mass if b.body else math.inf
    )
    return float(min(max(_DEEP, _VIOLENT / stiffness), max(TOUCHING, _THROWN * math.sqrt(mass / stiffness))))


@kernel
def measure_pair(shared: Shared, own: Own, k: int, level: float, wanted: float, reach: float) -> float:
    """Measure a pair, exactly if it is near the clearance ``level`` or within ``wanted``. List its pieces in reach."""
    pair, a, b = own.pair_states[k], own.solids[own.pairs[k, 0]], own.solids[own.pairs[k, 1]]
    kind, gap = signed(pair.kind), own.geometry.found[0]
    watch = 0.0 if pair.intended else max(level, _watch_range(own, kind))
    gap.first_piece, gap.second_piece, R = pair.first_piece, pair.second_piece, matrix(b.rotation)
    store(gap.normal, apply(R, vector(pair.normal)))
    has_hull = own.geometry.pieces[a.first_piece].kind == HULL or own.geometry.pieces[b.first_piece].kind == HULL
    cutoff = max(_WATCHED * watch, wanted, own.margin * pair.new if has_hull else watch + _EXACT_RANGE * own.margin)
    distance = measure(own.geometry, a, b, k, cutoff, reach, own.last_points[: own.summary[0].points])
    pair.measured = pair.bound = distance
    pair.first_piece, pair.second_piece = gap.first_piece, gap.second_piece
    store(pair.normal, apply_transpose(R, vector(gap.normal)))
    if pair.new:
        pair.new, pair.slack, pair.warned = False, 0.0, distance < own.margin
        pair.built_close = pair.warned and kind == OWN
        stiffness = pair_stiffness(own, own.geometry.pieces[gap.first_piece], own.geometry.pieces[gap.second_piece])
        if distance < -_harmless_overlap(shared, a, b, stiffness if stiffness > 0.0 else STIFFNESS):
            pair.slack = math.inf if kind == OWN else -distance
            post_notice(shared, BEGINS_INSIDE, k, -distance, 1.0 * pair.intended)
            pair.quiet_until = shared.state.run[0].tick + int(QUIET_TIME / shared.state.run[0].step)
    pair.slack = 0.0 if distance >= 0.0 else pair.slack if math.isinf(pair.slack) else min(pair.slack, -distance)
    keep_watch(own.watched[kind], shared.scratch.work, a, b, k, gap, -math.inf if pair.intended else _WATCHED * watch)
    if not pair.intended:
        if kind == SCENE and distance < own.margin and not pair.warned:
            post_notice(shared, NEAR, k, distance, 0.0)
        pair.warned = distance < own.margin * (1.5 if pair.warned else 1.0)
    return distance


@inlined
def _lowest_unnoticed(own: Own, pair: Record, level: float) -> float:
    """Return the distance that a pair must not fall under before it is measured again."""
    if pair.intended:
        return -math.inf
    share = clamp(_LEAST_UNNOTICED * level / own.margin, _LEAST_UNNOTICED, _MOST_UNNOTICED)
    share = _UNNOTICED_IF_BUILT_CLOSE if pair.built_close else share
    lowest = level - max(share * abs(level), _LEAST_ROOM)
    in_range = min(pair.measured, _watch_range(own, signed(pair.kind)))
    return float(max(lowest, in_range - _MOST_UNNOTICED * abs(in_range) - _LEAST_ROOM))


@inlined
def _weigh_coordinates(shared: Shared, own: Own, q: Array) -> None:
    """Turn what each pair allows its solids into what it allows each joint between them."""
    bodies, ahead = shared.tree.bodies, LOOK_AHEAD * shared.state.run[0].step
    for i in range(1, shared.scratch.tick[0].body_count):
        coordinate = own.coordinates[bodies[i].position_index]
        coordinate.anchor, coordinate.weight, coordinate.rate_weight = q[bodies[i].position_index], 0.0, 0.0
    for number in range(len(own.solids)):
        depth, i, path = 0, own.solids[number].body, own.paths[number]
        while i:
            own.chain[depth], depth, i = i, depth + 1, signed(bodies[i].parent)
        tightness = rate_tightness = 0.0
        while depth:
            tightness, rate_tightness = (
                max(tightness, path[i, _TIGHTNESS]),
                max(rate_tightness, path[i, _RATE_TIGHTNESS]),
            )
            depth -= 1
            i = own.chain[depth]
            coordinate = own.coordinates[bodies[i].position_index]
            # A lever grows by as much as the room, while the joints beyond it move.
            coordinate.weight = max(coordinate.weight, tightness * path[i, _LEVER] + (not bodies[i].slides))
            coordinate.rate_weight = max(coordinate.rate_weight, rate_tightness * path[i, _LEVER] * ahead)


@inlined
def _measure_due_pairs(shared: Shared, own: Own, h: float, is_thorough: bool, is_first_pass: bool) -> bool:
    """Measure each pair that has used half its room. Return whether any had. ``own.levels`` falls to the nearest."""
    paths, levels, reach, has_measured = own.paths, own.levels, least_reach(shared), False
    for k in range(own.summary[0].pairs):
        pair = own.pair_states[k]
        if not pair.active:
            continue
        first, second = paths[own.pairs[k, 0], pair.ancestor], paths[own.pairs[k, 1], pair.ancestor]
        if is_first_pass:
            may_change = pair.measured == -math.inf or (is_thorough and len(own.mouths) > 0)
            if rarely(may_change) and pair.intended != is_intended(own, k):
                pair.intended, pair.measured, pair.bound = not pair.intended, -math.inf, -math.inf
            pair.bound -= first[_MOVED] + second[_MOVED]
        ahead, level = reach + 2.0 * travel_ahead(shared, first[_SPEED] + second[_SPEED], h), levels[signed(pair.kind)]
        lowest = max(_lowest_unnoticed(own, pair, level), ahead - pair.slack if is_first_pass else -math.inf)
        may_be_nearest = is_thorough and not pair.intended and pair.bound <= level and pair.bound < pair.measured
        if may_be_nearest or not 2.0 * pair.bound > pair.measured + lowest:
            distance, has_measured = measure_pair(shared, own, k, level, 3.0 * ahead, -math.inf), True
            levels[signed(pair.kind)] = level if pair.intended else min(level, distance)
        pair.near = pair.bound + pair.slack < ahead
    return has_measured


@inlined
def _share_out_room(shared: Shared, own: Own) -> None:
    """List the pairs that are near. For each other one, note on its solids' paths how little they may move."""
    summary, reach = own.summary[0], least_reach(shared)
    summary.near_pairs = 0
    for k in range(summary.pairs):
        pair = own.pair_states[k]
        if pair.near:
            own.near[summary.near_pairs], summary.near_pairs = k, summary.near_pairs + 1
        elif pair.active:
            to_touch = pair.bound + pair.slack - reach
            room = min(pair.bound - _lowest_unnoticed(own, pair, own.levels[signed(pair.kind)]), to_touch)
            tightness, rate_tightness = 1.0 / max(room, 0.1 * _LEAST_ROOM), 1.0 / max(to_touch, 0.1 * _LEAST_ROOM)
            for end in range(2):
                path = own.paths[own.pairs[k, end], pair.ancestor]
                path[_TIGHTNESS] = max(path[_TIGHTNESS], tightness)
                path[_RATE_TIGHTNESS] = max(path[_RATE_TIGHTNESS], rate_tightness)


@kernel
def scan_pairs(shared: Shared, own: Own, q: Array, h: float) -> None:
    """Measure the pairs that are due, with the bodies placed at q. List those that are near, and set the next look."""
    run, summary, levels = shared.state.run[0], own.summary[0], own.levels
    is_thorough, summary.due = run.tick >= summary.thorough_tick, False
    if is_thorough:
        summary.thorough_tick = run.tick + int(_THOROUGH_TIME / run.step) + 1
    for number in range(len(own.solids)):
        solid = own.solids[number]
        if solid.group != FIXED and solid.pieces:
            place_solid(shared, solid)
            _trace_motion(shared, own, solid, q, own.paths[number])
    for kind in range(2):
        levels[kind] = find_nearest(shared, own, kind)
    for again in range(3):  # a level that has risen may leave other pairs under it
        if not _measure_due_pairs(shared, own, h, is_thorough, not again):
            break
        has_risen = False
        for kind in range(2):
            before, levels[kind] = levels[kind], find_nearest(shared, own, kind)
            has_risen |= levels[kind] > 1.01 * before
        if not (is_thorough or has_risen):
            break
    _share_out_room(shared, own)
    _weigh_coordinates(shared, own, q)

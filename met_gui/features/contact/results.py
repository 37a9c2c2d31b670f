"""What a solved sub-step leaves behind: its points, channels and events, and the next tick's sub-steps."""

import math

from met_gui.collision.proximity import ARM
from met_gui.dynamics.algebra import add, cross, dot, scale, store, store_triple, subtract, vector
from met_gui.dynamics.kinematics import frame_origin, point_motion
from met_gui.engine.channels import CLEARANCE, CONTACT_FORCE, FAR, MEAN_CONTACT_FORCE, SCENE_CLEARANCE
from met_gui.engine.feature_calls import Shared, open_topic, post_notice
from met_gui.engine.limits import QUIET_TIME
from met_gui.engine.substeps import MOST_SUBSTEPS
from met_gui.features.contact.broad_phase import LOOK_AHEAD
from met_gui.features.contact.points import along, bodies_key
from met_gui.features.contact.state import OWN, SCENE, SHOWN_TOUCHES, TOO_MANY, TOUCHED, UNRESOLVED, UNSOLVED, Own
from met_gui.features.contact.watch import watched_gap
from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, inlined, kernel
from met_gui.model.geometry import ZERO

FIRST_SUBSTEPS = 64  # of a tick that may hold an impact of which nothing is known yet
_STUCK = 1e-5  # of a free body's mobility: less says only that the joints are stuck
_PHASE = 0.1  # [rad] of an impact's oscillation in one sub-step, which puts its peak within 1 %
_UNRESOLVED = 0.2  # [rad] beyond this the peak may be over 2 % low
_RINGING = 0.03  # of a patch's force: less is left to the step's own damping
_SOLVED = 0.01  # of the largest force
_GENTLE = 1e-4  # [m/s] and so is a slower impact


@inlined
def _clearance(shared: Shared, own: Own, kind: int, before: float) -> float:
    """Return the nearest pair's distance at the start of the tick, whose bodies are placed half a sub-step on."""
    if not own.summary[0].nearest[kind]:
        return FAR
    watch, bodies, work = own.watched[kind, own.summary[0].nearest[kind] - 1], shared.tree.bodies, shared.scratch.work
    (distance, point, normal), run, half = watched_gap(watch, work), shared.state.run[0], 0.5 * shared.scratch.tick[0].h
    if rarely(watch.last_tick != run.tick):
        first = point_motion(bodies, work, shared.state.v, watch.bodies[0], point)[0]
        rate = dot(normal, subtract(first, point_motion(bodies, work, shared.state.v, watch.bodies[1], point)[0]))
    else:
        rate = (distance - watch.last_distance) / (run.step + half - watch.last_half)
    watch.last_tick, watch.last_distance, watch.last_half = run.tick + 1, distance, half
    earlier = distance - half * rate
    if rarely(0.0 < distance < 10.0 * half * rate):  # a corner that has just passed was no nearer than a tick ago
        earlier = max(earlier, min(distance, before))
    return float(min(earlier, FAR))


@inlined
def begin_tick(shared: Shared, own: Own) -> None:
    run, summary = shared.state.run[0], own.summary[0]
    run.collision[SCENE_CLEARANCE] = _clearance(shared, own, SCENE, run.collision[SCENE_CLEARANCE])
    run.collision[CLEARANCE] = min(
        _clearance(shared, own, OWN, run.collision[CLEARANCE]), run.collision[SCENE_CLEARANCE]
    )
    if run.collision[CONTACT_FORCE]:
        run.collision[CONTACT_FORCE] = run.collision[MEAN_CONTACT_FORCE] = 0.0
        for k in range(len(shared.columns)):
            shared.columns[k] = 0.0
        for k in range(3):
            summary.tool_force[k] = summary.tool_moment[k] = summary.blocking[k] = 0.0


@kernel
def post_seldom(shared: Shared, own: Own, code: int, pair: int, value: float) -> None:
    run, quiet_until = shared.state.run[0], own.summary[0].quiet_until
    if run.tick >= quiet_until[int(code > TOO_MANY)]:
        post_notice(shared, code, pair, value, 0.0)
    quiet_until[int(code > TOO_MANY)] = run.tick + int(QUIET_TIME / run.step)


@inlined
def _substeps_for(shared: Shared, own: Own, patch: Record) -> int:
    """Return what a patch needs of the next tick: many if it is about to be hit or still rings, and otherwise none."""
    step, h = shared.state.run[0].step, shared.scratch.tick[0].h
    frequency, rate = math.sqrt(patch.stiffness * patch.mobility), (patch.distance - patch.last_distance) / h
    if patch.force > 0.0:
        acceleration = -patch.offset - patch.force * patch.give
        swing = math.hypot(rate, acceleration / frequency)
        is_lively = swing > _GENTLE + _RINGING * patch.force * frequency / patch.stiffness
    else:
        is_lively = abs(rate) > _GENTLE and patch.distance + LOOK_AHEAD * step * min(rate, 0.0) < 10.0 * step**2
    needed = step * max(frequency, 0.5 * patch.damping * patch.mobility) / _PHASE
    substeps = math.ceil(min(needed, float(MOST_SUBSTEPS))) if needed > 0.0 else 0
    mass = shared.tree.bodies[own.points[patch.first_point].first_body].mass
    if_set_ringing = FIRST_SUBSTEPS if 0.0 < patch.mobility * mass < _STUCK else substeps
    own.summary[0].lively_substeps = max(own.summary[0].lively_substeps, if_set_ringing)
    if step * frequency * is_lively > _UNRESOLVED * MOST_SUBSTEPS and patch.force > 0.0:
        post_seldom(shared, own, UNRESOLVED, own.points[patch.first_point].pair, _PHASE * MOST_SUBSTEPS / frequency)
    return substeps if is_lively else 0


@inlined
def _feel(shared: Shared, own: Own, point: Record, span: float) -> None:
    """Add a point's share of the tick to what the wrist and the stylus feel."""
    summary, a, b = own.summary[0], own.solids[own.pairs[point.pair, 0]], own.solids[own.pairs[point.pair, 1]]
    force = scale(span * (int(a.on_tool) - int(b.on_tool)), along(point.axes, vector(point.force)))
    tool = frame_origin(shared.tree.frames[shared.state.run[0].tool], shared.scratch.work)
    store(summary.tool_force, add(vector(summary.tool_force), force))
    store(summary.tool_moment, add(vector(summary.tool_moment), cross(subtract(vector(point.place), tool), force)))
    blocks = int(b.is_still and (a.group == ARM or a.on_tool)) - int(a.is_still and (b.group == ARM or b.on_tool))
    store(summary.blocking, add(vector(summary.blocking), scale(span * blocks * point.force[0], vector(point.normal))))


@inlined
def _show_strongest(shared: Shared, own: Own) -> None:
    """Write the place and the force of the patches that push hardest. Their normal forces are used up."""
    for shown in range(SHOWN_TOUCHES):
        patch = own.patches[0]
        for number in range(1, own.counts[1]):
            patch = own.patches[number] if own.patches[number].force > patch.force else patch
        share = 1.0 / patch.force if patch.force > 0.0 else 0.0
        store_triple(shared.columns, 6 + 6 * shown, scale(share, vector(patch.centre)))
        store_triple(shared.columns, 9 + 6 * shown, vector(patch.total) if share else ZERO)
        patch.force = 0.0


@kernel
def finish_substep(shared: Shared, own: Own) -> None:
    run, loop, summary, total = shared.state.run[0], shared.scratch.tick[0], own.summary[0], 0.0
    for number in range(own.counts[1]):
        own.patches[number].force = 0.0
        store(own.patches[number].total, ZERO)
        store(own.patches[number].centre, ZERO)
    for i in range(own.counts[0]):
        point, last = own.points[i], own.last_points[i]
        last.pair, last.first_piece, last.second_piece, last.bodies = (
            point.pair,
            point.first_piece,
            point.second_piece,
            bodies_key(point),
        )
        store(last.place, vector(point.place))
        store(last.normal, vector(point.normal))
        store(last.force, along(point.axes, vector(point.force)))
        store(last.shear, along(point.axes, (0.0, point.shear[1] + point.slip[1], point.shear[2] + point.slip[2])))
        if point.force[0] > 0.0:
            patch, pair = own.patches[point.patch], own.pair_states[point.pair]
            patch.force, total = patch.force + point.force[0], total + point.force[0]
            store(patch.total, add(vector(patch.total), vector(last.force)))
            store(patch.centre, add(vector(patch.centre), scale(point.force[0], vector(point.place))))
            _feel(shared, own, point, loop.span)
            if not pair.intended:
                if run.tick >= pair.quiet_until:
                    post_notice(shared, TOUCHED, point.pair, max(-point.rate[0], 0.0), 0.0)
                pair.quiet_until = run.tick + int(QUIET_TIME / run.step)
    summary.points, summary.last_step, summary.lively_substeps, run.substeps = own.counts[0], loop.h, 0, 0
    for number in range(own.counts[1]):
        run.substeps = max(run.substeps, _substeps_for(shared, own, own.patches[number]))
    if summary.miss > _SOLVED and total > 0.0:
        post_seldom(shared, own, UNSOLVED, own.points[0].pair, summary.miss)
    if total > 0.0:
        open_topic(shared, 0)
        run.collision[MEAN_CONTACT_FORCE] += loop.span * total
        store_triple(shared.columns, 0, vector(summary.tool_force))
        store_triple(shared.columns, 3, vector(summary.tool_moment))
    if total > run.collision[CONTACT_FORCE]:
        run.collision[CONTACT_FORCE] = total
        _show_strongest(shared, own)

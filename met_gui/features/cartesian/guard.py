"""The guard that slows hand flying, and stops it short of any solid that the arm should not touch."""

from met_gui.dynamics.algebra import add, cross, dot, length, scale, subtract
from met_gui.dynamics.kinematics import joint_twist
from met_gui.engine.feature_calls import Shared
from met_gui.features.cartesian.floating_base import body_momentum, mass_centre
from met_gui.features.cartesian.pacing import pace_braking, slow_to, stopping_speed
from met_gui.features.cartesian.state import STRUCTURE, Own
from met_gui.features.contact.state import SCENE
from met_gui.features.contact.watch import watched_gap
from met_gui.jit.compiling import Record, inlined, kernel, signed
from met_gui.model.geometry import ZERO, Vector

STANDOFFS = 0.002, 0.008  # of the arm's length: from its own links, and from the scene
_GRAZING = 0.05  # of the speed: closing no faster is moving along a surface, which may use up half the standoff
_BRAKING_SHARE = 0.5  # of what the joints' limits allow, since a surface need not be flat
_TRACKING_RANGE = 0.1  # of the arm's length: a tracked payload is watched from this far, however slowly the arm moves


@kernel
def find_burdens(shared: Shared, own: Own) -> bool:
    """Write ``burdens``, and return whether the arm holds anything."""
    s, bodies, work, frames = shared.state, shared.tree.bodies, shared.scratch.work, shared.tree.frames
    grapples, joints, holds = own.constraints[-len(own.payloads) :], len(own.lanes), False
    for k in range(len(grapples)):
        if not grapples[k].active:
            continue
        for b in range(0 if holds else joints):
            for j in range(joints):
                own.burdens[b, j] = 0.0
        payload, hand = signed(frames[grapples[k].other].body), signed(frames[grapples[k].frame].body)
        i, centre, holds = hand, mass_centre(bodies[payload], work[payload]), True
        while i:
            j, (velocity, spin) = signed(bodies[i].velocity_index), joint_twist(bodies[i], work[i], centre)
            force, moment = body_momentum(bodies[payload], work[payload], centre, velocity, spin)
            bearer = hand if j < joints else 0
            while bearer:
                b = signed(bodies[bearer].velocity_index)
                if b < joints and s.settings[b].effort_limit > 0.0:
                    velocity, spin = joint_twist(bodies[bearer], work[bearer], centre)
                    own.burdens[b, j] += (dot(velocity, force) + dot(spin, moment)) / s.settings[b].effort_limit
                bearer = signed(bodies[bearer].parent)
            i = signed(bodies[i].parent)
    return holds


@inlined
def _is_of_tracked(shared: Shared, own: Own, watch: Record) -> bool:
    """Return whether a pair is the tracked payload and something that moves with the tool."""
    frames, tracked = shared.tree.frames, own.flight[0].tracked
    is_first = tracked > 0 and watch.bodies[0] == frames[own.first_payload_frame + tracked - 1].body
    return bool(is_first and watch.carriers[1] == frames[shared.state.run[0].tool].body)


@kernel
def approach_share(shared: Shared, own: Own, place: Vector, velocity: Vector, spin: Vector, gain: float) -> float:
    """Return how much of a twist over the tracked payload keeps the tool clear of it.

    The pace cannot be lowered for that, since the tool would then fall behind a payload that may be coming at it.
    """
    share = 1.0
    for k in range(0 if own.flight[0].unguarded else own.watched.shape[1]):
        watch = own.watched[SCENE, k]
        if watch.pair and _is_of_tracked(shared, own, watch):
            distance, point, normal = watched_gap(watch, shared.scratch.work)
            closing = dot(normal, add(velocity, cross(spin, subtract(point, place))))
            if closing > 1e-9:
                share = min(share, gain * max(distance - own.standoffs[SCENE], 0.0) / closing)
    return share


@inlined
def _relative_motion(shared: Shared, own: Own, watch: Record, point: Vector) -> tuple[Vector, Vector]:
    """Return a watched point's velocity at full pace, and how far the set points are ahead of it."""
    s, bodies, velocity, ahead = shared.state, shared.tree.bodies, ZERO, ZERO
    for end in range(2):
        i = watch.carriers[end]
        while i:
            j = signed(bodies[i].velocity_index)
            if j < len(own.lanes):
                column = scale(2.0 * end - 1.0, joint_twist(bodies[i], shared.scratch.work[i], point)[0])
                plan = s.plans[j]
                way = plan.multiplier * own.lanes[plan.leader].way if plan.follows else own.lanes[j].way
                velocity = subtract(velocity, scale(way, column))
                if own.lanes[j].steered:
                    ahead = subtract(ahead, scale(plan.smooth_position - s.servos[j].sensed, column))
            i = signed(bodies[i].parent)
    return velocity, ahead


@kernel
def keep_clear(shared: Shared, own: Own) -> None:
    """Lower the pace to one from which the arm can stop short of each watched solid."""
    flight, contact, h = own.flight[0], own.contact[0], shared.state.run[0].step
    braking, fastest = _BRAKING_SHARE * pace_braking(own, shared.state.plans), 0.0
    for j in range(len(own.lanes)):
        slides = shared.tree.bodies[shared.state.drives[j].body].slides
        fastest += abs(own.lanes[j].way) * (1.0 if slides else own.length)
    needed = 2.0 * own.standoffs[SCENE] + fastest * flight.pace * (flight.pace / braking + 0.1)
    needed = max(needed, _TRACKING_RANGE * own.length) if flight.tracked else needed
    if needed > contact.guard_range:
        contact.guard_range, contact.due = 1.5 * needed, True
    for kind in range(2):
        for k in range(own.watched.shape[1]):
            if own.watched[kind, k].pair and not _is_of_tracked(shared, own, own.watched[kind, k]):
                distance, point, normal = watched_gap(own.watched[kind, k], shared.scratch.work)
                velocity, ahead = _relative_motion(shared, own, own.watched[kind, k], point)
                closing, speed = -dot(normal, velocity), length(velocity)
                # Only the nearest points are known, and the next may lie straight ahead. A wrist's links never part.
                if speed > 1e-9 and not own.pair_states[own.watched[kind, k].pair - 1].built_close:
                    unknown = max(distance, 0.5 * own.standoffs[kind])
                    slow_to(flight, stopping_speed(unknown / speed, braking / _BRAKING_SHARE, h), STRUCTURE, -1)
                if closing > 1e-3 * speed + 1e-9:
                    standoff = own.standoffs[kind] * (1.0 if closing > _GRAZING * speed else 0.5)
                    room = distance + min(dot(normal, ahead), 0.0) - standoff
                    slow_to(flight, stopping_speed(room / closing, braking, h), STRUCTURE, -1)

"""The guard that slows hand flying, and stops it short of any solid that the arm should not touch."""

from met_gui.dynamics.algebra import dot, length, scale, subtract
from met_gui.dynamics.kinematics import joint_twist
from met_gui.engine.feature_calls import Shared
from met_gui.features.cartesian.pacing import pace_braking, slow_to, stopping_speed
from met_gui.features.cartesian.state import STRUCTURE, Own
from met_gui.features.contact.watch import watched_gap
from met_gui.jit.compiling import Record, inlined, kernel, signed
from met_gui.model.geometry import ZERO, Vector

STANDOFFS = 0.002, 0.008  # of the arm's length: from its own links, and from the scene
_GRAZING = 0.05  # of the speed: closing no faster is moving along a surface, which may use up half the standoff
_BRAKING_SHARE = 0.5  # of what the joints' limits allow, since a surface need not be flat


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
    braking, fastest = _BRAKING_SHARE * pace_braking(shared.state.plans, own.lanes), 0.0
    for j in range(len(own.lanes)):
        slides = shared.tree.bodies[shared.state.drives[j].body].slides
        fastest += abs(own.lanes[j].way) * (1.0 if slides else own.length)
    needed = 2.0 * own.standoffs[1] + fastest * flight.pace * (flight.pace / braking + 0.1)
    if needed > contact.guard_range:
        contact.guard_range, contact.due = 1.5 * needed, True
    for kind in range(2):
        for k in range(own.watched.shape[1]):
            if own.watched[kind, k].pair:
                distance, point, normal = watched_gap(own.watched[kind, k], shared.scratch.work)
                velocity, ahead = _relative_motion(shared, own, own.watched[kind, k], point)
                closing, speed = -dot(normal, velocity), length(velocity)
                if closing > 1e-3 * speed + 1e-9:
                    standoff = own.standoffs[kind] * (1.0 if closing > _GRAZING * speed else 0.5)
                    room = distance + min(dot(normal, ahead), 0.0) - standoff
                    slow_to(flight, stopping_speed(room / closing, braking, h), STRUCTURE, -1)

"""The points of contact of one sub-step: where they are, how they move, and what they keep from the last one."""

import math

from met_gui.collision.manifold import add_points, smooth_seam
from met_gui.collision.proximity import FIXED
from met_gui.dynamics.algebra import add, cross, dot, length, scale, store, subtract, vector
from met_gui.dynamics.bias import point_drift
from met_gui.dynamics.kinematics import point_motion
from met_gui.engine.channels import FAR
from met_gui.engine.feature_calls import Shared
from met_gui.features.contact.broad_phase import find_nearest, least_reach, measure_pair, travel_ahead
from met_gui.features.contact.scene import pair_stiffness, place_solid, softer_of
from met_gui.features.contact.state import DAMPING_RATIO, FRICTION, STIFFNESS, Own
from met_gui.jit.compiling import Record, inlined, kernel
from met_gui.model.geometry import ZERO, Array, Vector

_SAME_WAY = 0.9  # the cosine between normals that count as those of one surface
_MANY_BODIES = 1 << 24


@inlined
def along(axes: Array, parts: Vector) -> Vector:
    """Return a vector from its parts along a point's axes."""
    return add(
        add(scale(parts[0], vector(axes[0])), scale(parts[1], vector(axes[1]))), scale(parts[2], vector(axes[2]))
    )


@inlined
def parts_of(axes: Array, v: Vector) -> Vector:
    return dot(vector(axes[0]), v), dot(vector(axes[1]), v), dot(vector(axes[2]), v)


@inlined
def _velocity(solid: Record, place: Vector) -> Vector:
    return add(vector(solid.velocity), cross(vector(solid.spin), subtract(place, vector(solid.origin))))


@inlined
def bodies_key(point: Record) -> int:
    return int(point.first_body * _MANY_BODIES + point.second_body)


@kernel
def _reach(shared: Shared, a: Record, b: Record, looks_ahead: bool) -> float:
    """Return how much of a gap two placed solids may close before long."""
    size_a = length(subtract(vector(a.end), vector(a.start))) + a.radius
    size_b = length(subtract(vector(b.end), vector(b.start))) + b.radius
    small = a if size_a < size_b or b.group == FIXED else b
    place, size = vector(small.placed_start), size_a if size_a < size_b or b.group == FIXED else size_b
    speed = length(subtract(_velocity(a, place), _velocity(b, place))) + size * length(
        subtract(vector(a.spin), vector(b.spin))
    )
    return least_reach(shared) + travel_ahead(shared, speed * looks_ahead, shared.scratch.tick[0].h)


@kernel
def _find_places(shared: Shared, own: Own, looks_ahead: bool) -> int:
    """Write the points that touch, or soon may. Return their number, which may pass the room."""
    g, count = own.geometry, 0
    g.close_count[0] = 0
    for n in range(own.summary[0].near_pairs):
        k = own.near[n]
        for end in range(2):
            solid = own.solids[own.pairs[k, end]]
            if solid.group != FIXED:
                place_solid(shared, solid)
                velocity, spin = point_motion(
                    shared.tree.bodies, shared.scratch.work, shared.state.v, solid.body, vector(solid.origin)
                )
                store(solid.velocity, velocity)
                store(solid.spin, spin)
        reach = _reach(shared, own.solids[own.pairs[k, 0]], own.solids[own.pairs[k, 1]], looks_ahead)
        measure_pair(shared, own, k, FAR, reach, reach - own.pair_states[k].slack)
    if g.close_count[0] > len(g.close):
        return len(own.points) + 1
    for i in range(g.close_count[0]):
        a, b = own.solids[own.pairs[g.close[i].pair, 0]], own.solids[own.pairs[g.close[i].pair, 1]]
        for j in range(g.close_count[0]):
            ends = own.pairs[g.close[j].pair]
            if i != j and own.solids[ends[0]].body == a.body and own.solids[ends[1]].body == b.body:
                smooth_seam(g, i, j)
        reach = _reach(shared, a, b, looks_ahead) - own.pair_states[g.close[i].pair].slack
        count = add_points(g, i, reach, own.last_points[: own.summary[0].points], own.points, count)
    return count


@inlined
def _choose_material(shared: Shared, own: Own, point: Record) -> None:
    """A shape's own value comes before the model's. Of two shapes' own, the softer and the smoother count."""
    a, b = own.geometry.pieces[point.first_piece], own.geometry.pieces[point.second_piece]
    softer, point.stiffness = softer_of(a, b), pair_stiffness(own, a, b)
    point.damping = softer.damping if softer.damping >= 0.0 else max(a.damping, b.damping)
    point.damping = point.damping if point.damping >= 0.0 else own.material[1]
    point.friction = min(a.friction, b.friction) if min(a.friction, b.friction) >= 0.0 else max(a.friction, b.friction)
    point.friction = (
        point.friction if point.friction >= 0.0 else own.material[2] if own.material[2] >= 0.0 else FRICTION
    )
    if point.stiffness < 0.0:
        point.stiffness = STIFFNESS
        if point.damping < 0.0:
            first, second = shared.tree.bodies[point.first_body].mass, shared.tree.bodies[point.second_body].mass
            mass = first if not point.second_body else second if not point.first_body else min(first, second)
            point.damping = 2.0 * DAMPING_RATIO * math.sqrt(STIFFNESS * mass)
    point.damping = max(point.damping, 0.0)


@inlined
def _describe(shared: Shared, own: Own, point: Record) -> None:
    """Write a point's axes and motion. Its rate is that of the chord from the last mid-step to this one."""
    a, b, work = own.solids[own.pairs[point.pair, 0]], own.solids[own.pairs[point.pair, 1]], shared.scratch.work
    point.first_body, point.second_body = a.body, b.body
    point.distance += own.pair_states[point.pair].slack
    normal, place, h = vector(point.normal), vector(point.place), shared.scratch.tick[0].h
    tangent = cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.7 else (0.0, 1.0, 0.0))
    tangent = scale(1.0 / length(tangent), tangent)
    store(point.axes[0], normal)
    store(point.axes[1], tangent)
    store(point.axes[2], cross(normal, tangent))
    slip, turning = subtract(_velocity(a, place), _velocity(b, place)), subtract(vector(a.spin), vector(b.spin))
    drift = subtract(point_drift(work[a.body], place), point_drift(work[b.body], place))
    drift = subtract(drift, scale(2.0, cross(vector(a.spin if point.turns_with_first else b.spin), slip)))
    drift = subtract(drift, cross(turning, cross(turning, vector(point.curvature))))  # a rolling ball's gap stays
    store(point.drift, parts_of(point.axes, drift))
    store(point.rate, parts_of(point.axes, subtract(slip, scale(0.5 * h, drift))))
    store(point.force, ZERO)
    store(point.shear, ZERO)
    _choose_material(shared, own, point)


@inlined
def _inherit(shared: Shared, own: Own, count: int) -> None:
    """Hand each of the last step's points' force and shear to the nearest new one, so that none is lost."""
    summary, h = own.summary[0], shared.scratch.tick[0].h
    for k in range(summary.points):
        last, heir, nearest = own.last_points[k], -1, math.inf
        for i in range(count if dot(vector(last.force), vector(last.normal)) > 0.0 else 0):
            point = own.points[i]
            if bodies_key(point) == last.bodies and dot(vector(point.normal), vector(last.normal)) > _SAME_WAY:
                offset = subtract(vector(point.place), vector(last.place))
                if dot(offset, offset) < nearest:
                    heir, nearest = i, dot(offset, offset)
        if heir >= 0:
            point, shear = own.points[heir], vector(last.shear)
            shear = add(shear, scale(h, cross(vector(shared.scratch.work[point.second_body].spin), shear)))
            store(point.shear, add(vector(point.shear), parts_of(point.axes, shear)))
            store(point.force, add(vector(point.force), parts_of(point.axes, vector(last.force))))
    for i in range(count):
        point = own.points[i]
        since = 0.5 * (summary.last_step + h) if point.force[0] > 0.0 else 0.0
        store(point.shear, (0.0, point.shear[1] + since * point.rate[1], point.shear[2] + since * point.rate[2]))


@inlined
def _join_patch(own: Own, i: int, h: float) -> None:
    point, number = own.points[i], 0
    while number < own.counts[1]:
        first = own.points[own.patches[number].first_point]
        is_alike = first.stiffness == point.stiffness and first.damping == point.damping
        if (
            is_alike
            and bodies_key(first) == bodies_key(point)
            and dot(vector(first.normal), vector(point.normal)) > _SAME_WAY
        ):
            break
        number += 1
    patch, point.patch = own.patches[number], number
    if number == own.counts[1]:
        own.counts[1] += 1
        patch.first_point, patch.stiffness, patch.damping = i, point.stiffness, point.damping
        patch.distance = patch.last_distance = math.inf
    patch.distance = min(patch.distance, point.distance)
    patch.last_distance = min(patch.last_distance, point.distance - h * point.rate[0])


@kernel
def find_points(shared: Shared, own: Own) -> bool:
    """Write this sub-step's points and patches. Return False if there is no room for all that touch."""
    count, has_room = 0, False
    for looks_ahead in (True, False):
        count = _find_places(shared, own, looks_ahead)
        has_room = count <= len(own.points)
        if has_room:
            break
    if own.geometry.close_count[0] > len(own.geometry.close):
        count = 0
    own.counts[0], own.counts[1] = min(count, len(own.points)), 0
    for i in range(own.counts[0]):
        _describe(shared, own, own.points[i])
        _join_patch(own, i, shared.scratch.tick[0].h)
    _inherit(shared, own, own.counts[0])
    for kind in range(2):
        find_nearest(shared, own, kind)
    return has_room

"""The nearest points of the pairs that should not touch. They ride on their bodies between two measurements."""

from met_gui.dynamics.algebra import add, apply, apply_transpose, dot, scale, store, subtract, vector
from met_gui.dynamics.kinematics import body_rotation
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.model.geometry import Vector


@inlined
def _in_world(w: Record, point: Vector) -> Vector:
    return add(vector(w.origin), apply(body_rotation(w), point))


@inlined
def _in_body(w: Record, point: Vector) -> Vector:
    return apply_transpose(body_rotation(w), subtract(point, vector(w.origin)))


@inlined
def watched_gap(watch: Record, work: Records) -> tuple[float, Vector, Vector]:
    """Return a watched pair's distance, the first's nearest point, and the normal from the second to the first."""
    first, second = work[watch.bodies[0]], work[watch.bodies[1]]
    point, normal = _in_world(first, vector(watch.points[0])), apply(body_rotation(second), vector(watch.normal))
    return dot(normal, subtract(point, _in_world(second, vector(watch.points[1])))), point, normal


@kernel
def keep_watch(watched: Records, work: Records, a: Record, b: Record, pair: int, gap: Record, within: float) -> None:
    """Watch a pair that has just been measured if it is near enough, in place of the farthest if there is no room."""
    place = -1
    for k in range(len(watched)):
        if watched[k].pair == pair + 1:
            watched[k].pair, place = 0, k
        elif place < 0 and not watched[k].pair:
            place = k
    if not (gap.exact and gap.distance <= within):
        return
    farthest = gap.distance
    for k in range(len(watched) if place < 0 else 0):
        distance = watched_gap(watched[k], work)[0]
        if distance > farthest:
            farthest, place = distance, k
    if place >= 0:
        watch, point, normal = watched[place], vector(gap.point), vector(gap.normal)
        watch.pair, watch.bodies[0], watch.bodies[1] = pair + 1, a.body, b.body
        watch.last_tick = -1
        watch.carriers[0], watch.carriers[1] = a.carrier, b.carrier
        store(watch.points[0], _in_body(work[a.body], point))
        store(watch.points[1], _in_body(work[b.body], subtract(point, scale(gap.distance, normal))))
        store(watch.normal, apply_transpose(body_rotation(work[b.body]), normal))

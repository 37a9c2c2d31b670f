"""The coordinates that no drive has: what the recursion is given for them, and their integration."""

from met_gui.dynamics.aba import aba
from met_gui.dynamics.algebra import add, scale, store, store_triple, subtract, triple, vector
from met_gui.dynamics.bias import find_bias
from met_gui.engine.feature_calls import Shared
from met_gui.engine.state import State
from met_gui.engine.substeps import prediction_weight
from met_gui.features.structure.constraints import body_count
from met_gui.features.structure.operations import body_at, turned
from met_gui.features.structure.state import FLOATING, RAIL, Space
from met_gui.jit.compiling import Record, Records, inlined, kernel
from met_gui.model.geometry import ZERO, Array, Vector
from met_gui.motion.profile import advance_profile, has_arrived


@kernel
def _rail_point(path: Array, travel: float) -> Vector:
    k = 0
    while k < len(path) - 2 and travel > path[k + 1, 0]:
        k += 1
    span = path[k + 1, 0] - path[k, 0]
    t = (travel - path[k, 0]) / span
    chord = scale(t * t * (3.0 - 2.0 * t), subtract(triple(path[k + 1], 1), triple(path[k], 1)))
    bends = subtract(scale(1.0 - t, triple(path[k], 4)), scale(t, triple(path[k + 1], 4)))
    return add(add(triple(path[k], 1), chord), scale(span * t * (1.0 - t), bends))


@inlined
def _load_free_body(work: Records, first_body: int, v: Array, first: int, free: bool, end: Vector, h: float) -> None:
    """Leave six freedoms free, or have them end the tick at a velocity, with no spin."""
    for k in range(6):
        w = work[first_body + k]
        w.effort, w.armature, w.prescribed = 0.0, 0.0, not free
        w.acceleration = ((end[k] if k < 3 else 0.0) - v[first + k]) / h


@inlined
def load_passive(shared: Shared, space: Space) -> None:
    s, work, shape, h = shared.state, shared.scratch.work, space.shape[0], shared.scratch.tick[0].h
    step, elapsed = s.run[0].step, shared.scratch.tick[0].elapsed
    left = step * (1.0 - elapsed)  # of the tick
    # A free-flyer's drift is a third as large for it. Flexible ones are too slow to need that.
    shape.corrects = space.base[0].kind == FLOATING and not space.base[0].flexible
    if shape.variant & 1:
        if not elapsed:
            rail, velocity = space.rail[0], ZERO
            if space.base[0].kind == RAIL and not has_arrived(rail):
                before = _rail_point(space.path, rail.smooth_position)
                advance_profile(rail, step)
                velocity = scale(1.0 / step, subtract(_rail_point(space.path, rail.smooth_position), before))
            store(shape.rail_velocity, velocity)
        floats, first = space.base[0].kind == FLOATING, shape.base_at
        _load_free_body(work, body_at(space, first), s.v, first, floats, vector(shape.rail_velocity), left)
    for k in range(len(space.payloads)):
        payload, first = space.payloads[k], shape.payloads_at + 6 * k
        if body_at(space, first) >= body_count(shared):
            break
        _load_free_body(work, body_at(space, first), s.v, first, payload.present and not payload.parked, ZERO, left)
    for b in range(len(space.beams) if space.base[0].flexible else 0):
        beam, place = space.beams[b], space.beam_places[b]
        shape.corrects |= beam.damping_time < 0.25 * h  # its fastest modes do not die down
        for k in range(3 * place.elements):
            w, stiffness, rate = work[body_at(space, place.first + k)], beam.stiffness[k % 3], s.v[place.first + k]
            # The damper takes the rate at the step's end, or modes too fast for the step would never die down.
            w.effort = -stiffness * (shared.scratch.middle_q[place.first + k] + beam.damping_time * rate)
            w.armature, w.prescribed = stiffness * h * (0.25 * h + beam.damping_time), False


@kernel
def correct_rates(
    bodies: Records, work: Records, v: Array, middle_q: Array, middle_v: Array, gravity: Vector, h: float, loads: Array
) -> None:
    """Solve again with the mid-step rates just found. The last tick's cannot predict a mode too fast for the step."""
    for i in range(1, len(bodies)):
        store_triple(loads[i], 0, vector(work[i].rigid_force))
        store_triple(loads[i], 3, vector(work[i].rigid_moment))
    for sign in (-1.0, 1.0):
        find_bias(bodies, work, middle_q, middle_v, gravity)
        for i in range(1, len(bodies)):
            w, k = work[i], bodies[i].velocity_index
            store(w.rigid_force, add(triple(loads[i], 0), scale(sign, vector(w.rigid_force))))
            store(w.rigid_moment, add(triple(loads[i], 3), scale(sign, vector(w.rigid_moment))))
            store_triple(loads[i], 0, vector(w.rigid_force))
            store_triple(loads[i], 3, vector(w.rigid_moment))
            middle_v[k] = v[k] + 0.5 * h * w.acceleration
    aba(bodies, work)


@kernel
def aim_free_rotations(bodies: Records, s: State) -> None:
    """Have the servos of a driven free rotation see the turn that is left to the commanded one."""
    for j in range(len(s.drives)):
        if bodies[s.drives[j].body].ball == 1:
            command = s.plans[j].command, s.plans[j + 1].command, s.plans[j + 2].command
            sensed = s.servos[j].sensed, s.servos[j + 1].sensed, s.servos[j + 2].sensed
            left = turned(scale(-1.0, sensed), command)
            for k in range(3):
                s.servos[j + k].error_shift = left[k] - command[k] + sensed[k]


@inlined
def _integrate(w: Record, k: int, q: Array, v: Array, acceleration: Array, h: float, share: float) -> None:
    end = v[k] + h * w.acceleration
    if w.prescribed and abs(end) <= 1e-15 * abs(v[k]):
        end = 0.0
    q[k] += 0.5 * h * (v[k] + end)
    v[k], acceleration[k] = end, share * w.acceleration + (1.0 - share) * acceleration[k]


@inlined
def integrate_passive(shared: Shared, space: Space) -> None:
    s, bodies, h = shared.state, shared.tree.bodies[: body_count(shared)], shared.scratch.tick[0].h
    share = prediction_weight(shared.scratch.tick[0])
    for i in range(1, len(bodies)):
        if bodies[i].velocity_index >= len(s.drives):
            _integrate(shared.scratch.work[i], bodies[i].velocity_index, s.q, s.v, s.acceleration, h, share)
        if bodies[i].ball == 3:
            k = bodies[i - 2].position_index
            store_triple(s.q, k, turned(triple(shared.scratch.middle_q, k), scale(0.5 * h, triple(s.v, k))))
            for j in range(k, k + 3 if k < len(s.drives) else k):
                s.drives[j].motor_position = s.q[j]

"""Applying operations, STOP and a reset to the base, beams, payloads and constraints, and to the tree."""

import math

from met_gui.dynamics.algebra import (
    Matrix,
    add,
    apply,
    apply_transpose,
    clamp,
    dot,
    length,
    matrix,
    rotation_matrix,
    rotation_vector,
    scale,
    store,
    store_matrix,
    store_triple,
    subtract,
    symmetric,
    times,
    times_transpose,
    triple,
    vector,
)
from met_gui.dynamics.bias import find_bias, find_gravity_efforts
from met_gui.dynamics.kinematics import frame_origin, frame_rotation, place_bodies, point_motion
from met_gui.engine.feature_calls import Shared, post_notice, refuse
from met_gui.engine.operations import RESET, STOP
from met_gui.features.structure import state as codes
from met_gui.features.structure.capture import Approach, approach, begin_snare, first_excess, nearest_payload
from met_gui.features.structure.constraints import REACH, REACH_ANGLE, body_count, let_go, take_hold, take_up_gap
from met_gui.features.structure.state import ANY, FIXED, FLOATING, RAIL, Space
from met_gui.jit.compiling import Record, Records, inlined, kernel, signed
from met_gui.model.geometry import ZERO, Array, Vector
from met_gui.motion.profile import rest_at


@inlined
def body_at(space: Space, coordinate: int) -> int:
    return int(space.variants.body_of[space.shape[0].variant, coordinate])


@kernel
def _add_mass(body: Record, extra: Record) -> None:
    if extra.mass:
        moment = add(scale(body.mass, vector(body.com)), scale(extra.mass, vector(extra.com)))
        body.mass += extra.mass
        store(body.com, scale(1.0 / body.mass, moment))
        for k in range(6):
            body.inertia[k] += extra.inertia[k]


@kernel
def _add_known_mass(body: Record, payload: Record, share: float, R_BP: Matrix, origin: Vector, centre: Vector) -> None:
    """Merge a share of a payload into a body. Its frame is placed in the body's, and its mass is at ``centre``."""
    mass, own_centre = share * payload.mass, vector(payload.com)
    spread = times_transpose(times(R_BP, symmetric(payload.inertia)), R_BP)
    lever, at = apply(R_BP, own_centre), add(origin, apply(R_BP, centre))
    for k, (a, b) in enumerate(((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))):
        moved = (a == b) * (dot(at, at) - dot(lever, lever)) - at[a] * at[b] + lever[a] * lever[b]
        body.inertia[k] += share * spread[a][b] + mass * moved
    if mass:
        store(body.com, scale(1.0 / (body.mass + mass), add(scale(body.mass, vector(body.com)), scale(mass, at))))
        body.mass += mass


@kernel
def _refit_nominal(shared: Shared, space: Space) -> None:
    """Make the controller's tree, with each payload that it knows of as a part of the link that holds it."""
    bodies, frames, shape, loop = (
        shared.scratch.nominal.bodies,
        shared.tree.frames,
        space.shape[0],
        shared.scratch.tick[0],
    )
    loop.nominal_count, loop.nominal_differs = space.variants.counts[shape.variant], space.base[0].flexible
    for i in range(loop.nominal_count):
        bodies[i] = space.variants.nominal_bodies[shape.variant, i]
    _add_mass(bodies[body_at(space, shape.payloads_at - 1)], space.base[0])
    payload = space.told_payload[0]
    if payload.mass:
        tool, loop.nominal_differs = frames[shared.state.run[0].tool], True
        _add_known_mass(
            bodies[tool.body], payload, 1.0, matrix(tool.rotation), vector(tool.offset), vector(payload.com)
        )
    grapples = space.constraints[shape.first_grapple :]
    for k in range(len(grapples)):
        grapple = grapples[k]
        if not grapple.active:
            continue
        payload = space.payloads[signed(grapple.other) - shape.world_frame - 1]
        if payload.known:
            holders, frame, loop.nominal_differs = 0, frames[grapple.frame], True
            for other in range(len(grapples)):
                holders += grapples[other].active and grapples[other].other == grapple.other
            R_BP = times(matrix(frame.rotation), times_transpose(matrix(grapple.axes), matrix(grapple.anchor_axes)))
            origin = subtract(vector(frame.offset), apply(R_BP, vector(grapple.anchor)))
            # A payload in several hands bears the moment between them itself.
            centre = vector(grapple.anchor) if holders > 1 else vector(payload.com)
            _add_known_mass(bodies[frame.body], payload, 1.0 / holders, R_BP, origin, centre)
    for i in range(loop.nominal_count):
        bodies[i].carried_mass = bodies[i].mass
    for i in range(loop.nominal_count - 1, 0, -1):
        bodies[bodies[i].parent].carried_mass += bodies[i].carried_mass


@inlined
def first_substep(shared: Shared) -> float:
    """Return the length [s] of the next tick's first sub-step, unless the mechanism is fast."""
    return float(shared.scratch.tick[0].longest * shared.state.run[0].step)


@inlined
def refit(shared: Shared, space: Space) -> None:
    """A fixed base that has never moved needs no bodies."""
    s, bodies, shape, base = shared.state, shared.tree.bodies, space.shape[0], space.base[0]
    moving = base.kind != FIXED
    for k in range(shape.base_at, shape.payloads_at):
        moving |= s.q[k] != 0.0 or s.v[k] != 0.0
    shape.variant = moving + 2 * base.flexible
    for i in range(len(bodies)):
        bodies[i] = space.variants.bodies[shape.variant, i]
    for k in range(len(shared.tree.frames)):
        shared.tree.frames[k] = space.variants.frames[shape.variant, k]
    for j in range(len(s.drives)):
        s.drives[j].body = body_at(space, j)
    _add_mass(bodies[body_at(space, shape.payloads_at - 1)], base)
    count = space.variants.counts[shape.variant]
    for k in range(len(space.payloads)):
        if space.payloads[k].present:
            last = body_at(space, shape.payloads_at + 6 * k + 5)
            _add_mass(bodies[last], space.payloads[k])
            count = last + 1
    shared.scratch.tick[0].body_count, shared.scratch.tick[0].floating = count, base.kind == FLOATING
    shared.scratch.tick[0].least_substeps, shared.scratch.tick[0].reshaped = shape.substeps, True
    _refit_nominal(shared, space)


@kernel
def turned(turn: Vector, more: Vector) -> Vector:
    """Return a rotation vector after a further turn in the body's own axes."""
    return rotation_vector(times(rotation_matrix(turn), rotation_matrix(more)))


@kernel
def find_middle_turns(bodies: Records, q: Array, v: Array, h: float, middle_q: Array) -> None:
    """Take each free rotation half a step on, which is not a sum."""
    for i in range(1, len(bodies)):
        if bodies[i].ball == 1:
            k = bodies[i].position_index
            store_triple(middle_q, k, turned(triple(q, k), scale(0.5 * h, triple(v, k))))


@kernel
def place_ahead(bodies: Records, work: Records, q: Array, v: Array, h: float, middle_q: Array) -> None:
    """Place the bodies as the next tick will, in mid-step."""
    for k in range(len(q)):
        middle_q[k] = q[k] + 0.5 * h * v[k]
    find_middle_turns(bodies, q, v, h, middle_q)
    place_bodies(bodies, work, middle_q)


_BRAKING_TIME = 0.5  # [s] of the transporter, from its rate limit
_LEVEL = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


@kernel
def rebuild(shared: Shared, space: Space) -> None:
    """Bring the tree up to date, and place it."""
    refit(shared, space)
    s = shared.state
    place_ahead(
        shared.tree.bodies[: body_count(shared)],
        shared.scratch.work,
        s.q,
        s.v,
        first_substep(shared),
        shared.scratch.middle_q,
    )


@kernel
def _still(q: Array, v: Array, acceleration: Array, first: int, end: int) -> None:
    for k in range(first, end):
        q[k] = v[k] = acceleration[k] = 0.0


@kernel
def _take_numbers(target: Array, draft: Array, first: int) -> None:
    for k in range(len(target)):
        target[k] = draft[first + k]


@inlined
def _take_mass(body: Record, draft: Array) -> None:
    body.mass = draft[0]
    _take_numbers(body.com, draft, 1)
    _take_numbers(body.inertia, draft, 4)


@kernel
def _put_payload(
    bodies: Records, work: Records, frame: Record, numbers: Array, q: Array, v: Array, first: int, h: float
) -> None:
    """``numbers`` are its place, turn, velocity and spin relative to a placed frame, in that frame's axes."""
    R_WF = frame_rotation(frame, work)
    origin = add(frame_origin(frame, work), apply(R_WF, vector(numbers)))
    R = times(R_WF, rotation_matrix(triple(numbers, 3)))
    velocity, spin = point_motion(bodies, work, v, signed(frame.body), origin)
    velocity = add(velocity, apply(R_WF, triple(numbers, 6)))
    spin = apply_transpose(R, add(spin, apply(R_WF, triple(numbers, 9))))
    store_triple(q, first, subtract(origin, scale(0.5 * h, velocity)))  # the frame is placed in mid-step
    store_triple(q, first + 3, rotation_vector(times(R, rotation_matrix(scale(-0.5 * h, spin)))))
    store_triple(v, first, velocity)
    store_triple(v, first + 3, spin)


@inlined
def _is_absent(space: Space, frame: int) -> bool:
    slot = frame - space.shape[0].world_frame - 1
    return bool(slot >= 0 and not space.payloads[slot].present)


@inlined
def _remove_payload(shared: Shared, space: Space, slot: int) -> None:
    s, frame, first = shared.state, space.shape[0].world_frame + 1 + slot, space.shape[0].payloads_at + 6 * slot
    space.payloads[slot].present = False
    s.pushes[frame].end_tick = 0
    _still(s.q, s.v, s.acceleration, first, first + 6)
    for k in range(len(space.constraints)):
        if space.constraints[k].frame == frame or space.constraints[k].other == frame:
            let_go(space.constraints[k])


@inlined
def _add_payload(shared: Shared, space: Space, slot: int) -> None:
    s, draft, payload = shared.state, shared.scratch.draft, space.payloads[slot]
    frame = int(draft[10])
    if _is_absent(space, frame):
        refuse(shared, codes.NO_PAYLOAD, frame, 0.0, 0.0)
        return
    _remove_payload(shared, space, slot)
    _take_mass(payload, draft)
    payload.present, payload.parked, payload.known = True, draft[11] != 0.0, draft[24] != 0.0
    payload.solid, payload.offer = draft[25] != 0.0, int(draft[26])
    _take_numbers(payload.box, draft, 27)
    first = space.shape[0].payloads_at + 6 * slot
    _put_payload(
        shared.tree.bodies,
        shared.scratch.work,
        shared.tree.frames[frame],
        draft[12:],
        s.q,
        s.v,
        first,
        first_substep(shared),
    )


@kernel
def _is_in_envelope(shared: Shared, fitting: Record, measures: Approach, constraint: int) -> bool:
    """If it is not, the command is refused."""
    k = first_excess(fitting, measures)
    if k >= 0:
        refuse(shared, codes.TOO_FAR_TO_CAPTURE + k, constraint, measures[k], fitting.envelope[k])
    return k < 0


@kernel
def _weld(shared: Shared, weld: Record, frame: int, other: int, R_OF: Matrix, place: Vector, as_they_are: bool) -> None:
    """Have a constraint hold a frame at a pose in another, however far it is from there."""
    weld.frame, weld.other, weld.held, weld.latches = frame, other, 0b111111, as_they_are
    store_matrix(weld.axes, _LEVEL)
    store_matrix(weld.anchor_axes, R_OF)
    store(weld.anchor, place)
    take_hold(weld, shared.tree.frames, shared.scratch.work)
    weld.active = True


@kernel
def _grapple(shared: Shared, space: Space, slot: int, frame: int, values: Array) -> None:
    """``values`` are the reach, the fixture in the payload's frame, the slot, whether it is announced, and
    whether it is rigid at once. Any payload means the nearest.
    """
    frames, work, shape = shared.tree.frames, shared.scratch.work, space.shape[0]
    nearest, chosen = math.inf, slot
    for k in range(len(space.payloads)):
        if space.payloads[k].present and (slot == ANY or slot == k):  # noqa: SIM109
            own = frames[shape.world_frame + 1 + k]
            fixture = add(frame_origin(own, work), apply(frame_rotation(own, work), triple(values, 1)))
            gap = subtract(fixture, frame_origin(frames[frame], work))
            if length(gap) < nearest:
                nearest, chosen = length(gap), k
    payload_frame = shape.world_frame + 1 + chosen
    fitting, at_once = space.fixtures[space.payloads[chosen].offer], values[6] != 0.0
    is_checked = fitting.declared and not (at_once or math.isinf(nearest))
    if nearest > values[0] and not is_checked:
        refuse(
            shared, codes.NO_PAYLOAD if math.isinf(nearest) else codes.OUT_OF_REACH, payload_frame, nearest, values[0]
        )
        return
    space.payloads[chosen].known |= values[5] != 0.0
    if space.payloads[chosen].known and frames[frame].body == frames[shared.state.run[0].tool].body:
        space.told_payload[0].mass = 0.0
    free = -1
    for k in range(len(space.constraints) - 1, shape.first_grapple - 1, -1):
        grapple = space.constraints[k]
        if grapple.active and grapple.frame == frame and grapple.other == payload_frame:
            return
        free = free if grapple.active else k
    if free < 0:
        refuse(shared, codes.NO_GRAPPLE_FREE, payload_frame, 0.0, 0.0)
        return
    if is_checked and not _is_in_envelope(shared, fitting, approach(shared, space, chosen, frame, ANY), free):
        return
    grapple, payload = space.constraints[free], space.payloads[chosen]
    _weld(shared, grapple, frame, payload_frame, _LEVEL, ZERO, not is_checked)
    if not at_once:
        begin_snare(grapple, fitting, payload, min(payload.mass, shape.arm_mass) if shape.arm_mass else payload.mass)
    payload.parked = False


@inlined
def _latch(shared: Shared, space: Space, port: int, slot: int) -> None:
    """Any payload means the nearest."""
    number, fitting, first = space.shape[0].first_port + port, space.ports[port], space.shape[0].world_frame + 1
    slot = nearest_payload(shared, space, ANY, port) if slot == ANY else slot
    if slot == ANY or not space.payloads[slot].present:
        refuse(shared, codes.NO_PAYLOAD, first + slot, 0.0, 0.0)
    elif space.constraints[number].active:
        refuse(shared, codes.PORT_TAKEN, number, 0.0, 0.0)
    elif _is_in_envelope(shared, fitting, approach(shared, space, slot, ANY, port), number):
        payload = space.payloads[slot]
        berth = space.fixtures[payload.offer]
        R_OP = times_transpose(matrix(fitting.rotation), matrix(berth.rotation))
        place = subtract(vector(fitting.offset), apply(R_OP, vector(berth.offset)))
        _weld(shared, space.constraints[number], first + slot, fitting.frame, R_OP, place, False)
        begin_snare(space.constraints[number], fitting, payload, payload.mass)
        payload.parked = False


@inlined
def _release(shared: Shared, space: Space, slot: int, frame: int, park: bool) -> None:
    released, first = False, space.shape[0].world_frame + 1
    grapples = space.constraints[space.shape[0].first_grapple :]
    for k in range(len(grapples)):
        grapple = grapples[k]
        if grapple.active and slot in (ANY, signed(grapple.other) - first) and frame in (ANY, signed(grapple.frame)):
            let_go(grapple)
            space.payloads[grapple.other - first].parked, released = park, True
    for k in range(len(grapples)):
        if grapples[k].active:  # by another arm
            space.payloads[grapples[k].other - first].parked = False
    if not released:
        refuse(shared, codes.NOT_HELD, first + slot, 0.0, 0.0)


@inlined
def _tell_payload(shared: Shared, space: Space) -> None:
    """This replaces whatever the controller knew of payloads in the tool's hand."""
    frames, grapples = shared.tree.frames, space.constraints[space.shape[0].first_grapple :]
    for k in range(len(grapples)):
        if grapples[k].active and frames[grapples[k].frame].body == frames[shared.state.run[0].tool].body:
            space.payloads[grapples[k].other - space.shape[0].world_frame - 1].known = False
    _take_mass(space.told_payload[0], shared.scratch.draft)


@inlined
def _define(constraint: Record, draft: Array) -> None:
    constraint.kind, constraint.held, constraint.one_sided = int(draft[0]), int(draft[1]), draft[2] != 0.0
    constraint.frame, constraint.other, constraint.latches = int(draft[3]), int(draft[4]), draft[5] != 0.0
    constraint.friction = draft[6]
    store(constraint.anchor, triple(draft, 7))
    store_matrix(constraint.axes, matrix(draft[10:]))
    store_matrix(constraint.anchor_axes, matrix(draft[19:]))


@inlined
def _hold(shared: Shared, space: Space, number: int, anew: bool) -> None:
    """A constraint that is refused stays as it was."""
    trial, frames = space.trial[0], shared.tree.frames
    space.trial[0] = space.constraints[number]
    if anew:
        _define(trial, shared.scratch.draft)
    elif trial.active:
        return
    for frame in (signed(trial.frame), signed(trial.other)):
        if _is_absent(space, frame):
            refuse(shared, codes.NO_PAYLOAD, frame, 0.0, 0.0)
            return
    if frames[trial.frame].body == frames[trial.other].body:
        refuse(shared, codes.NOTHING_MOVES, number, float(trial.frame), float(trial.other))
        return
    distance, angle = take_hold(trial, frames, shared.scratch.work)
    if trial.active:
        space.constraints[number] = trial
    else:
        refuse(shared, codes.TOO_FAR, number, distance, angle)


@inlined
def _sag(shared: Shared, space: Space) -> None:
    """Bend the beams under their weight, so that they do not begin by ringing."""
    s, bodies, work, gravity = (
        shared.state,
        shared.tree.bodies[: body_count(shared)],
        shared.scratch.work,
        vector(shared.state.run[0].gravity),
    )
    find_bias(bodies, work, shared.scratch.middle_q, s.v, gravity)
    find_gravity_efforts(bodies, work, gravity)
    for b in range(len(space.beams)):
        place = space.beam_places[b]
        for k in range(3 * place.elements):
            sag = -work[body_at(space, place.first + k)].gravity_effort / space.beams[b].stiffness[k % 3]
            s.q[place.first + k] = clamp(sag, -0.1 / place.elements, 0.1 / place.elements)


@inlined
def _reset(shared: Shared, space: Space) -> None:
    s, shape, draft = shared.state, space.shape[0], shared.scratch.draft
    _still(s.q, s.v, s.acceleration, shape.base_at, len(s.q))
    space.rail[0].target = 0.0
    rest_at(space.rail[0], 0.0)
    closed, space.told_payload[0].mass = False, 0.0
    for k in range(len(space.payloads)):
        space.payloads[k] = space.first_payloads[k]
    starts_held = space.payloads[0].present
    for k in range(len(space.first_places)):
        slot = int(space.first_places[k, 0])
        starts_held &= slot != 0
        for i in range(6):
            s.q[shape.payloads_at + 6 * slot + i] = space.first_places[k, 1 + i]
    for k in range(len(space.constraints)):
        space.constraints[k] = space.first_constraints[k]
        closed |= space.constraints[k].active
    rebuild(shared, space)
    if space.base[0].flexible and space.base[0].kind != FLOATING and not closed:
        _sag(shared, space)
        rebuild(shared, space)
    for k in range(shape.first_grapple):
        if space.constraints[k].active:
            distance, angle = take_hold(space.constraints[k], shared.tree.frames, shared.scratch.work)
            if not space.constraints[k].active:
                post_notice(shared, codes.NOT_CLOSED, k, distance, angle)
    if starts_held:
        _still(draft, draft, draft, 0, 12)
        tool = signed(s.run[0].tool)
        _put_payload(
            shared.tree.bodies, shared.scratch.work, shared.tree.frames[tool], draft, s.q, s.v, shape.payloads_at, 0.0
        )
        rebuild(shared, space)
        draft[0] = draft[6] = 1.0
        _grapple(shared, space, int(draft[1]), tool, draft)
        rebuild(shared, space)


@inlined
def _follow_straightened_links(shared: Shared, space: Space) -> None:
    """Payloads jump with the frames that hold them. Other constraints close their new gaps, or let go."""
    s, shape, frames, draft = shared.state, space.shape[0], shared.tree.frames, shared.scratch.draft
    for k in range(len(space.constraints) - 1, shape.first_grapple - 1, -1):
        grapple = space.constraints[k]
        if grapple.active:
            R_FP = times_transpose(matrix(grapple.axes), matrix(grapple.anchor_axes))
            _still(draft, draft, draft, 0, 12)
            store(draft, scale(-1.0, apply(R_FP, vector(grapple.anchor))))
            store_triple(draft, 3, rotation_vector(R_FP))
            first = shape.payloads_at + 6 * (grapple.other - shape.world_frame - 1)
            _put_payload(
                shared.tree.bodies,
                shared.scratch.work,
                frames[grapple.frame],
                draft,
                s.q,
                s.v,
                first,
                first_substep(shared),
            )
    rebuild(shared, space)
    for k in range(len(space.constraints)):
        if space.constraints[k].active:
            space.constraints[k].rigidise_time = 0.0
            distance, angle = take_up_gap(space.constraints[k], frames, shared.scratch.work)
            if distance > REACH or angle > REACH_ANGLE:
                let_go(space.constraints[k])
                post_notice(shared, codes.TORN, k, distance, angle)


@inlined
def _set_structure(shared: Shared, space: Space, operation: Record) -> None:
    s, code, base, draft = shared.state, operation.code, space.base[0], shared.scratch.draft
    if code == codes.SET_BASE:
        base.kind = operation.index
        if draft[0] >= 0.0:
            _take_mass(base, draft)
        if base.kind != RAIL:
            space.rail[0].target = space.rail[0].smooth_position
            rest_at(space.rail[0], space.rail[0].target)
    elif code == codes.SET_FLEXIBLE:
        base.flexible = operation.index != 0
        if not base.flexible:
            _still(s.q, s.v, s.acceleration, space.shape[0].payloads_at + 6 * len(space.payloads), len(s.q))
            rebuild(shared, space)
            _follow_straightened_links(shared, space)
    else:
        beam = space.beams[operation.index]
        _take_numbers(beam.bending, draft, 0)
        _take_numbers(beam.stiffness, draft, 5)
        beam.torsion, beam.damping, beam.damping_hz, beam.damping_time = draft[2], draft[3], draft[4], draft[8]


@inlined
def apply_change(shared: Shared, space: Space) -> None:
    operation, rail = shared.scratch.operation[0], space.rail[0]
    code, index, values = operation.code, signed(operation.index), operation.values
    if code == STOP:
        rail.top_acceleration = clamp(rail.rate_limit / _BRAKING_TIME, rail.acceleration_limit, math.inf)
        braking = math.copysign(0.5 * rail.rate**2 / rail.top_acceleration, rail.rate)
        rail.target = clamp(rail.position + braking, rail.lower, rail.upper)
    elif code == RESET:
        _reset(shared, space)
    elif code == codes.MOVE_BASE:
        if space.base[0].kind != RAIL:
            refuse(shared, codes.NOT_ON_RAIL, 0, 0.0, 0.0)
        elif not shared.state.run[0].stopped:
            rail.target, rail.top_acceleration = (
                values[0],
                rail.top_acceleration if rail.rate else rail.acceleration_limit,
            )
    elif codes.SET_BASE <= code <= codes.LATCH:
        rebuild(shared, space)
        if code == codes.ADD_PAYLOAD:
            _add_payload(shared, space, index)
        elif code == codes.REMOVE_PAYLOAD:
            if not space.payloads[index].present:
                refuse(shared, codes.NO_PAYLOAD, space.shape[0].world_frame + 1 + index, 0.0, 0.0)
            _remove_payload(shared, space, index)
        elif code == codes.GRAPPLE:
            _grapple(shared, space, int(values[4]), index, values)
        elif code == codes.RELEASE:
            _release(shared, space, int(values[0]), int(values[1]), values[2] != 0.0)
        elif code == codes.TELL_PAYLOAD:
            _tell_payload(shared, space)
        elif code == codes.LATCH:
            _latch(shared, space, index, int(values[0]))
        elif code == codes.LET_GO:
            let_go(space.constraints[index])
        elif code >= codes.DEFINE:
            _hold(shared, space, index, code == codes.DEFINE)
        else:
            _set_structure(shared, space, operation)
        rebuild(shared, space)

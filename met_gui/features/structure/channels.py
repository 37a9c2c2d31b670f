"""The channels of the base, beams, payloads, constraints and ports, and the kernel that writes them."""

import math
from functools import cache

from met_gui.dynamics.algebra import Matrix, add, apply, cross, length, rotation_matrix, store_triple, triple, vector
from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.beams import BEAM_FREEDOMS
from met_gui.dynamics.connections import APART, spring_span
from met_gui.dynamics.constraint_rows import find_errors, row_wrench
from met_gui.dynamics.kinematics import body_rotation
from met_gui.engine.channels import Channel, vector_channels, while_nonzero
from met_gui.engine.feature_calls import Shared, open_topic
from met_gui.features.structure.capture import REACH, approach, first_excess, nearest_payload
from met_gui.features.structure.state import ANY, RAIL, Space
from met_gui.jit.compiling import inlined, kernel, signed
from met_gui.model.geometry import Array, Vector
from met_gui.model.structure import GRAPPLES, PAYLOAD_FRAMES, SPARE_CONSTRAINTS

_CONSTRAINT_COLUMNS, _MOTION_COLUMNS, _APPROACH_COLUMNS = 8, 9, 7
_FIRST_SLOTS = 4  # of each kind, whose channels a run has whether or not it uses them
_FIXTURE_TOPIC = len(PAYLOAD_FRAMES)
_BENDING = while_nonzero("system.flexible", absence="the links were rigid")


def constraint_names(assembly: Assembly) -> list[str]:
    own = [each.name for each in assembly.arm.constraints] + [port.name for port in assembly.arm.ports]
    return [*own, *SPARE_CONSTRAINTS, *GRAPPLES]


@cache
def _place_channels(body: str) -> list[Channel]:
    source = None if body == "base" else while_nonzero(f"{body}.mass", absence=f"there was no {body}")
    return vector_channels(body, "m", source) + [Channel(f"{body}.r{axis}", "rad", source) for axis in "xyz"]


def _element_channels(assembly: Assembly) -> list[Channel]:
    return [
        Channel(f"{link}.element{number}.{freedom}", "rad", _BENDING)
        for link, axis in assembly.beams.items()
        for number in range(1, len(axis.hinges) + 1)
        for freedom in BEAM_FREEDOMS
    ]


def coordinate_channels(assembly: Assembly) -> list[Channel]:
    """Return the channel of each coordinate after the joints'. A run may lack those of the later payloads."""
    return [each for body in ("base", *PAYLOAD_FRAMES) for each in _place_channels(body)] + _element_channels(assembly)


def _constraint_channels(name: str) -> list[Channel]:
    """A surface that is in force but not touched has a gap, and holds nothing."""
    gap, holding = f"{name}.gap", f"{name}.holding"
    active = while_nonzero(gap, holding, absence=f"{name} was not in force")
    wrench = vector_channels(f"{name}.force", "N", active.or_zero())
    wrench += vector_channels(f"{name}.moment", "N·m", active.or_zero())
    return [*wrench, Channel(gap, "m", active), Channel(holding, "")]


def _approach_channels(name: str, absence: str) -> list[Channel]:
    source = while_nonzero(f"{name}.payload", absence=absence)
    units = {"range": "m", "angle": "rad", "speed": "m/s", "turn_rate": "rad/s", "closing_speed": "m/s"}
    measures = [Channel(f"{name}.{measure}", unit, source) for measure, unit in units.items()]
    return [*measures, Channel(f"{name}.ready", "", source.or_zero()), Channel(f"{name}.payload", "")]


def list_channels(assembly: Assembly) -> list[Channel]:
    later = {*SPARE_CONSTRAINTS[_FIRST_SLOTS:], *GRAPPLES[_FIRST_SLOTS:]}
    channels = [each for body in ("base", *PAYLOAD_FRAMES[:_FIRST_SLOTS]) for each in _place_channels(body)]
    channels += _element_channels(assembly) + [Channel(f"base.{angle}", "rad") for angle in ("roll", "pitch", "yaw")]
    channels += [Channel("base.travel", "m", while_nonzero("base.on_rail", absence="the base was not on its rail"))]
    channels += [Channel(f"{payload}.mass", "kg") for payload in PAYLOAD_FRAMES[:_FIRST_SLOTS]]
    for link in assembly.beams:
        channels += [
            Channel(f"{link}.twist", "rad", _BENDING),
            *vector_channels(f"{link}.deflection", "m", _BENDING)[1:],
        ]
    channels += [Channel(f"{spring.name}.tension", "N") for spring in assembly.arm.springs]
    channels += [
        each for name in constraint_names(assembly) if name not in later for each in _constraint_channels(name)
    ]
    for port in assembly.arm.ports:
        channels += _approach_channels(port.name, "there was no payload")
    return [*channels, Channel("base.on_rail", ""), Channel("system.flexible", "")]


@cache
def later_channels() -> dict[str, list[Channel]]:
    """Return the groups that a run has once it uses them: a payload's, the fixture's, and a later constraint's."""
    topics = {}
    for slot, name in enumerate(PAYLOAD_FRAMES):
        source = _place_channels(name)[0].source
        topics[name] = [Channel(f"{name}.{angle}", "rad", source) for angle in ("roll", "pitch", "yaw")]
        topics[name] += vector_channels(f"{name}.velocity", "m/s", source) + vector_channels(
            f"{name}.spin", "rad/s", source
        )
        if slot >= _FIRST_SLOTS:
            topics[name] += [*_place_channels(name), Channel(f"{name}.mass", "kg")]
    topics["fixture"] = _approach_channels("fixture", "there was no free payload")
    return topics | {
        name: _constraint_channels(name) for name in SPARE_CONSTRAINTS[_FIRST_SLOTS:] + GRAPPLES[_FIRST_SLOTS:]
    }


@inlined
def _write_beams(shared: Shared, space: Space, at: int) -> float:
    """Write each beam's twist and its end's deflection, to first order. Return their energy."""
    energy, out = 0.0, shared.columns
    for b in range(len(space.beams)):
        place, stiffness, tip = space.beam_places[b], space.beams[b].stiffness, (0.0, 0.0, 0.0)
        for k in range(place.elements):
            twist, about_y, about_z = triple(shared.state.q, place.first + 3 * k)
            beyond = place.length * (1.0 - (k + 0.5) / place.elements)
            tip = add(tip, (twist, beyond * about_z, -beyond * about_y))
            energy += 0.5 * (stiffness[0] * twist**2 + stiffness[1] * about_y**2 + stiffness[2] * about_z**2)
        store_triple(out, at + 3 * b, tip)
    return energy


@kernel
def average_loads(shared: Shared, space: Space, share: float) -> None:
    """Bring this sub-step's share into the tick's mean tensions, and its mean wrenches of the constraints."""
    out = shared.columns
    for k in range(len(space.springs)):
        column = space.shape[0].springs_column + k
        out[column] += share * (space.springs[k].tension - out[column])
    for k in range(len(space.constraints)):
        first = space.constraint_columns[k, 0]
        for column in range(first, first + 6 * (out[first + 7] != 0.0 or space.constraints[k].active)):
            out[column] *= 1.0 - share
    for r in range(space.shape[0].held_rows):
        row = space.solver.rows[r]
        first, (force, moment) = space.constraint_columns[row.constraint, 0], row_wrench(row, share * row.strength)
        store_triple(out, first, add(triple(out, first), force))
        store_triple(out, first + 3, add(triple(out, first + 3), moment))


@kernel
def _roll_pitch_yaw(R: Matrix) -> Vector:
    return (
        math.atan2(R[2][1], R[2][2]),
        math.atan2(-R[2][0], math.hypot(R[0][0], R[1][0])),
        math.atan2(R[1][0], R[0][0]),
    )


@inlined
def _clear(columns: Array, first: int, count: int) -> None:
    for k in range(first, first + count):
        columns[k] = 0.0


@inlined
def _write_payload(shared: Shared, space: Space, slot: int) -> None:
    payload, out, shape = space.payloads[slot], shared.columns, space.shape[0]
    place, mass, at = space.payload_columns[slot, 0], space.payload_columns[slot, 1], space.payload_columns[slot, 2]
    if not (payload.present or out[mass]):
        return
    for k in range(6):
        out[place + k] = shared.state.q[shape.payloads_at + 6 * slot + k]
    out[mass] = payload.mass * payload.present
    _clear(out, at, _MOTION_COLUMNS)
    if payload.present:
        open_topic(shared, slot)
        motion = shared.scratch.motions[shared.tree.frames[shape.world_frame + 1 + slot].body]
        R, spin = body_rotation(motion), vector(motion.spin)
        store_triple(out, at, _roll_pitch_yaw(R))
        store_triple(out, at + 3, add(vector(motion.velocity), cross(spin, apply(R, vector(payload.com)))))
        store_triple(out, at + 6, spin)


@kernel
def _write_approach(shared: Shared, space: Space, port: int, at: int) -> None:
    """Write how the nearest payload stands to a port or, for ANY, to the tool."""
    tool, out = signed(shared.state.run[0].tool), shared.columns
    slot = nearest_payload(shared, space, tool, port)
    _clear(out, at, _APPROACH_COLUMNS)
    if slot != ANY:
        measures = approach(shared, space, slot, tool, port)
        fitting = space.fixtures[space.payloads[slot].offer] if port == ANY else space.ports[port]
        for k in range(5):
            out[at + k] = measures[k]
        out[at + 5] = first_excess(fitting, measures) < 0 if fitting.declared else measures[0] <= REACH
        out[at + 6] = slot + 1
        if port == ANY:
            open_topic(shared, _FIXTURE_TOPIC)


@inlined
def write_columns(shared: Shared, space: Space) -> None:
    q, out, shape, motions = shared.state.q, shared.columns, space.shape[0], shared.scratch.motions
    elements = len(q) - shape.payloads_at - 6 * len(space.payloads)
    for k in range(6):
        out[k] = q[shape.base_at + k]
    for k in range(1, elements + 1):
        out[shape.attitude_column - k] = q[len(q) - k]
    out[shape.switches_column], out[shape.switches_column + 1] = space.base[0].kind == RAIL, space.base[0].flexible
    _clear(out, shape.attitude_column, 4)
    if shape.variant & 1:
        store_triple(out, shape.attitude_column, _roll_pitch_yaw(rotation_matrix(triple(q, shape.base_at + 3))))
        out[shape.attitude_column + 3] = space.rail[0].smooth_position
    for slot in range(len(space.payloads)):
        _write_payload(shared, space, slot)
    energy = _write_beams(shared, space, shape.beams_column)
    for k in range(len(space.springs)):
        spring, span = space.springs[k], spring_span(space.springs[k], shared.tree.frames, motions)
        energy += 0.5 * spring.stiffness * (length(span) - spring.rest_length) ** 2
    shared.scratch.tick[0].stored_energy += energy

    for k in range(len(space.constraints)):
        constraint, first, topic = space.constraints[k], space.constraint_columns[k, 0], space.constraint_columns[k, 1]
        if constraint.active:
            distance = find_errors(constraint, shared.tree.frames, motions, space.solver.errors)[0]
            out[first + 6] = space.solver.errors[2] if constraint.one_sided else distance
            out[first + 7] = constraint.contact != APART or not constraint.one_sided
            if topic >= 0:
                open_topic(shared, topic)
        elif out[first + 6] or out[first + 7]:
            _clear(out, first, _CONSTRAINT_COLUMNS)
    average_loads(shared, space, 1.0)
    for port in range(ANY, len(space.ports)):
        _write_approach(
            shared, space, port, shape.fixture_column if port == ANY else shape.ports_column + _APPROACH_COLUMNS * port
        )

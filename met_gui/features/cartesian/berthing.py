"""Two twists for capture and berthing: the one that tracks a payload's fixture, and the one that yields to contact."""

import math

from met_gui.dynamics.algebra import (
    add,
    apply,
    apply_transpose,
    cross,
    length,
    matrix,
    rotation_matrix,
    rotation_vector,
    scale,
    store,
    store_matrix,
    subtract,
    times,
    times_transpose,
    transpose,
    triple,
    vector,
)
from met_gui.dynamics.kinematics import frame_origin, frame_rotation, point_motion
from met_gui.engine.feature_calls import Shared
from met_gui.engine.nominal import believed_arm
from met_gui.features.cartesian.guard import approach_share
from met_gui.features.cartesian.state import STRUCTURE, Own
from met_gui.jit.compiling import inlined, kernel, signed
from met_gui.model.geometry import Vector

_TRACKING_GAIN = 2.0  # [1/s] at most, on the tool's miss
_SLOW_GAIN = 3.0  # and times the root of the least acceleration limit, so that a long, slow arm does not ring
_LAST_APPROACH = 1.5  # times that gain: the rate at which the last of the way to the goal shrinks
_SMOOTHING = 0.01  # [s] of the force sensor; much more would make servos with integrators ring


@kernel
def can_track(own: Own, slot: int) -> bool:
    is_free = own.payloads[slot].present
    for k in range(len(own.constraints) - len(own.payloads), len(own.constraints)):
        is_free &= not (own.constraints[k].active and own.constraints[k].other == own.first_payload_frame + slot)
    return bool(is_free)


@inlined
def _no_faster(v: Vector, most: float) -> Vector:
    return scale(most / length(v), v) if length(v) > most else v


@kernel
def tracking_twist(shared: Shared, own: Own, linear: Vector, angular: Vector) -> tuple[Vector, Vector]:
    """Return the tool's twist in world axes. The twist that is given, a hand's, moves its goal on the payload.

    The payload's pose and motion are the plant's own, as from a perfect camera.
    """
    flight, work, h = own.flight[0], shared.scratch.work, shared.state.run[0].step
    fixture, tool = (
        shared.tree.frames[own.first_payload_frame + flight.tracked - 1],
        shared.tree.frames[shared.state.run[0].tool],
    )
    believed = believed_arm(shared.tree, shared.scratch)[1]
    R_WP, origin = frame_rotation(fixture, work), frame_origin(fixture, work)
    R_WT, place = frame_rotation(tool, believed), frame_origin(tool, believed)
    gain = _TRACKING_GAIN
    for j in range(len(own.lanes)):
        if own.lanes[j].steered:
            gain = min(gain, _SLOW_GAIN * math.sqrt(shared.state.plans[j].acceleration_limit))
    if not flight.holds:
        flight.holds = True
        store(flight.held_position, apply_transpose(R_WP, subtract(place, origin)))
        store_matrix(flight.held_rotation, times(transpose(R_WP), R_WT))
    held, R_PH = vector(flight.held_position), matrix(flight.held_rotation)
    shift, turn = apply_transpose(R_WP, linear), apply_transpose(R_WP, angular)
    if length(shift) + length(turn) or not flight.approach[0]:  # the hand takes over from the approach
        flight.approach[0] = 0.0
        store(flight.goal_position, held)
    else:
        way = subtract(vector(flight.goal_position), held)
        shift = _no_faster(scale(_LAST_APPROACH * gain, way), flight.approach[0])
        left = rotation_vector(times_transpose(matrix(flight.goal_rotation), R_PH))
        turn = _no_faster(scale(_LAST_APPROACH * gain, left), flight.approach[1])
    wanted = add(origin, apply(R_WP, held))
    share = approach_share(shared, own, place, apply(R_WP, shift), apply(R_WP, turn), gain)
    if share < 1.0:
        shift, turn, flight.reason = scale(share, shift), scale(share, turn), STRUCTURE
    miss, twist_miss = subtract(wanted, place), rotation_vector(times_transpose(times(R_WP, R_PH), R_WT))
    if length(miss) < 0.05 * own.tasks[0].size:  # the approach waits for a tool that is held up
        store(flight.held_position, add(held, scale(h, shift)))
        store_matrix(flight.held_rotation, times(rotation_matrix(scale(h, turn)), R_PH))
    flight.miss = length(subtract(add(origin, apply(R_WP, vector(flight.goal_position))), place))
    velocity, spin = point_motion(shared.tree.bodies, work, shared.state.v, signed(fixture.body), wanted)
    return (
        add(add(velocity, apply(R_WP, shift)), scale(gain, miss)),
        add(add(spin, apply(R_WP, turn)), scale(gain, twist_miss)),
    )


@kernel
def _wrist_load(shared: Shared, own: Own) -> tuple[Vector, Vector]:
    """Return the force, and the moment at the tool, of all that touches the tool or touches or latches its payload."""
    frames, work, first_grapple = shared.tree.frames, shared.scratch.work, len(own.constraints) - len(own.payloads)
    force, moment = vector(own.contact[0].tool_force), vector(own.contact[0].tool_moment)
    tool = frames[shared.state.run[0].tool]
    for g in range(first_grapple, len(own.constraints)):
        grapple = own.constraints[g]
        for k in range(first_grapple if grapple.active and frames[grapple.frame].body == tool.body else 0):
            latch = own.constraints[k]
            if latch.active and latch.frame == grapple.other:
                R = times(frame_rotation(frames[latch.other], work), matrix(latch.anchor_axes))
                pull = apply(R, vector(latch.strengths))
                lever = subtract(frame_origin(frames[latch.frame], work), frame_origin(tool, work))
                force = add(force, pull)
                moment = add(moment, add(apply(R, triple(latch.strengths, 3)), cross(lever, pull)))
    return force, moment


@kernel
def yielding_twist(shared: Shared, own: Own, pivot: Vector) -> tuple[Vector, Vector]:
    """Return the twist of force-moment accommodation, in world axes. It turns about the tool plus ``pivot``."""
    flight, h, (force, moment) = own.flight[0], shared.state.run[0].step, _wrist_load(shared, own)
    for k in range(6):
        sensed = force[k] if k < 3 else moment[k - 3]
        flight.felt[k] += h / (_SMOOTHING + h) * (sensed - flight.felt[k])
        flight.felt[k] *= abs(flight.felt[k]) > 1e-9
    force = vector(flight.felt)
    spin = scale(flight.admittance[1], subtract(triple(flight.felt, 3), cross(pivot, force)))
    return subtract(scale(flight.admittance[0], force), cross(spin, pivot)), spin

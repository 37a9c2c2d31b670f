"""Constraints, springs and torques as the records that kernels read, and the loads of the last two."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from met_gui.dynamics.algebra import apply, dot, scale, store, subtract, vector
from met_gui.dynamics.bias import apply_load
from met_gui.dynamics.kinematics import frame_origin, frame_rotation, point_motion
from met_gui.jit.compiling import Record, Records, inlined, kernel, record_type, signed
from met_gui.model.geometry import IDENTITY, ZERO, Array, Vector, rotation_onto
from met_gui.model.structure import DIRECTIONS, HELD, Constraint, Spring, Torque

APART, STICKING, SLIDING = range(3)  # of a surface
KINDS = tuple(HELD)

CONSTRAINT = record_type(
    active=np.bool_,
    latches=np.bool_,  # its anchor goes to wherever the frame is when it takes hold
    one_sided=np.bool_,
    contact=np.int8,
    kind=np.int8,
    held=np.int32,  # a bit for each of DIRECTIONS
    frame=np.uint32,
    other=np.uint32,
    friction=float,
    axes=9,  # the constraint's, in the frame's
    anchor_axes=9,  # and in the other frame's
    anchor=3,
    strengths=6,  # the force and moment on the frame, in the constraint's axes
    # A gap with which it took hold is closed gradually.
    slack=6,
    closing=float,  # the share of that time that is left
    strained_ticks=np.int64,
    # A grapple or a latch is a spring at first. It is rigid once its rigidise_time is zero.
    age=float,  # [s]
    snare_time=float,
    rigidise_time=float,
    stiffness=2,  # [N/m, N·m/rad] once it has snared
    damping=2,
    is_announced=np.bool_,  # its becoming rigid is an event
)
SPRING = record_type(
    frame=np.uint32,
    other=np.uint32,
    stiffness=float,
    rest_length=float,
    damping=float,
    tension=float,
    along=3,  # from the other frame to its own
    beta=float,  # its numerical damping: 1 if it is too fast for any sub-step, and otherwise 0
)
TORQUE = record_type(frame=np.uint32, other=np.uint32, moment=3)

FrameIndex = Callable[[str], int]


def constraint_records(constraints: Sequence[Constraint], frame_index: FrameIndex) -> Records:
    records = np.zeros(len(constraints), CONSTRAINT)
    for record, constraint in zip(records, constraints, strict=True):
        anchor, axes = (constraint.anchor or IDENTITY).matrix(), rotation_onto(constraint.axis)[:3, :3]
        record["active"], record["latches"] = constraint.active, constraint.anchor is None
        record["kind"], record["one_sided"] = KINDS.index(constraint.kind), constraint.kind == "surface"
        record["held"] = sum(1 << DIRECTIONS.index(direction) for direction in constraint.held)
        record["frame"], record["other"] = frame_index(constraint.frame), frame_index(constraint.other)
        record["friction"], record["anchor"] = constraint.friction, anchor[:3, 3]
        record["axes"], record["anchor_axes"] = (anchor[:3, :3].T @ axes).ravel(), axes.ravel()
    return records


def spring_records(springs: Sequence[Spring], frame_index: FrameIndex) -> Records:
    rows = [
        (frame_index(s.frame), frame_index(s.other), s.stiffness, s.rest_length, s.damping, 0.0, ZERO, 0.0)
        for s in springs
    ]
    return np.array(rows, SPRING)


def torque_records(torques: Sequence[Torque], frame_index: FrameIndex) -> Records:
    return np.array([(frame_index(t.frame), frame_index(t.other), t.moment) for t in torques], TORQUE)


@inlined
def spring_span(spring: Record, frames: Records, placed: Records) -> Vector:
    return subtract(frame_origin(frames[spring.frame], placed), frame_origin(frames[spring.other], placed))


@kernel
def apply_springs(
    bodies: Records, frames: Records, work: Records, v: Array, springs: Records, torques: Records, h: float
) -> None:
    """Call after ``find_bias``. A spring pulls as it would over a step in which nothing accelerated."""
    for k in range(len(springs)):
        spring = springs[k]
        frame, other, span = frames[spring.frame], frames[spring.other], spring_span(spring, frames, work)
        length = math.sqrt(dot(span, span))
        along = scale(1.0 / length if length else 0.0, span)
        spring.tension = spring.stiffness * (length - spring.rest_length)
        store(spring.along, along)
        damping = spring.damping + spring.beta * h * spring.stiffness
        if damping:
            near = point_motion(bodies, work, v, signed(frame.body), frame_origin(frame, work))[0]
            far = point_motion(bodies, work, v, signed(other.body), frame_origin(other, work))[0]
            spring.tension += damping * dot(along, subtract(near, far))
        apply_load(frame, work, scale(-spring.tension, along), ZERO)
        apply_load(other, work, scale(spring.tension, along), ZERO)
    for k in range(len(torques)):
        frame, other = frames[torques[k].frame], frames[torques[k].other]
        moment = apply(frame_rotation(other, work), vector(torques[k].moment))
        apply_load(frame, work, ZERO, moment)
        apply_load(other, work, ZERO, scale(-1.0, moment))

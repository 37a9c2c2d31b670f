"""Constraints, springs and torques as the flat records that kernels read."""

from collections.abc import Callable, Sequence

import numpy as np

from met_gui.dynamics.compiling import Records, record_type
from met_gui.model.connections import DIRECTIONS, HELD, Constraint, Spring, Torque
from met_gui.model.geometry import IDENTITY, rotation_onto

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
)
SPRING = record_type(frame=np.uint32, other=np.uint32, stiffness=float, rest_length=float, damping=float, tension=float)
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
    rows = [(frame_index(s.frame), frame_index(s.other), s.stiffness, s.rest_length, s.damping, 0.0) for s in springs]
    return np.array(rows, SPRING)


def torque_records(torques: Sequence[Torque], frame_index: FrameIndex) -> Records:
    return np.array([(frame_index(t.frame), frame_index(t.other), t.moment) for t in torques], TORQUE)

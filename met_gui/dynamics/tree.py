"""A manipulator as the flat records that kernels read.

Each body has one freedom, about or along its own z axis, and comes after its parent. Body 0 is the ground.
Links on fixed joints are merged into the body that carries them. A joint with several freedoms is a chain of bodies of
which only the last has mass. Those of a free rotation share one frame, and turn about its x, y and z.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from met_gui.jit.compiling import Records, record_type
from met_gui.model.geometry import Array, inertia_entries, inertia_tensor, point_inertia, rotation_onto
from met_gui.model.manipulator import TURNS_FREELY, Link, Manipulator

BODY = record_type(
    parent=np.uint32,  # unsigned indices spare numba's check for negative ones
    position_index=np.uint32,  # in q
    velocity_index=np.uint32,  # in v
    slides=np.bool_,
    ball=np.uint8,  # 1, 2 or 3 in a free rotation, whose rotation vector starts at the first one's position
    carrier=np.uint32,  # the parent, or that of the whole free rotation
    rotation=9,  # of the joint frame, in the parent body
    offset=3,
    mass=float,
    carried_mass=float,  # its own and all beyond it
    com=3,
    inertia=6,  # about the body's origin, in its axes
)

FRAME = record_type(body=np.uint32, rotation=9, offset=3)

_CACHE_LINE = 64  # [bytes]
_VECTOR, _MATRIX = 4, (3, 4)  # as dynamics.packed has them

# Scratch space of the recursions. All is in world axes, about the body's origin.
BODY_WORK = record_type(
    directions=_MATRIX,  # the body's x, y and z
    axis=_VECTOR,
    origin=_VECTOR,
    lever=_VECTOR,  # from the parent's origin
    mass_moment=_VECTOR,  # mass × the centre of mass's offset
    carried_moment=_VECTOR,  # the same for the body and all beyond it
    spin=_VECTOR,
    # The acceleration that rates and gravity alone give, and the wrench that it takes, less external loads.
    drift_angular=_VECTOR,
    drift_linear=_VECTOR,
    rigid_inertia=_MATRIX,
    rigid_moment=_VECTOR,
    rigid_force=_VECTOR,
    # Articulated body: (moment, force) = [[angular, coupling], [couplingᵀ, linear]]·response + bias.
    angular=_MATRIX,
    coupling=_MATRIX,
    linear=_MATRIX,
    bias_moment=_VECTOR,
    bias_force=_VECTOR,
    unit_moment=_VECTOR,  # the wrench for a unit acceleration of the joint
    unit_force=_VECTOR,
    passed_moment=_VECTOR,  # its moment about the parent's origin
    response_angular=_VECTOR,  # the acceleration that the joints' accelerations add to the drift
    response_linear=_VECTOR,
    pivot=float,
    compliance=float,  # 1 / pivot, or 0 if the joint's acceleration is prescribed
    net_effort=float,
    free_acceleration=float,  # the joint's, if the parent did not respond
    # What the joint is given...
    effort=float,
    armature=float,  # added to the pivot
    prescribed=np.bool_,
    # ...and what comes of it. A prescribed joint is given its acceleration, and finds the extra effort for that.
    acceleration=float,
    holding_effort=float,
    gravity_effort=float,
    padding=2,  # to a whole number of vectors
)


class Tree(NamedTuple):
    bodies: Records  # BODY
    frames: Records  # FRAME: the links in order, then the named frames


_onto = lru_cache(maxsize=64)(rotation_onto)  # an assembly has a hundred freedoms, along three axes


def frame_names(manipulator: Manipulator) -> list[str]:
    return [link.name for link in manipulator.links] + [frame.name for frame in manipulator.frames]


def build_tree(
    manipulator: Manipulator, coordinates: Mapping[str, int] | None = None, frames_kept: Sequence[str] | None = None
) -> Tree:
    """``coordinates`` place each joint in q and v, and ``frames_kept`` order the frames; by default as in the model."""
    bodies = np.zeros(len(manipulator.moving_joints) + 1, BODY)
    places = {manipulator.root.name: (0, np.eye(4))}  # link → its body, and its pose X_BL in that body
    count = 0
    for joint in manipulator.joints_from_root:
        parent, X_BP = places[joint.parent]
        X_BJ, ball = X_BP @ joint.origin.matrix(), 0
        for freedom in () if joint.kind == "fixed" else joint.freedoms or (joint,):
            count += 1
            ball += joint.kind in TURNS_FREELY and freedom.kind == "revolute"
            X_JZ = np.eye(4) if ball else _onto(tuple(freedom.axis))
            body = bodies[count]
            body["parent"], body["slides"], body["ball"] = parent, freedom.kind == "prismatic", ball
            body["carrier"] = bodies[parent]["carrier"] if ball > 1 else parent
            index = manipulator.joint_index(freedom.name) if coordinates is None else coordinates[freedom.name]
            body["position_index"] = body["velocity_index"] = index
            body["rotation"], body["offset"] = (X_BJ @ X_JZ)[:3, :3].ravel(), X_BJ[:3, 3]
            parent, X_BJ = count, X_JZ.T
        places[joint.child] = parent, X_BJ @ joint.child_origin.matrix()

    for link in manipulator.links:
        index, X_BL = places[link.name]
        if link.mass or any(link.inertia):
            _add_mass(bodies[index], link, X_BL)
    bodies["carried_mass"] = bodies["mass"]
    for body in bodies[:0:-1]:
        bodies["carried_mass"][body["parent"]] += body["carried_mass"]

    places |= {f.name: (places[f.link][0], places[f.link][1] @ f.origin.matrix()) for f in manipulator.frames}
    located = [places[name] for name in frames_kept or frame_names(manipulator)]
    frames = np.array([(index, X[:3, :3].ravel(), X[:3, 3]) for index, X in located], FRAME)
    return Tree(bodies, frames)


def new_work(bodies: int) -> Records:
    work = np.zeros(bodies, BODY_WORK)
    work.view(np.float64)[:12:5] = 1.0  # the ground's directions
    return work


def aligned(records: Records) -> Records:
    """Return a copy in which no vector straddles two of the processor's cache lines."""
    room = np.empty(records.nbytes + _CACHE_LINE, np.uint8)
    copy = room[-room.ctypes.data % _CACHE_LINE :][: records.nbytes].view(records.dtype)
    copy[...] = records
    return copy


def _add_mass(body: np.void, link: Link, X_BL: Array) -> None:
    R = X_BL[:3, :3]
    com = R @ link.com + X_BL[:3, 3]
    body["inertia"] += inertia_entries(R @ inertia_tensor(link.inertia) @ R.T + point_inertia(link.mass, com))
    if link.mass > 0.0:
        body["mass"] += link.mass
        body["com"] += link.mass / body["mass"] * (com - body["com"])

"""For contact: the state, its constants and its codes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.collision.convex import Geometry
from met_gui.dynamics.constraints import Solver
from met_gui.dynamics.friction_cone import ConeProblem
from met_gui.jit.compiling import Records, record_type
from met_gui.model.geometry import Array

INTEND = 901
TOUCHED, BEGINS_INSIDE, NEAR, TOO_MANY, UNRESOLVED, UNSOLVED = range(900, 906)  # notices

MOST_POINTS = 256  # of contact, at once
MOST_WATCHED = 16  # pairs of each kind
SHOWN_TOUCHES = 4  # that have channels
OWN, SCENE = range(2)  # the kinds of pair: two parts of the arm, or anything else
STIFFNESS, FRICTION = 1e6, 0.5  # [N/m] and a coefficient, where the model gives none
DAMPING_RATIO = 0.3  # where it gives neither a stiffness nor a damping

SUMMARY = record_type(
    current=np.bool_,  # the pairs are as the last command left the tree
    due=np.bool_,  # they are to be looked at, however little has moved
    thorough_tick=np.int64,  # at which every pair that may be the nearest is next measured
    pairs=np.int64,  # so many can be in use, with the payloads that there are
    near_pairs=np.int64,
    points=np.int64,
    touches_intended=np.int64,
    miss=float,  # by which the last forces broke the law of contact, as a share of the largest
    lively_substeps=np.int64,  # that a tick would need if what touches now were set ringing
    last_step=float,  # [s] the length of the last sub-step
    nearest=(np.int64, 2),  # of each kind: 1 + its place among the watched, or 0
    quiet_until=(np.int64, 2),  # the ticks before which TOO_MANY, and the notices after it, are no news
    guard_range=float,  # [m] within which Cartesian control needs to know of every solid
    # For a force sensor at the wrist, in world axes at the tool's frame.
    tool_force=3,
    tool_moment=3,
    blocking=3,  # the normal forces on the arm, and on what it holds, from solids that cannot move
)
PAIR = record_type(
    measured=float,  # the distance when it was last measured, or a lower bound
    bound=float,  # that, less all that the two can have moved since
    slack=float,  # an overlap that they began with, and that gives no force. Infinite if they pass through each other
    quiet_until=np.int64,  # the tick before which another touch is no news
    normal=3,  # as it was then, in the second's frame
    ancestor=np.int32,  # the last body that carries both
    first_piece=np.int32,  # the nearest, when it was last measured
    second_piece=np.int32,
    active=np.bool_,
    intended=np.bool_,
    near=np.bool_,  # they may touch within a few ticks, and are measured in every sub-step
    new=np.bool_,  # they have just been put where they are
    warned=np.bool_,
    built_close=np.bool_,  # two links that were within the margin then
    kind=np.int8,
)
# The nearest points of a pair, which give its distance to first order until it is measured again.
WATCH = record_type(
    pair=np.int64,  # plus 1; 0 for none
    bodies=(np.int64, 2),
    carriers=(np.int64, 2),
    points=(2, 3),  # each in its body's frame
    normal=3,  # in the second's
    last_tick=np.int64,  # 1 + that at which these points last gave the clearance,
    last_distance=float,  # and their distance and the half step then
    last_half=float,
)
# A port's pose in the frame that carries it, and how far and how askew a payload may be when it touches the guides.
MOUTH = record_type(name=np.int64, rotation=9, offset=3, reach=float, angle=float)
COORDINATE = record_type(
    anchor=float,  # its value when the pairs were last looked at
    weight=float,  # they are due again when Σ weight × |change| + rate_weight × |rate| reaches 1
    rate_weight=float,
)
# The points between two bodies that face one way. They share one spring.
PATCH = record_type(
    first_point=np.int64,
    distance=float,  # the least, in mid-step
    last_distance=float,  # and a step before
    stiffness=float,
    damping=float,
    mobility=float,
    give=float,
    offset=float,
    force=float,
    total=3,
    centre=3,
)


class Own(NamedTuple):
    # State.
    summary: Records  # SUMMARY, one
    pair_states: Records  # PAIR
    watched: Records  # WATCH, (2, MOST_WATCHED)
    coordinates: Records  # COORDINATE
    last_points: Records  # LAST_POINT
    intended: NDArray[np.int64]  # (most, 2): the names of the pairs that may touch
    # The structure's.
    payloads: Records
    constraints: Records
    shape: Records
    solver: Solver
    # Constants.
    pairs: NDArray[np.int64]
    first_intended: NDArray[np.int64]
    offers: Records  # SOLID
    slots: Records  # SOLID: each payload's, as a box
    mouths: Records  # MOUTH, of each port
    berths: Records  # MOUTH, by a payload's ``offer``: only its pose counts
    material: Array  # the model's stiffness, damping and friction; negative for what it does not give
    margin: float
    # Scratch space.
    solids: Records  # SOLID
    geometry: Geometry
    near: NDArray[np.int64]  # the pairs that are
    levels: Array  # the least distance of each kind of pair, during a scan
    paths: Array  # (solids, bodies, 5): for a solid as one of its carriers sees it; see ``broad_phase``
    chain: NDArray[np.int64]
    points: Records  # POINT
    patches: Records  # PATCH
    counts: NDArray[np.int64]  # of the points and the patches in this step
    efforts: Array  # (MOST_POINTS, bodies, LANES)
    spans: NDArray[np.int64]  # (MOST_POINTS, 2): the bodies between which a point's efforts lie
    yields: Array
    factor: Array  # of the constraints' mobility
    shares: Array  # (MOST_POINTS, rows of constraints, LANES)
    problem: ConeProblem

"""The state of a flight, and the codes of its operations and notices."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.jit.compiling import Records, record_type
from met_gui.model.geometry import Array
from met_gui.motion.ik.linkage import Linkage

HALT, FLY, SWING, JOG, FOLLOW, WAYPOINT, WAYPOINT_PACE, GO, LOCK, SETTINGS, TRACK, GUARD, ACCOMMODATE = range(301, 314)
NOT_READY, ARRIVED, GAVE_UP, STALLED, LOST, NO_FIXTURE = range(300, 306)  # notices
CARTESIAN = 300  # as an owner of joints

IDLE, FLYING, SWINGING, JOGGING, FOLLOWING, TRAVELLING = range(6)
MODES = ("idle", "rate", "swing", "jog", "follow", "line")
UNHINDERED, RATE_LIMIT, ACCELERATION_LIMIT, JOINT_LIMIT, SINGULARITY, NO_FREEDOM, OUT_OF_REACH, OFF_PATH = range(8)
STRUCTURE = 8
REASONS = (
    *("", "rate limit", "acceleration limit", "joint limit", "singularity", "no freedom", "out of reach"),
    *("off path", "structure"),
)
BASE_AXES, WORLD_AXES, TOOL_AXES, PAYLOAD_AXES = range(4)
FRAMES = ("base", "world", "tool", "payload")
MOST_WAYPOINTS = 100

FLIGHT = record_type(
    mode=np.int32,
    goal=np.int32,
    method=np.int32,
    halting=np.bool_,
    base_position=3,  # in the world
    base_rotation=9,
    # Rate commands.
    linear=3,
    angular=3,
    frame=np.int32,
    rate=float,
    subject=np.int32,  # the joint that is jogged or leads the swing; -1 for any
    end_tick=np.int64,
    # The target, in the world.
    asked=np.bool_,  # it is new, and is to be followed
    position=3,
    rotation=9,
    turns=np.bool_,  # otherwise it is a point
    target_tick=np.int64,
    unsettled=np.bool_,  # the solution for it may yet improve
    cost=float,
    reached=np.bool_,
    # A sequence.
    waypoint=np.int32,
    waypoints=np.int32,
    pausing=np.bool_,  # until end_tick
    # Tracking a payload's fixture: the pose that the tool is to have in its frame, and the one on the way there.
    tracked=np.int32,  # 1 + its slot, or 0
    goal_position=3,
    goal_rotation=9,
    held_position=3,
    held_rotation=9,
    holds=np.bool_,  # a tick has taken the tool's pose to start from
    approach=2,  # [m/s, rad/s]
    unguarded=np.bool_,  # hand flying does not stop short of structure. This outlasts a reset
    admittance=2,  # [m/s for each N, rad/s for each N·m] with which the tool yields to contact
    felt=6,  # the wrist's force and moment, smoothed
    # The last tick's twist, in the base's axes with its angular rows times the lever. A negative lever voids it.
    twist=6,
    lever=float,
    # What it has come to.
    pace=float,  # the share of the commanded speed
    reason=np.int32,
    joint=np.int32,  # that the reason is about
    miss=float,  # [m] from the commanded tool to the target
)

LANE = record_type(  # one joint's part
    locked=np.bool_,
    steered=np.bool_,  # the flight owns it
    rate=float,
    first_lag=float,  # the size of its following error as it was taken over
    swing=float,  # the last direction through the null space
    slope=float,  # of the secondary goal
    way=float,  # its rate at full pace
    drift=float,  # the change of rate that keeps the tool's twist as it was
    recoil=6,  # the tool's twist, in the base's axes, from a floating base's answer to a unit rate
)

STOP_ON_WAY = record_type(position=3, rpy=3, turns=np.bool_, speed=float, turn_rate=float, pause=float)
SOLVED, LAST_REACHED, BEGUN = range(3)  # rows of the postures


class Own(NamedTuple):
    """The kernel's own argument."""

    flight: Records  # FLIGHT, one
    lanes: Records  # LANE
    postures: Array  # (3, joints)
    waypoints: Records  # STOP_ON_WAY
    linkage: Linkage  # the rigid arm, in its base's frame
    tasks: Records  # TASK, one
    carries: Array  # 1 for each joint with a motor that moves the tool
    solids: Records
    constraints: Records  # the run's, among which are the grapples
    payloads: Records  # the run's
    contact: Records  # the contact feature's summary, one
    watched: Records  # and its nearest points
    pair_states: Records  # and its pairs
    standoffs: Array  # [m] short of which hand flying stops: from the arm's own links, and from the scene
    length: float  # [m] of the arm
    first_payload_frame: int
    root: int  # the base's frame
    carriers: NDArray[np.int64]  # scratch, as are the rest
    burdens: Array  # (joints, joints): the held payloads' part of the mass matrix, each row over its effort limit
    is_burdened: NDArray[np.bool_]  # one; otherwise the burdens are stale
    q: Array
    trial: Array

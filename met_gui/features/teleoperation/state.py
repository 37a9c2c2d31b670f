"""For teleoperation: the codes, its share of the state, and the axes that it keeps the device's part in."""

import math
from typing import NamedTuple

import numpy as np

from met_gui.dynamics.algebra import Matrix
from met_gui.features.ball.room import BLOCKS
from met_gui.features.cartesian.quick_steering import Steering
from met_gui.jit.atomics import Words
from met_gui.jit.compiling import Records, inlined, record_type
from met_gui.model.geometry import Array

LEAD, RELEASE, SET_LINK, CLUTCH, MOVE_HAND = range(200, 205)
SCALE, FEEL, DELAY, HEADING, TURNS = range(5)  # the subjects of SET_LINK
STYLUS = 200  # as an owner of joints
DEFAULT_SCALE = 3.0  # for each metre of the arm's size
PATIENCE = 0.25  # [s] of silence, after which the engagement ends

LEAD_STATE = record_type(
    token=float,  # of the engagement in force, or 0
    last_token=float,
    ended=np.int32,  # as a route's
    heard=np.bool_,  # the device has answered this engagement
    silence=float,
    damping=float,  # the device's own
    # Settings. Zero is each one's default.
    scale=float,
    feel=float,
    deaf=np.bool_,  # a feel of zero
    delay=float,
    heading=float,
    turns=np.bool_,
    clutched=np.bool_,  # by a command
    hand_moves=float,  # how often the virtual hand has been sent somewhere,
    hand=6,  # and where: the tip, then the gimbal
    # The latest from the device, in its own axes.
    tip=3,
    gimbal=3,
    felt=3,
    button=np.bool_,
    stiffness=float,
    # Where the stylus and the tool were when they were last tied together.
    tied=np.bool_,
    resting=np.bool_,  # the clutch was held then
    tip_origin=3,
    gimbal_origin=3,
    tool_origin=3,
    tool_rotation=9,
    # What the tool has met: the room's blocks, then the surface constraints and the solids together.
    normals=(BLOCKS + 1, 3),  # zero for what it has not
    untouched=BLOCKS + 1,  # [s]
    # For the device, in its own axes.
    plane=4,  # a unit normal or zero, and a level
    force=3,
)


class Own(NamedTuple):
    leads: Records  # LEAD_STATE, one
    rooms: Records  # the ball feature's, one
    constraints: Records  # the structure feature's
    contact: Records  # the contact feature's summary, one
    steering: Steering
    numbers: Array  # room for one block of the mailbox
    block: Words  # the same memory


@inlined
def device_axes(heading: float) -> Matrix:
    """Return the rotation from right, up and toward the user to the world, for a user who looks along the heading."""
    sine, cosine = math.sin(heading), math.cos(heading)
    return (sine, 0.0, -cosine), (-cosine, 0.0, -sine), (0.0, 1.0, 0.0)

"""What the stage adds to a run."""

import numpy as np

from met_gui.dynamics.tree import new_work
from met_gui.simulation.channels import Channel, vector_channels
from met_gui.simulation.stages.ball.records import ARM_IS_LED, GAME, NO_BALL, NO_GRAVITY
from met_gui.simulation.stages.registry import Explanation, Stage
from met_gui.simulation.stages.teleoperation.steering import new_steering
from met_gui.world.ball import ROOM

_CHANNELS = [
    *vector_channels("ball", "m"),
    *vector_channels("ball.velocity", "m/s"),
    Channel("ball.height", "m"),
    Channel("ball.squash", "m"),
    *vector_channels("ball.squash_normal", ""),
    Channel("paddle.hits", ""),
    *vector_channels("paddle.force", "N"),
    Channel("wall.force", "N"),
]
_REFUSALS = {
    NO_BALL: "there is no ball; add one first",
    NO_GRAVITY: "dribbling needs gravity along -z; switch it on first",
    ARM_IS_LED: "a device leads the tool; disengage it before the arm dribbles by itself",
}

STAGE = Stage(
    parts=lambda assembly: {"ball_room": np.zeros(1, ROOM), "ball_game": np.zeros(1, GAME)},
    channels=lambda assembly: _CHANNELS,
    arguments=lambda assembly, parts: (
        parts["ball_room"],
        parts["ball_game"],
        parts["teleoperation_lead"],
        new_steering(assembly, parts),
        new_work(assembly.size + 1),
    ),
    explain=lambda assembly, notice: Explanation("notice", _REFUSALS[notice.code], refuses=True),
)

"""What the stage adds to a run."""

import numpy as np

from met_gui.dynamics.assembly import Assembly
from met_gui.dynamics.tree import new_work
from met_gui.simulation.channels import Channel, vector_channels
from met_gui.simulation.stages.ball.records import ARM_IS_LED, GAME, NO_BALL, NO_GRAVITY, Own
from met_gui.simulation.stages.registry import Explanation, Parts, Stage
from met_gui.simulation.stages.steering import new_steering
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


def _arguments(assembly: Assembly, parts: Parts) -> Own:
    rooms, bodies = parts["ball_room"], assembly.size + 1
    state = rooms, rooms["mobility"][0].reshape(6, 6), parts["ball_game"], parts["teleoperation_lead"]
    return Own(*state, new_steering(assembly, parts), new_work(bodies), np.zeros(bodies, np.int64))


STAGE = Stage(
    parts=lambda assembly: {"ball_room": np.zeros(1, ROOM), "ball_game": np.zeros(1, GAME)},
    channels=lambda assembly: _CHANNELS,
    arguments=_arguments,
    explain=lambda assembly, notice: Explanation("notice", _REFUSALS[notice.code], refuses=True),
)

"""The feature descriptor of teleoperation."""

import numpy as np

from met_gui.devices.mailbox import BLOCK_WORDS
from met_gui.engine.channels import Channel, vector_channels, while_nonzero
from met_gui.engine.feature import Blueprint, Feature, Parts
from met_gui.features.cartesian.quick_steering import new_steering
from met_gui.features.teleoperation.commands import Clutch, DisengageTool, EngageTool, MoveHand, SetTeleoperation
from met_gui.features.teleoperation.state import LEAD_STATE, STYLUS, Own

_STYLUS = while_nonzero("stylus.engaged", absence="no stylus was leading the tool")
_CHANNELS = [
    Channel("stylus.engaged", ""),
    Channel("stylus.clutched", "", _STYLUS.or_zero()),
    Channel("stylus.delay", "s", _STYLUS),
    Channel("stylus.stiffness", "N/m", _STYLUS),
    *vector_channels("stylus", "m", _STYLUS),
    *vector_channels("stylus.force", "N", _STYLUS.or_zero()),
]


def _arguments(blueprint: Blueprint, parts: Parts) -> Own:
    block = np.zeros(BLOCK_WORDS)
    met = parts["ball_room"], parts["space_constraints"], parts["contact_summary"]
    return Own(parts["teleoperation_lead"], *met, new_steering(blueprint, parts, STYLUS), block, block.view(np.int64))


FEATURE = Feature(
    number=2,
    package=__package__,
    topic="teleoperation",
    parts=lambda blueprint: {"teleoperation_lead": np.zeros(1, LEAD_STATE)},
    channels=lambda blueprint: _CHANNELS,
    arguments=_arguments,
    commands=(SetTeleoperation, Clutch, MoveHand, EngageTool, DisengageTool),
    owners={STYLUS: "the stylus"},
    tokens=lambda parts: parts["teleoperation_lead"]["token"],
)

"""The feature descriptor of harmonic motions."""

import numpy as np

from met_gui.engine.channels import Channel, while_nonzero
from met_gui.engine.feature import Blueprint, Explanation, Feature, Notice, Parts
from met_gui.engine.snapshot import below
from met_gui.features.harmonic import state as r
from met_gui.features.harmonic.commands import EndMotion, HoldMotions, PlayMotion, SetAmplitudes
from met_gui.features.harmonic.hmdp_update import RemoteUpdate
from met_gui.features.harmonic.state import text_key
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array
from met_gui.motion.harmonic.pattern import MOST_FREQUENCIES


def _parts(blueprint: Blueprint) -> Parts:
    joints = min(len(blueprint.arm.moving_joints), r.MOST_JOINTS)
    remote = r.REMOTE_PATTERNS, min(joints, r.REMOTE_JOINTS), 2 + 2 * r.REMOTE_FREQUENCIES
    return {
        "patterns_player": np.zeros(1, r.PLAYER),
        "patterns_slots": np.zeros(r.MOST_MOTIONS + r.REMOTE_PATTERNS, r.SLOT),
        "patterns_rows": np.zeros((r.MOST_MOTIONS, joints, 2 + 2 * MOST_FREQUENCIES)),
        "patterns_remote_rows": np.zeros(remote),
        "patterns_joints": np.zeros(joints, r.JOINT_TRACK),
    }


def _channels(blueprint: Blueprint) -> list[Channel]:
    joints = blueprint.arm.moving_joints[: r.MOST_JOINTS]
    playing = while_nonzero("patterns.playing", absence="no motion was playing").or_zero()
    counts = [Channel("patterns.playing", ""), Channel("patterns.clipped", "", playing)]
    return counts + [Channel(f"{joint.name}.pattern", joint.unit, playing) for joint in joints]


def _arguments(blueprint: Blueprint, parts: Parts) -> r.Own:
    slots, joints = parts["patterns_slots"], parts["patterns_joints"]
    return r.Own(
        player=parts["patterns_player"],
        slots=slots,
        slot_numbers=slots.view(np.float64).reshape(len(slots), -1),
        rows=parts["patterns_rows"],
        remote_rows=parts["patterns_remote_rows"],
        joints=joints,
        sums=np.zeros(len(joints), r.SUM),
        waves=np.zeros((MOST_FREQUENCIES, 2)),
        channels=np.zeros(len(blueprint.plain_channels)),
    )


def _explain(blueprint: Blueprint, notice: Notice) -> Explanation:
    if notice.code == r.FULL:
        return Explanation(f"{r.MOST_MOTIONS} motions are playing, which is the limit; end one first")
    if notice.code == r.TRIGGERED:
        channel = blueprint.channels[notice.subject]
        value = f"{notice.values[0]:.4g} {channel.unit}".strip()
        return Explanation(f"A correcting motion begins, since {channel.name} is {value}")
    joint = blueprint.arm.moving_joints[notice.subject].name
    if notice.code == r.LEFT_OUT:
        reason = ("its servo is off", "its device has stalled", "a leading device or force control has it")[
            int(notice.values[0])
        ]
        return Explanation(f"{joint} leaves the motions that are playing, since {reason}")
    limit = "at the end of its range" if notice.code == r.AT_LIMIT else "to its rate limit"
    return Explanation(f"The motion of {joint} is clipped {limit}; lower the amplitude")


def _find_trigger_columns(blueprint: Blueprint, slots: Records) -> bool:
    """Look each trigger's channel up again, since the MET that stored it may have had other channels."""
    armed = slots["leader"] != 0.0
    columns = {text_key(channel.name): k for k, channel in enumerate(blueprint.channels if armed.any() else ())}
    slots["column"][armed] = [columns.get(key, -1) for key in slots["channel"][armed].tolist()]
    return below(slots["column"][armed], len(columns))


def _fits(blueprint: Blueprint, parts: Parts, table: Array) -> bool:
    slots = parts["patterns_slots"]
    return (
        below(slots["count"][: r.MOST_MOTIONS], MOST_FREQUENCIES + 1)
        and below(slots["count"][r.MOST_MOTIONS :], r.REMOTE_FREQUENCIES + 1)
        and below(parts["patterns_player"]["loading"], len(slots) + 1)
        and _find_trigger_columns(blueprint, slots)
    )


FEATURE = Feature(
    number=4,
    package=__package__,
    topic="patterns",
    parts=_parts,
    is_bulky=True,
    channels=_channels,
    arguments=_arguments,
    commands=(PlayMotion, SetAmplitudes, EndMotion, HoldMotions, RemoteUpdate),
    explain=_explain,
    owners={r.MOTION: "a motion", r.HMDP: "HMDP"},
    fits=_fits,
)

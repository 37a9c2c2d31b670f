"""The feature descriptor of Cartesian control."""

from functools import partial

import numpy as np

from met_gui.collision.shapes import arm_length
from met_gui.dynamics.tree import build_tree, new_work
from met_gui.engine.channels import Channel, Source, while_nonzero
from met_gui.engine.explanations import claim_refusal, worst_matter
from met_gui.engine.feature import Blueprint, Explanation, Feature, Notice, Parts
from met_gui.engine.snapshot import below
from met_gui.features.cartesian import state as r
from met_gui.features.cartesian.commands import (
    Accommodate,
    Fly,
    Follow,
    Halt,
    Jog,
    SetGuard,
    SetSteering,
    Swing,
    Track,
    Travel,
)
from met_gui.features.cartesian.guard import STANDOFFS
from met_gui.features.cartesian.quick_steering import tool_carriers
from met_gui.features.cartesian.readback import cause
from met_gui.model.geometry import Array
from met_gui.model.structure import PAYLOAD_FRAMES
from met_gui.motion.ik.goals import GOALS
from met_gui.motion.ik.linkage import TASK, Linkage, build_axes, typical_size
from met_gui.motion.ik.obstacles import obstacle_solids
from met_gui.motion.ik.task import METHODS
from met_gui.motion.profile import LEADER_DEVICE


def _parts(blueprint: Blueprint) -> Parts:
    return {
        "flying.flight": np.zeros(1, r.FLIGHT),
        "flying.lanes": np.zeros(blueprint.base_at, r.LANE),
        "flying.postures": np.zeros((3, blueprint.base_at)),
        "flying.waypoints": np.zeros(r.MOST_WAYPOINTS, r.STOP_ON_WAY),
    }


def _channels(blueprint: Blueprint) -> list[Channel]:
    flying = while_nonzero("flying.mode", absence="the tool was not being flown")
    aiming = Source(("flying.mode",), partial(np.less_equal, r.FOLLOWING), "the tool had no target")
    return [
        Channel("flying.mode", ""),
        Channel("flying.pace", "", flying),
        Channel("flying.reason", "", flying.or_zero()),
        Channel("flying.joint", "", flying.or_zero()),
        Channel("flying.miss", "m", aiming),
        Channel("flying.waypoint", "", flying.or_zero()),
    ]


def _arguments(blueprint: Blueprint, parts: Parts) -> r.Own:
    arm, tool, count = blueprint.arm, blueprint.frame_index(None), blueprint.base_at
    tree, axes, tasks = build_tree(arm), build_axes(arm), np.zeros(1, TASK)
    tasks["frame"], tasks["size"] = tool, typical_size(tree, axes, tool)
    return r.Own(
        flight=parts["flying.flight"],
        lanes=parts["flying.lanes"],
        postures=parts["flying.postures"],
        waypoints=parts["flying.waypoints"],
        linkage=Linkage(tree.bodies, new_work(len(tree.bodies)), tree.frames, axes),
        tasks=tasks,
        carries=tool_carriers(blueprint),
        solids=obstacle_solids(arm),
        constraints=parts["space_constraints"],
        payloads=parts["space_payloads"],
        contact=parts["contact_summary"],
        watched=parts["contact_watched"],
        pair_states=parts["contact_pairs"],
        standoffs=np.array(STANDOFFS) * arm_length(arm),
        length=arm_length(arm),
        first_payload_frame=blueprint.first_payload_frame,
        root=blueprint.frame_index(arm.root.name),
        carriers=np.zeros(blueprint.size + 1, np.int64),
        burdens=np.zeros((count, count)),
        is_burdened=np.zeros(1, bool),
        q=np.zeros(count),
        trial=np.zeros(count),
    )


def _explain(blueprint: Blueprint, notice: Notice) -> Explanation:
    code, subject, (first, second) = notice
    if code == r.ARRIVED:
        place = f"waypoint {subject + 1} of {first:.0f}" if first > 1 else "the end of its line"
        return Explanation(f"The tool's command has reached {place}")
    if code == r.GAVE_UP:
        why = cause(blueprint.arm, int(first), subject)
        return Explanation(f"The tool stopped {second:.3g} m short of its target: {why}")
    if code == r.NO_FIXTURE:
        return Explanation(f"{PAYLOAD_FRAMES[subject]} is not in the run, or is held, so the tool cannot track it")
    joint = blueprint.arm.moving_joints[subject].name
    if code == r.LOST:
        matter = worst_matter(blueprint.arm.moving_joints[subject], int(second)) or "is not following its command"
        where = f" by {first:.3g} m" if first >= 1e-3 else ""
        return Explanation(f"The tool has left its path{where}, so steering has ended: {joint} {matter}", "fault")
    if code == r.STALLED:
        return Explanation(f"Steering the tool has ended, since the device of {joint} is stalled")
    why = f"the device of {joint} is stalled; free it"
    if first != r.STALLED:
        why = claim_refusal(blueprint, Notice(int(first), subject, (second, LEADER_DEVICE)))
    return Explanation(f"{why}, or lock it and steer the others")


def _fits(blueprint: Blueprint, parts: Parts, table: Array) -> bool:
    flight, joints = parts["flying.flight"], blueprint.base_at
    ends = {"mode": len(r.MODES), "reason": len(r.REASONS), "goal": len(GOALS), "method": len(METHODS)}
    ends |= {"waypoint": r.MOST_WAYPOINTS, "waypoints": r.MOST_WAYPOINTS + 1, "tracked": len(PAYLOAD_FRAMES) + 1}
    return (
        all(below(flight[name], end) for name, end in ends.items())
        and all(below(flight[name] + 1, max(joints, 1) + 1) for name in ("subject", "joint"))
        and (flight["mode"][0] != r.JOGGING or below(flight["subject"], joints))
        and (flight["mode"][0] != r.TRAVELLING or below(flight["waypoint"], flight["waypoints"]))
    )


FEATURE = Feature(
    number=3,
    package=__package__,
    topic="flying",
    parts=_parts,
    channels=_channels,
    arguments=_arguments,
    commands=(Fly, Jog, Swing, Follow, Travel, Halt, SetSteering, Track, SetGuard, Accommodate),
    explain=_explain,
    owners={r.CARTESIAN: "Cartesian control"},
    fits=_fits,
)

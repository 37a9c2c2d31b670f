"""Guessing which link is a model's tool, since neither URDF nor MJCF says."""

import re
from collections import defaultdict

from met_gui.model.manipulator import Joint, Manipulator

# Words in a link's name, from the weakest sign of a tool to the strongest.
_TOOL_WORDS = (
    "hand|palm|gripper",
    "tip",
    "flange|attachment",
    "ee|eef|effector|endeffector",
    "tool|grasp|grasping|grip|pinch",
    "tcp",
)
_MERIT_OF_A_FLANGE = 3
_TOOL_SIGNS = [re.compile(rf"\b({words})\b") for words in _TOOL_WORDS]
_SENSOR = re.compile(r"\b(cam|camera|optical|imu|sensor|accelerometer|lidar|laser|range|sc)\b")
_FINGER = re.compile(r"finger|thumb|knuckle|\b(jaw|gripper)\b")
_FINGER_LINK = re.compile(r"finger|thumb|knuckle")
_FINGER_PAST_A_WRIST = re.compile(r"\b(hand|index|middle|ring|pinky|little)\b")
_NOT_AN_ARM = re.compile(r"\b(head|neck|eye|eyes|wheel|caster|leg|hip|knee|ankle)\b")

_ARM_JOINT = 3  # a joint of a leg or head counts 1, so that those win only where there is no arm
_WRIST_REACH = 5 * _ARM_JOINT
_LONGEST_FINGER = 5  # joints


def choose_tool(arm: Manipulator) -> str:
    """Return the link that ends the longest chain of arm joints, preferring a tool's name and passing over fingers."""
    # For each link: arm joints above it, finger joints above it, and all joints above it.
    depths, jaws, branches = {arm.root.name: (0, 0, 0)}, _jaws(arm), _short_branches(arm) | _past_the_tool(arm)
    for joint in arm.joints_from_root:
        reach, fingers, total = depths[joint.parent]
        if joint.kind not in ("fixed", "free"):
            slides_with_another = reach > 0 and joint.kind == "prismatic" and joint.name in jaws
            is_of_a_hand = reach >= _WRIST_REACH and joint.name in branches
            if fingers or _is_finger(joint, reach) or slides_with_another or is_of_a_hand:
                fingers += 1
            else:
                reach += 1 if _NOT_AN_ARM.search(_words(joint.name)) else _ARM_JOINT
        depths[joint.child] = (reach, fingers, total + 1)

    def merit(link: str) -> tuple[int, ...]:
        reach, fingers, total = depths[link]
        # With nothing but fingers, as in a hand alone, a fingertip is the tool.
        return reach, -fingers if reach else fingers, _name_merit(link), total

    return max(depths, key=merit)


def choose_tool_frame(arm: Manipulator) -> str:
    """Return a named frame that is fixed to the tool's link and is named as much like a tool, or else that link."""
    link, heads = choose_tool(arm), _heads(arm)
    names = [frame.name for frame in arm.frames if heads[frame.link] == heads[link] and _name_merit(frame.name) > 0]
    return max([*names, link], key=_name_merit)


def _heads(arm: Manipulator) -> dict[str, str]:
    """Return for each link the first of those that are fixed to it."""
    heads = {arm.root.name: arm.root.name}
    for joint in arm.joints_from_root:
        heads[joint.child] = heads[joint.parent] if joint.kind == "fixed" else joint.child
    return heads


def _short_branches(arm: Manipulator) -> set[str]:
    """Return the joints that leave one body together, if none leads further than a finger does."""
    heads, lengths, leaving = _heads(arm), defaultdict[str, int](int), defaultdict(list)
    for joint in reversed(arm.joints_from_root):
        if joint.kind != "fixed":
            body = heads[joint.parent]
            lengths[body] = max(lengths[body], lengths[joint.child] + 1)
            leaving[body].append(joint.name)
    hands = (names for body, names in leaving.items() if len(names) > 1 and lengths[body] <= _LONGEST_FINGER)
    return {name for names in hands for name in names}


def _past_the_tool(arm: Manipulator) -> set[str]:
    """Return the joints that leave a body with an end effector's or a tool's frame, and lead to no other."""
    heads, places = (
        _heads(arm),
        [*((link.name, link.name) for link in arm.links), *((f.name, f.link) for f in arm.frames)],
    )
    marked = {heads[link] for name, link in places if _name_merit(name) > _MERIT_OF_A_FLANGE}
    leading = set(marked)
    for joint in reversed(arm.joints_from_root):
        if joint.child in leading:
            leading.add(heads[joint.parent])
    return {joint.name for joint in arm.joints if heads[joint.parent] in marked and joint.child not in leading}


def _jaws(arm: Manipulator) -> set[str]:
    """Return the joints that move in step with another on the same body, as two jaws do."""
    by_name, heads, found = {joint.name: joint for joint in arm.moving_joints}, _heads(arm), set[str]()
    for joint in arm.moving_joints:
        if joint.mimic and heads[(leader := by_name[joint.mimic.leader]).parent] == heads[joint.parent]:
            found |= {leader.name, joint.name}
    return found


def _is_finger(joint: Joint, reach: int) -> bool:
    words, is_past_a_wrist = _words(joint.name), reach >= _WRIST_REACH
    moves_a_finger = _FINGER_LINK.search(_words(joint.child))
    return bool(_FINGER.search(words) or moves_a_finger or (is_past_a_wrist and _FINGER_PAST_A_WRIST.search(words)))


def _name_merit(link: str) -> int:
    words = _words(link)
    if _SENSOR.search(words) or "finger" in words:
        return -1
    return max((rank for rank, sign in enumerate(_TOOL_SIGNS, start=1) if sign.search(words)), default=0)


def _words(name: str) -> str:
    """Return "left gripper tcp" for "leftGripper_TCP0"."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).casefold()

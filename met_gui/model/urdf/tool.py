"""Guessing which link is the tool, since URDF does not say."""

import re

from met_gui.model.manipulator import Joint, Manipulator

# Words in a link's name, from the weakest sign of a tool to the strongest.
_TOOL_WORDS = ("hand|palm|gripper", "tip", "flange", "ee|eef|effector|endeffector", "tool|grasp|grasping", "tcp")
_TOOL_SIGNS = [re.compile(rf"\b({words})\b") for words in _TOOL_WORDS]
_SENSOR = re.compile(r"\b(cam|camera|optical|imu|sensor|accelerometer|lidar|laser|range|sc)\b")
_FINGER = re.compile(r"finger|thumb|knuckle|\b(jaw|gripper)\b")
_FINGER_PAST_A_WRIST = re.compile(r"\b(hand|index|middle|ring|pinky|little)\b")
_NOT_AN_ARM = re.compile(r"\b(head|neck|eye|eyes|wheel|caster|leg|hip|knee|ankle)\b")

_ARM_JOINT = 3  # a joint of a leg or head counts 1, so that those win only where there is no arm
_WRIST_REACH = 5 * _ARM_JOINT


def choose_tool(arm: Manipulator) -> str:
    """Return the link that ends the longest chain of arm joints, preferring a tool's name and passing over fingers."""
    # For each link: arm joints above it, finger joints above it, and all joints above it.
    depths = {arm.root.name: (0, 0, 0)}
    for joint in arm.joints_from_root:
        reach, fingers, total = depths[joint.parent]
        if joint.kind not in ("fixed", "free"):
            if fingers or _is_finger(joint, reach):
                fingers += 1
            else:
                reach += 1 if _NOT_AN_ARM.search(_words(joint.name)) else _ARM_JOINT
        depths[joint.child] = (reach, fingers, total + 1)

    def merit(link: str) -> tuple[int, ...]:
        reach, fingers, total = depths[link]
        # With nothing but fingers, as in a hand alone, a fingertip is the tool.
        return reach, -fingers if reach else fingers, _name_merit(link), total

    return max(depths, key=merit)


def _is_finger(joint: Joint, reach: int) -> bool:
    words = _words(joint.name)
    return bool(_FINGER.search(words) or (reach >= _WRIST_REACH and _FINGER_PAST_A_WRIST.search(words)))


def _name_merit(link: str) -> int:
    words = _words(link)
    if _SENSOR.search(words) or "finger" in words:
        return -1
    return max((rank for rank, sign in enumerate(_TOOL_SIGNS, start=1) if sign.search(words)), default=0)


def _words(name: str) -> str:
    """Return "left gripper tcp" for "leftGripper_TCP0"."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).casefold()

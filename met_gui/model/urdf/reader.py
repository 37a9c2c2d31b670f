"""Reading a manipulator from URDF or xacro, and guessing which link is its tool, since URDF does not say."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from met_gui.errors import MetError, within
from met_gui.model.checks.validation import validate
from met_gui.model.limits import MOST_LINKS
from met_gui.model.manipulator import Frame, Joint, Manipulator, Provenance
from met_gui.model.notes import Remarks
from met_gui.model.urdf.document import check_spelling, parse_xml, read_xml_bytes, require_plain_robot
from met_gui.model.urdf.elements import VisualReader, placement, read_joints, read_link
from met_gui.model.urdf.packages import FileFinder
from met_gui.model.urdf.xacro_expansion import expand_xacro


def is_xacro(path: Path) -> bool:
    """Only a name such as arm.xacro or arm.xacro.xml is expanded, so that opening a plain URDF never runs code."""
    return ".xacro" in (suffix.casefold() for suffix in path.suffixes[-2:]) and path.suffix.casefold() != ".urdf"


def read_urdf(path: Path, *, packages: Sequence[Path] = (), arguments: Mapping[str, str] | None = None) -> Manipulator:
    """Return the checked manipulator in a URDF or xacro file, given by its absolute path."""
    remarks = Remarks()
    with within(path):
        if is_xacro(path):
            robot, meshes = expand_xacro(path, packages, arguments or {}, remarks)
            return _manipulator(robot, path, meshes.__getitem__, remarks)
        robot = parse_xml(read_xml_bytes(path))
        require_plain_robot(robot, remarks)
        check_spelling(robot, remarks)
        return _manipulator(robot, path, FileFinder(path, packages, remarks).locate, remarks)


def _manipulator(robot: Element, path: Path, locate_mesh: Callable[[str], Path], remarks: Remarks) -> Manipulator:
    link_elements = robot.findall("link")
    if not link_elements:
        raise MetError("the file has no links; open the file that describes the whole arm")
    if len(link_elements) > MOST_LINKS:  # before any time goes on looking for their meshes
        raise MetError(f"it has {len(link_elements):,} links, over the limit of {MOST_LINKS:,}; merge the fixed ones")
    if (joints := len(robot.findall("joint"))) > MOST_LINKS:
        raise MetError(f"it has {joints:,} joints, over the limit of {MOST_LINKS:,}; merge the fixed ones")
    visual_reader = VisualReader(robot, locate_mesh, remarks)
    links = tuple(read_link(element, visual_reader, remarks) for element in link_elements)
    arm = validate(
        Manipulator(
            name=robot.get("name", "").strip() or path.stem,
            links=links,
            joints=read_joints(robot, remarks),
            tool=links[0].name,  # the choice needs a tree that is known to be sound
            frames=_frames(robot, {link.name for link in links}, remarks),
            provenance=(Provenance("Geometry, inertias, limits and friction", "unverified", f"Read from {path.name}"),),
        )
    )
    _remark_on_missing_inertials(arm, link_elements, remarks)
    return replace(arm, tool=choose_tool(arm), notes=(*remarks.sentences(), *arm.notes))


def _frames(robot: Element, link_names: set[str], remarks: Remarks) -> tuple[Frame, ...]:
    """Return the frames that Drake's <frame> tags name."""
    frames = []
    for element in robot.findall("frame[@name][@link]"):
        name, link = element.attrib["name"], element.attrib["link"]
        if link in link_names and name not in link_names:
            with within(f"frame {name!r}"):
                frames.append(Frame(name, link, placement(element)))
        else:
            remarks.add("Frames on an unknown link or with a link's name are ignored: {}.", name)
    return tuple(frames)


def _remark_on_missing_inertials(arm: Manipulator, link_elements: list[Element], remarks: Remarks) -> None:
    """Name the bodies that move. A link that only marks a place, or is fixed to the world, needs no mass."""
    without = {element.attrib["name"] for element in link_elements if element.find("inertial") is None}
    visible = {link.name for link in arm.links if link.visuals}
    moving: set[str] = set()
    for joint in arm.joints_from_root:
        if joint.kind != "fixed" or joint.parent in moving:
            moving.add(joint.child)
            if joint.child in without and (joint.kind != "fixed" or joint.child in visible):
                remarks.add("No <inertial> is given for {}, so each has no mass.", joint.child)


# Words in a link's name, from the weakest sign of a tool to the strongest.
_TOOL_WORDS = ("hand|palm|gripper", "tip", "flange", "ee|eef|effector|endeffector", "tool|grasp|grasping", "tcp")
_TOOL_SIGNS = [re.compile(rf"\b({words})\b") for words in _TOOL_WORDS]
_SENSOR = re.compile(r"\b(cam|camera|optical|imu|sensor|accelerometer|lidar|laser|range|sc)\b")
_FINGER = re.compile(r"finger|thumb|knuckle|\b(jaw|gripper)\b")
_FINGER_LINK = re.compile(r"finger|thumb|knuckle")
_FINGER_PAST_A_WRIST = re.compile(r"\b(hand|index|middle|ring|pinky|little)\b")
_NOT_AN_ARM = re.compile(r"\b(head|neck|eye|eyes|wheel|caster|leg|hip|knee|ankle)\b")

_ARM_JOINT = 3  # a joint of a leg or head counts 1, so that those win only where there is no arm
_WRIST_REACH = 5 * _ARM_JOINT


def choose_tool(arm: Manipulator) -> str:
    """Return the link that ends the longest chain of arm joints, preferring a tool's name and passing over fingers."""
    # For each link: arm joints above it, finger joints above it, and all joints above it.
    depths, jaws = {arm.root.name: (0, 0, 0)}, _jaws(arm)
    for joint in arm.joints_from_root:
        reach, fingers, total = depths[joint.parent]
        if joint.kind not in ("fixed", "free"):
            if fingers or _is_finger(joint, reach) or (reach >= _WRIST_REACH and joint.name in jaws):
                fingers += 1
            else:
                reach += 1 if _NOT_AN_ARM.search(_words(joint.name)) else _ARM_JOINT
        depths[joint.child] = (reach, fingers, total + 1)

    def merit(link: str) -> tuple[int, ...]:
        reach, fingers, total = depths[link]
        # With nothing but fingers, as in a hand alone, a fingertip is the tool.
        return reach, -fingers if reach else fingers, _name_merit(link), total

    return max(depths, key=merit)


def _jaws(arm: Manipulator) -> set[str]:
    """Return the joints that move in step with another on the same link, as two jaws do."""
    by_name, found = {joint.name: joint for joint in arm.joints}, set[str]()
    for joint in arm.joints:
        if joint.mimic and (leader := by_name[joint.mimic.leader]).parent == joint.parent:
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

"""Reading URDF's origins, visuals, links and joints, with the joints' limits, friction and mimics."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from met_gui.errors import MetError, unknown_name, within
from met_gui.files.toml_file import JointKind
from met_gui.model.drive import Drive, Motor
from met_gui.model.geometry import (
    IDENTITY,
    ZERO,
    Box,
    Colour,
    Cylinder,
    MeshFile,
    Placement,
    Shape,
    Sphere,
    Vector,
    Visual,
    turned_inertia,
)
from met_gui.model.limits import LARGEST_VALUE, require_direction, require_range
from met_gui.model.manipulator import SEVERAL_FREEDOMS, UNLIMITED, Joint, Link, Mimic, with_freedoms
from met_gui.model.notes import Remarks
from met_gui.model.placements import locked, quaternion_pose, with_round_ends
from met_gui.model.urdf.document import (
    drawn_tag,
    number,
    numbers,
    parse_numbers,
    required_child,
    required_number,
    required_text,
)
from met_gui.model.urdf.transmissions import with_transmissions


def vector(element: Element | None, attribute: str, default: Vector) -> Vector:
    if element is None or attribute not in element.attrib:
        return default
    x, y, z = numbers(element, attribute, 3)
    return x, y, z


def placement(element: Element | None) -> Placement:
    """Return what an <origin> says."""
    if element is None:
        return IDENTITY
    xyz = vector(element, "xyz", ZERO)
    if "quat_xyzw" not in element.attrib:
        return Placement(xyz, vector(element, "rpy", ZERO))
    quaternion = numbers(element, "quat_xyzw", 4)
    if "rpy" in element.attrib or not 0.0 < (length := math.hypot(*quaternion)) < math.inf:
        raise MetError(f"<{element.tag}> needs either rpy or a quat_xyzw of length 1; keep one")
    return Placement.from_matrix(quaternion_pose(xyz, np.roll(quaternion, 1) / length))


class VisualReader:
    """Reads each link's shapes and materials."""

    def __init__(self, robot: Element, locate_mesh: Callable[[str], Path], remarks: Remarks) -> None:
        self._locate_mesh = locate_mesh
        self._remarks = remarks
        self._tag = drawn_tag(robot)
        if self._tag == "collision" and robot.find("link/collision/geometry/*") is not None:
            remarks.add("The file has no visuals, so its {} shapes are drawn.", "collision")
        # A material may be defined at the top or in any link, before or after its use.
        self._named_colours: dict[str, Colour] = {}
        for material in [*robot.findall("material"), *robot.findall(f"link/{self._tag}/material")]:
            if (colour := self._own_colour(material)) and (name := material.get("name")):
                self._named_colours.setdefault(name, colour)

    def visuals(self, link: Element) -> tuple[Visual, ...]:
        return tuple(visual for part in link.findall(self._tag) for visual in self._visuals(part, link.attrib["name"]))

    def collisions(self, link: Element) -> tuple[Visual, ...] | None:
        """Return None if the link has none beside those that are drawn."""
        parts, name = link.findall("collision") if self._tag != "collision" else [], link.attrib["name"]
        try:
            return tuple(visual for part in parts for visual in self._visuals(part, name)) or None
        except MetError:
            self._remarks.add("The <collision> of {} cannot be read, so the visuals are solid instead.", name)
            return None

    def _visuals(self, element: Element, link_name: str) -> list[Visual]:
        geometry = element.find("geometry/*")
        shape = None if geometry is None else self._shape(geometry)
        if geometry is None or shape is None:
            self._remarks.add("Shapes of no size or of an unknown kind are left out, on {}.", link_name)
            return []
        visual = Visual(shape, placement(element.find("origin")), self._colour(element.find("material")))
        return with_round_ends(visual, shape) if geometry.tag == "capsule" and isinstance(shape, Cylinder) else [visual]

    def _shape(self, geometry: Element) -> Shape | None:
        match geometry.tag:
            case "box":
                x, y, z = numbers(geometry, "size", 3)
                return Box((x, y, z)) if min(x, y, z) > 0.0 else None
            case "cylinder" | "capsule":
                radius, length = required_number(geometry, "radius"), required_number(geometry, "length")
                return Cylinder(radius, length) if min(radius, length) > 0.0 else None
            case "sphere":
                radius = required_number(geometry, "radius")
                return Sphere(radius) if radius > 0.0 else None
            case "mesh" if geometry.get("filename", "").strip():  # SolidWorks leaves it blank on a link with no body
                scale = vector(geometry, "scale", (1.0, 1.0, 1.0))
                return MeshFile(self._locate_mesh(required_text(geometry, "filename")), scale) if all(scale) else None
        return None

    def _colour(self, material: Element | None) -> Colour | None:
        if material is None:
            return None
        return self._own_colour(material) or self._named_colours.get(material.get("name", ""))

    def _own_colour(self, material: Element) -> Colour | None:
        colour = material.find("color[@rgba]")
        if colour is None:
            return None
        name = repr(material.get("name", ""))
        with within(f"material {name}"):
            rgba = numbers(colour, "rgba", 4)
        red, green, blue, alpha = (min(max(entry, 0.0), 1.0) for entry in rgba)
        if [red, green, blue, alpha] != rgba:
            self._remarks.add("Colour values outside 0 to 1 are clipped, in material {}.", name)
        return red, green, blue, alpha


def read_link(element: Element, visual_reader: VisualReader, remarks: Remarks) -> Link:
    name = required_text(element, "name")
    with within(f"link {name!r}"):
        visuals, collisions = visual_reader.visuals(element), visual_reader.collisions(element)
        inertial = element.find("inertial")
        if inertial is None:
            return Link(name, visuals=visuals, collisions=collisions)
        if len(element.findall("inertial")) > 1:
            remarks.add("Only the first <inertial> is used, on {}.", name)
        mass = required_number(required_child(inertial, "mass"), "value")
        origin = placement(inertial.find("origin"))
        inertia = inertial.find("inertia")
        if inertia is None:
            remarks.add("No <inertia> is given for {}, so each is a point mass.", name)
            return Link(name, mass, origin.xyz, visuals=visuals, collisions=collisions)
        xx, yy, zz = (required_number(inertia, entry) for entry in ("ixx", "iyy", "izz"))
        xy, xz, yz = (number(inertia, entry, 0.0) for entry in ("ixy", "ixz", "iyz"))
    entries = xx, yy, zz, xy, xz, yz
    if any(origin.rpy):
        with np.errstate(all="ignore"):  # validation refuses an overflow by name
            entries = turned_inertia(entries, origin.matrix()[:3, :3])
    return Link(name, mass, origin.xyz, entries, visuals, collisions=collisions)


_KINDS: dict[str, JointKind] = {
    "revolute": "revolute",
    "continuous": "revolute",
    "prismatic": "prismatic",
    "fixed": "fixed",
    "floating": "free",
    "planar": "planar",
    "spherical": "spherical",
    "ball": "spherical",  # Drake's name
}


def read_joints(robot: Element, remarks: Remarks) -> tuple[Joint, ...]:
    controlled = {each.get("name"): each for each in robot.findall("ros2_control/joint")}
    joints = [_joint(each, controlled.get(each.get("name")), remarks) for each in robot.findall("joint")]
    joints = _with_locks(joints, remarks)
    moving = {joint.name for joint in joints if joint.kind != "fixed" and not joint.passive}
    for index, joint in enumerate(joints):
        if joint.mimic and joint.mimic.leader not in moving:
            remarks.add(
                "A mimic of an unknown, fixed or passive joint is ignored, so these move on their own: {}.",
                f"{joint.name} (mimics {joint.mimic.leader})",
            )
            joints[index] = replace(joint, mimic=None)
    return tuple(with_transmissions(robot, joints, remarks))


def _joint(element: Element, controlled: Element | None, remarks: Remarks) -> Joint:
    name = required_text(element, "name")
    with within(f"joint {name!r}"):
        kind = required_text(element, "type")
        if kind not in _KINDS:
            raise unknown_name("joint type", kind, _KINDS)
        parent, child = (required_text(required_child(element, tag), "link") for tag in ("parent", "child"))
        joint = Joint(name, _KINDS[kind], parent, child, placement(element.find("origin")))
        if kind == "fixed":
            return joint
        if joint.kind in SEVERAL_FREEDOMS:
            return _passive(joint, element, remarks)
        joint = replace(joint, axis=_axis(element, remarks))
        require_direction("the axis", joint.axis)
        lower, upper = (_limit(element.find("limit"), end) for end in ("lower", "upper"))
        if kind != "continuous" and lower == upper and 0.0 < abs(lower) < math.inf:  # 0 and 0 is an exporter's blank
            return replace(joint, limits=(lower, upper))
        joint = replace(
            joint,
            limits=UNLIMITED if kind == "continuous" else _travel(element.find("limit"), name, remarks),
            drive=_with_commanded_ratings(_drive(element, remarks), controlled),
            mimic=_mimic(element.find("mimic")),
        )
        return _within_soft_limits(joint, element.find("safety_controller"), controlled, remarks)


def _with_locks(joints: list[Joint], remarks: Remarks) -> list[Joint]:
    """Fix each joint whose limits are equal, and each that mimics such a joint, however many leaders away."""
    positions = {joint.name: joint.limits[0] for joint in joints if joint.limits[0] == joint.limits[1]}
    followers = defaultdict(list)
    for joint in joints:
        if joint.name in positions:
            remarks.add("The limits are equal for {}, so each is a fixed joint at that position.", joint.name)
        elif joint.mimic:
            followers[joint.mimic.leader].append((joint.name, joint.mimic))
    waiting = list(positions)
    while waiting:
        for name, mimic in followers.pop(waiting.pop(), ()):
            remarks.add("A joint that mimics a locked one is fixed too: {}.", name)
            positions[name] = mimic.multiplier * positions[mimic.leader] + mimic.offset
            require_range(f"the position at which joint {name!r} is locked", positions[name])
            waiting.append(name)
    return [locked(joint, positions[joint.name]) if joint.name in positions else joint for joint in joints]


def _commanded_range(controlled: Element | None, interface: str) -> tuple[float, float]:
    """Return the range that ros2_control gives a joint's position, velocity or effort commands."""
    ends, commands = list(UNLIMITED), f"command_interface[@name='{interface}']"
    if controlled is None or any(controlled.findall(f"{place}/limits[@enable='false']") for place in (".", commands)):
        return UNLIMITED
    for k, end in enumerate(("min", "max")):
        with contextlib.suppress(MetError):  # vendors leave expressions such as {-2*pi} there
            (ends[k],) = parse_numbers(controlled.findtext(f"{commands}/param[@name='{end}']", ""), 1, end)
    return ends[0], ends[1]


def _within_soft_limits(joint: Joint, safety: Element | None, controlled: Element | None, remarks: Remarks) -> Joint:
    """Narrow the range of commands by <safety_controller> and ros2_control. The hard stops stay where they are."""
    lower, upper = joint.limits
    if joint.mimic or math.isinf(upper - lower):
        return joint
    soft = _limit(safety, "soft_lower_limit"), _limit(safety, "soft_upper_limit")
    for low, high in (soft, _commanded_range(controlled, "position")):
        if max(low, lower) < min(high, upper):
            lower, upper = max(low, lower), min(high, upper)
    if (lower, upper) == joint.limits:
        return joint
    remarks.add("Commands keep within the soft limits of {}, which lie inside the hard stops.", joint.name)
    return replace(joint, limits=(lower, upper), stops=joint.limits)


def _with_commanded_ratings(drive: Drive, controlled: Element | None) -> Drive:
    """Lower the rate and effort limits to those of ros2_control's commands."""
    ranges = (_commanded_range(controlled, interface) for interface in ("velocity", "effort"))
    rate, effort = (min(-low, high) for low, high in ranges)
    if 0.0 < rate < (drive.rate_limit or math.inf):
        drive = replace(drive, rate_limit=rate)
    return replace(drive, effort_limit=effort) if 0.0 < effort < drive.effort_limit else drive


def _axis(joint: Element, remarks: Remarks) -> Vector:
    if joint.find("axis[@xyz]") is None:
        remarks.add("No axis is given for {}, so URDF's default, x, is used.", joint.attrib["name"])
    return vector(joint.find("axis"), "xyz", (1.0, 0.0, 0.0))


def _passive(joint: Joint, element: Element, remarks: Remarks) -> Joint:
    """URDF cannot say which freedom a limit or a motor belongs to. Friction acts on each."""
    if joint.kind == "planar":
        joint = replace(joint, axis=_axis(element, remarks))
        require_direction("the axis", joint.axis)
    remarks.add("Joints with several freedoms are passive, with no drive, limits or mimic: {}.", joint.name)
    rubbing = replace(joint, passive=True, drive=Drive(motor=_motor(element)))
    return replace(with_freedoms(rubbing), drive=Drive())


def _travel(limit: Element | None, name: str, remarks: Remarks) -> tuple[float, float]:
    lower, upper = (_limit(limit, end) for end in ("lower", "upper"))
    if lower >= upper:
        remarks.add("The lower limit is absent or not below the upper one for {}, so each moves without stops.", name)
        return UNLIMITED
    if not lower <= 0.0 <= upper:
        remarks.add("Zero is outside the range of {}, so each starts inside its range instead.", name)
    return lower, upper


def _drive(joint: Element, remarks: Remarks) -> Drive:
    limit = joint.find("limit")
    effort = _limit(limit, "effort")
    if effort <= 0.0:  # Gazebo's files say "no limit" with -1
        remarks.add("The effort limit is zero or absent for {}, so each has no effort limit.", joint.attrib["name"])
    return Drive(
        effort_limit=effort if effort > 0.0 else math.inf,
        rate_limit=_given_limit(limit, "velocity"),
        acceleration_limit=_given_limit(limit, "acceleration") or _given_limit(limit, "drake:acceleration"),
        motor=_motor(joint),
    )


def _motor(joint: Element) -> Motor:
    dynamics = joint.find("dynamics")
    damping, friction = number(dynamics, "damping", 0.0), number(dynamics, "friction", 0.0)
    armature = number(dynamics, "armature", 0.0) if dynamics is not None and "armature" in dynamics.attrib else None
    if min(damping, friction) < 0.0:
        raise MetError(f"<dynamics> has damping {damping:g} and friction {friction:g}; neither may be negative")
    return Motor(armature, damping, (friction, friction))


def _limit(limit: Element | None, attribute: str) -> float:
    """Files converted from SDF say "no limit" with 1e16, and others with the largest float."""
    value = number(limit, attribute, 0.0, infinite=True)
    return math.copysign(math.inf, value) if abs(value) >= LARGEST_VALUE else value


def _given_limit(limit: Element | None, attribute: str) -> float | None:
    value = _limit(limit, attribute)
    return value if 0.0 < value < math.inf else None


def _mimic(element: Element | None) -> Mimic | None:
    if element is None:
        return None
    return Mimic(required_text(element, "joint"), number(element, "multiplier", 1.0), number(element, "offset", 0.0))

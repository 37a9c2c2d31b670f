"""The checks that every model passes, whichever format it came from."""

import math
from collections.abc import Mapping

from met_gui.errors import MetError, unknown_name
from met_gui.files.places import within
from met_gui.model.checks.doubts import doubts
from met_gui.model.checks.drives import check_drive
from met_gui.model.checks.joints import check_freedoms, check_passive
from met_gui.model.checks.numbers import require_direction, require_each, require_point, require_range
from met_gui.model.checks.space import check_space
from met_gui.model.checks.tree import check_tree, require_distinct_names
from met_gui.model.geometry import Placement
from met_gui.model.limits import DEEPEST_MIMIC_CHAIN, LARGEST_LENGTH, SMALLEST_VALUE, STRONGEST_GRAVITY
from met_gui.model.manipulator import Joint, Link, Manipulator
from met_gui.model.shapes import Box, Cylinder, MeshFile, Sphere, Visual


def validate(manipulator: Manipulator) -> Manipulator:
    """Return the model with a note for each doubt, or raise a MetError. The caller adds the file's name."""
    check_tree(manipulator.links, manipulator.joints)
    for link in manipulator.links:
        with within(f"link {link.name!r}"):
            _check_link(link)
    parts = [*manipulator.joints, *(freedom for joint in manipulator.joints for freedom in joint.freedoms)]
    require_distinct_names("joint", (joint.name for joint in parts))
    joints = {joint.name: joint for joint in parts if not joint.freedoms}
    for joint in parts:
        with within(f"joint {joint.name!r}"):
            _check_joint(joint)
            check_freedoms(joint)
            if joint.passive and joint.kind != "fixed":
                check_passive(joint)
            _check_mimic(joint, joints)
        check_drive(joint.name, joint.drive)
    _check_frames(manipulator)
    for name, pose in manipulator.poses.items():
        with within(f"pose {name!r}"):
            _check_pose(pose, joints)
    require_each("gravity", manipulator.gravity, -STRONGEST_GRAVITY, STRONGEST_GRAVITY, "m/s²")
    require_direction("up", manipulator.up)
    _check_visuals("scenery", manipulator.scenery)
    check_space(manipulator)
    for obstacle in manipulator.obstacles:
        with within(f"obstacle {obstacle.name!r}"):
            _check_obstacle(obstacle.visual)
    return manipulator.with_notes(doubts(manipulator))


def _check_placement(what: str, placement: Placement) -> None:
    require_point(f"{what}'s xyz", placement.xyz)
    require_each(f"{what}'s rpy", placement.rpy, unit="rad")


def _check_link(link: Link) -> None:
    require_range("mass", link.mass, 0, unit="kg")
    require_point("the centre of mass", link.com)
    require_each("the inertia", link.inertia, unit="kg·m²")
    _check_visuals("visual", link.visuals)


def _check_visuals(kind: str, visuals: tuple[Visual, ...]) -> None:
    for number, visual in enumerate(visuals, 1):
        with within(f"{kind} number {number}"):
            _check_visual(visual)


def _check_visual(visual: Visual) -> None:
    _check_placement("the origin", visual.origin)
    require_each("the colour", visual.colour or (), 0, 1)
    match visual.shape:
        case Box(size, top_size):
            require_each("the size", (*size, *(top_size or ())), 0, LARGEST_LENGTH, "m")
        case Cylinder(radius, length, top_radius):
            require_range("radius", radius, 0, LARGEST_LENGTH, "m")
            require_range("length", length, 0, LARGEST_LENGTH, "m")
            require_range("top_radius", top_radius or 0.0, 0, LARGEST_LENGTH, "m")
        case Sphere(radius):
            require_range("radius", radius, 0, LARGEST_LENGTH, "m")
        case MeshFile(_, scale):
            require_each("the scale", scale, -LARGEST_LENGTH, LARGEST_LENGTH)


def _check_obstacle(visual: Visual) -> None:
    _check_visual(visual)
    match visual.shape:
        case Box(size, None):
            require_each("the size", size, SMALLEST_VALUE, unit="m")
        case Cylinder(radius, length, None):
            require_range("radius", radius, SMALLEST_VALUE, unit="m")
            require_range("length", length, SMALLEST_VALUE, unit="m")
        case Sphere(radius):
            require_range("radius", radius, SMALLEST_VALUE, unit="m")
        case _:
            raise MetError("an obstacle is a plain box, cylinder or sphere; leave out top_size and top_radius")


def _check_joint(joint: Joint) -> None:
    _check_placement("the origin", joint.origin)
    _check_placement("the child origin", joint.child_origin)
    if joint.kind == "fixed":
        require_each("the axis", joint.axis)  # exporters give fixed joints a zero axis
    else:
        require_direction("the axis", joint.axis)
    for what, limit in zip(("force", "bending moment"), joint.load_limits, strict=True):
        if limit != math.inf:
            require_range(f"the limit on the {what}", limit, SMALLEST_VALUE)
    _check_travel("limits", joint.limits, joint)
    if joint.stops:
        _check_travel("stops", joint.stops, joint)
        if joint.stops[0] > joint.limits[0] or joint.stops[1] < joint.limits[1]:
            raise MetError(
                f"the limits, {_span(joint.limits, joint)}, reach beyond the stops, {_span(joint.stops, joint)}; "
                "narrow the limits or widen the stops"
            )


def _check_travel(what: str, travel: tuple[float, float], joint: Joint) -> None:
    require_each(f"the {what}", (end for end in travel if not math.isinf(end)), unit=joint.unit)
    if travel[0] >= travel[1]:
        raise MetError(
            f"the {what}, {_span(travel, joint)}, leave no travel; give the lower one first, or make the joint fixed"
        )


def _check_mimic(joint: Joint, joints: Mapping[str, Joint]) -> None:
    if joint.mimic is None:
        return
    require_range("the mimic multiplier", joint.mimic.multiplier)
    require_range("the mimic offset", joint.mimic.offset)
    if joint.kind == "fixed":
        return
    chain = [joint.name]
    while joint.mimic:
        leader = joint.mimic.leader
        if leader not in joints:
            raise unknown_name("mimic leader", leader, joints)
        if joints[leader].kind == "fixed":
            raise MetError(f"it mimics {leader!r}, which is fixed; choose a leader that moves")
        if joints[leader].passive:
            raise MetError(f"it mimics {leader!r}, which is passive and so has no command; choose a driven leader")
        if leader in chain:
            cycle = " → ".join(map(repr, [*chain, leader]))
            raise MetError(f"the mimic joints {cycle} form a cycle; let one of them lead")
        if len(chain) > DEEPEST_MIMIC_CHAIN:
            raise MetError(f"its chain of mimic joints is over {DEEPEST_MIMIC_CHAIN} deep; mimic the leader directly")
        chain.append(leader)
        joint = joints[leader]


def _check_frames(manipulator: Manipulator) -> None:
    links = dict.fromkeys(link.name for link in manipulator.links)
    frames = [frame.name for frame in manipulator.frames]
    require_distinct_names("frame", frames)
    for frame in manipulator.frames:
        with within(f"frame {frame.name!r}"):
            if frame.name in links:
                raise MetError("a link has the same name, and links are frames too; rename one")
            if frame.link not in links:
                raise unknown_name("link", frame.link, links)
            _check_placement("the origin", frame.origin)
    if manipulator.tool not in links and manipulator.tool not in frames:
        raise unknown_name("tool", manipulator.tool, [*frames, *links])


def _check_pose(pose: Mapping[str, float], joints: Mapping[str, Joint]) -> None:
    for name, position in pose.items():
        if name not in joints:
            raise unknown_name("joint", name, joints)
        joint = joints[name]
        if joint.kind == "fixed":
            raise MetError(f"joint {name!r} is fixed; leave it out of the pose")
        require_range(f"joint {name!r}", position, unit=joint.unit)
        if joint.clamp(position) != position:
            raise MetError(
                f"joint {name!r} is out of range at {_span((position,), joint)}; choose {_span(joint.limits, joint)}"
            )


def _span(positions: tuple[float, ...], joint: Joint) -> str:
    """Show angles in both units, since TOML files have degrees and URDF files radians."""
    plain = " to ".join(f"{position:.6g}" for position in positions) + f" {joint.unit}"
    if joint.kind == "prismatic":
        return plain
    return " to ".join(f"{math.degrees(position):.6g}°" for position in positions) + f" ({plain})"

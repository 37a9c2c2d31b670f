"""The checks that every model passes, whichever format it came from.

An impossible model is refused. A doubtful one that can be simulated keeps its published values, and gets a note.
Nothing here recurses, since a chain may be thousands of links long.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from met_gui.errors import MetError, unknown_name, within
from met_gui.files.problems import Problems
from met_gui.model.checks.drives import check_drive, check_transmissions
from met_gui.model.checks.solids import check_placement, check_solids, check_visuals
from met_gui.model.checks.structure import check_structure, inertia_fault
from met_gui.model.drive import SERVO_SETTINGS, Gearbox, Motor, Servo
from met_gui.model.geometry import principal_moments
from met_gui.model.limits import (
    DEEPEST_MIMIC_CHAIN,
    MOST_LINKS,
    SMALLEST_VALUE,
    STRONGEST_GRAVITY,
    require_across,
    require_direction,
    require_distinct_names,
    require_each,
    require_point,
    require_range,
)
from met_gui.model.manipulator import SEVERAL_FREEDOMS, TURNS_FREELY, UNLIMITED, Joint, Link, Manipulator, with_freedoms
from met_gui.model.notes import DoubtNote, list_names
from met_gui.model.presets import check_preset_suits


def validate(manipulator: Manipulator) -> Manipulator:
    """Return the model with a note for each doubt, or raise a MetError. The caller adds the file's name."""
    parts = [*manipulator.joints, *(freedom for joint in manipulator.joints for freedom in joint.freedoms)]
    joints, problems = {joint.name: joint for joint in parts if not joint.freedoms}, Problems()
    with problems.noting():
        check_tree(manipulator.links, manipulator.joints)
        require_distinct_names("joint", (joint.name for joint in parts))
        _check_frames(manipulator)
    for link in manipulator.links:
        with problems.noting(f"link {link.name!r}"):
            _check_link(link)
    for joint in parts:
        with problems.noting():
            with within(f"joint {joint.name!r}"):
                _check_joint(joint)
                check_freedoms(joint)
                if joint.passive and joint.kind != "fixed":
                    check_passive(joint)
                _check_mimic(joint, joints)
                check_preset_suits(joint)
            check_drive(joint.name, joint.drive)
    are_sound = not problems.found  # a pose cannot be judged by bad limits
    for name, pose in manipulator.poses.items() if are_sound else ():
        with problems.noting(f"pose {name!r}"):
            _check_pose(pose, joints)
    with problems.noting():
        require_each("gravity", manipulator.gravity, -STRONGEST_GRAVITY, STRONGEST_GRAVITY, "m/s²")
    with problems.noting():
        require_direction("up", manipulator.up)
    with problems.noting():
        check_visuals("scenery", manipulator.scenery)
    problems.refuse_if_any()
    check_transmissions(manipulator)
    check_structure(manipulator)
    check_solids(manipulator)
    poses = {name: {j: joints[j].clamp(at) for j, at in pose.items()} for name, pose in manipulator.poses.items()}
    return replace(manipulator, poses=poses).with_notes(doubts(manipulator))


def is_within_limits(joint: Joint, position: float) -> bool:
    """A limit that is typed as MET prints it, to four figures, is still the limit."""
    lower, upper = joint.limits
    return lower - 5e-4 * abs(lower) - 1e-9 <= position <= upper + 5e-4 * abs(upper) + 1e-9


def _check_link(link: Link) -> None:
    require_range("mass", link.mass, 0, unit="kg")
    require_point("the centre of mass", link.com)
    require_each("the inertia", link.inertia, unit="kg·m²")
    check_visuals("visual", link.visuals)
    check_visuals("collision", link.collisions or (), solid=True)


def _check_joint(joint: Joint) -> None:
    check_placement("the origin", joint.origin)
    check_placement("the child origin", joint.child_origin)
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
            raise MetError(f"it mimics {leader!r}, which is passive; choose a driven leader")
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
            check_placement("the origin", frame.origin)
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
        if not is_within_limits(joint, position):
            raise MetError(
                f"joint {name!r} is out of range at {_span((position,), joint)}; choose {_span(joint.limits, joint)}"
            )


def _span(positions: tuple[float, ...], joint: Joint) -> str:
    """Show angles in both units, since TOML files have degrees and URDF files radians."""
    plain = " to ".join(f"{position:.6g}" for position in positions) + f" {joint.unit}"
    if joint.kind == "prismatic":
        return plain
    return " to ".join(f"{math.degrees(position):.6g}°" for position in positions) + f" ({plain})"


def deepest_leaf(links: Sequence[Link], joints: Sequence[Joint]) -> str:
    """Return the link with the most joints between it and the root; of several, the first in ``links``.

    Safe to call before validation: where there is no tree, the result is arbitrary.
    """
    depths = _depths(links, joints)
    return max((link.name for link in links), key=lambda name: depths.get(name, -1), default="")


def check_tree(links: Sequence[Link], joints: Sequence[Joint]) -> None:
    if not links:
        raise MetError("the model has no links; describe at least one")
    if len(links) > MOST_LINKS:
        raise MetError(f"the model has {len(links):,} links and MET takes {MOST_LINKS:,}; merge or remove some")
    require_distinct_names("link", (link.name for link in links))
    require_distinct_names("joint", (joint.name for joint in joints))
    carriers = _carriers(links, joints)
    reached = _depths(links, joints)
    for link in links:
        if link.name not in reached:
            cycle = list_names(map(repr, _cycle_above(link.name, carriers)))
            raise MetError(f"there is a cycle through the joints {cycle}; a model is a tree, so break the cycle")
    roots = [link.name for link in links if link.name not in carriers]
    if len(roots) > 1:
        names = list_names(map(repr, roots))
        raise MetError(f"the links {names} have no parent, but a model has one root; join them with joints")


def _carriers(links: Sequence[Link], joints: Sequence[Joint]) -> dict[str, Joint]:
    """Return the one joint that carries each link."""
    names = dict.fromkeys(link.name for link in links)
    carriers: dict[str, Joint] = {}
    for joint in joints:
        for role, name in (("parent", joint.parent), ("child", joint.child)):
            if name not in names:
                raise unknown_name(f"{role} link", name, names).at(f"joint {joint.name!r}")
        if joint.child in carriers:
            raise MetError(
                f"link {joint.child!r} has two parents, through the joints {carriers[joint.child].name!r} and "
                f"{joint.name!r}; a model is a tree with no cycle, so remove one"
            )
        carriers[joint.child] = joint
    return carriers


def _depths(links: Sequence[Link], joints: Sequence[Joint]) -> dict[str, int]:
    """Return the depth of each link that can be reached from a root."""
    children = defaultdict(list)
    for joint in joints:
        children[joint.parent].append(joint.child)
    carried = {joint.child for joint in joints}
    depths = {link.name: 0 for link in links if link.name not in carried}
    waiting = list(depths)
    while waiting:
        parent = waiting.pop()
        for child in children[parent]:
            if child not in depths:
                depths[child] = depths[parent] + 1
                waiting.append(child)
    return depths


def _cycle_above(link: str, carriers: dict[str, Joint]) -> list[str]:
    """Return the joints of the cycle that a link without a root hangs from."""
    steps: dict[str, int] = {}
    while link not in steps:
        steps[link] = len(steps)
        link = carriers[link].parent
    return [carriers[name].name for name in reversed(list(steps)[steps[link] :])]


def check_passive(joint: Joint) -> None:
    """Zero gains and a brake of zero pass, since those are what a passive joint is given by default."""
    drive, motor, servo = joint.drive, joint.drive.motor, joint.drive.servo
    chosen_by_default = (name for name, each in SERVO_SETTINGS.items() if each.default is None)
    idle = replace(servo, **{name: getattr(servo, name) or None for name in chosen_by_default})  # type: ignore[arg-type]
    has = {
        "servo": idle not in (Servo(), Servo(feedforward=0.0)),
        "effort_limit": drive.effort_limit != math.inf,
        "brake_effort": drive.brake_effort,
        "gearbox": drive.gearbox != Gearbox(),
        "motor": motor != Motor(motor.inertia, motor.viscous, motor.coulomb),
        "mimic": joint.mimic,
        "monitors": drive.monitors,
        "brake_time_s": drive.brake_time,
    }
    for part, present in has.items():
        if present:
            raise MetError(
                f"a passive joint takes friction and armature (motor.viscous, .coulomb and .inertia) but no {part}; "
                "remove it, or write passive = false"
            )


def check_freedoms(joint: Joint) -> None:
    if not joint.freedoms and joint.kind not in SEVERAL_FREEDOMS:
        return
    expected = with_freedoms(replace(joint, freedoms=())).freedoms
    if [(each.name, each.kind) for each in joint.freedoms] != [(each.name, each.kind) for each in expected]:
        names = ", ".join(each.name for each in expected) if joint.kind in SEVERAL_FREEDOMS else "none of its own"
        raise MetError(f"its freedoms do not suit a {joint.kind} joint, which has {names}")
    if joint.kind == "universal":
        require_direction("the first axis", joint.freedoms[0].axis)
        require_across("the second axis", joint.freedoms[1].axis, "the first", joint.freedoms[0].axis)
    for turn in joint.freedoms[-3:] if joint.kind in TURNS_FREELY else ():
        has = {
            "stops": turn.stops,
            "limits": turn.limits != UNLIMITED,
            "mimic": turn.mimic,
            "elastic gearbox": math.isfinite(turn.drive.gearbox.stiffness),
        }
        for part, present in has.items():
            if present:
                with within(f"freedom {turn.name.rpartition('.')[2]!r}"):
                    raise MetError(
                        f"the turns of a {joint.kind} joint take no {part}; remove that, or use three revolute joints"
                    )


NO_MASS = (
    "This model has no mass, so its torques, gains and margins mean nothing. "
    "In Build, give each link a mass, or derive one from its shapes."
)


def has_no_mass(manipulator: Manipulator) -> bool:
    """Return whether it has joints, and they move no mass or inertia at all."""
    moved: set[str] = set()
    for joint in manipulator.joints_from_root:
        if joint.kind != "fixed" or joint.parent in moved:
            moved.add(joint.child)
    return bool(moved) and not any(link.mass or any(link.inertia) for link in manipulator.links if link.name in moved)


def doubts(manipulator: Manipulator) -> list[DoubtNote]:
    """Return a sentence for each doubt."""
    notes = _impossible_inertias(manipulator)
    if not manipulator.moving_joints:
        notes.append("The model has no moving joints, so there is nothing to drive.")
    if manipulator.flexible and not any(link.beam for link in manipulator.links):
        notes.append("The model is marked flexible, but no link has a beam, so nothing bends.")
    for joint in manipulator.moving_joints:
        motor = joint.drive.motor
        if motor.voltage is not None and None in (motor.resistance, motor.torque_constant):
            notes.append(
                f"Joint {joint.name!r} has no back-EMF limit: "
                "its motor's voltage acts only with both a resistance and a torque constant."
            )
    return list(map(DoubtNote, notes))


def _impossible_inertias(manipulator: Manipulator) -> list[str]:
    moments = principal_moments([link.inertia for link in manipulator.links])
    return [
        f"Link {link.name!r} has an impossible inertia, kept as published: {fault}."
        for link, each in zip(manipulator.links, moments, strict=True)
        if (fault := inertia_fault(*each))
    ]

"""Reading URDF's transmissions, as ros_control and ros2_control spell them, into gear ratios and coupled gearboxes.

A URDF gives effort limits and friction at the joints. MET keeps friction at the motors, and a coupled motor's limit in
that motor's own coordinate, so both are converted here.
"""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from met_gui.errors import MetError
from met_gui.model.coupled_motors import motor_limits, motor_values
from met_gui.model.drive import Gearbox, Motor
from met_gui.model.limits import GEAR_RATIOS
from met_gui.model.manipulator import Joint
from met_gui.model.notes import Remarks
from met_gui.model.urdf.document import parse_numbers

SIMPLE, DIFFERENTIAL, FOUR_BAR = "SimpleTransmission", "DifferentialTransmission", "FourBarLinkageTransmission"


def with_transmissions(robot: Element, joints: list[Joint], remarks: Remarks) -> list[Joint]:
    """Return the joints, which come with direct drives, with the gearboxes that the file's transmissions give them."""
    by_name = {joint.name: joint for joint in joints}
    geared: dict[str, Joint] = {}
    coupled: dict[str, Joint] = {}
    ros2 = dict.fromkeys(robot.findall("ros2_control/transmission"))
    for transmission in (*ros2, *robot.findall("transmission")):  # of two for one joint, the later counts
        is_ros2 = transmission in ros2
        # The PR2's couplings have tags of their own, such as <flexJoint> and <gap_joint>.
        parts = [part for part in transmission if part.tag.casefold().endswith("joint") and part.get("name")]
        names = [part.attrib["name"] for part in parts]
        if unknown := [name for name in names if name not in by_name]:
            for name in unknown:
                remarks.add("Transmissions of unknown joints are ignored: {}.", name)
        elif len(names) == 1 and not is_ros2:
            joint = by_name[names[0]]
            ratio = _ros1_ratio(transmission, geared.get(joint.name, joint), remarks)
            geared[joint.name] = _with_rotor(_geared(joint, ratio), transmission)
        elif names:
            try:
                if len(names) == 1:
                    joint = _geared(by_name[names[0]], _ros2_ratio(transmission, parts[0]))
                    geared[joint.name] = _with_rotor(joint, transmission)
                else:
                    coupled |= _coupled(transmission, parts, by_name, coupled, remarks, is_ros2=is_ros2)
            except MetError as error:
                for name in names:
                    remarks.add(f"The transmission of {{}} is ignored, because {error.cause}.", name)
    return [coupled.get(joint.name) or geared.get(joint.name, joint) for joint in joints]


def _kind(transmission: Element) -> str:
    given = transmission.findtext("plugin") or transmission.findtext("type") or transmission.get("type", "")
    return given.strip().rpartition("/")[2]


def _given(transmission: Element, tag: str) -> str:
    """Return a tag's text, or the value that Drake's tags have instead."""
    return next(((each.text or "").strip() or each.get("value", "") for each in transmission.iter(tag)), "")


def _with_rotor(joint: Joint, transmission: Element) -> Joint:
    text = _given(transmission, "drake:rotor_inertia") or _given(transmission, "motorInertia") or "0"
    (inertia,) = parse_numbers(text, 1, f"the rotor inertia of joint {joint.name!r}")
    if not inertia or joint.mimic or joint.kind not in ("revolute", "prismatic"):
        return joint
    return replace(joint, drive=replace(joint.drive, motor=replace(joint.drive.motor, inertia=inertia)))


def _ros1_ratio(transmission: Element, joint: Joint, remarks: Remarks) -> float:
    """One that gives no reduction keeps that of an earlier transmission."""
    name, earlier = joint.name, repr(joint.drive.gearbox.ratio)
    text = _given(transmission, "drake:gear_ratio") or _given(transmission, "mechanicalReduction") or earlier
    (ratio,) = parse_numbers(text, 1, f"the <mechanicalReduction> of joint {name!r}")
    if _kind(transmission) not in ("", SIMPLE):
        remarks.add("MET does not know the type of the transmission of {}, and takes it for a plain gear.", name)
    if ratio == 0.0:
        remarks.add("The transmission's reduction is zero for {}, so 1 is used.", name)
    return ratio or 1.0


def _ros2_ratio(transmission: Element, joint: Element) -> float:
    if _kind(transmission) != SIMPLE:
        raise _unknown_kind(transmission)
    return _reduction(joint, "mechanical_reduction")  # its loader does not look at the actuator's


def _unknown_kind(transmission: Element) -> MetError:
    return MetError(f"MET does not know the type {_kind(transmission)[:60]!r}")


def _reduction(part: Element, tag: str) -> float:
    (ratio,) = parse_numbers(part.findtext(tag, "").strip() or "1", 1, f"its <{tag}>")
    return _usable(ratio)


def _usable(ratio: float) -> float:
    if not GEAR_RATIOS[0] <= abs(ratio) <= GEAR_RATIOS[1]:
        raise MetError(f"it has a reduction of {ratio:g}")
    return ratio


def _at_motor(ratio: float, armature: float | None, damping: float, friction: float) -> Motor:
    """The motor turns ``ratio`` times as fast, with 1/ratio of the torque."""
    coulomb = friction / abs(ratio)
    return Motor(armature and armature / ratio / ratio, damping / ratio / ratio, (coulomb, coulomb))


def _geared(joint: Joint, ratio: float) -> Joint:
    if joint.kind not in ("revolute", "prismatic"):
        return joint
    motor = _at_motor(ratio, joint.drive.motor.inertia, joint.drive.motor.viscous, joint.drive.motor.coulomb[0])
    return replace(joint, drive=replace(joint.drive, motor=motor, gearbox=Gearbox(ratio=ratio)))


def _in_order(parts: list[Element], stem: str, *, is_ros2: bool) -> list[Element]:
    """ros_control goes by each part's role. ros2_control ignores the roles, and goes by the order in the file."""
    if len(parts) != 2:
        raise MetError(f"it does not have two {stem}s")
    roles = [(part.findtext("role") or part.get("role", "")).strip() for part in parts]
    if is_ros2 or not any(roles):
        return parts
    if sorted(roles) != [f"{stem}1", f"{stem}2"]:
        raise MetError(f"the roles of its {stem}s are not {stem}1 and {stem}2")
    return parts if roles[0] < roles[1] else parts[::-1]


def _coupled(
    transmission: Element,
    parts: list[Element],
    by_name: dict[str, Joint],
    taken: dict[str, Joint],
    remarks: Remarks,
    *,
    is_ros2: bool,
) -> dict[str, Joint]:
    """Return the two joints of a differential or a four-bar linkage. Each actuator goes to the joint of its number."""
    kind, tag = _kind(transmission), "mechanical_reduction" if is_ros2 else "mechanicalReduction"
    if kind not in (DIFFERENTIAL, FOUR_BAR):
        raise _unknown_kind(transmission)
    parts = _in_order(parts, "joint", is_ros2=is_ros2)
    actuators = _in_order(transmission.findall("actuator"), "actuator", is_ros2=is_ros2)
    pair = [by_name[part.attrib["name"]] for part in parts]
    if pair[0] is pair[1] or any(joint.kind not in ("revolute", "prismatic") or joint.mimic for joint in pair):
        raise MetError("it needs two revolute or prismatic joints that mimic no other")
    (a1, a2), (j1, j2) = ([_reduction(each, tag) for each in group] for group in (actuators, parts))
    # Motor angles = R·q.
    R = np.array([[a1 * j1, a1 * j2], [a2 * j1, -a2 * j2]] if kind == DIFFERENTIAL else [[a1 * j1, 0], [a2, a2 * j2]])
    for ratio in R[R != 0.0]:
        _usable(ratio)
    C = R / np.diag(R)[:, None]
    limits = motor_limits(C, [joint.drive.effort_limit for joint in pair])
    motors = (joint.drive.motor for joint in pair)
    values, is_exact = motor_values(C, [(each.inertia or 0.0, each.viscous, each.coulomb[0]) for each in motors])
    found = {}
    for k, (joint, other) in enumerate(zip(pair, pair[::-1], strict=True)):
        ratio, shared = float(R[k, k]), float(R[k, 1 - k])
        gearbox = Gearbox(ratio=ratio, coupled=((other.name, shared),) if shared else ())
        armature, damping, friction = values[k].tolist()
        motor = _at_motor(ratio, armature or None, damping, friction)
        drive = replace(joint.drive, effort_limit=limits[k], motor=motor, gearbox=gearbox)
        found[joint.name] = _with_rotor(replace(joint, drive=drive), actuators[k])
    if any(taken.get(name, joint) != joint for name, joint in found.items()):
        raise MetError("another transmission couples one of its joints")
    for name in found:
        remarks.add(
            "Transmissions couple the motors of {}. Each motor's effort limit is the least that lets either joint "
            "reach its own limit alone, and the joints' friction is put at the motors.",
            name,
        )
        if not is_exact:
            remarks.add("The motors can only come near the file's friction and armature for {}.", name)
    return found

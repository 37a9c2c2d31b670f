"""Writing a model as URDF, and listing what URDF cannot hold."""

import hashlib
import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

import numpy as np

from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.files.writing import atomic_write, check_writable, write_failure
from met_gui.model.checks.structure import frame_links
from met_gui.model.contact import Contact
from met_gui.model.drive import Drive, Servo
from met_gui.model.estimates import estimated, without_estimates
from met_gui.model.geometry import IDENTITY, Array, Box, Cylinder, Hull, Material, MeshFile, Placement, Sphere, Visual
from met_gui.model.lasting_meshes import with_lasting_meshes
from met_gui.model.linkages import transmission_matrix
from met_gui.model.manipulator import EARTH_GRAVITY, UNLIMITED, Joint, Link, Manipulator, all_shapes
from met_gui.model.notes import Remarks, unique_names
from met_gui.model.structure import Base
from met_gui.model.urdf.transmissions import DIFFERENTIAL, FOUR_BAR, SIMPLE

_NO_LIMIT = 1e16  # URDF requires a limit, and files converted from SDF say "none" so
_CONE_SIDES = 48
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_NAMESPACES = {"xmlns:drake": "http://drake.mit.edu", "xmlns:met": "urn:met-gui"}


def write_urdf(model: Manipulator, path: Path, *, overwrite: bool = False) -> list[str]:
    """Write the model, less MET's estimates. Return a sentence for each kind of thing that is left out or changed.

    Mesh files are referred to. A shape that URDF lacks becomes a mesh, in a folder beside the file.
    """
    check_writable(path, overwrite=overwrite)
    remarks = Remarks()
    for joint in model.moving_joints:
        if joint.has_motor and {"inertia", "rate_limit", "acceleration_limit"}.intersection(estimated(joint.drive)):
            remarks.add("MET's estimates of rotors and limits are not data, and are left out for {}.", joint.name)
    model = with_lasting_meshes(without_estimates(model), path.parent)
    writer = _Writer(model, path, remarks)
    robot = writer.robot()
    for what in _beyond_urdf(model):
        remarks.add("URDF cannot hold the model's {}.", what)
    sentences = remarks.sentences()
    robot.insert(0, Comment(re.sub("-(?=-)", "- ", "\n    ".join([" Written by MET.", *sentences])) + " "))
    indent(robot)
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(robot, encoding="unicode")}\n'
    if bad := _NOT_IN_XML.search(text):
        raise MetError(f"cannot write {path}: a name has the character {bad[0]!r}, which XML forbids; rename it")
    for file, content in writer.meshes.items():
        try:
            file.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise write_failure(file.parent, error) from error
        if not (is_file(file) and file.read_bytes() == content):
            with atomic_write(file, overwrite=overwrite) as stream:
                stream.write(content)
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(text.encode())
    return sentences


def _add(parent: Element, tag: str, text: object = None, /, **attributes: object) -> Element:
    """Add an element. Numbers keep every digit, and an attribute that is None is left out."""

    def written(value: object) -> str:
        if isinstance(value, str):
            return value
        numbers = np.clip(np.array(value, float).ravel(), -_NO_LIMIT, _NO_LIMIT) + 0.0
        return " ".join(repr(number).removesuffix(".0") for number in numbers.tolist())

    element = SubElement(parent, tag, {key: written(value) for key, value in attributes.items() if value is not None})
    element.text = None if text is None else written(text)
    return element


def _add_origin(parent: Element, origin: Placement) -> None:
    if origin != IDENTITY:
        _add(parent, "origin", xyz=origin.xyz, rpy=origin.rpy)


class _Writer:
    """Builds the <robot> of a file at ``path``, and the meshes that it needs."""

    def __init__(self, model: Manipulator, path: Path, remarks: Remarks) -> None:
        self._model, self._remarks = model, remarks
        self._path = Path(os.path.realpath(path.parent), path.name)
        self._robot = Element("robot", {"name": model.name or path.stem, **_NAMESPACES})
        self._names = {*frame_links(model), *(joint.name for joint in (*model.joints, *model.moving_joints))}
        self._transmission = transmission_matrix(model)
        self.meshes: dict[Path, bytes] = {}

    def robot(self) -> Element:
        model = self._model
        for link in model.links:
            self._link(link)
        for joint in model.joints:
            self._joints(joint)
        for frame in model.frames:
            self._link(Link(frame.name))
            self._joint(Joint(self._new_name(f"{frame.name}_mount"), "fixed", frame.link, frame.name, frame.origin))
        self._transmissions()
        _add(self._robot, "met:tool", name=model.tool)
        return self._robot

    def _new_name(self, wanted: str) -> str:
        (name,) = unique_names("urdf", [wanted], self._names)
        self._names.add(name)
        return name

    def _link(self, link: Link) -> None:
        element = _add(self._robot, "link", name=link.name)
        if link.mass or any(link.inertia):
            inertial = _add(element, "inertial")
            _add_origin(inertial, Placement(link.com))
            _add(inertial, "mass", value=link.mass)
            _add(
                inertial, "inertia", **dict(zip(("ixx", "iyy", "izz", "ixy", "ixz", "iyz"), link.inertia, strict=True))
            )
        for visual in link.visuals:
            part = self._shape(_add(element, "visual"), visual, link.name)
            if visual.colour:
                name = "rgba_" + "_".join(f"{entry:g}" for entry in visual.colour)  # a name means one colour throughout
                _add(_add(part, "material", name=name), "color", rgba=visual.colour)
        for visual in link.visuals if link.collisions is None else link.collisions:
            self._shape(_add(element, "collision"), visual, link.name)

    def _shape(self, part: Element, visual: Visual, link: str) -> Element:
        _add_origin(part, visual.origin)
        geometry = _add(part, "geometry")
        match visual.shape:
            case Box(size, None):
                _add(geometry, "box", size=size)
            case Cylinder(radius, length, None):
                _add(geometry, "cylinder", radius=radius, length=length)
            case Sphere(radius):
                _add(geometry, "sphere", radius=radius)
            case MeshFile(path, scale):
                _add(geometry, "mesh", filename=self._reference(path), scale=None if scale == (1, 1, 1) else scale)
            case Box() | Cylinder() | Hull() as shape:
                content, folder = _as_stl(shape), self._path.with_name(f"{self._path.stem}_meshes")
                file = folder / f"{hashlib.sha256(content).hexdigest()[:12]}.stl"
                self.meshes[file] = content
                self._remarks.add(f"Cones, tapered boxes and hulls are meshes in {folder.name}, on {{}}.", link)
                _add(geometry, "mesh", filename=self._reference(file))
        return part

    def _reference(self, mesh: Path) -> str:
        if mesh.drive != self._path.drive:
            return f"file:///{quote(mesh.as_posix(), safe='/:')}"
        return Path(os.path.relpath(mesh, self._path.parent)).as_posix()

    def _joints(self, joint: Joint) -> None:
        """A URDF joint has one axis, and its child's frame is its own. Massless links make up for both."""
        if joint.kind == "fixed":
            whole = joint.origin.matrix() @ joint.child_origin.matrix()
            origin = joint.origin if joint.child_origin == IDENTITY else Placement.from_matrix(whole)
            self._joint(replace(joint, origin=origin))
            return
        steps = [joint] if joint.kind == "free" else list(joint.freedoms or (joint,))
        if joint.kind == "spherical":
            self._remarks.add(
                "A spherical joint becomes three hinges, whose angles are not its values: {}.", joint.name
            )
        if joint.child_origin != IDENTITY:
            steps.append(Joint(self._new_name(f"{joint.child}_mount"), "fixed", "", "", joint.child_origin))
        parent = joint.parent
        for step in steps:
            child = joint.child if step is steps[-1] else self._new_name(f"{step.name}_link")
            if child != joint.child:
                self._link(Link(child))
            origin = step.origin if step is steps[0] or step.kind == "fixed" else IDENTITY
            self._joint(replace(step, parent=parent, child=child, origin=origin))
            parent = child

    def _joint(self, joint: Joint) -> None:
        hard = joint.stops if joint.stops and np.isfinite(joint.stops).any() else joint.limits
        kind = "continuous" if joint.kind == "revolute" and hard == UNLIMITED else joint.kind
        element = _add(self._robot, "joint", name=joint.name, type="floating" if kind == "free" else kind)
        _add(element, "parent", link=joint.parent)
        _add(element, "child", link=joint.child)
        _add_origin(element, joint.origin)
        if kind in ("fixed", "free"):
            return
        _add(element, "axis", xyz=np.divide(joint.axis, math.hypot(*joint.axis)))
        drive, (effort, armature, damping, friction) = joint.drive, self._at_the_joint(joint)
        travel = {} if kind == "continuous" else {"lower": hard[0], "upper": hard[1]}
        rate, acceleration = drive.rate_limit or math.inf, drive.acceleration_limit
        _add(element, "limit", **travel, effort=effort, velocity=rate, acceleration=acceleration)
        if hard != joint.limits:
            soft = {"soft_lower_limit": joint.limits[0], "soft_upper_limit": joint.limits[1]}
            _add(element, "safety_controller", **soft, k_position=_NO_LIMIT, k_velocity=_NO_LIMIT)
        if damping or friction or armature is not None:
            _add(element, "dynamics", damping=damping, friction=friction, armature=armature)
        if mimic := joint.mimic:
            _add(element, "mimic", joint=mimic.leader, multiplier=mimic.multiplier, offset=mimic.offset)

    def _at_the_joint(self, joint: Joint) -> tuple[float, float | None, float, float]:
        """Return the effort limit, armature, damping and friction that the joint has while it moves alone."""
        index, joints = self._model.joint_index(joint.name), self._model.moving_joints
        effort, armature, damping, friction = joint.drive.peak_effort, 0.0, 0.0, 0.0
        for k in np.flatnonzero(self._transmission[:, index]):
            motor, turns = joints[k].drive.motor, abs(joints[k].drive.gearbox.ratio * self._transmission[k, index])
            armature += turns**2 * (motor.inertia or 0.0)
            damping += turns**2 * motor.viscous
            friction += turns * sum(motor.coulomb) / 2
        if np.count_nonzero(self._transmission) > len(joints):
            shares = np.abs(np.linalg.inv(self._transmission)[index]).round(15)
            effort = min(joints[k].drive.peak_effort / shares[k] for k in np.flatnonzero(shares))
        return effort, None if joint.drive.motor.inertia is None or joint.mimic else armature, damping, friction

    def _transmissions(self) -> None:
        model, done = self._model, set[str]()
        for joint in model.moving_joints:
            if pair := _standard_pair(model, joint):
                kind, joints, actuators, reductions = pair
                if done.isdisjoint(each.name for each in joints):
                    self._add_transmission(kind, joints, actuators, reductions)
                    done.update(each.name for each in joints)
        in_free_joints = {each.name for joint in model.joints if joint.kind == "free" for each in joint.freedoms}
        for joint in model.moving_joints:
            if joint.has_motor and joint.name not in done and joint.name not in in_free_joints:
                if joint.drive.gearbox.coupled:
                    self._remarks.add("ROS has no transmission like that of {}, so each is a plain gear.", joint.name)
                self._add_transmission(SIMPLE, [joint], [joint.drive.gearbox.ratio], [None])

    def _add_transmission(
        self, kind: str, joints: list[Joint], actuators: list[float], reductions: list[float | None]
    ) -> None:
        element = _add(self._robot, "transmission", name=self._new_name(f"{joints[0].name}_transmission"))
        _add(element, "type", f"transmission_interface/{kind}")
        for number, (joint, ratio, reduction) in enumerate(zip(joints, actuators, reductions, strict=True), 1):
            output = _add(element, "joint", name=joint.name)
            _add(output, "hardwareInterface", "hardware_interface/EffortJointInterface")
            actuator = _add(element, "actuator", name=self._new_name(f"{joint.name}_motor"))
            _add(actuator, "mechanicalReduction", ratio)
            if (rotor := joint.drive.motor.inertia) is not None:
                _add(actuator, "motorInertia", rotor)
            if kind != SIMPLE:
                _add(output, "role", f"joint{number}")
                _add(output, "mechanicalReduction", reduction)
                _add(actuator, "role", f"actuator{number}")
            elif rotor is not None:
                _add(actuator, "drake:gear_ratio", value=ratio)
                _add(actuator, "drake:rotor_inertia", value=rotor)


def _standard_pair(
    model: Manipulator, second: Joint
) -> tuple[str, list[Joint], list[float], list[float | None]] | None:
    """Return a coupling as ROS's four-bar or differential: its joints, and its actuators' and joints' reductions."""
    if len(second.drive.gearbox.coupled) != 1:
        return None
    ((name, shared),) = second.drive.gearbox.coupled
    first = model.joint(name)
    (r1, back), r2 = (first.drive.gearbox.ratio, dict(first.drive.gearbox.coupled)), second.drive.gearbox.ratio
    if not back:
        return FOUR_BAR, [first, second], [r1, shared], [1.0, r2 / shared]
    if back.keys() == {second.name} and math.isclose(r1 * r2, -back[second.name] * shared):
        return DIFFERENTIAL, [first, second], [r1, shared], [1.0, back[second.name] / r1]
    return None


def _as_stl(shape: Box | Cylinder | Hull) -> bytes:
    import trimesh

    points: Array
    if isinstance(shape, Hull):
        points = np.array(shape.points)
    elif isinstance(shape, Box):
        ends = (*shape.size[:2], -shape.size[2]), (*(shape.top_size or shape.size[:2]), shape.size[2])
        points = np.array([np.multiply(end, (x, y, 0.5)) for end in ends for x in (-0.5, 0.5) for y in (-0.5, 0.5)])
    else:
        rings = (shape.radius, -shape.length / 2), (shape.top_radius or 0.0, shape.length / 2)
        angles = np.arange(_CONE_SIDES) * math.tau / _CONE_SIDES
        points = np.array([(radius * math.cos(a), radius * math.sin(a), z) for radius, z in rings for a in angles])
    return bytes(trimesh.exchange.stl.export_stl(trimesh.convex.convex_hull(points, repair=True)))


def _beyond_urdf(model: Manipulator) -> Iterator[str]:
    joints = model.moving_joints
    drives = [joint.drive for joint in joints if joint.has_motor]
    motors, gearboxes = [drive.motor for drive in drives], [drive.gearbox for drive in drives]
    free = [each for joint in model.joints if joint.kind == "free" for each in joint.freedoms]
    bare = replace(Drive(), motor=replace(Drive().motor, inertia=0.0))
    has = {
        "servos": any(drive.servo != Servo() for drive in drives),
        "brakes": any(drive.brake_effort or drive.brake_time for drive in drives),
        "monitors": any(drive.monitors for drive in drives),
        "electrical values": any(m.torque_constant or m.resistance or m.voltage or m.current_lag for m in motors),
        "stiction": any(motor.stiction for motor in motors),
        "friction in each direction (the mean is written)": any(len(set(j.drive.motor.coulomb)) > 1 for j in joints),
        "gear stiffness and backlash": any(math.isfinite(gearbox.stiffness) for gearbox in gearboxes),
        "gear efficiency": any(gearbox.efficiency < 1.0 for gearbox in gearboxes),
        "passive joints (which only lack a transmission)": any(j.passive and j not in free for j in joints),
        "drives and limits of free joints": any(j.drive not in (Drive(), bare) or j.limits != UNLIMITED for j in free),
        "limits without stops (written as stops)": any(j.stops == UNLIMITED != j.limits for j in joints),
        "load limits": any(math.isfinite(min(joint.load_limits)) for joint in model.joints),
        "beams": any(link.beam for link in model.links),
        "base": model.base != Base(),
        "gravity": model.gravity != EARTH_GRAVITY,
        "named poses": model.poses,
        "closed loops": model.constraints,
        "springs": model.springs,
        "torques": model.torques,
        "payloads": model.payloads,
        "obstacles": model.obstacles,
        "ports": model.ports,
        "scenery": model.scenery,
        "contact settings": model.contact != Contact()
        or any(shape.material != Material() or shape.split for shape in all_shapes(model))
        or any(link.visuals and link.collisions == () for link in model.links),
    }
    return (what for what, is_there in has.items() if is_there)

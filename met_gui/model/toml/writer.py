"""Writing a model in MET's TOML format. Values that equal their defaults are left out."""

import contextlib
import hashlib
import math
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from met_gui.errors import MetError, within
from met_gui.files.parameters import Parameter, parameters_of, written_values
from met_gui.files.toml_file import JointKind, written_measure
from met_gui.files.toml_text import Inline, toml_text, write_toml_text
from met_gui.model.checks.validation import deepest_leaf, validate
from met_gui.model.contact import Capture, Contact, PayloadGeometry, Port
from met_gui.model.drive import GEARBOX_VALUES, LAW_GAINS, RATINGS, Drive, Motor, Servo, monitor_parameters
from met_gui.model.estimates import as_data, estimated, from_preset, with_blanks, without_estimates
from met_gui.model.geometry import IDENTITY, Z_AXIS, Box, Cylinder, Hull, MeshFile, Placement, Shape, Sphere, Visual
from met_gui.model.lasting_meshes import with_lasting_meshes
from met_gui.model.manipulator import (
    EARTH_GRAVITY,
    UNLIMITED,
    Joint,
    Link,
    Manipulator,
    geometry_of,
    with_freedoms,
    with_shapes,
)
from met_gui.model.meshes import read_mesh
from met_gui.model.notes import DerivedNote
from met_gui.model.presets import PRESETS
from met_gui.model.scene import without_scene
from met_gui.model.structure import WORLD, Payload
from met_gui.model.toml.drives import count_step
from met_gui.model.toml.parts import (
    Entries,
    standard_row,
    table_if_any,
    unless,
    written_body,
    written_colour,
    written_placement,
)
from met_gui.model.toml.shapes import mesh_path
from met_gui.model.toml.structure import (
    written_base,
    written_beam,
    written_constraint,
    written_payload,
    written_spring,
    written_torque,
)


def write_model_toml(manipulator: Manipulator, path: Path, *, overwrite: bool = False) -> None:
    """Save the model, whole or not at all. What a scene added to it stays in the scene's file."""
    with within(f"cannot save {path}"):
        text = model_toml(with_lasting_meshes(without_scene(manipulator), path.parent), path.parent)
    write_toml_text(text, path, overwrite=overwrite)


def model_toml(manipulator: Manipulator, folder: Path, *, exact: bool = False, estimates: bool = False) -> str:
    """Return the text of a model file that is to lie in ``folder``.

    Angles are in tidy degrees, which read back within 1e-12. With ``exact`` every value reads back the same.
    Derived notes are left out. So are MET's estimates, unless ``estimates`` asks for them, marked as such.
    """
    manipulator = manipulator if estimates else without_estimates(manipulator)
    validate(manipulator)  # never write what could not be read again
    return toml_text(_Writer(Path(os.path.realpath(folder)), exact, estimates).model(manipulator))


def servo_table(joint: Joint) -> Entries:
    """Return the ``servo`` table of a joint, less its estimates. A key that is left out has the value None."""
    given = replace(joint, drive=with_blanks(joint.drive, estimated(joint.drive)))
    return _Writer(Path(), exact=False, estimates=False).servo(given)


@dataclass(frozen=True)
class _Writer:
    """Turns the parts of a model into the tables of a file in ``folder``."""

    folder: Path
    exact: bool
    estimates: bool

    def model(self, model: Manipulator) -> Entries:
        poses: Entries = {}
        for name, pose in model.poses.items():
            measures = {j: written_measure(q, model.joint(j).kind, exact=self.exact) for j, q in pose.items()}
            poses[name] = {f"{joint}_{unit}": value for joint, (unit, value) in measures.items()}
        return {
            "name": model.name,
            "description": model.description or None,
            "tool": unless(model.tool, deepest_leaf(model.links, model.joints)),
            "gravity": unless(model.gravity, EARTH_GRAVITY),
            "setting": unless(model.setting, "floor"),
            "up": unless(model.up, Z_AXIS),
            "flexible": model.flexible or None,
            "notes": [note for note in model.notes if not isinstance(note, DerivedNote)] or None,
            "provenance": [asdict(entry) for entry in model.provenance] or None,
            "base": table_if_any(written_base(model.base) | {"collision": self.visuals(model.base.collisions)}),
            "contact": table_if_any(self.contact(model.contact)),
            "pose": poses or None,
            "joint": [self.joint(joint) for joint in model.joints] or None,
            "frame": [{"name": f.name, "link": f.link, **self.placement(f.origin)} for f in model.frames] or None,
            "constraint": [written_constraint(each, exact=self.exact) for each in model.constraints] or None,
            "spring": [written_spring(spring) for spring in model.springs] or None,
            "torque": [written_torque(torque) for torque in model.torques] or None,
            "payload": [self.payload(each, geometry_of(model, each.name)) for each in model.payloads] or None,
            "port": [self.port(port) for port in model.ports] or None,
            "obstacle": [{"name": each.name, **self.visual(each.visual)} for each in model.obstacles] or None,
            "link": [self.link(link) for link in model.links],
            "scenery": self.visuals(model.scenery),
        }

    def measure(
        self, key: str, value: float | tuple[float, ...] | None, default: object, kind: JointKind = "revolute"
    ) -> Entries:
        if value is None or value == default:
            return {}
        unit, written = written_measure(value, kind, exact=self.exact)
        return {key.format(unit): written}

    def placement(self, placement: Placement, prefix: str = "") -> Entries:
        return written_placement(placement, prefix, exact=self.exact)

    def link(self, link: Link) -> Entries:
        return {
            "name": link.name,
            **written_body(link.mass, link.com, link.inertia),
            "beam": written_beam(link.beam) if link.beam else None,
            "collision": None if link.collisions is None else self.visuals(link.collisions) or (),
            "visual": self.visuals(link.visuals),
        }

    def contact(self, contact: Contact) -> Entries:
        others = {"floor": contact.floor, "intended": contact.intended or None, "left_out": contact.left_out or None}
        return {"solid": unless(contact.solid, True), **asdict(contact.material), **others}

    def capture(self, capture: Capture) -> Inline:
        times = {"snare_s": capture.snare_time, "rigidise_s": capture.rigidise_time}
        envelope = {
            "offset": capture.offset,
            **self.measure("angle_{}", capture.angle, None),
            "speed_m_s": capture.speed,
        }
        return Inline(envelope | times | {"stiffness": capture.stiffness})

    def payload(self, payload: Payload, geometry: PayloadGeometry | None) -> Entries:
        if not geometry:
            return written_payload(payload)
        return written_payload(payload) | {
            **(self.placement(geometry.start) | {"xyz": geometry.start.xyz} if geometry.start else {}),
            "parked": geometry.parked or None,
            "fixture": self.capture(geometry.fixture) if geometry.fixture else None,
            "berth": table_if_any(Inline(self.placement(geometry.berth))),
            "collision": self.visuals(geometry.collisions),
            "visual": self.visuals(geometry.visuals),
        }

    def port(self, port: Port) -> Entries:
        place = {"name": port.name, "frame": unless(port.frame, WORLD), **self.placement(port.origin)}
        return place | {"latches": self.capture(port.latches), "guide": self.visuals(port.guides)}

    def visuals(self, visuals: tuple[Visual, ...]) -> list[Entries] | None:
        return [self.visual(visual) for visual in visuals] or None

    def visual(self, visual: Visual) -> Entries:
        colour = written_colour(visual.colour) if visual.colour else None
        solid = {**asdict(visual.material), "split": visual.split or None}
        return {**self.shape(visual.shape), **self.placement(visual.origin), "colour": colour, **solid}

    def shape(self, shape: Shape) -> Entries:
        match shape:
            case Box(size, top_size):
                return {"shape": "box", "size": size, "top_size": top_size}
            case Cylinder(radius, length, top_radius):
                name = "cylinder" if top_radius is None else "cone"
                return {"shape": name, "radius": radius, "top_radius": top_radius or None, "length": length}
            case Sphere(radius):
                return {"shape": "sphere", "radius": radius}
            case Hull(points):
                return {"shape": "hull", "points": points}
            case MeshFile(path, scale):
                return {"shape": "mesh", "file": self.mesh_file(path), "scale": unless(scale, (1, 1, 1))}

    def mesh_file(self, path: Path) -> str:
        if path.drive == self.folder.drive:
            relative = Path(os.path.relpath(path, self.folder)).as_posix()
            if mesh_path(relative, self.folder) == path:
                return relative
        return path.as_posix()

    def joint(self, joint: Joint) -> Entries:
        force, moment = (unless(limit, math.inf) for limit in joint.load_limits)
        return {
            "name": joint.name,
            "type": unless(joint.kind, "revolute"),
            "parent": joint.parent,
            "child": joint.child,
            **self.kinematics(joint),
            "load_limits": table_if_any(Inline(force=force, bending_moment=moment)),
            **(
                self.freedoms(joint)
                if joint.freedoms
                else {"passive": joint.passive or None, **self.travel_and_drive(joint)}
            ),
        }

    def freedoms(self, joint: Joint) -> Entries:
        tables: Entries = {}
        for freedom, plain in zip(joint.freedoms, with_freedoms(joint).freedoms, strict=True):
            axis = unless(freedom.axis, plain.axis) if joint.kind == "universal" else None
            own = {"axis": axis, "passive": unless(freedom.passive, joint.passive), **self.travel_and_drive(freedom)}
            if table_if_any(own):
                tables[freedom.name.rpartition(".")[2]] = own
        return {"passive": joint.passive, "freedom": tables or None}

    def travel_and_drive(self, joint: Joint) -> Entries:
        return {
            **self.measure("limits_{}", joint.limits, UNLIMITED, joint.kind),
            **self.measure("stops_{}", joint.stops, None, joint.kind),
            **self.drive(joint),
            "mimic": self.mimic(joint),
        }

    def kinematics(self, joint: Joint) -> Entries:
        if joint.child_origin != IDENTITY and (row := standard_row(joint)):
            angles = {**self.measure("alpha_{}", row.alpha, 0), **self.measure("theta_{}", row.theta, 0)}
            return {"standard_dh": Inline({"d": row.d or None, "a": row.a or None, **angles})}
        axis = None if joint.freedoms and joint.kind != "planar" else unless(joint.axis, Z_AXIS)
        return {**self.placement(joint.origin), "axis": axis, **self.placement(joint.child_origin, "child_")}

    def mimic(self, joint: Joint) -> Inline | None:
        if joint.mimic is None:
            return None
        offset = self.measure("offset_{}", joint.mimic.offset, 0, joint.kind)
        return Inline({"leader": joint.mimic.leader, "multiplier": unless(joint.mimic.multiplier, 1), **offset})

    def declared(self, part: object, parameters: Iterable[Parameter], kind: JointKind) -> Entries:
        entries: Entries = {}
        for each in parameters:
            key, value = each.key or each.name, getattr(part, each.name)
            if "{}" in key:
                entries |= self.measure(key, value, each.default, kind)
            else:
                entries[key] = unless(value, each.default)
        return entries

    def drive(self, joint: Joint) -> Entries:
        drive, kind = joint.drive, joint.kind
        motor = self.declared(drive.motor, parameters_of(Motor), kind)
        if PRESETS[drive.servo.preset].current_lag:
            motor["current_lag_s"] = None if "current_lag" in self.left_to_preset(drive) else drive.motor.current_lag
        coupled = Inline(drive.gearbox.coupled) or None
        forwards, backwards = drive.motor.coulomb
        if forwards == backwards:
            motor["coulomb"] = forwards or None
        return {
            **self.declared(drive, RATINGS, kind),
            "acceleration_from_effort": drive.acceleration_from_effort or None,
            "estimated": (estimated(drive) or None) if self.estimates else None,
            "motor": table_if_any(motor),
            "gearbox": table_if_any(self.declared(drive.gearbox, GEARBOX_VALUES, kind) | {"coupled": coupled}),
            "monitors": {m.kind: written_values(asdict(m), monitor_parameters(m.kind), kind) for m in drive.monitors}
            or None,
            "servo": table_if_any(self.servo(joint)),
        }

    def left_to_preset(self, drive: Drive) -> list[str]:
        return [] if self.estimates else from_preset(drive)

    def servo(self, joint: Joint) -> Entries:
        """What a preset sets is written even if it is MET's default, and what a preset fixes is left out."""
        servo, preset, usual = joint.drive.servo, PRESETS[joint.drive.servo.preset], self.left_to_preset(joint.drive)
        own = _exact_drive_gains(joint, usual)
        elsewhere = {
            "encoder_step",
            *usual,
            *preset.fixed,
            *(gain.setting for gain in preset.gains if gain.name in own),
        }
        settings = [
            replace(each, default=None) if each.name in preset.defaults else each
            for each in parameters_of(Servo)
            if each.name not in elsewhere
        ]
        entries = self.declared(servo, settings, joint.kind) | self.encoder(joint.drive, joint.kind)
        return entries | {"drive_gains": own or None}

    def encoder(self, drive: Drive, kind: JointKind) -> Entries:
        """Give whole counts where they mean exactly this step, since data sheets do."""
        step = drive.servo.encoder_step
        ratios = {"motor": drive.gearbox.ratio} if kind == "prismatic" else {"motor": drive.gearbox.ratio, "joint": 1}
        for shaft in sorted(ratios, key=lambda shaft: shaft != drive.servo.feedback) if step else ():
            counts = round(count_step(step, ratios[shaft]))  # the relation is its own inverse
            if 1 <= counts < 2**53 and count_step(counts, ratios[shaft]) == step:
                return {f"encoder_counts_per_{shaft}_turn": counts}
        return self.measure("encoder_step_{}", step, 0, kind)


def _exact_drive_gains(joint: Joint, left_out: list[str]) -> dict[str, float]:
    """Return, in the drive's own units, each gain that reads back from them to the last bit."""
    servo, found = joint.drive.servo, {}
    if not joint.has_motor or any(getattr(servo, name) is None for name in LAW_GAINS[servo.law]):
        return {}
    for gain in (gain for gain in PRESETS[servo.preset].gains if gain.setting not in left_out):
        value = gain.value(joint)
        for near in (float(f"{value:.12g}"), value, math.nextafter(value, 0.0), math.nextafter(value, math.inf)):
            if (near or not gain.unlimited) and gain.to_si(joint, near) == getattr(servo, gain.setting):
                found[gain.name] = near
                break
    return found


def without_files(model: Manipulator) -> Manipulator:
    """Return the model less its mesh files and its notes, which name paths."""
    return replace(with_shapes(model, lambda visual: None if isinstance(visual.shape, MeshFile) else visual), notes=())


def model_hash(model: Manipulator) -> str:
    """Return a SHA-256 that changes with the last bit of any value or mesh, and not with where the files lie."""

    def by_content(visual: Visual) -> Visual:
        if not isinstance(visual.shape, MeshFile):
            return visual
        name = "unreadable"
        with contextlib.suppress(MetError):
            name = hashlib.sha256(
                b"".join(part.vertices.tobytes() for part in read_mesh(visual.shape.path))
            ).hexdigest()
        return replace(visual, shape=replace(visual.shape, path=Path(name).absolute()))

    model = model.with_drives({joint.name: as_data(joint.drive) for joint in model.moving_joints})
    text = model_toml(replace(with_shapes(model, by_content), notes=()), Path(), exact=True)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

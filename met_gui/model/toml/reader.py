"""Reading a model from MET's TOML format."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from met_gui.errors import MetError, unknown_name, within
from met_gui.files.problems import Problems
from met_gui.files.toml_file import UNITS, JointKind, Table, parse_toml, read_measure, read_toml_text
from met_gui.model.checks.validation import deepest_leaf, validate
from met_gui.model.contact import Capture, Contact, PayloadGeometry, Port
from met_gui.model.geometry import (
    IDENTITY,
    ZERO,
    Obstacle,
    Placement,
    Visual,
)
from met_gui.model.limits import require_direction, require_point
from met_gui.model.manipulator import SEVERAL_FREEDOMS, Frame, Joint, Link, Manipulator, Provenance
from met_gui.model.structure import Base, Beam, Spring, Torque
from met_gui.model.toml.drives import read_travel_and_drive
from met_gui.model.toml.parts import DhRow, modified_placements, read_inertia, read_placement, standard_placements
from met_gui.model.toml.schema import (
    CaptureTable,
    ContactTable,
    DhTable,
    JointTable,
    LinkTable,
    ModelFile,
    OfferedPayloadTable,
    PortTable,
    VehicleTable,
    VisualTable,
)
from met_gui.model.toml.shapes import read_material, read_visual
from met_gui.model.toml.structure import read_base, read_constraint, read_payload

_ORIGIN_KEYS = {"xyz", "rpy_deg", "rpy_rad", "axis", "child_xyz", "child_rpy_deg", "child_rpy_rad"}
_DH_KEYS = {"standard_dh", "modified_dh"}
_Given = TypeVar("_Given", bound=Table)
_Value = TypeVar("_Value")
_ReadVisual = Callable[[VisualTable], Visual]


def read_model_toml(path: Path) -> Manipulator:
    """Return the validated model in a file."""
    return parse_model_toml(read_toml_text(path, kind="model"), path.parent, str(path))


def parse_model_toml(text: str, folder: Path, source_name: str) -> Manipulator:
    """Return the validated model in ``text``. Mesh paths start from ``folder``; messages name ``source_name``."""
    problems = Problems()
    file = parse_toml(text, ModelFile, kind="model", source_name=source_name, misspelt=problems)
    with within(source_name):
        with problems.noting():
            model = _model(file, folder, source_name)
        problems.refuse_if_any()
    return model


def _model(file: ModelFile, folder: Path, source_name: str) -> Manipulator:
    visual = partial(read_visual, colours=file.colours, folder=Path(os.path.realpath(folder)))
    problems = Problems()
    links = read_each("link", file.link, lambda table: _link(table, visual), problems)
    joints = read_each("joint", file.joint, _joint, problems)
    problems.refuse_if_any()
    kinds = {each.name: each.kind for joint in joints for each in joint.freedoms or (joint,)}
    return validate(
        Manipulator(
            name=Path(source_name).stem if file.name is None else file.name,
            links=links,
            joints=joints,
            tool=deepest_leaf(links, joints) if file.tool is None else file.tool,
            frames=read_each("frame", file.frame, lambda table: Frame(table.name, table.link, read_placement(table))),
            gravity=file.gravity,
            poses={name: read_pose(f"pose {name!r}", entries, kinds) for name, entries in file.pose.items()},
            description=file.description,
            setting=file.setting,
            up=file.up,
            scenery=read_each("scenery", file.scenery, visual),
            provenance=tuple(Provenance(**dict(table)) for table in file.provenance),
            notes=tuple(file.notes),
            base=_base(file.base, visual) if file.base else Base(),
            flexible=file.flexible,
            constraints=read_each("constraint", file.constraint, read_constraint),
            springs=tuple(Spring(**dict(table)) for table in file.spring),
            torques=tuple(Torque(**dict(table)) for table in file.torque),
            payloads=read_each("payload", file.payload, read_payload),
            obstacles=read_each("obstacle", file.obstacle, lambda table: Obstacle(table.name, visual(table))),
            contact=_contact(file.contact) if file.contact else Contact(),
            payload_geometry=tuple(
                filter(None, read_each("payload", file.payload, partial(read_payload_geometry, visual)))
            ),
            ports=read_each("port", file.port, partial(read_port, visual)),
        )
    )


def read_each(
    kind: str, tables: Sequence[_Given], read: Callable[[_Given], _Value], shared: Problems | None = None
) -> tuple[_Value, ...]:
    """Read each table, and refuse with all of their problems, unless those are to be added to ``shared`` ones."""
    values, problems = [], shared or Problems()
    for number, table in enumerate(tables, 1):
        name = getattr(table, "name", "")
        with problems.noting(f"{kind} {name!r}" if name else f"{kind} number {number}"):
            values.append(read(table))
    if not shared:
        problems.refuse_if_any()
    return tuple(values)


def _base(table: VehicleTable, visual: _ReadVisual) -> Base:
    with within("base"):
        return replace(read_base(table), collisions=read_each("collision", table.collision, visual))


def _contact(table: ContactTable) -> Contact:
    intended, left_out = (tuple((a, b) for a, b in pairs) for pairs in (table.intended, table.left_out))
    return Contact(table.solid, read_material(table), table.floor, intended, left_out)


def _capture(table: CaptureTable) -> Capture:
    angle = read_measure(table, "angle_{}", Capture().angle)
    return Capture(table.offset, angle, table.speed_m_s, table.snare_s, table.rigidise_s, table.stiffness)


def read_payload_geometry(visual: _ReadVisual, table: OfferedPayloadTable) -> PayloadGeometry | None:
    shapes = read_each("visual", table.visual, visual), read_each("collision", table.collision, visual)
    fixture = _capture(table.fixture) if table.fixture else None
    berth = read_placement(table.berth) if table.berth else IDENTITY
    start = read_placement(table) if table.given & {"xyz", "rpy_deg", "rpy_rad"} else None
    geometry = PayloadGeometry(table.name, *shapes, fixture, berth, start, table.parked)
    return None if geometry == PayloadGeometry(table.name) else geometry


def read_port(visual: _ReadVisual, table: PortTable) -> Port:
    latches = _capture(table.latches) if table.latches else Capture()
    return Port(table.name, table.frame, read_placement(table), read_each("guide", table.guide, visual), latches)


def _link(table: LinkTable, visual: _ReadVisual) -> Link:
    visuals = read_each("visual", table.visual, visual)
    collisions = None if table.collision is None else read_each("collision", table.collision, visual)
    beam = Beam(**dict(table.beam)) if table.beam else None
    return Link(table.name, table.mass, table.com, read_inertia(table.inertia), visuals, beam, collisions)


def _joint(table: JointTable) -> Joint:
    origin, child_origin = _placements(table)
    if table.type in SEVERAL_FREEDOMS:
        require_direction("the axis", table.axis)
    joint = Joint(table.name, table.type, table.parent, table.child, origin, table.axis, child_origin=child_origin)
    if loads := table.load_limits:
        joint = replace(joint, load_limits=(loads.force, loads.bending_moment))
    return read_travel_and_drive(joint, table)


def _placements(table: JointTable) -> tuple[Placement, Placement]:
    """Return the joint's origin and child origin."""
    if dh_keys := table.given & _DH_KEYS:
        dh_key = min(dh_keys)
        if others := table.given & (_ORIGIN_KEYS | _DH_KEYS) - {dh_key}:
            raise MetError(f"{dh_key} and {min(others)} are both given, but a DH row places the joint alone; keep one")
    if table.standard_dh:
        return standard_placements(_dh_row(table.standard_dh))
    if table.modified_dh:
        return modified_placements(_dh_row(table.modified_dh))
    return read_placement(table), Placement(table.child_xyz, read_measure(table, "child_rpy_{}", ZERO))


def _dh_row(table: DhTable) -> DhRow:
    require_point("the DH row", (table.d, table.a))
    return DhRow(table.d, table.a, read_measure(table, "alpha_{}", 0.0), read_measure(table, "theta_{}", 0.0))


def read_pose(place: str, entries: Mapping[str, float], kinds: Mapping[str, JointKind]) -> dict[str, float]:
    """Return positions by joint, from keys such as ``elbow_deg``."""
    positions: dict[str, float] = {}
    with within(place):
        for key, value in entries.items():
            joint, _, unit = key.rpartition("_")
            if joint not in kinds or unit not in UNITS["fixed"]:
                if key in kinds:
                    raise MetError(f"the key {key!r} has no unit; write {key}_{UNITS[kinds[key]][0]}")
                if parts := [known for known in kinds if known.rpartition(".")[0] in (joint or key, key)]:
                    keys = ", ".join(f"{part}_{UNITS[kinds[part]][0]}" for part in parts)
                    raise MetError(f"{key} names a joint with several freedoms; give any of {keys}")
                raise unknown_name("key", key, [f"{known}_{UNITS[kind][0]}" for known, kind in kinds.items()])
            if unit not in UNITS[kinds[joint]]:
                raise MetError(f"{key} does not suit a {kinds[joint]} joint; give {joint}_{UNITS[kinds[joint]][0]}")
            if joint in positions:
                raise MetError(f"joint {joint!r} is given in two units; keep one")
            positions[joint] = math.radians(value) if unit == "deg" else value
    return positions

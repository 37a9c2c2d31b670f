"""Reading a model from MET's TOML format."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

from met_gui.errors import MetError, unknown_name
from met_gui.files.places import within
from met_gui.files.toml_file import parse_toml, read_toml_text
from met_gui.files.toml_units import UNITS, JointKind, read_measure
from met_gui.model.denavit_hartenberg import DhRow, modified_placements, standard_placements
from met_gui.model.geometry import ZERO, Placement
from met_gui.model.manipulator import UNLIMITED, Frame, Joint, Link, Manipulator, Mimic, Provenance
from met_gui.model.number_checks import require_point
from met_gui.model.shapes import Colour, Visual
from met_gui.model.toml_drives import read_drive
from met_gui.model.toml_schema import DhTable, FrameTable, JointTable, LinkTable, ModelFile, VisualTable
from met_gui.model.toml_visuals import read_visual
from met_gui.model.validation import deepest_leaf, validate

_ORIGIN_KEYS = {"xyz", "rpy_deg", "rpy_rad", "axis", "child_xyz", "child_rpy_deg", "child_rpy_rad"}
_DH_KEYS = {"standard_dh", "modified_dh"}


def read_model_toml(path: Path) -> Manipulator:
    """Return the validated model in a file."""
    return parse_model_toml(read_toml_text(path, kind="model"), path.parent, str(path))


def parse_model_toml(text: str, folder: Path, source_name: str) -> Manipulator:
    """Return the validated model in ``text``. Mesh paths start from ``folder``; messages name ``source_name``."""
    file = parse_toml(text, ModelFile, kind="model", source_name=source_name)
    folder = Path(os.path.realpath(folder))
    with within(source_name):
        links = tuple(_link(table, file.colours, folder) for table in file.link)
        joints = tuple(_joint(table) for table in file.joint)
        kinds = {joint.name: joint.kind for joint in joints}
        return validate(
            Manipulator(
                name=Path(source_name).stem if file.name is None else file.name,
                links=links,
                joints=joints,
                tool=deepest_leaf(links, joints) if file.tool is None else file.tool,
                frames=tuple(_frame(table) for table in file.frame),
                gravity=file.gravity,
                poses={name: read_pose(f"pose {name!r}", entries, kinds) for name, entries in file.pose.items()},
                description=file.description,
                setting=file.setting,
                up=file.up,
                scenery=_visuals("scenery", file.scenery, file.colours, folder),
                provenance=tuple(Provenance(entry.values, entry.status, entry.source) for entry in file.provenance),
                notes=tuple(file.notes),
            )
        )


def _link(table: LinkTable, colours: Mapping[str, Colour], folder: Path) -> Link:
    with within(f"link {table.name!r}"):
        visuals = _visuals("visual", table.visual, colours, folder)
    if (tensor := table.inertia) is None:
        return Link(table.name, table.mass, table.com, visuals=visuals)
    inertia = (tensor.xx, tensor.yy, tensor.zz, tensor.xy, tensor.xz, tensor.yz)
    return Link(table.name, table.mass, table.com, inertia, visuals)


def _visuals(kind: str, tables: list[VisualTable], colours: Mapping[str, Colour], folder: Path) -> tuple[Visual, ...]:
    visuals = []
    for number, table in enumerate(tables, 1):
        with within(f"{kind} number {number}"):
            visuals.append(read_visual(table, colours, folder))
    return tuple(visuals)


def _joint(table: JointTable) -> Joint:
    with within(f"joint {table.name!r}"):
        origin, child_origin = _placements(table)
        stops = read_measure(table, "stops_{}", None, table.type)
        mimic = table.mimic
        return Joint(
            name=table.name,
            kind=table.type,
            parent=table.parent,
            child=table.child,
            origin=origin,
            axis=table.axis,
            child_origin=child_origin,
            limits=read_measure(table, "limits_{}", stops or UNLIMITED, table.type),
            stops=stops,
            drive=read_drive(table),
            mimic=Mimic(mimic.leader, mimic.multiplier, read_measure(mimic, "offset_{}", 0.0, table.type))
            if mimic
            else None,
        )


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
    return (
        Placement(table.xyz, read_measure(table, "rpy_{}", ZERO)),
        Placement(table.child_xyz, read_measure(table, "child_rpy_{}", ZERO)),
    )


def _dh_row(table: DhTable) -> DhRow:
    require_point("the DH row", (table.d, table.a))
    return DhRow(table.d, table.a, read_measure(table, "alpha_{}", 0.0), read_measure(table, "theta_{}", 0.0))


def _frame(table: FrameTable) -> Frame:
    with within(f"frame {table.name!r}"):
        return Frame(table.name, table.link, Placement(table.xyz, read_measure(table, "rpy_{}", ZERO)))


def read_pose(place: str, entries: Mapping[str, float], kinds: Mapping[str, JointKind]) -> dict[str, float]:
    """Return positions by joint, from keys such as ``elbow_deg``."""
    positions: dict[str, float] = {}
    with within(place):
        for key, value in entries.items():
            joint, _, unit = key.rpartition("_")
            if joint not in kinds or unit not in UNITS["fixed"]:
                if key in kinds:
                    raise MetError(f"the key {key!r} has no unit; write {key}_{UNITS[kinds[key]][0]}")
                raise unknown_name("key", key, [f"{known}_{UNITS[kind][0]}" for known, kind in kinds.items()])
            if unit not in UNITS[kinds[joint]]:
                raise MetError(f"{key} does not suit a {kinds[joint]} joint; give {joint}_{UNITS[kinds[joint]][0]}")
            if joint in positions:
                raise MetError(f"joint {joint!r} is given in two units; keep one")
            positions[joint] = math.radians(value) if unit == "deg" else value
    return positions

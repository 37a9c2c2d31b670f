"""Reading a manipulator from URDF or xacro."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from met_gui.errors import MetError, within
from met_gui.model.checks.structure import frame_links
from met_gui.model.checks.validation import validate
from met_gui.model.limits import MOST_LINKS
from met_gui.model.manipulator import Frame, Manipulator, Provenance
from met_gui.model.notes import Remarks
from met_gui.model.tool_choice import choose_tool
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
    named = (each.get("name", "") for each in robot.iter("met:tool"))  # as MET's export writes it
    tool = next(filter(frame_links(arm).__contains__, named), None) or choose_tool(arm)
    return replace(arm, tool=tool, notes=(*remarks.sentences(), *arm.notes))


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

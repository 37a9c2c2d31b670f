"""Adding, removing and renaming joints and links, and attaching another model. Whatever names them is kept in step."""

import itertools
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from met_gui.errors import MetError
from met_gui.files.toml_document import Data, get_at, plain
from met_gui.model.editing.changes import written_data
from met_gui.model.editing.links import PLACEMENT_KEYS, give_plain_shapes, place, placements, pose_of, thickness, tidy
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.mass_properties import DENSITIES
from met_gui.model.toml.parts import undotted

DH_KEYS = ("standard_dh", "modified_dh")
_UNIT = re.compile(r"_(deg|rad|m)(_s2?)?$")
_FRAME_KEYS = {
    "joint": ("parent", "child"),
    "frame": ("link",),
    "port": ("frame",),
    **dict.fromkeys(("constraint", "spring", "torque"), ("frame", "other")),
}
_PAIRS = ("intended", "left_out")


def free_name(stem: str, taken: Collection[str], first: int = 1) -> str:
    return next(name for k in itertools.count(first) if (name := f"{stem}_{k}") not in taken)


def names_of(data: Data, *kinds: str) -> list[str]:
    return [each.get("name", "") for kind in kinds for each in data.get(kind) or ()]


def _drive_tables(data: Data) -> Iterator[Data]:
    for joint in data.get("joint", []):
        yield from (joint, *joint.get("freedom", {}).values())


def _rekey(data: Data, joint: str, new: str | None) -> None:
    """Rename a joint wherever it is a key or a leader, or with None drop it there."""

    def is_part(name: str) -> bool:
        """Such as "wrist.x" of "wrist", unless another joint is called that."""
        return name == joint or (name.rpartition(".")[0] == joint and name not in names_of(data, "joint"))

    def renamed(entries: Data, *, has_unit: bool) -> Data:
        flat = undotted(entries)
        own = {key for key in flat if is_part(key.rpartition("_")[0] if has_unit else key)}
        return (
            {f"{new}{k[len(joint) :]}" if k in own else k: v for k, v in flat.items() if new or k not in own}
            if own
            else entries
        )

    for name, pose in data.get("pose", {}).items():
        data["pose"][name] = renamed(pose, has_unit=True)
    for table in _drive_tables(data):
        if coupled := get_at(table, ("gearbox", "coupled")):
            table["gearbox"]["coupled"] = renamed(coupled, has_unit=False) or None
        if (mimic := table.get("mimic")) and is_part(mimic["leader"]):
            table["mimic"] = mimic | {"leader": new + mimic["leader"][len(joint) :]} if new else None


def _require_free(new: str | None, taken: Collection[str]) -> str:
    if not new or new in taken:
        raise MetError(f"the name {new!r} is taken; choose another" if new else "it needs a name; type one")
    return new


def rename_joint(data: Data, old: str, new: str | None) -> None:
    if new != old:
        get_at(data, ("joint", old))["name"] = _require_free(new, names_of(data, "joint"))
        _rekey(data, old, new)


def rename_frame(data: Data, old: str, new: str | None) -> None:
    """A link is a frame too."""
    if new == old:
        return
    _require_free(new, names_of(data, "link", "frame"))
    places = [(table, key) for kind, keys in _FRAME_KEYS.items() for table in data.get(kind, []) for key in keys]
    places += [(table, "name") for kind in ("link", "frame") for table in data.get(kind, [])]
    for table, key in [*places, (data, "tool")]:
        if table.get(key) == old:
            table[key] = new
    for pair in (pair for key in _PAIRS for pair in get_at(data, ("contact", key), [])):
        pair[:] = [new if name == old else name for name in pair]


def set_joint_type(data: Data, name: str, kind: str) -> None:
    """Values in units that the new type cannot have are dropped."""
    joint = get_at(data, ("joint", name))

    def drop_unsuitable(table: Data) -> None:
        for key, value in list(table.items()):
            if key in PLACEMENT_KEYS:
                continue
            if isinstance(value, dict):
                drop_unsuitable(value)
            elif (unit := _UNIT.search(key)) and (unit[1] == "m") != (kind == "prismatic"):
                del table[key]

    if kind != joint.get("type", "revolute"):
        joint["type"] = None if kind == "revolute" else kind
        _rekey(data, name, None)
        if kind != "fixed":
            drop_unsuitable(joint)


def keep_poses_within(data: Data, name: str) -> None:
    """Bring each named pose inside a joint's limits."""
    joint = get_at(data, ("joint", name))
    for unit in (unit for unit in ("deg", "m") if joint.get(f"limits_{unit}")):
        lower, upper = joint[f"limits_{unit}"]
        for pose in data.get("pose", {}).values():
            for key, size in {f"{name}_{unit}": 1.0, f"{name}_rad": math.radians(1.0)}.items():
                if key in pose:
                    pose[key] = min(max(pose[key], lower * size), upper * size)


def _carried_by(data: Data, link: str) -> list[Data]:
    return [each for each in data.get("joint", []) if each["parent"] == link]


def add_joint(data: Data, link: str, tool: str, folder: Path) -> str:
    """Put a joint and a plain link between a link and what it carries, and return the new link's name."""
    joints, carried, radius = data.setdefault("joint", []), _carried_by(data, link), thickness(data, link)
    carried = [each for each in carried if each.get("type") != "fixed"] or carried
    carrier = next((each for each in joints if each["child"] == link), None)
    number, length = len(joints) + 1, float(f"{6 * radius:.1g}")
    child = free_name("link", names_of(data, "link", "frame"), number)
    new: Data = {"name": free_name("joint", names_of(data, "joint"), number), "parent": link, "child": child}
    frame = next((each for each in data.get("frame", []) if (each["name"], each["link"]) == (tool, link)), None)
    follower = carried[0] if len(carried) == 1 else None if carried else frame
    if dh := next((key for key in DH_KEYS for each in (carrier, follower) if each and key in each), None):
        new[dh] = {"d": length}
    else:
        place(new, (placements(follower)[0] if "child" in follower else pose_of(follower)) if follower else np.eye(4))
        if follower and not follower.keys() & set(DH_KEYS):
            follower.update(xyz=[0, 0, length], rpy_deg=None, rpy_rad=None)
    if follower:
        follower["parent" if "child" in follower else "link"] = child
    elif tool == link:
        data["tool"] = child
    joints.insert(joints.index(carrier) + 1 if carrier else 0, new | {"limits_deg": [-170, 170]})
    data["link"].insert(names_of(data, "link").index(link) + 1, {"name": child})
    give_plain_shapes(data, child, radius, DENSITIES["Hollow link"], folder)
    return child


def remove_joint(data: Data, name: str, *, and_beyond: bool = False) -> None:
    """Remove a joint and its link. What that carried takes the joint's place, unless it goes too."""
    joint = get_at(data, ("joint", name))
    link, parent = joint["child"], joint["parent"]
    while and_beyond and (beyond := _carried_by(data, link)):
        leaf = beyond[0]
        while beyond := _carried_by(data, leaf["child"]):
            leaf = beyond[0]
        remove_joint(data, leaf["name"], and_beyond=True)
    frames = [each for each in data.get("frame", []) if each["link"] == link]
    carried, (origin, child_origin) = _carried_by(data, link), placements(joint)
    for each in (*carried, *frames):
        each["parent" if "child" in each else "link"] = parent
        if not (each.keys() & set(DH_KEYS) or (joint.keys() & set(DH_KEYS) and "link" in each)):
            pose = origin @ child_origin @ pose_of(each)
            if (len(carried) == 1 and each is carried[0]) or (not carried and each["name"] == data.get("tool")):
                pose[:3, 3] = origin[:3, 3]
            place(each, pose)
    data["joint"].remove(joint)
    data["link"].remove(get_at(data, ("link", link)))
    _rekey(data, name, None)
    if data.get("tool") == link:
        data["tool"] = parent
    for key in (key for key in _PAIRS if get_at(data, ("contact", key))):
        data["contact"][key] = [pair for pair in data["contact"][key] if link not in pair] or None


def _palm(model: Manipulator) -> str:
    """Return the model's tool, or if that is on one of several fingers, the link where they part."""
    carriers = {joint.child: joint for joint in model.joints}

    def way_to(link: str) -> list[Joint]:
        way = []
        while link in carriers:
            way.append(carriers[link])
            link = way[-1].parent
        return way[::-1]

    way, shared = way_to(model.frame(model.tool).link), []
    for other in (way_to(joint.child) for joint in model.joints if joint.kind != "fixed" and joint not in way):
        shared.append(sum(a is b for a, b in zip(way, other, strict=False)))
    beyond = way[min(shared, default=len(way)) :]
    return beyond[0].parent if any(joint.kind != "fixed" for joint in beyond) else model.tool


def attach(data: Data, model: Manipulator, tool: Manipulator, folder: Path) -> str:
    """Fix another model's root to the tool's frame, and make its tool the tool. Return the name of its root."""
    part: Data = written_data(tool, folder) | {"tool": _palm(tool)}
    mount = model.frame(model.tool)
    for kinds, rename in ((("link", "frame"), rename_frame), (("joint",), rename_joint)):
        taken = {"world", *names_of(data, *kinds)}
        for name in (name for name in names_of(part, *kinds) if name in taken):
            rename(part, name, free_name(name, {*taken, *names_of(part, *kinds)}, 2))
    root = names_of(part, "link")[tool.links.index(tool.root)]
    name = free_name("mount", [*names_of(data, "joint"), *names_of(part, "joint")])
    joint: Data = {"name": name, "type": "fixed", "parent": mount.link, "child": root}
    place(joint, mount.origin.matrix())
    part["joint"] = [joint, *part.get("joint", [])]
    for kind in ("joint", "link", "frame", "constraint", "spring", "torque", "provenance", "notes"):
        if kind in part:
            data.setdefault(kind, []).extend(part[kind])
    for key in (key for key in _PAIRS if get_at(part, ("contact", key))):
        data.setdefault("contact", {}).setdefault(key, []).extend(part["contact"][key])
    if home := get_at(part, ("pose", "home")):
        data.setdefault("pose", {}).setdefault("home", {}).update(plain(home))
    data["tool"] = part["tool"]
    return root


def add_tool_frame(data: Data, link: str) -> None:
    taken = names_of(data, "link", "frame")
    data["tool"] = free_name("tool", taken, 2) if "tool" in taken else "tool"
    data.setdefault("frame", []).append({"name": data["tool"], "link": link})


def written_pose(model: Manipulator, pose: dict[str, float]) -> Data:
    """Return the table of a named pose, in hundredths of a degree as far as the limits allow."""
    table = {}
    for joint in (each for each in model.moving_joints if not each.mimic):
        unit, size, digits = ("m", 1.0, 4) if joint.kind == "prismatic" else ("deg", math.radians(1.0), 2)
        position, step = joint.clamp(pose.get(joint.name, 0.0)), 10.0**-digits
        near = tidy(round(position / size, digits) + k * step for k in (0, -1, 1))
        table[f"{joint.name}_{unit}"] = next((x for x in near if joint.clamp(x * size) == x * size), position / size)
    return table

"""An arm with its base, beams and payloads, as one plain tree that the same recursions serve.

Its coordinates are the arm's joints, the base's six, six for each payload, and three for each beam element.
They keep their places whichever of them are in use.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from met_gui.dynamics.beams import BEAM_FREEDOMS, BeamAxis, segments
from met_gui.dynamics.tree import Tree, build_tree, frame_names
from met_gui.errors import MetError, unknown_name
from met_gui.model.geometry import Placement, inertia_tensor
from met_gui.model.manipulator import Frame, Joint, Link, Manipulator, with_freedoms
from met_gui.model.structure import PAYLOAD_FRAMES, WORLD, Base, Payload

_OWN = "\0"  # in the names made here, which no file can spell
_GROUND = f"{_OWN}ground"


def segment_name(link: str, number: int) -> str:
    """Return the link of an assembled model that is a segment of a flexible one. All share its frame while straight."""
    return f"{link}{_OWN}{number}" if number else link


@cache
def _free_joint(name: str, child: str) -> Joint:
    return with_freedoms(Joint(f"{_OWN}{name}", "free", _GROUND, child, passive=True))


class Assembly:
    def __init__(self, arm: Manipulator) -> None:
        self.arm = arm
        self.beams = {link.name: BeamAxis.of(link.beam) for link in arm.links if link.beam}
        own = frame_names(arm)
        self._frames = [*own, _GROUND, *(_OWN + name for name in PAYLOAD_FRAMES)]
        spare = {name: len(own) + index for index, name in enumerate((WORLD, *PAYLOAD_FRAMES))}
        self.frame_indices = spare | {name: index for index, name in enumerate(own)}  # the model's names come first
        self.frame_names = [*own, WORLD, *PAYLOAD_FRAMES]
        self.world_frame, self.first_payload_frame = len(own), len(own) + 1
        self.segment_frames: dict[str, range] = {}  # of each flexible link, after all that have names
        self.frame_count = len(self.frame_names)
        for link, axis in self.beams.items():
            self.segment_frames[link] = range(self.frame_count, self.frame_count + len(axis.hinges) + 1)
            self.frame_count = self.segment_frames[link].stop
        self.base_at = len(arm.moving_joints)
        self.payloads_at = self.base_at + 6
        self.beams_at = self.payloads_at + 6 * len(PAYLOAD_FRAMES)
        self.size = self.beams_at + 3 * sum(len(axis.hinges) for axis in self.beams.values())

    def frame_index(self, name: str | None) -> int:
        """Return a frame's place in the trees; ``None`` is the tool."""
        name = self.arm.tool if name is None else name
        if not isinstance(name, str) or name not in self.frame_indices:
            raise unknown_name("frame", name, self.frame_indices)
        return self.frame_indices[name]

    def assembled_name(self, frame: str | None) -> str:
        """Return what the assembled model calls a frame."""
        return self._frames[self.frame_index(frame)]

    def beam_coordinates(self, link: str) -> range:
        start = self.beams_at
        for name, axis in self.beams.items():
            if name == link:
                return range(start, start + 3 * len(axis.hinges))
            start += 3 * len(axis.hinges)
        raise unknown_name("flexible link", link, self.beams)

    def require_floatable(self, vehicle: Base) -> None:
        """Refuse a base that a joint could spin up without limit."""
        ground = build_tree(self.arm).bodies[0]
        inertia = inertia_tensor(ground["inertia"]) + inertia_tensor(vehicle.inertia)
        if not (ground["mass"] + vehicle.mass > 0.0 and np.trace(inertia) > 0.0):
            raise MetError(
                f"the base cannot float: the root link {self.arm.root.name!r} has no mass or no inertia; "
                "give the base a vehicle that has both"
            )

    def model(self, vehicle: Base | None = None, payloads: Sequence[Payload | None] = ()) -> Manipulator:
        """Return the whole as a model in which every coordinate is a joint, for a ``Mechanism``."""
        return self._assemble(True, True, vehicle or Base(), payloads)

    def tree(self, *, moving_base: bool, flexible: bool) -> Tree:
        """Return a tree without the vehicle's mass. The payloads' bodies come last, and have none either."""
        coordinates = {joint.name: index for index, joint in enumerate(self.model().moving_joints)}
        segments = [
            segment_name(link, number * flexible)
            for link, frames in self.segment_frames.items()
            for number in range(len(frames))
        ]
        return build_tree(self._assemble(moving_base, flexible, Base(), ()), coordinates, self._frames + segments)

    def _assemble(
        self, moving_base: bool, flexible: bool, vehicle: Base, payloads: Sequence[Payload | None]
    ) -> Manipulator:
        arm, root = self.arm, self.arm.root.name
        links = [*arm.links, Link(_GROUND), Link(f"{_OWN}vehicle", vehicle.mass, vehicle.com, vehicle.inertia)]
        mount = _free_joint("base", root) if moving_base else Joint(f"{_OWN}base", "fixed", _GROUND, root)
        joints, frames = (
            [*arm.joints, mount, Joint(f"{_OWN}vehicle", "fixed", root, f"{_OWN}vehicle")],
            list(arm.frames),
        )
        for index, name in enumerate(PAYLOAD_FRAMES):
            payload = (payloads[index] if index < len(payloads) else None) or Payload()
            links.append(Link(_OWN + name, payload.mass, payload.com, payload.inertia))
            joints.append(_free_joint(name, _OWN + name))
        for name, axis in self.beams.items() if flexible else ():
            _bend(name, axis, links, joints, frames)
        return Manipulator(arm.name, tuple(links), tuple(joints), arm.tool, tuple(frames), arm.gravity)


def _bend(name: str, axis: BeamAxis, links: list[Link], joints: list[Joint], frames: list[Frame]) -> None:
    """Replace a link by its segments, and move what rides on it to the segment that is there."""

    def carrier(origin: Placement) -> str:
        return segment_name(name, axis.segment_at(np.array(origin.xyz)))

    joints[:] = [replace(j, parent=carrier(j.origin)) if j.parent == name else j for j in joints]
    frames[:] = [replace(f, link=carrier(f.origin)) if f.link == name else f for f in frames]
    place = next(index for index, link in enumerate(links) if link.name == name)
    pieces = [
        Link(segment_name(name, number), mass, tuple(com.tolist()), inertia)
        for number, (mass, com, inertia) in enumerate(segments(links[place], axis))
    ]
    links[place] = pieces[0]
    links += pieces[1:]
    for inner, outer, distance in zip(pieces, pieces[1:], axis.hinges, strict=False):
        hinge = axis.start + distance * axis.axes[:, 0]
        there, back = Placement(tuple(hinge.tolist())), Placement(tuple((-hinge).tolist()))
        joint = Joint(outer.name, "revolute", inner.name, outer.name, there, child_origin=back, passive=True)
        freedoms = (
            replace(joint, name=f"{outer.name}.{freedom}", axis=tuple(direction))
            for freedom, direction in zip(BEAM_FREEDOMS, axis.axes.T.tolist(), strict=True)
        )
        joints.append(replace(joint, kind="universal", freedoms=tuple(freedoms)))

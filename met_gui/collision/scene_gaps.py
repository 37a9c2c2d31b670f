"""How near the things of a scene are to the arm and to each other, at the start of a run."""

from dataclasses import replace
from typing import NamedTuple

from numpy.typing import ArrayLike

from met_gui.collision.clearance import Clearance, shown_distance
from met_gui.collision.proximity import TOUCHING
from met_gui.dynamics.mechanism import Mechanism
from met_gui.model.contact import ANYTHING, FLOOR, VEHICLE
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator, starting_payloads
from met_gui.model.scene import without_scene
from met_gui.model.structure import PAYLOAD_FRAMES


class SceneGap(NamedTuple):
    thing: str
    other: str  # by the name that an intended touch takes
    distance: float  # [m]; negative if they overlap
    points: Array  # (2, 3): the nearest point of each
    with_arm: bool  # the other is one of its links

    @property
    def is_overlap(self) -> bool:
        return self.distance < -TOUCHING

    @property
    def is_touch(self) -> bool:
        return self.distance <= TOUCHING

    def __str__(self) -> str:
        other = f"the arm's {self.other}" if self.with_arm else f"the {FLOOR}" if self.other == FLOOR else self.other
        if self.is_overlap:
            return f"{self.thing} overlaps {other} by {shown_distance(-self.distance)}"
        if self.is_touch:
            return f"{self.thing} touches {other}, which is not declared"
        return f"{self.thing} is {shown_distance(self.distance)} from {other}"


def scene_gaps(model: Manipulator, q: ArrayLike) -> list[SceneGap]:
    """Return the gaps of what a scene added, nearest first. A pair that may touch is listed only if it overlaps."""
    names = {frame: payload.name for frame, (payload, _) in zip(PAYLOAD_FRAMES, starting_payloads(model), strict=False)}
    names |= {f"the {name}": name for name in (FLOOR, VEHICLE)}
    links, intended, found = {link.name for link in model.links}, [{*pair} for pair in model.contact.intended], []
    for gap in Clearance(Mechanism(replace(model, contact=without_scene(model).contact)), loose=True).gaps(q):
        pair = names.get(gap.first, gap.first), names.get(gap.second, gap.second)
        thing, other = pair if pair[0] in model.scene_things else pair[::-1]
        own = SceneGap(thing, other, gap.distance, gap.points, other in links)
        may_touch = any(each in intended for each in ({thing, other}, {thing, ANYTHING}, {other, ANYTHING}))
        if thing in model.scene_things and (own.is_overlap or not may_touch):
            found.append(own)
    return found

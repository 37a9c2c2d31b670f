"""Misspelt tags and attributes. URDF lets a file hold anything, so a slip would otherwise drop a value in silence."""

import difflib
from collections.abc import Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element

from met_gui.errors import MetError
from met_gui.model.remarks import Remarks

_SHAPE_PARTS = ("origin", "geometry", "material")
_CHILDREN = {
    "robot": ("link", "joint", "material", "transmission"),
    "link": ("inertial", "visual", "collision"),
    "inertial": ("origin", "mass", "inertia"),
    "visual": _SHAPE_PARTS,
    "collision": _SHAPE_PARTS,
    "geometry": ("box", "cylinder", "sphere", "capsule", "mesh"),
    "material": ("color", "texture"),
    "joint": ("parent", "child", "origin", "axis", "limit", "dynamics", "mimic"),
    "transmission": ("joint", "actuator", "mechanicalReduction"),
    "actuator": ("mechanicalReduction",),
}
_ATTRIBUTES = {
    "origin": ("xyz", "rpy", "quat_xyzw"),
    "axis": ("xyz",),
    "limit": ("lower", "upper", "effort", "velocity", "acceleration", "deceleration", "drake:acceleration"),
    "dynamics": ("damping", "friction"),
    "mimic": ("joint", "multiplier", "offset"),
    "inertia": ("ixx", "iyy", "izz", "ixy", "ixz", "iyz"),
    "mesh": ("filename", "scale"),
}


def check_spelling(element: Element, remarks: Remarks) -> None:
    """Note each name below ``element`` that is nearly one of URDF's; refuse one that differs only in its case."""
    for written, meant in _slips(element):
        if written.casefold() == meant.casefold():
            raise MetError(f"URDF is case-sensitive; write {meant} in place of {written}")
        remarks.add("URDF has no {}, so MET ignores what is written there.", f"{written} (is {meant} meant?)")


def _slips(element: Element) -> Iterator[tuple[str, str]]:
    for attribute in element.attrib:
        if meant := _nearest(attribute, _ATTRIBUTES.get(element.tag, ())):
            yield f"<{element.tag} {attribute}>", f"<{element.tag} {meant}>"
    known = _CHILDREN.get(element.tag, ())
    for child in element:
        if child.tag in known:
            yield from _slips(child)
        elif meant := _nearest(child.tag, known):
            yield f"<{child.tag}>", f"<{meant}>"


@lru_cache(maxsize=1024)
def _nearest(name: str, known: tuple[str, ...]) -> str | None:
    if name in known:
        return None
    by_folded = {candidate.casefold(): candidate for candidate in known if abs(len(candidate) - len(name)) <= 2}
    # One wrong letter in "xyz" leaves two thirds of it.
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.65 if len(name) <= 3 else 0.8)
    return by_folded[nearest[0]] if nearest else None

"""Parsing URDF's XML, reading its attributes and finding misspelt names. No NumPy, so xacro's process starts fast."""

import difflib
import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from met_gui.errors import MetError
from met_gui.model.notes import Remarks

MAX_XML_BYTES = 20_000_000

# Stricter than float(), which also takes "1_0" and "nan".
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
# XML allows nothing before its declaration, but ROS's reader does. Swapping the two keeps the lines' numbers.
_LATE_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml\s[^>]*>)")
_LONGEST_QUOTE = 80
_ENTITY = re.compile(r"&([^#&;]+);")
_XACRO_DIRECTIVES = ("macro", "include", "property", "arg", "if", "unless", "insert_block", "call", "element")
_OTHER_FORMATS = {"sdf": "SDF", "COLLADA": "a COLLADA mesh", "launch": "a ROS launch file"}


def read_xml_bytes(path: Path) -> bytes:
    """Return the file's bytes; the parser decodes them."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_XML_BYTES + 1)
    except OSError as error:
        raise MetError(f"cannot read the file ({error.strerror}); check its permissions") from error
    if len(content) > MAX_XML_BYTES:
        raise MetError(f"the file is larger than the limit of {MAX_XML_BYTES // 10**6} MB; check that it is a model")
    if not content.strip():
        raise MetError("the file is empty; export it again")
    return _LATE_DECLARATION.sub(rb"\2\1", content)


def parse_xml(content: bytes) -> Element:
    """Return the root element. As in urdfdom, a prefix is part of a name and need not be declared."""
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.ExternalEntityRefHandler = lambda *_: 0  # an error; by default that part of the arm would be skipped
    parser.EntityDeclHandler = _entity_guard(content)
    parser.specified_attributes = True  # a DTD's default would be copied to every element
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: an encoding that expat lacks
        raise malformed_xml(error) from error
    return builder.close()


def _entity_guard(content: bytes) -> Callable[..., None]:
    """Return a handler that refuses, as it is declared, an entity that could swell the text past the limit."""
    lengths = dict.fromkeys(("amp", "lt", "gt", "quot", "apos"), 1.0)
    most_uses = content.count(b"&")

    def declare(name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if value is None or is_parameter:
            return
        length = len(value) + sum(lengths.get(inner, math.inf) for inner in _ENTITY.findall(value))
        if length * most_uses > MAX_XML_BYTES:
            raise MetError(f"the XML entity {name[:_LONGEST_QUOTE]!r} may expand too far; write its text out instead")
        lengths.setdefault(name, length)

    return declare


def require_plain_robot(root: Element, remarks: Remarks) -> None:
    if root.tag != "robot":
        kind = _OTHER_FORMATS.get(root.tag, "not URDF")
        raise MetError(f"this is {kind}: it begins with <{root.tag}>, not <robot>; open the arm's URDF or xacro file")
    parts = [part for part in root if part.tag.startswith("xacro:") or part.tag in ("link", "joint")]
    tags = [element.tag for part in parts for element in part.iter() if element.tag.startswith("xacro:")]
    for tag in tags:
        if tag.removeprefix("xacro:") in _XACRO_DIRECTIVES or root.find("link") is None:
            raise MetError(f"<{tag}> is xacro, not URDF; give the file a name that ends in .xacro")
        remarks.add("Calls of macros that the file does not define are ignored, as in ROS: {}.", f"<{tag}>")


def drawn_tag(robot: Element) -> str:
    """Return "visual" or "collision". A link without visuals is usually meant to be unseen, unless all are so."""
    return "visual" if robot.find("link/visual/geometry/*") is not None else "collision"


def malformed_xml(error: Exception) -> MetError:
    return MetError(f"the XML is broken ({error}); correct it there, and save the file as UTF-8")


def required_text(element: Element, attribute: str) -> str:
    text = element.get(attribute, "")
    if not text.strip():
        raise MetError(f'a <{element.tag}> has no {attribute}; add {attribute}="…" to it')
    return text


def required_child(element: Element, tag: str) -> Element:
    child = element.find(tag)
    if child is None:
        raise MetError(f"<{element.tag}> has no <{tag}>; add one")
    return child


def parse_numbers(text: str, count: int, label: str, *, infinite: bool = False) -> list[float]:
    """Return exactly ``count`` numbers. ``label`` names the text in a refusal."""
    words = text.split()
    if len(words) == count and all(_NUMBER.fullmatch(word) for word in words):
        values = [float(word) for word in words]
        if infinite or all(map(math.isfinite, values)):
            return values
    if "${" in text or "$(" in text:
        advice = "that is a xacro expression, so give the file a name that ends in .xacro"
    elif "," in text:
        advice = "write a decimal point, not a comma, and put only spaces between numbers"
    else:
        advice = "write " + ("one finite number" if count == 1 else f"{count} finite numbers with spaces between them")
    raise MetError(f"{label} is {text[:_LONGEST_QUOTE]!r}; {advice}")


def numbers(element: Element, attribute: str, count: int, *, infinite: bool = False) -> list[float]:
    return parse_numbers(required_text(element, attribute), count, f"<{element.tag}> {attribute}", infinite=infinite)


def number(element: Element | None, attribute: str, default: float, *, infinite: bool = False) -> float:
    if element is None or attribute not in element.attrib:
        return default
    return numbers(element, attribute, 1, infinite=infinite)[0]


def required_number(element: Element, attribute: str) -> float:
    return numbers(element, attribute, 1)[0]


# URDF lets a file hold anything, so a misspelt name would drop a value in silence if it were not looked for.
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
    "dynamics": ("damping", "friction", "armature"),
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

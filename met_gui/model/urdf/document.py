"""URDF's XML: parsing it, and reading numbers and placements from its attributes."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from met_gui.errors import MetError
from met_gui.model.geometry import IDENTITY, ZERO, Placement, Vector

MAX_XML_BYTES = 20_000_000

# Stricter than float(), which also takes "1_0" and "nan".
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII | re.IGNORECASE)
# XML allows nothing before its declaration, but ROS's reader does. Swapping the two keeps the lines' numbers.
_LATE_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml\s[^>]*>)")
_LONGEST_QUOTE = 80


def read_xml_bytes(path: Path) -> bytes:
    """Return the file's bytes; the parser decodes them. Raises OSError if the file cannot be read."""
    with path.open("rb") as stream:
        content = stream.read(MAX_XML_BYTES + 1)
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
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: an encoding that expat lacks
        raise malformed_xml(error) from error
    return builder.close()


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


def vector(element: Element | None, attribute: str, default: Vector) -> Vector:
    if element is None or attribute not in element.attrib:
        return default
    x, y, z = numbers(element, attribute, 3)
    return x, y, z


def placement(element: Element | None) -> Placement:
    """Return what an <origin> says."""
    if element is None:
        return IDENTITY
    xyz = vector(element, "xyz", ZERO)
    if "quat_xyzw" not in element.attrib:
        return Placement(xyz, vector(element, "rpy", ZERO))
    quaternion = numbers(element, "quat_xyzw", 4)
    length = math.hypot(*quaternion)
    if "rpy" in element.attrib or not 0.0 < length < math.inf:
        raise MetError(f"<{element.tag}> needs either rpy or a quat_xyzw of length 1; keep one")
    x, y, z, w = (entry / length for entry in quaternion)
    cross = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    pose = np.eye(4)
    pose[:3, :3] += 2.0 * (w * cross + cross @ cross)
    return Placement(xyz, Placement.from_matrix(pose).rpy)

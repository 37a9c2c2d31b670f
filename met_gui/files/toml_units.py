"""Keys that carry their unit. Each ``_deg`` key has a ``_rad`` twin, and one in ``_m`` where a joint may slide.

A key is named here with ``{}`` in the unit's place, such as ``"rate_limit_{}_s"``.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

from met_gui.errors import MetError
from met_gui.files.toml_file import Table

JointKind = Literal["revolute", "prismatic", "fixed", "universal", "spherical", "planar", "free"]

# A joint may be made fixed for a while without rewriting its other keys.
UNITS: dict[JointKind, tuple[str, ...]] = {
    "revolute": ("deg", "rad"),
    "prismatic": ("m",),
    "fixed": ("deg", "rad", "m"),
}


def read_measure(table: Table, key: str, default: Any = None, kind: JointKind = "revolute") -> Any:
    """Return the number or tuple that the table gives in any of the key's units, in radians or metres."""
    given = [unit for unit in UNITS["fixed"] if getattr(table, key.format(unit), None) is not None]
    if len(given) > 1:
        raise MetError(f"{key.format(given[0])} and {key.format(given[1])} are both given; keep one")
    if not given:
        return default
    if given[0] not in UNITS[kind]:
        raise MetError(f"{key.format(given[0])} does not suit a {kind} joint; give {key.format(UNITS[kind][0])}")
    value = getattr(table, key.format(given[0]))
    return _each(math.radians, value) if given[0] == "deg" else value


def written_measure(value: float | tuple[float, ...], kind: JointKind, *, exact: bool) -> tuple[str, object]:
    """Return the unit and the value to write. With ``exact``, radians stay where degrees would change a bit."""
    if kind == "prismatic":
        return "m", value
    degrees = _each(_tidy_degrees, value)
    if exact and _each(math.radians, degrees) != value:
        return "rad", value
    return "deg", degrees


def _tidy_degrees(angle: float) -> float:
    return float(f"{math.degrees(angle):.15g}")  # 30, not 29.999999999999996


def _each(convert: Callable[[float], float], value: float | tuple[float, ...]) -> float | tuple[float, ...]:
    return tuple(map(convert, value)) if isinstance(value, tuple) else convert(value)

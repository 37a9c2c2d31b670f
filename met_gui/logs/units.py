"""The units that a log's columns come in, and finding one in a heading."""

import math
import re

from met_gui.errors import MetError

SI = "SI"  # the numbers are in the SI unit of whatever they measure

_TURN = 2.0 * math.pi
_ANGLES = {"rad": 1.0, "deg": math.radians(1.0), "mrad": 1e-3, "rev": _TURN}
_LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "µm": 1e-6, "in": 0.0254}
# Each SI unit, with the size of the units that convert to it.
UNITS: dict[str, dict[str, float]] = {
    "s": {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0},
    "rad": _ANGLES,
    "m": _LENGTHS,
    "rad/s": {f"{name}/s": size for name, size in _ANGLES.items()} | {"rpm": _TURN / 60.0},
    "m/s": {f"{name}/s": size for name, size in _LENGTHS.items()},
    "N·m": {"N·m": 1.0, "mN·m": 1e-3, "N·mm": 1e-3, "N·cm": 1e-2, "kN·m": 1e3, "lbf·in": 0.1129848290276167},
    "N": {"N": 1.0, "mN": 1e-3, "kN": 1e3, "lbf": 4.4482216152605},
    "A": {"A": 1.0, "mA": 1e-3},
}
_OTHER_SPELLINGS = {
    "s": "sec secs second seconds",
    "ms": "msec millis millisecond milliseconds",
    "µs": "us usec micros microsecond microseconds",
    "ns": "nsec nanos nanosec nanosecond nanoseconds",
    "min": "minute minutes",
    "h": "hour hours",
    "rad": "radian radians",
    "deg": "° º degree degrees",
    "rev": "revs turn turns revolutions",
    "m": "metre metres meter meters",
    "µm": "um",
    "deg/s": "°/s dps",
    "rev/s": "turn/s turns/s",
    "A": "amp amps",
}
_SI_UNIT = {name: si_unit for si_unit, sizes in UNITS.items() for name in sizes}
_BRACKETED = re.compile(r"(.*)[\[(]([^\[\]()]*)[\])]", re.DOTALL)
_SEPARATOR = re.compile(r"[\s_/]+")
_NOT_AS_A_SUFFIX = ("in", "min", "h", "turn", "second")  # these end names for other reasons


def _folded(unit: str) -> str:
    return re.sub(r"[\s·*.⋅-]", "", re.sub(r"(/|_|_per_)s(ec)?$", "/s", unit.casefold()))


_SPELLINGS = {_folded(name): name for name in _SI_UNIT} | {
    _folded(other): name for name, others in _OTHER_SPELLINGS.items() for other in others.split()
}


def known_unit(text: str) -> str:
    """Return a unit as MET spells it, or the text itself if MET knows no such unit."""
    return _SPELLINGS.get(_folded(text), text)


def si_unit_of(unit: str) -> str:
    """Return the SI unit that a unit converts to; empty if it is not known."""
    return _SI_UNIT.get(unit, "")


def name_and_unit(heading: str) -> tuple[str, str]:
    """Split a heading such as "elbow [deg]", "elbow (deg)" or "elbow_deg". The unit is empty if there is none."""
    if (found := _BRACKETED.fullmatch(heading)) and not found[2].isdigit():  # position[0] is an index
        return found[1].rstrip(), known_unit(found[2].strip())
    for separator in list(_SEPARATOR.finditer(heading))[-3:]:
        suffix = heading[separator.end() :]
        if separator.start() and _folded(suffix) in _SPELLINGS and suffix.casefold() not in _NOT_AS_A_SUFFIX:
            return heading[: separator.start()], known_unit(suffix)
    return heading, ""


def size_in_si(heading: str, unit: str, si_units: tuple[str, ...]) -> float:
    """Return what a column is multiplied by to give one of these SI units."""
    if unit == SI:
        return 1.0
    if si_unit_of(unit) in si_units:
        return UNITS[si_unit_of(unit)][unit]
    name, choices = name_and_unit(heading)[0], [choice for each in si_units for choice in list(UNITS[each])[:2]]
    if choices[0] == "rad":
        choices[:2] = "deg", "rad"
    elif choices[0] == "m":
        choices[1] = "mm"
    problem = f"cannot be in {unit}" if unit else "has no unit"
    raise MetError(f"the column {heading!r} {problem}; head it {name} [{choices[0]}] or {name} [{choices[1]}]")

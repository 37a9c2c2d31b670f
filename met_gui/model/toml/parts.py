"""Values that several tables of a model file share: placements, bodies, poses, colours and Denavit-Hartenberg rows."""

import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar, cast

from pydantic import BeforeValidator, PlainValidator

from met_gui.files.parameters import Parameter, table_of
from met_gui.files.toml_file import Number, Table, Triple, read_measure, shown, written_measure
from met_gui.files.toml_text import Inline
from met_gui.model.geometry import IDENTITY, NO_INERTIA, ZERO, Colour, Inertia, Placement
from met_gui.model.manipulator import Joint

Entries = dict[str, object]
AnyTable = TypeVar("AnyTable", bound=Table)


def with_keys(*parameters: Parameter) -> Callable[[type[AnyTable]], type[AnyTable]]:
    """Give a table the keys of these parameters, beside its own."""
    return lambda table: cast("type[Any]", table_of(table.__name__, parameters, table))


def measure(key: str, kind: Any = float, *, slides: bool = False) -> Parameter:
    """Declare an optional key such as "offset_{}", in deg or rad, and in m too if it is for a joint that may slide."""
    return Parameter(unit="{}" if slides else "", key=key, kind=kind, default=None)


def repeated(count: int) -> BeforeValidator:
    """Let one number stand for ``count`` equal ones."""
    return BeforeValidator(lambda value: [value] * count if isinstance(value, int | float) else value)


def undotted(entries: Any) -> Any:
    """TOML takes ``wrist.x_deg`` without quotes for a table in a table."""
    if not isinstance(entries, dict):
        return entries
    flat, waiting = {}, list(reversed(entries.items()))
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict) and value:
            waiting += [(f"{key}.{inner}", member) for inner, member in reversed(value.items())]
        elif key in flat:
            raise ValueError(f"{key} is given twice, with and without quotes; keep one")
        else:
            flat[key] = value
    return flat


Pose = Annotated[dict[str, Number], BeforeValidator(undotted)]


class PlacedTable(Table):
    xyz: Triple = ZERO
    rpy_deg: Triple | None = None
    rpy_rad: Triple | None = None


class InertiaTable(Table):
    xx: Number
    yy: Number
    zz: Number
    xy: Number = 0.0
    xz: Number = 0.0
    yz: Number = 0.0


class BodyTable(Table):
    mass: Number = 0.0
    com: Triple = ZERO
    inertia: InertiaTable | None = None


def unless(value: object, default: object) -> object:
    return None if value == default else value


def table_if_any(entries: Entries) -> Entries | None:
    return entries if any(value is not None for value in entries.values()) else None


def read_placement(table: PlacedTable) -> Placement:
    return Placement(table.xyz, read_measure(table, "rpy_{}", ZERO))


def written_placement(placement: Placement, prefix: str = "", *, exact: bool) -> Entries:
    unit, angles = written_measure(placement.rpy, "revolute", exact=exact)
    return {f"{prefix}xyz": unless(placement.xyz, ZERO), f"{prefix}rpy_{unit}": angles if any(placement.rpy) else None}


def read_inertia(table: InertiaTable | None) -> Inertia:
    return (table.xx, table.yy, table.zz, table.xy, table.xz, table.yz) if table else NO_INERTIA


def written_body(mass: float, com: tuple[float, ...], inertia: Inertia) -> Entries:
    xx, yy, zz, xy, xz, yz = inertia
    tensor = Inline(xx=xx, yy=yy, zz=zz, xy=xy or None, xz=xz or None, yz=yz or None)
    return {"mass": mass or None, "com": unless(com, ZERO), "inertia": tensor if any(inertia) else None}


def _colour(value: object) -> Colour:
    if isinstance(value, str) and re.fullmatch(r"#([0-9a-fA-F]{2}){3,4}", value):
        parts = [byte / 255 for byte in bytes.fromhex(value[1:])]
    elif isinstance(value, list) and len(value) in (3, 4) and all(map(_is_share, value)):
        parts = [float(part) for part in value]
    else:
        raise ValueError(f'{shown(value)} is not a colour; give "#rrggbb", "#rrggbbaa", or 3 or 4 numbers from 0 to 1')
    red, green, blue, opacity = [*parts, 1.0][:4]
    return red, green, blue, opacity


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1


def _colour_or_name(value: object) -> Colour | str:
    return value if isinstance(value, str) and not value.startswith("#") else _colour(value)


GivenColour = Annotated[Colour, PlainValidator(_colour)]
ColourOrName = Annotated[Colour | str, PlainValidator(_colour_or_name)]


def written_colour(colour: Colour) -> str | tuple[float, ...]:
    """Return the hexadecimal form where it loses nothing, or else the numbers."""
    parts = colour[:3] if colour[3] == 1 else colour
    text = "#" + bytes(round(part * 255) for part in parts).hex()
    return text if _colour(text) == colour else parts


class DhRow(NamedTuple):
    """A Denavit-Hartenberg row.

    The joint's position adds to ``theta`` if it turns about z, and to ``d`` if it slides.
    """

    d: float
    a: float
    alpha: float
    theta: float


def standard_placements(row: DhRow) -> tuple[Placement, Placement]:
    """Return the origin and child origin for Rz(θ) Tz(d) Tx(a) Rx(α): the link's frame is at its far end."""
    return Placement(rpy=(0.0, 0.0, row.theta)), Placement((row.a, 0.0, row.d), (row.alpha, 0.0, 0.0))


def modified_placements(row: DhRow) -> tuple[Placement, Placement]:
    """Return the origin and child origin for Craig's Rx(α) Tx(a) Rz(θ) Tz(d): the link's frame is on its joint."""
    along_x = Placement((row.a, 0.0, 0.0), (row.alpha, 0.0, 0.0))
    along_z = Placement((0.0, 0.0, row.d), (0.0, 0.0, row.theta))
    return Placement.from_matrix(along_x.matrix() @ along_z.matrix()), IDENTITY


def standard_row(joint: Joint) -> DhRow | None:
    """Return the standard row that gives exactly this joint's placements and axis, if there is one."""
    a, _, d = joint.child_origin.xyz
    row = DhRow(d, a, joint.child_origin.rpy[0], joint.origin.rpy[2])
    return row if joint.axis == (0, 0, 1) and standard_placements(row) == (joint.origin, joint.child_origin) else None

"""Keys that several tables of a model file share."""

from typing import Annotated

from pydantic import BeforeValidator

from met_gui.files.toml_file import Number, Table, Triple
from met_gui.files.toml_text import Inline
from met_gui.files.toml_units import read_measure, written_measure
from met_gui.model.geometry import NO_INERTIA, ZERO, Inertia, Placement

Entries = dict[str, object]


def repeated(count: int) -> BeforeValidator:
    """Let one number stand for ``count`` equal ones."""
    return BeforeValidator(lambda value: [value] * count if isinstance(value, int | float) else value)


def _undotted(entries: object) -> object:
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


Pose = Annotated[dict[str, Number], BeforeValidator(_undotted)]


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

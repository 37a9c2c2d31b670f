"""Commands with placeholders, such as ``{axis}PA{position:.5f}``. Only numbers and a listed axis can fill them."""

import math
import re
import string
from collections.abc import Collection, Mapping

from met_gui.devices.driver import ADJUSTABLE, DeviceError
from met_gui.errors import unknown_name

JOINT_VALUES = (*ADJUSTABLE, "lower", "upper", "rate_limit", "rotor_inertia", "viscous", "coulomb")
DEMAND_VALUES = ("position", "rate", "feedforward", "load", "effort", "measured_position", "measured_rate")

_NUMBER_FORMAT = re.compile(r"\.(1[0-7]|[1-9])[feE]")  # each of these writes a decimal point


def check_template(template: str, allowed: Collection[str]) -> str:
    """Return the template, or raise ValueError saying what is wrong with it."""
    if not (template.strip() and template.isascii() and template.isprintable()):
        raise ValueError(f"{template!r} is not a command; write one line of plain ASCII, with no line ending")
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError:
        raise ValueError(f"the braces in {template!r} do not pair up; write a placeholder as {{position}}") from None
    for _, name, style, conversion in parts:
        if name is None:
            continue
        if name not in allowed:
            raise ValueError(f"in {template!r}: {unknown_name('placeholder for this command', name, allowed)}")
        if conversion or (style and (name == "axis" or not _NUMBER_FORMAT.fullmatch(style))):
            raise ValueError(
                f"in {template!r}: {name} cannot take that format; a number takes one such as :.4f or :.6E"
            )
    return template


def placeholders(*templates: str) -> set[str]:
    return {name for template in templates for _, name, _, _ in string.Formatter().parse(template) if name}


def fill(template: str, axis: str, values: Mapping[str, float]) -> str:
    pieces = []
    for literal, name, style, _ in string.Formatter().parse(template):
        pieces.append(literal)
        if name:
            pieces.append(axis if name == "axis" else _written(name, values[name], style))
    return "".join(pieces)


def _written(name: str, value: float, style: str | None) -> str:
    if not math.isfinite(value):
        raise DeviceError(f"{name} is {value}, which cannot be sent to an instrument")
    if style:
        return format(value, style)
    digits, mark, exponent = f"{value:.12G}".partition("E")
    return f"{digits}{'' if '.' in digits else '.0'}{mark}{exponent}"

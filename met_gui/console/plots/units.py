"""Turning SI values and users' names into what the plots print."""

import math


def shown_unit(unit: str, radians: bool) -> tuple[str, float]:
    """Return the unit to show for an SI one, and the factor that converts to it."""
    if not radians and (unit == "rad" or unit.startswith("rad/")):
        return "°" + unit.removeprefix("rad"), math.degrees(1.0)
    return unit, 1.0


def with_unit(number: str, unit: str) -> str:
    return number + unit if not unit or unit.startswith("°") else f"{number} {unit}"


def named_with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def decimals_for(resolution: float) -> int:
    """Return how many decimals tell apart two numbers that far from each other."""
    return max(0, math.ceil(-math.log10(resolution) - 1e-9))


def figure(value: float, decimals: int) -> str:
    """Print a reading. The decimals are the caller's, so that the point stays put as the value moves."""
    if not math.isfinite(value) or abs(value) >= 1e9 or decimals > 9:
        return minus_signs(f"{value:.5e}")
    return minus_signs(f"{value:z.{decimals}f}")


def minus_signs(number: str) -> str:
    return number.replace("-", "−")


def printable(name: str) -> str:
    """Replace what would break a line of text or an SVG file."""
    return "".join(letter if letter.isprintable() else " " for letter in name)

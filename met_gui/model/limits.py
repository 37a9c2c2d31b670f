"""The largest models and values that MET takes, and range checks. Each limit is far above real use."""

import math
from collections import Counter
from collections.abc import Iterable
from numbers import Real

import numpy as np

from met_gui.errors import ErrorCode, MetError

MOST_LINKS = 5_000
DEEPEST_MIMIC_CHAIN = 16
MOST_CONSTRAINTS = 32
MOST_SPRINGS = 64
MOST_TORQUES = 64
MOST_PAYLOADS = 64  # that a model offers
MOST_OBSTACLES = 256  # by name
MOST_OBSTACLE_SHAPES = 2048
MOST_HULL_POINTS = 20_000
MOST_PORTS = 16
MOST_INTENDED_TOUCHES = 256
MOST_BEAM_ELEMENTS = 256  # in all
MOST_RAIL_POINTS = 256

# Products of a few such values must stay finite in the dynamics.
LARGEST_VALUE = 1e12
SMALLEST_VALUE = 1e-12  # of a value that is divided by
LARGEST_LENGTH = 1e6  # [m]
STRONGEST_GRAVITY = 1e6  # [m/s²]

GEAR_RATIOS = (1e-6, 1e6)  # in magnitude
SAMPLE_RATES = (1.0, 100_000.0)  # [Hz]
LONGEST_DELAY = 1.0  # [s]
LONGEST_RATE_WINDOW = 8  # samples
LONGEST_CURRENT_LAG = 10.0  # [s]
LARGEST_FEEDFORWARD = 10.0
DEEPEST_NOTCH = 120.0  # [dB]
LARGEST_BEAM_DAMPING = 10.0
CONTACT_STIFFNESSES = (1e-3, 1e12)  # [N/m]
LARGEST_FRICTION = 10.0  # a surface's coefficient
NOTCH_WIDTHS = (1e-3, 10.0)


def require_range(
    what: str, value: object, lowest: float = -LARGEST_VALUE, highest: float = LARGEST_VALUE, unit: str = ""
) -> None:
    """Refuse anything but a number from ``lowest`` to ``highest``, so NaN too."""
    if isinstance(value, bool) or not isinstance(value, float | Real):
        raise MetError(f"{what} is {value!r}; give a number")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if lowest <= number <= highest:
        return
    unit = f" {unit}" if unit else ""
    if number < lowest and lowest == 0:
        advice = "zero or more"
    elif number <= 0 and lowest == SMALLEST_VALUE:
        advice = "more than zero"
    else:
        advice = f"a number from {lowest:g} to {highest:g}{unit}"
    raise MetError(f"{what} is {number:.10g}{unit}; give {advice}", ErrorCode.OUT_OF_RANGE)


def require_each(
    what: str, values: Iterable[float], lowest: float = -LARGEST_VALUE, highest: float = LARGEST_VALUE, unit: str = ""
) -> None:
    for value in values:
        require_range(f"an entry of {what}", value, lowest, highest, unit)


def require_point(what: str, point: Iterable[float]) -> None:
    require_each(what, point, -LARGEST_LENGTH, LARGEST_LENGTH, "m")


def require_direction(what: str, direction: tuple[float, ...]) -> None:
    require_each(what, direction)
    if math.hypot(*direction) < SMALLEST_VALUE:
        raise MetError(f"{what} is zero; give a direction, such as 0, 0, 1")


def require_across(what: str, direction: tuple[float, ...], line: str, along: tuple[float, ...]) -> None:
    require_direction(what, direction)
    if np.linalg.norm(np.cross(direction, along)) < 1e-6 * math.hypot(*direction) * math.hypot(*along):
        raise MetError(f"{what} lies along {line}; give a direction across it")


def require_distinct_names(kind: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if not name.strip():
            raise MetError(f"{'an' if kind[0] in 'aeiou' else 'a'} {kind} has an empty name; give it one")
        if count > 1:
            raise MetError(f"duplicate {kind} name {name!r} ({count} times); give each {kind} its own name")

"""Sine and cosine for the tick, which needs two pairs a joint and would spend a fifth of its time in libm."""

import math

import numpy as np

from met_gui.dynamics.compiling import inlined

_STEPS_PER_RADIAN = 32.0  # a power of two, so the remainder below is exact
_REACH = 16.0  # [rad]
_CENTRE = int(_REACH * _STEPS_PER_RADIAN)
_ANGLES = np.arange(-_CENTRE, _CENTRE + 1) / _STEPS_PER_RADIAN
_TABLE = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)]).ravel()


@inlined
def sin_cos(angle: float) -> tuple[float, float]:
    """Return (sin, cos) to rounding error, from the nearest tabulated angle and a series for the rest."""
    if not abs(angle) < _REACH:
        return math.sin(angle), math.cos(angle)
    row = int(angle * _STEPS_PER_RADIAN + (_CENTRE + 0.5))
    x = angle - (row - _CENTRE) * (1.0 / _STEPS_PER_RADIAN)
    xx = x * x
    sine = x + x * xx * (-1 / 6 + xx * (1 / 120 - xx * (1 / 5040)))
    versine = xx * (1 / 2 + xx * (-1 / 24 + xx * (1 / 720)))
    s, c = _TABLE[np.uint32(2 * row)], _TABLE[np.uint32(2 * row + 1)]
    return s + (c * sine - s * versine), c - (s * sine + c * versine)

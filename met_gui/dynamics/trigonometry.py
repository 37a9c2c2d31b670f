"""Sine and cosine for the tick, which needs two pairs a joint and would spend a fifth of its time in libm."""

import math

import numpy as np

from met_gui.jit.branches import rarely
from met_gui.jit.compiling import inlined
from met_gui.jit.lanes import Lanes

_STEPS_PER_RADIAN = 32.0  # a power of two, so the remainder below is exact
_REACH = 16.0  # [rad]
_CENTRE = int(_REACH * _STEPS_PER_RADIAN)
_ANGLES = np.arange(-_CENTRE, _CENTRE + 1) / _STEPS_PER_RADIAN
_TABLE = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)]).ravel()

_ROUNDER = 1.5 * 2.0**52  # adding it leaves no fraction
_TAU_HEAD = float(np.float32(math.tau))  # so short that its multiples are exact
_TAU_TAIL = (math.tau - _TAU_HEAD) - math.sin(math.tau)
_SINE_TERMS = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 8))
_COSINE_TERMS = tuple((-1) ** k / math.factorial(2 * k) for k in range(1, 8))


@inlined
def sin_cos(angle: float) -> tuple[float, float]:
    """Return (sin, cos) to rounding error, from the nearest tabulated angle and a series for the rest."""
    if rarely(not abs(angle) < _REACH):
        return math.sin(angle), math.cos(angle)
    row = int(angle * _STEPS_PER_RADIAN + (_CENTRE + 0.5))
    x = angle - (row - _CENTRE) * (1.0 / _STEPS_PER_RADIAN)
    xx = x * x
    sine = x + x * xx * (-1 / 6 + xx * (1 / 120 - xx * (1 / 5040)))
    versine = xx * (1 / 2 + xx * (-1 / 24 + xx * (1 / 720)))
    s, c = _TABLE[np.uint32(2 * row)], _TABLE[np.uint32(2 * row + 1)]
    return s + (c * sine - s * versine), c - (s * sine + c * versine)


@inlined
def _series(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    a, b, c, d, e, f, g = coefficients
    xx = x * x  # in pairs, which halves the wait
    return (a + x * b) + xx * (c + x * d) + (xx * xx) * ((e + x * f) + xx * g)


@inlined
def lanes_sin_cos(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Return (sin, cos) within 2e-15, with no branch or table: a series for a quarter of the angle, doubled twice."""
    turns = (angle * (1.0 / math.tau) + _ROUNDER) - _ROUNDER
    x = 0.25 * ((angle - turns * _TAU_HEAD) - turns * _TAU_TAIL)
    xx = x * x
    sine, cosine = x + x * xx * _series(_SINE_TERMS, xx), 1.0 + xx * _series(_COSINE_TERMS, xx)
    sine, cosine = 2.0 * sine * cosine, 1.0 - 2.0 * sine * sine
    return 2.0 * sine * cosine, (cosine - sine) * (cosine + sine)

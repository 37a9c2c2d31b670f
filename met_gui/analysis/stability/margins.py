"""Stability margins of a sampled loop that may cross over many times. The poles say whether it is stable."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from met_gui.analysis.linear.controller import Complex, Controller
from met_gui.analysis.linear.plant import Plant
from met_gui.analysis.stability.specification import HasMargins, decibels
from met_gui.model.geometry import Array

WIDEST_MARGIN = 100.0  # [dB] beyond this a gain margin is called infinite
_MOST_RANGES_TRIED = 12


@dataclass(frozen=True, slots=True)
class Margins(HasMargins):
    """One loop's margins, and where they lie. A frequency is NaN if its margin is infinite."""

    phase_margin_frequency: float  # [Hz]
    gain_margin_frequency: float
    lower_gain_margin_frequency: float
    crossovers: tuple[float, ...]  # [Hz] wherever the open loop's gain is 1


def find_zeros(
    frequency: Array, values: Array, evaluate: Callable[[Array], Array], wanted: Array | None = None
) -> Array:
    """Return where a smooth function changes sign, within the ``wanted`` intervals of a fine grid."""
    changes = (values[:-1] > 0.0) != (values[1:] > 0.0)
    at = np.flatnonzero(changes if wanted is None else changes & (wanted > 0))
    low, high, at_low, at_high = frequency[at], frequency[at + 1], values[at], values[at + 1]
    for _ in range(3 if at.size else 0):
        middle = low + (high - low) * at_low / (at_low - at_high)
        value = evaluate(middle)
        above = (value > 0.0) == (at_low > 0.0)
        low, at_low = np.where(above, middle, low), np.where(above, value, at_low)
        high, at_high = np.where(above, high, middle), np.where(above, at_high, value)
    return np.asarray(low + (high - low) * at_low / (at_low - at_high))


def is_static(open_loop: Complex) -> bool:
    """Return whether the loop's lowest frequencies show a finite negative gain: it is holding up a toppling link."""
    first, second = open_loop[:2]
    return bool(first.real < 0.0 and abs(first.imag) < 0.02 * -first.real and abs(second / first - 1.0) < 1e-3)


def _critical_gains(
    frequency: Array, open_loop: Complex, evaluate: Callable[[Array], Complex]
) -> list[tuple[float, float]]:
    """Return, in order, each change of gain [dB] that puts a pole on the unit circle, with its frequency."""
    inside, left = slice(None, -1), open_loop.real < 0.0  # the last point is real, but for rounding
    wanted = (left[1:-1] & left[:-2]).astype(np.float64)
    found = find_zeros(frequency[inside], open_loop.imag[inside], lambda f: evaluate(f).imag, wanted)
    points = list(zip(evaluate(found), found, strict=True))
    if left[-1]:
        points.append((open_loop[-1], frequency[-1]))
    if is_static(open_loop):
        points.append((open_loop[0], 0.0))
    gains = [(-20.0 * math.log10(abs(value) + 1e-300), float(at)) for value, at in points]
    return sorted(gain for gain in gains if abs(gain[0]) < WIDEST_MARGIN)


def find_margins(plant: Plant, controller: Controller, inner: Controller | None = None) -> tuple[Margins, Array]:
    """Return the margins, and the frequencies that they were found on. Round ``inner``, it is the position loop."""

    def evaluate(frequency: Array) -> Complex:
        return np.asarray(plant.loops(controller, frequency, inner)[0])

    def is_stable(gain: float) -> bool:
        return plant.is_stable(controller.scaled(10.0 ** (gain / 20.0), ("position_gain",) if inner else ()))

    on_grid = plant.loops(controller, inner=inner)[:1]
    frequency, (open_loop,) = plant.refine(plant.frequency, on_grid, lambda f: evaluate(f)[None])
    stable = plant.is_stable(controller)

    crossovers = find_zeros(frequency, decibels(open_loop), lambda f: decibels(evaluate(f)))
    distances = np.degrees(np.abs(np.angle(-evaluate(crossovers))))
    phase, phase_at = min(zip(distances.tolist(), crossovers.tolist(), strict=True), default=(math.inf, math.nan))

    # Stability changes only at a critical gain, so one trial speaks for the whole range between two.
    edges = [(-math.inf, math.nan), *_critical_gains(frequency, open_loop, evaluate), (math.inf, math.nan)]
    ranges = sorted(pairwise(edges), key=lambda pair: max(pair[0][0], -pair[1][0]))
    (low, low_at), (high, high_at) = (math.inf, math.nan), (-math.inf, math.nan)
    for lower, upper in ranges[:_MOST_RANGES_TRIED]:
        middle = 0.5 * (max(lower[0], min(upper[0], 0.0) - 12.0) + min(upper[0], max(lower[0], 0.0) + 12.0))
        if stable or is_stable(middle):
            (low, low_at), (high, high_at) = lower, upper
            break
    signed_phase = phase if stable else -phase
    margins = Margins(stable, signed_phase, high, -low, phase_at, high_at, low_at, tuple(crossovers.tolist()))
    return margins, frequency


def without_hope(margins: Margins) -> Margins:
    """Return the margins of a loop on an arm that something else makes unstable."""
    return Margins(
        False,
        -abs(margins.phase_margin),
        -math.inf,
        -math.inf,
        margins.phase_margin_frequency,
        math.nan,
        math.nan,
        margins.crossovers,
    )

"""Putting a log's samples in order and on an even grid of time, and undoing the wrapping of angles."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from met_gui.errors import MetError
from met_gui.logs.table import Table
from met_gui.model.geometry import Array

TURN = 2.0 * math.pi
GAP = 3.5  # usual steps, so two samples in a row may be lost and no more
_EVEN = 0.002  # of a step: stamps this near to a grid are on it
_TOO_CLOSE = 0.25  # of a step. A curve through two noisy samples that are closer would swing far from both


class Signal(NamedTuple):
    """A channel's samples as they were taken: finite, and in order of time."""

    times: Array
    values: Array


def usual_step(times: Array) -> float:
    """Return the typical time between samples, whatever the gaps, bursts and repeats; 0 if there is none."""
    steps = np.diff(times)
    steps = steps[steps > 0.0]
    if not len(steps):
        return 0.0
    typical = np.quantile(steps, 0.9 if len(steps) > 50 else 0.5, method="lower")
    return float(np.median(steps[steps > 0.05 * typical]))


def gaps_in(times: Array, longest: float = math.inf) -> NDArray[np.intp]:
    """Return the samples after which there is a gap. A step over ``longest`` is one in any case."""
    return np.flatnonzero(np.diff(times) > min(GAP * usual_step(times), longest))


def _stretches(times: Array, longest: float = math.inf) -> list[slice]:
    ends = [0, *(gaps_in(times, longest) + 1).tolist(), len(times)]
    return [slice(start, end) for start, end in pairwise(ends)]


def rows_in_order(table: Table, times: Array, notes: list[str]) -> NDArray[np.intp]:
    """Return the rows that have a time, sorted by it. A clock that starts again is refused."""
    rows = np.flatnonzero(~np.isnan(times))
    if missing := len(times) - len(rows):
        notes.append(f"Rows with no time were left out: {missing:,}.")
    steps = np.diff(times[rows])
    if (steps >= 0.0).all():
        return rows
    ordered = rows[np.argsort(times[rows], kind="stable")]
    worst = int(np.argmin(steps))
    if (steps > 0.0).any() and -steps[worst] > max(20.0 * usual_step(times[ordered]), 0.0):
        raise MetError(
            f"{table.place(rows[worst + 1])}: the time goes back by {-steps[worst]:g} s, as if the clock had started "
            "again; cut the log there, or sort its rows by time"
        )
    notes.append("The rows were not in order of time, and were sorted.")
    return ordered


def _roughness(times: Array, values: Array) -> float:
    """Return how far samples lie from the line through their neighbours."""
    known = ~np.isnan(values)
    times, values = times[known], values[known]
    if len(times) < 3:
        return 0.0
    span = times[2:] - times[:-2]
    share = np.divide(times[1:-1] - times[:-2], span, out=np.full(len(span), 0.5), where=span > 0.0)
    return float(np.mean((values[1:-1] - values[:-2] - share * (values[2:] - values[:-2])) ** 2))


def without_jitter(times: Array, positions: Sequence[Array]) -> Array | None:
    """Return even times, if the motion shows that the samples were taken evenly and only their stamps are uneven.

    That is so when a clock is coarse, or when stamps are given on arrival.
    """
    if len(times) < 50 or is_even(times):
        return None
    even = times.copy()
    for stretch in _stretches(times):
        if (count := stretch.stop - stretch.start) > 2:
            rows = np.arange(count) - (count - 1) / 2
            even[stretch] = times[stretch].mean() + rows * (rows @ times[stretch]) / (rows @ rows)
    if (np.diff(even) <= 0.0).any() or np.abs(even - times).max() > GAP * usual_step(times):
        return None
    pairs = [(_roughness(even, values), _roughness(times, values)) for values in positions]
    shares = [smooth / stamped for smooth, stamped in pairs if stamped > 0.0]
    return even if shares and min(shares) < 0.5 and max(shares) < 2.0 else None


def _fitted_step(times: Array) -> float:
    """Return the step of the grid that fits the stamps best, to more figures than any two of them give."""
    step, steps = usual_step(times), np.diff(times)
    single = np.rint(steps / step) == 1.0
    step = float(steps[single].mean()) if single.any() else step
    return float((times[-1] - times[0]) / np.rint(steps / step).sum())


def _lie_on_grid(times: Array, step: float) -> bool:
    places = (times - times[0]) / step
    return bool(np.abs(places - np.rint(places)).max() <= _EVEN)


def is_even(times: Array) -> bool:
    """Whether the samples lie on a grid, one at each point that has any."""
    return bool(len(times) > 1 and (np.diff(times) > 0.0).all() and _lie_on_grid(times, _fitted_step(times)))


def grid_step(times: Array) -> float:
    """Return the step at which to resample: the samples' own if they have one, and else a round one near it."""
    step = _fitted_step(times)
    rounded = [float(f"{step:.{figures}g}") for figures in (3, 6)]
    usual = float(f"{usual_step(times):.3g}")
    return next((each for each in (*rounded, step) if _lie_on_grid(times, each)), usual)


def merged(signal: Signal, closest: float) -> Signal:
    """Return the signal with the mean of samples that are no further apart than ``closest``."""
    times, values = signal
    apart = np.diff(times, prepend=-math.inf) > closest
    if apart.all():
        return signal
    if closest:  # a long run of close samples is a faster stretch, which must not shrink to one point
        since = times - times[apart][np.cumsum(apart) - 1]
        apart[1:] |= np.diff(since // (2.0 * closest)) > 0.0
    starts = np.flatnonzero(apart)
    counts = np.diff(starts, append=len(times))

    def mean(of: Array) -> Array:  # of differences, so that equal samples give exactly their value
        return np.asarray(of[starts] + np.add.reduceat(of - np.repeat(of[starts], counts), starts) / counts)

    return Signal(mean(times), mean(values))


def resampled(signal: Signal, step: float, count: int, longest: float = math.inf, *, smooth: bool) -> Array:
    """Return the values at 0, step, 2·step and so on, with NaN in gaps and beyond the ends.

    A ``smooth`` signal is taken along a cubic spline, since straight lines would weaken its derivatives. Any other is
    taken along a curve that does not overshoot at a jump.
    """
    from scipy.interpolate import CubicSpline, PchipInterpolator

    times, values = merged(signal, _TOO_CLOSE * usual_step(signal.times))
    result = np.full(count, np.nan)
    for stretch in _stretches(times, longest):
        places, known = times[stretch] / step, values[stretch]
        first, last = max(0, math.ceil(places[0] - _EVEN)), min(count - 1, math.floor(places[-1] + _EVEN))
        grid = np.arange(first, last + 1)
        if len(grid) == len(places) and np.abs(places - grid).max() <= _EVEN:
            result[grid] = known
        elif len(places) > 1:
            result[grid] = (CubicSpline if smooth else PchipInterpolator)(places, known)(grid)
    return result


def unwrapped(signal: Signal, fastest: float = 0.0) -> Array | None:
    """Return angles without their jumps of a turn, or None if they have none.

    The angles must lie within one turn, and go on after each jump about as they did before it. A jump that is no
    faster than ``fastest`` is a real move.
    """
    times, angles = signal
    steps, spans = np.diff(angles), np.diff(times)
    jumps = np.flatnonzero(np.abs(steps) > 0.75 * TURN)
    if len(angles) < 3 or not len(jumps) or np.ptp(angles) > 1.001 * TURN or np.abs(angles).max() > 1.001 * TURN:
        return None
    others = np.ones(len(steps), bool)
    others[jumps] = False
    others[gaps_in(times)] = False
    largest = float(np.abs(steps[others]).max(initial=0.0))
    sudden = jumps[(np.abs(steps[jumps]) > fastest * spans[jumps]) & (spans[jumps] <= GAP * usual_step(times))]
    if not len(sudden) or largest > TURN / 4 or (TURN - np.abs(steps[sudden])).max() > 4.0 * largest + 0.01:
        return None
    return np.unwrap(angles)

"""Finding a log's samples that measure nothing: glitches, a clipped or dead torque, and a stale or jumping position.

What cannot be mended becomes NaN, which the fit leaves out.
"""

import math

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from met_gui.analysis.identification.filters import Mask, bridged
from met_gui.model.geometry import Array

_GLITCH = 20.0  # times the largest usual change from one sample to the next
_JUMP = 8.0  # times the changes around it
_AROUND_A_JUMP = 0.015  # [s] each way, which makes a gap too long to be bridged
_RINGING = 12  # samples
_FEWEST_CLIPPED = 5  # samples
_FEWEST_UPDATES = 20
_QUIET, _ABRUPT = 0.05, 0.2  # of a torque's standard deviation
_BRIEFEST_QUIET = 0.05  # [s]


def drop_glitches(signal: Array) -> int:
    """Drop lone samples that lie far from both their neighbours, and return how many."""
    jumps, span = np.nan_to_num(np.diff(signal)), float(np.ptp(np.quantile(bridged(signal[None]), [0.01, 0.99])))
    usual = max(float(np.quantile(np.abs(jumps), 0.99)), 0.01 * span)
    far = np.abs(jumps) > (_GLITCH * usual or np.inf)
    lone = np.flatnonzero(far[:-1] & far[1:] & (jumps[:-1] * jumps[1:] < 0.0)) + 1
    signal[lone] = np.nan
    return len(lone)


def flat_tops(torque: Array) -> Mask:
    """Return where a torque is clipped: its highest or lowest level is far commoner than the levels next to it."""
    flat, known = np.zeros(len(torque), bool), np.isfinite(torque)
    if known.any() and (span := np.ptp(torque[known])):
        rounded = np.round(torque / (1e-7 * span))
        levels, counts = np.unique(rounded[known], return_counts=True)
        for level, count, beside in ((levels[0], counts[0], counts[1:4]), (levels[-1], counts[-1], counts[-4:-1])):
            if level and count >= max(_FEWEST_CLIPPED, 4 * beside.max(initial=0)):  # zero is a drive that is off
                flat |= rounded == level
    return flat


def flat_stretches(torque: Array, position: Array, step: float) -> list[slice]:
    """Return where a torque keeps one value, or falls abruptly to about zero, while its joint moves.

    Its channel may have dropped out there, or the drive may really have held or let go. Only a fit can tell.
    """
    known = np.isfinite(torque)
    if not known.any() or not (size := float(np.std(torque[known]))):
        return []
    edges = np.flatnonzero(np.diff(np.round(torque / (1e-7 * size)), prepend=np.nan, append=np.nan))
    fewest = max(_FEWEST_CLIPPED, 10 * np.median(np.diff(edges)))
    found = [slice(edges[k], edges[k + 1]) for k in np.flatnonzero(np.diff(edges) >= fewest)]
    jumps = np.abs(np.nan_to_num(np.diff(torque, prepend=torque[0]))) > _ABRUPT * size
    quiet = ndimage.label(np.abs(torque) < _QUIET * size)[0]
    for (each,) in ndimage.find_objects(quiet):
        if (each.stop - each.start) * step >= _BRIEFEST_QUIET and jumps[[each.start, each.stop % len(jumps)]].any():
            found.append(each)
    least = 1e-4 * (np.nanmax(position) - np.nanmin(position))
    return [each for each in found if np.ptp(bridged(position[None, each])) > least]


def rows_per_update(position: Array) -> float:
    """Return for how many rows a position is usually held, if it is read more slowly than it is logged; or else 1.

    A coarse encoder makes stairs too, but of one height. Those of a held position grow with the speed.
    """
    changes = np.nan_to_num(np.diff(position))
    stairs = ndimage.label(changes != 0.0)[0]
    # Uneven time stamps spread a stair over two rows.
    heights = np.abs(np.bincount(stairs, changes))[1:][np.bincount(stairs)[1:] <= 2]
    heights = heights[heights > 1e-6 * heights.max(initial=0.0)]
    if len(heights) < _FEWEST_UPDATES or heights.sum() < 0.8 * np.abs(changes).sum():
        return 1.0
    if np.quantile(heights, 0.9) < 3.5 * np.quantile(heights, 0.01):
        return 1.0
    starts = np.flatnonzero(np.diff(stairs, prepend=0) > 0)
    return float(np.median(np.diff(starts)))


def _drop_jumps(position: Array, step: float) -> int:
    changes = np.abs(np.nan_to_num(np.diff(position)))
    if not changes.any():
        return 0
    # Half of the travel is in smaller changes than the usual one, which so is never far below an encoder's count.
    sizes = np.sort(changes[changes > 0.0])
    travel = np.cumsum(np.minimum(sizes, sizes[int(0.99 * len(sizes))]))
    usual, moves = sizes[np.searchsorted(travel, travel[-1] / 2)], np.flatnonzero(changes)
    far = changes > max(_JUMP / 2 * usual, 1e-3 * (np.nanmax(position) - np.nanmin(position)))
    if far.any():
        far &= changes > _JUMP * ndimage.percentile_filter(changes, 75, 21)
    # A joint gathers speed as it leaves a rest. A reading that was frozen catches up at once, and had stopped dead.
    repeats, padded = np.diff(moves, prepend=moves[0] - 1) - 1, np.pad(changes, 5)
    catches_up = (repeats >= 3) & (changes[moves] > 2.0 * np.maximum(padded[moves + 6], padded[moves + 7]))
    stopped_dead = np.min([padded[moves - repeats + k] for k in range(5)], axis=0) > 0.5 * usual
    far[moves] |= catches_up & ((changes[moves] > _JUMP / 2 * usual) | (stopped_dead & (repeats >= 10)))
    jumps, reach = np.flatnonzero(far), math.ceil(_AROUND_A_JUMP / step) + 1
    # Uneven time stamps were resampled along a spline, which rings at both ends of a freeze.
    still = changes < 1e-3 * usual
    moves = np.append(-1, np.flatnonzero(~still))
    for jump in jumps.tolist():
        earlier = max(jump - _RINGING, 0)
        frozen_from = moves[np.searchsorted(moves, earlier if still[earlier] else jump) - 1] + 1
        position[max(frozen_from - reach, 0) : jump + reach + 1] = np.nan
    return int(np.sum(np.diff(jumps, prepend=-3) > 2))


def mend_position(position: Array, step: float, held: float) -> int:
    """Join the updates of a position that is ``held`` for some rows, and drop each jump with the freeze before it.

    Returns the number of jumps.
    """
    if held <= 1.0:
        return _drop_jumps(position, step)
    rows = np.arange(len(position))
    changed = np.append(True, position[1:] != position[:-1])
    age = rows - np.maximum.accumulate(np.where(changed, rows, 0))
    # An update may bring the same value again. One that is about to be replaced is late, or half-way up a stair.
    lasts = np.minimum.accumulate(np.append(np.where(changed, rows, len(rows))[1:], len(rows))[::-1])[::-1] - rows
    fresh = (age % round(held) == 0) & (lasts >= np.where(age > 0, held, 1 + (held > 2)))
    updates = np.flatnonzero(fresh | np.isnan(position))
    values = position[updates]
    jumps, known = _drop_jumps(values, held * step), np.isfinite(values)
    position[:] = np.interp(rows, updates, values, np.nan, np.nan)
    if known.sum() > 1:
        position[:] = np.where(np.isfinite(position), CubicSpline(updates[known], values[known])(rows), np.nan)
    return jumps

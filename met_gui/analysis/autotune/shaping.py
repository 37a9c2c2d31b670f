"""The fastest gains for one joint that keep the margins on several plants at once.

With kp/kd and ki/kp fixed, a gain only slides the open loop up and down. So one curve shows every gain that
breaks a margin, and the search is over the single ratio kp/kd.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from met_gui.analysis.linear.controller import Complex, Controller
from met_gui.analysis.linear.cycle import LINK, RATE, SENSED
from met_gui.analysis.linear.plant import Plant
from met_gui.analysis.stability.margins import decibels, is_static

_GAIN_STEP = 0.1  # [dB]
_GAINS_BELOW_TOP = np.array([0, 15, 30, 50, 75, 100, 130, 160, 200, 250, 300, 360, 430, 500, 600])  # in steps
_RATIOS_PER_DECADE = 4
_INTEGRAL_SPACING = 8.0  # the integrator's corner lies this far below the derivative's


@dataclass(frozen=True, slots=True)
class Bounds:
    """Where to look for gains."""

    lowest_ratio: float  # kp/kd [1/s]
    highest_ratio: float
    lowest_kd: float
    highest_kd: float
    highest_kp: float = math.inf


@dataclass(frozen=True, slots=True)
class Design:
    controller: Controller
    response_time: float  # [s] in the worst case: (4·∫t²e²dt)^⅓ of the link's step, which is τ for a plain lag
    at_highest_ratio: bool
    at_margin: bool  # a little more or less gain would break one


class Shaper:
    def __init__(self, plants: Sequence[Plant], bounds: Bounds, leeway: float) -> None:
        """Of the designs within ``leeway`` times the fastest, the stiffest is chosen: it rejects loads best."""
        self._plants, self._bounds, self._leeway = plants, bounds, leeway
        self._frequency = np.concatenate([plant.frequency for plant in plants])
        self._sensors = np.hstack([plant.sensors for plant in plants])
        lengths = np.array([len(plant.frequency) for plant in plants])
        self._lasts = np.cumsum(lengths) - 1
        self._firsts = self._lasts + 1 - lengths
        self._plant_of = np.repeat(np.arange(len(plants)), lengths)
        self._joined = np.diff(self._plant_of) == 0
        self._weights = self._joined / np.where(self._joined, math.tau * np.diff(self._frequency), 1.0)
        top, span = 20 * math.log10(bounds.highest_kd), 20 * math.log10(bounds.highest_kd / bounds.lowest_kd)
        self._gains = top - _GAIN_STEP * np.arange(max(1, round(span / _GAIN_STEP)))[::-1]  # of kd [dB]

    def fastest(self, filters: Controller, integrates: bool, phase: float, gain: float) -> Design | None:
        """Return the best design with these filters that keeps ``phase`` degrees and ``gain`` dB, if there is one."""
        low, high = self._bounds.lowest_ratio, self._bounds.highest_ratio
        coarse = np.geomspace(low, high, 2 + round(_RATIOS_PER_DECADE * math.log10(high / low)))
        ranges = [found for ratio in coarse for found in self._ranges(filters, ratio, integrates, phase, gain)]
        best = self._choose(ranges)
        if best is None:
            return None
        centre, spacing = best.controller.kp / best.controller.kd, coarse[1] / coarse[0]
        for ratio in centre * spacing ** np.array([-0.5, -0.25, 0.25, 0.5, 0.75]):
            ranges += self._ranges(filters, ratio, integrates, phase, gain) if ratio < high else []
        return self._choose(ranges)

    def _choose(self, ranges: list[list[Design]]) -> Design | None:
        """Drop the unstable ranges that matter, and pick from the rest. A range is stable throughout or not at all."""
        chosen: list[Design] = []
        fastest = math.inf
        for designs in sorted(ranges, key=lambda designs: min(design.response_time for design in designs)):
            time = min(design.response_time for design in designs)
            if time > self._leeway * fastest:
                break
            if all(plant.is_stable(designs[0].controller) for plant in self._plants):
                chosen, fastest = chosen + designs, min(fastest, time)
            else:
                ranges.remove(designs)
        good = [design for design in chosen if design.response_time <= self._leeway * fastest]
        return max(good, key=lambda design: design.controller.kp, default=None)

    def _ranges(
        self, filters: Controller, ratio: float, integrates: bool, phase: float, gain: float
    ) -> Iterator[list[Design]]:
        """Yield designs from each range of gains that breaks no margin."""
        ratio = float(ratio)
        shape = replace(filters, kp=ratio, ki=integrates * ratio**2 / _INTEGRAL_SPACING, kd=1.0)
        on_error, on_rate = shape.response(self._frequency)
        loop, forward = on_error * self._sensors[SENSED] + on_rate * self._sensors[RATE], on_error * self._sensors[LINK]
        allowed = self._allowed(loop, phase, gain) & (self._gains <= 20 * math.log10(self._bounds.highest_kp / ratio))
        at_highest = ratio > 0.999 * self._bounds.highest_ratio
        for start, stop in np.flatnonzero(np.diff(allowed, prepend=False, append=False)).reshape(-1, 2):
            places = np.unique(np.maximum(stop - 1 - _GAINS_BELOW_TOP, start))
            designs: list[Design] = []
            for place in places[::-1].tolist():
                kd = 10.0 ** (float(self._gains[place]) / 20)
                time = self._response_time(forward / (1.0 / kd + loop))
                designs.append(Design(shape.scaled(kd), time, at_highest, place in (start, *places[-2:])))
                if designs[-1].response_time > 2.0 * min(design.response_time for design in designs):
                    break
            yield designs

    def _allowed(self, loop: Complex, phase: float, gain: float) -> NDArray[np.bool_]:
        crossing_gain, angle = -decibels(loop), np.degrees(np.angle(-loop))
        turn = (np.diff(angle) + 180.0) % 360.0 - 180.0
        turn = np.where(turn == 0.0, 1e-12, turn)
        start, rise = crossing_gain[:-1], np.diff(crossing_gain)

        # No crossover may fall on the part of any segment that is within the phase margin of −180°.
        ends = np.clip([(-phase - angle[:-1]) / turn, (phase - angle[:-1]) / turn], 0.0, 1.0)
        near = self._joined & (ends[0] != ends[1])
        banned = np.sort(start[near] + rise[near] * ends[:, near], axis=0)

        through = -angle[:-1] / turn
        crosses = self._joined & (through >= 0.0) & (through <= 1.0)
        real_ends = [k for k in self._lasts if loop[k].real < 0.0] + [k for k in self._firsts if is_static(loop[k:])]
        critical = np.concatenate([(start + rise * through)[crosses], crossing_gain[real_ends]])

        lows = np.searchsorted(self._gains, np.concatenate([banned[0], critical - gain]))
        highs = np.searchsorted(self._gains, np.concatenate([banned[1], critical + gain]))
        size = len(self._gains) + 1
        bans = np.cumsum(
            np.bincount(lows, minlength=size) - np.bincount(np.maximum(highs, lows + 1), minlength=size)[:size]
        )
        return np.asarray(bans[:-1] == 0)

    def _response_time(self, closed_loop: Complex) -> float:
        """By Parseval, ∫t²e²dt is the integral of |dE/dω|²/π. Weighting late errors keeps a link from ringing."""
        final = closed_loop[self._firsts].real[self._plant_of]
        change = np.diff((1.0 - closed_loop / final) / (math.tau * self._frequency))
        integrals = np.add.reduceat((change.real**2 + change.imag**2) * self._weights, self._firsts)
        return float(np.cbrt(4.0 / math.pi * integrals.max()))

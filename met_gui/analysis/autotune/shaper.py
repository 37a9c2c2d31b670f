"""Loop shaping: the fastest gains of one law that keep the margins and the overshoot on several plants at once.

With the gains' proportions fixed, their size only slides the open loop up and down. So one curve shows every size that
breaks a margin, and the search is over a single ratio: a PID's kp/kd, or a cascade's position gain.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import sici

from met_gui.analysis.linear.controller import ERROR, Complex, Controller
from met_gui.analysis.linear.cycle import LINK
from met_gui.analysis.linear.noise import rate_noise
from met_gui.analysis.linear.plant import Plant, fed_back
from met_gui.analysis.stability.margins import is_static
from met_gui.analysis.stability.specification import decibels
from met_gui.model.geometry import Array
from met_gui.servo.laws.catalog import gains_from_pid
from met_gui.servo.records import setting_number

_GAIN_STEP = 0.1  # [dB]
_GAINS_BELOW_TOP = np.array([0, 15, 30, 50, 75, 100, 130, 160, 200, 250, 300, 360, 430, 500, 600])  # in steps
_RATIOS_PER_DECADE = 4
_INTEGRAL_SPACING = 8.0  # a PID's integrator has its corner at least this far below the derivative's
_VELOCITY_CORNERS = (0.2, 0.7)  # a cascade's integrator has its corner at one of these shares of the position gain
_TIMES_PER_DECADE = 16
_UNSCALED = _GAIN_STEP * np.array([-1.0, 0.0, 1.0])


@dataclass(frozen=True, slots=True)
class Bounds:
    """Where to look for gains. A cascade's kp and kd are those of the PID that closes the same loop."""

    lowest_ratio: float  # [1/s]
    highest_ratio: float
    lowest_kd: float
    highest_kd: float
    highest_kp: float = math.inf
    most_noise: float = math.inf  # as ``rate_noise`` gives it


@dataclass(frozen=True, slots=True)
class Aim:
    phase_margin: float  # [°]
    gain_margin: float  # [dB]
    overshoot: float  # [%] of a step too small to saturate


@dataclass(frozen=True, slots=True, eq=False)
class Design:
    shape: Controller  # with a kd of 1
    kd: float
    ratio: float
    response_time: float  # [s] in the worst case: (4·∫t²e²dt)^⅓ of the link's step, which is τ for a plain lag
    at_margin: bool  # a little more or less gain would break one
    at_noise: bool
    near_noise: bool  # the sensors' noise, and no margin, is what bounds its range of gains
    at_highest_gain: bool
    closed_loop: Complex = field(repr=False)  # of the stepped plants, each as a share of its final value

    @property
    def controller(self) -> Controller:
        return self.shape.scaled(self.kd)

    @property
    def kp(self) -> float:
        return float(self.kd * self.shape.tuning["stiffness"])


def _shapes(law: str, ratio: float, integrates: bool, overshoot: float) -> list[dict[str, float]]:
    """Return a law's gains for a kd of 1. A cascade's integrator adds little overshoot, so it may be a quick one."""
    if law == "cascade":
        corners = _VELOCITY_CORNERS if integrates else (0.0,)
        return [{"position_gain": ratio, "rate_gain": 1.0, "rate_integral_gain": share * ratio} for share in corners]
    spacing = max(_INTEGRAL_SPACING, 150.0 / overshoot)  # a PID's integrator alone overshoots by up to 100 % / spacing
    return [gains_from_pid(law, ratio, integrates * ratio**2 / spacing, 1.0)]


def _step_weights(plant: Plant, bounds: Bounds) -> Array:
    """Return a matrix from the changes of Re T along a plant's grid to the step at some times: −2/π·∫Si(ωt)·d(Re T)."""
    first, last = 1.0 / bounds.highest_ratio, 10.0 / bounds.lowest_ratio
    times = np.geomspace(0.3 * first, last, round(_TIMES_PER_DECADE * math.log10(last / (0.3 * first))))
    angles = np.outer(times, math.tau * plant.frequency)
    # The mean of Si over each interval, since a late time turns many times within one.
    integrals = angles * sici(angles)[0] - 2.0 * np.sin(0.5 * angles) ** 2
    return np.asarray(-2.0 / math.pi * np.diff(integrals) / np.diff(angles))


class Shaper:
    def __init__(
        self, law: str, stepped: Sequence[Plant], others: Sequence[Plant], bounds: Bounds, leeway: float
    ) -> None:
        """Of the designs within ``leeway`` times the fastest, the stiffest is chosen: it rejects loads best.

        All the plants must keep the margins. Speed and overshoot are judged on those that are ``stepped``.
        """
        self._law, self._bounds, self._leeway = law, bounds, leeway
        self._plants = [*stepped, *others]
        self._frequency = np.concatenate([plant.frequency for plant in self._plants])
        self._sensors = np.hstack([plant.sensors for plant in self._plants])
        lengths = np.array([len(plant.frequency) for plant in self._plants])
        self._lasts = np.cumsum(lengths) - 1
        self._firsts = self._lasts + 1 - lengths
        plant_of = np.repeat(np.arange(len(lengths)), lengths)
        self._joined = np.diff(plant_of) == 0
        self._timed = timed = int(self._lasts[len(stepped) - 1]) + 1
        self._first_of = self._firsts[plant_of[:timed]]
        self._weights = (self._joined / np.where(self._joined, math.tau * np.diff(self._frequency), 1.0))[: timed - 1]
        top, span = 20 * math.log10(bounds.highest_kd), 20 * math.log10(bounds.highest_kd / bounds.lowest_kd)
        self._gains = top - _GAIN_STEP * np.arange(max(1, round(span / _GAIN_STEP)))[::-1]  # of kd [dB]
        self._step_weights = [_step_weights(plant, bounds) for plant in stepped]
        self._terms: dict[Controller, tuple[Complex, ...]] = {}

    def fastest(self, filters: Controller, integrates: bool, aim: Aim) -> Design | None:
        """Return the best design with these filters and sensors, if there is one."""
        low, high = self._bounds.lowest_ratio, self._bounds.highest_ratio
        coarse = np.geomspace(low, high, 2 + round(_RATIOS_PER_DECADE * math.log10(high / low))).tolist()
        ranges: list[list[Design]] = []
        accepted: set[Design] = set()
        best = None
        for ratio in reversed(coarse):
            if best and best.response_time * self._leeway < 0.5 / ratio:  # nothing slower can be chosen
                break
            ranges += self._ranges(filters, ratio, integrates, aim)
            best = self._choose(filters, ranges, accepted, aim)
        if best is None:
            return None
        for ratio in (best.ratio * (coarse[1] / coarse[0]) ** np.array([-0.5, -0.25, 0.25, 0.5, 0.75])).tolist():
            ranges += self._ranges(filters, ratio, integrates, aim) if ratio < high else []
        return self._choose(filters, ranges, accepted, aim)

    def _choose(
        self, filters: Controller, ranges: list[list[Design]], accepted: set[Design], aim: Aim
    ) -> Design | None:
        """Pick a design, and drop those on the way that fail. A range is stable throughout or not at all."""

        def passes(design: Design, siblings: list[Design]) -> bool:
            if design in accepted:
                return True
            if not (self._keeps_overshoot(design, aim) and self._keeps_position_loop(filters, design, aim)):
                siblings.remove(design)
            elif accepted.isdisjoint(siblings) and not all(p.is_stable(design.controller) for p in self._plants):
                siblings.clear()
            else:
                accepted.add(design)
            return design in accepted

        entries = sorted(((d, designs) for designs in ranges for d in designs), key=lambda e: e[0].response_time)
        quickest = next((d for d, designs in entries if d in designs and passes(d, designs)), None)
        if quickest is None:
            return None
        near = [entry for entry in entries if entry[0].response_time <= self._leeway * quickest.response_time]
        near.sort(key=lambda entry: -entry[0].kp)
        return next((d for d, designs in near if d in designs and passes(d, designs)), quickest)

    def _keeps_overshoot(self, design: Design, aim: Aim) -> bool:
        changes, most = np.diff(design.closed_loop.real), 1.0 + 0.01 * aim.overshoot
        parts = zip(self._step_weights, self._firsts, self._lasts, strict=False)
        return all((weights @ changes[first:last]).max() <= most for weights, first, last in parts)

    def _keeps_position_loop(self, filters: Controller, design: Design, aim: Aim) -> bool:
        if self._law != "cascade":
            return True
        on_error, on_rate, _ = self._split(filters, design.shape)
        return bool(self._allowed(on_error / (1.0 / design.kd + on_rate), aim, _UNSCALED)[1])

    def _split(self, filters: Controller, shape: Controller) -> tuple[Complex, Complex, Complex]:
        """Return the open loop through the error and through the rate, and the way from the set point to the link."""
        if filters not in self._terms:
            units = ({"law": setting_number("law", "pid"), **gains_from_pid("pid", *row)} for row in np.eye(3))
            kp, ki, kd = (filters.with_settings(unit).response(self._frequency) for unit in units)
            self._terms[filters] = (
                *(fed_back(gains, self._sensors) for gains in (kp, kd)),
                kp[ERROR] * self._sensors[LINK],
                ki[ERROR] / np.where(kp[ERROR] == 0.0, 1.0, kp[ERROR]),
            )
        position, rate, forward, integral = self._terms[filters]
        gains = shape.law.gains_from(lambda name: shape.tuning[name])
        (error_effort, error_growth), (rate_effort, rate_growth) = (
            shape.law.step(gains, *inputs) for inputs in ((1.0, 0.0, 0.0), (0.0, 0.0, -1.0))
        )
        on_error = error_effort + error_growth * integral
        return on_error * position, (rate_effort + rate_growth * integral) * rate, on_error * forward

    def _ranges(self, filters: Controller, ratio: float, integrates: bool, aim: Aim) -> Iterator[list[Design]]:
        """Yield designs from each range of gains that breaks no margin."""
        for gains in _shapes(self._law, ratio, integrates, aim.overshoot):
            shape, bounds = filters.with_settings(gains), self._bounds
            on_error, on_rate, forward = self._split(filters, shape)
            loop, noise = on_error + on_rate, rate_noise(shape)
            quietest = 20 * math.log10(bounds.most_noise / noise) if noise else math.inf
            stiffest = min(20 * math.log10(bounds.highest_kp / shape.tuning["stiffness"]), self._gains[-1])
            by_margins = self._allowed(loop, aim, self._gains)
            allowed = by_margins & (self._gains <= min(quietest, stiffest))
            for start, stop in np.flatnonzero(np.diff(allowed, prepend=False, append=False)).reshape(-1, 2):
                places = np.unique(np.maximum(stop - 1 - _GAINS_BELOW_TOP, start))
                is_capped = stop == len(allowed) or bool(by_margins[stop])
                designs: list[Design] = []
                for place in places[::-1].tolist():
                    kd, at_top = 10.0 ** (float(self._gains[place]) / 20), place in places[-2:]
                    closed = forward[: self._timed] / (1.0 / kd + loop[: self._timed])
                    closed *= 1.0 / closed.real[self._first_of]
                    time = self._response_time(closed)
                    at_cap, at_margin = at_top and is_capped, place == start or (at_top and not is_capped)
                    at_noise = at_cap and quietest < stiffest
                    designs.append(
                        Design(
                            shape,
                            kd,
                            ratio,
                            time,
                            at_margin,
                            at_noise,
                            is_capped and quietest < stiffest,
                            at_cap and not at_noise,
                            closed,
                        )
                    )
                    if time > 2.0 * min(design.response_time for design in designs):
                        break
                yield designs

    def _allowed(self, loop: Complex, aim: Aim, gains: Array) -> NDArray[np.bool_]:
        """Return which of some rising gains [dB] keep the margins of a loop."""
        phase, gain = aim.phase_margin, aim.gain_margin
        crossing_gain, angle = -decibels(loop), np.degrees(np.angle(-loop))
        turn = np.diff(angle)
        turn -= 360.0 * np.rint(turn / 360.0)
        turn[turn == 0.0] = 1e-12
        start, rise = crossing_gain[:-1], np.diff(crossing_gain)

        # No crossover may fall on the part of any segment that is within the phase margin of −180°.
        ends = np.clip([(-phase - angle[:-1]) / turn, (phase - angle[:-1]) / turn], 0.0, 1.0)
        near = self._joined & (ends[0] != ends[1])
        banned = start[near] + rise[near] * ends[:, near]

        through = -angle[:-1] / turn
        crosses = self._joined & (through >= 0.0) & (through <= 1.0)
        real_ends = [k for k in self._lasts if loop[k].real < 0.0] + [k for k in self._firsts if is_static(loop[k:])]
        critical = np.concatenate([(start + rise * through)[crosses], crossing_gain[real_ends]])

        lows = np.searchsorted(gains, np.concatenate([banned.min(axis=0), critical - gain]))
        highs = np.searchsorted(gains, np.concatenate([banned.max(axis=0), critical + gain]))
        size = len(gains) + 1
        bans = np.cumsum(
            np.bincount(lows, minlength=size) - np.bincount(np.maximum(highs, lows + 1), minlength=size)[:size]
        )
        return np.asarray(bans[:-1] == 0)

    def _response_time(self, closed_loop: Complex) -> float:
        """By Parseval, ∫t²e²dt is the integral of |dE/dω|²/π. Weighting late errors keeps a link from ringing."""
        change = np.diff((1.0 - closed_loop) * (1.0 / (math.tau * self._frequency[: self._timed])))
        integrals = np.add.reduceat(
            (change.real**2 + change.imag**2) * self._weights, self._firsts[: len(self._step_weights)]
        )
        return float(np.cbrt(4.0 / math.pi * integrals.max()))

"""What a channel must do, and whether it did."""

import math
from dataclasses import dataclass

import numpy as np

from met_gui.model.geometry import Array

MEASURES = ("peak", "rms", "final", "min", "max", "mean", "range")


@dataclass(frozen=True, slots=True)
class Requirement:
    channel: str
    measure: str  # one of MEASURES; "peak" is the largest magnitude, and "range" is max − min
    ticks: range
    at_least: float = -math.inf  # SI
    at_most: float = math.inf
    name: str = ""
    unit: str = ""  # in which to show values: the one that the file used
    per_si: float = 1.0  # of that unit

    def show(self, value: float, digits: int = 6) -> str:
        return f"{value * self.per_si:.{digits}g}{'' if self.unit.startswith('°') else ' '}{self.unit}".strip()

    def describe(self, step: float) -> str:
        bounds = [("at least", self.at_least), ("at most", self.at_most)]
        demand = " and ".join(f"{words} {self.show(bound)}" for words, bound in bounds if math.isfinite(bound))
        start, end = self.ticks.start * step, self.ticks.stop * step
        when = f"at {end:g} s" if self.measure == "final" else f"from {start:g} to {end:g} s"
        measure = "RMS" if self.measure == "rms" else self.measure
        return f"{self.name + ': ' if self.name else ''}{measure} of {self.channel} {when} {demand}"


class Verdict:
    """A requirement's measure, gathered block by block so that a long run needs no more memory than a short one."""

    def __init__(self, requirement: Requirement, step: float) -> None:
        self.requirement, self._step = requirement, step
        self._count, self._sum, self._squares = 0, 0.0, 0.0
        self._lowest, self._highest, self._last = math.inf, -math.inf, math.nan

    def take(self, first_tick: int, samples: Array) -> None:
        ticks = self.requirement.ticks
        samples = samples[max(0, ticks.start - first_tick) : max(0, ticks.stop - first_tick)]
        if samples.size:
            self._count += samples.size
            self._sum += float(samples.sum())
            self._squares += float(np.square(samples).sum())
            self._lowest, self._highest = min(self._lowest, samples.min()), max(self._highest, samples.max())
            self._last = samples[-1]

    @property
    def value(self) -> float | None:
        """None until the whole interval has been seen."""
        if self._count < len(self.requirement.ticks):
            return None
        values = {
            "peak": max(-self._lowest, self._highest),
            "rms": math.sqrt(self._squares / self._count),
            "final": self._last,
            "min": self._lowest,
            "max": self._highest,
            "mean": self._sum / self._count,
            "range": self._highest - self._lowest,
        }
        return float(values[self.requirement.measure]) + 0.0  # never −0

    @property
    def passed(self) -> bool:
        return self.value is not None and self.requirement.at_least <= self.value <= self.requirement.at_most

    def describe(self) -> str:
        found = "the run did not cover it" if self.value is None else f"it is {self.requirement.show(self.value)}"
        return f"{'PASSED' if self.passed else 'FAILED'}  {self.requirement.describe(self._step)}; {found}"

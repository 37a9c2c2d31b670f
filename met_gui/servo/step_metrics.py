"""Rise, overshoot and settling of a step response."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from met_gui.errors import MetError
from met_gui.files.parameters import checked_number
from met_gui.model.geometry import Array

_BAND = 0.02
_RESTING_SHARE = 0.1  # of the record; any response that rings is inside the band for a moment


@dataclass(frozen=True, slots=True)
class StepMetrics:
    rise_time: float  # [s] from 10 to 90 % of the step; infinite if it never gets there, NaN if there is no step
    overshoot: float  # [%] of the step
    settling_time: float  # [s] from the step until it stays within 2 %; infinite if it does not
    final_value: float  # what the others are measured against

    @property
    def settled(self) -> bool:
        return math.isfinite(self.settling_time)


def _samples(name: str, values: ArrayLike) -> Array:
    try:
        samples = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise MetError(f"the {name} must be a sequence of numbers") from None
    if samples.ndim != 1 or len(samples) < 2:
        raise MetError(f"the {name} must be one row of at least two samples, but its shape is {samples.shape}")
    if not np.isfinite(samples).all():
        index = int(np.argmin(np.isfinite(samples)))
        raise MetError(f"sample {index} of the {name} is {samples[index]}; give finite numbers")
    return samples


def _time_at(time: Array, values: Array, index: int, level: float) -> float:
    """Return when the values pass a level between a sample and the next."""
    share = (level - values[index]) / (values[index + 1] - values[index])
    return float(time[index] + share * (time[index + 1] - time[index]))


def _rise_time(time: Array, progress: Array) -> float:
    if progress.max() < 0.9:
        return math.inf
    early, late = (_time_at(time, progress, int(np.argmax(progress >= level)) - 1, level) for level in (0.1, 0.9))
    return late - early


def _settling_time(time: Array, progress: Array) -> float:
    last = int(np.flatnonzero(np.abs(progress - 1.0) > _BAND)[-1])
    if last == len(time) - 1:
        return math.inf
    settling = _time_at(time, progress, last, 1.0 + math.copysign(_BAND, progress[last] - 1.0))
    return settling if settling <= (1.0 - _RESTING_SHARE) * time[-1] else math.inf


def _final_value(time: Array, response: Array) -> float:
    """Return where the response ends, or the middle of its swings if it still rings."""
    end = float(response[time >= 0.99 * time[-1]].mean())
    resting = response[time >= (1.0 - _RESTING_SHARE) * time[-1]]
    late = response[time >= 0.5 * time[-1]]
    spread = float(np.ptp(late))
    still_moves = np.abs(resting - end).max() > _BAND * abs(end - response[0])
    rings = np.abs(np.diff(late)).sum() > 2.0 * spread
    return float(late.mean()) if still_moves and rings else end


def step_metrics(time: ArrayLike, response: ArrayLike, target: float | None = None) -> StepMetrics:
    """Measure a response to a step at ``time[0]``, from ``response[0]`` to ``target`` or else to where it ends.

    It has settled only if it stays within 2 % for at least the last tenth of the record.
    """
    times, values = _samples("time", time), _samples("response", response)
    if len(times) != len(values):
        raise MetError(f"there are {len(times)} times but {len(values)} samples of the response; give one for each")
    if not (np.diff(times) > 0.0).all():
        raise MetError("the times must increase from each sample to the next")
    times = times - times[0]
    final = _final_value(times, values) if target is None else checked_number("the target", target)
    size, rounding = final - values[0], 1e-12 * np.abs(values).max()
    if abs(size) <= rounding:
        flat = np.ptp(values) <= rounding
        return StepMetrics(math.nan, 0.0 if flat else math.nan, 0.0 if flat else math.inf, final)
    progress = (values - values[0]) / size
    overshoot = max(0.0, 100.0 * float(progress.max() - 1.0))
    return StepMetrics(_rise_time(times, progress), overshoot, _settling_time(times, progress), final)

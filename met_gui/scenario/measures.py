"""The measures of a channel that a requirement can bound: its statistics, and those of a step response."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from met_gui.model.geometry import Array
from met_gui.servo.step_metrics import step_metrics

SETTLING_BAND = 0.02  # of the step
_ARRIVAL_BAND = 0.1  # of the step: a rise ends at 90 %
_SMALLEST_STEP = 1e-7  # [rad or m]
_PAUSE = 0.05  # [s] a command that rests for so long and then moves again makes a second step
_MAIN_SHARE = 0.1  # of the largest step; a joint that is sent less far has little say in where the tool ends


class Finding(NamedTuple):
    """A measure's value, and any reason why a requirement on it fails whatever its bounds."""

    value: float | None
    failure: str = ""


class Statistics:
    """Running sums, so that a long run needs no more memory than a short one."""

    channels: Sequence[str] = ()

    def __init__(self, measure: str) -> None:
        self._measure = measure
        self._count, self._sum, self._squares = 0, 0.0, 0.0
        self._lowest, self._highest, self._last = math.inf, -math.inf, math.nan

    def take(self, skipped: int, *columns: Array) -> None:
        """The first ``skipped`` samples come before the interval."""
        if (samples := columns[0][skipped:]).size:
            self._count += samples.size
            self._sum += float(samples.sum())
            self._squares += float(np.square(samples).sum())
            # NumPy's min and max keep a NaN, which then fails. Python's would drop the whole block.
            self._lowest, self._highest = samples.min(initial=self._lowest), samples.max(initial=self._highest)
            self._last = samples[-1]

    def finding(self) -> Finding:
        values = {
            "peak": max(-self._lowest, self._highest),
            "rms": math.sqrt(self._squares / self._count),
            "final": self._last,
            "min": self._lowest,
            "max": self._highest,
            "mean": self._sum / self._count,
            "range": self._highest - self._lowest,
        }
        return Finding(float(values[self._measure]) + 0.0)  # never −0


def command_moves(first_tick: int, changes: Array, step: float, moved_at: int | None) -> tuple[list[int], int | None]:
    """Return the ticks at which a step or a move begins, and the last at which a command changed.

    ``changes`` has a row for each joint. ``moved_at`` is the last such tick before them, if there was one.
    """
    moved = first_tick + np.flatnonzero((np.abs(changes) > 0.01 * _SMALLEST_STEP).any(axis=0))
    pauses = np.diff(moved, prepend=-math.inf if moved_at is None else moved_at)
    return moved[pauses > max(1.0, _PAUSE / step)].tolist(), int(moved[-1]) if moved.size else moved_at


class StepResponse:
    """A measure of ``step_metrics``, which holds only if one step was commanded and the response came to rest there."""

    def __init__(self, measure: str, ticks: range, step: float, joints: Sequence[str]) -> None:
        self._measure, self._ticks, self._step, self._joints = measure, ticks, step, joints
        self.channels = [f"{joint}.{quantity}" for quantity in ("command", "position") for joint in joints]
        self._blocks: list[Array] = []
        self._tick = ticks.start
        # Two rows, the joints' commands and their positions: just before the interval, and at its last sample so far.
        self._before: Array | None = None
        self._last = np.zeros((2, len(joints)))
        self._moved_at: int | None = None  # the last tick at which a command changed
        self._steps: list[int] = []  # the ticks at which the first two begin

    def take(self, skipped: int, *columns: Array) -> None:
        """The first ``skipped`` samples come before the interval."""
        response = columns[0][skipped:]
        joints = np.reshape(columns[1:], (2, len(self._joints), len(columns[0])))
        if skipped and len(columns[0]):
            self._before = joints[..., :skipped][..., -1].copy()
        if not response.size:
            return
        if self._before is None:  # the run begins here, with each joint at rest at its command
            self._before = joints[[1, 1], :, 0]
        earlier = self._last if self._blocks else self._before
        changes = np.diff(joints[0, :, skipped:], prepend=earlier[0][:, None])
        begun, self._moved_at = command_moves(self._tick, changes, self._step, self._moved_at)
        self._steps = [*self._steps, *begun][:2]
        self._blocks.append(response.copy())
        self._tick, self._last = self._tick + response.size, joints[..., -1].copy()

    def finding(self) -> Finding:
        assert self._before is not None
        response, self._blocks = np.concatenate(self._blocks), []
        if not np.isfinite(response).all():
            return Finding(None, "it was not finite")
        for second in self._steps[1:]:
            return Finding(None, f"a second step was commanded at {second * self._step:g} s; end it by then")
        sent, went = self._last - self._before
        if self._joints and np.abs(sent).max() < _SMALLEST_STEP:
            return Finding(None, "no step was commanded in that time")
        metrics = step_metrics(self._step * np.arange(len(response)), response)
        if abs(metrics.final_value - response[0]) < _SMALLEST_STEP:
            return Finding(None, "it did not move to a new position in that time")
        value = float(getattr(metrics, self._measure))
        if not metrics.settled:  # so where it ends, which all the measures go by, is not known
            return Finding(value, f"it had not settled by {self._ticks.stop * self._step:g} s")
        band = SETTLING_BAND if self._measure == "settling_time" else _ARRIVAL_BAND
        for joint, size, moved, (command, position) in zip(self._joints, sent, went, self._last.T, strict=True):
            # A joint that sags as much after the step as before it has made the whole step.
            miss = min(abs(position - command), abs(moved - size))
            if abs(size) >= _MAIN_SHARE * np.abs(sent).max() and miss > band * abs(size):
                return Finding(
                    None, f"{joint} came to rest {100 * miss / abs(size):.3g} % of the step from its command"
                )
        return Finding(value)

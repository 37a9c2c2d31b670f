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


def is_placed(change: Array, error: Array, sent: Array) -> bool:
    """Return whether commands were only set to where the joints are, as by a reset. That is not a step.

    Each has a value for each joint: its command's change in the first tick, its error then, and the whole change.
    """
    jump = np.abs(change).max()
    return bool(jump > 0.5 * np.abs(sent).max() and np.abs(error).max() < _ARRIVAL_BAND * jump)


def _resting_band(measure: str) -> float:
    return SETTLING_BAND if measure == "settling_time" else _ARRIVAL_BAND


def commanded_ends(measure: str, size: float, command: float, first: float, last: float) -> tuple[float, float]:
    """Return where a joint's step was meant to begin and end, from its last command and its first and last positions.

    One that rests too far from its command can pass only by a sag that it had before, so that is taken off.
    """
    goal = command if abs(last - command) <= _resting_band(measure) * abs(size) else first + size
    return goal - size, goal


class StepResponse:
    """A measure of ``step_metrics``, which holds only if one step was commanded and the response came to rest there.

    For one joint it is the worse of two: that against where the joint ends, and that against its command.
    """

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
        self._onset: tuple[Array, Array] | None = None  # the commands' changes and the errors, as the first begins
        self._first = np.zeros(len(joints))  # the positions at the interval's first sample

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
        if not self._blocks:
            self._first = joints[1, :, skipped].copy()
        if begun and not self._steps:
            at = begun[0] - self._tick
            self._onset = changes[:, at], joints[0, :, skipped + at] - joints[1, :, skipped + at]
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
        if self._onset and is_placed(*self._onset, sent):
            return Finding(
                None, f"at {self._steps[0] * self._step:g} s the arm was put in place, as by a reset, and not stepped"
            )
        times = self._step * np.arange(len(response))
        metrics = step_metrics(times, response)
        if abs(metrics.final_value - response[0]) < _SMALLEST_STEP:
            return Finding(None, "it did not move to a new position in that time")
        value = float(getattr(metrics, self._measure))
        unsettled = f"it had not settled by {self._ticks.stop * self._step:g} s"
        if not metrics.settled:  # so where it ends, which all the measures go by, is not known
            return Finding(value, unsettled)
        band = _resting_band(self._measure)
        for joint, size, moved, (command, position) in zip(self._joints, sent, went, self._last.T, strict=True):
            # A joint that sags as much after the step as before it has made the whole step.
            miss = min(abs(position - command), abs(moved - size))
            if abs(size) >= _MAIN_SHARE * np.abs(sent).max() and miss > band * abs(size):
                return Finding(
                    None, f"{joint} came to rest {100 * miss / abs(size):.3g} % of the step from its command"
                )
        if len(self._joints) == 1 and abs(travel := self._last[1, 0] - self._first[0]) >= _SMALLEST_STEP:
            start, goal = commanded_ends(self._measure, sent[0], self._last[0, 0], self._first[0], self._last[1, 0])
            # In the joint's own terms, since the channel may be that of a joint that is geared to it.
            made = self._first[0] + (response - response[0]) * travel / (response[-1] - response[0])
            made[0] = start
            value = max(value, float(getattr(step_metrics(times, made, goal), self._measure)))
        return Finding(value, "" if math.isfinite(value) else unsettled)

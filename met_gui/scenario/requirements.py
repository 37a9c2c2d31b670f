"""Requirements on channels and on loops' margins, and their verdicts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from met_gui.engine.channels import Source
from met_gui.engine.events import Event
from met_gui.engine.facts import Awaited, Judgement
from met_gui.engine.telemetry import Progress, Telemetry, no_progress
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.scenario.measures import Finding, Statistics, StepResponse

MEASURES = ("peak", "rms", "final", "min", "max", "mean", "range")  # of any channel, in its own unit
STEP_MEASURES = {"overshoot": "%", "settling_time": "s", "rise_time": "s"}  # of a position, each with its unit
MARGINS = {"phase_margin": "rad", "gain_margin": "dB", "lower_gain_margin": "dB", "peak_sensitivity": ""}  # of a loop
LOOPS = ("torque", "velocity", "position")
DEGREES = math.degrees(1.0)
_SETTLING_TIME, _SETTLED = 0.1, 1.001  # [s] in which a measure of a stop may still grow by this factor
_LONGEST_STEP = 10_000_000  # samples, all of which are kept
_BLOCK = 2**16  # rows
NOT_ANALYSED = "its loop was not analysed"
_NOT_COVERED = "the run did not cover it"


def measure_unit(measure: str, channel_unit: str) -> str:
    """Return the unit in which a measure's value and bounds are kept."""
    return (STEP_MEASURES | MARGINS).get(measure, channel_unit)


def measure_words(measure: str) -> str:
    return "RMS" if measure == "rms" else measure.replace("_", " ")


def is_position(channel: str, unit: str) -> bool:
    return unit in ("rad", "m") and not channel.endswith(".error")


def check_step_measure(measure: str, channel: str, unit: str, ticks: range) -> None:
    """Refuse a measure of a step response on what cannot be one."""
    if measure in STEP_MEASURES and not is_position(channel, unit):
        raise MetError(f"{measure_words(measure)} is measured on a position, and {channel} is none; choose one that is")
    if measure in STEP_MEASURES and not 2 <= len(ticks) <= _LONGEST_STEP:
        raise MetError(f"a step response has 2 to {_LONGEST_STEP:,} samples, not {len(ticks):,}; change its interval")


@dataclass(frozen=True, slots=True)
class Requirement:
    """Bounds on a measure of one channel over an interval, or on a margin of one joint's loop at one time."""

    channel: str  # for a margin, the joint
    measure: str  # "peak" is the largest magnitude, and "range" is max − min
    ticks: range  # A margin is of the state at the end of these: the one tick of its time, or none at a run's end
    at_least: float = -math.inf  # in the ``measure_unit``
    at_most: float = math.inf
    name: str = ""
    unit: str = ""  # in which to show values: the one that the file used
    per_si: float = 1.0  # of that unit
    loop: str = ""  # of a margin, if that is named

    @classmethod
    def of(cls, judged: Judgement, step: float, units: Mapping[str, str]) -> "Requirement":
        """Return what a recorded verdict was about. ``units`` are those of the run's channels."""
        ticks = range(round(judged.start / step), round(judged.end / step))
        at_least = -math.inf if judged.at_least is None else judged.at_least
        at_most = math.inf if judged.at_most is None else judged.at_most
        unit = measure_unit(judged.measure, units.get(judged.channel, ""))
        made = cls(judged.channel, judged.measure, ticks, at_least, at_most, judged.name, unit, loop=judged.loop)
        return made.in_degrees() if judged.in_degrees else made

    @property
    def is_margin(self) -> bool:
        return self.measure in MARGINS

    @property
    def is_at_end(self) -> bool:
        """Whether it is a margin of whatever state the run ends in. Empty ranges are equal, so that may move."""
        return not self.ticks

    @property
    def subject(self) -> "Requirement":
        """What is measured, without the name and the bounds."""
        return Requirement(self.channel, self.measure, self.ticks, loop=self.loop)

    @property
    def title(self) -> str:
        return " ".join(self.name.split()) or f"{measure_words(self.measure)} of {self.channel}"

    def in_degrees(self) -> "Requirement":
        """Return it shown in degrees, if it is on an angle or an angular rate."""
        return replace(self, unit="°" + self.unit[3:], per_si=DEGREES) if self.unit.startswith("rad") else self

    def allows(self, value: float) -> bool:
        return self.at_least <= value <= self.at_most

    def show(self, value: float, digits: int = 6) -> str:
        number = f"{value * self.per_si:.{digits}g}".replace("inf", "∞")
        return f"{number}{'' if self.unit.startswith('°') else ' '}{self.unit}".strip()

    def demand(self, step: float) -> str:
        bounds = [("at least", self.at_least), ("at most", self.at_most)]
        demand = " and ".join(f"{words} {self.show(bound)}" for words, bound in bounds if math.isfinite(bound))
        start, end = self.ticks.start * step, self.ticks.stop * step
        when = f"at {end:g} s" if self.measure == "final" else f"from {start:g} to {end:g} s"
        subject = f"the {self.loop} loop of {self.channel}" if self.loop else self.channel
        return f"{measure_words(self.measure)} of {subject} {f'at {start:g} s' if self.is_margin else when} {demand}"

    def describe(self, step: float) -> str:
        return f"{self.name}: {self.demand(step)}" if self.name else self.demand(step)


class Verdict:
    """A requirement's measure, gathered block by block. A margin's is found elsewhere, and given to ``conclude``.

    There is none, and the requirement fails, if a sample that it depends on was only a stand-in. ``joints`` are those
    whose commands make the step of a step response, and ``of_commands`` the sources of those commands.
    """

    def __init__(
        self,
        requirement: Requirement,
        step: float,
        sources: Sequence[Source] = (),
        joints: Sequence[str] = (),
        of_commands: Sequence[Source] = (),
    ) -> None:
        self.requirement, self._step, self._sources = requirement, step, [*sources, *of_commands]
        self._own_sources, self._had_stand_in = sources, False  # of the channel itself
        measure, ticks = requirement.measure, requirement.ticks
        self._measure = StepResponse(measure, ticks, step, joints) if measure in STEP_MEASURES else Statistics(measure)
        self._count = 0
        self._never_seen = [source for source in self._sources if source.zero_without]
        self._unmeasured = ""  # why a sample was a stand-in
        self._before_the_end: dict[str, float] = {}
        self._finding: Finding | None = None
        # The first row that ``read`` still needs.
        self.next_tick = 0 if self._never_seen else max(0, ticks.start - 1)

    @classmethod
    def recorded(cls, judged: Judgement, step: float, units: Mapping[str, str]) -> "Verdict":
        verdict = cls(Requirement.of(judged, step, units), step)
        value = math.inf if judged.value is None and judged.passed else judged.value
        verdict.conclude(Finding(value, judged.found if value is None else judged.failure))
        return verdict

    def rebound(self, requirement: Requirement) -> "Verdict":
        """Return the verdict that follows for another name or other bounds on the same ``subject``. It takes over."""
        verdict = copy(self)
        verdict.requirement = requirement
        return verdict

    @property
    def channels(self) -> list[str]:
        """The columns that ``take`` needs."""
        of_sources = (name for source in self._sources for name in source.channels)
        return [self.requirement.channel, *self._measure.channels, *of_sources]

    def read(self, telemetry: Telemetry, progress: Progress = no_progress) -> None:
        """Take the rows that have come since the last call. A feature's channel that a recording lacks is zero."""
        ticks, held = self.requirement.ticks, telemetry.ticks
        stop = min(ticks.stop, held.stop)
        if self.decided or self.requirement.is_margin or stop <= self.next_tick:
            return
        columns = {channel.name: column for column, channel in enumerate(telemetry.channels)}
        if self.requirement.channel not in columns:
            self.conclude(Finding(None, f"this run has no channel {self.requirement.channel}"))
            return
        if held.start > ticks.start + self._count:
            self.conclude(Finding(None, f"the samples before {held.start * self._step:g} s are not kept"))
            return
        names, begun = [name for name in self.channels if name in columns], max(self.next_tick, held.start)
        for start in range(begun, stop, _BLOCK):
            progress((start - begun) / (stop - begun))
            first, rows = telemetry.read(start, min(start + _BLOCK, stop), [columns[name] for name in names])
            found = dict(zip(names, rows.T, strict=True))
            self.take(first, *(found.get(name, np.zeros(len(rows))) for name in self.channels))
        self.next_tick = stop
        if stop == ticks.stop:
            self.close()

    def take(self, first_tick: int, *columns: Array) -> None:
        ticks = self.requirement.ticks
        used = [each[: max(0, ticks.stop - first_tick)] for each in columns]
        self._check_sources(first_tick, dict(zip(self.channels, used, strict=True)))
        skipped = max(0, ticks.start - first_tick)
        self._measure.take(skipped, *used[: 1 + len(self._measure.channels)])
        self._count += len(used[0][skipped:])
        if self._count == len(ticks) and not self.decided:
            never = f"nothing measured it: {self._never_seen[0].absence}" if self._never_seen else ""
            self.conclude(Finding(None, why) if (why := self._unmeasured or never) else self._measure.finding())

    def conclude(self, finding: Finding) -> None:
        self._finding = finding

    def close(self) -> None:
        """Take no more of the run."""
        self._finding = self._finding or Finding(None, self._unmeasured or _NOT_COVERED)

    def _check_sources(self, first_tick: int, columns: Mapping[str, Array]) -> None:
        ticks = self.requirement.ticks
        first_used = ticks.stop - 1 if self.requirement.measure == "final" else ticks.start
        for source in self._sources:
            present = source.is_present(*(columns[name] for name in source.channels))
            if source in self._never_seen and present.any():
                self._never_seen.remove(source)
            missing = first_tick + np.flatnonzero(~present)
            missing = missing[missing >= first_used]
            if missing.size and not source.zero_without and source in self._own_sources:
                self._had_stand_in = True
            if missing.size and not (source.zero_without or self._unmeasured):
                self._unmeasured = f"nothing measured it at {missing[0] * self._step:g} s: {source.absence}"
            for name in (self.requirement.channel, *source.channels) if source.grows else ():
                self._check_settled(name, first_tick, columns[name])

    def _check_settled(self, name: str, first_tick: int, column: Array) -> None:
        end = self.requirement.ticks.stop
        last = end - 1 - first_tick
        if 0 <= (earlier := last - math.ceil(_SETTLING_TIME / self._step)) < len(column):
            self._before_the_end[name] = column[earlier]
        if 0 <= last < len(column) and column[last] > _SETTLED * self._before_the_end.get(name, 0.0):
            self._unmeasured = f"the arm was still stopping at {end * self._step:g} s; run for longer"

    @property
    def decided(self) -> bool:
        return self._finding is not None

    @property
    def finding(self) -> Finding:
        return self._finding or Finding(None, self._unmeasured or _NOT_COVERED)

    @property
    def reached(self) -> bool:
        """Whether the run has come far enough to say anything."""
        return self.finding.failure != _NOT_COVERED

    @property
    def has_response(self) -> bool:
        """Whether its channel was measured throughout the interval, even if that gave no value."""
        return self._count == len(self.requirement.ticks) and not (self._had_stand_in or self._never_seen)

    @property
    def value(self) -> float | None:
        """A value always tells the verdict: there is none if it is within the bounds and the requirement fails."""
        value, failure = self.finding
        return None if value is None or (failure and self.requirement.allows(value)) else value

    @property
    def passed(self) -> bool:
        return self.value is not None and self.requirement.allows(self.value)

    def describe(self) -> str:
        has_figure = _if_finite(self.value) is not None or not self.finding.failure
        found = f"it is {self._found}" if has_figure else self._found
        return f"{'PASSED' if self.passed else 'FAILED'}  {self.requirement.describe(self._step)}; {found}"

    def judgement(self) -> Judgement:
        asked = self.requirement
        return Judgement(
            name=asked.name,
            channel=asked.channel,
            measure=asked.measure,
            start=asked.ticks.start * self._step,
            end=asked.ticks.stop * self._step,
            at_least=_if_finite(asked.at_least),
            at_most=_if_finite(asked.at_most),
            value=_if_finite(self.value),
            passed=self.passed,
            in_degrees=asked.per_si != 1.0,
            demand=asked.demand(self._step),
            found=self._found,
            failure=self.finding.failure,
            loop=asked.loop,
        )

    @property
    def _found(self) -> str:
        value, failure = self.value, self.finding.failure
        if value is None or (failure and not math.isfinite(value)):
            return failure
        return f"{self.requirement.show(value)}, and {failure}" if failure else self.requirement.show(value)


def _if_finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def standing_judgements(events: Iterable[Event]) -> list[Judgement]:
    """Return a run's verdicts, without those on requirements that were later edited or removed."""
    standing: list[Judgement] = []
    for facts in (event.facts for event in events):
        if isinstance(facts, Awaited):
            standing.append(facts.judgement)
        elif isinstance(facts, Judgement) and not facts.withdrawn:
            if (awaited := awaiting(facts)) in standing:
                standing.remove(awaited)
            standing.append(facts)
        elif isinstance(facts, Judgement) and (given := replace(facts, withdrawn=False)) in standing:
            standing.remove(given)
    return standing


def awaiting(judged: Judgement) -> Judgement:
    """Return the verdict that a margin has until its loop is analysed."""
    return replace(judged, value=None, passed=False, found=NOT_ANALYSED, failure=NOT_ANALYSED)

"""A scenario, and playing one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from met_gui.model.geometry import Vector
from met_gui.model.manipulator import Manipulator
from met_gui.simulation.commands import Command
from met_gui.simulation.engine import Engine
from met_gui.simulation.scenario.requirements import Requirement, Verdict
from met_gui.simulation.telemetry import Progress, no_progress


@dataclass(frozen=True)
class ArmSource:
    """How a model was opened."""

    name_or_path: str
    packages: tuple[Path, ...] = ()
    arguments: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    name: str
    source: ArmSource
    model: Manipulator  # completed with defaults
    ticks: int  # how long it lasts
    step: float
    start: tuple[float, ...]
    gravity: Vector
    commands: tuple[tuple[int, Command], ...]  # each with its tick, in order
    requirements: tuple[Requirement, ...] = ()
    description: str = ""


class Performance:
    """One playing of a scenario, on an engine of its own. Either call ``run``, or start the engine and ``poll``."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.engine = Engine(scenario.model, scenario.start, scenario.gravity, scenario.step)
        self.engine.schedule(scenario.commands)
        self.verdicts = [Verdict(requirement, scenario.step) for requirement in scenario.requirements]
        self.finished = False
        self._columns = [self.engine.telemetry.column(requirement.channel) for requirement in scenario.requirements]
        self._judged = 0
        self.engine.machine.keep_rows_from(self, 0)

    @property
    def share_done(self) -> float:
        return min(1.0, self.engine.tick / self.scenario.ticks)

    @property
    def passed(self) -> bool:
        return self._judged >= self.scenario.ticks and all(verdict.passed for verdict in self.verdicts)

    def poll(self) -> None:
        """Judge the rows that have come since the last call. At the scenario's end, finish."""
        if self.finished:
            return
        first, rows = self.engine.telemetry.read(self._judged, self.scenario.ticks, self._columns)
        for verdict, samples in zip(self.verdicts, rows.T, strict=True):
            verdict.take(first, samples)
        self._judged = first + len(rows)
        self.engine.machine.keep_rows_from(self, self._judged)
        if self._judged >= self.scenario.ticks:
            self.finish()

    def finish(self) -> None:
        """End the scenario, early if need be: drop the commands that still wait, and log the verdicts."""
        if not self.finished:
            self.finished = True
            self.engine.schedule([])
            self.engine.machine.keep_rows_from(self, None)
            for verdict in self.verdicts:
                self.engine.note("requirement", verdict.describe())

    def run(self, progress: Progress = no_progress) -> None:
        """Play it all, as fast as possible."""
        sound = True
        while sound and not self.finished:
            progress(self.share_done)
            sound = self.engine.advance(
                min(self.engine.machine.ticks_kept // 12, self.scenario.ticks - self.engine.tick)
            )
            self.poll()
        self.finish()

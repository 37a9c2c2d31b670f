"""A finished run: getting one from an engine, and saving, exporting and repeating it."""

import os

import numpy as np

from met_gui.engine import run_data
from met_gui.engine.engine import Engine
from met_gui.engine.readback import Readback
from met_gui.engine.run_data import RunData
from met_gui.engine.snapshot import Snapshot
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.features.catalog import new_blueprint, new_engine
from met_gui.features.controller.commands import (
    Programs,
    SetController,
    allow_controllers,
    controller_key,
    controller_with,
)
from met_gui.files.places import checked_path
from met_gui.model.notes import list_names

_ROUNDING = 1e-6  # of a joint's largest demand: what another computer's arithmetic may change


class Run(RunData):
    """A finished run, with its channels by name. Each sample has the state at the start of a tick and its efforts."""

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run as an MCAP recording, whole or not at all. A file that exists is kept unless you say."""
        from met_gui.recording.writer import write_recording

        write_recording(checked_path(path, ".mcap"), self, overwrite=overwrite)

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the channels as .csv or MATLAB .mat, or the joints as a ROS 2 (.mcap) or ROS 1 (.bag) bag.

        It is written whole or not at all. A file that exists is kept unless you say.
        """
        from met_gui.recording.export import export_run

        export_run(checked_path(path), self.telemetry, self.events, overwrite=overwrite)

    def repeat(self, *, allow_code: bool = False) -> "Run":
        """Simulate the same commands from the same state. On one machine and version, the numbers are the same.

        A controller that this program has not loaded itself runs only with ``allow_code``.
        """
        if allow_code:
            allow_controllers(event.command for event in self.events)
        return next_run(engine_to_repeat(self), len(self.telemetry.ticks) * self.telemetry.step, 0)[0]


def next_run(engine: Engine, duration: float, first_event: int) -> tuple[Run, int]:
    """Return the next ``duration`` seconds with the events from a number on, and the next event's number.

    The run is short if the state stops being finite, or if the thread was running and is paused.
    """
    data, next_event = run_data.next_stretch(engine, duration, first_event)
    return Run(**vars(data)), next_event


def last_minute(engine: Engine, since: Snapshot | None = None) -> Run:
    """Return what the engine's ring of rows still holds, from ``since`` if that is recent enough."""
    return Run(**vars(run_data.last_minute(engine, since)))


def readback_at(run: Run, snapshot: Snapshot) -> Readback:
    """Return what was in force at one of a run's snapshots."""
    return Readback.of(new_blueprint(run.model), snapshot)


def engine_to_repeat(run: RunData) -> Engine:
    """Return a paused engine at the run's start, with all its commands scheduled.

    A library or plain Python may have changed its global variables before that start, and no snapshot holds those. Such
    a run is first tried on another engine, and is refused if its controller does not do what it did.
    """
    engine = _scheduled_engine(run)
    programs = engine.blueprint.kept(Programs).loaded
    suspects = [controller_with(key) for key, program in programs.items() if program.has_own_globals]
    if not (suspects and run.snapshots[0].tick):
        return engine
    differences = largest_differences(run, engine)
    demands = (name for name in differences if name.endswith(".demand"))
    if any(differences[name] > _ROUNDING * (1.0 + np.abs(run[name]).max()) for name in demands):
        names = list_names(sorted({command.code.name for command in suspects if command}))
        raise MetError(
            f"this run cannot be repeated: {names} does not give the recorded efforts. A run that begins part-way "
            "lacks a controller's global variables; keep them in io.state, or record from before it is loaded"
        )
    return _scheduled_engine(run)


def _scheduled_engine(run: RunData) -> Engine:
    start = run.snapshots[0]
    engine = new_engine(run.model, step=run.telemetry.step, resume=start)
    controllers = [e.command for e in run.events if isinstance(e.command, SetController) and e.order <= start.order]
    in_force = [each for each in controllers if each.key_number == controller_key(start.parts)][-1:]
    for command in in_force:
        command.require_resumable(start.parts)
    engine.take_as_given(in_force)
    engine.schedule_again(
        [e for e in run.events if e.order > start.order], run.samples[run.samples["order"] > start.order]
    )
    return engine


def largest_differences(run: RunData, engine: Engine, progress: Progress = no_progress) -> dict[str, float]:
    """Take an engine from ``engine_to_repeat`` through the run. Return the simulated channels that differ at all."""
    shared = [channel.name for channel in engine.telemetry.channels if channel.name in run]
    names = [name for name in shared if name != "loop.lateness"]
    ours, theirs = ([telemetry.column(name) for name in names] for telemetry in (engine.telemetry, run.telemetry))
    largest = np.zeros(len(names))
    for recorded in run.telemetry.blocks(progress, most_rows=engine.ticks_kept):
        start = engine.tick
        if not engine.advance(len(recorded)):
            return dict.fromkeys(names, np.inf)
        difference = engine.telemetry.read(start, engine.tick, ours)[1] - recorded[:, theirs]
        largest = np.maximum(largest, np.abs(difference).max(axis=0))
    return {name: float(size) for name, size in zip(names, largest, strict=True) if size}

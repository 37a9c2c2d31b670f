"""A finished run: getting one from an engine, and saving, exporting and repeating it."""

import os
from collections.abc import Mapping

import numpy as np

from met_gui.engine import run_data
from met_gui.engine.engine import Engine
from met_gui.engine.readback import Readback
from met_gui.engine.run_data import RunData
from met_gui.engine.snapshot import Snapshot
from met_gui.engine.telemetry import Progress, Telemetry, no_progress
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
from met_gui.model.geometry import Array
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

        A controller that this program has not loaded itself runs only with ``allow_code``. The repeat is refused
        if a controller does not do what it did.
        """
        if allow_code:
            allow_controllers(event.command for event in self.events)
        engine, ticks = scheduled_engine(self), self.telemetry.ticks
        again = next_run(engine, len(ticks) * self.telemetry.step, 0)[0]
        if engine.blueprint.kept(Programs).loaded:
            require_same_demands(engine, demands(self.telemetry, ticks), again.telemetry, ticks.stop)
        return again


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

    No snapshot holds the variables of a library or of plain Python, or the data that a reload replaced. Such a run is
    first tried on another engine, and is refused if its controller does not do what it did.
    """
    engine = scheduled_engine(run)
    reloads = any(isinstance(event.command, SetController) and event.command.reload for event in run.events)
    if not (reloads or any(each.has_own_globals for each in engine.blueprint.kept(Programs).loaded.values())):
        return engine
    while ticks := range(engine.tick, min(engine.tick + engine.ticks_kept, run.telemetry.ticks.stop)):
        engine.advance(len(ticks))
        require_same_demands(engine, demands(run.telemetry, ticks), engine.telemetry, ticks.stop)
        if engine.tick < ticks.stop:
            break
    return scheduled_engine(run)


def demands(telemetry: Telemetry, ticks: range) -> dict[str, Array]:
    """Return each joint's demand by its channel's name, at those of the ticks that are held."""
    names = [channel.name for channel in telemetry.channels if channel.name.endswith(".demand")]
    rows = telemetry.read(ticks.start, ticks.stop, [*map(telemetry.column, names)])[1] if names else np.zeros((0, 0))
    return dict(zip(names, rows.T, strict=True))


def require_same_demands(engine: Engine, recorded: Mapping[str, Array], repeated: Telemetry, end_tick: int) -> None:
    """Refuse the repeat that an engine made, unless its last demands before a tick are the recorded ones."""
    given = demands(repeated, range(end_tick - max(map(len, recorded.values()), default=0), end_tick))
    for name in recorded.keys() & given.keys():
        was, now = recorded[name], given[name]
        if len(was) != len(now) or (np.abs(now - was) > _ROUNDING * (1.0 + np.abs(was).max(initial=0.0))).any():
            commands = map(controller_with, engine.blueprint.kept(Programs).loaded)
            names = list_names(sorted({command.code.name for command in commands if command}))
            raise MetError(
                f"this run cannot be repeated: {names} does not give the recorded efforts. It depends on something "
                "that a run does not store, such as its own variables, a data file or the clock; keep what must last "
                "in io.state, or record from before it is loaded"
            )


def scheduled_engine(run: RunData) -> Engine:
    """Return what ``engine_to_repeat`` does, but untried. The caller must ``require_same_demands``."""
    start = run.snapshots[0]
    engine = new_engine(run.model, step=run.telemetry.step, resume=start)
    engine.blueprint.kept(Programs).caller = "repeat"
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

"""The data of a finished stretch of a run, and gathering it from an engine's rows, events and snapshots."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.engine.loop import TICK
from met_gui.engine.operations import pack
from met_gui.engine.snapshot import Snapshot
from met_gui.engine.telemetry import StoredRows, Stretch
from met_gui.errors import MetError
from met_gui.files.parameters import checked_number
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator


@dataclass(eq=False, repr=False)
class RunData:
    """Channels by name, one sample a tick: the state at the start of the tick, and the efforts during it."""

    telemetry: StoredRows
    events: list[Event]
    model: Manipulator
    snapshots: list[Snapshot]  # the first is the start
    samples: Records = field(default_factory=lambda: pack([]))  # what devices said, as operations

    @property
    def time(self) -> Array:
        return self["time"]

    @property
    def channels(self) -> list[str]:
        return list(self.units)

    @property
    def units(self) -> dict[str, str]:
        """Each channel's SI unit."""
        return {channel.name: channel.unit for channel in self.telemetry.channels[1:]}

    def __getitem__(self, channel: str) -> Array:
        return self.telemetry.rows[:, self.telemetry.column(channel)].copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self.channels)

    def __contains__(self, channel: object) -> bool:
        return channel in self.channels

    def __repr__(self) -> str:
        ticks, step = self.telemetry.ticks, self.telemetry.step
        return f"<Run of {self.model.name} from {ticks.start * step:g} s to {ticks.stop * step:g} s>"


_MOST_RUN_BYTES = 8 * 2**30
_NO_SAMPLES = pack([])
_JUST_NOW = 0.02  # [s]
_CHUNK_BYTES = 32 * 2**20  # of rows between two looks at Ctrl-C and at other threads' commands


def next_stretch(engine: Engine, duration: float, first_event: int) -> tuple[RunData, int]:
    width = len(engine.telemetry.plain_columns) + sum(map(len, engine.telemetry.features_used.values()))
    longest = _MOST_RUN_BYTES // (8 * width) * engine.step
    count = round(checked_number("the duration of one run", duration, 0.0, longest, "s") / engine.step)
    size = 8 * count * width
    if size > _CHUNK_BYTES and not _has_memory_for(size):
        raise _out_of_memory(size, duration)
    engine.log.keeps_all = True
    try:
        return _next_ticks(engine, count, width, first_event)
    except MemoryError:
        raise _out_of_memory(size, duration) from None
    finally:
        engine.log.keeps_all = False


def _has_memory_for(size: int) -> bool:
    """Ask beforehand, since a system that has promised memory which it lacks kills the program that uses it."""
    import psutil

    return bool(2 * size <= psutil.virtual_memory().available)  # joining the features' columns makes a copy


def _out_of_memory(size: int, duration: float) -> MetError:
    return MetError(
        f"{duration:g} s of this run take {size / 1e9:.3g} GB, and there is not enough memory free for that; "
        "run it in shorter stretches, or record it to a file"
    )


def _next_ticks(engine: Engine, count: int, width: int, first_event: int) -> tuple[RunData, int]:
    runtime = engine._runtime
    rows = np.empty((count, len(engine.telemetry.plain_columns)))
    chunk = max(1, min(_CHUNK_BYTES // (8 * width), runtime.ticks_kept))
    commanded = vars(engine._just_commanded).pop("start", None)
    if runtime.running or runtime.has_readers or runtime.has_samples:
        start, stored, samples = _gather_from_ring(engine, rows, chunk, commanded)
    else:
        (start, stored), samples = _tick_straight_into(engine, rows, chunk), None
    with engine.lock:
        events, next_event = engine.events_since(first_event)
    return _finished_run(engine, start, stored, events, samples), next_event


def _tick_straight_into(engine: Engine, rows: Array, chunk: int) -> tuple[Snapshot, StoredRows]:
    """Fill the rows flat out. They do not pass through the ring, which saves a copy."""
    runtime, stretch = engine._runtime, Stretch(rows)
    start = engine.snapshot()
    first_tick, done, sound = start.tick, 0, True
    while sound and done < len(rows):
        with engine.lock:
            if runtime.running or runtime.ports.words.item(TICK) != first_tick + done:
                raise MetError("another thread began to run this simulation; let one run end before the next")
            sound = runtime.advance_into(rows[done : done + chunk])
            before, done = done, runtime.ring.first_tick - first_tick
            runtime.ring.copy_topics(0, stretch, before, done)
    stored = runtime.ring.stored(first_tick, stretch, done)
    if not sound:
        engine._report_runaway(stored)
    return start, stored


def _gather_from_ring(
    engine: Engine, rows: Array, chunk: int, commanded: tuple[Snapshot, int] | None
) -> tuple[Snapshot, StoredRows, Records | None]:
    """Fill the rows as the thread makes them, or flat out if it does not run."""
    runtime, ring, reader = engine._runtime, engine.telemetry, object()
    stretch = Stretch(rows)
    samples, done, going = [], 0, True
    try:
        with engine.lock:
            threaded = engine.running
            start, _, next_sample = engine.begin_reading(reader)
            if threaded and commanded and (start.tick - commanded[0].tick) * engine.step < _JUST_NOW:
                start, next_sample = commanded  # so that a step just given is at time[0], as it is without the thread
                runtime.keep_rows_from(reader, start.tick)
        while going and done < len(rows):
            if threaded:
                going = engine.running
                time.sleep(0.002)
            else:
                going = engine.advance(min(chunk, len(rows) - done))
            reached = min(len(rows), engine.tick - start.tick)
            ring.copy_into(start.tick + done, stretch, done, reached)
            if reached > done and start.tick + done < ring.ticks.start:
                raise MetError("this program was held up for so long that some of the run is lost")
            runtime.keep_rows_from(reader, start.tick + reached)
            done = reached
            if runtime.sample_count > next_sample:
                heard, next_sample = runtime.samples_since(next_sample)
                samples.append(heard)
    finally:
        runtime.keep_rows_from(reader, None)
    return (
        start,
        ring.stored(start.tick, stretch, done),
        np.concatenate(samples) if samples else None,
    )


def last_minute(engine: Engine, since: Snapshot | None) -> RunData:
    with engine.lock:
        earliest = engine._runtime.ring_start()
        return _last_minute(engine, since if since and since.tick >= earliest.tick else earliest)


def _last_minute(engine: Engine, earliest: Snapshot) -> RunData:
    runtime, reader = engine._runtime, object()
    try:
        while True:  # a flat-out run can pass the hold before it sees it
            runtime.keep_rows_from(reader, engine.tick - runtime.ticks_kept)
            end = engine.tick
            oldest = end - runtime.ticks_kept
            start = earliest if earliest.tick >= oldest else runtime.periodic_snapshot(oldest)
            if start:
                samples = runtime.samples_since(None)[0]
                columns = engine.telemetry.columns_in_use
                first, rows = engine.telemetry.read(start.tick, end, columns)
                if first == start.tick:
                    break
    finally:
        runtime.keep_rows_from(reader, None)
    events = [event for event in engine.events_since(0)[0] if start.tick <= event.tick <= end]
    stored = StoredRows([engine.telemetry.channels[column] for column in columns], engine.step, start.tick, rows)
    return _finished_run(engine, start, stored, events, samples)


def _finished_run(
    engine: Engine, start: Snapshot, stored: StoredRows, events: list[Event], samples: Records | None
) -> RunData:
    ticks = stored.ticks
    snapshots = [start, *engine._runtime.stored_snapshots(ticks.start, ticks.stop)]
    events = engine.log.in_force_before(start, events) + events
    if samples is not None:
        samples = samples[(samples["tick"] >= ticks.start) & (samples["tick"] < ticks.stop)]
    return RunData(
        stored,
        sorted(events, key=lambda event: (event.tick, event.order)),
        engine.model,
        snapshots,
        _NO_SAMPLES if samples is None else samples,
    )

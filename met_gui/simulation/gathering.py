"""Gathering an engine's rows, events, samples and snapshots into a Run."""

import time
from typing import TYPE_CHECKING

import numpy as np

from met_gui.dynamics.compiling import Records
from met_gui.errors import MetError
from met_gui.model.geometry import Array
from met_gui.simulation.commands.checks import checked_number
from met_gui.simulation.events import Event
from met_gui.simulation.run import Run
from met_gui.simulation.snapshot import Snapshot
from met_gui.simulation.telemetry import StoredRows

if TYPE_CHECKING:
    from met_gui.simulation.engine import Engine

_MOST_RUN_BYTES = 8 * 2**30
_JUST_NOW = 0.02  # [s]
_CHUNK_BYTES = 32 * 2**20  # of rows between two looks at Ctrl-C and at other threads' commands


def next_stretch(engine: "Engine", duration: float, first_event: int) -> tuple[Run, int]:
    machine, ring = engine.machine, engine.telemetry
    plain = len(ring.plain_columns)
    width = len(ring.channels) if machine.has_stages else plain
    longest = _MOST_RUN_BYTES // (8 * width) * engine.step
    count = round(checked_number("the duration of one run", duration, 0.0, longest, "s") / engine.step)
    rows, chunk = np.empty((count, plain)), max(1, min(_CHUNK_BYTES // (8 * width), machine.ticks_kept))
    reader, samples, done, going = object(), [], 0, True
    with engine.lock:
        threaded = engine.running
        direct = not (threaded or machine.has_readers)
        if direct:  # the rows do not pass through the ring
            start, next_sample = machine.snapshot(), machine.sample_count
        else:
            start, _, next_sample = engine.begin_reading(reader)
        stage_rows = np.zeros((count, width - plain if direct else len(ring.channels) - plain))
        commanded = vars(engine.just_commanded).pop("start", None)
        if threaded and commanded and (start.tick - commanded[0].tick) * engine.step < _JUST_NOW:
            start, next_sample = commanded  # so that a step just given is at time[0], as it is without the thread
            machine.keep_rows_from(reader, start.tick)
    try:
        while going and done < count:
            if threaded:
                going = engine.running
                time.sleep(0.002)
            elif direct:
                going = _tick_into(engine, rows, stage_rows, start.tick, done, chunk)
            else:
                going = engine.advance(min(chunk, count - done))
            reached = min(count, engine.tick - start.tick)
            if not direct:
                _copy_from_ring(engine, start.tick + done, rows[done:reached], stage_rows[done:reached])
                machine.keep_rows_from(reader, start.tick + reached)
            done = reached
            if machine.sample_count > next_sample:
                heard, next_sample = machine.samples_since(next_sample)
                samples.append(heard)
    finally:
        if not direct:
            machine.keep_rows_from(reader, None)
    with engine.lock:
        events, next_event = engine.events_since(first_event)
    stored = ring.stored(start.tick, rows[:done], stage_rows[:done])
    return _finished_run(engine, start, stored, events, np.concatenate(samples) if samples else None), next_event


def _copy_from_ring(engine: "Engine", start: int, rows: Array, stage_rows: Array) -> None:
    engine.telemetry.copy_into(start, rows, stage_rows)
    if len(rows) and start < engine.telemetry.ticks.start:
        raise MetError("this program was held up for so long that some of the run is lost")


def _tick_into(engine: "Engine", rows: Array, stage_rows: Array, first_tick: int, done: int, chunk: int) -> bool:
    with engine.lock:
        if engine.running or engine.tick != first_tick + done:
            raise MetError("another thread began to run this simulation; let one run end before the next")
        try:
            sound = engine.machine.advance_into(rows[done : done + chunk], stage_rows[done : done + chunk])
        finally:
            engine.ring_start = engine.machine.snapshot()
    if not sound:
        done = engine.tick - first_tick
        engine.report_runaway(engine.telemetry.stored(first_tick, rows[:done], stage_rows[:done]))
    return sound


def last_minute(engine: "Engine", earliest: Snapshot) -> Run:
    """The engine's lock must be held."""
    machine, reader = engine.machine, object()
    try:
        while True:  # a flat-out run can pass the hold before it sees it
            machine.keep_rows_from(reader, engine.tick - machine.ticks_kept)
            end = engine.tick
            oldest = end - machine.ticks_kept
            start = earliest if earliest.tick >= oldest else machine.periodic_snapshot(oldest)
            if start:
                samples = machine.samples_since(None)[0]
                columns = engine.telemetry.columns_in_use
                first, rows = engine.telemetry.read(start.tick, end, columns)
                if first == start.tick:
                    break
    finally:
        machine.keep_rows_from(reader, None)
    events = [event for event in engine.events_since(0)[0] if start.tick <= event.tick <= end]
    stored = StoredRows([engine.telemetry.channels[column] for column in columns], engine.step, start.tick, rows)
    return _finished_run(engine, start, stored, events, samples)


def _finished_run(
    engine: "Engine", start: Snapshot, stored: StoredRows, events: list[Event], samples: Records | None
) -> Run:
    snapshots = [start, *engine.machine.stored_snapshots(start.tick, stored.ticks.stop)]
    events = engine.engaged_before(start, events) + events
    if samples is not None:
        samples = samples[(samples["tick"] >= start.tick) & (samples["tick"] < stored.ticks.stop)]
    return Run(stored, sorted(events, key=lambda event: (event.tick, event.order)), engine.model, snapshots, samples)

"""Writing a recording: a finished run at once, or a live one on a thread of its own."""

import contextlib
import json
import os
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from mcap.writer import Writer

from met_gui.engine.channels import Channel
from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.engine.run_data import RunData
from met_gui.engine.snapshot import Snapshot
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.files.writing import atomic_write, open_in_place, write_failure
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array
from met_gui.recording import layout
from met_gui.recording.attachments import pack_model, pack_snapshot
from met_gui.version import __version__

_MEDIA_TYPES = {".json": "application/json", ".toml": "application/toml", ".glb": "model/gltf-binary"}


class RecordingWriter:
    """Writes MCAP to a stream, and lets its OSError pass. Rows must follow each other from the first snapshot."""

    def __init__(
        self, stream: BinaryIO, model: Mapping[str, bytes], channels: Sequence[Channel], step: float, start: Snapshot
    ) -> None:
        self._writer = Writer(stream)
        self._step_ns, self.next_tick = step * 1e9, start.tick
        self._attached: set[str] = set()
        self._step = step
        self._later: dict[str, int] = {}
        fields, contents = self._contents(channels)

        self._writer.start(layout.PROFILE, f"MET {__version__}")
        self._attach({layout.CONTENTS: contents, **model}, start.tick)
        self.write_snapshot(start)
        self._telemetry = self._register_numbers(layout.TELEMETRY_TOPIC, "Telemetry", fields)
        self._samples: int | None = None
        schema = self._writer.register_schema(layout.STRING, "ros2msg", layout.STRING_DEFINITION)
        self._events = self._writer.register_channel(layout.EVENTS_TOPIC, "cdr", schema)

    def write_rows(self, rows: Array) -> None:
        for row in rows.astype("<f8", order="C", copy=False):
            self._add(self._telemetry, self.next_tick, layout.CDR_HEADER + row.tobytes())
            self.next_tick += 1

    def write_later_rows(self, name: str, channels: Sequence[Channel], rows: Array) -> None:
        """Write channels that began during the run, just before the other rows of the same ticks."""
        if name not in self._later:
            fields, contents = self._contents(channels)
            self._attach({f"{layout.LATER_CHANNELS}{name}.json": contents}, self.next_tick)
            kind = name.title().replace("_", "")  # as ROS wants a type's name
            self._later[name] = self._register_numbers(f"{layout.TELEMETRY_TOPIC}/{name}", kind, fields)
        for tick, row in enumerate(rows.astype("<f8", order="C", copy=False), self.next_tick):
            self._add(self._later[name], tick, layout.CDR_HEADER + row.tobytes())

    def write_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self._add(self._events, event.tick, layout.encode_event(event))

    def write_samples(self, samples: Records) -> None:
        for row in layout.encode_samples(samples):
            if self._samples is None:
                self._samples = self._register_numbers(layout.SAMPLES_TOPIC, "DeviceSample", layout.SAMPLE_FIELDS)
            self._add(self._samples, int(row[0]), layout.CDR_HEADER + row.tobytes())

    def write_snapshot(self, snapshot: Snapshot) -> None:
        self._attach(pack_snapshot(snapshot), snapshot.tick)

    def flush(self) -> None:
        """Hand all that is written so far to the system, as whole chunks."""
        self._writer.flush()

    def finish(self) -> None:
        self._writer.finish()

    def _contents(self, channels: Sequence[Channel]) -> tuple[list[str], bytes]:
        fields = layout.plain_identifiers([channel.name for channel in channels])
        stored = [
            layout.StoredChannel(name=c.name, unit=c.unit, field=f) for c, f in zip(channels, fields, strict=True)
        ]
        contents = layout.Contents(met_version=__version__, step=self._step, first_tick=self.next_tick, channels=stored)
        return fields, json.dumps(contents.model_dump(), indent=1).encode()

    def _register_numbers(self, topic: str, name: str, fields: Sequence[str]) -> int:
        definition = "".join(f"float64 {field}\n" for field in fields).encode()
        schema = self._writer.register_schema(f"met_msgs/msg/{name}", "ros2msg", definition)
        return int(self._writer.register_channel(topic, "cdr", schema))

    def _add(self, channel: int, tick: int, data: bytes) -> None:
        time = round(tick * self._step_ns)
        self._writer.add_message(channel, time, data, time, tick & 0xFFFFFFFF)

    def _attach(self, attachments: Mapping[str, bytes], tick: int) -> None:
        for name, data in attachments.items():
            if name not in self._attached:
                self._attached.add(name)
                media_type = _MEDIA_TYPES.get(Path(name).suffix, "application/octet-stream")
                self._writer.add_attachment(0, round(tick * self._step_ns), name, media_type, data)


def write_recording(path: Path, run: RunData, *, overwrite: bool, progress: Progress = no_progress) -> None:
    """Write a finished run, whole or not at all."""
    telemetry, (start, *later) = run.telemetry, run.snapshots
    with atomic_write(path, overwrite=overwrite) as stream:
        writer = RecordingWriter(stream, pack_model(run.model), telemetry.channels, telemetry.step, start)
        writer.write_events(run.events)
        writer.write_samples(run.samples)
        for snapshot in later:
            writer.write_snapshot(snapshot)
        for rows in telemetry.blocks(progress):
            writer.write_rows(rows)
        writer.finish()


_FLUSH_PERIOD = 0.25  # [s] the most that a killed process loses, if the thread gets its turn
_SYNC_PERIOD = 2.0  # [s] and a power cut
_BLOCK_BYTES = 2**20


class Recorder:
    """Records from now until ``stop``. A failure ends the recording with a "fault" event, and the run goes on."""

    def __init__(self, engine: Engine, path: Path, *, overwrite: bool = False) -> None:
        self.path = path
        self.error: MetError | None = None
        self._engine = engine
        model = pack_model(engine.model)
        self._stream = open_in_place(path, overwrite=overwrite)
        start, self._next_event, self._next_sample = engine.begin_reading(self)
        self._first_tick = self._snapshot_tick = start.tick
        self._end_tick: int | None = None
        try:
            channels = engine.telemetry.channels[: len(engine.telemetry.plain_columns)]
            self._writer = RecordingWriter(self._stream, model, channels, engine.step, start)
            self._writer.write_events(engine.log.in_force_before(start))
            self._writer.flush()
        except OSError as error:
            self._close()
            if path.is_file():
                with contextlib.suppress(OSError):
                    path.unlink()  # nothing in it could be read
            raise write_failure(path, error) from error
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._record, name="met-recorder", daemon=True)
        self._thread.start()

    @property
    def recording(self) -> bool:
        return self._thread.is_alive()

    @property
    def seconds(self) -> float:
        """How much of the run is recorded."""
        return (self._writer.next_tick - self._first_tick) * self._engine.step

    def stop(self) -> None:
        """Write what is left and close the file. Look at ``error`` afterwards."""
        if self._end_tick is None:
            with self._engine.lock:  # so that no command is applied but not yet logged
                self._end_tick = self._engine.tick
        self._wake.set()
        self._thread.join()

    def _record(self) -> None:
        flushed = synced = time.monotonic()
        try:
            while True:
                end_tick = self._end_tick
                caught_up = self._write_block(self._engine.tick if end_tick is None else end_tick)
                if caught_up and end_tick is not None:
                    self._writer.finish()
                    self._sync()
                    return
                if time.monotonic() - flushed >= _FLUSH_PERIOD:
                    self._writer.flush()
                    flushed = time.monotonic()
                if flushed - synced >= _SYNC_PERIOD:
                    self._sync()
                    synced = flushed
                if caught_up:
                    self._wake.wait(0.05)
        except Exception as error:  # whatever it is, this thread must not end unheard
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            self.error = MetError(
                f"The recording to {self.path} stopped after about {self.seconds:.0f} s: {cause}. "
                "What was written can be opened, and the simulation goes on."
            )
            self._engine.note("fault", str(self.error))
        finally:
            self._close()

    def _write_block(self, end_tick: int) -> bool:
        """Write some of the rows before a tick, after the events that caused them. Return whether none is left."""
        engine, writer = self._engine, self._writer
        events, self._next_event = engine.events_since(self._next_event)
        writer.write_events(event for event in events if self._end_tick is None or event.tick <= self._end_tick)
        samples, self._next_sample = engine.samples_since(self._next_sample)
        writer.write_samples(samples)
        count = min(end_tick - writer.next_tick, _BLOCK_BYTES // (8 * len(engine.telemetry.channels)) + 1)
        ring, ticks = engine.telemetry, (writer.next_tick, writer.next_tick + count)
        later = {name: (columns, ring.read(*ticks, columns)[1]) for name, columns in ring.features_used.items()}
        first, rows = ring.read(*ticks, ring.plain_columns)
        if first > writer.next_tick:
            raise MetError(f"the disk fell {first - writer.next_tick} rows too far behind")
        for name, (columns, later_rows) in later.items():
            writer.write_later_rows(name, ring.channels[columns.start : columns.stop], later_rows)
        writer.write_rows(rows)
        for snapshot in engine.stored_snapshots(self._snapshot_tick, writer.next_tick):
            writer.write_snapshot(snapshot)
            self._snapshot_tick = snapshot.tick
        engine.keep_rows_from(self, writer.next_tick)
        return writer.next_tick >= end_tick

    def _sync(self) -> None:
        self._stream.flush()
        if self.path.is_file():
            os.fsync(self._stream.fileno())

    def _close(self) -> None:
        self._engine.keep_rows_from(self, None)
        with contextlib.suppress(OSError):  # after a failure, which is reported already
            self._stream.close()

"""Opening a recording, also one that was cut short.

The MCAP library reads a message at a time, which is too slow for half an hour at 1 kHz. Equal messages in a row lie at
a fixed stride, so they are taken here as one array.
"""

import io
import json
import math
import struct
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Attachment, Chunk, Statistics
from mcap.records import Channel as Topic
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from numpy.typing import NDArray

from met_gui.engine.channels import Channel
from met_gui.engine.events import Event
from met_gui.engine.facts import CutOff
from met_gui.engine.telemetry import Progress, StoredRows, no_progress
from met_gui.errors import CancelledError, MetError, one_line, within
from met_gui.model.geometry import Array
from met_gui.recording import layout
from met_gui.recording.attachments import unpack_model, unpack_snapshot
from met_gui.recording.migration import migrate_events
from met_gui.recording.run import Run

MESSAGE_HEAD = 22  # [bytes] channel, sequence and two times
_HEAD = struct.Struct("<BQ")  # opcode and length
RECORD_HEAD = _HEAD.size
_CHUNK_SIZE = struct.Struct("<16xQ")
_LARGEST_RECORD = 2**30


class _RecordSpan(NamedTuple):
    """The position and size of a top-level MCAP record's body."""

    opcode: int
    start: int
    length: int
    unpacked_length: int


def _survey(file: BinaryIO) -> tuple[list[_RecordSpan], bool]:
    """Return the whole records, and whether the file was properly finished."""
    if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
        raise MetError("it is not an MCAP file; choose a recording that MET made")
    size = file.seek(-len(MCAP0_MAGIC), io.SEEK_END) + len(MCAP0_MAGIC)
    finished = size > len(MCAP0_MAGIC) and file.read() == MCAP0_MAGIC
    records, at = [], len(MCAP0_MAGIC)
    while at + RECORD_HEAD <= size:
        file.seek(at)
        opcode, length = _HEAD.unpack(file.read(RECORD_HEAD))
        at += RECORD_HEAD + length
        if not opcode or at > size:  # a power cut can leave zeros
            break
        unpacked = _CHUNK_SIZE.unpack(file.read(_CHUNK_SIZE.size))[0] if opcode == Opcode.CHUNK else length
        if max(length, unpacked) > _LARGEST_RECORD:
            raise ValueError("a record is over 1 GB")
        records.append(_RecordSpan(opcode, at - length, length, unpacked))
        if opcode == Opcode.FOOTER:
            return records, True
    if finished:
        raise ValueError("its records do not join up")
    return records, False


def _body(file: BinaryIO, record: _RecordSpan) -> bytes:
    file.seek(record.start)
    return file.read(record.length)


def _fields(data: bytes) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(data))


def _attachments(file: BinaryIO, records: list[_RecordSpan]) -> Iterator[Attachment]:
    for data in (_body(file, record) for record in records if record.opcode == Opcode.ATTACHMENT):
        checksum = int.from_bytes(data[-4:], "little")
        if checksum and checksum != zlib.crc32(data[:-4]):
            raise ValueError("an attachment fails its checksum")
        yield Attachment.read(_fields(data))


def _chunk_records(data: bytes) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Yield each opcode with the bodies of a run of records that share it, their length and their channel."""
    stream, length = get_chunk_data_stream(Chunk.read(_fields(data)), validate_crc=True)
    content, at = np.frombuffer(stream.read(length), np.uint8), 0
    while at < length:
        opcode, size = _HEAD.unpack_from(content.data, at)
        stride = RECORD_HEAD + size
        count = (length - at) // stride if opcode == Opcode.MESSAGE else 1
        records = content[at : at + max(count, 1) * stride].reshape(-1, stride)
        alike = (records[:, : RECORD_HEAD + 2] == records[0, : RECORD_HEAD + 2]).all(axis=1)
        count = len(records) if alike.all() else int(np.argmin(alike))
        yield opcode, records[:count, RECORD_HEAD:]
        at += count * stride


MOST_SAMPLE_BYTES = 64 * 10**9
_MOST_IN_MEMORY = 256 * 2**20  # [bytes] more goes to a temporary file, which the system pages in as it is looked at
_BLOCK_BYTES = 16 * 2**20


@dataclass
class _Group:
    """Neighbouring channels whose rows arrive together."""

    first_column: int
    block: Array  # (channels, rows)
    block_row: int  # the row at which the block starts
    filled: int = 0


class ColumnStore:
    """A recording's samples, stored by channel so that any stretch of one is quick to reach.

    ``groups`` give each group's count of channels and the row at which it begins. It is zero before that.
    """

    def __init__(self, most_rows: int, groups: Sequence[tuple[int, int]]) -> None:
        self._shape = sum(width for width, _ in groups), most_rows
        size = 8 * math.prod(self._shape)
        if size > MOST_SAMPLE_BYTES:
            raise MetError(
                f"it holds {size / 1e9:.0f} GB of samples, over the limit of {MOST_SAMPLE_BYTES / 1e9:.0f} GB"
            )
        self._file = tempfile.TemporaryFile(prefix="met-") if size > _MOST_IN_MEMORY else None  # noqa: SIM115
        self._memory = np.zeros((0, 0) if self._file else self._shape)
        self._groups, column = [], 0
        for width, row in groups:
            in_memory = self._memory[column : column + width, row:]
            block = np.empty((width, _BLOCK_BYTES // (8 * width) + 1)) if self._file else in_memory
            self._groups.append(_Group(column, block, row))
            column += width

    def append(self, number: int, rows: Array) -> None:
        group = self._groups[number]
        room = max(0, self._shape[1] - group.block_row - group.filled)
        if len(rows) > room and not number:
            raise ValueError("it has more rows than its chunks declare")
        rows = rows[:room]  # the other groups run ahead of the first in a file that was cut short
        while len(rows):
            if group.filled == group.block.shape[1]:
                self._spill(group)
            taken = min(len(rows), group.block.shape[1] - group.filled)
            group.block[:, group.filled : group.filled + taken] = rows[:taken].T
            group.filled, rows = group.filled + taken, rows[taken:]

    def rows(self) -> Array:
        """Return as many rows as the first group has, (rows, channels)."""
        count = self._groups[0].block_row + self._groups[0].filled
        if not self._file:
            return self._memory[:, :count].T
        for group in self._groups:
            self._spill(group)
        self._file.truncate(8 * math.prod(self._shape))
        return np.asarray(np.memmap(self._file, np.float64, "r", shape=self._shape))[:, :count].T

    def close(self) -> None:
        """The rows stay readable: a map outlives its file."""
        if self._file:
            self._file.close()

    def _spill(self, group: _Group) -> None:
        assert self._file
        try:
            for column, values in enumerate(group.block, group.first_column):
                self._file.seek(8 * (column * self._shape[1] + group.block_row))
                self._file.write(values[: group.filled].data)
            self._file.flush()
        except OSError as error:
            raise MetError(
                f"it cannot be unpacked in {tempfile.gettempdir()}: {error.strerror}; make room there, or set TMPDIR"
            ) from error
        group.block_row, group.filled = group.block_row + group.filled, 0


_SAMPLES_AT = MESSAGE_HEAD + len(layout.CDR_HEADER)


def read_recording(path: Path, progress: Progress = no_progress) -> Run:
    """Return a recorded run. One that was cut short gives all its whole chunks, and ends with a "notice" event."""
    with within(f"cannot open {path}"):
        try:
            if path.exists() and not path.is_file():
                raise MetError("it is not a file; choose a recording")
            with path.open("rb") as file:
                return _read(file, progress)
        except (MetError, CancelledError):
            raise
        except OSError as error:
            raise MetError(f"{error.strerror or error}; check the path") from error
        except Exception as error:  # the decoders raise whatever the damage leads them to
            raise MetError(f"it is damaged ({one_line(error)}); use another copy") from error


def _contents(attachments: dict[str, bytes]) -> layout.Contents:
    if layout.CONTENTS not in attachments:
        raise MetError(f"it has no {layout.CONTENTS}, so MET did not make it, or it is damaged or cut off at its start")
    document = json.loads(attachments[layout.CONTENTS])
    if document["format"] > layout.FORMAT:
        raise MetError(f"format {document['format']} is newer than this MET reads (format {layout.FORMAT}); update MET")
    return layout.Contents.model_validate(document)


def _records(file: BinaryIO, records: list[_RecordSpan], progress: Progress) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    for number, record in enumerate(records):
        progress(number / len(records))
        if record.opcode == Opcode.CHUNK:
            yield from _chunk_records(_body(file, record))
        elif record.opcode in (Opcode.CHANNEL, Opcode.MESSAGE, Opcode.STATISTICS):
            yield record.opcode, np.frombuffer(_body(file, record), np.uint8)[None]


def _numbers(bodies: NDArray[np.uint8], width: int) -> Array:
    return np.ascontiguousarray(bodies[:, _SAMPLES_AT:]).view("<f8").reshape(len(bodies), width)


def _read(file: BinaryIO, progress: Progress) -> Run:
    records, finished = _survey(file)
    attached = list(_attachments(file, records))
    attachments = {attachment.name: attachment.data for attachment in attached}
    contents = _contents(attachments)
    model = unpack_model(attachments)
    ticks = sorted(int(Path(name).stem) for name in attachments if name.startswith(layout.SNAPSHOTS))
    if contents.first_tick not in ticks[:1]:
        raise ValueError("its first snapshot is missing")

    row_bytes = RECORD_HEAD + _SAMPLES_AT + 8 * len(contents.channels)
    most_rows = sum(RECORD_HEAD + record.unpacked_length for record in records) // row_bytes
    groups = {layout.TELEMETRY_TOPIC: contents} | {
        f"{layout.TELEMETRY_TOPIC}/{Path(name).stem}": layout.Contents.model_validate_json(data)
        for name, data in attachments.items()
        if name.startswith(layout.LATER_CHANNELS)
    }
    extents = [(len(group.channels), max(0, group.first_tick - contents.first_tick)) for group in groups.values()]
    topics: dict[int, str] = {}
    events: list[Event] = []
    samples, messages = [np.zeros((0, len(layout.SAMPLE_FIELDS)))], 0
    with closing(ColumnStore(most_rows, extents)) as store:
        for opcode, bodies in _records(file, records, progress):
            if opcode == Opcode.CHANNEL:
                topic = Topic.read(_fields(bodies.tobytes()))
                topics.setdefault(topic.id, topic.topic)
            elif opcode == Opcode.STATISTICS:
                counted = Statistics.read(_fields(bodies.tobytes()))
                if (counted.message_count, counted.attachment_count) != (messages, len(attached)):
                    raise ValueError("some of its records are missing")
            elif opcode == Opcode.MESSAGE:
                messages += len(bodies)
                name = topics[int.from_bytes(bodies[0, :2].tobytes(), "little")]
                if name in groups:
                    store.append(list(groups).index(name), _numbers(bodies, len(groups[name].channels)))
                elif name == layout.SAMPLES_TOPIC:
                    samples.append(_numbers(bodies, len(layout.SAMPLE_FIELDS)))
                elif name == layout.EVENTS_TOPIC:
                    events += [layout.decode_event(data[MESSAGE_HEAD:].tobytes()) for data in bodies]
        rows = store.rows()

    end_tick = contents.first_tick + len(rows)
    if len(rows) and round(rows[-1, 0] / contents.step) != end_tick - 1:
        raise ValueError("some of its samples are missing")
    events = migrate_events(events, contents.step, contents.format)
    events.sort(key=lambda event: (event.tick, event.order))
    if not finished:
        events = [event for event in events if event.tick <= end_tick]
        text = "The recording was cut off here; up to its last second may be missing"
        order = events[-1].order if events else 0
        events.append(Event(end_tick * contents.step, "notice", text, end_tick, order, facts=CutOff()))
    channels = [Channel(channel.name, channel.unit) for group in groups.values() for channel in group.channels]
    snapshots = [unpack_snapshot(attachments, tick, model, contents.format) for tick in ticks if tick <= end_tick]
    heard = layout.decode_samples(np.vstack(samples), len(model.moving_joints))
    return Run(StoredRows(channels, contents.step, contents.first_tick, rows), events, model, snapshots, heard)


def recorded_version(recording: Path) -> str:
    """Return the version of MET that made a recording which has been read already; empty if it has gone since."""
    with suppress(OSError, ValueError), recording.open("rb") as file:
        for attachment in _attachments(file, _survey(file)[0]):
            if attachment.name == layout.CONTENTS:
                return layout.Contents.model_validate_json(attachment.data).met_version
    return ""

"""The names and encodings inside a recording, which its writer and reader share."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from mcap.data_stream import ReadDataStream
from mcap.records import Header
from mcap.writer import MCAP0_MAGIC
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from met_gui.devices.mailbox import TOOL_SLOTS, slot_count
from met_gui.engine.events import Event
from met_gui.engine.facts import (
    Awaited,
    ControllerFailed,
    CutOff,
    DeviceFault,
    EngagedBefore,
    GivenBefore,
    Judgement,
    OwnerChanged,
    Refused,
    Runaway,
    Touched,
    Tripped,
)
from met_gui.engine.operations import MEASUREMENT, OPERATION, SAMPLE
from met_gui.features.catalog import COMMANDS
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array

FORMAT = 3
TELEMETRY_TOPIC, EVENTS_TOPIC, SAMPLES_TOPIC = "/met/telemetry", "/met/events", "/met/device_samples"
SAMPLE_FIELDS = ("tick", "order", "joint", "token", "stage", "position", "value", "stalls", "patience", "trim_gain")
CONTENTS, MODEL, NOTES = "recording.json", "model.toml", "notes.json"
NOMINAL_MODEL = "nominal.toml"  # the controller's, if that is another
SNAPSHOTS, TABLES, MESHES = "snapshots/", "tables/", "meshes/"
LATER_CHANNELS = "channels/"  # the Contents of each topic under TELEMETRY_TOPIC, for channels that began during the run
CDR_HEADER = b"\x00\x01\x00\x00"  # little-endian
PROFILE = "ros2"  # of MCAP. ROS's tools want it, and every message in CDR
STRING, STRING_DEFINITION = "std_msgs/msg/String", b"string data\n"
_HEADER_AT = len(MCAP0_MAGIC) + 9  # after its opcode and length

_COMMANDS = {command.key: command for command in COMMANDS}
# These names are stored in files, so they stay whatever the classes come to be called.
_FACTS: dict[str, type] = {
    "judgement": Judgement,
    "awaited": Awaited,
    "engaged_before": EngagedBefore,
    "cut_off": CutOff,
    "device_fault": DeviceFault,
    "runaway": Runaway,
    "refused": Refused,
    "owner_changed": OwnerChanged,
    "tripped": Tripped,
    "touched": Touched,
    "controller_failed": ControllerFailed,
    "given_before": GivenBefore,
}
_STORED_NAMES = {kind: name for name, kind in (*_COMMANDS.items(), *_FACTS.items())}

_PLAIN_FIELDS = ("time", "kind", "text", "tick", "order")


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


class StoredChannel(_Stored):
    name: str
    unit: str
    field: str  # its name in the ros2msg schema


class Contents(_Stored):
    """The header of a recording, or of a group of channels that began during the run."""

    format: int = FORMAT
    met_version: str
    step: float = Field(gt=0.0)
    first_tick: int = Field(ge=0)
    channels: list[StoredChannel] = Field(min_length=1)


class _StoredEvent(_Stored):
    time: float
    kind: str
    text: str
    tick: int
    order: int
    command: dict[str, Any] | None = None
    facts: dict[str, Any] | None = None


def is_recording(path: Path) -> bool:
    """Whether an MCAP file is MET's own recording, and not a bag. One too damaged to tell counts as a recording."""
    try:
        with path.open("rb") as file:
            start = file.read(4096)
        header = Header.read(ReadDataStream(io.BytesIO(start[_HEADER_AT:])))
    except Exception:  # whatever the damage leads the decoder to
        return True
    return not start.startswith(MCAP0_MAGIC) or bool(re.fullmatch(r"MET \S+", header.library))


def plain_identifiers(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Return distinct names that both ROS and MATLAB accept."""
    used, identifiers = set(taken), []
    for name in names:
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[-54:].lstrip("_")
        stem = identifier = stem if stem[:1].isalpha() else f"x{stem}"
        number = 1
        while identifier in used:
            number += 1
            identifier = f"{stem}_{number}"
        used.add(identifier)
        identifiers.append(identifier)
    return identifiers


def as_string(text: bytes) -> bytes:
    """Return a std_msgs/String in CDR."""
    return CDR_HEADER + (len(text) + 1).to_bytes(4, "little") + text + b"\0"


def encode_event(event: Event) -> bytes:
    stored: dict[str, object] = {name: getattr(event, name) for name in _PLAIN_FIELDS}
    for key in ("command", "facts"):
        if part := getattr(event, key):
            stored[key] = {"type": _STORED_NAMES[type(part)], **asdict(part)}
    return as_string(json.dumps(stored, default=float).encode())


_adapter = cache(TypeAdapter)


def _decoded(stored: dict[str, Any] | None, kinds: Mapping[str, type]) -> Any:
    return _adapter(kinds[stored.pop("type")]).validate_python(stored) if stored else None


def decode_event(data: bytes) -> Event:
    text = data[len(CDR_HEADER) + 4 : -1] if data.startswith(CDR_HEADER) else data  # format 1 has bare JSON
    stored = _StoredEvent.model_validate(json.loads(text))
    command, facts = _decoded(stored.command, _COMMANDS), _decoded(stored.facts, _FACTS)
    return Event(stored.time, stored.kind, stored.text, stored.tick, stored.order, command, facts)


def encode_samples(samples: Records) -> Array:
    """Return a row of SAMPLE_FIELDS for each sample."""
    return np.column_stack([samples["tick"], samples["order"], samples["index"], samples["values"]]).astype("<f8")


def decode_samples(rows: Array, joints: int) -> Records:
    if not (np.isfinite(rows).all() and np.isin(rows[:, 2], np.arange(slot_count(joints))).all()):
        raise ValueError("a device's sample names no joint")
    samples = np.zeros(len(rows), OPERATION)
    samples["tick"], samples["order"], samples["index"] = rows[:, :3].T
    samples["code"], samples["values"] = np.where(rows[:, 2] < joints + TOOL_SLOTS, SAMPLE, MEASUREMENT), rows[:, 3:]
    return samples

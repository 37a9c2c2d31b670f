"""The names and encodings inside a recording, which its writer and reader share."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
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
    Tripped,
)
from met_gui.engine.operations import MEASUREMENT, OPERATION, SAMPLE
from met_gui.features.catalog import COMMANDS
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array

FORMAT = 2
TELEMETRY_TOPIC, EVENTS_TOPIC, SAMPLES_TOPIC = "/met/telemetry", "/met/events", "/met/device_samples"
SAMPLE_FIELDS = ("tick", "order", "joint", "token", "stage", "position", "value", "stalls", "patience", "trim_gain")
CONTENTS, MODEL, NOTES = "recording.json", "model.toml", "notes.json"
NOMINAL_MODEL = "nominal.toml"  # the controller's, if that is another
SNAPSHOTS, TABLES, MESHES = "snapshots/", "tables/", "meshes/"
LATER_CHANNELS = "channels/"  # the Contents of each topic under TELEMETRY_TOPIC, for channels that began during the run
CDR_HEADER = b"\x00\x01\x00\x00"  # little-endian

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
    "controller_failed": ControllerFailed,
    "given_before": GivenBefore,
}
_STORED_NAMES = {kind: name for name, kind in (*_COMMANDS.items(), *_FACTS.items())}

_PLAIN_FIELDS = {"time": "number", "kind": "string", "text": "string", "tick": "integer", "order": "integer"}
_EVENT_FIELDS = _PLAIN_FIELDS | {"command": "object", "facts": "object"}
EVENT_SCHEMA = {"type": "object", "properties": {name: {"type": kind} for name, kind in _EVENT_FIELDS.items()}}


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


def encode_event(event: Event) -> bytes:
    stored: dict[str, object] = {name: getattr(event, name) for name in _PLAIN_FIELDS}
    for key in ("command", "facts"):
        if part := getattr(event, key):
            stored[key] = {"type": _STORED_NAMES[type(part)], **asdict(part)}
    return json.dumps(stored, default=float).encode()


_adapter = cache(TypeAdapter)


def _decoded(stored: dict[str, Any] | None, kinds: Mapping[str, type]) -> Any:
    return _adapter(kinds[stored.pop("type")]).validate_python(stored) if stored else None


def decode_event(data: bytes) -> Event:
    stored = _StoredEvent.model_validate(json.loads(data))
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

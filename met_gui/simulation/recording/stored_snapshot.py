"""Snapshots inside a recording: NumPy archives whose fields are matched by name, not by place.

What an older file lacks stays zero, so any state that is added must be at rest at zero.
"""

import hashlib
import io
from collections.abc import Mapping

import numpy as np

from met_gui.simulation.recording.layout import SNAPSHOTS, TABLES
from met_gui.simulation.snapshot import Snapshot
from met_gui.simulation.state import State, allocate_state


def pack_snapshot(snapshot: Snapshot) -> dict[str, bytes]:
    """Return attachments by name. A trajectory's table is apart, so that many snapshots can share it."""
    attachments, table_name = {}, ""
    if snapshot.state.plans["samples"].any():
        table = snapshot.table.astype("<f8").tobytes()
        table_name = f"{TABLES}{hashlib.sha256(table).hexdigest()[:32]}.f64"
        attachments[table_name] = table
    archive = io.BytesIO()
    np.savez_compressed(archive, table=np.array(table_name), **snapshot.state._asdict())
    return {**attachments, f"{SNAPSHOTS}{snapshot.tick}.npz": archive.getvalue()}


def unpack_snapshot(attachments: Mapping[str, bytes], tick: int) -> Snapshot:
    with np.load(io.BytesIO(attachments[f"{SNAPSHOTS}{tick}.npz"]), allow_pickle=False) as archive:
        joints, delay_places = archive["delay_lines"].shape
        buffer, state = allocate_state(joints, len(archive["pushes"]), delay_places - 1)
        for name, part in zip(State._fields, state, strict=True):
            stored = archive.get(name, part)
            if part.dtype.names:
                for field in set(part.dtype.names) & set(stored.dtype.names):
                    part[field] = stored[field]
            else:
                part[...] = stored
        table_name = str(archive["table"])
    return Snapshot(buffer, state, np.frombuffer(attachments[table_name] if table_name else b"", "<f8").astype(float))

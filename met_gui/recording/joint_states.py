"""Exporting a run's joints as JointState messages, in a ROS 2 or a ROS 1 bag."""

import shutil
import struct
import tempfile
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from mcap.writer import Writer

from met_gui.engine.telemetry import Progress, Telemetry
from met_gui.errors import MetError
from met_gui.extras import how_to_get
from met_gui.model.geometry import Array
from met_gui.recording import layout
from met_gui.recording.joint_channels import ORIGINS_TOPIC, JointChannels, origins_text
from met_gui.version import __version__

JOINT_STATE = "sensor_msgs/msg/JointState"
# The channels in each topic's position, velocity and effort.
_TOPICS = {"/joint_states": ("position", "rate", "torque"), "/joint_commands": ("command", "", "")}
_DEFINITION = f"\n{'=' * 80}\nMSG: ".join(
    (
        "std_msgs/Header header\nstring[] name\nfloat64[] position\nfloat64[] velocity\nfloat64[] effort",
        "std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id",
        "builtin_interfaces/Time\nint32 sec\nuint32 nanosec\n",
    )
)
_Joints = Mapping[str, JointChannels]


def _count(number: int) -> bytes:
    return struct.pack("<I", number)


@cache
def _names(names: tuple[str, ...], *, cdr: bool) -> bytes:
    """Return the empty frame_id and the names. In CDR a string ends in a zero, and each count is aligned to 4."""
    strings = [name.encode(errors="replace") + b"\0" * cdr for name in ("", *names)]
    frame, *rest = (_count(len(each)) + each + bytes(-len(each) % 4 * cdr) for each in strings)
    return b"".join([frame, _count(len(names)), *rest])


def _message(row: int, time: int, names: tuple[str, ...], fields: list[Array], *, cdr: bool) -> bytes:
    data = _count(row) * (not cdr) + struct.pack("<II", *divmod(time, 10**9)) + _names(names, cdr=cdr)
    for values in fields:
        data += _count(len(values))
        data += bytes(-len(data) % 8 * (cdr and len(values) > 0)) + values.tobytes()
    return layout.CDR_HEADER * cdr + data


def _messages(
    joints: _Joints, telemetry: Telemetry, progress: Progress, *, cdr: bool
) -> Iterator[tuple[str, int, bytes]]:
    """Yield each message's topic, time [ns] and bytes. A joint with no value at all at some time is left out then."""
    ticks, nothing, topics = telemetry.ticks, np.full(len(telemetry.ticks), np.nan), []
    for topic, quantities in _TOPICS.items():
        names = [name for name, joint in joints.items() if joint.values.keys() & set(quantities)]
        if names:
            fields = [
                np.column_stack([joints[name].values.get(quantity, nothing) for name in names]).astype("<f8")
                if any(quantity in joints[name].values for name in names)
                else np.zeros((len(ticks), 0))
                for quantity in quantities
            ]
            known = np.any([~np.isnan(field) for field in fields if field.size], axis=0).reshape(len(ticks), len(names))
            topics.append((topic, tuple(names), fields, known, known.all(axis=1)))
    for row, tick in enumerate(ticks):
        if not row % 2000:
            progress(row / len(ticks))
        time = round(tick * telemetry.step * 1e9)
        for topic, all_names, fields, known, whole in topics:
            present, values = all_names, [field[row] for field in fields]
            if not whole[row]:
                present = tuple(name for name, is_known in zip(all_names, known[row], strict=True) if is_known)
                values = [each[known[row]] if len(each) else each for each in values]
            if present:
                yield topic, time, _message(row, time, present, values, cdr=cdr)


def _origins(joints: _Joints, telemetry: Telemetry) -> tuple[int, bytes]:
    text = origins_text({name: joint.origin for name, joint in joints.items()})
    return round(telemetry.ticks.start * telemetry.step * 1e9), text.encode()


def write_ros2_bag(stream: BinaryIO, joints: _Joints, telemetry: Telemetry, progress: Progress) -> None:
    writer = Writer(stream)
    writer.start(layout.PROFILE, f"MET {__version__} export")
    text_schema = writer.register_schema(layout.STRING, "ros2msg", layout.STRING_DEFINITION)
    start, origins = _origins(joints, telemetry)
    writer.add_message(
        writer.register_channel(ORIGINS_TOPIC, "cdr", text_schema), start, layout.as_string(origins), start
    )
    schema, channels = writer.register_schema(JOINT_STATE, "ros2msg", _DEFINITION.encode()), {}
    for topic, time, data in _messages(joints, telemetry, progress, cdr=True):
        if topic not in channels:
            channels[topic] = writer.register_channel(topic, "cdr", schema)
        writer.add_message(channels[topic], time, data, time)
    writer.finish()


def require_rosbags(use: str) -> None:
    try:
        import rosbags  # noqa: F401
    except ImportError:
        raise MetError(f"{use} needs the rosbags package. {how_to_get('rosbags')}") from None


def write_ros1_bag(stream: BinaryIO, joints: _Joints, telemetry: Telemetry, progress: Progress) -> None:
    from rosbags import rosbag1
    from rosbags.typesys import Stores, get_typestore

    types = get_typestore(Stores.ROS1_NOETIC)
    with tempfile.TemporaryDirectory(prefix="met-") as folder:  # rosbags writes only to a path of its own making
        with rosbag1.Writer(draft := Path(folder) / "draft.bag") as writer:
            start, origins = _origins(joints, telemetry)
            connections = {ORIGINS_TOPIC: writer.add_connection(ORIGINS_TOPIC, layout.STRING, typestore=types)}
            writer.write(
                connections[ORIGINS_TOPIC], max(start, 1), _count(len(origins)) + origins
            )  # ROS 1 has no time 0
            for topic, time, data in _messages(joints, telemetry, progress, cdr=False):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, JOINT_STATE, typestore=types)
                writer.write(connections[topic], max(time, 1), data)
        with draft.open("rb") as written:
            shutil.copyfileobj(written, stream)

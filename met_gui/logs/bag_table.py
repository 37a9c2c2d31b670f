"""Reading the JointState messages in a ROS 1 or ROS 2 bag, through the rosbags package."""

from array import array
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from met_gui.engine.telemetry import Progress
from met_gui.errors import CancelledError, MetError, one_line
from met_gui.logs.table import Column, Table, require_modest_size
from met_gui.model.notes import list_names
from met_gui.recording.joint_channels import ORIGINS_TOPIC, Origin, origins_in
from met_gui.recording.joint_states import JOINT_STATE, require_rosbags

MOST_MESSAGES = 5_000_000
_FIELDS = ("position", "velocity", "effort")


class _Topic:
    """Gathers one topic's messages. Several publishers may share it, each with its own joints in its own order."""

    def __init__(self, name: str) -> None:
        self.name, self.count = name, 0
        self._stamps, self._arrivals = array("q"), array("q")
        self._groups: dict[tuple[str, tuple[str, ...]], tuple[array[int], bytearray]] = defaultdict(
            lambda: (array("q"), bytearray())
        )
        self._misfits = 0

    def add(self, message: Any, arrival: int) -> None:
        names = tuple(message.name)
        for field in _FIELDS:
            values = getattr(message, field)
            if len(values) == len(names):
                rows, numbers = self._groups[field, names]
                rows.append(len(self._stamps))
                numbers += values.astype(float, copy=False).tobytes()
                self.count += len(names)
            elif len(values):
                self._misfits += 1
        self._stamps.append(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
        self._arrivals.append(arrival)

    def table(self, path: Path, origins: dict[str, Origin]) -> Table:
        stamps, notes = np.array(self._stamps), []
        if np.count_nonzero(stamps == 0) > 1 or (len(stamps) > 1 and stamps.min() == stamps.max()):
            stamps = np.array(self._arrivals)
            notes.append(f"The messages of {self.name} are not stamped, so the times of their arrival were used.")
        if self._misfits:
            notes.append(f"{self._misfits:,} lists in {self.name} do not match their joints' names, and were left out.")
        require_modest_size(len(stamps), len({(field, joint) for field, names in self._groups for joint in names}))
        columns = {f"{self.name}/header/stamp": stamps / 1e9}
        for (field, names), (rows, numbers) in self._groups.items():
            for joint, values in zip(names, np.frombuffer(numbers).reshape(len(rows), len(names)).T, strict=True):
                column = columns.setdefault(f"{self.name}/{joint}/{field}", np.full(len(stamps), np.nan))
                column[np.array(rows)] = np.where(np.isinf(values), np.nan, values)
        found = [Column(name, values, unit="" if at else "s") for at, (name, values) in enumerate(columns.items())]
        return Table(path, found, notes=notes, origins=origins)


def _read(path: Path, progress: Progress) -> list[Table]:
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    # A ROS 2 bag from before Iron does not hold its messages' definitions.
    with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
        connections = [each for each in bag.connections if each.msgtype == JOINT_STATE]
        others = sorted({each.topic for each in bag.connections if each.msgtype != JOINT_STATE} - {ORIGINS_TOPIC})
        if not (total := sum(each.msgcount for each in connections)):
            has = f", only {list_names(others)}" if others else ""
            raise MetError(f"it has no JointState messages{has}; record a topic such as /joint_states")
        if total > MOST_MESSAGES:
            raise MetError(f"it has {total:,} JointState messages, over the limit of {MOST_MESSAGES:,}; split the bag")
        topics = {each.topic: _Topic(each.topic) for each in connections}
        labels = [each for each in bag.connections if each.topic == ORIGINS_TOPIC]
        told: list[Any] = (
            [bag.deserialize(data, each.msgtype) for each, _, data in bag.messages(labels)] if labels else []
        )
        origins = origins_in(told[0].data) if told else {}
        for number, (connection, arrival, data) in enumerate(bag.messages(connections)):
            message: Any = bag.deserialize(data, connection.msgtype)
            topics[connection.topic].add(message, arrival)
            if not number % 5000:
                progress(number / total)
                require_modest_size(sum(topic.count for topic in topics.values()), 1)
    tables = [topic.table(path, origins) for topic in topics.values()]
    if others:
        tables[0].notes.append(f"Not JointState, so left out: {list_names(others)}.")
    return tables


def read_bag(path: Path, progress: Progress) -> list[Table]:
    """Return a table for each JointState topic. The path is a .bag, .mcap or .db3 file, or a ROS 2 bag's folder."""
    require_rosbags("reading a ROS bag")
    try:
        return _read(path, progress)
    except (MetError, CancelledError):
        raise
    except Exception as error:  # the decoders raise whatever the damage leads them to
        remedy = "rosbag reindex or ros2 bag reindex may mend one that was cut short"
        raise MetError(f"it is damaged, or is not a ROS bag ({one_line(error)}); {remedy}") from error

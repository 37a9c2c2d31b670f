"""Exporting a run's channels as CSV or for MATLAB, or its joints as a ROS bag, in SI units."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from met_gui.engine.channels import Channel
from met_gui.engine.events import Event
from met_gui.engine.telemetry import Progress, Telemetry, no_progress
from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.files.spreadsheet import as_text_cell
from met_gui.files.writing import atomic_write, check_writable
from met_gui.model.geometry import Array
from met_gui.recording.joint_channels import (
    Origin,
    exported_origin,
    joint_channels,
    origins_text,
    without_held_readings,
)
from met_gui.recording.joint_states import require_rosbags, write_ros1_bag, write_ros2_bag
from met_gui.recording.layout import is_recording, plain_identifiers

_BAG_WRITERS = {".mcap": write_ros2_bag, ".bag": write_ros1_bag}
_MAT_LISTS = ("channel_names", "channel_units", "channel_variables", "event_times", "event_kinds", "event_texts")


def check_export_path(path: Path, *, overwrite: bool = False) -> None:
    """Refuse before the slow work what would be refused after it."""
    if path.suffix.casefold() not in (".csv", ".mat", *_BAG_WRITERS):
        raise MetError(f"cannot export to {path}: end the name in .csv or .mat, or for a ROS bag in .mcap or .bag")
    if path.suffix.casefold() == ".mcap" and is_file(path) and is_recording(path):
        raise MetError(f"cannot export to {path}: it is a recording, which holds more than a bag; choose another name")
    if path.suffix.casefold() == ".bag":
        require_rosbags("writing a ROS 1 bag")
    check_writable(path, overwrite=overwrite)


def spreadsheet_warning(path: Path, telemetry: Telemetry) -> str:
    """Say so if a spreadsheet would drop part of the export."""
    if path.suffix.casefold() == ".csv" and (len(telemetry.ticks) >= 2**20 or len(telemetry.channels) > 2**14):
        return "A spreadsheet shows only the first 1,048,576 rows and 16,384 columns of this file."
    return ""


def export_run(
    path: Path,
    telemetry: Telemetry,
    events: Sequence[Event],
    progress: Progress = no_progress,
    *,
    overwrite: bool = False,
    origins: Mapping[str, Origin] | None = None,
) -> None:
    """``origins`` are a log's. Unless all of it is measured, the file says so."""
    check_export_path(path, overwrite=overwrite)
    suffix = path.suffix.casefold()
    title = origins_text(origins) if origins and set(origins.values()) != {"measured"} else ""
    with atomic_write(path, overwrite=overwrite) as stream:
        if suffix == ".csv":
            stream.write(f"# {title}\r\n".encode() * bool(title))
            _write_csv(stream, telemetry, progress)
        elif suffix == ".mat":
            _write_mat(stream, telemetry, events, title, progress)
        elif joints := joint_channels(telemetry, events, origins) if telemetry.ticks else {}:
            if not origins:
                joints = {
                    name: without_held_readings(each)._replace(origin=exported_origin(each.origin))
                    for name, each in joints.items()
                }
            _BAG_WRITERS[suffix](stream, joints, telemetry, progress)
        else:
            raise MetError(f"cannot export to {path}: the run has no samples of any joint; export it as .csv or .mat")


def _plain_unit(channel: Channel) -> str:
    return channel.unit.replace("·", "*")  # a spreadsheet garbles other than ASCII in a CSV


def _write_csv(stream: BinaryIO, telemetry: Telemetry, progress: Progress) -> None:
    header = io.StringIO()
    csv.writer(header).writerow(as_text_cell(f"{c.name} [{_plain_unit(c) or '-'}]") for c in telemetry.channels)
    stream.write(header.getvalue().encode())
    for rows in telemetry.blocks(progress):
        stream.write(b"\r\n".join([*_csv_lines(rows), b""]))


def _csv_lines(rows: Array) -> list[bytes]:
    """Write each number with the fewest digits that read back as the same double."""
    import orjson

    if not np.isfinite(rows).all():  # JSON has no way to write those
        return [",".join(map(repr, row)).encode() for row in rows.tolist()]
    # Without its brackets, a JSON list is a line of CSV.
    return [orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] for row in np.ascontiguousarray(rows, float)]


def _write_mat(stream: BinaryIO, telemetry: Telemetry, events: Sequence[Event], title: str, progress: Progress) -> None:
    from scipy.io import savemat

    channels, ticks = telemetry.channels, telemetry.ticks
    variables = plain_identifiers([channel.name for channel in channels], _MAT_LISTS)
    lists = (
        np.array([channel.name for channel in channels], object),
        np.array([_plain_unit(channel) for channel in channels], object),
        np.array(variables, object),
        np.array([event.time for event in events], float),
        np.array([event.kind for event in events], object),
        np.array([event.text for event in events], object),
    )
    savemat(stream, dict(zip(_MAT_LISTS, lists, strict=True)) | ({"title": title} if title else {}), oned_as="column")
    for column, variable in enumerate(variables):  # a channel at a time, since all of them may not fit in memory
        progress(column / len(variables))
        savemat(stream, {variable: telemetry.read(ticks.start, ticks.stop, [column])[1]})

"""A log: what a rig's joints did, evenly sampled, in SI units and at the joints."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from met_gui.engine.channels import Channel
from met_gui.engine.telemetry import StoredRows
from met_gui.errors import MetError
from met_gui.files.places import checked_path
from met_gui.logs.files import LogFiles
from met_gui.logs.mapping import LogMapping
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Link, Manipulator
from met_gui.model.notes import list_names
from met_gui.recording.export import export_run
from met_gui.recording.joint_channels import Origin, exported_origin
from met_gui.recording.run import Run

NO_ARM = Manipulator("no arm", (Link("base"),), (), "base")  # the model of a log that was read without one


@dataclass(eq=False, repr=False, kw_only=True)
class Log(Run):
    """A run that was read from a log. A joint has those of position, torque, command and rate that the log has.

    A channel is NaN wherever the log has no samples of it.
    """

    source: LogFiles
    origins: dict[str, Origin]  # by joint
    notes: list[str]  # everything that was assumed, repaired or left out, each as a sentence
    doubts: list[str] = field(default_factory=list)  # those of the notes which say that something may be wrong
    mapping: LogMapping = field(default_factory=LogMapping)  # as it was used
    channels_given: Mapping[str, object] | LogMapping | None = None  # as it was asked for

    @property
    def name(self) -> str:
        """The names of its files."""
        return self.source.name

    @property
    def files(self) -> list[str]:
        return [path.name for path in self.source.paths]

    @property
    def joints(self) -> list[str]:
        """Those that have any channel."""
        return list(self.origins)

    @property
    def simulated(self) -> bool:
        """Whether it is MET's own simulation or emulators throughout, with nothing measured."""
        return all(origin in ("simulated", "emulated") for origin in self.origins.values())

    @property
    def recording(self) -> Run | None:
        """The whole run, if the log is one of MET's recordings."""
        return self.source.recording

    @property
    def exported_origins(self) -> dict[str, Origin]:
        return {joint: exported_origin(each) if self.recording else each for joint, each in self.origins.items()}

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        raise MetError("a log has no commands or state to make a recording of; write it with export")

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        export_run(checked_path(path), self.telemetry, self.events, overwrite=overwrite, origins=self.exported_origins)

    def repeat(self, *, allow_code: bool = False) -> Run:
        raise MetError("a log has no commands or state to repeat; play it as a trajectory")

    def __repr__(self) -> str:
        return f"<Log {self.name!r} of {len(self.telemetry.ticks) * self.telemetry.step:g} s>"


_SOURCES = {
    "simulated": "MET's own simulation, not a measurement",
    "emulated": "what an emulator gave, not hardware",
    "device": "what a device read, and the file does not say whether that was hardware or an emulator",
    "measured": "measured",
}


def origin_notes(origins: Mapping[str, Origin]) -> list[str]:
    """Say what is not a measurement."""
    kinds = {kind: [joint for joint in origins if origins[joint] == kind] for kind in dict.fromkeys(origins.values())}
    if len(kinds) == 1:
        return [f"This is {_SOURCES[kind]}." for kind in kinds if kind != "measured"]
    return [f"For {list_names(joints)}, the log is {_SOURCES[kind]}." for kind, joints in kinds.items()]


def was_routed(log: Log, joint: str) -> bool:
    """Whether MET read the joint from a device."""
    origin = log.origins.get(joint, "simulated")
    return origin != "simulated" and (origin != "measured" or log.recording is not None)


def stored_rows(channels: Mapping[Channel, Array], step: float, first_tick: int = 0) -> StoredRows:
    """Return the channels as telemetry, after a column of time."""
    times = (first_tick + np.arange(len(next(iter(channels.values()))))) * step
    return StoredRows([Channel("time", "s"), *channels], step, first_tick, np.array([times, *channels.values()]).T)


def channel_unit(quantity: str, position_unit: str) -> str:
    """Return the SI unit of a channel of a joint that moves in rad or m. It is empty if that is not known."""
    units = {"rate": f"{position_unit}/s", "torque": "N" if position_unit == "m" else "N·m"}
    return position_unit and units.get(quantity, position_unit)

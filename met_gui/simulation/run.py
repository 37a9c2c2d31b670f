"""A finished stretch of a simulation."""

from collections.abc import Sequence

from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.simulation.events import Event
from met_gui.simulation.snapshot import Snapshot
from met_gui.simulation.telemetry import StoredRows


class Run:
    """Channels by name, one sample a tick: the state at the start of the tick, and the efforts during it."""

    def __init__(self, telemetry: StoredRows, events: Sequence[Event], model: Manipulator, start: Snapshot) -> None:
        self._telemetry, self._model, self._start = telemetry, model, start
        self.events = list(events)

    @property
    def time(self) -> Array:
        return self["time"]

    @property
    def channels(self) -> list[str]:
        return list(self.units)

    @property
    def units(self) -> dict[str, str]:
        """Each channel's SI unit."""
        return {channel.name: channel.unit for channel in self._telemetry.channels[1:]}

    def __getitem__(self, channel: str) -> Array:
        return self._telemetry.rows[:, self._telemetry.column(channel)].copy()

    def __contains__(self, channel: object) -> bool:
        return channel in self.channels

    def __repr__(self) -> str:
        ticks, step = self._telemetry.ticks, self._telemetry.step
        return f"<Run of {self._model.name} from {ticks.start * step:g} s to {ticks.stop * step:g} s>"

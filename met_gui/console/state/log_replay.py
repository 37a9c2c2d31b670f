"""Preparing a log for replay on an arm. Nothing here touches Qt, so it runs as a job."""

import numpy as np

from met_gui.engine.channels import Channel, vector_channels
from met_gui.engine.events import Event
from met_gui.engine.telemetry import StoredRows
from met_gui.features.catalog import new_engine
from met_gui.logs.log import Log
from met_gui.model.geometry import Array
from met_gui.model.linkages import linkage_of

_MOST_TOOL_POINTS = 20_000


def _held(values: Array) -> Array:
    """Return the values with the last known one through each gap, and the first before it."""
    known = np.flatnonzero(~np.isnan(values))
    return values[known[np.maximum(np.searchsorted(known, np.arange(len(values)), side="right") - 1, 0)]]


class LogState:
    """The pose at any tick of a log, in the place of a recording's ReplayState. The settings are the arm's own.

    The arm stands still through a gap. A joint that the log lacks stays at home, or follows its leader.
    """

    def __init__(self, log: Log) -> None:
        model, self._first = log.model, log.telemetry.ticks.start
        engine, self.origins = new_engine(model), log.origins
        self.mechanism, self.readback = engine.mechanism, engine.readback
        self._positions = np.tile(np.array(model.home, float), (len(log.telemetry.ticks), 1))
        for index, joint in enumerate(model.moving_joints):
            linkage = None if f"{joint.name}.position" in log else linkage_of(model, joint)
            if (channel := f"{linkage.leader if linkage else joint.name}.position") in log:
                values = _held(log[channel])
                self._positions[:, index] = linkage.multiplier * values + linkage.offset if linkage else values
        self._commands = self._positions.copy()
        for index, joint in enumerate(model.moving_joints):
            if f"{joint.name}.command" in log:
                self._commands[:, index] = _held(log[f"{joint.name}.command"])
        self.telemetry = self._with_errors_and_tool(log)
        start = self._first * log.telemetry.step
        self.notes = [Event(start, "notice", note, self._first, order) for order, note in enumerate(log.notes)]

    def _with_errors_and_tool(self, log: Log) -> StoredRows:
        """Return the log's channels, and those that follow from them which the plots and the trail want."""
        added = {
            Channel(f"{joint}.error", log.units[f"{joint}.position"]): log[f"{joint}.command"]
            - log[f"{joint}.position"]
            for joint in log.joints
            if f"{joint}.command" in log and f"{joint}.position" in log
        }
        rows = np.arange(len(self._positions))
        some = np.unique(np.linspace(0, rows[-1], _MOST_TOOL_POINTS).astype(np.intp))
        points = np.array([self.mechanism.pose(q)[:3, 3] for q in self._positions[some]])
        added |= {
            each: np.interp(rows, some, axis) for each, axis in zip(vector_channels("tool", "m"), points.T, strict=True)
        }
        own = log.telemetry
        return StoredRows([*own.channels, *added], own.step, self._first, np.column_stack([own.rows, *added.values()]))

    def owners(self, tick: int) -> dict[str, str]:
        return self.readback.owners

    def seek(self, tick: int) -> None:
        """Nothing but the pose changes in a log."""

    def pose(self, tick: int) -> tuple[Array, Array]:
        """Return the positions and the commands."""
        return self._positions[tick - self._first], self._commands[tick - self._first]

    def others(self, tick: int) -> Array:
        return np.zeros(0)

    def last_reset(self, tick: int) -> int:
        return self._first

"""A run's whole state at one instant."""

from dataclasses import dataclass

from met_gui.model.geometry import Array
from met_gui.simulation.state import State


@dataclass(frozen=True, eq=False)
class Snapshot:
    state: State  # a private copy
    table: Array  # the samples of any trajectory that is playing

    @property
    def tick(self) -> int:
        return int(self.state.run["tick"][0])

    @property
    def order(self) -> int:
        """Events up to this order are already part of the state."""
        return int(self.state.run["applied"][0])

"""A run's whole state at one instant."""

from dataclasses import dataclass
from functools import cached_property

from met_gui.model.geometry import Array
from met_gui.simulation.state import RUN, State, view_state


@dataclass(frozen=True, eq=False)
class Snapshot:
    buffer: Array  # a private copy of the state's
    layout: State  # any state of the same shapes
    table: Array  # the samples of any trajectory that is playing

    @cached_property
    def state(self) -> State:
        return view_state(self.buffer, self.layout)

    @cached_property
    def tick(self) -> int:
        return int(self.buffer[: RUN.itemsize // 8].view(RUN)["tick"][0])

    @property
    def order(self) -> int:
        """Events up to this order are already part of the state."""
        return int(self.state.run["applied"][0])

"""A run's whole state at one instant."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from met_gui.errors import MetError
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

    def restore(self, state: State) -> None:
        """Copy this into a state built for the same model. Kernels check no index, so a stored one is checked here."""
        stored = self.state
        if not (all(a.shape == b.shape for a, b in zip(stored, state, strict=True)) and self._fits(state)):
            raise MetError("the stored state does not fit its model, so the run cannot be repeated")
        for part, source in zip(state, stored, strict=True):
            part[...] = source

    def _fits(self, built: State) -> bool:
        run, settings, drives, plans = self.state.run, self.state.settings, self.state.drives, self.state.plans
        playing, places = plans[plans["samples"] != 0], self.state.delay_lines.shape[1]

        def below(values: Array, end: float | Array) -> bool:
            return bool(np.all((values >= 0) & (values < end)))

        return (
            all(np.array_equal(run[field], built.run[field]) for field in ("tool", "step"))
            and np.array_equal(drives["body"], built.drives["body"])
            and np.array_equal(plans["leader"], built.plans["leader"])
            and self.tick >= 0
            and below(self.state.routes["role"], 5)
            and below(drives["delay_head"], places)
            and below(settings["delay_ticks"], places)
            and below(settings["delay"] / run["step"], places - 0.5)
            and below(playing["segment"], playing["samples"] - 1)
            and below(playing["times_at"], len(self.table) - playing["samples"] + 1)
            and below(playing["values_at"], len(self.table) - 2 * playing["samples"] + 1)
        )

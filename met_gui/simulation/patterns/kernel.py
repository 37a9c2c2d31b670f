"""The stage's part in the tick."""

from typing import Any

from met_gui.dynamics.compiling import entry_point, kernel
from met_gui.simulation.atomics import Words
from met_gui.simulation.stage_calls import FINISH, Shared, close_over, fall_asleep


@kernel
def _take_part(shared: Shared, own: Any, phase: int) -> None:
    if phase == FINISH:
        fall_asleep(shared)


@entry_point
def bind(shared: Shared, own: Any, room: Words) -> int:
    return close_over(_take_part, shared, own, room)

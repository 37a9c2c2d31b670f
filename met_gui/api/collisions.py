"""Simulation's method for checking a command before it runs."""

import copy
from collections.abc import Callable
from typing import Any, cast

from met_gui.collision.inventory import require_solid_links
from met_gui.engine.commands import Command
from met_gui.engine.engine import Engine
from met_gui.errors import MetError
from met_gui.features.contact.foresight import Foresight, foresee, has_solids

_MOVES = (
    *("move", "set_target", "set_velocity", "set_torque", "play_trajectory", "move_base"),
    *("move_tool", "follow", "fly", "jog", "swing_elbow", "track"),
    *("play_motion", "set_amplitude", "blend", "end_motion"),
)


class _Collector:
    """Stands in for an engine, and keeps the commands that it is given."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.commands = engine, list[Command]()

    def submit(self, *commands: Command) -> None:
        self.commands += commands

    def __getattr__(self, name: str) -> object:
        return getattr(self._engine, name)


class ForesightMixin:
    """The method of ``Simulation`` that checks a move."""

    _engine: Engine

    def foresee(self, method: Callable[..., object] | None = None, *arguments: Any, **keywords: Any) -> Foresight:
        """Return the ``path`` that a command would take and its first ``hit``, or None, and leave the run as it is.

        Give the method and then its arguments: ``sim.foresee(sim.move, {"elbow": 1.0})``. With no method, it is the
        motion under way that is checked.
        """
        if not has_solids(self._engine):
            raise MetError(f"nothing in {self._engine.model.name} is solid, so no move can be checked")
        require_solid_links(self._engine.model)
        collector, stand_in = _Collector(self._engine), copy.copy(self)
        if method is not None:
            if getattr(method, "__self__", None) is not self or method.__name__ not in _MOVES:
                names = ", ".join(_MOVES)
                raise MetError(
                    f"foresee takes a method of this simulation, and then its arguments; choose from {names}"
                )
            stand_in._engine = cast(Engine, collector)
            getattr(stand_in, method.__name__)(*arguments, **keywords)
        return foresee(self._engine, *collector.commands)

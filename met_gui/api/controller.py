"""Simulation's methods for a controller of the user's own, and for fault monitors."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from met_gui.api.arguments import plain
from met_gui.engine.commands import SetMonitor
from met_gui.engine.engine import Engine
from met_gui.errors import MetError
from met_gui.features.controller import loading
from met_gui.features.controller.code import code_of_file, code_of_function
from met_gui.features.controller.commands import (
    ClearController,
    Programs,
    SetController,
    SetParameter,
    controller_in_force,
)
from met_gui.files.places import PathLike, checked_path
from met_gui.jit.user_code import plain_function
from met_gui.terminal import escape_controls


class ControllerMixin:
    """The methods of ``Simulation`` for a controller of your own, and for the monitors that guard any law."""

    _engine: Engine

    def set_controller(
        self,
        law: Callable[[Any], object] | PathLike,
        joints: str | Iterable[str] | None = None,
        sample_hz: float | None = None,
        parameters: Mapping[str, float] | None = None,
        states: int | None = None,
        *,
        channels: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        """Give joints, by default all, to a function ``law(io)``, a Python file, a shared library or an FMU.

        What is left out is as the file declares it, or else 1000 Hz and none. Giving the file that is already running
        reloads it, without a jump.
        """
        function = plain_function(law)
        if not (function or isinstance(law, str | os.PathLike)):
            raise MetError(f"a controller is a function of one argument, or the path of a file, not {law!r}")
        if not (joints is None or isinstance(joints, Iterable)):
            raise MetError(f"a controller's joints are a list of names, not {joints!r}")
        code = code_of_function(function) if function else code_of_file(checked_path(law))
        names = [joints] if isinstance(joints, str) else joints
        given = None if parameters is None else plain(parameters)
        command = SetController.of(code, self._engine.model, names, sample_hz, given, states, channels, variables)
        running = controller_in_force(self._engine.readback.parts)
        reloads = bool(running and code.path and (running.code.path, running.joints) == (code.path, command.joints))
        loading.allow(code, function, anew=True)
        self._engine.blueprint.kept(Programs).caller = "script"
        command = replace(command, reload=reloads)
        command.outdate(self._engine.blueprint)
        self._engine.submit(command)
        for notice in command.prepare(self._engine.blueprint, paced=False):
            warnings.warn(escape_controls(notice), RuntimeWarning, stacklevel=2)

    def set_parameter(self, name: str, value: float) -> None:
        """Change one of the controller's parameters, from its next sample on."""
        self._engine.submit(SetParameter(name, value))

    @property
    def parameters(self) -> dict[str, float] | None:
        """The parameters of the controller that is running, or None if none is."""
        running = controller_in_force(self._engine.readback.parts)
        return dict(running.parameters) if running else None

    def clear_controller(self) -> None:
        """Have the built-in servos take over, without a jump."""
        self._engine.submit(ClearController())

    def set_monitor(
        self, joint: str, kind: str, threshold: float, persistence: float = 0.0, response: str = "stop_all"
    ) -> None:
        """Set one of a joint's monitors. A threshold of 0 switches it off.

        The kind is "following_error", "overspeed", "encoder_disagreement", "torque_limit" or "uncommanded_torque".
        The response is "event", "stop_joint" or "stop_all".
        """
        self._engine.submit(SetMonitor(joint, kind, threshold, persistence, response))

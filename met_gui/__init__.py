"""MET, the Manipulator Emulator Testbed. The names below are its whole public interface."""

import importlib
from typing import TYPE_CHECKING

from met_gui.errors import MetError
from met_gui.version import __version__

if TYPE_CHECKING:
    from met_gui.api.arm import Arm, load
    from met_gui.api.hmdp import HmdpClient
    from met_gui.api.identification import compare, identify, plan_excitation
    from met_gui.api.judging import judge
    from met_gui.api.logs import read_log
    from met_gui.api.simulation import Simulation, read_recording
    from met_gui.api.tuning import measure_plant
    from met_gui.recording.run import Run
    from met_gui.servo.step_metrics import step_metrics

__all__ = [
    "Arm",
    "HmdpClient",
    "MetError",
    "Run",
    "Simulation",
    "__version__",
    "compare",
    "identify",
    "judge",
    "load",
    "measure_plant",
    "plan_excitation",
    "read_log",
    "read_recording",
    "step_metrics",
]

# Imported on first use, so that `met --help` does not wait for numba.
_HOMES = {
    "Arm": "api.arm",
    "load": "api.arm",
    "measure_plant": "api.tuning",
    "HmdpClient": "api.hmdp",
    "compare": "api.identification",
    "identify": "api.identification",
    "plan_excitation": "api.identification",
    "judge": "api.judging",
    "read_log": "api.logs",
    "Simulation": "api.simulation",
    "read_recording": "api.simulation",
    "Run": "recording.run",
    "step_metrics": "servo.step_metrics",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'met_gui' has no attribute {name!r}")
    return getattr(importlib.import_module(f"met_gui.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

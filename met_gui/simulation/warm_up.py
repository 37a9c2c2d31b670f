"""Compiling the kernels ahead of their first use, with progress."""

from collections.abc import Callable

from met_gui.dynamics.compiling import cache_folder, can_cache
from met_gui.dynamics.mechanism import Mechanism
from met_gui.model.manipulator import Joint, Link, Manipulator
from met_gui.servo.defaults import complete
from met_gui.simulation.engine import Engine


def is_compiled() -> bool:
    """Whether the tick is on disk, so that starting takes a moment and not half a minute."""
    return can_cache() and any(cache_folder("simulation.loop").glob("*/loop.advance-*.nbc"))


def compile_kernels(progress: Callable[[float, str], None] = lambda share, stage: None) -> None:
    """Compile or load every kernel. ``progress`` gets the share that is done and the stage that begins."""
    pendulum = Manipulator("pendulum", (Link("a"), Link("b", 1.0)), (Joint("j", "revolute", "a", "b"),), "b")
    progress(0.0, "Compiling the kinematics")
    Mechanism(pendulum).pose([0.0])
    Mechanism(pendulum).jacobian([0.0])
    progress(0.15, "Compiling the dynamics")
    pendulum = complete(pendulum)
    progress(0.3, "Compiling the servos and the real-time loop")
    Engine(pendulum)
    progress(1.0, "Ready")

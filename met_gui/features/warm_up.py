"""Compiling the kernels ahead of their first use.

The loop and contact come first, side by side, as little runs without them. The other features follow, in other
processes if there is a window to keep alive: `python -m met_gui.features.warm_up FEATURE...` compiles them until its
standard input closes.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np

from met_gui.collision.clearance import Clearance
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.engine import Engine
from met_gui.engine.feature import Feature
from met_gui.engine.initial_state import build_state
from met_gui.engine.loop import advance
from met_gui.features.catalog import FEATURES, new_blueprint, new_engine
from met_gui.features.contact.feature import FEATURE as CONTACT
from met_gui.jit.cache import cache_folder, can_cache, has_kernels
from met_gui.model.geometry import Placement
from met_gui.model.manipulator import Joint, Link, Manipulator
from met_gui.model.structure import Constraint
from met_gui.paths import own_command
from met_gui.servo.defaults import complete
from met_gui.terminal import take_standard_input

_PENDULUM = Manipulator(
    "pendulum",
    (Link("a"), Link("b", 1.0, inertia=(1.0, 1.0, 1.0, 0.0, 0.0, 0.0))),
    (Joint("j", "revolute", "a", "b", child_origin=Placement((1.0, 0.0, 0.0))),),
    "b",
)


def is_compiled() -> bool:
    """Whether the tick and contact are on disk, so that starting takes a moment and not half a minute."""
    return has_kernels(cache_folder(advance.__module__), "advance") and has_kernels(cache_folder(CONTACT.kernel))


def compile_kernels(progress: Callable[[float, str], None] = lambda share, part: None) -> None:
    """Compile or load what every run needs. ``progress`` gets the share that is done and the part that begins."""
    has_spare_core = can_cache() and (os.cpu_count() or 1) > 1
    beside = compile_apart([CONTACT.name]) if has_spare_core and uncompiled([CONTACT.name]) else None
    try:
        progress(0.0, "Compiling the kinematics")
        Mechanism(_PENDULUM).pose([0.0])
        Mechanism(_PENDULUM).jacobian([0.0])
        progress(0.1, "Compiling the dynamics")
        model = complete(_PENDULUM)
        progress(0.2, "Compiling the servos and the real-time loop")
        new_engine(model)
        progress(0.7, "Compiling the contact between solids")
        Clearance(Mechanism(model)).gaps([0.0])
        while beside and beside.poll() is None:
            progress(0.9, "Compiling the contact between solids")  # which may cancel
            time.sleep(0.1)
    finally:
        if beside:
            beside.kill()
            beside.communicate()
    _compile_feature(CONTACT)
    progress(1.0, "Ready")


@cache
def compile_on_first_start() -> None:
    """For a script, which would otherwise compile one part after another."""
    if can_cache() and not is_compiled():
        compile_kernels()


def _compile_feature(feature: Feature) -> None:
    """An engine that resumes a state applies nothing, so this does not wait for the loop."""
    blueprint = new_blueprint(complete(_PENDULUM))
    buffer, layout = build_state(Mechanism(blueprint.arm), blueprint, np.zeros(1), np.zeros(3), 0.001)
    Engine(blueprint, resume=layout.snapshot(buffer, np.zeros(0))).prepare(feature)


def _compile_queries() -> None:
    from met_gui.dynamics.closed_chains import ClosedChains
    from met_gui.dynamics.operational_space import inverse_inertia

    inverse_inertia(Mechanism(_PENDULUM), [0.0])
    ClosedChains(Mechanism(_PENDULUM), [Constraint("c", "ball", "b", anchor=None)]).motion([0.0], [0.0], [0.0])


def _compile_inverse_kinematics() -> None:
    from met_gui.motion.ik.solver import Solver
    from met_gui.motion.workspace import sample_workspace

    mechanism = Mechanism(complete(_PENDULUM))
    Solver(mechanism).solve((0.0, 1.0, 0.0), goal="mid-range")
    Solver(mechanism).iterations((0.0, 1.0, 0.0), "damped")
    sample_workspace(mechanism)


# Each with the module whose entry point is compiled last, in the order in which they are likely to be wanted.
KERNELS: dict[str, tuple[str, Callable[[], None]]] = {
    "inverse kinematics": ("met_gui.motion.workspace", _compile_inverse_kinematics),
    **{feature.name: (feature.kernel, partial(_compile_feature, feature)) for feature in FEATURES},
    "queries": ("met_gui.dynamics.closed_chains", _compile_queries),
}


def uncompiled(features: Iterable[str] = KERNELS) -> list[str]:
    return [name for name in features if not has_kernels(cache_folder(KERNELS[name][0]))]


def compile_apart(features: Iterable[str]) -> "subprocess.Popen[bytes]":
    """Begin to compile features in another process, which ends with this one."""
    command = own_command("met_gui.features.warm_up", *features)
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


class BackgroundCompiler:
    """Compiles what is missing while the user works, and sooner what they are waiting for."""

    def __init__(self) -> None:
        missing = uncompiled() if can_cache() else []
        self._all = compile_apart(missing) if missing else None
        self._hurried: dict[str, subprocess.Popen[bytes]] = {}

    def is_ready(self, feature: str) -> bool:
        """If it is not, hurry it. One that could not be compiled apart counts as ready, and is compiled on use."""
        if not (self._all and uncompiled([feature])):
            return True
        if feature not in self._hurried:
            self._hurried[feature] = compile_apart([feature])
        return self._hurried[feature].poll() is not None

    def close(self) -> None:
        for process in filter(None, [self._all, *self._hurried.values()]):
            process.kill()
            process.communicate()


def _serve(features: list[str]) -> None:
    from_parent = take_standard_input()

    def leave_with_the_parent() -> None:
        os.read(from_parent.fileno(), 1)
        os._exit(1)

    threading.Thread(target=leave_with_the_parent, daemon=True).start()
    if sys.platform != "win32" and len(features) > 1:
        os.nice(15)
    for name in features:
        if uncompiled([name]):  # another process may have done it meanwhile
            KERNELS[name][1]()


if __name__ == "__main__":
    _serve(sys.argv[1:])

"""How the tick calls a feature that was compiled apart from it, and what a feature's kernel has to hand."""

from typing import NamedTuple

from met_gui.dynamics.tree import Tree
from met_gui.engine.state import Scratch, State, add_notice, refuse_command
from met_gui.jit.atomics import Words
from met_gui.jit.branches import rarely
from met_gui.jit.closures import call_address
from met_gui.jit.compiling import inlined, kernel
from met_gui.model.geometry import Array

# The phases in which a feature's kernel is called; docs/architecture.md says what each is for.
RESUME, APPLY, YIELD, COMMIT = range(4)
# A tick, in order. STEER and REPORT come in its first sub-step, FINISH after its last, and the rest in each.
PREPARE, STEER, LOAD, CONTROL, CONSTRAIN, SOLVED, REPORT, INTEGRATE, FINISH = TICK_PHASES = range(4, 13)
CODES_A_FEATURE = 100  # feature n, from 1 on, has the codes of operations and notices from n times this


class Shared(NamedTuple):
    """A feature's first argument."""

    tree: Tree  # of which scratch.tick[0].body_count bodies are in use
    state: State
    scratch: Scratch
    table: Array
    columns: Array  # its own channels
    devices: Words  # the device mailbox; empty until there is a device
    bit: int  # its own, in run.awake
    first_topic: int  # the bit in run.topics of the first of its ``later_channels``


@kernel
def call_features(features: Words, awake: int, phase: int) -> None:
    for k in range(len(features) // 2):
        if awake >> k & 1 and features[2 * k]:
            call_address(features[2 * k], features[2 * k + 1], phase, 0, 0)


@inlined
def call_listeners(state: State, scratch: Scratch, phase: int) -> None:
    """Call the features that are awake and take part in one of a tick's phases."""
    listening = state.run[0].awake & scratch.listeners[phase]
    if rarely(listening):
        call_features(scratch.features, listening, phase)


@inlined
def fall_asleep(shared: Shared) -> None:
    """Leave the tick until the feature's next operation. Its channels are zero meanwhile."""
    shared.state.run[0].awake &= ~shared.bit
    for k in range(len(shared.columns)):
        shared.columns[k] = 0.0


@inlined
def open_topic(shared: Shared, number: int) -> None:
    """Give the run one of the groups in the feature's ``later_channels``, from this tick on."""
    shared.state.run[0].topics |= shared.first_topic << number


@inlined
def post_notice(shared: Shared, code: int, subject: int, first: float, second: float) -> None:
    """Have the feature's ``explain`` make an event."""
    add_notice(shared.scratch, shared.state.run[0], code, subject, first, second)


@inlined
def refuse(shared: Shared, code: int, subject: int, first: float, second: float) -> None:
    """In the phase APPLY: undo the whole command. The feature's ``explain`` gives the reason."""
    refuse_command(shared.scratch, code, subject, first, second)

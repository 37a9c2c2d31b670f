"""How another stage's kernel steers the tool.

Its ``arguments`` take ``parts["flying.flight"]``, and its first command includes ``Operation(WAKE)``, which binds this
stage. It may then call these in any phase up to STEER. ``flight.interruptions`` rises when STOP, a joint's move or
the like ends the flight or keeps it from beginning: the caller should then stop asking.
"""

from met_gui.dynamics.algebra import Matrix, store, store_matrix
from met_gui.dynamics.compiling import Record, kernel
from met_gui.model.geometry import Vector
from met_gui.simulation.stages import stage_bit

_BIT = stage_bit("flying")


@kernel
def ask_to_follow(run: Record, flight: Record, position: Vector, rotation: Matrix, turns: bool) -> None:
    """Give the tool a target in the world. Unless it ``turns``, the rotation is left free."""
    store(flight.position, position)
    store_matrix(flight.rotation, rotation)
    flight.turns, flight.asked = turns, True
    run.awake |= _BIT


@kernel
def ask_to_halt(flight: Record) -> None:
    flight.asked, flight.halting = False, True

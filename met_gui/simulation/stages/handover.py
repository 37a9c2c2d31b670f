"""One thing steers the tool at a time. This is how the stages that do so make way for each other."""

from met_gui.dynamics.compiling import Record, inlined
from met_gui.simulation.compiled.operations import MOVE, PLAY, RESET, STEP, STOP
from met_gui.simulation.stages.flying.records import FLY, FOLLOW, GO
from met_gui.simulation.stages.pressing.records import PRESS


@inlined
def takes_the_arm(code: int) -> bool:
    """Whether an operation gives the arm something else to do."""
    return code in (STOP, RESET, MOVE, STEP, PLAY, GO, PRESS) or FLY <= code <= FOLLOW


@inlined
def ask_to_halt(flight: Record) -> None:
    flight.asked, flight.halting = False, True

"""When Python's collector goes through everything, which takes several frames."""

import gc

from met_gui.console.switchboard import Switchboard


def collect_between_arms(board: Switchboard) -> None:
    """An old engine holds its telemetry in a cycle. It is freed as a later arm is taken, when nothing is running."""
    gc.freeze()
    board.arm_taken.connect(_collect_everything)


def _collect_everything() -> None:
    gc.unfreeze()
    gc.collect()
    gc.freeze()

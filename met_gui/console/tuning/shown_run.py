"""The run that a fit or a report is made of."""

from collections.abc import Callable

from met_gui.console.switchboard import Switchboard
from met_gui.console.tuning.work import Share
from met_gui.errors import MetError
from met_gui.simulation.run import Run


def run_on_show(board: Switchboard) -> Callable[[Share], Run]:
    """Return what fetches, on a worker, the recording in replay or else the live arm's last minute."""
    recorded, engine = board.replay.recording.run if board.replay else None, board.arm.engine

    def fetch(progress: Share) -> Run:
        progress(0.0)
        run = engine.last_minute() if recorded is None else recorded
        if not run._telemetry.ticks:
            raise MetError("the arm has not run yet; run it first")
        return run

    return fetch

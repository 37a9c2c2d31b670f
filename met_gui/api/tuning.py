"""What a simulation offers for tuning its servos."""

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from met_gui.simulation.engine import Engine

if TYPE_CHECKING:
    from met_gui.analysis.loop import LoopResponse
    from met_gui.analysis.payload import Payload


class Tuning:
    """A part of ``Simulation``. The analysis is imported on first use, as SciPy is slow to load."""

    _engine: Engine

    def loop_response(
        self, joint: str, *, q: ArrayLike | None = None, payload: "Payload | float | None" = None
    ) -> "LoopResponse":
        """Return a joint's sampled loop with the others closed, at the present pose or at ``q``.

        ``payload`` is a mass at the tool [kg], or a ``Payload``.
        """
        from met_gui.analysis.loop import JointLoop
        from met_gui.analysis.operating_point import OperatingPoint

        return JointLoop(OperatingPoint.of(self._engine).at(q, payload), joint).response()

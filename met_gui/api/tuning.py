"""What a simulation offers for tuning its servos."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from met_gui.simulation.engine import Engine

if TYPE_CHECKING:
    from met_gui.analysis.autotune.result import TuningResult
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

    def autotune(
        self,
        joints: str | Iterable[str] | None = None,
        *,
        phase_margin: float = 45.0,
        gain_margin: float = 8.0,
        payloads: "Iterable[Payload | float]" = (),
    ) -> "TuningResult":
        """Give some joints, or all, the fastest gains that keep these margins [°, dB] in every pose.

        They hold unloaded and with each of ``payloads``. The result's ``met`` says whether that was reached, and its
        ``shortfalls`` why not. The nearest gains are applied even then, unless they are not ``usable``.
        """
        from met_gui.analysis.autotune.search import autotune
        from met_gui.analysis.operating_point import OperatingPoint
        from met_gui.analysis.specification import Specification

        result = autotune(OperatingPoint.of(self._engine), joints, Specification(phase_margin, gain_margin), payloads)
        if result.usable:
            self._engine.submit(*result.commands)
        return result

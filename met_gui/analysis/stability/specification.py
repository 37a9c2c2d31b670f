"""The margins that a joint must keep. The window imports this, so it must not need scipy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from met_gui.files.parameters import checked_number
from met_gui.model.geometry import Array


def decibels(values: NDArray[np.complex128]) -> Array:
    return np.asarray(20.0 * np.log10(np.abs(values) + 1e-300))


def loops_of(law: str) -> tuple[str, ...]:
    """Return the names of a law's loops. The first is opened at the torque demand."""
    return ("torque", "velocity", "position") if law == "cascade" else ("torque",)


@dataclass(frozen=True, slots=True)
class HasMargins:
    """An unstable loop has a negative phase margin, and a negative gain margin on the side where it has gone too far.

    Both gain margins are −∞ if no scaling of the gains makes it stable.
    """

    stable: bool
    phase_margin: float  # [°] the least distance from −180° at any crossover
    gain_margin: float  # [dB] by which the loop's gain may rise
    lower_gain_margin: float  # [dB] by which it may fall


@dataclass(frozen=True, slots=True)
class Specification:
    phase_margin: float = 45.0  # [°]
    gain_margin: float = 8.0  # [dB] up and down
    overshoot: float = 25.0  # [%] the most, which autotune checks

    def __post_init__(self) -> None:
        checked_number("the phase margin to keep", self.phase_margin, 1.0, 170.0, "°")
        checked_number("the gain margin to keep", self.gain_margin, 0.1, 60.0, "dB")
        checked_number("the overshoot to allow", self.overshoot, 1.0, 1000.0, "%")

    def share_met(self, margins: HasMargins) -> float:
        """Return the least margin as a share of what is asked: 1 or more passes, and under 0 is unstable."""
        gain = min(margins.gain_margin, margins.lower_gain_margin)
        return min(margins.phase_margin / self.phase_margin, gain / self.gain_margin)

    def describe(self) -> str:
        return f"{self.phase_margin:g}° and {self.gain_margin:g} dB either way"


DEFAULT_SPECIFICATION = Specification()

"""Between SI and an instrument's own units."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Units:
    position: float  # rad or m for one of the instrument's units; negative if it counts the other way
    zero: float  # its reading at position 0
    effort: float  # N·m or N for one of its units

    def si_position(self, reading: float) -> float:
        return (reading - self.zero) * self.position

    def for_instrument(self, values: Mapping[str, float]) -> dict[str, float]:
        converted = {name: self._convert(name, value) for name, value in values.items()}
        if "lower" in converted and self.position < 0:
            converted["lower"], converted["upper"] = converted["upper"], converted["lower"]
        return converted

    def _convert(self, name: str, value: float) -> float:
        match name:
            case "position" | "measured_position" | "lower" | "upper":
                return value / self.position + self.zero
            case "rate" | "measured_rate":
                return value / self.position
            case "rate_limit":
                return value / abs(self.position)
            case "effort" | "feedforward" | "load":
                return value / self.effort
            case "effort_limit" | "coulomb":
                return value / abs(self.effort)
            case "kp" | "ki" | "kd" | "viscous" | "rotor_inertia":
                return value * abs(self.position / self.effort)
            case _:
                return value  # a time

"""A shaft on a bench: inertia, friction that sticks, hard stops, and what a person can do to it."""

import math
from dataclasses import dataclass

STEP = 0.001  # [s]


@dataclass
class Shaft:
    angle: float = 0.0  # [rad] on the motor's side of the coupling
    travel: tuple[float, float] = (-math.inf, math.inf)
    mismatch: float = 1.0  # the true inertia and friction over the stated
    inertia: float = 0.02  # [kg·m²]
    viscous: float = 0.2  # [N·m·s/rad]
    coulomb: float = 0.01  # [N·m]
    rate: float = 0.0
    effort: float = 0.0  # the motor's
    slip: float = 0.0  # how far the coupling has slipped, which the motor's own servo does not see
    stalled: bool = False
    hand: tuple[float, float] | None = None  # where a hand takes it, and how fast

    @property
    def position(self) -> float:
        """Where the far side of the coupling is. This is what sensors read."""
        return self.angle + self.slip

    @property
    def at_rest(self) -> bool:
        return self.rate == 0.0 and (self.hand is None or self.stalled or self.hand[0] == self.position)

    def retighten(self) -> None:
        """Let the servo count from the sensor again, so that switching on makes no jump."""
        self.angle, self.slip = self.position, 0.0

    def push(self, effort: float, load: float = 0.0) -> None:
        """Advance one step under held torques."""
        self.effort = effort
        if self._is_held():
            return
        torque, left = effort + load, STEP
        if self.rate:
            acceleration = self._acceleration(torque, self.rate)
            stops = (self.rate + acceleration * STEP) * self.rate <= 0.0
            spent = -self.rate / acceleration if stops else STEP
            self._coast(acceleration, spent)
            left -= spent
            if stops:
                self.rate = 0.0
        if left > 0.0 and abs(torque) > self.coulomb * self.mismatch:
            self._coast(self._acceleration(torque, torque), left)
        self._meet_stops()

    def turn(self, rate: float) -> None:
        """Advance one step at a given rate, as under a stiff stage or, at zero, a brake."""
        self.effort = 0.0
        if not self._is_held():
            self.rate = rate
            self.angle += rate * STEP
            self._meet_stops()

    def _acceleration(self, torque: float, direction: float) -> float:
        friction = self.viscous * self.rate + math.copysign(self.coulomb, direction)
        # Viscous friction is taken at the middle of the step, which is stable however light the rotor.
        return (torque / self.mismatch - friction) / (self.inertia + self.viscous * STEP / 2)

    def _coast(self, acceleration: float, seconds: float) -> None:
        self.angle += (self.rate + acceleration * seconds / 2) * seconds
        self.rate += acceleration * seconds

    def _is_held(self) -> bool:
        if self.stalled:
            self.rate = 0.0
        elif self.hand:
            goal, speed = self.hand
            gap = goal - self.position
            arrives = abs(gap) <= speed * STEP
            self.rate = 0.0 if arrives else math.copysign(speed, gap)
            self.angle = goal - self.slip if arrives else self.angle + self.rate * STEP
            self._meet_stops()
        return self.stalled or self.hand is not None

    def _meet_stops(self) -> None:
        low, high = self.travel
        if not low <= self.position <= high:
            self.angle, self.rate = min(max(self.position, low), high) - self.slip, 0.0

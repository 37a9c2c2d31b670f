"""What a device is sent in each role, and what its answer means. Every limit on an output is enforced here."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace

from met_gui.devices.axis import Axis
from met_gui.devices.couplings.twin import clamp
from met_gui.devices.driver import Demand, DeviceError, Sample
from met_gui.devices.mailbox import HANDED_OVER, JointState

RAMP_TIME = 1.0  # [s] for a load to come in
_FASTEST_HAND = {"rad": 20.0, "m": 2.0}  # [a second]


class Coupling(ABC):
    """One engagement. ``latency`` is the exchange's period plus its round trip."""

    def __init__(self, axis: Axis, state: JointState, position: float, time: float, latency: float) -> None:
        self.axis, self.latency = axis, latency
        self.stage, self.stalls = HANDED_OVER, 0
        self._began = self._time = time
        self._position, self._read_at, self._rate = position, time, 0.0

    def adjust(self, settings: Mapping[str, float]) -> None:
        """Take settings in the axis's units."""
        self.axis = replace(self.axis, joint=self.axis.joint.adjusted(settings))

    def demand(self, state: JointState, time: float) -> Demand:
        if not all(map(math.isfinite, state)):
            raise DeviceError("the simulation's demand is not a number")
        elapsed, self._time = time - self._time, time
        return self._demand(state, max(elapsed, 1e-6))

    def answer(self, sample: Sample, round_trip: float) -> float:
        """Return the value that the tick needs, in the joint's units."""
        self._rate = (sample.position - self._position) / max(self._time - self._read_at, round_trip, 1e-4)
        self._position, self._read_at = sample.position, self._time
        return self._answer(sample, round_trip)

    @property
    def _ramp(self) -> float:
        return min(1.0, (self._time - self._began) / RAMP_TIME)

    def _limited(self, effort: float) -> float:
        return clamp(effort, -self.axis.top_effort, self.axis.top_effort)

    @abstractmethod
    def _demand(self, state: JointState, elapsed: float) -> Demand: ...

    @abstractmethod
    def _answer(self, sample: Sample, round_trip: float) -> float: ...


class ServoCoupling(Coupling):
    def _demand(self, state: JointState, elapsed: float) -> Demand:
        axis = self.axis
        return Demand(
            axis.from_joint(state.command),
            state.command_rate / axis.scale,
            state.feedforward * axis.scale,
            measured_position=axis.from_joint(state.sensed),
            measured_rate=state.motor_rate / axis.scale,
        )

    def _answer(self, sample: Sample, round_trip: float) -> float:
        return self._limited(sample.effort) / self.axis.scale


class LeaderCoupling(Coupling):
    """At a reflection of 1, a load at the joint's effort limit is the most that the device can push."""

    _reflection = _wanted_reflection = 0.0

    def adjust(self, settings: Mapping[str, float]) -> None:
        super().adjust(settings)
        self._wanted_reflection = settings.get("reflection", self._wanted_reflection)

    def _demand(self, state: JointState, elapsed: float) -> Demand:
        axis, wanted = self.axis, self._wanted_reflection
        self._reflection = min(wanted, self._reflection + elapsed / RAMP_TIME * wanted)  # a force never leaps up
        effort = self._limited(self._reflection * axis.top_effort * state.load * axis.scale / axis.joint.effort_limit)
        lower, upper = axis.traits.travel or (-math.inf, math.inf)
        outward = (self._position <= lower and effort < 0.0) or (self._position >= upper and effort > 0.0)
        return Demand(effort=0.0 if outward else effort)

    def _answer(self, sample: Sample, round_trip: float) -> float:
        traits = self.axis.traits
        if self._reflection and not self.axis.hand_held and abs(self._rate) > _FASTEST_HAND[traits.unit]:
            raise DeviceError(f"it ran away under the reflected load, at {abs(self._rate):.3g} {traits.unit}/s")
        return 0.0

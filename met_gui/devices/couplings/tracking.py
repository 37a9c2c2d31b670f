"""A device that is sent where the joint is, or is to go: the hand-over, the limits on the way, and stalls."""

import math
from collections.abc import Mapping
from dataclasses import replace

from met_gui.devices.axis import Axis
from met_gui.devices.couplings.coupling import RAMP_TIME, Coupling
from met_gui.devices.couplings.twin import Pid, Twin, clamp
from met_gui.devices.driver import Demand, DeviceError, Sample
from met_gui.devices.mailbox import HANDED_OVER, HANDING_OVER, STALLED, JointState

_SETTLING_TIME = 0.5  # [s] after the bench has caught up
_CATCH_UP_TIME = 0.5  # [s] to reach the hand-over's rate
_OWN_SERVO_LAG = 0.1  # [s] allowed to a device that makes its own profile
_STALL_GAP = {"rad": math.radians(0.5), "m": 0.002}


def hand_over_time(axis: Axis, distance: float) -> float:
    """Return about how long it takes to bring the device to the joint, in seconds."""
    travel = abs(distance) / axis.hand_over_rate + _CATCH_UP_TIME if axis.spec.role in ("follower", "joint") else 0.0
    return max(travel + _SETTLING_TIME, RAMP_TIME) + RAMP_TIME if travel else RAMP_TIME


def trim_gain(axis: Axis, latency: float) -> float:
    """Return up to what frequency [rad/s] the arm follows the device. Encoder counts must not shake the torque."""
    count = axis.joint.kd * axis.traits.resolution
    return min(0.5 / latency, 0.05 * axis.joint.effort_limit / count if count else math.inf)


class TrackingCoupling(Coupling):
    """The roles "follower" and "joint". The device is brought to the joint, never the joint to the device."""

    def __init__(self, axis: Axis, state: JointState, position: float, time: float, latency: float) -> None:
        super().__init__(axis, state, position, time, latency)
        self.stage = HANDING_OVER
        self._gap, self._gap_rate = position - self._goal(state)[0], 0.0
        self._caught_up_at = math.inf
        self._sent = self._expected = position
        self._held_back = self._busy_rate = self._stall_level = self._residual = 0.0
        self._behind_since: tuple[float, float, float] | None = None  # when, where it was, and where it was due
        self._twin = Twin(axis.joint, position, time) if axis.has_twin else None
        self._pid, self._lag = None, 0.0 if self._twin else _OWN_SERVO_LAG
        if axis.output == "effort":  # three equal poles, as fast as the rule for a delayed servo allows
            w, inertia = 1 / (6 * latency), axis.spec.inertia or 0.0
            gains = {"kp": 3 * w**2 * inertia, "ki": w**3 * inertia, "kd": 3 * w * inertia}
            self._pid, self._lag = Pid(replace(axis.joint, **gains, effort_limit=axis.top_effort)), 3 / w  # type: ignore[arg-type]

    def adjust(self, settings: Mapping[str, float]) -> None:
        super().adjust(settings)
        if self._twin:
            self._twin.pid.adjust(settings)
        if self._pid:  # its gains are its own
            self._pid.adjust({"effort_limit": self.axis.top_effort})

    def _goal(self, state: JointState) -> tuple[float, float]:
        is_joint = self.axis.spec.role == "joint"
        position, rate = (state.command, state.command_rate) if is_joint else (state.position, state.motor_rate)
        return self.axis.from_joint(position), rate / self.axis.scale

    def _close_gap(self, elapsed: float) -> None:
        top, distance = self.axis.hand_over_rate, abs(self._gap)
        acceleration = top / _CATCH_UP_TIME
        speed = min(top, abs(self._gap_rate) + acceleration * elapsed, math.sqrt(2 * acceleration * distance))
        if speed * elapsed >= distance:
            self._gap, self._gap_rate, self._caught_up_at = 0.0, 0.0, min(self._caught_up_at, self._time)
        else:
            self._gap_rate = -math.copysign(speed, self._gap)
            self._gap += self._gap_rate * elapsed

    def _demand(self, state: JointState, elapsed: float) -> Demand:
        axis, traits = self.axis, self.axis.traits
        self._close_gap(elapsed)
        goal, rate = self._goal(state)
        wanted, (lower, upper) = goal + self._gap, axis.travel
        allowed = clamp(wanted, min(lower, self._sent), max(upper, self._sent))  # one that starts outside may come in
        reach = axis.top_rate * elapsed
        position = clamp(allowed, self._sent - reach, self._sent + reach)
        rate = rate + self._gap_rate if position == wanted else (position - self._sent) / elapsed
        rate = clamp(rate, -axis.top_rate, axis.top_rate)
        self._expected, self._sent, self._held_back = self._sent, position, allowed - wanted
        self._busy_rate = max(abs(rate), self._busy_rate * math.exp(-elapsed / (self._lag + self.latency)))

        share = self._ramp * axis.scale if axis.spec.role == "joint" and traits.takes_load else 0.0
        feedforward = self._limited(share * state.feedforward) if traits.takes_feedforward else 0.0
        demand = Demand(position, rate if traits.takes_rate else 0.0, feedforward, self._limited(share * state.load))
        if self._twin:
            self._expected = self._twin.send(demand, self._time)
        if self._pid:
            return Demand(effort=self._pid.effort(Demand(position, rate), self._position, self._rate, elapsed))
        return demand

    def _answer(self, sample: Sample, round_trip: float) -> float:
        if self.axis.hand_held:  # a hand may hold it anywhere
            self.stage = HANDED_OVER if self._time > self._caught_up_at else HANDING_OVER
            return 0.0
        gap = _STALL_GAP[self.axis.traits.unit]
        if self._pid:
            self._guard_own_loop(gap)
            gap *= 10  # so slow a loop is soft, and friction holds it off
        residual = sample.position - self._expected + self._held_back
        allowance = gap + self._busy_rate * (self._lag + max(self.latency, 2 * round_trip))
        if self.stage == HANDING_OVER:
            if abs(residual) > 4 * gap + allowance:
                raise DeviceError("it did not follow during the hand-over; check that it is free to move that far")
            settled = self._time > max(self._caught_up_at + _SETTLING_TIME, self._began + RAMP_TIME)
            if settled and abs(residual) < allowance:
                self.stage = HANDED_OVER
        else:
            self._watch_for_stall(sample.position, residual, allowance, gap)
        # After an unusually slow exchange it is not known when the reading was taken.
        if round_trip < self.latency or not self._busy_rate * round_trip > 0.1 * gap:
            self._residual = residual
        return self._residual * self.axis.scale

    def _watch_for_stall(self, position: float, residual: float, allowance: float, gap: float) -> None:
        """A bench that falls behind and then keeps pace has only slipped, and the move goes on."""
        self._stall_level = min(self._stall_level, abs(residual))  # it takes a further gap, so one can back out
        if abs(residual) < gap / 2:
            self.stage, self._stall_level, self._behind_since = HANDED_OVER, 0.0, None
        elif self._behind_since is None:
            if abs(residual) > self._stall_level + allowance:
                self._behind_since = self._time, position, position - residual
        elif self._time - self._behind_since[0] >= self.latency:
            _, was_at, was_due = self._behind_since
            due = position - residual - was_due
            keeps_pace = abs(due) > 4 * self.axis.traits.resolution + 1e-5 and (position - was_at) / due > 0.5
            self._stall_level, self._behind_since = abs(residual), None
            if not keeps_pace:
                self.stage, self.stalls = STALLED, self.stalls + 1

    def _guard_own_loop(self, gap: float) -> None:
        lower, upper = self.axis.travel
        if not min(lower, self._sent) - 4 * gap <= self._position <= max(upper, self._sent) + 4 * gap:
            raise DeviceError("it left its travel")
        if abs(self._rate) > 2 * self.axis.top_rate + gap / self.latency:
            raise DeviceError("it moved faster than its rate limit; check the inertia and the sign of the sensor")

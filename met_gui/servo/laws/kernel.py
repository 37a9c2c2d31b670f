"""The laws as the tick runs them. ``tuning.law`` is the law's place in ``catalog.LAWS``."""

from met_gui.jit.compiling import Record, inlined
from met_gui.servo.laws import cascade, pid
from met_gui.servo.laws.law import Pid

_pid, _cascade, _cascade_as_pid = inlined(pid.step), inlined(cascade.step), inlined(cascade.as_pid)


@inlined
def _cascade_gains(tuning: Record) -> cascade.Gains:
    return cascade.Gains(tuning.position_gain, tuning.rate_gain, tuning.rate_integral_gain, tuning.velocity_limit)


@inlined
def run_law(tuning: Record, error: float, command_rate: float, rate: float) -> tuple[float, float]:
    if tuning.law > 0.0:
        return _cascade(_cascade_gains(tuning), error, command_rate, rate)
    return _pid(pid.Gains(tuning.kp, tuning.ki, tuning.kd), error, command_rate, rate)


@inlined
def as_pid(tuning: Record) -> Pid:
    return _cascade_as_pid(_cascade_gains(tuning)) if tuning.law else (tuning.kp, tuning.ki, tuning.kd)


@inlined
def run_velocity_loop(tuning: Record, command_rate: float, rate: float) -> tuple[float, float]:
    """The law in velocity mode. A PID's kp then acts on the integral of the rate's error."""
    if tuning.law:
        return _cascade(_cascade_gains(tuning), 0.0, command_rate, rate)
    return tuning.kd * (command_rate - rate), tuning.kp * (command_rate - rate)

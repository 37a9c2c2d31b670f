"""The encoder and the rate's source, with their noise. Nothing else carries the plant's motion to the controller."""

import math

import numpy as np

from met_gui.jit.branches import rarely
from met_gui.jit.compiling import Record, inlined, kernel
from met_gui.servo.records import OBSERVER, TACHOMETER

SAME_INSTANT = 1e-6  # [ticks] two events that are closer happen together

# SplitMix64 (Steele, Lea and Flood 2014). It needs only a counter, so a snapshot repeats the noise.
_GOLDEN, _FIRST_MIX, _SECOND_MIX = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@inlined
def is_due(servo: Record) -> bool:
    """Whether the servo samples at the start of this step."""
    return bool(servo.until_sample <= SAME_INSTANT)


@kernel
def _mixed(x: np.uint64) -> np.uint64:
    x = (x ^ x >> np.uint64(30)) * _FIRST_MIX
    x = (x ^ x >> np.uint64(27)) * _SECOND_MIX
    return x ^ x >> np.uint64(31)


@inlined
def _draw_noise(tuning: Record, servo: Record, joint: int) -> tuple[float, float]:
    """Return two independent normal numbers, by the Box-Muller transform."""
    servo.draws += np.uint64(1)
    bits = _mixed(_mixed(np.uint64(tuning.noise_seed) << np.uint64(16) | np.uint64(joint)) + servo.draws * _GOLDEN)
    size = math.sqrt(-2.0 * math.log((float(bits >> np.uint64(32)) + 0.5) * 2.0**-32))
    angle = float(bits & np.uint64(0xFFFFFFFF)) * (math.tau * 2.0**-32)
    return size * math.cos(angle), size * math.sin(angle)


@kernel
def estimate_rate(tuning: Record, servo: Record, tachometer: float) -> None:
    """Write the rate for one sample, from the new reading or from the tachometer."""
    change = servo.reading - servo.last_reading
    if not servo.estimating:  # carry on from the last rate
        change, servo.observer_shift, servo.estimating = servo.rate * tuning.period, 0.0, True
        for k in range(len(servo.differences)):
            servo.differences[k] = servo.rate
    servo.last_reading = servo.reading
    if tuning.estimator == OBSERVER:
        miss = change - servo.observer_shift - tuning.period * servo.rate
        servo.observer_shift = (tuning.observer_gains[0] - 1.0) * miss
        servo.rate += tuning.observer_gains[1] * miss
        return
    rate = tachometer
    if tuning.estimator != TACHOMETER:
        rate = change / tuning.period
        newest = rate
        for k in range(int(tuning.rate_window) - 1):
            rate += servo.differences[k]
            newest, servo.differences[k] = servo.differences[k], newest
        rate /= tuning.rate_window
    servo.rate = rate + tuning.rate_smoothing * (servo.rate - rate)


@kernel
def _read_real_sensors(tuning: Record, servo: Record, position: float, rate: float, stuck: bool, joint: int) -> None:
    if is_due(servo):
        noise = _draw_noise(tuning, servo, joint) if tuning.encoder_noise + tuning.tachometer_noise else (0.0, 0.0)
        servo.encoder_error, rate = tuning.encoder_noise * noise[0], rate + tuning.tachometer_noise * noise[1]
    if not stuck:
        position, step = position + servo.encoder_error, tuning.encoder_step
        servo.reading = step * np.rint(position / step) if step else position
    if tuning.exact_sensors:
        servo.rate = 0.0 if stuck else rate
    elif is_due(servo):
        estimate_rate(tuning, servo, 0.0 if stuck else rate)


@inlined
def read_sensors(
    settings: Record, drive: Record, tuning: Record, servo: Record, link_position: float, joint: int
) -> None:
    """Read the encoder and the rate. A motor-side encoder leads the link by the gear's wind-up."""
    position = drive.motor_position if tuning.reads_motor > 0.0 else link_position
    if rarely(tuning.exact_sensors <= 0.0) or rarely(settings.faulty):
        position += drive.drifted + settings.encoder_jump
        _read_real_sensors(tuning, servo, position, drive.motor_rate, settings.stuck_encoder != 0.0, joint)
    else:
        servo.reading, servo.rate = position, drive.motor_rate
    servo.sensed = servo.reading - servo.wind_up

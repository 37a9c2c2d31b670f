"""The logarithmic chirp that measures a loop's frequency response."""

import math

import numpy as np

from met_gui.dynamics.algebra import clamp
from met_gui.dynamics.compiling import Record, kernel, record_type

_FADE_SHARE = 0.02  # of the duration, at its end

CHIRP = record_type(
    joint=np.int64,
    into_command=np.bool_,  # otherwise into the effort
    start_tick=np.int64,
    end_tick=np.int64,
    amplitude=float,
    low_hz=float,
    high_hz=float,
    value=float,  # at this tick
    rate=float,
)


@kernel
def evaluate_chirp(chirp: Record, tick: int, h: float) -> None:
    chirp.value = chirp.rate = 0.0
    if tick < chirp.end_tick:
        duration, time = (chirp.end_tick - chirp.start_tick) * h, (tick - chirp.start_tick) * h
        growth = math.log(chirp.high_hz / chirp.low_hz) / duration
        frequency = chirp.low_hz * math.exp(growth * time)
        phase = math.tau * (frequency - chirp.low_hz) / growth
        amplitude = chirp.amplitude * clamp((1.0 - time / duration) / _FADE_SHARE, 0.0, 1.0)
        chirp.value, chirp.rate = amplitude * math.sin(phase), amplitude * math.tau * frequency * math.cos(phase)

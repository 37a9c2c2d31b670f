"""What makes one joint's set point."""

import numpy as np

from met_gui.dynamics.compiling import record_type

NO_SIGNAL, SQUARE_SIGNAL, SINE_SIGNAL = range(3)
SIGNALS = ("off", "square", "sine")

PLAN = record_type(
    lower=float,
    upper=float,
    rate_limit=float,
    acceleration_limit=float,
    rounding_time=float,
    # A mimic joint's profile is only what it still differs by from its leader.
    follows=np.bool_,
    leader=np.uint32,
    multiplier=float,
    offset=float,
    # The profile.
    target=float,
    target_waits=np.bool_,  # it was given while the servo was off
    in_move=np.bool_,  # named by the move that is being applied
    top_rate=float,
    top_acceleration=float,
    position=float,
    rate=float,
    smooth_position=float,
    # A test signal, on top of the profile.
    signal=np.int32,
    signal_start=np.int64,
    amplitude=float,
    frequency=float,
    signal_offset=float,
    # A trajectory, in place of the profile: where its times and this joint's values start in the table.
    samples=np.int64,  # 0 for none
    times_at=np.int64,
    values_at=np.int64,
    segment=np.int64,
    trajectory_start=np.int64,  # -1 until every joint has reached the first point
    # What a stage does to the set point, anew at each tick.
    steered=np.bool_,  # it has set the profile's positions and rate itself
    added=float,  # on top of the profile, within the limits
    added_rate=float,
    # What a device in the role of the joint differs by from its twin. The servo adds it to the command.
    trim=float,
    trim_rate=float,
    # The result.
    command=float,
    command_rate=float,
    clipped=np.bool_,
)

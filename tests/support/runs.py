"""Comparing runs."""

from pathlib import Path

import numpy as np

SAMPLES = Path(__file__).parents[1] / "samples"


def assert_same_bits(run, other, *, apart_from=("loop.lateness",)):
    assert run.channels == other.channels
    for channel in ["time", *run.channels]:
        assert channel in apart_from or run[channel].tobytes() == other[channel].tobytes(), channel


def vectors(run, name, prefix=""):
    """Return the channels ``name``.x, .y and .z, (ticks, 3)."""
    return np.column_stack([run[f"{name}.{prefix}{axis}"] for axis in "xyz"])

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from met_gui.console.live_plots.envelope import Envelope
from support.plot_runs import stored_run


@pytest.mark.parametrize("size", [0.2, 1.5, 21.37, 400.0])
def test_what_is_kept_never_differs_from_a_fresh_read(size):
    rng = np.random.default_rng(1)
    run = stored_run({"a": ("", rng.normal(size=20_001))})
    kept, end = Envelope(run, [1]), 0
    for jump in rng.choice([1, 33, 33, -50, 4000, -3000], 150):
        end = int(np.clip(end + jump, -10, 21_000))
        window = end - 100 * size, end, size, end + 1
        for found, expected in zip(kept.points(*window), Envelope(run, [1]).points(*window), strict=True):
            assert_array_equal(found, expected)


def test_one_sample_spikes_survive_in_a_long_run():
    values = np.zeros(300_000)
    values[[65_535, 200_001]] = 7.0, -3.0
    ticks, found = Envelope(stored_run({"a": ("", values)}, rows=300_000), [1]).points(0, 300_000, 750.0, 300_000)
    assert (found.max(), found.min(), len(ticks)) == (7.0, -3.0, 800)
    assert abs(ticks[found.argmax()] - 65_535) < 750


def test_scrolling_reads_only_new_rows(monkeypatch):
    run = stored_run({"a": ("", 1.0)})
    envelope, counts, read = Envelope(run, [1]), [], run.read
    envelope.points(0, 10_000, 20.0, 10_001)
    monkeypatch.setattr(
        run, "read", lambda start, stop, columns: counts.append(stop - start) or read(start, stop, columns)
    )
    envelope.points(33, 10_033, 20.0, 10_034)
    assert counts == [34]


def test_a_falling_line_stays_a_line():
    ticks, values = Envelope(stored_run({"a": ("", -np.arange(20_001.0))}), [1]).points(500, 9000, 17.3, 9001)
    assert_array_equal(values[2:, 0], -ticks[2:])

import numpy as np

from met_gui.console.charts.curve_item import needed_points


def test_straight_stretches_lose_their_points_but_no_spike_gap_or_noise_does():
    x = np.arange(600.0)
    ys = np.tile(50 * np.sin(x / 100), (4, 1))
    ys[1, 303] += 2
    ys[2, 301] = np.nan
    ys[3] += np.random.default_rng(0).normal(0, 3, 600)
    kept = needed_points(x // 6, x, ys)
    assert kept[0].sum() == 101
    assert kept[1, 302:305].all()
    assert kept[2, 300:303].all()
    for row in (0, 1):
        assert np.abs(np.interp(x, x[kept[row]], ys[row, kept[row]]) - ys[row]).max() < 0.5
    assert kept[3].mean() > 0.95

import numpy as np
from numpy.testing import assert_allclose

import met_gui as met
from support.arms import load


def written(path, header, *columns):
    np.savetxt(path, np.transpose(columns), delimiter=",", header=header, comments="")
    return path


def test_uneven_stamps_are_resampled_without_weakening_the_acceleration(tmp_path):
    times, omega = np.cumsum(np.random.default_rng(1).uniform(0.008, 0.013, 2000)), 2 * np.pi * 6
    times -= times[0]
    path = written(tmp_path / "rig.csv", "time [ms],Elbow [deg]", 1e3 * times, np.degrees(0.01 * np.sin(omega * times)))
    log = met.read_log(path, load("planar3"))
    step = log.telemetry.step
    exact = 0.01 * np.sin(omega * log.time)
    assert_allclose(np.diff(log.time), step)
    assert_allclose(np.diff(log["elbow.position"], 2).std(), np.diff(exact, 2).std(), rtol=5e-4)
    assert np.diff(np.interp(log.time, times, 0.01 * np.sin(omega * times)), 2).std() < 0.995 * np.diff(exact, 2).std()
    assert (log.files, log.origins, log.simulated) == (["rig.csv"], {"elbow": "measured"}, False)

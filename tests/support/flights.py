"""Reading what a flight commanded."""

import numpy as np

from support.arms import columns
from support.reaching import tool_poses


def commanded_poses(run, arm, every=10):
    return tool_poses(arm, columns(run, arm, "command")[::every])


def assert_within_limits(arm, *runs):
    """The commands of runs in a row keep every position, rate and acceleration limit."""
    q, h = np.vstack([columns(run, arm, "command") for run in runs]), runs[0].time[1] - runs[0].time[0]
    drives = [joint.drive for joint in arm._model.moving_joints]
    assert (q >= arm.limits[:, 0]).all()
    assert (q <= arm.limits[:, 1]).all()
    assert (np.abs(np.diff(q, axis=0)) / h / [drive.rate_limit for drive in drives]).max() < 1 + 1e-6
    assert (np.abs(np.diff(q, 2, axis=0)) / h**2 / [drive.acceleration_limit for drive in drives]).max() < 1.02


def off_line(points, start, direction):
    return np.linalg.norm(np.cross(points - start, direction), axis=1).max() / np.linalg.norm(direction)


def shifted(pose, shift):
    moved = pose.copy()
    moved[:3, 3] += shift
    return moved

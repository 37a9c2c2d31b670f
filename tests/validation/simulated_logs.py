"""Identification on simulated logs with a rig's flaws: how far off its values are, and how often its error bars hold.

Run: python tests/validation/simulated_logs.py [LOGS]

The PUMA 560 follows the planned trajectory. Each log of that run has its own encoder zeros, noise and time stamps.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import met_gui as met
from support.rig_logs import VALUES, excited, ignorant, rig_columns, true_values, write_log

SKEW = 0.01
# The second rig's noise alone puts some values out by over 5 %, so of that only the error bars are required.
RIGS = {
    "14 bits, 2 % noise, steps of 1 to 3 ms": {"counts": 2**14, "noise": 0.02, "steps": (0.001, 0.003)},
    "12 bits, 5 % noise, steps of 8 to 13 ms": {"counts": 2**12, "noise": 0.05, "steps": (0.008, 0.013)},
}


def trial(arm, run, path, count, flaws):
    """Return the errors as shares of the values and in standard errors, each (values, 4), and the skews."""
    shares, scores, skews = [], [], []
    for seed in range(count):
        found = met.identify(ignorant(arm), met.read_log(write_log(path, rig_columns(run, seed, skew=SKEW, **flaws))))
        skews.append((found.skew, found.skew_error))
        for name, joint in found.joints.items():
            truth = true_values(arm, name)
            misses = np.array([np.nan if v in joint.unexcited else getattr(joint, v) - truth[v] for v in VALUES])
            shares.append(misses / [truth[v] for v in (*VALUES[:3], "coulomb")])
            scores.append(misses / [joint.errors[v] for v in VALUES])
    return np.abs(shares), np.abs(scores), np.array(skews)


def main(count):
    arm, passed = met.load("puma560"), True
    run = excited(arm)
    with tempfile.TemporaryDirectory() as folder:
        for (title, flaws), worst in zip(RIGS.items(), (0.05, np.inf), strict=True):
            shares, scores, skews = trial(arm, run, Path(folder) / "log.csv", count, flaws)
            print(f"{title}: {count} logs, {np.isnan(shares).sum()} of {shares.size} values not found")
            for name, share, score in zip(VALUES, shares.T, scores.T, strict=True):
                one, two = (np.mean(score[np.isfinite(score)] <= k) for k in (1, 2))
                sizes = f"RMS {np.sqrt(np.nanmean(share**2)):.2%}, worst {np.nanmax(share):.2%}"
                print(f"  {name:8} {sizes}; within one error {one:.0%}, two {two:.0%}")
            held = np.mean(np.abs(skews[:, 0] - SKEW) <= 2 * skews[:, 1])
            print(
                f"  skew     {1e3 * skews[:, 0].min():.2f} to {1e3 * skews[:, 0].max():.2f} ms; within two {held:.0%}"
            )
            passed &= bool(np.max(shares) < worst and np.mean(scores[np.isfinite(scores)] <= 2) > 0.9)
    return passed


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 30))

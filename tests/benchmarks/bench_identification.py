"""Identifying the TX40's 45,000 rows, beside Pinocchio's regressor with NumPy, and with ten times the rows.

Run: python tests/benchmarks/bench_identification.py FOLDER, with the folder of tests/validation/identification.py
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pinocchio
from scipy import signal
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1]))

from validation.identification import TX40_STEP, tx40_arm, tx40_arrays, tx40_log

import met_gui as met

ROUNDS = 5


def with_pinocchio(model, q, torque, stride):
    """One pass of the usual method, with the regressor at every ``stride`` rows. It finds no skew and no error bars."""
    smooth = signal.sosfiltfilt(signal.butter(4, 100.0, fs=1 / TX40_STEP, output="sos"), np.hstack([q, torque]), axis=0)
    q, torque = np.hsplit(smooth, 2)
    rate = np.gradient(q, TX40_STEP, axis=0)
    q, v, a, torque = (each[::stride] for each in (q, rate, np.gradient(rate, TX40_STEP, axis=0), torque))
    data, links = model.createData(), np.concatenate([each.toDynamicParameters() for each in model.inertias[1:]])
    known = [pinocchio.computeJointTorqueRegressor(model, data, *state) @ links for state in zip(q, v, a, strict=True)]
    columns = np.stack([a, v, np.sign(v), np.ones_like(v), torque - np.array(known)], axis=2)
    for factor in (10, 10 // stride)[: 1 + (stride < 10)]:
        columns = signal.decimate(columns, factor, axis=0)
    return [np.linalg.lstsq(rows[:, :4], rows[:, 4])[0] for rows in columns.transpose(1, 0, 2)]


def main(folder):
    arm, (q, torque) = tx40_arm(folder), tx40_arrays(folder)
    model = pinocchio.buildModelFromUrdf(str(folder / "tx40_mdh_modified.urdf"))
    with tempfile.TemporaryDirectory() as scratch:
        log = tx40_log(arm, q, torque, Path(scratch) / "once.csv")
        # The log ends where it began, to within a drift that is taken out so that the repeats join.
        closed = q - np.linspace(0.0, 1.0, len(q))[:, None] * (q[-1] - q[0])
        longer = tx40_log(arm, np.tile(closed, (10, 1)), np.tile(torque, (10, 1)), Path(scratch) / "ten.csv")
    works = {
        "MET": lambda: met.identify(arm, log),
        "Pinocchio at every row": lambda: with_pinocchio(model, q, torque, 1),
        "Pinocchio at every tenth row": lambda: with_pinocchio(model, q, torque, 10),
        "MET with ten times the rows": lambda: met.identify(arm, longer),
    }
    times = {title: [] for title in works}
    with threadpool_limits(1):
        for _ in range(ROUNDS):
            for title, work in works.items():
                start = time.process_time()
                work()
                times[title].append(time.process_time() - start)
    for title, taken in times.items():
        print(f"{title}: {np.median(taken):.3f} s of CPU, {np.median(np.divide(taken, times['MET'])):.2f} × MET's")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]) / "tx40")

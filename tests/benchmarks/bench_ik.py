"""Inverse kinematics by TRAC-IK's protocol: random reachable poses, 1e-5, the seed at mid-range, failures timed too.

The peer is the damped least squares of Pinocchio's own example, from Python, on the first 200 poses.
Run: python tests/benchmarks/bench_ik.py
"""

import sys
import time
from pathlib import Path

import numpy as np
import pinocchio as pin

sys.path.insert(0, str(Path(__file__).parents[1]))

import met_gui as met
from support.reaching import misses, pinocchio_twin, random_poses, ranges
from support.robot_data import example_urdf

POSES = 10_000


def peer_seconds(arm, targets, seed):
    model, frame, order = pinocchio_twin(arm)
    data, start = model.createData(), time.process_time()
    for target in targets:
        q, goal = np.empty(model.nq), pin.SE3(target)
        q[order] = seed
        for _ in range(100):
            jacobian = pin.computeFrameJacobian(model, data, q, frame)
            error = pin.log(pin.updateFramePlacement(model, data, frame).actInv(goal)).vector
            if np.abs(error).max() < 1e-5:
                break
            q += jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + 1e-4 * np.eye(6), error)
    return (time.process_time() - start) / len(targets)


def measure(name, arm):
    targets, seed = random_poses(arm, POSES, np.random.default_rng(7)), ranges(arm).mean(axis=1)
    arm.solve_ik(targets[0], seed)
    start = time.process_time()
    found = [arm.solve_ik(target, seed) for target in targets]
    mean = (time.process_time() - start) / POSES
    solved = misses(arm, [each.q for each in found], targets) <= 1e-5
    assert (solved == [each.reached for each in found]).all()
    ratio = peer_seconds(arm, targets[:200], seed) / mean
    print(f"{name}: {100 * solved.mean():.2f} % solved, mean {1e3 * mean:.3f} ms of CPU, {ratio:.0f}× the peer's speed")


if __name__ == "__main__":
    for bundled in ("ssrms", "pa10", "puma560"):
        measure(bundled, met.load(bundled))
    for vendor in ("panda", "ur5"):
        measure(vendor, met.load(example_urdf(vendor)))

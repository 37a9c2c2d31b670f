"""The operational-space inertia beside the J·M⁻¹·Jᵀ route, and the whole station arm beside real time.

Run: python tests/benchmarks/bench_space.py
"""

import sys
import time
from pathlib import Path

import numba
import numpy as np
import pinocchio as pin

sys.path.insert(0, str(Path(__file__).parents[1]))

import met_gui as met
from met_gui.dynamics.aba import aba_inward_pass
from met_gui.dynamics.bias import find_bias
from met_gui.dynamics.kinematics import frame_jacobian
from met_gui.dynamics.mechanism import crba
from met_gui.dynamics.operational_space import find_mobility
from met_gui.dynamics.tree import new_work
from support.arms import chain
from support.berthing import before_the_port
from support.twin_model import ALIGNED, TwinModel

ROUNDS = 15
_jacobian, _mass_matrix = (numba.njit(entry.py_func) for entry in (frame_jacobian, crba))


@numba.njit
def recursion(bodies, work, frames, q, count):
    path, mobility = np.zeros(len(bodies), np.int64), np.zeros((6, 6))
    for _ in range(count):
        find_bias(bodies, work, q, q, (0.0, 0.0, 0.0))
        aba_inward_pass(bodies, work)
        find_mobility(bodies, work, frames[-1], path, mobility)
    return mobility


@numba.njit
def dense(bodies, work, frames, q, count):
    """The composite-body mass matrix, then LAPACK. Every joint of ``work`` is prescribed."""
    jacobian, mass_matrix, mobility = np.zeros((6, len(q))), np.zeros((len(q), len(q))), np.zeros((6, 6))
    for _ in range(count):
        _jacobian(bodies, work, frames, len(frames) - 1, q, jacobian)
        find_bias(bodies, work, q, q, (0.0, 0.0, 0.0))
        aba_inward_pass(bodies, work)
        _mass_matrix(bodies, work, mass_matrix)
        mobility = jacobian @ np.linalg.solve(mass_matrix, jacobian.T)
    return mobility


def microseconds(works, count):
    """Take turns, so that a busy moment falls on all."""
    times = np.zeros((ROUNDS, len(works)))
    for row in times:
        for column, work in enumerate(works):
            start = time.process_time()
            work(count)
            row[column] = time.process_time() - start
    return np.median(times, axis=0) / count * 1e6


def routes(joints):
    arm = chain(joints)
    q, tree, twin = np.linspace(0.2, 1.0, joints), arm._mechanism.tree, TwinModel(arm._model)
    free, held = new_work(len(tree.bodies)), new_work(len(tree.bodies))
    held["prescribed"] = True
    model, data, pose = twin.state(q)

    def pinocchio():
        pin.computeJointJacobians(model, data, pose)
        jacobian = pin.getJointJacobian(model, data, joints, ALIGNED)
        return jacobian @ np.linalg.solve(pin.crba(model, data, pose), jacobian.T)

    ours = recursion(tree.bodies, free, tree.frames, q, 1)
    for other in (dense(tree.bodies, held, tree.frames, q, 1), pinocchio(), arm.inverse_operational_inertia(q)):
        assert np.allclose(ours, other, atol=1e-6 * np.abs(ours).max())
    return [
        lambda count: recursion(tree.bodies, free, tree.frames, q, count),
        lambda count: dense(tree.bodies, held, tree.frames, q, count),
        lambda count: [arm.inverse_operational_inertia(q) for _ in range(count)],
        lambda count: [pinocchio() for _ in range(count)],
    ]


def operational_inertia():
    for joints in (6, 7, 12, 30):
        ours, theirs, called, pinocchio = microseconds(routes(joints), 1000)
        print(
            f"{joints} joints: recursion {ours:.2f} µs, J·M⁻¹·Jᵀ {theirs:.2f} µs, both compiled: "
            f"{theirs / ours:.1f}× as fast. "
            f"From Python {called:.1f} µs, Pinocchio and NumPy {pinocchio:.1f} µs: {pinocchio / called:.1f}×"
        )
    for few in (7, 20):
        short, long = microseconds([routes(few)[0], routes(10 * few)[0]], 1000)
        print(f"{few} links {short:.2f} µs, {10 * few} links {long:.2f} µs: {long / short:.1f}× the time")


def station_arm():
    arm = met.load("ssrms")
    sim = met.Simulation(arm, flexible=True)
    sim.set_base("floating", mass=4e5, inertia=(1e8, 1e8, 1e8))
    sim.add_payload(next(payload.name for payload in arm._model.payloads if payload.mass == 20_000), held=True)
    sim.constrain("weld", "payload1", arm._model.root.name)
    speeds = []
    for k in range(ROUNDS):
        sim.move(dict(zip(arm.joints, arm.home + 0.01 * (-1) ** k, strict=True)))
        start = time.process_time()
        run = sim.run(2.0)
        speeds.append(2.0 / (time.process_time() - start))
        assert run["contact1.holding"].all()
        assert run["contact1.gap"].max() < 1e-6
    print(f"SSRMS, flexible, floating, 20 t berthed, servos straining: {np.median(speeds):.0f}× real time")


def berthing():
    speeds = {"on the way in": [], "on the guides and the seat": [], "latching": []}
    for _ in range(3):
        sim = before_the_port((-0.45, 0.09, -0.05), (0.0, 1.0, 1.0), flexible=True)
        sim.accommodate(5e3, 2e4)
        sim.fly((0.0, -0.01, 0.0), frame="world", duration=65.0)
        for (stage, kept), seconds in zip(speeds.items(), (30.0, 35.0, 12.0), strict=True):
            if stage == "latching":
                sim.latch("port")
            start = time.process_time()
            run = sim.run(seconds)
            kept.append(seconds / (time.process_time() - start))
        assert run["port.range"][-1] < 1e-6
    for stage, kept in speeds.items():
        print(f"SSRMS, flexible, berthing 4 t out of line, {stage}: {np.median(kept):.0f}× real time")


if __name__ == "__main__":
    berthing()
    station_arm()
    operational_inertia()

"""Small controllers for tests, and building one from C."""

import math
import subprocess

import numpy as np

from met_gui import paths

GAINS = {"kp": 900.0, "kd": 40.0}


def pd(io):
    for j in range(len(io.effort)):
        io.effort[j] = io.parameters[0] * (io.command[j] - io.position[j]) - io.parameters[1] * io.rate[j]


def sampled_pid(sample_hz, delay, limit, ticks):
    """Return the position of an inertia of 2 at each millisecond, stepping exactly from event to event."""
    samples = [(k / sample_hz, 1) for k in range(math.ceil(ticks / 1000 * sample_hz))]
    events = sorted([*samples, *((time + delay, 2) for time, _ in samples), *((k / 1000, 0) for k in range(ticks))])
    q = v = torque = now = integral = 0.0
    demands, rows = [], []
    for time, kind in events:
        q, v, now = q + v * (time - now) + torque / 4 * (time - now) ** 2, v + torque / 2 * (time - now), time
        if kind == 1:
            integral += (0.1 - q) / sample_hz
            demands.append(900 * (0.1 - q) + 4000 * integral - 50 * v)
        elif kind == 2:
            torque = np.clip(demands.pop(0), -limit, limit)
        else:
            rows.append(q)
    return rows


def computed_torque(io):
    for j in range(io.joints):
        io.state[j] += io.period * (io.command[j] - io.position[j])
    for j in range(io.joints):
        io.effort[j] = io.bias[j]
        for k in range(io.joints):
            wanted = 400.0 * (io.command[k] - io.position[k]) - 40.0 * io.rate[k] + 1000.0 * io.state[k]
            io.effort[j] += io.mass_matrix[j, k] * wanted


def built(source, folder, name="law"):
    """Return the path of a shared library made from C source."""
    (folder / f"{name}.c").write_text(f'#include "met_control.h"\n{source}')
    include = paths.RESOURCES / "controllers"
    command = ["cc", "-shared", "-fPIC", "-O1", "-Wall", "-Werror", f"-I{include}", f"{name}.c", "-o", f"{name}.so"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / f"{name}.so"


HIDDEN_INTEGRATOR = """
static double sum;
int met_control(MetControl *io) {
    sum += io->period * (io->command[0] - io->position[0]);
    io->effort[0] = io->parameters[0] * (io->command[0] - io->position[0] + sum) - io->parameters[1] * io->rate[0];
    return 0;
}
"""
READS_DATA = """from pathlib import Path
K = float(Path(__file__).with_name("k.txt").read_text())
SAMPLE_HZ: float = 200

def law(io):
    io.effort[0] = K + io.period
"""
SCENARIO = """format = 1
arm = "planar3"
duration_s = 0.3
requirement = [{ channel = "elbow.error", measure = "peak", at_most_deg = 20 }]
command = [
    { at_s = 0, controller = { file = "law.so", joints = ["elbow"], parameters = { kp = 500, kd = 40 } } },
    { at_s = 0, monitor = { joint = "elbow", overspeed = { threshold_deg_s = 400 } } },
]
"""


def controller_study(folder, vary, more_source=""):
    """Return the path of a study of a library that keeps state of its own."""
    built(HIDDEN_INTEGRATOR + more_source, folder)
    (folder / "scenario.toml").write_text(SCENARIO)
    (folder / "study.toml").write_text(f'format = 1\nscenario = "scenario.toml"\n[[vary]]\n{vary}\n')
    return folder / "study.toml"

"""From a slider to new margins, a map of the worst case, and autotune. Run: python tests/benchmarks/bench_tuning.py"""

import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.stability.loop import JointLoop
from met_gui.analysis.stability.worst_case import margin_map
from support.arms import BUNDLED
from support.robot_data import example_urdf

SLIDER_LIMIT, SSRMS_LIMIT = 0.05, 10.0  # [s]


def load(name):
    return met.load(name if name in BUNDLED else example_urdf(name))


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def slider(name, joint):
    """Return the slowest twentieth's time, with the real-time thread running beside it."""
    with met.Simulation(load(name)) as sim:
        sim.loop_response(joint)
        sim.start()
        fresh = [timed(sim.loop_response, joint)[0] for _ in range(20)]
        loop, kd = JointLoop(OperatingPoint.of(sim._engine), joint), sim.gains(joint)["kd"]
        drag = [timed(loop.response, {"kd": kd * factor})[0] for factor in np.geomspace(0.03, 30, 100)]
    print(
        f"{name} ({len(loop.point.joints)} joints): a new pose {1e3 * np.median(fresh):.1f} ms; "
        f"a slider {1e3 * np.median(drag):.1f} ms, 95 % under {1e3 * np.percentile(drag, 95):.1f} ms"
    )
    return np.percentile(drag, 95)


def tune(name):
    seconds, result = timed(met.Simulation(load(name)).autotune)
    least = [tuning.after.margins for tuning in result.joints.values()]
    print(
        f"autotune {name}: {seconds:.1f} s; {'met' if result.met else 'NOT met'}; at worst "
        f"{min(m.phase_margin for m in least):.1f}°, {min(m.gain_margin for m in least):.1f} dB up, "
        f"{min(m.lower_gain_margin for m in least):.1f} dB down"
    )
    return seconds


def main():
    slowest = max(slider("ssrms", "elbow"), slider("pa10", "elbow"))
    slider("talos_reduced", "arm_left_2_joint")
    point = OperatingPoint.of(met.Simulation(load("ssrms"))._engine)
    print(f"a 15 × 15 map of ssrms: {timed(margin_map, point, 'shoulder_pitch')[0]:.1f} s")
    seconds = {name: tune(name) for name in (*BUNDLED, "panda", "ur5", "xarm7", "talos_reduced")}
    return 0 if slowest < SLIDER_LIMIT and seconds["ssrms"] < SSRMS_LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())

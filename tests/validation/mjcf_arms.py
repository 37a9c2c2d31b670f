"""Published MJCF arms: MET's reading beside MuJoCo's, and whether each holds, moves and autotunes.

Run: python tests/validation/mjcf_arms.py FOLDER [NAME ...]

The folder holds the unpacked wheels of robosuite, gymnasium-robotics and dm-control:

    pip download --no-deps robosuite gymnasium-robotics dm-control
    for wheel in *.whl; do python -m zipfile -e $wheel FOLDER; done
"""

import sys
from pathlib import Path

import mujoco
import numpy as np

import met_gui as met

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.holding import hold_and_move
from support.mujoco_oracle import dynamics_errors, mesh_error

ROBOSUITE = "panda", "ur5e", "iiwa", "kinova3", "jaco", "sawyer", "xarm7", "baxter"
ARMS = {name: f"robosuite/models/assets/robots/{name}/robot.xml" for name in ROBOSUITE} | {
    "jaco2": "dm_control/third_party/kinova/jaco_arm.xml",
    "fetch": "gymnasium_robotics/envs/assets/fetch/reach.xml",
    "franka_kitchen": "gymnasium_robotics/envs/assets/kitchen_franka/kitchen_assets/kitchen_env_model.xml",
}
CROWDED = ("franka_kitchen",)  # the move would drive it into a cabinet


def check(name, path):
    """Print an arm's row, and return whether it passes."""
    arm, compiled = met.load(path), mujoco.MjModel.from_xml_path(str(path))
    errors, meshes = dynamics_errors(path), mesh_error(arm, compiled)
    sim = met.Simulation(arm, solid=name not in CROWDED)
    given = hold_and_move(sim, arm)
    faults = [event.text for event in sim._engine.log.faults]
    sim.reset()
    tuning = sim.autotune()
    tuned = hold_and_move(sim, arm)
    cells = [name, len(arm.joints), *(f"{each:.0e}" for each in (*errors, meshes))]
    cells += [f"{max(joint.drive.servo.sample_hz for joint in arm._model.moving_joints) / 1e3:g}"]
    cells += [f"{1e3 * given[0]:.2g}", "met" if tuning.met else "NOT MET", f"{1e3 * tuned[0]:.2g}"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    restless = [
        f"ripple {each[1]:.1%}, {each[2]} zigzags" for each in (given, tuned) if each[1] > 0.01 or each[2] >= 50
    ]
    for line in (*faults, *restless, *tuning.shortfalls):
        print("   ", line)
    is_read = np.max(errors) < 1e-9 and meshes < 1e-6
    return is_read and max(given[0], tuned[0]) < 1e-3 and tuning.met and not (faults or restless)


def main(folder, *names):
    print("| Arm | Joints | Poses | Mass matrix | Bias | Meshes, m | kHz | Error, mrad | Autotune | Error then |")
    passed = [check(name, Path(folder, ARMS[name])) for name in names or ARMS]
    print(f"{sum(passed)} of {len(passed)} pass")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)

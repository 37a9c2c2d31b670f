"""MET's identification of two real machines from their logs, beside the published values.

Run: python tests/validation/identification.py FOLDER

The folder holds emps/DATA_EMPS.mat, from A. Janot, M. Gautier and M. Brunot, "Data set and reference models of EMPS",
2019; and in tx40/ the Stäubli TX40's pos_read_data.csv, curr_data.csv and tx40_mdh_modified.urdf, from
github.com/thanhndv212/figaroh-examples.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import signal
from scipy.io import loadmat

import met_gui as met

EMPS = {"mass": 95.1089, "viscous": 203.5034, "coulomb": 20.3935, "offset": -3.1648}
EMPS_MODEL = """format = 1
name = "EMPS"
link = [{ name = "bed" }, { name = "carriage", mass = 10 }]

[[joint]]
name = "x"
type = "prismatic"
parent = "bed"
child = "carriage"
axis = [1, 0, 0]
effort_limit = 351.5
servo = { law = "cascade", encoder_step_m = 5e-8, rate_window = 2 }
"""
TX40_VISCOUS, TX40_COULOMB = (8.05, 5.53, 1.97, 1.11, 1.86), (7.14, 8.26, 6.34, 2.48, 3.03)
TX40_RATIOS = np.diag([32.0, 32.0, 45.0, -48.0, 45.0, 32.0])
TX40_RATIOS[5, 4] = 32.0  # joint 5 turns motor 6 too
TX40_ZEROS, TX40_STEP = np.array([0.0, -np.pi / 2, np.pi / 2, 0.0, 0.0, 0.0]), 2e-4


def show(name, found, error, published):
    print(f"  {name:18} {found:9.4f} ± {error:6.4f}   published {published:9.4f}   {found / published - 1:+.2%}")
    return abs(found / published - 1)


def emps(folder, scratch):
    (scratch / "emps.toml").write_text(EMPS_MODEL)
    arm, data = met.load(scratch / "emps.toml"), loadmat(folder / "DATA_EMPS.mat", squeeze_me=True)
    channels = {"time": "t", "x.position": "qm", "x.command": "qg", "x.torque": ("vir", float(data["gtau"]))}
    log = met.read_log(folder / "DATA_EMPS.mat", channels=channels)
    found = met.identify(arm, log, gains=True)
    x = found.joints["x"]
    print(
        f"EMPS: residual {x.residual:.1%}, {x.unfitted_residual:.1%} where not fitted; skew {1e3 * found.skew:.2f} ms"
    )
    misses = [show("mass", x.inertia + 10.0, x.errors["inertia"], EMPS["mass"])]
    misses += [show(name, getattr(x, name), x.errors[name], EMPS[name]) for name in ("viscous", "coulomb", "offset")]
    for name, gain in {"position_gain": data["kp"], "rate_gain": data["kv"] * data["gtau"]}.items():
        misses.append(show(name, x.gains.values[name], x.gains.errors[name], float(gain)))
    for title, model in (("Before", arm), ("After", found.arm)):
        compared = met.compare(model, log).joints["x"]
        print(f"  {title}: force error {compared.torque_error:.1%}, tracking error {compared.tracking_error:.1%}")
    return max(misses) < 0.02


def tx40_arm(folder):
    model, drives = met.load(folder / "tx40_mdh_modified.urdf")._model, {}
    for joint, ratio in zip(model.moving_joints, np.diag(TX40_RATIOS).tolist(), strict=True):
        gearbox = replace(joint.drive.gearbox, ratio=ratio, coupled=(("joint_5", 32.0),) * (joint.name == "joint_6"))
        motor = replace(joint.drive.motor, inertia=joint.drive.motor.inertia / ratio**2)
        drives[joint.name] = replace(joint.drive, gearbox=gearbox, motor=motor)
    return met.Arm(model.with_drives(drives))


def tx40_arrays(folder):
    """Return the joints' positions and torques, each (rows, joints)."""
    angles, torques = (np.loadtxt(folder / f"{n}_data.csv", delimiter=",", skiprows=1) for n in ("pos_read", "curr"))
    return np.linalg.solve(TX40_RATIOS, angles.T).T + TX40_ZEROS, torques @ TX40_RATIOS


def tx40_log(arm, q, torque, path):
    headings = [f"{joint}.{what}" for what in ("position [rad]", "torque [N*m]") for joint in arm.joints]
    rows = np.column_stack([TX40_STEP * np.arange(len(q)), q, torque])
    np.savetxt(path, rows, "%.10g", ",", header=",".join(["time [s]", *headings]), comments="")
    return met.read_log(path, arm)


def residuals_by_another_route(arm, q, torque):
    """Judge the saved model with Butterworth filters and the compiled dynamics, and with no allowance for skew."""
    smooth = signal.sosfiltfilt(signal.butter(4, 100.0, fs=1 / TX40_STEP, output="sos"), q, axis=0)
    rate = np.gradient(smooth, TX40_STEP, axis=0)
    q, v, a = (each[::5] for each in (smooth, rate, np.gradient(rate, TX40_STEP, axis=0)))
    motors = [joint.drive.motor for joint in arm._model.moving_joints]
    inertia, viscous, on, back = np.array([(m.inertia, m.viscous, *m.coulomb) for m in motors]).T
    speed = v @ TX40_RATIOS.T
    ways = speed * np.sign(np.diag(TX40_RATIOS))
    dry = np.where(ways > 0.0, on, -back) * np.sign(np.diag(TX40_RATIOS))
    modelled = np.array([arm.inverse_dynamics(*state) for state in zip(q, v, a, strict=True)])
    modelled += (inertia * (a @ TX40_RATIOS.T) + viscous * speed + dry) @ TX40_RATIOS
    moving = (np.abs(speed) > 0.002 * np.abs(speed).max(axis=0))[::10]
    left, measured = signal.decimate(modelled - torque[::5], 10, axis=0), signal.decimate(torque[::5], 10, axis=0)
    return np.linalg.norm(left * moving, axis=0) / np.linalg.norm(measured * moving, axis=0)


def tx40(folder, scratch):
    arm, (q, torque) = tx40_arm(folder), tx40_arrays(folder)
    found = met.identify(arm, tx40_log(arm, q, torque, scratch / "tx40.csv"))
    joints, misses = list(found.joints.values()), []
    print(f"TX40: skew {1e3 * found.skew:.2f} ms. {' '.join(found.remarks)}")
    for k, joint in enumerate(joints[:5]):
        # The published viscous friction of joint 5 includes that of motor 6, which it turns too.
        motors = joints[4:] if k == 4 else [joint]
        viscous, error = sum(m.viscous for m in motors), np.linalg.norm([m.errors["viscous"] for m in motors])
        misses.append(show(f"viscous {k + 1}", viscous, error, TX40_VISCOUS[k]))
        misses.append(show(f"Coulomb {k + 1}", joint.coulomb, joint.errors["coulomb"], TX40_COULOMB[k]))
    show("Coulomb, motor 6", joints[5].coulomb, joints[5].errors["coulomb"], 1.95)
    residuals = {
        "Residual": [joint.residual for joint in joints],
        "Where not fitted": [joint.unfitted_residual for joint in joints],
        "By another route": residuals_by_another_route(found.arm, q, torque),
    }
    for title, shares in residuals.items():
        print(f"  {title:18}", *(f"{share:6.1%}" for share in shares))
    return max(misses) < 0.1 and np.max(list(residuals.values())) < 0.18


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        passed = [machine(Path(sys.argv[1]) / machine.__name__, Path(scratch)) for machine in (emps, tx40)]
    sys.exit(not all(passed))

"""Logs such as a rig writes, made from MET's simulation: a coarse encoder, noise, uneven steps and skew."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import met_gui as met

VALUES = ("inertia", "viscous", "coulomb", "offset")


def excited(arm, duration=20.0, joints=None, benches=()):
    """Return a run of the planned trajectory."""
    sim = met.Simulation(arm)
    with tempfile.TemporaryDirectory() as folder:
        met.plan_excitation(arm, joints=joints, duration=duration, benches=benches).export(Path(folder) / "plan.csv")
        sim.play_trajectory(Path(folder) / "plan.csv")
    return sim.run(duration)


def true_values(arm, joint):
    drive = arm._model.joint(joint).drive
    ratio, (on, back) = abs(drive.gearbox.ratio), drive.motor.coulomb
    values = (
        ratio**2 * drive.motor.inertia,
        ratio**2 * drive.motor.viscous,
        ratio * (on + back) / 2,
        ratio * (on - back) / 2,
    )
    return dict(zip(VALUES, values, strict=True))


def ignorant(arm):
    """Return the arm with wrong rotors and no friction."""
    drives = {joint.name: joint.drive for joint in arm._model.moving_joints if joint.has_motor}
    wrong = {"viscous": 0.0, "coulomb": (0.0, 0.0)}
    return met.Arm(
        arm._model.with_drives(
            {
                name: replace(d, motor=replace(d.motor, inertia=3 * d.motor.inertia, **wrong))
                for name, d in drives.items()
            }
        )
    )


def rig_columns(run, seed=0, steps=(0.002, 0.002), counts=None, noise=0.0, skew=0.0):
    """``steps`` bound the time between rows, ``counts`` are a turn's, and ``noise`` is a share of the RMS torque."""
    random, time = np.random.default_rng(seed), run.time - run.time[0]
    stamps = np.cumsum(random.uniform(*steps, int(time[-1] / steps[0])))
    stamps = stamps[stamps < time[-1]]
    columns = {"time [s]": stamps}
    for joint in run.model.moving_joints:
        position, command = (np.interp(stamps, time, run[f"{joint.name}.{what}"]) for what in ("position", "command"))
        if counts:
            count, zero = 2 * np.pi / counts, random.uniform()
            position = count * (np.round(position / count + zero) - zero)
        torque = np.interp(stamps - skew, time + run.telemetry.step / 2, run[f"{joint.name}.torque"])
        torque += random.normal(0.0, noise * np.sqrt(np.mean(torque**2)), len(stamps))
        columns[f"{joint.name}.position [{joint.unit}]"] = position
        columns[f"{joint.name}.torque [{joint.effort_unit.replace('·', '*')}]"] = torque
        columns[f"{joint.name}.command [{joint.unit}]"] = command
    return columns


def write_log(path, columns):
    np.savetxt(path, np.column_stack(list(columns.values())), "%.10g", ",", header=",".join(columns), comments="")
    return path

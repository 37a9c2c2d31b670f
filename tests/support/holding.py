"""The trial of an arm's servos: hold the home pose, then move every joint."""

import numpy as np

from met_gui.servo.defaults import survey
from support.arms import columns


def nearby_pose(arm, model):
    reach = np.array([0.02 if joint.kind == "prismatic" else 0.2 for joint in model.moving_joints])
    lower, upper = arm.limits.T
    wanted = np.where(upper - arm.home >= arm.home - lower, arm.home + reach, arm.home - reach).clip(lower, upper)
    wanted = np.where([joint.passive for joint in model.moving_joints], arm.home, wanted)
    return np.array(model.positions(dict(zip(arm.joints, wanted, strict=True))))


def hold_and_move(sim, arm):
    """Return the worst error beyond backlash, the worst ripple as a share of the joint's scale, and the zigzags."""
    model = sim.tuned_arm()._model
    drives = [joint.drive for joint in model.moving_joints]
    backlash = np.array([drive.gearbox.backlash for drive in drives])
    backlash[[joint.passive for joint in model.moving_joints]] = np.inf  # nothing holds it
    found = survey(model)
    friction = np.array([abs(drive.gearbox.ratio) * max(drive.motor.coulomb) for drive in drives])
    inertia = found.heaviest + [drive.gearbox.ratio**2 * drive.motor.inertia for drive in drives]
    scale = np.minimum([drive.effort_limit for drive in drives], found.weight + friction + 10 * inertia)
    scale[[not joint.has_motor for joint in model.moving_joints]] = 1e-12  # a mimic joint has no torque at all

    runs = [sim.run(2.0)]
    error = (np.abs(columns(runs[0], arm, "position") - arm.home) - backlash).max()
    target = nearby_pose(arm, model)
    sim.move(dict(zip(arm.joints, target, strict=True)))
    while np.abs(columns(runs[-1], arm, "command")[-1] - target)[np.isfinite(backlash)].max() > 1e-9:
        runs.append(sim.run(0.1))
        assert sim.time < 60.0
    runs += [sim.run(2.4), sim.run(0.5)]  # the profile ended up to 0.1 s before these
    error = max(error, (np.abs(columns(runs[-1], arm, "position") - target) - backlash).max())
    ripple = (np.ptp(columns(runs[-1], arm, "torque"), axis=0) / scale).max()
    changes = np.diff(np.vstack([columns(run, arm, "torque") for run in runs]), axis=0)
    large = np.abs(changes) > 0.01 * scale
    zigzags = ((changes[1:] * changes[:-1] < 0) & large[1:] & large[:-1]).sum()
    return error, ripple, zigzags

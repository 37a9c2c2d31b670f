"""A full tick beside MuJoCo's mj_step, and how its cost grows with the links.

Run: python tests/benchmarks/bench_tick.py
"""

import sys
import time
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

sys.path.insert(0, str(Path(__file__).parents[1]))

import met_gui as met
from met_gui.collision.clearance import Clearance
from support.arms import chain
from support.robot_data import example_urdf

ROUNDS = 15


def mujoco_spec(arm):
    """The same links, rotors, damping and gains. It is spared contacts, dry friction and telemetry."""
    model, spec = arm._model, mujoco.MjSpec()
    spec.option.timestep, spec.option.gravity = 0.001, model.gravity
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    spec.compiler.balanceinertia = spec.compiler.fusestatic = True
    links, bodies = {link.name: link for link in model.links}, {model.root.name: spec.worldbody}
    for joint in model.joints_from_root:
        link, drive = links[joint.child], joint.drive
        turn = Rotation.from_euler("xyz", joint.origin.rpy).as_quat(scalar_first=True)
        body = bodies[link.name] = bodies[joint.parent].add_body(name=link.name, pos=joint.origin.xyz, quat=turn)
        if link.mass:
            body.mass, body.ipos, body.fullinertia, body.explicitinertial = link.mass, link.com, link.inertia, True
        if joint.kind != "fixed":
            square = drive.gearbox.ratio**2
            hinge = body.add_joint(name=joint.name, axis=joint.axis, armature=square * drive.motor.inertia)
            hinge.damping[0] = square * drive.motor.viscous
            actuator = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            actuator.set_to_position(kp=drive.servo.kp, kv=drive.servo.kd)
    return spec


def seconds(work):
    """Return the CPU time of all threads, since a run with a controller has one of its own."""
    start = time.process_time()
    work()
    return time.process_time() - start


def swing(arm, count):
    """Yield targets that keep every joint moving, and touch nothing."""
    ends = [np.clip(arm.home + offset, *arm.limits.T) for offset in (-0.3, 0.6)]
    if Clearance(arm._mechanism).first_hit([arm.home, *ends]):
        ends = [np.clip(arm.home + offset, *arm.limits.T) for offset in (0.15, 1.05)]
    for k in range(count):
        yield ends[k % 2]


def beside_mujoco(name, arm):
    sim, twin = met.Simulation(arm), mujoco_spec(arm).compile()
    data = mujoco.MjData(twin)
    data.qpos[:] = arm.home
    times = []
    for target in swing(arm, 8 * ROUNDS):
        sim.move(dict(zip(arm.joints, target, strict=True)))
        data.ctrl[:] = target
        times.append([seconds(lambda: sim.run(1.0)), seconds(lambda: mujoco.mj_step(twin, data, nstep=1000))])
    assert not data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number
    ours, theirs = np.median(times, axis=0) * 1e3
    print(f"{name}: tick {ours:.2f} µs, mj_step {theirs:.2f} µs: {theirs / ours:.2f}× as fast")


def pd(io):
    for j in range(len(io.effort)):
        kp, kd = io.parameters[2 * j], io.parameters[2 * j + 1]
        io.effort[j] = kp * (io.command[j] - io.position[j]) + kd * (io.command_rate[j] - io.rate[j])


def beside_built_in(arm):
    """Time the default servos, seven cascades at 8 kHz, and a controller of one's own, in turns."""
    sims = {name: met.Simulation(arm) for name in ("default", "cascades", "controller")}
    for joint in arm.joints:
        sims["cascades"].set_gains(joint, law="cascade", sample_hz=8000.0, encoder_step=1e-6, rate_source="observer")
    gains = {f"{joint}.{name}": sims["default"].gains(joint)[name] for joint in arm.joints for name in ("kp", "kd")}
    sims["controller"].set_controller(pd, parameters=gains)
    times = []
    for target in swing(arm, 4 * ROUNDS):
        for sim in sims.values():
            sim.move(dict(zip(arm.joints, target, strict=True)))
        times.append([[seconds(partial(sim.run, each)) for sim in sims.values()] for each in (1.0, 5.0)])
    assert sims["controller"].parameters
    (default, cascades, controller), (long_default, _, long_controller) = np.median(times, axis=0)
    print(f"Seven 8 kHz cascades: {1 / cascades:.0f}× real time, and {cascades / default:.1f}× the default tick")
    print(
        f"A 7-joint PD controller in Python: {long_controller / long_default:.2f}× the default tick in runs of 5 s, "
        f"and {controller / default:.2f}× in runs of 1 s"
    )


def growth(few, many):
    """Both run for 5 s. The small arm also runs for longer, so that the system must clear as much memory for each."""
    arms, durations = [chain(few), chain(many), chain(few)], [5.0, 5.0, 5.0 * many / few]
    sims = [met.Simulation(arm) for arm in arms]
    times = []
    for targets in zip(*(swing(arm, ROUNDS) for arm in arms), strict=True):
        for sim, arm, target in zip(sims, arms, targets, strict=True):
            sim.move(dict(zip(arm.joints, target, strict=True)))
        times.append([seconds(partial(sim.run, each)) / each for sim, each in zip(sims, durations, strict=True)])
    short, long, alike = np.median(times, axis=0) * 1e3
    print(
        f"{few} links {short:.2f} µs, {many} links {long:.2f} µs: {long / short:.1f}× the time; "
        f"{long / alike:.1f}× for results of one size"
    )


if __name__ == "__main__":
    print("Each tick is timed through Simulation.run, with all its telemetry.")
    beside_mujoco("PA10 (dry friction)", met.load("pa10"))
    beside_mujoco("xArm7 URDF", met.load(example_urdf("xarm7")))
    beside_mujoco("SSRMS (elastic gears, backlash, dry friction)", met.load("ssrms"))
    beside_built_in(met.load("pa10"))
    growth(7, 70)
    growth(20, 200)

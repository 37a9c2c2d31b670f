"""A run in which the emulated bench-servo has the elbow, made on one simulated clock with the real coupling."""

from dataclasses import replace

import numpy as np

from met_gui.devices.axis import Axis, RouteSpec
from met_gui.devices.couplings.tracking import TrackingCoupling
from met_gui.devices.driver import Address
from met_gui.devices.mailbox import JointState
from met_gui.engine.channels import Channel
from met_gui.engine.events import Event
from met_gui.engine.facts import EngagedBefore
from met_gui.logs.log import stored_rows
from met_gui.routing.route import joint_data
from support.tracking_rig import Bench

PERIOD, ONE_WAY, HAND_OVER = 20, 10, 2000  # ticks


def on_a_bench(sim, run, role, mismatch=1.0, jitter=0.5, seed=0, device="bench-servo"):
    """Return the simulation's run with the bench's readings. ``jitter`` is each way's mean extra delay, in ticks."""
    joint, random, count = joint_data(sim._engine, "elbow"), np.random.default_rng(seed), len(run.time)
    bench, start = Bench(joint, mismatch), run["elbow.command"][0]
    bench.shaft.angle = start
    bench.servo.answer(f"SOUR:POS {start},0,0,0")
    # The load is read from the joint's reaction, which holds only if the elbow keeps its axis, as planar3's does.
    moment = np.array([run[f"elbow.moment.{axis}"] for axis in "xyz"])
    load = -np.array(run.model.joint("elbow").axis) @ moment
    command, position, rate = run["elbow.command"], np.roll(run["elbow.position"], -1), run["elbow.sensed_rate"]
    position[-1] = position[-2]
    states = np.array([command, np.gradient(command, 0.001), position, position, rate, load, load])

    poses = np.array([run[f"{each.name}.position"] for each in run.model.moving_joints]).T
    at, share = run.model.joint_index("elbow"), sim.gains("elbow")["feedforward"]

    def state(tick):
        row = min(max(tick, 0), count - 1)
        weight = sim._engine.mechanism.inverse_dynamics(poses[row], 0 * poses[0], 0 * poses[0])[at]
        return JointState(0.0, 1.0, *states[:, row].tolist())._replace(feedforward=share * float(weight))

    axis = Axis(RouteSpec("elbow", role, Address("")), bench.traits, joint, 1.0, 0.0)
    coupling = TrackingCoupling(axis, state(0), start, -(HAND_OVER + PERIOD) / 1000, 0.04)
    readings, now = np.full((2, count), [[start], [0.0]]), -HAND_OVER
    for due in range(-HAND_OVER, count, PERIOD):
        sent, arrives, heard = (
            due + np.cumsum(random.exponential(jitter, 3)).round().astype(int) + [0, ONE_WAY, 2 * ONE_WAY]
        )
        demand = coupling.demand(state(sent), sent / 1000)
        for _ in range(arrives - now):
            bench.step()
        now, sample = max(now, arrives), bench.exchange(demand)
        coupling.answer(sample, 2 * ONE_WAY / 1000)
        readings[:, max(heard, 0) :] = [[sample.position], [sample.measured_effort]]
    added = dict(zip(("device_position", "device_torque"), readings, strict=True))
    added |= dict.fromkeys(("routed", "device_position_valid", "device_torque_valid"), np.ones(count))
    channels = {channel: run[channel.name] for channel in run.telemetry.channels[1:]}
    units = {"device_position": "rad", "device_torque": "N·m"}
    channels |= {Channel(f"elbow.{name}", units.get(name, "")): values for name, values in added.items()}
    first = run.telemetry.ticks.start
    engaged = Event(run.time[0], "notice", "", first, 0, facts=EngagedBefore("elbow", role, device, emulated=True))
    return replace(run, telemetry=stored_rows(channels, 0.001, first), events=[engaged, *run.events])

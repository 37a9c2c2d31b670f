"""Contact beside MuJoCo's: a block on a table, its creep on an incline, and how the cost grows with the obstacles.

Run: python tests/benchmarks/bench_contact.py
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench_tick import mujoco_spec, seconds, swing

import met_gui as met
from met_gui.api.arm import Arm
from met_gui.collision.shapes import link_shapes, outline
from met_gui.model.geometry import Box, Cylinder, Hull, Obstacle, Placement, Visual
from support import solid_models
from support.robot_data import example_urdf

ROUNDS = 40
TABLE = Obstacle("table", Visual(Box((0.6, 0.6, 0.1)), Placement((-1.2, 0.0, 0.25))))


def with_obstacles(arm, obstacles):
    return Arm(replace(arm._model, obstacles=tuple(obstacles)))


def add_block_on_table(spec, top=0.3, x=-1.2):
    spec.option.disableflags = 0
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=(0.3, 0.3, 0.05), pos=(x, 0, top - 0.05))
    body = spec.worldbody.add_body(pos=(x, 0, top + 0.04))
    body.add_freejoint()
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=(0.04, 0.04, 0.04), mass=1)
    for geom in spec.geoms:
        geom.friction[0] = 0.5
    return spec.compile()


def with_links_solid(spec, arm):
    """Give MuJoCo's arm the same shapes. A tapered one becomes a plain one, which is cheaper."""
    bodies, kinds = {body.name: body for body in spec.bodies}, mujoco.mjtGeom
    for link in (link for link in arm._model.links if link.name in bodies):
        for number, visual in enumerate(link_shapes(link)):
            turn = Rotation.from_euler("xyz", visual.origin.rpy).as_quat(scalar_first=True)
            geom = bodies[link.name].add_geom(pos=visual.origin.xyz, quat=turn, density=0)
            if isinstance(visual.shape, Hull):
                spec.add_mesh(name=f"{link.name}{number}", uservert=np.ravel(visual.shape.points))
                geom.type, geom.meshname = kinds.mjGEOM_MESH, f"{link.name}{number}"
            elif isinstance(visual.shape, Cylinder):
                geom.type, geom.size = kinds.mjGEOM_CYLINDER, (visual.shape.radius, visual.shape.length / 2, 0)
            else:
                geom.type = kinds.mjGEOM_BOX if isinstance(visual.shape, Box) else kinds.mjGEOM_SPHERE
                geom.size = outline(visual.shape).max(axis=0)
    return spec


def block_on_table(name, arm):
    sim, twin = (
        met.Simulation(with_obstacles(arm, [TABLE])),
        add_block_on_table(with_links_solid(mujoco_spec(arm), arm)),
    )
    sim.add_payload(1.0, [0.08**2 / 6] * 3, frame="world", xyz=(-1.2, 0, 0.34))
    sim.intend_touch("payload1", "table")
    data, times = mujoco.MjData(twin), []
    data.qpos[: len(arm.home)] = arm.home
    for target in swing(arm, ROUNDS):
        sim.move(dict(zip(arm.joints, target, strict=True)))
        data.ctrl[:] = target
        times.append([seconds(partial(sim.run, 1.0)), seconds(partial(mujoco.mj_step, twin, data, nstep=1000))])
    assert data.ncon == 4
    assert [touch.second for touch in sim.touches] == ["table"]
    ours, theirs = np.median(times, axis=0) * 1e3
    print(f"{name} and a block on a table: tick {ours:.1f} µs, mj_step {theirs:.1f} µs: {theirs / ours:.2f}× as fast")


def creep():
    gravity, spec = solid_models.slope(20), mujoco.MjSpec()
    spec.option.timestep, spec.option.gravity = 0.001, gravity
    twin = add_block_on_table(spec, x=0.0)
    data = mujoco.MjData(twin)
    mujoco.mj_step(twin, data, nstep=1000)
    start = data.qpos[0]
    mujoco.mj_step(twin, data, nstep=60_000)
    block = solid_models.block(1, (0.08, 0.08, 0.08), (0, 0, 0.04))
    sim = met.Simulation(solid_models.scene(block, solid_models.TABLE, gravity=gravity))
    sim.run(1.0)
    ours = np.ptp(sim.run(60.0)["block_joint.x.position"])
    print(f"Creep in a minute at 20°: {ours:.1e} m, and MuJoCo with its defaults {data.qpos[0] - start:.1e} m")


def growth(arm, counts=(25, 64, 256)):
    """The obstacles are posts on a dome just beyond the arm's reach, which it swings past."""
    random, sims = np.random.default_rng(0), []
    for count in counts:
        ways = random.normal(size=(count, 3))
        ways[:, 2] = np.abs(ways[:, 2])
        places = 1.2 * ways / np.linalg.norm(ways, axis=1, keepdims=True) + (0, 0, 0.317)
        posts = [Obstacle(f"post{k}", Visual(Box((0.05,) * 3), Placement(tuple(at)))) for k, at in enumerate(places)]
        sims.append(met.Simulation(with_obstacles(arm, posts)))
    times = []
    for target in swing(arm, ROUNDS):
        for sim in sims:
            sim.move(dict(zip(arm.joints, target, strict=True)))
        times.append([seconds(partial(sim.run, 1.0)) for sim in sims])
    costs = np.median(times, axis=0) * 1e3
    print(
        ", ".join(
            f"{n} obstacles {cost:.1f} µs ({cost / costs[0]:.1f}×)" for n, cost in zip(counts, costs, strict=True)
        )
    )


if __name__ == "__main__":
    block_on_table("PA10", met.load("pa10"))
    block_on_table("xArm7", met.load(example_urdf("xarm7")))
    creep()
    growth(met.load("pa10"))

"""Contact against closed forms. docs/validation.md has the figures, which `pytest -s` prints."""

import math

import numpy as np
import pytest

import met_gui as met
from met_gui.engine.commands import SetGravity
from support.solid_models import (
    TABLE,
    G,
    block,
    box,
    box_moments,
    faults,
    free_link,
    obstacle,
    scene,
    slope,
)

STEPS = 0.002, 0.001, 0.00025
CUBE = 0.1, 0.1, 0.1


def acceleration(run, channel, start=0.25):
    late = run.time >= start
    return np.polyfit(run.time[late], run[channel][late], 1)[0]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(("mass", "speed", "stiffness"), [(3000, 0.03, 1e6), (1, 1, 1e6), (0.1, 20, 1e6)])
@pytest.mark.parametrize("shape", [box(CUBE), '{ shape = "sphere", radius = 0.05 }'], ids=["face", "point"])
def test_an_impact_peaks_as_a_mass_on_a_spring(shape, mass, speed, stiffness, step):
    body = free_link("block", mass, box_moments(mass, CUBE), shape, (0, 0, 0.05 + 0.0073 * speed))
    sim = met.Simulation(scene(body, TABLE, gravity=(0, 0, 0), stiffness=stiffness), step=step)
    sim.set_rates({"block_joint.z": -speed})
    run = sim.run(0.02 + 4 * math.sqrt(mass / stiffness))
    peak = run["collision.force"].max() / (speed * math.sqrt(stiffness * mass))
    print(f"peak {peak:.4f}, rebound {run['block_joint.z.rate'][-1] / speed:.4f}")
    assert peak == pytest.approx(1, abs=0.01)
    assert run["collision.mean_force"].sum() * step == pytest.approx(mass * (speed + run["block_joint.z.rate"][-1]))


def test_a_damper_gives_the_rebound_of_a_half_cycle_that_cannot_pull():
    ratio, body = 0.2, free_link("ball", 2, 0.002, '{ shape = "sphere", radius = 0.05 }', (0, 0, 0.06))
    sim = met.Simulation(scene(body, TABLE, gravity=(0, 0, 0), stiffness=2e4, damping=2 * ratio * 200))
    sim.set_rates({"ball_joint.z": -1.0})
    root = math.sqrt(1 - ratio**2)
    expected = math.exp(-ratio / root * (math.pi - math.atan2(2 * ratio * root, 1 - 2 * ratio**2)))
    assert sim.run(0.1)["ball_joint.z.rate"][-1] == pytest.approx(expected, rel=0.01)


def test_a_block_rests_as_deep_as_its_weight_over_the_stiffness():
    run = met.Simulation(scene(block(2, CUBE, (0, 0, 0.05)), TABLE, stiffness=1e5, damping=300)).run(1.0)
    assert run["block_joint.z.position"][-1] == pytest.approx(-2 * G / 1e5, rel=1e-3)
    assert run["collision.force"][-1] == pytest.approx(2 * G, rel=1e-9)


@pytest.mark.parametrize("step", STEPS)
def test_a_block_does_not_creep_down_an_incline(step):
    sim = met.Simulation(scene(block(1, CUBE, (0, 0, 0.05)), TABLE, gravity=slope(20)), step=step)
    sim.run(1.0)
    creep = np.ptp(sim.run(3.0)["block_joint.x.position"]) * 20
    print(f"creep {creep:.1e} m a minute")
    assert creep < 1e-9


@pytest.mark.parametrize("ground", [{"floor": 0}, {}], ids=["floor", "table"])
def test_a_standing_cylinder_is_still_up_to_the_slope_that_tips_it(ground):
    shape = '{ shape = "cylinder", radius = 0.025, length = 0.2 }'
    post = free_link("post", 1, (0.00349, 0.00349, 0.0003125), shape, (0, 0, 0.1), (0, 0, 17))
    sim = met.Simulation(scene(post, *([] if ground else [TABLE]), **ground))
    for share in (0.5, 0.9, 0.94, 0.98, 1.005):
        sim._engine.submit(SetGravity(slope(math.degrees(math.atan(share * 0.25)))))
        sim.run(0.5)
        creep = np.ptp(sim.run(0.5)["post_joint.x.position"]) * 120
        assert creep < 1e-9 if share < 1 else creep > 0.1


def finger(name, sign):
    return f"""
[[link]]
name = "{name}"
mass = 0.1
inertia = {{ xx = 1e-4, yy = 1e-4, zz = 1e-4 }}
collision = [{box((0.02, 0.03, 0.03))}]
[[joint]]
name = "{name}_slide"
type = "prismatic"
passive = true
parent = "ground"
child = "{name}"
xyz = [{0.03 * sign}, 0, 0]
axis = [1, 0, 0]
"""


@pytest.mark.parametrize(("squeeze", "holds"), [(10.0, True), (2.0, True), (1.9, False)])
def test_a_pinch_holds_a_block_just_as_far_as_friction_allows(squeeze, holds):
    sim = met.Simulation(scene(block(0.2, (0.04, 0.04, 0.04), (0, 0, 0)), finger("left", -1), finger("right", 1)))
    sim.push("left", (squeeze, 0, 0), duration=10)
    sim.push("right", (-squeeze, 0, 0), duration=10)
    sim.run(0.5)
    creep = np.ptp(sim.run(3.0)["block_joint.z.position"]) * 20
    print(f"creep {creep:.1e} m a minute")
    assert creep < 1e-9 if holds else creep > 1


@pytest.mark.parametrize("step", STEPS)
def test_a_block_slides_as_coulomb_says(step):
    along, _, down = slope(35)
    arm = scene(block(1, CUBE, (0, 0, 0.05), (0, 0, 20)), TABLE, gravity=(0.6 * along, 0.8 * along, down))
    run = met.Simulation(arm, step=step).run(1.0)
    found = math.hypot(acceleration(run, "block_joint.x.rate"), acceleration(run, "block_joint.y.rate"))
    print(f"error {found / (along + 0.5 * down) - 1:.1e}")
    assert found == pytest.approx(along + 0.5 * down, rel=1e-4)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    ("shape", "moments", "share"),
    [
        ('{ shape = "sphere", radius = 0.05 }', 0.001, 5 / 7),
        ('{ shape = "cylinder", radius = 0.05, length = 0.2, rpy_deg = [90, 0, 0] }', (0.004, 0.00125, 0.004), 2 / 3),
    ],
    ids=["sphere", "cylinder"],
)
def test_a_round_body_rolls(shape, moments, share, step):
    arm = scene(free_link("wheel", 1, moments, shape, (0, 0, 0.05)), TABLE, gravity=slope(20))
    found = acceleration(met.Simulation(arm, step=step).run(1.0), "wheel_joint.x.rate")
    print(f"error {found / (share * slope(20)[0]) - 1:.1e}")
    assert found == pytest.approx(share * slope(20)[0], rel=1e-3)


@pytest.mark.parametrize("names", [("road", "road", "road"), ("one", "two", "three")], ids=["pieces", "obstacles"])
@pytest.mark.parametrize("overlap", [0.0, 0.03])
@pytest.mark.parametrize("shape", [box(CUBE), '{ shape = "sphere", radius = 0.05 }'], ids=["block", "ball"])
def test_seams_give_no_spike(shape, overlap, names):
    slabs = [obstacle(name, (0.3 + overlap, 1, 0.2), (0.3 * k, 0, -0.1)) for k, name in enumerate(names)]
    body = free_link("body", 1, 0.001, shape, (0, 0, 0.05), (0, 0, 10))
    sim = met.Simulation(scene(body, *slabs, friction=0.02))
    sim.run(0.2)
    sim.set_rates({"body_joint.x": 1.0})
    run = sim.run(0.7)
    spike = np.abs(run["collision.force"][20:] / G - 1).max()
    print(f"spike {spike:.1e}")
    assert run["body_joint.x.position"][-1] > 0.6
    assert spike < 1e-3


def test_a_real_step_is_no_seam():
    slabs = obstacle("road", (1, 1, 0.2), (0, 0, -0.1)), obstacle("road", (1, 1, 0.2), (1, 0, -0.098))
    sim = met.Simulation(scene(block(1, (0.3, 0.1, 0.02), (0.3, 0, 0.01)), *slabs, friction=0.02))
    sim.set_rates({"block_joint.x": 0.3})
    assert sim.run(0.5)["block_joint.x.position"].max() == pytest.approx(0.05, abs=0.001)


def test_no_tumbling_drop_gains_energy():
    random, worst = np.random.default_rng(1), -1.0
    shapes = [
        box((0.1, 0.06, 0.2)),
        '{ shape = "cylinder", radius = 0.05, length = 0.08 }',
        '{ shape = "sphere", radius = 0.05, xyz = [0.01, 0, 0] }',
        f'{{ shape = "hull", points = {(0.05 * random.normal(size=(12, 3))).tolist()} }}',
    ]
    for trial in range(24):
        mass, material = 10 ** random.uniform(-1, 2), {"stiffness": 10 ** random.uniform(4, 9)}
        body = free_link("body", mass, box_moments(mass, (0.1, 0.06, 0.2)), shapes[trial % 4], (0, 0, 0.25))
        arm = scene(body, TABLE, friction=random.choice([0, 0.3, 1.0]), **material)
        sim = met.Simulation(arm, [0, 0, 0, *random.uniform(-1.5, 1.5, 3)], step=random.choice(STEPS[:2]))
        sim.set_rates(dict(zip(arm.joints, random.uniform(-1, 1, 6) * (1, 1, 1, 8, 8, 8), strict=True)))
        run = sim.run(0.8)
        energy = run["system.energy"]
        assert run["collision.force"].any()
        assert not faults(run)
        worst = max(worst, energy[1:].max() / energy[0] - 1)
    print(f"largest gain {worst:.1e}")
    assert worst < 1e-4


def test_a_collision_in_orbit_keeps_momentum():
    bodies = block(30, (0.4, 0.3, 0.5), (0, 0, 0), (10, 20, 0), "one"), block(5, (0.2, 0.6, 0.2), (0.7, 0.2, 0.1))
    sim = met.Simulation(scene(*bodies, gravity=(0, 0, 0)))
    sim.set_rates({"block_joint.x": -0.5, "block_joint.rz": 0.4, "one_joint.rx": 0.2})
    run = sim.run(2.0)
    assert run["collision.force"].max() > 100
    for name, tolerance in (("momentum", 1e-9), ("angular_momentum", 1e-5)):
        total = np.column_stack([run[f"system.{name}.{axis}"] for axis in "xyz"])
        change = np.abs(total - total[0]).max() / np.linalg.norm(total[0])
        print(f"{name} {change:.1e}")
        assert change < tolerance


@pytest.mark.parametrize(("share", "jams"), [(0.95, False), (1.05, True)])
def test_a_peg_jams_where_statics_says(share, jams):
    """Pushed along a slot from e off its middle, a peg that touches both walls L apart jams once e > L/2μ."""
    friction, depth = 0.5, 0.04
    walls = [obstacle("slot", (0.1, 0.1, 2), (side * 0.06001, 0, 0)) for side in (-1, 1)]
    handle = f'[[frame]]\nname = "handle"\nlink = "block"\nxyz = [{share * depth / (2 * friction)}, 0, 0]\n'
    peg = block(0.1, (0.02, 0.02, depth), (0, 0, 0))
    sim = met.Simulation(scene(peg, handle, *walls, gravity=(0, 0, 0), stiffness=1e7, damping=300, friction=friction))
    sim.push("handle", (0, 0, -1), duration=10)
    speed = -sim.run(0.6)["block_joint.z.rate"][-1]
    assert abs(speed) < 1e-9 if jams else speed == pytest.approx(0.6 * 0.05 / 0.1, rel=0.1)


@pytest.mark.parametrize(("share", "wedges"), [(0.9, True), (1.1, False)])
def test_a_peg_wedges_where_whitney_says(share, wedges):
    """A cocked peg stays wedged by itself if the line between its two contacts lies in both friction cones."""
    friction, width = 0.3, 0.05
    line = math.atan(share * friction)  # from the walls' normal
    diagonal = (width + 2e-5) / math.cos(line)  # it is squeezed by 10 µm on each side
    tilt = 0.1
    size = diagonal * math.cos(line + tilt), 0.02, diagonal * math.sin(line + tilt)
    walls = [obstacle(name, (0.1, 0.1, 2), (side * (0.05 + width / 2), 0, 0)) for name, side in (("a", -1), ("b", 1))]
    peg = block(0.1, size, (0, 0, 0), (0, math.degrees(tilt), 0))
    run = met.Simulation(scene(peg, *walls, gravity=(0, 0, 0), stiffness=1e6, damping=300, friction=friction)).run(0.3)
    assert run["collision.force"][-1] > 5 if wedges else run["collision.force"][-1] == 0

"""Contact together with a floating base, beams, a closed chain and a held payload."""

from dataclasses import replace

import numpy as np
import pytest

import met_gui as met
from met_gui.engine.commands import SetGravity
from met_gui.model.contact import Contact
from met_gui.model.geometry import Material, Obstacle, Placement, Sphere, Visual
from support.arms import load
from support.runs import vectors
from support.solid_models import G, obstacle, scene


@pytest.mark.parametrize("held", [False, True])
def test_a_blow_on_a_floating_flexible_arm_or_its_payload_keeps_the_momentum(held):
    sim = met.Simulation(load("ssrms"), base="floating", flexible=True)
    sim.set_base("floating", mass=5e3, inertia=(1e4, 1e4, 1e4))
    if held:
        sim.add_payload("Spare unit, 500 kg", held=True)
    arrival = {"xyz": (1.21 if held else 0.01, 0.05, 0.0), "velocity": (-0.1, 0.02, 0.0), "rpy": (0.3, 0.0, 0.0)}
    name = sim.add_payload("Satellite, 1.5 t", **arrival)
    sim.intend_touch(name, "*")
    run = sim.run(1.0)
    assert np.ptp(vectors(run, f"{name}.velocity"), axis=0).max() > 0.01
    assert np.ptp(run["upper_boom.deflection.z"]) > 1e-4
    for what in ("momentum", "angular_momentum"):
        total = vectors(run, f"system.{what}")
        print(what, np.abs(total - total[0]).max() / np.linalg.norm(total[0]))
        assert np.abs(total - total[0]).max() < 1e-4 * np.linalg.norm(total[0])
    assert run["system.energy"].max() <= 1.0001 * run["system.energy"][0]


def test_a_propped_cantilever_bears_on_its_prop_as_beam_theory_says():
    """For a prop a gap δ under a beam of length L, at a: R = w·(6L² − 4La + a²)/(8a) − 3·EI·δ/a³."""
    a, prop = 1.97, Visual(Sphere(0.05), Placement((1.97, 0.0, 0.929)))
    contact = Contact(material=Material(friction=0.0), intended=(("prop", "beam"),))
    model = replace(load("cantilever")._model, obstacles=(Obstacle("prop", prop),), contact=contact)
    sim = met.Simulation(met.Arm(model), gravity=(0, 0, 0))
    sim.set_beam("beam", damping=0.3)
    sim._engine.submit(SetGravity((0.0, 0.0, -G)))
    force = sim.run(1.5)["collision.mean_force"][-1]
    expected = G * (24 - 8 * a + a * a) / (8 * a) - 3 * 500 * 0.001 / a**3
    print(force, expected)
    assert force == pytest.approx(expected, rel=0.01)


BAR = "mass = 1\ninertia = { xx = 0.01, yy = 0.01, zz = 0.01 }"
SLIDER_CRANK = f"""
[[link]]
name = "crank"
{BAR}
[[link]]
name = "rod"
{BAR}
[[link]]
name = "slider"
{BAR}
collision = [{{ shape = "sphere", radius = 0.05 }}]
[[joint]]
name = "drive"
parent = "ground"
child = "crank"
[[joint]]
name = "pin"
parent = "crank"
child = "rod"
xyz = [0.15, 0.2, 0]
passive = true
[[joint]]
name = "gudgeon"
parent = "rod"
child = "slider"
xyz = [0.5, -0.2, 0]
passive = true
[[constraint]]
name = "guide"
kind = "slide"
frame = "slider"
xyz = [0.65, 0, 0]
axis = [1, 0, 0]
"""


def test_a_closed_chain_presses_on_a_wall_as_virtual_work_says():
    sim = met.Simulation(scene(SLIDER_CRANK, obstacle("wall", (0.2, 1, 1), (0.8, 0, 0)), gravity=(0, 0, 0), friction=0))
    sim.set_torque("drive", -13.0)
    run = sim.run(0.5)
    force = 13.0 / (0.2 + 0.15 * 0.2 / 0.5)  # dx/dθ = −y·(1 + x/(the rod's run))
    print(run["collision.mean_force"][-1], force)
    assert run["collision.mean_force"][-1] == pytest.approx(force, rel=1e-3)
    assert run["guide.force.y"][-1] == pytest.approx(force * 0.2 / 0.5, rel=1e-3)
    assert run["guide.gap"].max() < 1e-7


LEVER = f"""
[[link]]
name = "lever"
com = [0.4, 0, 0]
{BAR}
[[joint]]
name = "pivot"
parent = "ground"
child = "lever"
xyz = [0, 0, 0.1]
axis = [0, 1, 0]
passive = true
[[payload]]
name = "ball"
mass = 3
size = 0.1
collision = [{{ shape = "sphere", xyz = [0.2, 0, 0], radius = 0.1 }}]
"""


def test_a_held_payload_rests_on_the_floor_as_the_law_of_the_lever_says():
    sim = met.Simulation(scene(LEVER, floor=0, friction=0))
    sim.add_payload("ball", xyz=(0.8, 0, 0), held=True)
    run = sim.run(0.5)
    force = G * (1 * 0.4 + 3 * 0.8) / 1.0
    print(run["collision.mean_force"][-1], force)
    assert run["collision.mean_force"][-1] == pytest.approx(force, rel=1e-4)
    assert run["grapple1.force.z"][-1] == pytest.approx(force - 3 * G, rel=1e-3)

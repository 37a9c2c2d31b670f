"""Hand flying slows, and stops short of structure."""

import numpy as np
import pytest

import met_gui as met
from met_gui.collision.shapes import arm_length
from met_gui.features.cartesian.readback import hand_speeds
from met_gui.features.cartesian.state import STRUCTURE
from support.arms import BUNDLED, load
from support.runs import vectors

# A point inside structure, a joint that swings the arm into some and which way, and the seconds that either takes.
WAYS = {
    "ssrms": ((-1.0, 4.6, -2.0), "shoulder_yaw", -1, 44.0),
    "srms": ((9.0, -2.5, 3.2), "shoulder_pitch", -1, 40.0),
    "ets7": ((0.3, 0.0, 0.5), "elbow", -1, 16.0),
    "puma560": ((0.45, -0.15, -0.75), "shoulder", -1, 4.0),
    "pa10": (None, "shoulder_pitch", 1, 3.0),
    "phantom": (None, "shoulder", -1, 2.0),
    "planar3": (None, "shoulder", -1, 3.0),
}
STARTS = {"ssrms": (-42, 205, -135, 135, 110, -37, -148)}  # over the truss


def rush(name, how, held=False, guarded=True):
    """Return the simulation, the run in which it heads for structure at full speed, and the seconds of that."""
    arm, (point, joint, sign, seconds) = load(name), WAYS[name]
    q = np.radians(STARTS[name]) if name in STARTS and how != "jog" else arm.home
    model, tool = arm._model, arm.pose(q)[:3, 3]
    sim = met.Simulation(arm, q, step=0.004 if seconds > 10 else 0.001)
    point = np.array(point or (*(0.9 * tool[:2]), model.contact.floor - 0.05 * arm_length(model)))
    if held and model.payloads:
        sim.add_payload(model.payloads[0].name, held=True, known=True)
    elif held:
        sim.add_payload(0.02, (2e-6, 2e-6, 2e-6), held=True, known=True)
    sim.set_guard(guarded)
    if how == "fly":
        sim.fly(hand_speeds(arm._mechanism).linear * (point - tool) / np.linalg.norm(point - tool), duration=seconds)
    elif how == "jog":
        sim.jog(joint, sign * model.joint(joint).drive.rate_limit, seconds)
    else:
        sim.follow(point)
    return sim, sim.run(seconds), seconds


@pytest.mark.parametrize(("how", "held"), [("fly", False), ("follow", True), ("jog", True)])
@pytest.mark.parametrize("name", BUNDLED)
def test_at_full_speed_it_stops_short_and_can_go_back(name, how, held):
    sim, run, seconds = rush(name, how, held)
    arm, clearance = load(name), run["collision.clearance"]
    assert sim.flight.reason == "structure", sim.flight
    assert np.linalg.norm(np.ptp(vectors(run, "tool")[-50:], axis=0)) < 1e-3 * arm_length(arm._model)
    assert not run["collision.force"].any()
    assert 0.0005 < clearance.min() / arm_length(arm._model) < 0.01
    back = vectors(run, "tool")[0] - vectors(run, "tool")[-1]
    if how == "jog":
        sim.jog(WAYS[name][1], -WAYS[name][2] * arm._model.joint(WAYS[name][1]).drive.rate_limit, seconds)
    else:
        sim.fly(back / seconds, duration=seconds)
    run = sim.run(0.25 * seconds)
    assert np.linalg.norm(np.ptp(vectors(run, "tool"), axis=0)) > 0.1 * np.linalg.norm(back)
    assert not run["collision.force"].any()


@pytest.mark.parametrize("how", ["fly", "jog", "follow"])
def test_switched_off_it_does_not_stop(how):
    with pytest.warns(RuntimeWarning) as caught:
        sim, run, _ = rush("pa10", how, guarded=False)
    assert "has hit the floor" in str(caught[0].message)
    assert STRUCTURE not in run["flying.reason"]
    sim.reset()
    assert not sim.flight.guarded


@pytest.mark.parametrize(("name", "joint"), [("pa10", "wrist_roll"), ("puma560", "flange_roll")])
def test_links_that_are_built_close_do_not_slow_it(name, joint):
    turns = []
    for guarded in (True, False):
        sim = met.Simulation(load(name))
        sim.set_guard(guarded)
        sim.jog(joint, -load(name)._model.joint(joint).drive.rate_limit, 0.6)
        turns.append(np.ptp(sim.run(0.6)[f"{joint}.command"]))
    assert turns[0] == pytest.approx(turns[1], rel=0.03)


@pytest.mark.parametrize("held", [False, True])
def test_it_slides_along_the_floor_that_it_has_stopped_at(held):
    sim, _, _ = rush("pa10", "fly", held)
    sim.fly((0.0, 0.1, 0.0), duration=2.0)
    run = sim.run(2.3)
    assert np.ptp(run["tool.y"]) == pytest.approx(0.2, rel=0.1)
    assert run["collision.scene_clearance"].max() < 0.012


@pytest.mark.filterwarnings("ignore:.*floor")
def test_it_backs_out_of_a_touch():
    sim = met.Simulation(load("pa10"))
    sim.set_guard(False)
    sim.fly((0.0, 0.0, -0.2), duration=9.0)
    while not sim.run(0.02)["collision.force"].any():
        assert sim.time < 9.0
    sim.set_guard(True)
    sim.fly((0.0, 0.0, 0.1), duration=1.0)
    assert sim.run(1.0)["collision.scene_clearance"][-1] > 0.05


def test_a_part_that_is_not_yet_the_nearest_is_not_hit():
    """The hand passes the upper arm's hub sideways, and then meets its bar head on."""
    for elbow in np.radians([-125.0, -135.0, -145.0]):
        sim = met.Simulation(load("planar3"), [1.5, elbow, 0.0])
        sim.jog("wrist", -np.pi, 2.0)
        assert not sim.run(2.0)["collision.force"].any()

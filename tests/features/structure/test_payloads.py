import numpy as np
import pytest

import met_gui as met
from support.arms import columns, load
from support.runs import vectors

SATELLITE = {"payload": 400.0, "inertia": (150.0, 200.0, 180.0), "com": (0.1, 0.0, 0.8)}


@pytest.mark.parametrize(("name", "flexible"), [("ets7", None), ("ssrms", True)])
def test_momentum_is_conserved_through_capture_and_release(name, flexible):
    sim = met.Simulation(load(name), base="floating", flexible=flexible)
    sim.add_payload(**SATELLITE, xyz=(0.0, 0.0, 0.1), velocity=(0.01, 0.0, -0.1), spin=(0.02, 0.03, 0.0))
    runs = [sim.run(1.0)]
    sim.grapple()
    runs.append(sim.run(5.0))
    sim.release()
    runs.append(sim.run(1.0))
    for what in ("momentum", "angular_momentum"):
        total = np.vstack([vectors(run, f"system.{what}") for run in runs])
        assert np.abs(total - total[0]).max() < 1e-4 * np.linalg.norm(total[0])
    assert runs[1]["system.energy"][-1] < 0.9 * runs[0]["system.energy"][0]  # a capture is inelastic
    assert 1e-4 < runs[1]["grapple1.gap"].max() < 0.01  # the snare gives
    assert runs[1]["grapple1.gap"][550:].max() < 1e-6
    assert [run["grapple1.holding"][-1] for run in runs] == [0, 1, 0]


def test_a_held_payload_weighs_on_the_arm_and_the_servos_can_be_told():
    arm = load("pa10")
    sim = met.Simulation(arm, solid=False)  # so that it falls freely at the end
    sim.add_payload(3.0, (0.01, 0.01, 0.01), (0.0, 0.0, 0.1), held=True, known=True)
    run = sim.run(1.0)
    centre = arm.pose(arm.home)[:3, :3] @ (0.0, 0.0, 0.1)
    load_ = np.append((0.0, 0.0, -3 * 9.81), np.cross(centre, (0.0, 0.0, -3 * 9.81)))
    needed = arm.inverse_dynamics(arm.home, np.zeros(7), np.zeros(7), {arm.tool: load_})
    assert columns(run, arm, "torque")[-1] == pytest.approx(needed, abs=1e-6)
    assert np.append(vectors(run, "grapple1.force")[-1], vectors(run, "grapple1.moment")[-1]) == pytest.approx(
        load_, abs=1e-6
    )
    sim.release()
    height = sim.run(0.5)["payload1.z"]
    assert height[0] - height[-1] == pytest.approx(9.81 * 0.499**2 / 2, abs=1e-6)


def test_a_held_payload_moves_as_a_link_of_that_mass_would():
    from dataclasses import replace

    from met_gui.model.geometry import IDENTITY
    from met_gui.model.manipulator import Joint, Link

    model = load("ssrms")._model
    body = next(payload for payload in model.payloads if payload.mass == 20_000)
    link, origin = next(((f.link, f.origin) for f in model.frames if f.name == model.tool), (model.tool, IDENTITY))
    merged = replace(
        model,
        links=(*model.links, Link("load", body.mass, body.com, body.inertia)),
        joints=(*model.joints, Joint("load", "fixed", link, "load", origin)),
    )
    sims = met.Simulation(met.Arm(merged)), met.Simulation(load("ssrms"))
    sims[1].add_payload(body.name, held=True)
    for sim in sims:
        sim.set_target("shoulder_pitch", model.home[2] + 0.02)
    as_link, held = (vectors(sim.run(20.0), "tool") for sim in sims)
    assert np.ptp(as_link, axis=0).max() > 0.1
    assert held == pytest.approx(as_link, abs=2e-3)


def test_two_arms_carry_one_payload_and_share_its_weight():
    arm = load("two_arms")
    sim, payload = met.Simulation(arm), arm._model.payloads[0]
    sim.add_payload(payload.name, frame="left_tool", parked=True)
    assert np.ptp(sim.run(0.2)["payload1.z"]) == 0.0
    for frame in ("left_tool", "right_tool"):
        sim.grapple(frame=frame)
    sim.run(1.0)  # for the grapples to become rigid
    lifted = arm.pose(arm.home, "left_tool"), arm.pose(arm.home, "right_tool")
    q = arm.home
    for pose, frame in zip(lifted, ("left_tool", "right_tool"), strict=True):
        pose[2, 3] += 0.03
        q = arm.solve_ik(pose, q, frame).q
    sim.move(dict(zip(arm.joints, q, strict=True)))
    run = sim.run(2.0)
    assert run["payload1.z"][-1] - run["payload1.z"][0] == pytest.approx(0.03, abs=1e-3)
    assert run["grapple1.force.z"][-1] + run["grapple2.force.z"][-1] == pytest.approx(-9.81 * payload.mass, rel=1e-3)
    assert max(run["grapple1.gap"].max(), run["grapple2.gap"].max()) < 1e-6


def test_a_grapple_out_of_reach_is_refused_by_name_and_changes_nothing():
    sim = met.Simulation(load("ets7"))
    with pytest.raises(met.MetError, match="there is no payload"):
        sim.grapple()
    name = sim.add_payload(**SATELLITE, xyz=(0.0, 0.0, 0.5))
    with pytest.raises(met.MetError, match=r"payload1 is out of reach: it is 0.5 m away"):
        sim.grapple(name)
    with pytest.raises(met.MetError, match="payload1 is not held"):
        sim.release(name)
    run = sim.run(0.1)
    assert not run["grapple1.holding"].any()
    assert [event.text for event in run.events] == ["Add 400 kg as payload1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1.0, (1, 1, 1)), "mass"),
        ((1.0,), "inertia about every axis"),
        ((1.0, (1, 1, 3)), "no body has this inertia"),
        ((1.0, [[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]), "not symmetric"),
        ((1.0, (1, 1)), "3×3 tensor"),
        ((1.0, (1, 1, "a")), "numbers"),
        (("moon",), "unknown payload"),
    ],
)
def test_an_impossible_payload_is_refused(arguments, message):
    with pytest.raises(met.MetError, match=message):
        met.Simulation(load("ets7")).add_payload(*arguments)


def test_sixteen_payloads_come_and_go_and_a_reset_clears_them():
    sim, numbers = met.Simulation(load("ets7")), np.arange(1, 17)
    names = [sim.add_payload(10.0 * k, (1, 1, 1), xyz=(2 * k, 0, 1), velocity=(k, 0, 0)) for k in numbers]
    with pytest.raises(met.MetError, match="all in use"):
        sim.add_payload(1.0, (1, 1, 1))
    sim.remove_payload(names[1])
    run = sim.run(0.1)
    assert [run[f"{name}.mass"][-1] for name in names] == [10, 0, *(10 * numbers[2:])]
    assert np.linalg.norm(vectors(run, "system.momentum")[-1]) == pytest.approx(10 * (numbers @ numbers - 4))
    sim.reset()
    assert not vectors(sim.run(0.1), "system.momentum").any()

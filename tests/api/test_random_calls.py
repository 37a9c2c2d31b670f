"""Whatever valid calls come in whatever order, MET simulates them or refuses them by name."""

from dataclasses import replace

import numpy as np
import pytest

import met_gui as met
from met_gui.engine.facts import Runaway
from met_gui.model.drive import Drive, Gearbox
from met_gui.model.geometry import Placement
from met_gui.model.manipulator import Joint, Link, Manipulator, with_freedoms
from met_gui.servo.defaults import complete
from support.arms import chain, flywheel, load
from support.random_calls import ARMS, Caller

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_sound(run, seconds, story=()):
    assert not [event.text for event in run.events if isinstance(event.facts, Runaway)], "\n".join(story)
    assert len(run.time) == round(seconds * 1000)
    assert np.isfinite(run.telemetry.rows).all()


@pytest.mark.parametrize("name", ARMS)
def test_random_calls_raise_only_met_errors_and_stay_finite(name, tmp_path):
    accepted = 0
    for seed in range(6):
        caller = Caller(name, (ARMS.index(name), seed), tmp_path)
        for _ in range(30):
            caller.call()
            seconds = caller.pick([0.0, 0.01, 0.3, 1.0])
            run = caller.sim.run(seconds)
            if any("the step is too long" in event.text for event in run.events):
                # A constraint has torn loose in a crash. The fault says so, and the run may end at its last good state.
                assert np.isfinite(run.telemetry.rows).all()
                break
            assert_sound(run, seconds, caller.made)
        accepted += sum(not each.endswith("refused") for each in caller.made)
    assert accepted > 60


def random_model(rng):
    """A short chain whose links may have no mass or no inertia, on joints that may be passive or have backlash."""
    links, joints = [Link("link0")], []
    for k in range(rng.integers(1, 5)):
        mass = rng.choice([0.0, 1.0, 1.0])
        inertia = (*[0.01 * mass * rng.integers(2)] * 3, 0.0, 0.0, 0.0)
        links.append(Link(f"link{k + 1}", mass, tuple(0.2 * rng.integers(2, size=3)), inertia))
        kind = rng.choice(["revolute", "revolute", "prismatic", "spherical"])
        passive = kind == "spherical" or rng.random() < 0.25
        gearbox = Gearbox(50.0, 5e3, 1.0, 1e-3) if not passive and rng.random() < 0.6 else Gearbox()
        place, axis = Placement(tuple(0.3 * rng.integers(2, size=3))), tuple(np.eye(3)[rng.integers(3)])
        joint = Joint(f"joint{k}", str(kind), f"link{k}", f"link{k + 1}", place, axis, passive=bool(passive))
        joints.append(with_freedoms(joint if passive else replace(joint, drive=Drive(gearbox=gearbox))))
    return Manipulator("random", tuple(links), tuple(joints), links[-1].name)


@pytest.mark.parametrize("seed", range(40))
def test_random_models_with_massless_links_are_simulated_or_refused(seed):
    rng = np.random.default_rng(seed)
    arm = met.Arm(complete(random_model(rng)))
    try:
        sim = met.Simulation(arm)
    except met.MetError as refusal:
        assert "joint" in str(refusal)  # noqa: PT017
        return
    sim.move({joint.name: 0.2 for joint in arm._model.moving_joints if not joint.passive})
    assert_sound(sim.run(0.5), 0.5)
    try:
        sim.push(force=(0.1, 0.1, 0.1), moment=(0.01, 0.01, 0.01), duration=0.1)
    except met.MetError as refusal:
        assert "joint" in str(refusal)  # noqa: PT017
    assert_sound(sim.run(0.3), 0.3)


def test_a_massless_link_crosses_its_backlash_and_then_winds_up_its_gear(tmp_path):
    (tmp_path / "arm.toml").write_text("""format = 1
gravity = [0, 0, 0]
link = [{ name = "base" }, { name = "flag" }]
[[joint]]
name = "wrist"
parent = "base"
child = "flag"
gearbox = { ratio = 50, stiffness = 5e3, backlash_rad = 0.001 }
""")
    sim = met.Simulation(met.load(tmp_path / "arm.toml"))
    sim.set_mode("wrist", "brake")
    for moment in (1e-4, -1e-4):
        sim.push(moment=(0, 0, moment))
        run = sim.run(0.2)
        twist = run["wrist.position"][-1] - run["wrist.motor_position"][-1]
        assert twist == pytest.approx(np.sign(moment) * 0.0005 + moment / 5e3, abs=1e-9)


def test_a_falling_base_hangs_from_the_tool_on_the_floor_of_the_ball_s_room():
    sim = met.Simulation(load("pa10"), solid=False)
    sim.set_base("floating", mass=1000, inertia=(500, 500, 500))
    sim.add_ball()
    run = sim.run(3.0)
    assert_sound(run, 3.0)
    assert not [event for event in run.events if event.kind == "fault"]
    assert abs(run["tool.z"][-1]) < 0.05
    assert run["system.energy"][-1] < run["system.energy"][0]


def test_a_room_that_the_rail_drags_the_tool_through_is_removed_with_a_fault():
    sim = met.Simulation(load("pa10"), base="rail", solid=False)
    sim.add_ball()
    sim.move_base(5.0)
    run = sim.run(20.0)
    assert_sound(run, 20.0)
    assert ["more than the step can follow" in event.text for event in run.events if event.kind == "fault"] == [True]
    assert (run["ball.present"][0], run["ball.present"][-1]) == (1, 0)


def test_a_run_too_large_for_memory_is_refused_before_it_begins(monkeypatch):
    import psutil

    sim, memory = met.Simulation(load("puma560")), psutil.virtual_memory()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory._replace(available=2**28))
    with pytest.raises(met.MetError, match="not enough memory"):
        sim.run(1000.0)
    assert sim.time == 0.0
    assert len(sim.run(60.0).time) == 60_000


def test_an_allocation_that_fails_is_a_refusal(monkeypatch):
    def refuse(*arguments, **options):
        raise MemoryError

    sim = met.Simulation(load("puma560"))
    monkeypatch.setattr(np, "empty", refuse)
    with pytest.raises(met.MetError, match="not enough memory"):
        sim.run(1.0)


def test_a_push_that_no_step_could_follow_is_refused_by_the_joint_s_name():
    with pytest.raises(met.MetError, match=r"would accelerate \w+ at .* cannot follow"):
        met.Simulation(load("puma560")).push(force=(1e9, 0, 0))


@pytest.mark.parametrize(("rate", "too_fast"), [(300.0, False), (3000.0, True)])
def test_a_joint_that_turns_too_far_for_the_sub_steps_is_a_fault(rate, too_fast):
    sim = met.Simulation(flywheel(), step=0.01)
    sim.set_rates({"axle": rate})
    faults = [event.text for event in sim.run(0.1).events if event.kind == "fault"]
    assert ["the step is too long" in text for text in faults] == [True] * too_fast


def test_an_arm_that_whirls_keeps_its_energy():
    arm = chain(3)
    sim = met.Simulation(arm, gravity=(0, 0, 0))
    for joint in arm.joints:
        sim.set_mode(joint, "limp")
    sim.set_rates(dict.fromkeys(arm.joints, 300.0))
    energy = sim.run(1.0)["system.energy"]
    assert np.ptp(energy) < 1e-3 * energy[0]

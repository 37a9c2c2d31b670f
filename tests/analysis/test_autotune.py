import math
from dataclasses import replace

import numpy as np
import pytest
from analysis.linear_arms import linear_arm
from typer.testing import CliRunner

import met_gui as met
from met_gui.analysis.autotune.search import autotune
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.gains import read_gain_sets, switch_commands
from met_gui.cli import app
from met_gui.errors import CancelledError
from met_gui.model.presets import PRESETS
from met_gui.model.structure import Payload
from support.arms import BUNDLED, columns, flywheel, load, pendulum
from support.command_line import met_here as command_line
from support.robot_data import example_urdf


def assert_meets_default(loop):
    assert loop.stable
    assert loop.phase_margin >= 45
    assert min(loop.gain_margin, loop.lower_gain_margin) >= 8


def overshoot(arm, joint, size, seconds=2.0):
    sim, index = met.Simulation(arm, solid=False), arm.joints.index(joint)
    target = float(np.clip(arm.home[index] + size, *arm.limits[index]))
    sim.set_target(joint, target)
    run = sim.run(seconds)
    return met.step_metrics(run.time, run[f"{joint}.position"], target).overshoot


@pytest.mark.parametrize("name", [*BUNDLED, "panda", "ur5"])
def test_the_default_is_met_at_home_and_in_poses_that_the_tuner_never_saw(name):
    arm = load(name if name in BUNDLED else example_urdf(name))
    sim = met.Simulation(arm)
    result = sim.autotune()
    assert not any(tuning.shortfalls for tuning in result.joints.values()), str(result)
    assert result.met == (name not in ("ssrms", "srms")), str(result)
    tuned = sim.tuned_arm()
    for payload in arm._model.payloads:  # each is served by these gains, or by another set
        served = sim
        if payload.name not in result.covers:
            served = met.Simulation(tuned)
            assert payload.name in result.shortfalls[0]
            (gains,) = (gains for title, gains in result.other_sets.items() if payload.name in title)
            served._engine.submit(*switch_commands(gains))
        for joint in arm.joints:
            assert_meets_default(served.loop_response(joint, payload=payload.name))
    braked = met.Simulation(tuned)
    for joint in arm.joints[:: 1 if name in BUNDLED else 3]:
        worse = max(overshoot(tuned, joint, size, 20.0 if "srms" in name else 1.5) for size in (0.1, -0.1))
        assert worse <= 25.0
        for other in arm.joints:
            braked.set_mode(other, "position" if other == joint else "brake")
        assert_meets_default(braked.loop_response(joint))
    lower, upper = arm.limits.clip(-10.0, 10.0).T
    poses = np.random.default_rng(99).uniform(lower, upper, (4, len(lower)))
    for q in (arm.home, *poses):
        for joint in arm.joints:
            assert_meets_default(sim.loop_response(joint, q=q))
    if name not in ("ssrms", "srms"):  # there, the links' ringing limits the speed before the margins do
        assert all(tuning.after.margins.gain_margin < 10 for tuning in result.joints.values())

    target = arm.home + 0.1 * (poses[0] - arm.home)
    sim = met.Simulation(tuned)
    sim.move(dict(zip(arm.joints, target, strict=True)))
    sim.run(60.0 if name in ("ssrms", "srms") else 4.0)
    rest = sim.run(1.0)
    limits = [joint.drive.effort_limit for joint in arm._model.moving_joints]
    assert np.abs(columns(rest, arm, "target") - columns(rest, arm, "position")).max() < 1.5e-3
    assert (np.ptp(columns(rest, arm, "torque"), axis=0) < 0.01 * np.array(limits)).all()


def test_one_joint_is_tuned_from_unstable_gains_and_can_be_taken_back():
    sim = met.Simulation(load("planar3"))
    sim.set_gains("elbow", kd=1e4)
    before = {joint: sim.gains(joint) for joint in ("shoulder", "elbow")}
    result = sim.autotune("elbow")
    tuning = result.joints["elbow"]
    assert (result.met, tuning.before.margins.stable, tuning.before.trial.passed) == (True, False, False)
    assert sim.gains("shoulder") == before["shoulder"]
    assert_meets_default(sim.loop_response("elbow"))
    for name, tuning in result.joints.items():
        sim.set_gains(name, **tuning.before.settings)
    assert sim.gains("elbow") == before["elbow"]


def test_the_margins_hold_with_each_payload():
    sim, payload = (
        met.Simulation(load("planar3"), gravity=(0, 0, 0)),
        Payload(20.0, (0.2, 0, 0), (0.5, 0.5, 0.5, 0, 0, 0)),
    )
    sim.autotune()
    assert sim.loop_response("wrist", payload=payload).phase_margin < 45
    assert sim.autotune(payloads=[payload]).met
    for joint in ("shoulder", "elbow", "wrist"):
        assert_meets_default(sim.loop_response(joint, payload=payload))
        assert_meets_default(sim.loop_response(joint))


@pytest.mark.parametrize("servo", [{"delay": 0.01}, {"sample_hz": 100.0}, {"feedforward": 0.0}, {"lowpass_hz": 40.0}])
def test_slow_and_delayed_servos_are_tuned(servo):
    result = met.Simulation(linear_arm("planar3", **servo)).autotune()
    assert result.met, str(result)


def test_a_resonance_behind_a_delay_gets_a_notch_that_it_needs():
    gearbox = {"stiffness": 1.5e5, "damping": 2.0}
    sim = met.Simulation(flywheel(2.0, motor={"inertia": 0.5}, gearbox=gearbox, delay=0.004))
    result = sim.autotune()
    assert result.met, str(result)
    resonance = np.sqrt(1.5e5 * (1 / 2.0 + 1 / 0.5)) / (2 * np.pi)
    assert result.joints["axle"].after.settings["notch_hz"] == pytest.approx(resonance, rel=0.05)
    sim.set_gains("axle", notch_hz=0.0)
    assert not sim.loop_response("axle").stable


def test_gains_that_would_buzz_on_a_coarse_encoder_are_turned_down():
    def tuned(encoder_step):
        sim = met.Simulation(flywheel(2.0, drive={"effort_limit": 50.0}, encoder_step=encoder_step))
        return sim, sim.autotune()

    (exact, _), (coarse, result) = tuned(0.0), tuned(3e-4)
    assert result.met, str(result)
    assert "quiet" in result.joints["axle"].limited_by
    assert coarse.gains("axle")["kp"] < 0.5 * exact.gains("axle")["kp"]
    coarse.move({"axle": 0.1234})
    coarse.run(5.0)
    assert np.ptp(coarse.run(2.0)["axle.torque"]) < 0.5


def cascade(inertia=2.0, limit=50.0, **servo):
    sim = met.Simulation(
        flywheel(inertia, drive={"effort_limit": limit}, motor={"coulomb": (0.02, 0.02)}, kp=1.0, kd=1.0)
    )
    sim.set_gains("axle", **{"law": "cascade", "dead_band": 2e-4} | servo)
    return sim


@pytest.mark.parametrize("allowed", [5.0, 25.0])
def test_the_worse_direction_is_reported_and_is_within_what_is_asked(allowed):
    sim = met.Simulation(pendulum(effort_limit=16.0))  # its weight helps one way and hinders the other
    result = sim.autotune(overshoot=allowed)
    assert result.met, str(result)
    up, down = (overshoot(sim.tuned_arm(), "pivot", size, 5.0) for size in (0.1, -0.1))
    assert abs(up - down) > 0.5
    assert result.joints["pivot"].after.trial.step_overshoot == pytest.approx(max(up, down), abs=0.1)
    assert max(up, down, sim.loop_response("pivot").step.overshoot) <= allowed


def test_a_cascade_is_tuned_in_its_own_gains_and_each_loop_keeps_the_margins():
    sim = cascade(sample_hz=4000.0, delay=0.0006, rate_source="encoder")
    result = sim.autotune()
    assert result.met, str(result)
    assert sim.gains("axle")["law"] == "cascade"
    assert {"position_gain", "rate_gain", "rate_integral_gain"} <= set(result.gains["axle"]) - {"kp"}
    for name, least in result.joints["axle"].after.margins.loops.items():
        assert_meets_default(loop := sim.loop_response("axle", name))
        assert least.phase_margin == pytest.approx(loop.phase_margin)
    assert all(words in str(result) for words in ("position_gain", "velocity loop", "position loop"))


def test_the_trials_wait_for_a_cascade_with_a_low_velocity_limit():
    assert cascade(velocity_limit=0.02).autotune().met


def test_the_counts_of_a_coarse_encoder_never_saturate_the_motor():
    sim = cascade(0.05, 5.0, sample_hz=8000.0, encoder_step=math.tau / 1024, dead_band=math.tau / 1024)
    assert sim.autotune().met
    sim.move({"axle": 1.0})
    assert np.abs(sim.run(8.0)["axle.demand"]).max() < 0.5 * 5.0
    assert sim.run(1.0)["axle.position"][-1] == pytest.approx(1.0, abs=0.02)


@pytest.mark.parametrize("preset", ["odrive", "moteus", "mit", "ros2_control"])
def test_a_preset_keeps_its_structure_and_ranges(preset):
    sim = met.Simulation(flywheel(0.02, drive={"effort_limit": 40.0}, kp=1.0, kd=0.1))
    sim.set_gains("axle", preset=preset)
    result = sim.autotune()
    assert result.met, str(result)
    gains, drive = result.gains["axle"], PRESETS[preset]
    assert "notch_hz" not in gains
    assert all(value <= drive.highest(name) for name, value in gains.items())
    assert_meets_default(sim.loop_response("axle"))


def test_met_tune_saves_a_set_for_a_payload_that_needs_its_own(tmp_path):
    model = flywheel(0.1, drive={"effort_limit": 50.0}, kp=1.0, kd=1.0)._model
    drum = Payload(5.0, inertia=(100.0, 100.0, 100.0, 0.0, 0.0, 0.0), name="Drum")
    met.Arm(replace(model, payloads=(drum,))).save(tmp_path / "wheel.toml")
    result = CliRunner().invoke(app, ["tune", str(tmp_path / "wheel.toml"), "--sets", str(tmp_path / "sets.toml")])
    assert (result.exit_code, "The gains cover the bare arm." in result.stdout) == (1, True), result.output
    sim, sets = met.Simulation(met.load(tmp_path / "wheel.toml")), read_gain_sets(tmp_path / "sets.toml")
    for name, serves_the_drum in (("Tuned", False), ("Drum", True)):
        sim._engine.submit(*switch_commands(sets[name]))
        assert (sim.loop_response("axle", payload="Drum").phase_margin >= 45.0) == serves_the_drum
    sim.add_payload("Drum", held=True)
    sim.run(0.01)
    held = sim.autotune()
    assert ("Drum" in held.covers, list(held.other_sets)) == (True, ["No payload"])


def test_an_impossible_margin_is_named_with_its_cause():
    sim = met.Simulation(flywheel(2.0, delay=0.02))
    result = sim.autotune(phase_margin=100.0)
    assert not result.met
    (shortfall,) = result.shortfalls
    assert "phase margin" in shortfall
    assert "lags by 20.5 ms" in shortfall
    assert sim.loop_response("axle").gain_margin >= 8


def test_a_motor_too_weak_for_its_load_is_blamed_not_the_gains():
    sim = met.Simulation(load("planar3"))
    sim.set_effort_limit("shoulder", 0.5)
    result = sim.autotune("shoulder")
    assert not result.met
    assert "raise its effort limit" in result.shortfalls[0]


def test_gains_stay_when_another_loop_is_unstable():
    sim = met.Simulation(load("planar3"))
    sim.set_gains("wrist", kd=1e3)
    before = sim.gains("shoulder")
    result = sim.autotune("shoulder")
    assert (result.met, result.usable, result.gains) == (False, False, {})
    assert "another joint's loop" in result.shortfalls[0]
    assert sim.gains("shoulder") == before


def test_progress_runs_to_the_end_and_can_cancel():
    point, shares = OperatingPoint.of(met.Simulation(flywheel())._engine), []
    autotune(point, progress=shares.append)
    assert (min(shares), shares[-1]) == (0.0, 1.0)
    assert (np.diff(shares) > -1e-9).all()

    def cancel(share):
        if share > 0.5:
            raise CancelledError

    with pytest.raises(CancelledError):
        autotune(point, progress=cancel)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"joints": "axel"}, "did you mean 'axle'"),
        ({"joints": []}, "no joint"),
        ({"phase_margin": -5}, "phase margin"),
        ({"overshoot": -1}, "overshoot"),
        ({"payloads": 3.0}, "as a list"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(met.MetError, match=message):
        met.Simulation(flywheel()).autotune(**arguments)


def test_met_tune_saves_the_model_and_reports_by_its_status(tmp_path):
    out = tmp_path / "tuned.toml"
    result = CliRunner().invoke(app, ["tune", "planar3", "--out", str(out)])
    assert result.exit_code == 0, result.output
    loop = met.Simulation(met.load(out)).loop_response("elbow")
    assert_meets_default(loop)
    assert loop.bandwidth > 2 * met.Simulation(load("planar3")).loop_response("elbow").bandwidth

    result = command_line("tune", "planar3", "--out", out)
    assert (result.returncode, "--overwrite" in result.stderr) == (2, True)
    before = out.read_text()
    result = CliRunner().invoke(app, ["tune", "planar3", "--joint", "wrist", "--out", str(out), "--overwrite"])
    assert (result.exit_code, out.read_text() != before) == (0, True)
    result = CliRunner().invoke(app, ["tune", "planar3", "--joint", "shoulder", "--phase-margin", "150"])
    assert (result.exit_code, "NOT met" in result.stdout) == (1, True)

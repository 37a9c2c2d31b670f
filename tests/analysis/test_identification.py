import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.interpolate import interp1d
from typer.testing import CliRunner

import met_gui as met
from met_gui.analysis.identification.excitation import STEP
from met_gui.analysis.identification.result import with_error
from met_gui.cli import app
from met_gui.dynamics.batch_rnea import BodyMotions
from met_gui.engine.commands import Move, SetSignal
from met_gui.model.estimates import as_estimates, with_estimate_notes
from met_gui.model.structure import Payload
from support.arms import flywheel, load
from support.rig_logs import VALUES, excited, ignorant, rig_columns, true_values, write_log

WHEEL = {"inertia": 1.0, "viscous": 4.0, "coulomb": (2.5, 1.5)}
ROUGH = {"steps": (0.001, 0.003), "counts": 2**14, "noise": 0.02, "skew": 0.01}


def wheel(inertia=2.0, **servo):
    return flywheel(inertia, motor=WHEEL, limits=(-3.0, 3.0), **servo or {"kp": 9000.0, "kd": 300.0, "ki": 4e4})


@cache
def wheel_run():
    return excited(wheel(), 12.0)


@cache
def puma_run():
    return excited(load("puma560"), 12.0)


@pytest.fixture
def logged(tmp_path):
    return lambda columns: met.read_log(write_log(tmp_path / "rig.csv", columns))


def exact_columns(position, seconds=12.0):
    """The wheel's log by its equation, with no simulation."""
    time = np.arange(0.0, seconds, 0.002)
    q = position(time)
    v = np.gradient(q, time)
    noise = np.random.default_rng(0).normal(0.0, 0.05, len(time))
    torque = 3.0 * np.gradient(v, time) + 4.0 * v + 2.0 * np.sign(v) + 0.5 + noise
    return {"time [s]": time, "axle.position [rad]": q, "axle.torque [N*m]": torque}


def two_tones(time):
    return 0.5 * np.sin(2.0 * time) + 0.1 * np.sin(7.3 * time)


def changed(quantity, change):
    return lambda columns: {k: change(v) if quantity in k else v for k, v in columns.items()}


def assert_found(found, arm, within, joints=None):
    for name in joints or found.joints:
        joint, truth = found.joints[name], true_values(arm, name)
        assert not joint.unexcited, found.remarks
        for value in VALUES:
            scale = truth["coulomb" if value == "offset" else value]
            assert getattr(joint, value) == pytest.approx(truth[value], abs=within * scale + 1e-3), (name, value)


@pytest.mark.parametrize("name", ["puma560", "ssrms", "phantom"])
def test_the_recursion_on_arrays_agrees_with_the_compiled_one(name):
    arm = load(name)
    q, v, a = np.random.default_rng(0).uniform(-1.0, 1.0, (3, len(arm.joints), 4))
    expected = np.array([arm.inverse_dynamics(*state) for state in zip(q.T, v.T, a.T, strict=True)]).T
    assert BodyMotions(arm._mechanism, q, v, a).efforts() == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_a_rough_log_gives_every_drive_and_the_skew(logged):
    arm = load("puma560")
    found = met.identify(ignorant(arm), logged(rig_columns(puma_run(), **ROUGH)))
    assert_found(found, arm, 0.05)
    assert found.skew == pytest.approx(0.01, abs=5e-4)
    assert not found.simulated
    assert not found.joints["shoulder"].takes_scale_on_trust
    for name in arm.joints:
        assert true_values(found.arm, name) == pytest.approx({v: getattr(found.joints[name], v) for v in VALUES})


def test_error_bars_hold_about_as_often_as_they_claim(logged):
    scores, truth = [], true_values(wheel(), "axle")
    for seed in range(25):
        found = met.identify(wheel(), logged(rig_columns(wheel_run(), seed, **ROUGH))).joints["axle"]
        scores += [abs(getattr(found, value) - truth[value]) / found.errors[value] for value in VALUES]
    assert 0.5 < np.mean(np.array(scores) < 1) < 0.85
    assert np.mean(np.array(scores) < 2) > 0.87


@pytest.mark.parametrize(
    ("name", "joint", "amplitude", "frequency", "gravity"),
    [
        ("puma560", "shoulder", 0.1, 1.0, None),
        ("pa10", "elbow", 0.2, 0.5, (0, 0, -2)),
        ("ssrms", "elbow", 0.02, 0.1, None),
    ],
)
def test_its_own_run_is_called_a_simulation(name, joint, amplitude, frequency, gravity):
    sim = met.Simulation(load(name), gravity=gravity)
    sim._engine.submit(SetSignal(joint, "sine", amplitude, frequency))
    found = met.identify(ignorant(load(name)), sim.run(3 / frequency))
    assert_found(found, load(name), 0.01, [joint])
    assert found.simulated
    assert "own simulation" in found.remarks[0]
    assert "own simulation" in found.arm._model.provenance[-1].source


def test_a_payload_is_found_with_the_drives(logged):
    arm = load("puma560")
    load_ = Payload(2.0, (0.03, -0.02, 0.1), (0.003, 0.003, 0.003, 0.0, 0.0, 0.0), name="block", held=True)
    run = excited(met.Arm(replace(arm._model, payloads=(load_,))), 12.0)
    found = met.identify(ignorant(arm), logged(rig_columns(run, noise=0.01)), payload=True)
    assert found.payload.mass == pytest.approx(2.0, rel=0.01)
    assert found.payload.com == pytest.approx(load_.com, abs=0.002)
    assert_found(found, arm, 0.03)
    assert met.compare(found.arm, logged(rig_columns(run))).joints["elbow"].torque_error < 0.02
    assert met.identify(arm, logged(rig_columns(puma_run(), noise=0.01)), payload=True).payload is None


@pytest.mark.parametrize(
    "gains",
    [
        {"kp": 9000.0, "ki": 4e4, "kd": 300.0, "rate_feedforward": 1.0},
        {"position_gain": 25.0, "rate_gain": 300.0, "rate_integral_gain": 1500.0, "rate_feedforward": 0.0},
    ],
)
def test_the_drives_gains_are_found_on_request(gains, logged):
    law = {} if "kp" in gains else {"law": "cascade", "kp": None, "ki": None, "kd": None}
    log = logged(rig_columns(excited(wheel(**gains, **law), 8.0), steps=(0.001, 0.001), noise=0.005))
    guess = wheel(**dict.fromkeys(gains, 1.0), **law)
    assert met.identify(guess, log).joints["axle"].gains is None
    found = met.identify(guess, log, gains=True)
    assert found.joints["axle"].gains.values == pytest.approx(gains, rel=0.04)
    assert met.Simulation(found.arm).gains("axle").items() >= found.joints["axle"].gains.values.items()
    for gain, value in found.joints["axle"].gains.values.items():  # so the entry stays true after tuning
        assert f"{gain} = {value:.5g}" in found.arm._model.provenance[-1].source


def test_a_rotor_that_would_be_negative_gives_no_values(logged):
    with pytest.raises(met.MetError, match=r"only 0\.75 .* negative rotor.* scale .* too heavy"):
        met.identify(wheel(4.0), logged(exact_columns(two_tones)))


@pytest.mark.parametrize(("links", "drift"), [(3.05, 0.0), (2.0, 2.0)])
def test_the_residual_is_that_of_the_values_shown(links, drift, logged):
    columns = exact_columns(lambda time: drift * time + two_tones(time))
    found = met.identify(flywheel(links, motor={"coulomb": (7.0, 7.0)}), logged(columns)).joints["axle"]
    time, q, torque = columns.values()
    v = np.gradient(q, time)
    left = torque - (links + found.inertia) * np.gradient(v, time) - found.viscous * v
    left -= found.coulomb * np.sign(v) + found.offset
    assert found.inertia == pytest.approx(max(3.0 - links, 0.0), rel=0.01)
    assert found.residual == pytest.approx(np.linalg.norm(left) / np.linalg.norm(torque), rel=0.15)


def test_a_scale_that_cannot_be_told_from_a_rough_model_is_remarked_on(logged):
    columns = exact_columns(two_tones)
    found = met.identify(wheel(), logged(columns))
    assert (found.remarks, found.joints["axle"].takes_scale_on_trust) == ([], True)
    with pytest.raises(met.MetError, match=r"5 times the model's whole inertia.* scale"):
        met.identify(wheel(), logged(changed("torque", lambda v: 5 * v)(columns)))
    assert "torque's scale" in met.identify(wheel(), logged(changed("torque", lambda v: 2 * v)(columns))).remarks[0]
    light = flywheel(3.0 / 45, drive={"effort_limit": 100.0})
    assert "torque's scale" in met.identify(light, logged(changed("torque", lambda v: v / 45)(columns))).remarks[0]


def test_each_joint_with_a_wrong_scale_keeps_its_values(logged):
    columns = changed("_roll.torque", lambda v: v / 5)(rig_columns(puma_run(), noise=0.01))
    found = met.identify(load("puma560"), logged(columns))
    assert_found(found, load("puma560"), 0.03, ["waist", "shoulder", "elbow"])
    for name in ("wrist_roll", "flange_roll"):
        assert found.joints[name].unexcited == VALUES
        assert "torque's scale" in found.joints[name].remarks[0]


def stuck(rows, at=None):
    def spoil(values):
        values = values.copy()
        values[rows] = values[rows.start] if at is None else at
        return values

    return changed("position", spoil)


def dead(rows, values):
    def spoil(torque):
        torque = torque.copy()
        torque[rows] = values(torque[rows])
        return torque

    return changed("torque", spoil)


uneven = changed("time", lambda v: v + np.random.default_rng(0).uniform(-5e-5, 5e-5, len(v)))


def held(rows):
    return changed("position", lambda v: np.repeat(np.round(v[::rows], 4), rows)[: len(v)])


@pytest.mark.parametrize(
    ("spoil", "remark"),
    [
        (changed("torque", lambda v: v.clip(-17.0, 19.0)), "clipped"),
        (stuck(slice(2000, 2100)), "freezes"),
        (stuck(slice(2000, 2005), 0.0), "drops out"),
        (stuck(slice(2000, 2200), 0.0), "drops out"),
        (lambda columns: uneven(stuck(slice(2000, 2100))(columns)), "freezes"),
        (dead(slice(2000, 2030), lambda v: 0.0), "drops to zero"),
        (dead(slice(3500, None), lambda v: np.random.default_rng(0).normal(0, 0.05, len(v))), "drops to zero"),
        (dead(slice(2000, 2500), lambda v: v[0]), "freezes while"),
        (held(2), "every 2 rows"),
        (held(10), "every 10 rows"),
        (lambda columns: held(8)(stuck(slice(2000, 2200))(columns)), "freezes"),
    ],
)
def test_samples_that_measure_nothing_are_left_out_and_named(spoil, remark, logged):
    found = met.identify(ignorant(wheel()), logged(spoil(exact_columns(two_tones))))
    assert_found(found, wheel(), 0.02)
    assert found.joints["axle"].residual < 0.05
    assert remark in " ".join(found.remarks)
    assert "Gaps" not in " ".join(found.remarks)


def test_a_torque_that_is_really_zero_while_the_joint_coasts_is_kept(logged):
    time, rate, rates, torques = np.arange(0.0, 12.0, 0.002), 0.0, [], []
    for now in time:
        torques.append(0.0 if 4.4 < now < 4.6 else 12.0 * np.sin(2.0 * now + 1.5) + 8.0 * np.sin(7.3 * now))
        rates.append(rate := rate + 0.002 * (torques[-1] - 4.0 * rate - 2.0 * np.sign(rate) - 0.5) / 3.0)
    columns = {"time [s]": time, "axle.position [rad]": 0.002 * np.cumsum(rates), "axle.torque [N*m]": torques}
    found = met.identify(wheel(), logged(columns))
    assert_found(found, wheel(), 0.05)
    assert not found.remarks


def test_the_error_bars_of_a_clipped_log_allow_for_a_misfit_in_what_is_lost(logged):
    columns = exact_columns(lambda time: 0.8 * np.sin(np.pi * time / 1.5) + 0.2 * np.sin(2 * np.pi * time + 1), 36.0)
    columns["axle.torque [N*m]"] += 1.5 * np.sin(9.0 * columns["axle.position [rad]"])  # the same in each cycle
    whole = met.identify(wheel(), logged(columns)).joints["axle"]
    clipped = met.identify(wheel(), logged(changed("torque", lambda v: v.clip(-29.0, 29.0))(columns))).joints["axle"]
    for value in ("inertia", "viscous"):
        shift = abs(getattr(clipped, value) - getattr(whole, value))
        assert 3.0 * whole.errors[value] < shift < 2.0 * clipped.errors[value] < 0.4 * getattr(whole, value)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [(95.113, 0.12, "95.11 ± 0.12"), (6.5e-7, 1.2e-7, "(6.5 ± 1.2)e-7"), (0.0, 3e-9, "(0.0 ± 3.0)e-9")],
)
def test_a_figure_is_short_whatever_its_size(value, error, text):
    assert with_error(value, error) == text


@pytest.mark.parametrize("steps", [(0.002, 0.002), (0.001, 0.003)])
def test_a_coarse_encoder_is_not_taken_for_a_flaw(steps, logged):
    assert not met.identify(wheel(), logged(rig_columns(wheel_run(), steps=steps, counts=2**11, noise=0.01))).notes


def test_cells_that_were_bridged_are_not_miscounted(logged):
    columns = exact_columns(two_tones)
    columns["axle.torque [N*m]"][::7] = np.nan
    assert not met.identify(wheel(), logged(columns)).remarks


def test_joints_that_depend_on_an_unlogged_position_keep_their_values(logged):
    columns = changed("shoulder.position", lambda v: v * np.nan)(rig_columns(puma_run(), noise=0.01))
    found = met.identify(load("puma560"), logged(columns))
    assert [found.joints[name].unexcited for name in ("waist", "shoulder", "elbow")] == [VALUES] * 3
    assert "depends on shoulder" in " ".join(found.remarks)
    assert_found(found, load("puma560"), 0.03, ["flange_roll"])


def test_a_stand_in_rotor_is_no_ground_for_refusal(logged):
    model = load("puma560")._model
    heavy = {j.name: replace(j.drive, motor=replace(j.drive.motor, inertia=0.01)) for j in model.moving_joints}
    model = with_estimate_notes(model.with_drives({name: as_estimates(heavy[name], ["inertia"]) for name in heavy}))
    (note,) = (note for note in model.notes if note.startswith("No rotor inertia"))
    found = met.identify(met.Arm(model), logged(rig_columns(puma_run())))
    assert_found(found, load("puma560"), 0.03)
    assert note not in found.arm._model.notes
    assert not found.remarks


def test_older_provenance_gives_way_to_what_was_identified(logged):
    log = logged(rig_columns(puma_run()))
    once = met.identify(load("puma560"), log).arm
    entries = [entry.values for entry in met.identify(once, log).arm._model.provenance]
    assert entries == [entry.values for entry in once._model.provenance]
    assert "Gear ratios, rotor inertias and friction, except those identified since" in entries
    assert entries[0] == load("puma560")._model.provenance[0].values


def test_what_is_not_excited_is_named_and_left_alone(logged):
    model = flywheel(2.0, motor={"viscous": 9.0, "coulomb": (7.0, 7.0)})
    found = met.identify(model, logged(exact_columns(lambda time: 2.0 * time + two_tones(time))))
    assert found.joints["axle"].unexcited == ("coulomb", "offset")
    assert math.isinf(found.joints["axle"].errors["coulomb"])
    assert "only one way" in " ".join(found.remarks)
    motor = found.arm._model.joint("axle").drive.motor
    assert (motor.viscous, motor.coulomb) == (pytest.approx(4.0, rel=0.01), (7.0, 7.0))


def test_one_speed_cannot_tell_viscous_from_coulomb_friction():
    drive = {"rate_limit": 0.05, "acceleration_limit": 50.0}
    arm = flywheel(motor={"viscous": 0.4, "coulomb": (1, 1)}, drive=drive, kp=9e3, kd=900.0)
    sim = met.Simulation(arm)
    sim.move({"axle": 1.0})
    sim.run(1.0)
    sim._engine.schedule([(16_000, Move({"axle": -1.0}))])
    found = met.identify(arm, sim.run(30.0))
    assert {"viscous", "coulomb"} <= set(found.joints["axle"].unexcited)
    assert "one speed" in " ".join(found.remarks)


def test_one_sine_does_not_show_the_skew_and_its_error_bars_allow_for_that(logged):
    columns = exact_columns(lambda time: np.sin(3.0 * time))
    columns["axle.position [rad]"] = np.round(columns["axle.position [rad]"], 3)
    columns["axle.torque [N*m]"] = np.roll(columns["axle.torque [N*m]"], 3)
    found = met.identify(wheel(), logged(columns))
    assert math.isinf(found.skew_error)
    assert abs(found.joints["axle"].viscous - 4.0) < 2 * found.joints["axle"].errors["viscous"]


@pytest.mark.parametrize("kind", ["previous", "linear", "cubic"])
def test_a_slow_log_on_a_fine_grid_is_fitted_in_its_own_band(kind, logged):
    columns = rig_columns(wheel_run(), steps=(0.02, 0.02), counts=2**13, noise=0.01)
    slow = columns.pop("time [s]")
    fine = np.arange(slow[0], slow[-1] - 0.01, 0.002) + 1e-6
    columns = {"time [s]": fine} | {name: interp1d(slow, values, kind)(fine) for name, values in columns.items()}
    assert_found(met.identify(ignorant(wheel()), logged(columns)), wheel(), 0.05)


def test_gaps_and_nans_are_left_out_and_counted(logged):
    columns = exact_columns(two_tones)
    columns["axle.torque [N*m]"][1000:1400] = columns["axle.position [rad]"][3000:3300] = np.nan
    columns["axle.position [rad]"][7::97] = np.nan
    columns["axle.position [rad]"][2000], columns["axle.torque [N*m]"][5000] = 2.0, 1e4
    found = met.identify(ignorant(wheel()), logged(columns))
    assert_found(found, wheel(), 0.01)
    assert "Gaps or NaNs" in " ".join(found.remarks)
    assert "glitches: 2" in " ".join(found.remarks)


def with_negative_damping(columns):
    rate = np.gradient(columns["axle.position [rad]"], columns["time [s]"])
    return columns | {"axle.torque [N*m]": columns["axle.torque [N*m]"] - 12.0 * rate}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda columns: {k: v for k, v in columns.items() if "torque" not in k}, "no torque"),
        (changed("torque", np.zeros_like), "zero throughout"),
        (changed("torque", lambda v: np.where(np.arange(len(v)) % 100 < 60, np.nan, v)), "Gaps and NaNs"),
        (changed("torque", np.negative), "sign"),
        (changed("torque", lambda v: v / 100), "unit"),
        (changed("torque", lambda v: np.random.default_rng(0).normal(size=len(v))), "check the units"),
        (changed("torque", lambda v: np.roll(v, 40)), "80 ms out of step"),
        (with_negative_damping, "negative friction"),
        (changed("position", np.zeros_like), "no motion"),
        (changed("position", lambda v: np.random.default_rng(0).normal(0, 1e-4, len(v))), "no motion"),
        (changed("position", np.degrees), "degrees"),
        (lambda columns: {k.replace("axle", "knee"): v for k, v in columns.items()}, "knee"),
        (lambda columns: {k: v[:50] for k, v in columns.items()}, "only 50 samples"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(spoil, cause, logged):
    with pytest.raises(met.MetError, match=cause):
        met.identify(wheel(), logged(spoil(exact_columns(two_tones))))


@pytest.mark.parametrize(
    "spoil",
    [changed("torque", lambda v: v / 60), changed("torque", lambda v: 0.7376 * v), changed("time", lambda v: 1000 * v)],
)
def test_wrong_units_on_a_whole_arm_give_no_numbers(spoil, logged):
    with pytest.raises(met.MetError, match="unit"):
        met.identify(load("puma560"), logged(spoil(rig_columns(puma_run()))))


def test_a_motors_torque_taken_for_the_joints_is_not_called_reversed(logged):
    with pytest.raises(met.MetError, match=r"shoulder is 0\.01\d+ times"):
        met.identify(load("puma560"), logged(changed(".torque", lambda v: v / 60)(rig_columns(puma_run()))))


def test_another_arms_log_is_refused_though_some_joints_share_their_names(logged):
    with pytest.raises(met.MetError, match="another arm"):
        met.identify(load("pa10"), logged(rig_columns(puma_run())))


def test_a_push_in_its_own_run_is_not_taken_for_friction():
    sim = met.Simulation(load("puma560"))
    sim.push(None, (5, 0, 0))
    with pytest.raises(met.MetError, match="pushed"):
        met.identify(load("puma560"), sim.run(1.0))


def test_the_command_saves_a_model_that_says_where_its_values_come_from(tmp_path):
    ignorant(wheel()).save(model := tmp_path / "wheel.toml")
    log, out = write_log(tmp_path / "rig.csv", exact_columns(two_tones)), tmp_path / "fitted.toml"
    result = CliRunner().invoke(app, ["identify", str(model), str(log), "--out", str(out)])
    assert result.exit_code == 0, result.exception
    assert true_values(met.load(out), "axle") == pytest.approx(true_values(wheel(), "axle"), rel=0.01)
    entry = met.load(out)._model.provenance[-1]
    assert entry.status == "identified"
    assert entry.source.startswith("Identified from rig.csv: axle had ")


def test_a_comparison_judges_by_torque_and_tracking(logged):
    columns = rig_columns(wheel_run())
    right, wrong = (met.compare(arm, logged(columns)).joints["axle"] for arm in (wheel(), wheel(5.0)))
    assert max(right.torque_error, right.tracking_error) < 0.03
    assert min(wrong.torque_error, wrong.tracking_error) > 0.3
    assert right.model_tracking == pytest.approx(right.measured_tracking, rel=0.02)
    with pytest.raises(met.MetError, match=r"command of axle is 0\.00\d+ times"):
        met.compare(wheel(), logged(changed("command", lambda v: v / 1000)(columns)))
    del columns["axle.command [rad]"]
    right, wrong = (met.compare(arm, logged(columns)).joints["axle"] for arm in (wheel(), wheel(5.0)))
    assert (right.torque_error < 0.05, wrong.torque_error > 0.3, math.isnan(right.tracking_error)) == (True,) * 3
    del columns["axle.torque [N*m]"]
    with pytest.raises(met.MetError, match="neither a torque nor a command"):
        met.compare(wheel(), logged(columns))


@pytest.mark.parametrize("name", ["puma560", "ssrms", "phantom"])
def test_a_plan_keeps_within_the_limits_and_ends_at_rest_where_it_began(name):
    arm = load(name)
    plan = met.plan_excitation(arm, duration=8.0)
    for joint, positions in plan.positions.items():
        limits, drive = arm._model.joint(joint).limits, arm._model.joint(joint).drive
        assert limits[0] <= positions.min() < positions.max() <= limits[1]
        assert positions[[0, 1, -2, -1]] == pytest.approx(arm.home[arm.joints.index(joint)], abs=1e-5)
        assert np.abs(np.diff(positions)).max() / STEP < 0.72 * drive.rate_limit
        assert np.abs(np.diff(positions, 2)).max() / STEP**2 < 0.72 * drive.acceleration_limit


def test_a_plan_shrinks_to_the_torque_and_leaves_a_limit_that_it_starts_at():
    arm = flywheel(20.0, motor=WHEEL, limits=(0.0, 3.0), drive={"effort_limit": 12.0, "acceleration_limit": 5.0})
    plan = met.plan_excitation(arm, [0.0])
    assert plan.positions["axle"].min() >= 0.0
    assert 2.0 < 21.0 * np.abs(np.diff(plan.positions["axle"], 2)).max() / STEP**2 < 12.0
    assert "within its torque" in plan.notes[0]

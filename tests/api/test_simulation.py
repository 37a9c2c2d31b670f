import math
import subprocess
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import met_gui as met
from support.arms import columns, load
from support.robot_data import example_urdf
from support.waiting import wait_until


@pytest.fixture
def sim():
    with met.Simulation(load("puma560")) as sim:
        yield sim


def simulation_threads():
    return [thread for thread in threading.enumerate() if thread.name == "met-simulation"]


def test_runs_follow_each_other_with_their_own_events(sim):
    sim.set_gains("elbow", kp=900.0)
    first = sim.run(2.0)
    sim.move({"elbow": -1.5})
    second = sim.run(0.5)
    assert_allclose(np.concatenate([first.time, second.time]), np.arange(2500) * 0.001)
    assert [(e.time, e.kind, e.text) for e in first.events] == [(0.0, "command", "Set elbow: kp = 900")]
    assert [(e.time, e.text) for e in second.events] == [(2.0, "Move elbow to -85.9437°")]
    assert sim.gains("elbow")["kp"] == 900.0
    assert not first["loop.lateness"].any()
    assert first.units["elbow.torque"] == "N·m"


def test_commands_work_in_real_time(sim):
    sim.run(1.0)
    sim.start()
    sim.set_gains("elbow", kd=70.0)
    assert sim.gains("elbow")["kd"] == 70.0
    sim.set_target("elbow", -2.0)
    during = sim.run(0.1)
    run = sim.stop()
    assert len(during.time) == 100
    assert run.time[0] == 1.0
    assert during["elbow.command"][0] == -2.0
    assert_array_equal(run["elbow.torque"][np.isin(run.time, during.time)], during["elbow.torque"])
    assert run["elbow.command"][-1] == -2.0
    # The step also passes the rate limit, which is a notice.
    assert [event.kind for event in run.events if event.kind != "notice"] == ["command", "command"]


def test_the_thread_ends_with_the_block_or_with_the_simulation():
    before = len(simulation_threads())
    with met.Simulation(load("planar3")) as sim:
        sim.start()
        sim.start()
        assert len(simulation_threads()) == before + 1
    assert len(simulation_threads()) == before
    sim.start()
    del sim
    wait_until(lambda: len(simulation_threads()) == before)


def test_a_stop_brakes_and_holds_until_cleared_and_forgets_the_move(sim):
    sim.move({"waist": 2.0})
    sim.run(0.5)
    sim.emergency_stop()
    run = sim.run(1.0)
    assert not columns(run, load("puma560"), "torque").any()
    assert not run["waist.rate"][500:].any()
    for refused in (lambda: sim.move({"waist": 0.0}), lambda: sim.set_mode("waist", "limp")):
        with pytest.raises(met.MetError, match="clear the stop"):
            refused()
    sim.clear_stop()
    assert_allclose(sim.run(1.0)["waist.position"], run["waist.position"][-1], atol=1e-6)


def test_a_reset_keeps_the_gains_and_the_stop(sim):
    arm = load("puma560")
    sim.set_gains("elbow", kp=900.0)
    sim.set_fault("elbow", "dead_motor")
    sim.run(1.0)
    sim.emergency_stop()
    sim.reset()
    run = sim.run(0.5)
    assert_array_equal(columns(run, arm, "position")[-1], arm.home)
    assert not run["shoulder.torque"].any()
    sim.clear_stop()
    assert_allclose(columns(sim.run(0.5), arm, "position")[-1], arm.home, atol=1e-9)
    assert sim.gains("elbow")["kp"] == 900.0


def test_a_target_for_a_braked_joint_waits_and_says_so(sim):
    sim.set_mode("elbow", "brake")
    sim.move({"elbow": -2.0})
    run = sim.run(1.0)
    assert not np.ptp(run["elbow.position"])
    assert "once back in position mode" in run.events[-1].text
    sim.set_mode("elbow", "position")
    assert sim.run(3.0)["elbow.position"][-1] == pytest.approx(-2.0, abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda sim: sim.move({"waist": 0.3, "elbw": 0.1}), "unknown joint 'elbw'; did you mean 'elbow'"),
        (lambda sim: sim.move({"waist": 0.3, "elbow": 90}), r"elbow: 90 rad .* out of range; choose .*-225° to 45°"),
        (lambda sim: sim.move([0.1] * 6), "maps joints to positions"),
        (lambda sim: sim.move({"elbow": "0.5"}), "must be a number"),
        (lambda sim: sim.set_target("elbow", math.nan), "elbow cannot be nan"),
        (lambda sim: sim.set_target(2, 0.1), "unknown joint 2"),
        (lambda sim: sim.set_gains("elbow", kp=5.0, kd=-1.0), "kd of elbow cannot be -1; choose 0 to"),
        (lambda sim: sim.set_gains("elbow", kp=math.nan), "kp of elbow cannot be nan"),
        (lambda sim: sim.set_gains("elbow", ki=10**400), "ki of elbow cannot be inf"),
        (lambda sim: sim.set_gains("elbow", Kp=5.0), "did you mean 'kp'"),
        (lambda sim: sim.set_gains("elbow", notch_hz=600.0), "notch"),
        (lambda sim: sim.set_gains("elbow", delay=1.5), "from 0 to 1 s"),
        (lambda sim: sim.set_mode("elbow", "free"), "choose from position, limp, brake"),
        (lambda sim: sim.set_fault("elbow", "fire"), "unknown fault"),
        (lambda sim: sim.push("hand_", force=(1, 0, 0)), "unknown frame"),
        (lambda sim: sim.add_payload(1.0, (1, 1, 1), held="false"), "held is 'false'; give True or False"),
        (lambda sim: sim.remove_payload(["payload1"]), "give its name"),
        (lambda sim: met.Arm("puma560"), r"call met_gui.load\('puma560'\)"),
        (lambda sim: sim.run(-1.0), "duration"),
        (lambda sim: sim.run(1e9), "duration"),
        (lambda sim: sim.run(0.0)["elbow.speed"], "unknown channel"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(sim, call, message):
    before = sim._engine.snapshot().buffer.tobytes()
    with pytest.raises(met.MetError, match=message):
        call(sim)
    assert sim._engine.snapshot().buffer.tobytes() == before


@pytest.mark.parametrize(
    "arguments", [{"q": [0] * 5}, {"q": [9, 0, 0, 0, 0, 0]}, {"gravity": 9.81}, {"step": 0}, {"step": math.nan}]
)
def test_a_bad_start_is_refused(arguments):
    with pytest.raises(met.MetError):
        met.Simulation(load("puma560"), **arguments)


def test_an_imported_arm_is_saved_with_its_tuned_gains(tmp_path):
    arm = load(example_urdf("ur5"))
    sim = met.Simulation(arm)
    sim.set_gains("elbow_joint", kp=1234.5, notch_hz=80.0)
    sim.tuned_arm().save(tmp_path / "tuned.toml")
    saved = met.load(tmp_path / "tuned.toml")
    again = met.Simulation(saved)
    assert again.gains("elbow_joint") == pytest.approx(sim.gains("elbow_joint"))
    assert saved.notes == sim.tuned_arm().notes != arm.notes
    for each in (sim, again):
        each.move({"elbow_joint": 0.5})
    assert_allclose(again.run(1.0)["elbow_joint.torque"], sim.run(1.0)["elbow_joint.torque"], atol=1e-6)


def test_scripts_need_no_qt_and_importing_needs_no_numba():
    script = (
        "import sys, met_gui as met; assert 'numba' not in sys.modules;"
        "met.Simulation(met.load('planar3')).run(0.01); assert 'PySide6' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_nothing_is_written_under_another_kind_of_files_name(sim, tmp_path):
    precious = tmp_path / "vendor.urdf"
    precious.write_text("precious")
    for write in (sim.tuned_arm().save, sim.run(0.01).save, sim.run(0.01).export, sim.record):
        with pytest.raises(met.MetError, match="end the name in"):
            write(precious)
    assert precious.read_text() == "precious"


def test_saving_through_a_link_keeps_the_link_and_the_files_mode(sim, tmp_path):
    (tmp_path / "real.toml").touch(0o600)
    (tmp_path / "link.toml").symlink_to("real.toml")
    sim.tuned_arm().save(tmp_path / "link.toml", overwrite=True)
    assert (tmp_path / "link.toml").is_symlink()
    assert (tmp_path / "real.toml").stat().st_mode & 0o777 == 0o600
    assert met.load(tmp_path / "real.toml").name == "PUMA 560"


def test_a_real_time_run_does_not_reach_back_to_an_old_command(sim):
    sim.start()
    sim.set_gains("elbow", kp=900.0)
    given = sim.time
    wait_until(lambda: sim.time > given + 0.05)
    assert sim.run(0.01).time[0] > given + 0.05


def test_a_push_is_on_the_tool_by_default_and_its_recording_opens(sim, tmp_path):
    sim.push(None, (0, 0, -5))
    sim.run(0.01).save(tmp_path / "a.mcap")
    assert met.read_recording(tmp_path / "a.mcap").events[0].command.frame == load("puma560").tool


def test_saving_an_arm_keeps_a_file_that_exists(tmp_path):
    (tmp_path / "arm.toml").write_text("# written by hand")
    with pytest.raises(met.MetError, match="already exists"):
        load("planar3").save(tmp_path / "arm.toml")
    assert (tmp_path / "arm.toml").read_text() == "# written by hand"


def test_a_recording_that_ends_for_any_reason_says_so(sim, tmp_path, monkeypatch):
    sim.record(tmp_path / "a.mcap")
    monkeypatch.setattr("met_gui.recording.layout.encode_event", lambda event: 1 / 0)
    sim.move({"elbow": -2.0})
    with pytest.raises(met.MetError, match="stopped after about 0 s: division by zero"):
        sim.stop_recording()

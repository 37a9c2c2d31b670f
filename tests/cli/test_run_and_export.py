import pytest

import met_gui
from support.arms import chain
from support.command_line import met, met_here
from support.runs import SAMPLES

SCENARIO = """format = 1
arm = "puma560"
duration_s = 1
command = [{ at_s = 0.1, step = { waist_deg = 2 } }]
requirement = [{ name = "<b>[red]", channel = "waist.error", measure = "peak", at_most_deg = BOUND }]
"""


def test_run_record_repeat_check_and_export(tmp_path):
    recording = tmp_path / "run.mcap"
    result = met_here("run", SAMPLES / "scenario_v1.toml", "--record", recording)
    assert (result.returncode, result.stdout.count("PASSED")) == (0, 3)
    assert len(met_gui.read_recording(recording).time) == 24_000
    assert "already exists" in met_here("run", SAMPLES / "scenario_v1.toml", "--record", recording).stderr

    result = met("run", recording)
    assert (result.returncode, "bit for bit" in result.stdout) == (0, True)
    assert "PASSED Arrives" in " ".join(met_here("check", recording).stdout.split())
    (tmp_path / "run.mat").write_text("old")
    assert met_here("export", recording, tmp_path / "run.mat", "--overwrite").returncode == 0
    assert (tmp_path / "run.mat").stat().st_size > 24_000 * 8 * 100


def test_a_demo_runs_by_its_name(tmp_path):
    result = met_here("run", "Tuning", cwd=tmp_path)
    assert (result.returncode, "Tuning a joint: ran 22 s; 5 of 5" in result.stdout) == (0, True)


def test_a_failed_requirement_gives_status_1(tmp_path):
    (tmp_path / "s.toml").write_text(SCENARIO.replace("BOUND", "1"))
    result = met_here("run", tmp_path / "s.toml")
    assert result.returncode == 1
    assert "FAILED  <b>[red]: peak of waist.error from 0 to 1 s at most 1°; it is 2°" in result.stdout


def test_a_run_that_faults_gives_status_1_and_names_the_joint(tmp_path):
    chain(4).save(tmp_path / "arm.toml")
    kd = 60 * met_gui.Simulation(chain(4)).gains("joint2")["kd"]
    commands = f'{{ at_s = 0, servo = {{ joint = "joint2", kd = {kd} }} }}, {{ at_s = 0, move = {{ joint2_deg = 1 }} }}'
    (tmp_path / "s.toml").write_text(f'format = 1\narm = "arm.toml"\nduration_s = 5\ncommand = [{commands}]')
    result = met_here("run", tmp_path / "s.toml")
    assert result.returncode == 1
    assert "joint2 ran away" in result.stderr


def test_a_repeat_that_differs_says_where(tmp_path):
    run = met_gui.Simulation(met_gui.load("planar3")).run(0.1)
    run.telemetry.rows[50, run.telemetry.column("elbow.torque")] += 0.5
    run.save(tmp_path / "altered.mcap")
    result = met_here("run", tmp_path / "altered.mcap")
    assert result.returncode == 1
    assert "elbow.torque differs by up to 0.5" in result.stdout


def test_check_reads_scenarios_and_trajectories():
    assert "9.5 s: Emergency stop" in met_here("check", SAMPLES / "scenario_v1.toml").stdout
    assert "4 points, 2 s long" in met_here("check", SAMPLES / "trajectory_v1.csv", "--arm", "puma560").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nowhere.toml"], "nowhere.toml"),
        (["run", SAMPLES / "model_v1.toml"], "not a scenario"),
        (["export", SAMPLES / "model_v1.toml", "out.csv"], "not an MCAP"),
        (["export", SAMPLES / "recording_v1.mcap", "out.txt"], ".csv or .mat"),
    ],
)
def test_bad_input_gives_status_2(arguments, message, tmp_path):
    result = met_here(*arguments, cwd=tmp_path)
    assert (result.returncode, message in result.stderr) == (2, True)


def test_a_log_is_checked_and_exported_through_a_mapping(tmp_path):
    for name in ("angles.csv", "amps.csv"):
        (tmp_path / name).write_text("M2,M3\n0,0\n0.01,0.02\n0.02,0.04\n")
    log = tmp_path / "angles.csv"
    options = "--with", tmp_path / "amps.csv", "--arm", "planar3", "--mapping", SAMPLES / "log_mapping_v1.toml"
    assert "elbow.position" in met_here("check", log, *options).stdout
    assert "JointState" in met_here("export", log, tmp_path / "out.mcap", *options).stdout
    assert met_gui.read_log(tmp_path / "out.mcap")["wrist.torque"][-1] == pytest.approx(40 * 0.05 * 0.04e-3)
    assert "the log itself" in met_here("export", log, log, "--overwrite", *options).stderr

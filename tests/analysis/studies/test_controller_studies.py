"""Studies of a user's controller and of monitors."""

import pytest
from typer.testing import CliRunner

import met_gui as met
from met_gui.analysis.studies.case import run_case
from met_gui.analysis.studies.study import read_study
from met_gui.cli import app
from support.controllers import READS_DATA, built, controller_study

VARY_KP = 'command = "controller"\nparameter = "kp"\nvalues = [300, 900]'


def test_a_case_has_its_parameter_and_a_new_instance_of_the_library(tmp_path):
    study = read_study(controller_study(tmp_path, VARY_KP), allow_code=True)
    found = [run_case(study.plan, case).values[0] for case in (*study.cases, study.cases[0])]
    sim = met.Simulation(met.load("planar3"))
    sim.set_controller(tmp_path / "law.so", "elbow", parameters={"kp": 900.0, "kd": 40.0})
    assert found[0] == found[2] > found[1] == abs(sim.run(0.3)["elbow.error"]).max()


def test_no_code_runs_without_the_flag_and_changed_code_is_another_study(tmp_path):
    path = controller_study(tmp_path, VARY_KP, "/* never allowed */ int unused;")
    result = CliRunner().invoke(app, ["sweep", str(path)])
    assert "--allow-code" in str(result.exception) + result.output
    assert not path.with_suffix(".results").exists()
    study = read_study(path)
    assert run_case(study.plan, study.cases[0]).status == "refused"
    (moved := tmp_path / "moved").mkdir()
    for each in ("law.so", "study.toml", "scenario.toml"):
        (moved / each).write_bytes((tmp_path / each).read_bytes())
    assert read_study(moved / "study.toml", allow_code=True).fingerprint == study.fingerprint
    built("int met_control(MetControl *io) { return 0; }", tmp_path)
    assert read_study(path).fingerprint != study.fingerprint


def test_a_monitors_threshold_is_varied_in_the_model_and_in_commands(tmp_path):
    vary = 'monitor = "overspeed"\nparameter = "threshold_deg_s"\nvalues = [0.01, 500]'
    study = read_study(controller_study(tmp_path, vary), allow_code=True)
    assert [run_case(study.plan, case).status for case in study.cases] == ["faulted", "passed"]
    (tmp_path / "scenario.toml").write_text(
        'format = 1\narm = "srms"\nduration_s = 1\n'
        'requirement = [{ channel = "stop.time", measure = "final", at_most = 1 }]'
    )
    plan = read_study(tmp_path / "study.toml").plan
    for joint in plan.scenario_of((180.0,)).model.moving_joints:
        assert [each.threshold for each in joint.drive.monitors if each.kind == "overspeed"] == [
            pytest.approx(3.14159265)
        ]


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ('command = "controller"\nparameter = "kq"', "kp"),
        ('command = "controller"\nparameter = "kp"\njoint = "elbow"', "remove joint"),
        ('parameter = "kp"\njoint = "elbow"', "overrides it at once"),
        ('monitor = "overspeed"\nparameter = "threshold"', "need a unit"),
        ('monitor = "overspeed"\nparameter = "threshold_m_s"', "does not suit"),
        ('monitor = "torque_limit"\nparameter = "threshold"', "no torque_limit monitor"),
    ],
)
def test_what_would_change_nothing_is_refused(tmp_path, vary, words):
    with pytest.raises(met.MetError, match=words):
        read_study(controller_study(tmp_path, f"{vary}\nvalues = [1, 2]"))


def test_the_same_python_in_two_folders_reads_the_data_of_each(tmp_path):
    for folder, effort in (("a", 1.0), ("b", 2.0)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "law.py").write_text(READS_DATA)
        (tmp_path / folder / "k.txt").write_text(str(effort))
    (tmp_path / "scenario.toml").write_text(
        """format = 1
        arm = "planar3"
        duration_s = 0.2
        command = [
            { at_s = 0, controller = { file = "a/law.py", joints = ["elbow"] } },
            { at_s = 0.1, controller = { file = "b/law.py", joints = ["elbow"] } },
        ]
        requirement = [
            { channel = "elbow.demand", measure = "final", to_s = 0.09, at_most = 9 },
            { channel = "elbow.demand", measure = "final", at_most = 9 },
        ]"""
    )
    vary = 'parameter = "kp"\njoint = "wrist"\nvalues = [50, 60]'
    (tmp_path / "study.toml").write_text(f'format = 1\nscenario = "scenario.toml"\n[[vary]]\n{vary}\n')
    study = read_study(tmp_path / "study.toml", allow_code=True)
    assert run_case(study.plan, study.cases[0]).values == pytest.approx((1.005, 2.005))

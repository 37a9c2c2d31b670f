"""A study of a scenario whose own commands tune its servos, as one that was saved from a run by hand does."""

import pytest

from met_gui.analysis.studies.parameters import present_value
from met_gui.analysis.studies.study import read_study
from met_gui.errors import MetError
from met_gui.scenario.player import ScenarioPlayer

SCENARIO = """format = 1
arm = "planar3"
duration_s = 0.02
command = [
    { at_s = 0, servo = { joint = "elbow", kp = 1000, kd = 40, notch_hz = 100 } },
    { at_s = 0, servo = { joint = "wrist", law = "cascade" } },
    { at_s = 0.01, servo = { joint = "elbow", kp = 1200 } },
]
requirement = [{ channel = "elbow.error", measure = "peak", at_most_deg = 1 }]
"""


def study_of(folder, vary):
    (folder / "hand.toml").write_text(SCENARIO)
    (folder / "study.toml").write_text(f'format = 1\nscenario = "hand.toml"\nvary = [{{ {vary} }}]')
    return read_study(folder / "study.toml")


def settings(study):
    scenario = study.case_scenario(0)
    ScenarioPlayer(scenario).run()
    return [dict(command.settings) for _, command in scenario.commands]


def test_a_factor_multiplies_each_gain_once_wherever_it_is_set(tmp_path):
    study = study_of(tmp_path, 'parameter = "gains", factors = [0.5]')
    assert settings(study) == [{"kp": 500, "kd": 20, "notch_hz": 100}, {"law": "cascade"}, {"kp": 600}]
    plain, varied = (each.model.joint("elbow").drive.servo for each in (study.scenario, study.case_scenario(0)))
    assert varied.ki == 0.5 * plain.ki
    assert "From 0.01 s" in study.notes[0]


def test_a_value_holds_throughout(tmp_path):
    study = study_of(tmp_path, 'parameter = "kp", joint = "elbow", values = [700]')
    assert [each.get("kp") for each in settings(study)] == [700, None, 700]
    assert present_value(study.plan.parameters[0], study.scenario) == 1200


def test_a_filter_or_a_law_that_only_the_scenario_has_can_be_varied(tmp_path):
    assert settings(study_of(tmp_path, 'parameter = "notch_hz", joint = "elbow", factors = [2]'))[0]["notch_hz"] == 200
    assert settings(study_of(tmp_path, 'parameter = "rate_gain", joint = "wrist", values = [3]'))[1]["rate_gain"] == 3
    with pytest.raises(MetError, match='the law of wrist is "cascade"'):
        study_of(tmp_path, 'parameter = "kp", joint = "wrist", values = [3]')

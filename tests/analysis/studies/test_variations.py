"""Payloads, lengths and normal distributions, against closed forms; and the writing of study files."""

import math
import tomllib

import numpy as np
import pytest
from scipy import stats

import met_gui as met
from met_gui.analysis.studies.case import run_case
from met_gui.analysis.studies.choices import offers, subjects
from met_gui.analysis.studies.links import link_length
from met_gui.analysis.studies.parameters import varied
from met_gui.analysis.studies.study import StudyFile, read_study, read_study_file
from met_gui.analysis.studies.writer import study_text
from met_gui.errors import MetError
from support.runs import SAMPLES

G, KP = 9.81, 20_000.0
ROD = f"""format = 1
tool = "tip"
link = [
    {{ name = "base" }},
    {{ name = "rod", mass = 3, com = [0.5, 0, 0], inertia = {{ xx = 1e-3, yy = 0.25, zz = 0.25 }} }},
]
frame = [{{ name = "tip", link = "rod", xyz = [1, 0, 0] }}]

[[joint]]
name = "pivot"
parent = "base"
child = "rod"
axis = [0, 1, 0]
effort_limit = 500
servo = {{ kp = {KP}, ki = 0, kd = 500, dead_band_rad = 0 }}
"""
HOLD = f"""format = 1
arm = "rod.toml"
duration_s = 1
gravity = [0, 0, {-G}]
requirement = [{{ channel = "pivot.position", measure = "final", at_most_rad = 1 }}]
"""


@pytest.fixture
def study_of(tmp_path):
    """Return a function that reads a study of a level rod, of 3 kg and 1 m, on a PD servo."""
    (tmp_path / "rod.toml").write_text(ROD)
    (tmp_path / "hold.toml").write_text(HOLD)

    def read(vary, head=""):
        (tmp_path / "study.toml").write_text(f'format = 1\nscenario = "hold.toml"\n{head}\nvary = [{{ {vary} }}]')
        return read_study(tmp_path / "study.toml")

    return read


@pytest.mark.parametrize(
    ("vary", "surprise"),
    [
        ('parameter = "payload", values = [2]', 2 * 1.0),
        ('parameter = "payload", values = [2], known = true', 0.0),
        ('parameter = "length_m", link = "rod", values = [1.2]', 3.6 * 0.6 - 3 * 0.5),
        ('parameter = "length", factors = [1.2], known = true', 0.0),
    ],
)
def test_the_arm_sags_by_the_weight_that_its_controller_was_not_told_of(study_of, vary, surprise):
    study = study_of(vary)
    assert run_case(study.plan, study.cases[0]).values[0] == pytest.approx(G * surprise / KP, rel=1e-4, abs=1e-9)


def test_a_longer_link_is_the_same_rod_cut_longer(study_of):
    study = study_of('parameter = "length", link = "rod", factors = [2]')
    longer = varied(study.scenario.model, study.plan.parameters, study.cases[0])
    rod = longer.links[1]
    assert (rod.mass, *rod.com) == pytest.approx((6, 1, 0, 0))
    assert rod.inertia[:3] == pytest.approx((2e-3, 6 * 2**2 / 12, 6 * 2**2 / 12), rel=2e-3)
    assert longer.frame("tip").origin.xyz == pytest.approx((2, 0, 0))


def test_a_link_in_a_table_of_dh_parameters_moves_the_tool_by_its_growth():
    study = read_study(SAMPLES / "study_draws_v1.toml")
    model, q = study.scenario.model, np.full(6, 0.4)
    assert link_length(model, "upper_arm") == pytest.approx(0.4318)  # the PUMA 560's a₂
    longer = varied(model, study.plan.parameters[1:2], [1.1])
    before, after = (met.Arm(each).pose(q) for each in (model, longer))
    assert math.dist(before[:3, 3], after[:3, 3]) == pytest.approx(0.04318)
    assert after[:3, :3] == pytest.approx(before[:3, :3])


def test_draws_follow_a_normal_distribution_cut_where_the_parameter_ends(study_of):
    study = study_of('parameter = "payload", value_normal = { mean = 1, sd = 1, max = 2.5 }', "draws = 4000")
    assert stats.kstest(np.ravel(study.cases), stats.truncnorm(-1, 1.5, loc=1).cdf).pvalue > 0.05
    assert "17 % of the normal distribution" in study.notes[0]


@pytest.mark.parametrize(
    ("vary", "head", "cause"),
    [
        ('parameter = "payload", value_normal = { mean = 1, sd = 1 }', "", "add draws"),
        ('parameter = "payload", value_normal = { mean = 1, sd = 0 }', "draws = 5", "sd above zero"),
        ('parameter = "payload", value_normal = { mean = -9, sd = 1 }', "draws = 5", "next to none"),
        ('parameter = "payload", factors = [2]', "", "no value to scale"),
        ('parameter = "length_m", values = [2]', "", "needs its link"),
        ('parameter = "kp", values = [2], known = true', "", "known is for"),
    ],
)
def test_what_cannot_be_drawn_or_varied_is_refused_by_name(study_of, vary, head, cause):
    with pytest.raises(MetError, match=cause):
        study_of(vary, head)


def test_a_seed_gives_the_draws_of_the_first_release(tmp_path):
    vary = '{ parameter = "mass", factor_range = [1, 2] }, '
    vary += '{ parameter = "coulomb", factor_range = [0.5, 2], spacing = "log" }'
    scenario = (SAMPLES / "scenario_v1.toml").as_posix()
    (tmp_path / "a.toml").write_text(f"format = 1\nscenario = '{scenario}'\ndraws = 2\nseed = 1\nvary = [{vary}]")
    assert read_study(tmp_path / "a.toml").cases == ((1.9064717269, 0.99274559855), (1.38128327541, 1.18896274363))


def test_the_form_is_offered_what_each_subject_has():
    scenario = read_study(SAMPLES / "study_v1.toml").scenario
    assert {(), (("link", "forearm"),), (("command", "push"),)} <= set(subjects(scenario))
    assert list(offers((("link", "forearm"),), scenario)) == ["mass", "length_m"]
    waist = offers((("joint", "waist"),), scenario)
    assert (waist["backlash_deg"].by_value.unit, waist["backlash_deg"].by_factor) == ("°", None)
    assert "rate_gain" not in waist  # its law is the PID


@pytest.mark.parametrize("name", ["study_v1.toml", "study_draws_v1.toml"])
def test_a_study_is_written_back_with_only_the_lines_that_changed(name):
    text, file = (SAMPLES / name).read_text(), read_study_file(SAMPLES / name)
    assert study_text(file, text) == text
    assert tomllib.loads(study_text(file)) == tomllib.loads(text)
    noted = text.replace('[[vary]]\nparameter = "coulomb"', '# Cold\n[[vary]]\nparameter = "coulomb"  # at the motor')
    keys = file.model_dump(mode="json", exclude_unset=True)
    edited = StudyFile.model_validate(keys | {"name": 'A "new" name', "vary": keys["vary"][1:]})
    first = "[[vary]]" + noted.split("[[vary]]")[1]
    assert study_text(edited, noted) == noted.replace(first, "").replace(f'"{file.name}"', r'"A \"new\" name"')

"""What a study finds: which parameters matter, its histograms, its envelopes and its worst case."""

import csv
import math
from contextlib import closing

import numpy as np
import pytest

import met_gui as met
from met_gui.analysis.studies.case import Outcome, run_case
from met_gui.analysis.studies.findings import Histogram, find_findings, read_findings
from met_gui.analysis.studies.pages import export_findings
from met_gui.analysis.studies.results import Results
from met_gui.analysis.studies.sensitivity import first_order_indices
from met_gui.analysis.studies.study import read_study
from support.arms import load

SCENARIO = """format = 1
name = "<b>Lift</b>"
arm = "planar3"
duration_s = 1
command = [{ at_s = 0, move = { elbow_deg = -55 } }]
requirement = [
    { channel = "elbow.error", measure = "peak", at_most_rad = 0.01 },
    { channel = "elbow.position", measure = "final", at_least_rad = 10, at_most_rad = 10.02 },
]
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "lift.toml").write_text(SCENARIO)
    vary = '{ parameter = "kp", joint = "elbow", values = [300, 600, 900, 1200] }'
    (tmp_path / "study.toml").write_text(f'format = 1\nscenario = "lift.toml"\nvary = [{vary}]')
    return read_study(tmp_path / "study.toml")


def by_parameter(sensitivity):
    return sorted(sensitivity.effects, key=lambda each: each.parameter)


def test_the_indices_of_the_ishigami_function_are_its_known_ones():
    x = np.random.default_rng(1).uniform(-math.pi, math.pi, (4000, 3))
    results = np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2
    effects = by_parameter(first_order_indices(x, results, drawn=True))
    assert [each.index for each in effects] == pytest.approx([0.3139, 0.4424, 0.0], abs=0.03)
    assert [each.clear for each in effects] == [True, True, False]
    assert effects[1].trend == 0


def test_on_a_grid_the_indices_are_exact():
    x = np.array([(a, b) for a in (-1.0, 0.0, 1.0) for b in (-1.0, 0.0, 1.0)])
    effects = by_parameter(first_order_indices(x, 2 * x[:, 0] - x[:, 1], drawn=False))
    assert [(each.index, each.trend) for each in effects] == [(pytest.approx(0.8), 1), (pytest.approx(0.2), -1)]


def test_chance_seldom_names_a_parameter():
    rng = np.random.default_rng(2)
    found = [first_order_indices(rng.random((60, 4)), rng.lognormal(size=60), drawn=True) for _ in range(100)]
    assert sum(bool(each.leaders) for each in found) <= 8


def test_the_cause_of_a_long_tail_or_of_infinite_results_is_named():
    x = np.random.default_rng(3).normal(size=(120, 3))
    for results in (np.where(x[:, 1] > 1, math.inf, x[:, 1]), np.exp(x[:, 1] + 0.7 * x[:, 0] * x[:, 2])):
        assert [(each.parameter, each.trend) for each in first_order_indices(x, results, drawn=True).leaders] == [
            (1, 1)
        ]


def test_the_envelope_has_the_extremes_of_the_runs_that_a_script_makes(study):
    findings = find_findings(study, {number: run_case(study.plan, case) for number, case in enumerate(study.cases)})
    errors = []
    for (kp,) in study.cases:
        sim = met.Simulation(load("planar3"))
        sim.set_gains("elbow", kp=kp)
        sim.move({"elbow": math.radians(-55)})
        errors.append(sim.run(1.0)["elbow.error"])
    finding = findings.requirements[0]
    assert (finding.envelope.least.min(), finding.envelope.greatest.max()) == pytest.approx(
        (np.min(errors), np.max(errors)), rel=1e-6
    )
    assert finding.worst == np.abs(errors).max(axis=1).argmax()
    assert np.abs(findings.response(finding, 2)).max() == pytest.approx(np.abs(errors[2]).max(), rel=1e-6)


def test_a_narrow_band_far_from_zero_does_not_hide_the_worst_case(study):
    values = [(0.001, 10.01), (0.009, 10.01), (0.001, 10.005), (0.002, 10.01)]
    assert find_findings(study, {k: Outcome("passed", each) for k, each in enumerate(values)}).worst == 1


def test_of_cases_that_are_infinitely_bad_the_worst_fails_the_rest_most(study):
    values = [(math.inf, 10.01), (math.inf, 9.0), (math.inf, 9.9), (0.002, 10.01)]
    findings = find_findings(study, {k: Outcome("failed", each) for k, each in enumerate(values)})
    assert findings.worst == findings.requirements[0].worst == 1


@pytest.mark.parametrize("values", [np.linspace(0.003, 0.0137, 50), np.geomspace(1e-5, 7.0, 50), np.full(3, 0.02)])
def test_no_bin_holds_both_passes_and_failures_and_none_loses_a_case(study, values):
    bins = Histogram.of(study.scenario.requirements[0], values)
    assert not (bins.passed * bins.failed).any()
    assert (bins.passed.sum(), bins.failed.sum()) == ((values <= 0.01).sum(), (values > 0.01).sum())


def test_infinite_and_missing_values_are_counted_and_never_pass(study, tmp_path):
    outcomes = {
        0: Outcome("passed", (0.005, 10.01)),
        1: Outcome("failed", (math.inf, 10.01)),
        2: Outcome("refused", (None, None), "kp is <too> low"),
    }
    findings = find_findings(study, outcomes)
    finding = findings.requirements[0]
    assert (findings.passed, findings.worst, finding.failures, finding.histogram.passed.sum()) == (False, 1, 1, 1)
    assert finding.left_out == "Not in the histogram: 1 case with an infinite value and 1 case that did not run."
    assert "1 more is still to run" in findings.summary
    export_findings(findings, tmp_path / "a.html", overwrite=False)
    page = (tmp_path / "a.html").read_text()
    assert "the worst is ∞" in page
    assert "&lt;b&gt;Lift" in page


def test_a_case_that_fails_with_no_value_is_counted_with_its_reason_and_its_response(tmp_path):
    (tmp_path / "step.toml").write_text(
        'format = 1\narm = "puma560"\nduration_s = 2\ncommand = [{ at_s = 0.5, step = { elbow_deg = 0.2 } }]\n'
        "start = { joints = { elbow_deg = 0 } }\n"
        'requirement = [{ channel = "elbow.position", measure = "settling_time", from_s = 0.5, at_most = 1 }]'
    )
    vary = '{ parameter = "coulomb", joint = "elbow", factors = [1, 0.9, 0.8] }'
    (tmp_path / "study.toml").write_text(f'format = 1\nscenario = "step.toml"\nvary = [{vary}]')
    study = read_study(tmp_path / "study.toml")
    with closing(Results(tmp_path / "out", study.fingerprint)) as results:
        results.add(0, Outcome("passed", (0.3,)))
        results.add(1, run_case(study.plan, (1.0,)))
        results.add(2, Outcome("failed", (None,)))  # as results had it before they kept reasons
    findings = read_findings(study, tmp_path / "out")
    [finding] = findings.requirements
    assert (finding.failures, finding.judged, finding.worst, finding.worst_value) == (2, 3, 1, None)
    assert findings.response(finding, 1).max() == pytest.approx(math.radians(0.2), rel=0.2)
    for name in ("a.html", "a.csv"):
        export_findings(findings, tmp_path / name, overwrite=False)
    page, rows = (tmp_path / "a.html").read_text(), list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert "2 of 3 failed" in page
    assert "In case 2, elbow came to rest" in page
    assert [row[-2] for row in rows[1:]] == ["passed", "failed", "failed"]
    assert ("came to rest" in rows[2][-1], "no value" in rows[3][-1]) == (True, True)

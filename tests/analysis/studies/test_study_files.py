"""Reading studies, whole and damaged."""

import math
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from met_gui.analysis.studies.case import Outcome, build_name, run_case
from met_gui.analysis.studies.output import heat_map_page
from met_gui.analysis.studies.parameters import varied
from met_gui.analysis.studies.study import read_study
from met_gui.errors import MetError
from met_gui.jit import cache
from support.arms import with_passive_wrist
from support.runs import SAMPLES

LINES = (SAMPLES / "study_v1.toml").read_text().splitlines()
HEAD = 'format = 1\nscenario = "scenario_v1.toml"\n'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = shutil.copytree(SAMPLES, tmp_path_factory.mktemp("study") / "samples")

    def read(text):
        (folder / "edited.toml").write_text(text)
        return read_study(folder / "edited.toml")

    return read


def test_the_sample_changes_what_it_names_and_no_default_gain():
    study = read_study(SAMPLES / "study_v1.toml")
    assert (len(study.cases), study.cases[-1]) == (24, (4, 9.6, 1.5, 60))
    model = study.plan.scenario.model
    changed = varied(model, study.plan.parameters, study.cases[-1])
    assert changed.mass == pytest.approx(model.mass + 4.8)
    assert changed.joint("waist").drive.servo.kd == 4 * model.joint("waist").drive.servo.kd
    assert changed.joint("waist").drive.rate_limit == pytest.approx(1.0471975)
    assert changed.joint("elbow").drive.servo == model.joint("elbow").drive.servo


def test_draws_follow_their_seed_and_a_shared_cell_shows_the_worst(read):
    text = HEAD + 'draws = 40\nseed = {}\nvary = [{{ parameter = "mass", factor_range = [1, 2] }}]'
    first, again, other = (read(text.format(seed)) for seed in (1, 1, 2))
    assert first.cases == again.cases != other.cases
    assert first.fingerprint == again.fingerprint != other.fingerprint
    outcomes = [Outcome("failed", (None, 0.061, 777.0 if number == 5 else 20.0)) for number in range(40)]
    assert b"<title>777</title>" in heat_map_page(first, outcomes)


@pytest.mark.parametrize(
    ("vary", "cause"),
    [
        ('{ parameter = "backlash", values = [1] }', "need a unit"),
        ('{ parameter = "backlash", factors = [2] }', "would change nothing"),
        ('{ parameter = "mas", factors = [2] }', "did you mean 'mass'"),
        ('{ parameter = "mass", factors = [2] },' * 2, "varies it already"),
        ('{ parameter = "mass", factor_range = [1, 2], steps = 9999 },' * 9, "limit of 100,000"),
    ],
)
def test_a_mistake_is_named(read, vary, cause):
    with pytest.raises(MetError, match=cause):
        read(f"{HEAD}vary = [{vary}]")


def test_routes_are_refused(read):
    with pytest.raises(MetError, match="routes elbow to a device"):
        read("\n".join(LINES).replace("scenario_v1", "scenario_routes_v1"))


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.integers(0, len(LINES) - 1),
    st.sampled_from(["", "0", "-1", "nan", "1e308", "9" * 30, '""', '"x"', "[]", "[0, 0]", "[-1e308, 1e308]", "{}"]),
)
def test_a_damaged_study_is_read_or_refused_by_name(read, line, value):
    damaged = [*LINES[:line], value and f"{LINES[line].partition('=')[0]}= {value}", *LINES[line + 1 :]]
    try:
        sound = bool(read("\n".join(damaged)).cases)
    except MetError as error:
        sound = "edited.toml" in str(error)
    assert sound


def test_all_joints_means_the_driven_ones_but_for_friction(read, tmp_path):
    with_passive_wrist(tmp_path)
    requirement = '{ channel = "elbow.error", measure = "peak", at_most_deg = 1 }'
    (tmp_path / "s.toml").write_text(
        f'format = 1\narm = "passive.toml"\nduration_s = 0.1\nrequirement = [{requirement}]'
    )
    head = f"format = 1\nscenario = '{tmp_path / 's.toml'}'\n"
    study = read(head + 'vary = [{ parameter = "kp", values = [10] }, { parameter = "viscous", values = [1] }]')
    assert [each.targets for each in study.plan.parameters] == [("elbow",), ("elbow", "wrist")]
    assert run_case(study.plan, study.cases[0]).status == "passed"
    with pytest.raises(MetError, match="wrist is passive"):
        read(head + 'vary = [{ parameter = "kp", joint = "wrist", values = [10] }]')


@pytest.mark.parametrize("changed", ["met_gui.engine.tick", "met_gui.features.ball.kernel"])
def test_results_of_other_kernels_are_told_apart(changed, monkeypatch):
    before, source = build_name(), cache._source
    monkeypatch.setattr(cache, "_source", lambda module: source(module) + b"#" * (module == changed))
    monkeypatch.setattr("met_gui.analysis.studies.case.cache_folder", cache.cache_folder.__wrapped__)
    assert build_name() != before


def test_long_labels_of_a_heat_map_keep_apart(read):
    study = read(HEAD + 'draws = 300\nvary = [{ parameter = "viscous", value_range = [1.11e-4, 9.99e-4] }]')
    outcome = Outcome.without_values(study.plan, "refused", "")
    first_map = heat_map_page(study, [outcome] * 300).decode().partition("</svg>")[0]
    places = [float(x) for x in re.findall(r'<text x="([\d.]+)"[^>]*>0\.000\d+<', first_map)]
    assert len(places) >= 3
    assert places[1] - places[0] > 5.8 * len("0.000111")


SIGNALS = """format = 1
arm = "planar3"
duration_s = 0.2
command = [
    { at_s = 0, signal = { joint = "elbow", shape = "square", amplitude_deg = 1, frequency_hz = 1 } },
    { at_s = 0, signal = { joint = "wrist", shape = "square", amplitude_deg = 1, frequency_hz = 1 } },
]
requirement = [
    { channel = "elbow.command", measure = "range", at_most_deg = 90 },
    { channel = "wrist.command", measure = "range", at_most_deg = 90 },
]
"""


@pytest.fixture
def vary_signals(tmp_path):
    def read(*tables):
        (tmp_path / "signals.toml").write_text(SIGNALS)
        vary = ", ".join(f"{{ {table} }}" for table in tables)
        (tmp_path / "study.toml").write_text(f'format = 1\nscenario = "signals.toml"\nvary = [{vary}]')
        return read_study(tmp_path / "study.toml")

    return read


def test_a_commands_parameter_has_its_declared_key_unit_and_range(vary_signals):
    study = vary_signals(
        'command = "signal", joint = "elbow", parameter = "amplitude_deg", values = [3]',
        'command = "signal", parameter = "frequency_hz", factors = [10, -1]',
    )
    assert [each.label for each in study.plan.parameters] == ["elbow.signal.amplitude_deg", "signal.frequency factor"]
    ran, refused = (run_case(study.plan, case) for case in study.cases)
    assert [math.degrees(value) for value in ran.values] == pytest.approx([6, 2])
    assert refused.status == "refused"
    assert "the signal's frequency cannot be -1" in refused.message


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        (['command = "signl", parameter = "frequency_hz"'], "did you mean 'signal'"),
        (['command = "signal", parameter = "frequncy_hz"'], "did you mean 'frequency_hz'"),
        (['command = "signal", parameter = "amplitude"'], "need a unit"),
        (['command = "signal", parameter = "amplitude_m"'], "does not suit elbow"),
        (['command = "signal", parameter = "frequency_hz", joint = "shoulder"'], "unknown joint 'shoulder'"),
        (['command = "signal", parameter = "frequency_hz"'] * 2, "varies it already"),
        (['parameter = "amplitude"'], "plays no motion"),
    ],
)
def test_a_mistake_about_a_command_is_named(vary_signals, tables, cause):
    with pytest.raises(MetError, match=cause):
        vary_signals(*(f"{table}, values = [1]" for table in tables))

import math

import pytest

import met_gui as met
from met_gui.analysis.studies.case import run_case
from met_gui.analysis.studies.study import read_study
from met_gui.recording.run import last_minute
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.writer import save_as_scenario
from support import command_line
from support.runs import SAMPLES, assert_same_bits

SAMPLE = SAMPLES / "scenario_motions_v1.toml"
SWAY = """format = 1
arm = "puma560"
duration_s = 4
[[command]]
at_s = 0
[command.play]
name = "sway"
amplitude = 2
pattern = { period_s = 4, frequencies_hz = [0.25], coefficients = { waist_deg = [0, 10, 0] } }
[[requirement]]
channel = "waist.command"
measure = "max"
at_most_deg = 15
"""


def performed(path):
    player = ScenarioPlayer(read_scenario(path))
    player.run()
    return player


def test_the_sample_plays_and_is_saved_again_bit_for_bit(tmp_path):
    first = performed(SAMPLE)
    run = last_minute(first.engine)
    assert first.passed
    assert run["waist.command"][-1] == pytest.approx(math.radians(0.75 * 30))
    assert run["flange_roll.command"][8700] == pytest.approx(math.radians(3) * math.sin(0.7 * math.pi))
    save_as_scenario(first.session, read_scenario(SAMPLE).source, tmp_path / "again.toml")
    assert_same_bits(last_minute(performed(tmp_path / "again.toml").engine), run)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('first = "wave"', 'first = "Wave"', "did you mean 'wave'"),
        ("above_deg", "above", "above_deg or above_rad"),
        ("waist.position", "waist.postion", "did you mean"),
        ("[1, 0, -1]", "[1, 0]", "needs 3 coefficients"),
        ("relative = true", 'file = "a.toml"', "just one of"),
        ("id = 3", "id = 67", "0 to 66"),
    ],
)
def test_a_mistyped_scenario_is_explained(tmp_path, old, new, words):
    text = SAMPLE.read_text().replace("motion_v1.toml", (SAMPLES / "motion_v1.toml").as_posix())
    (tmp_path / "s.toml").write_text(text.replace(old, new))
    with pytest.raises(met.MetError, match=words):
        read_scenario(tmp_path / "s.toml")


def study(folder, vary):
    (folder / "sway.toml").write_text(SWAY)
    (folder / "study.toml").write_text(f'format = 1\nscenario = "sway.toml"\n[[vary]]\nparameter = "amplitude"\n{vary}')
    return folder / "study.toml"


def test_a_study_sweeps_amplitudes(tmp_path):
    read = read_study(study(tmp_path, "factors = [0.5, 1, 4]"))
    outcomes = [run_case(read.plan, case) for case in read.cases]
    assert [math.degrees(outcome.values[0]) for outcome in outcomes[:2]] == pytest.approx([10, 20])
    assert ["clipped" in outcome.message for outcome in outcomes] == [False, False, True]
    with pytest.raises(met.MetError, match="did you mean 'sway'"):
        read_study(study(tmp_path, 'motion = "swy"\nvalues = [1]'))
    result = command_line.met_here("sweep", study(tmp_path, 'motion = "sway"\nvalues = [1, 2]'), "--jobs", 1)
    table = (tmp_path / "study.results/table.csv").read_text()
    assert (result.returncode, "sway.amplitude" in table, "passed" in table, "failed" in table) == (1, True, True, True)


def test_check_reads_a_motion_with_or_without_its_arm(tmp_path):
    assert "wrist_bend" in command_line.met_here("check", SAMPLES / "motion_v1.toml").stdout
    (tmp_path / "m.toml").write_text((SAMPLES / "motion_v1.toml").read_text().replace("= 20", "= 400"))
    assert "its limit is 160°" in command_line.met_here("check", tmp_path / "m.toml", "--arm", "puma560").stdout


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    page = (SAMPLES.parents[1] / "docs/motions.md").read_text(encoding="utf-8")
    motion, script = (page.split(f"```{language}\n")[1].partition("```")[0] for language in ("toml", "python"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wave.toml").write_text(motion)
    exec(script, names := {})
    assert names["run"]["waist.command"].min() == pytest.approx(math.radians(-15), abs=1e-4)

import math
from dataclasses import replace

import numpy as np
import pytest

from met_gui.engine.channels import Channel
from met_gui.engine.commands import SetEffortLimit, SetServo
from met_gui.engine.telemetry import StoredRows
from met_gui.errors import MetError
from met_gui.scenario.bounds import limits_of, step_within
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.requirement_edits import RequirementEdits, save_edits
from met_gui.scenario.requirements import Requirement
from met_gui.scenario.retuning import Retuning
from support.runs import SAMPLES

SAMPLE = (SAMPLES / "scenario_requirements_v1.toml").read_text()
HEAD = 'format = 1\narm = "planar3"\nduration_s = 3\n'
INLINE = HEAD + 'requirement = [\n    { channel = "tool.x", measure = "max", at_most = 9 },  # far\n]\n'
NEW = Requirement("elbow.error", "peak", range(100, 200), at_most=math.radians(0.3), name='a "b" \\', unit="rad")


@pytest.mark.parametrize("text", [SAMPLE, "\ufeff" + SAMPLE.replace("\n", "\r\n"), INLINE, HEAD.strip()])
def test_edits_are_written_into_a_file_and_leave_the_rest_alone(tmp_path, text):
    (path := tmp_path / "mine.toml").write_bytes(text.encode())
    before = read_scenario(path)
    edits = RequirementEdits(before.step).edited(None, NEW.in_degrees())
    for old in before.requirements[:1]:
        edits = edits.edited(old, replace(old, at_most=7.5))
    for old in before.requirements[1:2]:
        edits = edits.edited(old, None)
    save_edits(path, edits, path, overwrite=True)
    assert read_scenario(path) == replace(before, requirements=edits.applied_to(before.requirements))
    assert path.read_text().count("#") == text.count("#")


def test_a_copy_in_another_folder_still_finds_the_scenarios_files(tmp_path):
    source = SAMPLES / "scenario_v1.toml"
    save_edits(source, RequirementEdits(0.001).edited(None, NEW), tmp_path / "copy.toml")
    assert read_scenario(tmp_path / "copy.toml").commands == read_scenario(source).commands


def test_a_requirement_past_the_scenarios_end_is_refused_and_the_file_kept(tmp_path):
    (path := tmp_path / "mine.toml").write_text(HEAD)
    with pytest.raises(MetError, match="ends at 3 s"):
        save_edits(path, RequirementEdits(0.001, added=(replace(NEW, ticks=range(4000)),)), path, overwrite=True)
    assert path.read_text() == HEAD


@pytest.mark.parametrize(
    ("measure", "most", "expected"),
    [
        ("peak", 3, (range(100), -3, 3)),
        ("final", 3, (range(99, 100), -math.inf, 3)),
        ("range", 4, (range(100), 2, 6)),
        ("overshoot", 10, (range(100), 2.8, math.inf)),
        ("settling_time", 0.3, (range(30, 100), 2.96, 3.04)),
        ("rise_time", 0.2, (range(22, 23), -math.inf, 3.2)),
    ],
)
def test_the_limits_of_a_step_down_from_5_to_3(measure, most, expected):
    rows = StoredRows([Channel("x", "m")], 0.01, 0, np.interp(np.arange(100), [0, 15], [5, 3])[:, None])
    [limits] = limits_of(Requirement("x", measure, range(100), at_most=most), rows)
    assert (limits.ticks, limits[1:]) == (expected[0], pytest.approx(expected[1:]))


def test_an_interval_is_cut_to_one_step_of_a_square_wave():
    wave = np.arange(4000) // 1000 % 2.0
    rows = StoredRows([Channel("a.command", "m"), Channel("a.position", "m")], 0.001, 0, np.c_[wave, np.roll(wave, 9)])
    found = [step_within(rows, ["a"], range(*ends)) for ends in ((700, 3500), (1010, 1800), (1300, 1800))]
    assert found == [range(1000, 2000), range(1000, 1800), None]


def test_the_users_tuning_holds_throughout_and_the_scenarios_other_settings_still_apply(tmp_path):
    commands = """command = [
        { at_s = 1, servo = { joint = "elbow", kp = 5, delay_s = 0.002 } },
        { at_s = 1, servo = { joint = "wrist", kp = 90 } },
        { at_s = 1, effort_limit = { joint = "elbow", limit = 1 } },
    ]"""
    (tmp_path / "a.toml").write_text(HEAD + commands)
    gains = {"law": "cascade", "position_gain": 20.0, "rate_gain": 40.0, "rate_integral_gain": 0.0}
    retuning = Retuning((SetServo("elbow", gains), SetEffortLimit("elbow", 45.0)))
    engine = ScenarioPlayer(replace(read_scenario(tmp_path / "a.toml"), retuning=retuning)).engine
    for ticks, delay in ((0, 0.0), (1500, 0.002)):
        engine.advance(ticks)
        drive = engine.readback.drive("elbow")
        assert ({name: getattr(drive.servo, name) for name in gains}, drive.effort_limit) == (gains, 45.0)
        assert drive.servo.delay == delay
    assert engine.readback.drive("wrist").servo.kp == 90

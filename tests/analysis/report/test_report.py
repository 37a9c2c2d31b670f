"""What the review report says, and what it must never say."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import met_gui
from met_gui.analysis.report.charts import find_engagements
from met_gui.analysis.report.gains import follow_settings
from met_gui.analysis.report.page import write_report
from met_gui.analysis.report.svg import extremes, lay_out
from met_gui.cli import app
from met_gui.engine.commands import Engage
from met_gui.engine.facts import CutOff, DeviceFault, EngagedBefore, Runaway
from met_gui.model.toml.writer import model_hash
from met_gui.recording.run import last_minute
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.requirements import MEASURES
from met_gui.scene.portrait import SIZE, draw_portrait
from support.arms import load
from support.command_line import met_here
from support.runs import SAMPLES

SCENARIO = """format = 1
arm = "planar3"
duration_s = 1
command = [{ at_s = 0.5, servo = { joint = "elbow", kp = 432.5 } }]
requirement = [{ name = "<b>x</b>; =1+1", channel = "elbow.error", measure = "peak", at_least_deg = 9 }]
"""


def test_the_command_writes_one_page_that_needs_nothing_else_and_replaces_nothing(tmp_path):
    (tmp_path / "a.toml").write_text(SCENARIO)
    scenario, recording, out = (str(tmp_path / f"a.{ending}") for ending in ("toml", "mcap", "html"))
    CliRunner().invoke(app, ["run", scenario, "--record", recording])
    assert met_here("report", "a.mcap", "a.html", cwd=tmp_path).returncode == 0
    page = (tmp_path / "a.html").read_text()
    for words in ("1 of 1 failed", "&lt;b&gt;x&lt;/b&gt;; =1+1", "432.5", model_hash(load("planar3")._model)):
        assert words in page
    assert all(text in page for text in load("planar3").drive_figures()["elbow"].texts())
    assert not re.search(r'<script|<link|href=|url\(|src="(?!data:)', page)
    assert "already exists" in str(CliRunner().invoke(app, ["report", recording, out]).exception)


@pytest.mark.usefixtures("no_worst_cases")
def test_gains_and_margins_are_those_in_force_at_the_end(tmp_path):
    sim = met_gui.Simulation(load("planar3"))
    sim.set_gains("elbow", kp=321.0)
    sim.move({"wrist": 1.0})
    run = sim.run(2.0)
    assert follow_settings(run)[0] == sim._engine.readback.tuned_model()
    write_report(run, tmp_path / "a.html", lambda *_: b"")
    margins = (tmp_path / "a.html").read_text().partition('id="margins"')[2]
    assert f">{sim.loop_response('elbow').phase_margin:.1f}<" in margins


@pytest.mark.parametrize(("emulated", "nature"), [(True, "emulated"), (False, "hardware")])
@pytest.mark.usefixtures("no_worst_cases")
def test_a_device_is_called_what_it_was_also_if_engaged_before_the_run(emulated, nature, tmp_path):
    sim = met_gui.Simulation(load("planar3"))
    sim._engine.submit(Engage("elbow", "follower", 1.0, "bench", emulated))  # alone, this reaches no device
    first, second = sim.run(0.01), sim.run(0.01)
    for run in (first, second):
        assert [(each.nature, each.device) for each in find_engagements(run)["elbow"]] == [(nature, "bench")]
    write_report(second, tmp_path / "a.html", lambda *_: b"")
    assert ("Hardware" in (tmp_path / "a.html").read_text()) is not emulated
    second.events.clear()
    assert [each.nature for each in find_engagements(second)["elbow"]] == ["unknown"]


def test_the_hash_sees_the_last_bit():
    model = load("planar3")._model
    heavier = replace(model.links[-1], mass=float(np.nextafter(model.links[-1].mass, 1e9)))
    assert model_hash(replace(model, links=(*model.links[:-1], heavier))) != model_hash(model)


def test_no_spike_is_lost_in_half_an_hour():
    samples = np.zeros(1_800_001)
    samples[[7, 900_001, 1_799_999]] = 1, -2, 3
    kept = extremes(samples, 480)
    assert len(kept) < 1000
    assert {7, 900_001, 1_799_999} <= set(kept)


def test_the_picture_shows_the_pose():
    model = load("planar3")._model
    straight, bent = (np.array(Image.open(io.BytesIO(draw_portrait(model, np.full(3, q))))) for q in (0.0, 1.0))
    assert straight.shape[1::-1] == SIZE
    assert (straight != bent).mean() > 0.05


@pytest.mark.usefixtures("no_worst_cases")
def test_every_measure_is_reported_from_its_stored_verdict_whatever_the_words(tmp_path):
    tables = (
        f'{{ name = "a: peak of b; c", channel = "elbow.error", measure = "{m}", at_most_deg = 9 }}' for m in MEASURES
    )
    (tmp_path / "a.toml").write_text(SCENARIO.partition("requirement")[0] + f"requirement = [{', '.join(tables)}]")
    player = ScenarioPlayer(read_scenario(tmp_path / "a.toml"))
    player.run()
    last_minute(player.engine).save(tmp_path / "a.mcap")
    run = met_gui.read_recording(tmp_path / "a.mcap")
    assert [event.facts.value for event in run.events if event.facts] == [each.value for each in player.verdicts]
    run.events[:] = [replace(event, text="Reworded") for event in run.events]
    write_report(run, tmp_path / "a.html", lambda *_: b"")
    page = (tmp_path / "a.html").read_text()
    assert "7 of 7 passed" in page
    assert page.count("<b>a: peak of b; c</b>") == page.count('aria-label="elbow.error against time"') == 7
    assert page.count('class="level"') == 5  # two for the peak, and one each for final, min and max


@pytest.mark.usefixtures("no_worst_cases")
def test_the_facts_of_format_1_are_read_and_reported(tmp_path):
    run = met_gui.read_recording(SAMPLES / "recording_facts_v1.mcap")
    engaged, judged, cut, *faults = (event.facts for event in run.events if event.facts)
    assert (engaged, cut) == (EngagedBefore("elbow", "follower", "bench", emulated=True), CutOff())
    assert faults == [DeviceFault("elbow", output_unknown=True), Runaway()]
    assert (judged.channel, judged.measure, judged.at_most, judged.passed) == ("elbow.error", "peak", 0.5, True)
    write_report(run, tmp_path / "a.html", lambda *_: b"")
    for words in ("1 of 1 passed", "1 emulated", "The recording was cut off.</b>"):
        assert words in (tmp_path / "a.html").read_text()


def test_a_trace_has_a_gap_where_it_has_no_samples():
    samples = np.where(np.arange(9000) // 3000 == 1, np.nan, 1.0)
    ((_, path),) = lay_out("Torque", "N·m", (0.0, 9.0), {"measured": samples}).traces
    assert path.count("M") == 2


@pytest.mark.usefixtures("no_worst_cases")
def test_each_law_has_its_own_table_of_gains_and_a_presets_changes_are_followed(tmp_path):
    sim = met_gui.Simulation(load("planar3"))
    sim.set_gains("elbow", preset="odrive", position_gain=12.5)
    run = sim.run(0.1)
    assert follow_settings(run)[0].joint("elbow").drive == sim._engine.readback.drive("elbow")
    write_report(run, tmp_path / "a.html", lambda *_: b"")
    pid, cascade = (tmp_path / "a.html").read_text("utf-8").split('<table id="gains')[1:]
    assert ("shoulder" in pid, "elbow" in pid, "ODrive: pos_gain 12.5 1/s" in cascade) == (True, False, True)

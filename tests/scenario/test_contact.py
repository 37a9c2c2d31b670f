"""Contact in scenarios, studies, reports and recordings."""

import re
import shutil

import pytest
import trimesh
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import met_gui as met
from met_gui.analysis.report.contact import find_contact
from met_gui.analysis.report.page import write_report
from met_gui.analysis.studies.case import run_case
from met_gui.analysis.studies.study import read_study
from met_gui.cli import app
from met_gui.engine.telemetry import no_progress
from met_gui.paths import RESOURCES
from met_gui.recording.run import last_minute
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.writer import save_as_scenario
from support.runs import SAMPLES, assert_same_bits

MODEL, SAMPLE = SAMPLES / "model_contact_v1.toml", SAMPLES / "scenario_contact_v1.toml"
INTO_THE_POST = """format = 1
arm = "arm.toml"
duration_s = 1.2
command = [{ at_s = 0, move = { reach_m = 0.283 } }]
requirement = [{ channel = "collision.force", measure = "peak", at_most = 1e4 }]
"""


def played(path):
    player = ScenarioPlayer(read_scenario(path))
    player.run()
    return player


def cells(page, table):
    rows = re.findall(r"<tr>(.*?)</tr>", page.partition(f'id="{table}"')[2].partition("</table>")[0], re.DOTALL)
    return [
        [re.sub("<.*?>", "", cell) for cell in re.findall(r"<td.*?>(.*?)</td>", row)] for row in rows if "<td" in row
    ]


def report_of(run, folder):
    write_report(run, folder / "report.html", lambda *_: b"")
    return (folder / "report.html").read_text("utf-8")


@pytest.fixture
def with_meshes(tmp_path):
    """The gantry with a mesh for its hand and one for its post, and a scenario in which they meet."""
    trimesh.creation.icosphere(2, 0.02).apply_translation((0.0003, 0.0001, 0.02)).export(tmp_path / "hand.stl")
    trimesh.creation.box((0.2, 0.2, 0.7)).apply_translation((0.4, 0, 0.35)).export(tmp_path / "post.obj")
    text = re.sub(r'shape = "sphere", radius.*? }', 'shape = "mesh", file = "hand.stl" }', MODEL.read_text())
    (tmp_path / "arm.toml").write_text(re.sub(r'"hull"\npoints.*', '"mesh"\nfile = "post.obj"', text))
    (tmp_path / "s.toml").write_text(INTO_THE_POST)
    return tmp_path


def test_a_touch_fails_a_scenario_that_meets_its_requirements_unless_it_is_declared(tmp_path):
    shutil.copy(MODEL, tmp_path / "arm.toml")
    (path := tmp_path / "s.toml").write_text(INTO_THE_POST)
    result = CliRunner().invoke(app, ["run", str(path)])
    assert result.exit_code == 1
    assert "1 of 1 requirements met; FAILED, since hand has hit post" in result.output
    player = played(path)
    assert not player.passed

    run = last_minute(player.engine)
    page = report_of(run, tmp_path)
    ((pair, was, start, peak, _),) = cells(page, "touches")
    assert (pair, was, float(start)) == ("hand and post", "NOT INTENDED", pytest.approx(player.touch.time))
    assert float(peak) == pytest.approx(run["collision.force"].max(), rel=0.01)
    assert "The run fails" in page
    assert "hand presses on post" in page.partition("Margins at the final pose")[2]

    path.write_text(INTO_THE_POST.replace("command = [", 'command = [{ at_s = 0, intend_touch = ["post", "hand"] }, '))
    assert played(path).passed


def test_the_sample_passes_survives_being_saved_again_and_is_reported(tmp_path):
    player = played(SAMPLE)
    assert (player.passed, player.faults) == (True, [])
    save_as_scenario(player.session, player.scenario.source, tmp_path / "again.toml")
    run = last_minute(player.engine)
    assert_same_bits(last_minute(played(tmp_path / "again.toml").engine), run)

    page = report_of(run, tmp_path)
    _, pair, distance, time = cells(page, "clearance")[0]
    assert pair == "hand and dock"
    assert float(distance) == pytest.approx(1e3 * run["collision.clearance"].min(), rel=1e-3)
    assert float(time) == pytest.approx(run.time[run["collision.clearance"].argmin()])
    assert [row[:2] for row in cells(page, "touches")] == [["payload1 and dock", "Intended"]]
    captures = [(by, of, float(start), float(rigid)) for by, of, start, rigid, *_ in cells(page, "captures")]
    assert captures == [
        ("grapple1", "payload1", 0.02, 0.22),
        ("dock", "payload1", 0.56, 0.76),
    ]
    assert [row[0] for row in cells(page, "materials")] == ["From the model", "From the model", "Assumed by MET"]
    assert "carriage and hand" in page.partition('id="left-out"')[2]


def test_a_light_touch_is_reported_though_harder_ones_follow_it_close_by():
    run = last_minute(played(RESOURCES / "demos/pick_and_place.toml").engine)
    touched = {touch.pair.removeprefix("payload1 and ") for touch in find_contact(run, no_progress).touches}
    assert touched == {"table", "left_finger", "right_finger", "shelf"}


def test_the_format_3_sample_opens_and_repeats():
    run = met.read_recording(SAMPLES / "recording_contact_v3.mcap")
    again = run.repeat()
    assert min(run[name].max() for name in ("collision.force", "grapple1.holding", "dock.holding")) >= 1
    for channel in run.channels:
        is_estimate = channel.endswith("clearance")  # between two measurements
        assert_allclose(again[channel], run[channel], atol=1e-4 if is_estimate else 1e-6, err_msg=channel)


def test_a_berthing_repeats_bit_for_bit_from_any_moment(tmp_path):
    engine = ScenarioPlayer(read_scenario(SAMPLE)).engine
    starts = []
    while engine.tick < 200:
        starts.append(engine.snapshot())
        engine.advance(13)
    whole = last_minute(engine)
    for start in starts[1:]:
        last_minute(engine, start).save(tmp_path / "part.mcap", overwrite=True)
        again = met.read_recording(tmp_path / "part.mcap").repeat()
        for channel in set(again.channels) - {"loop.lateness"}:
            assert again[channel].tobytes() == whole[channel][start.tick :].tobytes(), (start.tick, channel)


def test_contact_of_meshes_repeats_and_is_the_same_in_a_study_once_their_files_are_gone(with_meshes):
    folder = with_meshes
    vary = '[[vary]]\nparameter = "mass"\nlink = "hand"\nvalues = [1, 2]'
    (folder / "study.toml").write_text(f'format = 1\nscenario = "s.toml"\n{vary}')
    study, player = read_study(folder / "study.toml"), played(folder / "s.toml")
    run = last_minute(player.engine)
    run.save(folder / "run.mcap")
    for name in ("hand.stl", "post.obj"):
        (folder / name).unlink()
    assert run["collision.force"].max() > 1
    assert_same_bits(met.read_recording(folder / "run.mcap").repeat(), run)
    outcome = run_case(study.plan, study.cases[0])
    assert (outcome.status, outcome.values) == ("faulted", (run["collision.force"].max(),))
    assert "hand has hit post" in outcome.message


def test_check_lists_what_is_solid_and_what_is_not(with_meshes):
    (with_meshes / "hand.stl").write_text("no mesh")
    said = " ".join(CliRunner().invoke(app, ["check", str(with_meshes / "arm.toml")]).output.split())
    for words in (
        "vehicle (1), carriage (1)",
        "The floor, at a height of 0 m",
        "hand, since its mesh cannot be read",
        "crate: captured within 0.01 m, 5° and 0.05 m/s",
        "dock: on world at (0, 0, 0.385) m, with 1 guide;",
        "Since they are neighbours: vehicle and carriage",
    ):
        assert words in said

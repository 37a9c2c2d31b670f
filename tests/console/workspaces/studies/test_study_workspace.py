"""Building, running and reading a study in the window."""

import math
import shutil
import tomllib
from contextlib import closing

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox

from met_gui.analysis.studies import sweep
from met_gui.analysis.studies.case import Outcome, run_case
from met_gui.analysis.studies.results import JOURNAL, Results, results_folder
from met_gui.analysis.studies.study import read_study
from met_gui.console.startup.first_file import FirstFile
from met_gui.console.workspaces.studies import editor as editing
from met_gui.console.workspaces.tune import report_actions
from met_gui.features.controller import loading
from met_gui.scenario.requirements import Requirement
from support.console_user import choose, choose_file, click, drop, let_run, notice, open_file, start_typing, type_into
from support.runs import SAMPLES

SCENARIO = """format = 1
name = "Lift"
arm = "planar3"
duration_s = 0.5
command = [{ at_s = 0, move = { elbow_deg = -60 } }]
cue = [{ at_s = 0, caption = "It passes." }]
requirement = [
    { name = "<b>Close</b>", channel = "elbow.error", measure = "peak", at_most_deg = 0.3 },
    { joint = "elbow", measure = "phase_margin", at_least_deg = 10 },
]
"""
STUDY = """format = 1
scenario = "lift.toml"  # mine

[[vary]]
parameter = "payload"
values = [0, 5, 1]
"""


class Bench:
    """The window, with its study's editor and panels."""

    def __init__(self, window, qtbot):
        self.window, self.qtbot, self.editor = window, qtbot, window.findChild(editing.StudyEditor)
        self.study, self.findings, self.cases = map(window.workspaces.panel, ("Study", "Findings", "Cases"))

    def settle(self):
        self.qtbot.waitUntil(lambda: not self.editor.busy)

    def open(self, path):
        drop(self.window, path)
        self.settle()

    def run(self):
        click(self.editor.run)
        self.settle()

    def answer(self, button):
        self.window.files.dialog.button(button).click()
        self.settle()


@pytest.fixture
def bench(open_console, qtbot, tmp_path):
    (tmp_path / "lift.toml").write_text(SCENARIO)
    (tmp_path / "loads.toml").write_text(STUDY)
    return Bench(open_console(), qtbot)


@pytest.fixture
def in_process(monkeypatch):
    """Spares a test the start of worker processes."""
    for module in (editing, report_actions):
        monkeypatch.setattr(module, "in_worker", lambda _, function, *args, **options: function(*args, **options))
    monkeypatch.setattr(sweep, "run_locally", lambda plan, cases, *_: ((n, run_case(plan, cases[n])) for n in cases))


def test_a_study_is_built_saved_and_run_with_the_form_alone(bench, qtbot, tmp_path, in_process):
    window, panel, form = bench.window, bench.study, bench.study.form
    open_file(qtbot, window, tmp_path / "lift.toml")
    window.workspaces.enter("Study")
    click(bench.editor.new)
    bench.settle()
    click(panel.add)
    choose(form.spread, "normal")
    type_into(form.fields["mean"], "2 kg")
    type_into(form.fields["max"], "3")
    click(panel.add)
    choose(form.subject, repr((("link", "forearm"),)))
    choose(form.parameter, "length_m")
    choose(form.way, "value")
    form.known.click()
    start_typing(panel.draws, "4")
    click(bench.editor.run)
    choose_file(window, tmp_path / "new.toml")
    qtbot.waitUntil(lambda: bench.editor.findings is not None)
    assert tomllib.loads((tmp_path / "new.toml").read_text()) == {
        "format": 1,
        "scenario": "lift.toml",
        "draws": 4,
        "seed": 1,
        "vary": [
            {"parameter": "payload", "value_normal": {"mean": 2, "sd": 0.167, "max": 3}},
            {"parameter": "length_m", "link": "forearm", "known": True, "value_range": [0.396, 0.404]},
        ],
    }
    assert bench.editor.findings.study.fingerprint == read_study(tmp_path / "new.toml").fingerprint
    assert sum(sum(bars.top - bars.bottom) for bars in bench.findings.histogram.data.bars) == 4


def test_a_run_made_by_hand_becomes_the_scenario_and_later_tuning_is_asked_about(bench, qtbot, tmp_path, in_process):
    window, editor = bench.window, bench.editor
    window.workspaces.enter("Study")
    click(editor.new)
    assert "add one to this run" in notice(window)
    window.controls.tune("elbow", {"kp": 777.0}, "kp")
    let_run(window, 0.1)
    window.tools.requirements.change(None, Requirement("elbow.error", "peak", range(100), at_most=0.01, unit="rad"))
    click(editor.new)
    choose_file(window, tmp_path / "mine.toml")
    qtbot.waitUntil(lambda: editor.draft is not None)
    click(bench.study.add)
    type_into(bench.study.draws, "2")
    click(editor.run)
    choose_file(window, tmp_path / "mine-study.toml")
    qtbot.waitUntil(lambda: editor.findings is not None)
    assert editor.findings.study.scenario.commands[0][1].settings["kp"] == 777.0
    window.controls.tune("elbow", {"kp": 888.0}, "kp")
    bench.run()
    assert "without your tuning" in window.files.dialog.text()


def test_the_worst_case_plays_as_the_study_ran_it(bench, qtbot, tmp_path, in_process):
    window, editor = bench.window, bench.editor
    bench.open(tmp_path / "loads.toml")
    bench.run()
    assert (window.workspaces.current, editor.findings.worst) == ("Study", 1)
    assert "Payload 5 kg" in bench.findings.case.text()
    with qtbot.waitSignal(window.runs.switched):
        click(editor.open_worst)
    window.engine.pause()
    let_run(window, 0.5)
    player = window.runs.arm.script
    player.poll()
    assert player.verdicts[0].value == editor.findings.outcomes[1].values[0]
    assert not player.scenario.cues.caption_ticks
    assert window.plots.arrangement.plots[0].traces[0].name == "elbow.error"
    window.tuning.reporting.make.trigger()
    qtbot.waitUntil(lambda: window.tuning.reporting.path is not None)
    page = window.tuning.reporting.path.read_text()
    assert "<h1>Lift, case 2 of loads</h1>" in page
    assert "Study: loads" in page


def test_cancel_keeps_the_cases_that_real_workers_have_done(bench, qtbot, tmp_path):
    path = tmp_path / "loads.toml"
    path.write_text(STUDY.replace("values = [0, 5, 1]", "value_range = [0, 1]\nsteps = 20000"))
    bench.open(path)
    click(bench.editor.run)
    journal = results_folder(path) / JOURNAL
    qtbot.waitUntil(lambda: journal.exists() and journal.read_bytes().count(b"\n") > 2)
    qtbot.waitUntil(lambda: bench.study.state.text()[0] not in "0" and "done" in bench.study.state.text())
    click(bench.editor.cancel)
    bench.settle()
    assert len(bench.editor.findings.outcomes) == journal.read_bytes().count(b'"case"') >= 2
    assert "still to run" in bench.findings.summary.text()


def test_results_go_grey_after_a_change_and_are_replaced_only_on_request(bench, tmp_path, in_process):
    bench.open(path := tmp_path / "loads.toml")
    bench.run()
    table = (results_folder(path) / "table.csv").read_text()
    bench.editor.choose_case(2)
    bench.window.workspaces.enter("Study")
    bench.settle()
    assert (bench.editor.case, bench.editor.stale) == (2, False)
    type_into(bench.study.form.listed, "0; 2")
    bench.settle()
    assert {bars.ink for bars in bench.findings.histogram.data.bars} == {"muted"}
    bench.run()
    assert path.read_text() == STUDY.replace("[0, 5, 1]", "[0, 2]")
    bench.answer(QMessageBox.StandardButton.Cancel)
    assert (results_folder(path) / "table.csv").read_text() == table
    bench.run()
    bench.answer(QMessageBox.StandardButton.Yes)
    assert (len(bench.editor.findings.outcomes), bench.editor.stale) == (2, False)
    (tmp_path / "lift.toml").write_text(SCENARIO.replace("0.3", "0.01"))
    bench.window.workspaces.enter("Study")
    bench.settle()
    assert bench.editor.stale


def test_the_plots_have_a_wide_place_beside_the_findings(bench, qtbot):
    bench.window.workspaces.enter("Study")
    qtbot.waitUntil(lambda: all(plot.width() > 2 * plot.height() > 200 for plot in bench.window.plots.plots))
    assert not any(bench.window.workspaces.docks[title].visibleRegion().isEmpty() for title in ("Plots", "Findings"))


def test_infinite_and_missing_values_are_shown_and_sorted(bench, tmp_path, in_process):
    path = tmp_path / "loads.toml"
    with closing(Results(results_folder(path), read_study(path).fingerprint)) as results:
        results.add(0, Outcome("refused", (None, None), "no"))
        results.add(1, Outcome("failed", (math.inf, None)))
        results.add(2, Outcome("passed", (0.001, math.inf)))
    bench.open(path)
    for place in (1, 0):
        choose(bench.findings.requirement, str(place))
        bench.window.grab()
    assert "1 case with an infinite value and 1 case that did not run" in bench.findings.ranking.text()
    assert [(each.text, each.x) for each in bench.findings.scatter.data.notes] == [("∞", 5.0)]
    assert bench.findings.requirement.itemText(1).startswith("1 of 2 failed")
    table = bench.cases.cases
    assert table.index(1, 4).data() == "✖ –"
    bench.cases.table.sortByColumn(3, Qt.SortOrder.AscendingOrder)
    assert [table.index(row, 3).data() for row in range(3)] == ["0.0572958", "✖ ∞", "–"]


def test_a_controller_runs_only_once_it_is_allowed(bench, tmp_path, in_process, monkeypatch):
    def run_locally(plan, cases, *_):
        plans.append(plan)
        return ((number, Outcome.without_values(plan, "refused", "")) for number in cases)

    plans = []
    monkeypatch.setattr(sweep, "run_locally", run_locally)  # a law takes seconds to compile
    mark = tmp_path / "ran"
    (tmp_path / "law.py").write_text(f"open({str(mark)!r}, 'w').close()\ndef law(io):\n    io.effort[0] = 0.0\n")
    law = 'controller = { file = "law.py", joints = ["wrist"] }'
    scenario = SCENARIO.replace("move = { elbow_deg = -60 }", law).replace("phase_margin", "peak")
    (tmp_path / "lift.toml").write_text(scenario.replace('joint = "elbow"', 'channel = "elbow.position"'))
    bench.open(tmp_path / "loads.toml")
    bench.run()
    prompt = bench.window.files.code_prompt
    assert (prompt.isVisible(), mark.exists(), plans) == (True, False, [])
    with (tmp_path / "law.py").open("a") as source:
        source.write("# changed behind the question\n")
    click(prompt.allow)
    bench.settle()
    assert not loading.is_allowed(prompt.codes[0])
    click(prompt.allow)
    bench.settle()
    assert [plan.allow_code for plan in plans] == [True]


def test_the_samples_open_whole_and_every_row_has_its_form(bench, tmp_path):
    folder = shutil.copytree(SAMPLES, tmp_path / "samples", ignore=shutil.ignore_patterns("*.mcap"))
    for name, cases in (("study_v1.toml", 24), ("study_draws_v1.toml", 60)):
        bench.open(folder / name)
        for key in bench.study.listing.keys:
            bench.study.listing.choose(key)
            bench.study.form.settle()
        assert (len(bench.editor.study.cases), bench.editor.draft.unsaved) == (cases, False)
    bench.qtbot.waitUntil(lambda: bench.window.display.model.name == "PUMA 560")
    assert FirstFile(str(folder / name), [], {}).study == folder / name


def test_a_mistake_opens_in_the_form_and_unsaved_work_outlives_the_window(bench, tmp_path, settings_folder):
    (path := tmp_path / "loads.toml").write_text(STUDY.replace("payload", "paylod"))
    bench.open(path)
    assert "did you mean 'payload'" in bench.study.state.text()
    assert not bench.editor.run.isEnabled()
    click(bench.study.remove)
    click(bench.editor.save)
    bench.open(path)
    click(bench.study.add)
    type_into(bench.study.form.fields["low"], "-1")
    bench.settle()
    assert "Cases will be refused: the payload's mass cannot be -1" in bench.study.state.text()
    start_typing(bench.study.form.fields["high"], "7")
    bench.window.close()
    assert read_study(settings_folder / editing.UNSAVED).cases[-1] == (7,)

"""`met sweep`, with real worker processes and a real cluster."""

import csv
import math
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

import met_gui
from met_gui.analysis.studies import sweep
from met_gui.analysis.studies.case import Outcome, run_case
from met_gui.analysis.studies.results import JOURNAL, TABLE, Results
from met_gui.analysis.studies.study import read_study
from met_gui.analysis.studies.sweep import run_locally, run_study
from met_gui.cli import app
from met_gui.errors import MetError
from support.command_line import met
from support.controllers import controller_study
from support.waiting import wait_until

SCENARIO = """format = 1
arm = "planar3"
duration_s = {}
command = [{{ at_s = 0, move = {{ elbow_deg = 20 }} }}]
requirement = [{{ name = "=1+1 <b>", channel = "elbow.error", measure = "peak", at_most_deg = 0.5 }}]
"""


def write_study(folder, numbers="values = [-1, 0, 900]", duration=1):
    (folder / "scenario.toml").write_text(SCENARIO.format(duration))
    text = f'format = 1\nscenario = "scenario.toml"\n[[vary]]\nparameter = "kp"\njoint = "elbow"\n{numbers}\n'
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def rows(study):
    return list(csv.reader((study.with_suffix(".results") / TABLE).read_text().splitlines()))


def test_a_case_is_the_run_that_a_script_makes_and_a_refused_one_costs_no_other(tmp_path):
    study = write_study(tmp_path)
    result = met("sweep", study, "--jobs", 1)
    header, refused, _, stiff = rows(study)
    sim = met_gui.Simulation(met_gui.load("planar3"))
    sim.set_gains("elbow", kp=900.0)
    sim.move({"elbow": math.radians(20)})
    assert float(stiff[3]) == pytest.approx(math.degrees(abs(sim.run(1.0)["elbow.error"]).max()), rel=1e-9)
    assert (result.returncode, refused[2], header[3]) == (1, "refused", "'=1+1 <b> [deg]")
    assert "=1+1 &lt;b&gt;" in (tmp_path / "study.results/heat_map.html").read_text()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_study_leaves_no_worker_and_resumes(tmp_path, how, monkeypatch):
    study = write_study(tmp_path, "factor_range = [1, 2]\nsteps = 12", duration=100)
    journal = tmp_path / "study.results" / JOURNAL
    # A shell's background job inherits SIGINT as ignored, and Python then leaves it so.
    start = "import signal, met_gui.cli; signal.signal(signal.SIGINT, signal.default_int_handler); met_gui.cli.main()"
    with subprocess.Popen([sys.executable, "-c", start, "sweep", study, "--jobs", "1"]) as command:
        wait_until(lambda: journal.exists() and journal.read_bytes().count(b"\n") > 1, 200)
        (worker,) = psutil.Process(command.pid).children()
        command.send_signal(how)
    assert command.returncode == (130 if how == signal.SIGINT else -how)
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    kept = journal.read_bytes()
    journal.write_bytes(kept + b'12345678 {"case": 11, "sta')
    # The cases that are left run in this process, which spares starting another worker.
    monkeypatch.setattr(sweep, "run_locally", lambda plan, cases, *_: ((n, run_case(plan, cases[n])) for n in cases))
    assert "Resuming" in CliRunner().invoke(app, ["sweep", str(study), "--jobs", "1"]).output
    assert journal.read_bytes().startswith(kept)
    assert journal.read_bytes().count(b'"case"') == len(rows(study)) - 1 == 12


def test_a_worker_that_dies_is_replaced(tmp_path):
    study = read_study(write_study(tmp_path, "factors = [1, 2, 3]", duration=100))
    with closing(run_locally(study.plan, dict(enumerate(study.cases)), jobs=1)) as running:
        found = [next(running)]
        (worker,) = [child for child in psutil.Process().children() if "studies.worker" in " ".join(child.cmdline())]
        worker.kill()
        found += running
    assert [number for number, outcome in found if outcome.values[0] is not None] == [0, 1, 2]


def test_other_results_and_edited_tables_are_kept_unless_told(tmp_path):
    with closing(Results(tmp_path, "a")) as results:
        results.add(0, Outcome("passed", (0.1,)))
        results.add(1, Outcome("crashed", (None,)))
        results.write(TABLE, b"ours")
        with pytest.raises(MetError, match="another run of a study"):
            Results(tmp_path, "a")
    with closing(Results(tmp_path, "a")) as results:
        assert results.outcomes == {0: Outcome("passed", (0.1,))}
    with pytest.raises(MetError, match="has changed"):
        Results(tmp_path, "b")
    (tmp_path / TABLE).write_text("annotated")
    with pytest.raises(MetError, match="not as this study left it"):
        Results(tmp_path, "a")
    with closing(Results(tmp_path, "b", overwrite=True)) as results:
        assert not results.outcomes


def test_a_cluster_gives_the_same_table_without_the_files_not_even_the_controller(tmp_path):
    (folder := tmp_path / "files").mkdir()
    study = read_study(
        controller_study(folder, 'command = "controller"\nparameter = "kp"\nvalues = [100, 300, 900]'), allow_code=True
    )
    shutil.rmtree(folder)
    script = [sys.executable, Path(__file__).with_name("loopback_cluster.py")]
    with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
        for name in ("local", "dask"):  # meanwhile the cluster starts
            place = {"jobs": 1} if name == "local" else {"scheduler": cluster.stdout.readline().strip()}
            with closing(Results(tmp_path / name, study.fingerprint)) as results:
                first, second, third = (
                    outcome.values[0] for outcome in run_study(study, results, **place).outcomes.values()
                )
                assert first > second > third > 0
    assert (tmp_path / "dask" / TABLE).read_bytes() == (tmp_path / "local" / TABLE).read_bytes()

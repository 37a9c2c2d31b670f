"""The report's title, Bode plots, worst case, drives, structural loads and study."""

import math
import re

import numpy as np
import pytest
from typer.testing import CliRunner

import met_gui as met
from met_gui.analysis.report.duty import drive_duties, structural_loads
from met_gui.analysis.report.loops import bode_plots
from met_gui.analysis.report.page import write_report
from met_gui.analysis.studies import sweep
from met_gui.analysis.studies.case import run_case
from met_gui.cli import app
from met_gui.engine.telemetry import no_progress
from met_gui.model.drive import Drive, Gearbox, Motor
from met_gui.model.geometry import Placement
from met_gui.model.manipulator import Joint, Link, Manipulator
from met_gui.scene import portrait
from met_gui.servo.defaults import complete
from support.arms import load

SCENARIO = """format = 1
name = "Lift <high>"
arm = "planar3"
duration_s = 0.2
requirement = [{ channel = "elbow.error", measure = "peak", at_most_deg = 0.1 }]
"""
STUDY = 'format = 1\nname = "Loads"\nscenario = "a.toml"\nvary = [{ parameter = "payload", values = [0, 15] }]\n'


def test_the_report_is_titled_after_its_scenario_and_has_its_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sweep, "run_locally", lambda plan, cases, *_: ((n, run_case(plan, cases[n])) for n in cases))
    monkeypatch.setattr(portrait, "draw_portrait", lambda *_: b"")
    (tmp_path / "a.toml").write_text(SCENARIO)
    (tmp_path / "s.toml").write_text(STUDY)
    CliRunner().invoke(app, ["run", "a.toml", "--record", "a.mcap"])
    report = ["report", "a.mcap", "a.html", "--study", "s.toml"]
    assert "run `met sweep s.toml` first" in str(CliRunner().invoke(app, report).exception)
    assert "The worst is case 2: Payload 15 kg" in CliRunner().invoke(app, ["sweep", "s.toml"]).output
    assert CliRunner().invoke(app, report).exit_code == 0
    page = (tmp_path / "a.html").read_text()
    for words in ("<h1>Lift &lt;high&gt;</h1>", "<title>Lift &lt;high&gt;:", "Study: Loads", "1 of 2 cases passed"):
        assert words in page
    assert "That study is of" not in page
    assert page.count('aria-label="Gain against frequency"') == 3


def test_no_pose_has_less_margin_than_the_worst_case(tmp_path):
    arm = load("planar3")
    write_report(met.Simulation(arm).run(0.01), tmp_path / "a.html", lambda *_: b"")
    row = (tmp_path / "a.html").read_text().partition('id="worst"')[2].partition("<td>elbow</td>")[2]
    phase, gain = map(float, re.findall(r'"number">(.*?)<', row)[:2])
    loops = [met.Simulation(arm, q).loop_response("elbow") for q in arm.poses.values()]
    assert 0.0 < phase <= min(each.phase_margin for each in loops) + 0.05
    assert 0.0 < gain <= min(each.gain_margin for each in loops) + 0.05


def test_the_bode_plot_crosses_0_db_where_the_phase_margin_is_marked():
    loop = met.Simulation(load("planar3")).loop_response("elbow")
    gain, phase = bode_plots(loop, None)
    across, down = np.array([each.split(",") for each in gain.traces[0][1][1:].split()], float).T
    ((at, start, end),) = phase.spans
    assert np.interp(at, across, down) == pytest.approx(gain.guides[0], abs=0.2)
    marks = {label: y for y, label in phase.y_marks}
    assert 90 * (start - end) / (marks["−180"] - marks["−90"]) == pytest.approx(loop.phase_margin, abs=0.5)


def test_the_phase_of_an_elastic_joint_stays_on_its_axis_past_the_resonance():
    loop = met.Simulation(load("ssrms")).loop_response("elbow")
    phase = bode_plots(loop, None)[1]
    assert np.angle(loop.open_loop).max() > 1.0
    assert phase.traces[0][1].count("M") == 1


def test_a_crank_bends_its_joint_by_what_its_drive_does_not_bear():
    """A mass of 2 kg lies 1 m from a level axis, and 0.3 m along it. The axis is on a turntable."""
    drive = Drive(motor=Motor(inertia=1e-5, torque_constant=0.5), gearbox=Gearbox(ratio=10.0))
    links = (
        Link("base"),
        Link("table", 1.0, inertia=(1.0, 1.0, 1.0, 0.0, 0.0, 0.0)),
        Link("crank", 2.0, (1.0, 0.3, 0.0)),
    )
    joints = (
        Joint("turn", "revolute", "base", "table"),
        Joint("pivot", "revolute", "table", "crank", Placement(rpy=(0.0, 0.0, 0.7)), axis=(0.0, 1.0, 0.0), drive=drive),
    )
    sim = met.Simulation(met.Arm(complete(Manipulator("crank", links, joints, "crank"))), gravity=(0, 0, -10))
    run = sim.run(0.05)
    turn, pivot = structural_loads(run, no_progress)[0]
    assert (pivot.force.size, pivot.bending.size) == pytest.approx((20.0, 20.0 * 0.3), rel=1e-3)
    assert (turn.force.size, turn.bending.size) == pytest.approx((30.0, 20.0 * math.hypot(1.0, 0.3)), rel=1e-3)
    duty = drive_duties(run, run.model)[1]
    assert (duty.rms_effort, duty.peak_current) == pytest.approx((20.0, 20.0 / 10 / 0.5), rel=1e-3)

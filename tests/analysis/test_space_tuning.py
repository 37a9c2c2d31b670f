"""Worst case, autotune, fit and report, with payloads, a floating base, passive joints and closed chains."""

from dataclasses import replace

import numpy as np
import pytest
from analysis.linear_arms import with_a_passive_wrist

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.conditions.structure import NO_PAYLOAD
from met_gui.analysis.report.page import write_report
from met_gui.analysis.stability.worst_case import margin_map
from met_gui.engine.commands import SetSignal
from met_gui.model.structure import Constraint
from met_gui.routing.engagement import _free_inertia
from support.arms import load

MODULE, BLOCK = "Module, 20 t", "Block, 2 kg"


def report(run, folder):
    write_report(run, folder / "a.html", lambda *_: b"", overwrite=True)
    return (folder / "a.html").read_text()


def test_a_payload_by_name_is_the_same_as_one_grappled():
    bare, loaded = met.Simulation(load("ssrms")), met.Simulation(load("ssrms"))
    loaded.add_payload(MODULE, held=True)
    named, held = bare.loop_response("elbow", payload=MODULE.upper()), loaded.loop_response("elbow")
    assert held.crossovers == pytest.approx(named.crossovers)
    assert held.conditions == named.conditions == f"the payload “{MODULE}”"
    assert loaded.loop_response("elbow", payload=0).crossovers == pytest.approx(bare.loop_response("elbow").crossovers)
    loaded.release()
    assert not loaded.loop_response("elbow").conditions
    with pytest.raises(met.MetError, match=MODULE):
        bare.loop_response("elbow", payload="Module 20t")


def test_the_worst_case_has_the_payload_in_force_once_and_the_bare_arm():
    sim = met.Simulation(load("puma560"))
    sim.add_payload(BLOCK, held=True)
    cases = margin_map(OperatingPoint.of(sim._engine), "elbow", [BLOCK], size=2).overall.cases
    names = [payload.name for payload in dict.fromkeys(case.payload for case in cases)]
    assert names == [BLOCK, NO_PAYLOAD.name, "Block, 0.5 kg"]  # the model lists both blocks


def test_on_a_floating_base_a_joint_feels_the_inertia_that_the_tick_gives_it():
    sim = met.Simulation(load("ets7"))
    point, free = OperatingPoint.of(sim._engine), load("ets7").floating()
    joints = [free.joints.index(name) for name in point.joints]
    q = np.zeros(len(free.joints))
    q[joints] = point.posture.q
    mobility = np.linalg.inv(free.mass_matrix(q))[np.ix_(joints, joints)]
    assert point.posture.mass_matrix == pytest.approx(np.linalg.inv(mobility), abs=1e-8)
    felt = np.linalg.inv(np.linalg.inv(mobility) + np.diag(point.settings["rotor_inertia"]))
    assert _free_inertia(sim._engine, 1)[0] == pytest.approx(1 / felt[1, 1])


def test_autotune_on_a_floating_base_keeps_its_promise():
    sim = met.Simulation(load("ets7"))
    result = sim.autotune("shoulder_pitch")
    assert result.met
    assert sim.loop_response("shoulder_pitch").phase_margin >= 45.0


def test_passive_joints_are_refused_or_skipped_by_name(tmp_path):
    sim = met.Simulation(with_a_passive_wrist(), gravity=(0, 0, 0))
    point, run = OperatingPoint.of(sim._engine), sim.run(0.1)
    for ask in (sim.loop_response, sim.autotune, lambda j: margin_map(point, j)):
        with pytest.raises(met.MetError, match="wrist is passive"):
            ask("wrist")
    for change in (lambda: sim.set_gains("wrist", kp=1.0), lambda: sim.set_effort_limit("wrist", 1.0)):
        with pytest.raises(met.MetError, match="wrist is passive"):
            change()
    result = sim.autotune()
    assert list(result.joints) == ["shoulder", "elbow"]
    assert "no servo to tune: wrist" in str(result)
    assert "so no margins: wrist" in report(run, tmp_path)


def test_a_closed_chain_is_analysed_in_its_present_pose_only():
    sim = met.Simulation(load("planar3"))
    sim.constrain("ball")
    found = margin_map(OperatingPoint.of(sim._engine), "elbow")
    assert found.values("phase_margin").tolist() == [[[sim.loop_response("elbow").phase_margin]]]
    assert "closed chain" in found.why_one_pose
    with pytest.raises(met.MetError, match="would break contact1"):
        sim.loop_response("elbow", q=[0.1, 0.2, 0.3])
    assert "ran with contact1 open" in str(sim.autotune("elbow"))
    sim.constrain("weld")
    with pytest.raises(met.MetError, match="elbow cannot move"):
        sim.loop_response("elbow")


def test_a_linkage_with_one_drive_is_tuned_closed_and_one_with_two_is_refused():
    arm = with_a_passive_wrist(constraints=(Constraint("pin", "ball", load("planar3").tool, anchor=None),))
    with pytest.raises(met.MetError, match="pin does not allow"):
        met.Simulation(arm).autotune()
    wrist = arm._model.joint("wrist")
    joints = tuple(replace(j, passive=True, drive=wrist.drive) if j.name == "elbow" else j for j in arm._model.joints)
    result = met.Simulation(met.Arm(replace(arm._model, joints=joints))).autotune()
    assert result.joints["shoulder"].after.margins.phase_margin >= 45.0
    assert "open" not in " ".join(result.notes)


def swing(sim):
    sim._engine.submit(SetSignal("shoulder", "sine", 0.1, 1.0))
    return sim.run(3.0)


def test_the_fit_counts_a_payload_with_the_links():
    sim = met.Simulation(load("puma560"))
    sim.add_payload(BLOCK, held=True)
    fit, drive = met.identify(load("puma560"), swing(sim)).joints["shoulder"], sim._engine.model.joint("shoulder").drive
    assert fit.residual < 0.02
    assert fit.inertia == pytest.approx(drive.motor.inertia * drive.gearbox.ratio**2, rel=0.01)


@pytest.mark.parametrize(
    ("words", "change"),
    [
        ("base floats", lambda sim: sim.set_base("floating", mass=50.0, inertia=[5.0] * 3)),
        ("along its rail", lambda sim: (sim.set_base("rail"), sim.move_base(1.0))),
        ("constraint bears", lambda sim: sim.constrain(["x"])),
    ],
)
def test_the_fit_refuses_what_it_would_take_for_the_drive(words, change):
    sim = met.Simulation(load("puma560"), solid=False)
    change(sim)
    with pytest.raises(met.MetError, match=words):
        met.identify(load("puma560"), swing(sim))


def test_the_report_has_a_row_for_each_loop_of_a_cascade(tmp_path):
    sim = met.Simulation(load("planar3"))
    sim.set_gains("elbow", law="cascade")
    page = report(sim.run(0.05), tmp_path)
    for name in ("velocity", "position"):
        row = page.partition(f"elbow, {name} loop")[2].partition("</tr>")[0]
        assert f"{sim.loop_response('elbow', name).phase_margin:.1f}" in row
    assert "wrist, velocity" not in page


@pytest.mark.usefixtures("no_worst_cases")
def test_the_report_has_the_structure_and_the_margins_at_the_end(tmp_path):
    sim = met.Simulation(load("ssrms"))
    sim.record(tmp_path / "a.mcap")
    sim.run(0.2)
    sim.set_flexible(True)
    sim.set_base("floating", mass=2e4, inertia=[2e5] * 3)
    sim.add_payload(MODULE, held=True)
    sim.run(0.2)
    sim.stop_recording()
    page = report(met.read_recording(tmp_path / "a.mcap"), tmp_path)
    for words in ("Floating, with a vehicle of 20000 kg", "Flexible: ", f"{MODULE} as payload1, held by"):
        assert words in page
    loop = sim.loop_response("elbow")
    assert f"These are with {loop.conditions}" in page
    assert f"{loop.phase_margin:.1f}" in page

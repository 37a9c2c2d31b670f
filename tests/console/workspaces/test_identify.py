from dataclasses import replace

import pytest
from PySide6.QtWidgets import QMessageBox

import met_gui as met
from met_gui.analysis.conditions.structure import Structure
from met_gui.console.state.controls import Controls
from met_gui.console.workspaces.identify.tools import EXAMPLE_LOG
from met_gui.engine.commands import Move, SetEffortLimit
from met_gui.features.structure.commands import AddPayload
from met_gui.features.structure.readback import structure_of
from met_gui.model.geometry import Placement
from met_gui.model.structure import Payload
from support.console_user import choose, choose_file, click, let_run, notice, press, servo_of, start_typing
from support.make_example_log import worn_puma
from support.rig_logs import true_values


def settle(qtbot, slot):
    qtbot.waitUntil(lambda: not slot.busy)


def elbow_values(window):
    return true_values(met.Arm(window.engine.model), "elbow")


def test_the_example_goes_from_its_log_to_the_model_and_back_by_undo(open_console, qtbot, tmp_path):
    window = open_console("puma560", "Identify")
    panel, compared = map(window.workspaces.panel, ("Identify", "Compare"))
    tools, before = panel._tools, elbow_values(window)
    window.controls.tune("elbow", {"kd": 111.0}, "kd")
    click(tools.example)
    qtbot.waitUntil(lambda: window.runs.log is not None)
    assert panel.source.currentText() == EXAMPLE_LOG.name
    click(tools.identify)
    settle(qtbot, tools.job)
    assert "own simulation" in panel.verdict.text()
    assert "±" in panel.table.rows["Elbow"][1]
    assert [curve.name for curve in panel.charts[0].data.curves] == ["log", "fit"]
    tools.compare.trigger()
    settle(qtbot, tools.job)
    wrong = tools.comparison.joints["elbow"].torque_error

    tools.apply.trigger()
    assert window.runs.replay is None
    assert elbow_values(window) == pytest.approx(true_values(worn_puma(), "elbow"), rel=0.05)
    assert (servo_of(window).kd, tools.apply.isEnabled(), tools.tune.isEnabled()) == (111.0, False, True)
    assert "has changed" in compared.verdict.text()
    tools.compare.trigger()
    settle(qtbot, tools.job)
    assert tools.comparison.joints["elbow"].torque_error < wrong / 3
    assert "→" in compared.table.rows["Elbow"][0]
    click(tools.replay)
    assert (window.runs.log.name, tools.is_applied) == (EXAMPLE_LOG.name, True)
    window.runs.leave_replay()

    press(window, "Ctrl+Z")
    assert (elbow_values(window), servo_of(window).kd, tools.apply.isEnabled()) == (before, 111.0, True)
    press(window, "Ctrl+Z")
    assert not window.files.unsaved
    window.controls.redo()
    window.controls.redo()
    window.controls.mark_saved()
    assert [each.title for each in window.files.unsaved] == ["Unsaved values"]
    window.files.saver.write(window.files.document, tmp_path / "fitted.toml")
    assert not window.files.unsaved
    assert EXAMPLE_LOG.name in met.load(tmp_path / "fitted.toml")._model.provenance[-1].source


def test_a_plan_is_exported_and_run_and_its_run_identified(open_console, qtbot, tmp_path, monkeypatch):
    window = open_console("planar3", "Identify")
    plan, panel = map(window.workspaces.panel, ("Plan", "Identify"))
    planner, tools = plan._planner, panel._tools
    let_run(window, 0.5)
    tools.identify.trigger()
    settle(qtbot, tools.job)
    assert panel.verdict.text()[2].isupper()  # after the mark
    assert "no motion" in panel.verdict.text()
    assert not tools.apply.isEnabled()

    window.workspaces.reveal("Plan")
    choose(plan.joint, "elbow")
    start_typing(plan.duration, "6")
    planner.plan.trigger()
    settle(qtbot, planner.job)
    assert list(plan.table.rows) == ["Elbow"]
    assert planner.planned.time[-1] == pytest.approx(6.0)

    def is_playing():
        let_run(window, 0.01)
        return window.engine.readback.owners["elbow"] == "a trajectory"

    for typed, action in (("5", planner.run), ("fast", planner.run), ("70", planner.export)):
        start_typing(plan.share, typed)
        action.trigger()
        assert (is_playing(), window.files.dialog) == (False, None)
        settle(qtbot, planner.job)
        assert (planner.planned.peaks["elbow"]["rate"] <= 0.0501) == (typed != "70")

    limit, shoulder = window.engine.readback.drive("elbow").peak_effort, window.engine.readback.targets[0]
    light = planner.planned.peaks["elbow"]["torque"]
    changes = {
        "effort limit": (SetEffortLimit("elbow", limit / 2), SetEffortLimit("elbow", limit)),
        "left the pose": (Move({"shoulder": shoulder + 0.3}), Move({"shoulder": shoulder})),
        "payload": (AddPayload(Payload(1.0, inertia=(0.01, 0.01, 0.01, 0.0, 0.0, 0.0), held=True)), None),
    }
    with monkeypatch.context() as patch:
        patch.setattr(Controls, "engaged", ["elbow"])
        for words, (change, back) in changes.items():
            window.feed.refresh()
            planner.run.trigger()
            assert window.controls.question == "Run the experiment for 6 s at 70 % of the limits"
            window.engine.submit(change)
            window.controls.answer(yes=True)
            assert words in notice(window)
            assert not is_playing()
            let_run(window, 1.0)
            assert words in plan.remark.text()
            assert (planner.run.isEnabled(), planner.export.isEnabled()) == (False, False)
            if back:
                window.engine.submit(back)
                let_run(window, 2.0)
    planner.plan.trigger()
    settle(qtbot, planner.job)
    assert planner.planned.peaks["elbow"]["torque"] > light
    with qtbot.waitSignal(window.runs.switched):  # a run in which the payload changes cannot be identified
        window.files.reload()
    window.controls.set_running(False)
    choose(plan.joint, "elbow")
    planner.plan.trigger()
    settle(qtbot, planner.job)
    planner.export.trigger()
    choose_file(window, tmp_path / "plan.csv")
    qtbot.waitUntil((tmp_path / "plan.csv").exists)
    assert met.read_log(tmp_path / "plan.csv")["elbow.position"] == pytest.approx(planner.planned.positions["elbow"])
    planner.run.trigger()
    assert is_playing()
    let_run(window, 6.0)
    tools.identify.trigger()
    settle(qtbot, tools.job)
    assert tools.found.simulated
    assert tools.found.joints["elbow"].inertia == pytest.approx(elbow_values(window)["inertia"], rel=0.02)

    window.controls.set_running(False)
    (tmp_path / "recordings").write_text("in the way")
    tools.apply.trigger()
    settle(qtbot, tools.job)
    assert "could not be saved" in notice(window)
    assert not tools.is_applied
    (tmp_path / "recordings").unlink()
    tools.apply.trigger()
    settle(qtbot, tools.job)
    (saved,) = (tmp_path / "recordings").iterdir()
    assert tools.is_applied
    assert saved.name in window.engine.model.provenance[-1].source
    again = met.identify(met.load("planar3"), met.read_log(saved))
    assert again.joints["elbow"].inertia == pytest.approx(tools.found.joints["elbow"].inertia)
    tools.compare.trigger()
    settle(qtbot, tools.job)
    assert "elbow" in tools.comparison.joints

    def apply_after(*commands):
        window.engine.submit(*commands)
        let_run(window, 0.3)
        moved, engine = window.engine.readback.positions, window.engine
        (window.controls.undo if tools.is_applied else tools.apply.trigger)()
        qtbot.waitUntil(lambda: window.engine is not engine)
        kept = met.read_log(max((tmp_path / "recordings").iterdir(), key=lambda path: path.stat().st_mtime_ns))
        assert kept["shoulder.position"][-1] == pytest.approx(moved[0], abs=0.01) != kept["shoulder.position"][0]
        return structure_of(window.engine.readback).payloads

    block, beside = Payload(1.0, (0.0, 0.0, 0.1), (0.01, 0.01, 0.01, 0.0, 0.0, 0.0)), Placement((0.0, 0.0, 0.05))
    aside = AddPayload(block, "payload2", place=Placement((0.0, 1.0, 0.0)), parked=True)
    added = AddPayload(replace(block, held=True), place=beside, known=True), aside
    for commands in ((*added, Move({"shoulder": shoulder + 0.1})), (Move({"shoulder": shoulder}),)):
        held, parked = apply_after(*commands).values()
        assert (held.payload.mass, held.known, parked.holders, parked.parked) == (1.0, True, (), True)
        assert Structure.of(window.engine.readback).at_tool.com == pytest.approx((0.0, 0.0, 0.15), abs=1e-6)
    assert tools.is_applied

    for retrace, applied in ((window.controls.undo, True), (window.controls.redo, False)):
        recorder = window.session.record(tmp_path / f"{applied}.mcap")
        for answer in (QMessageBox.StandardButton.Cancel, QMessageBox.StandardButton.Yes):
            retrace()
            assert (recorder.recording, tools.is_applied) == (True, applied)
            assert "ends the recording" in window.files.dialog.text()
            window.files.dialog.button(answer).click()
        assert (recorder.recording, tools.is_applied) == (False, not applied)

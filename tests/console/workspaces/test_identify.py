import pytest

import met_gui as met
from met_gui.console.workspaces.identify.tools import EXAMPLE_LOG
from support.console_user import choose, choose_file, click, let_run, press, servo_of, type_into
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

    press(window, "Ctrl+Z")
    assert (elbow_values(window), servo_of(window).kd, tools.apply.isEnabled()) == (before, 111.0, True)
    press(window, "Ctrl+Z")
    assert not window.files.unsaved
    window.controls.redo()
    window.controls.redo()
    window.controls.mark_saved()
    assert [each.title for each in window.files.unsaved] == ["Unsaved values"]
    window.files.save(tmp_path / "fitted.toml")
    assert not window.files.unsaved
    assert EXAMPLE_LOG.name in met.load(tmp_path / "fitted.toml")._model.provenance[-1].source


def test_a_plan_is_exported_and_run_and_its_run_identified(open_console, qtbot, tmp_path):
    window = open_console("planar3", "Identify")
    plan, panel = map(window.workspaces.panel, ("Plan", "Identify"))
    planner, tools = plan._planner, panel._tools
    let_run(window, 0.5)
    tools.identify.trigger()
    settle(qtbot, tools.job)
    assert "no motion" in panel.verdict.text()
    assert not tools.apply.isEnabled()

    window.workspaces.reveal("Plan")
    choose(plan.joint, "elbow")
    type_into(plan.duration, "6")
    planner.plan.trigger()
    settle(qtbot, planner.job)
    assert list(plan.table.rows) == ["Elbow"]
    planner.export.trigger()
    choose_file(window, tmp_path / "plan.csv")
    qtbot.waitUntil((tmp_path / "plan.csv").exists)
    assert met.read_log(tmp_path / "plan.csv")["elbow.position"] == pytest.approx(planner.planned.positions["elbow"])
    planner.run.trigger()
    let_run(window, 6.0)
    tools.identify.trigger()
    settle(qtbot, tools.job)
    assert tools.found.simulated
    assert tools.found.joints["elbow"].inertia == pytest.approx(elbow_values(window)["inertia"], rel=0.02)

import math

import pytest
from PySide6.QtWidgets import QApplication

from met_gui.console.workspaces.tune import diagram_panel
from met_gui.engine.commands import SetMode, SetServo, SetSignal, SetTarget, SetTorque, SetVelocity
from met_gui.recording.run import last_minute
from support.console_user import channel, let_run, open_file, target_of


@pytest.fixture
def panel(console):
    console.workspaces.reveal("Diagram")
    for _ in range(2):
        QApplication.processEvents()
    return console.tuning.diagram


def figures(panel):
    assert not panel.grab().isNull()
    texts = {
        title: text.replace("−", "-").split()[0].rstrip("°/s") for title, text in panel.view.diagram.values.items()
    }
    return {title: math.nan if text == "–" else float(text) for title, text in texts.items()}


@pytest.mark.parametrize(
    ("law", "command", "terms"),
    [
        ("pid", SetSignal("elbow", "sine", 0.1, 1.0), ("kp", "∫ ki", "kd")),
        ("cascade", SetSignal("elbow", "sine", 0.1, 1.0), ("Rate gain", "∫ Integrator")),
        ("pid", SetVelocity("elbow", -0.3), ("kd", "∫ kp")),
        ("cascade", SetVelocity("elbow", -0.3), ("Rate gain", "∫ Integrator")),
    ],
)
def test_the_blocks_add_up_to_the_demand_that_the_servo_made(console, panel, law, command, terms):
    console.controls.send(
        SetServo("elbow", {"law": law, "rate_feedforward": 0.5, "friction_feedforward": 1.0}), command
    )
    first, shown = let_run(console, 0.37), figures(panel)
    demand = channel(console, "elbow.demand", first)[-1]
    assert shown["demand"] == pytest.approx(demand, abs=0.01)
    assert sum(shown[name] for name in (*terms, "feed-forward")) == pytest.approx(demand, abs=0.03)
    assert shown["sensed rate"] == pytest.approx(
        math.degrees(channel(console, "elbow.sensed_rate", first)[-1]), abs=0.01
    )
    assert abs(shown["commanded rate"]) > 5
    assert not panel.view.diagram.active_limits


def test_active_limits_are_marked_and_other_modes_are_drawn(console, panel):
    limits = {"law": "cascade", "velocity_limit": 0.2, "integrator_limit": 1e-4}
    console.controls.send(SetServo("elbow", limits), SetTarget("elbow", target_of(console) - 0.5))
    let_run(console, 0.4)
    assert panel.view.diagram.active_limits == ["▲ Velocity limit ±11.46°/s", "▲ ∫ at its limit"]
    assert figures(panel)["rate set point"] == -11.46
    console.controls.send(SetTorque("elbow", 1e4))
    let_run(console, 0.002)
    assert figures(panel).keys() == {"asked torque", "demand", "torque"}
    assert "Torque limit" in panel.view.diagram.active_limits[0]
    console.controls.send(SetMode("elbow", "brake"))
    assert "servo is off" in panel.remark.text()
    assert all(map(math.isnan, figures(panel).values()))


def test_a_hidden_diagram_reads_nothing(console, panel, monkeypatch):
    read, calls = diagram_panel.servo_values, []
    monkeypatch.setattr(diagram_panel, "servo_values", lambda *given: calls.append(1) or read(*given))
    let_run(console, 0.01)
    assert calls
    for hide in (lambda: console.workspaces.reveal("Autotune"), lambda: console.workspaces.enter("Drive")):
        hide()
        QApplication.processEvents()
        calls.clear()
        let_run(console, 0.01)
        assert not calls


def test_a_replay_shows_what_was_recorded_at_that_instant_and_nothing_else(qtbot, console, panel, tmp_path):
    console.controls.send(SetSignal("elbow", "sine", 0.1, 1.0))
    first = let_run(console, 0.4)
    demands = channel(console, "elbow.demand", first)
    console.controls.send(SetMode("elbow", "torque"))
    let_run(console, 0.05)
    last_minute(console.engine).save(tmp_path / "run.mcap")
    open_file(qtbot, console, tmp_path / "run.mcap")
    console.runs.replay.seek(first + 250)
    shown = figures(panel)
    assert shown["demand"] == pytest.approx(demands[250], abs=0.01)
    assert all(math.isnan(shown[name]) for name in ("commanded rate", "feed-forward", "kp"))
    assert "recording does not hold" in panel.remark.text()
    console.runs.replay.seek(first + 430)
    assert figures(panel)["asked torque"] == pytest.approx(demands[-1], abs=0.01)

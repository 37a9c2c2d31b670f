import math
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtWidgets import QComboBox, QLineEdit, QMenu, QToolButton

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.stability.loop import JointLoop
from met_gui.console.worker import close_idle_workers
from met_gui.console.workspaces.tune.goal import amount, duration, margin
from met_gui.engine.commands import SetServo, SetTarget
from support.console_user import choose, click, drag, let_run, notice, press, servo_of, type_into


def true_loop(console, joint="elbow"):
    return JointLoop(OperatingPoint.of(console.engine), joint).response()


def test_a_drag_redraws_the_loop_and_keeps_the_one_before_it(console, bench, finish):
    first = bench.predictor.response
    drag(console.servo.rows["kp"].slider, 3, 6, 9)
    finish(bench.predictor)
    loop, panel = true_loop(console), bench.response
    assert loop.phase_margin < first.phase_margin - 1.0
    assert panel.figures["Phase margin"].text == f"{loop.phase_margin:.1f}°"
    assert panel.figures["Overshoot"].text == f"{loop.step.overshoot:.1f} %"
    assert bench.predictor.previous is first
    assert [curve.look.faint for curve in panel.step.data.curves] == [True, False]
    assert np.ptp(panel.phase.data.curves[-1].y) == pytest.approx(loop.phase_margin, abs=0.5)


def test_an_unstable_loop_is_called_so_and_still_drawn(console, bench, finish):
    for name, typed in (("kd", "1e6"), ("kd", "0"), ("kp", "0"), ("ki", "0")):
        type_into(console.servo.rows[name].field, typed)
        finish(bench.predictor)
        assert not bench.response.grab().isNull()
        if typed == "1e6":
            assert "unstable" in bench.response.verdict.text
            assert "dB too high" in bench.response.remark.text()
            assert bench.response.figures["Settling time"].text == "never"


def test_the_prediction_follows_the_joint_and_the_pose(console, bench, finish, qtbot):
    press(console, "[")
    finish(bench.predictor)
    first = bench.predictor.response
    assert (first.joint, bench.predictor.previous) == ("shoulder", None)
    console.controls.send(SetTarget("elbow", 2.0))
    let_run(console, 3.0)
    qtbot.waitUntil(lambda: bench.predictor.response is not first)
    assert bench.predictor.response.bandwidth == pytest.approx(true_loop(console, "shoulder").bandwidth)
    assert bench.predictor.previous is None


def test_nothing_is_worked_out_while_unchanged_or_hidden(console, bench, finish, qtbot):
    first = bench.predictor.response
    console.feed.refresh()
    assert not bench.predictor.busy
    for hide in (lambda: console.workspaces.reveal("Autotune"), lambda: press(console, "Ctrl+1")):
        hide()
        qtbot.wait(20)
        console.controls.send(SetServo("elbow", {"kp": 2 * servo_of(console).kp}))
        assert not bench.predictor.busy
        assert bench.predictor.response is first
    console.workspaces.reveal("Response")
    qtbot.waitUntil(lambda: bench.predictor.response is not first)


def test_the_window_opens_without_importing_the_analysis():
    analysis = "met_gui.analysis.conditions.operating_point"
    check = f"import sys, met_gui.console.shell.main_window; sys.exit({analysis!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_gains_are_set_as_bandwidth_and_damping(console):
    shape = console.servo.shape
    click(console.servo.pages["Bandwidth"])
    for name, typed in (("integral", "0"), ("bandwidth", "4 Hz"), ("damping", "0.7")):
        type_into(shape.rows[name].field, typed)
    inertia, omega, servo = OperatingPoint.of(console.engine).inertia("elbow"), math.tau * 4, servo_of(console)
    assert (servo.kp, servo.ki, servo.kd) == pytest.approx((inertia * omega**2, 0.0, 1.4 * inertia * omega))
    drag(shape.rows["bandwidth"].slider, 5, 10)
    assert servo_of(console).kp > 2 * servo.kp
    assert shape.rows["damping"].field.text() == "0.7"
    press(console, "Ctrl+Z")
    assert servo_of(console) == servo
    type_into(shape.rows["bandwidth"].field, "-1")
    assert "bandwidth" in notice(console)


def _under(entry):
    return entry.actions() if isinstance(entry, QMenu) else ()


def test_every_control_is_described_and_every_action_is_in_the_menu(bench):
    kinds = QToolButton, QLineEdit, QComboBox
    controls = [each for panel in bench.panels.values() for kind in kinds for each in panel.findChildren(kind)]
    assert len(controls) > 15
    assert all(each.toolTip() and each.accessibleName() for each in controls)
    offered = [*bench.menu_entries(), *(each for entry in bench.menu_entries() if entry for each in _under(entry))]
    assert all(
        each.defaultAction() in offered for each in controls if isinstance(each, QToolButton) and each.defaultAction()
    )


def test_figures_that_are_not_finite_are_written_plainly():
    assert [margin(value, "dB") for value in (math.inf, -math.inf, math.nan, -3.04)] == ["∞", "−∞", "–", "−3.0 dB"]
    assert [duration(value) for value in (math.inf, math.nan, 0.01234, 2.0)] == ["never", "–", "12.3 ms", "2 s"]
    assert amount(math.nan, "Hz") == "–"


def test_a_prediction_survives_the_loss_of_the_worker_that_kept_its_loop(console, bench, finish):
    finish(bench.predictor)
    close_idle_workers()
    console.controls.send(SetServo("elbow", {"kp": 2 * servo_of(console).kp}))
    finish(bench.predictor)
    assert bench.predictor.response.bandwidth == pytest.approx(true_loop(console, "elbow").bandwidth)


def test_each_loop_of_a_cascade_can_be_shown(console, bench, finish):
    panel, margins = bench.response, set()
    assert not panel.loops["velocity"].isEnabled()
    choose(console.servo.law, "cascade")
    for name, choice in panel.loops.items():
        finish(bench.predictor)
        choose(panel.loop_choice, name)
        finish(bench.predictor)
        loop = JointLoop(OperatingPoint.of(console.engine), "elbow").response(loop=name)
        assert (choice.isChecked(), panel.figures["Phase margin"].text) == (True, margin(loop.phase_margin, "°"))
        margins.add(panel.figures["Phase margin"].text)
    assert len(margins) == 3
    assert bench.predictor.previous is None
    press(console, "Ctrl+Z")
    finish(bench.predictor)
    assert (bench.predictor.response.loop, panel.loops["position"].isEnabled()) == ("torque", False)


def test_the_prediction_follows_another_joints_gains(console, bench, finish):
    first = bench.predictor.response
    console.controls.send(SetServo("shoulder", {"kd": 0.3 * servo_of(console, "shoulder").kd}))
    finish(bench.predictor)
    assert bench.predictor.response.phase_margin == pytest.approx(true_loop(console).phase_margin)
    assert bench.predictor.response is not first

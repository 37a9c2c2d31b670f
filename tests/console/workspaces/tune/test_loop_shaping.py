import runpy

import control
import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.stability.loop import JointLoop
from met_gui.console.workspaces.tune.goal import FIGURES, loop_figures
from met_gui.engine.commands import SetMode, SetServo, SetTarget, Sweep
from support.console_user import choose, choose_file, click, let_run, notice, open_file, press, servo_of, type_into
from support.plot_runs import drag_on, from_menu, handle, painted_in


def true_loop(console, loop="torque", **changes):
    return JointLoop(OperatingPoint.of(console.engine), "elbow").response(changes, loop)


def curve(chart, name):
    return next(each for each in chart.data.curves if each.name == name)


def test_every_view_draws_the_loop_and_the_export_is_that_loop(console, bench, finish, qtbot, tmp_path):
    panel, loop = bench.response, true_loop(console)
    assert panel.gain.width() > 450
    assert panel.width() > 2 * console.viewport.view.width()
    for name, view in panel.views.items():
        click(view)
        finish(bench.predictor)
        chart = panel.gain if panel.gain.isVisible() else panel.plane
        drawn = curve(chart, "predicted")
        assert painted_in(chart, 0).any()
        if chart is panel.gain:
            assert 10 ** (drawn.y / 20) == pytest.approx(np.abs(getattr(loop, name)))
        elif name == "nichols":
            assert 10 ** (drawn.y / 20) * np.exp(1j * np.radians(drawn.x)) == pytest.approx(loop.open_loop)
        else:
            expected = loop.open_loop if name == "nyquist" else loop.poles[loop.poles.imag >= 0]
            assert drawn.x + 1j * drawn.y == pytest.approx(expected)
    click(panel.inputs["load"])
    assert curve(panel.step, "predicted").y == pytest.approx(np.degrees(loop.load_response))
    click(panel.export)
    with qtbot.waitSignal(console.files.saved):
        choose_file(console, tmp_path / "loop.py")
    exported = runpy.run_path(str(tmp_path / "loop.py"))["open_loop"]
    at_crossover = exported(np.exp(2j * np.pi * loop.phase_margin_frequency * exported.dt))
    assert isinstance(exported, control.StateSpace)
    assert f"{180 + np.degrees(np.angle(at_crossover)):.1f}°" == panel.figures["Phase margin"].text


@pytest.mark.parametrize(("law", "name"), [("pid", "torque"), ("cascade", "velocity"), ("cascade", "position")])
def test_the_crossover_goes_where_it_is_dragged_as_one_step_of_undo(console, bench, finish, law, name):
    choose(console.servo.law, law)
    finish(bench.predictor)
    bench.response.loops[name].trigger()
    finish(bench.predictor)
    chart, before, wanted = (
        bench.response.gain,
        servo_of(console),
        1.7 * bench.predictor.response.phase_margin_frequency,
    )
    drag_on(chart, handle(chart, "crossover"), chart.place_of(3 * wanted, 5.0), chart.place_of(wanted, 0.0))
    assert true_loop(console, name).phase_margin_frequency == pytest.approx(wanted, rel=0.03)
    press(console, "Ctrl+Z")
    assert servo_of(console) == before


def test_a_notch_is_added_dragged_widened_and_removed_on_the_plot(console, bench, finish):
    chart = bench.response.gain
    from_menu(chart, "Add a notch")
    finish(bench.predictor)
    start, depth = handle(chart, "notch"), servo_of(console).notch_depth_db
    ten_up = chart.place_of(100.0, 10.0).y() - chart.place_of(100.0, 0.0).y()
    drag_on(chart, start, QPointF(chart.place_of(100.0, 0.0).x(), start.y() + ten_up))
    assert (servo_of(console).notch_hz, servo_of(console).notch_depth_db) == pytest.approx((100, depth - 10), rel=0.08)
    finish(bench.predictor)
    start = handle(chart, "notch")
    drag_on(chart, start, start + QPointF(60, 20), modifiers=Qt.KeyboardModifier.ShiftModifier)
    assert (servo_of(console).notch_hz, servo_of(console).notch_width) == pytest.approx((100, 2), rel=0.02)
    finish(bench.predictor)
    from_menu(chart, "Remove the notch")
    assert servo_of(console).notch_hz == 0


def test_pinned_designs_are_compared_on_the_present_plant_and_can_be_applied(console, bench, finish, qtbot):
    first, table = servo_of(console), bench.designs.table
    click(bench.pins.pin)
    click(bench.pins.pin)
    assert "already pinned" in notice(console)
    console.controls.send(SetServo("elbow", {"kd": 2 * first.kd}), SetMode("wrist", "brake"))
    finish(bench.predictor)
    finish(bench.pins.job)
    qtbot.waitUntil(lambda: table.rowCount() == 2)
    rows = [[table.item(line, place).text() for place in range(table.columnCount())] for line in (0, 1)]
    assert [row[: len(FIGURES)] for row in rows] == [
        loop_figures(true_loop(console)),
        loop_figures(true_loop(console, kd=first.kd)),
    ]
    assert rows[1][-1].strip() == f"kd {first.kd:.4g}"
    assert bench.response.gain.legend == ["design 1", "predicted"]
    assert "Wrist braked" in bench.response.gain.data.remark
    table.selectRow(1)
    click(bench.designs.apply)
    assert servo_of(console).kd == first.kd
    click(bench.designs.remove)
    assert "design 1" not in bench.response.gain.legend


def test_the_band_holds_the_loop_in_other_poses_and_follows_the_gains(console, bench, finish):
    console.display.select("shoulder")
    finish(bench.predictor)
    click(bench.band.shown)
    finish(bench.band.job)
    family = bench.band.family
    console.controls.send(SetServo("shoulder", {"kd": 2 * servo_of(console, "shoulder").kd}))
    finish(bench.predictor)
    band, point = curve(bench.response.gain, "worst case"), OperatingPoint.of(console.engine)
    near = (band.x > 5) & (band.x < 100)
    assert bench.band.family is family
    assert (band.y - band.low)[near].min() > 1.0
    for elbow in (0.4, 1.5):
        gain = 20 * np.log10(np.abs(JointLoop(point.at([0.3, elbow, 0.5]), "shoulder").open_loop(band.x[near])))
        assert (gain > band.low[near] - 0.1).all()
        assert (gain < band.y[near] + 0.1).all()
    assert bench.band.shown.isChecked()
    click(bench.band.shown)
    assert "worst case" not in bench.response.gain.legend


def test_a_sweep_keeps_to_its_band_and_goes_grey_when_the_conditions_change(console, bench, finish):
    panel, fields = bench.response, bench.response.sweep_fields.fields
    for name, typed in (("low", "5"), ("high", "900"), ("amplitude", "0.25")):
        type_into(fields[name], typed)
    click(bench.measuring.sweep_action)
    finish(bench.measuring.job)
    assert "can reach 500 Hz" in notice(console)
    type_into(fields["high"], "60 Hz")
    click(bench.measuring.sweep_action)
    finish(bench.measuring.job)
    telemetry = console.engine.telemetry
    injected = telemetry.read(0, console.engine.tick, [telemetry.column("loop.injection")])[1]
    measured = curve(panel.gain, "measured")
    assert np.abs(injected).max() == pytest.approx(0.25, rel=0.01)
    assert 5 < measured.x.min() < 7 < 45 < measured.x.max() < 60

    def grey_because():
        let_run(console, 0.01)
        finish(bench.predictor)
        assert (panel.gain.data.remark.count("is old") == 1) == ("measured earlier" in panel.gain.legend)
        return bench.measuring.sweep.stale

    console.controls.tune("elbow", {"kp": 2 * servo_of(console).kp}, "kp")
    assert "settings" in grey_because()
    assert curve(panel.gain, "measured earlier").look.ink == "muted"
    console.controls.undo()
    assert grey_because() == ""
    console.controls.send(SetMode("wrist", "brake"))
    assert "brake" in grey_because()
    console.controls.send(SetMode("wrist", "position"), SetTarget("shoulder", 1.5))
    assert "moved" in grey_because()
    console.controls.stop()
    assert "stopped" in grey_because()
    assert panel.gain.data.remark.startswith("The arm is stopped")


def test_widening_the_response_leaves_the_joints_whole(console, bench, qtbot):
    console.resizeDocks([console.workspaces.docks["Response"]], [5000], Qt.Orientation.Horizontal)
    console.resizeDocks([console.workspaces.docks["Plots"]], [5000], Qt.Orientation.Horizontal)
    qtbot.wait(30)
    row = console.joints.joint_list.row(0)
    assert row.field.mapTo(console.joints, row.field.rect().topRight()).x() < console.joints.width()
    assert row.slider.width() >= 100


def test_the_loop_is_shaped_on_the_plant_of_a_recorded_chirp(console, bench, finish, qtbot, tmp_path):
    heavy = met.Simulation(met.load("planar3"))  # the rig has a payload and a delay that the model lacks
    heavy.set_gains("elbow", delay=0.003)
    heavy.add_payload(0.5, [1e-3] * 3, held=True)
    heavy.run(1.0)
    heavy._engine.submit(Sweep("elbow", 5.0, 15.0, 200.0, 5.0))
    heavy.run(5.5).save(tmp_path / "rig.mcap")
    open_file(qtbot, console, tmp_path / "rig.mcap")
    console.display.select("elbow")
    console.feed.refresh()
    bench.plants.from_log.trigger()
    qtbot.waitUntil(lambda: bool(bench.predictor.answered and bench.predictor.answered.question.plant))
    console.controls.set_running(False)
    chart, loop = bench.response.gain, bench.predictor.response
    qtbot.waitUntil(lambda: bench.response.width() >= bench.response.minimumSizeHint().width())
    assert "On the plant from rig.mcap" in bench.response.remark.text()
    assert loop.gain_margin == pytest.approx(heavy.loop_response("elbow").gain_margin, abs=1.0)
    assert abs(loop.gain_margin - true_loop(console).gain_margin) > 5.0
    before = curve(chart, "measured").y
    servo = servo_of(console)
    console.controls.tune("elbow", {name: getattr(servo, name) / 2 for name in ("kp", "ki", "kd")}, "gains")
    finish(bench.predictor)
    assert curve(chart, "measured").y == pytest.approx(before - 6.02, abs=0.1)
    click(bench.plants.use)
    finish(bench.predictor)
    assert bench.predictor.response.gain_margin == pytest.approx(true_loop(console).gain_margin)

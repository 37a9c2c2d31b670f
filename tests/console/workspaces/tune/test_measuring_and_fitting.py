import math
from dataclasses import replace

import pytest

from met_gui.engine.commands import SetSignal, Sweep
from met_gui.features.catalog import new_engine
from met_gui.recording.run import next_run
from met_gui.recording.writer import write_recording
from support.console_user import choose_file, click, drag, let_run, notice, press, servo_of, target_of, type_into


def test_a_measured_step_and_sweep_lie_over_the_prediction(console, bench, finish):
    measuring, panel, start = bench.measuring, bench.response, target_of(console)
    type_into(console.servo.signals.size_field, "0.5")
    click(console.servo.signals.waves["square"])
    click(measuring.step_action)
    finish(measuring.job)
    assert console.engine.readback.signal("elbow").shape == "off"
    assert measuring.step.result.size == pytest.approx(math.radians(0.5))
    assert target_of(console) == start
    assert [curve.name for curve in panel.step.data.curves] == ["predicted", "measured"]
    assert measuring.step.result.remark in panel.remark.text()
    click(measuring.sweep_action)
    finish(measuring.job)
    assert measuring.sweep.result.remark in panel.remark.text()
    assert panel.coherence.isVisible()
    assert "measured" in [curve.name for curve in panel.gain.data.curves]
    drag(console.servo.rows["kp"].slider, -5)
    assert measuring.step.stale == measuring.sweep.stale == "the servo’s settings have changed"
    assert panel.step.isVisible()


@pytest.mark.parametrize("way_out", ["cancel", "stop"])
def test_cancel_or_stop_ends_a_sweep(console, bench, qtbot, way_out):
    def sweeps():
        commands = (event.command for event in console.engine.events_since(0)[0])
        return [command.amplitude for command in commands if isinstance(command, Sweep)]

    press(console, "F5")
    click(bench.measuring.sweep_action)
    qtbot.waitUntil(lambda: bool(sweeps()), timeout=60_000)
    if way_out == "cancel":
        click(console.banner.cancel)
        qtbot.waitUntil(lambda: sweeps()[-1] == 0.0)
    else:
        press(console, "Esc")
        assert console.controls.stopped
        assert not bench.measuring.sweep_action.isEnabled()
    assert not bench.measuring.job.busy
    assert bench.measuring.sweep is None


def test_a_fit_needs_a_run_that_moves(console, bench, finish):
    let_run(console, 0.5)
    bench.fit.from_run.trigger()
    finish(bench.fit.job)
    assert "hardly moves" in notice(console)
    assert not bench.fit.use.isEnabled()


def test_friction_from_a_recording_goes_into_the_model(console, qtbot, tmp_path):
    model = console.engine.model
    drive = model.joint("elbow").drive
    viscous = 0.8 / drive.gearbox.ratio**2
    worn = new_engine(model.with_drives({"elbow": replace(drive, motor=replace(drive.motor, viscous=viscous))}))
    worn.submit(SetSignal("elbow", "sine", 0.2, 0.7))
    write_recording(tmp_path / "worn.mcap", next_run(worn, 5.0, 0)[0], overwrite=False)
    type_into(console.servo.rows["kp"].field, "777")
    fit = console.tuning.fit
    fit.from_file.trigger()
    choose_file(console, tmp_path / "worn.mcap")
    qtbot.waitUntil(lambda: fit.fit is not None, timeout=60_000)
    assert float(fit.table.rows["Viscous, N·m·s/rad"][1]) == pytest.approx(0.8, rel=0.05)
    click(fit.use)
    with qtbot.waitSignal(console.runs.switched, timeout=60_000):
        choose_file(console, tmp_path / "fitted.toml")
    assert console.engine.model.joint("elbow").drive.motor.viscous == pytest.approx(viscous, rel=0.05)
    assert servo_of(console).kp == 777.0

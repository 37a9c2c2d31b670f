import math

import pytest

from met_gui.engine.commands import Sweep
from support.console_user import click, drag, press, target_of, type_into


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

import math
from dataclasses import replace

import pytest

from met_gui.analysis.gains import drive_export
from met_gui.engine.commands import SetServo
from met_gui.model.loading import read_model
from met_gui.model.manipulator import Mimic
from met_gui.servo.laws.catalog import equivalent_pid
from support.console_user import (
    channel,
    choose,
    choose_file,
    click,
    drag,
    joint_row,
    let_run,
    notice,
    press,
    servo_of,
    type_into,
)


def on_show(console):
    return [each.title.text().removesuffix(" ≈") for each in console.servo.rows.values() if each.field.isVisible()]


def test_a_change_of_law_is_bumpless_and_one_undo_restores_the_exact_gains(console):
    console.engine.submit(SetServo("elbow", {"ki": 3 * servo_of(console).ki}))
    first, pid = let_run(console, 0.5), servo_of(console)
    assert on_show(console) == ["kp", "ki", "kd"]
    choose(console.servo.law, "cascade")
    cascade = servo_of(console)
    assert on_show(console) == ["Position gain", "Rate gain", "Rate integral gain"]
    assert equivalent_pid(cascade)[1] < 0.9 * pid.ki
    assert "% of its ki" in console.servo.remark.text()
    before = channel(console, "elbow.demand", first)[-1]
    assert channel(console, "elbow.demand", let_run(console, 0.01)) == pytest.approx(before, abs=1e-3)
    press(console, "Ctrl+Z")
    assert (servo_of(console), console.servo.law.currentData()) == (pid, "pid")
    press(console, "Ctrl+Shift+Z")
    assert servo_of(console) == cascade
    choose(console.servo.law, "pid")
    assert servo_of(console) == pid


def test_a_cascade_has_its_own_sliders_and_bandwidth_and_reverts_to_the_files_law(console):
    opened, panel = servo_of(console), console.servo
    choose(panel.law, "cascade")
    gain = servo_of(console).position_gain
    drag(panel.rows["position_gain"].slider, -15)
    assert servo_of(console).position_gain < 0.7 * gain
    click(panel.pages["Limits"])
    type_into(panel.rows["velocity_limit"].field, "30 °/s")
    assert servo_of(console).velocity_limit == pytest.approx(math.radians(30))
    click(panel.pages["Bandwidth"])
    for name, typed in (("integral", "0"), ("bandwidth", "4"), ("damping", "0.8")):
        type_into(panel.shape.rows[name].field, typed)
    assert servo_of(console).position_gain == pytest.approx(math.tau * 4 / (2 * 0.8))
    click(panel.revert)
    assert servo_of(console) == opened


def test_only_the_settings_that_have_an_effect_are_on_show(console):
    panel = console.servo
    click(panel.pages["Filters"])
    assert len(on_show(console)) == 3
    type_into(panel.rows["notch2_hz"].field, "40")
    assert panel.rows["notch2_width"].field.isVisible()
    assert not panel.rows["notch_width"].field.isVisible()
    click(panel.pages["Sensors"])
    assert not console.focusWidget().focusPolicy()  # the hidden field has not handed the keys to a control
    for source in ("observer", "tachometer", "encoder"):
        choose(panel.rate_source.choice, source)
        assert servo_of(console).rate_sensor == source
        assert panel.rows["rate_window"].field.isVisible() == (source == "encoder")
        assert panel.rows["tachometer_noise"].field.isVisible() == (source == "tachometer")
    for _ in range(4):
        press(console, "Ctrl+Z")
    assert not console.controls.unsaved_joints
    assert not panel.revert.isEnabled()


def test_a_preset_shows_takes_and_exports_the_drives_own_gains(qtbot, console, tmp_path):
    opened, panel, export = servo_of(console), console.servo, console.tuning.export
    assert not export.button.isVisible()
    choose(panel.preset, "odrive")
    assert on_show(console) == ["pos_gain", "vel_gain", "vel_integrator_gain"]
    assert (panel.law.currentData(), panel.law.isEnabled(), panel.pages["Filters"].isEnabled()) == (
        "cascade",
        False,
        False,
    )
    type_into(panel.rows["rate_gain"].field, "0.125 N·m/(turn/s)")
    ratio = console.display.joint.drive.gearbox.ratio
    assert servo_of(console).rate_gain == pytest.approx(0.125 * ratio**2 / math.tau)
    assert panel.rows["rate_gain"].field.text() == "0.125"
    type_into(panel.rows["rate_gain"].field, "-2")
    assert "vel_gain cannot be -2" in notice(console)
    click(export.action)
    with qtbot.waitSignal(export.said):
        choose_file(console, tmp_path / "gains.txt")
    assert (tmp_path / "gains.txt").read_text("utf-8") == drive_export(
        console.engine.readback.tuned_model(), ["elbow"]
    )[0]
    assert "0.125" in (tmp_path / "gains.txt").read_text("utf-8")
    panel.undo.trigger()
    panel.undo.trigger()
    assert replace(servo_of(console), rate_source=opened.rate_source) == opened
    assert not console.controls.unsaved_joints


def test_a_preset_keeps_to_its_structure_and_its_range(console):
    panel = console.servo
    choose(panel.preset, "mit")
    assert on_show(console) == ["kp", "kd"]
    drag(panel.rows["kp"].slider, 500)
    assert servo_of(console).kp == 500.0
    type_into(panel.rows["kd"].field, "6")
    assert "0 to 5" in notice(console)


def with_elbow(change):
    model = read_model("planar3")
    return replace(model, joints=tuple(change(each) if each.name == "elbow" else each for each in model.joints))


def test_a_mimic_joint_says_whose_motor_moves_it(open_console):
    console = open_console(with_elbow(lambda joint: replace(joint, mimic=Mimic("shoulder", -0.5, 0.0))), "Tune")
    console.display.select("elbow")
    assert "linked to Shoulder (×-0.5), whose motor moves it" in console.servo.linkage.text()
    assert "linked to Shoulder" in console.tuning.response.remark.text()
    assert not on_show(console)
    assert not console.tuning.autotune.one.isEnabled()
    console.disturb.faults["dead_motor"].trigger()
    assert console.disturb.faults["dead_motor"].isChecked()
    click(console.servo.select_leader)
    assert (console.display.joint.name, len(on_show(console))) == ("shoulder", 3)


def test_coupled_joints_say_so(open_console):
    def coupled(joint):
        gearbox = replace(joint.drive.gearbox, coupled=(("shoulder", joint.drive.gearbox.ratio),))
        return replace(joint, drive=replace(joint.drive, gearbox=gearbox))

    console = open_console(with_elbow(coupled), "Tune")
    assert "its motor also turns with Shoulder" in console.servo.linkage.text()
    assert [joint_row(console, name).state.text for name in ("shoulder", "elbow", "wrist")] == [
        "coupled",
        "coupled",
        "",
    ]
    console.display.select("shoulder")
    assert "also turns the motor of Elbow" in console.servo.linkage.text()

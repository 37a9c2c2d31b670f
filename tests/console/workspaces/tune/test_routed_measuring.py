from support.console_user import click, notice, start_typing, type_into
from support.emulators import emulator

PATIENCE = 60_000  # [ms] it only ends a hang


def test_a_routed_joint_is_measured_from_its_device_once_the_user_agrees(open_console, qtbot, finish):
    console = open_console("planar3", "Hardware")
    console.controls.set_running(True)
    form, engagement, measuring = console.hardware.panel.form, console.hardware.engagement, console.tuning.measuring
    with emulator() as device:
        form.profile.setCurrentText("bench-servo")
        form.role.setCurrentText("follower")
        start_typing(form.fields["resource"], device.resource)
        click(form.connect_action)
        qtbot.waitUntil(engagement.begin.isEnabled, timeout=PATIENCE)
        engagement.begin.trigger()
        click(engagement.confirm)
        qtbot.waitUntil(lambda: console.session.routes["elbow"].state == "engaged", timeout=PATIENCE)
        console.workspaces.enter("Tune")
        qtbot.waitUntil(lambda: "not the device’s" in console.tuning.response.gain.data.remark)
        type_into(console.servo.signals.size_field, "1")
        click(measuring.step_action)
        assert console.controls.question == "Measure a step of Elbow"
        assert not measuring.job.busy
        console.controls.answer(yes=True)
        finish(measuring.job)
        assert measuring.step, notice(console)
        assert measuring.step.result.source == "elbow.device_position"
        assert 0.8 < measuring.step.result.response[-1] < 1.2
        console.close_without_asking()

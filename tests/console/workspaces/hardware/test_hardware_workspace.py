import math
import re
import threading

import pytest
from PySide6.QtWidgets import QApplication, QComboBox, QLineEdit, QSlider, QToolButton

from met_gui.console.state import look_ahead
from met_gui.console.widgets.parts import LogPane
from met_gui.engine.commands import Move, SetSignal
from met_gui.features.contact import foresight
from support.console_user import click, drag, joint_row, notice, start_typing, target_of, type_into


def legend(console):
    content = console.plots.plots[0].content
    return [content.label(curve) for curve in content.curves]


def test_engaging_tells_of_a_wave_that_is_running(operator, bench):
    operator.connect(bench)
    operator.engagement.begin.trigger()
    assert "wave" not in operator.engagement.message.text()
    operator.console.controls.send(SetSignal("elbow", "square", math.radians(2), 0.5))
    assert "A square wave of ±2.00° is running" in operator.engagement.message.text()


def test_while_engaged_a_move_is_rehearsed_off_the_gui_thread_and_stop_drops_it(operator, bench, monkeypatch):
    operator.connect(bench)
    operator.engage(bench)
    console, controls, go_on, rehearse = (
        operator.console,
        operator.console.controls,
        threading.Event(),
        foresight._rehearse,
    )
    home = target_of(console, "shoulder")

    def when_let(*given):
        assert threading.current_thread() is not threading.main_thread()
        go_on.wait()
        return rehearse(*given)

    monkeypatch.setattr(foresight, "_rehearse", when_let)
    go_on.set()
    assert not controls.send(Move({"shoulder": math.radians(-10)}))
    assert "would hit the floor" in notice(console)

    monkeypatch.setattr(look_ahead, "PATIENCE", 0.0)
    go_on.clear()
    for more in (0.01, 0.02, 0.03):
        assert controls.send(Move({"shoulder": home + more}))
    assert target_of(console, "shoulder") == home
    go_on.set()
    operator.wait(lambda: target_of(console, "shoulder") == home + 0.03)

    go_on.clear()
    controls.send(Move({"shoulder": home + 0.5}))
    controls.stop()
    controls.clear_stop()
    go_on.set()
    operator.wait(lambda: "met-job" not in [thread.name for thread in threading.enumerate()])
    QApplication.processEvents()
    assert target_of(console, "shoulder") < home + 0.1


def test_one_click_connects_an_emulator_which_then_is_the_joint(operator):
    console, details = operator.console, operator.details
    assert joint_row(console, "elbow").source.text == "SIM"
    click(operator.form.emulate)
    operator.wait(lambda: operator.engagement.begin.isEnabled() and details.histogram.counts)
    route = operator.route
    assert not route.maybe_on
    assert operator.row_texts("elbow")[:4] == ["Elbow", "emulated bench-servo", "joint", "○ output off"]
    assert re.fullmatch(r"[\d.]+ Hz [\d.]+ ms", " ".join(operator.row_texts("elbow")[4:]))
    assert (joint_row(console, "elbow").source.text, details.tag.text()) == ("○ EMULATED", "EMULATED")
    assert re.search(r"Once engaged, the arm follows it up to [\d.]+ Hz", details.effect.text)
    operator.wait(lambda: legend(console) == ["model position", "command", "emulated position"])
    torques = console.plots.plots[2].content
    assert [torques.label(curve) for curve in torques.curves] == ["model torque", "emulated torque"]
    assert re.fullmatch(r"torque: model +\S+ N·m, emulated +0.00 N·m", details.torque.text)

    type_into(details.monitor.line, "*IDN?")
    operator.wait(lambda: "emulator" in details.monitor.reply.text and details.monitor.send.isEnabled())
    type_into(details.monitor.line, "OUTP ON")
    operator.wait(lambda: "is not sent" in notice(console))
    assert "MEAS:POS?" in details.monitor.traffic.toPlainText()

    operator.wait(operator.engagement.begin.isEnabled)
    click(operator.engagement.begin)
    travel = math.degrees(abs(target_of(console) - route.position))
    assert travel > 1
    assert f"will travel {travel:.2f}°" in operator.engagement.message.text()
    assert "emulated" in operator.engagement.title.text()
    assert not console.engine.readback.engaged
    assert not operator.engagement.override.isEnabled()
    click(operator.engagement.confirm)
    operator.wait_for_state("engaged")
    assert not details.monitor.line.isEnabled()
    assert "Engaged: emulated bench-servo on Elbow" in console.status.diagnosis.text
    assert [speed for speed, each in console.run_actions.speeds.items() if each.isEnabled()] == [1.0]

    click(details.rehearsal.lasting["STALL"])
    type_into(joint_row(console, "elbow").field, f"{math.degrees(target_of(console)) + 20:.0f}")
    operator.wait(lambda: "stalled" in notice(console))
    assert "stalled" in console.events.toPlainText()
    assert console.engine.running
    assert not console.faulted

    click(details.rehearsal.lasting["DEAF"])
    operator.wait(operator.hardware.alarm.isVisible)
    assert not operator.hardware.alarm.acknowledge.isEnabled()
    operator.wait(lambda: "does not answer" in details.effect.text)
    click(details.rehearsal.lasting["DEAF"])
    operator.wait(lambda: operator.engagement.begin.isEnabled() and operator.hardware.alarm.isHidden())
    assert not console.engine.readback.engaged

    route.traffic.extend(["← <b>R&D</b>\x07"])
    route.traffic_count += 1
    console.feed.refresh()
    assert "<b>R&D</b>\\x07" in details.monitor.traffic.toPlainText()
    assert details.monitor.traffic.maximumBlockCount() == LogPane.MOST_LINES
    assert operator.hardware.panel.verticalScrollBar().maximum() == 0

    click(details.remove)
    operator.wait(lambda: operator.form.isVisible() and operator.form.emulate.isEnabled())
    assert legend(console) == ["position", "command"]
    operator.wait(lambda: console.banner.tone != "alarm")  # the fault goes with its route
    assert joint_row(console, "elbow").source.text == "SIM"


def test_a_virtual_phantom_leads_by_the_mouse_and_its_risk_is_shown_before_the_override(operator):
    console, leader, engagement = operator.console, operator.details.leader, operator.engagement
    operator.form.profile.setCurrentText("phantom")
    click(operator.form.emulate)
    operator.wait(engagement.begin.isEnabled)
    assert operator.row_texts("elbow")[1:3] == ["emulated virtual-phantom", "leader"]
    drag(leader.force, 60)
    assert 0 < operator.route.reflection == pytest.approx(float(leader.force_field.text()), rel=1e-3)
    type_into(leader.force_field, "10")
    assert not engagement.override.isEnabled()
    click(engagement.begin)
    assert "Risk" in engagement.message.text()
    assert not engagement.confirm.isEnabled()
    type_into(leader.force_field, "0")
    assert not engagement.override.isEnabled()
    type_into(leader.force_field, "10")
    click(engagement.override)
    operator.wait(lambda: operator.route.overridden and console.engine.readback.engaged)
    type_into(leader.force_field, "0")
    operator.wait_for_state("engaged")
    assert not joint_row(console, "elbow").slider.isEnabled()
    before = target_of(console)
    drag(leader.hand, 40)
    operator.wait(lambda: target_of(console) > before + 0.05)
    click(operator.details.disengage)
    operator.wait_for_state("output off")


def test_a_bad_form_is_refused_in_words(operator, tmp_path):
    for fields, complaint in (
        ({}, "Type the device's resource"),
        ({"resource": "emulator", "scale": "<b>"}, "Scale cannot be '<b>'"),
    ):
        operator.fill("bench-servo", "joint", **fields)
        click(operator.form.connect_action)
        assert complaint in notice(operator.console)
    assert not operator.console.session.all_routes
    (tmp_path / "mine.toml").write_text("format = 1")
    operator.form.use_file(operator.form.profile, tmp_path / "mine.toml")
    assert "driver" in notice(operator.console)
    assert operator.form.profile.currentText() == "bench-servo"


def test_instruments_are_searched_for_only_on_request(operator, searches):
    search = operator.form.search
    start_typing(operator.form.fields["resource"], "GPIB")
    assert "broadcasts" in search.note.text()
    assert not searches
    click(search.action)
    operator.wait(search.found.isVisible)
    search.found.textActivated.emit(search.found.itemText(0))
    assert searches == [True]
    assert operator.form.fields["resource"].text() == "GPIB0::7::INSTR"
    assert not operator.console.session.all_routes


def test_the_workspace_fits_and_every_control_is_described_and_in_a_menu(open_console):
    def offered(menu):
        for entry in menu.actions():
            yield from offered(entry.menu()) if entry.menu() else [entry]

    console = open_console("ssrms", "Hardware")
    console.workspaces.reset.trigger()
    QApplication.processEvents()
    hardware = console.hardware
    assert console.size().toTuple() == (1366, 740)
    assert hardware.panel.verticalScrollBar().maximum() == hardware.panel.table.verticalScrollBar().maximum() == 0
    hardware.panel.table.setCurrentCell(0, 0)
    assert console.display.joint.name == "shoulder_roll"
    parts, kinds = (hardware.panel, hardware.alarm, *hardware.prompts), (QToolButton, QSlider, QLineEdit, QComboBox)
    controls = [each for part in parts for kind in kinds for each in part.findChildren(kind)]
    assert len(controls) > 30
    assert [each for each in controls if not (each.toolTip() and each.accessibleName())] == []
    on_buttons = {each.defaultAction() for each in controls if isinstance(each, QToolButton)}
    assert on_buttons - {None} <= set(offered(console.menuBar()))


def test_a_device_that_has_the_drive_is_named_beside_its_joint(operator, bench):
    state = joint_row(operator.console, "elbow").state
    operator.connect(bench, "joint")
    assert "bench-servo" not in state.text
    operator.engage(bench)
    operator.wait(lambda: "emulated bench-servo drives" in state.text)
    click(operator.details.disengage)
    operator.wait(lambda: "bench-servo" not in state.text)

import math

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QApplication, QComboBox, QMenu, QToolButton

from met_gui.console.live_plots.arrangement import Arrangement
from met_gui.engine.loop import TICK
from met_gui.engine.state import RUN
from met_gui.engine.telemetry import Ring
from support.console_user import choose_file, click, notice
from support.plot_runs import (
    TIMES,
    click_on,
    drag_on,
    from_menu,
    painted_in,
    pixels,
    place,
    point_at,
    readout,
    servo_run,
    stored_run,
    turn_wheel,
)

LEFT = Qt.MouseButton.LeftButton


def button(panel, name):
    return next(found for found in panel.findChildren(QToolButton) if found.accessibleName() == name)


def channels(panel):
    return [[curve.channel for curve in plot.content.curves] for plot in panel.plots]


def test_the_pointer_reads_true_samples_in_every_plot(panel):
    point_at(panel.plots[0], place(panel.plots[0], 0.5))
    time, position, _ = (reading.value for reading, _ in panel.plots[0].cursors.rows)
    assert time == pytest.approx(10.0, abs=0.06)
    assert position == pytest.approx(math.degrees(0.1 * time))
    assert readout(panel.plots[2])["torque"] == [f"−{-math.sin(time):.5g} N·m"]
    assert not panel.timeline.paused


def test_two_cursors_give_differences_in_every_plot(panel, qtbot):
    plot = panel.plots[0]
    qtbot.keyClick(plot, Qt.Key.Key_C)
    assert readout(plot)["Time"][2] == "3 s"
    drag_on(plot, place(plot, 0.7, 0.8), place(plot, 0.8, 0.8), place(plot, 0.9, 0.8))
    first, second = (round(tick) / 1000 for tick in panel.timeline.cursors)
    assert (first, second) == pytest.approx((9.0, 14.0), abs=0.06)
    assert readout(panel.plots[2])["torque"][2] == f"{math.sin(second) - math.sin(first):.5g} N·m"
    assert readout(plot)["1 / Δt"][2] == f"{1 / (second - first):.4g} Hz"
    with qtbot.waitSignal(panel.requirement_requested) as asked:
        from_menu(plot, "Add a requirement", "position")
    assert asked.args == ["elbow.position", pytest.approx(1000 * first, abs=1), pytest.approx(1000 * second, abs=1)]


def test_a_spectrum_has_the_amplitude_and_the_frequency_of_each_sine(panel, puma):
    torque = 5.0 + 2.0 * np.sin(math.tau * 7.33 * TIMES) + 0.01 * np.sin(math.tau * 181.7 * TIMES)
    panel.set_source(servo_run(torque=torque), puma)
    from_menu(panel.plots[2], "View", "Spectrum")
    (curve,) = panel.plots[2].data.curves
    for lowest, expected in ((0.0, (7.33, 2.0)), (50.0, (181.7, 0.01))):
        peak = np.where(curve.x > lowest, curve.y, 0.0).argmax()
        assert (curve.x[peak], curve.y[peak]) == pytest.approx(expected, rel=0.01)


def test_an_xy_view_plots_one_channel_against_another(panel, qtbot):
    from_menu(panel.plots[2], "View", "XY")
    qtbot.keyClicks(panel.chooser.search, "selected position")
    qtbot.keyClick(panel.chooser.search, Qt.Key.Key_Return)
    data = panel.plots[2].data
    assert (data.x.name, data.x.unit) == ("Elbow position", "°")
    assert data.curves[0].y == pytest.approx(np.sin(10 * np.radians(data.curves[0].x)))


def test_a_trigger_holds_the_plots_round_a_crossing_of_its_level(panel):
    plot = panel.plots[2]
    panel.refresh(11_000)
    panel.controls.choose_span(2.0)
    from_menu(plot, "Trigger", "Rising")
    level = plot.place_of(-1.0, panel.timeline.trigger.level)
    drag_on(plot, level, level + QPointF(0, -12))
    crossing = 4 * math.pi + math.asin(panel.timeline.trigger.level)
    assert plot.place_of(0, panel.timeline.trigger.level).y() == pytest.approx(level.y() - 12, abs=1.5)
    for end in range(11_000, 17_000, 500):
        panel.refresh(end)
    assert panel.timeline.triggered_at == math.ceil(1000 * crossing)
    assert panel.plots[0].box.ranges()[0] == pytest.approx((-0.4, 1.6))


def test_dragging_pauses_and_pans_every_plot(panel, qtbot):
    plot = panel.plots[1]
    drag_on(plot, place(plot, 0.3), place(plot, 0.6))
    panel.refresh(18_000)
    assert [other.content.window.low for other in panel.plots] == pytest.approx([2000] * 3, abs=40)
    assert button(panel, "Pause plots").text() == "Resume"
    click_on(plot, place(plot, 0.5), double=True)
    assert panel.timeline.window == (8000, 18_000)


def test_the_wheel_changes_the_span_while_running_and_reaches_samples_when_paused(panel, qtbot):
    plot = panel.plots[0]
    turn_wheel(plot, place(plot, 0.5), 1)
    assert (panel.controls.span_box.currentText(), panel.timeline.paused) == ("5 s", False)
    qtbot.mouseClick(button(panel, "Pause plots"), LEFT)
    for _ in range(40):
        turn_wheel(plot, place(plot, 0.5), 1)
    assert panel.plots[2].content.window.span == pytest.approx(4)
    assert panel.timeline.window.at(0.5) == pytest.approx(12_500, abs=30)
    assert plot.content.main.values[:, 0] == pytest.approx(np.degrees(plot.content.main.ticks / 1e4))
    assert panel.controls.span_box.currentIndex() == -1


def test_a_box_zooms_both_axes_and_home_undoes_it(panel, qtbot):
    plot = panel.plots[2]
    values = plot.box.ranges()[1]
    drag_on(plot, place(plot, 0.2, 0.25), place(plot, 0.4, 0.5), modifiers=Qt.KeyboardModifier.ShiftModifier)
    assert panel.timeline.window == pytest.approx((7000, 9000), abs=40)
    assert plot.box.ranges()[1] == pytest.approx((values.at(0.5), values.at(0.75)), abs=0.03)
    span = plot.box.ranges()[1].span
    turn_wheel(plot, place(plot, 0.5), 1, Qt.KeyboardModifier.ControlModifier)
    assert plot.box.ranges()[1].span == pytest.approx(0.75 * span, rel=0.02)
    qtbot.keyClick(plot, Qt.Key.Key_Left)
    assert panel.timeline.window.low == pytest.approx(6800, abs=40)
    qtbot.keyClick(plot, Qt.Key.Key_Home)
    assert (*plot.box.ranges()[1], *panel.timeline.window) == pytest.approx((*values, 5000, 15_000))


def test_a_pause_outlasts_the_ring(panel, puma, qtbot):
    run, words = servo_run(), np.zeros(TICK + 1, dtype=np.int64)
    ring = Ring(run.channels, {}, [], run.step, run.rows, run.rows[:, :0], words, np.zeros(1, RUN))
    words[TICK] = 15_000
    panel.set_source(ring, puma)
    panel.refresh(15_000)
    assert panel.controls.span_box.findText("Whole run") == -1
    qtbot.mouseClick(button(panel, "Pause plots"), LEFT)
    frozen = pixels(panel.plots[0])
    words[TICK], run.rows[:] = 90_000, 9.0
    panel.refresh(90_000)
    assert (pixels(panel.plots[0]) == frozen).all()
    panel.add_trace(None, "elbow.rate")
    pixels(panel)
    assert panel.plots[3].content.main.values == pytest.approx(math.degrees(0.1))
    qtbot.mouseClick(button(panel, "Pause plots"), LEFT)
    assert panel.plots[2].content.main.values == pytest.approx(9.0)


def test_a_whole_run_stands_still_under_a_moving_playhead(panel, qtbot):
    qtbot.keyClick(panel.controls.span_box, Qt.Key.Key_End)
    panel.refresh(5000)
    plot = panel.plots[0]
    assert plot.content.window == (0, 20_000)
    playhead = np.flatnonzero(painted_in(plot, "text").mean(axis=0) > 0.8)
    assert playhead.mean() == pytest.approx(plot.canvas.area.width() / 4, abs=1.5)


def test_searching_thousands_of_channels_adds_a_plot(panel, puma, qtbot):
    panel.set_source(stored_run({f"j{n}.rate": ("rad/s", n) for n in range(5000)}, rows=10), puma)
    qtbot.mouseClick(button(panel, "Add a plot"), LEFT)
    qtbot.keyClicks(panel.chooser.search, "nothing")
    qtbot.keyClick(panel.chooser.search, Qt.Key.Key_Return)
    assert len(panel.plots) == 3
    panel.chooser.search.clear()
    qtbot.keyClicks(panel.chooser.search, "RATE j432")
    qtbot.keyClick(panel.chooser.search, Qt.Key.Key_Down)
    qtbot.keyClick(panel.chooser.search, Qt.Key.Key_Return)
    assert channels(panel)[3] == ["j4320.rate"]


def test_traces_and_plots_are_added_and_removed_by_mouse(panel, qtbot):
    for search in ("selected error", "elbow.rate"):
        qtbot.mouseClick(panel.plots[0].trace_button, LEFT)
        qtbot.keyClicks(panel.chooser.search, search)
        found = panel.chooser.list
        qtbot.mouseClick(found.viewport(), LEFT, pos=found.visualRect(found.currentIndex()).center())
    from_menu(panel.plots[0], "Remove a trace", "command")
    from_menu(panel.plots[1], "Remove this plot")
    assert channels(panel) == [["elbow.position", "elbow.error"], ["elbow.torque"], ["elbow.rate"]]


def test_an_arrangement_is_restored_and_damage_is_ignored(panel):
    panel.add_trace(None, "elbow.rate")
    turn_wheel(panel.plots[0], place(panel.plots[0], 0.5), 2)
    from_menu(panel.plots[1], "View", "Spectrum")
    kept, text = panel.arrangement, panel.arrangement.write()
    next(action for action in panel.controls.menu_entries if "Default" in action.text()).trigger()
    assert panel.arrangement != kept
    swaps = [('"2.0"', '"nan"'), ("true", "[]"), ('"error"', "1"), ("colour", "x"), ("plots", "x")]
    damaged = ["", "null", "[" * 100_000, text[:-9], *(text.replace(*swap) for swap in swaps)]
    assert list(map(Arrangement.read, damaged)) == [None] * len(damaged)
    panel.arrange(Arrangement.read(text))
    assert (panel.arrangement, panel.controls.span_box.currentText()) == (kept, "2 s")


def test_each_workspace_starts_with_its_own_plots_and_keeps_changes_to_them(open_console):
    console = open_console("planar3", "Fly")
    assert channels(console.plots)[0][0].startswith("tool.")
    console.plots.add_trace(None, "elbow.rate")
    flying = channels(console.plots)
    console.workspaces.enter("Tune")
    assert channels(console.plots) == [["elbow.position", "elbow.command"], ["elbow.error"], ["elbow.torque"]]
    console.workspaces.enter("Fly")
    assert channels(console.plots) == flying


def test_with_no_device_engaged_an_escape_that_closes_something_does_only_that(console, qtbot):
    plot = console.plots.plots[0]
    for opener in (plot.trace_button, plot.menu_button, console.plots.controls.span_box):
        qtbot.mouseClick(opener, LEFT)
        popup = QApplication.activePopupWidget()
        qtbot.keyClick(popup if isinstance(popup, QMenu) else popup.focusWidget(), Qt.Key.Key_Escape)
        qtbot.waitUntil(lambda: QApplication.activePopupWidget() is None)
    click(console.plots.controls.export)
    qtbot.keyClick(console.files.dialog, Qt.Key.Key_Escape)
    assert not console.controls.stopped
    qtbot.waitUntil(lambda: QApplication.activeModalWidget() is None)
    with qtbot.waitActive(console):
        console.activateWindow()
    qtbot.keyClick(plot, Qt.Key.Key_Escape)
    assert console.controls.stopped


def test_export_asks_where_and_takes_the_suffix_of_the_kind_chosen(console, qtbot, tmp_path):
    click(console.plots.controls.export)
    kinds = console.files.dialog.findChild(QComboBox, "fileTypeCombo")
    qtbot.keyClick(kinds, Qt.Key.Key_Down)
    with qtbot.waitSignal(console.tools.chart_files.exported):
        choose_file(console, tmp_path / "a")
    assert b"<svg" in (tmp_path / "a.svg").read_bytes()
    click(console.plots.controls.export)
    with qtbot.waitSignal(console.controls.refused):
        choose_file(console, tmp_path / "a.pdf")
    assert ".png, .svg or .csv" in notice(console)


def test_the_wheel_leaves_an_unfocused_span_alone(panel):
    panel.controls.span_box.clearFocus()
    turn_wheel(panel.controls.span_box, QPoint(5, 5), 1)
    assert panel.timeline.span == 10.0


def test_controls_are_named(panel):
    controls = [*panel.controls.findChildren(QToolButton), panel.controls.span_box, panel.chooser.search]
    controls += [panel.chooser.list, *panel.plots, *panel.plots[0].findChildren(QToolButton)]
    assert all(control.toolTip() and control.accessibleName() for control in controls)

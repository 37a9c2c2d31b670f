import math
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtGui import QColor, QImage, QPalette

from met_gui.console.charts.canvas import AxisItem
from met_gui.console.charts.curve_item import CurveItem
from met_gui.console.charts.export import Capture
from met_gui.console.live_plots.arrangement import Trace
from met_gui.console.live_plots.timeline import Bound, Overlay
from met_gui.engine.events import Event
from met_gui.errors import MetError
from support.plot_runs import TIMES, painted_in, pixels, place, point_at, readout, servo_run, stored_run


def export(panel, path):
    Capture(panel.plots).write(path)


def drawn_value(plot, colour, across, apart_from=None):
    """The antialiased edge of a trace can have just the colour of its faint twin, so rows beside it can be left out."""
    column = round(across * plot.canvas.area.width())
    rows = np.flatnonzero(painted_in(plot, colour)[:, column])
    if apart_from:
        rows = rows[np.abs(rows[:, None] - np.flatnonzero(painted_in(plot, apart_from)[:, column])).min(axis=1) > 1]
    return plot.content.range.at(1 - (rows.mean() + 0.5) / plot.canvas.area.height())


def test_the_default_plots_follow_the_joint(panel):
    panel.set_effort_limit(50.0)
    assert [plot.legend for plot in panel.plots] == [
        ["position (°)", "command (°)"],
        ["error (°)"],
        ["torque (N·m)", "limit ±50 N·m"],
    ]
    panel.set_joint(None)
    assert panel.plots[0].data.remark == "Select a joint"
    assert not painted_in(panel.plots[0], 0).any()


def test_pixels_lie_at_the_values_as_replay_jumps_both_ways(panel):
    plot = panel.plots[0]
    for end in (15_000, 20_000, 11_000):
        panel.refresh(end)
        assert drawn_value(plot, 0, 0.5) == pytest.approx(math.degrees(end / 1e4 - 0.5), abs=1.5)
    panel.set_radians(True)
    assert plot.legend[0] == "position (rad)"
    assert drawn_value(plot, 0, 0.5) == pytest.approx(0.6, abs=0.03)


def test_traces_differ_in_line_style(panel):
    plot = panel.plots[0]
    solid, dashed = (painted_in(plot, number).any(axis=0).mean() for number in (0, 1))
    assert solid > 0.98
    assert 0.3 < dashed < 0.7


def test_scrolling_shifts_a_trace_without_changing_it(panel, puma):
    wave = np.sin(3 * TIMES) + np.random.default_rng(0).normal(0, 0.01, len(TIMES))
    panel.set_source(servo_run(position=wave, command=wave + 1), puma)
    plot, pictures, ends = panel.plots[0], [], []
    for end in (15_000, 15_137):
        panel.refresh(end)
        pictures.append([painted_in(plot, number) for number in (0, 1)])
        ends.append(plot.content.window.high)
    shift = (ends[1] - ends[0]) / 10_000 * plot.canvas.area.width()
    assert shift == pytest.approx(round(shift), abs=1e-4)
    for before, after in zip(*pictures, strict=True):
        before, after = before[:, 20 + round(shift) : 300 + round(shift)], after[:, 20:300]
        assert (before & after).sum() > 0.85 * before.sum() > 0


def test_a_frame_spares_the_axes_and_a_still_frame_draws_nothing(panel, qapp, monkeypatch):
    pixels(panel)
    calls = []
    monkeypatch.setattr(AxisItem, "generateDrawSpecs", lambda *_: calls.append("axis"))
    monkeypatch.setattr(CurveItem, "_draw_line", lambda *_: calls.append("curve"))
    panel.refresh(15_000)
    qapp.processEvents()
    assert calls == []
    panel.refresh(15_033)
    for _ in range(3):  # the scene, the view and the window each post an event
        qapp.processEvents()
    assert calls == ["curve"] * 4


def test_only_a_near_limit_takes_room(panel):
    plot = panel.plots[2]
    for limit in (math.inf, 1000.0):
        panel.set_effort_limit(limit)
        assert plot.content.range.span < 3.0
    panel.set_effort_limit(1.8)
    lines = np.flatnonzero(painted_in(plot, "text").mean(axis=1) > 0.3) + plot.canvas.area.top()
    assert list(lines) == pytest.approx([plot.place_of(0, at).y() for at in (1.8, -1.8)], abs=1.5)


@pytest.mark.parametrize("level", [0.0, 1.0, -3e5])
def test_rounding_noise_is_drawn_flat(panel, puma, level):
    panel.set_source(servo_run(error=level + np.random.default_rng(0).normal(0, 1e-10, len(TIMES))), puma)
    assert 1 <= painted_in(panel.plots[1], 2).any(axis=1).sum() <= 3


@pytest.mark.parametrize("wild", [math.nan, math.inf, -1.7e308, 1e300, 5e-324])
@pytest.mark.parametrize("where", [slice(14_000, 16_000), slice(None), slice(None, None, 2)])
def test_wild_values_leave_sound_axes(panel, puma, wild, where):
    error = np.sin(TIMES)
    error[where] = wild
    panel.set_source(servo_run(error=error), puma)
    plot = panel.plots[1]
    drawn = painted_in(plot, 2)
    point_at(plot, place(plot, 0.45))
    assert list(readout(plot)) == ["Time", "error"]
    assert 0 < plot.box.ranges()[1].span < math.inf
    assert drawn.any() == np.isfinite(error).any()
    if where.start and not math.isfinite(wild):
        assert not drawn[:, round(0.42 * drawn.shape[1]) : round(0.49 * drawn.shape[1])].any()


def test_an_overlay_with_another_step_is_shifted_and_faint(panel):
    before = stored_run({"elbow.error": ("rad", np.arange(2000) * 0.0004)}, step=0.004, rows=2000)
    panel.set_overlays([Overlay(before, "before", 6000)])
    plot = panel.plots[1]
    assert (plot.legend[0], len(panel.plots[0].legend)) == ("before", 2)
    faint = plot.style_in_use.colour_of(plot.data.curves[0].look)
    assert drawn_value(plot, faint, 0.35, 2) == pytest.approx(math.degrees(0.25), abs=0.7)
    values = [reading.value for reading in plot.content.readings(10_000)[1:]]
    assert values == pytest.approx(np.degrees([0.5, 0.4]), abs=0.2)
    panel.set_overlays([])
    assert plot.legend == ["error (°)"]


def test_colours_follow_the_palette(panel):
    palette = panel.palette()
    palette.setColor(QPalette.ColorRole.Base, QColor(16, 18, 20))
    panel.setPalette(palette)
    assert list(pixels(panel.plots[0])[0, 0]) == [16, 18, 20]
    assert painted_in(panel.plots[0], QColor("#56b4e9")).any()


def test_exports_hold_the_traces_and_keep_names_as_text(panel, puma, tmp_path):
    panel.set_source(servo_run("<b>&\x01"), puma)
    panel.set_joint("<b>&\x01")
    export(panel, tmp_path / "a.svg")
    drawing = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert {"<b>&", "error (°)"} <= {text.strip() for text in drawing.itertext()}
    assert max(len(line.get("points").split()) for line in drawing.findall(".//{*}polyline")) > 400
    export(panel, tmp_path / "a.PNG")
    image = QImage(str(tmp_path / "a.PNG"))
    plot = panel.plots[0]
    assert image.width() == 2 * sum(plot.width() for plot in panel.plots)
    column = np.array(
        [image.pixelColor(500, y).getRgb() for y in range(2 * round(plot.canvas.area.top()), image.height())]
    )
    assert np.abs(column - plot.style_in_use.colour(0).getRgb()).max(axis=1).min() < 15


@pytest.mark.parametrize(("name", "advice"), [("a.pdf", ".png, .svg or .csv"), ("absent/a.png", "cannot write")])
def test_a_bad_export_is_refused(panel, tmp_path, name, advice):
    with pytest.raises(MetError, match=advice):
        export(panel, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_narrow_plot_spells_out_its_joint_and_its_keys(panel, puma):
    panel.set_source(servo_run("shoulder_pitch"), puma)
    panel.set_joint("shoulder_pitch")
    panel.set_effort_limit(45.0)
    panel.resize(830, 195)
    assert [plot.canvas.title.text() for plot in panel.plots] == ["Shoulder pitch"] * 3
    assert panel.plots[0].legend == ["position (°)", "command (°)"]


@pytest.mark.parametrize("is_older", [False, True])
def test_a_device_is_drawn_only_where_it_gave_readings(panel, puma, is_older):
    read = (TIMES >= 7.5) & (TIMES < 11.25)
    older = {"device_position": 1.0 * read}
    panel.set_source(servo_run(**older if is_older else {"device_position": 1.0, "device_position_valid": read}), puma)
    panel.refresh(15_000)
    plot = panel.plots[1]
    panel.change(plot, traces=(Trace("device_position", True, 2),))
    drawn = painted_in(plot, 2).any(axis=0)
    assert (drawn.argmax() / len(drawn), drawn.mean()) == pytest.approx((0.25, 0.375), abs=0.02)
    assert plot.content.range.low > 57.0
    values = [plot.content.readings(tick)[1].value for tick in (7499, 7500, 11250)]
    assert values == pytest.approx([math.nan, math.degrees(1), math.nan], nan_ok=True)


@pytest.mark.parametrize(("emulated", "source"), [(False, "measured"), (True, "emulated")])
def test_the_traces_of_a_routed_joint_say_whose_they_are(panel, puma, emulated, source):
    panel.set_source(stored_run({"elbow.torque": ("N·m", 1.0), "elbow.device_torque": ("N·m", 50.0)}), puma)
    content = panel.plots[2].content
    assert [content.label(curve) for curve in content.curves] == ["torque"]
    panel.add_trace(panel.plots[2], "device_torque", True)
    panel.set_devices({"elbow": emulated})
    assert [content.label(curve) for curve in content.curves] == ["model torque", f"{source} torque"]


def test_a_short_run_fills_its_axis(panel):
    panel.refresh(1500)
    plot = panel.plots[0]
    assert plot.box.ranges()[0] == pytest.approx((0.0, 1.5), rel=0.05)
    assert painted_in(plot, 0).any(axis=0).mean() > 0.94


def test_a_requirements_bound_is_drawn_over_its_own_time(panel):
    panel.set_bounds([Bound("elbow.torque", range(7500, 10_000), -math.inf, 1.2)])
    plot = panel.plots[2]
    rows, columns = np.nonzero(painted_in(plot, "alarm"))
    assert plot.legend[-1] == "required ≤ 1.2 N·m"
    assert rows.mean() + plot.canvas.area.top() == pytest.approx(plot.place_of(0, 1.2).y(), abs=1.5)
    assert np.array([columns.min(), columns.max()]) / plot.canvas.area.width() == pytest.approx((0.25, 0.5), abs=0.02)


def test_a_fault_is_marked_and_named_under_the_pointer(panel, qtbot):
    panel.mark_events([Event(order=0, tick=12_500, time=12.5, kind="fault", text="The encoder jumped")])
    plot = panel.plots[1]
    qtbot.waitUntil(lambda: bool(painted_in(plot, "alarm").any()))
    assert np.nonzero(painted_in(plot, "alarm"))[1].mean() / plot.canvas.area.width() == pytest.approx(0.75, abs=0.01)
    point_at(plot, place(plot, 0.75))
    assert plot.remark_at(plot.pointer) == "The encoder jumped"


def test_the_table_has_every_sample_between_the_cursors(panel, puma, tmp_path):
    panel.set_source(servo_run("=cmd"), puma)
    panel.set_joint("=cmd")
    panel.timeline.cursors = (11_000, 12_000)
    export(panel, tmp_path / "a.csv")
    header, *rows = (tmp_path / "a.csv").read_text().splitlines()
    assert header.split(",")[:2] == ["Time [s]", "'=cmd position [deg]"]
    table = np.loadtxt(rows, delimiter=",")
    assert table.shape == (1001, 5)
    assert table[:, 4] == pytest.approx(np.sin(table[:, 0]))


def test_in_a_table_each_column_follows_its_own_axis(panel, tmp_path):
    panel.change(panel.plots[1], spectrum=True)
    export(panel, tmp_path / "a.csv")
    names = [name.split()[-2] for name in (tmp_path / "a.csv").read_text().partition("\n")[0].split(",")]
    assert [name for name in names if name in ("Time", "Frequency", "torque")] == [
        "Time",
        "Frequency",
        "Time",
        "torque",
    ]


def test_no_text_of_a_drawing_is_clipped_away(panel, tmp_path):
    export(panel, tmp_path / "a.svg")
    drawing = ElementTree.parse(tmp_path / "a.svg").getroot()
    corners = {f"url(#{each.get('id')})": each[0].get("d").split()[0] for each in drawing.iterfind(".//{*}clipPath")}
    titles = [each for each in drawing.iter() if each.get("clip-path") and "Elbow" in "".join(each.itertext())]
    assert [corners[each.get("clip-path")] for each in titles] == [f"M{plot.x()},0" for plot in panel.plots]

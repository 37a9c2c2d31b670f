import math
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from met_gui.console.charts.chart import Chart
from met_gui.console.charts.curve_item import thinned
from met_gui.console.charts.data import Axis, Bars, ChartData, Curve, HeatMap, Interval, fitted_range, frequency_axis
from met_gui.console.charts.export import Capture
from support.plot_runs import click_on, drag_on, painted_in, place, readout, turn_wheel

X = np.geomspace(0.1, 100.0, 301)
SLOPE = ChartData("<b>Slope", frequency_axis(), Axis("Gain", "dB"), [Curve("<i>one", X, -20 * np.log10(X))])
CIRCLE = Curve("circle", np.cos(np.linspace(0, 6, 601)), np.sin(np.linspace(0, 6, 601)), along=np.linspace(0, 6, 601))
KINDS = {
    "curve": SLOPE,
    "path": ChartData("Path", Axis("x"), Axis("y"), [CIRCLE], along=Axis("Angle", "rad"), square=True),
    "bars": ChartData("Bars", Axis("x"), Axis("n"), bars=[Bars("b", *np.array([[0, 1], [1, 2], [0, 0], [3, 5.0]]))]),
    "map": ChartData(
        "Map",
        Axis("x", "", Interval(0, 2)),
        Axis("y", "", Interval(0, 2)),
        heat_map=HeatMap("m", "dB", np.eye(2), Interval(0, 2), Interval(0, 2)),
        along=Axis(),
    ),
}


@pytest.fixture
def chart(qtbot):
    made = Chart("Chart", "A chart")
    qtbot.addWidget(made)
    made.resize(600, 300)
    with qtbot.waitExposed(made):
        made.show()
    return made


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_zooms_pans_fits_has_cursors_and_exports(chart, qtbot, tmp_path, kind):
    chart.show_data(KINDS[kind])
    middle, fitted = place(chart, 0.5), np.ravel(chart.box.ranges())
    turn_wheel(chart, middle, 2)
    zoomed = chart.box.ranges()[0]
    assert zoomed.span < 0.6 * (fitted[1] - fitted[0])
    drag_on(chart, middle, place(chart, 0.75))
    chart.show_data(KINDS[kind])
    assert chart.box.ranges()[0].low == pytest.approx(zoomed.at(-0.25), abs=0.01 * zoomed.span)
    click_on(chart, middle, double=True)
    assert np.ravel(chart.box.ranges()) == pytest.approx(fitted, abs=0.01)
    qtbot.keyClick(chart, Qt.Key.Key_C)
    assert readout(chart)[""] == ["A", "B", "B − A"]
    for suffix in ("png", "svg", "csv"):
        Capture([chart]).write(tmp_path / f"a.{suffix}")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert KINDS[kind].title in map(str.strip, ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1).shape[1] >= 2


def test_a_logarithmic_axis_draws_and_reads_true_values(chart):
    chart.show_data(SLOPE)
    at = chart.place_of(10.0, -20.0) - chart.canvas.area.topLeft()
    assert at.x() == pytest.approx(2 / 3 * chart.canvas.area.width())
    assert np.flatnonzero(painted_in(chart, 0)[:, round(at.x())]).mean() == pytest.approx(at.y(), abs=1.5)
    assert [each.value for each in chart.readings(QPointF(math.log10(3.0), 0))] == pytest.approx([3.0, -9.542425])


def test_the_cursors_of_a_path_keep_to_it_and_say_where_they_are(chart):
    chart.show_data(KINDS["path"])
    x, y, angle = (each.value for each in chart.readings(QPointF(0.3, 0.3)))
    assert (x, y, angle) == pytest.approx((0.707, 0.707, math.pi / 4), abs=0.02)


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (-179.9951, -179.9949), (-1e30, 1e30), (-3e-12, 1e-12)])
def test_an_axiss_figures_are_true_at_any_zoom(chart, low, high):
    axis = chart.canvas.left
    ((spacing, values),) = axis.tickValues(low, high, 200)
    read = [float(text.replace("−", "-")) for text in axis.tickStrings(values, 1.0, spacing)]
    assert len(read) >= 2
    assert read == pytest.approx(values, rel=0, abs=1e-4 * (high - low))


def test_thinning_keeps_every_spike():
    rng = np.random.default_rng(0)
    x, y = np.arange(1e5), rng.normal(size=100_000)
    spikes = rng.choice(np.arange(20_000, 70_000, 1000), 10, replace=False)
    y[spikes] = 100.0 + np.arange(10)
    across, up = thinned(x, y, 10_000, 80_000, 500)
    assert len(across) < 1100
    assert across[up > 50] == pytest.approx(np.sort(spikes), abs=140)


def test_an_axis_moves_only_when_the_data_leave_it_or_shrink():
    shown = fitted_range(None, Interval(-1, 1), 1e-3)
    assert fitted_range(shown, Interval(-0.6, 1.1), 1e-3) is shown
    assert fitted_range(shown, Interval(-1, 2), 1e-3).high > 2
    assert fitted_range(shown, Interval(0, 0.1), 1e-3).span < 0.2

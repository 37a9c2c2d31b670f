import pytest

from met_gui.console.live_plots.panel import PlotsPanel
from met_gui.model.loading import read_model
from support.plot_runs import servo_run


@pytest.fixture(scope="session")
def puma():
    return read_model("puma560")


@pytest.fixture
def panel(qtbot, puma):
    panel = PlotsPanel()
    qtbot.addWidget(panel)
    panel.resize(1366, 190)
    panel.set_source(servo_run(), puma)
    panel.set_joint("elbow")
    with qtbot.waitExposed(panel):
        panel.show()
    panel.refresh(15_000)
    return panel

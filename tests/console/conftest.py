"""The real console window, paused, with settings of its own."""

from functools import cache, partial

import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QApplication

from met_gui.console.preferences import Preferences
from met_gui.console.shell import main_window
from met_gui.console.state import frame_pacer, look_ahead
from met_gui.console.state.loading import prepare_arm
from met_gui.model.loading import model_path, read_model
from met_gui.scenario.scenario import ArmSource

SIZE = QSize(1366, 740)
bundled = cache(read_model)


@pytest.fixture
def qtbot(qtbot):
    """A wait's limit only ends a hang, and a busy computer can use up the 5 s that pytest-qt gives."""
    for name in ("waitUntil", "waitSignal", "waitActive", "waitExposed"):
        setattr(qtbot, name, partial(getattr(qtbot, name), timeout=60_000))
    return qtbot


@pytest.fixture(autouse=True)
def settings_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MET_CONFIG_DIR", str(tmp_path / "settings"))
    return tmp_path / "settings"


@pytest.fixture(autouse=True)
def few_frames(monkeypatch):
    """Software GL would spend most of a core on each running window."""
    monkeypatch.setattr(frame_pacer, "MOST_FRAMES", 15.0)


@pytest.fixture(autouse=True)
def patient_checks(monkeypatch):
    """A move is checked before the click returns, however busy the computer is."""
    monkeypatch.setattr(look_ahead, "PATIENCE", None)


@pytest.fixture
def open_console(qtbot, tmp_path, monkeypatch):
    """Return a function that opens a bundled arm, a file or a model. Tests move time themselves."""
    windows = []
    application = QApplication.instance()
    palette, sheet = application.palette(), application.styleSheet()

    def open_(source="planar3", workspace=None, arguments=None):
        is_model = hasattr(source, "moving_joints")
        path = model_path("planar3" if is_model else source)
        is_bundled = not is_model and source in ("planar3", "puma560", "pa10", "ssrms")
        model = source if is_model else bundled(source) if is_bundled else read_model(source, arguments=arguments)
        origin = None if is_model else ArmSource(str(source), (), arguments or {})
        preferences = Preferences()
        if workspace:  # so that the panels are arranged once
            preferences.set("workspace", workspace)
        with monkeypatch.context() as patch:
            patch.setattr(main_window, "_FIRST_SIZE", SIZE)
            window = main_window.MainWindow(prepare_arm(path, model, lambda share, stage: None, origin), preferences)
        window.tools.names.set_folder(tmp_path / "recordings")
        windows.append(window)
        window.engine.pause()
        window.feed.refresh()
        window.viewport.view.set_quality("fast")
        window.setWindowState(Qt.WindowState.WindowNoState)
        window.resize(SIZE)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        application.processEvents()
        return window

    yield open_
    for window in windows:
        window.close_without_asking()
        with qtbot.waitSignal(window.destroyed):
            window.deleteLater()
    # The theme belongs to the application, which other tests share.
    application.setStyleSheet(sheet)
    application.setPalette(palette)


@pytest.fixture
def console(open_console):
    return open_console("planar3", "Tune")

import pytest


@pytest.fixture(autouse=True)
def no_fitting(monkeypatch):
    """Fitting shapes for the clearance takes seconds, and a stylus waits for it."""
    monkeypatch.setattr("met_gui.console.flying.clearance_watch.ClearanceWatch._refresh", lambda self: None)

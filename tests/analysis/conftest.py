import pytest


@pytest.fixture
def no_worst_cases(monkeypatch):
    """A report skips its search of the workspace, which is most of its time, as it does for a large arm."""
    monkeypatch.setattr("met_gui.analysis.report.loops._MOST_SEARCHED", 0)

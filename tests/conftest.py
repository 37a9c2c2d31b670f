import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Windows share one screen and its keyboard, so their tests stay on one worker."""
    for item in items:
        if "console" in item.path.parts:
            item.add_marker(pytest.mark.xdist_group("screen"))

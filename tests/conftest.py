import compileall
import gc
import os
import runpy
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from met_gui.paths import PACKAGE

pytest_plugins = ["support.stall_reruns"]

# The folders and files whose tests run against the wall clock. Elsewhere, mark such a test `real_time`.
REAL_TIME = [
    Path(__file__).parent / name
    for name in (
        "analysis/test_hardware_measurement.py",
        "api/test_simulation.py",
        "cli",
        "console",
        "devices",
        "engine/test_engine.py",
        "features/cartesian/test_flights_kept.py",
        "features/harmonic/test_playing.py",
        "hmdp/test_hmdp_server.py",
        "recording/test_recording.py",
        "routing",
        "scenario",
        "test_docs.py",
    )
]


HAS_VIRTUAL_SCREENS = sys.platform == "linux" and shutil.which("Xvfb") is not None


def pytest_configure(config):
    """Windows on one screen would take each other's keyboard, so each worker gets its own, or else one has them all."""
    if hasattr(config, "workerinput") and HAS_VIRTUAL_SCREENS:
        screens = ExitStack()
        config.add_cleanup(screens.close)
        virtual_screen = runpy.run_path(str(Path(__file__).parents[1] / "packaging/bootstrap.py"))["virtual_screen"]
        os.environ["DISPLAY"] = screens.enter_context(virtual_screen())


def pytest_sessionstart(session):
    """Compile once, on two cores, rather than in every worker."""
    if getattr(session.config.option, "numprocesses", None):
        from met_gui.features import warm_up

        compileall.compile_dir(PACKAGE, quiet=1)  # for the many child processes, even where Python writes no bytecode
        warm_up.compile_kernels()
        missing = warm_up.uncompiled()
        for process in [warm_up.compile_apart(order) for order in (missing, missing[::-1])]:
            with process.stdin:
                process.wait()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(map(item.path.is_relative_to, REAL_TIME)):
            item.add_marker(pytest.mark.real_time)
        if "console" in item.path.parts and not HAS_VIRTUAL_SCREENS:
            item.add_marker(pytest.mark.xdist_group("screen"))


def pytest_collection_finish():
    """Each full garbage collection would otherwise go through every module and test that has been imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """Nor need a collection go through what earlier tests have imported and cached."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture
def record_property(record_property):
    """Measured figures go into --junitxml as text, since workers cannot send NumPy's numbers."""
    return lambda name, value: record_property(name, str(value))

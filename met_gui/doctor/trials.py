"""The checks that load a compiled library or change the scheduling. Each runs in a child process of its own."""

import ctypes
import importlib
import sys
import tempfile
from importlib.util import find_spec

from met_gui.doctor.finding import Finding, hand_back
from met_gui.doctor.linux_libraries import LIBRARIES
from met_gui.extras import how_to_get

_NEEDED = (
    *("numpy", "numba", "scipy.linalg", "PySide6", "OpenGL", "PIL.Image", "collada", "jinja2", "mcap.writer"),
    *("platformdirs", "pydantic", "pyvisa", "pyvisa_py", "rich", "serial", "threadpoolctl", "trimesh", "xacro"),
    *("orjson", "pyqtgraph", "tomlkit"),
)


def packages() -> Finding:
    problems = []
    for name in _NEEDED:
        try:
            importlib.import_module(name)
        except Exception as error:  # a damaged package can raise anything
            problems.append(f"{name.partition('.')[0]} does not load ({error})")
    if problems:
        return Finding("missing", "; ".join(problems), "Install MET again, with its dependencies")
    return Finding("ok", ", ".join(f"{name} {sys.modules[name].__version__}" for name in ("numpy", "numba", "PySide6")))


def qt_libraries() -> Finding:
    missing = []
    for name in LIBRARIES if sys.platform == "linux" else ():
        try:
            ctypes.CDLL(name)
        except OSError:
            missing.append(name)
    if missing:
        remedy = f"On Debian or Ubuntu, run: sudo apt-get install {' '.join(LIBRARIES[name] for name in missing)}"
        return Finding("missing", f"the console cannot load {', '.join(missing)}", remedy)
    importlib.import_module("PySide6.QtWidgets")
    return Finding("ok", "they load")


def kernel_cache() -> Finding:
    from met_gui.features.warm_up import is_compiled
    from met_gui.jit.cache import cache_root

    try:
        tempfile.TemporaryFile(dir=cache_root()).close()
    except OSError:
        text = f"{cache_root()} cannot be written, so every start compiles"
        return Finding("note", text, "Set MET_CACHE_DIR to a folder that you can write to")
    return Finding("ok", f"{cache_root()}, {'compiled' if is_compiled() else 'to be compiled on the first start'}")


def scheduling() -> Finding:
    from met_gui.engine.runtime import ask_for_priority

    granted = ask_for_priority()
    if "SCHED_FIFO" in granted:
        return Finding("ok", granted)
    remedy = 'Add the line "YOUR_NAME - rtprio 10" to /etc/security/limits.conf, and log in again'
    if sys.platform != "linux":
        remedy = "Use Linux where late ticks matter"
    return Finding("note", f"the tick gets {granted}, so a busy computer makes more ticks late", remedy)


def library(driver: str) -> Finding:
    from met_gui.devices.profiles import driver_kind

    needed = driver_kind(driver).library
    assert needed
    text, remedy = needed.probe()
    return Finding("note" if remedy else "ok", text, remedy)


def extra(module: str, distribution: str, use: str) -> Finding:
    if not find_spec(module):
        return Finding("note", f"{distribution} is not installed, which {use} needs", how_to_get(distribution))
    loaded = importlib.import_module(module)
    if module == "imageio_ffmpeg":
        return Finding("ok", f"{distribution}, with FFmpeg {loaded.get_ffmpeg_version()}")
    return Finding("ok", f"{distribution} {loaded.__version__}")


if __name__ == "__main__":
    hand_back(globals()[sys.argv[1]](*sys.argv[2:]))

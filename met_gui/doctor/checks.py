"""The checks of `met doctor`, in the order in which they are shown."""

import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from met_gui import paths
from met_gui.doctor.finding import Finding, Status, ask_child
from met_gui.extras import HOW_TO_GET_A_COMPILER, c_compiler, how_to_get
from met_gui.version import __version__

_REINSTALL = "Install MET again"
_DATA = ("controllers", "demos", "devices", "icons", "models", "motions", "report", "shaders", "themes")


def _installation() -> Finding:
    folders = paths.MANIPULATORS, *(paths.RESOURCES / name for name in _DATA)
    if empty := [str(folder) for folder in folders if not any(folder.glob("*"))]:
        return Finding("missing", f"there is nothing in {', '.join(empty)}", _REINSTALL)
    system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    return Finding("ok", f"{__version__}{', a bundle,' * paths.IS_BUNDLE} in {paths.PACKAGE}; {system}")


def _trial(failure: Status, remedy: str, *arguments: str) -> Callable[[], Finding]:
    return partial(ask_child, "met_gui.doctor.trials", *arguments, failure=failure, remedy=remedy)


def _extra(module: str, distribution: str, use: str) -> Callable[[], Finding]:
    return _trial("note", how_to_get(f"--force-reinstall {distribution}"), "extra", module, distribution, use)


def _c_compiler() -> Finding:
    if compiler := c_compiler():
        return Finding("ok", " ".join(compiler))
    return Finding("note", "there is none, which a controller in C or a source FMU needs", HOW_TO_GET_A_COMPILER)


def _open_gl() -> Finding:
    remedy = "Mend anything missing above, then update the graphics driver. With Mesa, try LIBGL_ALWAYS_SOFTWARE=1"
    return ask_child("met_gui.console.startup.gl_trial", failure="missing", remedy=remedy)


def _drivers_libraries() -> dict[str, Callable[[], Finding]]:
    try:
        from met_gui.devices.profiles import DRIVERS, driver_kind

        libraries = {name: driver_kind(name).library for name in DRIVERS}
    except Exception:  # a damaged package can raise anything, and the row "Packages" names it
        return {}
    return {each.title: _trial("note", each.repair, "library", name) for name, each in libraries.items() if each}


CHECKS: dict[str, Callable[[], Finding]] = {
    "MET": _installation,
    "Packages": _trial("missing", _REINSTALL, "packages"),
    "Qt's libraries": _trial("missing", _REINSTALL, "qt_libraries"),
    "OpenGL": _open_gl,
    "Kernel cache": _trial("missing", _REINSTALL, "kernel_cache"),
    "Scheduling": _trial("note", _REINSTALL, "scheduling"),
    **_drivers_libraries(),
    "Controllers": _extra("pygame", "pygame-ce", "a gamepad"),
    "Video": _extra("imageio_ffmpeg", "imageio-ffmpeg", "saving a video"),
    "Cluster": _extra("distributed", "distributed", "`met sweep --scheduler`"),
    "FMU": _extra("fmpy", "fmpy", "a controller that is an FMU"),
    "Concave meshes": _extra("coacd", "coacd", "splitting a mesh into convex pieces"),
    "MJCF": _extra("mujoco", "mujoco", "opening an MJCF model"),
    "ROS bags": _extra("rosbags", "rosbags", "reading a ROS bag, or writing one for ROS 1"),
    "C compiler": _c_compiler,
}


def examine() -> Iterator[tuple[str, Finding]]:
    with ThreadPoolExecutor(4) as pool:
        yield from zip(CHECKS, pool.map(lambda check: check(), CHECKS.values()), strict=True)

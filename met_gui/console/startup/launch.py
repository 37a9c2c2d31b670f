"""What ``met console`` calls. Qt's windows are imported only once the file and the display are known to be good."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from met_gui.errors import MetError
from met_gui.files.writing import check_writable

_REMEDY = "run it on a desktop, over ssh -X or under xvfb-run"


@contextmanager
def display_required() -> Iterator[None]:
    """Refuse unless a display answers. Make the application inside the block.

    The trial connection stays open meanwhile: a bare X server resets when its last client leaves.
    """
    platform, name = os.environ.get("QT_QPA_PLATFORM", ""), os.environ.get("DISPLAY")
    needs_server = sys.platform == "linux" and (not platform or platform.startswith(("xcb", "wayland")))
    if not needs_server or (platform != "xcb" and _has_wayland()):
        yield
        return
    if not name:
        raise MetError(f"the console needs a display and there is none; {_REMEDY}")
    try:
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError:
        raise MetError("the console needs the X11 libraries; run `met doctor` to see which") from None
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    try:
        if xcb.xcb_connection_has_error(connection):
            raise MetError(f"the console needs a display and {name} does not answer; {_REMEDY}")
        yield
    finally:
        xcb.xcb_disconnect(connection)


def _has_wayland() -> bool:
    name = os.environ.get("WAYLAND_DISPLAY")
    return bool(name and Path(os.environ.get("XDG_RUNTIME_DIR", ""), name).exists())


@contextmanager
def _libraries_required() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        remedy = "run `met doctor` to see what is missing"
        raise MetError(f"the console cannot load a library ({error}); {remedy}") from None


def launch(
    file: str,
    *,
    packages: Sequence[Path] = (),
    arguments: Mapping[str, str] | None = None,
    scene: Path | None = None,
    quit_after: float | None = None,
    screenshot: Path | None = None,
    record: Path | None = None,
    overwrite: bool = False,
) -> int:
    """Run the console until it is closed. Return 1 after a fault, a failed requirement or an error of MET's own."""
    gc.disable()  # until the window is up: collecting among the imports costs a tenth of the start
    try:
        with _libraries_required():
            from met_gui.console.startup.first_file import FirstFile
        first = FirstFile(file, packages, arguments or {}, scene)
        if record and first.is_recording:
            raise MetError(f"a replay is not recorded; to record it run again, use `met run {file} --record {record}`")
        if screenshot:
            check_writable(screenshot, overwrite=overwrite)
        with display_required():
            with _libraries_required():
                from met_gui.console.startup.application import Application
            application = Application(quit_after, screenshot, record, overwrite)
        return application.run(first)
    except KeyboardInterrupt:
        return 0
    finally:
        gc.enable()
